//! Fallback chains, and the probe of what a model enforces.

mod fallback;
mod probe;
