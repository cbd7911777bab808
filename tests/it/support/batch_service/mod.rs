//! A provider's batch service for the loopback server. It keeps the documented limits, and shuffles its results.

mod routes;
mod shapes;

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::formats::{Turn, Wire};
use super::server::{Received, Response};

/// What becomes of one request.
pub enum Fate {
    Says(Turn),
    Fails(u16),
    /// It has no line among the results.
    Missing,
}

/// What goes wrong with one call that creates a batch.
#[derive(Clone, Copy)]
pub enum Mishap {
    LostReply,
    LostRequest,
    /// The batch is made, and the reply is a 500.
    FalseError,
    Refused(u16),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Running,
    Complete,
    Expired,
    Cancelled,
    /// As a whole, with this code.
    Failed(&'static str),
}

pub struct Batch {
    pub id: String,
    pub state: State,
    pub size: usize,
    label: Value,
    /// Ids and bodies, until it ends.
    requests: Vec<(String, String)>,
    is_inline: bool,
    succeeded: usize,
    /// The lines of answers, and those of errors.
    pub results: [Vec<String>; 2],
}

pub struct BatchService {
    wire: Wire,
    /// It gets each request's body.
    model: Box<dyn FnMut(&str) -> Fate + Send>,
    /// The uploads that have not been deleted. A batch takes the text out of its own.
    files: HashMap<String, String>,
    /// The ids of the batches and the result files that have been deleted.
    deleted: HashSet<String>,
    /// While this is set, every deletion gets a 500.
    pub refuses_deletion: bool,
    pub batches: Vec<Batch>,
    pub mishaps: VecDeque<Mishap>,
    /// While this is set, asking about a batch does not end it.
    pub is_held: bool,
    /// The places of the batches that will expire, with half of their requests run.
    pub expiring: Vec<usize>,
    /// The most requests that may be running.
    pub queue_limit: usize,
    /// The ids of all requests that it has taken.
    ids: HashSet<String>,
    /// How often it has taken an id for a second time.
    pub repeats: usize,
}

impl BatchService {
    pub fn new(wire: Wire, model: impl FnMut(&str) -> Fate + Send + 'static) -> Self {
        Self {
            wire,
            model: Box::new(model),
            files: HashMap::new(),
            deleted: HashSet::new(),
            refuses_deletion: false,
            batches: Vec::new(),
            mishaps: VecDeque::new(),
            is_held: false,
            expiring: Vec::new(),
            queue_limit: usize::MAX,
            ids: HashSet::new(),
            repeats: 0,
        }
    }

    pub fn sizes(&self) -> Vec<usize> {
        self.batches.iter().map(|batch| batch.size).collect()
    }

    /// Returns the ids of all that holds requests or results, and can be deleted.
    pub fn held(&self) -> Vec<String> {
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
        if !self.held().iter().any(|held| held == id) {
            return Err(404);
        }
        self.files.remove(id);
        self.deleted.insert(id.to_owned());
        Ok(Response::json(
            200,
            &serde_json::json!({"id": id, "deleted": true}),
        ))
    }

    pub fn respond(&mut self, request: &Received) -> Response {
        if ["authorization", "x-api-key", "x-goog-api-key"]
            .iter()
            .all(|name| request.header(name).is_none())
        {
            return self.wire.error(401);
        }
        let response = match self.wire {
            Wire::Responses | Wire::Chat => self.as_openai(request),
            Wire::Anthropic => self.as_anthropic(request),
            Wire::Gemini => self.as_gemini(request),
        };
        response.unwrap_or_else(|status| self.wire.error(status))
    }

    /// Makes a batch, as this or another application might.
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

    fn create(
        &mut self,
        label: Value,
        requests: Vec<(String, String)>,
        is_inline: bool,
    ) -> Result<Response, u16> {
        let mishap = self.mishaps.pop_front();
        let distinct: HashSet<_> = requests.iter().map(|(id, _)| id).collect();
        let running = self
            .batches
            .iter()
            .filter(|batch| batch.state == State::Running);
        let is_full =
            running.map(|batch| batch.size).sum::<usize>() + requests.len() > self.queue_limit;
        match mishap {
            Some(Mishap::LostRequest) => return Ok(Response::dropped()),
            Some(Mishap::Refused(status)) => return Err(status),
            _ if requests.is_empty() || distinct.len() < requests.len() => return Err(400),
            _ if is_full && matches!(self.wire, Wire::Anthropic | Wire::Gemini) => return Err(429),
            _ if is_full => self.add(label, requests).state = State::Failed("token_limit_exceeded"),
            _ => {
                self.repeats += requests
                    .iter()
                    .filter(|(id, _)| !self.ids.insert(id.clone()))
                    .count();
                self.add(label, requests).is_inline = is_inline;
            }
        }
        match mishap {
            Some(Mishap::LostReply) => Ok(Response::dropped()),
            Some(Mishap::FalseError) => Err(500),
            _ => Ok(self.describe(self.batches.len() - 1)),
        }
    }

    fn find(&self, id: &str) -> Result<usize, u16> {
        self.batches
            .iter()
            .position(|batch| batch.id == id)
            .ok_or(404)
    }

    fn poll(&mut self, id: &str) -> Result<Response, u16> {
        let at = self.find(id)?;
        if self.deleted.contains(id) {
            return Err(404);
        }
        if self.batches[at].state == State::Running && !self.is_held {
            self.end(
                at,
                if self.expiring.contains(&at) {
                    State::Expired
                } else {
                    State::Complete
                },
            );
        }
        Ok(self.describe(at))
    }

    fn cancel(&mut self, id: &str) -> Result<Response, u16> {
        let at = self.find(id)?;
        if self.batches[at].state != State::Running {
            return Err(400);
        }
        self.end(at, State::Cancelled);
        Ok(self.describe(at))
    }

    /// A batch that is cut short has run the first half of its requests.
    pub fn end(&mut self, at: usize, state: State) {
        let batch = &mut self.batches[at];
        batch.state = state;
        for (place, (id, body)) in std::mem::take(&mut batch.requests).into_iter().enumerate() {
            let is_run = state == State::Complete || place < batch.size / 2;
            let fate = is_run.then(|| (self.model)(&body));
            let has_answer = matches!(fate, Some(Fate::Says(_)));
            batch.succeeded += usize::from(has_answer);
            let line = shapes::result(self.wire, &id, fate, state, batch.is_inline);
            batch.results[usize::from(!has_answer)].extend(line.map(|line| line.to_string()));
        }
        fastrand::Rng::with_seed(at as u64).shuffle(&mut batch.results[0]);
    }

    fn describe(&self, at: usize) -> Response {
        Response::json(200, &shapes::batch(self.wire, &self.batches[at]))
    }
}

/// What an offline runner writes for a file of requests.
pub fn run_offline(requests: &str, mut model: impl FnMut(&str) -> Fate) -> Vec<String> {
    let mut results = Vec::new();
    for (id, body) in routes::openai_lines(requests, "/v1/chat/completions").unwrap() {
        let line = shapes::result(Wire::Chat, &id, Some(model(&body)), State::Complete, false);
        results.extend(line.map(|line| line.to_string()));
    }
    results
}
