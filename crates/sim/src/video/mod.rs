//! High-speed video of a raster scan, with hot-spots at known positions and times.
//!
//! ```
//! use meltwatch_core::Frames;
//! use meltwatch_sim::video::Video;
//!
//! let video = Video::params().frames(600).hot_spots(4).seed(7).build()?;
//! assert_eq!(video.hot_spots().len(), 4);
//! assert_eq!(video.read(100)?.dim(), (71, 121));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod clutter;
mod hot_spot;
mod light;
mod params;
mod planting;
mod render;
mod scan;
mod score;
#[cfg(test)]
mod tests;

pub use hot_spot::{HotSpot, Injected};
pub use params::VideoParams;
pub use scan::{ScanOutline, ScanPoint};
pub use score::Score;

use meltwatch_core::{Frames, FramesInfo, Image, Pixel, Result, check};
use ndarray::{Array2, Array3};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

/// The time step of a hot-spot's cooling law, in seconds: one frame at 300 frames a second.
const TICK: f64 = 1.0 / 300.0;

const PIXEL_SIZE_MM: f64 = 0.25;

/// A simulated video. Each frame is drawn when it is read, so a long video takes little memory.
#[derive(Clone, Debug)]
pub struct Video {
    params: VideoParams,
    scan: scan::Scan,
    hot_spots: Vec<HotSpot>,
    /// The powder bed as it looks with the laser off.
    bed: Array2<f32>,
    /// Sensor noise. Each row of each frame takes a random slice of it.
    noise: Vec<f32>,
}

impl Video {
    /// The settings. By default: 1,000 frames of 121 x 71 at 300 fps, in 8 bits, with no hot-spot.
    pub fn params() -> VideoParams {
        VideoParams::default()
    }

    /// The planted hot-spots, in order of onset.
    pub fn hot_spots(&self) -> &[HotSpot] {
        &self.hot_spots
    }

    /// Whether the point lies on a hot-spot in that frame: the true class of a region with that centroid.
    pub fn is_hot(&self, frame: u64, x: f64, y: f64) -> bool {
        self.hot_spots.iter().any(|spot| spot.covers(frame, x, y))
    }

    /// The scanner's log, laser by laser: a point wherever a beam turns, stops or is switched.
    pub fn scan_log(&self) -> &[ScanPoint] {
        &self.scan.points
    }

    /// The first laser's (x, y) in a frame, or `None` while it is off.
    pub fn laser(&self, frame: u64) -> Option<(f64, f64)> {
        self.scan.position(0, frame as f64 / self.params.fps)
    }

    /// The (x, y) of every laser that is on in a frame.
    pub fn lasers(&self, frame: u64) -> impl Iterator<Item = (f64, f64)> {
        (0..self.params.lasers)
            .filter_map(move |laser| self.scan.position(laser, frame as f64 / self.params.fps))
    }

    /// The index of the layer that is exposed in a frame, or that was exposed last.
    pub fn layer(&self, frame: u64) -> u32 {
        self.layer_at(frame as f64 / self.params.fps) as u32
    }

    /// The pixel at which the camera sees a point of the plate. Without tilt, a pixel is 0.25 mm wide.
    pub fn plate_to_pixel(&self, x_mm: f64, y_mm: f64) -> (f64, f64) {
        self.params.project((x_mm / PIXEL_SIZE_MM, y_mm / PIXEL_SIZE_MM))
    }

    fn layer_at(&self, time: f64) -> usize {
        self.scan.exposures.partition_point(|exposure| exposure.0 <= time).saturating_sub(1)
    }

    /// Every frame in memory, as (frame, row, column). `P` should hold the video's bit depth.
    pub fn to_array<P: Pixel>(&self) -> Array3<P> {
        let (rows, columns) = self.params.dim;
        let mut frames = Array3::default((self.params.frames, rows, columns));
        for (index, frame) in frames.outer_iter_mut().enumerate() {
            self.render_frame(index, frame);
        }
        frames
    }
}

impl Frames for Video {
    fn info(&self) -> FramesInfo {
        let mut info = FramesInfo::new(self.params.frames, self.params.dim, self.params.bit_depth);
        info.fps = Some(self.params.fps);
        info
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        let VideoParams { frames, dim, bit_depth, .. } = self.params;
        check::ensure(index < frames, "index", index, format_args!("less than the frame count, {frames}"))?;
        if bit_depth == 8 {
            self.render_frame(index, image.ensure_shape::<u8>(dim).view_mut());
        } else {
            self.render_frame(index, image.ensure_shape::<u16>(dim).view_mut());
        }
        Ok(())
    }
}

/// What a random stream is for. Each has its own, so that adding hot-spots changes nothing else.
#[derive(Clone, Copy)]
enum Stream {
    Bed,
    HotSpots,
    Laser,
    Noise,
    Spatter,
    Variety,
    Parts,
    Plume,
    SlowSpatter,
    Glints,
    Dust,
    Font,
}

fn random(seed: u64, stream: Stream, index: u64) -> Xoshiro256PlusPlus {
    let key = seed.wrapping_mul(0xD6E8_FEB8_6659_FD93) ^ ((stream as u64) << 56);
    Xoshiro256PlusPlus::seed_from_u64(key.wrapping_add(index))
}
