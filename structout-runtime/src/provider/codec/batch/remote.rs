//! A batch as its provider describes it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{refusal, status_of_grpc};
use crate::model::{ErrorKind, Failure};
use crate::provider::{Api, Provider};

pub(crate) struct Remote {
    pub(crate) id: String,
    /// What it was called when it was made. Anthropic keeps no name.
    pub(crate) label: Option<String>,
    /// In the provider's own word.
    pub(crate) state: String,
    /// `None` while it runs.
    pub(crate) ending: Option<Ending>,
    pub(crate) requests: u64,
    pub(crate) finished: u64,
    pub(crate) succeeded: u64,
    pub(crate) outputs: Vec<Output>,
    pub(crate) artifacts: Vec<Artifact>,
}

/// What holds a batch's requests or results at the provider and can be deleted, by its id.
// The variants' names are the stored format.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Artifact {
    Upload(String),
    Results(String),
    Batch(String),
}

impl Remote {
    /// Whether it has ended, or is past being cancelled.
    pub(crate) fn is_ending(&self) -> bool {
        self.ending.is_some()
            || matches!(
                self.state.as_str(),
                "cancelling" | "canceling" | "finalizing"
            )
    }
}

pub(crate) enum Ending {
    Complete,
    Expired,
    Cancelled,
    /// The account's queue had no room for it, so nothing was run.
    NoRoom(Failure),
    Failed(Failure),
}

pub(crate) enum Output {
    /// A file's id or, on Anthropic, the batch's.
    File(String),
    Inline(Vec<Box<RawValue>>),
}

fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Failure> {
    // serde's error may quote the response.
    serde_json::from_str(body).map_err(|_| {
        Failure::new(
            ErrorKind::Unavailable,
            "the response does not describe a batch; check the base URL",
        )
    })
}

pub(in crate::provider) fn remote(row: &Provider, body: &str) -> Result<Remote, Failure> {
    Ok(match row.api {
        Api::Anthropic => parse::<Anthropic>(body)?.read(),
        Api::Gemini => parse::<Gemini>(body)?.read(row),
        Api::Responses | Api::Chat | _ => parse::<OpenAi>(body)?.read(row),
    })
}

/// One page of the account's batches, and where the next begins.
pub(in crate::provider) fn page(
    row: &Provider,
    body: &str,
) -> Result<(Vec<Remote>, Option<String>), Failure> {
    #[derive(Deserialize)]
    struct Page {
        data: Vec<Box<RawValue>>,
        #[serde(default)]
        has_more: bool,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Operations {
        operations: Vec<Box<RawValue>>,
        next_page_token: Option<String>,
    }
    let read = |all: Vec<Box<RawValue>>| {
        all.iter()
            .map(|one| remote(row, one.get()))
            .collect::<Result<Vec<_>, _>>()
    };
    if row.api == Api::Gemini {
        // It leaves an empty list out.
        if body
            .split_whitespace()
            .flat_map(str::chars)
            .eq("{}".chars())
        {
            return Ok((Vec::new(), None));
        }
        let Operations {
            operations,
            next_page_token,
        } = parse(body)?;
        return Ok((
            read(operations)?,
            next_page_token.filter(|token| !token.is_empty()),
        ));
    }
    let Page { data, has_more } = parse(body)?;
    let batches = read(data)?;
    let next = batches
        .last()
        .filter(|_| has_more)
        .map(|last| last.id.clone());
    Ok((batches, next))
}

/// Gemini writes its counts as strings, and leaves out zeros.
fn count(counts: &Value, names: &[&str]) -> u64 {
    let read = |count: &Value| count.as_u64().or_else(|| count.as_str()?.parse().ok());
    names
        .iter()
        .filter_map(|name| read(&counts[name]))
        .fold(0, u64::saturating_add)
}

/// The error of a whole batch, which came with no status of its own.
fn failed(row: &Provider, status: u16, error: &Value) -> Ending {
    let failure = refusal(row, status, &error.to_string()).with_status(None);
    if failure.kind == ErrorKind::RateLimited {
        Ending::NoRoom(failure)
    } else {
        Ending::Failed(failure)
    }
}

#[derive(Deserialize)]
struct OpenAi {
    id: String,
    status: String,
    input_file_id: Option<String>,
    output_file_id: Option<String>,
    error_file_id: Option<String>,
    #[serde(default)]
    request_counts: Value,
    #[serde(default)]
    errors: Value,
    #[serde(default)]
    metadata: Value,
}

impl OpenAi {
    fn read(self, row: &Provider) -> Remote {
        let error = &self.errors["data"][0];
        let is_full =
            error["code"] == "token_limit_exceeded" || error["code"] == "request_limit_exceeded";
        let ending = match self.status.as_str() {
            "completed" => Some(Ending::Complete),
            "expired" => Some(Ending::Expired),
            "cancelled" => Some(Ending::Cancelled),
            "failed" => Some(failed(row, if is_full { 429 } else { 400 }, error)),
            _ => None,
        };
        let results = [self.output_file_id, self.error_file_id]
            .into_iter()
            .flatten()
            .filter(|id| !id.is_empty());
        let upload = self.input_file_id.map(Artifact::Upload);
        Remote {
            id: self.id,
            label: self.metadata["structout"].as_str().map(str::to_owned),
            state: self.status,
            ending,
            requests: count(&self.request_counts, &["total"]),
            finished: count(&self.request_counts, &["completed", "failed"]),
            succeeded: count(&self.request_counts, &["completed"]),
            artifacts: results
                .clone()
                .map(Artifact::Results)
                .chain(upload)
                .collect(),
            outputs: results.map(Output::File).collect(),
        }
    }
}

#[derive(Deserialize)]
struct Anthropic {
    id: String,
    processing_status: String,
    request_counts: Value,
    cancel_initiated_at: Option<String>,
    /// Set once its results are gone.
    archived_at: Option<String>,
}

impl Anthropic {
    fn read(self) -> Remote {
        let finished = count(
            &self.request_counts,
            &["succeeded", "errored", "canceled", "expired"],
        );
        let ending = if self.cancel_initiated_at.is_some() {
            Ending::Cancelled
        } else {
            Ending::Complete
        };
        Remote {
            label: None,
            ending: (self.processing_status == "ended").then_some(ending),
            state: self.processing_status,
            requests: finished.saturating_add(count(&self.request_counts, &["processing"])),
            finished,
            succeeded: count(&self.request_counts, &["succeeded"]),
            // Its `results_url` is not followed, since the key would go with the request.
            outputs: Vec::from_iter(
                self.archived_at
                    .is_none()
                    .then(|| Output::File(self.id.clone())),
            ),
            artifacts: vec![Artifact::Batch(self.id.clone())],
            id: self.id,
        }
    }
}

#[derive(Deserialize)]
struct Gemini {
    name: String,
    metadata: GeminiBatch,
    #[serde(default)]
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiBatch {
    display_name: Option<String>,
    state: String,
    batch_stats: Value,
    output: GeminiOutput,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiOutput {
    responses_file: Option<String>,
    inlined_responses: GeminiResponses,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiResponses {
    inlined_responses: Vec<Box<RawValue>>,
}

impl Gemini {
    fn read(self, row: &Provider) -> Remote {
        let GeminiBatch {
            display_name,
            state,
            batch_stats,
            output,
        } = self.metadata;
        let ending = match state.trim_start_matches("BATCH_STATE_") {
            "SUCCEEDED" => Some(Ending::Complete),
            "EXPIRED" => Some(Ending::Expired),
            "CANCELLED" => Some(Ending::Cancelled),
            "FAILED" => Some(failed(
                row,
                status_of_grpc(count(&self.error, &["code"])),
                &self.error,
            )),
            _ => None,
        };
        let inline = output.inlined_responses.inlined_responses;
        let inline = (!inline.is_empty()).then_some(Output::Inline(inline));
        Remote {
            // The file of results has a longer name than the route for deleting a file takes.
            artifacts: vec![Artifact::Batch(self.name.clone())],
            id: self.name,
            label: display_name,
            state,
            ending,
            requests: count(&batch_stats, &["requestCount"]),
            finished: count(
                &batch_stats,
                &["successfulRequestCount", "failedRequestCount"],
            ),
            succeeded: count(&batch_stats, &["successfulRequestCount"]),
            outputs: Vec::from_iter(output.responses_file.map(Output::File).or(inline)),
        }
    }
}
