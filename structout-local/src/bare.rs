//! The tokenizer of a GGUF file that has no `tokenizer.json` in it or beside it.
//!
//! Such a file lists its tokens and merges, but only names the way that text is split before they apply. A wrong split
//! gives a prompt that the model reads badly and no error, so a name that is not known here is refused.

use std::collections::HashSet;

use candle_core::quantized::gguf_file::Content;
use serde_json::{Map, Value, json};

use super::vocabulary::is_marker;

const TOKENS: &str = "tokenizer.ggml.tokens";
/// Kinds of tokens, as GGUF numbers them.
const NORMAL: i32 = 1;
const USER_DEFINED: i32 = 4;

fn text<'a>(content: &'a Content, key: &str) -> Option<&'a str> {
    Some(content.metadata.get(key)?.to_string().ok()?)
}

fn texts<'a>(content: &'a Content, key: &str) -> Option<Vec<&'a str>> {
    content
        .metadata
        .get(key)?
        .to_vec()
        .ok()?
        .iter()
        .map(|item| Some(item.to_string().ok()?.as_str()))
        .collect()
}

/// The tokens that the file lists, in the order of their ids.
pub(super) fn tokens(content: &Content) -> Option<Vec<&str>> {
    texts(content, TOKENS)
}

/// The tokenizer in the form of a `tokenizer.json`, or why there is none.
pub(super) fn tokenizer(content: &Content) -> Result<Value, String> {
    let kind = text(content, "tokenizer.ggml.model").unwrap_or("unnamed");
    if kind != "gpt2" {
        return Err(format!("its `{kind}` tokenizer is not supported"));
    }
    let bytes = |splits: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits});
    let split = text(content, "tokenizer.ggml.pre").unwrap_or("unnamed");
    let is_llama_3 = matches!(split, "llama-bpe" | "llama3" | "smaug-bpe");
    let steps = match split {
        "smollm" => [
            json!({"type": "Digits", "individual_digits": true}),
            bytes(true),
        ],
        "qwen2" => [words(1), bytes(false)],
        _ if is_llama_3 => [words(3), bytes(false)],
        _ => return Err(format!("its `{split}` pre-tokenizer is not supported")),
    };

    let kinds = content
        .metadata
        .get("tokenizer.ggml.token_type")
        .and_then(|kinds| kinds.to_vec().ok());
    let (Some(tokens), Some(kinds), Some(merges)) = (
        tokens(content),
        kinds,
        texts(content, "tokenizer.ggml.merges"),
    ) else {
        return Err("it does not list its tokens, their types and their merges".into());
    };
    let merged: HashSet<String> = merges.iter().map(|pair| pair.replace(' ', "")).collect();
    let mut vocabulary = Map::new();
    let mut added = Vec::new();
    for (id, token) in tokens.into_iter().enumerate() {
        vocabulary.insert(token.into(), id.into());
        let mut kind = kinds
            .get(id)
            .and_then(|kind| kind.to_i32().ok())
            .unwrap_or(NORMAL);
        // Some converters call a marker such as `<think>` normal, though no merge leads to it.
        if kind == NORMAL && is_marker(token) && !merged.contains(token) {
            kind = USER_DEFINED;
        }
        if kind != NORMAL {
            added.push(json!({
                "id": id, "content": token, "special": kind != USER_DEFINED,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            }));
        }
    }
    let mut model = json!({"type": "BPE", "merges": merges, "ignore_merges": is_llama_3});
    model["vocab"] = vocabulary.into();
    let mut tokenizer = json!({
        "added_tokens": added,
        "normalizer": (split == "qwen2").then(|| json!({"type": "NFC"})),
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": bytes(false),
    });
    tokenizer["model"] = model;
    Ok(tokenizer)
}

/// Splits text into contractions, words, runs of at most `digits` digits, punctuation and white space.
fn words(digits: u8) -> Value {
    let pattern = format!(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,{digits}}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    );
    json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
}
