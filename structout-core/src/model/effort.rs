use serde::{Deserialize, Serialize};

/// How much a model reasons before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effort {
    /// Not at all.
    Off,
    /// A little, with 2,048 more tokens in the cap.
    Low,
    /// With 8,192 more.
    Medium,
    /// With 16,384 more.
    High,
    /// The most that the provider's models commonly take, with 32,768 more.
    Max,
}

impl Effort {
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [Self::Off, Self::Low, Self::Medium, Self::High, Self::Max];

    /// Reasoning counts toward a token cap, so the cap grows by this.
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

    /// The closest of the `offered` efforts, or the higher of two. Some reasoning is never rounded to none.
    #[doc(hidden)]
    pub fn nearest(self, offered: &[Self]) -> Option<Self> {
        let fitting = offered
            .iter()
            .copied()
            .filter(|effort| *effort != Self::Off || self == Self::Off);
        fitting.min_by_key(|effort| ((*effort as u8).abs_diff(self as u8), *effort < self))
    }
}
