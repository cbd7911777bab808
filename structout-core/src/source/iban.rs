//! Finds the IBANs in folded text by their check digits (ISO 13616), which show where one ends
//! however it is spaced or wrapped.

use std::ops::{Range, RangeInclusive};

/// How many letters and digits an IBAN has. Norway's are the shortest.
const LENGTHS: RangeInclusive<usize> = 15..=34;
/// The length of the country code and the check digits, and of each later group but the last.
const GROUP: usize = 4;
const MODULUS: u32 = 97;

/// Returns the range of the IBAN that starts at `start`, if there is one with right check digits.
pub(super) fn iban_at(text: &str, start: usize) -> Option<Range<usize>> {
    let head @ [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9'] =
        text.get(start..start + GROUP)?.as_bytes()
    else {
        return None;
    };

    let mut remainder = 0;
    let mut length = GROUP;
    let mut end = start + GROUP;
    let mut longest = None;
    while let Some(rest) = text[end..]
        .strip_prefix(' ')
        .filter(|_| length.is_multiple_of(GROUP))
    {
        let group = rest.split(|c: char| !c.is_alphanumeric()).next()?;
        let is_group = group
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        length += group.len();
        if !is_group || !(1..=GROUP).contains(&group.len()) || length > *LENGTHS.end() {
            break;
        }

        remainder = append(remainder, group.as_bytes());
        end += 1 + group.len();
        // The check moves the first group to the end.
        if LENGTHS.contains(&length) && append(remainder, head) == 1 {
            longest = Some(start..end);
        }
    }
    longest
}

/// Returns the remainder of a number once `characters` are written after it, with A as 10.
fn append(remainder: u32, characters: &[u8]) -> u32 {
    let values = characters
        .iter()
        .filter_map(|byte| char::from(*byte).to_digit(36));
    values.fold(remainder, |remainder, value| {
        let shift = if value < 10 { 10 } else { 100 };
        (remainder * shift + value) % MODULUS
    })
}
