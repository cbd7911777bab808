//! The GGUF tokenizer: builds a `tokenizer.json` from a GGUF file's metadata. This is the last
//! resort, when no `tokenizer.json` is embedded in the file or lies beside it.
//!
//! Such a file lists its tokens and merges, but only names its pre-tokenizer, which splits the text
//! before they apply. A wrong split gives no error, only a prompt that the model reads badly. So a
//! name that is not known here is rejected.

use std::collections::HashSet;

use candle_core::quantized::gguf_file::{Content, Value as GgufValue};
use serde_json::{Map, Value, json};

use super::vocabulary::is_marker;

// These are the token types that matter here, as GGUF numbers them.
const NORMAL_TOKEN: i32 = 1;
const USER_DEFINED_TOKEN: i32 = 4;

/// Returns the tokens that the file lists, in the order of their ids.
pub(super) fn listed_tokens(content: &Content) -> Option<Vec<&str>> {
    metadata_strings(content, "tokenizer.ggml.tokens")
}

/// Returns the file's tokenizer in the form of a `tokenizer.json`, or the reason why it cannot.
pub(super) fn to_tokenizer_json(content: &Content) -> Result<Value, String> {
    let model_name = metadata_string(content, "tokenizer.ggml.model").unwrap_or("unnamed");
    if model_name != "gpt2" {
        return Err(format!("its `{model_name}` tokenizer is not supported"));
    }

    let pre_name = metadata_string(content, "tokenizer.ggml.pre").unwrap_or("unnamed");
    let is_llama_3 = matches!(pre_name, "llama-bpe" | "llama3" | "smaug-bpe");
    let pre_tokenizers = match pre_name {
        "smollm" => [
            json!({"type": "Digits", "individual_digits": true}),
            byte_level(true),
        ],
        "qwen2" => [word_split(1), byte_level(false)],
        _ if is_llama_3 => [word_split(3), byte_level(false)],
        _ => return Err(format!("its `{pre_name}` pre-tokenizer is not supported")),
    };

    let incomplete = "it does not list its tokens, their types and their merges";
    let tokens = listed_tokens(content).ok_or(incomplete)?;
    let types = metadata_array(content, "tokenizer.ggml.token_type").ok_or(incomplete)?;
    let merges = metadata_strings(content, "tokenizer.ggml.merges").ok_or(incomplete)?;

    let mut vocabulary = Map::new();
    for (id, token) in tokens.iter().enumerate() {
        vocabulary.insert((*token).into(), id.into());
    }

    // The large values are assigned, because `json!` would copy them.
    let mut model = json!({"type": "BPE", "merges": merges, "ignore_merges": is_llama_3});
    model["vocab"] = vocabulary.into();
    let mut tokenizer = json!({
        "added_tokens": added_tokens(&tokens, types, &merges),
        "normalizer": (pre_name == "qwen2").then(|| json!({"type": "NFC"})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
        "decoder": byte_level(false),
    });
    tokenizer["model"] = model;
    Ok(tokenizer)
}

/// Returns an `added_tokens` entry for each token that is matched whole, and not built by merges.
fn added_tokens(tokens: &[&str], types: &[GgufValue], merges: &[&str]) -> Vec<Value> {
    let merged: HashSet<String> = merges.iter().map(|pair| pair.replace(' ', "")).collect();

    let mut added = Vec::new();
    for (id, &token) in tokens.iter().enumerate() {
        let mut token_type = types
            .get(id)
            .and_then(|token_type| token_type.to_i32().ok())
            .unwrap_or(NORMAL_TOKEN);
        // Some converters call a marker such as `<think>` normal, though no merge leads to it.
        if token_type == NORMAL_TOKEN && is_marker(token) && !merged.contains(token) {
            token_type = USER_DEFINED_TOKEN;
        }

        if token_type != NORMAL_TOKEN {
            added.push(json!({
                "id": id, "content": token, "special": token_type != USER_DEFINED_TOKEN,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            }));
        }
    }
    added
}

/// Returns the step that maps bytes to characters. With `use_regex`, it also splits as GPT-2 does.
fn byte_level(use_regex: bool) -> Value {
    json!({
        "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false,
        "use_regex": use_regex,
    })
}

/// Returns the step that splits text into contractions, words, runs of at most `max_digits` digits,
/// punctuation and white space.
fn word_split(max_digits: u8) -> Value {
    let alternatives = [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        &format!(r"\p{{N}}{{1,{max_digits}}}"),
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ];
    let pattern = alternatives.join("|");
    json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
}

fn metadata_string<'a>(content: &'a Content, key: &str) -> Option<&'a str> {
    Some(content.metadata.get(key)?.to_string().ok()?)
}

fn metadata_array<'a>(content: &'a Content, key: &str) -> Option<&'a [GgufValue]> {
    Some(content.metadata.get(key)?.to_vec().ok()?)
}

fn metadata_strings<'a>(content: &'a Content, key: &str) -> Option<Vec<&'a str>> {
    metadata_array(content, key)?
        .iter()
        .map(|item| Some(item.to_string().ok()?.as_str()))
        .collect()
}
