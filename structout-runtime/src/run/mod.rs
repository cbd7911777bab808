//! The cycle: ask, check, re-ask. `machine` makes every decision with no I/O, and `driver` carries them out.

mod audit;
mod batch;
mod checkpoint;
mod checks;
mod client;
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

pub use audit::AuditRecord;
pub use batch::Batch;
pub use checkpoint::Checkpoint;
pub use checks::CheckError;
pub use client::{Client, ClientBuilder};
pub use error::Error;
pub use extract::{Extract, Outcome};
pub use history::History;
pub use probe::Probe;
pub use report::{Attempt, AttemptOutcome, PromptVersion, Report};
pub use stream::{Event, Item, Items, Partial, Streaming};
