//! The helpers for users' own tests.

mod replay;
