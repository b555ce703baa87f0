//! Proposes poses by normalised cross-correlation of reduced images, over all offsets.

use meltwatch_core::filter::gaussian_blur;
use meltwatch_core::statistics::quantile;
use ndarray::{Array2, s};

/// Features larger than this many cells, such as uneven lighting and halos, are removed.
const BACKGROUND_SIGMA: f32 = 4.0;
/// The empty cells around a template that hold its filtered edges.
pub(super) const TEMPLATE_MARGIN: usize = 8;

/// A local maximum of the correlation.
pub(super) struct Peak {
    /// The (x, y) of the template's first cell in the image, in cells.
    pub offset: [f64; 2],
    /// The correlation over the whole image, from -1 to 1.
    pub correlation: f64,
    /// The fraction of the template's edges that is inside the image.
    pub visible_fraction: f64,
}

/// The filtered images of the sample layers.
pub(super) struct Correlator {
    /// The running sums along each row, for correlation with the steps of a template.
    running_sums: Vec<Array2<f32>>,
    energy: f64,
}

impl Correlator {
    /// `images` have one shape, and there is at least one.
    pub fn new(images: &[Array2<f32>]) -> Self {
        let mut energy = 0.0;
        let filter = |image: &Array2<f32>| {
            // The square root evens out parts whose levels differ severalfold.
            let mut values: Vec<f32> = image.iter().copied().collect();
            let background = quantile(&mut values, 0.05).unwrap_or_default();
            let filtered = remove_background(&image.mapv(|value| (value - background).max(0.0).sqrt()));
            energy += filtered.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
            // The filter is symmetric, so applying it twice here spares the template, which stays sparse.
            let padded_shape = (image.nrows() + 2 * TEMPLATE_MARGIN, image.ncols() + 2 * TEMPLATE_MARGIN);
            let (mut padded, margin) = (Array2::zeros(padded_shape), TEMPLATE_MARGIN as isize);
            padded.slice_mut(s![margin..-margin, margin..-margin]).assign(&filtered);
            let mut sums = gaussian_blur(remove_background(&padded).view(), super::BLUR_SIGMA);
            sums.accumulate_axis_inplace(ndarray::Axis(1), |previous, value| *value += previous);
            sums
        };
        let running_sums = images.iter().map(filter).collect();
        Self { running_sums, energy }
    }

    /// The peaks of the summed correlation with `templates`: one for each image, unblurred, of one shape and
    /// with an empty margin.
    pub fn find_peaks(&self, templates: &[Array2<f32>]) -> Vec<Peak> {
        let ((rows, columns), (template_rows, template_columns)) =
            (self.running_sums[0].dim(), templates[0].dim());
        // Cell (i, j) is the offset at which the template's last cell is on cell (i, j) of the padded image.
        let shape = (rows + template_rows, columns + template_columns);
        let (mut products, mut remainders) = (Array2::<f32>::zeros(shape), Array2::<f32>::zeros(shape));
        let mut energies = Array2::<f64>::zeros((template_rows + 1, template_columns + 1));
        for (template, sums) in templates.iter().zip(&self.running_sums) {
            for (y, line) in template.rows().into_iter().enumerate() {
                for x in (0..template_columns - 1).filter(|&x| line[x] != line[x + 1]) {
                    let (step, i, j) =
                        (line[x] - line[x + 1], template_rows - 1 - y, template_columns - 1 - x);
                    products.slice_mut(s![i..i + rows, j..j + columns]).scaled_add(step, sums);
                    remainders
                        .slice_mut(s![i..i + rows, j + columns])
                        .scaled_add(step, &sums.column(columns - 1));
                }
            }
            let filtered = remove_background(&gaussian_blur(template.view(), super::BLUR_SIGMA));
            energies
                .slice_mut(s![1.., 1..])
                .zip_mut_with(&filtered, |sum, &value| *sum += f64::from(value).powi(2));
        }
        // A running sum keeps its last value to the right of the image.
        remainders.accumulate_axis_inplace(ndarray::Axis(1), |previous, value| *value += previous);
        products += &remainders;
        for axis in [0, 1] {
            energies.accumulate_axis_inplace(ndarray::Axis(axis), |previous, value| *value += previous);
        }

        let total_energy = energies[(template_rows, template_columns)];
        let to_offset =
            |index: usize, length: usize| index as isize + 1 - (length + TEMPLATE_MARGIN) as isize;
        let get_visible_energy = |i: usize, j: usize| {
            let [[top, bottom], [left, right]] = [(i, template_rows, rows), (j, template_columns, columns)]
                .map(|(index, length, padded_length)| {
                    let ends = [0, (padded_length - 2 * TEMPLATE_MARGIN) as isize];
                    ends.map(|end| (end - to_offset(index, length)).clamp(0, length as isize) as usize)
                });
            energies[(bottom, right)] - energies[(top, right)] - energies[(bottom, left)]
                + energies[(top, left)]
        };
        // The constant keeps windows without an edge from dividing by zero.
        let scores = Array2::from_shape_fn(shape, |(i, j)| {
            f64::from(products[(i, j)]) / ((get_visible_energy(i, j) + 0.5) * self.energy).sqrt()
        });

        let mut peaks = Vec::new();
        for ((i, j), &score) in scores.slice(s![1..shape.0 - 1, 1..shape.1 - 1]).indexed_iter() {
            let is_maximum = || (0..9).all(|index| scores[(i + index / 3, j + index % 3)] <= score);
            if score > 0.0 && is_maximum() {
                let offset = [to_offset(j + 1, template_columns), to_offset(i + 1, template_rows)];
                let visible_fraction = get_visible_energy(i + 1, j + 1) / total_energy;
                peaks.push(Peak {
                    offset: offset.map(|value| value as f64),
                    correlation: score,
                    visible_fraction,
                });
            }
        }
        peaks
    }
}

fn remove_background(image: &Array2<f32>) -> Array2<f32> {
    image - &gaussian_blur(image.view(), BACKGROUND_SIGMA)
}
