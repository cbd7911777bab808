//! Output types: their kinds, their attributes, and their use without a client.

mod attributes;
pub mod kinds;
mod macro_hygiene;
#[cfg(feature = "bridges")]
mod schemars_bridge;
mod without_client;
