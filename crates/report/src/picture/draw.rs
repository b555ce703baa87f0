//! Masks and marks.

use super::{Ink, Picture};
use crate::Colour;
use ndarray::{Array2, ArrayView2, s};
use std::ops::Range;

/// Leaves entries in a PNG's palette for the shades. Further colours are drawn as the last one.
const MAX_INKS: usize = 32;

impl Picture {
    /// Colours a mask's pixels so that the image shows through. Any value but 0 or `false` is in the mask.
    #[must_use]
    pub fn tint<M: Copy + Default + PartialEq>(self, mask: ArrayView2<M>, colour: Colour) -> Self {
        self.draw_mask(mask, |_| Ink { colour, opaque: false })
    }

    /// Covers a mask's pixels.
    #[must_use]
    pub fn fill<M: Copy + Default + PartialEq>(self, mask: ArrayView2<M>, colour: Colour) -> Self {
        self.draw_mask(mask, |_| Ink { colour, opaque: true })
    }

    /// Tints each class but 0 in its [`Colour::class`].
    #[must_use]
    pub fn classes(self, classes: ArrayView2<u8>) -> Self {
        self.draw_mask(classes, |class| Ink { colour: Colour::class(class), opaque: false })
    }

    /// Draws a line just outside a mask's regions, which leaves their own pixels to be seen.
    #[must_use]
    pub fn outline<M: Copy + Default + PartialEq>(mut self, mask: ArrayView2<M>, colour: Colour) -> Self {
        let (rows, columns) = self.dim();
        // With a margin of one pixel, so that every pixel has four neighbours.
        let mut inside = Array2::from_elem((rows + 2, columns + 2), false);
        for_each_run(mask, self.scale, self.dim(), |_, ys, xs| {
            inside.slice_mut(s![ys.start + 1..=ys.end, xs.start + 1..=xs.end]).fill(true);
        });
        let ink = self.register_ink(Ink { colour, opaque: true });
        let at = |y: usize, x: usize| inside.slice(s![y..y + rows, x..x + columns]);
        ndarray::azip!((mark in &mut self.marks, &centre in at(1, 1), &a in at(0, 1), &b in at(2, 1), &c in at(1, 0), &d in at(1, 2)) {
            *mark = if !centre & (a | b | c | d) { ink } else { *mark };
        });
        self
    }

    /// Draws a circle about column `x` and row `y`, never too small to be seen.
    #[must_use]
    pub fn ring(self, x: f64, y: f64, radius: f64, colour: Colour) -> Self {
        let (x, y) = (self.to_pixel(x), self.to_pixel(y));
        let radius = (radius * self.scale).clamp(4.0, 8192.0);
        let steps = (radius * 8.0) as usize;
        let angles = (0..steps).map(|step| std::f64::consts::TAU * step as f64 / steps as f64);
        self.draw_points(angles.map(|angle| (x + radius * angle.cos(), y + radius * angle.sin())), colour)
    }

    /// Draws cross hairs that leave column `x`, row `y` itself clear.
    #[must_use]
    pub fn cross(self, x: f64, y: f64, colour: Colour) -> Self {
        let (x, y) = (self.to_pixel(x), self.to_pixel(y));
        let arms = (3..9).map(f64::from).flat_map(|d| [(x - d, y), (x + d, y), (x, y - d), (x, y + d)]);
        self.draw_points(arms, colour)
    }

    /// Draws a rectangle just outside columns `x0` to `x1` and rows `y0` to `y1`, ends included.
    #[must_use]
    pub fn frame(self, x0: f64, y0: f64, x1: f64, y1: f64, colour: Colour) -> Self {
        let (left, top) = (self.to_pixel(x0 - 0.5).floor() - 1.0, self.to_pixel(y0 - 0.5).floor() - 1.0);
        let (right, bottom) = (self.to_pixel(x1 + 0.5).ceil(), self.to_pixel(y1 + 0.5).ceil());
        let (rows, columns) = self.dim();
        let within = |end: usize, from: f64, to: f64| {
            (0..end).map(|v| v as f64).filter(move |v| (from..=to).contains(v))
        };
        let horizontal = within(columns, left, right).flat_map(|x| [(x, top), (x, bottom)]);
        let vertical = within(rows, top, bottom).flat_map(|y| [(left, y), (right, y)]);
        self.draw_points(horizontal.chain(vertical), colour)
    }

    /// Where a source position falls, with the picture's first pixel spanning 0 to 1.
    fn to_pixel(&self, position: f64) -> f64 {
        (position + 0.5) * self.scale
    }

    fn draw_points(mut self, points: impl Iterator<Item = (f64, f64)>, colour: Colour) -> Self {
        let ink = self.register_ink(Ink { colour, opaque: true });
        for (x, y) in points.filter(|&(x, y)| x >= 0.0 && y >= 0.0) {
            if let Some(mark) = self.marks.get_mut((y as usize, x as usize)) {
                *mark = ink;
            }
        }
        self
    }

    fn draw_mask<M: Copy + Default + PartialEq>(
        mut self,
        mask: ArrayView2<M>,
        get_ink: impl Fn(M) -> Ink,
    ) -> Self {
        for_each_run(mask, self.scale, self.dim(), |value, ys, xs| {
            let ink = self.register_ink(get_ink(value));
            self.marks.slice_mut(s![ys, xs]).fill(ink);
        });
        self
    }

    fn register_ink(&mut self, ink: Ink) -> u8 {
        let known = self.inks.iter().position(|&known| known == ink);
        if known.is_none() && self.inks.len() < MAX_INKS {
            self.inks.push(ink);
        }
        known.map_or(self.inks.len(), |index| index + 1) as u8
    }
}

/// Visits each run of one non-zero value in a mask, with the picture's rows and columns that it touches.
fn for_each_run<M: Copy + Default + PartialEq>(
    mask: ArrayView2<M>,
    scale: f64,
    (rows, columns): (usize, usize),
    mut visit: impl FnMut(M, Range<usize>, Range<usize>),
) {
    // The margin keeps a rounding error in `scale` from adding a pixel.
    let touched = |from: usize, to: usize, end: usize| {
        ((from as f64 * scale + 1e-9) as usize).min(end)
            ..((to as f64 * scale - 1e-9).ceil() as usize).min(end)
    };
    let mask = mask.as_standard_layout();
    let Some(values) = mask.as_slice().filter(|values| !values.is_empty()) else { return };
    for (y, row) in values.chunks(mask.ncols()).enumerate() {
        let mut x = 0;
        while let Some(&value) = row.get(x) {
            let same = |block: &&[M]| block.iter().fold(true, |same, &other| same & (other == value));
            let mut end = x + 32 * row[x..].chunks_exact(32).take_while(same).count();
            end += row[end..].iter().take_while(|&&other| other == value).count();
            // NaN equals nothing, not even itself.
            end = end.max(x + 1);
            if value != M::default() {
                visit(value, touched(y, y + 1, rows), touched(x, end, columns));
            }
            x = end;
        }
    }
}
