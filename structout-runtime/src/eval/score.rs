//! From one extraction's outcome to a case's result.

use std::collections::BTreeMap;
use std::iter::repeat;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use structout_core::contract::plain::Key;
use structout_core::path::Step;
use structout_core::schema::SharedContract;
use structout_core::tree::Style;

use super::cases::Labelled;
use super::comparer::Comparers;
use super::fields::{Fields, WHOLE, pointer, steps};
use super::overlap::partly_right;
use super::redaction::{Redaction, is_sensitive};
use super::{Bucket, CaseResult, Comparer, FieldResult, Setup};
use crate::tool::ToolStatus;
use crate::{
    Attempt, AttemptOutcome, Error, ErrorKind, LlmOutput, Outcome, Output, Price, Report,
    ViolationKind,
};

/// Takes a label and an answer.
pub(super) type Judge = dyn Fn(&Value, &Value) -> bool + Send + Sync;

/// The settings that turn an outcome into a result.
#[derive(Default)]
pub(super) struct Scoring {
    /// By path. The empty path holds the default.
    pub(super) comparers: BTreeMap<String, Comparer>,
    /// The caller's own, by field.
    pub(super) judges: BTreeMap<String, Arc<Judge>>,
    pub(super) confidence: Option<String>,
    pub(super) score_reviews: bool,
    pub(super) prices: BTreeMap<String, Price>,
}

impl Scoring {
    /// The settings that do not fit the type.
    pub(super) fn problems(&self, fields: &Fields) -> Vec<String> {
        let mut problems = Vec::new();
        for (path, comparer) in &self.comparers {
            if fields.places(path).is_empty() {
                problems.push(format!(
                    "there is a comparer for `{path}`, which is not a field of the type"
                ));
            }
            let mut earlier = self
                .comparers
                .iter()
                .take_while(|(other, _)| *other != path);
            let is_rival = |(other, its): &(&String, &Comparer)| {
                *its != comparer && unindexed(other).eq(unindexed(path))
            };
            if let Some((other, _)) = earlier.find(is_rival) {
                problems.push(format!(
                    "`{other}` and `{path}` have different comparers, but an index stands for every item"
                ));
            }
            if !comparer.is_usable() {
                problems.push(format!(
                    "the tolerance for `{path}` must be a finite number, 0 or more"
                ));
            }
        }
        for path in self
            .judges
            .keys()
            .filter(|path| fields.get(path).is_none_or(|field| field.is_group()))
        {
            problems.push(format!(
                "there is a judge for `{path}`, which is not a field that takes a label"
            ));
        }
        if let Some(path) = &self.confidence
            && !fields.is_float(path)
        {
            problems.push(format!(
                "the confidence field `{path}` must be an f32 or f64 field, from 0 to 1, and in no map"
            ));
        }
        problems.extend(
            self.prices
                .iter()
                .filter_map(|(model, price)| price.problem(model)),
        );
        problems
    }

    /// The settings that decide what counts as right. Saved runs hold this text, so its wording must not change.
    pub(super) fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (path, comparer) in &self.comparers {
            let fields = if path.is_empty() { "all fields" } else { path };
            lines.push(format!("{fields}: {}", comparer.describe()));
        }
        lines.extend(
            self.judges
                .keys()
                .map(|path| format!("{path}: a judge of its own")),
        );
        if self.score_reviews {
            lines.push("values held for review are scored".to_owned());
        }
        lines
    }

    pub(super) fn score<T: LlmOutput + Serialize>(
        &self,
        entry: &Labelled,
        fields: &Fields,
        covered: &[String],
        tools: &[SharedContract],
        outcome: &Result<Outcome<T>, Error>,
    ) -> Result<CaseResult, serde_json::Error> {
        let (report, value) = match outcome {
            Ok(outcome) => (&outcome.report, Some(serde_json::to_value(&outcome.value)?)),
            Err(error) if self.score_reviews && error.kind() == ErrorKind::NeedsReview => (
                error.report(),
                error
                    .rejected::<T>()
                    .map(serde_json::to_value)
                    .transpose()?,
            ),
            Err(error) => (error.report(), None),
        };
        let answers = || report.attempts.iter().filter(|attempt| is_answer(attempt));
        let confidence = report.confidence.as_ref().filter(|_| value.is_some());
        let mut verdicts = Vec::new();
        for (path, label) in &entry.labels {
            let confidence = confidence.and_then(|confidence| confidence.of_field(path));
            verdicts.push(FieldResult {
                confidence,
                ..self.judge::<T>(path, label, value.as_ref(), fields)
            });
        }
        let least = covered
            .iter()
            .filter_map(|path| confidence?.of_field(path))
            .reduce(f64::min);
        let mut result = CaseResult {
            case: entry.case.clone(),
            setup: setup(report),
            failure: None,
            answered: value.is_some(),
            fields: verdicts,
            reply: report
                .attempts
                .iter()
                .rev()
                .filter(|attempt| !attempt.is_sample)
                .find_map(|attempt| attempt.raw.clone()),
            error: outcome.as_ref().err().map(|error| error.kind()),
            message: outcome.as_ref().err().map(|error| error.to_string()),
            first_schema_pass: answers().next().is_some_and(fits_schema),
            final_schema_pass: answers().next_back().is_some_and(fits_schema),
            rule_pass: outcome.is_ok(),
            tool_calls: report
                .tool_calls
                .iter()
                .map(|call| (call.name.clone(), succeeded(&call.status)))
                .collect(),
            wrong_arguments: super::arguments::mistakes(&entry.case, tools, report),
            confidence: value
                .as_ref()
                .and_then(|value| fields.float(value, self.confidence.as_ref()?)),
            measured_confidence: least,
            scores: BTreeMap::new(),
            requests: report.attempts.len(),
            usage: report.usage,
            cost: self.cost(report),
            latency_ms: report.elapsed.as_micros() as f64 / 1000.0,
            redaction: Redaction::of(entry, fields, tools, outcome, value.as_ref()),
        };
        result.failure = failure(&result);
        Ok(result)
    }

    /// `None` unless every model that was asked has a price, here or in the client.
    fn cost(&self, report: &Report) -> Option<f64> {
        if self.prices.is_empty() && report.attempts.is_empty() {
            return None;
        }
        let cost = |attempt: &Attempt| match self.prices.get(&attempt.model) {
            Some(price) => price.of(&attempt.usage),
            None => attempt.cost,
        };
        report.attempts.iter().map(cost).sum()
    }

    fn judge<T: LlmOutput + Serialize>(
        &self,
        path: &str,
        label: &Value,
        value: Option<&Value>,
        fields: &Fields,
    ) -> FieldResult {
        let field = fields.get(path);
        let nullable = field.as_ref().is_some_and(|field| field.nullable);
        let is_empty = label.as_array().is_some_and(Vec::is_empty)
            || label.as_object().is_some_and(|map| map.is_empty());
        let actual = match value.map(|value| value.pointer(&pointer(path))) {
            Some(Some(actual)) => actual.clone(),
            // `skip_serializing_if` leaves empty collections out.
            Some(None) if is_empty && !nullable => label.clone(),
            _ => Value::Null,
        };
        let placed = |(path, comparer): (&String, &Comparer)| {
            fields.places(path).into_iter().zip(repeat(*comparer))
        };
        let all: Vec<_> = self.comparers.iter().flat_map(placed).collect();
        let comparer = steps(path).fold(Comparers::new(&all), |outer, name| {
            outer.enter(Key::Name(name))
        });
        // In their normal form, equal values have one spelling.
        let parser = Output::<T>::of(fields.contract.clone()).parser();
        let [normal_label, normal_actual] = [label, &actual].map(|plain| {
            parser
                .field_in(Style::Normal, path, plain)
                .unwrap_or_else(|_| plain.clone())
        });
        let right = value.is_some_and(|value| {
            if let Some(judge) = self.judges.get(path) {
                return judge(label, &actual);
            }
            comparer.matches(label, &actual)
                || comparer.matches(&normal_label, &normal_actual)
                || respelled::<T>(value, path, label)
                    .is_some_and(|label| comparer.matches(&label, &actual))
        });
        let has_parts = label.is_array() || label.is_object();
        FieldResult {
            confidence: None,
            partly_right: (has_parts && !right)
                .then(|| partly_right(&comparer, &normal_label, &normal_actual)),
            name: if path.is_empty() { WHOLE } else { path }.to_owned(),
            expected: label.clone(),
            actual,
            right,
            nullable,
            is_sensitive: is_sensitive(&fields.contract, path),
            categorical: field.is_some_and(|field| field.is_categorical()),
        }
    }
}

fn unindexed(path: &str) -> impl Iterator<Item = Step<'_>> {
    let steps = structout_core::path::steps(path).into_iter();
    steps.map(|step| {
        if let Step::Item(_) = step {
            Step::EveryItem
        } else {
            step
        }
    })
}

/// A label as `T` itself would write it. A date or a UUID has several spellings.
fn respelled<T: LlmOutput + Serialize>(value: &Value, path: &str, label: &Value) -> Option<Value> {
    let mut whole = value.clone();
    let pointer = pointer(path);
    *whole.pointer_mut(&pointer)? = label.clone();
    let written = serde_json::to_value(serde_json::from_value::<T>(whole).ok()?).ok()?;
    written
        .pointer(&pointer)
        .filter(|label| !label.is_null())
        .cloned()
}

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

/// A sample, a tool turn or a provider's fault is not the model's try at the schema.
fn is_answer(attempt: &Attempt) -> bool {
    !attempt.is_sample
        && !matches!(
            attempt.outcome,
            AttemptOutcome::ToolCalls | AttemptOutcome::Failed(_)
        )
}

fn fits_schema(attempt: &Attempt) -> bool {
    matches!(
        attempt.outcome,
        AttemptOutcome::Valid | AttemptOutcome::Invalid | AttemptOutcome::NeedsReview
    ) && attempt
        .violations
        .iter()
        .all(|violation| matches!(violation.kind(), ViolationKind::Quote | ViolationKind::Rule))
}

/// A write that was held back, for approval or by `read_only`, was still well formed.
fn succeeded(status: &ToolStatus) -> bool {
    matches!(
        status,
        ToolStatus::Ok | ToolStatus::Repeated | ToolStatus::Pending | ToolStatus::Skipped
    )
}

fn failure(result: &CaseResult) -> Option<Bucket> {
    let semantic = result.has_wrong_part().then_some(Bucket::Semantic);
    let is_models_doing = |kind| {
        matches!(
            kind,
            ErrorKind::Invalid | ErrorKind::NeedsReview | ErrorKind::Truncated
        )
    };
    match result.error {
        Some(ErrorKind::Refused) if result.case.refusal => semantic,
        Some(ErrorKind::Refused) => Some(Bucket::Safety),
        Some(ErrorKind::Paused)
            if result.expects_tools() && result.fields.is_empty() && !result.case.refusal =>
        {
            semantic
        }
        Some(kind) if !is_models_doing(kind) => Some(Bucket::Dependency),
        _ if result.case.refusal => Some(Bucket::Safety),
        _ if result.answered => semantic,
        _ if result.final_schema_pass => Some(Bucket::Semantic),
        _ => Some(Bucket::Schema),
    }
}
