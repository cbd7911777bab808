//! One reply of a model, in no particular wire format.

use serde_json::{Value, json};

/// The reasoning that a signed turn carries. The text is a valid ticket, so that a test notices if
/// reasoning is taken for the answer.
pub const THOUGHT: &str = r#"{"title":"draft","priority":5}"#;

/// The text of a refusal, in the formats that have one.
pub(super) const REFUSAL: &str = "I will not do that.";

/// Why the model stopped.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stop {
    #[default]
    Done,
    Length,
    Refusal,
    Filter,
}

/// A tool call, with its arguments as JSON text.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
}

impl Call {
    /// Returns the arguments for formats that carry them as an object, which is empty if they were
    /// cut off.
    pub(super) fn arguments_object(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| json!({}))
    }
}

/// One reply of a model, which uses 10 input and 5 output tokens by default.
#[derive(Clone, Default)]
pub struct Turn {
    pub(super) text: String,
    pub(super) calls: Vec<Call>,
    pub(super) stop: Stop,
    pub(super) input_tokens: u64,
    pub(super) output_tokens: u64,
    /// The signature of the reasoning, if the turn has any.
    pub(super) signature: Option<String>,
    /// True if the text becomes a call of the `Ticket` tool if the request offers that tool.
    is_answer: bool,
}

impl Turn {
    pub fn text(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            input_tokens: 10,
            output_tokens: 5,
            ..Self::default()
        }
    }

    /// Returns a turn with a ticket's JSON: as a call of the `Ticket` tool where the request offers
    /// one, and as text elsewhere.
    pub fn answer(json: &str) -> Self {
        Self {
            is_answer: true,
            ..Self::text(json)
        }
    }

    /// Returns a turn with one tool call.
    pub fn call(id: &str, name: &str, arguments: &str) -> Self {
        Self::text("").and_call(id, name, arguments)
    }

    pub fn refusal() -> Self {
        Self {
            stop: Stop::Refusal,
            ..Self::text("")
        }
    }

    pub fn and_call(mut self, id: &str, name: &str, arguments: &str) -> Self {
        self.calls.push(Call {
            id: id.to_owned(),
            name: name.to_owned(),
            arguments: arguments.to_owned(),
        });
        self
    }

    /// Makes the turn end at the token limit.
    pub fn truncated(self) -> Self {
        Self {
            stop: Stop::Length,
            ..self
        }
    }

    /// Makes the turn end at a content filter.
    pub fn filtered(self) -> Self {
        Self {
            stop: Stop::Filter,
            ..self
        }
    }

    /// Sets the numbers of input and output tokens.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self {
            input_tokens: input,
            output_tokens: output,
            ..self
        }
    }

    /// Makes the turn start with reasoning, which must be sent back with this signature.
    pub fn signed(self, signature: &str) -> Self {
        Self {
            signature: Some(signature.to_owned()),
            ..self
        }
    }

    /// Returns this turn as a model would give it when offered `tools`.
    pub fn for_tools(mut self, tools: &[String], call_id: &str) -> Self {
        if self.is_answer && tools.iter().any(|tool| tool == "Ticket") {
            let json = std::mem::take(&mut self.text);
            return self.and_call(call_id, "Ticket", &json);
        }
        self
    }
}
