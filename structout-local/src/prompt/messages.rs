//! Converts a conversation to the `messages` and `tools` that chat templates take. Users' text is
//! escaped on the way, so that it is not read as control tokens.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use structout_core::model::{AssistantTurn, Failure, Message, ToolCall, ToolResult};
use structout_core::schema::ToolDefinition;

use super::tool_calls::{CallSyntax, ToolSupport};
use super::vocabulary::Vocabulary;

/// Builds the `messages` of a template, in a form that suits its support for tools.
pub(super) struct MessagesBuilder<'a> {
    messages: Vec<Value>,
    tool_support: &'a ToolSupport,
    /// The syntax of earlier calls, if the template does not render them itself.
    call_syntax: &'a CallSyntax,
    vocabulary: &'a Vocabulary,
}

impl<'a> MessagesBuilder<'a> {
    pub(super) fn new(
        tool_support: &'a ToolSupport,
        call_syntax: &'a CallSyntax,
        vocabulary: &'a Vocabulary,
    ) -> Self {
        Self {
            messages: Vec::new(),
            tool_support,
            call_syntax,
            vocabulary,
        }
    }

    pub(super) fn finish(self) -> Vec<Value> {
        self.messages
    }

    /// Escapes a message and adds it. Fails if it has an attachment.
    pub(super) fn add(&mut self, message: &Message) -> Result<(), Failure> {
        match message {
            Message::User(user) if !user.media.is_empty() => {
                return Err(Failure::config(
                    "the local provider reads text only, not images or PDF files",
                ));
            }
            Message::User(user) => self.add_escaped("user", &self.vocabulary.escape(&user.text)),
            Message::Assistant(assistant) => self.add_assistant(assistant),
            Message::ToolResults(results) => {
                for result in results {
                    self.add_tool_result(result);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds text that is already escaped. It joins the last message if that has the same role,
    /// because many templates insist that roles alternate.
    pub(super) fn add_escaped(&mut self, role: &str, text: &str) {
        match self.messages.last_mut() {
            Some(last) if last["role"] == role => {
                let earlier = last["content"].as_str().unwrap_or_default();
                last["content"] = join_paragraphs(earlier, text).into();
            }
            _ => self.messages.push(message(role, text)),
        }
    }

    fn add_assistant(&mut self, assistant: &AssistantTurn) {
        let vocabulary = self.vocabulary;
        if matches!(self.tool_support, ToolSupport::RendersCalls(_)) && !assistant.calls.is_empty()
        {
            let content = vocabulary.escape(&assistant.text);
            let calls: Vec<Value> = assistant
                .calls
                .iter()
                .map(|call| call_json(call, vocabulary))
                .collect();
            self.messages
                .push(json!({"role": "assistant", "content": content, "tool_calls": calls}));
            return;
        }

        // The template would not render any calls, so they go in the message's text.
        let mut text = vocabulary.escape(&respace_json(&assistant.text));
        for call in &assistant.calls {
            let name = vocabulary.escape(&call.name);
            let arguments = vocabulary.escape(&respace_json(&call.arguments));
            text = join_paragraphs(&text, &self.call_syntax.format_call(&name, &arguments));
        }
        self.add_escaped("assistant", &text);
    }

    fn add_tool_result(&mut self, result: &ToolResult) {
        let content = self.vocabulary.escape(&result.content);
        if matches!(self.tool_support, ToolSupport::None) {
            // A result that closed the tag could pose as the user. In JSON, `\/` still means `/`.
            let content = content.replace("</tool_response", r"<\/tool_response");
            let text = format!("<tool_response>\n{content}\n</tool_response>");
            self.add_escaped("user", &text);
            return;
        }

        self.messages.push(json!({
            "role": "tool",
            "tool_call_id": self.vocabulary.escape(&result.id),
            "name": self.vocabulary.escape(&result.name),
            "content": content,
        }));
    }
}

pub(super) fn message(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

pub(super) fn join_paragraphs(first: &str, second: &str) -> String {
    if first.is_empty() {
        second.to_owned()
    } else {
        format!("{first}\n\n{second}")
    }
}

/// Returns a tool as an entry of a template's `tools`.
pub(super) fn tool_json(tool: &ToolDefinition, vocabulary: &Vocabulary) -> Value {
    let function = json!({
        "name": vocabulary.escape(tool.name()),
        "description": vocabulary.escape(tool.description()),
        "parameters": parse_and_escape(tool.parameters().as_json(), vocabulary),
    });
    json!({"type": "function", "function": function})
}

/// Returns a call as an entry of a message's `tool_calls`.
pub(super) fn call_json(call: &ToolCall, vocabulary: &Vocabulary) -> Value {
    let arguments = parse_and_escape(&call.arguments, vocabulary);
    let function = json!({"name": vocabulary.escape(&call.name), "arguments": arguments});
    json!({"id": vocabulary.escape(&call.id), "type": "function", "function": function})
}

/// Parses JSON and escapes the text in it. Text that is not JSON becomes one string.
///
/// Fields keep their order because llguidance turns on serde_json's `preserve_order`.
fn parse_and_escape(text: &str, vocabulary: &Vocabulary) -> Value {
    let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    escape_strings(value, vocabulary)
}

/// Escapes every string and every key in `value`.
fn escape_strings(value: Value, vocabulary: &Vocabulary) -> Value {
    match value {
        Value::String(text) => Value::String(vocabulary.escape(&text)),
        Value::Array(items) => items
            .into_iter()
            .map(|item| escape_strings(item, vocabulary))
            .collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, value)| (vocabulary.escape(&key), escape_strings(value, vocabulary)))
            .collect(),
        other => other,
    }
}

/// Puts JSON on one line with a space after each comma and colon, as the grammar does. Examples
/// then show the model the very tokens that it is to write. Other text is returned as it is.
pub(super) fn respace_json(text: &str) -> String {
    if serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.to_owned();
    }

    let mut respaced = String::with_capacity(text.len() * 5 / 4);
    let mut in_string = false;
    let mut after_backslash = false;
    for c in text.chars() {
        match c {
            ',' | ':' if !in_string => respaced.extend([c, ' ']),
            _ if in_string || !c.is_ascii_whitespace() => respaced.push(c),
            _ => {}
        }
        if c == '"' && !after_backslash {
            in_string = !in_string;
        }
        after_backslash = c == '\\' && !after_backslash;
    }
    respaced
}
