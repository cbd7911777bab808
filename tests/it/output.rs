//! Output types: their kinds, their attributes, and their use without a client.

mod attributes;
mod existing_types;
pub mod kinds;
mod macro_hygiene;
mod own_deserialize;
#[cfg(feature = "bridges")]
mod schemars_bridge;
mod skipped_fields;
mod without_client;
