//! Removes keys from the text that a server sends back.

use crate::escape::escape_controls;
use crate::model::Failure;

/// The length to which a failure's message is cut, before it is escaped.
const MAX_MESSAGE_CHARS: usize = 700;
/// The length to which a failure's code is cut, before it is escaped.
const MAX_CODE_CHARS: usize = 80;
/// The length of the shortest secret that is masked. A shorter one would match ordinary words.
const MIN_SECRET_BYTES: usize = 5;

/// Replaces each of the secrets in `text` with `[key]`, unless it is very short.
pub(super) fn without_secrets<'a>(text: &str, secrets: impl Iterator<Item = &'a String>) -> String {
    // A server may repeat only a part of a secret, such as what follows `Bearer`, so the parts are
    // masked too.
    let parts = |secret: &'a String| secret.split([' ', ',', ';', '=']).chain([secret.as_str()]);
    let mut secrets: Vec<_> = secrets
        .flat_map(parts)
        .filter(|part| part.len() >= MIN_SECRET_BYTES && *part != "Bearer")
        .collect();
    // The longest go first, or a part would break up the whole that it is in.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));

    let mut text = text.to_owned();
    for secret in secrets {
        text = text.replace(secret, "[key]");
    }
    text
}

/// Makes a failure's message and code safe for a log or a terminal. A server may repeat a key, or
/// send control characters.
pub(super) fn make_printable<'a>(
    failure: &mut Failure,
    secrets: impl Iterator<Item = &'a String> + Clone,
) {
    let clean = |text: &str, max_chars: usize| {
        let scrubbed = without_secrets(text, secrets.clone());
        escape_controls(&scrubbed.chars().take(max_chars).collect::<String>())
    };

    failure.message = clean(&failure.message, MAX_MESSAGE_CHARS);
    failure.code = failure
        .code
        .as_deref()
        .map(|code| clean(code, MAX_CODE_CHARS).into());
}
