//! The hot-spot paper's third study: hot-spots of 9, 20 and 45 pixels, with tau from 1 to 50, injected
//! at 100 places in a clean simulated video. One counts as found if it is alarmed within 10 frames and
//! 5 pixels. It prints a table and draws `study_injection.svg`.

use meltwatch::Result;
use meltwatch::hotspots::{CurveSet, Detector, DetectorParams, Method, Model};
use meltwatch::ndarray::{Array3, s};
use meltwatch::report::{Chart, Colour};
use meltwatch::sim::video::{HotSpot, Injected, Score, Video};

const AREAS: [usize; 3] = [9, 20, 45];
/// The frames before an onset, from which the detector learns the video's look.
const LEAD: usize = 40;

/// Of 100 hot-spots, each where the laser was a frame before, the number that are found in time.
fn found(
    detector: &DetectorParams,
    (video, frames): &(Video, Array3<u8>),
    area: usize,
    tau: u32,
) -> Result<usize> {
    let places = (LEAD..).step_by(9).filter_map(|onset| Some((onset, video.laser(onset as u64 - 1)?)));
    let mut score = Score::default();
    for (onset, (x, y)) in places.take(100) {
        let clip = frames.slice(s![onset - LEAD..=onset + 10, .., ..]);
        let injected = Injected::new(&clip, vec![HotSpot::new(x, y, area, LEAD as u64, tau)]);
        let events = detector.detect(&injected)?.events;
        score.add(&Score::new(injected.hot_spots(), events.iter().map(|it| (it.alarm_frame, it.x, it.y))));
    }
    Ok(score.found_within(10))
}

fn main() -> Result<()> {
    let training = Video::params().frames(3000).hot_spots(27).seed(1).build()?;
    let mut curves = CurveSet::params().build()?;
    curves.add_video(&training, |frame, x, y| Some(training.is_hot(frame, x, y)))?;
    let svm = Model::params().methods(&[Method::Svm]).fit(&curves)?;
    let plain = Detector::params().fps(300.0);

    let video = Video::params().frames(1500).build()?;
    let clean = (video.clone(), video.to_array());
    let mut chart =
        Chart::new("Hot-spots injected into simulated video").x("tau, frames").y("found, %").wide();
    println!("found of 100, for tau = 1, 2, ... 50");
    for (name, detector, is_pale) in [("default", plain.clone(), false), ("SVM", plain.paper(svm), true)] {
        for (index, area) in AREAS.into_iter().enumerate() {
            let counts =
                (1..=50).map(|tau| found(&detector, &clean, area, tau)).collect::<Result<Vec<_>>>()?;
            println!("{name}, {area} pixels: {counts:?}");
            let colour = if is_pale { Colour::series(index).paler() } else { Colour::series(index) };
            let line = (1..).zip(counts).map(|(tau, count)| (f64::from(tau), count as f64));
            chart = chart.line(&format!("{name}, {area} pixels"), line, colour);
        }
    }
    Ok(std::fs::write("study_injection.svg", chart.svg())?)
}
