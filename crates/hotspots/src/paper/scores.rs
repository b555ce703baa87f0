//! A model's scores on labelled curves.

use crate::{CurveSet, Model};
use meltwatch_core::Result;
use meltwatch_metrics::{Confusion, Counts};
use serde::Serialize;

/// The scores of one classifier, or of the vote.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassifierScores {
    /// The classifier's name.
    pub classifier: String,
    /// The confusion matrix. Hot is positive.
    pub counts: Counts,
    /// The misclassified curves over all curves: the paper's actual error rate.
    pub error_rate: Option<f64>,
    /// The fraction of the curves classified as hot that are labelled hot.
    pub precision: Option<f64>,
    /// The fraction of the curves labelled hot that are classified as hot.
    pub recall: Option<f64>,
}

impl Model {
    /// Its predictions against the curves' labels. Class 1 is hot.
    pub fn confusion(&self, curves: &CurveSet) -> Result<Confusion> {
        let classes = |hot: &[bool]| hot.iter().map(|&hot| u8::from(hot)).collect::<Vec<_>>();
        Confusion::from_labels(2, &classes(curves.hot()), &classes(&self.classify(curves)?))
    }

    /// The scores of each of the paper's classifiers in it, and then of their vote if there are several.
    pub fn scores(&self, curves: &CurveSet) -> Result<Vec<ClassifierScores>> {
        let score = |classifier: String, model: &Self| {
            let confusion = model.confusion(curves)?;
            let (counts, error_rate) = (confusion.class(1), confusion.error_rate());
            Ok(ClassifierScores {
                classifier,
                counts,
                error_rate,
                precision: counts.precision(),
                recall: counts.recall(),
            })
        };
        let methods = self.methods();
        let vote = (methods.len() > 1).then(|| score("vote".into(), self));
        methods.iter().map(|&method| score(method.to_string(), &self.only(method)?)).chain(vote).collect()
    }
}
