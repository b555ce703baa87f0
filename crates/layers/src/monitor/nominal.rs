//! Compares a layer with its nominal cross-section.

use super::measurement::{Island, NominalDifferences};
use crate::parts::{EDGE_FRACTION, Parts, quantile};
use crate::run_map::{clip_runs, subtract_runs};
use meltwatch_core::PixelView;
use meltwatch_geometry::LayerRaster;
use meltwatch_regions::Run;
use meltwatch_regions::runs::{area, connected_components, difference, dilate, intersection, open, union};

/// Material within this many pixels of the design is not extra: the melt pool and the optics widen a part.
const EXTRA_MARGIN: u32 = 3;
/// The minimum pixel count of a missing patch, of extra material, and of a feature below the resolution.
const MIN_MISSING_AREA: usize = 6;
const MIN_EXTRA_AREA: usize = 20;
const MIN_UNRESOLVED_AREA: usize = 12;

/// The pixels that were to be exposed.
#[derive(Default)]
pub(super) struct NominalLayer {
    /// The pixels of each part in the build files, or of each island of a mask.
    pub sections: Vec<Vec<Run>>,
    /// The index in the build files of each section.
    pub part_indices: Option<Vec<usize>>,
    /// The pixels that supports or parts cover at all.
    pub covered: Vec<Run>,
    /// Features of parts that cover less than half of each of their pixels.
    pub unresolved: Vec<Run>,
}

impl NominalLayer {
    pub fn from_sections(sections: Vec<Vec<Run>>) -> Self {
        Self { sections, ..Self::default() }
    }

    pub fn from_raster(raster: &LayerRaster) -> Self {
        let parts = raster.part_runs().into_iter().enumerate().filter(|(_, runs)| !runs.is_empty());
        let (part_indices, sections): (Vec<_>, Vec<_>) = parts.unzip();
        let partial = raster.spans().iter().filter(|span| span.part().is_some() && !span.is_solid());
        let solid = union(sections.iter().flatten().copied());
        let unresolved = difference(&union(partial.map(|span| span.run)), &dilate(&solid, 2));
        Self {
            sections,
            part_indices: Some(part_indices),
            covered: union(raster.spans().iter().map(|span| span.run)),
            unresolved: union(connected_components(unresolved, MIN_UNRESOLVED_AREA).concat()),
        }
    }

    /// An island for each section, without its missing pixels. `nominal` are the parts of the sections, and
    /// `detected` those that the image alone shows. `invalid` pixels are neither solid nor missing.
    pub fn compare(
        &self,
        layer: PixelView,
        nominal: &Parts,
        detected: &Parts,
        invalid: &[Run],
    ) -> (Vec<Island>, NominalDifferences) {
        let background = nominal.background_level();
        let visible = union(detected.parts().iter().flat_map(|part| part.runs.iter().copied()));
        let mut signals: Vec<_> = detected.parts().iter().map(|part| part.level - background).collect();
        let typical_signal = quantile(&mut signals, 0.5).unwrap_or(0.0);
        // The halo of its neighbours gives a level, but no outline, to a part that was not exposed.
        let is_exposed = |part: &&crate::parts::Part| {
            part.level - background > EDGE_FRACTION * typical_signal
                || 10 * area(&clip_runs(&part.runs, &visible)) > part.area()
        };
        let exposed =
            union(nominal.parts().iter().filter(is_exposed).flat_map(|part| part.runs.iter().copied()));
        let dark =
            difference(&union(self.sections.iter().flatten().copied()), &union([&exposed, invalid].concat()));
        // A dark pixel beside an exposed one may be an error of alignment.
        let cores = open(&difference(&dark, &dilate(&exposed, 1)), 2);
        let cores = union(connected_components(cores, MIN_MISSING_AREA).concat());
        let missing = intersection(&dilate(&cores, 1), &dark);

        let excluded = union([&missing, invalid].concat());
        let to_island = |(index, (part, section)): (usize, (_, &Vec<Run>))| {
            let runs = subtract_runs(section, &excluded);
            Island {
                pixel_count: area(&runs),
                runs,
                holes: vec![clip_runs(section, &missing)],
                nominal_index: self.part_indices.as_ref().map(|indices| indices[index]),
                ..Island::measure(layer, part, background)
            }
        };
        let islands = nominal.parts().iter().zip(&self.sections).enumerate().map(to_island).collect();
        // A mask may leave out the supports, so only build files say where nothing belongs.
        let outside = if detected.has_dark_background() && self.part_indices.is_some() {
            difference(&visible, &dilate(&self.covered, EXTRA_MARGIN))
        } else {
            Vec::new()
        };
        let extra = union(connected_components(open(&outside, 2), MIN_EXTRA_AREA).concat());
        (islands, NominalDifferences { missing, extra })
    }
}
