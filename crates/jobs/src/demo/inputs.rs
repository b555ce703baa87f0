//! Writes the simulated plate as the files that a machine and a scanner would deliver.

use crate::output::OutputDirectory;
use meltwatch_core::{Progress, Result};
use meltwatch_io::{StackScale, write_image, write_nrrd, write_tiff};
use meltwatch_report::row;
use meltwatch_sim::plate::{LAYER_COUNT, Plate, VIDEO_FPS, project_to_video};
use rayon::prelude::*;

pub(super) const BUILD_FILE: &str = "input/plate.cli";
pub(super) const LAYERS: &str = "input/build";
pub(super) const VIDEO: &str = "input/video.tif";
pub(super) const CALIBRATION: &str = "input/calibration.csv";
pub(super) const SCAN: &str = "input/scan.nrrd";
pub(super) const LIMITS: &str = "input/limits.toml";

const LIMITS_TEXT: &str = "\
# Small pores are acceptable in the scanned part. No hot-spot and no indication is.
[parts.bracket]
max_pore_extent_mm = 0.4
max_porosity_percent = 0.2
";

pub(super) fn write_inputs(plate: &Plate, output: &OutputDirectory, progress: &Progress) -> Result<()> {
    output.write(BUILD_FILE, plate.build_file())?;
    output.write(LIMITS, LIMITS_TEXT)?;
    let mut calibration = output.csv(CALIBRATION, ["pixel_x", "pixel_y", "plate_x", "plate_y"])?;
    for [x, y] in [4.0, 24.0, 44.0].into_iter().flat_map(|x| [[x, 4.0], [x, 28.0]]) {
        let [column, row] = project_to_video([x, y]);
        calibration.row(row![column, row, x, y])?;
    }
    calibration.finish()?;

    progress.report("simulating", 0, 2)?;
    (1..=LAYER_COUNT).into_par_iter().try_for_each(|number| {
        write_image(
            output.register_output(&format!("{LAYERS}/layer_{number:03}.tif"))?,
            &plate.layer(number).into(),
        )
    })?;
    progress.report("simulating", 1, 2)?;
    let specimen = plate.specimen()?;
    let (video, scan) = rayon::join(
        || write_tiff(output.register_output(VIDEO)?, &plate.video()?, StackScale::Fps(VIDEO_FPS)),
        || write_nrrd(output.register_output(SCAN)?, &specimen.scan(), specimen.scan_spacing()),
    );
    video.and(scan)
}
