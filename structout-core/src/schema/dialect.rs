use serde::{Deserialize, Serialize};

use crate::shape::Pattern;

/// The subset of JSON Schema that a consumer takes. A constraint that a dialect lacks moves into the description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI's strict mode.
    OpenAi,
    /// OpenAI's strict mode on a fine-tuned model, which takes no constraints.
    OpenAiFineTuned,
    /// Anthropic's structured output and strict tools.
    Anthropic,
    /// Gemini's `responseJsonSchema`.
    Gemini,
    /// llama.cpp's grammar converter.
    LlamaCpp,
    /// The embedded model, which also enforces `quoted`.
    Local,
    /// JSON Schema 2020-12 of the plain serde form, with nothing lowered.
    Standard,
}

/// The largest integer that a float holds exactly.
pub(super) const EXACT_IN_FLOAT: i128 = (1 << 53) - 1;
/// llama.cpp refuses or ignores a longer repetition.
const LLAMA_CPP_REPEATS: u64 = 2000;
/// Anthropic refuses large ranges without saying how large.
const ANTHROPIC_REPEATS: u32 = 100;

impl Dialect {
    pub(super) const COUNT: usize = Self::Standard as usize + 1;

    pub(super) fn takes_float_bounds(self) -> bool {
        matches!(
            self,
            Self::OpenAi | Self::Gemini | Self::Local | Self::Standard
        )
    }

    pub(super) fn takes_int_bounds(self) -> bool {
        self == Self::LlamaCpp || self.takes_float_bounds()
    }

    /// The largest number that a keyword may hold.
    pub(super) fn largest_number(self) -> Option<i128> {
        match self {
            Self::Local | Self::Standard => None,
            Self::LlamaCpp => Some(i128::from(i64::MAX) - 1),
            _ => Some(EXACT_IN_FLOAT),
        }
    }

    pub(super) fn takes_text_length(self, length: u64) -> bool {
        match self {
            Self::LlamaCpp => length < LLAMA_CPP_REPEATS,
            _ => matches!(self, Self::OpenAi | Self::Local | Self::Standard),
        }
    }

    pub(super) fn takes_item_count(self, count: u64, is_minimum: bool) -> bool {
        match self {
            Self::OpenAiFineTuned => false,
            // Gemini unrolls counts into a grammar, under an unstated budget that a request's schemas share.
            Self::Anthropic | Self::Gemini => is_minimum && count <= 1,
            Self::LlamaCpp => count < LLAMA_CPP_REPEATS,
            _ => true,
        }
    }

    pub(super) fn takes_format(self, format: &str) -> bool {
        let dated = matches!(format, "date-time" | "date" | "time");
        match self {
            Self::OpenAi | Self::Local => format != "uri",
            Self::OpenAiFineTuned => false,
            Self::Gemini => dated,
            Self::LlamaCpp => dated || format == "uuid",
            Self::Anthropic | Self::Standard => true,
        }
    }

    pub(super) fn takes_pattern(self, pattern: &Pattern) -> bool {
        let traits = &pattern.traits;
        !traits.rust_only
            && match self {
                Self::OpenAi | Self::Standard => true,
                Self::OpenAiFineTuned | Self::Gemini => false,
                Self::Local => !traits.word_boundary,
                Self::Anthropic => !traits.word_boundary && traits.repeats <= ANTHROPIC_REPEATS,
                Self::LlamaCpp => {
                    traits.anchored
                        && !traits.word_boundary
                        && !traits.shorthand
                        && u64::from(traits.repeats) < LLAMA_CPP_REPEATS
                }
            }
    }

    pub(super) fn takes_option(self, option: &str) -> bool {
        !(matches!(self, Self::OpenAi | Self::OpenAiFineTuned) && option.contains(['"', '\n']))
    }
}
