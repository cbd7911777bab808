//! Text to tokens and back. Control tokens come only from the chat template, never from what it is filled with.

use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use regex::Regex;
use serde_json::Value;
use structout_core::model::Failure;
use tokenizers::Tokenizer;

use super::explain::Explain;
use super::{bare, checkpoint};

pub(super) const JSON: &str = "tokenizer.huggingface.json";
pub(super) const BOS: &str = "tokenizer.ggml.bos_token_id";
pub(super) const EOS: &str = "tokenizer.ggml.eos_token_id";

/// Goes before a control token's spelling that is to stay text, and before itself. Unicode reserves it for a
/// program's internal use.
const ESCAPE: &str = "\u{FDD0}";

/// Templates look for these in a turn's text, delete them and act on them, even in `/thinkpad`. An [`ESCAPE`] within
/// hides one from them, and is dropped later.
const SWITCHES: [&str; 3] = ["think", "no_think", "system_override"];

pub(super) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    /// Matches a control token's spelling, or [`ESCAPE`].
    controls: Regex,
    /// The same, without the markers that a reply may hold, such as `<tool_call>`.
    specials: Regex,
    pub(super) bos: String,
    pub(super) eos: String,
}

impl Vocabulary {
    /// The model knows `size` tokens.
    pub(super) fn load(content: &Content, file: &Path, size: usize) -> Result<Self, Failure> {
        let problem = format!("cannot read the tokenizer of {}", file.display());
        let mut json = description(content, file, &problem)?;
        let is_known = |id: &Value| id.as_u64().is_some_and(|id| id < size as u64);
        if !json["model"]["vocab"]
            .as_object()
            .is_some_and(|tokens| tokens.values().all(is_known))
        {
            return Err(Failure::config(format!(
                "{problem}: it has tokens that the model lacks"
            )));
        }
        // Some models never learnt an added token, such as one for padding. Its spelling is then plain text.
        if let Some(added) = json["added_tokens"].as_array_mut() {
            added.retain(|token| is_known(&token["id"]));
        }
        let bytes = llguidance::token_bytes_from_tokenizer_json(&json).explain(&problem)?;
        let mut controls = vec![ESCAPE.to_owned()];
        let mut specials = controls.clone();
        for token in json["added_tokens"].as_array_mut().into_iter().flatten() {
            let spelling = token["content"].as_str().unwrap_or_default().to_owned();
            if token["special"] == true {
                specials.push(spelling.clone());
            }
            if token["special"] == true || is_marker(&spelling) {
                token["special"] = true.into();
                controls.push(spelling);
            }
        }
        let mut tokenizer = Tokenizer::from_bytes(json.to_string()).explain(&problem)?;
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .explain(&problem)?;
        // Despite its name, this makes the tokenizer read control tokens as plain text.
        tokenizer.set_encode_special_tokens(true);
        if bare::tokens(content).is_some_and(|listed| !agrees(&tokenizer, &listed)) {
            return Err(Failure::config(format!(
                "{problem}: the tokenizer.json beside it is another model's"
            )));
        }

        let id = |key: &str| {
            content
                .metadata
                .get(key)?
                .to_u32()
                .ok()
                .filter(|id| (*id as usize) < bytes.len())
        };
        let eos = id(EOS).ok_or_else(|| {
            Failure::config(format!("{problem}: it names no end-of-sequence token"))
        })?;
        Ok(Self {
            trie: TokTrie::from(&TokRxInfo::new(bytes.len() as u32, eos), &bytes),
            controls: any_of(controls).explain(&problem)?,
            specials: any_of(specials).explain(&problem)?,
            bos: id(BOS)
                .and_then(|bos| tokenizer.id_to_token(bos))
                .unwrap_or_default(),
            eos: tokenizer.id_to_token(eos).unwrap_or_default(),
            tokenizer,
        })
    }

    /// Makes the control token that `text` starts with, if any, end a reply too.
    pub(super) fn also_stop_at(&mut self, text: &str) {
        let control = self
            .specials
            .find(text)
            .filter(|control| control.start() == 0);
        let eos = self.trie.eos_token();
        if let Some(id) = control.and_then(|control| self.tokenizer.token_to_id(control.as_str()))
            && id != eos
        {
            self.trie = self.trie.with_eos_tokens(&[eos, id]);
        }
    }

    /// The part of `text` before its first control token that no reply may hold.
    pub(super) fn before_special<'a>(&self, text: &'a str) -> &'a str {
        self.specials.split(text).next().unwrap_or(text)
    }

    pub(super) fn is_control(&self, text: &str) -> bool {
        self.controls
            .find(text)
            .is_some_and(|control| control.len() == text.len())
    }

    /// Marks `text` so that [`Self::encode_prompt`] reads all of it as text.
    pub(super) fn escape(&self, text: &str) -> String {
        let mut escaped = escape(&self.controls, text);
        for switch in SWITCHES {
            escaped = escaped.replace(&format!("/{switch}"), &format!("/{ESCAPE}{switch}"));
        }
        escaped
    }

    pub(super) fn encode_prompt(&self, prompt: &str) -> Result<Vec<u32>, Failure> {
        let mut tokens = Vec::new();
        let mut text = String::new();
        let mut done = 0;
        let mut after_escape = false;
        for control in self.controls.find_iter(prompt) {
            let escaped = after_escape && control.start() == done;
            text.push_str(&prompt[done..control.start()]);
            done = control.end();
            after_escape = !escaped && control.as_str() == ESCAPE;
            if escaped {
                text.push_str(control.as_str());
            } else if !after_escape {
                tokens.extend(self.encode(&std::mem::take(&mut text))?);
                tokens.extend(self.tokenizer.token_to_id(control.as_str()));
            }
        }
        text.push_str(&prompt[done..]);
        tokens.extend(self.encode(&text)?);
        Ok(tokens)
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>, Failure> {
        Ok(self
            .tokenizer
            .encode_fast(text, false)
            .explain("cannot tokenize the prompt")?
            .get_ids()
            .to_vec())
    }
}

/// The model's `tokenizer.json`, from in the file, from beside it, or made of the file's own lists.
fn description(content: &Content, file: &Path, problem: &str) -> Result<Value, Failure> {
    let beside = file.with_file_name(checkpoint::TOKENIZER);
    match content.metadata.get(JSON) {
        Some(json) => serde_json::from_str(json.to_string().explain(problem)?).explain(problem),
        None if beside.is_file() => checkpoint::read_json(&beside),
        None => bare::tokenizer(content).explain(format_args!(
            "{} needs the model's tokenizer.json beside it",
            file.display()
        )),
    }
}

pub(super) fn is_marker(added_token: &str) -> bool {
    added_token.starts_with('<') && added_token.ends_with('>')
}

/// Converters pad the list and respell a few tokens, so nine in ten are enough. But related models differ only in
/// their markers, so those all count.
fn agrees(tokenizer: &Tokenizer, listed: &[&str]) -> bool {
    let mut differing = 0;
    for (id, token) in (0..).zip(listed) {
        if tokenizer.token_to_id(token) != Some(id) {
            if is_marker(token) && !token.starts_with("<dummy") {
                return false;
            }
            differing += 1;
        }
    }
    differing * 10 <= listed.len()
}

fn any_of(mut spellings: Vec<String>) -> Result<Regex, regex::Error> {
    spellings.retain(|spelling| !spelling.is_empty());
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    Regex::new(
        &spellings
            .iter()
            .map(|spelling| regex::escape(spelling))
            .collect::<Vec<_>>()
            .join("|"),
    )
}

fn escape(controls: &Regex, text: &str) -> String {
    controls
        .replace_all(text, format!("{ESCAPE}$0").as_str())
        .into_owned()
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    /// Forced text must come out byte for byte, but some tokenizers add a space or normalize.
    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode = |text: &str| {
            self.encode_prompt(&escape(&self.specials, text))
                .unwrap_or_default()
        };
        let tokens = self.trie.tokenize_with_greedy_fallback(bytes, encode);
        let exact = tokens
            .iter()
            .flat_map(|token| self.trie.token(*token))
            .eq(bytes);
        if exact {
            tokens
        } else {
            self.trie.greedy_tokenize(bytes)
        }
    }
}
