//! Splits a file name into constant text and numbers.

use std::ops::Range;

/// A file stem and its numbers.
#[derive(Debug)]
pub(crate) struct Name<'a> {
    pub stem: &'a str,
    /// The stem in lower case, with `#` for each number and any sign before it.
    pub template: String,
    pub fields: Vec<Field<'a>>,
}

/// One number in a name.
#[derive(Debug)]
pub(crate) struct Field<'a> {
    /// The bytes of the stem, without the dash.
    pub span: Range<usize>,
    pub integer: &'a str,
    /// The digits after a decimal point or comma; empty if there are none.
    pub fraction: &'a str,
    /// Whether a dash precedes it, as a hyphen or a minus sign.
    pub has_dash: bool,
}

impl<'a> Name<'a> {
    pub fn parse(stem: &'a str) -> Self {
        let (mut template, mut fields, mut position) = (String::new(), Vec::new(), 0);
        let digits_at = |start: usize| {
            let rest = stem.get(start..).unwrap_or_default();
            &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()]
        };
        let fraction_at =
            |mark: usize| if stem[mark..].starts_with(['.', ',']) { digits_at(mark + 1) } else { "" };
        loop {
            let start = stem[position..].find(|c: char| c.is_ascii_digit()).map(|offset| position + offset);
            let text = &stem[position..start.unwrap_or(stem.len())];
            template += &text.to_lowercase();
            let Some(start) = start else {
                return Self { stem, template: template.replace("-#", "#").replace("+#", "#"), fields };
            };
            let integer = digits_at(start);
            position = start + integer.len();
            let mut fraction = fraction_at(position);
            // Three or more dotted numbers are a date or a version.
            let follows_number = !fields.is_empty() && matches!(text, "." | ",");
            if fraction.is_empty() || follows_number || !fraction_at(position + 1 + fraction.len()).is_empty()
            {
                fraction = "";
            } else {
                position += 1 + fraction.len();
            }
            template.push('#');
            fields.push(Field { span: start..position, integer, fraction, has_dash: text.ends_with('-') });
        }
    }

    /// The magnitude of field `index`.
    pub fn value(&self, index: usize) -> f64 {
        self.stem[self.fields[index].span.clone()].replace(',', ".").parse().unwrap_or(f64::NAN)
    }

    /// The letters before field `index`, across one separator.
    pub fn word_before(&self, index: usize) -> &'a str {
        let text = &self.stem[..self.fields[index].span.start];
        let text = text.strip_suffix(['_', '-', ' ', '=']).unwrap_or(text);
        &text[text.trim_end_matches(char::is_alphabetic).len()..]
    }

    /// The letters after field `index` (across one separator if it is a decimal), unless they label the next number.
    pub fn word_after(&self, index: usize) -> &'a str {
        let text = &self.stem[self.fields[index].span.end..];
        let text =
            text.strip_prefix(['_', ' ']).filter(|_| !self.fields[index].fraction.is_empty()).unwrap_or(text);
        let rest = text.trim_start_matches(char::is_alphabetic);
        if rest.starts_with(|c: char| c.is_ascii_digit()) { "" } else { &text[..text.len() - rest.len()] }
    }

    /// Whether field `index` has a dash that cannot be a hyphen, because it follows no letter or digit.
    pub fn has_minus_sign(&self, index: usize) -> bool {
        let before_dash = self.stem[..self.fields[index].span.start].strip_suffix('-');
        before_dash.is_some_and(|text| text.is_empty() || text.ends_with(['_', ' ', '=', '(', '[']))
    }
}
