//! A reply as it is being read, in any wire format.

use serde_json::value::RawValue;
use structout_core::json::Json;

use super::fault;
use crate::model::{Delta, ErrorKind, Failure, Finish, Reply, Request, Sink, ToolCall};
use crate::provider::Provider;

pub(in crate::provider) struct Draft<'a> {
    pub(super) row: &'a Provider,
    pub(in crate::provider) request: &'a Request,
    pub(super) sink: Option<Sink<'a>>,
    pub(in crate::provider) reply: Reply,
    /// All of the reply has come.
    pub(super) finished: bool,
    has_stop_reason: bool,
    /// No more events matter.
    pub(in crate::provider) closed: bool,
    pub(in crate::provider) answer_bytes: usize,
    /// The bytes held besides the answer, such as reasoning.
    pub(in crate::provider) kept: usize,
}

/// What a stop reason means. Gateways pass on the words of the provider behind them, so all formats share the list.
pub(super) fn meaning(reason: &str) -> Result<Finish, Failure> {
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
        row: &'a Provider,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> Self {
        Self {
            row,
            request,
            sink,
            reply: Reply::default(),
            finished: false,
            has_stop_reason: false,
            closed: false,
            answer_bytes: 0,
            kept: 0,
        }
    }

    pub(in crate::provider) fn is_streamed(&self) -> bool {
        self.sink.is_some()
    }

    /// Ends the reply with an error's body or event. Some errors come to a reply, such as a refusal.
    pub(super) fn fault(&mut self, status: Option<u16>, body: &Json<'_>) -> Result<(), Failure> {
        self.closed = true;
        // OpenRouter follows a reply that hit the token cap with an error that says the same.
        if self.reply.finish != Finish::Length {
            let Reply { turn, finish, .. } = fault::read(self.row, status, body)?;
            self.reply.turn = turn;
            self.reply.finish = finish;
        }
        self.finished = true;
        self.has_stop_reason = true;
        Ok(())
    }

    pub(super) fn text(&mut self, text: &str) {
        self.answer_bytes += text.len();
        self.reply.turn.text.push_str(text);
        if let Some(sink) = self.sink {
            sink(Delta::Text(text));
        }
    }

    /// Opens a tool call, and gives its index.
    pub(super) fn call(&mut self, id: Option<&str>, name: Option<&str>) -> usize {
        let call = ToolCall::new(id.unwrap_or_default(), name.unwrap_or_default(), "");
        self.kept += size_of::<ToolCall>() + call.id.len() + call.name.len();
        self.reply.turn.calls.push(call);
        self.reply.turn.calls.len() - 1
    }

    pub(super) fn arguments(&mut self, index: usize, text: &str) {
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
        self.kept += text.len();
        match &mut self.reply.finish {
            Finish::Refusal(reason) => reason.push_str(text),
            finish => *finish = Finish::Refusal(text.to_owned()),
        }
    }

    /// Copies a part of the envelope that has to go back with the turn.
    pub(super) fn keep(&mut self, part: &Json<'_>) -> Box<RawValue> {
        let raw = part.to_raw();
        self.kept += raw.get().len();
        raw
    }

    /// A clean end never undoes an earlier word on the reply.
    pub(super) fn finish(&mut self, finish: Finish) {
        self.finished = true;
        self.has_stop_reason = true;
        if finish != Finish::Stop && matches!(self.reply.finish, Finish::Stop | Finish::Unknown(_))
        {
            self.reply.finish = finish;
        }
    }

    pub(super) fn doubt_unexplained_end(&mut self) {
        if !self.has_stop_reason {
            self.finish(Finish::Unknown("no stop reason".into()));
        }
    }

    pub(super) fn identify(&mut self, envelope: &Json<'_>, [id, model]: [&str; 2]) {
        if self.reply.response_id.is_none() {
            self.reply.response_id = envelope.text(id).map(str::to_owned);
            self.reply.model = envelope.text(model).map(str::to_owned);
        }
    }
}
