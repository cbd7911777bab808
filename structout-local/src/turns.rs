//! A conversation as the data that chat templates take, with all of users' text escaped.

use serde_json::{Value, json};
use structout_core::model::{AssistantTurn, Failure, Message, ToolCall, ToolResult};
use structout_core::schema::ToolDefinition;

use super::calls::Syntax;
use super::vocabulary::Vocabulary;

/// What a template does for tools.
pub(super) enum Tools {
    Nothing,
    /// It lists them and asks for tagged calls, which it leaves to a turn's text.
    Lists,
    ListsAndWrites(Syntax),
}

pub(super) struct Turns<'a> {
    pub(super) list: Vec<Value>,
    pub(super) tools: &'a Tools,
    pub(super) syntax: &'a Syntax,
    pub(super) vocabulary: &'a Vocabulary,
}

impl Turns<'_> {
    pub(super) fn add(&mut self, message: &Message) -> Result<(), Failure> {
        match message {
            Message::User(user) if !user.media.is_empty() => {
                return Err(Failure::config(
                    "the local provider reads text only, not images or PDF files",
                ));
            }
            Message::User(user) => self.say("user", &self.vocabulary.escape(&user.text)),
            Message::Assistant(assistant) => self.add_assistant(assistant),
            Message::ToolResults(results) => {
                for result in results {
                    self.add_result(result);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Joins escaped text to a turn in the same role before it, because many templates insist that roles alternate.
    pub(super) fn say(&mut self, role: &str, text: &str) {
        match self.list.last_mut() {
            Some(last) if last["role"] == role => {
                last["content"] =
                    paragraphs(last["content"].as_str().unwrap_or_default(), text).into();
            }
            _ => self.list.push(turn(role, text)),
        }
    }

    fn add_assistant(&mut self, assistant: &AssistantTurn) {
        let escape = |text: &str| self.vocabulary.escape(text);
        if matches!(self.tools, Tools::ListsAndWrites(_)) && !assistant.calls.is_empty() {
            let calls: Vec<Value> = assistant
                .calls
                .iter()
                .map(|call| call_json(call, self.vocabulary))
                .collect();
            self.list
                .push(json!({"role": "assistant", "content": escape(&assistant.text), "tool_calls": calls}));
            return;
        }
        let mut text = escape(&spaced(&assistant.text));
        for call in &assistant.calls {
            text = paragraphs(
                &text,
                &self
                    .syntax
                    .write(&escape(&call.name), &escape(&spaced(&call.arguments))),
            );
        }
        self.say("assistant", &text);
    }

    fn add_result(&mut self, result: &ToolResult) {
        let escape = |text: &str| self.vocabulary.escape(text);
        let content = escape(&result.content);
        if matches!(self.tools, Tools::Nothing) {
            self.say(
                "user",
                &format!("<tool_response>\n{content}\n</tool_response>"),
            );
        } else {
            let (id, name) = (escape(&result.id), escape(&result.name));
            self.list.push(
                json!({"role": "tool", "tool_call_id": id, "name": name, "content": content}),
            );
        }
    }
}

pub(super) fn turn(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

pub(super) fn paragraphs(first: &str, second: &str) -> String {
    if first.is_empty() {
        second.to_owned()
    } else {
        format!("{first}\n\n{second}")
    }
}

pub(super) fn tool_json(tool: &ToolDefinition, vocabulary: &Vocabulary) -> Value {
    let function = json!({
        "name": vocabulary.escape(tool.name()),
        "description": vocabulary.escape(tool.description()),
        "parameters": escaped_json(tool.parameters().as_json(), vocabulary),
    });
    json!({"type": "function", "function": function})
}

pub(super) fn call_json(call: &ToolCall, vocabulary: &Vocabulary) -> Value {
    let arguments = escaped_json(&call.arguments, vocabulary);
    let function = json!({"name": vocabulary.escape(&call.name), "arguments": arguments});
    json!({"id": vocabulary.escape(&call.id), "type": "function", "function": function})
}

/// Text that is not JSON becomes a string.
fn escaped_json(text: &str, vocabulary: &Vocabulary) -> Value {
    fn escape(value: Value, vocabulary: &Vocabulary) -> Value {
        match value {
            Value::String(text) => Value::String(vocabulary.escape(&text)),
            Value::Array(items) => Value::Array(
                items
                    .into_iter()
                    .map(|item| escape(item, vocabulary))
                    .collect(),
            ),
            Value::Object(members) => Value::Object(
                members
                    .into_iter()
                    .map(|(key, value)| (vocabulary.escape(&key), escape(value, vocabulary)))
                    .collect(),
            ),
            other => other,
        }
    }
    escape(
        serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)),
        vocabulary,
    )
}

/// Spaces JSON as the grammar does, so that examples show the model the very tokens it is to write. Other text
/// is left as it is.
pub(super) fn spaced(text: &str) -> String {
    if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
        return text.to_owned();
    }
    let mut out = String::with_capacity(text.len() * 5 / 4);
    let mut in_string = false;
    let mut escaped = false;
    for c in text.chars() {
        match c {
            ',' | ':' if !in_string => out.extend([c, ' ']),
            _ if in_string || !c.is_ascii_whitespace() => out.push(c),
            _ => {}
        }
        if c == '"' && !escaped {
            in_string = !in_string;
        }
        escaped = c == '\\' && !escaped;
    }
    out
}
