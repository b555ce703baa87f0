//! Dates and times of day in file names.

use super::Name;
use std::ops::Range;

/// The digit ranges of (year, month, day) in YYYYMMDD, DDMMYYYY and MMDDYYYY.
const DATE_LAYOUTS: [[Range<usize>; 3]; 3] = [[0..4, 4..6, 6..8], [4..8, 2..4, 0..2], [4..8, 0..2, 2..4]];

/// The times of a set of names.
pub(super) struct DateTimes {
    /// Seconds from the earliest date.
    pub seconds: Vec<f64>,
    /// The unit of the last digit, in seconds.
    pub resolution: f64,
    /// The fields that the date and the time occupy. It is empty if all times are within one minute, where a
    /// counter such as 000001, 000002 looks the same.
    pub dated_fields: Range<usize>,
}

/// Finds a date and time, or else a time of day, that is valid and distinct in every name.
pub(super) fn find_datetimes(names: &[&Name]) -> Option<DateTimes> {
    let span = |times: &DateTimes| times.seconds.iter().copied().fold(0.0, f64::max);
    let parse_any = |layout| (0..names[0].fields.len()).find_map(|first| parse_all(names, first, layout));
    // Of the orders of day and month that parse, the right one gives the shortest build.
    let dated = DATE_LAYOUTS.iter().filter_map(|layout| parse_any(Some(layout)));
    dated.min_by(|a, b| span(a).total_cmp(&span(b))).or_else(|| parse_any(None))
}

fn parse_all(names: &[&Name], first_field: usize, layout: Option<&[Range<usize>; 3]>) -> Option<DateTimes> {
    let parsed: Vec<_> = names.iter().map(|name| parse(name, first_field, layout)).collect::<Option<_>>()?;
    let first_day = parsed.iter().map(|time| time.day).min()?;
    let seconds: Vec<f64> =
        parsed.iter().map(|time| (time.day - first_day) as f64 * 86_400.0 + time.seconds).collect();
    let mut sorted = seconds.clone();
    sorted.sort_by(f64::total_cmp);
    let (first, last) = (sorted[0] as u64, sorted[sorted.len() - 1] as u64);
    let dated_fields = if first / 60 < last / 60 { first_field..parsed[0].end_field } else { 0..0 };
    (first < last && sorted.is_sorted_by(|a, b| a < b)).then(|| DateTimes {
        seconds,
        resolution: parsed[0].resolution,
        dated_fields,
    })
}

struct DateTime {
    day: u32,
    seconds: f64,
    resolution: f64,
    end_field: usize,
}

fn parse(name: &Name, first_field: usize, layout: Option<&[Range<usize>; 3]>) -> Option<DateTime> {
    let time_start = if layout.is_some() { 8 } else { 0 };
    let (mut digits, mut end_field) = (String::new(), first_field);
    while digits.len() < time_start + 6 {
        // Without a date, other lengths are more likely a count of seconds or microseconds.
        let is_valid_len =
            |len: usize| len == 2 || if layout.is_some() { len > 2 } else { len == 6 && digits.is_empty() };
        let field = name.fields.get(end_field).filter(|field| is_valid_len(field.integer.len()))?;
        digits.extend([field.integer, field.fraction]);
        end_field += 1;
    }
    let has_fraction = digits.len() > time_start + 6;
    if let Some(next) =
        name.fields.get(end_field).filter(|next| !has_fraction && matches!(next.integer.len(), 3 | 6))
    {
        digits += next.integer;
    }
    let number = |range: Range<usize>, valid: Range<u32>| {
        digits[range].parse().ok().filter(|value| valid.contains(value))
    };
    let day = match layout.cloned() {
        Some([year, month, day]) => {
            count_days(number(year, 1990..2100)?, number(month, 1..13)?, number(day, 1..32)?)
        }
        None => 0,
    };
    // Without a date, a leading 00 is far more likely the padding of a counter.
    let hour = number(time_start..time_start + 2, u32::from(layout.is_none())..24)?;
    let (minute, second) =
        (number(time_start + 2..time_start + 4, 0..60)?, number(time_start + 4..time_start + 6, 0..60)?);
    let fraction = &digits[time_start + 6..];
    let seconds =
        f64::from(3600 * hour + 60 * minute + second) + format!("0.{fraction}0").parse::<f64>().ok()?;
    Some(DateTime { day, seconds, resolution: 0.1f64.powi(fraction.len() as i32), end_field })
}

/// Days from a fixed epoch. The year starts in March, so that the leap day is its last; valid from 1901 to 2099.
fn count_days(year: u32, month: u32, day: u32) -> u32 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    365 * year + year / 4 + (153 * month + 2) / 5 + day
}
