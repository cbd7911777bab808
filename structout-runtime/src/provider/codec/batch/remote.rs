//! Reads each provider's description of a batch into one form.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{service_failure, status_of_grpc};
use crate::model::{ErrorKind, Failure};
use crate::provider::{Api, Provider, unknown_variant};

/// The member of an OpenAI batch's metadata that holds its label.
pub(in crate::provider) const LABEL_KEY: &str = "structout";

/// The state of a batch at its provider, as `provider_batch` polls it.
pub(crate) struct RemoteBatch {
    pub(crate) id: String,
    /// The name that the batch was created with, by which it is found again if the response to its
    /// creation was lost. Anthropic keeps no name.
    pub(crate) label: Option<String>,
    /// The batch's status in the provider's own word, which is shown to the user.
    pub(crate) state: String,
    /// How the batch ended. It is `None` while the batch runs.
    pub(crate) ending: Option<Ending>,
    /// The number of requests in the batch. It helps to recognise a batch that has no label.
    pub(crate) requests: u64,
    /// The number of requests that have ended, with or without success. It is shown as progress.
    pub(crate) finished: u64,
    /// The number of requests that got a reply. A download with fewer is incomplete.
    pub(crate) succeeded: u64,
    /// The places from which the results can be read.
    pub(crate) outputs: Vec<Output>,
    /// The files or the batch to delete at the provider once the results are collected.
    pub(crate) artifacts: Vec<Artifact>,
}

/// The id of a file or batch that holds requests or results at the provider, and can be deleted.
/// A batch's folder stores it in this form.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Artifact {
    /// The uploaded file of requests.
    Upload(String),
    /// A file of results or of errors.
    Results(String),
    Batch(String),
}

impl RemoteBatch {
    /// Returns true if the batch has ended, or is past being cancelled.
    pub(crate) fn is_ending(&self) -> bool {
        self.ending.is_some()
            || matches!(
                self.state.as_str(),
                "cancelling" | "canceling" | "finalizing"
            )
    }
}

/// The way in which a batch ended.
pub(crate) enum Ending {
    Complete,
    Expired,
    Cancelled,
    /// The account's queue had no capacity for the batch, so nothing was run.
    NoRoom(Failure),
    Failed(Failure),
}

/// A place that has results of a batch.
pub(crate) enum Output {
    /// The id of a file to download or, on Anthropic, the id of the batch.
    File(String),
    /// The results themselves, which Gemini can put in its description of the batch.
    Inline(Vec<Box<RawValue>>),
}

fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Failure> {
    // serde's error is dropped, since it may quote the response.
    serde_json::from_str(body).map_err(|_| {
        Failure::new(
            ErrorKind::Unavailable,
            "the response does not describe a batch; check the base URL",
        )
    })
}

/// Reads a provider's description of one batch.
pub(in crate::provider) fn read_batch(spec: &Provider, body: &str) -> Result<RemoteBatch, Failure> {
    Ok(match spec.api {
        Api::Anthropic => parse::<Anthropic>(body)?.read(),
        Api::Gemini => parse::<Gemini>(body)?.read(spec),
        Api::Responses | Api::Chat => parse::<OpenAi>(body)?.read(spec),
        _ => unknown_variant(),
    })
}

/// Reads one page of the account's batches, and the cursor of the next page if there is one.
pub(in crate::provider) fn read_page(
    spec: &Provider,
    body: &str,
) -> Result<(Vec<RemoteBatch>, Option<String>), Failure> {
    #[derive(Deserialize)]
    struct Page {
        data: Vec<Box<RawValue>>,
        #[serde(default)]
        has_more: bool,
    }

    if spec.api == Api::Gemini {
        return read_gemini_page(spec, body);
    }

    let page: Page = parse(body)?;
    let batches = read_batches(spec, &page.data)?;
    let next = match batches.last() {
        Some(last) if page.has_more => Some(last.id.clone()),
        _ => None,
    };
    Ok((batches, next))
}

fn read_gemini_page(
    spec: &Provider,
    body: &str,
) -> Result<(Vec<RemoteBatch>, Option<String>), Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page {
        operations: Vec<Box<RawValue>>,
        next_page_token: Option<String>,
    }

    // Gemini leaves an empty list out.
    let visible = body.split_whitespace().flat_map(str::chars);
    if visible.eq("{}".chars()) {
        return Ok((Vec::new(), None));
    }

    let page: Page = parse(body)?;
    let next = page.next_page_token.filter(|token| !token.is_empty());
    Ok((read_batches(spec, &page.operations)?, next))
}

fn read_batches(spec: &Provider, batches: &[Box<RawValue>]) -> Result<Vec<RemoteBatch>, Failure> {
    batches
        .iter()
        .map(|batch| read_batch(spec, batch.get()))
        .collect()
}

/// Returns the sum of the counts with these names. Gemini writes its counts as strings, and leaves
/// out zeros.
fn count(counts: &Value, names: &[&str]) -> u64 {
    let read = |count: &Value| count.as_u64().or_else(|| count.as_str()?.parse().ok());
    names
        .iter()
        .filter_map(|name| read(&counts[name]))
        .fold(0, u64::saturating_add)
}

/// Translates the error of a batch that failed as a whole. Such an error has no HTTP status, so
/// `status` only serves to classify it.
fn ending_of_error(spec: &Provider, status: u16, error: &Value) -> Ending {
    let failure = service_failure(spec, status, &error.to_string()).with_status(None);
    if failure.kind == ErrorKind::RateLimited {
        Ending::NoRoom(failure)
    } else {
        Ending::Failed(failure)
    }
}

/// OpenAI's batch object.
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
    fn read(self, spec: &Provider) -> RemoteBatch {
        let error = &self.errors["data"][0];
        let is_full =
            error["code"] == "token_limit_exceeded" || error["code"] == "request_limit_exceeded";
        let ending = match self.status.as_str() {
            "completed" => Some(Ending::Complete),
            "expired" => Some(Ending::Expired),
            "cancelled" => Some(Ending::Cancelled),
            "failed" => Some(ending_of_error(
                spec,
                if is_full { 429 } else { 400 },
                error,
            )),
            _ => None,
        };

        let results = [self.output_file_id, self.error_file_id]
            .into_iter()
            .flatten()
            .filter(|id| !id.is_empty());
        let upload = self.input_file_id.map(Artifact::Upload);
        RemoteBatch {
            id: self.id,
            label: self.metadata[LABEL_KEY].as_str().map(str::to_owned),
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

/// Anthropic's message batch object.
#[derive(Deserialize)]
struct Anthropic {
    id: String,
    processing_status: String,
    request_counts: Value,
    cancel_initiated_at: Option<String>,
    /// The time at which the batch's results were deleted.
    archived_at: Option<String>,
}

impl Anthropic {
    fn read(self) -> RemoteBatch {
        let finished = count(
            &self.request_counts,
            &["succeeded", "errored", "canceled", "expired"],
        );
        let ending = if self.cancel_initiated_at.is_some() {
            Ending::Cancelled
        } else {
            Ending::Complete
        };

        RemoteBatch {
            label: None,
            ending: (self.processing_status == "ended").then_some(ending),
            state: self.processing_status,
            requests: finished.saturating_add(count(&self.request_counts, &["processing"])),
            finished,
            succeeded: count(&self.request_counts, &["succeeded"]),
            // The batch's `results_url` is not followed, since the key would go with the request.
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

/// Gemini's long-running operation, which has the batch as its metadata.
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
    fn read(self, spec: &Provider) -> RemoteBatch {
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
            "FAILED" => Some(ending_of_error(
                spec,
                status_of_grpc(count(&self.error, &["code"])),
                &self.error,
            )),
            _ => None,
        };

        let inline = output.inlined_responses.inlined_responses;
        let inline = (!inline.is_empty()).then_some(Output::Inline(inline));

        RemoteBatch {
            // The file of results is not listed, since its name is too long for the endpoint that
            // deletes files.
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
