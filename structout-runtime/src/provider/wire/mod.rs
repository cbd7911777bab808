//! The wire formats. Each writes a request's body and reads a reply, whole or event by event.

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "openai")]
mod chat;
#[cfg(feature = "gemini")]
mod gemini;
#[cfg(feature = "openai")]
mod responses;

use reqwest::Url;
use serde_json::value::RawValue;

use super::incoming::In;
use super::outgoing::{Out, object};
use super::{Api, Provider, fault};
use crate::model::{
    AssistantTurn, Delta, ErrorKind, Failure, Finish, Native, Reply, Request, Sink, ToolCall,
};

/// Reads one reply into a [`Draft`].
pub(super) trait Reader: Send {
    fn whole(&mut self, body: &In<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    fn event(&mut self, event: &In<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// What must go back with the turn.
    fn native(&self) -> Option<Native>;
}

struct Codec {
    body: for<'a> fn(&'a Provider, &'a Request, bool) -> Out<'a>,
    reader: fn() -> Box<dyn Reader>,
}

fn codec(api: Api) -> Codec {
    #[allow(unreachable_patterns, reason = "the last arm is for formats that are not compiled in")]
    match api {
        #[cfg(feature = "openai")]
        Api::Responses => Codec { body: responses::body, reader: || Box::<responses::Items>::default() },
        #[cfg(feature = "openai")]
        Api::Chat => Codec { body: chat::body, reader: || Box::<chat::Choice>::default() },
        #[cfg(feature = "anthropic")]
        Api::Anthropic => Codec { body: anthropic::body, reader: || Box::<anthropic::Blocks>::default() },
        #[cfg(feature = "gemini")]
        Api::Gemini => Codec { body: gemini::body, reader: || Box::<gemini::Parts>::default() },
        _ => unreachable!("`Connection::open` refuses a format that is not compiled in"),
    }
}

pub(super) fn body<'a>(row: &'a Provider, request: &'a Request, stream: bool) -> Out<'a> {
    (codec(row.api).body)(row, request, stream)
}

pub(super) fn reader(api: Api) -> Box<dyn Reader> {
    (codec(api).reader)()
}

pub(super) fn url(api: Api, base: &Url, model: &str, stream: bool) -> Url {
    let method = if stream { "streamGenerateContent" } else { "generateContent" };
    let call = format!("{}:{method}", model.trim_start_matches("models/"));
    let segments: &[&str] = match api {
        Api::Responses => &["responses"],
        Api::Chat => &["chat", "completions"],
        Api::Anthropic => &["messages"],
        Api::Gemini => &["models", &call],
    };
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url.set_query((api == Api::Gemini && stream).then_some("alt=sse"));
    url
}

fn envelope(text: &str) -> Result<In<'_>, Failure> {
    let foreign =
        || Failure::new(ErrorKind::Unavailable, "the response is not a JSON object; check the base URL");
    Some(In::parse(text)).filter(|json| matches!(json, In::Object(_))).ok_or_else(foreign)
}

pub(super) fn read_whole(reader: &mut dyn Reader, body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let envelope = envelope(body)?;
    let read = reader.whole(&envelope, draft);
    if envelope.get("error").is_some() {
        return draft.fault(None, &envelope);
    }
    read?;
    if !draft.finished {
        return Err(Failure::new(
            ErrorKind::Unavailable,
            "the response holds no reply; try again, or check the base URL",
        ));
    }
    draft.reply.turn.native = reader.native();
    Ok(())
}

pub(super) fn read_event(reader: &mut dyn Reader, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if data.is_empty() || data == "[DONE]" {
        draft.closed |= !data.is_empty();
        return Ok(());
    }
    let event = envelope(data)?;
    let read = reader.event(&event, draft);
    if event.get("error").is_some() || event.text("type") == Some("error") {
        return draft.fault(None, &event);
    }
    read
}

/// A reply as it is being read.
pub(super) struct Draft<'a> {
    pub(super) reply: Reply,
    sink: Option<Sink<'a>>,
    /// The provider has said why the model stopped.
    pub(super) finished: bool,
    /// No more events matter.
    pub(super) closed: bool,
    pub(super) answer_bytes: usize,
    /// The bytes held besides the answer, such as reasoning.
    pub(super) kept: usize,
}

impl<'a> Draft<'a> {
    pub(super) fn new(sink: Option<Sink<'a>>) -> Self {
        Self { reply: Reply::default(), sink, finished: false, closed: false, answer_bytes: 0, kept: 0 }
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.sink.is_some()
    }

    pub(super) fn fault(&mut self, status: Option<u16>, body: &In<'_>) -> Result<(), Failure> {
        let Reply { turn, finish, .. } = fault::read(status, body)?;
        (self.reply.turn, self.reply.finish, self.finished, self.closed) = (turn, finish, true, true);
        Ok(())
    }

    fn text(&mut self, text: &str) {
        self.answer_bytes += text.len();
        self.reply.turn.text.push_str(text);
        self.sink.inspect(|sink| sink(Delta::Text(text)));
    }

    fn call(&mut self, id: Option<&str>, name: Option<&str>) -> usize {
        let call = ToolCall::new(id.unwrap_or_default(), name.unwrap_or_default(), "");
        self.kept += size_of::<ToolCall>() + call.id.len() + call.name.len();
        self.reply.turn.calls.push(call);
        self.reply.turn.calls.len() - 1
    }

    fn arguments(&mut self, index: usize, text: &str) {
        if let Some(call) = self.reply.turn.calls.get_mut(index) {
            self.answer_bytes += text.len();
            call.arguments.push_str(text);
            self.sink.inspect(|sink| sink(Delta::Arguments { index, name: &call.name, text }));
        }
    }

    /// Adds to the reason for a refusal, which no later stop reason undoes.
    #[cfg(feature = "openai")]
    fn refuse(&mut self, text: &str) {
        self.kept += text.len();
        match &mut self.reply.finish {
            Finish::Refusal(reason) => reason.push_str(text),
            finish => *finish = Finish::Refusal(text.to_owned()),
        }
    }

    /// Copies a part of the envelope that has to go back with the turn.
    fn keep(&mut self, part: &In<'_>) -> Box<RawValue> {
        let raw = part.to_raw();
        self.kept += raw.get().len();
        raw
    }

    fn finish(&mut self, finish: Finish) {
        self.finished = true;
        if self.reply.finish == Finish::Stop {
            self.reply.finish = finish;
        }
    }

    fn identify(&mut self, envelope: &In<'_>, [id, model]: [&str; 2]) {
        if self.reply.response_id.is_none() {
            (self.reply.response_id, self.reply.model) =
                [id, model].map(|key| envelope.text(key).map(str::to_owned)).into();
        }
    }
}

#[cfg(any(feature = "openai", feature = "gemini"))]
fn stopped(reason: &str) -> Failure {
    Failure::new(
        ErrorKind::Unavailable,
        format!("the provider gave up on the reply [{reason:.80}]; try again"),
    )
}

fn native<'a>(turn: &'a AssistantTurn, format: &str) -> Option<&'a str> {
    turn.native.as_ref().filter(|native| native.format == format).map(|native| native.json.as_str())
}

/// Whether an id is the provider's own, by the turn's native JSON.
#[cfg(any(feature = "anthropic", feature = "gemini"))]
fn has_id(native: &str, id: &str) -> bool {
    native.contains(&serde_json::Value::from(id).to_string())
}

/// A past call's arguments as an object. Many servers parse them, and fail the request on anything else.
fn arguments(call: &ToolCall) -> Out<'_> {
    match serde_json::from_str::<&RawValue>(&call.arguments) {
        Ok(raw) if raw.get().starts_with('{') => raw.into(),
        _ => object! { "malformed_arguments": &call.arguments },
    }
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Joins neighbouring turns of one role, for servers that need the roles to alternate.
#[cfg(any(feature = "anthropic", feature = "gemini"))]
fn alternating<'a>(
    turns: impl Iterator<Item = (&'static str, Vec<Out<'a>>)>,
    key: &'static str,
) -> Vec<Out<'a>> {
    let mut joined: Vec<(&str, Vec<Out<'a>>)> = Vec::new();
    for (role, parts) in turns {
        match joined.last_mut() {
            Some((last, all)) if *last == role => all.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined.into_iter().map(|(role, parts)| object! { "role": role, key: parts }).collect()
}

#[cfg(feature = "openai")]
fn media_url(media: &crate::model::Media) -> String {
    match media.source() {
        crate::model::MediaSource::Base64(data) => format!("data:{};base64,{data}", media.mime_type()),
        crate::model::MediaSource::Url(url) => url.clone(),
    }
}

#[cfg(feature = "openai")]
fn openai_usage(usage: &In<'_>, [input, output, of_input, of_output]: [&str; 4]) -> crate::model::Usage {
    crate::model::Usage {
        input_tokens: usage.count(input),
        output_tokens: usage.count(output),
        cached_tokens: usage.object(of_input).count("cached_tokens"),
        reasoning_tokens: usage.object(of_output).count("reasoning_tokens"),
    }
}
