//! What the benchmarks share.

use meltwatch::ndarray::{Array3, Axis};
use meltwatch::{Frames, Image, Pixel};
use std::time::Instant;

/// The result of a program.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The seconds of the quickest of `repeats` runs, and the last run's result.
pub fn best_time<T>(repeats: usize, mut work: impl FnMut() -> meltwatch::Result<T>) -> Result<(f64, T)> {
    let mut best = f64::INFINITY;
    for remaining in (0..repeats).rev() {
        let start = Instant::now();
        let result = work()?;
        best = best.min(start.elapsed().as_secs_f64());
        if remaining == 0 {
            return Ok((best, result));
        }
    }
    Err("there must be at least one run".into())
}

/// Every image of a sequence, so that reading or drawing them is not timed.
pub fn in_memory<P: Pixel>(frames: &dyn Frames) -> Result<Array3<P>> {
    let (info, mut image) = (frames.info(), Image::default());
    let mut all = Array3::default((info.len, info.dim.0, info.dim.1));
    for (index, mut slice) in all.axis_iter_mut(Axis(0)).enumerate() {
        frames.read_into(index, &mut image)?;
        slice.assign(P::unwrap_mut(&mut image).ok_or("the images are of another type")?);
    }
    Ok(all)
}
