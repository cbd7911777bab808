//! Reads a Chinese, Japanese or Korean number with units between its digits, such as `1万2000`.

use super::digit_run::DigitRun;
use super::fraction::Composite;
use super::layout::Gap;
use super::{FoldedSource, Mention};

/// The units, each with its value. Those below ten thousand count within a larger one.
const UNITS: [(&str, u64); 4] = [
    ("百백", 100),
    ("千천", 1_000),
    ("万萬만", 10_000),
    ("亿億억", 100_000_000),
];
const MYRIAD: u64 = 10_000;
/// The most groups of digits in one number.
const MAX_GROUPS: usize = 8;

/// Reads the digits at the start of `text`, and returns their value with the rest.
fn group(text: &str) -> Option<(u64, &str)> {
    let has_comma = matches!(text.as_bytes(), [b'1'..=b'9', b',', b'0'..=b'9', ..]);
    let is_part = |(index, c): &(usize, char)| c.is_ascii_digit() || (has_comma && *index == 1);
    let (digits, rest) = text.split_at(text.char_indices().take_while(is_part).count());
    let value = digits.replace(',', "").parse().ok()?;
    (value < MYRIAD && !rest.starts_with('.')).then_some((value, rest))
}

/// Reads the unit at the start of `text`, and returns its value with the rest.
fn unit(text: &str) -> Option<(u64, &str)> {
    let read =
        |(signs, value): &(&str, u64)| Some((*value, text.strip_prefix(|c| signs.contains(c))?));
    UNITS.iter().find_map(read)
}

/// Reads the compound number that starts with `run`. It has at least two groups of digits.
pub(super) fn compound(source: &FoldedSource<'_>, run: &DigitRun) -> Option<Composite> {
    let text = source.folded.text.as_str();
    unit(&text[run.range.end..])?;

    // `section` is the part that the next large unit multiplies, as the 3,500 of `3千5百万` is.
    let (mut total, mut section) = (0, 0);
    let mut last_large = u64::MAX;
    let mut rest = &text[run.range.start..];
    let mut group_count = 0;
    while group_count < MAX_GROUPS {
        // Korean puts a space after a large unit.
        let is_spaced = text[..text.len() - rest.len()].ends_with(['만', '억'])
            && source.gap_after(text.len() - rest.len()) == Gap::Space;
        let Some((mut value, mut after)) = group(&rest[usize::from(is_spaced)..]) else {
            break;
        };

        if let Some((small @ ..MYRIAD, tail)) = unit(after) {
            value *= small;
            after = tail;
        }
        section += value;
        if let Some((large @ MYRIAD.., tail)) = unit(after) {
            // The large units of one number descend, so one that does not belongs to another
            // number.
            if large >= last_large {
                return None;
            }
            total += std::mem::take(&mut section) * large;
            last_large = large;
            after = tail;
        }
        rest = after;
        group_count += 1;
    }

    let range = run.minus.unwrap_or(run.range.start)..text.len() - rest.len();
    let sign = if run.minus.is_some() { "-" } else { "" };
    let mention = Mention {
        value: format!("{sign}{}", total + section),
        range: range.clone(),
        is_doubtful: false,
        is_sure_as_integer: false,
    };
    (group_count > 1).then_some(Composite {
        range,
        mention: Some(mention),
    })
}
