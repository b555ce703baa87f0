//! The field of view: the pixels of a slice that hold a reconstruction.

use super::slices::find_constant;
use meltwatch_core::statistics::quantile;
use meltwatch_core::{Error, Image, Pixel, Result, Run, with_pixels};
use ndarray::{Array2, ArrayView1, s};
use rayon::prelude::*;
use std::ops::Range;

/// If a larger fraction of the field has the lowest value, that value is clipped air and not padding.
const MAX_STRAY_FRACTION: f64 = 0.005;
/// A padded field covers at least this fraction of the slice. A disc covers 0.785.
const MIN_FIELD_FRACTION: f64 = 0.6;
/// A value that repeats over this many pixels of a row is free of noise.
const FLAT_RUN_LENGTH: usize = 8;
/// The number of directions in which the radial profile is sampled.
const PROFILE_ANGLE_COUNT: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct FieldOfView {
    /// The columns that are in view in each row.
    pub rows: Vec<Range<usize>>,
    pub width: usize,
    /// The lowest and the highest finite value of the sampled slices.
    pub value_range: [f32; 2],
    /// The constant value outside the field.
    padding: Option<f32>,
    /// The values that occur without noise inside the field; `None` if any value may.
    flat_values: Option<Vec<f32>>,
}

impl FieldOfView {
    /// A field that covers the full slice.
    pub fn full((rows, width): (usize, usize)) -> Self {
        Self { rows: vec![0..width; rows], width, value_range: [0.0, 1.0], padding: None, flat_values: None }
    }

    /// Excludes constant padding of any value, and a bright rim or bright corners.
    pub fn detect(samples: &[Image]) -> Result<Self> {
        let ranges = samples.par_iter().map(|slice| with_pixels!(slice, |pixels| find_value_range(pixels)));
        let value_range = ranges.reduce(|| [f32::MAX, f32::MIN], |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        if value_range[0] > value_range[1] {
            return Err(Error::input("the scan has no finite value"));
        }
        let full = Self { value_range, ..Self::full(samples[0].dim()) };
        let corner = Some(get_pixel(&samples[0], (0, 0))).filter(|&corner| corner > value_range[0]);
        let mut field = full.trim_padding(samples, corner.unwrap_or(value_range[0])).unwrap_or(full);
        if let Some(radius) = field.find_rim(samples) {
            field.restrict_to_disc(radius);
        }
        field.flat_values = Some(field.find_flat_values(samples));
        Ok(field)
    }

    /// The field without the row ends that equal `padding` in every sample, if they are padding.
    fn trim_padding(&self, samples: &[Image], padding: f32) -> Option<Self> {
        let measured: Vec<_> = samples
            .par_iter()
            .map(|slice| with_pixels!(slice, |pixels| measure_spans(pixels, padding)))
            .collect();
        let span = |row: usize| {
            let spans = measured.iter().map(|(rows, _)| rows[row].clone()).filter(|span| !span.is_empty());
            spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
        };
        let trimmed =
            Self { rows: (0..self.rows.len()).map(span).collect(), padding: Some(padding), ..self.clone() };
        let area = trimmed.area() as f64;
        // Padding of an intermediate grey also occurs inside the field.
        let is_lowest = padding == self.value_range[0];
        let min_count = area * if is_lowest { 1.0 - MAX_STRAY_FRACTION } else { 0.8 };
        let clean_count = measured.iter().filter(|&&(_, count)| count as f64 > min_count).count();
        // A part in noise-free air does not span the slice, and its pores have the value of the air.
        let is_narrow = trimmed.rows.iter().all(|row| 10 * row.len() < 9 * self.width);
        let is_part = match is_lowest {
            true => is_narrow && measured.iter().any(|&(_, count)| (count as f64) < area),
            false => area < MIN_FIELD_FRACTION * self.area() as f64,
        };
        let is_padded = area > 0.0 && area < self.area() as f64;
        (is_padded && 2 * clean_count >= samples.len() && !is_part).then_some(trimmed)
    }

    fn centre(&self) -> [f64; 2] {
        [self.width, self.rows.len()].map(|count| 0.5 * (count - 1) as f64)
    }

    /// The inner radius of a bright ring at or beyond the inscribed circle, if an annulus of air separates it
    /// from the part.
    fn find_rim(&self, samples: &[Image]) -> Option<f64> {
        let ([x0, y0], inscribed) = (self.centre(), self.width.min(self.rows.len()) / 2);
        let directions: Vec<_> = (0..PROFILE_ANGLE_COUNT)
            .map(|index| (std::f64::consts::TAU * index as f64 / PROFILE_ANGLE_COUNT as f64).sin_cos())
            .collect();
        let sample_circle = |radius: usize| -> Vec<f32> {
            let pixels =
                directions.iter().map(|(sin, cos)| [y0 + sin * radius as f64, x0 + cos * radius as f64]);
            let pixels =
                pixels.filter(|&[y, x]| y > -0.5 && x > -0.5).map(|point| point.map(|v| (v + 0.5) as usize));
            let pixels = pixels.filter(|&[y, x]| self.rows.get(y).is_some_and(|row| row.contains(&x)));
            let values = pixels
                .flat_map(|[y, x]| samples.iter().step_by(3).map(move |slice| get_pixel(slice, (y, x))));
            values.filter(|value| value.is_finite()).collect()
        };
        let first = 3 * inscribed / 4;
        let quartiles = |radius: usize| {
            let mut values = sample_circle(radius);
            Some([quantile(&mut values, 0.25)?, quantile(&mut values, 0.75)?])
        };
        let profile: Vec<[f32; 2]> = (first..inscribed * 5 / 4).map_while(quartiles).collect();
        let (darkest, &[low, high]) =
            profile.iter().enumerate().take(inscribed - first).min_by(|a, b| a.1[1].total_cmp(&b.1[1]))?;
        let mut interior: Vec<f32> = (0..first).step_by(first / 24 + 1).flat_map(sample_circle).collect();
        let contrast = quantile(&mut interior, 0.99)? - high;
        let mut rim = profile.iter().skip((inscribed - first).saturating_sub(3).max(darkest + 1));
        if contrast <= 6.0 * (high - low) || !rim.any(|quartiles| quartiles[0] - high > 0.3 * contrast) {
            return None;
        }
        let air_width =
            profile[darkest..].iter().position(|quartiles| quartiles[1] - high > 0.1 * contrast)?;
        Some((first + darkest + air_width) as f64 - 1.0)
    }

    fn restrict_to_disc(&mut self, radius: f64) {
        let [x0, y0] = self.centre();
        for (y, row) in self.rows.iter_mut().enumerate() {
            let half_chord = (radius * radius - (y as f64 - y0).powi(2)).max(0.0).sqrt();
            let (start, end) = (
                row.start.max((x0 - half_chord).ceil() as usize),
                row.end.min((x0 + half_chord).ceil() as usize),
            );
            *row = if start < end { start..end } else { 0..0 };
        }
    }

    fn find_flat_values(&self, samples: &[Image]) -> Vec<f32> {
        let mut values = Vec::new();
        for (y, columns) in self.rows.iter().enumerate().step_by(self.rows.len() / 64 + 1) {
            for sample in samples {
                let row = with_pixels!(sample, |pixels| pixels
                    .slice(s![y, columns.clone()])
                    .mapv(Into::<f32>::into))
                .to_vec();
                let runs =
                    row.chunk_by(|a, b| a == b).filter(|run| run.len() >= FLAT_RUN_LENGTH.min(self.width));
                values.extend(runs.map(|run| run[0]));
            }
        }
        values.sort_unstable_by(f32::total_cmp);
        values.dedup();
        values
    }

    /// Whether a slice holds no data: it is constant, at a value that neither air nor material has.
    pub fn is_blank(&self, slice: &Image) -> bool {
        let Some(flat_values) = &self.flat_values else { return false };
        find_constant(slice).is_some_and(|value| !flat_values.contains(&value))
    }

    /// The field of the cells that lie entirely in view, when blocks of pixels are averaged.
    pub fn binned(&self, [across, down]: [usize; 2]) -> Self {
        let width = self.width.div_ceil(across);
        let rows = self.rows.chunks(down).map(|rows| {
            let start = rows.iter().map(|row| row.start).max().unwrap_or(0).div_ceil(across);
            let end = rows.iter().map(|row| row.end).min().unwrap_or(0);
            let end = if end == self.width { width } else { end / across };
            if start < end { start..end } else { 0..0 }
        });
        Self { rows: rows.collect(), width, ..self.clone() }
    }

    pub fn area(&self) -> u64 {
        self.rows.iter().map(|row| row.len() as u64).sum()
    }

    pub fn to_runs(&self) -> Vec<Run> {
        let rows = self.rows.iter().zip(0..).filter(|(columns, _)| !columns.is_empty());
        rows.map(|(columns, row)| Run { row, start: columns.start as u32, end: columns.end as u32 }).collect()
    }

    /// Whether `value` is padding below the range of the data, which may also stray into the field.
    pub fn is_padding(&self, value: f32) -> bool {
        self.padding == Some(value) && value == self.value_range[0]
    }

    /// Whether a run has a neighbour that is out of view.
    pub fn is_on_border(&self, run: Run) -> bool {
        let (row, columns) = (run.row as usize, run.columns());
        let covers = |row: usize, margin: usize| {
            self.rows
                .get(row)
                .is_some_and(|span| span.start + margin <= columns.start && columns.end + margin <= span.end)
        };
        !(covers(row, 1) && covers(row.wrapping_sub(1), 0) && covers(row + 1, 0))
    }

    /// Sets the pixels that are out of view to `value`.
    pub fn fill_outside<P: Pixel>(&self, slice: &mut Array2<P>, value: f32) {
        for (mut row, span) in
            slice.rows_mut().into_iter().zip(&self.rows).filter(|(_, span)| span.len() < self.width)
        {
            row.slice_mut(s![..span.start]).fill(P::from_f32(value));
            row.slice_mut(s![span.end..]).fill(P::from_f32(value));
        }
    }
}

fn get_pixel(slice: &Image, index: (usize, usize)) -> f32 {
    with_pixels!(slice, |pixels| Into::into(pixels[index]))
}

/// Each row without the padding at its ends, and the number of pixels that are not padding.
fn measure_spans<P: Pixel>(slice: &Array2<P>, padding: f32) -> (Vec<Range<usize>>, usize) {
    let is_data = |&value: &P| value.into() != padding && !value.into().is_nan();
    let span = |row: ArrayView1<P>| {
        row.iter().position(is_data).unwrap_or(0)..row.iter().rposition(is_data).map_or(0, |last| last + 1)
    };
    (
        slice.rows().into_iter().map(span).collect(),
        slice.fold(0, |count, value| count + usize::from(is_data(value))),
    )
}

fn find_value_range<P: Pixel>(slice: &Array2<P>) -> [f32; 2] {
    let [mut min, mut max] = [f32::MAX, f32::MIN].map(P::from_f32);
    slice.for_each(|&value| {
        let is_finite = P::FULL_SCALE.is_some() || value.into().is_finite();
        min = if is_finite && value < min { value } else { min };
        max = if is_finite && value > max { value } else { max };
    });
    [min.into(), max.into()]
}
