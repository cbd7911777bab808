//! How a tool call is written as text, and how much of that a chat template does itself.

use structout_core::schema::ToolDefinition;

use super::vocabulary::Vocabulary;

/// What a chat template does when it is given tools.
pub(super) enum ToolSupport {
    /// The template has no usable place for tools, so they are described in the system message.
    None,
    /// The template lists the tools and asks for calls in `<tool_call>` tags, but expects earlier
    /// calls to be in a message's text.
    ListsTools,
    /// The template lists the tools, and renders earlier calls in this syntax.
    RendersCalls(CallSyntax),
}

/// The text around a tool call, which is `open`, the name, `middle`, the arguments and `close`.
/// The prompt shows it, the grammar enforces it, and the reply is split by it.
#[derive(Clone)]
pub(crate) struct CallSyntax {
    pub(crate) open: String,
    pub(crate) middle: String,
    pub(crate) close: String,
}

impl CallSyntax {
    /// Returns the syntax with `<tool_call>` tags, for a template that has none of its own. It is
    /// the one that small models have seen most.
    pub(super) fn tagged() -> Self {
        Self {
            open: "<tool_call>\n{\"name\": \"".into(),
            middle: "\", \"arguments\": ".into(),
            close: "}\n</tool_call>".into(),
        }
    }

    pub(super) fn format_call(&self, name: &str, arguments: &str) -> String {
        [&self.open, name, &self.middle, arguments, &self.close].concat()
    }

    /// Returns the text for the system message that lists `tools` and shows how to call one.
    pub(super) fn describe_tools(
        &self,
        tools: &[ToolDefinition],
        vocabulary: &Vocabulary,
    ) -> String {
        let entry = |tool: &ToolDefinition| {
            format!(
                "- {}: {}\n  Arguments: {}\n",
                tool.name(),
                tool.description(),
                tool.parameters().as_json()
            )
        };
        let entries = vocabulary.escape(&tools.iter().map(entry).collect::<String>());
        let example = self.format_call("TOOL", "{...}");
        format!("These tools are available:\n{entries}\nA call looks like this:\n{example}")
    }
}
