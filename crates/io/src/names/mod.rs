//! The channels, sequence numbers, heights and times that file names state.

mod column;
mod datetime;
mod eos;
mod series;
mod template;

pub(crate) use eos::EosName;
pub(crate) use series::{Numbering, Series, find_two_series};
pub(crate) use template::Name;

/// The channels that EOS OT exports for each layer.
pub(crate) const CHANNELS: [&str; 2] = ["Int", "Max"];

/// Whether `stem` contains `word`, in any case, not as part of a longer word or number.
pub(crate) fn has_word(stem: &str, word: &str) -> bool {
    let (stem, word) = (stem.to_lowercase(), word.to_lowercase());
    let is_joined = |outer: Option<char>, inner: Option<char>| {
        outer
            .zip(inner)
            .is_some_and(|(a, b)| a.is_alphabetic() && b.is_alphabetic() || a.is_numeric() && b.is_numeric())
    };
    stem.match_indices(&word).any(|(start, _)| {
        !is_joined(stem[..start].chars().next_back(), word.chars().next())
            && !is_joined(stem[start + word.len()..].chars().next(), word.chars().next_back())
    })
}

/// Whether `stem` contains the word `selector` or, if that has a `#` for each number, equals it.
pub(crate) fn matches_selector(stem: &str, selector: &str) -> bool {
    has_word(stem, selector)
        || selector.contains('#') && Name::parse(stem).template == Name::parse(selector).template
}

pub(crate) fn find_channel(stem: &str) -> Option<&'static str> {
    CHANNELS.into_iter().find(|channel| has_word(stem, channel))
}

#[cfg(test)]
mod tests;
