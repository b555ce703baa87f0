//! The cross-section of a build.

use crate::{Extent, Outline};

/// The outlines of all bodies at one height. Queries do not allocate, lock or read a file.
#[derive(Clone, Debug, Default)]
pub struct Section {
    parts: Vec<(usize, Outline, Extent)>,
    supports: Vec<(usize, Outline)>,
}

impl Section {
    /// `outlines` are in the order of their body indices, in which supports follow the `part_count` parts.
    pub(crate) fn new(outlines: Vec<(usize, Outline)>, part_count: usize) -> Self {
        let mut section = Self::default();
        for (index, outline) in outlines {
            if index < part_count {
                let bounds = Extent::from_points(outline.points().map(|[x, y]| [x, y, 0.0]));
                section.parts.push((index, outline, bounds));
            } else {
                section.supports.push((index - part_count, outline));
            }
        }
        section
    }

    /// The parts that have material at this height, by index into [`Geometry::parts`](crate::Geometry::parts).
    pub fn parts(&self) -> impl Iterator<Item = (usize, &Outline)> {
        self.parts.iter().map(|(index, outline, _)| (*index, outline))
    }

    /// The supports at this height, by index into [`Geometry::supports`](crate::Geometry::supports).
    pub fn supports(&self) -> impl Iterator<Item = (usize, &Outline)> {
        self.supports.iter().map(|(index, outline)| (*index, outline))
    }

    /// The index of the part that contains `point`, or else of the nearest within `tolerance_mm`.
    pub fn part_at(&self, point: [f64; 2], tolerance_mm: f64) -> Option<usize> {
        let is_near = |bounds: &Extent| {
            (0..2).all(|axis| {
                (bounds.min[axis] - tolerance_mm..=bounds.max[axis] + tolerance_mm).contains(&point[axis])
            })
        };
        let candidates = self.parts.iter().filter(|(.., bounds)| is_near(bounds));
        candidates
            .map(|(index, outline, _)| (*index, outline.distance_to(point)))
            .filter(|&(_, distance)| distance <= tolerance_mm)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(index, _)| index)
    }
}
