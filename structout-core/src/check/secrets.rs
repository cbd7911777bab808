//! Takes the values of sensitive fields out of texts that the user's code wrote.

use std::collections::HashMap;

use super::mask::Mask;
use super::{Violation, excerpt};
use crate::tree::{REDACTED, Tree, Value};

/// A shorter secret, such as "4", is also a part of many innocent words, numbers and paths.
pub(super) const MIN_SECRET_BYTES: usize = 4;
/// Each search takes time in the number of secrets, so only the messages that anyone reads are searched.
const SEARCHED: usize = 100;
/// A text that would take more than this is withheld whole.
const SEARCHED_BYTES: usize = 16 << 20;

/// Every string and number within a tree's sensitive parts, longest first.
pub struct Secrets(Vec<String>);

impl Secrets {
    /// `within` says that the whole tree lies in a sensitive part.
    pub fn of(tree: &Tree, within: bool) -> Self {
        Self::of_all([tree], within)
    }

    pub fn of_all<'t>(trees: impl IntoIterator<Item = &'t Tree>, within: bool) -> Self {
        let mut secrets = Self(Vec::new());
        trees
            .into_iter()
            .for_each(|tree| secrets.gather(tree, within));
        secrets.0.retain(|secret| !secret.trim().is_empty());
        secrets
            .0
            .sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        secrets.0.dedup();
        secrets
    }

    fn gather(&mut self, tree: &Tree, within: bool) {
        let within = within || tree.sensitive;
        match &tree.value {
            Value::Text(text) if within => {
                self.add(text);
                // A date or an id prints in its type's own way, which may have a space for the `T` and another zone.
                if let Some(serde_json::Value::String(normal)) =
                    tree.normal.and_then(|normal| normal(text))
                {
                    let spaced = [text, &normal]
                        .map(|text| text.replacen('T', " ", 1).chars().take(19).collect());
                    self.0.extend(spaced.into_iter().chain([normal]));
                }
            }
            Value::Number(number) if within => self
                .0
                .extend([number.to_string(), number.as_f64().to_string()]),
            Value::Json(json) if within => self.gather_json(json),
            _ => tree.parts().for_each(|part| self.gather(part, within)),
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

    /// A message may hold the text as it is, or as `{:?}` or JSON writes it.
    fn add(&mut self, text: &str) {
        let quoted = [
            format!("{text:?}"),
            serde_json::Value::from(text).to_string(),
        ];
        self.0.extend(
            quoted
                .iter()
                .map(|quoted| quoted[1..quoted.len() - 1].to_owned()),
        );
        self.0.push(text.to_owned());
    }

    pub fn redact<'v>(&self, violations: impl IntoIterator<Item = &'v mut Violation>) {
        for (at, violation) in violations
            .into_iter()
            .enumerate()
            .filter(|_| !self.0.is_empty())
        {
            if at < SEARCHED {
                violation.message = self.scrub(&violation.message);
                let telling = self
                    .0
                    .iter()
                    .filter(|secret| secret.len() >= MIN_SECRET_BYTES);
                violation.path = telling.fold(violation.path.clone(), |path, secret| {
                    without(&path, secret)
                });
            } else {
                (violation.message, violation.path) = (REDACTED.to_owned(), String::new());
            }
        }
    }

    pub fn scrub(&self, text: &str) -> String {
        if self.0.len().saturating_mul(text.len()) > SEARCHED_BYTES {
            return REDACTED.to_owned();
        }
        self.0
            .iter()
            .fold(text.to_owned(), |text, secret| without(&text, secret))
    }
}

impl Mask {
    /// Masks the values in violations that were written before the run knew of them.
    pub fn redact<'v>(&self, violations: impl IntoIterator<Item = &'v mut Violation>) {
        self.apply(
            violations
                .into_iter()
                .map(|one| &mut one.message as _)
                .collect(),
        );
    }
}

/// A violation quotes the start of its field's text, which may be a part of a sensitive value's copy.
pub(crate) fn redact_copies(tree: &Tree, root: &str, violations: &mut [Violation]) {
    let texts = |tree: &Tree| {
        let mut by_path = HashMap::new();
        tree.walk(root, &mut |path, part| {
            by_path.extend(part.text().map(|text| (path.to_owned(), excerpt(text))))
        });
        by_path
    };
    let written = texts(tree);
    let redacted = texts(&tree.clone().redacted(&Mask::default()));
    for violation in violations {
        if let Some((written, redacted)) = written
            .get(&violation.path)
            .zip(redacted.get(&violation.path))
            && let Some(at) = violation
                .message
                .rfind(written)
                .filter(|at| violation.message[..*at].contains(", but "))
        {
            violation
                .message
                .replace_range(at..at + written.len(), redacted);
        }
    }
}

fn without(text: &str, secret: &str) -> String {
    let joins = |a: Option<char>, b: Option<char>| {
        a.zip(b)
            .is_some_and(|(a, b)| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
    };
    let (mut clean, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once(secret) {
        let is_inside = joins(before.chars().last(), secret.chars().next())
            || joins(secret.chars().last(), after.chars().next());
        clean.extend([
            before,
            if is_inside && secret.len() < MIN_SECRET_BYTES {
                secret
            } else {
                REDACTED
            },
        ]);
        rest = after;
    }
    clean + rest
}
