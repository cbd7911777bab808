//! What callers hold: one call, its streams, and batches of calls.

mod batch;
#[cfg(feature = "blocking")]
mod blocking;
mod choices;
mod compatibility;
mod confidence;
mod documents;
mod estimate;
#[cfg(feature = "eval")]
mod eval_and_bundle;
mod extract;
mod few_shot;
mod identity;
mod job;
mod probe;
#[cfg(feature = "provider-batch")]
mod provider_batch;
mod stream;
mod update;

pub use batch::Batch;
pub use choices::IntoChoice;
pub use estimate::Estimate;
pub use extract::Extract;
pub use probe::Probe;
pub use stream::{Event, Item, Items, Partial, Partials, Streaming, Update};
pub use update::Updated;
