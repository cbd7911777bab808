//! The helpers for users' own tests.

mod replay;
mod whole_clients;
