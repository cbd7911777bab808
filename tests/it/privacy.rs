//! Tests that, with default settings, private data reaches no other tenant, user, page, model or
//! server.

mod addresses;
mod caching;
#[cfg(unix)]
mod file_modes;
mod flattened_newtypes;
mod masking;
mod tool_texts;
