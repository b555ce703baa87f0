//! Set operations and morphology on run-length sets of pixels.
//!
//! Inputs and outputs are in raster order, with no two runs touching in a row. [`union`] normalises any runs to that.

use crate::{Connectivity, Labeller, Region, Run};

/// The pixels that are in both sets.
pub fn intersection(a: &[Run], b: &[Run]) -> Vec<Run> {
    let mut both = Vec::with_capacity(a.len().min(b.len()));
    let (mut i, mut j) = (0, 0);
    while let (Some(left), Some(right)) = (a.get(i), b.get(j)) {
        let (start, end) = (left.start.max(right.start), left.end.min(right.end));
        if left.row == right.row && start < end {
            both.push(Run { row: left.row, start, end });
        }
        if (left.row, left.end) < (right.row, right.end) { i += 1 } else { j += 1 }
    }
    both
}

/// The pixels of `a` that are not in `b`.
pub fn difference(a: &[Run], b: &[Run]) -> Vec<Run> {
    let mut rest = Vec::with_capacity(a.len());
    let mut first = a.first().map_or(0, |run| b.partition_point(|cut| cut.row < run.row));
    for &(mut run) in a {
        while b.get(first).is_some_and(|cut| (cut.row, cut.end) <= (run.row, run.start)) {
            first += 1;
        }
        for cut in b[first..].iter().take_while(move |cut| cut.row == run.row && cut.start < run.end) {
            rest.push(Run { end: cut.start, ..run });
            run.start = cut.end;
        }
        rest.push(run);
    }
    rest.retain(|run| run.start < run.end);
    rest
}

/// The pixels of any of `runs`, which may overlap and come in any order.
pub fn union(runs: impl IntoIterator<Item = Run>) -> Vec<Run> {
    let mut runs: Vec<_> = runs.into_iter().collect();
    // The stable sort merges presorted sequences in linear time.
    runs.sort();
    runs.dedup_by(|next, kept| {
        let touches = next.row == kept.row && next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    runs
}

/// Translates the runs down and to the right.
pub fn translate(runs: &[Run], down: usize, right: usize) -> impl Iterator<Item = Run> + Clone {
    let (down, right) = (down as u32, right as u32);
    runs.iter().map(move |run| Run { row: run.row + down, start: run.start + right, end: run.end + right })
}

/// Opening by a square of `side` pixels, which removes every thinner feature.
pub fn open(runs: &[Run], side: usize) -> Vec<Run> {
    let margin = side.saturating_sub(1) as u32;
    let wide = runs.iter().filter(|run| run.length() >= side);
    let starts: Vec<_> = wide.map(|&run| Run { end: run.end - margin, ..run }).collect();
    let mut corners = starts.clone();
    for _ in 1..side {
        corners.iter_mut().for_each(|run| run.row += 1);
        corners = intersection(&corners, &starts);
    }
    let raised = |up| corners.iter().map(move |&run| Run { row: run.row - up, end: run.end + margin, ..run });
    union((0..=margin).flat_map(raised))
}

/// Erosion by a 3 x 3 square.
pub fn erode(runs: &[Run]) -> Vec<Run> {
    let wide = runs.iter().filter(|run| run.length() > 2);
    let middles: Vec<_> = wide.map(|&run| Run { start: run.start + 1, end: run.end - 1, ..run }).collect();
    let lowered = |runs: &[Run]| translate(runs, 1, 0).collect::<Vec<_>>();
    let mut inner = intersection(&lowered(&intersection(&lowered(&middles), &middles)), &middles);
    inner.iter_mut().for_each(|run| run.row -= 1);
    inner
}

/// The runs in `rows`.
pub fn in_rows(runs: &[Run], rows: std::ops::Range<usize>) -> &[Run] {
    let before = |row| runs.partition_point(|run| (run.row as usize) < row);
    &runs[before(rows.start)..before(rows.end.max(rows.start))]
}

/// Dilation by a square of side 2 `radius` + 1. The result may extend past the image's right and lower borders.
pub fn dilate(runs: &[Run], radius: u32) -> Vec<Run> {
    union((0..=2 * radius).flat_map(|down| {
        runs.iter().filter_map(move |run| {
            let row = (run.row + down).checked_sub(radius)?;
            Some(Run { row, start: run.start.saturating_sub(radius), end: run.end + radius })
        })
    }))
}

/// The 8-connected components of the set that have at least `min_area` pixels.
pub fn connected_components(runs: Vec<Run>, min_area: usize) -> Vec<Vec<Run>> {
    let mut labeller = Labeller::new(Connectivity::Eight);
    let regions = labeller.label_runs((u32::MAX as usize, u32::MAX as usize), runs);
    regions.iter().filter(|region| region.area() >= min_area).map(|region| region.runs().to_vec()).collect()
}

/// The number of pixels.
pub fn area(runs: &[Run]) -> usize {
    Region::new(runs).area()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{Rng, SeedableRng};
    use std::collections::BTreeSet;

    fn pixels(runs: &[Run]) -> BTreeSet<(usize, usize)> {
        Region::new(runs).pixels().collect()
    }

    fn square((top, left): (usize, usize)) -> impl Iterator<Item = (usize, usize)> {
        (0..9).map(move |cell| (top + cell / 3, left + cell % 3))
    }

    #[test]
    fn run_operations_match_pixel_set_reference() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut draw = || {
            let cells =
                (0..400).map(|cell| Run { row: cell / 20 + 1, start: cell % 20 + 1, end: cell % 20 + 2 });
            let density = random.gen_range(0.0..1.0);
            union(cells.filter(|_| random.gen_bool(density)))
        };
        for _ in 0..50 {
            let (a, b) = (draw(), draw());
            let (set_a, set_b) = (pixels(&a), pixels(&b));
            assert_eq!(pixels(&intersection(&a, &b)), &set_a & &set_b);
            assert_eq!(pixels(&difference(&a, &b)), &set_a - &set_b);
            let corners =
                set_a.iter().copied().filter(|&corner| square(corner).all(|at| set_a.contains(&at)));
            assert_eq!(pixels(&open(&a, 3)), corners.flat_map(square).collect());
            let around = set_a.iter().flat_map(|&(row, column)| square((row - 1, column - 1)));
            let inner =
                |&(row, column): &(usize, usize)| square((row - 1, column - 1)).all(|at| set_a.contains(&at));
            assert_eq!(pixels(&erode(&a)), set_a.iter().copied().filter(inner).collect());
            assert_eq!(pixels(&dilate(&a, 1)), around.collect());
        }
    }
}
