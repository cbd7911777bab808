//! The levels of reasoning that a model can be asked for.

use serde::{Deserialize, Serialize};

/// How much a model reasons before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[doc(alias = "reasoning_effort", alias = "thinking")]
pub enum Effort {
    /// The model does not reason.
    Off,
    /// The model reasons a little, and the token cap grows by 2,048.
    Low,
    /// The model reasons moderately, and the token cap grows by 8,192.
    Medium,
    /// The model reasons at length, and the token cap grows by 16,384.
    High,
    /// The model reasons at the highest level that the provider's models commonly take, and the
    /// token cap grows by 32,768.
    Max,
}

impl Effort {
    /// Every effort, from the lowest to the highest.
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];

    /// Returns the number of tokens to add to a token cap, since reasoning counts toward that cap.
    #[doc(hidden)]
    pub fn tokens(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Low => 2_048,
            Self::Medium => 8_192,
            Self::High => 16_384,
            Self::Max => 32_768,
        }
    }

    /// Returns the closest of the `offered` efforts, or the higher of two that are equally close. A
    /// request for some reasoning is never rounded to `Off`.
    #[doc(hidden)]
    pub fn nearest(self, offered: &[Self]) -> Option<Self> {
        let fitting = offered
            .iter()
            .copied()
            .filter(|effort| *effort != Self::Off || self == Self::Off);
        fitting.min_by_key(|effort| ((*effort as u8).abs_diff(self as u8), *effort < self))
    }
}
