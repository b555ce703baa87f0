//! Finds the calibration of layer images from the build files alone.

use super::search::{Correlator, Peak, TEMPLATE_MARGIN};
use super::tiles::{Tile, copy_tile, has_edge, list_tile_origins};
use super::warp::{FitQuality, MIN_CORRELATION, Warp, multiply};
use super::{BLUR_SIGMA, get_cell_origin, list_cell_sizes, reduce_image, select_samples};
use crate::outline::distance;
use crate::{Extent, Geometry, Outline, Rasteriser};
use meltwatch_core::filter::gaussian_blur;
use meltwatch_core::{Calibration, Error, PixelView, Progress, Result, check};
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The quarter rotations and their reflections, from plate axes to image axes.
const ORIENTATIONS: [[[f64; 2]; 2]; 8] = [
    [[1.0, 0.0], [0.0, -1.0]],
    [[0.0, 1.0], [1.0, 0.0]],
    [[-1.0, 0.0], [0.0, 1.0]],
    [[0.0, -1.0], [-1.0, 0.0]],
    [[1.0, 0.0], [0.0, 1.0]],
    [[0.0, -1.0], [1.0, 0.0]],
    [[-1.0, 0.0], [0.0, -1.0]],
    [[0.0, 1.0], [-1.0, 0.0]],
];
const MAX_CANDIDATE_COUNT: usize = 32;
/// Candidates with less than this fraction of the best one's correlation, or later evidence, are dropped.
const MIN_RELATIVE_SCORE: f64 = 0.6;
/// A pose fits if this fraction of the nominal edges in view is found.
const MIN_MATCHED_FRACTION: f64 = 0.6;
/// A pose must also explain the image (its correlation) or show the build (the fraction of edges in view).
const MIN_IMAGE_CORRELATION: f64 = 0.4;
const MIN_VISIBLE_FRACTION: f64 = 0.9;
const MAX_SCALE_ERROR: f64 = 0.05;
/// Two poses differ in a tile if their blurred coverages differ by this much.
const MIN_TEMPLATE_DIFFERENCE: f32 = 0.35;
/// A rival is rejected if the best pose wins at least this many tiles, and this many times as many as the rival.
const MIN_VOTE_RATIO: usize = 3;

/// The result of [`align_layers`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alignment {
    /// Maps the images' pixels to the plate frame of the build files.
    pub calibration: Calibration,
    /// The root mean square distance between nominal and observed edges, in millimetres.
    pub residual_mm: f64,
    /// The fraction of the nominal edges in view that the images show.
    pub matched_fraction: f64,
}

/// Finds the calibration of `layers`, each the height of a layer's middle and its image, in which parts are
/// brighter than the bed. One layer can suffice; up to 6 are used.
///
/// The images may be rotated by any multiple of 90 degrees (and a few degrees more), reflected and shifted, and
/// may show only some of the build. `pixel_size` in millimetres must be right to within 5%.
///
/// Fails with [`AmbiguousInput`](meltwatch_core::ErrorKind::AmbiguousInput) if no pose fits, or several do.
pub fn align_layers(
    geometry: &Geometry,
    layers: &[(f64, PixelView)],
    pixel_size: f64,
    progress: &Progress,
) -> Result<Alignment> {
    check::ensure_positive("pixel_size", pixel_size)?;
    let shape = layers.first().map_or((0, 0), |(_, image)| image.dim());
    if let Some((_, image)) = layers.iter().find(|(_, image)| image.dim() != shape) {
        return Err(Error::shape_mismatch(format!("layers have the shapes {shape:?} and {:?}", image.dim())));
    }
    // Supports count first, as the lowest layers may have nothing else, but a camera may not resolve them.
    let attempt = |with_supports: bool| {
        let (mut sections, mut images) = (Vec::new(), Vec::new());
        for &(z, image) in select_samples(layers) {
            let outlines =
                geometry.slice_bodies(z, |index| with_supports || index < geometry.parts().len())?;
            if !outlines.is_empty() && shape.0 * shape.1 > 0 {
                sections.push(outlines);
                images.push(image);
            }
        }
        Problem { geometry: geometry.clone(), sections, images, shape, pixel_size }.solve(progress)
    };
    let alignment = match attempt(true)? {
        None if !geometry.supports().is_empty() => attempt(false)?,
        alignment => alignment,
    };
    alignment.ok_or_else(|| {
        let message = format!(
            "the build files match the layer images in no quarter rotation, reflection or offset at {pixel_size} mm \
             a pixel: check the files and `pixel_size`, or set `calibration`"
        );
        Error::ambiguous_input(message, "calibration")
    })
}

struct Problem<'a> {
    geometry: Geometry,
    sections: Vec<Vec<(usize, Outline)>>,
    images: Vec<PixelView<'a>>,
    shape: (usize, usize),
    pixel_size: f64,
}

struct Candidate {
    /// Maps the plate to pixels, before `warp`.
    pose: [[f64; 3]; 3],
    peak: Peak,
    warp: Warp,
    quality: FitQuality,
}

impl Candidate {
    fn to_calibration(&self) -> Result<Calibration> {
        invert_pose(multiply(self.warp.to_matrix(), self.pose))
    }

    fn is_acceptable(&self) -> bool {
        self.quality.matched_fraction() >= MIN_MATCHED_FRACTION
            && self.warp.scale_error().abs() <= MAX_SCALE_ERROR
            && (self.peak.correlation >= MIN_IMAGE_CORRELATION
                || self.peak.visible_fraction >= MIN_VISIBLE_FRACTION)
    }
}

impl Problem<'_> {
    /// `None` if no pose fits.
    fn solve(&self, progress: &Progress) -> Result<Option<Alignment>> {
        let points = self.sections.iter().flatten().flat_map(|(_, outline)| outline.points());
        let bounds = Extent::from_points(points.map(|[x, y]| [x, y, 0.0]));
        if bounds.is_empty() {
            return Ok(None);
        }
        let cell_sizes = list_cell_sizes(self.choose_cell_size(bounds), self.shape);
        let (mut candidates, mut images) = (Vec::new(), Vec::new());
        for (level, &cell_size) in cell_sizes.iter().enumerate() {
            progress.report("aligning the build files", level, cell_sizes.len())?;
            images = self.images.par_iter().map(|&image| reduce_image(image, cell_size)).collect();
            if level == 0 {
                candidates = self.propose_poses(&images, bounds, cell_size)?;
            }
            candidates.par_iter_mut().try_for_each(|candidate| {
                progress.check_cancelled()?;
                let templates = self.render_blurred(&invert_pose(candidate.pose)?, cell_size)?;
                candidate.quality = candidate.warp.refine(&templates, &images, cell_size);
                Ok::<(), Error>(())
            })?;
            candidates.sort_by(|a, b| b.quality.evidence().total_cmp(&a.quality.evidence()));
            let best_evidence = candidates.first().map_or(0.0, |best| best.quality.evidence());
            candidates.retain(|candidate| candidate.quality.evidence() >= MIN_RELATIVE_SCORE * best_evidence);
        }
        // A rival counts even if it is not acceptable itself: it may be just under a limit that the best is just over.
        let Some((best, rivals)) = candidates.split_first().filter(|(best, _)| best.is_acceptable()) else {
            return Ok(None);
        };
        let calibration = best.to_calibration()?;
        self.reject_rivals(&calibration, rivals, &images, cell_sizes[cell_sizes.len() - 1], progress)?;
        let residual_mm = best.quality.residual * self.pixel_size;
        Ok(Some(Alignment { calibration, residual_mm, matched_fraction: best.quality.matched_fraction() }))
    }

    /// The search costs the product of the two areas in cells, but the smaller must keep its detail.
    fn choose_cell_size(&self, bounds: Extent) -> usize {
        let build_side = bounds.size()[0].max(bounds.size()[1]) / self.pixel_size;
        let image_side = self.shape.0.max(self.shape.1) as f64;
        let (smaller, larger) = (build_side.min(image_side), build_side.max(image_side));
        let min_size = (smaller / 128.0).max((larger / 256.0).min(smaller / 48.0)).max(larger / 1024.0);
        (min_size.min(1e9).ceil() as usize).next_power_of_two()
    }

    fn propose_poses(
        &self,
        images: &[Array2<f32>],
        bounds: Extent,
        cell_size: usize,
    ) -> Result<Vec<Candidate>> {
        let (correlator, cell) = (Correlator::new(images), cell_size as f64);
        let search = |orientation: &[[f64; 2]; 2]| {
            let mut lengths = [0; 2];
            let [first_row, second_row] = [0, 1].map(|axis| {
                let [a, b] = orientation[axis].map(|value| value / self.pixel_size);
                let [start, end] = [bounds.min, bounds.max].map(|[x, y, _]| a * x + b * y);
                lengths[axis] = ((end - start).abs() / cell) as usize + 2 * TEMPLATE_MARGIN + 2;
                [a, b, TEMPLATE_MARGIN as f64 * cell - start.min(end)]
            });
            let pose = [first_row, second_row, [0.0, 0.0, 1.0]];
            let templates = self.render(&invert_pose(pose)?, cell_size, (lengths[1], lengths[0]))?;
            let candidates = correlator.find_peaks(&templates).into_iter().map(|peak| {
                let mut pose = pose;
                (0..2).for_each(|axis| pose[axis][2] += peak.offset[axis] * cell);
                Candidate { pose, peak, warp: Warp::identity(self.shape), quality: FitQuality::default() }
            });
            Ok(candidates.collect())
        };
        let found: Vec<Vec<Candidate>> = ORIENTATIONS.par_iter().map(search).collect::<Result<_>>()?;
        let mut candidates: Vec<_> = found.into_iter().flatten().collect();
        candidates.sort_by(|a, b| b.peak.correlation.total_cmp(&a.peak.correlation));
        candidates.truncate(MAX_CANDIDATE_COUNT);
        let best_correlation = candidates.first().map_or(0.0, |best| best.peak.correlation);
        candidates.retain(|candidate| candidate.peak.correlation >= MIN_RELATIVE_SCORE * best_correlation);
        Ok(candidates)
    }

    /// The coverage of each sample layer, from 0 to 1, in `shape` cells of `cell_size` pixels.
    fn render(
        &self,
        calibration: &Calibration,
        cell_size: usize,
        shape: (usize, usize),
    ) -> Result<Vec<Array2<f32>>> {
        let window = calibration.for_window([get_cell_origin(cell_size); 2], cell_size as f64)?;
        let rasteriser = Rasteriser::new(&self.geometry, &window, shape);
        let rasters = self.sections.iter().map(|outlines| rasteriser.rasterise_outlines(outlines));
        rasters.map(|raster| Ok(raster?.to_array(|span| Some(f32::from(span.coverage) / 255.0)))).collect()
    }

    /// Templates to compare with the reduced images.
    fn render_blurred(&self, calibration: &Calibration, cell_size: usize) -> Result<Vec<Array2<f32>>> {
        let shape = (self.shape.0.div_ceil(cell_size), self.shape.1.div_ceil(cell_size));
        let templates = self.render(calibration, cell_size, shape)?.into_iter();
        Ok(templates.map(|template| gaussian_blur(template.view(), BLUR_SIGMA)).collect())
    }

    /// Fails unless the images prefer `best` to each rival that is a different pose.
    fn reject_rivals(
        &self,
        best: &Calibration,
        rivals: &[Candidate],
        images: &[Array2<f32>],
        cell_size: usize,
        progress: &Progress,
    ) -> Result<()> {
        let templates = if rivals.is_empty() { Vec::new() } else { self.render_blurred(best, cell_size)? };
        let (height, width) = (self.shape.0 as f64, self.shape.1 as f64);
        for rival in rivals {
            progress.check_cancelled()?;
            let rival = rival.to_calibration()?;
            let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]];
            let shifts =
                corners.map(|corner| distance(best.pixel_to_plate(corner), rival.pixel_to_plate(corner)));
            if shifts.iter().all(|&shift| shift < 3.0 * self.pixel_size * cell_size as f64) {
                continue;
            }
            let [wins, losses] = count_votes([&templates, &self.render_blurred(&rival, cell_size)?], images);
            if wins < MIN_VOTE_RATIO * losses.max(1) {
                let message = "the build files match the layer images equally well in several poses, because the \
                               parts in view are symmetric or repeat: set `calibration`";
                return Err(Error::ambiguous_input(message, "calibration"));
            }
        }
        Ok(())
    }
}

/// For each of two poses, the number of tiles in which the poses differ and the images agree with it.
fn count_votes(poses: [&[Array2<f32>]; 2], images: &[Array2<f32>]) -> [usize; 2] {
    let mut votes = [0; 2];
    for (layer, image) in images.iter().enumerate() {
        let templates = poses.map(|templates| &templates[layer]);
        for origin in list_tile_origins(image.dim()) {
            let [first, second] = templates.map(|template| copy_tile(template, origin));
            if first.iter().zip(second).all(|(a, b)| (a - b).abs() < MIN_TEMPLATE_DIFFERENCE) {
                continue;
            }
            // A pose that predicts no edge wins if the other's edge is absent.
            let [first, second] = templates.map(|template| match has_edge(template, origin) {
                true => Tile::new(template, origin).compare(copy_tile(image, origin)).correlation,
                false => MIN_CORRELATION,
            });
            if first != second && first.max(second) >= MIN_CORRELATION {
                votes[usize::from(second > first)] += 1;
            }
        }
    }
    votes
}

/// The calibration whose inverse is `pose`.
fn invert_pose(pose: [[f64; 3]; 3]) -> Result<Calibration> {
    Calibration::from_homography(Calibration::from_homography(pose)?.inverse_homography())
}
