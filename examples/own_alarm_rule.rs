//! An alarm rule of your own: only large hot-spots that last. A closure would do as well.

use meltwatch::hotspots::{AlarmRule, Detector, Event};
use meltwatch::sim::video::Video;

struct LargeAndLasting {
    pixels: f64,
    seconds: f64,
}

impl AlarmRule for LargeAndLasting {
    fn is_alarm(&self, candidate: &Event) -> bool {
        candidate.area >= self.pixels && candidate.duration >= self.seconds
    }
}

fn main() -> meltwatch::Result<()> {
    let video = Video::params().frames(3000).hot_spots(12).build()?;
    let strict = Detector::params().alarm_rule(LargeAndLasting { pixels: 15.0, seconds: 0.05 });
    println!("the default rule: {} alarms", Detector::params().detect(&video)?.events.len());
    println!("large and lasting: {} alarms", strict.detect(&video)?.events.len());
    Ok(())
}
