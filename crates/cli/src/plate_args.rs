//! The options for build files and calibration.

use meltwatch::jobs::plate::PlateOptions;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct PlateArgs {
    /// Build file (CLI, STL, 3MF) or a directory of them; repeatable. For layer images, also a mask or a directory of masks
    #[arg(long, value_name = "PATH", help_heading = "Build plate")]
    nominal: Vec<PathBuf>,
    /// Build file of supports; repeatable [default: names that start with s_ or contain "support"]
    #[arg(long, value_name = "PATH", help_heading = "Build plate")]
    supports: Vec<PathBuf>,
    /// Table of pixel_x, pixel_y, plate_x, plate_y (mm) for 4 or more points
    #[arg(long, value_name = "FILE", help_heading = "Build plate")]
    calibration: Option<PathBuf>,
}

impl From<PlateArgs> for PlateOptions {
    fn from(PlateArgs { nominal, supports, calibration }: PlateArgs) -> Self {
        Self { nominal, supports, calibration }
    }
}
