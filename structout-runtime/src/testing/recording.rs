//! Real runs in a file, to be played again offline.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::scripted::trickle;
use crate::format::Version;
use crate::model::{BoxFuture, Failure, Format, Model, Profile, Reply, Request, Sink};

#[derive(Serialize, Deserialize)]
struct Recording {
    version: Version<1>,
    profile: Profile,
    exchanges: Vec<Exchange>,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    request: Value,
    #[serde(flatten)]
    answer: Answer,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Reply(Reply),
    Failure(Failure),
}

/// All that decides a reply. Headers are left out, since they may hold keys.
fn describe(request: &Request) -> Value {
    let format = match &request.format {
        Format::Text => json!("text"),
        Format::Json => json!("json"),
        // The fingerprint keeps the order of the fields, which a `Value` loses.
        Format::Schema(schema) => json!({ "schema": schema, "fingerprint": schema.fingerprint() }),
    };
    json!({
        "instructions": request.instructions.split('\n').collect::<Vec<_>>(),
        "messages": request.messages,
        "format": format,
        "tools": request.tools,
        "tool_choice": request.tool_choice,
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "extra_body": request.extra_body,
    })
}

fn file_failure(path: &Path, error: impl std::fmt::Display) -> Failure {
    Failure::config(format!("the recording {}: {error}", path.display()))
}

/// A model that passes requests on and writes each exchange to a JSON file. The file holds the inputs and the
/// replies, and no keys or headers.
pub struct Recorder {
    model: Arc<dyn Model>,
    path: PathBuf,
    recording: Mutex<Recording>,
}

impl Recorder {
    /// Records `model`. The first exchange replaces any file at `path`.
    pub fn new(model: Arc<dyn Model>, path: impl Into<PathBuf>) -> Self {
        let profile = Profile { server: None, ..model.profile().clone() };
        Self {
            model,
            path: path.into(),
            recording: Mutex::new(Recording { version: Version, profile, exchanges: Vec::new() }),
        }
    }

    fn save(&self, exchange: Exchange) -> std::io::Result<()> {
        let mut recording = self.recording.lock().unwrap_or_else(PoisonError::into_inner);
        recording.exchanges.push(exchange);
        self.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let draft = self.path.with_extension("partial");
        std::fs::write(&draft, serde_json::to_string_pretty(&*recording)? + "\n")?;
        std::fs::rename(draft, &self.path)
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
            let answer = result.clone().map_or_else(Answer::Failure, Answer::Reply);
            self.save(Exchange { request: describe(request), answer })
                .map_err(|error| file_failure(&self.path, error))?;
            result
        })
    }
}

/// A model that answers from a [`Recorder`]'s file. Each exchange answers once, to an equal request. Any other
/// request is a `Config` error that shows how it differs from the next recorded one.
pub struct Replay {
    profile: Profile,
    unused: Mutex<Vec<Exchange>>,
}

impl Replay {
    /// Reads a recording.
    ///
    /// # Errors
    /// `Config` if the file cannot be read or is not a recording.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Failure> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|error| file_failure(path, error))?;
        let recording: Recording = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| file_failure(path, error))?;
        Ok(Self { profile: recording.profile, unused: Mutex::new(recording.exchanges) })
    }

    fn answer(&self, request: &Value) -> Result<Reply, Failure> {
        let mut unused = self.unused.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(at) = unused.iter().position(|exchange| exchange.request == *request) {
            return match unused.remove(at).answer {
                Answer::Reply(reply) => Ok(reply),
                // The server's wait has long passed.
                Answer::Failure(failure) => {
                    Err(Failure { retry_after: failure.retry_after.map(|_| Default::default()), ..failure })
                }
            };
        }
        let next = unused
            .first()
            .ok_or_else(|| Failure::config("the recording has no exchange left; record it again"))?;
        let mut lines = Vec::new();
        differences("request", &next.request, request, &mut lines);
        lines.truncate(10);
        Err(Failure::config(format!(
            "the request differs from the recording; record it again if that is meant\n{}",
            lines.join("\n")
        )))
    }
}

fn differences(path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(a), Value::Object(b)) => {
            (a.keys().chain(b.keys().filter(|key| !a.contains_key(*key))))
                .for_each(|key| differences(&format!("{path}.{key}"), &old[key], &new[key], lines))
        }
        (Value::Array(a), Value::Array(b)) => {
            (0..a.len().max(b.len()))
                .for_each(|at| differences(&format!("{path}[{at}]"), &old[at], &new[at], lines));
        }
        _ => lines.push(format!("{path}\n- {:.500}\n+ {:.500}", old.to_string(), new.to_string())),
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
            self.answer(&describe(request))
                .inspect(|reply| sink.into_iter().for_each(|sink| trickle(reply, sink)))
        })
    }
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replay").field("profile", &self.profile).finish_non_exhaustive()
    }
}
