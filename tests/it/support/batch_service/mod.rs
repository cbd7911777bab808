//! A fake of each provider's batch service, for the loopback server. The fake enforces the
//! documented limits, and shuffles its results.

mod payloads;
mod routes;

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::formats::{Turn, Wire};
use super::server::{Received, Response};

/// The index in [`Batch::results`] of the lines of answers.
const ANSWERS: usize = 0;
/// The index in [`Batch::results`] of the lines of errors.
const ERRORS: usize = 1;

/// The scripted result of one request in a batch.
pub enum ScriptedResult {
    Answers(Turn),
    /// The request fails with this HTTP status.
    Fails(u16),
    /// The request has no line among the results.
    Missing,
}

/// What goes wrong with one call that creates a batch.
#[derive(Clone, Copy)]
pub enum CreationFault {
    /// The batch is created, and the connection closes with no reply.
    LostReply,
    /// The connection closes, and no batch is created.
    LostRequest,
    /// The batch is made, and the reply is a 500.
    ErrorAfterCreation,
    /// The reply has this HTTP status, and no batch is created.
    Refused(u16),
}

/// The state of a batch at the provider.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Complete,
    Expired,
    Cancelled,
    /// The batch has failed as a whole, with this error code.
    Failed(&'static str),
}

/// One batch at the provider.
pub struct Batch {
    pub id: String,
    pub state: State,
    /// The number of requests.
    pub size: usize,
    /// OpenAI's metadata, or Gemini's display name.
    label: Value,
    /// The custom id and the body of each request, until the batch ends.
    requests: Vec<(String, String)>,
    /// True if the requests came in the call that created the batch, which Gemini allows.
    is_inline: bool,
    succeeded: usize,
    /// The lines of answers, and those of errors.
    pub results: [Vec<String>; 2],
}

/// One account's batches and files. The public fields script its faults.
pub struct BatchService {
    wire: Wire,
    /// Decides each request's result from its body.
    model: Box<dyn FnMut(&str) -> ScriptedResult + Send>,
    /// The uploads that have not been deleted, by id. Creating a batch empties its upload's text.
    files: HashMap<String, String>,
    /// The ids of the batches and the result files that have been deleted.
    deleted: HashSet<String>,
    /// While this is set, every deletion gets a 500.
    pub refuses_deletion: bool,
    pub batches: Vec<Batch>,
    /// The faults that the next calls to create a batch meet, in order.
    pub creation_faults: VecDeque<CreationFault>,
    /// While this is set, batches keep running. Otherwise a batch ends when it is first polled.
    pub keeps_running: bool,
    /// The indexes of the batches that will expire, with half of their requests run.
    pub expiring: Vec<usize>,
    /// The most requests that may be running.
    pub queue_limit: usize,
    /// The custom ids of all requests that the service has accepted.
    request_ids: HashSet<String>,
    /// How often a request's id has been submitted a second time.
    pub repeats: usize,
}

impl BatchService {
    pub fn new(wire: Wire, model: impl FnMut(&str) -> ScriptedResult + Send + 'static) -> Self {
        Self {
            wire,
            model: Box::new(model),
            files: HashMap::new(),
            deleted: HashSet::new(),
            refuses_deletion: false,
            batches: Vec::new(),
            creation_faults: VecDeque::new(),
            keeps_running: false,
            expiring: Vec::new(),
            queue_limit: usize::MAX,
            request_ids: HashSet::new(),
            repeats: 0,
        }
    }

    /// Returns the number of requests in each batch, in the order of creation.
    pub fn sizes(&self) -> Vec<usize> {
        self.batches.iter().map(|batch| batch.size).collect()
    }

    /// Returns the ids of the files and batches that still hold data, and can be deleted.
    pub fn undeleted_ids(&self) -> Vec<String> {
        let mut ids: Vec<_> = self.files.keys().cloned().collect();
        for Batch { id, results, .. } in &self.batches {
            match self.wire {
                Wire::Anthropic | Wire::Gemini => ids.push(id.clone()),
                Wire::Responses | Wire::Chat => {
                    let files = ["answers", "errors"]
                        .into_iter()
                        .zip(results)
                        .filter(|(_, lines)| !lines.is_empty());
                    ids.extend(files.map(|(kind, _)| format!("{id}.{kind}")));
                }
            }
        }
        ids.retain(|id| !self.deleted.contains(id));
        ids
    }

    fn delete(&mut self, id: &str) -> Result<Response, u16> {
        if self.refuses_deletion {
            return Err(500);
        }
        if self
            .batches
            .iter()
            .any(|batch| batch.id == id && batch.state == State::Running)
        {
            return Err(400);
        }
        if !self.undeleted_ids().iter().any(|other| other == id) {
            return Err(404);
        }

        self.files.remove(id);
        self.deleted.insert(id.to_owned());
        Ok(Response::json(
            200,
            &serde_json::json!({"id": id, "deleted": true}),
        ))
    }

    /// Handles one HTTP request. Any key is accepted, but there has to be one.
    pub fn respond(&mut self, request: &Received) -> Response {
        if ["authorization", "x-api-key", "x-goog-api-key"]
            .iter()
            .all(|name| request.header(name).is_none())
        {
            return self.wire.error(401);
        }

        let response = match self.wire {
            Wire::Responses | Wire::Chat => self.route_openai(request),
            Wire::Anthropic => self.route_anthropic(request),
            Wire::Gemini => self.route_gemini(request),
        };
        response.unwrap_or_else(|status| self.wire.error(status))
    }

    /// Adds a running batch directly, so that a test can also plant one of another application.
    pub fn add(&mut self, label: Value, requests: Vec<(String, String)>) -> &mut Batch {
        let prefix = if self.wire == Wire::Gemini {
            "batches/"
        } else {
            "batch_"
        };
        self.batches.push(Batch {
            id: format!("{prefix}{}", self.batches.len()),
            state: State::Running,
            size: requests.len(),
            label,
            requests,
            is_inline: false,
            succeeded: 0,
            results: Default::default(),
        });
        self.batches.last_mut().unwrap()
    }

    /// Handles a call to create a batch, with the next scripted fault and the queue's limit.
    fn create(
        &mut self,
        label: Value,
        requests: Vec<(String, String)>,
        is_inline: bool,
    ) -> Result<Response, u16> {
        let fault = self.creation_faults.pop_front();
        let distinct: HashSet<_> = requests.iter().map(|(id, _)| id).collect();
        let running = self
            .batches
            .iter()
            .filter(|batch| batch.state == State::Running);
        let is_full =
            running.map(|batch| batch.size).sum::<usize>() + requests.len() > self.queue_limit;

        match fault {
            Some(CreationFault::LostRequest) => return Ok(Response::dropped()),
            Some(CreationFault::Refused(status)) => return Err(status),
            _ if requests.is_empty() || distinct.len() < requests.len() => return Err(400),
            // Anthropic and Gemini refuse a batch over the limit. OpenAI creates it, and fails it.
            _ if is_full && matches!(self.wire, Wire::Anthropic | Wire::Gemini) => return Err(429),
            _ if is_full => self.add(label, requests).state = State::Failed("token_limit_exceeded"),
            _ => {
                self.repeats += requests
                    .iter()
                    .filter(|(id, _)| !self.request_ids.insert(id.clone()))
                    .count();
                self.add(label, requests).is_inline = is_inline;
            }
        }

        match fault {
            Some(CreationFault::LostReply) => Ok(Response::dropped()),
            Some(CreationFault::ErrorAfterCreation) => Err(500),
            _ => Ok(self.describe(self.batches.len() - 1)),
        }
    }

    /// Returns the index of the batch `id`, or the status 404.
    fn find(&self, id: &str) -> Result<usize, u16> {
        self.batches
            .iter()
            .position(|batch| batch.id == id)
            .ok_or(404)
    }

    /// Describes a batch, after ending it unless `keeps_running` is set.
    fn poll(&mut self, id: &str) -> Result<Response, u16> {
        let index = self.find(id)?;
        if self.deleted.contains(id) {
            return Err(404);
        }
        if self.batches[index].state == State::Running && !self.keeps_running {
            let state = if self.expiring.contains(&index) {
                State::Expired
            } else {
                State::Complete
            };
            self.end(index, state);
        }
        Ok(self.describe(index))
    }

    fn cancel(&mut self, id: &str) -> Result<Response, u16> {
        let index = self.find(id)?;
        if self.batches[index].state != State::Running {
            return Err(400);
        }
        self.end(index, State::Cancelled);
        Ok(self.describe(index))
    }

    /// Ends a batch in `state`, and makes its results. A batch that is cut short has run the first
    /// half of its requests.
    pub fn end(&mut self, index: usize, state: State) {
        let batch = &mut self.batches[index];
        batch.state = state;
        for (position, (id, body)) in std::mem::take(&mut batch.requests).into_iter().enumerate() {
            let is_run = state == State::Complete || position < batch.size / 2;
            let result = is_run.then(|| (self.model)(&body));
            let has_answer = matches!(result, Some(ScriptedResult::Answers(_)));
            batch.succeeded += usize::from(has_answer);

            let line = payloads::result(self.wire, &id, result, state, batch.is_inline);
            let file = if has_answer { ANSWERS } else { ERRORS };
            batch.results[file].extend(line.map(|line| line.to_string()));
        }

        fastrand::Rng::with_seed(index as u64).shuffle(&mut batch.results[ANSWERS]);
    }

    fn describe(&self, index: usize) -> Response {
        Response::json(200, &payloads::batch(self.wire, &self.batches[index]))
    }
}

/// Returns the lines of results that an offline runner, such as vLLM's, writes for a file of
/// requests.
pub fn run_offline(requests: &str, mut model: impl FnMut(&str) -> ScriptedResult) -> Vec<String> {
    let mut results = Vec::new();
    for (id, body) in routes::openai_lines(requests, "/v1/chat/completions").unwrap() {
        let line = payloads::result(Wire::Chat, &id, Some(model(&body)), State::Complete, false);
        results.extend(line.map(|line| line.to_string()));
    }
    results
}
