use serde::{Deserialize, Serialize};
use std::fmt;

/// Red, green and blue. It displays as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Colour(pub u8, pub u8, pub u8);

impl Colour {
    /// Alarms, anomalous pixels and pores.
    pub const RED: Self = Self(226, 52, 47);
    /// The first series of a chart, and OT anomalies beside CT pores.
    pub const BLUE: Self = Self(42, 115, 220);
    /// What is normal, or agrees.
    pub const GREEN: Self = Self(27, 158, 102);
    /// Orange.
    pub const ORANGE: Self = Self(240, 140, 26);
    /// Purple.
    pub const PURPLE: Self = Self(156, 89, 209);
    /// Cyan.
    pub const CYAN: Self = Self(23, 180, 204);
    /// Yellow.
    pub const YELLOW: Self = Self(240, 205, 40);
    /// Parts, and whatever stands in the background.
    pub const GREY: Self = Self(140, 148, 160);
    /// Missing data, on every page.
    pub const NOT_ASSESSED: Self = Self(190, 150, 70);

    /// The colour of series `index`. The colours repeat after seven.
    pub fn series(index: usize) -> Self {
        [Self::BLUE, Self::ORANGE, Self::GREEN, Self::RED, Self::PURPLE, Self::CYAN, Self::YELLOW][index % 7]
    }

    /// The colour of anomaly class `class`. Class 1 is red, as is the 255 of a two-class mask.
    pub fn class(class: u8) -> Self {
        let colours =
            [Self::RED, Self::CYAN, Self::YELLOW, Self::PURPLE, Self::GREEN, Self::ORANGE, Self::BLUE];
        if class == u8::MAX {
            Self::RED
        } else {
            colours[usize::from(class.saturating_sub(1)) % colours.len()]
        }
    }

    /// A lighter shade, for the members of a group behind their mean.
    #[must_use]
    pub fn paler(self) -> Self {
        self.blend(Self(255, 255, 255), 0.65)
    }

    pub(crate) fn blend(self, other: Self, fraction: f32) -> Self {
        let mix =
            |from: u8, to: u8| (f32::from(from) * (1.0 - fraction) + f32::from(to) * fraction).round() as u8;
        Self(mix(self.0, other.0), mix(self.1, other.1), mix(self.2, other.2))
    }

    pub(crate) fn channels(self) -> [u8; 3] {
        [self.0, self.1, self.2]
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }
}
