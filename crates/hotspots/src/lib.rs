//! Hot-spot detection in high-speed video of laser powder bed fusion.
//!
//! A [`Detector`] takes frames one at a time and raises an alarm for each spot that stays in one position and
//! cools slowly while the lasers move on. It needs no labels and no tuning.
//!
//! ```
//! use meltwatch_hotspots::Detector;
//! use meltwatch_sim::video::Video;
//!
//! let camera = Video::params().frames(300).hot_spots(2).build()?.to_array::<u8>();
//! let mut detector = Detector::params().fps(300.0).build((71, 121))?;
//! for (id, frame) in (0..).zip(camera.outer_iter()) {
//!     for event in detector.push(id, frame)?.alarms() {
//!         println!("frame {id}: a hot-spot at x = {:.0}, y = {:.0}", event.x, event.y);
//!     }
//! }
//! # Ok::<(), meltwatch_core::Error>(())
//! ```
//!
//! The cargo feature `paper`, on by default, adds the method of Bugatti and Colosimo
//! (doi 10.1007/s10845-021-01787-y), which classifies each bright region's brightness curve instead: collect a
//! `CurveSet`, fit a `Model`, and give it to `DetectorParams::paper`. It also adds the `baselines` that the
//! method was compared with.

#[cfg(feature = "paper")]
pub mod baselines;
mod clock;
mod detector;
mod events;
mod findings;
mod footage;
mod frame_result;
mod location;
#[cfg(feature = "paper")]
mod paper;
mod params;
mod playback;
mod scan_log;
mod scene;
mod timeline;
mod trace;
mod tracking;
mod zones;

pub use detector::Detector;
pub use events::{AlarmRule, Event, HitsInPlace};
pub use findings::Findings;
pub use footage::{Clip, Footage};
pub use frame_result::FrameResult;
#[cfg(feature = "paper")]
pub use paper::{
    ClassifierScores, CurveOrigin, CurveSet, CurveSetParams, DetectionMethod, Inputs, Method, Model,
    ModelParams, Voting,
};
pub use params::DetectorParams;
pub use scan_log::{ScanLog, ScanRow};
pub use scene::IntensityRange;
pub use timeline::UnassessedRange;
pub use trace::Trace;
pub use tracking::{Candidate, FEATURE_COUNT};
pub use zones::{DefectZone, ZoneScore, Zones};
