//! Confusion matrices, scores and grouped folds.
//!
//! Class 0 is "normal". A score that is undefined, such as recall with no actual positives, is `None`.

mod confusion;
mod counts;
mod folds;
mod metric;
pub mod pod;

pub use confusion::Confusion;
pub use counts::Counts;
pub use folds::TrainTestSplit;
pub use metric::{FoldScores, Metric, Score};
