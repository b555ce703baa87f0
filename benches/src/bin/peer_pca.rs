//! Our side of the PCA comparison: `peer_pca DIRECTORY` saves a simulated window of frames and each baseline's
//! map there, and prints the times and cluster counts.

use meltwatch::hotspots::baselines::{Baseline, Statistic};
use meltwatch::sim::video::Video;
use ndarray_npy::write_npy;
use serde_json::json;
use std::path::PathBuf;
use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = PathBuf::from(std::env::args().nth(1).ok_or("usage: peer_pca DIRECTORY")?);
    let video = Video::params().frames(50).build()?.to_array::<u8>();
    write_npy(directory.join("window.npy"), &video)?;
    let mut results = json!({});
    for (name, statistic) in [("T-mode PCA", Statistic::TModePca), ("ST-PCA", Statistic::StPca)] {
        // With a step of a whole window, nothing is carried over from one assessment to the next.
        let mut baseline = Baseline::params().statistic(statistic).step(50).build((71, 121))?;
        let (mut seconds, mut found) = (f64::INFINITY, None);
        for _ in 0..100 {
            let start = Instant::now();
            for frame in video.outer_iter() {
                found = baseline.push(frame)?.cloned();
            }
            seconds = seconds.min(start.elapsed().as_secs_f64());
        }
        let found = found.ok_or("a whole window gave no assessment")?;
        write_npy(directory.join(format!("{name}.npy")), &found.map)?;
        results[name] = json!({ "seconds": seconds, "clusters": found.clusters });
    }
    println!("{results}");
    Ok(())
}
