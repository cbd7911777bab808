//! Builds a history from a conversation that took place outside the library.

use serde::Deserialize;
use serde_json::Value;

use super::History;
use crate::Error;
use crate::model::{AssistantTurn, Failure, Message, Origin, ToolCall};

/// Many providers reject a conversation that the assistant begins, so this user's turn is put
/// before it.
const OPENING: &str = "(The conversation begins.)";

/// One message in OpenAI's chat format.
#[derive(Deserialize)]
struct ChatMessage {
    role: String,
    #[serde(default)]
    content: Value,
    refusal: Option<String>,
    tool_calls: Option<Vec<EntryCall>>,
    function_call: Option<Value>,
    tool_call_id: Option<String>,
}

/// One of a message's `tool_calls`.
#[derive(Deserialize)]
struct EntryCall {
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Value,
}

/// Returns the text of a message's `content`, which is a string or a list of text parts.
fn text(content: &Value) -> Result<String, String> {
    let only_text = "its content has to be text";
    match content {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Array(parts) => {
            let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
            Ok(texts.ok_or(only_text)?.join("\n"))
        }
        _ => Err(only_text.to_owned()),
    }
}

impl History {
    /// Adds what the user said. `quoted` fields may cite it.
    #[must_use]
    pub fn user(mut self, text: impl Into<String>) -> Self {
        let text = text.into();
        if !text.trim().is_empty() {
            self.messages.push(Message::user(Origin::Input, text));
        }
        self
    }

    /// Adds what was said to the user, by a model, a person or the application.
    #[must_use]
    pub fn assistant(mut self, text: impl Into<String>) -> Self {
        self.add_turn(text.into(), Vec::new());
        self
    }

    /// Reads a list of messages in OpenAI's chat form: each has a `role` of `user`, `assistant` or
    /// `tool`, and its `content`. An assistant's `tool_calls` are followed by their results.
    ///
    /// # Errors
    /// `Config`, with the message's number. A system message is such an error: give it as
    /// `instructions`.
    pub fn from_transcript(messages: &Value) -> Result<Self, Error> {
        let entries = messages
            .as_array()
            .ok_or_else(|| Failure::config("a transcript is a list of messages"))?;

        let mut history = Self::default();
        let mut unanswered = Vec::new();
        for (entry, number) in entries.iter().zip(1..) {
            let wrong = |why| Failure::config(format!("message {number} of the transcript: {why}"));
            history = history.add_entry(entry, &mut unanswered).map_err(wrong)?;
        }

        match unanswered.first() {
            Some(call) => Err(Failure::config(format!(
                "the transcript has no result of the call {:?}",
                call.id
            ))
            .into()),
            None => Ok(history),
        }
    }

    /// Adds one message. `unanswered` holds the tool calls whose results have not come yet.
    fn add_entry(mut self, entry: &Value, unanswered: &mut Vec<ToolCall>) -> Result<Self, String> {
        // serde's own error is left out, since it may quote the user's text.
        let entry = ChatMessage::deserialize(entry)
            .map_err(|_| "it is not a message with a `role` and its `content`")?;
        let is_empty =
            entry.content.is_null() && entry.refusal.is_none() && entry.tool_calls.is_none();
        let content = text(&entry.content)? + entry.refusal.as_deref().unwrap_or_default();

        match (entry.role.as_str(), unanswered.first()) {
            ("tool", _) => {
                let index = unanswered
                    .iter()
                    .position(|call| Some(&call.id) == entry.tool_call_id.as_ref());
                let index = index.ok_or("its `tool_call_id` is of no call just before it")?;
                self.add_result(unanswered.remove(index), content);
            }
            (_, Some(call)) => {
                return Err(format!(
                    "it comes before the result of the call {:?}",
                    call.id
                ));
            }
            _ if entry.function_call.is_some() => {
                return Err("write its `function_call` as `tool_calls`".to_owned());
            }
            _ if is_empty => return Err("it has no `content`".to_owned()),
            ("user", _) => return Ok(self.user(content)),
            ("assistant", _) => {
                for EntryCall { id, function } in entry.tool_calls.unwrap_or_default() {
                    let arguments = function
                        .arguments
                        .as_str()
                        .map_or_else(|| function.arguments.to_string(), str::to_owned);
                    unanswered.push(ToolCall::new(id, function.name, arguments));
                }
                self.add_turn(content, unanswered.clone());
            }
            _ => {
                return Err(
                    "its role has to be user, assistant or tool; give a system prompt as \
                     `instructions`"
                        .to_owned(),
                );
            }
        }
        Ok(self)
    }

    /// Adds an assistant's turn. Two in a row become one, for the servers that need the roles to
    /// alternate.
    fn add_turn(&mut self, mut text: String, calls: Vec<ToolCall>) {
        if text.trim().is_empty() && calls.is_empty() {
            return;
        }
        if self.messages.is_empty() {
            self.messages.push(Message::user(Origin::Input, OPENING));
        }

        if let Some(Message::Assistant(last)) = self
            .messages
            .pop_if(|last| matches!(last, Message::Assistant(_)))
        {
            text = format!("{}\n\n{text}", last.text).trim_end().to_owned();
        }
        self.messages
            .push(Message::Assistant(AssistantTurn::new(text, calls)));
    }

    /// Adds a tool's result. The results of a turn stand in the order of their calls.
    fn add_result(&mut self, call: ToolCall, content: String) {
        let result = call.result(content);
        if !matches!(self.messages.last(), Some(Message::ToolResults(_))) {
            self.messages.push(Message::ToolResults(Vec::new()));
        }
        if let [.., Message::Assistant(turn), Message::ToolResults(results)] =
            &mut self.messages[..]
        {
            results.push(result);
            results.sort_by_cached_key(|result| {
                turn.calls.iter().position(|call| call.id == result.id)
            });
        }
    }
}
