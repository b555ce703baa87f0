use super::light::Light;
use meltwatch_core::{Frames, FramesInfo, Image, Pixel, Result, with_pixels};
use ndarray::ArrayViewMut2;

/// A patch that cools slowly, by Eq. 7 of Bugatti and Colosimo: in its frame j = 1, 2, ... tau, it
/// is at `1 / (1 + exp(0.2 (j - 0.95 tau)))` of white. A simulated video can have
/// [Gaussian](super::VideoParams::gaussian_hot_spots) ones instead.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct HotSpot {
    /// The column of its centre.
    pub x: f64,
    /// The row of its centre.
    pub y: f64,
    /// It covers this many pixels, the nearest to its centre.
    pub area: usize,
    /// The first frame that shows it.
    pub onset: u64,
    /// Its duration, in steps of j.
    pub tau: u32,
    /// Frames for each step of j: 1, except in a simulated video whose rate is not 300 fps.
    pub frames_per_step: f64,
    pub(super) gaussian: Option<GaussianProfile>,
}

/// A hot-spot whose intensity is Gaussian in space and exponential in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct GaussianProfile {
    /// The initial peak, as a multiple of the range from the bed to white.
    pub peak: f64,
    /// The width over the height.
    pub aspect_ratio: f64,
}

/// The lifetime of a Gaussian hot-spot, in time constants.
const TIME_CONSTANTS: f64 = 2.5;

impl HotSpot {
    /// A hot-spot that lasts `tau` frames from frame `onset`.
    pub fn new(x: f64, y: f64, area: usize, onset: u64, tau: u32) -> Self {
        Self { x, y, area, onset, tau, frames_per_step: 1.0, gaussian: None }
    }

    /// A round Gaussian hot-spot that starts at `peak` times white and cools with `time_constant`, in frames.
    /// `area` is that at half of its peak.
    pub fn from_gaussian(x: f64, y: f64, area: usize, onset: u64, time_constant: f64, peak: f64) -> Self {
        let gaussian = Some(GaussianProfile { peak, aspect_ratio: 1.0 });
        Self { gaussian, ..Self::new(x, y, area, onset, (TIME_CONSTANTS * time_constant).round() as u32) }
    }

    /// The cooling time constant of a Gaussian hot-spot, in frames.
    pub fn time_constant(&self) -> Option<f64> {
        self.gaussian.map(|_| f64::from(self.tau) * self.frames_per_step / TIME_CONSTANTS)
    }

    /// The frame after the last that shows it.
    pub fn end(&self) -> u64 {
        self.onset.saturating_add((f64::from(self.tau) * self.frames_per_step).round() as u64)
    }

    /// Its brightness in a frame as a fraction of white, or `None` outside its lifetime.
    pub fn brightness(&self, frame: u64) -> Option<f64> {
        (self.onset..self.end()).contains(&frame).then(|| {
            if let Some((profile, time_constant)) = self.gaussian.zip(self.time_constant()) {
                return profile.peak * (-((frame - self.onset) as f64) / time_constant).exp();
            }
            let j = (frame - self.onset + 1) as f64 / self.frames_per_step;
            1.0 / (1.0 + (0.2 * (j - 0.95 * f64::from(self.tau))).exp())
        })
    }

    /// Whether the point lies on it in that frame.
    pub fn covers(&self, frame: u64, x: f64, y: f64) -> bool {
        (self.onset..self.end()).contains(&frame) && (x - self.x).hypot(y - self.y) <= self.radius()
    }

    fn radius(&self) -> f64 {
        (self.area as f64 / std::f64::consts::PI).sqrt()
    }

    /// Adds the light of a Gaussian hot-spot, whose area is that at half of its peak.
    pub(super) fn draw_gaussian(&self, frame: u64, light: &mut Light) {
        if let Some((profile, peak)) = self.gaussian.zip(self.brightness(frame)) {
            let (sigma, scale) = (self.radius() / 4f64.ln().sqrt(), profile.aspect_ratio.sqrt());
            light.add_gaussian((self.x, self.y), (sigma * scale, sigma / scale), peak);
        }
    }

    /// Draws it only where it is brighter than `pixels`, so that the laser can occlude it.
    pub(super) fn draw_disc<P: Pixel>(&self, frame: u64, white: f64, mut pixels: ArrayViewMut2<P>) {
        let Some(brightness) = self.brightness(frame) else { return };
        let value = P::from_f32((brightness * white) as f32);
        let margin = (self.radius() as isize + 2).min(pixels.nrows().max(pixels.ncols()) as isize);
        let mut offsets: Vec<_> =
            (-margin..=margin).flat_map(|dy| (-margin..=margin).map(move |dx| (dy, dx))).collect();
        offsets.sort_by_key(|(dy, dx)| dy * dy + dx * dx);
        for (dy, dx) in offsets.into_iter().take(self.area) {
            let index = (self.y.round() as usize)
                .checked_add_signed(dy)
                .zip((self.x.round() as usize).checked_add_signed(dx));
            if let Some(pixel) = index.and_then(|index| pixels.get_mut(index)).filter(|pixel| **pixel < value)
            {
                *pixel = value;
            }
        }
    }
}

/// Any video with hot-spots injected. White is the largest value of the video's bit depth.
pub struct Injected<'a> {
    video: &'a dyn Frames,
    hot_spots: Vec<HotSpot>,
}

impl<'a> Injected<'a> {
    /// Adds `hot_spots`, whose onsets are frame ids, to `video`.
    pub fn new(video: &'a dyn Frames, hot_spots: Vec<HotSpot>) -> Self {
        Self { video, hot_spots }
    }

    /// The added hot-spots.
    pub fn hot_spots(&self) -> &[HotSpot] {
        &self.hot_spots
    }
}

impl Frames for Injected<'_> {
    fn info(&self) -> FramesInfo {
        self.video.info()
    }

    fn read_into(&self, index: usize, image: &mut Image) -> Result<()> {
        self.video.read_into(index, image)?;
        let white = f64::from(self.info().bit_depth).exp2() - 1.0;
        for spot in &self.hot_spots {
            with_pixels!(&mut *image, |pixels| spot.draw_disc(self.id(index), white, pixels.view_mut()));
        }
        Ok(())
    }

    fn id(&self, index: usize) -> u64 {
        self.video.id(index)
    }
}
