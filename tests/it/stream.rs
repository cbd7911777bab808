//! Streams of events and of partial values.

mod events;
mod partials;
