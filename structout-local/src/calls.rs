//! Tool calls as text: how they are written, and how a growing reply is told apart into a call or an answer.

use structout_core::model::{AssistantTurn, Failure, Request, ToolCall, ToolChoice};
use structout_core::schema::ToolDefinition;

use super::vocabulary::Vocabulary;

/// A call is `open`, the tool's name, `middle`, the arguments and `close`.
#[derive(Clone)]
pub(super) struct Syntax {
    pub(super) open: String,
    pub(super) middle: String,
    pub(super) close: String,
}

impl Syntax {
    /// For a template with no place for tools: the form that small models have seen most.
    pub(super) fn tagged() -> Self {
        Self {
            open: "<tool_call>\n{\"name\": \"".into(),
            middle: "\", \"arguments\": ".into(),
            close: "}\n</tool_call>".into(),
        }
    }

    pub(super) fn write(&self, name: &str, arguments: &str) -> String {
        [
            self.open.as_str(),
            name,
            self.middle.as_str(),
            arguments,
            self.close.as_str(),
        ]
        .concat()
    }

    /// What the system turn says about `tools`.
    pub(super) fn describe(&self, tools: &[ToolDefinition], vocabulary: &Vocabulary) -> String {
        let entry = |tool: &ToolDefinition| {
            format!(
                "- {}: {}\n  Arguments: {}\n",
                tool.name(),
                tool.description(),
                tool.parameters().as_json()
            )
        };
        let entries = vocabulary.escape(&tools.iter().map(entry).collect::<String>());
        format!(
            "These tools are available:\n{entries}\nA call looks like this:\n{}",
            self.write("TOOL", "{...}")
        )
    }
}

/// What one reply may be.
pub(super) struct Choices {
    pub(super) syntax: Syntax,
    pub(super) tools: Vec<ToolDefinition>,
    pub(super) may_answer: bool,
}

impl Choices {
    pub(super) fn new(request: &Request, syntax: Syntax) -> Result<Self, Failure> {
        let all = request.tools.iter().cloned();
        let (tools, may_answer): (Vec<_>, bool) = match &request.tool_choice {
            _ if request.tools.is_empty() => (Vec::new(), true),
            ToolChoice::None => (Vec::new(), true),
            ToolChoice::Required => (all.collect(), false),
            ToolChoice::Named(name) => {
                match request.tools.iter().find(|tool| tool.name() == name) {
                    Some(tool) => (vec![tool.clone()], false),
                    None => {
                        return Err(Failure::config(format!(
                            "the required tool `{name}` is not on offer"
                        )));
                    }
                }
            }
            ToolChoice::Auto | _ => (all.collect(), true),
        };
        Ok(Self {
            syntax,
            tools,
            may_answer,
        })
    }

    /// The tool that `reply` calls and all that follows its name, once the name is whole.
    fn call<'r>(&self, reply: &'r str) -> Option<(&str, &'r str)> {
        let rest = reply.strip_prefix(self.syntax.open.as_str())?;
        self.tools.iter().find_map(|tool| {
            Some((
                tool.name(),
                rest.strip_prefix(tool.name())?
                    .strip_prefix(self.syntax.middle.as_str())?,
            ))
        })
    }
}

/// More of an answer's text, or of the arguments of a call to `tool`.
pub(super) struct Piece {
    pub(super) tool: Option<String>,
    pub(super) text: String,
}

/// A reply as it grows.
pub(super) struct Draft {
    choices: Choices,
    pub(super) bytes: Vec<u8>,
    /// How much of the answer or the arguments has been handed out.
    sent: usize,
}

impl Draft {
    pub(super) fn new(choices: Choices) -> Self {
        Self {
            choices,
            bytes: Vec::new(),
            sent: 0,
        }
    }

    /// The called tool, and as much of the answer or the arguments as is sure to stay so.
    fn settled(&self, ended: bool) -> (Option<&str>, &str) {
        // A token can end in the middle of a character.
        let reply = self
            .bytes
            .utf8_chunks()
            .next()
            .map_or("", |chunk| chunk.valid());
        let Syntax { open, close, .. } = &self.choices.syntax;
        if let Some((name, rest)) = self.choices.call(reply) {
            let held = if !ended || rest.ends_with(close.as_str()) {
                close.len()
            } else {
                0
            };
            let end = (0..=rest.len().saturating_sub(held))
                .rfind(|end| rest.is_char_boundary(*end))
                .unwrap_or(0);
            return (Some(name), &rest[..end]);
        }
        let may_be_call = reply.starts_with(open.as_str()) || open.starts_with(reply);
        (
            None,
            if may_be_call && !ended && !self.choices.tools.is_empty() {
                ""
            } else {
                reply
            },
        )
    }

    /// What has settled since the last piece.
    pub(super) fn piece(&mut self, ended: bool) -> Option<Piece> {
        let (tool, text) = self.settled(ended);
        let text = text
            .get(self.sent..)
            .filter(|text| !text.is_empty())?
            .to_owned();
        let piece = Piece {
            tool: tool.map(str::to_owned),
            text,
        };
        self.sent += piece.text.len();
        Some(piece)
    }

    /// The run gives the call an id.
    pub(super) fn finish(&self) -> AssistantTurn {
        match self.settled(true) {
            (Some(name), arguments) => {
                AssistantTurn::new("", vec![ToolCall::new("", name, arguments)])
            }
            (None, text) => AssistantTurn::new(text.to_owned(), Vec::new()),
        }
    }
}
