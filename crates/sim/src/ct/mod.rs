//! A printed part with its OT layers, its anomaly masks and its CT scan, and the truth about all three.
//!
//! ```
//! use meltwatch_core::Frames;
//! use meltwatch_sim::ct::{SpecimenShape, Specimen};
//!
//! let specimen = Specimen::params().shape(SpecimenShape::Wedge).size(4.0, 3.0).pores(5).build()?;
//! assert_eq!(specimen.layers().dim().0, 50);
//! let slice = specimen.scan().read(40)?;
//! # Ok::<(), meltwatch_core::Error>(())
//! ```

mod layers;
mod params;
mod pose;
mod scan;
mod shape;

pub use params::SpecimenParams;
pub use pose::Pose;
pub use scan::Scan;
pub use shape::SpecimenShape;

use meltwatch_core::Spacing;
use shape::Body;

/// A pore that was put into a [`Specimen`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlantedPore {
    /// Its centre in the scan, in millimetres.
    pub ct: [f64; 3],
    /// Its centre in the layers, in millimetres.
    pub ot: [f64; 3],
    /// The diameter of the sphere of equal volume, in millimetres.
    pub diameter: f64,
    /// Its height over its width: 1 for a sphere.
    pub flatness: f64,
    /// Whether the masks have an anomaly at this position.
    pub has_anomaly: bool,
}

impl PlantedPore {
    /// The half-axes in the layer's plane and along the build axis.
    fn radii(&self) -> (f64, f64) {
        let lateral_radius = 0.5 * self.diameter / self.flatness.cbrt();
        (lateral_radius, lateral_radius * self.flatness)
    }
}

/// A simulated part, printed and then scanned.
#[derive(Clone, Debug)]
pub struct Specimen {
    params: SpecimenParams,
    body: Body,
    pose: Pose,
    /// (layers, rows, columns).
    layers_dim: (usize, usize, usize),
    /// The body's centre in the layers and the scan's centre in the scan.
    ot_centre: [f64; 3],
    ct_centre: [f64; 3],
    scan_side: usize,
    pores: Vec<PlantedPore>,
    /// The centre of each anomaly in the layers, and its radius in their plane.
    anomalies: Vec<([f64; 3], f64)>,
}

impl Specimen {
    /// The default parameters: an 8 x 9 mm bracket in a random pose, with 60 pores.
    pub fn params() -> SpecimenParams {
        SpecimenParams::default()
    }

    /// The CT scan. Its slices are drawn when they are read, so any size fits in memory.
    pub fn scan(&self) -> Scan {
        Scan::new(self.clone())
    }

    /// The size of a cell of the layers.
    pub fn layer_spacing(&self) -> Spacing {
        Spacing::new(self.params.pixel_size, self.params.pixel_size, self.params.layer_height)
    }

    /// The size of a voxel of the scan.
    pub fn scan_spacing(&self) -> Spacing {
        Spacing::cube(self.params.voxel_size)
    }

    /// How the part lies in the scanner.
    pub fn pose(&self) -> Pose {
        self.pose
    }

    /// Every pore.
    pub fn pores(&self) -> &[PlantedPore] {
        &self.pores
    }

    /// The fraction of the pores that have an anomaly, if there are pores.
    pub fn matched_fraction(&self) -> Option<f64> {
        let matched = self.pores.iter().filter(|pore| pore.has_anomaly).count();
        (!self.pores.is_empty()).then(|| matched as f64 / self.pores.len() as f64)
    }

    /// The true transform from the scan to the layers in millimetres, apart from any warp.
    pub fn ct_to_ot(&self) -> [[f64; 4]; 4] {
        let map = |point| add(self.to_body(point), self.ot_centre);
        let origin = map([0.0; 3]);
        let ends = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(map);
        let row =
            |r: usize| [ends[0][r] - origin[r], ends[1][r] - origin[r], ends[2][r] - origin[r], origin[r]];
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    /// The mean distance, in millimetres, between where `ct_to_ot` puts the pores and where they are.
    pub fn error_at_pores(&self, ct_to_ot: &[[f64; 4]; 4]) -> Option<f64> {
        let error = |pore: &PlantedPore| {
            let [x, y, z] = pore.ct;
            let mapped =
                [0, 1, 2].map(|r| ct_to_ot[r]).map(|row| row[0] * x + row[1] * y + row[2] * z + row[3]);
            norm(subtract(mapped, pore.ot))
        };
        (!self.pores.is_empty()).then(|| self.pores.iter().map(error).sum::<f64>() / self.pores.len() as f64)
    }

    /// Where a point of the scan is in the body's own frame.
    fn to_body(&self, point: [f64; 3]) -> [f64; 3] {
        self.pose.backward(subtract(point, self.ct_centre))
    }

    /// The position in the scan of a point of the body.
    fn to_scan(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        add(self.pose.forward([x, y, z + self.compute_lift(x)]), self.ct_centre)
    }

    fn compute_lift(&self, x: f64) -> f64 {
        self.params.warp * (x / self.body.half_width).powi(2)
    }

    /// Maps a point of the warped body to the body as built.
    fn remove_warp(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        [x, y, if self.params.warp > 0.0 { z - self.compute_lift(x) } else { z }]
    }

    /// The signed distance to the body after sawing and machining.
    fn distance_after_machining(&self, point: [f64; 3]) -> f64 {
        let below_saw = self.params.sawn - self.body.half_height - point[2];
        self.body
            .distance(point)
            .max(below_saw)
            .max(self.body.distance_to_cut(point, self.params.machined_side))
    }

    /// The signed distance to the fixture, a disc under the foot.
    fn distance_to_fixture(&self, [x, y, z]: [f64; 3]) -> f64 {
        let depth = self.params.sawn - self.body.half_height - z;
        (x.hypot(y) - 0.6 * self.body.half_width).max(-depth).max(depth - 0.25 * self.body.half_width)
    }
}

fn add(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

fn subtract(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn norm([x, y, z]: [f64; 3]) -> f64 {
    (x * x + y * y + z * z).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use meltwatch_core::Frames;

    #[test]
    fn cylinder_volume_is_analytic_in_scan_and_layers() {
        let params =
            Specimen::params().shape(SpecimenShape::Cylinder).size(4.0, 3.0).pores(0).false_anomalies(0);
        let specimen = params.pose(Pose::UPRIGHT).halo(0.0).stripes(0.0).beam_hardening(0.0).build().unwrap();
        let volume = std::f64::consts::PI * 1.8 * 1.8 * 3.0;
        let scan = specimen.scan();
        let solid = |index| scan.read(index).unwrap().to_f32().iter().filter(|&&v| v > 25_000.0).count();
        let voxels: usize = (0..scan.info().len).map(solid).sum();
        assert!((voxels as f64 * specimen.scan_spacing().volume() / volume - 1.0).abs() < 0.02);
        let cells = specimen.layers().iter().filter(|&&v| v > 10_000).count();
        assert!((cells as f64 * specimen.layer_spacing().volume() / volume - 1.0).abs() < 0.02);
    }

    #[test]
    fn scan_and_masks_agree_with_planted_pores() {
        let specimen = Specimen::params().size(6.0, 4.8).pores(10).seed(3).build().unwrap();
        let (scan, masks) = (specimen.scan(), specimen.masks());
        assert_eq!(specimen.matched_fraction(), Some(0.8));
        assert!(specimen.error_at_pores(&specimen.ct_to_ot()).unwrap() < 1e-12);
        for pore in specimen.pores() {
            let [x, y, z] = pore.ct.map(|v| (v / 0.05).round() as usize);
            assert!(scan.read(z).unwrap().to_f32()[(y, x)] < 20_000.0);
            let [x, y, z] =
                [pore.ot[0] / 0.125, pore.ot[1] / 0.125, pore.ot[2] / 0.06].map(|v| v.round() as usize);
            assert_eq!(masks[(z, y, x)] == 255, pore.has_anomaly);
        }
    }
}
