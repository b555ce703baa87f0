use crate::{Block, Cell, format_count};
use maud::html;
use meltwatch_core::Result;
use std::io::{self, Write};

/// A table for a page. A click on a heading sorts it.
#[derive(Clone, Debug)]
pub struct HtmlTable {
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
    limit: usize,
    total: usize,
}

impl HtmlTable {
    /// An empty table that keeps its first 200 rows and counts the rest.
    pub fn new(headings: impl IntoIterator<Item = impl ToString>) -> Self {
        let headings = headings.into_iter().map(|heading| heading.to_string()).collect();
        Self { headings, rows: Vec::new(), limit: 200, total: 0 }
    }

    /// Sets the number of rows that are kept.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Adds a row, such as one from [`row!`](crate::row).
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) -> &mut Self {
        self.total += 1;
        if self.rows.len() < self.limit {
            self.rows.push(cells.into_iter().collect());
        }
        self
    }
}

impl From<HtmlTable> for Block {
    fn from(HtmlTable { headings, rows, total, .. }: HtmlTable) -> Self {
        let numeric: Vec<bool> = (0..headings.len())
            .map(|column| rows.iter().any(|row| row.get(column).is_some_and(Cell::is_numeric)))
            .collect();
        Self(html! {
            figure.table {
                div { table {
                    thead { tr {
                        @for (heading, &numeric) in headings.iter().zip(&numeric) {
                            th.n[numeric] tabindex="0" { (heading) }
                        }
                    } }
                    tbody {
                        @for row in &rows {
                            tr { @for (cell, &numeric) in row.iter().zip(&numeric) { td.n[numeric] { (cell) } } }
                        }
                    }
                } }
                @if total == 0 {
                    figcaption { "None." }
                } @else if total > rows.len() {
                    figcaption { "The first " (rows.len()) " of " (format_count(total, "row")) "." }
                }
            }
        })
    }
}

/// Writes CSV row by row. Text that a spreadsheet would run as a formula gets an apostrophe in front.
///
/// ```
/// # use meltwatch_report::{CsvWriter, row};
/// let mut csv = CsvWriter::new(Vec::new(), ["part", "shift", "score"])?;
/// csv.row(row!["=1+1", -0.1 - 0.2, f64::NAN])?;
/// assert_eq!(csv.finish()?, b"part,shift,score\n'=1+1,-0.3,\n");
/// # Ok::<(), meltwatch_core::Error>(())
/// ```
#[derive(Debug)]
pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    /// Starts a table by writing its headings.
    pub fn new(writer: W, headings: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let mut table = Self::continuing(writer);
        table.row(headings.into_iter().map(|heading| heading.to_string().into()))?;
        Ok(table)
    }

    /// Adds to a table whose headings were written before.
    pub fn continuing(writer: W) -> Self {
        Self(csv::Writer::from_writer(writer))
    }

    /// Writes a row, which must be as long as the others.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) -> Result<()> {
        Ok(self.0.write_record(cells.into_iter().map(|cell| cell.csv())).map_err(io::Error::from)?)
    }

    /// Writes what is still buffered.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }

    /// Writes what is still buffered, and returns the writer.
    pub fn finish(self) -> Result<W> {
        Ok(self.0.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row;

    #[test]
    fn csv_escapes_formulas_but_not_numbers() {
        let mut csv = CsvWriter::continuing(Vec::new());
        csv.row(row!["@a", " =1", "-2+3", "-inf", "-4", -5, -0.1f32, "a,\"b", None::<u8>]).unwrap();
        assert_eq!(csv.finish().unwrap(), b"'@a,' =1,'-2+3,'-inf,-4,-5,-0.1,\"a,\"\"b\",\n");
    }

    #[test]
    fn truncated_table_states_its_row_count() {
        let mut table = HtmlTable::new(["n"]).limit(2);
        for n in 0..1500 {
            table.row(row![n]);
        }
        let html = Block::from(table).0.into_string();
        assert_eq!(html.matches("<td").count(), 2);
        assert!(html.contains("The first 2 of 1,500 rows."));
    }
}
