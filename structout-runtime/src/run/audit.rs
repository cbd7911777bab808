use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::PromptVersion;
use super::machine::Machine;
use crate::Violation;
use crate::decode::Reading;
use crate::format::Version;
use crate::model::{ErrorKind, Usage};
use crate::tool::ToolStatus;
use crate::tree::Style;

/// What to keep of a run. It has no input text and no raw reply, and `sensitive` fields are redacted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditRecord {
    version: Version<1>,
    /// When the run ended, in milliseconds since 1970.
    pub unix_ms: u64,
    /// The last model that was asked.
    pub model: String,
    /// The providers' ids for the requests.
    pub request_ids: Vec<String>,
    /// The version of the prompt, if it has one.
    pub prompt_version: Option<PromptVersion>,
    /// A hash of the instructions and examples.
    pub prompt_fingerprint: String,
    /// The name of the answer's schema.
    pub schema_name: String,
    /// A hash of that schema.
    pub schema_fingerprint: String,
    /// SHA-256 over the context documents, the input and the attachments.
    pub input_digest: String,
    /// Room for the input itself. The library leaves it empty; a record needs it to become an evaluation case.
    pub input: Option<String>,
    /// The accepted answer, or else the last rejected one, in its plain serde form.
    pub result: Option<Value>,
    /// Why the run failed. `None` means that `result` was accepted.
    pub error: Option<ErrorKind>,
    /// What was wrong with each rejected answer, in order.
    pub violations: Vec<Violation>,
    /// Each tool call's name and status.
    pub tools: Vec<(String, ToolStatus)>,
    /// The tokens used.
    pub usage: Usage,
    /// What they cost, if that is known and a request was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// Whether the answer came from the cache.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cached: bool,
    /// The caller's own tags.
    pub tags: BTreeMap<String, String>,
    /// Room for the value that a person later says is right.
    pub correction: Option<Value>,
}

impl AuditRecord {
    pub(super) fn of(machine: &Machine, error: Option<ErrorKind>) -> Self {
        let (report, contract) = (machine.report(), machine.contract());
        let mut violations: Vec<_> =
            report.attempts.iter().flat_map(|attempt| attempt.violations.clone()).collect();
        violations.extend_from_slice(machine.merged_violations().unwrap_or_default());
        violations.iter_mut().for_each(|violation| violation.nearest = None);
        Self {
            version: Version,
            unix_ms: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64),
            model: report.model.clone(),
            request_ids: report.attempts.iter().filter_map(|attempt| attempt.request_id.clone()).collect(),
            prompt_version: report.prompt_version.clone(),
            prompt_fingerprint: report.prompt_fingerprint.clone(),
            schema_name: contract.name.clone(),
            schema_fingerprint: report.schema_fingerprint.clone(),
            input_digest: machine.input_digest().to_owned(),
            input: None,
            result: machine.verdicts().into_iter().rev().find_map(|(answer, _)| {
                let tree = Reading::reread(contract, answer);
                (!tree.faulty).then(|| tree.redacted().to_plain(Style::Whole))
            }),
            error,
            violations,
            tools: report.tool_calls.iter().map(|call| (call.name.clone(), call.status)).collect(),
            usage: report.usage,
            cost: report.cost().filter(|_| !report.attempts.is_empty()),
            is_cached: report.is_cached,
            tags: machine.task().tags.clone(),
            correction: None,
        }
    }
}
