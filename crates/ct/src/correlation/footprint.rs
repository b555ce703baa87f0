//! Finds the scanned part on the plate, from a sample of the layers.

use super::outline::NominalMasks;
use meltwatch_core::statistics::median;
use meltwatch_core::{Error, Frames, Progress, Result, Run};
use meltwatch_layers::parts::{OutlineMethod, Parts};
use meltwatch_regions::{BoundingBox, Connectivity, Labeller, Region, Regions, runs};
use rayon::prelude::*;
use std::ops::Range;

const SAMPLE_COUNT: usize = 24;
/// A footprint with less than this fraction of the largest one's volume is not offered as a part.
const MIN_VOLUME_FRACTION: f64 = 0.02;
const MAX_LISTED_PARTS: usize = 60;

/// The pixels that the scanned part covers in any layer.
pub(super) struct PartFootprint {
    pub runs: Vec<Run>,
    /// Its bounding box, with a margin.
    pub window: BoundingBox,
    /// The typical grey levels of the bed and of the part.
    pub background_level: f32,
    pub level: f32,
    pub has_dark_background: bool,
}

impl PartFootprint {
    /// The part at `pixel`, or the only part.
    pub fn find(
        layers: &dyn Frames,
        nominal: Option<&NominalMasks>,
        pixel: Option<[usize; 2]>,
        progress: &Progress,
    ) -> Result<Self> {
        let (len, dim) = (layers.info().len, layers.info().dim);
        let last = SAMPLE_COUNT.min(len) - 1;
        let detect = |sample: usize| {
            progress.check_cancelled()?;
            let index = sample * (len - 1) / last.max(1);
            let image = super::outline::read_layer(layers, index)?;
            let parts = Parts::detect_with(image.view(), OutlineMethod::Gradient);
            Ok((nominal.map_or_else(|| Ok(parts.solid()), |nominal| nominal.read(index))?, parts))
        };
        let mut results: Vec<Result<(Vec<Run>, Parts)>> = (0..=last).into_par_iter().map(detect).collect();
        progress.check_cancelled()?;
        if results.iter().all(Result::is_err) {
            results.swap_remove(0)?;
        }
        let mut samples: Vec<_> = results.into_iter().flatten().collect();
        // Without a dark background, an unexposed layer appears as one part that fills it.
        let has_dark_background = samples.iter().any(|(_, parts)| parts.has_dark_background());
        samples.retain(|(_, parts)| nominal.is_some() || parts.has_dark_background() == has_dark_background);

        let solid_runs = || samples.iter().flat_map(|(solid, _)| solid).copied();
        let mut labeller = Labeller::new(Connectivity::Eight);
        let footprints = labeller.label_runs(dim, runs::union(solid_runs()));
        let find_label = |run: &Run| footprints.at(run.row as usize, run.start as usize);
        let mut volumes = vec![0; footprints.len()];
        solid_runs()
            .filter_map(|run| Some((find_label(&run)?, run.length())))
            .for_each(|(label, length)| volumes[label] += length);
        let selected = select_footprint(footprints, &volumes, pixel)?;

        let sections = samples.iter().flat_map(|(_, parts)| parts.parts());
        let sections = sections.filter(|part| !runs::intersection(&part.runs, selected.runs()).is_empty());
        let level = median(&mut sections.map(|part| part.level).collect::<Vec<_>>());
        let background_level =
            median(&mut samples.iter().map(|(_, parts)| parts.background_level()).collect::<Vec<_>>());
        let widen = |range: Range<usize>, end: usize| {
            let margin = 10 + range.len() / 10;
            range.start.saturating_sub(margin)..end.min(range.end + margin)
        };
        let BoundingBox { rows, columns } = selected.bounding_box();
        Ok(Self {
            runs: selected.runs().to_vec(),
            window: BoundingBox { rows: widen(rows, dim.0), columns: widen(columns, dim.1) },
            background_level: background_level.unwrap_or(0.0),
            level: level.unwrap_or(f32::INFINITY),
            has_dark_background,
        })
    }
}

fn select_footprint<'a>(
    footprints: &'a Regions,
    volumes: &[usize],
    pixel: Option<[usize; 2]>,
) -> Result<Region<'a>> {
    let max_volume = *volumes.iter().max().ok_or_else(|| Error::input("no part detected in the layers"))?;
    let is_part = |&(_, &volume): &(Region, &usize)| volume as f64 >= MIN_VOLUME_FRACTION * max_volume as f64;
    let parts: Vec<Region> =
        footprints.iter().zip(volumes).filter(is_part).map(|(region, _)| region).collect();
    let format_pixel = |part: &Region| {
        let run = part.runs()[part.runs().len() / 2];
        format!("{},{}", (run.start + run.end) / 2, run.row)
    };
    let pixels = parts.iter().take(MAX_LISTED_PARTS).map(format_pixel).collect::<Vec<_>>().join("  ");
    let Some([x, y]) = pixel else {
        let message = format!(
            "the plate has {} parts: set `part` to X,Y of the scanned one. They are at {pixels}",
            parts.len()
        );
        return if let [only] = parts[..] { Ok(only) } else { Err(Error::ambiguous_input(message, "part")) };
    };
    // The centre of a ring or an L is not on the part.
    let encloses =
        |part: &Region| part.bounding_box().rows.contains(&y) && part.bounding_box().columns.contains(&x);
    let selected = footprints
        .at(y, x)
        .and_then(|label| footprints.get(label))
        .or_else(|| parts.into_iter().find(encloses));
    selected.ok_or_else(|| {
        Error::ambiguous_input(format!("`part` {x},{y} is on no part. The parts are at {pixels}"), "part")
    })
}
