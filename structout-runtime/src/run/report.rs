//! The report of a run, with an attempt for each request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::confidence::BothOpinions;
use crate::model::{ErrorKind, Mode, Usage};
use crate::tool::ToolRecord;
use crate::{Confidence, Repair, Violation};

/// All that happened in a run, whether it ended in a value or an error. It holds raw replies and
/// tool results; an [`AuditRecord`](crate::AuditRecord) is the form to log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The run's id, which stays the same across its pauses.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub run_id: String,
    /// The last model that was asked, as `provider:model`.
    pub model: String,
    /// The output mode used with the last model. It is `None` if the run ended before one was
    /// chosen.
    pub mode: Option<Mode>,
    /// The fingerprint of the schema in the last model's dialect.
    pub schema_fingerprint: String,
    /// A hash of the instructions and examples that the last model was sent.
    pub prompt_fingerprint: String,
    /// The version of the prompt, if the caller or a bundle gave one.
    pub prompt_version: Option<PromptVersion>,
    /// Every request, in order. The requests for chunks are in the order of the input.
    pub attempts: Vec<Attempt>,
    /// Every tool call, in order.
    pub tool_calls: Vec<ToolRecord>,
    /// The tokens of all attempts together.
    pub usage: Usage,
    /// The time that the run took, without waits for a person or for a batch's rate limit.
    pub elapsed: Duration,
    /// Notes on what the run did differently than asked, such as a change of mode or a fallback to
    /// another model.
    pub notes: Vec<String>,
    /// The ids of the cases that were picked as examples, in the order in which the model read
    /// them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// The confidence of the answer that was accepted or sent to review, and how it was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Confidence>,
    /// True if the answer came from the [cache](crate::Client::cache) or an identical call in
    /// flight. There are then no attempts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cached: bool,
    /// How many bytes of the input, its documents and the history were
    /// [cut](crate::Extract::cut_to_fit).
    #[serde(default, skip_serializing_if = "crate::format::is_zero")]
    pub cut_bytes: usize,
    /// The byte ranges of the input that the model was not shown, since the
    /// [ranker](crate::guide::learning) was sure that no field is in them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<std::ops::Range<usize>>,
    /// The ranker's and the model's opinions, if the call is being evaluated and has a ranker.
    #[serde(skip)]
    pub(crate) opinions: Option<Box<BothOpinions>>,
}

impl Report {
    /// Returns the cost of all attempts, at the client's [prices](crate::Client::prices), or `None`
    /// if any has no known cost.
    pub fn cost(&self) -> Option<f64> {
        self.attempts
            .iter()
            .try_fold(0.0, |sum, attempt| Some(sum + attempt.cost?))
    }

    /// Returns the repairs of the last reply that was not a sample for a vote.
    pub fn repairs(&self) -> &[Repair] {
        self.attempts
            .iter()
            .rfind(|attempt| !attempt.is_sample)
            .map_or(&[], |attempt| &attempt.repairs)
    }
}

/// One request and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// The model, as `provider:model`.
    pub model: String,
    /// The output mode.
    pub mode: Mode,
    /// What came of the request.
    pub outcome: AttemptOutcome,
    /// What was wrong with the answer.
    pub violations: Vec<Violation>,
    /// The repairs that were needed to read the reply.
    pub repairs: Vec<Repair>,
    /// The answer as the model wrote it, whole or not, or its refusal. It is `None` if there was no
    /// reply. Where a field is `sensitive`, it is what could be read of the answer, redacted.
    pub raw: Option<String>,
    /// What the model wrote, if it was asked again for only the wrong parts of its answer. `raw` is
    /// then the earlier answer with these corrections merged in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parts: Option<String>,
    /// The byte range of the input that the request held, if that was one chunk of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunk: Option<std::ops::Range<usize>>,
    /// True if the request was made for a vote on an answer that had passed already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sample: bool,
    /// Why there was no reply, or why it could not be checked.
    pub error: Option<String>,
    /// The provider's id for the request, or else for the reply.
    pub request_id: Option<String>,
    /// The model's name as the provider's reply gives it, often with a version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model_version: Option<String>,
    /// The time from sending the request to the end of the reply.
    pub latency: Duration,
    /// The tokens that the request used.
    pub usage: Usage,
    /// The cost of the tokens, in the currency of the prices. It is `None` if the model has no
    /// price, or its reply had no count of tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// What the provider may have billed for a reply that timed out or broke off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) estimated_cost: Option<f64>,
}

impl Attempt {
    /// Returns the cost that a spending cap counts, which for a lost reply is the estimate.
    pub(crate) fn cost_toward_cap(&self) -> Option<f64> {
        self.estimated_cost.or(self.cost)
    }
}

/// What came of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AttemptOutcome {
    /// The answer passed every check.
    Valid,
    /// The answer had violations, or there was none.
    Invalid,
    /// A rule asked for a person, and nothing else was wrong.
    NeedsReview,
    /// The model called tools.
    ToolCalls,
    /// The reply hit the token cap.
    Truncated,
    /// The model declined, or a filter stopped it.
    Refused,
    /// There was no usable reply, or it could not be checked.
    Failed(ErrorKind),
}

/// Which prompt a run used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PromptVersion {
    /// The prompt's name.
    pub id: String,
    /// The prompt's version.
    pub version: String,
    /// A hash of the prompt's content.
    pub hash: String,
    /// True if the prompt was served from a cache because its registry was down.
    pub degraded: bool,
}

impl PromptVersion {
    /// Returns a version that is not degraded.
    pub fn new(id: impl Into<String>, version: impl Into<String>, hash: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            version: version.into(),
            hash: hash.into(),
            degraded: false,
        }
    }
}
