//! Compares small tiles of a template with an image.
//!
//! Each tile has its own offset and gain, so parts may differ in level and the lighting may be uneven.

use ndarray::Array2;

/// The side of a tile, in cells.
pub(super) const TILE_SIZE: usize = 14;
/// Tiles overlap by half, so that each edge is near the middle of one.
const TILE_STRIDE: usize = TILE_SIZE / 2;
const CELL_COUNT: usize = TILE_SIZE * TILE_SIZE;
/// A tile has an edge if the standard deviation of the template, which is from 0 to 1, exceeds this.
const MIN_DEVIATION: f32 = 0.06;

pub(super) type Cells = [f32; CELL_COUNT];

/// A tile of a template that contains an edge.
pub(super) struct Tile {
    /// The (x, y) of the first cell.
    pub origin: [usize; 2],
    /// The (x, y) of the centroid of the edges.
    pub centre: [f64; 2],
    /// The template, with mean 0 and norm 1.
    values: Cells,
    /// The change of `values` for a displacement in x, in y, and along the outward normal.
    derivatives: [Cells; 3],
    /// The dot products of `derivatives`.
    pub information: [[f64; 3]; 3],
}

/// The comparison of a [`Tile`] with an image.
pub(super) struct TileMatch {
    /// The correlation coefficient.
    pub correlation: f64,
    /// The dot products of the residual with the tile's derivatives.
    pub gradient: [f64; 3],
}

/// The (x, y) of the first cell of every tile. A margin of 1 cell is left for central differences.
pub(super) fn list_tile_origins((rows, columns): (usize, usize)) -> impl Iterator<Item = [usize; 2]> {
    let starts = |length: usize| (1..length.saturating_sub(TILE_SIZE)).step_by(TILE_STRIDE);
    starts(rows).flat_map(move |y| starts(columns).map(move |x| [x, y]))
}

pub(super) fn copy_tile(image: &Array2<f32>, [x, y]: [usize; 2]) -> Cells {
    let mut cells = [0.0; CELL_COUNT];
    for (row, target) in (y..).zip(cells.chunks_exact_mut(TILE_SIZE)) {
        let source = &image.as_slice().expect("reduced images are contiguous")[row * image.ncols() + x..];
        target.copy_from_slice(&source[..TILE_SIZE]);
    }
    cells
}

/// Whether the tile of `template` at `origin` contains an edge.
pub(super) fn has_edge(template: &Array2<f32>, origin: [usize; 2]) -> bool {
    let mut cells = copy_tile(template, origin);
    cells != [cells[0]; CELL_COUNT] && subtract_mean(&mut cells) > MIN_DEVIATION * TILE_SIZE as f32
}

impl Tile {
    /// The tile at `origin`, for which [`has_edge`] must hold.
    pub fn new(template: &Array2<f32>, origin @ [x, y]: [usize; 2]) -> Self {
        let mut values = copy_tile(template, origin);
        let norm = subtract_mean(&mut values);
        values = values.map(|value| value / norm);
        let [along_x, along_y] =
            [([x - 1, y], [x + 1, y]), ([x, y - 1], [x, y + 1])].map(|(before, after)| -> Cells {
                let (before, after) = (copy_tile(template, before), copy_tile(template, after));
                std::array::from_fn(|index| (before[index] - after[index]) / (2.0 * norm))
            });
        let magnitude: Cells =
            std::array::from_fn(|index| (along_x[index].powi(2) + along_y[index].powi(2)).sqrt());
        let moment = |position: fn(usize) -> usize| {
            let weighted: Cells = std::array::from_fn(|index| magnitude[index] * position(index) as f32);
            f64::from(dot(&weighted, &magnitude) / dot(&magnitude, &magnitude))
        };
        let centre =
            [x as f64 + moment(|index| index % TILE_SIZE), y as f64 + moment(|index| index / TILE_SIZE)];
        // What the offset and the gain can explain carries no information on the displacement.
        let derivatives = [along_x, along_y, magnitude].map(|mut derivative| -> Cells {
            subtract_mean(&mut derivative);
            let projection = dot(&derivative, &values);
            std::array::from_fn(|index| derivative[index] - projection * values[index])
        });
        let information =
            derivatives.each_ref().map(|a| derivatives.each_ref().map(|b| f64::from(dot(a, b))));
        Self { origin, centre, values, derivatives, information }
    }

    /// The tile near `origin` that has its edges in the middle. Blur and halo then bias opposite edges of a part
    /// equally, whatever their position in the grid of tiles.
    pub fn new_centred(template: &Array2<f32>, origin: [usize; 2]) -> Self {
        (0..2).fold(Self::new(template, origin), |tile, _| {
            let lengths = [template.ncols(), template.nrows()];
            let origin = [0, 1].map(|axis| {
                let start = (tile.centre[axis] - (TILE_SIZE - 1) as f64 / 2.0).round();
                (start as usize).clamp(1, lengths[axis] - TILE_SIZE - 1)
            });
            if origin != tile.origin && has_edge(template, origin) {
                Self::new(template, origin)
            } else {
                tile
            }
        })
    }

    /// Compares the tile with `cells` of an image.
    pub fn compare(&self, mut cells: Cells) -> TileMatch {
        let norm = subtract_mean(&mut cells);
        let project =
            |direction: &Cells| if norm > 0.0 { f64::from(dot(direction, &cells) / norm) } else { 0.0 };
        TileMatch { correlation: project(&self.values), gradient: self.derivatives.each_ref().map(project) }
    }

    /// Interpolates `image` at `map` of the tile's cells, or returns `None` if one is outside it.
    pub fn sample(&self, image: &Array2<f32>, map: impl Fn([f64; 2]) -> [f64; 2]) -> Option<Cells> {
        // The map is affine to well under a cell across one tile.
        let ([x, y], last) = (self.origin.map(|value| value as f64), (TILE_SIZE - 1) as f64);
        let [first, right, down] = [[x, y], [x + last, y], [x, y + last]].map(map);
        let [along_x, along_y] = [right, down].map(|end| [0, 1].map(|axis| (end[axis] - first[axis]) / last));
        let (pixels, (rows, columns)) = (image.as_slice()?, image.dim());
        let mut cells = [0.0; CELL_COUNT];
        for (index, cell) in cells.iter_mut().enumerate() {
            let (i, j) = ((index % TILE_SIZE) as f64, (index / TILE_SIZE) as f64);
            let [u, v] = [0, 1].map(|axis| first[axis] + i * along_x[axis] + j * along_y[axis]);
            if !(u >= 0.0 && v >= 0.0 && u < (columns - 1) as f64 && v < (rows - 1) as f64) {
                return None;
            }
            let (column, row) = (u as u32, v as u32);
            let (du, dv) = ((u - f64::from(column)) as f32, (v - f64::from(row)) as f32);
            let offset = row as usize * columns + column as usize;
            let [upper, lower] =
                [offset, offset + columns].map(|at| pixels[at] + du * (pixels[at + 1] - pixels[at]));
            *cell = upper + dv * (lower - upper);
        }
        Some(cells)
    }
}

/// Centres `cells`, and returns their norm.
fn subtract_mean(cells: &mut Cells) -> f32 {
    let mean = dot(cells, &[1.0; CELL_COUNT]) / CELL_COUNT as f32;
    cells.iter_mut().for_each(|value| *value -= mean);
    dot(cells, cells).sqrt()
}

fn dot(a: &Cells, b: &Cells) -> f32 {
    ndarray::aview1(a).dot(&ndarray::aview1(b))
}
