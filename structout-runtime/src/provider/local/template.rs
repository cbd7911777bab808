//! Writes a request as a prompt, with the model's own chat template.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, ErrorKind as TemplateErrorKind};
use serde_json::{Value, json};

use super::calls::Syntax;
use super::explain::Explain;
use super::vocabulary::Vocabulary;
use crate::model::{AssistantTurn, Failure, Format, Message, Request, ToolCall};
use crate::schema::ToolDefinition;

pub(super) const KEY: &str = "tokenizer.chat_template";
const NAME: &str = "chat";
/// Bounds a template that never ends. A real one takes a few hundred steps for each turn.
const FUEL: u64 = 10_000_000;
/// Stands for a turn's text when a template is tried out.
const PROBE: &str = "structout_probe";
const PROBE_ARGUMENTS: &str = r#"{"key": 1}"#;

pub(super) fn missing() -> Failure {
    Failure::config("the model has no chat template; the local provider needs an instruction-tuned model")
}

pub(super) struct Template {
    environment: Environment<'static>,
    has_system_turn: bool,
    /// How the template writes a call, if it has a place for tools.
    own_calls: Option<Syntax>,
}

impl Template {
    /// Tries the template out to learn what it takes, and tells `vocabulary` how it ends a turn.
    pub(super) fn new(source: String, vocabulary: &mut Vocabulary) -> Result<Self, Failure> {
        let problem = "cannot read the model's chat template";
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().explain(problem)?,
        );
        environment.set_fuel(Some(FUEL));
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", to_json);
        environment.add_function("raise_exception", raise_exception);
        environment.add_global("bos_token", vocabulary.bos.clone());
        environment.add_global("eos_token", vocabulary.eos.clone());
        environment.add_template_owned(NAME, source).explain(problem)?;

        let mut template = Self { environment, has_system_turn: false, own_calls: None };
        let exchange = template.render(&[turn("user", "Hello."), turn("assistant", PROBE)], &[], false)?;
        if let Some((_, end)) = exchange.split_once(PROBE) {
            vocabulary.also_stop_at(end.trim_start());
        }
        let briefed = template.render(&[turn("system", PROBE), turn("user", "Hello.")], &[], true);
        template.has_system_turn = briefed.is_ok_and(|prompt| prompt.contains(PROBE));
        template.own_calls = template.probe_calls(vocabulary);
        Ok(template)
    }

    /// Has the template write one call, and cuts it apart around the name and the arguments.
    fn probe_calls(&self, vocabulary: &Vocabulary) -> Option<Syntax> {
        let parameters = json!({"type": "object", "properties": {}, "required": []});
        let function = json!({"name": PROBE, "description": "", "parameters": parameters});
        let tools = [json!({"type": "function", "function": function})];
        let call = call_json(&ToolCall::new("call00001", PROBE, PROBE_ARGUMENTS), vocabulary);
        let answer = json!({"role": "assistant", "content": "", "tool_calls": [call]});
        let prompt = self
            .render(&[turn("user", "Hello.")], &tools, true)
            .ok()
            .filter(|prompt| prompt.contains(PROBE))?;
        let exchange = self.render(&[turn("user", "Hello."), answer], &tools, false).ok()?;
        let call = vocabulary.before_control(exchange.strip_prefix(prompt.as_str())?);
        let (open, rest) = call.split_once(PROBE)?;
        let (middle, close) = rest.split_once(PROBE_ARGUMENTS)?;
        let syntax = Syntax { open: open.into(), middle: middle.into(), close: close.trim_end().into() };
        (!open.is_empty() && !middle.is_empty()).then_some(syntax)
    }

    /// The prompt, escaped for [`Vocabulary::encode_prompt`], and the syntax of calls in it.
    pub(super) fn prompt(
        &self,
        request: &Request,
        vocabulary: &Vocabulary,
    ) -> Result<(String, Syntax), Failure> {
        // A call that starts as JSON does could not be told from a JSON answer.
        let own = self
            .own_calls
            .as_ref()
            .filter(|own| matches!(request.format, Format::Text) || !own.open.starts_with('{'));
        let syntax = own.cloned().unwrap_or_else(Syntax::tagged);
        let mut system = request.instructions.clone();
        let mut tools = Vec::new();
        if own.is_some() {
            tools = request.tools.iter().map(|tool| tool_json(tool, vocabulary)).collect();
        } else if !request.tools.is_empty() {
            system = paragraphs(&system, &syntax.describe(&request.tools));
        }

        let mut turns = Turns { list: Vec::new(), vocabulary };
        if !system.is_empty() {
            turns.say(if self.has_system_turn { "system" } else { "user" }, &system);
        }
        for message in &request.messages {
            match message {
                Message::User(user) if !user.media.is_empty() => {
                    return Err(Failure::config(
                        "the local provider reads text only, not images or PDF files",
                    ));
                }
                Message::User(user) => turns.say("user", &user.text),
                Message::Assistant(assistant) if own.is_some() && !assistant.calls.is_empty() => {
                    let calls: Vec<Value> =
                        assistant.calls.iter().map(|call| call_json(call, vocabulary)).collect();
                    let content = vocabulary.escape(&assistant.text);
                    turns.list.push(json!({"role": "assistant", "content": content, "tool_calls": calls}));
                }
                Message::Assistant(assistant) => turns.say("assistant", &assistant_text(assistant, &syntax)),
                Message::ToolResults(results) if own.is_some() => {
                    for result in results {
                        turns.list.push(json!({
                            "role": "tool",
                            "tool_call_id": vocabulary.escape(&result.id),
                            "name": vocabulary.escape(&result.name),
                            "content": vocabulary.escape(&result.content),
                        }));
                    }
                }
                Message::ToolResults(results) => {
                    for result in results {
                        turns.say("user", &format!("<tool_response>\n{}\n</tool_response>", result.content));
                    }
                }
            }
        }
        Ok((self.render(&turns.list, &tools, true)?, syntax))
    }

    fn render(&self, messages: &[Value], tools: &[Value], opens_reply: bool) -> Result<String, Failure> {
        let tools = (!tools.is_empty()).then_some(tools);
        let context = json!({"messages": messages, "tools": tools, "add_generation_prompt": opens_reply});
        let prompt =
            self.environment.get_template(NAME).and_then(|template| template.render(Serde(&context)));
        // The error is not kept as the source, because its `Debug` can show the conversation.
        prompt.map_err(|error| Failure::config(format!("the model's chat template failed: {error}")))
    }
}

struct Turns<'a> {
    list: Vec<Value>,
    vocabulary: &'a Vocabulary,
}

impl Turns<'_> {
    /// Joins the turn to one in the same role before it, because many templates insist that roles alternate.
    fn say(&mut self, role: &str, text: &str) {
        let text = self.vocabulary.escape(text);
        match self.list.last_mut() {
            Some(last) if last["role"] == role => {
                last["content"] = paragraphs(last["content"].as_str().unwrap_or_default(), &text).into();
            }
            _ => self.list.push(turn(role, &text)),
        }
    }
}

fn turn(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

fn paragraphs(first: &str, second: &str) -> String {
    if first.is_empty() { second.to_owned() } else { format!("{first}\n\n{second}") }
}

fn assistant_text(assistant: &AssistantTurn, syntax: &Syntax) -> String {
    let calls = assistant.calls.iter().map(|call| syntax.write(&call.name, &spaced(&call.arguments)));
    calls.fold(spaced(&assistant.text), |text, call| paragraphs(&text, &call))
}

fn tool_json(tool: &ToolDefinition, vocabulary: &Vocabulary) -> Value {
    let function = json!({
        "name": vocabulary.escape(tool.name()),
        "description": vocabulary.escape(tool.description()),
        "parameters": escaped_json(tool.parameters().as_json(), vocabulary),
    });
    json!({"type": "function", "function": function})
}

fn call_json(call: &ToolCall, vocabulary: &Vocabulary) -> Value {
    let arguments = escaped_json(&call.arguments, vocabulary);
    let function = json!({"name": vocabulary.escape(&call.name), "arguments": arguments});
    json!({"id": vocabulary.escape(&call.id), "type": "function", "function": function})
}

/// Text that is not JSON becomes a string.
fn escaped_json(text: &str, vocabulary: &Vocabulary) -> Value {
    fn escape(value: Value, vocabulary: &Vocabulary) -> Value {
        match value {
            Value::String(text) => Value::String(vocabulary.escape(&text)),
            Value::Array(items) => {
                Value::Array(items.into_iter().map(|item| escape(item, vocabulary)).collect())
            }
            Value::Object(members) => Value::Object(
                members
                    .into_iter()
                    .map(|(key, value)| (vocabulary.escape(&key), escape(value, vocabulary)))
                    .collect(),
            ),
            other => other,
        }
    }
    escape(serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)), vocabulary)
}

/// Spaces JSON as the grammar does, so that examples show the model the very tokens it is to write. Other text
/// is left as it is.
fn spaced(text: &str) -> String {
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

/// Templates are written for Python's `json.dumps`, which spaces its output and escapes no HTML.
fn to_json(value: minijinja::Value, options: Kwargs) -> Result<String, Error> {
    let json = match options.get::<Option<usize>>("indent")? {
        Some(_) => serde_json::to_string_pretty(&value),
        None => serde_json::to_string(&value).map(|json| spaced(&json)),
    };
    json.map_err(|error| Error::new(TemplateErrorKind::InvalidOperation, error.to_string()))
}

fn raise_exception(message: String) -> Result<String, Error> {
    Err(Error::new(TemplateErrorKind::InvalidOperation, message))
}
