//! The parts that NRRD and MetaImage headers have in common: geometry, and lists of data files.

use super::Stack;
use crate::units::{per_millimetre, per_second};
use crate::{bail, ensure, limits, with_path};
use meltwatch_core::Result;
use std::path::{Path, PathBuf};

/// The geometry of a header, in its own units and in ITK's frame (LPS).
#[derive(Default)]
pub(super) struct HeaderGeometry<'a> {
    /// The step along each axis; NaN if it is not stated. A negative step reverses the axis.
    pub steps: Vec<f64>,
    /// The direction of each axis, of any length; empty for the identity.
    pub directions: Vec<Vec<f64>>,
    pub origin: Vec<f64>,
    /// The unit of each axis; empty if it is not stated.
    pub units: Vec<&'a str>,
}

impl HeaderGeometry<'_> {
    pub fn apply(&self, stack: &mut Stack) {
        let get_unit =
            |axis: usize| self.units.get(axis).copied().filter(|unit| !matches!(*unit, "" | "\"\"" | "?"));
        let to_millimetres = |(axis, step): (usize, &f64)| match get_unit(axis) {
            Some(unit) => step.abs() / per_millimetre(unit).unwrap_or(f64::NAN),
            // ITK writes a step of 1 when none was set. Other lengths without a unit are millimetres, as in ITK.
            None if (step.abs() - 1.0).abs() < 1e-6 => f64::NAN,
            None => step.abs(),
        };
        stack.set_spacing(&self.steps.iter().enumerate().map(to_millimetres).collect::<Vec<_>>());
        if let Some((count, step)) = get_unit(2).and_then(per_second).zip(self.steps.get(2)) {
            stack.set_fps(count / step);
        }

        let geometry = &mut stack.geometry;
        geometry.millimetres_per_unit = get_unit(0).and_then(per_millimetre).map_or(1.0, f64::recip);
        let pad = |vector: &[f64]| std::array::from_fn(|index| vector.get(index).copied().unwrap_or(0.0));
        let origin: [f64; 3] = pad(&self.origin);
        if origin.iter().all(|component| component.is_finite()) {
            geometry.origin = origin.map(|component| component * geometry.millimetres_per_unit);
        }
        for (index, axis) in geometry.axes.iter_mut().enumerate() {
            let direction = self.directions.get(index).map_or(*axis, |direction| pad(direction));
            let sign = if self.steps.get(index).is_some_and(|&step| step < 0.0) { -1.0 } else { 1.0 };
            let length = vector_length(&direction);
            if length.is_normal() {
                *axis = direction.map(|component| sign * component / length + 0.0);
            }
        }
    }
}

pub(super) fn vector_length(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |length, component| component.hypot(length))
}

/// The data files that `specification` names: one file, `LIST` with one in each of the `following_lines`, or
/// `slice%03d.raw FIRST LAST STEP`. The `image_count` must be a multiple of their number.
pub(super) fn list_data_files<'a>(
    header_path: &Path,
    specification: &'a str,
    following_lines: impl Iterator<Item = &'a str>,
    image_count: usize,
) -> Result<Vec<PathBuf>> {
    let words: Vec<&str> = specification.split_whitespace().collect();
    let numbers: Vec<i32> = words.iter().skip(1).map_while(|word| word.parse().ok()).collect();
    let pattern = words.first().and_then(|word| word.split_once('%'));
    let names: Vec<String> =
        match (pattern.and_then(|(prefix, rest)| Some((prefix, rest.split_once('d')?))), &numbers[..]) {
            _ if words.first() == Some(&"LIST") => {
                following_lines.map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
            }
            (Some((prefix, (width, suffix))), &[first, last, step, ..]) => {
                let (first, last, step) = (i64::from(first), i64::from(last), i64::from(step));
                let count = (last - first).checked_div(step).map_or(0, |count| count + 1).max(0);
                let width = usize::from(width.parse::<u8>().unwrap_or(0));
                let format_name = |index: i64| format!("{prefix}{:0width$}{suffix}", first + index * step);
                // The last file is checked first, so that a corrupt count allocates nothing.
                let last_path = header_path.with_file_name(format_name(count - 1));
                with_path(&last_path, || Ok(last_path.metadata()?))?;
                (0..limits::validate_len(count as u64)? as i64).map(format_name).collect()
            }
            (Some(_), _) => bail!(
                UnsupportedFormat,
                "the data file pattern {specification:?} needs a first, last and step"
            ),
            (None, _) => vec![specification.into()],
        };
    let file_count = names.len();
    ensure!(
        file_count > 0 && image_count.is_multiple_of(file_count),
        CorruptData,
        "the header lists {file_count} data files for {image_count} slices"
    );
    Ok(names.iter().map(|name| header_path.parent().unwrap_or(header_path).join(name)).collect())
}

/// Opens `files` as one stack. `open` opens one of them.
pub(super) fn open_data_files(
    files: Vec<PathBuf>,
    open: impl Fn(&Path) -> Result<Stack> + Send + Sync + 'static,
) -> Result<Stack> {
    let open_part = |path: &PathBuf| {
        let part =
            open(path).map_err(|error| error.with_context(format_args!("data file {}", path.display())))?;
        Ok((path.clone(), Stack { files: vec![path.clone()], ..part }))
    };
    let (_, first) = open_part(&files[0])?;
    match (files.len(), first.info.len) {
        (1, _) => Ok(first),
        (_, 1) => Ok(first.join_images(files, open)),
        _ => Stack::concatenate(files.iter().map(open_part).collect::<Result<_>>()?),
    }
}
