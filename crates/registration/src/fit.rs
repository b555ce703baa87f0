//! The result of a registration, and what it leaves undetermined.

use crate::pose::{Pose, Vector, quantile_or_zero};
use crate::warp::Posterior;
use crate::{Affine, Landmark, Point, Space};
use meltwatch_core::{Error, Result};
use std::fmt;

/// Why the last refinement stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TerminationReason {
    /// The step size fell below the tolerance.
    Converged,
    /// The iteration limit was reached.
    IterationLimit,
}

/// A reason why a [`Fit`] does not determine one transform.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RegistrationIssue<S> {
    /// Any rotation about this line fits equally well.
    FreeRotation {
        /// A point on the line.
        origin: Point<S>,
        /// Its unit direction.
        axis: [f64; 3],
    },
    /// This many other poses fit equally well: see [`Fit::alternative_poses`].
    AlternativePoses(usize),
    /// Rotations about more than one axis fit equally well, as on a sphere.
    FreeOrientation,
    /// No face constrains the translation along this direction.
    FreeTranslation([f64; 3]),
    /// In the best pose, this fraction of the surface has no counterpart.
    Mismatch(f64),
    /// The best pose has this scale, which is too far from 1 to be shrinkage.
    Scale(f64),
    /// The mirror image fits better than any pose.
    Mirrored,
    /// The landmarks have this residual, in millimetres, under the closest pose that fits the outline.
    Landmarks(f64),
}

impl<S> RegistrationIssue<S> {
    /// Whether the outlines do not fit at all, as opposed to fitting in several poses.
    pub(crate) fn is_outline_failure(&self) -> bool {
        matches!(self, Self::Mismatch(_) | Self::Scale(_) | Self::Mirrored)
    }
}

impl<S> fmt::Display for RegistrationIssue<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FreeRotation { .. } => write!(f, "the outline is rotationally symmetric about an axis"),
            Self::AlternativePoses(count) => write!(f, "{} poses fit equally well", count + 1),
            Self::FreeOrientation => {
                write!(f, "the outline is spherical, so the orientation is undetermined")
            }
            Self::FreeTranslation([x, y, z]) => {
                write!(f, "no face constrains the translation along ({x:.2}, {y:.2}, {z:.2})")
            }
            Self::Mismatch(fraction) => write!(
                f,
                "the outlines differ over {:.0}% of their surface: check the part and the cell sizes",
                100.0 * fraction
            ),
            Self::Scale(scale) => write!(f, "the best fit has a scale of {scale:.3}: check the cell sizes"),
            Self::Mirrored => write!(f, "the mirror image fits better: check the order of the slices"),
            Self::Landmarks(mm) => {
                write!(f, "the landmarks are {mm:.2} mm from the poses that fit the outline")
            }
        }
    }
}

/// The truncation of a part at its two ends along the build axis.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EndTruncation {
    /// The height missing at the bottom, as after sawing; negative if the layers do not reach the bottom.
    /// `None` if the bottom was matched to the first layer.
    pub bottom_mm: Option<f64>,
    /// The same for the top and the last layer.
    pub top_mm: Option<f64>,
    /// No two faces constrain the scale along the build axis, so it follows the other two axes.
    pub is_scale_assumed: bool,
}

/// A face from which material was removed. It does not contribute to the pose. Lengths are in millimetres.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MachinedSurface<S> {
    /// The centroid of the face.
    pub centre: Point<S>,
    /// Its outward unit normal; `None` if it is curved, like a bore.
    pub normal: Option<[f64; 3]>,
    /// Its area, without the margin along its edges.
    pub area: f64,
    /// The mean depth of the removed material.
    pub depth: f64,
}

/// The result of a registration.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit<From, To> {
    /// The best pose. It is valid only if there are no [`issues`](Self::issues), which
    /// [`Self::transform`] checks.
    pub best: Affine<From, To>,
    /// The other poses that fit equally well.
    pub alternative_poses: Vec<Affine<From, To>>,
    /// Why the transform is not determined.
    pub issues: Vec<RegistrationIssue<To>>,
    /// The fraction of the surface that matches or is machined, or the [`Similarity`](crate::Similarity)'s
    /// score. `None` if only landmarks were used.
    pub score: Option<f64>,
    /// The robust standard deviation of the distances between the surfaces, or the landmarks' RMS residual if
    /// only they were used, in millimetres. `None` for a fit to values.
    pub residual: Option<f64>,
    /// Why the last refinement stopped.
    pub termination: TerminationReason,
    /// The truncation of a part made of layers.
    pub ends: EndTruncation,
    /// The faces from which material was removed, largest first.
    pub machined_surfaces: Vec<MachinedSurface<To>>,
    /// The largest displacement of the surface by the [warp](Self::remove_warp), in millimetres: 0 if no warp is
    /// significant, and `None` unless outlines were fitted.
    pub max_warp: Option<f64>,
    /// Whether landmarks constrained the fit.
    pub used_landmarks: bool,
    pub(crate) posterior: Option<Box<Posterior>>,
}

impl<From: Space, To: Space> Fit<From, To> {
    pub(crate) fn new(best: Affine<From, To>) -> Self {
        Self {
            best,
            alternative_poses: Vec::new(),
            issues: Vec::new(),
            score: None,
            residual: None,
            termination: TerminationReason::Converged,
            ends: EndTruncation::default(),
            machined_surfaces: Vec::new(),
            max_warp: None,
            used_landmarks: false,
            posterior: None,
        }
    }

    /// The transform, or an error that lists the [`issues`](Self::issues).
    pub fn transform(&self) -> Result<&Affine<From, To>> {
        let reasons = self.issues.iter().map(RegistrationIssue::to_string).collect::<Vec<_>>().join("; ");
        match &self.issues[..] {
            [] => Ok(&self.best),
            [issue, ..] if issue.is_outline_failure() => Err(Error::input(reasons)),
            _ => Err(Error::ambiguous_input(reasons, "landmarks")),
        }
    }

    /// Moves a point to where it would be had the part not warped. Applying [`Self::best`] to the result is
    /// more accurate than applying it to `point`.
    pub fn remove_warp(&self, point: Point<From>) -> Point<From> {
        let Some(posterior) = &self.posterior else { return point };
        let position = Vector::from(point.mm);
        Point::new((position + posterior.estimate.warp.compute_displacement(position)).into())
    }

    /// A 95% bound, in millimetres, on the error of mapping `point` by [`Self::remove_warp`] and [`Self::best`].
    /// It includes the doubt about which faces are as built. `None` unless outlines were fitted.
    pub fn uncertainty_at(&self, point: Point<From>) -> Option<f64> {
        Some(self.posterior.as_ref()?.compute_error_bound(point.mm.into()))
    }

    /// Whether the true pose is among the [`candidates`](Self::candidates), for other evidence to select.
    pub fn is_symmetric(&self) -> bool {
        use RegistrationIssue::{AlternativePoses, FreeRotation};
        !self.issues.is_empty()
            && self.issues.iter().all(|issue| matches!(issue, FreeRotation { .. } | AlternativePoses(_)))
    }

    /// The best pose and its alternatives, each at `rotation_count` evenly spaced angles about a free axis.
    pub fn candidates(&self, rotation_count: usize) -> Vec<Affine<From, To>> {
        let poses = std::iter::once(&self.best).chain(&self.alternative_poses);
        let Some((origin, axis)) = self.free_axis() else { return poses.copied().collect() };
        let count = rotation_count.max(1);
        let rotations = (0..count).map(move |index| {
            Pose::from_axis_angle(origin, axis, std::f64::consts::TAU * index as f64 / count as f64)
        });
        poses
            .flat_map(|pose| {
                rotations.clone().map(|rotation| Pose::from_affine(pose).then(&rotation).to_affine())
            })
            .collect()
    }

    /// Rotates `pose` about the free axis to minimise the robust residual of `pairs`. Without a free axis,
    /// `pose` is unchanged.
    pub fn align_rotation(&self, pose: &Affine<From, To>, pairs: &[Landmark<From, To>]) -> Affine<From, To> {
        let Some((origin, axis)) = self.free_axis() else { return *pose };
        let mut pose = Pose::from_affine(pose);
        for iteration in 0..8 {
            let arms = |pair: &Landmark<From, To>| {
                [pose.apply(pair.from.mm.into()), pair.to.mm.into()]
                    .map(|point: Vector| axis.cross(&(point - origin)))
            };
            let scale = quantile_or_zero(pairs.iter().map(arms).map(|[a, b]| (a - b).norm()), 0.5).max(1e-9);
            let (sin, cos) = pairs.iter().map(arms).fold((0f64, 0f64), |(sin, cos), [a, b]| {
                let weight =
                    if iteration == 0 { 1.0 } else { 1.0 / (1.0 + ((a - b).norm() / (2.0 * scale)).powi(4)) };
                (sin + weight * a.cross(&b).dot(&axis), cos + weight * a.dot(&b))
            });
            pose = pose.then(&Pose::from_axis_angle(origin, axis, sin.atan2(cos)));
        }
        pose.to_affine()
    }

    fn free_axis(&self) -> Option<(Vector, Vector)> {
        self.issues.iter().find_map(|issue| match *issue {
            RegistrationIssue::FreeRotation { origin, axis } => Some((origin.mm.into(), axis.into())),
            _ => None,
        })
    }
}
