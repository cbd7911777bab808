//! Stopping blocking work, which dropping a future does not do.

use structout_core::model::{ErrorKind, Failure};

/// Blocking work calls this between steps. It fails once the future that wants the result is gone.
pub(super) type Wanted<'a> = &'a (dyn Fn() -> Result<(), Failure> + Sync);

pub(super) fn unless_dropped(dropped: bool) -> Result<(), Failure> {
    if dropped {
        Err(Failure::new(
            ErrorKind::Timeout,
            "the caller stopped waiting",
        ))
    } else {
        Ok(())
    }
}
