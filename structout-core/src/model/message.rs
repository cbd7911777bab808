use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Media;
use crate::source::INPUT;

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// A turn in the user's role.
    User(UserTurn),
    /// A turn of the model's.
    Assistant(AssistantTurn),
    /// The answers to every call of the turn before, in the same order.
    ToolResults(Vec<ToolResult>),
}

/// Who wrote a turn in the user's role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The caller's input and context documents: the only user text that `quoted` fields may cite.
    Input,
    /// A few-shot example.
    Example,
    /// The run's own feedback on a reply.
    Feedback,
}

/// A turn in the user's role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UserTurn {
    /// Who wrote it.
    pub origin: Origin,
    /// The text as the model reads it, context documents and their delimiters included.
    pub text: String,
    /// The byte ranges of `text` that the caller wrote. Empty means all of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub spans: Vec<(usize, usize)>,
    /// Attached images and PDF files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

/// A turn of the model's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AssistantTurn {
    /// The text, without reasoning that the provider sets apart.
    pub text: String,
    /// The tools that it calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The turn as the provider sent it, with reasoning and signatures, to be sent back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

/// A turn in one wire format's own JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Native {
    /// The wire format that can read it.
    pub format: String,
    /// The JSON text.
    pub json: String,
}

/// The model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result. The run fills in one that is empty or repeated.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments' JSON, as the model wrote it.
    pub arguments: String,
}

/// The answer to one [`ToolCall`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The result, or what went wrong.
    pub content: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// Whether a tool produced `content`, rather than the run.
    #[doc(hidden)]
    pub citable: bool,
}

/// A text that `quoted` fields may cite.
pub(super) struct Citable<'a> {
    pub(super) label: Cow<'a, str>,
    pub(super) text: &'a str,
    pub(super) is_tool_result: bool,
}

impl UserTurn {
    /// The attachments' texts, the documents, and last the input.
    fn citable(&self) -> Vec<Citable<'_>> {
        let own = |label, text| Citable {
            label,
            text,
            is_tool_result: false,
        };
        let attached = self.media.iter().zip(1..);
        let mut all: Vec<_> = attached
            .filter_map(|(media, number)| {
                Some(own(format!("attachment {number}").into(), media.text()?))
            })
            .collect();
        let (whole, mut at) = ([(0, self.text.len())], 0);
        for &(start, end) in if self.spans.is_empty() {
            &whole[..]
        } else {
            &self.spans
        } {
            // A document's label is a JSON string in the tag before it.
            let tag = self
                .text
                .get(at..start)
                .and_then(|tags| tags.split_once("label="))
                .map(|(_, label)| label);
            let label = tag
                .and_then(|label| serde_json::from_str::<String>(label.strip_suffix(">\n")?).ok());
            all.extend(
                self.text
                    .get(start..end)
                    .map(|text| own(label.map_or(INPUT.into(), Cow::from), text)),
            );
            at = end;
        }
        all
    }
}

impl Message {
    /// Returns the turn with the caller's input. `spans` are the byte ranges that the caller wrote.
    #[doc(hidden)]
    pub fn input(text: String, spans: Vec<(usize, usize)>, media: Vec<Media>) -> Self {
        Self::User(UserTurn {
            origin: Origin::Input,
            text,
            spans,
            media,
        })
    }

    #[doc(hidden)]
    pub fn starts_turn(&self) -> bool {
        matches!(self, Self::User(turn) if turn.origin == Origin::Input)
    }

    #[doc(hidden)]
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::User(turn) => turn.text.len(),
            Self::Assistant(turn) => {
                turn.text.len()
                    + turn
                        .calls
                        .iter()
                        .map(|call| call.arguments.len())
                        .sum::<usize>()
            }
            Self::ToolResults(results) => results.iter().map(|result| result.content.len()).sum(),
        }
    }

    pub(super) fn citable(&self) -> Vec<Citable<'_>> {
        match self {
            Self::User(turn) if turn.origin == Origin::Input => turn.citable(),
            Self::ToolResults(results) => (results.iter().filter(|result| result.citable))
                .map(|result| Citable {
                    label: Cow::from(&result.name),
                    text: &result.content,
                    is_tool_result: true,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn user(origin: Origin, text: impl Into<String>) -> Self {
        Self::User(UserTurn {
            origin,
            text: text.into(),
            spans: Vec::new(),
            media: Vec::new(),
        })
    }
}

impl AssistantTurn {
    /// Returns a turn that has no provider's own form.
    #[doc(hidden)]
    pub fn new(text: impl Into<String>, calls: Vec<ToolCall>) -> Self {
        Self {
            text: text.into(),
            calls,
            native: None,
        }
    }
}

impl Native {
    /// A turn that only `format` can read.
    pub fn new(format: impl Into<String>, json: impl Into<String>) -> Self {
        Self {
            format: format.into(),
            json: json.into(),
        }
    }
}

impl ToolCall {
    /// A call with JSON `arguments`.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
        }
    }

    /// Returns the tool's successful result, which `quoted` fields may cite.
    #[doc(hidden)]
    pub fn result(&self, content: impl Into<String>) -> ToolResult {
        ToolResult {
            citable: true,
            ..self.answer(content, false)
        }
    }

    /// The run's own answer to this call.
    #[doc(hidden)]
    pub fn answer(&self, content: impl Into<String>, is_error: bool) -> ToolResult {
        ToolResult {
            id: self.id.clone(),
            name: self.name.clone(),
            content: content.into(),
            is_error,
            citable: false,
        }
    }
}
