//! What an error gives as its `source()`.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

type AnyError = dyn Error + Send + Sync + 'static;

/// The error behind one of the library's own, if there is one.
///
/// It is shared and only ever read, so the error that holds it stays `Clone` and unwind safe. The box keeps it to
/// one word.
#[derive(Default)]
pub struct Cause(AssertUnwindSafe<Option<Arc<Box<AnyError>>>>);

impl Cause {
    pub fn new(error: impl Into<Box<AnyError>>) -> Self {
        Self(AssertUnwindSafe(Some(Arc::new(error.into()))))
    }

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

/// Shows only that there is one, because a foreign error's `Debug` may hold an address with a password.
impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
