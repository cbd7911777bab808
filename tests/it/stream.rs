//! Streams of events, of list items and of partial values.

mod chat;
mod events;
mod items;
mod partials;
mod restarts;
