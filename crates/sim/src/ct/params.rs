//! The parameters of a specimen, and the random choices that follow from its seed.

use super::shape::CustomBody;
use super::{Body, PlantedPore, Pose, Specimen, SpecimenShape, add, norm, subtract};
use meltwatch_core::{Error, Result, check};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::sync::Arc;

/// The parameters of a [`Specimen`]. Lengths are in millimetres.
#[derive(Clone, Debug)]
#[must_use]
pub struct SpecimenParams {
    shape: SpecimenShape,
    size: (f64, f64),
    pose: Option<Pose>,
    scan_side: Option<usize>,
    pores: usize,
    pore_diameters: (f64, f64),
    matched_fraction: f64,
    false_anomalies: usize,
    custom_body: Option<CustomBody>,
    explicit_pores: Vec<([f64; 3], f64, f64)>,
    pub(super) sawn: f64,
    pub(super) machined_side: f64,
    pub(super) warp: f64,
    pub(super) fixture: f64,
    pub(super) voxel_size: f64,
    pub(super) pixel_size: f64,
    pub(super) layer_height: f64,
    pub(super) noise: f64,
    pub(super) beam_hardening: f64,
    pub(super) halo: f64,
    pub(super) stripes: f64,
    pub(super) seed: u64,
}

impl Default for SpecimenParams {
    fn default() -> Self {
        Self {
            shape: SpecimenShape::Bracket,
            size: (8.0, 9.0),
            pose: None,
            scan_side: None,
            pores: 60,
            pore_diameters: (0.15, 0.4),
            matched_fraction: 0.8,
            false_anomalies: 15,
            custom_body: None,
            explicit_pores: Vec::new(),
            sawn: 0.0,
            machined_side: 0.0,
            warp: 0.0,
            fixture: 0.0,
            voxel_size: 0.05,
            pixel_size: 0.125,
            layer_height: 0.06,
            noise: 0.04,
            beam_hardening: 0.15,
            halo: 0.15,
            stripes: 0.08,
            seed: 0,
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $type) -> Self {
            Self { $name: $name.into(), ..self }
        }
    )*};
}

impl SpecimenParams {
    setters! {
        /// The outline. Default: [`SpecimenShape::Bracket`].
        shape: SpecimenShape,
        /// How the part lies. Default: any rotation, tilted by up to 15 degrees, upside down half of the
        /// time, and shrunk by up to 1% along each axis.
        pose: Pose,
        /// The voxels along each side of the scan. Default: enough for the part in any pose.
        scan_side: usize,
        /// The number of pores. Default: 60.
        pores: usize,
        /// The fraction of the pores that have an anomaly. Default: 0.8.
        matched_fraction: f64,
        /// The number of anomalies that have no pore. Default: 15.
        false_anomalies: usize,
        /// The height that the saw takes off the foot. Default: 0.
        sawn: f64,
        /// The depth that is machined off the +x face of the shapes that have one. Default: 0.
        machined_side: f64,
        /// The lift of the part's ends in x, which bends it along a parabola. Default: 0.
        warp: f64,
        /// The contrast of a disc that holds the part by its foot, over the part's. Default: 0, for none.
        fixture: f64,
        /// The side of a voxel. Default: 0.05.
        voxel_size: f64,
        /// The side of an OT pixel. Default: 0.125.
        pixel_size: f64,
        /// The thickness of a layer. Default: 0.06.
        layer_height: f64,
        /// The noise's standard deviation over the contrast, in the scan and the layers. Default: 0.04.
        noise: f64,
        /// The fraction of its contrast that the scan loses deep in the part. Default: 0.15.
        beam_hardening: f64,
        /// The halo just outside the part in the layers, over the part's level. Default: 0.15.
        halo: f64,
        /// The depth of the hatch stripes in the layers, over the part's level. Default: 0.08.
        stripes: f64,
        /// Seeds the pose, the defects and the noise. Default: 0.
        seed: u64,
    }

    /// The diameter of the circle that holds the part, and its height. Default: 8 and 9.
    pub fn size(self, width: f64, height: f64) -> Self {
        Self { size: (width, height), ..self }
    }

    /// Replaces the shape with a signed distance function about the centre of the [size](Self::size), which is
    /// negative inside and never exceeds the true distance. The part is then square to the pixels.
    pub fn body(self, signed_distance: impl Fn([f64; 3]) -> f64 + Send + Sync + 'static) -> Self {
        Self { custom_body: Some(CustomBody(Arc::new(signed_distance))), ..self }
    }

    /// Adds a pore with an anomaly, besides the random ones. `position` is relative to the body's centre, and
    /// `flatness` is its height over its width.
    pub fn pore(mut self, position: [f64; 3], diameter: f64, flatness: f64) -> Self {
        self.explicit_pores.push((position, diameter, flatness));
        self
    }

    /// The range of the pores' diameters. Default: 0.15 to 0.4.
    pub fn pore_diameters(self, min_diameter: f64, max_diameter: f64) -> Self {
        Self { pore_diameters: (min_diameter, max_diameter), ..self }
    }

    /// Checks the parameters, and places the part and its defects.
    pub fn build(self) -> Result<Specimen> {
        self.check()?;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let (width, height) = self.size;
        let layers = (height / self.layer_height).round() as usize;
        let body = Body {
            shape: self.shape,
            custom: self.custom_body.clone(),
            half_width: 0.5 * width,
            half_height: 0.5 * layers as f64 * self.layer_height,
            layer_height: self.layer_height,
            // Half of the parts stand square to the pixels, where errors at the edges do not average out.
            heading: (random.gen_range(0.0..std::f64::consts::TAU) * f64::from(random.gen_range(0..2)))
                .sin_cos(),
        };
        let random_pose = Pose {
            rotation: random.gen_range(0.0..360.0),
            tilt: random.gen_range(0.0..15.0) + 180.0 * f64::from(random.gen_range(0..2)),
            tilt_direction: random.gen_range(0.0..360.0),
            scale: [(); 3].map(|()| random.gen_range(0.99..1.0)),
            translation: [(); 3].map(|()| width * random.gen_range(-0.025..0.025)),
        };
        let pixels = (width / self.pixel_size).ceil() as usize + 24;
        let mut centre = || (0.5 * pixels as f64 + random.gen_range(-2.0..2.0)) * self.pixel_size;
        let ot_centre = [centre(), centre(), body.half_height - 0.5 * self.layer_height];
        let scan_side = self.scan_side.unwrap_or((1.08 * width.hypot(height) / self.voxel_size) as usize);
        check::ensure_in_range("scan_side", scan_side, 1..=16_384)?;
        let mut specimen = Specimen {
            body,
            pose: self.pose.unwrap_or(random_pose),
            layers_dim: (layers, pixels, pixels),
            ot_centre,
            ct_centre: [0.5 * (scan_side - 1) as f64 * self.voxel_size; 3],
            scan_side,
            pores: Vec::new(),
            anomalies: Vec::new(),
            params: self,
        };
        plant_defects(&mut specimen, &mut random)?;
        Ok(specimen)
    }

    fn check(&self) -> Result<()> {
        check::ensure_positive("voxel_size", self.voxel_size)?;
        check::ensure_positive("pixel_size", self.pixel_size)?;
        check::ensure_positive("layer_height", self.layer_height)?;
        check::ensure_in_range("width / pixel_size", self.size.0 / self.pixel_size, 4.0..=1000.0)?;
        check::ensure_in_range("height / layer_height", self.size.1 / self.layer_height, 2.0..=4000.0)?;
        check::ensure_in_range("sawn", self.sawn, 0.0..=0.9 * self.size.1)?;
        check::ensure_in_range("pores", self.pores, 0..=20_000)?;
        check::ensure_in_range("false_anomalies", self.false_anomalies, 0..=20_000)?;
        check::ensure_positive("min_diameter", self.pore_diameters.0)?;
        check::ensure_in_range("max_diameter", self.pore_diameters.1, self.pore_diameters.0..=self.size.0)?;
        check::ensure_in_range("machined_side", self.machined_side, 0.0..=0.5 * self.size.0)?;
        check::ensure_in_range("warp", self.warp, 0.0..=0.05 * self.size.0)?;
        check::ensure_in_range("fixture", self.fixture, 0.0..=1.8)?;
        for &(_, diameter, flatness) in &self.explicit_pores {
            check::ensure_positive("diameter", diameter)?;
            check::ensure_positive("flatness", flatness)?;
        }
        for scale in self.pose.iter().flat_map(|pose| pose.scale) {
            check::ensure_in_range("pose.scale", scale, 0.5..=2.0)?;
        }
        check::ensure_in_range("matched_fraction", self.matched_fraction, 0.0..=1.0)?;
        check::ensure_in_range("noise", self.noise, 0.0..=1.0)?;
        check::ensure_in_range("beam_hardening", self.beam_hardening, 0.0..=1.0)?;
        check::ensure_in_range("halo", self.halo, 0.0..=1.0)?;
        check::ensure_in_range("stripes", self.stripes, 0.0..=1.0)
    }
}

/// Places the defects so far apart that none matches another's counterpart by chance.
fn plant_defects(specimen: &mut Specimen, random: &mut impl Rng) -> Result<()> {
    let (params, body) = (specimen.params.clone(), specimen.body.clone());
    let matched = (params.pores as f64 * params.matched_fraction).round() as usize;
    let (min_diameter, max_diameter) = params.pore_diameters;
    let mut occupied: Vec<([f64; 3], f64)> = Vec::new();
    for &(position, diameter, flatness) in &params.explicit_pores {
        let pore = PlantedPore {
            ct: specimen.to_scan(position),
            ot: add(position, specimen.ot_centre),
            diameter,
            flatness,
            has_anomaly: true,
        };
        occupied.push((position, pore.radii().0 + 2.5 * params.pixel_size));
        specimen.anomalies.push((pore.ot, pore.radii().0.max(params.pixel_size)));
        specimen.pores.push(pore);
    }
    for index in 0..params.pores + params.false_anomalies {
        let (is_pore, has_anomaly) = (index < params.pores, index < matched || index >= params.pores);
        let diameter = min_diameter * (max_diameter / min_diameter).powf(random.gen_range(0.0..1.0));
        let flatness = if diameter > 0.5 * (min_diameter + max_diameter) { 0.4 } else { 1.0 };
        let mut pore = PlantedPore { ct: [0.0; 3], ot: [0.0; 3], diameter, flatness, has_anomaly };
        let radius = pore.radii().0.max(params.pixel_size);
        let is_free = |position: &[f64; 3]| {
            specimen.distance_after_machining(*position) < -radius - 3.0 * params.voxel_size
                && occupied.iter().all(|(other, margin)| norm(subtract(*position, *other)) > radius + margin)
        };
        let halves = [body.half_width, body.half_width, body.half_height];
        let mut positions = (0..10_000).map(|_| halves.map(|half| random.gen_range(-half..half)));
        let position = positions
            .find(is_free)
            .ok_or_else(|| Error::input(format!("`size` has capacity for only {index} of the defects")))?;
        occupied.push((position, radius + 2.5 * params.pixel_size));
        pore.ot = add(position, specimen.ot_centre);
        pore.ct = specimen.to_scan(position);
        specimen.anomalies.extend(has_anomaly.then_some((pore.ot, radius)));
        specimen.pores.extend(is_pore.then_some(pore));
    }
    Ok(())
}
