//! The map between a scan and the layers, including the part's warp.

use crate::{DefectFit, Pore};
use meltwatch_registration::{Affine, Ct, Fit, Ot, Point, Transform};

#[derive(Clone, Debug)]
pub(crate) struct ScanMapping {
    pub ct_to_ot: Affine<Ct, Ot>,
    ot_to_ct: Affine<Ot, Ct>,
    /// The fit that measured the warp.
    pub fit: Option<Fit<Ct, Ot>>,
    pub defect_fit: Option<DefectFit>,
}

impl ScanMapping {
    pub fn new(ct_to_ot: Affine<Ct, Ot>, fit: Option<Fit<Ct, Ot>>, defect_fit: Option<DefectFit>) -> Self {
        Self { ct_to_ot, ot_to_ct: ct_to_ot.inverse(), fit, defect_fit }
    }

    #[inline]
    pub fn remove_warp(&self, point: Point<Ct>) -> Point<Ct> {
        match &self.fit {
            Some(fit) if fit.max_warp > Some(0.0) => fit.remove_warp(point),
            _ => point,
        }
    }

    pub fn to_layers(&self, point: Point<Ct>) -> Point<Ot> {
        self.ct_to_ot.apply(self.remove_warp(point))
    }

    /// The inverse of [`Self::to_layers`], to first order in the warp's gradient.
    #[inline]
    pub fn to_scan(&self, point: Point<Ot>) -> Point<Ct> {
        let unwarped = self.ot_to_ct.apply(point);
        let displaced = self.remove_warp(unwarped);
        Point::new([0, 1, 2].map(|axis| 2.0 * unwarped.mm[axis] - displaced.mm[axis]))
    }

    /// The transform under which `pore` is scored: one that was not fitted to it.
    pub fn select_held_out(&self, pore: &Pore) -> &Affine<Ct, Ot> {
        self.defect_fit.as_ref().map_or(&self.ct_to_ot, |fit| fit.select_held_out(pore.centre))
    }

    /// A 95% bound on the error of [`Self::to_layers`], if outlines were fitted.
    pub fn compute_uncertainty(&self, point: Point<Ct>) -> Option<f64> {
        let rotation = self.defect_fit.as_ref().map_or(0.0, |fit| 2.0 * fit.standard_error);
        Some(self.fit.as_ref()?.uncertainty_at(point)?.hypot(rotation))
    }
}
