//! Control characters that a model did not mean. `\frac` with one backslash is a form feed and "rac".

use super::Sources;

/// The first control character in `text` that is likely a slip, and that no source has.
pub(crate) fn stray(text: &str, sources: Option<&Sources<'_>>) -> Option<char> {
    let (mut in_formula, bytes) = (false, text.as_bytes());
    let last_dollar = text.rfind('$').unwrap_or_default();
    bytes.iter().enumerate().find_map(|(at, &byte)| {
        in_formula ^= byte == b'$';
        let word = || bytes[at + 1..].iter().take_while(|next| next.is_ascii_lowercase()).count();
        let is_slip = match byte {
            b' '.. | b'\n' => false,
            b'\r' => word() > 0,
            // Tabs are common, so only what looks like `$a \times b$` or `\text{..}` counts.
            b'\t' => {
                word() > 0 && ((in_formula && at < last_dollar) || bytes.get(at + 1 + word()) == Some(&b'{'))
            }
            _ => true,
        };
        (is_slip && !sources.is_some_and(|sources| sources.have_control(byte))).then_some(char::from(byte))
    })
}
