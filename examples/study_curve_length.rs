//! The hot-spot paper's second study: the actual error rate against the length of a curve, L, on
//! simulated video. It prints a table and draws `study_curve_length.svg`.

use meltwatch::Result;
use meltwatch::hotspots::{CurveSet, Method, Model};
use meltwatch::report::{Chart, Colour};
use meltwatch::sim::video::Video;

const METHODS: [Method; 3] = [Method::KMeans, Method::Svm, Method::Mlp];

fn curves(length: usize, seeds: std::ops::Range<u64>) -> Result<CurveSet> {
    let mut curves = CurveSet::params().length(length).build()?;
    for seed in seeds {
        let video = Video::params().varied(seed).hot_spots(9).build()?;
        curves.add_video(&video, |frame, x, y| Some(video.is_hot(frame, x, y)))?;
    }
    Ok(curves)
}

fn main() -> Result<()> {
    let mut lines = METHODS.map(|_| Vec::new());
    println!(" L  k-means      SVM  network");
    for length in [2, 3, 5, 7, 10, 15, 20] {
        let (model, held_out) =
            (Model::params().methods(&METHODS).fit(&curves(length, 0..4)?)?, curves(length, 4..8)?);
        print!("{length:2}");
        for (method, line) in METHODS.into_iter().zip(&mut lines) {
            let percent = 100.0 * model.only(method)?.confusion(&held_out)?.error_rate().unwrap_or(f64::NAN);
            print!("{percent:8.2}%");
            line.push((length as f64, percent));
        }
        println!();
    }
    let mut chart = Chart::new("Held-out simulated videos").x("L, frames").y("misclassified regions, %");
    for (index, (method, line)) in METHODS.into_iter().zip(lines).enumerate() {
        chart = chart.line(&method.to_string(), line, Colour::series(index));
    }
    Ok(std::fs::write("study_curve_length.svg", chart.svg())?)
}
