//! The parameters of automatic registration.

use crate::pose::Pose;
use crate::{Affine, Fit, Landmark, RegistrationIssue, Similarity, Solid, Space, TransformModel, Volume};
use crate::{LandmarkFit, fit_landmarks, outline, values};
use meltwatch_core::{Progress, Result};
use nalgebra::{Matrix2, Matrix3};

/// Registers two solids by their outlines, with the default parameters and no initial pose.
pub fn register<From: Space, To: Space>(moving: &Solid<From>, fixed: &Solid<To>) -> Result<Fit<From, To>> {
    Fit::params().outlines(moving, fixed)
}

impl<From: Space, To: Space> Fit<From, To> {
    /// The default parameters of a registration.
    pub fn params() -> FitParams<From, To> {
        FitParams::default()
    }
}

/// The parameters of a registration.
#[derive(Clone, Debug)]
#[must_use]
pub struct FitParams<From, To> {
    landmarks: Option<Vec<Landmark<From, To>>>,
    starts: Vec<Pose>,
    pub(crate) model: TransformModel,
    pub(crate) is_mirrored: bool,
    pub(crate) metric: Matrix3<f64>,
    pub(crate) progress: Progress,
}

impl<From, To> Default for FitParams<From, To> {
    fn default() -> Self {
        let (landmarks, starts, model, is_mirrored, progress) = Default::default();
        Self { landmarks, starts, model, is_mirrored, metric: Matrix3::identity(), progress }
    }
}

impl<From: Space, To: Space> FitParams<From, To> {
    /// The degrees of freedom. Default: [`TransformModel::Affine`], since shrinkage differs by axis.
    pub fn model(self, model: TransformModel) -> Self {
        Self { model, ..self }
    }

    /// At least three landmarks. They select among the poses that fit an outline and are measurements in
    /// its final fit; if no pose fits, they are used alone. For a fit to values they add a start.
    pub fn landmarks(self, landmarks: &[Landmark<From, To>]) -> Self {
        Self { landmarks: Some(landmarks.to_vec()), ..self }
    }

    /// Adds an initial pose to the search.
    pub fn start(mut self, start: &Affine<From, To>) -> Self {
        self.starts.push(Pose::from_affine(start));
        self
    }

    /// Whether the two spaces have opposite handedness, so that a fit to outlines or landmarks includes a
    /// reflection. Default: false.
    pub fn mirrored(self, is_mirrored: bool) -> Self {
        Self { is_mirrored, ..self }
    }

    /// The rows of the matrix that maps (x, y) vectors of the target space to true millimetres, as for an oblique
    /// camera. A fit to outlines measures shrinkage after it. Default: the identity.
    pub fn target_metric(self, matrix: [[f64; 2]; 2]) -> Self {
        let matrix = Matrix2::from(matrix).transpose();
        // The symmetric square root of the Gram matrix, which has no rotation or reflection.
        let sum = matrix.tr_mul(&matrix) + Matrix2::identity() * matrix.determinant().abs();
        Self { metric: (sum / sum.trace().sqrt()).to_homogeneous(), ..self }
    }

    /// Reports progress, and cancels the search.
    pub fn progress(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    /// Registers two solids by their outlines, from any orientation. `moving` may be machined and warped,
    /// and if `fixed` is made of [layers](Solid::of_layers), shortened by any amount.
    pub fn outlines(&self, moving: &Solid<From>, fixed: &Solid<To>) -> Result<Fit<From, To>> {
        let (moving, fixed) = (moving.surface(), fixed.surface());
        let Some(landmarks) = &self.landmarks else { return outline::fit(self, moving, fixed, None) };
        let rejected = self.fit_landmarks(TransformModel::Similarity)?.rejected;
        let inliers = landmarks.iter().enumerate().filter(|(index, _)| !rejected.contains(index));
        let inliers: Vec<_> = inliers.map(|(_, landmark)| *landmark).collect();
        outline::fit(
            self,
            moving,
            fixed,
            Some(outline::LandmarkEvidence { inliers, fit: self.landmarks_only(fixed.resolution())? }),
        )
    }

    /// Fits a similarity transform to the landmarks alone. It has an issue if their RMS residual exceeds three
    /// times `resolution`, the side of a cell in millimetres.
    pub fn landmarks_only(&self, resolution: f64) -> Result<Fit<From, To>> {
        let LandmarkFit { transform, rms, .. } = self.fit_landmarks(TransformModel::Similarity)?;
        let scale = transform.decompose().scale[2];
        let issues = [
            ((scale - 1.0).abs() > outline::MAX_STRAIN).then_some(RegistrationIssue::Scale(scale)),
            (rms > 3.0 * resolution).then_some(RegistrationIssue::Landmarks(rms)),
        ];
        let issues = issues.into_iter().flatten().collect();
        Ok(Fit { issues, residual: Some(rms), used_landmarks: true, ..Fit::new(transform) })
    }

    /// Registers two volumes by their values. The search covers every rotation about z, upright and
    /// inverted, with a tilt of up to about 15 degrees; other poses need a [start](Self::start).
    /// `moving` is sampled in the central ellipsoid that spans 85% of each side.
    pub fn values(
        &self,
        moving: &Volume<From>,
        fixed: &Volume<To>,
        similarity: &dyn Similarity,
    ) -> Result<Fit<From, To>> {
        let (moving, fixed) = (values::normalise(moving)?, values::normalise(fixed)?);
        let (poses, score, termination) =
            values::fit(moving, fixed, similarity, self.model, &self.collect_starts()?, &self.progress)?;
        let alternative_poses: Vec<_> = poses[1..].iter().copied().map(Pose::to_affine).collect();
        let issues =
            Vec::from_iter((poses.len() > 1).then_some(RegistrationIssue::AlternativePoses(poses.len() - 1)));
        Ok(Fit {
            alternative_poses,
            issues,
            score: Some(score),
            termination,
            ..Fit::new(poses[0].to_affine())
        })
    }

    pub(crate) fn collect_starts(&self) -> Result<Vec<Pose>> {
        let fit = self.landmarks.as_ref().map(|_| self.fit_landmarks(TransformModel::Rigid)).transpose()?;
        Ok(self.starts.iter().copied().chain(fit.map(|fit| Pose::from_affine(&fit.transform))).collect())
    }

    fn fit_landmarks(&self, model: TransformModel) -> Result<LandmarkFit<From, To>> {
        let handedness = Pose::from_handedness(self.is_mirrored);
        let reflect = |landmark: &Landmark<From, To>| {
            Landmark::<From, To>::new(handedness.apply(landmark.from.mm.into()).into(), landmark.to.mm)
        };
        let fit = fit_landmarks(&self.landmarks.iter().flatten().map(reflect).collect::<Vec<_>>(), model)?;
        Ok(LandmarkFit { transform: handedness.then(&Pose::from_affine(&fit.transform)).to_affine(), ..fit })
    }
}
