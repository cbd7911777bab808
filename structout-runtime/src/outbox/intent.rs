//! A side effect to be recorded, and the limits on its key and action.

use std::fmt;

use serde::Serialize;

use super::canonical::Canonical;
use super::error::OutboxError;

/// The size limit of a key or an action's name. It is well inside what a PostgreSQL index entry
/// holds.
const MAX_NAME_BYTES: usize = 1024;

/// A side effect that the application has decided on.
#[derive(Clone)]
pub struct Intent {
    pub(super) key: String,
    pub(super) action: String,
    pub(super) arguments: Canonical,
}

impl Intent {
    /// Creates an intent to do `action` with `arguments`.
    ///
    /// The `key` names the business intent, such as `refund:shop-7:A-102`, and is unique across all
    /// actions. Key and action have 1 to 1,024 bytes and no control characters; the arguments' JSON
    /// has at most 1 MiB. The order of an object's members and of a `HashSet`'s items does not
    /// count. NaN and the infinities are refused.
    pub fn new(
        key: impl Into<String>,
        action: impl Into<String>,
        arguments: impl Serialize,
    ) -> Result<Self, OutboxError> {
        let key = key.into();
        let action = action.into();
        validate_name("an idempotency key", &key)?;
        validate_name("an action's name", &action)?;

        Ok(Self {
            key,
            action,
            arguments: Canonical::of("the arguments", arguments)?,
        })
    }
}

/// Leaves out the arguments, which hold users' text.
impl fmt::Debug for Intent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intent")
            .field("key", &self.key)
            .field("action", &self.action)
            .finish_non_exhaustive()
    }
}

/// Checks a key or an action's name. `what` names it in the error.
fn validate_name(what: &str, name: &str) -> Result<(), OutboxError> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        let size = name.len();
        return Err(OutboxError::Invalid(format!(
            "{what} must have 1 to {MAX_NAME_BYTES} bytes, but has {size}"
        )));
    }
    if name.contains(char::is_control) {
        return Err(OutboxError::Invalid(format!(
            "{what} must have no control characters"
        )));
    }
    Ok(())
}
