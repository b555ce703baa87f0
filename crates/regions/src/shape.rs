use crate::Region;
use std::f64::consts::PI;

/// A region's shape, from the ellipse with the same second moments and from its outline.
/// Pixels count as squares, so a single pixel is round and a line has a width.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Shape {
    /// The ellipse's long axis, in pixels.
    pub length: f64,
    /// The ellipse's short axis, in pixels.
    pub width: f64,
    /// 0 for a disc, towards 1 for a streak.
    pub eccentricity: f64,
    /// 4 pi area / perimeter^2: 1 for a disc, towards 0 for a thin or ragged region.
    pub compactness: f64,
}

impl Region<'_> {
    /// The region's shape.
    pub fn shape(self) -> Shape {
        let (centre_x, centre_y) = self.centroid();
        let (mut area, mut xx, mut xy, mut yy) = (0.0, 0.0, 0.0, 0.0);
        for run in self.runs() {
            // A run is a rectangle: its own moments, moved to the centroid.
            let length = run.length() as f64;
            let x = f64::from(run.start) + (length - 1.0) / 2.0 - centre_x;
            let y = f64::from(run.row) - centre_y;
            area += length;
            xx += length * (x * x + length * length / 12.0);
            xy += length * x * y;
            yy += length * (y * y + 1.0 / 12.0);
        }
        let mean = (xx + yy) / (2.0 * area);
        let spread = ((xx - yy).powi(2) / 4.0 + xy * xy).sqrt() / area;
        let (major, minor) = (mean + spread, mean - spread);
        // Averaged over directions, a staircase is 4 / pi as long as the line that it follows.
        let perimeter = self.outline_length() as f64 * PI / 4.0;
        Shape {
            length: 4.0 * major.sqrt(),
            width: 4.0 * minor.sqrt(),
            eccentricity: (1.0 - minor / major).sqrt(),
            compactness: (4.0 * PI * area / (perimeter * perimeter)).min(1.0),
        }
    }
}
