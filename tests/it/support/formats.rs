//! One model turn, written in each of the four wire formats, whole or as a stream.

use serde_json::{Value, json};

use super::server::Response;

/// A wire format. `Responses` and `Chat` are OpenAI's two APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Responses,
    Chat,
    Anthropic,
    Gemini,
}

pub const WIRES: [Wire; 4] = [Wire::Responses, Wire::Chat, Wire::Anthropic, Wire::Gemini];

/// The reasoning that a signed turn carries. It is a valid ticket, so a test notices if it is taken
/// for the answer.
pub const THOUGHT: &str = r#"{"title":"draft","priority":5}"#;
const REFUSAL: &str = "I will not do that.";

/// Why the model stopped.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stop {
    #[default]
    Done,
    Length,
    Refusal,
    Filter,
}

/// A tool call, with its arguments as JSON text.
#[derive(Clone)]
struct Call {
    id: String,
    name: String,
    arguments: String,
}

impl Call {
    /// Returns the arguments for formats that carry them as an object, which is empty if they were
    /// cut off.
    fn object(&self) -> Value {
        serde_json::from_str(&self.arguments).unwrap_or_else(|_| json!({}))
    }
}

/// One reply of a model, in no particular format. It uses 10 input and 5 output tokens by default.
#[derive(Clone, Default)]
pub struct Turn {
    text: String,
    calls: Vec<Call>,
    stop: Stop,
    /// The input and the output tokens.
    usage: (u64, u64),
    signature: Option<String>,
    /// The text becomes a call of the `Ticket` tool if the request offers that.
    is_answer: bool,
}

impl Turn {
    pub fn text(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            usage: (10, 5),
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

    pub fn usage(self, input: u64, output: u64) -> Self {
        Self {
            usage: (input, output),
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

impl Wire {
    /// Returns the turn as one JSON response.
    pub fn reply(self, turn: &Turn) -> Response {
        self.with_request_id(Response::json(200, &self.body(turn)))
    }

    /// Returns the turn as a response of server-sent events.
    pub fn stream(self, turn: &Turn) -> Response {
        self.with_request_id(Response::events(self.events(turn, 4).concat()))
    }

    /// Returns the provider's error response for an HTTP status.
    pub fn error(self, status: u16) -> Response {
        self.with_request_id(Response::json(status, &self.error_body(status)))
    }

    fn with_request_id(self, response: Response) -> Response {
        response.header(
            if self == Self::Anthropic {
                "request-id"
            } else {
                "x-request-id"
            },
            "req_1",
        )
    }

    pub fn body(self, turn: &Turn) -> Value {
        match self {
            Self::Responses => responses_body(turn),
            Self::Chat => chat_body(turn),
            Self::Anthropic => anthropic_body(turn),
            Self::Gemini => gemini_body(turn),
        }
    }

    /// Returns the turn's server-sent events, with text in pieces of `size` characters.
    pub fn events(self, turn: &Turn, size: usize) -> Vec<String> {
        match self {
            Self::Responses => responses_events(turn, size)
                .iter()
                .map(named_event)
                .collect(),
            Self::Anthropic => anthropic_events(turn, size)
                .iter()
                .map(named_event)
                .collect(),
            Self::Gemini => gemini_events(turn, size).iter().map(event).collect(),
            Self::Chat => chat_events(turn, size)
                .iter()
                .map(event)
                .chain(["data: [DONE]\n\n".to_owned()])
                .collect(),
        }
    }

    /// Returns the events of a text turn, without those that say how it ended.
    pub fn unfinished_events(self, text: &str) -> String {
        let events = self.events(&Turn::text(text), 4);
        let closing = match self {
            Self::Responses | Self::Gemini => 1,
            Self::Anthropic => 2,
            Self::Chat => 3,
        };
        events[..events.len() - closing].concat()
    }

    /// Returns the event for a transient error in the middle of a stream.
    pub fn error_event(self) -> String {
        match self {
            Self::Responses => named_event(
                &json!({"type": "error", "code": "server_error", "message": "scripted fault"}),
            ),
            Self::Anthropic => named_event(&self.error_body(529)),
            Self::Chat | Self::Gemini => event(&self.error_body(503)),
        }
    }

    pub fn error_body(self, status: u16) -> Value {
        let message = "scripted fault";
        let (openai, anthropic, gemini) = match status {
            401 => (
                "invalid_request_error",
                "authentication_error",
                "UNAUTHENTICATED",
            ),
            403 => (
                "invalid_request_error",
                "permission_error",
                "PERMISSION_DENIED",
            ),
            408 => ("timeout", "timeout_error", "DEADLINE_EXCEEDED"),
            429 => ("requests", "rate_limit_error", "RESOURCE_EXHAUSTED"),
            529 => ("server_error", "overloaded_error", "UNAVAILABLE"),
            500.. => ("server_error", "api_error", "UNAVAILABLE"),
            _ => (
                "invalid_request_error",
                "invalid_request_error",
                "INVALID_ARGUMENT",
            ),
        };
        match self {
            Self::Responses | Self::Chat => {
                json!({"error": {"type": openai, "code": null, "param": null, "message": message}})
            }
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": anthropic, "message": message}})
            }
            Self::Gemini => {
                json!({"error": {"code": status, "status": gemini, "message": message}})
            }
        }
    }
}

/// Formats a server-sent event that has only data.
pub fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

/// Formats a server-sent event that is named for its data's `type`.
fn named_event(data: &Value) -> String {
    format!("event: {}\n{}", data["type"].as_str().unwrap(), event(data))
}

/// Splits a text into pieces of `size` characters.
fn pieces(text: &str, size: usize) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(size)
        .map(|piece| piece.iter().collect())
        .collect()
}

fn responses_body(turn: &Turn) -> Value {
    let message = |part: Value| {
        json!({
            "type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
            "content": [part],
        })
    };
    let mut output = Vec::new();
    if let Some(signature) = &turn.signature {
        let summary = json!([{"type": "summary_text", "text": THOUGHT}]);
        output.push(json!({
            "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": signature,
        }));
    }
    if turn.stop == Stop::Refusal {
        output.push(message(json!({"type": "refusal", "refusal": REFUSAL})));
    } else if !turn.text.is_empty() {
        output.push(message(
            json!({"type": "output_text", "text": turn.text, "annotations": [], "logprobs": []}),
        ));
    }
    for call in &turn.calls {
        output.push(json!({
            "type": "function_call", "id": format!("fc_{}", call.id), "call_id": call.id,
            "name": call.name, "arguments": call.arguments,
        }));
    }

    let (status, details) = match turn.stop {
        Stop::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        Stop::Filter => ("incomplete", json!({"reason": "content_filter"})),
        Stop::Done | Stop::Refusal => ("completed", Value::Null),
    };
    let usage = json!({"input_tokens": turn.usage.0, "output_tokens": turn.usage.1});
    json!({
        "id": "resp_1", "model": "m", "status": status, "incomplete_details": details,
        "output": output, "usage": usage,
    })
}

fn responses_events(turn: &Turn, size: usize) -> Vec<Value> {
    let whole = responses_body(turn);
    let created = json!({"id": "resp_1", "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": created})];

    for (index, item) in whole["output"].as_array().unwrap().iter().enumerate() {
        // An item opens with one `field` still `empty`, and its `text` follows in deltas.
        let mut opening = item.clone();
        let part = &item["content"][0];
        let (kind, text, field, empty) = match item["type"].as_str().unwrap() {
            "reasoning" => (
                "reasoning_summary_text",
                &item["summary"][0]["text"],
                "encrypted_content",
                Value::Null,
            ),
            "function_call" => (
                "function_call_arguments",
                &item["arguments"],
                "arguments",
                json!(""),
            ),
            _ if turn.stop == Stop::Refusal => ("refusal", &part["refusal"], "content", json!([])),
            _ => ("output_text", &part["text"], "content", json!([])),
        };
        opening[field] = empty;

        events.push(
            json!({"type": "response.output_item.added", "output_index": index, "item": opening}),
        );
        for piece in pieces(text.as_str().unwrap(), size) {
            let kind = format!("response.{kind}.delta");
            events.push(
                json!({"type": kind, "output_index": index, "item_id": item["id"], "delta": piece}),
            );
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }

    let kind = format!("response.{}", whole["status"].as_str().unwrap());
    events.push(json!({"type": kind, "response": whole}));
    events
}

fn chat_body(turn: &Turn) -> Value {
    let mut message =
        json!({"role": "assistant", "content": (!turn.text.is_empty()).then_some(&turn.text)});
    let call = |call: &Call| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        json!({"id": call.id, "type": "function", "function": function})
    };
    if !turn.calls.is_empty() {
        message["tool_calls"] = turn.calls.iter().map(call).collect();
    }
    if let Some(signature) = &turn.signature {
        message["reasoning_content"] = json!(format!("{THOUGHT} {signature}"));
    }
    if turn.stop == Stop::Refusal {
        message["refusal"] = json!(REFUSAL);
    }

    let finish = match turn.stop {
        Stop::Length => "length",
        Stop::Filter => "content_filter",
        _ if turn.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let usage = json!({"prompt_tokens": turn.usage.0, "completion_tokens": turn.usage.1});
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    json!({"id": "chatcmpl-1", "model": "m", "choices": [choice], "usage": usage})
}

fn chat_events(turn: &Turn, size: usize) -> Vec<Value> {
    let whole = chat_body(turn);
    let choice = &whole["choices"][0];
    let chunk = |delta: Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": null});
        json!({"id": "chatcmpl-1", "choices": [choice]})
    };
    let mut events = vec![chunk(json!({"role": "assistant"}))];
    for field in ["reasoning_content", "refusal", "content"] {
        for piece in pieces(choice["message"][field].as_str().unwrap_or_default(), size) {
            events.push(chunk(json!({field: piece})));
        }
    }
    for (index, call) in turn.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let opening =
            json!({"index": index, "id": call.id, "type": "function", "function": function});
        events.push(chunk(json!({"tool_calls": [opening]})));
        for piece in pieces(&call.arguments, size) {
            events.push(chunk(
                json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
            ));
        }
    }
    events.push(
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}),
    );
    events.push(json!({"choices": [], "usage": whole["usage"]}));
    events
}

fn anthropic_body(turn: &Turn) -> Value {
    let mut content = Vec::new();
    if let Some(signature) = &turn.signature {
        content.push(json!({"type": "thinking", "thinking": THOUGHT, "signature": signature}));
    }
    if !turn.text.is_empty() {
        content.push(json!({"type": "text", "text": turn.text}));
    }
    for call in &turn.calls {
        content.push(
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.object()}),
        );
    }

    let stop = match turn.stop {
        Stop::Length => "max_tokens",
        Stop::Refusal | Stop::Filter => "refusal",
        Stop::Done if turn.calls.is_empty() => "end_turn",
        Stop::Done => "tool_use",
    };
    let usage = json!({"input_tokens": turn.usage.0, "output_tokens": turn.usage.1});
    json!({
        "type": "message", "id": "msg_1", "role": "assistant", "content": content,
        "stop_reason": stop, "usage": usage,
    })
}

fn anthropic_events(turn: &Turn, size: usize) -> Vec<Value> {
    let whole = anthropic_body(turn);
    let usage = json!({"input_tokens": turn.usage.0, "output_tokens": 1});
    let message = json!({
        "type": "message", "id": "msg_1", "role": "assistant", "content": [], "usage": usage,
    });
    let mut events = vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "ping"}),
    ];

    let mut calls = turn.calls.iter();
    for (index, block) in whole["content"].as_array().unwrap().iter().enumerate() {
        let (opening, kind, field, text) = match block["type"].as_str().unwrap() {
            "thinking" => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                "thinking_delta",
                "thinking",
                THOUGHT,
            ),
            "text" => (
                json!({"type": "text", "text": ""}),
                "text_delta",
                "text",
                turn.text.as_str(),
            ),
            _ => {
                let call = calls.next().unwrap();
                let opening =
                    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
                (
                    opening,
                    "input_json_delta",
                    "partial_json",
                    call.arguments.as_str(),
                )
            }
        };

        let delta =
            |delta: Value| json!({"type": "content_block_delta", "index": index, "delta": delta});
        events
            .push(json!({"type": "content_block_start", "index": index, "content_block": opening}));
        events.extend(
            pieces(text, size)
                .into_iter()
                .map(|piece| delta(json!({"type": kind, field: piece}))),
        );
        if let Some(signature) = block.get("signature") {
            events.push(delta(
                json!({"type": "signature_delta", "signature": signature}),
            ));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }

    let usage = json!({"output_tokens": turn.usage.1});
    let delta = json!({"stop_reason": whole["stop_reason"]});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// Returns the turn's parts, with text in pieces of `size` characters. A signature goes on the
/// first tool call, or else on the last piece of text.
fn gemini_parts(turn: &Turn, size: usize) -> Vec<Value> {
    let mut parts: Vec<_> = pieces(&turn.text, size)
        .into_iter()
        .map(|text| json!({"text": text}))
        .collect();
    let signed = parts
        .len()
        .saturating_sub(usize::from(turn.calls.is_empty()));
    for call in &turn.calls {
        parts.push(
            json!({"functionCall": {"id": call.id, "name": call.name, "args": call.object()}}),
        );
    }
    if let Some(signature) = &turn.signature {
        parts[signed]["thoughtSignature"] = json!(signature);
        parts.insert(0, json!({"text": THOUGHT, "thought": true}));
    }
    parts
}

fn gemini_body(turn: &Turn) -> Value {
    let usage = json!({"promptTokenCount": turn.usage.0, "candidatesTokenCount": turn.usage.1});
    let finish = match turn.stop {
        Stop::Refusal => {
            return json!({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage});
        }
        Stop::Filter => "SAFETY",
        Stop::Length => "MAX_TOKENS",
        Stop::Done => "STOP",
    };
    let content = json!({"role": "model", "parts": gemini_parts(turn, usize::MAX)});
    let candidate = json!({"content": content, "finishReason": finish});
    json!({"responseId": "resp_1", "candidates": [candidate], "usageMetadata": usage})
}

fn gemini_events(turn: &Turn, size: usize) -> Vec<Value> {
    let mut last = gemini_body(turn);
    if turn.stop != Stop::Refusal {
        last["candidates"][0]["content"]["parts"] = json!([{"text": ""}]);
    }
    let chunk =
        |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    gemini_parts(turn, size)
        .into_iter()
        .map(chunk)
        .chain([last])
        .collect()
}
