//! Reads a response, whole or streamed, into a [`Draft`]. These steps are the same for every wire
//! format. An *envelope* is the JSON object of a whole response, or of one event of a stream.

use structout_core::json::Json;

use super::encoding::as_json_object;
use super::surrogates::SurrogateJoiner;
use super::{Draft, Reader, codec};
use crate::model::{ErrorKind, Failure, Finish};

/// The data with which OpenAI's formats end a stream. It is not JSON.
const END_OF_STREAM: &str = "[DONE]";

fn unavailable(message: &str) -> Failure {
    Failure::new(ErrorKind::Unavailable, message)
}

/// Parses a response body or an event, which has to be a JSON object.
fn parse_envelope(text: &str) -> Result<Json<'_>, Failure> {
    let not_an_object = || unavailable("the response is not a JSON object; check the base URL");
    match serde_json::from_str(text) {
        Ok(object @ Json::Object(_)) => Ok(object),
        Ok(_) => Err(not_an_object()),
        // Only a syntax error can get here. It has a position and none of the response's text, so
        // it is safe to keep as the cause.
        Err(error) => Err(not_an_object().caused_by(error)),
    }
}

/// Reads the body that came with a failing status.
pub(in crate::provider) fn read_error(
    status: u16,
    body: &str,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    draft.read_error(Some(status), &Json::parse(body))
}

/// Reads a reply that was not streamed.
pub(in crate::provider) fn read_whole(body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let mut reader = ReplyReader::new(draft);
    reader.read_envelope(body, false, draft)?;
    // An error that stands for a reply, such as a refusal, has completed the draft.
    if draft.closed {
        return Ok(());
    }
    if !draft.finished {
        return Err(unavailable(
            "the response holds no reply; try again, or check the base URL",
        ));
    }

    // Some servers never say why a model stopped. That is harmless unless a call's arguments are
    // incomplete.
    let calls = &draft.reply.turn.calls;
    if calls
        .iter()
        .any(|call| as_json_object(&call.arguments).is_none())
    {
        draft.flag_missing_stop_reason();
    }
    reader.complete_turn(draft)
}

/// Reads one reply with the [`Reader`] of its wire format. For a stream, the caller gives it each
/// event and then calls [`Self::finish_stream`].
pub(in crate::provider) struct ReplyReader {
    reader: Box<dyn Reader>,
    surrogates: SurrogateJoiner,
}

impl ReplyReader {
    pub(in crate::provider) fn new(draft: &Draft<'_>) -> Self {
        Self {
            reader: (codec(draft.spec.api).reader)(),
            surrogates: SurrogateJoiner::default(),
        }
    }

    /// Reads the data of one server-sent event.
    pub(in crate::provider) fn read_event(
        &mut self,
        data: &str,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        if data == END_OF_STREAM {
            // The usage is sent last, so a reply that has it is complete, even if the server named
            // no stop reason.
            draft.finished |= draft.reply.usage.output_tokens > 0;
            draft.closed = true;
        }
        if data.is_empty() || draft.closed {
            return Ok(());
        }

        self.read_envelope(data, true, draft)
    }

    /// Completes the reply once the stream has ended, or fails if the stream ended too early.
    pub(in crate::provider) fn finish_stream(
        mut self,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        if !draft.finished {
            return Err(unavailable(
                "the stream ended before the reply did; try again",
            ));
        }
        draft.flag_missing_stop_reason();
        self.complete_turn(draft)
    }

    /// Reads a stream's event or a whole response. An error in it decides the result.
    fn read_envelope(
        &mut self,
        text: &str,
        is_event: bool,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let text = self.surrogates.join(text)?;
        let envelope = parse_envelope(&text)?;

        // An envelope with an error is read too, since it may also have the usage.
        let result = if is_event {
            self.reader.read_event(&envelope, draft)
        } else {
            self.reader.read_response(&envelope, draft)
        };

        // `get` skips a null, such as the `"error": null` in every good reply of Responses.
        let is_error_event = is_event && envelope.text("type") == Some("error");
        if is_error_event || envelope.get("error").is_some() {
            return draft.read_error(None, &envelope);
        }
        result
    }

    /// Checks that no half of a character is left over, and attaches the provider's own JSON for
    /// the turn.
    fn complete_turn(&mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        // The token cap can fall within a character.
        if draft.reply.finish != Finish::Length {
            self.surrogates.finish()?;
        }
        draft.reply.turn.native = self.reader.finish(draft);
        Ok(())
    }
}
