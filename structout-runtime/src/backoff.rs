//! Exponential backoff with jitter.

use std::time::Duration;

/// Returns the delay before a retry: `first`, doubled this many times. Up to a quarter is taken off
/// at random, so that callers who failed together do not retry together.
pub(crate) fn backoff(first: Duration, doublings: u32) -> Duration {
    let full = first.saturating_mul(2_u32.saturating_pow(doublings));
    full - full / 1000 * fastrand::u32(..=250)
}
