//! The pose of the scan: as given, or from the outline, the landmarks or the defects.

use super::CorrelationParams;
use super::outline::PartOutline;
use crate::mapping::ScanMapping;
use crate::{Anomalies, DefectFit, Pores};
use meltwatch_core::Result;
use meltwatch_registration::{Affine, Ct, Fit, Ot, Point, RegistrationIssue, TerminationReason, Transform};
use serde::{Deserialize, Serialize};

/// The evidence that determined the pose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoseSource {
    /// The outline alone.
    Outline,
    /// The landmarks, with the outline if it fits.
    Landmarks,
    /// The outline and the defects, with each pore held out of the fit that scores it.
    Defects,
    /// The transform was given.
    Given,
}

/// A face of the scanned part from which material was removed, in the plate frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MachinedFace {
    /// Its centroid.
    pub centre_mm: [f64; 3],
    /// Its outward unit normal; `None` if it is curved, like a bore.
    pub normal: Option<[f64; 3]>,
    /// Its area, without the margin along its edges.
    pub area_mm2: f64,
    /// The mean depth of the removed material.
    pub depth_mm: f64,
}

/// How the scan was registered. The figures are those of the best pose, even if that is not determined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Registration {
    /// `None` if the pose is not determined.
    #[serde(rename = "settled_by")]
    pub source: Option<PoseSource>,
    /// What the outline, with any landmarks, left undetermined.
    #[serde(rename = "open")]
    pub issues: Vec<String>,
    /// Why the pose is not determined.
    pub reason: Option<String>,
    /// Whether the scan was fitted to the nominal geometry, and not to the layer images.
    pub uses_nominal: bool,
    /// The fraction of the surface that matches or is machined.
    pub surface_match: Option<f64>,
    /// The scatter of the distances between the surfaces, or between the landmarks if only they were used.
    /// It measures roughness and noise, and is no bound on the error.
    pub residual_mm: Option<f64>,
    /// A 95% bound on the error of `ct_to_ot` at the worst pore, including the warp that it cannot express.
    pub uncertainty_mm: Option<f64>,
    /// The largest displacement of the surface that remains after `ct_to_ot`. Pore positions are corrected for it.
    pub warp_mm: Option<f64>,
    /// The faces that were excluded from the fit as machined.
    pub machined_surfaces: Vec<MachinedFace>,
    /// Whether the last refinement converged.
    pub converged: Option<bool>,
    /// The angle between the scan's z and the build's: 180 is upside down.
    pub tilt_degrees: f64,
    /// The scanned part's size over its printed size, along the layers' x, y and z.
    pub scale: [f64; 3],
    /// Whether no two faces constrain the scale along z, so that it follows x and y.
    pub z_scale_assumed: bool,
    /// The height that is missing at the bottom, as after sawing.
    pub foot_missing_mm: Option<f64>,
    /// The height that is missing at the top.
    pub top_missing_mm: Option<f64>,
    /// The residual of each landmark.
    pub landmark_residuals_mm: Vec<f64>,
    /// The standard error at the outermost pore, if the defects determined the pose.
    pub defect_error_mm: Option<f64>,
}

pub(super) struct Placement {
    /// The best mapping, even if it is not determined.
    pub mapping: ScanMapping,
    /// The source of the pose, or why there is none.
    pub source: Result<PoseSource, String>,
}

impl Placement {
    pub fn find(
        params: &CorrelationParams,
        pores: &Pores,
        outline: &PartOutline,
        anomalies: &Anomalies,
        ot_to_plate: &Affine<Ot, ()>,
    ) -> Result<Self> {
        if let Some(transform) = params.transform {
            return Ok(Self {
                mapping: ScanMapping::new(transform, None, None),
                source: Ok(PoseSource::Given),
            });
        }
        let [[a, b, _], [c, d, _], _] = ot_to_plate.linear();
        let fit_params = Fit::params()
            .progress(&params.progress)
            .target_metric([[a, b], [c, d]])
            .mirrored(params.is_left_handed);
        let fit_params =
            params.landmarks.iter().fold(fit_params, |fit_params, landmarks| fit_params.landmarks(landmarks));
        let fit = match rayon::join(|| pores.solid(), || outline.to_solid()) {
            (Ok(scan), Ok(layers)) => {
                let fit = fit_params.outlines(&scan, &layers)?;
                // If the image is a reflection of the plate, the scan may have the handedness of either.
                let is_reflected = a * d < b * c && fit.issues.contains(&RegistrationIssue::Mirrored);
                if is_reflected {
                    fit_params.mirrored(!params.is_left_handed).outlines(&scan, &layers)?
                } else {
                    fit
                }
            }
            _ if params.landmarks.is_some() => fit_params.landmarks_only(anomalies.pixel_size())?,
            (Err(error), _) => return Err(error.with_context("the scan")),
            (_, Err(error)) => return Err(error.with_context("the layers")),
        };
        let (source, defect_fit) = match fit.transform() {
            Ok(_) => (Ok(if fit.used_landmarks { PoseSource::Landmarks } else { PoseSource::Outline }), None),
            Err(issues) if !fit.is_symmetric() => (Err(issues.to_string()), None),
            Err(issues) => match DefectFit::new(&fit, pores, anomalies) {
                Ok(defect_fit) => (Ok(PoseSource::Defects), Some(defect_fit)),
                Err(error) => (Err(format!("{issues}; and {error}: set `landmarks`")), None),
            },
        };
        let ct_to_ot = defect_fit.as_ref().map_or(fit.best, |defect_fit| defect_fit.transform);
        Ok(Self { mapping: ScanMapping::new(ct_to_ot, Some(fit), defect_fit), source })
    }

    pub fn describe(
        &self,
        params: &CorrelationParams,
        pores: &Pores,
        uses_nominal: bool,
        ot_to_plate: &Affine<Ot, ()>,
    ) -> Registration {
        let (mapping, fit) = (&self.mapping, self.mapping.fit.as_ref());
        let (factors, ends) = (mapping.ct_to_ot.decompose(), fit.map(|fit| fit.ends).unwrap_or_default());
        let true_scale = [0, 1, 2]
            .map(|axis| ot_to_plate.linear().iter().map(|row| row[axis].powi(2)).sum::<f64>().sqrt());
        let machined_surfaces = fit.into_iter().flat_map(|fit| {
            // The defects may have selected another pose than the fit's best.
            let to_plate = fit.best.inverse().then(&mapping.ct_to_ot).then(ot_to_plate);
            fit.machined_surfaces.iter().map(move |surface| MachinedFace {
                centre_mm: to_plate.apply(surface.centre).mm,
                normal: surface.normal.map(|normal| {
                    to_plate.linear().map(|row| (0..3).map(|axis| row[axis] * normal[axis]).sum())
                }),
                area_mm2: surface.area,
                depth_mm: surface.depth,
            })
        });
        let mut sites: Vec<Point<Ct>> =
            pores.iter().step_by(pores.iter().count() / 2000 + 1).map(|pore| pore.centre).collect();
        sites.extend(sites.is_empty().then(|| pores.grid().centre()));
        let bounds = sites.into_iter().filter_map(|site| {
            Some(mapping.compute_uncertainty(site)? + mapping.remove_warp(site).distance(site))
        });
        Registration {
            source: self.source.clone().ok(),
            issues: fit.iter().flat_map(|fit| &fit.issues).map(ToString::to_string).collect(),
            reason: self.source.clone().err(),
            uses_nominal,
            surface_match: fit.and_then(|fit| fit.score),
            residual_mm: fit.and_then(|fit| fit.residual),
            uncertainty_mm: bounds.reduce(f64::max).filter(|_| self.source.is_ok()),
            warp_mm: fit.and_then(|fit| fit.max_warp),
            machined_surfaces: machined_surfaces.collect(),
            converged: fit.map(|fit| fit.termination == TerminationReason::Converged),
            tilt_degrees: factors.rotation[2][2].clamp(-1.0, 1.0).acos().to_degrees(),
            scale: [0, 1, 2].map(|axis| (factors.scale[axis].abs() * true_scale[axis]).recip()),
            z_scale_assumed: ends.is_scale_assumed,
            foot_missing_mm: ends.bottom_mm,
            top_missing_mm: ends.top_mm,
            landmark_residuals_mm: params
                .landmarks
                .iter()
                .flatten()
                .map(|landmark| mapping.to_layers(landmark.from).distance(landmark.to))
                .collect(),
            defect_error_mm: mapping.defect_fit.as_ref().map(|defect_fit| defect_fit.standard_error),
        }
    }
}
