//! The wall clock, for the timestamps that are stored.

use std::time::SystemTime;

/// Returns the current time in milliseconds since 1970.
pub(crate) fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_millis() as u64)
}
