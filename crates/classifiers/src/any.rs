use crate::{Classifier, Forest, Mlp, Svm, Vote};
use meltwatch_core::{Error, Result};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Any classifier, as a pipeline holds it. It dereferences to [`Classifier`].
///
/// Built-in classifiers convert with `into()` and can be serialised. One that is wrapped by
/// [`custom`](Self::custom) cannot.
#[derive(Clone, Serialize, Deserialize)]
pub struct AnyClassifier(ClassifierKind);

// Votes are kept apart from their members so that the saved form is not recursive: a file cannot
// nest deeply enough to overflow the stack.
#[derive(Clone, Serialize, Deserialize)]
enum ClassifierKind {
    Single(Single),
    Vote(Vote),
}

/// The order of the variants is part of the model file format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Single {
    Forest(Forest),
    Svm(Svm),
    Mlp(Mlp),
    #[serde(skip)]
    Custom(Arc<dyn Classifier>),
}

impl Single {
    pub(crate) fn get(&self) -> &(dyn Classifier + 'static) {
        match self {
            Self::Forest(model) => model,
            Self::Svm(model) => model,
            Self::Mlp(model) => model,
            Self::Custom(model) => model.as_ref(),
        }
    }

    fn check_savable(&self) -> Result<()> {
        match self {
            Self::Custom(model) => Err(Error::input(format!(
                "the classifier `{}` cannot be serialised: it is custom, or a nested vote",
                model.name()
            ))),
            _ => Ok(()),
        }
    }
}

impl AnyClassifier {
    /// Wraps a custom classifier.
    pub fn custom(classifier: impl Classifier + 'static) -> Self {
        Self(ClassifierKind::Single(Single::Custom(Arc::new(classifier))))
    }

    /// Fails, naming the classifier, if this is or contains a custom one.
    pub fn check_savable(&self) -> Result<()> {
        match &self.0 {
            ClassifierKind::Single(single) => single.check_savable(),
            ClassifierKind::Vote(vote) => vote.members().iter().try_for_each(Single::check_savable),
        }
    }

    /// The forest, if this is one.
    pub fn as_forest(&self) -> Option<&Forest> {
        match &self.0 {
            ClassifierKind::Single(Single::Forest(forest)) => Some(forest),
            _ => None,
        }
    }

    pub(crate) fn into_single(self) -> Single {
        match self.0 {
            ClassifierKind::Single(single) => single,
            ClassifierKind::Vote(vote) => Single::Custom(Arc::new(vote)),
        }
    }
}

impl std::ops::Deref for AnyClassifier {
    type Target = dyn Classifier;

    fn deref(&self) -> &Self::Target {
        match &self.0 {
            ClassifierKind::Single(single) => single.get(),
            ClassifierKind::Vote(vote) => vote,
        }
    }
}

impl std::fmt::Debug for AnyClassifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({} inputs, {} classes)", self.name(), self.inputs(), self.classes())
    }
}

impl From<Single> for AnyClassifier {
    fn from(single: Single) -> Self {
        Self(ClassifierKind::Single(single))
    }
}

impl From<Vote> for AnyClassifier {
    fn from(vote: Vote) -> Self {
        Self(ClassifierKind::Vote(vote))
    }
}
