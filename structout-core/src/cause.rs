//! The underlying error that one of the library's errors returns from `source()`.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

type AnyError = dyn Error + Send + Sync + 'static;

/// The optional underlying error of one of the library's own errors.
///
/// The cause is shared and only ever read, so the error that holds it stays `Clone` and unwind
/// safe. The box keeps it to one word.
#[derive(Default)]
pub struct Cause(AssertUnwindSafe<Option<Arc<Box<AnyError>>>>);

impl Cause {
    /// Wraps an underlying error. `Cause::default()` stands for no cause.
    pub fn new(error: impl Into<Box<AnyError>>) -> Self {
        Self(AssertUnwindSafe(Some(Arc::new(error.into()))))
    }

    /// Returns the underlying error in the form that `Error::source` needs.
    pub fn get(&self) -> Option<&(dyn Error + 'static)> {
        let error: &AnyError = self.0.as_deref()?.as_ref();
        Some(error)
    }
}

impl Clone for Cause {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.clone()))
    }
}

/// Shows only whether a cause exists, because a foreign error's `Debug` may hold a URL with a
/// password.
impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
