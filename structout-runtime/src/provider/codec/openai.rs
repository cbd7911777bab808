//! What OpenAI's two wire formats, Responses and Chat Completions, have in common.

use structout_core::json::Json;

use crate::model::{Media, MediaSource, Usage};
use crate::provider::unknown_variant;

/// Returns the attachment's address, or its content as a `data:` URL.
pub(super) fn media_url(media: &Media) -> String {
    match media.source() {
        MediaSource::Base64(data) => format!("data:{};base64,{data}", media.mime_type()),
        MediaSource::Url(url) => url.clone(),
        _ => unknown_variant(),
    }
}

/// The names of the members of `usage` in which the two formats differ.
pub(super) struct UsageKeys {
    pub(super) input: &'static str,
    pub(super) output: &'static str,
    pub(super) input_details: &'static str,
    pub(super) output_details: &'static str,
}

/// Reads the token counts of either format.
pub(super) fn openai_usage(usage: &Json<'_>, keys: &UsageKeys) -> Usage {
    let input_tokens = usage.count(keys.input);
    let stated_output = usage.count(keys.output);
    // On Gemini's compatible endpoint, thinking shows only in the total.
    let unstated_output = if usage.number(keys.input).is_some() {
        let stated = input_tokens.saturating_add(stated_output);
        usage.count("total_tokens").saturating_sub(stated)
    } else {
        0
    };

    let input_details = usage.get_or_null(keys.input_details);
    let output_details = usage.get_or_null(keys.output_details);
    let mut tokens = Usage::new(input_tokens, stated_output + unstated_output);
    // Mistral gives its cached tokens as `num_cached_tokens`.
    tokens.cached_tokens = input_details
        .count("cached_tokens")
        .max(usage.count("num_cached_tokens"));
    tokens.cache_write_tokens = input_details.count("cache_write_tokens");
    tokens.reasoning_tokens = output_details
        .count("reasoning_tokens")
        .max(unstated_output);
    tokens
}
