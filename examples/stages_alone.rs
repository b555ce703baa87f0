//! The paper's hot-spot method, composed from three stages with no pipeline: regions, k-means and metrics.
//! Each is a crate of its own too, such as `meltwatch-regions`.

use meltwatch::kmeans::{KMeans, running_minimum};
use meltwatch::metrics::Counts;
use meltwatch::ndarray::{Array2, ArrayView1};
use meltwatch::regions::{Connectivity, Curves, Labeller, Threshold};
use meltwatch::sim::video::Video;

const LENGTH: usize = 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let video = Video::params().hot_spots(8).build()?;
    let (mut labeller, mut curves) =
        (Labeller::new(Connectivity::Eight), Curves::params().length(LENGTH).build()?);
    let (mut rows, mut truth) = (Array2::zeros((0, LENGTH)), Vec::new());
    for (id, frame) in (0..).zip(video.to_array::<u8>().outer_iter()) {
        curves.push(id, frame, labeller.label(frame, &Threshold::above(200.0)).iter());
        for curve in curves.finished() {
            let (mut values, (x, y)) = (curve.values.to_vec(), curve.region.centroid());
            running_minimum(&mut values);
            rows.push_row(ArrayView1::from(&values))?;
            truth.push(video.is_hot(curve.frame, x, y));
        }
    }

    // The clusters come in order of brightness, so the second cools slowly.
    let clusters = KMeans::params().clusters(2).fit(rows.view())?;
    let is_hot = rows.outer_iter().map(|row| clusters.assign(&row.to_vec()) == Some(1));
    let counts: Counts = truth.into_iter().zip(is_hot).collect();
    println!("centroids:\n{:.0}\n{counts:#?}", clusters.centroids());
    Ok(())
}
