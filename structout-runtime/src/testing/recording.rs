//! Records a real model's replies in a file, and replays them offline.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::matching::{Authored, LiveRequest, describe};
use super::scripted::simulate_stream;
use crate::format::Version;
use crate::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};

const MAX_SHOWN_DIFFERENCES: usize = 10;

/// The content of a recording's file.
#[derive(Serialize, Deserialize)]
struct Recording {
    version: Version<2>,
    profile: Profile,
    exchanges: Vec<Exchange>,
}

/// One recorded request with its answer.
#[derive(Serialize, Deserialize)]
struct Exchange {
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
    path: PathBuf,
    recording: Mutex<Recording>,
}

impl Recorder {
    /// Records `model`. The first exchange replaces any file at `path`.
    pub fn new(model: Arc<dyn Model>, path: impl Into<PathBuf>) -> Self {
        let mut profile = model.profile().clone();
        // A recording holds no address of the provider.
        profile.server = None;
        Self {
            model,
            path: path.into(),
            recording: Mutex::new(Recording {
                version: Version,
                profile,
                exchanges: Vec::new(),
            }),
        }
    }

    /// Adds an exchange, and writes the whole file again.
    fn save(&self, exchange: Exchange) -> std::io::Result<()> {
        let mut recording = self
            .recording
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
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
    /// The exchanges that have not answered a request yet, in their recorded order.
    unused: Mutex<Vec<Exchange>>,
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
        Ok(Self {
            profile: recording.profile,
            unused: Mutex::new(recording.exchanges),
        })
    }

    /// Answers with the first unused exchange whose request is identical, or else with the first
    /// that is equal in all that the caller chose.
    fn answer(&self, request: &Request) -> Result<Reply, Failure> {
        let live = LiveRequest::new(request);
        let differences =
            |exchange: &Exchange| live.differences(&exchange.request, exchange.authored.as_ref());
        let mut unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner);

        let identical = unused
            .iter()
            .position(|exchange| exchange.request == live.described);
        let found = identical.or_else(|| {
            unused
                .iter()
                .position(|exchange| differences(exchange).is_empty())
        });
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

        let next = unused.first().ok_or_else(|| {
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
