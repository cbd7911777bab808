//! The cycle: ask, check, re-ask. `machine` makes every decision with no I/O, and `driver` carries them out.

pub(crate) mod admission;
mod approval;
mod audit;
mod checkpoint;
mod checks;
mod child;
#[cfg(feature = "chunks")]
mod chunks;
mod cut;
mod driver;
mod error;
mod estimate;
pub(crate) mod feed;
mod guards;
mod history;
mod hooks;
mod input;
mod machine;
mod outcome;
mod parts;
mod plan;
mod prompt;
mod recall;
mod redact;
mod report;
mod shorten;
#[cfg(feature = "provider-batch")]
mod stepped;
pub(crate) mod stored;
mod task;
mod trace;
mod weighing;
mod written_calls;

pub use audit::AuditRecord;
pub use checkpoint::Checkpoint;
pub use checks::CheckError;
pub(crate) use checks::Checks;
#[cfg(feature = "chunks")]
pub use chunks::{Chunks, Unfinished};
pub(crate) use driver::{Driver, Means};
pub use error::Error;
pub use history::History;
pub(crate) use hooks::Hooks;
pub(crate) use input::Input;
pub(crate) use machine::{Lineup, Machine, Opening};
pub use outcome::Outcome;
pub(crate) use plan::Plan;
pub(crate) use recall::Recall;
pub use report::{Attempt, AttemptOutcome, PromptVersion, Report};
#[cfg(feature = "provider-batch")]
pub(crate) use stepped::{Step, Waiting};
#[cfg(feature = "bundle")]
pub(crate) use task::VOTES;
pub(crate) use task::{Limits, Settings, Task};
