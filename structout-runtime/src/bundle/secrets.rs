//! The static check that looks for keys, tokens and passwords in a bundle's files.

use std::sync::LazyLock;

use regex::Regex;

use super::contents::Contents;
use super::manifest::MANIFEST;
use super::problem::Problem;

/// Each kind of secret, as a message names it, with the pattern that finds it.
static SECRET_PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let patterns = [
        ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY"),
        (
            "an API key",
            r"\b(?:sk-|gsk_|hf_|[sr]k_live_|AIza)[A-Za-z0-9_-]{20,}",
        ),
        ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
        (
            "an access token",
            r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|Bearer )[A-Za-z0-9_.-]{20,}",
        ),
        (
            "a JSON Web Token",
            r"\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+",
        ),
        ("a password in a URL", r#"://[^\s/:@"]*:[^\s/@"]+@"#),
        (
            "a credential",
            concat!(
                r#"(?i:api[_-]?key|secret|password|token)\\?["']? *[:=] *"#,
                r#"\\?["']?[A-Za-z0-9+/_-]{20,}"#
            ),
        ),
    ];
    patterns
        .into_iter()
        .map(|(what, pattern)| (what, Regex::new(pattern).expect("a fixed pattern")))
        .collect()
});

/// Finds the lines that seem to hold a secret, except those that `not_secret` allows.
pub(super) fn find_secrets(contents: &Contents) -> Vec<Problem> {
    let allowed = &contents.manifest.not_secret;
    let is_allowed = |found: &str| allowed.iter().any(|text| text.contains(found));

    let mut problems = Vec::new();
    for (file, text) in &contents.files {
        for (index, line) in text.lines().enumerate() {
            // In a JSON string, the `n` of `\n` or the `t` of `\t` would join a key that follows
            // it, and the patterns would find no word boundary there.
            let line = line.replace("\\n", " ").replace("\\t", " ");
            let matches = |pattern: &Regex| {
                pattern
                    .find_iter(&line)
                    .any(|found| !is_allowed(found.as_str()))
            };
            if let Some((what, _)) = SECRET_PATTERNS.iter().find(|(_, pattern)| matches(pattern)) {
                let message = format!(
                    "line {} seems to hold {what}; remove it, or list it under `not_secret` \
                     in {MANIFEST}",
                    index + 1
                );
                problems.push(Problem::new(file, message));
            }
        }
    }
    problems
}
