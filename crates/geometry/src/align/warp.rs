//! Fits the small homography that moves a template onto an image, by Gauss-Newton steps on tiles.

use super::get_cell_origin;
use super::tiles::{Tile, TileMatch, has_edge, list_tile_origins};
use ndarray::Array2;

const PARAMETER_COUNT: usize = 9;
/// The prior standard deviations of translation (2), rotation, scale, stretch, shear and perspective (2), in
/// half-diagonals of the image; then of the dilation of all edges, in cells, which absorbs blur and halo.
const PRIOR_DEVIATIONS: [f64; PARAMETER_COUNT] = [0.1, 0.1, 0.05, 0.01, 0.002, 0.002, 0.001, 0.001, 1.0];
/// The standard deviation of one tile's displacement, in cells.
const TILE_DEVIATION: f64 = 0.4;
const MAX_ITERATIONS: usize = 12;
const MAX_TILE_COUNT: usize = 1200;
/// A tile matches if its correlation is at least this, and its displacement at most [`MAX_DISPLACEMENT`] cells.
pub(super) const MIN_CORRELATION: f64 = 0.6;
const MAX_DISPLACEMENT: f64 = 1.0;

type Vector = [f64; PARAMETER_COUNT];

/// A homography near the identity, from the template's pixels to the image's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Warp {
    centre: [f64; 2],
    radius: f64,
    parameters: Vector,
}

/// How well a template fits. Counts are scaled to all its tiles, if only a sample was compared.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FitQuality {
    pub matched_count: f64,
    pub tile_count: f64,
    /// The root mean square displacement of the correlated tiles, in pixels.
    pub residual: f64,
}

impl FitQuality {
    pub fn matched_fraction(self) -> f64 {
        self.matched_count / self.tile_count.max(1.0)
    }

    /// Ranks poses: a pose gains by explaining more edges, and loses by predicting absent ones.
    pub fn evidence(self) -> f64 {
        self.matched_count * self.matched_fraction()
    }
}

impl Warp {
    pub fn identity((rows, columns): (usize, usize)) -> Self {
        let centre = [columns as f64 / 2.0, rows as f64 / 2.0];
        Self { centre, radius: centre[0].hypot(centre[1]).max(1.0), parameters: [0.0; PARAMETER_COUNT] }
    }

    /// The relative change of size.
    pub fn scale_error(&self) -> f64 {
        (1.0 + self.parameters[3]).hypot(self.parameters[2]) - 1.0
    }

    pub fn centre(&self) -> [f64; 2] {
        self.centre
    }

    pub fn to_matrix(self) -> [[f64; 3]; 3] {
        let [x, y, rotation, scale, stretch, shear, tilt_x, tilt_y, _] = self.parameters;
        let ([cx, cy], radius) = (self.centre, self.radius);
        let normalised = [
            [1.0 + scale + stretch, shear - rotation, x],
            [shear + rotation, 1.0 + scale - stretch, y],
            [-tilt_x, -tilt_y, 1.0],
        ];
        let to_pixels = [[radius, 0.0, cx], [0.0, radius, cy], [0.0, 0.0, 1.0]];
        let from_pixels =
            [[1.0 / radius, 0.0, -cx / radius], [0.0, 1.0 / radius, -cy / radius], [0.0, 0.0, 1.0]];
        multiply(to_pixels, multiply(normalised, from_pixels))
    }

    /// Refines the warp on `templates` and their `images`, which are reduced to cells of `cell_size` pixels.
    pub fn refine(
        &mut self,
        templates: &[Array2<f32>],
        images: &[Array2<f32>],
        cell_size: usize,
    ) -> FitQuality {
        let origins = templates.iter().enumerate().flat_map(|(layer, template)| {
            list_tile_origins(template.dim())
                .filter(|&origin| has_edge(template, origin))
                .map(move |origin| (layer, origin))
        });
        let origins: Vec<_> = origins.collect();
        let stride = origins.len().div_ceil(MAX_TILE_COUNT).max(1);
        let sampled = origins.iter().step_by(stride);
        let tiles: Vec<_> = sampled
            .map(|&(layer, origin)| (Tile::new_centred(&templates[layer], origin), &images[layer]))
            .collect();

        let mut quality = FitQuality::default();
        self.parameters[8] = 0.0;
        for _ in 0..MAX_ITERATIONS {
            let step;
            (step, quality) = self.compute_step(&tiles, cell_size);
            self.parameters.iter_mut().zip(step).for_each(|(parameter, change)| *parameter += change);
            if step[..8].iter().all(|change| change.abs() * self.radius < 0.01 * cell_size as f64) {
                break;
            }
        }
        let scale = stride as f64;
        FitQuality {
            matched_count: scale * quality.matched_count,
            tile_count: scale * quality.tile_count,
            ..quality
        }
    }

    /// The Gauss-Newton step, and the quality before it.
    fn compute_step(&self, tiles: &[(Tile, &Array2<f32>)], cell_size: usize) -> (Vector, FitQuality) {
        let (origin, size, matrix) = (get_cell_origin(cell_size), cell_size as f64, self.to_matrix());
        let to_pixel = |cell: [f64; 2]| cell.map(|value| origin + size * value);
        let map = |cell| apply_matrix(&matrix, to_pixel(cell)).map(|value| (value - origin) / size);
        let (mut normal, mut right) = ([[0.0; PARAMETER_COUNT]; PARAMETER_COUNT], [0.0; PARAMETER_COUNT]);
        for (index, deviation) in PRIOR_DEVIATIONS.into_iter().enumerate() {
            normal[index][index] = deviation.powi(-2);
            right[index] = -self.parameters[index] * deviation.powi(-2);
        }
        let (mut quality, mut correlated_count) = (FitQuality::default(), 0.0f64);
        for (tile, image) in tiles {
            let Some(cells) = tile.sample(image, map) else { continue };
            let TileMatch { correlation, gradient } = tile.compare(cells);
            let information = tile.information;
            let gradient = [0, 1, 2].map(|axis| gradient[axis] - information[axis][2] * self.parameters[8]);
            let trace = information[0][0] + information[1][1];
            let displacement = gradient[0].hypot(gradient[1]) / trace;
            quality.tile_count += 1.0;
            if correlation >= MIN_CORRELATION {
                quality.matched_count += f64::from(u8::from(displacement <= MAX_DISPLACEMENT));
                quality.residual += (displacement * size).powi(2);
                correlated_count += 1.0;
            }
            // Tiles that show something else, such as a flaw or a missing part, get little weight.
            let weight = correlation.max(0.0).powi(4)
                / (1.0 + displacement.powi(2))
                / (trace * TILE_DEVIATION.powi(2));
            let jacobian = self.compute_jacobian(to_pixel(tile.centre), size);
            for i in 0..PARAMETER_COUNT {
                let weighted = information.map(|row| weight * dot(row, jacobian[i]));
                right[i] += weight * dot(gradient, jacobian[i]);
                normal[i].iter_mut().zip(jacobian).for_each(|(sum, column)| *sum += dot(weighted, column));
            }
        }
        quality.residual = (quality.residual / correlated_count.max(1.0)).sqrt();
        (solve_positive_definite(normal, right), quality)
    }

    /// For each parameter, the change of a tile's displacement in x and y and of its dilation, in cells.
    fn compute_jacobian(&self, pixel: [f64; 2], cell_size: f64) -> [[f64; 3]; PARAMETER_COUNT] {
        let [x, y] = [0, 1].map(|axis| (pixel[axis] - self.centre[axis]) / self.radius);
        let motions =
            [[1.0, 0.0], [0.0, 1.0], [-y, x], [x, y], [x, -y], [y, x], [x * x, x * y], [x * y, y * y]];
        let scale = self.radius / cell_size;
        std::array::from_fn(|index| {
            motions.get(index).map_or([0.0, 0.0, 1.0], |[u, v]| [scale * u, scale * v, 0.0])
        })
    }
}

pub(super) fn multiply(a: [[f64; 3]; 3], b: [[f64; 3]; 3]) -> [[f64; 3]; 3] {
    a.map(|row| [0, 1, 2].map(|column| dot(row, b.map(|other| other[column]))))
}

pub(super) fn apply_matrix(matrix: &[[f64; 3]; 3], [x, y]: [f64; 2]) -> [f64; 2] {
    let [u, v, w] = matrix.map(|row| dot(row, [x, y, 1.0]));
    [u / w, v / w]
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Gauss-Jordan elimination, which needs no pivoting here. This crate does without a linear algebra library,
/// since the default video detector depends on it.
fn solve_positive_definite(mut matrix: [Vector; PARAMETER_COUNT], mut right: Vector) -> Vector {
    for pivot in 0..PARAMETER_COUNT {
        let pivot_row = matrix[pivot];
        for row in (0..PARAMETER_COUNT).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            matrix[row].iter_mut().zip(pivot_row).for_each(|(value, other)| *value -= factor * other);
            right[row] -= factor * right[pivot];
        }
    }
    std::array::from_fn(|index| right[index] / matrix[index][index])
}
