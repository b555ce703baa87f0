use crate::format::{format_number, group_digits, round_to_digits};
use maud::{Markup, Render, html};

/// One value in a [`HtmlTable`](crate::HtmlTable) or a CSV file, made from text, a number, a `bool` or an
/// `Option` of one. `None` and NaN are empty in CSV and a dash on a page.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell(Value);

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Undefined,
    Integer(i128),
    Float { value: f64, digits: usize },
    Text(String),
    Link { text: String, href: String },
    Slide { text: String, label: String },
}

/// An array of [`Cell`]s, from values of mixed types.
#[macro_export]
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::Cell::from($value)),*] };
}

impl Cell {
    /// Text that links to a file, by its path from the page.
    pub fn link(text: impl ToString, path: &str) -> Self {
        // With "./" in front, no name can pass for a scheme such as "javascript:".
        Self(Value::Link { text: text.to_string(), href: format!("./{path}") })
    }

    /// Text that, when clicked, moves the page's [`Slider`](crate::Slider) to the slide with this label.
    pub fn slide(text: impl ToString, label: impl ToString) -> Self {
        Self(Value::Slide { text: text.to_string(), label: label.to_string() })
    }

    pub(crate) fn is_numeric(&self) -> bool {
        matches!(self.0, Value::Integer(_) | Value::Float { .. })
    }

    pub(crate) fn csv(&self) -> String {
        match &self.0 {
            Value::Undefined => String::new(),
            Value::Integer(value) => value.to_string(),
            Value::Float { value, digits } => round_to_digits(*value, *digits).to_string(),
            Value::Text(text) | Value::Link { text, .. } | Value::Slide { text, .. } => escape_formula(text),
        }
    }
}

/// Spreadsheets run a field that starts like a formula. An apostrophe makes it text.
fn escape_formula(text: &str) -> String {
    let like_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if like_formula && !text.parse().is_ok_and(f64::is_finite) { format!("'{text}") } else { text.into() }
}

impl Render for Cell {
    fn render(&self) -> Markup {
        html! {
            @match &self.0 {
                Value::Undefined => "–",
                // Frame and layer numbers read better without a comma.
                Value::Integer(value) => @if value.abs() < 10_000 { (value) } @else { (group_digits(*value)) },
                Value::Float { value, .. } => (format_number(*value)),
                Value::Text(text) => (text),
                Value::Link { text, href } => a href=(href) { (text) },
                Value::Slide { text, label } => a href="#" data-slide=(label) { (text) },
            }
        }
    }
}

macro_rules! cells_from {
    ($($type:ty),* => $make:expr) => {
        $(impl From<$type> for Cell {
            fn from(value: $type) -> Self {
                Self($make(value))
            }
        })*
    };
}

fn float(value: f64, digits: usize) -> Value {
    if value.is_finite() { Value::Float { value, digits } } else { Value::Undefined }
}

cells_from!(u8, u16, u32, u64, usize, i32, i64, isize => |value| Value::Integer(value as i128));
cells_from!(f32 => |value| float(f64::from(value), 7));
cells_from!(f64 => |value| float(value, 10));
cells_from!(&str, &String, String, bool => |value| Value::Text(ToString::to_string(&value)));

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(Value::Undefined), Into::into)
    }
}
