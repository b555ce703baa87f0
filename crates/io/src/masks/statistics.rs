//! Infers which values in a set of masks are classes, and which only blend them at edges.

use super::MaskRole;
use super::image::{BLACK, MAX_CLASS_NUMBER, MaskImage, Rgb16, brightness, distance, is_grey};
use crate::{bail, ensure};
use meltwatch_core::Result;
use std::collections::{BTreeMap, BTreeSet};

/// With more values than this, they are soft edges or instance ids, and not one class each.
const MAX_PLAIN_VALUES: usize = 16;
/// More values than this indicate a photograph.
const MAX_VALUES: usize = 1 << 16;
/// The values that conventionally mean "ignore" beside class numbers.
const IGNORE_VALUES: [u16; 2] = [255, u16::MAX];

/// How one value is used.
#[derive(Clone, Default)]
struct Usage {
    pixel_count: u64,
    border_pixel_count: u64,
    /// Its runs along rows, and those of them that lie between a darker and a brighter value.
    run_count: u64,
    gradient_run_count: u64,
    /// Whether it fills a 3 x 3 block somewhere.
    is_solid: bool,
    touches_black: bool,
    palette_indices: BTreeSet<Option<u8>>,
}

impl Usage {
    fn has_hard_edges(&self) -> bool {
        2 * self.gradient_run_count <= self.run_count
    }
}

/// The values of one mask, or of many.
#[derive(Default)]
pub(super) struct MaskStatistics {
    values: BTreeMap<Rgb16, Usage>,
    is_lossy: bool,
    /// Whether any one mask has two values besides black.
    has_multi_value_mask: bool,
}

impl MaskStatistics {
    pub fn from_image(image: &MaskImage, is_lossy: bool) -> Result<Self> {
        let mut values: BTreeMap<Rgb16, Usage> = BTreeMap::new();
        let (row_count, column_count) = image.dim();
        image.for_each_run(|row, columns, value, palette_index| {
            if values.len() > MAX_VALUES {
                return;
            }
            let usage = values.entry(value).or_default();
            let end_count = usize::from(columns.start == 0) + usize::from(columns.end == column_count);
            usage.pixel_count += columns.len() as u64;
            usage.border_pixel_count +=
                if row == 0 || row + 1 == row_count { columns.len() } else { end_count } as u64;
            usage.palette_indices.insert(palette_index);
            if value != BLACK {
                let neighbours = image.neighbourhood(row, columns.start + columns.len() / 2, 1);
                let has = |order| {
                    neighbours.clone().any(|other| brightness(other).cmp(&brightness(value)) == order)
                };
                usage.run_count += 1;
                usage.gradient_run_count +=
                    u64::from(has(std::cmp::Ordering::Less) && has(std::cmp::Ordering::Greater));
                usage.is_solid = usage.is_solid || neighbours.filter(|&other| other == value).count() == 9;
                usage.touches_black = usage.touches_black
                    || image.neighbourhood(row, columns.start, 1).any(|other| other == BLACK);
            }
        });
        ensure!(
            values.len() <= MAX_VALUES,
            InvalidInput,
            "is not a mask: it has more than {MAX_VALUES} colours"
        );
        let has_multi_value_mask = values.keys().filter(|&&value| value != BLACK).count() > 1;
        Ok(Self { values, is_lossy, has_multi_value_mask })
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (value, mut usage) in other.values {
            let sum = self.values.entry(value).or_default();
            sum.pixel_count += usage.pixel_count;
            sum.border_pixel_count += usage.border_pixel_count;
            sum.run_count += usage.run_count;
            sum.gradient_run_count += usage.gradient_run_count;
            sum.is_solid |= usage.is_solid;
            sum.touches_black |= usage.touches_black;
            sum.palette_indices.append(&mut usage.palette_indices);
        }
        self.is_lossy |= other.is_lossy;
        self.has_multi_value_mask |= other.has_multi_value_mask;
        self
    }

    /// The number of pixels that have exactly this `value`.
    pub fn pixel_count(&self, value: Rgb16) -> u64 {
        self.values.get(&value).map_or(0, |usage| usage.pixel_count)
    }

    /// The class number of each value that is a class. Fails where the pixels do not determine it.
    pub fn infer_classes(&self, role: MaskRole) -> Result<BTreeMap<Rgb16, u8>> {
        if self.values.is_empty() {
            return Ok(BTreeMap::new());
        }
        let classes = self.number_classes(role)?;
        if role == MaskRole::SparseLabels {
            ensure!(
                classes.keys().copied().all(is_grey) || self.is_palette(),
                Ambiguous("mask_values"),
                "the colours do not state which class is normal: set `mask_values`, as in #000000=ignore,#00ff00=0,*=1"
            );
        } else {
            self.ensure_background(&classes, role)?;
        }
        Ok(classes)
    }

    fn number_classes(&self, role: MaskRole) -> Result<BTreeMap<Rgb16, u8>> {
        let values = || self.values.keys().copied();
        let marks = || self.values.iter().filter(|(value, _)| **value != BLACK);
        let is_mostly = |test: fn(&Usage) -> bool| {
            4 * marks().filter(|(_, usage)| test(usage)).count() >= 3 * marks().count()
        };
        let (max_value, is_all_grey) = (values().flatten().max().unwrap_or(0), values().all(is_grey));
        let is_hard_edged = !self.is_lossy && is_mostly(Usage::has_hard_edges);
        // Some masks may be saved as 0 and 1, and others as 0 and 255.
        let is_two_level = |value: Rgb16| value[0] <= 1 || IGNORE_VALUES.contains(&value[0]);
        if is_all_grey && !self.has_multi_value_mask && values().all(is_two_level) {
            return Ok(values().map(|value| (value, u8::from(value != BLACK))).collect());
        }
        if is_hard_edged {
            self.ensure_no_ignore_value()?;
            let mixes_numbers_and_levels = is_all_grey
                && max_value > MAX_CLASS_NUMBER
                && marks().any(|(value, usage)| value[0] <= MAX_CLASS_NUMBER && usage.has_hard_edges());
            if self.values.len() > MAX_PLAIN_VALUES || mixes_numbers_and_levels {
                ensure!(
                    role.is_binary() && is_mostly(|usage| usage.touches_black),
                    Ambiguous("mask_values"),
                    "its {} values may be classes, instance ids or probabilities: set `mask_values`, as in 0=0,*=1 \
                     for instance ids",
                    self.values.len()
                );
                return Ok(values().map(|value| (value, u8::from(value != BLACK))).collect());
            }
        }
        if is_all_grey && max_value <= MAX_CLASS_NUMBER && !self.is_lossy {
            return Ok(values().map(|value| (value, value[0] as u8)).collect());
        }

        let is_soft = self.is_lossy || self.values.len() > MAX_PLAIN_VALUES;
        let mut classes = if is_soft { self.find_area_values(max_value) } else { self.find_mark_values() };
        ensure!(classes.len() < 255, LimitExceeded, "has {} classes, but the limit is 254", classes.len());
        // A plateau in a map of probabilities would count as a class.
        let has_uncertain_levels = is_soft && is_all_grey && role.is_binary() && classes.len() > 2;
        ensure!(
            !has_uncertain_levels && self.is_concentrated(&classes, max_value),
            Ambiguous("mask_values"),
            "does not look like masks: its {} values do not form classes. For probabilities, set `mask_values`, \
             as in 0..127=0,*=1",
            self.values.len()
        );
        if let Some(numbers) = self.find_palette_numbers(&classes) {
            return Ok(numbers);
        }
        // For coloured marks without black, the most frequent colour is the background.
        if !self.values.contains_key(&BLACK) && !classes.iter().copied().all(is_grey) && classes.len() > 2 {
            let background =
                (0..classes.len()).max_by_key(|&index| self.pixel_count(classes[index])).unwrap_or(0);
            classes[0] = classes.remove(background);
        }
        Ok(classes.into_iter().zip(0..).collect())
    }

    /// Fails for class numbers with 255 among them, which may be a class or a border to ignore.
    fn ensure_no_ignore_value(&self) -> Result<()> {
        let get_number = |(value, usage): (&Rgb16, &Usage)| match usage.palette_indices.first() {
            Some(&Some(index)) => Some(u16::from(index)),
            _ => is_grey(*value).then_some(value[0]),
        };
        let numbers: BTreeSet<u16> =
            self.values.iter().filter_map(get_number).filter(|&number| number > 0).collect();
        if let [.., next, last] = numbers.into_iter().collect::<Vec<_>>()[..]
            && IGNORE_VALUES.contains(&last)
            && next <= MAX_CLASS_NUMBER
        {
            bail!(
                Ambiguous("mask_values"),
                "the value {last} beside class numbers may be a class or pixels to ignore: set `mask_values`, as in \
                 0=0,{next}=1,{last}=ignore"
            );
        }
        Ok(())
    }

    /// Fails unless class 0 has most of the pixels on the borders and, for labels, a quarter of all pixels.
    fn ensure_background(&self, classes: &BTreeMap<Rgb16, u8>, role: MaskRole) -> Result<()> {
        let is_background = |value: &Rgb16| {
            let nearest =
                || classes.iter().min_by_key(|(class, _)| distance(**class, *value)).map(|(_, label)| label);
            classes.get(value).or_else(nearest) == Some(&0)
        };
        let compute_fraction = |count: fn(&Usage) -> u64| {
            let background = self.values.iter().filter(|(value, _)| is_background(value));
            background.map(|(_, usage)| count(usage)).sum::<u64>() as f64
                / self.values.values().map(count).sum::<u64>() as f64
        };
        let (border, overall) =
            (compute_fraction(|usage| usage.border_pixel_count), compute_fraction(|usage| usage.pixel_count));
        let is_one_part = role == MaskRole::Nominal && self.values.len() == 1;
        if is_one_part || border >= 0.5 && (role.is_binary() || overall >= 0.25) {
            return Ok(());
        }
        let (value, usage) =
            self.values.iter().max_by_key(|(_, usage)| usage.border_pixel_count).expect("not empty");
        let name = match usage.palette_indices.first() {
            Some(Some(index)) if usage.palette_indices.len() == 1 => index.to_string(),
            _ => super::image::format_value(*value),
        };
        let sparse = if role == MaskRole::Labels && name == "1" {
            " For labels from 1, `sparse` does the same."
        } else {
            ""
        };
        bail!(
            Ambiguous("mask_values"),
            "{:.0}% of the pixels and {:.0}% of the border would be marked, so the masks may be inverted or count \
             from 1: set `mask_values`, as in {name}=0,*=1 if {name} is the background.{sparse}",
            100.0 * (1.0 - overall),
            100.0 * (1.0 - border)
        )
    }

    /// Whether most pixels are at or near one of the `classes`.
    fn is_concentrated(&self, classes: &[Rgb16], max_value: u16) -> bool {
        let count_near = |classes: &[Rgb16]| -> u64 {
            let is_near =
                |value: &Rgb16| classes.iter().any(|&class| distance(*value, class) <= tolerance(max_value));
            self.values.iter().filter(|(value, _)| is_near(value)).map(|(_, usage)| usage.pixel_count).sum()
        };
        let total: u64 = self.values.values().map(|usage| usage.pixel_count).sum();
        let exact: u64 = classes.iter().map(|&class| self.pixel_count(class)).sum();
        let is_noisy_but_sound = self.is_lossy && 100 * count_near(&[BLACK]) > total;
        4 * count_near(classes) >= 3 * total
            && (self.values.len() <= MAX_PLAIN_VALUES || 2 * exact >= total || is_noisy_but_sound)
    }

    /// Black, and the values that are not merely transitions between others, in ascending order.
    fn find_mark_values(&self) -> Vec<Rgb16> {
        let marks = self
            .values
            .iter()
            .filter(|(value, usage)| **value != BLACK && (usage.is_solid || usage.has_hard_edges()));
        std::iter::once(BLACK).chain(marks.map(|(&value, _)| value)).collect()
    }

    /// Black, and the values that fill areas and differ clearly from more frequent ones, in ascending order.
    fn find_area_values(&self, max_value: u16) -> Vec<Rgb16> {
        let mut solid: Vec<_> = self.values.iter().filter(|(_, usage)| usage.is_solid).collect();
        solid.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.pixel_count));
        let mut classes = vec![BLACK];
        // A mark may be too thin to fill any area, but its core is the brightest value.
        let brightest = self.values.keys().max_by_key(|&&value| brightness(value));
        let candidates =
            solid.into_iter().map(|(value, _)| (value, true)).chain(brightest.map(|value| (value, false)));
        for (&value, is_solid) in candidates {
            let is_new = classes.iter().all(|&class| distance(value, class) > tolerance(max_value));
            if is_new && (is_solid || is_grey(value) || classes.len() == 1) && classes.len() < 255 {
                classes.push(value);
            }
        }
        classes.sort_unstable();
        classes
    }

    /// The palette's numbering, if every mask agrees on it and it starts from the background.
    fn find_palette_numbers(&self, classes: &[Rgb16]) -> Option<BTreeMap<Rgb16, u8>> {
        let used =
            classes.iter().filter_map(|value| Some((*value, &self.values.get(value)?.palette_indices)));
        let numbers: BTreeMap<Rgb16, u8> = used
            .map(|(value, indices)| Some((value, indices.first().filter(|_| indices.len() == 1).copied()??)))
            .collect::<Option<_>>()?;
        let distinct: BTreeSet<u8> = numbers.values().copied().collect();
        let starts_from_background = numbers.get(&BLACK).map_or(numbers.len() > 1, |&index| index == 0);
        // One colour at a high index is a mask in a general-purpose palette, not class 15.
        let max_index =
            if distinct.iter().filter(|&&index| index > 0).count() > 1 { MAX_CLASS_NUMBER as u8 } else { 8 };
        (starts_from_background && distinct.len() == numbers.len() && *distinct.last()? <= max_index)
            .then_some(numbers)
    }

    /// Whether every mask has a palette.
    fn is_palette(&self) -> bool {
        self.values.values().all(|usage| !usage.palette_indices.contains(&None))
    }
}

/// The maximum change of a value by noise and ringing, in masks whose highest value is `max_value`.
fn tolerance(max_value: u16) -> u16 {
    (max_value / 10).max(8)
}
