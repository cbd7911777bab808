//! A provider-neutral request to a model.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Effort, Message};
use crate::schema::{Schema, ToolDefinition};
use crate::source::{Locale, Source, Sources};

/// One request to a model.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt. The library puts no input, document or tool result in it.
    pub instructions: String,
    /// The conversation so far. It ends in a user turn or in tool results.
    pub messages: Vec<Message>,
    /// The form that the reply's text must have.
    pub format: Format,
    /// The tools on offer.
    pub tools: Vec<ToolDefinition>,
    /// The rule for whether the model must call a tool. It has no effect without tools.
    pub tool_choice: ToolChoice,
    /// The sampling temperature, if the caller set one.
    pub temperature: Option<f64>,
    /// The share of probability that nucleus sampling keeps, if the caller set one.
    pub top_p: Option<f64>,
    /// The seed for sampling, if the caller set one and the profile has `seed`.
    pub seed: Option<u32>,
    /// The cap on output tokens, if the caller set one, plus an allowance for the requested
    /// reasoning.
    pub max_tokens: Option<u32>,
    /// The reasoning effort, if the caller set one. It is one of the profile's `efforts`.
    pub reasoning: Option<Effort>,
    /// True if the reply should have its [tokens](super::Reply::tokens). Only a model whose profile
    /// has `probabilities` is asked for them.
    pub probabilities: bool,
    /// The prompt caching to ask for, which covers the tools, the instructions and the [fixed
    /// messages](Request::fixed_messages).
    pub prompt_cache: PromptCache,
    /// The caller's additions to the request body.
    pub extra_body: Map<String, Value>,
    /// The caller's additions to the request headers.
    pub headers: Vec<(String, String)>,
    /// The maximum size of the reply.
    pub max_reply_bytes: usize,
    /// The maximum time to wait for the next piece of a stream.
    pub stall_timeout: Duration,
    /// The answer's schema, also in the modes that do not send it.
    #[doc(hidden)]
    pub answer: Schema,
    /// The length in bytes of the caller's part of `instructions`, which comes before the
    /// library's. A recording is matched by that part, so that it outlives a change in the
    /// library's wording.
    #[doc(hidden)]
    pub authored_bytes: usize,
    /// The range of `messages` that holds the examples picked for this input, with the nearest
    /// last. Even when the range is empty, its start is where the fixed examples end.
    #[doc(hidden)]
    pub picked_examples: std::ops::Range<usize>,
    /// The locale in which the [sources](Request::sources) write numbers and dates, if the caller
    /// set one.
    #[doc(hidden)]
    pub locale: Option<Locale>,
}

/// Says whether a provider is asked to keep the part of the prompt that is the same for every
/// input. The guide's page on cost has the details.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[doc(alias = "cache_control", alias = "prompt caching")]
pub enum PromptCache {
    /// No caching is asked for. Many providers cache the prefix anyway.
    #[default]
    Off,
    /// The prefix is kept for five minutes after its last use, or longer.
    Short,
    /// The prefix is kept for an hour on Claude, where writing it then costs more. Elsewhere this
    /// is the same as `Short`.
    Long,
}

impl PromptCache {
    /// Returns true if no caching is asked for.
    #[doc(hidden)]
    pub fn is_off(&self) -> bool {
        *self == Self::Off
    }
}

/// The form that a reply's text must have.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "response_format")]
pub enum Format {
    /// Any text.
    Text,
    /// Any JSON object.
    Json,
    /// JSON that this schema allows.
    Schema(Schema),
}

/// Says whether the model must call a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model may call tools or answer.
    Auto,
    /// The model must answer without a call.
    None,
    /// The model must call some tool.
    Required,
    /// The model must call this tool.
    Named(String),
}

/// Estimates the number of tokens in this many bytes of text, at four bytes a token.
pub fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

impl Request {
    /// Returns a request for this schema that has no messages, settings or limits yet.
    #[doc(hidden)]
    pub fn blank(answer: Schema) -> Self {
        Self {
            instructions: String::new(),
            messages: Vec::new(),
            format: Format::Text,
            tools: Vec::new(),
            tool_choice: ToolChoice::Auto,
            temperature: None,
            top_p: None,
            seed: None,
            max_tokens: None,
            reasoning: None,
            probabilities: false,
            prompt_cache: PromptCache::Off,
            extra_body: Map::new(),
            headers: Vec::new(),
            max_reply_bytes: usize::MAX,
            stall_timeout: Duration::MAX,
            answer,
            authored_bytes: 0,
            picked_examples: 0..0,
            locale: None,
        }
    }

    /// Returns the first messages, which are the same for every input: the fixed examples.
    pub fn fixed_messages(&self) -> &[Message] {
        self.messages
            .get(..self.picked_examples.start)
            .unwrap_or_default()
    }

    /// Estimates the request's input tokens, without its attachments.
    #[doc(hidden)]
    pub fn estimate_tokens(&self) -> u64 {
        let mut bytes = self.instructions.len();
        bytes += self.messages.iter().map(Message::text_bytes).sum::<usize>();
        for tool in &self.tools {
            bytes += tool.description().len() + tool.parameters().as_json().len();
        }
        if let Format::Schema(schema) = &self.format {
            bytes += schema.as_json().len();
        }

        estimate_tokens(bytes)
    }

    /// Returns the caller's part of the instructions, without the library's.
    #[doc(hidden)]
    pub fn authored_instructions(&self) -> &str {
        self.instructions
            .get(..self.authored_bytes)
            .unwrap_or(&self.instructions)
    }

    /// Returns the texts that a `quoted` field may cite: the caller's input, context documents,
    /// attachments' texts and successful tool results. A result that is JSON with escapes in it
    /// also gives each of its strings, unescaped.
    pub fn sources(&self) -> Vec<Cow<'_, str>> {
        let mut sources = Vec::new();
        for citable in self.messages.iter().flat_map(Message::citable) {
            let text = citable.text;
            sources.push(Cow::from(text));

            // Without an escape, each string is already a part of the text.
            if citable.is_tool_result && text.contains('\\') {
                push_strings(serde_json::from_str(text).unwrap_or_default(), &mut sources);
            }
        }
        sources
    }

    /// Returns the texts that a `quoted` field may cite, labelled and ready to be searched.
    #[doc(hidden)]
    pub fn searchable_sources(&self) -> Sources {
        // `turns_back` is the number of the caller's inputs that come after the current message.
        let mut turns_back = self
            .messages
            .iter()
            .filter(|message| message.starts_turn())
            .count();

        let mut sources = Vec::new();
        for message in &self.messages {
            turns_back -= usize::from(message.starts_turn());
            for citable in message.citable() {
                sources.push(Source {
                    turns_back,
                    is_tool_result: citable.is_tool_result,
                    ..Source::new(citable.label, citable.text)
                });
            }
        }
        Sources::new(sources, self.locale)
    }
}

/// Appends every string in a JSON value to `out`, at any depth.
fn push_strings(value: Value, out: &mut Vec<Cow<'_, str>>) {
    match value {
        Value::String(text) => out.push(text.into()),
        Value::Array(items) => {
            for item in items {
                push_strings(item, out);
            }
        }
        Value::Object(members) => {
            for (_, value) in members {
                push_strings(value, out);
            }
        }
        _ => {}
    }
}

/// Leaves out the conversation and the headers, which hold users' text and may hold keys.
impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request")
            .field("messages", &self.messages.len())
            .field("tools", &self.tools.len())
            .field("tool_choice", &self.tool_choice)
            .finish_non_exhaustive()
    }
}
