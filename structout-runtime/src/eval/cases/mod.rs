//! Labelled cases: reading them, and checking every label against the type.

mod cell;
mod lines;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fields::{Fields, join, steps};
use super::{EvalError, file};
use crate::{Error, Examples, Extract, History, LlmOutput, Output};

/// An input, and what should come of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Case {
    /// Its name within the set. If it is empty, the set gives it one from a hash of the input.
    pub id: String,
    /// The text to extract from.
    pub input: String,
    /// The labels, in the type's plain serde form. A field that is left out is not scored.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub expected: Value,
    /// The slices that it belongs to.
    #[serde(default)]
    pub tags: BTreeSet<String>,
    /// Whether the run should end as refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refusal: bool,
    /// The tools that should be called, and no others. `None` leaves that unscored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<BTreeSet<String>>,
    /// By tool, the arguments that its calls should have: an object, or a list of them for several calls. An argument that
    /// is left out is not scored.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_arguments: BTreeMap<String, Value>,
    /// The conversation before the input, as [`History::from_transcript`] takes it. The evaluation gives it to the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    /// Documents by their labels. The evaluation gives them to the call.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, String>,
}

impl Case {
    /// A case with labels for any of the type's fields.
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

    /// Adds the history and the documents.
    pub(super) fn dress<T: LlmOutput + Send>(
        &self,
        mut call: Extract<T>,
    ) -> Result<Extract<T>, Error> {
        if !self.history.is_empty() {
            call = call.history(self.transcript()?);
        }
        Ok(self
            .context
            .iter()
            .fold(call, |call, (label, text)| call.context(label, text)))
    }

    fn transcript(&self) -> Result<History, Error> {
        History::from_transcript(&self.history.clone().into())
    }

    fn is_input_alone(&self) -> bool {
        self.history.is_empty() && self.context.is_empty()
    }

    /// Writes cases as JSON Lines, which [`Cases::read`] takes. The file is replaced.
    ///
    /// # Errors
    /// If the file cannot be written.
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
pub struct Cases<T> {
    pub(super) entries: Vec<Labelled>,
    notes: Vec<String>,
    pub(super) misspelt: Vec<String>,
    pub(super) output: Output<T>,
}

/// A case, and its checked labels by path.
#[derive(Clone)]
pub(super) struct Labelled {
    pub(super) case: Case,
    pub(super) labels: BTreeMap<String, Value>,
}

/// What a reader found, before any label is checked.
#[derive(Default)]
struct Found {
    /// Each case or what is wrong with it, after its place, such as `line 3`.
    rows: Vec<(String, Result<Case, String>)>,
    notes: Vec<String>,
    misspelt: Vec<String>,
}

impl<T: LlmOutput> Cases<T> {
    /// Reads a UTF-8 file: JSON Lines if its name ends in `.jsonl`, `.ndjson` or `.json`, and a table if it ends
    /// in `.csv`, `.tsv` or `.txt`.
    ///
    /// # Errors
    /// Every line that cannot be read or has a label that `T` does not allow, with its number and the cause.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, EvalError> {
        Self::read_as(&Output::new(), path)
    }

    /// The same for an [`Output`], such as a JSON Schema that is known only at run time.
    ///
    /// # Errors
    /// As for [`Cases::read`].
    pub fn read_as(output: &Output<T>, path: impl AsRef<Path>) -> Result<Self, EvalError> {
        let path = path.as_ref();
        Self::named(output, path, || file::read_text(path))
    }

    /// Reads a text in the form that its file's name says.
    pub(crate) fn named(
        output: &Output<T>,
        path: &Path,
        text: impl FnOnce() -> Result<String, EvalError>,
    ) -> Result<Self, EvalError> {
        let extension = path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        let parse = match extension.as_str() {
            "jsonl" | "ndjson" | "json" => Self::of_lines,
            "csv" | "tsv" | "txt" => Self::of_table,
            _ => {
                let problem = "not a .jsonl or .csv file; export a workbook as CSV UTF-8";
                return Err(EvalError::new(problem).within(path));
            }
        };
        parse(output, &text()?).map_err(|error| error.within(path))
    }

    /// Reads JSON Lines: one [`Case`] a line.
    ///
    /// # Errors
    /// As for [`Cases::read`].
    pub fn from_jsonl(text: &str) -> Result<Self, EvalError> {
        Self::of_lines(&Output::new(), text)
    }

    /// Reads a table with a column named `input` and a column for each labelled field.
    ///
    /// # Errors
    /// As for [`Cases::read`].
    pub fn from_csv(text: &str) -> Result<Self, EvalError> {
        Self::of_table(&Output::new(), text)
    }

    /// Checks cases that were built in code.
    ///
    /// # Errors
    /// If there are none, an id is repeated, an input is empty, or `T` does not allow a label.
    pub fn new(cases: impl IntoIterator<Item = Case>) -> Result<Self, EvalError> {
        Self::new_as(&Output::new(), cases)
    }

    /// The same for an [`Output`].
    ///
    /// # Errors
    /// As for [`Cases::new`].
    pub fn new_as(
        output: &Output<T>,
        cases: impl IntoIterator<Item = Case>,
    ) -> Result<Self, EvalError> {
        let rows = cases
            .into_iter()
            .enumerate()
            .map(|(at, case)| (format!("case {}", at + 1), Ok(case)))
            .collect();
        Self::checked(
            output,
            Found {
                rows,
                ..Found::default()
            },
        )
    }

    fn of_lines(output: &Output<T>, text: &str) -> Result<Self, EvalError> {
        Self::checked(output, lines::read(&plain_lines(text))?)
    }

    fn of_table(output: &Output<T>, text: &str) -> Result<Self, EvalError> {
        Self::checked(
            output,
            table::read(&plain_lines(text), &Fields::of(output))?,
        )
    }

    fn checked(output: &Output<T>, found: Found) -> Result<Self, EvalError> {
        if found.rows.is_empty() {
            return Err(EvalError::new("there are no cases"));
        }
        let fields = Fields::of(output);
        let mut entries = Vec::new();
        let mut problems = Vec::new();
        let mut places = BTreeMap::new();
        for (place, case) in found.rows {
            let labelled = match case {
                Ok(case) => label(case, output, &fields),
                Err(problem) => Err(vec![problem]),
            };
            match labelled {
                Ok(entry) => {
                    if let Some(earlier) = places.insert(entry.case.id.clone(), place.clone()) {
                        let id = &entry.case.id;
                        problems.push(format!(
                            "{place}: `{id}` is also the id of {earlier}; give each case its own"
                        ));
                    }
                    entries.push(entry);
                }
                Err(causes) => {
                    problems.extend(causes.iter().map(|cause| format!("{place}: {cause}")))
                }
            }
        }
        EvalError::any(problems)?;
        Ok(Self {
            entries,
            notes: found.notes,
            misspelt: found.misspelt,
            output: output.clone(),
        })
    }
}

impl<T> Cases<T> {
    /// The cases, with their labels spelled as the type spells them.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Case> {
        self.entries.iter().map(|entry| &entry.case)
    }

    /// What the reader left out or had to decide, such as an unknown column. Reports repeat them.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The cases that have labels, in their order, as a pool to pick examples from. An example leaves out a field that
    /// has no label. A case with a history or documents is left out, since its answer may rest on those.
    ///
    /// # Errors
    /// If no case has a label, or a column's heading seems to be a field's, misspelt.
    pub fn to_examples(&self) -> Result<Examples, EvalError> {
        EvalError::any(self.misspelt.clone())?;
        let labelled: Vec<&Case> = self
            .iter()
            .filter(|case| !case.expected.is_null() && case.is_input_alone())
            .collect();
        if labelled.is_empty() {
            return Err(EvalError::new(
                "no case has a label, so none can be an example",
            ));
        }
        let parts = |case: &Case| (case.id.clone(), case.input.clone(), case.expected.clone());
        Ok(Examples::partial(labelled.into_iter().map(parts)))
    }

    /// Up to `count` cases, and at least one, chosen by a hash of their ids. The choice is the same every time,
    /// and a larger sample contains a smaller one.
    #[must_use]
    pub fn sample(mut self, count: usize) -> Self {
        self.entries
            .sort_by_cached_key(|entry| digest(entry.case.id.as_bytes()));
        self.entries.truncate(count.max(1));
        self
    }

    /// A hash of the cases. Their order and the form of their file do not count.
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

/// A case as a set's fingerprint sees it. Saved runs and journals hold fingerprints, so this is spelled out and does
/// not follow the struct. A new part may be added only for the cases that have it.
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
    if !case.is_input_alone() {
        form["history"] = json!(case.history);
        form["context"] = json!(case.context);
    }
    form
}

/// The first 64 bits of a SHA-256, in hex.
pub(super) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .take(8)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn label<T: LlmOutput>(
    mut case: Case,
    output: &Output<T>,
    fields: &Fields,
) -> Result<Labelled, Vec<String>> {
    let mut problems = Vec::new();
    if case.input.trim().is_empty() {
        problems.push("the input is empty".to_owned());
    }
    if case.id.is_empty() {
        let mut all = json!([case.input, case.history, case.context]);
        all.sort_all_objects();
        case.id = digest(
            if case.is_input_alone() {
                case.input.clone()
            } else {
                all.to_string()
            }
            .as_bytes(),
        );
    }
    problems.extend(
        case.transcript()
            .err()
            .map(|error| format!("history: {error}")),
    );
    let mut written = Vec::new();
    match case.expected.take() {
        Value::Null => {}
        Value::Object(members) if members.is_empty() && case.refusal => {}
        expected => split(String::new(), expected, fields, &mut written),
    }
    if case.refusal {
        if written.iter().any(|(_, value)| !value.is_null()) {
            problems.push("the case expects both a refusal and values; keep one".to_owned());
        }
        written.clear();
    }
    let parser = output.parser();
    let mut labels = BTreeMap::<String, Value>::new();
    for (path, value) in written {
        let Some(field) = fields.get(&path) else {
            problems.push(format!(
                "{path}: is not a field of `{}`",
                fields.type_name()
            ));
            continue;
        };
        let overlaps = |other: &String| steps(other).zip(steps(&path)).all(|(a, b)| a == b);
        let is_left_out = field.is_optional && value.is_null();
        match if is_left_out {
            Ok(value)
        } else {
            parser.parse_field(&path, &value)
        } {
            Ok(_) if labels.keys().any(overlaps) => {
                problems.push(format!("{path}: is labelled twice"))
            }
            Ok(plain) => {
                labels.insert(path, plain);
            }
            Err(violations) => problems.extend(violations.iter().map(ToString::to_string)),
        }
    }
    for (path, value) in &labels {
        // No label is within another, so each step meets an object or nothing.
        let mut place = &mut case.expected;
        for step in steps(path) {
            place = &mut place[step];
        }
        *place = value.clone();
    }
    if problems.is_empty() {
        Ok(Labelled { case, labels })
    } else {
        Err(problems)
    }
}

/// Takes a label apart into one for each field that it mentions.
fn split(path: String, value: Value, fields: &Fields, labels: &mut Vec<(String, Value)>) {
    match value {
        Value::Object(members) if fields.get(&path).is_some_and(|field| field.is_group()) => {
            for (name, member) in members {
                split(join(&path, &name), member, fields, labels);
            }
        }
        value => labels.push((path, value)),
    }
}
