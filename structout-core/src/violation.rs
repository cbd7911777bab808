//! What is wrong with a value, and how that is listed for a person or a model.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One thing that is wrong with a value, and where.
#[doc(alias = "ValidationError", alias = "ModelRetry")]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    pub(crate) path: String,
    pub(crate) message: String,
    kind: ViolationKind,
    /// True if a person should look at the value, and the model is not re-asked about it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    needs_review: bool,
    /// The passage of the input that is most like a wrong quote. It is the caller's text, so it is
    /// neither stored nor logged.
    #[serde(skip)]
    #[doc(hidden)]
    pub nearest: Option<Box<str>>,
    /// True if the answer may be right all the same. The model is then re-asked once. If it keeps
    /// its answer, the run goes to a person for review.
    #[serde(skip)]
    #[doc(hidden)]
    pub may_be_meant: bool,
}

/// The level at which a reply went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ViolationKind {
    /// The reply has no single complete JSON value.
    Syntax,
    /// The JSON has a wrong type or breaks a constraint.
    Schema,
    /// A `quoted` field holds a value that is not in the input, or cannot be checked against it.
    Quote,
    /// A rule or a caller's check rejected the value.
    Rule,
    /// The reply is past the size or nesting limit.
    Limit,
    /// The value's confidence is below the call's threshold.
    Doubt,
}

impl Violation {
    /// Creates the violation that a rule or a check returns. The model reads `message` in the
    /// re-ask.
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(ViolationKind::Rule, "", message)
    }

    /// Creates a violation of any kind at `path`.
    #[doc(hidden)]
    pub fn of(kind: ViolationKind, path: &str, message: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            message: message.into(),
            kind,
            needs_review: false,
            nearest: None,
            may_be_meant: false,
        }
    }

    /// Points at a part of the value that the rule was given. `path` has the names that the model
    /// writes, such as `items[1].price`.
    #[must_use]
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Sends the run to a person once nothing else is wrong, instead of re-asking the model.
    #[must_use]
    pub fn needs_review(mut self) -> Self {
        self.needs_review = true;
        self
    }

    /// Returns the path of the wrong part in the model's JSON, such as `items[1].price`. It is
    /// empty for the whole value.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns what is wrong, in words that a model can act on.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Returns the level at which the reply went wrong.
    pub fn kind(&self) -> ViolationKind {
        self.kind
    }

    /// Returns true if the rule asked for a person, with [`Violation::needs_review`].
    pub fn is_for_review(&self) -> bool {
        self.needs_review
    }

    /// Returns true for a `quoted` value that the sources neither confirm nor rule out.
    #[doc(hidden)]
    pub fn is_unverified_quote(&self) -> bool {
        self.needs_review && self.kind == ViolationKind::Quote
    }

    /// For a `quoted` value that is not in the input, returns the passage that is most like it. The
    /// model is shown that passage, but it is not part of the message and is not serialised.
    pub fn nearest(&self) -> Option<&str> {
        self.nearest.as_deref()
    }

    /// Puts `parent` in front of the path. This is for a violation that was found within one part
    /// of a value, such as by a field's rule.
    #[doc(hidden)]
    pub fn under(mut self, parent: &str) -> Self {
        self.path = crate::path::join_path(parent, &self.path);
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
#[doc(alias = "ValidationErrors")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violations(#[doc(hidden)] pub Vec<Violation>);

/// The default text of a re-ask. `{violations}` stands for the list of what is wrong.
pub const DEFAULT_REASK: &str =
    "That answer is not valid:\n- {violations}\nGive the whole answer again, corrected.";

impl Violations {
    /// Returns the message that asks the model to answer again. It leaves out the violations that
    /// ask for a person.
    #[doc(alias = "retry_prompt")]
    pub fn reask(&self) -> String {
        DEFAULT_REASK.replace("{violations}", &feedback_on_answer(self))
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
        f.write_str(&list_violations(self, "; "))
    }
}

impl std::error::Error for Violations {}

/// The most violations that feedback or an error's text lists. The rest are only counted.
pub(crate) const MAX_LISTED_VIOLATIONS: usize = 30;
/// The length at which one listed violation is cut short.
const MAX_LINE_CHARS: usize = 1000;
/// The size at which a list of violations stops.
const MAX_LIST_BYTES: usize = 8000;

/// Lists the first violations for a person, and counts the rest.
pub fn list_violations(violations: &[Violation], separator: &str) -> String {
    join_limited(violations, separator, Violation::to_string)
}

/// Lists the first violations for a model, with the source passages that it may have meant.
pub fn feedback(violations: &[Violation]) -> String {
    join_limited(violations, "\n- ", |violation| match violation.nearest() {
        Some(passage) => format!(
            "{violation}; the nearest passage is {}",
            serde_json::Value::from(passage)
        ),
        None => violation.to_string(),
    })
}

/// Lists violations like [`feedback`], without those that ask for a person. Showing them to the
/// model could press it to make something up.
pub fn feedback_on_answer(violations: &[Violation]) -> String {
    let for_model: Vec<_> = violations
        .iter()
        .filter(|violation| !violation.is_for_review())
        .cloned()
        .collect();
    feedback(&for_model)
}

/// Joins a line for each violation, within the limits on their number and size.
fn join_limited(
    violations: &[Violation],
    separator: &str,
    line: fn(&Violation) -> String,
) -> String {
    let mut lines = Vec::new();
    let mut bytes = 0;
    for violation in violations.iter().take(MAX_LISTED_VIOLATIONS) {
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
