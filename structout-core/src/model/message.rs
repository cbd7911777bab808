//! The turns of a conversation, and the texts in them that `quoted` fields may cite.
//!
//! A run is the library's side of one conversation with a model.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Media;
use crate::source::INPUT_LABEL;

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// A turn in the user's role.
    User(UserTurn),
    /// A turn in the model's role.
    Assistant(AssistantTurn),
    /// The results of all the tool calls in the preceding turn, in the same order.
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
    /// The author of the turn.
    pub origin: Origin,
    /// The text as the model reads it, context documents and their delimiters included.
    pub text: String,
    /// The byte ranges of `text` that the caller wrote, without the library's tags around
    /// documents. `quoted` fields may cite only these. An empty list stands for the whole text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub spans: Vec<(usize, usize)>,
    /// Attached images and PDF files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
}

/// A turn in the model's role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AssistantTurn {
    /// The text, without reasoning that the provider sets apart.
    pub text: String,
    /// The tool calls that the model makes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The turn as the provider sent it, with reasoning and signatures, to be sent back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

/// A turn in the JSON of one provider's API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Native {
    /// The name of the API format that can read `json`.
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
    /// True if the call failed.
    pub is_error: bool,
    /// True if a tool produced `content`, rather than the run, so that `quoted` fields may cite it.
    #[doc(hidden)]
    pub citable: bool,
}

/// A text that `quoted` fields may cite.
pub(super) struct Citable<'a> {
    /// The name under which evidence reports the text, such as a document's label.
    pub(super) label: Cow<'a, str>,
    pub(super) text: &'a str,
    /// True for a tool's result, which may be JSON with escapes in its strings.
    pub(super) is_tool_result: bool,
}

/// Reads a document's label from the tag before the document. That tag ends in `label="name">` and
/// a line break, with the name as a JSON string.
fn document_label(tags: &str) -> Option<String> {
    let (_, label) = tags.split_once("label=")?;
    serde_json::from_str(label.strip_suffix(">\n")?).ok()
}

impl UserTurn {
    /// Returns the attachments' texts, then the documents, and last the input.
    fn citable(&self) -> Vec<Citable<'_>> {
        let citable = |label, text| Citable {
            label,
            text,
            is_tool_result: false,
        };

        let mut texts = Vec::new();
        for (media, number) in self.media.iter().zip(1..) {
            if let Some(text) = media.text() {
                texts.push(citable(format!("attachment {number}").into(), text));
            }
        }

        let whole = [(0, self.text.len())];
        let spans = if self.spans.is_empty() {
            &whole[..]
        } else {
            &self.spans
        };
        let mut previous_end = 0;
        for &(start, end) in spans {
            if let Some(text) = self.text.get(start..end) {
                let label = self.text.get(previous_end..start).and_then(document_label);
                texts.push(citable(label.map_or(INPUT_LABEL.into(), Cow::from), text));
            }
            previous_end = end;
        }
        texts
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

    /// Returns true if the message is an input of the caller's, which starts a new exchange in a
    /// chat.
    #[doc(hidden)]
    pub fn starts_turn(&self) -> bool {
        matches!(self, Self::User(turn) if turn.origin == Origin::Input)
    }

    /// Returns the size in bytes of the message's text, tool arguments and tool results, without
    /// attachments.
    #[doc(hidden)]
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::User(turn) => turn.text.len(),
            Self::Assistant(turn) => {
                let arguments: usize = turn.calls.iter().map(|call| call.arguments.len()).sum();
                turn.text.len() + arguments
            }
            Self::ToolResults(results) => results.iter().map(|result| result.content.len()).sum(),
        }
    }

    /// Returns the texts in this message that `quoted` fields may cite.
    pub(super) fn citable(&self) -> Vec<Citable<'_>> {
        match self {
            Self::User(turn) if turn.origin == Origin::Input => turn.citable(),
            Self::ToolResults(results) => results
                .iter()
                .filter(|result| result.citable)
                .map(|result| Citable {
                    label: Cow::from(&result.name),
                    text: &result.content,
                    is_tool_result: true,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Returns a turn of plain text in the user's role.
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
    /// Returns a turn that has no [`Native`] form.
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
    /// Returns a turn that only `format` can read.
    pub fn new(format: impl Into<String>, json: impl Into<String>) -> Self {
        Self {
            format: format.into(),
            json: json.into(),
        }
    }
}

impl ToolCall {
    /// Returns a call with JSON `arguments`.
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

    /// Returns a result that the run gives in the tool's place, which `quoted` fields may not cite.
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
