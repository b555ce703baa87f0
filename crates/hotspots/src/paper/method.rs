//! Every detection method by name.

use crate::baselines::{Baseline, Statistic, Updating};
use crate::{CurveSet, DetectorParams, Findings, Method, Model};
use meltwatch_core::{Error, Frames, Result, check};
use std::fmt;
use std::str::FromStr;

/// How hot-spots are found. It parses from, and displays as, its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DetectionMethod {
    /// `stillness`: spots that stay in one position and cool slowly while the lasers move on.
    #[default]
    Stillness,
    /// `kmeans`, `svm` or `mlp`: one of the paper's classifiers of brightness curves.
    Classifier(Method),
    /// `all`: the vote of every classifier in the model.
    All,
    /// `average`, `t-pca` or `st-pca`: one of the paper's baselines.
    Baseline(Statistic),
}

const NAMES: [(&str, DetectionMethod); 8] = [
    ("stillness", DetectionMethod::Stillness),
    ("kmeans", DetectionMethod::Classifier(Method::KMeans)),
    ("svm", DetectionMethod::Classifier(Method::Svm)),
    ("mlp", DetectionMethod::Classifier(Method::Mlp)),
    ("all", DetectionMethod::All),
    ("average", DetectionMethod::Baseline(Statistic::AverageIntensity)),
    ("t-pca", DetectionMethod::Baseline(Statistic::TModePca)),
    ("st-pca", DetectionMethod::Baseline(Statistic::StPca)),
];

impl DetectorParams {
    /// Like [`detect`](Self::detect), by any method. With the default method, `model` confirms each alarm. Without
    /// a model, k-means is fitted to `video`. If `recursive`, a baseline keeps old frames.
    ///
    /// Fails if the method would ignore a parameter that is set.
    pub fn detect_by_method(
        &self,
        method: DetectionMethod,
        model: Option<Model>,
        recursive: bool,
        video: &dyn Frames,
    ) -> Result<Findings> {
        let is_baseline = matches!(method, DetectionMethod::Baseline(_));
        for (name, is_ignored) in [
            ("model", is_baseline && model.is_some()),
            ("scan_log", is_baseline && self.scan_log.is_some()),
            ("threshold", is_baseline && self.threshold.is_some()),
            ("recursive", !is_baseline && recursive),
        ] {
            check::ensure(!is_ignored, name, "one", format_args!("omitted with the method {method}"))?;
        }
        match (method, model) {
            (DetectionMethod::Baseline(statistic), _) => {
                let updating = if recursive { Updating::Recursive } else { Updating::MovingWindow };
                self.detect_by(&Baseline::params().statistic(statistic).updating(updating), video)
            }
            (DetectionMethod::Stillness, None) => self.detect(video),
            (DetectionMethod::Stillness, Some(model)) => self.clone().model(model).detect(video),
            (DetectionMethod::All, Some(model)) => self.clone().paper(model).detect(video),
            (DetectionMethod::Classifier(classifier), Some(model)) => {
                self.clone().paper(model.only(classifier)?).detect(video)
            }
            (DetectionMethod::Classifier(Method::KMeans), None) => {
                let mut findings = self.clone().paper(self.fit_kmeans(video)?).detect(video)?;
                findings.notes.push(
                    "k-means was fitted to this video, and splits a healthy one in two as well.".into(),
                );
                Ok(findings)
            }
            (_, None) => Err(Error::ambiguous_input(
                format!("the method {method} requires a trained model: set `model`"),
                "model",
            )),
        }
    }

    fn fit_kmeans(&self, video: &dyn Frames) -> Result<Model> {
        let detector = self.clone().progress(&self.progress.with_prefix("curves"));
        let params =
            self.threshold.into_iter().fold(CurveSet::params(), |params, level| params.threshold(level));
        let mut curves = params.detector(detector).build()?;
        curves.add_video(video, |_, _, _| Some(false))?;
        Model::params().methods(&[Method::KMeans]).progress(&self.progress).fit(&curves)
    }
}

impl FromStr for DetectionMethod {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let normalise = |name: &str| name.to_lowercase().replace(['-', '_'], "");
        let entry = NAMES.iter().find(|(name, _)| normalise(name) == normalise(text));
        entry.map(|&(_, method)| method).ok_or_else(|| Error::InvalidParameter {
            name: "method",
            actual: format!("{text:?}"),
            expected: format!("one of {}", NAMES.map(|(name, _)| name).join(", ")),
        })
    }
}

impl fmt::Display for DetectionMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(_, method)| method == self).map_or("", |(name, _)| name))
    }
}
