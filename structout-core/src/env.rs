//! Reads environment variables.

/// Returns an environment variable's value. A blank value counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}
