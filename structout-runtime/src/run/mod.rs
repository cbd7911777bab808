//! A run: one conversation with one model at a time, which ends in a validated answer or a failure.
//!
//! The [`Machine`], a state machine with no I/O, decides each next step, and the [`Driver`] carries
//! it out. Neither knows the answer's Rust type, which is behind a [`Validator`].

pub(crate) mod admission;
mod answer;
mod approval;
mod audit;
mod checkpoint;
mod children;
mod context;
mod driver;
mod dropped_items;
mod ending;
mod error;
mod estimate;
mod history;
mod hooks;
mod input;
mod machine;
mod mailbox;
mod outcome;
mod partial_reask;
mod plan;
mod policy_counts;
mod prompt;
mod prose_stream;
mod redact;
mod report;
mod send;
mod settings;
mod shorten;
mod stored;
pub(crate) mod stream_queue;
mod task;
mod text_tool_calls;
mod trace;
mod unfinished;
mod validator;

pub(crate) use answer::{Answer, Stop};
pub use audit::AuditRecord;
pub use checkpoint::Checkpoint;
pub(crate) use children::ChildReport;
pub(crate) use context::RunContext;
pub(crate) use driver::Driver;
pub(crate) use ending::AuditOnDrop;
pub use error::Error;
pub use history::History;
pub(crate) use hooks::Hooks;
pub(crate) use input::Input;
pub(crate) use machine::{CachedRun, FallbackChain, Machine, Start, needs_review};
pub(crate) use mailbox::{MAIN_RUN, Mail, Mailbox, PendingRequest};
pub use outcome::Outcome;
pub(crate) use plan::Plan;
pub use report::{Attempt, AttemptOutcome, PromptVersion, Report};
pub(crate) use settings::{ALLOWED_VOTES, Limits, Settings};
pub(crate) use task::{Excerpt, Task, WholeInput};
pub use unfinished::Unfinished;
pub use validator::CheckError;
pub(crate) use validator::{AnyValue, Checks, Validator, erase_type};
