//! The grammar for constrained decoding: what one reply may be, in llguidance's Lark dialect.
//!
//! The generator masks the logits with it at every step after any thinking block.

mod json_schema;
mod keys;
mod lark;
mod quote;

use structout_core::model::{Failure, Format, Request, ToolChoice};
use structout_core::schema::ToolDefinition;

use self::json_schema::GrammarBuilder;
pub(crate) use self::keys::{BacktrackKeys, key_text};
use self::lark::literal;
use crate::prompt::tool_calls::CallSyntax;

/// The kinds of reply that a request allows: an answer, a call to one of some tools, or either.
pub(crate) struct AllowedReplies {
    pub(crate) call_syntax: CallSyntax,
    pub(crate) tools: Vec<ToolDefinition>,
    may_answer: bool,
}

impl AllowedReplies {
    /// Applies the request's tool choice to its tools.
    pub(crate) fn new(request: &Request, call_syntax: CallSyntax) -> Result<Self, Failure> {
        let (tools, may_answer) = match &request.tool_choice {
            _ if request.tools.is_empty() => (Vec::new(), true),
            ToolChoice::None => (Vec::new(), true),
            ToolChoice::Required => (request.tools.to_vec(), false),
            ToolChoice::Named(name) => {
                let Some(tool) = request.tools.iter().find(|tool| tool.name() == name) else {
                    return Err(Failure::config(format!(
                        "the required tool `{name}` is not on offer"
                    )));
                };
                (vec![tool.clone()], false)
            }
            ToolChoice::Auto | _ => (request.tools.to_vec(), true),
        };

        Ok(Self {
            call_syntax,
            tools,
            may_answer,
        })
    }
}

/// The grammar of one reply.
pub(crate) struct Grammar {
    /// The grammar's source, which the engine compiles into a matcher.
    pub(crate) lark: String,
    pub(crate) backtrack_keys: BacktrackKeys,
}

impl Grammar {
    /// Builds a grammar with an alternative for the answer, and one for each tool's call.
    pub(crate) fn new(request: &Request, allowed: &AllowedReplies) -> Result<Self, Failure> {
        let mut builder = GrammarBuilder::new(request);
        let syntax = &allowed.call_syntax;
        let open = literal(&syntax.open);
        let close = literal(&syntax.close);

        let mut alternatives = Vec::new();
        if allowed.may_answer {
            alternatives.push(match &request.format {
                Format::Schema(schema) => builder.schema(schema)?,
                Format::Json => builder.any_object(),
                Format::Text if allowed.tools.is_empty() => builder.terminal("/(?s:.+)/".into()),
                // Beside tools, a text answer must not start as a call does.
                Format::Text | _ => builder.terminal(format!("/(?s:.+)/ & ~({open} /(?s:.*)/)")),
            });
        }
        for tool in &allowed.tools {
            let name = literal(&format!("{}{}", tool.name(), syntax.middle));
            let arguments = builder.schema(tool.parameters())?;
            alternatives.push(format!("{open} {name} {arguments} {close}"));
        }

        Ok(builder.finish(&alternatives, request))
    }
}

/// Returns the failure for an error of llguidance. Only the error's first line is kept, because the
/// others can show the grammar, which holds users' text.
pub(crate) fn unenforceable(error: &str) -> Failure {
    let first_line = error.lines().next().unwrap_or_default();
    Failure::config(format!(
        "the local model cannot enforce the schema: {first_line}"
    ))
}
