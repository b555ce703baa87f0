//! Separates a solid from the surrounding air, its cavities and small disconnected components.

use rayon::prelude::*;

const DARK: u8 = 0;
const BRIGHT: u8 = 1;
const AIR: u8 = 2;
const COUNTED: u8 = 3;
const KEPT: u8 = 4;
/// Components with less than this fraction of the largest one's volume are removed.
const MIN_COMPONENT_FRACTION: f64 = 0.05;
/// The cells per parallel task, and per vectorised test.
const TASK_LENGTH: usize = 1 << 16;
const CHUNK_LENGTH: usize = 16;

/// 1 where `values` exceed `level`, otherwise 0.
pub(super) fn binarise(values: &[f32], level: f32) -> Vec<u8> {
    let mut cells: Vec<u8> = vec![DARK; values.len()];
    cells.par_chunks_mut(TASK_LENGTH).zip(values.par_chunks(TASK_LENGTH)).for_each(|(cells, values)| {
        cells.iter_mut().zip(values).for_each(|(cell, &value)| *cell = u8::from(value > level));
    });
    cells
}

/// Fills the cavities of a binary mask and removes its small components.
pub(super) fn extract_body(mut cells: Vec<u8>, shape: [usize; 3]) -> Vec<u8> {
    let [columns, rows, slices] = shape;
    for row in 0..rows * slices {
        let on_face = [0, rows - 1].contains(&(row % rows)) || [0, slices - 1].contains(&(row / rows));
        for column in (0..columns).step_by(if on_face { 1 } else { (columns - 1).max(1) }) {
            flood_fill(&mut cells, shape, row * columns + column, DARK, AIR);
        }
    }
    cells.iter_mut().for_each(|cell| *cell = if *cell == AIR { AIR } else { BRIGHT });
    let (mut components, mut seed) = (Vec::new(), 0);
    loop {
        seed += count_leading(&cells[seed..], |cell| cell != BRIGHT);
        if seed == cells.len() {
            break;
        }
        components.push((seed, flood_fill(&mut cells, shape, seed, BRIGHT, COUNTED)));
    }
    let largest = components.iter().map(|&(_, size)| size).max().unwrap_or(0);
    for (seed, _) in
        components.into_iter().filter(|&(_, size)| size as f64 >= MIN_COMPONENT_FRACTION * largest as f64)
    {
        flood_fill(&mut cells, shape, seed, COUNTED, KEPT);
    }
    cells.iter_mut().for_each(|cell| *cell = u8::from(*cell == KEPT));
    cells
}

/// Scanline fill of the 6-connected component of value `old` at `seed`. Returns its size.
#[inline]
fn flood_fill(cells: &mut [u8], [columns, rows, slices]: [usize; 3], seed: usize, old: u8, new: u8) -> usize {
    if cells[seed] != old {
        return 0;
    }
    let (mut seeds, mut count) = (vec![seed], 0);
    while let Some(seed) = seeds.pop() {
        if cells[seed] != old {
            continue;
        }
        let (row, start) = (seed / columns, seed - seed % columns);
        let from = seed - cells[start..seed].iter().rev().take_while(|&&cell| cell == old).count();
        let to = seed + count_leading(&cells[seed..start + columns], |cell| cell == old);
        cells[from..to].fill(new);
        count += to - from;
        let (y, z, slice) = (row % rows, row / rows, rows * columns);
        let neighbours = [
            (y > 0).then(|| from - columns),
            (y + 1 < rows).then(|| from + columns),
            (z > 0).then(|| from - slice),
            (z + 1 < slices).then(|| from + slice),
        ];
        for first in neighbours.into_iter().flatten() {
            let (mut position, end) = (first, first + to - from);
            loop {
                position += count_leading(&cells[position..end], |cell| cell != old);
                if position == end {
                    break;
                }
                seeds.push(position);
                position += count_leading(&cells[position..end], |cell| cell == old);
            }
        }
    }
    count
}

/// The number of cells before the first that fails `predicate`.
#[inline]
fn count_leading(cells: &[u8], predicate: impl Fn(u8) -> bool) -> usize {
    let passes = |chunk: &&[u8; CHUNK_LENGTH]| chunk.iter().fold(true, |all, &cell| all & predicate(cell));
    let chunked = CHUNK_LENGTH * cells.as_chunks().0.iter().take_while(passes).count();
    chunked + cells[chunked..].iter().take_while(|&&cell| predicate(cell)).count()
}
