//! Conversions between Python's values and the library's.

mod arrays;
mod keywords;
mod models;
mod records;
mod values;

pub(crate) use arrays::with_pixels;
pub use arrays::{
    ImageArray, PixelArray, borrow_channels, borrow_floats, borrow_labels, ensure_same_length, to_matrix,
    to_points,
};
pub use keywords::Keywords;
pub(crate) use keywords::{assign_fields, call_setters};
pub use models::{Reduced, reduce_model};
pub use records::{Record, Table, from_record, to_python, to_record};
pub use values::{FromPython, collect_items, extract};
pub(crate) use values::{from_choices, from_class, from_text};
