//! The images in a directory: which files count, in what order, and under what numbers.

use crate::file::{extension, stem};
use crate::formats::{self, IMAGE_EXTENSIONS};
use crate::names::{self, EosName, Name, Numbering, Series};
use crate::stack::Stack;
use crate::{Layer, ReadOptions, bail, ensure, limits, with_path};
use meltwatch_core::{Result, check};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The minimum number of files whose modification times are evidence of their order.
const MIN_ORDERED_FILE_COUNT: usize = 8;

/// A directory's image files, found from their names alone.
pub(crate) struct Listing {
    /// Each stem and path, in natural order.
    files: Vec<(String, PathBuf)>,
    /// `None` if the names have no common numbering.
    pub series: Option<Series>,
    /// The index of a file whose stem starts every other, as `run` does `run_1` and `run_2`.
    base_index: Option<usize>,
    pub channel: Option<String>,
    pub notes: Vec<String>,
}

/// Whether `directory` contains a file with an image's extension, whatever its channel.
pub fn has_images(directory: impl AsRef<Path>, options: &ReadOptions) -> Result<bool> {
    with_path(directory.as_ref(), || Ok(!list_image_files(directory.as_ref(), options)?.is_empty()))
}

impl Listing {
    /// Lists images that need not be related.
    pub fn read_collection(directory: &Path, options: &ReadOptions) -> Result<Self> {
        let (mut files, mut notes) = (list_image_files(directory, options)?, Vec::new());
        ensure!(
            !files.is_empty(),
            InvalidInput,
            "contains no TIFF, PNG, JPEG, BMP, NPY, NRRD, MetaImage or raw images. Subdirectories are not \
             searched, and a video is opened by its own path"
        );
        let channel = select_channel(&mut files, options, &mut notes)?;
        let file_count = files.len();
        files.dedup_by(|later, earlier| later.0 == earlier.0);
        if files.len() < file_count {
            let (count, example) =
                (file_count - files.len(), files[0].1.file_name().unwrap_or_default().display());
            notes.push(format!(
                "{count} images also exist in a second format. One is read, such as {example}."
            ));
        }
        limits::validate_len(files.len() as u64)?;
        Ok(Self { channel, notes, ..Self::from_files(files) })
    }

    /// Lists the images of one video, build or scan.
    pub fn read_series(directory: &Path, options: &ReadOptions) -> Result<Self> {
        let step = options.number_step.unwrap_or(1);
        check::ensure(step != 0, "number_step", step, "nonzero")?;
        let mut listing = Self::read_collection(directory, options)?;
        if listing.series.is_none() || listing.unnumbered_indices().len() > 1 {
            let names: Vec<Name> = listing.files.iter().map(|(stem, _)| Name::parse(stem)).collect();
            if let Some([first, second]) = names::find_two_series(&names) {
                bail!(
                    Ambiguous("channel"),
                    "contains more than one series, such as {first} and {second}: set `channel` to a word in the \
                     names of one, or to its name with # for each number"
                );
            }
        }
        let is_negative =
            options.number_step.map_or_else(|| listing.infer_negative_numbers(), |step| Ok(step < 0))?;
        if let Some(series) = &mut listing.series {
            if is_negative {
                series.negate();
            }
            if options.number_step.is_some() && matches!(series.numbering, Numbering::Counter { .. }) {
                series.divide_numbers(step.unsigned_abs() as f64);
            }
        }
        Ok(listing)
    }

    /// Numbers `files`, which are in natural order.
    pub fn from_files(files: Vec<(String, PathBuf)>) -> Self {
        let base_index = (0..files.len()).min_by_key(|&index| files[index].0.len()).filter(|&index| {
            let base = files[index].0.trim_end_matches(".ome");
            // z1 is a member of the series z1, z1.05, z1.1.
            let template = Name::parse(&files[index].0).template;
            let mut others = files[..index].iter().chain(&files[index + 1..]);
            files.len() > 1
                && others.all(|(stem, _)| stem.starts_with(base) && Name::parse(stem).template != template)
        });
        let indices: Vec<usize> = (0..files.len()).filter(|&index| Some(index) != base_index).collect();
        let names: Vec<Name> = indices.iter().map(|&index| Name::parse(&files[index].0)).collect();
        let mut series = Series::find(&names);
        series.iter_mut().flat_map(|series| &mut series.indices).for_each(|index| *index = indices[*index]);
        let channel = names::find_channel(&files[0].0).map(String::from);
        Self { files, series, base_index, channel, notes: Vec::new() }
    }

    /// Whether the dash in `Img-00200` is a minus sign. The evidence is the Phantom software's prefix, and files
    /// that were written from the highest number to the lowest. If only one of the two holds, it is an error.
    fn infer_negative_numbers(&self) -> Result<bool> {
        let Some(Series { indices, numbering: Numbering::Counter { may_be_negative: true }, .. }) =
            &self.series
        else {
            return Ok(false);
        };
        let read_time = |&index: &usize| self.files[index].1.metadata().and_then(|file| file.modified()).ok();
        let was_written_descending = indices.len() >= MIN_ORDERED_FILE_COUNT
            && indices.first().map(read_time) > indices.last().map(read_time)
            && indices.iter().map(read_time).is_sorted_by(|a, b| a >= b);
        let example = &self.files[indices[0]].0;
        let has_phantom_prefix =
            indices.len() > 1 && example.trim_end_matches(char::is_numeric).ends_with("Img-");
        ensure!(
            was_written_descending == has_phantom_prefix,
            Ambiguous("number_step"),
            "the dash in {example} may be a minus sign, for frames before a trigger: set `number_step` to -1 if \
             it is, or to 1 if it is a hyphen"
        );
        Ok(has_phantom_prefix)
    }

    /// The files outside the series, or all if there is none.
    fn unnumbered_indices(&self) -> Vec<usize> {
        let members: HashSet<&usize> = self.series.iter().flat_map(|series| &series.indices).collect();
        (0..self.files.len()).filter(|index| !members.contains(index)).collect()
    }

    /// The series, followed by the other files if `keep_unnumbered` or if there is no series.
    pub fn to_layers(&self, keep_unnumbered: bool) -> Vec<Layer> {
        let empty = Series::default();
        let series = self.series.as_ref().unwrap_or(&empty);
        let next_number = series.numbers.last().map_or(0, |number| number + 1);
        let others =
            if keep_unnumbered || self.series.is_none() { self.unnumbered_indices() } else { Vec::new() };
        let members = series.indices.iter().copied().zip(series.numbers.iter().copied());
        let layers = members.chain(others.into_iter().zip(next_number..)).enumerate();
        let to_layer = |(position, (index, number)): (usize, (usize, u64))| {
            let (stem, path) = self.files[index].clone();
            let height_mm = series.heights_mm.as_ref().and_then(|heights| heights.get(position).copied());
            let height_mm = height_mm.or_else(|| EosName::parse(&stem).map(|name| name.height_mm()));
            Layer { stem, path, number, height_mm }
        };
        layers.map(to_layer).collect()
    }

    /// A note on the files that [`Self::to_layers`] omits, apart from the one at `included_index`.
    pub fn describe_unnumbered(&self, included_index: Option<usize>) -> Option<String> {
        let mut indices = self.unnumbered_indices();
        indices.retain(|&index| self.series.is_some() && Some(index) != included_index);
        let first = self.files[*indices.first()?].1.file_name()?.display();
        let more = if indices.len() > 1 { format!(" and {} more", indices.len() - 1) } else { String::new() };
        Some(format!("Omitted, as not in the numbered series: {first}{more}."))
    }
}

/// Each image's stem and path, in natural order.
fn list_image_files(directory: &Path, options: &ReadOptions) -> Result<Vec<(String, PathBuf)>> {
    let get_rank = |path: &Path| match extension(path).as_str() {
        "bin" | "dat" | "vol" if options.raw_shape.is_some() => Some(IMAGE_EXTENSIONS.len()),
        extension => IMAGE_EXTENSIONS.iter().position(|&known| known == extension),
    };
    let mut files = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        let (path, is_directory) = (entry.path(), entry.file_type()?.is_dir());
        let stem = stem(&path);
        if let Some(rank) = get_rank(&path).filter(|_| !is_directory && !stem.starts_with('.')) {
            files.push((stem, rank, path));
        }
    }
    files.sort_by(|a, b| alphanumeric_sort::compare_str(&a.0, &b.0).then_with(|| a.cmp(b)));
    Ok(files.into_iter().map(|(stem, _, path)| (stem, path)).collect())
}

/// Keeps the files of one channel: `options.channel`, or `Int` where there are also `Max` images.
fn select_channel(
    files: &mut Vec<(String, PathBuf)>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Option<String>> {
    if let Some(selector) = &options.channel {
        let example = files[0].0.clone();
        files.retain(|(stem, _)| names::matches_selector(stem, selector));
        let expected = format!("a word in the names of the images, such as {example}");
        check::ensure(!files.is_empty(), "channel", format_args!("{selector:?}"), expected)?;
        return Ok(Some(selector.clone()));
    }
    let count = |channel| files.iter().filter(|(stem, _)| names::find_channel(stem) == Some(channel)).count();
    let [int_count, max_count] = names::CHANNELS.map(count);
    // A single name with "max" among many is no channel.
    if max_count < files.len() && max_count > 0 && (int_count > 0 || 4 * max_count > files.len()) {
        files.retain(|(stem, _)| names::find_channel(stem) != Some("Max"));
        notes.push(format!(
            "{max_count} Max images are omitted. To read those instead, set `channel` to Max."
        ));
    }
    Ok(names::find_channel(&files[0].0).map(String::from))
}

/// Opens a listing as one video or volume.
pub(crate) fn open_sequence(listing: &Listing, options: &ReadOptions) -> Result<Stack> {
    let layers = listing.to_layers(false);
    let mut stack = formats::open(&layers[0].path, options)?;
    if let Some(joined) = open_split_recording(listing, &layers, stack.info.len, options)? {
        return Ok(joined);
    }
    if layers.len() > 1 {
        let (files, options) = (layers.iter().map(|layer| layer.path.clone()).collect(), options.clone());
        stack = stack.join_images(files, move |path| formats::open(path, &options));
        apply_numbering(&mut stack, listing.series.clone().unwrap_or_default());
    }
    stack.notes.extend(listing.notes.iter().cloned().chain(listing.describe_unnumbered(None)));
    Ok(stack)
}

/// Sets the ids and timestamps of `stack`, which has one image for each member of `series`.
fn apply_numbering(stack: &mut Stack, mut series: Series) {
    if let Some((step, is_exact)) = series.regular_step() {
        series.divide_numbers(step);
        stack.inferred_step = is_exact.then_some(step as u64);
        stack.notes.push(format!("The file numbers increase by {step}, which is taken as one image."));
    }
    if series.numbering != Numbering::Position {
        stack.ids = Some(series.numbers);
    } else if let Some((times, resolution)) = series.times.filter(|(_, resolution)| *resolution < 1.0) {
        stack.set_timestamps(&times, resolution);
    } else {
        stack
            .notes
            .push("The names have no counter: they are read in order, and gaps cannot be detected.".into());
    }
}

/// Joins the `layers` of `listing` if they are stacks. The first has `first_len` images.
pub(crate) fn open_split_recording(
    listing: &Listing,
    layers: &[Layer],
    first_len: usize,
    options: &ReadOptions,
) -> Result<Option<Stack>> {
    let open = |path: &PathBuf| Ok((path.clone(), formats::open(path, options)?));
    // The first part of a recording often has no number. The last part may have a single image.
    let base_index =
        listing.base_index.filter(|_| listing.series.is_some() && (first_len > 1 || layers.len() == 1));
    let base =
        base_index.and_then(|index| open(&listing.files[index].1).ok()).filter(|(_, base)| base.info.len > 1);
    if base.is_none() && (first_len == 1 || layers.len() == 1) {
        return Ok(None);
    }
    let parts: Vec<(PathBuf, Stack)> = layers.iter().map(|layer| open(&layer.path)).collect::<Result<_>>()?;
    // Parts are numbered consecutively, or by their first or last image.
    let is_adjacent = |index: usize| {
        let step = (layers[index].number - layers[index - 1].number) as usize;
        step == 1 || step > 2 && [parts[index - 1].1.info.len, parts[index].1.info.len].contains(&step)
    };
    if let Some(index) = (1..layers.len()).find(|&index| !is_adjacent(index)) {
        let (before, after) = (&layers[index - 1].stem, &layers[index].stem);
        bail!(InvalidInput, "a part of the recording is missing between {before} and {after}");
    }
    if let Some((_, base)) = &base {
        let Layer { number, stem, .. } = &layers[0];
        let is_next = *number <= 1
            || stem.ends_with("(2)")
            || *number > 2 && number.abs_diff(base.info.len as u64) <= 1;
        ensure!(is_next, InvalidInput, "a part of the recording is missing before {stem}");
    }
    let omitted_note = listing.describe_unnumbered(base_index.filter(|_| base.is_some()));
    let mut stack = Stack::concatenate(base.into_iter().chain(parts).collect())?;
    stack.notes.extend(listing.notes.iter().cloned().chain(omitted_note));
    Ok(Some(stack))
}
