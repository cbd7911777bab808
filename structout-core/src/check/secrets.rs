//! Takes the values of sensitive fields out of texts that the user's code wrote, such as a rule's
//! message. Code prints a value in one of a few known forms, so this search is literal. Texts by
//! people and models need the looser search in `mask`.

use std::collections::HashMap;

use super::mask::Mask;
use super::{excerpt, quote};
use crate::tree::{REDACTED, Tree, Value};
use crate::violation::Violation;

/// The length from which a secret is redacted even in paths and inside longer words. A shorter one,
/// such as "4", is also a part of many innocent words, numbers and paths.
pub(super) const MIN_SECRET_BYTES: usize = 4;
/// How many violations are searched for secrets, which takes one search per secret. Later ones lose
/// their whole message and path, and are too far down to be listed in a re-ask.
const MAX_SCRUBBED_VIOLATIONS: usize = 100;
/// The limit on a text's length times the number of secrets. A text past it is withheld entirely.
const MAX_SEARCHED_BYTES: usize = 16 << 20;
/// The length of a date and a time without a fraction or a zone.
const DATE_TIME_CHARS: usize = "2026-03-04T14:30:05".len();

/// Every string and number within a tree's sensitive fields, longest first.
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Collects the secrets of one tree, as [`Secrets::of_all`] does.
    pub(crate) fn of(tree: &Tree, all_sensitive: bool) -> Self {
        Self::of_all([tree], all_sensitive)
    }

    /// Collects the secrets of `trees`. Set `all_sensitive` if the trees lie inside a sensitive
    /// field, so that all their values count.
    pub fn of_all<'t>(trees: impl IntoIterator<Item = &'t Tree>, all_sensitive: bool) -> Self {
        let mut secrets = Self(Vec::new());
        for tree in trees {
            secrets.gather(tree, all_sensitive);
        }

        let texts = &mut secrets.0;
        texts.retain(|secret| !secret.trim().is_empty());
        texts.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        texts.dedup();
        secrets
    }

    /// Adds the sensitive strings and numbers of `tree`, in each form that a message may show.
    fn gather(&mut self, tree: &Tree, all_sensitive: bool) {
        let all_sensitive = all_sensitive || tree.sensitive;
        match &tree.value {
            Value::Text(text) if all_sensitive => {
                self.add(text);
                // A date or an id prints in its type's own way, which may have a space for the `T`
                // and another zone.
                if let Some(serde_json::Value::String(canonical)) = tree
                    .canonicalize
                    .and_then(|canonicalize| canonicalize(text))
                {
                    let spaced = [text, &canonical].map(|text| {
                        text.replacen('T', " ", 1)
                            .chars()
                            .take(DATE_TIME_CHARS)
                            .collect()
                    });
                    self.0.extend(spaced.into_iter().chain([canonical]));
                }
            }
            Value::Number(number) if all_sensitive => self
                .0
                .extend([number.to_string(), number.as_f64().to_string()]),
            Value::Json(json) if all_sensitive => self.gather_json(json),
            _ => tree
                .parts()
                .for_each(|part| self.gather(part, all_sensitive)),
        }
    }

    fn gather_json(&mut self, json: &serde_json::Value) {
        match json {
            serde_json::Value::String(text) => self.add(text),
            serde_json::Value::Array(items) => items.iter().for_each(|item| self.gather_json(item)),
            serde_json::Value::Object(members) => members.iter().for_each(|(key, member)| {
                self.add(key);
                self.gather_json(member);
            }),
            scalar => self.0.push(scalar.to_string()),
        }
    }

    /// Adds `text` in each form that a message may hold it: as it is, and as `{:?}`, [`quote`] and
    /// JSON escape it.
    fn add(&mut self, text: &str) {
        let quoted = [
            format!("{text:?}"),
            quote(text),
            serde_json::Value::from(text).to_string(),
        ];
        self.0.extend(
            quoted
                .iter()
                .map(|quoted| quoted[1..quoted.len() - 1].to_owned()),
        );
        self.0.push(text.to_owned());
    }

    /// Takes the secrets out of the messages and paths of `violations`.
    pub(crate) fn redact<'v>(&self, violations: impl IntoIterator<Item = &'v mut Violation>) {
        if self.0.is_empty() {
            return;
        }

        for (index, violation) in violations.into_iter().enumerate() {
            if index >= MAX_SCRUBBED_VIOLATIONS {
                violation.message = REDACTED.to_owned();
                violation.path = String::new();
                continue;
            }

            violation.message = self.scrub(&violation.message);
            for secret in &self.0 {
                if secret.len() >= MIN_SECRET_BYTES {
                    violation.path = redact_secret(&violation.path, secret);
                }
            }
        }
    }

    /// Returns `text` with a redaction mark in place of each secret.
    pub fn scrub(&self, text: &str) -> String {
        if self.0.len().saturating_mul(text.len()) > MAX_SEARCHED_BYTES {
            return REDACTED.to_owned();
        }
        self.0
            .iter()
            .fold(text.to_owned(), |text, secret| redact_secret(&text, secret))
    }
}

/// Redacts the excerpts in messages such as `must ..., but is "..."`. A field that is not sensitive
/// may hold a copy of a sensitive value, and an excerpt may show a part of that copy.
pub(crate) fn redact_copies(tree: &Tree, root: &str, violations: &mut [Violation]) {
    let excerpts_by_path = |tree: &Tree| {
        let mut by_path = HashMap::new();
        tree.walk(root, &mut |path, part| {
            if let Some(text) = part.text() {
                by_path.insert(path.to_owned(), excerpt(text));
            }
        });
        by_path
    };
    let written = excerpts_by_path(tree);
    let redacted = excerpts_by_path(&tree.clone().redacted(&Mask::default()));

    for Violation { path, message, .. } in violations {
        if let (Some(written), Some(redacted)) = (written.get(path), redacted.get(path))
            && let Some(start) = message.rfind(written)
            && message[..start].contains(", but ")
        {
            message.replace_range(start..start + written.len(), redacted);
        }
    }
}

/// Replaces each copy of `secret` in `text`. A short secret stays where it is inside a longer word.
fn redact_secret(text: &str, secret: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let joins = |left: &str, right: &str| left.ends_with(is_word) && right.starts_with(is_word);

    let mut clean = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(secret) {
        let is_inside_word = joins(before, secret) || joins(secret, after);
        let is_innocent = is_inside_word && secret.len() < MIN_SECRET_BYTES;
        clean += before;
        clean += if is_innocent { secret } else { REDACTED };
        rest = after;
    }
    clean + rest
}
