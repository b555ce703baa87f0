use super::scan::{Point, Scan, ScanOutline, ScanPoint};
use super::{HotSpot, Stream, Video, random};
use meltwatch_core::{Result, check};
use ndarray::Array2;
use rand::Rng;
use rand_distr::StandardNormal;
use std::ops::RangeInclusive;

/// The settings of a [`Video`]. Lengths are pixels, times are seconds, and grey levels run from 0
/// to 255 at any bit depth.
#[derive(Clone, Debug)]
pub struct VideoParams {
    pub(super) frames: usize,
    pub(super) dim: (usize, usize),
    pub(super) fps: f64,
    pub(super) bit_depth: u8,
    pub(super) background: f64,
    pub(super) noise: f64,
    pub(super) outline: ScanOutline,
    pub(super) angle: f64,
    pub(super) hatch: f64,
    pub(super) speed: f64,
    pub(super) dwell: f64,
    pub(super) laser_radius: f64,
    pub(super) raggedness: f64,
    pub(super) glow: f64,
    pub(super) cooling: f64,
    pub(super) spatter_rate: f64,
    pub(super) spatter_speed: f64,
    pub(super) lasers: usize,
    pub(super) parts: usize,
    pub(super) stripe_width: f64,
    pub(super) pause: f64,
    pub(super) tilt: f64,
    pub(super) shutter: f64,
    pub(super) overexposure: f64,
    pub(super) plume: f64,
    pub(super) slow_spatter_rate: f64,
    pub(super) glints: usize,
    pub(super) dust: usize,
    pub(super) recoater: bool,
    pub(super) clock_stroke: usize,
    pub(super) gaussian_hot_spots: bool,
    pub(super) hot_spots: usize,
    pub(super) areas: Vec<usize>,
    pub(super) tau: RangeInclusive<u32>,
    pub(super) seed: u64,
    pub(super) toolpaths: Option<Vec<Vec<ScanPoint>>>,
    planted: Option<Vec<HotSpot>>,
}

impl Default for VideoParams {
    fn default() -> Self {
        Self {
            frames: 1000,
            dim: (71, 121),
            fps: 300.0,
            bit_depth: 8,
            background: 100.0,
            noise: 3.0,
            outline: ScanOutline::Rectangle,
            angle: 0.0,
            hatch: 1.0,
            speed: 3000.0,
            dwell: 0.001,
            laser_radius: 9.0,
            raggedness: 0.25,
            glow: 0.3,
            cooling: 0.004,
            spatter_rate: 450.0,
            spatter_speed: 3000.0,
            lasers: 1,
            parts: 1,
            stripe_width: f64::INFINITY,
            pause: 0.03,
            tilt: 0.0,
            shutter: 0.6,
            overexposure: 0.0,
            plume: 0.0,
            slow_spatter_rate: 0.0,
            glints: 0,
            dust: 0,
            recoater: false,
            clock_stroke: 0,
            gaussian_hot_spots: false,
            hot_spots: 0,
            areas: vec![9, 20, 45],
            tau: 12..=50,
            seed: 0,
            toolpaths: None,
            planted: None,
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = $name;
            self
        }
    )*};
}

impl VideoParams {
    setters! {
        /// The number of frames. The part is scanned again, as a new layer, until they are filled.
        frames: usize,
        /// Each frame's (rows, columns).
        dim: (usize, usize),
        /// Frames a second. The process does not change with it.
        fps: f64,
        /// From 8, which gives `u8` frames, to 16.
        bit_depth: u8,
        /// The grey level of the powder bed.
        background: f64,
        /// The standard deviation of the sensor's noise.
        noise: f64,
        /// The part's cross-section.
        outline: ScanOutline,
        /// The direction of the tracks, in degrees from the x axis.
        angle: f64,
        /// The distance between neighbouring tracks.
        hatch: f64,
        /// The laser's speed, in pixels a second.
        speed: f64,
        /// How long the laser stands, switched on, at the end of each track.
        dwell: f64,
        /// The mean radius of the saturated blob around the laser.
        laser_radius: f64,
        /// How much the blob's outline and size flicker, from 0 (a disc) to 0.5.
        raggedness: f64,
        /// The distance over which the glow around the blob fades, as a fraction of its radius.
        glow: f64,
        /// The time constant with which a healthy track cools.
        cooling: f64,
        /// Spatters thrown in a second.
        spatter_rate: f64,
        /// The typical speed of a spatter, in pixels a second. Each has from 0.4 to 2.5 times this.
        spatter_speed: f64,
        /// The number of lasers, up to 16. They scan different parts at the same time.
        lasers: usize,
        /// The number of parts, at least one for each laser. Several parts get random outlines, from thin
        /// walls to blocks, and a hatch that rotates from layer to layer.
        parts: usize,
        /// The width of the stripes in which a part is hatched; unlimited by default.
        stripe_width: f64,
        /// The time between two layers.
        pause: f64,
        /// The obliqueness of the camera, from 0 to 0.5: the top row is scaled by `1 - tilt`.
        tilt: f64,
        /// The fraction of each frame's period in which the shutter is open.
        shutter: f64,
        /// If above 0, a laser is not resolved: it is a Gaussian that is integrated along its path, with a peak of
        /// this many times white. Its light adds to that of the cooling track.
        overexposure: f64,
        /// The median peak of each laser's plume, as a fraction of the range from the bed to white.
        plume: f64,
        /// Spatters a second, for each laser, that fly along the line of sight.
        slow_spatter_rate: f64,
        /// The number of fixed points that reflect a nearby laser.
        glints: usize,
        /// The number of illuminated particles that drift through the view.
        dust: usize,
        /// Whether a recoater with a glint crosses the frame in each pause.
        recoater: bool,
        /// The stroke width of a burnt-in clock; 0 for none.
        clock_stroke: usize,
        /// Whether hot-spots are Gaussians that cool exponentially, with a time constant of `tau` / 2.5.
        gaussian_hot_spots: bool,
        /// The number of hot-spots. Each starts under the laser, after the last has gone.
        hot_spots: usize,
        /// The hot-spots' areas in pixels, taken in turn.
        areas: Vec<usize>,
        /// The range of the hot-spots' durations, in frames at 300 fps.
        tau: RangeInclusive<u32>,
        /// The seed of everything random.
        seed: u64,
    }

    /// The path of each laser in order of time, in place of the planned scan. It sets the number of lasers.
    #[must_use]
    pub fn toolpaths(self, toolpaths: Vec<Vec<ScanPoint>>) -> Self {
        Self { lasers: toolpaths.len(), toolpaths: Some(toolpaths), ..self }
    }

    /// These hot-spots, in place of random ones.
    #[must_use]
    pub fn planted(self, hot_spots: Vec<HotSpot>) -> Self {
        Self { planted: Some(hot_spots), ..self }
    }

    /// Draws a machine and a camera at random from `seed`: the outline, the scan, the laser's look, the
    /// spatter, the background and the noise. Setters called afterwards override the draw.
    #[must_use]
    pub fn varied(self, seed: u64) -> Self {
        let mut rng = random(seed, Stream::Variety, 0);
        Self {
            outline: [ScanOutline::Rectangle, ScanOutline::Triangle, ScanOutline::Disc][rng.gen_range(0..3)],
            angle: rng.gen_range(-40.0..40.0),
            hatch: rng.gen_range(0.7..1.5),
            speed: rng.gen_range(1500.0..4500.0),
            dwell: [0.0, 0.0, 0.002, 0.006][rng.gen_range(0..4)],
            laser_radius: rng.gen_range(3.0..11.0),
            raggedness: rng.gen_range(0.0..0.35),
            glow: rng.gen_range(0.1..0.5),
            cooling: rng.gen_range(0.001..0.008),
            spatter_rate: rng.gen_range(100.0..900.0),
            spatter_speed: rng.gen_range(900.0..4500.0),
            background: [4.0, 60.0, 100.0, 100.0][rng.gen_range(0..4)],
            noise: rng.gen_range(1.0..7.0),
            seed,
            ..self
        }
    }

    /// Checks the settings, and plans the scan and the hot-spots.
    pub fn build(self) -> Result<Video> {
        self.validate()?;
        let scan = self.toolpaths.as_deref().map_or_else(|| Scan::plan(&self), Scan::from_paths);
        let hot_spots = self.planted.clone().map_or_else(|| self.plant_hot_spots(&scan), Ok)?;
        let mut rng = random(self.seed, Stream::Bed, 0);
        let mut normal = move || f64::from(rng.sample::<f32, _>(StandardNormal));
        let bed =
            Array2::from_shape_simple_fn(self.dim, || (self.background * (1.0 + 0.02 * normal())) as f32);
        let noise = (0..self.dim.1 + (1 << 16)).map(|_| (self.noise * normal()) as f32).collect();
        Ok(Video { params: self, scan, hot_spots, bed, noise })
    }

    /// Maps a pixel of a camera without tilt to this camera. The bottom row is unchanged.
    pub(super) fn project(&self, (x, y): Point) -> Point {
        if self.tilt == 0.0 {
            return (x, y);
        }
        let (centre, bottom) = (self.dim.1 as f64 / 2.0, self.dim.0 as f64);
        let depth = 1.0 + self.tilt / (1.0 - self.tilt) * (bottom - y) / bottom;
        (centre + (x - centre) / depth, bottom - (bottom - y) / depth)
    }

    fn validate(&self) -> Result<()> {
        let min_side = self.dim.0.min(self.dim.1) as f64;
        for (name, value, range) in [
            ("dim.0", self.dim.0 as f64, 16.0..=8192.0),
            ("dim.1", self.dim.1 as f64, 16.0..=8192.0),
            ("fps", self.fps, 10.0..=1e6),
            ("frames", self.frames as f64, 0.0..=10_000.0 * self.fps),
            ("bit_depth", self.bit_depth.into(), 8.0..=16.0),
            ("background", self.background, 0.0..=250.0),
            ("noise", self.noise, 0.0..=100.0),
            ("angle", self.angle, -360.0..=360.0),
            ("hatch", self.hatch, 0.1..=min_side / 4.0),
            ("speed", self.speed, 1.0..=1000.0 * min_side),
            ("dwell", self.dwell, 0.0..=10.0),
            ("laser_radius", self.laser_radius, 0.5..=1000.0),
            ("raggedness", self.raggedness, 0.0..=0.5),
            ("glow", self.glow, 0.01..=2.0),
            ("cooling", self.cooling, 1e-5..=0.1),
            ("spatter_rate", self.spatter_rate, 0.0..=1e5),
            ("lasers", self.lasers as f64, 1.0..=16.0),
            ("parts", self.parts as f64, 1.0..=1000.0),
            ("stripe_width", self.stripe_width, 1.0..=f64::INFINITY),
            ("pause", self.pause, 0.001..=1000.0),
            ("tilt", self.tilt, 0.0..=0.5),
            ("shutter", self.shutter, 0.0..=1.0),
            ("overexposure", self.overexposure, 0.0..=1000.0),
            ("plume", self.plume, 0.0..=10.0),
            ("slow_spatter_rate", self.slow_spatter_rate, 0.0..=300.0),
            ("glints", self.glints as f64, 0.0..=10_000.0),
            ("dust", self.dust as f64, 0.0..=10_000.0),
            ("clock_stroke", self.clock_stroke as f64, 0.0..=100.0),
        ] {
            check::ensure_in_range(name, value, range)?;
        }
        if let Some(paths) = &self.toolpaths {
            let is_ordered =
                |path: &Vec<ScanPoint>| !path.is_empty() && path.is_sorted_by(|a, b| a.time <= b.time);
            let is_valid = paths.len() == self.lasers && paths.iter().all(is_ordered);
            check::ensure(
                is_valid,
                "toolpaths",
                "others",
                "one path for each laser, not empty and in order of time",
            )?;
        }
        check::ensure_positive("spatter_speed", self.spatter_speed)?;
        check::ensure_in_range("tau", *self.tau.start(), 1..=*self.tau.end())?;
        check::ensure(!self.areas.is_empty(), "areas", "[]", "a list of at least one area")?;
        self.areas.iter().try_for_each(|&area| check::ensure_in_range("areas", area, 1..=100_000))
    }
}
