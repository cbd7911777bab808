//! What callers hold: one call, its streams, and batches of calls.

mod batch;
#[cfg(feature = "provider-batch")]
mod batched;
#[cfg(feature = "blocking")]
mod blocking;
mod compatibility;
mod estimate;
mod extract;
mod identity;
#[cfg(feature = "eval")]
mod inspect;
mod job;
mod probe;
mod stream;
mod trust;

pub use batch::Batch;
pub use estimate::Estimate;
pub use extract::Extract;
pub use probe::Probe;
pub use stream::{Event, Item, Items, Partial, Partials, Streaming, Update};
