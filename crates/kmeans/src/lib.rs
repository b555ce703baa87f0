//! Functional k-means under any p-norm.
//!
//! [`KMeans`] clusters curves of one length, such as a region's brightness over ten frames. It splits
//! any data, whether or not there are groups in it, so look at [`KMeans::separation`] before trusting it.
//! [`KMeans1d`] is its one-dimensional case, solved for every k at once.
//!
//! ```
//! use meltwatch_kmeans::KMeans;
//!
//! let curves = ndarray::array![[250., 110., 100.], [240., 120., 100.], [255., 250., 240.], [250., 245., 230.]];
//! let model = KMeans::params().clusters(2).fit(curves.view())?;
//! assert_eq!(model.assign(&[252., 240., 235.]), Some(1));
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod distance;
mod fit;
mod model;
mod one_dimensional;

pub use distance::{Distance, Norm};
pub use fit::KMeansParams;
pub use model::KMeans;
pub use one_dimensional::KMeans1d;

/// The maximum number of clusters.
const MAX_CLUSTERS: usize = 4096;

/// Makes a curve never rise, so that a second pass of the laser does not look like slow cooling.
/// A missing value (NaN) stays missing.
///
/// ```
/// let mut curve = [250.0, 100.0, 220.0, 210.0];
/// meltwatch_kmeans::running_minimum(&mut curve);
/// assert_eq!(curve, [250.0, 100.0, 100.0, 100.0]);
/// ```
pub fn running_minimum(curve: &mut [f32]) {
    let mut lowest = f32::INFINITY;
    for value in curve.iter_mut().filter(|value| !value.is_nan()) {
        lowest = lowest.min(*value);
        *value = lowest;
    }
}
