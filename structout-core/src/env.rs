//! Reads environment variables.

/// Returns an environment variable's value. One that is blank or not Unicode counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}
