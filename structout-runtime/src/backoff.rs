//! How long to wait before trying again.

use std::time::Duration;

/// `first`, doubled this many times, less up to a quarter so that those who failed together do not return together.
pub(crate) fn backoff(first: Duration, doublings: u32) -> Duration {
    let full = first.saturating_mul(2_u32.saturating_pow(doublings));
    full - full / 1000 * fastrand::u32(..=250)
}
