//! The simulated videos that the classifier is fitted to.

use meltwatch_core::Result;
use meltwatch_sim::video::{HotSpot, Video, VideoParams};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use std::f64::consts::{PI, TAU};

const SECONDS: f64 = 2.4;

fn choose<T: Copy>(rng: &mut Random, values: &[T]) -> T {
    values[rng.gen_range(0..values.len())]
}

/// A video of a random machine and camera, and the weight of its hot-spots, which evens out their numbers.
pub fn draw_video(seed: u64) -> Result<(Video, f64)> {
    let rng = &mut Random::seed_from_u64(seed);
    // A faster camera is read at 500 fps or less, and so is the same as a shorter shutter.
    let fps = choose(rng, &[150.0, 300.0, 300.0, 300.0, 300.0, 250.0, 400.0, 500.0, 500.0, 500.0]);
    let params = Video::params()
        .varied(seed)
        .fps(fps)
        .frames((SECONDS * fps) as usize)
        .shutter(choose(rng, &[0.05, 0.15, 0.4, 0.5, 0.6, 0.9]))
        .clock_stroke(choose(rng, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 2]))
        .noise(choose(rng, &[0.0, 1.0, 2.0, 2.5, 3.0, 3.0, 5.0, 7.0]));
    let (params, hot_spots, weight) = match seed % 13 {
        0..3 => (
            draw_single_laser(params, rng),
            Planting { interval: 0.13, areas: &[9, 9, 20, 45], disc_fraction: 0.8 },
            3.0,
        ),
        3..8 => {
            let planting =
                Planting { interval: 0.06, areas: &[6, 8, 10, 12, 15, 20, 30], disc_fraction: 0.0 };
            (draw_production(params, rng), planting, 1.0)
        }
        8..10 => (
            draw_close_up(params, rng),
            Planting { interval: 0.13, areas: &[20, 45, 60, 90, 150], disc_fraction: 0.5 },
            6.0,
        ),
        10..12 => (
            draw_short_exposure(params, rng),
            Planting { interval: 0.13, areas: &[14, 21, 25, 37], disc_fraction: 0.6 },
            4.0,
        ),
        _ => {
            let params =
                params.dust(rng.gen_range(25..90)).laser_radius(rng.gen_range(2.0..8.0)).background(4.0);
            return Ok((params.frames((fps / 2.0) as usize).build()?, 0.0));
        }
    };
    Ok((params.clone().planted(hot_spots.draw(&params.build()?, fps, rng)).build()?, weight))
}

fn draw_single_laser(params: VideoParams, rng: &mut Random) -> VideoParams {
    params.cooling(rng.gen_range(0.001..0.011)).glints(choose(rng, &[0, 0, 0, 20]))
}

/// A laser with a sharp outline, which leaves little or no track.
fn draw_short_exposure(params: VideoParams, rng: &mut Random) -> VideoParams {
    params
        .laser_radius(choose(rng, &[2.0, 2.5, 3.0, 4.0, 6.0, 9.0]))
        .raggedness(rng.gen_range(0.0..0.1))
        .glow(rng.gen_range(0.02..0.3))
        .cooling(choose(rng, &[0.0002, 0.0002, 0.004, 0.01]))
        .spatter_rate(choose(rng, &[0.0, 300.0]))
        .hatch(rng.gen_range(0.2..1.5))
        .shutter(0.02)
}

/// Several small lasers with plumes, which hatch stripes so finely that they cross a hot-spot many times.
fn draw_production(params: VideoParams, rng: &mut Random) -> VideoParams {
    let lasers = rng.gen_range(1..=4);
    params
        .dim((80, 120))
        .lasers(lasers)
        .parts(lasers * rng.gen_range(2..=3))
        .tilt(rng.gen_range(0.0..0.3))
        .stripe_width(rng.gen_range(8.0..35.0))
        .hatch(rng.gen_range(0.25..0.7))
        .speed(rng.gen_range(2500.0..6000.0))
        .dwell(choose(rng, &[0.0, 0.0, 0.0005]))
        .laser_radius(rng.gen_range(2.5..6.0))
        .overexposure(if rng.gen_bool(0.8) { rng.gen_range(2.0..12.0) } else { 0.0 })
        .raggedness(rng.gen_range(0.03..0.25))
        .glow(rng.gen_range(0.2..0.6))
        .cooling(rng.gen_range(0.001..0.004))
        .plume(choose(rng, &[0.0, 0.3, 0.6, 0.6, 1.0]))
        .spatter_rate(rng.gen_range(50.0..400.0))
        .slow_spatter_rate(choose(rng, &[0.0, 3.0, 12.0]))
        .pause(choose(rng, &[0.003, 0.03]))
}

/// A laser that covers up to a third of the frame and moves slowly, over a surface that glints.
fn draw_close_up(params: VideoParams, rng: &mut Random) -> VideoParams {
    params
        .laser_radius(rng.gen_range(9.0..24.0))
        .raggedness(rng.gen_range(0.05..0.35))
        .glow(rng.gen_range(0.03..0.3))
        .speed(rng.gen_range(700.0..4000.0))
        .hatch(rng.gen_range(1.0..5.0))
        .dwell(choose(rng, &[0.0, 0.004, 0.012]))
        .glints(rng.gen_range(0..60))
}

struct Planting {
    /// The mean time between two hot-spots, in seconds.
    interval: f64,
    areas: &'static [usize],
    /// The fraction that are discs with the paper's cooling law. The others are Gaussians.
    disc_fraction: f64,
}

impl Planting {
    /// Hot-spots that start under a laser of `video`.
    fn draw(&self, video: &Video, fps: f64, rng: &mut Random) -> Vec<HotSpot> {
        let mut hot_spots = Vec::new();
        for index in 0..((SECONDS - 0.3) / self.interval) as u32 {
            let frame = ((0.07 + self.interval * (f64::from(index) + rng.r#gen::<f64>())) * fps) as u64;
            let positions: Vec<_> = video.lasers(frame).collect();
            let Some(&(x, y)) = positions.get(rng.gen_range(0..positions.len().max(1))) else { continue };
            let (area, onset) = (choose(rng, self.areas), frame + rng.gen_range(0..2));
            if rng.gen_bool(self.disc_fraction) {
                let mut disc = HotSpot::new(x.round(), y.round(), area, onset, rng.gen_range(9..=50));
                disc.frames_per_step = fps / 300.0;
                hot_spots.push(disc);
                // Lobes make the outline of a large spot irregular.
                for _ in 0..if area > 45 { rng.gen_range(0..6) } else { 0 } {
                    let ((sin, cos), radius) = (rng.gen_range(0.0..TAU).sin_cos(), (area as f64 / PI).sqrt());
                    let mut lobe = disc;
                    (lobe.x, lobe.y, lobe.area) =
                        (x + radius * cos, y + radius * sin, area / rng.gen_range(5..12));
                    hot_spots.push(lobe);
                }
            } else {
                let (time_constant, peak) = (0.03 * 6f64.powf(rng.r#gen()) * fps, rng.gen_range(1.0..2.2));
                hot_spots.push(HotSpot::from_gaussian(x, y, area, onset, time_constant, peak));
            }
        }
        hot_spots
    }
}
