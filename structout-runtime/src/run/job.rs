//! What a caller has asked for, with the output type erased.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::batch::Pace;
use super::{Checkpoint, Client, Defaults, History, PromptVersion};
use crate::decode::MAX_REPLY_BYTES;
use crate::model::{Effort, ErrorKind, Failure, Media, Mode};
use crate::schema::{Contract, Schema, ToolDefinition};
use crate::tool::{AnyTool, Caller};

pub(super) type Precondition = dyn Fn(&Schema, &[ToolDefinition]) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Job {
    pub(super) client: Client,
    pub(super) contract: &'static Arc<Contract>,
    pub(super) input: Input,
    pub(super) settings: Settings,
    pub(super) limits: Limits,
    pub(super) caller: Caller,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) read_only: bool,
    /// Never stored, since they may hold keys.
    pub(super) headers: Vec<(String, String)>,
    pub(super) tools: Vec<Arc<dyn AnyTool>>,
    pub(super) preconditions: Vec<Arc<Precondition>>,
    pub(super) pace: Option<Arc<Pace>>,
    pub(super) resume: Option<Box<Checkpoint>>,
    /// The first mistake in the builder's calls.
    pub(super) mistake: Option<Failure>,
}

/// What becomes the first request's messages.
#[derive(Clone, Default)]
pub(super) struct Input {
    pub(super) text: String,
    /// Label and text.
    pub(super) documents: Vec<(String, String)>,
    pub(super) media: Vec<Media>,
    /// Input and wire JSON.
    pub(super) examples: Vec<(String, String)>,
    pub(super) history: History,
    pub(super) window: Option<usize>,
}

/// What shapes every request. A checkpoint pins it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    pub(super) instructions: String,
    pub(super) prompt_version: Option<PromptVersion>,
    pub(super) model: Option<String>,
    pub(super) mode: Option<Mode>,
    pub(super) exact: bool,
    pub(super) choices: Vec<(String, Vec<String>)>,
    pub(super) temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reasoning: Option<Effort>,
    pub(super) max_tokens: Option<u32>,
    pub(super) reask_max_tokens: Option<u32>,
    pub(super) extra_body: Map<String, Value>,
    pub(super) required_tools: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Limits {
    pub(super) reasks: u32,
    pub(super) retries: u32,
    pub(super) tool_turns: u32,
    pub(super) requests: u32,
    pub(super) total_tokens: Option<u64>,
    pub(super) backoff: Duration,
    pub(super) deadline: Duration,
    pub(super) request_timeout: Duration,
    pub(super) stall_timeout: Duration,
    pub(super) input_bytes: usize,
    pub(super) reply_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            reasks: 2,
            retries: 2,
            tool_turns: 8,
            requests: 50,
            total_tokens: None,
            backoff: Duration::from_millis(500),
            deadline: Duration::from_secs(600),
            request_timeout: Duration::from_secs(300),
            stall_timeout: Duration::from_secs(120),
            input_bytes: 8 << 20,
            reply_bytes: MAX_REPLY_BYTES,
        }
    }
}

/// All attachments of one input together, in base64.
const MEDIA_BYTES: usize = 64 << 20;

impl Job {
    pub(super) fn new(client: Client, contract: &'static Arc<Contract>, text: String) -> Self {
        let Defaults { settings, limits, tags } = client.call_defaults().clone();
        Self {
            client,
            contract,
            input: Input { text, ..Input::default() },
            settings,
            limits,
            caller: Caller::default(),
            tags,
            read_only: false,
            headers: Vec::new(),
            tools: Vec::new(),
            preconditions: Vec::new(),
            pace: None,
            resume: None,
            mistake: None,
        }
    }

    /// The type's contract, narrowed to this call's choices.
    pub(super) fn narrowed(&self) -> Result<Arc<Contract>, Failure> {
        if self.settings.choices.is_empty() {
            return Ok(self.contract.clone());
        }
        let mut wire = self.contract.wire.clone();
        self.settings
            .choices
            .iter()
            .try_for_each(|(path, choices)| wire.narrow(path, choices))
            .map_err(Failure::config)?;
        Ok(Contract::new(wire))
    }

    /// Finds what could never work, before any request.
    pub(super) fn vet(&self) -> Result<(), Failure> {
        self.mistake.clone().map_or(Ok(()), Err)?;
        let traits = || self.tools.iter().map(|tool| tool.traits());
        if let Some(flaw) =
            self.contract.wire.flaw.as_deref().or_else(|| traits().find_map(|tool| tool.flaw()))
        {
            return Err(Failure::config(flaw));
        }
        let mut names = vec![self.contract.wire.name.as_str()];
        for name in traits().map(|tool| tool.name()) {
            if names.contains(&name) {
                return Err(Failure::config(format!(
                    "two tools, or a tool and the answer, are named `{name}`; rename one with `name = \"..\"`"
                )));
            }
            names.push(name);
        }
        if let Some(name) =
            self.settings.required_tools.iter().find(|name| !names[1..].contains(&name.as_str()))
        {
            return Err(Failure::config(format!(
                "the required tool `{name}` is not among the call's tools; add it"
            )));
        }
        if self.settings.temperature.is_some_and(|temperature| !(0.0..f64::INFINITY).contains(&temperature)) {
            return Err(Failure::config("the temperature must be a number, and not below zero"));
        }
        if !self.preconditions.is_empty() {
            let dialect = crate::schema::Dialect::OpenAi;
            let tools: Vec<_> = traits().map(|tool| tool.definition(dialect)).collect();
            self.preconditions
                .iter()
                .try_for_each(|holds| holds(self.contract.schema(dialect), &tools))
                .map_err(Failure::config)?;
        }
        if self.resume.is_some() { Ok(()) } else { self.input.vet(self.limits.input_bytes) }
    }
}

impl Input {
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.documents.iter().flat_map(|(label, text)| [label.as_str(), text]).chain([self.text.as_str()])
    }

    fn vet(&self, limit: usize) -> Result<(), Failure> {
        if self.media.iter().map(|media| media.payload().len()).sum::<usize>() > MEDIA_BYTES {
            return Err(Failure::new(
                ErrorKind::TooLarge,
                "the attachments are over 48 MiB together; send fewer",
            ));
        }
        within(self.texts().map(str::len).sum(), limit)?;
        if self.text.trim().is_empty() && self.documents.is_empty() && self.media.is_empty() {
            return Err(Failure::config(
                "the input is empty; give some text, a context document or an attachment",
            ));
        }
        Ok(())
    }
}

pub(super) fn within(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "the input has {bytes} bytes, and the limit is {limit}; shorten it, set a `window` or raise `max_input_bytes`"
    );
    Err(Failure::new(ErrorKind::TooLarge, message))
}
