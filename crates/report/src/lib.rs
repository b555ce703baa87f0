//! Tables, overlays, plots and self-contained HTML reports.
//!
//! A [`Page`] is made of [`HtmlTable`]s, [`Chart`]s, [`Picture`]s, a [`Slider`] through many pictures and a
//! [`Scene`] in 3D. Each also stands alone, as CSV, SVG, PNG or PLY. Nothing here opens a file.
//!
//! ```
//! use meltwatch_core::Verdict;
//! use meltwatch_report::{Colour, HtmlTable, Page, Picture, Window, row};
//!
//! let layer = ndarray::array![[10u16, 10, 10], [10, 900, 10], [10, 10, 10]];
//! let mask = layer.mapv(|value| value > 500);
//! let picture = Picture::grey(layer.view(), Window::from_pixels(layer.view())).fit(300).outline(mask.view(), Colour::RED);
//! let mut table = HtmlTable::new(["part", "x", "y"]);
//! table.row(row!["<b>x", 1, 1]);
//!
//! let mut page = Page::new("Layers", "build 7");
//! page.verdict(Verdict::Anomalous, "1 indication").add(picture.captioned("Layer 1")).add(table);
//! assert!(page.html().contains("&lt;b&gt;x"));
//! ```

mod cell;
mod chart;
mod colour;
mod format;
mod page;
mod picture;
mod scene;
mod slider;
mod table;

pub use cell::Cell;
pub use chart::{Chart, ConfusionChart, PlateMap, Ranking, Timeline};
pub use colour::Colour;
pub use format::{format_count, format_number};
pub use page::{Block, Page};
pub use picture::{Picture, Window};
pub use scene::{DisplayMesh, Scene};
pub use slider::{Slide, Slider};
pub use table::{CsvWriter, HtmlTable};
