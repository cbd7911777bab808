//! Which keys a path in a message may show, where a type has sensitive fields.

use std::collections::HashSet;

use crate::tree::REDACTED;

/// The keys that a path in a message may show, or `None` for all keys. The type's own field names
/// are safe. Any other key may belong to a sensitive map, or be a sensitive value that the model
/// wrote in a key's place.
#[derive(Clone, Default)]
pub(crate) struct ShownKeys(Option<HashSet<String>>);

/// Returns a name in lowercase and without separators, so that its variations compare equal.
fn normalize_name(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

impl ShownKeys {
    /// Shows only these names, and their variations in case and separators.
    pub(crate) fn only<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(Some(names.into_iter().map(normalize_name).collect()))
    }

    /// Returns `key` if it may be shown, and otherwise [`REDACTED`].
    pub(crate) fn show<'k>(&self, key: &'k str) -> &'k str {
        match &self.0 {
            Some(known) if !known.contains(&normalize_name(key)) => REDACTED,
            _ => key,
        }
    }
}
