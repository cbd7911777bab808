//! Renders a request as a prompt with the model's own chat template.
//!
//! A template does not declare what it supports. So at load time it is probed: rendered with small
//! conversations, whose output shows how it treats system messages, tools and thinking.

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use structout_core::model::{Effort, Failure, Format, Request, ToolCall};

use super::jinja;
use super::messages::{MessagesBuilder, call_json, join_paragraphs, message, tool_json};
use super::tool_calls::{CallSyntax, ToolSupport};
use super::vocabulary::Vocabulary;

/// The GGUF metadata key of the chat template.
pub(crate) const GGUF_KEY: &str = "tokenizer.chat_template";
const THINK_OPEN: &str = "<think>";
const THINK_CLOSE: &str = "</think>";
/// The text that a probe puts in, and then looks for in the template's output.
const PROBE: &str = "structout_probe";
const PROBE_ARGUMENTS: &str = r#"{"key": 1}"#;

/// Returns the failure for a model that has no chat template.
pub(crate) fn missing() -> Failure {
    Failure::config(
        "the model has no chat template; the local provider needs an instruction-tuned model",
    )
}

/// A compiled chat template, and what probing has shown about it.
pub(crate) struct ChatTemplate {
    environment: Environment<'static>,
    /// True if the template renders system messages. If not, the instructions go at the start of
    /// the first user message.
    has_system_role: bool,
    tool_support: ToolSupport,
    /// The text that ends a thinking block, if the model can think.
    thinking_end: Option<String>,
}

/// A rendered request.
pub(crate) struct Prompt {
    /// The prompt, escaped for [`Vocabulary::encode_prompt`].
    pub(crate) text: String,
    /// The syntax in which the prompt asks for tool calls, which the grammar has to enforce.
    pub(crate) call_syntax: CallSyntax,
    /// If the prompt ends inside a thinking block, the text with which the generator closes it.
    pub(crate) thinking_end: Option<String>,
}

/// What a template is asked to add after the last message, for the model to continue from.
#[derive(Clone, Copy, PartialEq)]
enum GenerationPrompt {
    None,
    Answer,
    Thinking,
}

impl ChatTemplate {
    /// Compiles and probes a template, and tells `vocabulary` which token ends a turn.
    pub(crate) fn new(source: &str, vocabulary: &mut Vocabulary) -> Result<Self, Failure> {
        let mut template = Self {
            environment: jinja::environment(source, vocabulary)?,
            has_system_role: false,
            tool_support: ToolSupport::None,
            thinking_end: None,
        };

        // What follows the text of an assistant's message is the end of its turn.
        let messages = [greeting(), message("assistant", PROBE)];
        let exchange = template.render(&messages, &[], GenerationPrompt::None)?;
        if let Some((_, end_of_turn)) = exchange.split_once(PROBE) {
            vocabulary.add_stop_token(end_of_turn.trim_start());
        }

        template.has_system_role = template.probe_system_role();
        template.tool_support = template.probe_tool_support(vocabulary);
        template.thinking_end = template.probe_thinking_end(vocabulary)?;
        Ok(template)
    }

    /// Returns true if the template accepts a system message and renders its text.
    fn probe_system_role(&self) -> bool {
        let messages = [message("system", PROBE), greeting()];
        self.render(&messages, &[], GenerationPrompt::Answer)
            .is_ok_and(|prompt| prompt.contains(PROBE))
    }

    /// Returns the text that ends a thinking block, if the model can think. Asked for an answer,
    /// such a model's template either writes an empty block, or opens one all the same.
    fn probe_thinking_end(&self, vocabulary: &Vocabulary) -> Result<Option<String>, Failure> {
        let prompt = self.render(&[greeting()], &[], GenerationPrompt::Answer)?;
        if !vocabulary.is_control_token(THINK_CLOSE) {
            return Ok(None);
        }

        let trimmed = prompt.trim_end();
        if let Some(before) = trimmed.strip_suffix(THINK_CLOSE) {
            Ok(Some(prompt[before.len()..].to_owned()))
        } else if trimmed.ends_with(THINK_OPEN) {
            Ok(Some(format!("{THINK_CLOSE}\n\n")))
        } else {
            Ok(None)
        }
    }

    /// Finds out whether the template lists tools, and whether it renders calls to them.
    fn probe_tool_support(&self, vocabulary: &Vocabulary) -> ToolSupport {
        let parameters = json!({"type": "object", "properties": {}, "required": []});
        let function = json!({"name": PROBE, "description": "", "parameters": parameters});
        let tools = [json!({"type": "function", "function": function})];
        let prompt = self
            .render(&[greeting()], &tools, GenerationPrompt::Answer)
            .unwrap_or_default();
        if !prompt.contains(PROBE) {
            return ToolSupport::None;
        }

        // A template's sample call may have a placeholder for the name, with no quotation marks.
        let shows_tagged_call = prompt.contains(CallSyntax::tagged().open.trim_end_matches('"'));
        if let Some(syntax) = self.probe_call_syntax(&prompt, &tools, vocabulary) {
            ToolSupport::RendersCalls(syntax)
        } else if shows_tagged_call {
            ToolSupport::ListsTools
        } else {
            ToolSupport::None
        }
    }

    /// Renders one call after `prompt`, and splits it around the tool's name and the arguments.
    fn probe_call_syntax(
        &self,
        prompt: &str,
        tools: &[Value],
        vocabulary: &Vocabulary,
    ) -> Option<CallSyntax> {
        // Mistral takes only call ids of nine letters and digits.
        let call = ToolCall::new("call00001", PROBE, PROBE_ARGUMENTS);
        let calls = [call_json(&call, vocabulary)];
        let answer = json!({"role": "assistant", "content": "", "tool_calls": calls});
        let exchange = self
            .render(&[greeting(), answer], tools, GenerationPrompt::None)
            .ok()?;

        let mut reply = exchange.strip_prefix(prompt)?;
        if let Some((_, after_thinking)) = reply.split_once(THINK_CLOSE) {
            reply = after_thinking.trim_start();
        }
        let (open, rest) = vocabulary.before_special_token(reply).split_once(PROBE)?;
        let (middle, close) = rest.split_once(PROBE_ARGUMENTS)?;
        if open.is_empty() || middle.is_empty() {
            return None;
        }

        Some(CallSyntax {
            open: open.into(),
            middle: middle.into(),
            close: close.trim_end().into(),
        })
    }

    /// Renders the request's instructions, tools and messages.
    pub(crate) fn prompt(
        &self,
        request: &Request,
        vocabulary: &Vocabulary,
    ) -> Result<Prompt, Failure> {
        let tool_support = self.tool_support_for(&request.format);
        let call_syntax = match tool_support {
            ToolSupport::RendersCalls(syntax) => syntax.clone(),
            _ => CallSyntax::tagged(),
        };

        // The tools go to the template if it lists them, and otherwise into the system message.
        let mut system = vocabulary.escape(&request.instructions);
        let mut tools = Vec::new();
        if !matches!(tool_support, ToolSupport::None) {
            tools.extend(request.tools.iter().map(|tool| tool_json(tool, vocabulary)));
        } else if !request.tools.is_empty() {
            let description = call_syntax.describe_tools(&request.tools, vocabulary);
            system = join_paragraphs(&system, &description);
        }

        let mut builder = MessagesBuilder::new(tool_support, &call_syntax, vocabulary);
        if !system.is_empty() {
            let role = if self.has_system_role {
                "system"
            } else {
                "user"
            };
            builder.add_escaped(role, &system);
        }
        for message in &request.messages {
            builder.add(message)?;
        }

        let wants_thinking = request
            .reasoning
            .is_some_and(|effort| effort != Effort::Off);
        let thinks = wants_thinking && self.thinking_end.is_some();
        Ok(Prompt {
            text: self.render_for_generation(&builder.finish(), &tools, thinks)?,
            call_syntax,
            thinking_end: if thinks {
                self.thinking_end.clone()
            } else {
                None
            },
        })
    }

    /// Returns the support for tools that can be used when the answer has `format`.
    fn tool_support_for(&self, format: &Format) -> &ToolSupport {
        match &self.tool_support {
            // If a call starts with `{`, it looks like a JSON answer, so tags are used instead.
            ToolSupport::RendersCalls(syntax)
                if syntax.open.starts_with('{') && !matches!(format, Format::Text) =>
            {
                &ToolSupport::None
            }
            support => support,
        }
    }

    /// Renders a prompt that ends inside a thinking block if `thinks`, and outside one if not.
    fn render_for_generation(
        &self,
        messages: &[Value],
        tools: &[Value],
        thinks: bool,
    ) -> Result<String, Failure> {
        let generation_prompt = if thinks {
            GenerationPrompt::Thinking
        } else {
            GenerationPrompt::Answer
        };
        let mut text = self.render(messages, tools, generation_prompt)?;

        // Some templates leave it to the model to open the block, and others always open it.
        let is_open = text.trim_end().ends_with(THINK_OPEN);
        match &self.thinking_end {
            Some(_) if thinks && !is_open => text.extend([THINK_OPEN, "\n"]),
            Some(end) if !thinks && is_open => text.extend(["\n", end]),
            _ => {}
        }
        Ok(text)
    }

    /// Runs the template on messages and tools that are already escaped.
    fn render(
        &self,
        messages: &[Value],
        tools: &[Value],
        generation_prompt: GenerationPrompt,
    ) -> Result<String, Failure> {
        let variables = json!({
            "messages": messages,
            "tools": (!tools.is_empty()).then_some(tools),
            "add_generation_prompt": generation_prompt != GenerationPrompt::None,
            "enable_thinking": generation_prompt == GenerationPrompt::Thinking,
        });

        // The error is not kept as the source, because its `Debug` can show the conversation.
        self.environment
            .get_template(jinja::TEMPLATE_NAME)
            .and_then(|template| template.render(Serde(&variables)))
            .map_err(|error| Failure::config(format!("the model's chat template failed: {error}")))
    }
}

/// Returns the user's message in a probe.
fn greeting() -> Value {
    message("user", "Hello.")
}
