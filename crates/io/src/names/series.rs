//! Orders and numbers a set of file names.
//!
//! The order comes from the first of these that distinguishes all names: EOS's fields, a counter whose usual step
//! is 1, a height, a time with a unit, a date or time of day, a decimal number, and any other ascending integer.

use super::column::{Column, sort_indices};
use super::datetime::find_datetimes;
use super::{EosName, Name};
use std::collections::BTreeMap;

/// A field with more values than this is a measurement, not the number of a camera.
const MAX_INTERLEAVED_SERIES: usize = 8;

/// Files that are one sequence, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Series {
    /// The index of each member among the names.
    pub indices: Vec<usize>,
    /// Strictly ascending. A step above 1 is a gap, unless it is the regular step of a counter.
    pub numbers: Vec<u64>,
    pub numbering: Numbering,
    /// The top of each layer, if the names state it.
    pub heights_mm: Option<Vec<f64>>,
    /// The time of each image and the resolution, in seconds, if the names state them.
    pub times: Option<(Vec<f64>, f64)>,
}

/// The origin of a series' numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Numbering {
    /// The counter in the names. `may_be_negative` if every one follows a dash and none is 0.
    Counter { may_be_negative: bool },
    /// Multiples of the usual step of a height or a time.
    Derived,
    /// Positions in the order of the names, which cannot show a gap.
    #[default]
    Position,
}

impl Series {
    /// The series that at least three quarters of `names`, which are in natural order, belong to.
    pub fn find(names: &[Name]) -> Option<Self> {
        let all: Vec<usize> = (0..names.len()).collect();
        let mut groups = group_by(&all, |index| &names[index].template).into_iter();
        Self::from_group(names, &groups.find(|group| 4 * group.len() >= 3 * names.len())?)
    }

    /// Numbers the names at `group`, which have one template.
    fn from_group(all_names: &[Name], group: &[usize]) -> Option<Self> {
        let names: Vec<&Name> = group.iter().map(|&index| &all_names[index]).collect();
        let mut series = match names.iter().map(|name| EosName::parse(name.stem)).collect::<Option<Vec<_>>>()
        {
            Some(eos_names) => Self::from_eos_names(&eos_names),
            None => Self::from_fields(&names),
        }?;
        series.indices.iter_mut().for_each(|index| *index = group[*index]);
        series.numbers.is_sorted_by(|a, b| a < b).then_some(series)
    }

    fn from_eos_names(names: &[EosName]) -> Option<Self> {
        if names.iter().any(|name| name.job != names[0].job) {
            return None;
        }
        // With heights alone, the thickness is the greatest step that divides them all.
        let thickness = names.iter().map(|name| name.micrometres.abs_diff(names[0].micrometres)).fold(0, gcd);
        let number = |name: &EosName| name.layer.or(name.micrometres.checked_div(thickness)).unwrap_or(0);
        let indices = sort_indices(&names.iter().map(|name| number(name) as f64).collect::<Vec<_>>());
        Some(Self {
            numbers: indices.iter().map(|&index| number(&names[index])).collect(),
            heights_mm: Some(indices.iter().map(|&index| names[index].height_mm()).collect()),
            numbering: Numbering::Derived,
            times: None,
            indices,
        })
    }

    fn from_fields(names: &[&Name]) -> Option<Self> {
        let datetimes = find_datetimes(names).filter(|_| names.len() > 1);
        let dated_fields = datetimes.as_ref().map_or(0..0, |times| times.dated_fields.clone());
        let fields = (0..names[0].fields.len()).filter(|field| !dated_fields.contains(field));
        let columns: Vec<Column> = fields.filter_map(|field| Column::read(names, field)).collect();
        let height = columns.iter().find_map(|column| Some((column, column.height_unit(names[0])?)));
        let time = columns.iter().find_map(|column| Some((column, column.time_unit(names[0])?)));
        let has_unit =
            |column: &Column| height.iter().chain(&time).any(|(other, _)| other.field == column.field);
        // Of equally dense counters the last is used: a single `scan2_layer7` is layer 7.
        let integers = columns.iter().rev().filter(|column| column.is_integer && !has_unit(column));
        let densest = integers
            .filter(|column| {
                column.values.is_sorted()
                    || column.has_negative_value()
                    || column.is_dense() && datetimes.is_none()
            })
            .min_by(|a, b| a.steps.iter().sum::<f64>().total_cmp(&b.steps.iter().sum()));
        let datetimes = datetimes
            .filter(|_| !dated_fields.is_empty() || densest.is_none_or(|column| !column.has_exact_step()));

        let mut series = if let Some(column) = densest.filter(|column| column.is_dense()) {
            column.to_counter(names)
        } else if let Some((column, _)) = height {
            column.to_multiples(true)
        } else if let Some((column, _)) = time {
            Self::from_times(&column.values)
        } else if let Some(times) = &datetimes {
            Self::from_times(&times.seconds)
        } else if let Some(column) = columns.iter().rfind(|column| !column.is_integer) {
            column.to_multiples(true)
        } else {
            densest?.to_counter(names)
        };
        if !series.indices.is_sorted() && is_interleaved(names, &series.indices, &dated_fields) {
            return None;
        }
        let select = |values: &[f64], divisor: f64| {
            let selected: Vec<f64> = series.indices.iter().map(|&index| values[index] / divisor).collect();
            Some(selected).filter(|selected| selected.is_sorted())
        };
        let heights_mm = height.and_then(|(column, unit)| select(&column.values, unit));
        let times = match (time, datetimes) {
            (Some((column, unit)), _) => select(&column.values, unit).zip(Some(column.resolution / unit)),
            (None, Some(times)) if series.numbering == Numbering::Position => {
                select(&times.seconds, 1.0).zip(Some(times.resolution))
            }
            _ => None,
        };
        (series.heights_mm, series.times) = (heights_mm, times);
        Some(series)
    }

    /// Layers take varying times, so times give only the order.
    pub(super) fn from_times(times: &[f64]) -> Self {
        Self { indices: sort_indices(times), numbers: (0..times.len() as u64).collect(), ..Self::default() }
    }

    /// The step of a counter if it is above 1 and regular, and whether it is exact. Rounded times are not.
    pub fn regular_step(&self) -> Option<(f64, bool)> {
        let values: Vec<f64> = self.numbers.iter().map(|&number| number as f64).collect();
        let column = Column::new(0, values, 1.0, true)
            .filter(|_| matches!(self.numbering, Numbering::Counter { .. }))?;
        column.regular_step().map(|step| (step, column.has_exact_step()))
    }

    /// Renumbers a counter in units of `step`.
    pub fn divide_numbers(&mut self, step: f64) {
        let first = (self.numbers[0] as f64 / step) as u64;
        let later = self.numbers.windows(2).scan(first, |number, pair| {
            *number += (((pair[1] - pair[0]) as f64 / step).round() as u64).max(1);
            Some(*number)
        });
        (self.numbers, self.numbering) = (std::iter::once(first).chain(later).collect(), Numbering::Derived);
    }

    /// Takes the numbers as negative, and shifts them to start at 0.
    pub fn negate(&mut self) {
        let max = self.numbers[self.numbers.len() - 1];
        self.numbers = self.numbers.iter().rev().map(|number| max - number).collect();
        self.indices.reverse();
        (self.heights_mm, self.times) = (None, None);
    }
}

/// Whether the first field that varies alternates between a few values in this `order`, as for two cameras.
fn is_interleaved(names: &[&Name], order: &[usize], dated_fields: &std::ops::Range<usize>) -> bool {
    let group_by_value = |field: usize| group_by(order, |index| names[index].value(field).to_bits());
    let mut value_counts = (0..names[0].fields.len()).map(|field| (field, group_by_value(field).len()));
    value_counts.find(|&(_, count)| count > 1).is_some_and(|(field, value_count)| {
        let run_count = order.chunk_by(|&a, &b| names[a].value(field) == names[b].value(field)).count();
        let is_unsigned =
            names.iter().all(|name| name.fields[field].has_dash == names[0].fields[field].has_dash);
        value_count <= MAX_INTERLEAVED_SERIES
            && run_count > value_count
            && is_unsigned
            && !dated_fields.contains(&field)
    })
}

/// The first name of each of two series, if `names` contain more than one.
pub(crate) fn find_two_series<'a>(names: &[Name<'a>]) -> Option<[&'a str; 2]> {
    let all: Vec<usize> = (0..names.len()).collect();
    // Unrelated images with arbitrary numbers are no series.
    let is_regular = |group: &Vec<usize>| {
        group.len() > 1
            && Series::from_group(names, group).is_some_and(|series| {
                let consecutive_count =
                    series.numbers.windows(2).filter(|pair| pair[1] - pair[0] == 1).count();
                let is_consecutive =
                    series.numbering != Numbering::Position && 2 * consecutive_count >= group.len() - 1;
                is_consecutive
                    || series.times.is_some()
                    || series.heights_mm.is_some()
                    || series.regular_step().is_some()
            })
    };
    let mut first_indices = Vec::new();
    for group in group_by(&all, |index| &names[index].template) {
        if Series::from_group(names, &group).is_some() {
            first_indices.extend(is_regular(&group).then_some(group[0]));
            continue;
        }
        // One number may tell the series apart, as in `cam1_7` and `cam2_7`.
        let subgroups = (0..names[group[0]].fields.len()).find_map(|field| {
            let mut subgroups = group_by(&group, |index| names[index].fields[field].integer);
            subgroups.retain(is_regular);
            (2 * subgroups.iter().map(Vec::len).sum::<usize>() > group.len()).then_some(subgroups)
        });
        first_indices.extend(subgroups.into_iter().flatten().map(|subgroup| subgroup[0]));
    }
    first_indices.first_chunk().map(|indices| indices.map(|index| names[index].stem))
}

fn group_by<K: Ord>(indices: &[usize], key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut groups: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    indices.iter().for_each(|&index| groups.entry(key(index)).or_default().push(index));
    groups.into_values().collect()
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
