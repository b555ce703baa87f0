//! The paper's method and the baselines as stages of a [`Detector`].

use super::{Collector, CurveConfig};
use crate::baselines::BaselineStage;
use crate::clock::FrameTime;
use crate::events::{EventLog, FrameContext};
use crate::scene::{Sample, Scene};
use crate::{Detector, DetectorParams, Model};
use meltwatch_core::Result;
use meltwatch_core::UnassessedReason::{self, NotFinite, Overflow};
use ndarray::ArrayView2;

/// What a detector uses a model for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ModelRole {
    /// It must confirm each alarm of the default method.
    Confirm,
    /// Each curve that it calls hot is a hit.
    Detect,
}

impl DetectorParams {
    /// Adds a trained model to the default method: an alarm then waits until the model has found a hot curve at
    /// the same position.
    pub fn model(mut self, model: Model) -> Self {
        self.model = Some((ModelRole::Confirm, model));
        self
    }

    /// Uses the paper's method instead of the default: each curve that `model` calls hot is a hit.
    pub fn paper(mut self, model: Model) -> Self {
        self.model = Some((ModelRole::Detect, model));
        self
    }
}

impl Detector {
    /// Adds the stages that the parameters' model needs, if there is one.
    pub(crate) fn with_model(self) -> Result<Self> {
        let Some((role, model)) = self.params.model.clone() else { return Ok(self) };
        let mut detector = self.with_collector(model.curve_config(), role)?;
        detector.paper.model = Some((role, model));
        Ok(detector)
    }

    pub(super) fn with_collector(mut self, curve_config: CurveConfig, role: ModelRole) -> Result<Self> {
        let timeout_frames = self.config.curve_step * (curve_config.length as u64 + 1);
        self.events = EventLog::new(
            self.config.fps,
            self.params.rule.clone(),
            timeout_frames,
            role == ModelRole::Confirm,
        );
        self.tracker = self.tracker.filter(|_| role == ModelRole::Confirm);
        // With the default method, the threshold is that method's.
        let threshold =
            self.config.threshold.filter(|_| role == ModelRole::Detect).or(curve_config.threshold);
        self.paper.collector = Some(Collector::new(CurveConfig { threshold, ..curve_config }, &self.config)?);
        Ok(self)
    }
}

#[derive(Debug, Default)]
pub(crate) struct PaperStages {
    pub(super) collector: Option<Collector>,
    model: Option<(ModelRole, Model)>,
    pub baseline: Option<BaselineStage>,
    /// Whether a baseline must assess the frames that it still holds.
    pub is_last_frame: bool,
}

impl PaperStages {
    pub fn begin_frame(&mut self) {
        self.collector.iter_mut().for_each(Collector::begin_frame);
    }

    pub fn clear(&mut self) {
        self.collector.iter_mut().for_each(Collector::clear);
    }

    /// Takes every frame, including those that are not assessed.
    pub fn observe<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        scene: &Scene,
        unassessed: Option<UnassessedReason>,
        now: FrameTime,
    ) -> Result<()> {
        self.model.iter().try_for_each(|(_, model)| model.check_pixel_type(P::BITS))?;
        if unassessed == Some(NotFinite) {
            return Ok(());
        }
        self.collector.iter_mut().for_each(|collector| collector.label(frame, scene.range));
        self.baseline.iter_mut().try_for_each(|baseline| baseline.push(frame, now, self.is_last_frame))
    }

    /// Adds the hits of an assessed frame. Returns a reason if they may be incomplete.
    pub fn classify<P: Sample>(
        &mut self,
        frame: &ArrayView2<P>,
        scene: &Scene,
        context: &FrameContext,
        events: &mut EventLog,
    ) -> Result<Option<UnassessedReason>> {
        let mut fits = self.baseline.as_mut().is_none_or(|baseline| baseline.add_hits(context, events));
        let mut is_finite = true;
        if let Some(collector) = self.collector.as_mut().filter(|collector| collector.is_due(context.now)) {
            fits &= collector.sample(frame, &scene.background, context);
            is_finite = match &self.model {
                Some((ModelRole::Confirm, model)) => {
                    collector.classify(model, |hit| events.confirm(context, hit.centre))?
                }
                Some((ModelRole::Detect, model)) => {
                    collector.classify(model, |hit| fits &= events.add_hit(context, hit))?
                }
                None => true,
            };
        }
        Ok((!is_finite).then_some(NotFinite).or((!fits).then_some(Overflow)))
    }
}
