use super::BaselineParams;
use meltwatch_core::Result;
use meltwatch_kmeans::KMeans1d;
use meltwatch_regions::{Connectivity, Labeller, Region, Threshold};
use ndarray::Array2;

/// The most clusters that are tried. With 7 or more, the elbow of pure noise lies at 3, which is an alarm.
const MAX_CLUSTERS: usize = 6;

/// A region of a map's hottest cluster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spot {
    /// The centroid's column.
    pub x: f64,
    /// The centroid's row.
    pub y: f64,
    /// The number of pixels.
    pub area: usize,
    /// The map's mean over them.
    pub score: f32,
}

/// The number of clusters in the map and, if there are more than two, the spots of the hottest.
pub(super) fn cluster(map: &Array2<f32>, params: &BaselineParams) -> Result<(usize, Vec<Spot>)> {
    let fits = KMeans1d::up_to(MAX_CLUSTERS, map.as_slice().expect("a map is contiguous"))?;
    let clusters = elbow(&fits);
    if clusters <= 2 {
        return Ok((clusters, Vec::new()));
    }
    let mut labeller = Labeller::new(Connectivity::Eight);
    let regions = labeller.label(map.view(), &Threshold::at_least(fits[clusters - 1].floors[clusters - 1]));
    if regions.iter().map(Region::area).sum::<usize>() as f64 > params.max_area_fraction * map.len() as f64 {
        return Ok((clusters, Vec::new()));
    }
    let spot = |region: Region| {
        let (x, y) = region.centroid();
        Spot { x, y, area: region.area(), score: region.mean(map.view()) }
    };
    let mut spots: Vec<_> =
        regions.iter().filter(|region| region.area() >= params.min_area).map(spot).collect();
    spots.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok((clusters, spots))
}

/// The number of clusters whose inertia lies farthest below the chord from the first inertia to the last.
fn elbow(fits: &[KMeans1d]) -> usize {
    // A map with fewer levels than were tried has no inertia left at its last one, or beyond.
    let slope = (fits[0].inertia - fits[fits.len() - 1].inertia) / (MAX_CLUSTERS - 1) as f64;
    let height = |index: usize| fits[index].inertia + slope * index as f64;
    (0..fits.len()).min_by(|&a, &b| height(a).total_cmp(&height(b))).map_or(1, |index| index + 1)
}
