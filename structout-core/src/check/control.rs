//! Control characters that a model did not mean. `\frac` with one backslash is a form feed and "rac".

use crate::source::Sources;

/// Tabs and line breaks are common, so they count only where they start one of TeX's commands. What is left of these
/// is no word.
const COMMANDS: &str =
    "nabla newline nleq ngeq nonumber notin textbf textit textrm tfrac theta times triangle";
/// What is left of these may be meant, unless it is in a formula or takes an argument.
const SHORT_COMMANDS: &str = "neg neq tan tanh tau text tilde to top";

/// The first control character in `text` that is likely a slip, and that no source has.
pub(crate) fn stray(text: &str, sources: Option<&Sources>) -> Option<char> {
    let (mut in_formula, bytes) = (false, text.as_bytes());
    let last_dollar = text.rfind('$').unwrap_or_default();
    bytes.iter().enumerate().find_map(|(at, &byte)| {
        in_formula ^= byte == b'$' && bytes.get(at + 1) != Some(&b'$');
        let split = || {
            text[at + 1..].split_at(
                bytes[at + 1..]
                    .iter()
                    .take_while(|next| next.is_ascii_lowercase())
                    .count(),
            )
        };
        let starts_command = |letter: char| {
            let (word, after) = split();
            let is_among = |all: &str| {
                all.split(' ')
                    .any(|command| command.strip_prefix(letter) == Some(word))
            };
            let is_tex = (in_formula && at < last_dollar) || after.starts_with('{');
            is_among(COMMANDS) || (is_tex && is_among(SHORT_COMMANDS))
        };
        let is_slip = match byte {
            b' '.. => false,
            b'\n' => starts_command('n'),
            b'\t' => starts_command('t'),
            b'\r' => !split().0.is_empty(),
            _ => true,
        };
        // Nearly every source has a line break, so that is no excuse.
        let is_copied =
            || byte != b'\n' && sources.is_some_and(|sources| sources.have_control(byte));
        (is_slip && !is_copied()).then_some(char::from(byte))
    })
}
