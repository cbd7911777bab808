//! Writes a request as a prompt, with the model's own chat template.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, ErrorKind as TemplateErrorKind};
use regex::Regex;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value, json};
use structout_core::model::{Effort, Failure, Format, Request, ToolCall};

use super::calls::Syntax;
use super::explain::Explain;
use super::thought;
use super::turns::{Tools, Turns, call_json, paragraphs, spaced, tool_json, turn};
use super::vocabulary::Vocabulary;

pub(super) const KEY: &str = "tokenizer.chat_template";
const NAME: &str = "chat";
/// Bounds a template that never ends. A real one takes a few hundred steps for each turn.
const FUEL: u64 = 10_000_000;
/// Stands for a turn's text when a template is tried out.
const PROBE: &str = "structout_probe";
const PROBE_ARGUMENTS: &str = r#"{"key": 1}"#;

pub(super) fn missing() -> Failure {
    Failure::config(
        "the model has no chat template; the local provider needs an instruction-tuned model",
    )
}

pub(super) struct Template {
    environment: Environment<'static>,
    has_system_turn: bool,
    tools: Tools,
    /// What ends a thought, if the model reasons.
    thought_closing: Option<String>,
}

pub(super) struct Prompt {
    /// Escaped for [`Vocabulary::encode_prompt`].
    pub(super) text: String,
    pub(super) syntax: Syntax,
    /// What ends the thought that the text opens, if it opens one.
    pub(super) thought_closing: Option<String>,
}

/// What a rendered conversation ends in.
#[derive(Clone, Copy, PartialEq)]
enum Opens {
    Nothing,
    Answer,
    Thought,
}

impl Template {
    /// Tries the template out to learn what it takes, and tells `vocabulary` how it ends a turn.
    pub(super) fn new(source: &str, vocabulary: &mut Vocabulary) -> Result<Self, Failure> {
        let problem = "cannot read the model's chat template";
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .build()
                .explain(problem)?,
        );
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", to_json);
        // As in Python, where none is not.
        environment.add_test("iterable", |value: minijinja::Value| {
            !value.is_none() && value.try_iter().is_ok()
        });
        environment.add_function("raise_exception", raise_exception);
        environment.add_function("strftime_now", strftime_now);
        environment.add_global("bos_token", vocabulary.bos.clone());
        environment.add_global("eos_token", vocabulary.eos.clone());
        // This block only marks what a model is trained on.
        let generation = Regex::new(r"(\{%-?\s*(end)?)generation(\s*-?%\})").explain(problem)?;
        environment
            .add_template_owned(
                NAME,
                generation.replace_all(source, "${1}with$3").into_owned(),
            )
            .explain(problem)?;

        let mut template = Self {
            environment,
            has_system_turn: false,
            tools: Tools::Nothing,
            thought_closing: None,
        };
        let exchange = template.render(
            &[turn("user", "Hello."), turn("assistant", PROBE)],
            &[],
            Opens::Nothing,
        )?;
        if let Some((_, end)) = exchange.split_once(PROBE) {
            vocabulary.also_stop_at(end.trim_start());
        }
        let briefed = template.render(
            &[turn("system", PROBE), turn("user", "Hello.")],
            &[],
            Opens::Answer,
        );
        template.has_system_turn = briefed.is_ok_and(|prompt| prompt.contains(PROBE));
        template.tools = template.probe_tools(vocabulary);
        template.thought_closing = template.probe_thought(vocabulary)?;
        Ok(template)
    }

    /// A template tells a model not to reason with an empty thought, or always opens one.
    fn probe_thought(&self, vocabulary: &Vocabulary) -> Result<Option<String>, Failure> {
        let prompt = self.render(&[turn("user", "Hello.")], &[], Opens::Answer)?;
        let closing = match prompt.rfind(thought::CLOSE) {
            Some(start) if prompt.trim_end().ends_with(thought::CLOSE) => {
                Some(prompt[start..].to_owned())
            }
            _ if prompt.trim_end().ends_with(thought::OPEN) => {
                Some(format!("{}\n\n", thought::CLOSE))
            }
            _ => None,
        };
        Ok(closing.filter(|_| vocabulary.is_control(thought::CLOSE)))
    }

    fn probe_tools(&self, vocabulary: &Vocabulary) -> Tools {
        let parameters = json!({"type": "object", "properties": {}, "required": []});
        let function = json!({"name": PROBE, "description": "", "parameters": parameters});
        let tools = [json!({"type": "function", "function": function})];
        let prompt = self
            .render(&[turn("user", "Hello.")], &tools, Opens::Answer)
            .unwrap_or_default();
        if !prompt.contains(PROBE) {
            return Tools::Nothing;
        }
        match self.probe_call(&prompt, &tools, vocabulary) {
            Some(syntax) => Tools::ListsAndWrites(syntax),
            None if prompt.contains(Syntax::tagged().open.trim_end_matches('"')) => Tools::Lists,
            None => Tools::Nothing,
        }
    }

    /// Has the template write one call after `prompt`, and cuts it apart around the name and the arguments.
    fn probe_call(&self, prompt: &str, tools: &[Value], vocabulary: &Vocabulary) -> Option<Syntax> {
        let call = call_json(
            &ToolCall::new("call00001", PROBE, PROBE_ARGUMENTS),
            vocabulary,
        );
        let answer = json!({"role": "assistant", "content": "", "tool_calls": [call]});
        let exchange = self
            .render(&[turn("user", "Hello."), answer], tools, Opens::Nothing)
            .ok()?;
        let reply = exchange.strip_prefix(prompt)?;
        let call = reply
            .split_once(thought::CLOSE)
            .map_or(reply, |(_, after)| after.trim_start());
        let (open, rest) = vocabulary.before_special(call).split_once(PROBE)?;
        let (middle, close) = rest.split_once(PROBE_ARGUMENTS)?;
        let syntax = Syntax {
            open: open.into(),
            middle: middle.into(),
            close: close.trim_end().into(),
        };
        (!open.is_empty() && !middle.is_empty()).then_some(syntax)
    }

    pub(super) fn prompt(
        &self,
        request: &Request,
        vocabulary: &Vocabulary,
    ) -> Result<Prompt, Failure> {
        let tools = match &self.tools {
            // A call that starts as JSON does could not be told from a JSON answer.
            Tools::ListsAndWrites(own)
                if own.open.starts_with('{') && !matches!(request.format, Format::Text) =>
            {
                &Tools::Nothing
            }
            tools => tools,
        };
        let syntax = match tools {
            Tools::ListsAndWrites(own) => own.clone(),
            _ => Syntax::tagged(),
        };
        let mut system = vocabulary.escape(&request.instructions);
        let mut listed = Vec::new();
        if !matches!(tools, Tools::Nothing) {
            listed = request
                .tools
                .iter()
                .map(|tool| tool_json(tool, vocabulary))
                .collect();
        } else if !request.tools.is_empty() {
            system = paragraphs(&system, &syntax.describe(&request.tools, vocabulary));
        }
        let mut turns = Turns {
            list: Vec::new(),
            tools,
            syntax: &syntax,
            vocabulary,
        };
        if !system.is_empty() {
            turns.say(
                if self.has_system_turn {
                    "system"
                } else {
                    "user"
                },
                &system,
            );
        }
        for message in &request.messages {
            turns.add(message)?;
        }

        let reasons = self.thought_closing.is_some()
            && request
                .reasoning
                .is_some_and(|effort| effort != Effort::Off);
        let mut text = self.render(
            &turns.list,
            &listed,
            if reasons {
                Opens::Thought
            } else {
                Opens::Answer
            },
        )?;
        let is_open = text.trim_end().ends_with(thought::OPEN);
        match &self.thought_closing {
            Some(_) if reasons && !is_open => text.extend([thought::OPEN, "\n"]),
            Some(closing) if !reasons && is_open => text.extend(["\n", closing]),
            _ => {}
        }
        Ok(Prompt {
            text,
            syntax,
            thought_closing: self.thought_closing.clone().filter(|_| reasons),
        })
    }

    fn render(&self, messages: &[Value], tools: &[Value], opens: Opens) -> Result<String, Failure> {
        let context = json!({
            "messages": messages,
            "tools": (!tools.is_empty()).then_some(tools),
            "add_generation_prompt": opens != Opens::Nothing,
            "enable_thinking": opens == Opens::Thought,
        });
        let prompt = self
            .environment
            .get_template(NAME)
            .and_then(|template| template.render(Serde(&context)));
        // The error is not kept as the source, because its `Debug` can show the conversation.
        prompt
            .map_err(|error| Failure::config(format!("the model's chat template failed: {error}")))
    }
}

/// Templates are written for Python's `json.dumps`, which spaces its output and escapes no HTML.
fn to_json(value: minijinja::Value, options: Kwargs) -> Result<String, Error> {
    let json = match options.get::<Option<u8>>("indent")? {
        Some(width) => indented(&value, width.into()),
        None => serde_json::to_string(&value).map(|json| spaced(&json)),
    };
    json.map_err(|error| Error::new(TemplateErrorKind::InvalidOperation, error.to_string()))
}

fn indented(value: &minijinja::Value, width: usize) -> serde_json::Result<String> {
    let indent = " ".repeat(width);
    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(
        &mut json,
        PrettyFormatter::with_indent(indent.as_bytes()),
    ))?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

fn raise_exception(message: String) -> Result<String, Error> {
    Err(Error::new(TemplateErrorKind::InvalidOperation, message))
}

fn strftime_now(format: &str) -> Result<String, Error> {
    jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now())
        .map_err(|error| Error::new(TemplateErrorKind::InvalidOperation, error.to_string()))
}
