//! Provider-neutral requests and replies, and the [`Model`] trait that turns one into the other.
//!
//! Implement [`Model`] to reach a service that has no built-in provider. The run does the rest:
//! prompts, checks, re-asks, backoff and budgets.

pub use structout_core::model::{
    AssistantTurn, BoxFuture, Delta, Effort, ErrorKind, Failure, Finish, Forcing, Format, Media,
    MediaSource, Message, Mode, Model, Native, Origin, Profile, PromptCache, Reply, Request, Sink,
    Token, ToolCall, ToolChoice, ToolResult, Usage, UserTurn,
};
