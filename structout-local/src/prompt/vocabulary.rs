//! The tokenizer, with escaping that lets control tokens come only from the chat template, and
//! never from the text that it is filled with.
//!
//! There are two kinds of control token. A *special* token, such as `<|im_end|>`, is never part of
//! a reply's text. A *marker*, such as `<tool_call>` or `<think>`, may be.

use std::cmp::Reverse;
use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use regex::Regex;
use serde_json::Value;
use structout_core::model::Failure;
use tokenizers::Tokenizer;

use super::gguf_tokenizer;
use crate::error::OrFailure;
use crate::loading::checkpoint;

// These are the GGUF metadata keys of a whole `tokenizer.json`, and of the ids of the beginning-
// and end-of-sequence tokens.
pub(crate) const TOKENIZER_JSON_KEY: &str = "tokenizer.huggingface.json";
pub(crate) const BOS_KEY: &str = "tokenizer.ggml.bos_token_id";
pub(crate) const EOS_KEY: &str = "tokenizer.ggml.eos_token_id";

/// The escape character, which Unicode reserves for a program's internal use. It goes before the
/// text of a control token that is to stay plain text, and before itself.
const ESCAPE: &str = "\u{FDD0}";

/// The commands, such as `/think`, that some templates find in messages, delete and act on, even
/// inside `/thinkpad`. An [`ESCAPE`] after the slash hides a command, and tokenizing drops the
/// escape.
const TEMPLATE_COMMANDS: [&str; 3] = ["think", "no_think", "system_override"];

/// The start of the made-up tokens with which converters pad a GGUF file's list.
const PADDING_PREFIX: &str = "<dummy";

/// A model's tokenizer, and what is known of its control tokens.
pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    /// The bytes of each token, in the form from which llguidance computes token masks.
    trie: TokTrie,
    /// Matches the text of any control token, or [`ESCAPE`].
    control_tokens: Regex,
    /// Matches the text of any special token, or [`ESCAPE`].
    special_tokens: Regex,
    /// The text of the beginning-of-sequence token, for templates. It is empty if there is none.
    pub(super) bos_token: String,
    /// The text of the end-of-sequence token, for templates.
    pub(super) eos_token: String,
}

impl Vocabulary {
    /// Loads the tokenizer of the GGUF `file`, whose model has embeddings for `vocab_size` tokens.
    pub(crate) fn load(content: &Content, file: &Path, vocab_size: usize) -> Result<Self, Failure> {
        let context = format!("cannot read the tokenizer of {}", file.display());
        let invalid = |reason: &str| Failure::config(format!("{context}: {reason}"));

        let mut json = tokenizer_json(content, file, &context)?;
        if !base_vocabulary_fits(&json, vocab_size) {
            return Err(invalid("it has tokens that the model lacks"));
        }
        drop_added_tokens_past(&mut json, vocab_size);
        let token_bytes = llguidance::token_bytes_from_tokenizer_json(&json).or_config(&context)?;

        // Markers are flagged as special too, so that the tokenizer does not match them in plain
        // text. `special_tokens` is built before that, so it has no markers.
        let special_tokens = special_tokens_regex(&json).or_config(&context)?;
        flag_markers_as_special(&mut json);
        let control_tokens = special_tokens_regex(&json).or_config(&context)?;

        let tokenizer = build_tokenizer(&json, &context)?;
        if let Some(listed) = gguf_tokenizer::listed_tokens(content)
            && !matches_listed_tokens(&tokenizer, &listed)
        {
            return Err(invalid("the tokenizer.json beside it is another model's"));
        }

        let token_id = |key: &str| metadata_token_id(content, key, token_bytes.len());
        let eos = token_id(EOS_KEY).ok_or_else(|| invalid("it names no end-of-sequence token"))?;
        let bos_token = token_id(BOS_KEY).and_then(|bos| tokenizer.id_to_token(bos));

        Ok(Self {
            trie: TokTrie::from(&TokRxInfo::new(token_bytes.len() as u32, eos), &token_bytes),
            control_tokens,
            special_tokens,
            bos_token: bos_token.unwrap_or_default(),
            eos_token: tokenizer.id_to_token(eos).unwrap_or_default(),
            tokenizer,
        })
    }

    /// Makes the special token that `text` starts with, if any, end a reply as the EOS token does.
    pub(super) fn add_stop_token(&mut self, text: &str) {
        let eos = self.trie.eos_token();
        if let Some(special) = self.special_tokens.find(text)
            && special.start() == 0
            && let Some(id) = self.tokenizer.token_to_id(special.as_str())
            && id != eos
        {
            self.trie = self.trie.with_eos_tokens(&[eos, id]);
        }
    }

    /// Returns the part of `text` before its first special token.
    pub(super) fn before_special_token<'a>(&self, text: &'a str) -> &'a str {
        self.special_tokens.split(text).next().unwrap_or(text)
    }

    pub(super) fn is_control_token(&self, text: &str) -> bool {
        self.control_tokens
            .find(text)
            .is_some_and(|control| control.len() == text.len())
    }

    /// Escapes `text`, so that the template and [`Self::encode_prompt`] read it all as plain text.
    pub(super) fn escape(&self, text: &str) -> String {
        let mut escaped = escape_matches(&self.control_tokens, text);
        for command in TEMPLATE_COMMANDS {
            escaped = escaped.replace(&format!("/{command}"), &format!("/{ESCAPE}{command}"));
        }
        escaped
    }

    /// Tokenizes a rendered prompt. The text of a control token becomes that token, unless it has
    /// been escaped.
    pub(crate) fn encode_prompt(&self, prompt: &str) -> Result<Vec<u32>, Failure> {
        let mut tokens = Vec::new();
        let mut plain_text = String::new();
        let mut position = 0;
        let mut after_escape = false;

        for control in self.control_tokens.find_iter(prompt) {
            let is_escaped = after_escape && control.start() == position;
            plain_text.push_str(&prompt[position..control.start()]);
            position = control.end();
            after_escape = !is_escaped && control.as_str() == ESCAPE;

            if is_escaped {
                plain_text.push_str(control.as_str());
            } else if !after_escape {
                tokens.extend(self.encode_plain_text(&std::mem::take(&mut plain_text))?);
                tokens.extend(self.tokenizer.token_to_id(control.as_str()));
            }
        }

        plain_text.push_str(&prompt[position..]);
        tokens.extend(self.encode_plain_text(&plain_text)?);
        Ok(tokens)
    }

    fn encode_plain_text(&self, text: &str) -> Result<Vec<u32>, Failure> {
        let encoding = self
            .tokenizer
            .encode_fast(text, false)
            .or_config("cannot tokenize the prompt")?;
        Ok(encoding.get_ids().to_vec())
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// Tokenizes text that the grammar forces. That must come out byte for byte, so the longest
    /// matching tokens are taken where the tokenizer would add a space or normalize.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode = |text: &str| {
            self.encode_prompt(&escape_matches(&self.special_tokens, text))
                .unwrap_or_default()
        };
        let tokens = self.trie.tokenize_with_greedy_fallback(bytes, encode);

        let decoded = tokens.iter().flat_map(|token| self.trie.token(*token));
        if decoded.eq(bytes) {
            tokens
        } else {
            self.trie.greedy_tokenize(bytes)
        }
    }
}

/// Returns the model's `tokenizer.json`: from inside the GGUF file, from beside it, or built from
/// the file's own lists.
fn tokenizer_json(content: &Content, file: &Path, context: &str) -> Result<Value, Failure> {
    if let Some(embedded) = content.metadata.get(TOKENIZER_JSON_KEY) {
        let text = embedded.to_string().or_storage(context)?;
        return serde_json::from_str(text).or_storage(context);
    }

    let beside = file.with_file_name(checkpoint::TOKENIZER_FILE);
    if beside.is_file() {
        return checkpoint::read_json(&beside);
    }

    gguf_tokenizer::to_tokenizer_json(content).or_config(format_args!(
        "{} needs the model's tokenizer.json beside it",
        file.display()
    ))
}

/// Returns the tokenizer that `json` describes, set to neither pad nor truncate, and to read
/// control tokens as plain text.
fn build_tokenizer(json: &Value, context: &str) -> Result<Tokenizer, Failure> {
    let mut tokenizer = Tokenizer::from_bytes(json.to_string()).or_config(context)?;
    tokenizer
        .with_padding(None)
        .with_truncation(None)
        .or_config(context)?;

    // Despite its name, this makes the tokenizer read control tokens as plain text.
    tokenizer.set_encode_special_tokens(true);
    Ok(tokenizer)
}

/// Returns the token id that the GGUF metadata has under `key`, if it is below `token_count`.
fn metadata_token_id(content: &Content, key: &str, token_count: usize) -> Option<u32> {
    let id = content.metadata.get(key)?.to_u32().ok()?;
    ((id as usize) < token_count).then_some(id)
}

/// Returns true if the model has an embedding for every token but the added ones.
fn base_vocabulary_fits(json: &Value, vocab_size: usize) -> bool {
    let vocab = json["model"]["vocab"].as_object();
    vocab.is_some_and(|vocab| vocab.values().all(|id| has_embedding(id, vocab_size)))
}

/// Removes the added tokens that the model has no embedding for, which makes them plain text. Some
/// models never learnt one, such as the padding token.
fn drop_added_tokens_past(json: &mut Value, vocab_size: usize) {
    if let Some(added) = json["added_tokens"].as_array_mut() {
        added.retain(|token| has_embedding(&token["id"], vocab_size));
    }
}

fn has_embedding(id: &Value, vocab_size: usize) -> bool {
    id.as_u64().is_some_and(|id| id < vocab_size as u64)
}

/// Returns true if a token's text is in angle brackets, as a marker's is.
pub(super) fn is_marker(token: &str) -> bool {
    token.starts_with('<') && token.ends_with('>')
}

fn flag_markers_as_special(json: &mut Value) {
    for token in json["added_tokens"].as_array_mut().into_iter().flatten() {
        if token["content"].as_str().is_some_and(is_marker) {
            token["special"] = true.into();
        }
    }
}

/// Returns a regex for [`ESCAPE`] and the tokens that `json` flags as special, longest first.
fn special_tokens_regex(json: &Value) -> Result<Regex, regex::Error> {
    let mut texts = vec![ESCAPE];
    for token in json["added_tokens"].as_array().into_iter().flatten() {
        let text = token["content"].as_str().unwrap_or_default();
        if token["special"] == true && !text.is_empty() {
            texts.push(text);
        }
    }

    texts.sort_by_key(|text| Reverse(text.len()));
    let alternatives: Vec<String> = texts.into_iter().map(regex::escape).collect();
    Regex::new(&alternatives.join("|"))
}

/// Returns true if `tokenizer` belongs to the GGUF file that has the `listed` tokens.
///
/// Converters pad the list and rewrite a few tokens, so it is enough that nine in ten agree. But
/// related models differ only in their markers, so all of those have to agree.
fn matches_listed_tokens(tokenizer: &Tokenizer, listed: &[&str]) -> bool {
    let mut differing = 0;
    for (id, token) in (0..).zip(listed) {
        if tokenizer.token_to_id(token) != Some(id) {
            if is_marker(token) && !token.starts_with(PADDING_PREFIX) {
                return false;
            }
            differing += 1;
        }
    }
    differing * 10 <= listed.len()
}

/// Puts an [`ESCAPE`] before each match of `tokens` in `text`.
fn escape_matches(tokens: &Regex, text: &str) -> String {
    tokens
        .replace_all(text, format!("{ESCAPE}$0").as_str())
        .into_owned()
}
