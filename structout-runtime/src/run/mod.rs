//! The cycle: ask, check, re-ask. `machine` makes every decision with no I/O, and `driver` carries them out.

mod audit;
mod batch;
mod builder;
mod checkpoint;
mod checks;
mod client;
mod defaults;
mod driver;
mod error;
mod extract;
mod history;
#[cfg(feature = "eval")]
mod inspect;
mod job;
mod machine;
mod plan;
mod probe;
mod prompt;
mod report;
mod stream;
mod trace;
mod written_calls;

pub use audit::AuditRecord;
pub use batch::Batch;
pub use builder::ClientBuilder;
pub use checkpoint::Checkpoint;
pub use checks::CheckError;
pub use client::Client;
pub use defaults::Defaults;
pub use error::Error;
pub use extract::{Extract, Outcome};
pub use history::History;
pub use probe::Probe;
pub use report::{Attempt, AttemptOutcome, PromptVersion, Report};
pub use stream::{Event, Item, Items, Partial, Streaming};
