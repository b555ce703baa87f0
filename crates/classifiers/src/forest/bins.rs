//! Training rows with each value reduced to a byte, once for all trees.

use super::edges::Edges;
use crate::Examples;
use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use meltwatch_core::simd_level;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

/// Rows of each class from which the edges are placed.
const EDGE_SAMPLE_SIZE: usize = 4096;
/// The rows of one task.
const TASK_ROWS: usize = 4096;

/// The binned rows, sorted by class. They are kept in both orders: a search for a split reads several
/// inputs of a few rows, and a partition reads one input of all rows.
pub(super) struct Binned {
    pub edges: Vec<Edges>,
    /// (row, input)
    pub by_row: Array2<u8>,
    /// (input, row)
    pub by_input: Array2<u8>,
    /// Where each row was among the examples.
    pub source: Vec<u32>,
    /// The first row of each class, then the number of rows.
    pub class_starts: Vec<usize>,
}

impl Binned {
    pub fn new(examples: &Examples) -> Self {
        let (rows, inputs) = (examples.rows(), examples.inputs());
        let mut members = vec![Vec::new(); examples.classes()];
        for (row, &label) in examples.labels().iter().enumerate() {
            if examples.weights().is_none_or(|weights| weights[row] > 0.0) {
                members[usize::from(label)].push(row as u32);
            }
        }
        let sample = balanced_sample(&members);
        let edges: Vec<_> = (0..inputs)
            .into_par_iter()
            .map(|input| {
                Edges::quantiles(sample.iter().map(|&(row, mass)| (rows[[row, input]], mass)).collect())
            })
            .collect();
        let source = members.concat();
        let mut class_starts = vec![0];
        for (class, members) in members.iter().enumerate() {
            class_starts.push(class_starts[class] + members.len());
        }

        let mut by_row = Array2::zeros((source.len(), inputs));
        let mut by_input = Array2::zeros((inputs, source.len()));
        by_row
            .axis_chunks_iter_mut(Axis(0), TASK_ROWS)
            .into_par_iter()
            .zip(by_input.axis_chunks_iter_mut(Axis(1), TASK_ROWS))
            .zip(source.par_chunks(TASK_ROWS))
            .for_each(|((by_row, by_input), source)| {
                dispatch!(simd_level(), simd => bin_rows(simd, rows, source, &edges, by_row, by_input));
            });
        Self { edges, by_row, by_input, source, class_starts }
    }

    pub fn inputs(&self) -> usize {
        self.edges.len()
    }

    pub fn classes(&self) -> usize {
        self.class_starts.len() - 1
    }
}

#[simd]
fn bin_rows<S: Simd>(
    simd: S,
    rows: ArrayView2<f32>,
    source: &[u32],
    edges: &[Edges],
    mut by_row: ArrayViewMut2<u8>,
    mut by_input: ArrayViewMut2<u8>,
) {
    let mut values = [0.0; 64];
    for (start, source) in (0..).step_by(64).zip(source.chunks(64)) {
        for (input, edges) in edges.iter().enumerate() {
            let column = rows.column(input);
            values.iter_mut().zip(source).for_each(|(value, &row)| *value = column[row as usize]);
            for (row, &bin) in (start..).zip(&edges.bins(simd, &values)[..source.len()]) {
                by_row[[row, input]] = bin;
                by_input[[input, row]] = bin;
            }
        }
    }
}

/// The rows from which the edges are placed, with masses that make each class count equally. So a rare
/// class gets as many bins as a common one.
fn balanced_sample(members: &[Vec<u32>]) -> Vec<(usize, f32)> {
    let mut sample = Vec::new();
    for members in members {
        let size = members.len().min(EDGE_SAMPLE_SIZE);
        // Steps of the golden ratio cannot lock on to the width of an image, as even steps can.
        let spread = |i: usize| ((i as f64 * 0.618_033_988_749_895).fract() * members.len() as f64) as usize;
        let picks = (0..size).map(|i| if members.len() > EDGE_SAMPLE_SIZE { spread(i) } else { i });
        sample.extend(picks.map(|pick| (members[pick] as usize, 1.0 / size as f32)));
    }
    sample
}
