//! The dialects of JSON Schema, and which keywords each one accepts.

use serde::{Deserialize, Serialize};

use crate::shape::Pattern;

/// The subset of JSON Schema that a provider accepts. A constraint that a dialect lacks moves into
/// the description.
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
    /// JSON Schema 2020-12 of the JSON that serde writes, with nothing rewritten for a strict mode.
    Standard,
}

/// JavaScript's `Number.MAX_SAFE_INTEGER`. An `f64` holds every integer up to it exactly.
pub(super) const MAX_SAFE_INTEGER: i128 = (1 << 53) - 1;
/// The repetition count from which llama.cpp rejects or ignores a repetition.
const LLAMA_CPP_REPEAT_LIMIT: u64 = 2000;
/// The maximum repetition count in a pattern for Anthropic, which rejects large ranges without
/// saying how large.
const MAX_ANTHROPIC_REPEATS: u32 = 100;

impl Dialect {
    /// The number of dialects, for arrays that are indexed by dialect.
    pub(super) const COUNT: usize = Self::Standard as usize + 1;

    /// Returns true if a float may have `minimum` and `maximum`.
    pub(super) fn takes_float_bounds(self) -> bool {
        matches!(
            self,
            Self::OpenAi | Self::Gemini | Self::Local | Self::Standard
        )
    }

    /// Returns true if an integer may have `minimum` and `maximum`.
    pub(super) fn takes_int_bounds(self) -> bool {
        self == Self::LlamaCpp || self.takes_float_bounds()
    }

    /// Returns the maximum magnitude of a number in a keyword, if the dialect has one.
    pub(super) fn max_number(self) -> Option<i128> {
        match self {
            Self::Local | Self::Standard => None,
            // llama.cpp reads an integer's bounds as `i64`.
            Self::LlamaCpp => Some(i128::from(i64::MAX) - 1),
            // OpenAI rejects a tool schema with bounds as large as a 64-bit integer's.
            _ => Some(MAX_SAFE_INTEGER),
        }
    }

    /// Returns true if `minLength` or `maxLength` may have this value.
    pub(super) fn takes_text_length(self, length: u64) -> bool {
        match self {
            Self::LlamaCpp => length < LLAMA_CPP_REPEAT_LIMIT,
            _ => matches!(self, Self::OpenAi | Self::Local | Self::Standard),
        }
    }

    /// Returns true if `minItems` (with `is_minimum`) or `maxItems` (without) may have this value.
    pub(super) fn takes_item_count(self, count: u64, is_minimum: bool) -> bool {
        match self {
            Self::OpenAiFineTuned => false,
            // Gemini unrolls counts into a grammar, under an unstated budget that a request's
            // schemas share.
            Self::Anthropic | Self::Gemini => is_minimum && count <= 1,
            Self::LlamaCpp => count < LLAMA_CPP_REPEAT_LIMIT,
            _ => true,
        }
    }

    /// Returns true if `format` may have this value.
    pub(super) fn takes_format(self, format: &str) -> bool {
        let is_date_or_time = matches!(format, "date-time" | "date" | "time");
        match self {
            Self::OpenAi | Self::Local => format != "uri",
            Self::OpenAiFineTuned => false,
            Self::Gemini => is_date_or_time,
            Self::LlamaCpp => is_date_or_time || format == "uuid",
            Self::Anthropic | Self::Standard => true,
        }
    }

    /// Returns true if the dialect supports everything that the pattern uses.
    pub(super) fn takes_pattern(self, pattern: &Pattern) -> bool {
        let features = &pattern.features;
        !features.rust_only
            && match self {
                Self::OpenAi | Self::Standard => true,
                Self::OpenAiFineTuned | Self::Gemini => false,
                Self::Local => !features.word_boundary,
                Self::Anthropic => {
                    !features.word_boundary && features.repeats <= MAX_ANTHROPIC_REPEATS
                }
                Self::LlamaCpp => {
                    features.anchored
                        && !features.word_boundary
                        && !features.whitespace_class
                        && u64::from(features.repeats) < LLAMA_CPP_REPEAT_LIMIT
                }
            }
    }

    /// Returns true if this string may be a value of `enum`.
    pub(super) fn takes_option(self, option: &str) -> bool {
        // OpenAI is reported to reject a value with a double quote or a line break.
        !(matches!(self, Self::OpenAi | Self::OpenAiFineTuned) && option.contains(['"', '\n']))
    }
}
