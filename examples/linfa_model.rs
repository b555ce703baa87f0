//! A linfa model, here a decision tree, as the classifier of brightness curves.

use linfa::traits::Fit;
use linfa_trees::DecisionTree;
use meltwatch::classifiers::{AnyClassifier, Examples};
use meltwatch::hotspots::{CurveSet, Inputs, Model};
use meltwatch::sim::video::Video;
use meltwatch::{Error, Result};

fn labelled_curves(seed: u64) -> Result<CurveSet> {
    let video = Video::params().hot_spots(8).seed(seed).build()?;
    let mut curves = CurveSet::params().build()?;
    curves.add_video(&video, |frame, x, y| Some(video.is_hot(frame, x, y)))?;
    Ok(curves)
}

fn decision_tree(examples: &Examples) -> Result<AnyClassifier> {
    let tree = DecisionTree::params().max_depth(Some(6)).fit(&examples.to_linfa::<f64>());
    AnyClassifier::from_linfa(tree.map_err(Error::input)?, examples.inputs(), examples.classes())
}

fn main() -> Result<()> {
    let model = Model::params().learner(Inputs::Cooling, decision_tree).fit(&labelled_curves(1)?)?;
    let confusion = model.confusion(&labelled_curves(2)?)?;
    println!(
        "{} of {} regions of another video are misclassified",
        confusion.misclassified(),
        confusion.total()
    );
    Ok(())
}
