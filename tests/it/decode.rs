//! Decoding replies, with and without repairs.

mod damaged_replies;
mod repairs;
pub mod schema_agreement;
