//! Keeps keys out of the words that a server sends back.

use crate::model::Failure;

const MESSAGE_CHARS: usize = 700;
const CODE_CHARS: usize = 80;

pub(super) fn without_secrets<'a>(text: &str, secrets: impl Iterator<Item = &'a String>) -> String {
    // A server may repeat only a part, such as what follows `Bearer`. A very short one would match ordinary words.
    let parts = |secret: &'a String| secret.split([' ', ',', ';', '=']).chain([secret.as_str()]);
    let mut secrets: Vec<_> = secrets
        .flat_map(parts)
        .filter(|part| part.len() >= 5 && *part != "Bearer")
        .collect();
    // Longest first, or a part would break up the whole that it is in.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut text = text.to_owned();
    for secret in secrets {
        text = text.replace(secret, "[key]");
    }
    text
}

/// Makes a server's words safe for a log or a terminal: it may repeat a key, or send control characters.
pub(super) fn make_printable<'a>(
    failure: &mut Failure,
    secrets: impl Iterator<Item = &'a String> + Clone,
) {
    let clean = |text: &str, limit: usize| {
        let scrubbed = without_secrets(text, secrets.clone());
        let mut printable = String::new();
        for c in scrubbed.chars().take(limit) {
            if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                printable.extend(c.escape_default());
            } else {
                printable.push(c);
            }
        }
        printable
    };
    failure.message = clean(&failure.message, MESSAGE_CHARS);
    failure.code = failure
        .code
        .as_deref()
        .map(|code| clean(code, CODE_CHARS).into());
}
