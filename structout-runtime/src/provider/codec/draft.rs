//! A reply as it is being read, in any wire format.

use serde_json::value::RawValue;
use structout_core::json::Json;

use super::errors;
use crate::model::{Delta, ErrorKind, Failure, Finish, Reply, Request, Sink, ToolCall};
use crate::provider::Provider;

/// The reply so far, with the state that the readers of all wire formats share.
pub(in crate::provider) struct Draft<'a> {
    pub(super) spec: &'a Provider,
    pub(in crate::provider) request: &'a Request,
    /// The receiver of each new piece of the reply, if the caller wants a stream.
    pub(super) sink: Option<Sink<'a>>,
    pub(in crate::provider) reply: Reply,
    /// True once all of the reply has arrived. A response that ends before that is a failure.
    pub(super) finished: bool,
    /// True once the server has said why the model stopped.
    has_stop_reason: bool,
    /// True once the stream has given its last event or an error, so that reading stops. This can
    /// come later than `finished`, since the usage may follow the stop reason.
    pub(in crate::provider) closed: bool,
    /// The size of the text and the tool arguments so far. `hosted` ends a stream in which this
    /// passes `max_reply_bytes`.
    pub(in crate::provider) answer_bytes: usize,
    /// The size of what is kept besides the answer, such as reasoning. `hosted` limits this size
    /// too, so that an endless stream cannot fill the memory.
    pub(in crate::provider) kept_bytes: usize,
}

/// Translates a stop reason. Gateways pass on the words of the provider behind them, so all formats
/// share this list.
pub(super) fn parse_stop_reason(reason: &str) -> Result<Finish, Failure> {
    let gave_up = |kind| {
        Failure::new(
            kind,
            format!("the provider gave up on the reply [{reason}]"),
        )
    };

    Ok(match reason.to_ascii_lowercase().as_str() {
        "stop" | "end_turn" | "stop_sequence" | "completed" | "eos" | "eos_token" => Finish::Stop,
        "tool_calls" | "tool_call" | "tool_use" | "function_call" => Finish::Stop,
        "length"
        | "model_length"
        | "max_tokens"
        | "max_output_tokens"
        | "incomplete"
        | "continuation"
        | "model_context_window_exceeded" => Finish::Length,
        "content_filter"
        | "content_filtered"
        | "guardrail_intervened"
        | "refusal"
        | "safety"
        | "recitation"
        | "language"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "image_safety"
        | "image_prohibited_content"
        | "image_recitation"
        | "model_armor"
        | "escalation"
        | "pup_limited_disabled" => Finish::Refusal(reason.to_owned()),
        "malformed_function_call"
        | "malformed_tool_use"
        | "unexpected_tool_call"
        | "too_many_tool_calls" => Finish::MalformedCall,
        "missing_thought_signature" => return Err(gave_up(ErrorKind::BadRequest)),
        "error"
        | "failed"
        | "cancelled"
        | "queued"
        | "in_progress"
        | "abort"
        | "aborted"
        | "other"
        | "insufficient_system_resource"
        | "malformed_response"
        | "malformed_model_output"
        | "pause_turn"
        | "schema_enforcement_failed" => return Err(gave_up(ErrorKind::Unavailable)),
        _ => Finish::Unknown(reason.to_owned()),
    })
}

impl<'a> Draft<'a> {
    pub(in crate::provider) fn new(
        spec: &'a Provider,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> Self {
        Self {
            spec,
            request,
            sink,
            reply: Reply::default(),
            finished: false,
            has_stop_reason: false,
            closed: false,
            answer_bytes: 0,
            kept_bytes: 0,
        }
    }

    pub(in crate::provider) fn is_streamed(&self) -> bool {
        self.sink.is_some()
    }

    /// Ends the reply with an error's body or event. Some errors, such as a refusal, become a reply
    /// rather than a failure.
    pub(super) fn read_error(
        &mut self,
        status: Option<u16>,
        body: &Json<'_>,
    ) -> Result<(), Failure> {
        self.closed = true;
        // OpenRouter follows a reply that hit the token cap with an error that says the same.
        if self.reply.finish != Finish::Length {
            let Reply { turn, finish, .. } = errors::read(self.spec, status, body)?;
            self.reply.turn = turn;
            self.reply.finish = finish;
        }
        self.finished = true;
        self.has_stop_reason = true;
        Ok(())
    }

    /// Appends to the reply's text, and passes the new part to the sink.
    pub(super) fn push_text(&mut self, text: &str) {
        self.answer_bytes += text.len();
        self.reply.turn.text.push_str(text);
        if let Some(sink) = self.sink {
            sink(Delta::Text(text));
        }
    }

    /// Adds a tool call that has no arguments yet, and returns its index.
    pub(super) fn start_call(&mut self, id: Option<&str>, name: Option<&str>) -> usize {
        let call = ToolCall::new(id.unwrap_or_default(), name.unwrap_or_default(), "");
        self.kept_bytes += size_of::<ToolCall>() + call.id.len() + call.name.len();
        self.reply.turn.calls.push(call);
        self.reply.turn.calls.len() - 1
    }

    /// Appends to the arguments of the call at `index`, and passes the new part to the sink.
    pub(super) fn push_arguments(&mut self, index: usize, text: &str) {
        let Some(call) = self.reply.turn.calls.get_mut(index) else {
            return;
        };
        self.answer_bytes += text.len();
        call.arguments.push_str(text);
        if let Some(sink) = self.sink {
            sink(Delta::Arguments {
                index,
                name: &call.name,
                text,
            });
        }
    }

    /// Adds to the reason for a refusal, which no later stop reason undoes.
    #[cfg(feature = "openai")]
    pub(super) fn refuse(&mut self, text: &str) {
        self.kept_bytes += text.len();
        if let Finish::Refusal(reason) = &mut self.reply.finish {
            reason.push_str(text);
        } else {
            self.reply.finish = Finish::Refusal(text.to_owned());
        }
    }

    /// Copies a part of the response that has to go back with the turn, and counts its size.
    pub(super) fn keep(&mut self, part: &Json<'_>) -> Box<RawValue> {
        let raw = part.to_raw();
        self.kept_bytes += raw.get().len();
        raw
    }

    /// Records why the model stopped. A server may give several reasons, and the first definite
    /// problem wins: a `Stop` after a `Length` leaves the reply cut off.
    pub(super) fn set_finish(&mut self, finish: Finish) {
        self.finished = true;
        self.has_stop_reason = true;
        if finish != Finish::Stop && matches!(self.reply.finish, Finish::Stop | Finish::Unknown(_))
        {
            self.reply.finish = finish;
        }
    }

    /// Marks the end as unknown if the server gave no stop reason, so that no tool call runs.
    pub(super) fn flag_missing_stop_reason(&mut self) {
        if !self.has_stop_reason {
            self.set_finish(Finish::Unknown("no stop reason".into()));
        }
    }

    /// Takes the response's id and the model's name from the members of these names, unless an
    /// earlier event gave the id.
    pub(super) fn read_ids(&mut self, envelope: &Json<'_>, [id, model]: [&str; 2]) {
        if self.reply.response_id.is_none() {
            self.reply.response_id = envelope.text(id).map(str::to_owned);
            self.reply.model = envelope.text(model).map(str::to_owned);
        }
    }
}
