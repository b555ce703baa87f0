//! Converts stored masks to labels: by a given mapping, as the file states, or by inference over the whole set.

use super::image::{MaskImage, Rgb16, for_each_run, format_value, is_grey};
use super::statistics::MaskStatistics;
use super::{MaskClass, MaskMapping, MaskRole, UNLABELLED};
use crate::colour::SampleLayout;
use crate::{ReadOptions, bail, ensure, with_path};
use meltwatch_core::{ErrorKind, Image, Pixel, Result, with_pixels};
use ndarray::{Array2, s};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

/// One mask as its reader decodes it.
pub(super) struct StoredMask {
    pub samples: Image,
    pub layout: SampleLayout,
    pub is_lossy: bool,
}

#[derive(Debug)]
pub(super) struct MaskDecoder {
    role: MaskRole,
    mapping: Option<MaskMapping>,
    /// The inferred label of each value that is a class.
    labels: BTreeMap<Rgb16, u8>,
    pub classes: Vec<MaskClass>,
}

/// What one pass over the masks finds.
#[derive(Default)]
struct Accumulator {
    statistics: MaskStatistics,
    /// The pixel count of each label, in the masks that need no inference.
    explicit_counts: BTreeMap<u8, u64>,
}

impl MaskDecoder {
    /// Reads all `len` masks once. One that `read` or the decoding rejects fails only when it is decoded.
    pub fn fit<'a>(
        len: usize,
        read: impl Fn(usize) -> Result<StoredMask> + Sync,
        get_path: impl Fn(usize) -> &'a Path + Sync,
        role: MaskRole,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mapping = MaskMapping::select(&options.mask_values, role).cloned();
        let mut decoder = Self { role, mapping, labels: BTreeMap::new(), classes: Vec::new() };
        let accumulators = (0..len).into_par_iter().filter_map(|index| match read(index) {
            Ok(stored) => Some(with_path(get_path(index), || decoder.accumulate(stored))),
            Err(error) => (error.kind() == ErrorKind::AmbiguousInput).then_some(Err(error)),
        });
        let Accumulator { statistics, explicit_counts } =
            accumulators.try_reduce(Accumulator::default, |mut sum, other| {
                other
                    .explicit_counts
                    .iter()
                    .for_each(|(&label, count)| *sum.explicit_counts.entry(label).or_default() += count);
                Ok(Accumulator { statistics: sum.statistics.merge(other.statistics), ..sum })
            })?;
        decoder.labels = statistics.infer_classes(role)?;
        for label in decoder.labels.values_mut() {
            *label = match role {
                MaskRole::SparseLabels => label.checked_sub(1).unwrap_or(UNLABELLED),
                _ => {
                    if role.is_binary() {
                        (*label).min(1)
                    } else {
                        *label
                    }
                }
            };
        }

        let inferred = decoder
            .labels
            .iter()
            .map(|(&value, &label)| (label, format_value(value), statistics.pixel_count(value)));
        let describe =
            |label: u8| decoder.mapping.as_ref().map_or(label.to_string(), |mapping| mapping.describe(label));
        let explicit = explicit_counts.into_iter().map(|(label, count)| (label, describe(label), count));
        let mut classes: BTreeMap<u8, MaskClass> = BTreeMap::new();
        for (number, name, count) in
            inferred.chain(explicit).filter(|&(label, _, count)| label != UNLABELLED && count > 0)
        {
            let class =
                classes.entry(number).or_insert(MaskClass { number, stored_as: String::new(), pixels: 0 });
            class.stored_as += &if class.pixels == 0 { name } else { format!(" or {name}") };
            class.pixels += count;
        }
        decoder.classes = classes.into_values().collect();
        Ok(decoder)
    }

    fn is_explicit(&self, stored: &StoredMask) -> bool {
        self.mapping.is_some() || matches!(stored.layout, SampleLayout::Labels(_))
    }

    fn accumulate(&self, stored: StoredMask) -> Result<Accumulator> {
        let mut accumulator = Accumulator::default();
        if self.is_explicit(&stored) {
            for_each_run(&self.decode(stored)?, |_, columns, label| {
                *accumulator.explicit_counts.entry(label).or_default() += columns.len() as u64;
            });
        } else {
            let image = MaskImage::new(stored.samples, stored.layout)?;
            accumulator.statistics = MaskStatistics::from_image(&image, stored.is_lossy)?;
        }
        Ok(accumulator)
    }

    pub fn decode(&self, stored: StoredMask) -> Result<Array2<u8>> {
        let mut labels = match (&self.mapping, stored.layout, stored.samples) {
            (Some(mapping), layout, samples) => apply_mapping(mapping, samples, layout)?,
            (None, SampleLayout::Labels(_), Image::U8(labels)) => labels,
            (None, layout, samples) => return self.apply_inferred_labels(&MaskImage::new(samples, layout)?),
        };
        if self.role.is_binary() {
            labels.mapv_inplace(|label| if label == UNLABELLED { label } else { label.min(1) });
        }
        Ok(labels)
    }

    fn apply_inferred_labels(&self, image: &MaskImage) -> Result<Array2<u8>> {
        ensure!(!self.labels.is_empty(), InvalidInput, "has changed since the masks were opened");
        let mut labels = Array2::zeros(image.dim());
        image.for_each_run(|row, columns, value, _| match self.labels.get(&value) {
            Some(0) => {}
            Some(&label) => labels.slice_mut(s![row, columns]).fill(label),
            None => columns.for_each(|column| {
                labels[(row, column)] = self.find_nearest_class(image, row, column, value)
            }),
        });
        Ok(labels)
    }

    /// The class nearest to a blended `value`, among those that meet at the pixel: half of 255 is not class 128.
    fn find_nearest_class(&self, image: &MaskImage, row: usize, column: usize, value: Rgb16) -> u8 {
        let squared_distance = |class: &Rgb16| {
            (0..3).map(|channel| u64::from(class[channel].abs_diff(value[channel])).pow(2)).sum::<u64>()
        };
        let mut adjacent =
            image.neighbourhood(row, column, 2).filter(|other| self.labels.contains_key(other)).peekable();
        let first = if self.labels.len() > 2 { adjacent.peek().copied() } else { None };
        let nearest = match first {
            Some(first) if adjacent.clone().any(|other| other != first) => {
                adjacent.min_by_key(squared_distance)
            }
            _ => self.labels.keys().copied().min_by_key(squared_distance),
        };
        nearest.map_or(0, |class| self.labels[&class])
    }
}

fn apply_mapping(mapping: &MaskMapping, samples: Image, layout: SampleLayout) -> Result<Array2<u8>> {
    let (rows, sample_count) = samples.dim();
    let (mut labels, mut unmapped) = (Array2::zeros((rows, sample_count / layout.channel_count())), None);
    let mut fill =
        |row: usize, columns: Range<usize>, number: Option<f32>, colour: Option<Rgb16>| match mapping
            .find_label(number, colour)
        {
            Some(label) => labels.slice_mut(s![row, columns]).fill(label),
            None => _ = unmapped.get_or_insert((row, columns.start, number, colour)),
        };
    fn fill_numbers<P: Pixel>(
        numbers: &Array2<P>,
        mut fill: impl FnMut(usize, Range<usize>, Option<f32>, Option<Rgb16>),
    ) {
        for_each_run(numbers, |row, columns, number| {
            let number: f32 = number.into();
            fill(row, columns, Some(number), (P::BITS == 8).then_some([number as u16; 3]));
        });
    }
    match (layout, samples) {
        (SampleLayout::Channels(1), samples) => {
            with_pixels!(&samples, |numbers| fill_numbers(numbers, &mut fill))
        }
        (SampleLayout::Palette(palette) | SampleLayout::Labels(palette), Image::U8(indices)) => {
            for_each_run(&indices, |row, columns, index| {
                let [colour @ .., _] = palette[usize::from(index)];
                fill(row, columns, Some(index.into()), Some(colour.map(u16::from)));
            });
        }
        (layout, samples) => MaskImage::new(samples, layout)?.for_each_run(|row, columns, value, _| {
            fill(row, columns, is_grey(value).then_some(value[0].into()), Some(value));
        }),
    }
    if let Some((y, x, number, colour)) = unmapped {
        let value = number.map(|number| number.to_string()).or(colour.map(format_value)).unwrap_or_default();
        bail!(
            Ambiguous("mask_values"),
            "the value {value} at x = {x}, y = {y} matches no rule of `mask_values`"
        );
    }
    Ok(labels)
}
