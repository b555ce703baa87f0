//! Fits the default method's classifier to simulated video, and prints the source of its weights:
//!
//! `cargo run --release -p meltwatch-hotspots --example fit_classifier > weights.rs`
//!
//! The result replaces `src/tracking/weights.rs`. It does not depend on the weights that it replaces.

mod network;
mod scenes;

use meltwatch_core::{Frames, Image, ImageMetadata, Result};
use meltwatch_hotspots::{Candidate, Detector};
use meltwatch_sim::video::{HotSpot, Video};
use network::{Example, Network};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use std::ops::Range;

/// The videos of the pilot network, and of the final one. The tests and the studies use other seeds.
const PILOT_SEEDS: Range<u64> = 1_000_000..1_000_052;
const SEEDS: Range<u64> = 1_000_000..1_000_520;
/// A hot-spot that is younger than this many seconds must not be alarmed: nothing has been seen to last.
const MIN_AGE: f64 = 0.006;
/// A hot-spot's readings are sampled less and less with this time constant, since only the first alarm counts.
const DELAY_SECONDS: f64 = 0.035;
/// The weight of a normal candidate.
const NORMAL_WEIGHT: f64 = 2.0;

enum Label {
    Normal,
    /// A hot-spot of this age in seconds.
    Hot(f64),
    /// A hot-spot that has merged with other light, which is neither.
    Ambiguous,
}

fn label_candidate(&Candidate { x, y, area, .. }: &Candidate, video: &Video, frame: u64, fps: f64) -> Label {
    let distance = |spot: &HotSpot| (spot.x - x).hypot(spot.y - y);
    let active = video.hot_spots().iter().filter(|spot| spot.brightness(frame).is_some());
    let Some(spot) = active.min_by(|a, b| distance(a).total_cmp(&distance(b))) else { return Label::Normal };
    let (radius, age) = ((spot.area as f64 / std::f64::consts::PI).sqrt(), (frame - spot.onset) as f64 / fps);
    if distance(spot) > 1.5 + radius || age < MIN_AGE {
        Label::Normal
    } else if distance(spot) <= 0.9 + 0.2 * radius && area <= 4.0 * spot.area as f64 {
        Label::Hot(age)
    } else {
        Label::Ambiguous
    }
}

/// Samples the candidates of one video. Normal ones that `pilot` finds easy are rarely kept.
fn sample_examples(seed: u64, pilot: Option<&Network>) -> Result<Vec<Example>> {
    let (video, hot_weight) = scenes::draw_video(seed)?;
    let (info, mut frame, mut examples) = (video.info(), Image::default(), Vec::new());
    let (fps, mut rng) =
        (info.fps.unwrap_or_default(), rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(!seed));
    let mut detector = Detector::params().fps(fps).min_evidence(f32::INFINITY).build(info.dim)?;
    for id in 0..info.len as u64 {
        video.read_into(id as usize, &mut frame)?;
        detector.push_with_metadata(id, frame.view(), ImageMetadata::default())?;
        for candidate in detector.candidates() {
            let features = candidate.features;
            let (is_hot, probability, weight) = match label_candidate(candidate, &video, id, fps) {
                Label::Ambiguous => continue,
                Label::Hot(age) => (true, 0.06 + 1.5 * (-age / DELAY_SECONDS).exp(), hot_weight),
                Label::Normal => {
                    let difficulty =
                        pilot.map_or(0.3, |pilot| f64::from(pilot.forward(&features).1 + 2.0).exp());
                    let probability = difficulty.clamp(0.02, 1.0);
                    (false, probability, NORMAL_WEIGHT * probability.recip().min(4.0))
                }
            };
            if rng.gen_bool(probability.min(1.0)) {
                examples.push(Example { features, is_hot, weight: weight as f32 });
            }
        }
    }
    Ok(examples)
}

fn fit_network(seeds: Range<u64>, pilot: Option<&Network>) -> Result<Network> {
    let videos: Vec<_> =
        seeds.into_par_iter().map(|seed| sample_examples(seed, pilot)).collect::<Result<_>>()?;
    let examples: Vec<_> = videos.iter().flatten().collect();
    eprintln!(
        "{} examples, {} of them hot",
        examples.len(),
        examples.iter().filter(|example| example.is_hot).count()
    );
    Ok(Network::fit(examples))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pilot = fit_network(PILOT_SEEDS, None)?;
    print!("{}", fit_network(SEEDS, Some(&pilot))?.to_source()?);
    Ok(())
}
