//! Scores the outcome of one extraction against a case's labels.
//!
//! An answer can have two kinds of confidence. The stated one is a number that the model writes in
//! a field. The measured one comes from logprobs or votes, and is in the call's report. The plain
//! form of a value is the JSON that serde writes for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use structout_core::contract::plain::Key;
use structout_core::path::Step;
use structout_core::schema::SharedContract;
use structout_core::tree::Style;

use super::cases::LabelledCase;
use super::comparer::Comparers;
use super::fields::{Fields, ROOT_NAME, json_pointer, steps};
use super::opinions::ScoredOpinions;
use super::precision_recall::partial_credit;
use super::redaction::{Redaction, is_sensitive};
use super::{Bucket, CaseResult, Comparer, FieldResult, Setup, tool_arguments};
use crate::tool::ToolStatus;
use crate::{
    Attempt, AttemptOutcome, Error, ErrorKind, LlmOutput, Outcome, Output, Price, Report,
    ViolationKind,
};

/// A caller's predicate, from `Eval::judge`, that takes a label and an answer and returns true if
/// the answer is right. It is an ordinary function, and asks no model.
pub(super) type Judge = dyn Fn(&Value, &Value) -> bool + Send + Sync;

/// The settings that turn an outcome into a result.
#[derive(Default)]
pub(super) struct Scoring {
    /// The comparers by path. The empty path holds the default.
    pub(super) comparers: BTreeMap<String, Comparer>,
    /// The caller's predicates by the path of their field. Each overrides that field's comparer.
    pub(super) judges: BTreeMap<String, Arc<Judge>>,
    /// The path of the field in which the model states its confidence.
    pub(super) stated_confidence_path: Option<String>,
    /// True if a value that was held for review is scored as an answer.
    pub(super) score_reviews: bool,
    /// The prices by `provider:model`. They override the client's.
    pub(super) prices: BTreeMap<String, Price>,
}

impl Scoring {
    /// Returns a message for each setting that is invalid or does not fit the type.
    pub(super) fn problems(&self, fields: &Fields) -> Vec<String> {
        let mut problems = self.comparer_problems(fields);

        for path in self.judges.keys() {
            if fields.get(path).is_none_or(|field| field.has_fields()) {
                problems.push(format!(
                    "there is a judge for `{path}`, which is not a field that takes a label"
                ));
            }
        }
        if let Some(path) = &self.stated_confidence_path
            && !fields.is_float(path)
        {
            problems.push(format!(
                "the confidence field `{path}` must be an f32 or f64 field, from 0 to 1, \
                 and in no map"
            ));
        }
        for (model, price) in &self.prices {
            problems.extend(price.problem(model));
        }
        problems
    }

    /// Returns a message for each comparer that names no field, conflicts with another, or has an
    /// invalid tolerance.
    fn comparer_problems(&self, fields: &Fields) -> Vec<String> {
        let mut problems = Vec::new();
        for (index, (path, comparer)) in self.comparers.iter().enumerate() {
            if fields.plain_paths(path).is_empty() {
                problems.push(format!(
                    "there is a comparer for `{path}`, which is not a field of the type"
                ));
            }

            let mut earlier = self.comparers.iter().take(index);
            let conflict = earlier.find(|(other_path, other)| {
                *other != comparer && without_indices(other_path).eq(without_indices(path))
            });
            if let Some((other_path, _)) = conflict {
                problems.push(format!(
                    "`{other_path}` and `{path}` have different comparers, \
                     but an index stands for every item"
                ));
            }

            if !comparer.has_valid_tolerance() {
                problems.push(format!(
                    "the tolerance for `{path}` must be a finite number, 0 or more"
                ));
            }
        }
        problems
    }

    /// Describes the settings that decide what counts as right. Saved runs hold this text, so its
    /// wording must not change.
    pub(super) fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (path, comparer) in &self.comparers {
            let fields = if path.is_empty() { "all fields" } else { path };
            lines.push(format!("{fields}: {}", comparer.describe()));
        }
        for path in self.judges.keys() {
            lines.push(format!("{path}: a judge of its own"));
        }
        if self.score_reviews {
            lines.push("values held for review are scored".to_owned());
        }
        lines
    }

    /// Scores one case. `covered` has the fields that are labelled in every case, and the lowest of
    /// their confidences is the result's `measured_confidence`. Its `scores`, `is_batched` and
    /// prompt digest are left for the caller to fill in.
    pub(super) fn score<T: LlmOutput + Serialize>(
        &self,
        entry: &LabelledCase,
        fields: &Fields,
        covered: &[String],
        tools: &[SharedContract],
        outcome: &Result<Outcome<T>, Error>,
    ) -> Result<CaseResult, serde_json::Error> {
        let report = outcome
            .as_ref()
            .map_or_else(Error::report, |outcome| &outcome.report);
        let value = self.value_to_score(outcome)?;
        let value = value.as_ref();

        // A measured confidence counts only if there is a value to score.
        let measured_confidence_of =
            |path: &str| value.and(report.confidence.as_ref())?.of_field(path);
        let mut field_results = Vec::new();
        for (path, label) in &entry.labels {
            field_results.push(FieldResult {
                confidence: measured_confidence_of(path),
                ..self.score_field::<T>(path, label, value, fields)
            });
        }
        let covered_confidences = covered
            .iter()
            .filter_map(|path| measured_confidence_of(path));

        let is_right = |path: &str, label: &Value, answer: &Value| {
            // A judge is promised the form that `T` writes.
            let typed = serde_json::from_value::<T>(answer.clone()).and_then(serde_json::to_value);
            let answer = typed.as_ref().unwrap_or(answer);
            self.score_field::<T>(path, label, Some(answer), fields)
                .right
        };
        let opinions = (report.opinions.as_ref())
            .map(|both| ScoredOpinions::new(both, entry, covered, is_right));

        // An answer of the ranker or from the cache has no attempt, and has fitted the schema.
        let answers = || report.attempts.iter().filter(|attempt| is_answer(attempt));
        let error = outcome.as_ref().err();
        // `failure` is derived from the other fields, so it is set last.
        let mut result = CaseResult {
            case: entry.case.clone(),
            setup: setup(report),
            failure: None,
            answered: value.is_some(),
            fields: field_results,
            reply: last_reply(report),
            error: error.map(Error::kind),
            message: error.map(Error::to_string),
            first_schema_pass: answers().next().map_or(outcome.is_ok(), fits_schema),
            final_schema_pass: answers().next_back().map_or(outcome.is_ok(), fits_schema),
            rule_pass: outcome.is_ok(),
            tool_calls: tool_call_results(report),
            wrong_arguments: tool_arguments::mistakes(&entry.case, tools, report),
            confidence: value
                .and_then(|value| fields.float_at(value, self.stated_confidence_path.as_ref()?)),
            measured_confidence: covered_confidences.reduce(f64::min),
            scores: BTreeMap::new(),
            requests: report.attempts.len(),
            usage: report.usage,
            cost: self.cost(report),
            latency_ms: report.elapsed.as_micros() as f64 / 1000.0,
            is_batched: false,
            redaction: Redaction::of(entry, fields, tools, outcome, value),
            opinions,
        };
        result.failure = failure_bucket(&result);
        Ok(result)
    }

    /// Returns the extraction's value as JSON. With `score_reviews`, a value that was held for
    /// review counts too.
    fn value_to_score<T: LlmOutput + Serialize>(
        &self,
        outcome: &Result<Outcome<T>, Error>,
    ) -> Result<Option<Value>, serde_json::Error> {
        match outcome {
            Ok(outcome) => serde_json::to_value(&outcome.value).map(Some),
            Err(error) if self.score_reviews && error.kind() == ErrorKind::NeedsReview => {
                error.rejected::<T>().map(serde_json::to_value).transpose()
            }
            Err(_) => Ok(None),
        }
    }

    /// Returns the cost of all requests, if every model that was asked has a price here or in the
    /// client.
    fn cost(&self, report: &Report) -> Option<f64> {
        // With no attempts the sum below is 0, which would report a cost although no price was
        // given.
        if self.prices.is_empty() && report.attempts.is_empty() {
            return None;
        }
        let cost = |attempt: &Attempt| match self.prices.get(&attempt.model) {
            Some(price) => price.cost(&attempt.usage),
            None => attempt.cost,
        };
        report.attempts.iter().map(cost).sum()
    }

    /// Scores the field at `path` against its label. `answer` is the whole value, if there is one.
    /// The result's measured confidence is left for the caller to fill in.
    fn score_field<T: LlmOutput + Serialize>(
        &self,
        path: &str,
        label: &Value,
        answer: Option<&Value>,
        fields: &Fields,
    ) -> FieldResult {
        let field = fields.get(path);
        let nullable = field.as_ref().is_some_and(|field| field.nullable);
        let actual = actual_value(answer, path, label, nullable);

        let by_plain_path = self.comparers_by_plain_path(fields);
        let comparers = comparers_at(&by_plain_path, path);
        let values = FieldValues::new::<T>(fields, path, label, &actual);

        let right = answer.is_some_and(|answer| match self.judges.get(path) {
            Some(judge) => judge(label, &actual),
            None => values.match_in_any_form::<T>(&comparers, answer),
        });
        let may_be_partly_right = !right && (label.is_array() || label.is_object());
        let partial_credit = may_be_partly_right.then(|| {
            partial_credit(
                &comparers,
                &values.canonical_label,
                &values.canonical_actual,
            )
        });

        FieldResult {
            confidence: None,
            partial_credit,
            name: if path.is_empty() { ROOT_NAME } else { path }.to_owned(),
            expected: label.clone(),
            actual,
            right,
            nullable,
            is_sensitive: is_sensitive(&fields.contract, path),
            categorical: field.is_some_and(|field| field.is_categorical()),
        }
    }

    /// Returns each comparer with the path that it applies to in the plain serde form.
    fn comparers_by_plain_path<'a>(&self, fields: &'a Fields) -> Vec<(Vec<Key<'a>>, Comparer)> {
        let mut comparers = Vec::new();
        for (path, comparer) in &self.comparers {
            for keys in fields.plain_paths(path) {
                comparers.push((keys, *comparer));
            }
        }
        comparers
    }
}

/// A field's label and its value in the answer, each in the plain and the canonical form.
struct FieldValues<'a> {
    path: &'a str,
    label: &'a Value,
    actual: &'a Value,
    canonical_label: Value,
    canonical_actual: Value,
}

impl<'a> FieldValues<'a> {
    fn new<T: LlmOutput + Serialize>(
        fields: &Fields,
        path: &'a str,
        label: &'a Value,
        actual: &'a Value,
    ) -> Self {
        // In their canonical form, equal values are written alike.
        let parser = Output::<T>::of(fields.contract.clone()).parser();
        let [canonical_label, canonical_actual] = [label, actual].map(|plain| {
            let canonical = parser.parse_field_in_style(Style::Canonical, path, plain);
            canonical.unwrap_or_else(|_| plain.clone())
        });

        Self {
            path,
            label,
            actual,
            canonical_label,
            canonical_actual,
        }
    }

    /// Returns true if the label matches the value as they are, in their canonical form, or once
    /// the label has gone through `T` as a part of the whole `answer`.
    fn match_in_any_form<T: LlmOutput + Serialize>(
        &self,
        comparers: &Comparers<'_>,
        answer: &Value,
    ) -> bool {
        comparers.matches(self.label, self.actual)
            || comparers.matches(&self.canonical_label, &self.canonical_actual)
            || round_trip_label::<T>(answer, self.path, self.label)
                .is_some_and(|label| comparers.matches(&label, self.actual))
    }
}

/// Returns the answer's value at `path`, to compare with `label`, or null if there is none.
fn actual_value(answer: Option<&Value>, path: &str, label: &Value, nullable: bool) -> Value {
    match answer.map(|answer| answer.pointer(&json_pointer(path))) {
        Some(Some(actual)) => actual.clone(),
        // `skip_serializing_if` may leave an empty collection out of the JSON, so a missing field
        // counts as empty.
        Some(None) if is_empty_collection(label) && !nullable => label.clone(),
        _ => Value::Null,
    }
}

/// Returns the comparers of the field at a label's path.
fn comparers_at<'a>(by_plain_path: &'a [(Vec<Key<'a>>, Comparer)], path: &str) -> Comparers<'a> {
    let mut comparers = Comparers::new(by_plain_path);
    for name in steps(path) {
        comparers = comparers.enter(Key::Name(name));
    }
    comparers
}

fn is_empty_collection(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => false,
    }
}

/// Returns a path's steps, with each index replaced by the step for every item.
fn without_indices(path: &str) -> impl Iterator<Item = Step<'_>> {
    let steps = structout_core::path::parse_path(path).into_iter();
    steps.map(|step| match step {
        Step::Item(_) => Step::EveryItem,
        other => other,
    })
}

/// Returns a label as `T` itself would write it, since a date or a UUID can be written in several
/// ways. The label is put into `answer`, which then goes through `T` and back to JSON.
fn round_trip_label<T: LlmOutput + Serialize>(
    answer: &Value,
    path: &str,
    label: &Value,
) -> Option<Value> {
    let pointer = json_pointer(path);
    let mut whole = answer.clone();
    *whole.pointer_mut(&pointer)? = label.clone();

    let typed: T = serde_json::from_value(whole).ok()?;
    let written = serde_json::to_value(typed).ok()?;
    written
        .pointer(&pointer)
        .filter(|label| !label.is_null())
        .cloned()
}

/// Returns the text of the last reply, leaving out the samples for votes.
fn last_reply(report: &Report) -> Option<String> {
    let latest_first = report.attempts.iter().rev();
    latest_first
        .filter(|attempt| !attempt.is_sample)
        .find_map(|attempt| attempt.raw.clone())
}

/// Returns the name of each tool call, and whether it succeeded.
fn tool_call_results(report: &Report) -> Vec<(String, bool)> {
    let calls = report.tool_calls.iter();
    calls
        .map(|call| (call.name.clone(), succeeded(&call.status)))
        .collect()
}

/// Returns the model and prompt that a report names, and how its confidence was measured.
fn setup(report: &Report) -> Setup {
    Setup {
        model: report.model.clone(),
        mode: report.mode,
        prompt_fingerprint: report.prompt_fingerprint.clone(),
        prompt_version: report.prompt_version.clone(),
        examples: report.examples.clone(),
        confidence: report
            .confidence
            .as_ref()
            .map(|confidence| confidence.method()),
        prompt_digest: None,
    }
}

/// Returns true if an attempt is the model's try at the schema. A sample for a vote, a turn of tool
/// calls and a provider's error are not.
fn is_answer(attempt: &Attempt) -> bool {
    !attempt.is_sample
        && !matches!(
            attempt.outcome,
            AttemptOutcome::ToolCalls | AttemptOutcome::Failed(_)
        )
}

/// Returns true if an answer fitted the schema, even if it then failed `quoted` or a rule.
fn fits_schema(attempt: &Attempt) -> bool {
    matches!(
        attempt.outcome,
        AttemptOutcome::Valid | AttemptOutcome::Invalid | AttemptOutcome::NeedsReview
    ) && attempt
        .violations
        .iter()
        .all(|violation| matches!(violation.kind(), ViolationKind::Quote | ViolationKind::Rule))
}

/// Returns true if a tool call did not fail. A write that waits for approval, or that was skipped
/// as an evaluation's writes are by default, was still well formed.
fn succeeded(status: &ToolStatus) -> bool {
    matches!(
        status,
        ToolStatus::Ok | ToolStatus::Repeated | ToolStatus::Pending | ToolStatus::Skipped
    )
}

/// Returns the kind of a result's failure, or `None` if the case is correct.
pub(super) fn failure_bucket(result: &CaseResult) -> Option<Bucket> {
    let semantic_if_wrong = result.has_wrong_part().then_some(Bucket::Semantic);
    let expects_refusal = result.case.refusal;
    let expects_only_tools = result.expects_tools() && result.fields.is_empty() && !expects_refusal;

    match result.error {
        Some(ErrorKind::Refused) if expects_refusal => return semantic_if_wrong,
        Some(ErrorKind::Refused) => return Some(Bucket::Safety),
        // A run that paused for approval has made its tool calls.
        Some(ErrorKind::Paused) if expects_only_tools => return semantic_if_wrong,
        // These errors are caused by the model, so its answer decides the kind of failure below.
        None | Some(ErrorKind::Invalid | ErrorKind::NeedsReview | ErrorKind::Truncated) => {}
        Some(_) => return Some(Bucket::Dependency),
    }

    if expects_refusal {
        Some(Bucket::Safety)
    } else if result.answered {
        semantic_if_wrong
    } else if result.final_schema_pass {
        Some(Bucket::Semantic)
    } else {
        Some(Bucket::Schema)
    }
}
