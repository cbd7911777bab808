//! Constraints, rules and violations with paths.

mod constraint;
pub mod control;
pub mod mask;
mod rule;
mod secrets;
mod spelling;
mod validator;
mod walk;
pub mod words;

use std::fmt;

pub use constraint::excerpt;
pub(crate) use constraint::{Subject, breach};
pub use secrets::Secrets;
pub(crate) use secrets::redact_copies;
use serde::{Deserialize, Serialize};
pub use spelling::Part;
pub use walk::At;
pub use walk::spell;
pub use walk::{Pass, walk};

/// One thing that is wrong with a value, and where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    path: String,
    message: String,
    kind: ViolationKind,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_review: bool,
    /// It is the caller's text, which is neither stored nor logged.
    #[serde(skip)]
    #[doc(hidden)]
    pub nearest: Option<Box<str>>,
}

/// The level at which a reply went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ViolationKind {
    /// There is no one whole JSON value to read.
    Syntax,
    /// The JSON has a wrong type or breaks a constraint.
    Schema,
    /// A `quoted` field holds a value that is not in the input.
    Quote,
    /// A rule or a caller's check rejected the value.
    Rule,
    /// The reply is past the size or nesting limit.
    Limit,
    /// The value's confidence is below the call's threshold.
    Doubt,
}

impl Violation {
    /// A rule's objection. The model reads `message` in the re-ask.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ViolationKind::Rule, "", message)
    }

    #[doc(hidden)]
    pub fn of(kind: ViolationKind, path: &str, message: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            message: message.into(),
            kind,
            needs_review: false,
            nearest: None,
        }
    }

    /// Points at a part of the value that the rule was given, by wire path.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Sends the run to a person once nothing else is wrong, instead of pressing the model for another answer.
    #[must_use]
    pub fn needs_review(mut self) -> Self {
        self.needs_review = true;
        self
    }

    /// Where it is, such as `items[1].price`. Empty for the whole value.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The level at which it is wrong.
    pub fn kind(&self) -> ViolationKind {
        self.kind
    }

    /// Whether its rule asked for a person.
    pub fn is_for_review(&self) -> bool {
        self.needs_review
    }

    /// For a `quoted` value that is not in the input, the passage that is most like it. The model is shown it. It is
    /// no part of the message, and is not serialised.
    pub fn nearest(&self) -> Option<&str> {
        self.nearest.as_deref()
    }

    #[doc(hidden)]
    pub fn under(mut self, parent: &str) -> Self {
        self.path = crate::path::joined(parent, &self.path);
        self
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.message)
        } else {
            write!(f, "{}: {}", self.path, self.message)
        }
    }
}

impl std::error::Error for Violation {}

/// Everything that is wrong with a value. It is never empty, and derefs to a slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violations(#[doc(hidden)] pub Vec<Violation>);

/// The library's own words for a re-ask.
pub const REASK: &str =
    "That answer is not valid:\n- {violations}\nGive the whole answer again, corrected.";

impl Violations {
    /// What to tell the model, so that it answers again. It leaves out the violations that ask for a person.
    pub fn reask(&self) -> String {
        REASK.replace("{violations}", &feedback_on_answer(self))
    }
}

impl std::ops::Deref for Violations {
    type Target = [Violation];

    fn deref(&self) -> &[Violation] {
        &self.0
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&list(self, "; "))
    }
}

impl std::error::Error for Violations {}

/// How many violations are spelt out in feedback and in an error's text.
pub const SHOWN: usize = 30;
const MAX_LINE_CHARS: usize = 1000;
const MAX_LIST_BYTES: usize = 8000;

/// The first violations, and a count of the rest.
pub fn list(violations: &[Violation], separator: &str) -> String {
    lines(violations, separator, Violation::to_string)
}

/// The same for a model, with the passages that it may have meant.
pub fn feedback(violations: &[Violation]) -> String {
    lines(violations, "\n- ", |violation| match violation.nearest() {
        Some(passage) => format!(
            "{violation}; the nearest passage is {}",
            serde_json::Value::from(passage)
        ),
        None => violation.to_string(),
    })
}

/// A violation that asks for a person is left out: it must not press the model to make something up.
pub fn feedback_on_answer(violations: &[Violation]) -> String {
    let own: Vec<_> = violations
        .iter()
        .filter(|violation| !violation.is_for_review())
        .cloned()
        .collect();
    feedback(&own)
}

fn lines(violations: &[Violation], separator: &str, line: fn(&Violation) -> String) -> String {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for violation in violations.iter().take(SHOWN) {
        let mut line = line(violation);
        if let Some((end, _)) = line.char_indices().nth(MAX_LINE_CHARS) {
            line.replace_range(end.., "...");
        }
        bytes += line.len();
        if bytes > MAX_LIST_BYTES {
            break;
        }
        lines.push(line);
    }
    if violations.len() > lines.len() {
        lines.push(format!("and {} more", violations.len() - lines.len()));
    }
    lines.join(separator)
}
