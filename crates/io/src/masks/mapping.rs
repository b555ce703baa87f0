//! The purpose of a set of masks, and an explicit mapping from their values to classes.

use super::UNLABELLED;
use super::image::Rgb16;
use crate::parse_error;
use meltwatch_core::{Error, Result};
use std::ops::RangeInclusive;
use std::str::FromStr;

/// What a set of masks marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MaskRole {
    /// Classes to train on. Unmarked pixels are class 0, normal.
    Labels,
    /// Strokes to train on. A stored 0 is [`UNLABELLED`], 1 is class 0, 2 is class 1, and so on.
    SparseLabels,
    /// Anomalies in layers. Every class above 0 is read as 1.
    Anomalies,
    /// Pores in a scan. Every class above 0 is read as 1.
    Pores,
    /// The parts as designed. Every class above 0 is read as 1.
    Nominal,
}

impl MaskRole {
    pub(super) fn is_binary(self) -> bool {
        !matches!(self, Self::Labels | Self::SparseLabels)
    }

    /// The prefix that restricts a [`MaskMapping`] to this role.
    pub(super) fn scope(self) -> &'static str {
        match self {
            Self::Labels | Self::SparseLabels | Self::Anomalies => "masks",
            Self::Pores => "pore-mask",
            Self::Nominal => "nominal",
        }
    }
}

/// The class of each value in a mask, parsed from comma-separated rules such as `1=0,2=1,255=ignore`.
///
/// A rule's left side is a number (a grey value or a palette index), an inclusive range `1..63`, a colour
/// `#ff0000`, or `*`. Its right side is a class number or `ignore`. The first rule that matches applies, and a
/// value that matches none is an error. The prefix `masks:`, `pore-mask:` or `nominal:` restricts the mapping to
/// that input.
#[derive(Clone, Debug, PartialEq)]
pub struct MaskMapping {
    scope: Option<&'static str>,
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq)]
struct Rule {
    text: String,
    pattern: Pattern,
    label: u8,
}

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    Numbers(RangeInclusive<f32>),
    Colour(Rgb16),
    Any,
}

impl MaskMapping {
    /// The first of `mappings` that is restricted to `role`, or else the first that is unrestricted.
    pub(super) fn select(mappings: &[Self], role: MaskRole) -> Option<&Self> {
        [Some(role.scope()), None]
            .into_iter()
            .find_map(|scope| mappings.iter().find(|mapping| mapping.scope == scope))
    }

    /// The label of a pixel that has this `number`, this `colour`, or both.
    pub(super) fn find_label(&self, number: Option<f32>, colour: Option<Rgb16>) -> Option<u8> {
        let matches = |rule: &&Rule| match &rule.pattern {
            Pattern::Numbers(range) => number.is_some_and(|number| range.contains(&number)),
            Pattern::Colour(expected) => colour == Some(*expected),
            Pattern::Any => number.is_none_or(|number| !number.is_nan()),
        };
        self.rules.iter().find(matches).map(|rule| rule.label)
    }

    /// The left sides of the rules that give `label`.
    pub(super) fn describe(&self, label: u8) -> String {
        let texts = self.rules.iter().filter(|rule| rule.label == label).map(|rule| rule.text.as_str());
        texts.collect::<Vec<_>>().join(" or ")
    }
}

impl FromStr for MaskMapping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let scopes = [MaskRole::Labels, MaskRole::Pores, MaskRole::Nominal].map(MaskRole::scope);
        let scoped = scopes
            .into_iter()
            .find_map(|scope| Some((Some(scope), text.strip_prefix(scope)?.strip_prefix(':')?)));
        let (scope, rules) = scoped.unwrap_or((None, text));
        let expected = "rules such as 0=0, 1..63=1, #ff0000=2, *=1 or 255=ignore, separated by commas";
        let parse = |rule| parse_rule(rule).ok_or_else(|| parse_error("mask_values", rule, expected));
        Ok(Self { scope, rules: rules.split(',').map(parse).collect::<Result<_>>()? })
    }
}

fn parse_rule(rule: &str) -> Option<Rule> {
    let (text, class) = rule.split_once('=').map(|(text, class)| (text.trim(), class.trim()))?;
    let label = if class == "ignore" {
        UNLABELLED
    } else {
        class.parse().ok().filter(|&label| label != UNLABELLED)?
    };
    let pattern = if text == "*" {
        Pattern::Any
    } else if let Some(hex) = text.strip_prefix('#').filter(|hex| hex.len() == 6) {
        let [_, channels @ ..] = u32::from_str_radix(hex, 16).ok()?.to_be_bytes();
        Pattern::Colour(channels.map(u16::from))
    } else {
        let (min, max) = text.split_once("..").unwrap_or((text, text));
        Pattern::Numbers(Some(min.parse().ok()?..=max.parse().ok()?).filter(|range| !range.is_empty())?)
    };
    Some(Rule { text: text.into(), pattern, label })
}
