//! Decoding replies, with and without repairs.

mod constraints;
mod damaged_replies;
mod repairs;
pub mod schema_agreement;

use std::fmt::Debug;

use structout_runtime::LlmOutput;

/// Asserts that the reply is rejected, with `expected` in the text of its violations.
#[track_caller]
fn assert_rejects<T: LlmOutput + Debug>(reply: &str, expected: &str) {
    let violations = T::parse(reply).expect_err(reply).to_string();
    assert!(violations.contains(expected), "{reply}: {violations}");
}
