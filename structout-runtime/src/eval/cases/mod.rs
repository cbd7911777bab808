//! Labelled cases, and sets of them that are read from a file and validated against the type.

mod cell;
mod files;
mod jsonl;
mod labels;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::files::ReadFile;
use super::EvalError;
use super::fields::Fields;
use super::file::{self, normalise_line_ends};
use crate::{Error, Examples, Extract, History, LlmOutput, Output};

/// An input, and what should come of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// The case's name within the set. If it is empty, the set makes one from a hash of the input.
    pub id: String,
    /// The text to extract from.
    pub input: String,
    /// The labels, as the JSON that serde writes for the type. A field that is left out is not
    /// scored.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[doc(alias("ground truth", "expected_output"))]
    pub expected: Value,
    /// The tags by which metrics are broken down.
    #[serde(default)]
    pub tags: BTreeSet<String>,
    /// True if the run should end as refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refusal: bool,
    /// The tools that should be called, and no others. `None` leaves that unscored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<BTreeSet<String>>,
    /// The arguments that each tool's calls should have: an object, or a list of them for several
    /// calls. An argument that is left out is not scored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_arguments: BTreeMap<String, Value>,
    /// The conversation before the input, as [`History::from_transcript`] takes it. The evaluation
    /// gives it to the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    /// Documents by their names. The evaluation gives them to the call.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, String>,
}

impl Case {
    /// The tag of a case that was chosen for how it went, as a corrected one is. It can be an example, but
    /// does not count toward a [threshold's](super::Run::threshold) guarantee.
    pub const NOT_RANDOM: &str = "not-random";

    /// Returns a case with labels for any of the type's fields.
    pub fn new(id: impl Into<String>, input: impl Into<String>, expected: Value) -> Self {
        Self {
            id: id.into(),
            input: input.into(),
            expected,
            ..Self::default()
        }
    }

    /// Adds a tag.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.insert(tag.into());
        self
    }

    /// Adds the case's history and documents to a call.
    #[doc(hidden)]
    pub fn add_history_and_context<T: LlmOutput + Send>(
        &self,
        mut call: Extract<T>,
    ) -> Result<Extract<T>, Error> {
        if !self.history.is_empty() {
            call = call.history(self.parse_history()?);
        }
        for (name, text) in &self.context {
            call = call.context(name, text);
        }
        Ok(call)
    }

    /// Returns the id of a case that has none: a hash of its input, and of any history and
    /// documents.
    fn default_id(&self) -> String {
        if self.has_only_input() {
            return digest(self.input.as_bytes());
        }
        let mut all = json!([self.input, self.history, self.context]);
        all.sort_all_objects();
        digest(all.to_string().as_bytes())
    }

    fn parse_history(&self) -> Result<History, Error> {
        History::from_transcript(&self.history.clone().into())
    }

    /// Returns true if the case has no history and no documents.
    fn has_only_input(&self) -> bool {
        self.history.is_empty() && self.context.is_empty()
    }

    /// Writes cases as JSON Lines, which [`Cases::read`] takes. The file is replaced.
    ///
    /// # Errors
    /// Fails if the file cannot be written.
    pub fn save_all(cases: &[Case], path: impl AsRef<Path>) -> Result<(), EvalError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        for case in cases {
            serde_json::to_writer(&mut bytes, case)
                .map_err(|error| EvalError::file(path, error))?;
            bytes.push(b'\n');
        }
        file::write(path, &bytes)
    }
}

/// A set of cases whose labels `T` allows.
#[doc(alias("dataset", "test set", "golden set"))]
pub struct Cases<T> {
    pub(super) entries: Vec<LabelledCase>,
    notes: Vec<String>,
    /// A message for each unread column whose heading seems to be a misspelt field name. That field
    /// would go unscored, so every gate and `to_examples` fail if there is any message.
    pub(super) misspelt: Vec<String>,
    pub(super) output: Output<T>,
}

/// A case, and its validated labels by path.
#[derive(Clone)]
pub(super) struct LabelledCase {
    pub(super) case: Case,
    pub(super) labels: BTreeMap<String, Value>,
}

/// The cases that a reader found, before they are validated. `notes` and `misspelt` become those of
/// [`Cases`].
#[derive(Default)]
struct UncheckedCases {
    /// Each case's location, such as `line 3`, and the case or why it could not be read.
    rows: Vec<(String, Result<Case, String>)>,
    /// The file that a row names in place of an input, by the row's index.
    files: BTreeMap<usize, String>,
    notes: Vec<String>,
    misspelt: Vec<String>,
}

impl<T: LlmOutput> Cases<T> {
    /// Reads a UTF-8 file: JSON Lines if its name ends in `.jsonl`, `.ndjson` or `.json`, and a
    /// table if it ends in `.csv`, `.tsv` or `.txt`. With the `documents` feature, a case may have a `file`
    /// in place of its `input`, whose path is relative to this file's folder.
    ///
    /// # Errors
    /// The error lists every line that cannot be read or has a label that `T` does not allow, with
    /// its number and the cause.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, EvalError> {
        Self::read_as(&Output::new(), path)
    }

    /// Reads a file as [`Cases::read`] does, for an [`Output`] such as a JSON Schema that is known
    /// only at run time.
    ///
    /// # Errors
    /// Fails as [`Cases::read`] does.
    pub fn read_as(output: &Output<T>, path: impl AsRef<Path>) -> Result<Self, EvalError> {
        let path = path.as_ref();
        #[cfg(feature = "documents")]
        return Self::read_with(output, path, &crate::Document::reader());
        #[cfg(not(feature = "documents"))]
        Self::parse_by_extension(output, path, || file::read_text(path), None)
    }

    /// Parses a file's text in the format that the extension of `path` says. `text` is called only
    /// if the format is known. A bundle reads its pool of examples with this.
    pub(crate) fn parse_by_extension(
        output: &Output<T>,
        path: &Path,
        text: impl FnOnce() -> Result<String, EvalError>,
        read_file: Option<ReadFile<'_>>,
    ) -> Result<Self, EvalError> {
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        let parse = match extension.as_str() {
            "jsonl" | "ndjson" | "json" => Self::parse_jsonl,
            "csv" | "tsv" | "txt" => Self::parse_table,
            _ => {
                let problem = "not a .jsonl or .csv file; export a workbook as CSV UTF-8";
                return Err(EvalError::new(problem).in_file(path));
            }
        };
        let checked = parse(output, &text()?).and_then(|mut unchecked| {
            if let Some(read) = read_file {
                unchecked.read_files(path.parent().unwrap_or(path), read);
            }
            Self::validate(output, unchecked)
        });
        checked.map_err(|error| error.in_file(path))
    }

    /// Reads JSON Lines: one [`Case`] a line.
    ///
    /// # Errors
    /// Fails as [`Cases::read`] does.
    pub fn from_jsonl(text: &str) -> Result<Self, EvalError> {
        Self::validate(&Output::new(), Self::parse_jsonl(&Output::new(), text)?)
    }

    /// Reads a table with a column named `input` and a column for each labelled field.
    ///
    /// # Errors
    /// Fails as [`Cases::read`] does.
    pub fn from_csv(text: &str) -> Result<Self, EvalError> {
        Self::validate(&Output::new(), Self::parse_table(&Output::new(), text)?)
    }

    /// Validates cases that were built in code.
    ///
    /// # Errors
    /// Fails if there are no cases, an id is repeated, an input is empty, or `T` does not allow a
    /// label.
    pub fn new(cases: impl IntoIterator<Item = Case>) -> Result<Self, EvalError> {
        Self::new_as(&Output::new(), cases)
    }

    /// Validates cases as [`Cases::new`] does, for an [`Output`].
    ///
    /// # Errors
    /// Fails as [`Cases::new`] does.
    pub fn new_as(
        output: &Output<T>,
        cases: impl IntoIterator<Item = Case>,
    ) -> Result<Self, EvalError> {
        let mut unchecked = UncheckedCases::default();
        for (index, case) in cases.into_iter().enumerate() {
            let location = format!("case {}", index + 1);
            unchecked.rows.push((location, Ok(case)));
        }
        Self::validate(output, unchecked)
    }

    fn parse_jsonl(_: &Output<T>, text: &str) -> Result<UncheckedCases, EvalError> {
        jsonl::read(&normalise_line_ends(text))
    }

    fn parse_table(output: &Output<T>, text: &str) -> Result<UncheckedCases, EvalError> {
        table::read(&normalise_line_ends(text), &Fields::of(output))
    }

    /// Validates every case, and fails with the problems of all of them.
    fn validate(output: &Output<T>, unchecked: UncheckedCases) -> Result<Self, EvalError> {
        if unchecked.rows.is_empty() {
            return Err(EvalError::new("there are no cases"));
        }

        if let Some(index) = unchecked.files.keys().next() {
            let (location, _) = &unchecked.rows[*index];
            return Err(EvalError::new(format!(
                "{location}: only a case file that is read by its path, with the `documents` feature, \
                 can name a `file`; give the text as `input`"
            )));
        }

        let fields = Fields::of(output);
        let mut entries = Vec::new();
        let mut problems = Vec::new();
        let mut locations_by_id = BTreeMap::new();
        for (location, case) in unchecked.rows {
            let validated = match case {
                Ok(case) => labels::validate(case, output, &fields),
                Err(problem) => Err(vec![problem]),
            };
            let entry = match validated {
                Ok(entry) => entry,
                Err(causes) => {
                    problems.extend(causes.iter().map(|cause| format!("{location}: {cause}")));
                    continue;
                }
            };

            let id = &entry.case.id;
            if let Some(earlier) = locations_by_id.insert(id.clone(), location.clone()) {
                problems.push(format!(
                    "{location}: `{id}` is also the id of {earlier}; give each case its own"
                ));
            }
            entries.push(entry);
        }

        EvalError::fail_if_any(problems)?;
        Ok(Self {
            entries,
            notes: unchecked.notes,
            misspelt: unchecked.misspelt,
            output: output.clone(),
        })
    }
}

impl<T> Cases<T> {
    /// Iterates over the cases, with their labels written as the type writes them.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Case> {
        self.entries.iter().map(|entry| &entry.case)
    }

    /// Returns notes on what the reader left out or had to decide, such as an unknown column.
    /// Reports repeat them.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Returns the cases that have labels, in their order, as a pool to pick examples from. An
    /// example leaves out a field that has no label. A case with a history or documents is left
    /// out, since its answer may rest on those.
    ///
    /// # Errors
    /// Fails if no case has a label, or a column's heading seems to be a misspelt field name.
    pub fn to_examples(&self) -> Result<Examples, EvalError> {
        EvalError::fail_if_any(self.misspelt.clone())?;
        let labelled: Vec<&Case> = self
            .iter()
            .filter(|case| !case.expected.is_null() && case.has_only_input())
            .collect();
        if labelled.is_empty() {
            return Err(EvalError::new(
                "no case has a label, so none can be an example",
            ));
        }

        let parts = |case: &Case| (case.id.clone(), case.input.clone(), case.expected.clone());
        Ok(Examples::partial(labelled.into_iter().map(parts)))
    }

    /// Keeps up to `count` cases, and at least one, chosen by a hash of their ids. The choice is
    /// the same every time, and a larger sample contains a smaller one.
    #[must_use]
    pub fn sample(mut self, count: usize) -> Self {
        self.entries
            .sort_by_cached_key(|entry| digest(entry.case.id.as_bytes()));
        self.entries.truncate(count.max(1));
        self
    }

    /// Returns a hash of the cases. Their order and the form of their file do not count.
    pub fn fingerprint(&self) -> String {
        let mut cases: Vec<&Case> = self.iter().collect();
        cases.sort_by(|a, b| a.id.cmp(&b.id));

        let mut json = Value::Array(cases.into_iter().map(hashed_form).collect());
        json.sort_all_objects();
        digest(json.to_string().as_bytes())
    }
}

impl<T> Clone for Cases<T> {
    fn clone(&self) -> Self {
        Self {
            entries: self.entries.clone(),
            notes: self.notes.clone(),
            misspelt: self.misspelt.clone(),
            output: self.output.clone(),
        }
    }
}

impl<T> fmt::Debug for Cases<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cases")
            .field("count", &self.entries.len())
            .field("notes", &self.notes)
            .finish()
    }
}

/// Returns a case as a set's fingerprint sees it. Saved runs and journals hold fingerprints, so
/// this is written out by hand and does not follow the struct. A new member may be added only for
/// the cases that have it.
fn hashed_form(case: &Case) -> Value {
    let mut form = json!({ "id": case.id, "input": case.input, "tags": case.tags });
    if !case.expected.is_null() {
        form["expected"] = case.expected.clone();
    }
    if case.refusal {
        form["refusal"] = json!(true);
    }
    if let Some(tools) = &case.tools {
        form["tools"] = json!(tools);
    }
    if !case.tool_arguments.is_empty() {
        form["tool_arguments"] = json!(case.tool_arguments);
    }
    if !case.has_only_input() {
        form["history"] = json!(case.history);
        form["context"] = json!(case.context);
    }
    form
}

/// Returns the first 64 bits of a SHA-256, in hex. Saved ids and fingerprints are made of it, so it
/// must not change.
pub(super) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
