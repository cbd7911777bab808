//! The audit record: the summary of a run that is safe to log.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use structout_core::check::mask::Mask;
use structout_core::decode::Decoder;
use structout_core::tree::Style;

use super::machine::Machine;
use super::{Attempt, PromptVersion};
use crate::Violation;
use crate::format::Version;
use crate::model::{ErrorKind, Usage};
use crate::tool::{Caller, Decision, ToolStatus};

/// What to keep of a run. It has no input text and no raw reply, and `sensitive` fields are
/// redacted.
///
/// A run that pauses has a record for each period between pauses, all with one `run_id`. Each
/// counts only its own requests, tokens and time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditRecord {
    version: Version<1>,
    /// The run's id, as in its report and its spans.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub run_id: String,
    /// The caller that the run acted for, without its attributes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caller: Option<Caller>,
    /// When the run ended, in milliseconds since 1970.
    pub unix_ms: u64,
    /// The last model that was asked.
    pub model: String,
    /// The model's name as its last reply gave it, often with a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_version: Option<String>,
    /// How long the run took, in milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    /// The providers' ids for the requests.
    pub request_ids: Vec<String>,
    /// The version of the prompt, if it has one.
    pub prompt_version: Option<PromptVersion>,
    /// A hash of the instructions and examples.
    pub prompt_fingerprint: String,
    /// The name of the answer's schema.
    pub schema_name: String,
    /// A hash of the answer's schema.
    pub schema_fingerprint: String,
    /// SHA-256 over the context documents, the input and the attachments.
    pub input_digest: String,
    /// A slot for the input itself. The library leaves it empty; a record needs it to become an
    /// evaluation case.
    pub input: Option<String>,
    /// The accepted answer, or else the last rejected one, in its plain serde form.
    pub result: Option<Value>,
    /// Why the run failed. `None` means that `result` was accepted.
    pub error: Option<ErrorKind>,
    /// What was wrong with each rejected answer, in order.
    pub violations: Vec<Violation>,
    /// Each tool call's name and status.
    pub tools: Vec<(String, ToolStatus)>,
    /// The idempotency key of each call with side effects, by its index in `tools`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idempotency_keys: Vec<(usize, String)>,
    /// Each person's decision, by its call's index in `tools`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<(usize, Decision)>,
    /// The tokens used.
    pub usage: Usage,
    /// The cost of the tokens in the currency of the prices, if that is known and a request was
    /// sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// True if the answer came from the cache.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cached: bool,
    /// The caller's own tags.
    pub tags: BTreeMap<String, String>,
    /// A slot for the value that a person later says is right.
    pub correction: Option<Value>,
}

/// Returns the last answer that could be read, without its sensitive values.
fn redacted_result(machine: &Machine, mask: &Mask) -> Option<Value> {
    for (answer, _) in machine.validated_answers().into_iter().rev() {
        let tree = Decoder::realigned_tree(machine.contract(), answer);
        if !tree.faulty {
            return Some(tree.redacted(mask).to_plain(Style::Verbatim));
        }
    }
    None
}

/// Returns the violations of `attempts`, and those of a merged or doubtful answer, which no attempt
/// has. Sensitive values and passages of the input are taken out.
fn redacted_violations(machine: &Machine, attempts: &[Attempt], mask: &Mask) -> Vec<Violation> {
    let mut violations: Vec<_> = attempts
        .iter()
        .flat_map(|attempt| attempt.violations.clone())
        .collect();
    violations.extend_from_slice(machine.override_violations().unwrap_or_default());

    for violation in &mut violations {
        violation.nearest = None;
    }
    mask.redact(&mut violations);
    violations
}

impl AuditRecord {
    /// Summarizes the run since its start or its last pause.
    pub(super) fn of(machine: &Machine, error: Option<ErrorKind>, latency: Duration) -> Self {
        let report = machine.report();
        let contract = machine.contract();
        let caller = &machine.task().caller;

        let audited = machine.audited();
        let attempts = report.attempts.get(audited.attempts..).unwrap_or_default();
        let mask = machine.mask();
        let calls = machine.redacted_calls(&mask);
        let calls = calls.get(audited.tool_calls..).unwrap_or_default();

        let mut usage = Usage::default();
        for attempt in attempts {
            usage += attempt.usage;
        }
        let cost = if attempts.is_empty() {
            None
        } else {
            attempts.iter().map(|attempt| attempt.cost).sum()
        };

        let mut idempotency_keys = Vec::new();
        let mut decisions = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            if let Some(key) = &call.idempotency_key {
                idempotency_keys.push((index, key.clone()));
            }
            if let Some(decision) = &call.decision {
                decisions.push((index, decision.clone()));
            }
        }

        Self {
            version: Version,
            run_id: report.run_id.clone(),
            caller: (*caller != Caller::default()).then(|| caller.without_attributes()),
            model_version: report
                .attempts
                .iter()
                .rev()
                .filter(|attempt| attempt.model == report.model)
                .find_map(|attempt| attempt.model_version.clone()),
            latency_ms: Some(latency.as_millis() as u64),
            unix_ms: crate::clock::unix_ms(),
            model: report.model.clone(),
            request_ids: attempts
                .iter()
                .filter_map(|attempt| attempt.request_id.clone())
                .collect(),
            prompt_version: report.prompt_version.clone(),
            prompt_fingerprint: report.prompt_fingerprint.clone(),
            schema_name: contract.name.clone(),
            schema_fingerprint: report.schema_fingerprint.clone(),
            input_digest: machine.input_digest().to_owned(),
            input: None,
            result: redacted_result(machine, &mask),
            error,
            violations: redacted_violations(machine, attempts, &mask),
            idempotency_keys,
            decisions,
            tools: calls
                .iter()
                .map(|call| (call.name.clone(), call.status))
                .collect(),
            usage,
            cost,
            is_cached: report.is_cached,
            tags: machine.task().tags.clone(),
            correction: None,
        }
    }
}
