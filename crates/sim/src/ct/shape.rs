//! The solids that can be printed and scanned, as signed distances.

/// The outline of a simulated part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpecimenShape {
    /// An L with one arm lower than the other and a bore in the corner.
    Bracket,
    /// A block with a sloping roof and one corner cut off.
    Wedge,
    /// A cone with a lug at its foot.
    Cone,
    /// An L with unequal arms, the same in every layer.
    Angle,
    /// A cylinder with one small notch at the top: nearly symmetric.
    NotchedCylinder,
    /// A plain cylinder, whose outline fixes neither its rotation nor which end is up.
    Cylinder,
    /// A plain block, which fits itself in four ways.
    Block,
}

impl SpecimenShape {
    /// The shapes whose outline fixes their pose.
    pub const ASYMMETRIC: [Self; 5] =
        [Self::Bracket, Self::Wedge, Self::Cone, Self::Angle, Self::NotchedCylinder];
}

/// A signed distance function.
#[derive(Clone)]
pub(super) struct CustomBody(pub std::sync::Arc<dyn Fn([f64; 3]) -> f64 + Send + Sync>);

impl std::fmt::Debug for CustomBody {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CustomBody")
    }
}

/// A shape at a size, centred on the origin.
#[derive(Clone, Debug)]
pub(super) struct Body {
    pub shape: SpecimenShape,
    /// Replaces `shape` and `heading`.
    pub custom: Option<CustomBody>,
    pub half_width: f64,
    pub half_height: f64,
    pub layer_height: f64,
    /// Sine and cosine of the rotation on the plate.
    pub heading: (f64, f64),
}

impl Body {
    /// The signed distance beyond the +x face, after `depth` is machined off it.
    pub fn distance_to_cut(&self, [east, north, _]: [f64; 3], depth: f64) -> f64 {
        let (sin, cos) = if self.custom.is_some() { (0.0, 1.0) } else { self.heading };
        if depth > 0.0 { cos * east + sin * north - (0.8 * self.half_width - depth) } else { f64::MIN }
    }

    /// Negative inside, and never further from 0 than the true distance to the surface.
    pub fn distance(&self, [east, north, z]: [f64; 3]) -> f64 {
        if let Some(custom) = &self.custom {
            return custom.0([east, north, z]);
        }
        let (sin, cos) = self.heading;
        let (x, y) = (cos * east + sin * north, cos * north - sin * east);
        let (w, h) = (self.half_width, self.half_height);
        let span = |v: f64, low: f64, high: f64| (low * w - v).max(v - high * w);
        let distance_to_axis = |cx: f64, cy: f64| ((x - cx * w).powi(2) + (y - cy * w).powi(2)).sqrt();
        // A printer can put a horizontal face only between two layers.
        let level = |fraction: f64| (2.0 * h * fraction / self.layer_height).round() * self.layer_height - h;
        let long_arm = span(x, -0.8, 0.8).max(span(y, -0.6, -0.05));
        let short_arm = span(x, -0.8, -0.1).max(span(y, -0.6, 0.6));
        let section = match self.shape {
            SpecimenShape::Bracket => {
                long_arm.max(z - level(0.55)).min(short_arm).max(0.15 * w - distance_to_axis(-0.45, -0.25))
            }
            SpecimenShape::Wedge => {
                let roof = 0.6 * x + 0.8 * (z - h);
                span(x, -0.8, 0.8).max(span(y, -0.6, 0.6)).max(roof).max(0.8 * y - 0.6 * x - 0.65 * w)
            }
            SpecimenShape::Cone => {
                let slope = 0.2 * w / h;
                let cone = (distance_to_axis(0.0, 0.0) - 0.6 * w + slope * z) / (1.0 + slope * slope).sqrt();
                cone.min(span(x, 0.0, 0.97).max(span(y, -0.2, 0.2)).max(z - level(0.5)))
            }
            SpecimenShape::Angle => long_arm.min(short_arm),
            SpecimenShape::NotchedCylinder => {
                let notch = span(x, 0.7, 1.0).max(span(y, -0.12, 0.12)).max(level(0.75) - z);
                (distance_to_axis(0.0, 0.0) - 0.9 * w).max(-notch)
            }
            SpecimenShape::Cylinder => distance_to_axis(0.0, 0.0) - 0.9 * w,
            SpecimenShape::Block => span(x, -0.8, 0.8).max(span(y, -0.55, 0.55)),
        };
        section.max(z.abs() - h)
    }
}

/// A ramp from 1 well inside a surface to 0 well outside, through a half at the surface.
pub(super) fn smooth_step(distance: f64, margin: f64) -> f64 {
    let t = (0.5 - 0.5 * distance / margin).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}
