//! Fits the classifiers, and tunes each on a validation split.

use super::model::{Member, ModelRecord, to_input_table};
use super::{CurveSet, Inputs, Method, Model, Voting};
use meltwatch_classifiers::{AnyClassifier, Examples, Kernel, Learner, Mlp, Svm};
use meltwatch_core::{Error, Progress, Result};
use meltwatch_kmeans::KMeans;
use meltwatch_metrics::{Counts, TrainTestSplit};
use ndarray::{Array2, Axis, s};
use rayon::prelude::*;
use std::sync::Arc;

/// The fraction of the curves on which settings are compared.
const VALIDATION_FRACTION: f64 = 0.3;
/// Curves are split in blocks of this many seconds: those of neighbouring frames are near copies.
const BLOCK_SECONDS: f64 = 0.1;
/// Settings are compared on at most this many curves.
const MAX_TUNING_CURVES: usize = 20_000;

/// The parameters of a [`Model`].
#[derive(Clone)]
#[must_use]
pub struct ModelParams {
    methods: Option<Vec<Method>>,
    learners: Vec<(Inputs, Arc<dyn Learner>)>,
    svm_inputs: Inputs,
    voting: Voting,
    seed: u64,
    progress: Progress,
}

impl Default for ModelParams {
    fn default() -> Self {
        Self {
            methods: None,
            learners: Vec::new(),
            svm_inputs: Inputs::Cooling,
            voting: Voting::All,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

/// A way to fit a classifier, and its description.
type LearnerCandidate = (Box<dyn Learner>, String);

impl ModelParams {
    /// The paper's settings: its SVM sees only a [summary](Inputs::Summary) of each curve.
    pub fn paper() -> Self {
        Self::default().svm_inputs(Inputs::Summary)
    }

    /// Which of the paper's classifiers to fit. By default the SVM, or none beside a custom learner
    /// or classifier.
    pub fn methods(self, methods: &[Method]) -> Self {
        Self { methods: Some(methods.to_vec()), ..self }
    }

    /// Adds any learner, such as a forest or a linfa model, to be fitted on these inputs. Class 1 is hot.
    pub fn learner(mut self, inputs: Inputs, learner: impl Learner + 'static) -> Self {
        self.learners.push((inputs, Arc::new(learner)));
        self
    }

    /// Adds a classifier that needs no fitting, such as [`AnyClassifier::from_fn`].
    pub fn classifier(self, inputs: Inputs, classifier: AnyClassifier) -> Self {
        self.learner(inputs, move |_: &Examples| Ok(classifier.clone()))
    }

    /// What the SVM receives for a region; [`Inputs::Cooling`] by default.
    pub fn svm_inputs(self, svm_inputs: Inputs) -> Self {
        Self { svm_inputs, ..self }
    }

    /// How several classifiers decide; by default all must agree.
    pub fn voting(self, voting: Voting) -> Self {
        Self { voting, ..self }
    }

    /// The seed of the validation split and of the classifiers.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Reports the fitting, and can cancel it.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Fits each classifier to all the curves, with the settings that did best on a validation split: the
    /// kernel, cost and tolerance of the SVM, and the layers of the network.
    pub fn fit(&self, curves: &CurveSet) -> Result<Model> {
        let camera = curves.camera()?;
        let default_methods = if self.learners.is_empty() { &[Method::Svm][..] } else { &[] };
        let built_in =
            self.methods.as_deref().unwrap_or(default_methods).iter().map(|&method| match method {
                Method::KMeans => self.fit_kmeans(curves),
                Method::Svm => self.tune(curves, method, self.svm_inputs, self.svm_candidates()),
                Method::Mlp => self.tune(curves, method, Inputs::Curve, self.network_candidates()),
            });
        let custom = self.learners.iter().map(|(inputs, learner)| {
            let classifier = LabelledRows::new(curves, *inputs)?.learn(learner.as_ref(), &self.progress)?;
            Ok(Member::Trained { method: None, inputs: *inputs, classifier, settings: String::new() })
        });
        let members = built_in.chain(custom).collect::<Result<_>>()?;
        ModelRecord {
            camera,
            curve_config: curves.curve_config(),
            seed: self.seed,
            voting: self.voting,
            members,
        }
        .try_into()
    }

    fn fit_kmeans(&self, curves: &CurveSet) -> Result<Member> {
        let length = curves.curve_config().length;
        let cooling = to_input_table(curves.rows(), Inputs::Cooling, length);
        let params = KMeans::params().clusters(2).seed(self.seed).progress(&self.progress);
        Ok(Member::Clusters(params.fit(cooling.slice(s![.., ..length]))?))
    }

    /// The first is kept when the curves are too few to compare on, and wins a tie.
    fn svm_candidates(&self) -> Vec<LearnerCandidate> {
        use Kernel::{Gaussian, Linear};
        let grid = [
            (Gaussian, 10.0, 1e-3),
            (Gaussian, 1.0, 1e-3),
            (Gaussian, 100.0, 1e-2),
            (Gaussian, 10.0, 1e-1),
            (Linear, 1.0, 1e-2),
            (Linear, 0.1, 1e-3),
        ];
        let candidate = |(kernel, cost, tolerance)| -> LearnerCandidate {
            let params = Svm::params().kernel(kernel).cost(cost).tolerance(tolerance).seed(self.seed);
            (Box::new(params), format!("{kernel:?} kernel, cost {cost}, tolerance {tolerance}"))
        };
        grid.into_iter().map(candidate).collect()
    }

    fn network_candidates(&self) -> Vec<LearnerCandidate> {
        let network = |layers: &[usize]| -> LearnerCandidate {
            (Box::new(Mlp::params().layers(layers).seed(self.seed)), format!("hidden layers {layers:?}"))
        };
        [&[32, 16][..], &[16, 8], &[16]].into_iter().map(network).collect()
    }

    fn tune(
        &self,
        curves: &CurveSet,
        method: Method,
        inputs: Inputs,
        candidates: Vec<LearnerCandidate>,
    ) -> Result<Member> {
        let all = LabelledRows::new(curves, inputs)?;
        let mut best = (0, None);
        if let Some((train, test)) = self.split(curves, &all)? {
            let dice =
                |(learner, _): &LearnerCandidate| test.dice(&train.learn(learner.as_ref(), &self.progress)?);
            let scores: Vec<_> = candidates.par_iter().map(dice).collect::<Result<_>>()?;
            best = scores
                .into_iter()
                .enumerate()
                .fold(best, |best, next| if next.1 > best.1 { next } else { best });
        }
        let (learner, name) = &candidates[best.0];
        let settings = match best.1 {
            Some(dice) => format!("{name}; Dice {dice:.3} on the validation split"),
            None => format!("{name}; too few hot curves to tune on"),
        };
        Ok(Member::Trained {
            method: Some(method),
            inputs,
            classifier: all.learn(learner.as_ref(), &self.progress)?,
            settings,
        })
    }

    /// Training and validation curves, if each can be given both classes.
    fn split(&self, curves: &CurveSet, all: &LabelledRows) -> Result<Option<(LabelledRows, LabelledRows)>> {
        let block = (BLOCK_SECONDS * curves.camera()?.fps).ceil() as u64;
        let groups: Vec<_> =
            curves.origins().iter().map(|origin| (origin.video, origin.frame / block)).collect();
        let stride = curves.len().div_ceil(MAX_TUNING_CURVES);
        let splits = (0..8).filter_map(|attempt| {
            TrainTestSplit::hold_out(&groups, VALIDATION_FRACTION, self.seed.wrapping_add(attempt)).ok()
        });
        let mut pairs =
            splits.map(|split| (all.select(&split.train, stride), all.select(&split.test, stride)));
        Ok(pairs.find(|(train, test)| train.has_both_classes() && test.has_both_classes()))
    }
}

impl std::fmt::Debug for ModelParams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModelParams")
            .field("methods", &self.methods)
            .field("voting", &self.voting)
            .finish_non_exhaustive()
    }
}

struct LabelledRows {
    rows: Array2<f32>,
    labels: Vec<u8>,
}

impl LabelledRows {
    fn new(curves: &CurveSet, inputs: Inputs) -> Result<Self> {
        let labels = curves.hot().iter().map(|&hot| u8::from(hot)).collect();
        let all = Self { rows: to_input_table(curves.rows(), inputs, curves.curve_config().length), labels };
        if all.has_both_classes() {
            return Ok(all);
        }
        let (count, class) = (curves.len(), if curves.hot()[0] { "hot" } else { "normal" });
        Err(Error::input(format!(
            "all {count} curves are labelled {class}, but learning needs both normal and hot ones"
        )))
    }

    fn has_both_classes(&self) -> bool {
        self.labels.contains(&0) && self.labels.contains(&1)
    }

    /// Every `step`-th of these rows.
    fn select(&self, indices: &[usize], step: usize) -> Self {
        let indices: Vec<_> = indices.iter().copied().step_by(step).collect();
        Self {
            rows: self.rows.select(Axis(0), &indices),
            labels: indices.iter().map(|&index| self.labels[index]).collect(),
        }
    }

    fn learn(&self, learner: &dyn Learner, progress: &Progress) -> Result<AnyClassifier> {
        learner.learn(&Examples::new(self.rows.view(), &self.labels)?, progress)
    }

    fn dice(&self, classifier: &AnyClassifier) -> Result<Option<f64>> {
        let mut predicted = vec![0; self.labels.len()];
        classifier.predict(self.rows.view(), &mut predicted)?;
        Ok(self
            .labels
            .iter()
            .zip(predicted)
            .map(|(&truth, predicted)| (truth == 1, predicted == 1))
            .collect::<Counts>()
            .dice())
    }
}
