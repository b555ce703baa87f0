//! Random forests, support vector machines, neural networks and voting.

mod any;
mod binary;
mod classifier;
mod closure;
mod examples;
mod forest;
mod linfa_model;
mod mlp;
mod svm;
mod vote;

pub use any::AnyClassifier;
use classifier::check_shapes;
pub use classifier::{Classifier, Learner};
pub use examples::Examples;
pub use forest::{Forest, ForestParams, LeafVote, TreeLearner};
pub use linfa_model::LinfaTarget;
pub use mlp::{Mlp, MlpParams};
pub use svm::{Kernel, Svm, SvmParams};
pub use vote::{Vote, Voting};
