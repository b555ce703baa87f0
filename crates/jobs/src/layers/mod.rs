//! The jobs on layer images: `layers train`, `layers evaluate` and `layers segment`.

mod channels;
mod dataset;
mod evaluate;
mod segment;
mod train;
mod training_options;

pub use dataset::Dataset;
pub use evaluate::{
    ClassScores, EvaluateOptions, EvaluateSummary, FoldSummary, GroupBy, Importance, Scores, evaluate,
};
pub use segment::{SegmentOptions, SegmentSummary, segment, watch};
pub use train::{TrainOptions, TrainSummary, train};
pub use training_options::{BankName, SegmenterMethod, TrainingOptions};
