//! The hot-spot paper's first study: every method on the same videos. It prints a table and draws
//! `study_methods_delay.svg` and `study_methods_mistakes.svg`.
//!
//! `cargo run --release --example study_methods [-- corner.tif]`. The trained methods learn from other
//! simulated videos. With the real video of the corner, they are scored on that too.

use meltwatch::hotspots::baselines::{Baseline, Statistic, Updating};
use meltwatch::hotspots::{CurveSet, Detector, Findings, HitsInPlace, Method, Model, Voting};
use meltwatch::report::Ranking;
use meltwatch::sim::video::{Score, Video};
use meltwatch::{Frames, Result};
use std::time::Instant;

type Detect = Box<dyn Fn(&dyn Frames) -> Result<Findings>>;

/// Where the real corner overheats, and the frames in which it stands clear of the laser.
const CORNER: (f64, f64) = (28.0, 14.0);
const CLEAR: [std::ops::Range<u64>; 2] = [94..150, 161..250];

fn methods() -> Result<Vec<(String, Detect)>> {
    let mut curves = CurveSet::params().build()?;
    for seed in 0..12 {
        let video = Video::params().varied(seed).hot_spots(9).build()?;
        curves.add_video(&video, |frame, x, y| Some(video.is_hot(frame, x, y)))?;
    }
    let all = Model::params().methods(&[Method::KMeans, Method::Svm, Method::Mlp]).fit(&curves)?;
    let (svm, plain) = (all.only(Method::Svm)?, Detector::params().fps(300.0));
    let live = [
        ("Default", plain.clone()),
        ("Default, confirmed by the SVM", plain.clone().model(svm.clone())),
        ("k-means", plain.clone().paper(all.only(Method::KMeans)?)),
        ("SVM", plain.clone().paper(svm.clone())),
        ("SVM, 3 hits in one place", plain.clone().paper(svm).alarm_rule(HitsInPlace(3))),
        ("Network", plain.clone().paper(all.only(Method::Mlp)?)),
        ("Majority of the three", plain.clone().paper(Model::combine([all.clone()], Voting::Majority)?)),
        ("All three", plain.clone().paper(all)),
    ];
    let mut methods: Vec<(String, Detect)> = Vec::new();
    for (name, params) in live {
        methods.push((name.into(), Box::new(move |video| params.detect(video))));
    }
    for (name, statistic) in [
        ("Average intensity", Statistic::AverageIntensity),
        ("T-mode PCA", Statistic::TModePca),
        ("ST-PCA", Statistic::StPca),
    ] {
        for (how, updating) in [("moving window", Updating::MovingWindow), ("recursive", Updating::Recursive)]
        {
            let (plain, baseline) =
                (plain.clone(), Baseline::params().statistic(statistic).updating(updating));
            methods
                .push((format!("{name}, {how}"), Box::new(move |video| plain.detect_by(&baseline, video))));
        }
    }
    Ok(methods)
}

/// The delay of each event's first alarm, and the alarms away from the corner.
fn on_corner(findings: &Findings) -> String {
    let (near, far): (Vec<_>, Vec<_>) =
        findings.events.iter().partition(|event| (event.x - CORNER.0).hypot(event.y - CORNER.1) < 12.0);
    let delays = CLEAR.map(|frames| {
        let first = near.iter().find(|event| frames.contains(&event.alarm_frame));
        first.map_or("–".into(), |event| (event.alarm_frame - frames.start).to_string())
    });
    format!(" {} | {} |", delays.join(", "), far.len())
}

fn main() -> Result<()> {
    let real =
        std::env::args().nth(1).map(|path| meltwatch::io::open(path, &Default::default())).transpose()?;
    let videos = (70_000..70_010).map(|seed| Video::params().varied(seed).hot_spots(9).tau(12..=50).build());
    let videos: Vec<_> =
        videos.map(|video| video.map(|video| (video.to_array::<u8>(), video))).collect::<Result<_>>()?;

    let (headings, rule) =
        if real.is_some() { (" Real: delays | Real: elsewhere |", "--:|--:|") } else { ("", "") };
    println!(
        "| Method | Found of 90 | Median delay | False alarms | µs a frame |{headings}\n|---|--:|--:|--:|--:|{rule}"
    );
    let (mut delays, mut mistakes) = (Vec::new(), Vec::new());
    for (name, detect) in methods()? {
        let (mut score, start) = (Score::default(), Instant::now());
        for (frames, truth) in &videos {
            let events = detect(frames)?.events;
            score.add(&Score::new(truth.hot_spots(), events.iter().map(|it| (it.alarm_frame, it.x, it.y))));
        }
        let micros = 1e6 * start.elapsed().as_secs_f64() / 10_000.0;
        let delay = score.median_delay().map_or("–".into(), |delay| delay.to_string());
        let corner = real
            .as_ref()
            .map(|video| detect(video))
            .transpose()?
            .map(|it| on_corner(&it))
            .unwrap_or_default();
        println!("| {name} | {} | {delay} | {} | {micros:.0} |{corner}", score.found(), score.false_alarms);
        delays.extend(score.median_delay().map(|delay| (name.clone(), delay as f64)));
        mistakes.push((name, (score.delays.len() - score.found() + score.false_alarms) as f64));
    }
    std::fs::write(
        "study_methods_delay.svg",
        Ranking::new("Median delay on simulated video, frames", delays).svg(),
    )?;
    let mistakes = Ranking::new("Misses and false alarms on simulated video", mistakes);
    Ok(std::fs::write("study_methods_mistakes.svg", mistakes.svg())?)
}
