//! Delimited tables, as typed by users or saved by spreadsheets.

mod heading;

use crate::file::Input;
use crate::limits::MAX_TEXT_BYTES;
use crate::{bail, ensure, with_path};
use csv::StringRecord;
use heading::{HeadingMatch, match_heading, normalise};
use meltwatch_core::{Error, Result};
use std::fmt::Display;
use std::path::{Path, PathBuf};

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];
/// The header is looked for in this many rows.
const MAX_TITLE_ROWS: usize = 100;

/// A table of named columns.
///
/// Cells may be separated by commas, semicolons, tabs, bars or spaces, and numbers may have a decimal comma.
/// Rows above the header, empty rows and rows that start with `#` are skipped.
///
/// ```no_run
/// let table = meltwatch_io::Table::read("zones.csv", &[&["x"], &["radius", "r"]])?;
/// let radius = table.require(&["radius", "r"])?;
/// for row in table.rows() {
///     println!("{}", row.parse_f64(radius)?);
/// }
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    path: PathBuf,
    /// The columns' names, as they were typed.
    header: StringRecord,
    /// For each column, the divisor that converts its numbers to the unit of its name.
    divisors: Vec<f64>,
    /// Each row with its line number.
    rows: Vec<(usize, StringRecord)>,
    /// Whether any number can only be read with a decimal point, and whether any only with a decimal comma.
    decimal_marks: (bool, bool),
}

/// One row of a [`Table`]. Its errors name the file, the line and the column.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    table: &'a Table,
    line: usize,
    cells: &'a StringRecord,
}

impl Table {
    /// Reads a table whose header has all the `required` columns, each given as a list of its accepted names.
    ///
    /// Names match whatever their case, spaces and punctuation: the header `X (mm)` matches `x_mm`. A name that
    /// ends in `_mm` or `_s` also matches a heading in another unit of length or time, and [`Row::parse_f64`]
    /// converts its numbers. A heading in any other unit is refused.
    pub fn read(path: impl AsRef<Path>, required: &[&[&str]]) -> Result<Self> {
        let path = path.as_ref();
        with_path(path, || {
            let bytes = Input::open(path)?.read_all(MAX_TEXT_BYTES)?;
            ensure!(
                !bytes.starts_with(b"PK\x03\x04"),
                UnsupportedFormat,
                "is a spreadsheet's native file: save it as CSV"
            );
            Self::parse(path, &encoding_rs::UTF_8.decode(&bytes).0, required)
        })
    }

    fn parse(path: &Path, text: &str, required: &[&[&str]]) -> Result<Self> {
        let list_missing = |header: &StringRecord| -> Vec<&str> {
            let absent = required.iter().filter(|names| find_matches(header, names).next().is_none());
            absent.filter_map(|names| names.first().copied()).collect()
        };
        let candidates = DELIMITERS.into_iter().flat_map(|delimiter| {
            let rows = read_records(text, delimiter).take(MAX_TITLE_ROWS).enumerate();
            rows.map(move |(index, (_, cells))| (delimiter, index, cells))
        });
        // A title's words may be the columns' names, so spaces separate cells only if nothing else does.
        let best = candidates.min_by_key(|(delimiter, _, header)| {
            (list_missing(header).len(), *delimiter == b' ', header.len() < 2)
        });
        let Some((delimiter, index, header)) = best else { bail!(InvalidInput, "is empty") };
        ensure!(
            list_missing(&header).is_empty(),
            InvalidInput,
            "has no column {}: it needs a header row with {}",
            list_missing(&header).join(" or "),
            required.iter().filter_map(|names| names.first().copied()).collect::<Vec<_>>().join(", ")
        );
        let mut divisors = vec![1.0; header.len()];
        for names in required {
            if let Some((column, divisor)) = find_unique(&header, names)? {
                divisors[column] = divisor;
            }
        }

        let names: Vec<_> = header.iter().map(normalise).collect();
        let is_data = |cells: &StringRecord| {
            !is_comment(&cells[0]) && !cells.iter().map(normalise).eq(names.iter().cloned())
        };
        let rows: Vec<_> =
            read_records(text, delimiter).skip(index + 1).filter(|(_, cells)| is_data(cells)).collect();
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        // A decimal comma in a table that is separated by commas splits a number in two.
        let is_long = |cells: &StringRecord| {
            cells.iter().skip(width).any(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
        };
        if let Some((line, _)) = rows.iter().find(|(_, cells)| is_long(cells)) {
            bail!(
                CorruptData,
                "line {line} has more numbers than the header has names: with decimal commas, separate cells by semicolons"
            );
        }
        let cells = || rows.iter().flat_map(|(_, cells)| cells);
        let uses_mark = |mark| {
            cells().any(|cell| cell.contains(mark) && !is_grouped(cell, mark) && parse_number(cell).is_some())
        };
        let (point, comma) = (uses_mark('.'), uses_mark(','));
        // Spreadsheets separate by semicolons where the comma is the decimal mark.
        let comma = comma || !point && delimiter == b';' && cells().any(|cell| is_grouped(cell, ','));
        // There, a column of 999 and 1.000 has thousands separators, even if no cell has a decimal comma.
        let has_grouped_integers = |column: usize| {
            let mut texts = rows.iter().filter_map(|(_, cells)| cells.get(column));
            texts.clone().any(|text| is_grouped(text, '.')) && texts.any(|text| text.parse::<i64>().is_ok())
        };
        let comma = comma || !point && delimiter == b';' && (0..width).any(has_grouped_integers);
        Ok(Self { path: path.into(), header, divisors, decimal_marks: (point, comma), rows })
    }

    /// The index of the column with one of these `names`, if there is one. Fails if its unit is not accepted.
    pub fn find_column(&self, names: &[&str]) -> Result<Option<usize>> {
        with_path(&self.path, || match find_unique(&self.header, names)? {
            // Only required columns are converted.
            Some((column, divisor)) if divisor != self.divisors[column] => {
                Err(unit_error(&self.header[column], names))
            }
            found => Ok(found.map(|(column, _)| column)),
        })
    }

    /// As [`Self::find_column`], with an error that names the file if there is none.
    pub fn require(&self, names: &[&str]) -> Result<usize> {
        let missing_error =
            || Error::input(format!("has no column {}", names.join(" or "))).in_file(&self.path);
        self.find_column(names)?.ok_or_else(missing_error)
    }

    /// The rows below the header.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        self.rows.iter().map(|(line, cells)| Row { table: self, line: *line, cells })
    }
}

impl<'a> Row<'a> {
    /// A cell's text, without the spaces around it; "" if it is empty.
    pub fn text(&self, column: usize) -> &'a str {
        self.cells.get(column).unwrap_or_default()
    }

    /// A cell's finite number, in the unit of the column's name.
    pub fn parse_f64(&self, column: usize) -> Result<f64> {
        let (text, (point, comma)) = (self.text(column), self.table.decimal_marks);
        if is_grouped(text, ',') && (point || !comma) || is_grouped(text, '.') && comma && !point {
            return Err(self.cell_error(column, "which could be a decimal or thousands: write it without grouping, with the table's one decimal mark"));
        }
        let number = parse_number(text).ok_or_else(|| self.cell_error(column, "but must be a number"))?;
        Ok(number / self.table.divisors.get(column).unwrap_or(&1.0))
    }

    /// A cell's non-negative integer.
    pub fn parse_u64(&self, column: usize) -> Result<u64> {
        let (text, number) = (self.text(column), self.parse_f64(column)?);
        let is_integer = number.fract() == 0.0 && (0.0..2f64.powi(53)).contains(&number);
        // 1.000 is a thousand in much of Europe.
        let (point, comma) = self.table.decimal_marks;
        if !is_integer || is_grouped(text, '.') && !point || is_grouped(text, ',') && comma {
            return Err(self.cell_error(column, "but must be a non-negative integer without grouping"));
        }
        Ok(number as u64)
    }

    /// An error about this row, which names the file and the line.
    pub fn error(&self, message: impl Display) -> Error {
        Error::input(format!("line {}: {message}", self.line)).in_file(&self.table.path)
    }

    fn cell_error(&self, column: usize, reason: &str) -> Error {
        let name = self.table.header.get(column).unwrap_or("a cell");
        self.error(format_args!("{name} is {:?}, {reason}", self.text(column)))
    }
}

/// The rows that are not empty, with their line numbers.
fn read_records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    // The reader's own position is that of any empty lines before a row.
    let (mut counted, mut line) = (0, 1);
    reader.into_records().map_while(Result::ok).filter_map(move |record| {
        let bytes = text.as_bytes();
        let start = record.position()?.byte() as usize;
        let start = start + bytes[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += (counted..start)
            .filter(|&index| {
                bytes[index] == b'\n' || bytes[index] == b'\r' && bytes.get(index + 1) != Some(&b'\n')
            })
            .count();
        counted = start;
        let cells = record.iter().map(|cell| cell.trim().trim_matches('"'));
        let cells: StringRecord = cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then_some((line, cells))
    })
}

fn find_matches(header: &StringRecord, names: &[&str]) -> impl Iterator<Item = (usize, HeadingMatch)> {
    header.iter().enumerate().filter_map(|(column, heading)| Some((column, match_heading(heading, names)?)))
}

/// The column with one of `names`, and its divisor. A column that needs no conversion is preferred.
fn find_unique(header: &StringRecord, names: &[&str]) -> Result<Option<(usize, f64)>> {
    let to_known = |(column, found)| {
        if let HeadingMatch::Known { divisor } = found { Some((column, divisor)) } else { None }
    };
    let mut known: Vec<(usize, f64)> = find_matches(header, names).filter_map(to_known).collect();
    if known.iter().any(|&(_, divisor)| divisor == 1.0) {
        known.retain(|&(_, divisor)| divisor == 1.0);
    }
    match (&known[..], find_matches(header, names).next()) {
        ([only], _) => Ok(Some(*only)),
        ([], None) => Ok(None),
        ([], Some((column, _))) => Err(unit_error(&header[column], names)),
        _ => bail!(InvalidInput, "has {} columns for {}", known.len(), names[0]),
    }
}

fn unit_error(heading: &str, names: &[&str]) -> Error {
    let advice =
        if heading.contains(char::REPLACEMENT_CHARACTER) { "save the table as UTF-8, or " } else { "" };
    let names = names.join(", ");
    Error::input(format!("the unit of the heading {heading:?} is not recognised: {advice}use one of {names}"))
}

/// Whether a row's first cell starts a comment. A spreadsheet's errors, such as `#REF!` and `#N/A`, do not.
fn is_comment(cell: &str) -> bool {
    let is_error = |rest: &str| {
        rest.starts_with(char::is_uppercase)
            && !rest.contains(|letter: char| letter.is_lowercase() || letter == ' ')
    };
    cell.strip_prefix('#').is_some_and(|rest| !is_error(rest))
}

fn parse_number(text: &str) -> Option<f64> {
    text.replace(',', ".").replace('−', "-").parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether `mark` could be a thousands separator, as in 1,234.
fn is_grouped(text: &str, mark: char) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['+', '-', '−']).split_once(mark).is_some_and(|(high, low)| {
        (1..=3).contains(&high.len())
            && !high.starts_with('0')
            && low.len() == 3
            && is_digits(high)
            && is_digits(low)
    })
}
