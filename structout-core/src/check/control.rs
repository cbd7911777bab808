//! Finds stray control characters, which a model wrote without meaning to. For example, `\frac`
//! with one backslash is read as a form feed and "rac".

use crate::source::Sources;

/// TeX commands that start with `\n` or `\t`, and whose other letters are no word. Tabs and line
/// breaks are common, so they count as stray only where they start a command.
const TEX_COMMANDS: &str =
    "nabla newline nleq ngeq nonumber notin textbf textit textrm tfrac theta times triangle";
/// TeX commands whose other letters may be a real word, like the "ext" of `\text`. They count only
/// inside a formula or before an argument.
const AMBIGUOUS_TEX_COMMANDS: &str = "neg neq tan tanh tau text tilde to top";

/// Returns the first control character in `text` that is likely stray and occurs in no source.
pub(crate) fn find_stray(text: &str, sources: Option<&Sources>) -> Option<char> {
    let bytes = text.as_bytes();
    let last_dollar = text.rfind('$').unwrap_or_default();
    let mut has_open_dollar = false;

    for (index, &byte) in bytes.iter().enumerate() {
        // A `$$` opens or closes a formula as one `$` does, so only its last sign counts.
        has_open_dollar ^= byte == b'$' && bytes.get(index + 1) != Some(&b'$');
        if byte >= b' ' {
            continue;
        }

        let rest = &text[index + 1..];
        let in_formula = has_open_dollar && index < last_dollar;
        let is_stray = match byte {
            b'\n' => is_tex_command('n', rest, in_formula),
            b'\t' => is_tex_command('t', rest, in_formula),
            // A carriage return before a small letter is likely a TeX command, such as `\rho`.
            b'\r' => rest.starts_with(|next: char| next.is_ascii_lowercase()),
            _ => true,
        };

        // Nearly every source has a line break, so finding one there is no sign of copying.
        let is_copied =
            || byte != b'\n' && sources.is_some_and(|sources| sources.have_control(byte));
        if is_stray && !is_copied() {
            return Some(char::from(byte));
        }
    }
    None
}

/// Returns true if `escape_letter` and the letters at the start of `rest` make a TeX command.
fn is_tex_command(escape_letter: char, rest: &str, in_formula: bool) -> bool {
    let length = rest.bytes().take_while(u8::is_ascii_lowercase).count();
    let (word, after) = rest.split_at(length);
    let is_among = |commands: &str| {
        commands
            .split(' ')
            .any(|command| command.strip_prefix(escape_letter) == Some(word))
    };

    let looks_like_tex = in_formula || after.starts_with('{');
    is_among(TEX_COMMANDS) || (looks_like_tex && is_among(AMBIGUOUS_TEX_COMMANDS))
}
