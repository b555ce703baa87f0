//! Finds the hot-spots in a video: `cargo run --release --example hotspots [VIDEO FPS]`.
//! Without a file, it simulates one.

use meltwatch::hotspots::Detector;
use meltwatch::sim::video::Video;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let findings = match &std::env::args().collect::<Vec<_>>()[1..] {
        [path, fps] => {
            Detector::params().fps(fps.parse()?).detect(&meltwatch::io::open(path, &Default::default())?)?
        }
        [] => Detector::params().detect(&Video::params().hot_spots(4).build()?)?,
        _ => return Err("give a video and its frame rate, or nothing".into()),
    };
    for event in &findings.events {
        let (frame, milliseconds) = (event.alarm_frame, 1000.0 * event.duration);
        println!("frame {frame}: a hot-spot at ({:.0}, {:.0}) for {milliseconds:.0} ms", event.x, event.y);
    }
    for stretch in &findings.not_assessed {
        println!(
            "frames {} to {} were not assessed: {}",
            stretch.first_frame, stretch.last_frame, stretch.reason
        );
    }
    Ok(())
}
