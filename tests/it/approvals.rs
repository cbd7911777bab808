//! Paused runs, and the decisions on them.

mod decisions;
mod store;
