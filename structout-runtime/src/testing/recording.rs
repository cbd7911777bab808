//! Records a real model's replies in a file, and replays them offline.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::matching::{Authored, LiveRequest, describe};
use super::scripted::simulate_stream;
use crate::Client;
use crate::format::Version;
use crate::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};

const MAX_SHOWN_DIFFERENCES: usize = 10;

/// The content of a recording's file.
#[derive(Serialize, Deserialize)]
struct Recording {
    version: Version<2>,
    profile: Profile,
    /// The profiles of the client's fallbacks, and of the models that calls have named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_profiles: Vec<Profile>,
    exchanges: Vec<Exchange>,
}

/// One recorded request with its answer.
#[derive(Serialize, Deserialize)]
struct Exchange {
    /// The `provider:model` that was asked, unless it is the recording's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// The request, as [`describe`] writes it.
    request: Value,
    /// The caller's part of the request. A version 1 recording does not have it.
    authored: Option<Authored>,
    #[serde(flatten)]
    answer: RecordedResult,
}

/// What the model gave for a request. The variants' names are stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum RecordedResult {
    Reply(Reply),
    Failure(Failure),
}

/// A model that passes requests on and writes each exchange to a JSON file. The file holds the
/// inputs, any `extra_body` of a call and the replies, but not the client's key or any header.
#[doc(alias = "vcr", alias = "cassette")]
pub struct Recorder {
    model: Arc<dyn Model>,
    /// The client that opens the models which calls name, if a whole client is recorded.
    client: Option<Client>,
    path: PathBuf,
    recording: Arc<Mutex<Recording>>,
}

/// Returns a model's profile without the provider's address, which a recording does not hold.
fn stored_profile(model: &dyn Model) -> Profile {
    let mut profile = model.profile().clone();
    profile.server = None;
    profile
}

/// # Recording
impl Client {
    /// Records each exchange of this client in one file, as a [`Recorder`] does. The client keeps its
    /// defaults, fallbacks, limits and hooks, and can reach the models that calls name.
    pub fn record(self, path: impl Into<PathBuf>) -> Self {
        let mut recorder = Recorder::new(self.model(), path);
        recorder.client = Some(self.clone());
        self.map_models(|model| recorder.for_model(model))
    }

    /// Answers from the file that [`Client::record`] wrote, in place of this client's models, and
    /// keeps all else. Nothing is sent, so a test may give the client any key.
    ///
    /// # Errors
    /// As [`Replay::open`].
    pub fn replay(self, path: impl AsRef<Path>) -> Result<Self, Failure> {
        let replay = Replay::open(path)?;
        Ok(self.map_models(|model| {
            let recorded = replay.recorded_profile(&model.profile().id());
            replay.for_profile(recorded.unwrap_or(model.profile()))
        }))
    }
}

impl Recorder {
    /// Records `model`. The first exchange replaces any file at `path`. To keep a client's defaults
    /// and fallbacks, use [`Client::record`].
    pub fn new(model: Arc<dyn Model>, path: impl Into<PathBuf>) -> Self {
        let recording = Recording {
            version: Version,
            profile: stored_profile(&*model),
            other_profiles: Vec::new(),
            exchanges: Vec::new(),
        };
        Self {
            model,
            client: None,
            path: path.into(),
            recording: Arc::new(Mutex::new(recording)),
        }
    }

    /// Returns a recorder of another model, which writes to the same file.
    fn for_model(&self, model: Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(Self {
            model,
            client: self.client.clone(),
            path: self.path.clone(),
            recording: self.recording.clone(),
        })
    }

    /// Adds an exchange, and writes the whole file again.
    fn save(&self, mut exchange: Exchange) -> std::io::Result<()> {
        let mut recording = self
            .recording
            .lock()
            .unwrap_or_else(PoisonError::into_inner);

        let id = self.model.profile().id();
        if id != recording.profile.id() {
            if recording
                .other_profiles
                .iter()
                .all(|other| other.id() != id)
            {
                recording.other_profiles.push(stored_profile(&*self.model));
            }
            exchange.model = Some(id);
        }
        recording.exchanges.push(exchange);

        let text = serde_json::to_string_pretty(&*recording)? + "\n";
        crate::file::replace(&self.path, text.as_bytes())
    }
}

impl Model for Recorder {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        self.model.prepare()
    }

    fn sibling(&self, id: &str) -> Option<Result<Arc<dyn Model>, Failure>> {
        let found = match &self.client {
            Some(client) => client.model_by_id(id),
            None => self.model.sibling(id)?,
        };
        Some(found.map(|model| self.for_model(model)))
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let result = self.model.send(request, sink).await;
            let answer = result
                .clone()
                .map_or_else(RecordedResult::Failure, RecordedResult::Reply);
            let exchange = Exchange {
                model: None,
                request: describe(request),
                authored: Some(Authored::of(request)),
                answer,
            };
            self.save(exchange)
                .map_err(|error| Failure::of_file(&self.path, error))?;
            result
        })
    }
}

/// A model that answers from a [`Recorder`]'s file. Each exchange answers once, to a request that
/// is equal in all that the caller chose. Any other is a `Config` error that shows how it differs
/// from the next recorded one.
#[doc(alias = "vcr", alias = "cassette")]
pub struct Replay {
    profile: Profile,
    /// The profile of each model that was recorded.
    recorded: Arc<[Profile]>,
    /// The exchanges of all those models that have not answered a request yet, in their order.
    unused: Arc<Mutex<Vec<Exchange>>>,
}

impl Replay {
    /// Reads a recording.
    ///
    /// # Errors
    /// `Config` if the file does not exist or is not a recording, and `Storage` if it cannot be
    /// read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Failure> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|error| Failure::of_file(path, error))?;
        let recording: Recording = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| {
                Failure::config(format!("the recording {}: {error}", path.display()))
            })?;
        let first = std::iter::once(recording.profile.clone());
        Ok(Self {
            profile: recording.profile,
            recorded: first.chain(recording.other_profiles).collect(),
            unused: Arc::new(Mutex::new(recording.exchanges)),
        })
    }

    fn recorded_profile(&self, id: &str) -> Option<&Profile> {
        self.recorded.iter().find(|profile| profile.id() == id)
    }

    /// Returns the model that answers from the same recording under another profile.
    fn for_profile(&self, profile: &Profile) -> Arc<dyn Model> {
        Arc::new(Self {
            profile: profile.clone(),
            recorded: self.recorded.clone(),
            unused: self.unused.clone(),
        })
    }

    /// Answers with the first unused exchange whose request is identical, or else with the first
    /// that is equal in all that the caller chose.
    fn answer(&self, request: &Request) -> Result<Reply, Failure> {
        let live = LiveRequest::new(request);
        let differences =
            |exchange: &Exchange| live.differences(&exchange.request, exchange.authored.as_ref());
        let mut unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner);

        let id = self.profile.id();
        let model = Some(id).filter(|id| *id != self.recorded[0].id());
        let find = |fits: &dyn Fn(&Exchange) -> bool| {
            (unused.iter()).position(|exchange| exchange.model == model && fits(exchange))
        };
        let identical = find(&|exchange| exchange.request == live.described);
        let found = identical.or_else(|| find(&|exchange| differences(exchange).is_empty()));
        if let Some(index) = found {
            return match unused.remove(index).answer {
                RecordedResult::Reply(reply) => Ok(reply),
                // The delay that the server asked for has long passed, so a retry need not wait.
                RecordedResult::Failure(failure) => {
                    let no_wait = failure.retry_after.map(|_| Default::default());
                    Err(failure.with_retry_after(no_wait))
                }
            };
        }

        let next = unused.iter().find(|exchange| exchange.model == model);
        let next = next.ok_or_else(|| {
            Failure::config("the recording has no exchange left; record it again")
        })?;
        let mut lines = differences(next);
        lines.truncate(MAX_SHOWN_DIFFERENCES);
        Err(Failure::config(format!(
            "the request differs from the recording; record it again if that is meant\n{}",
            lines.join("\n")
        )))
    }
}

impl Model for Replay {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn sibling(&self, id: &str) -> Option<Result<Arc<dyn Model>, Failure>> {
        Some(Ok(self.for_profile(self.recorded_profile(id)?)))
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let reply = self.answer(request)?;
            if let Some(sink) = sink {
                simulate_stream(&reply, sink);
            }
            Ok(reply)
        })
    }
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replay")
            .field("profile", &self.profile)
            .finish_non_exhaustive()
    }
}
