//! Tells a fraction, as in `1 1/2 cups`, from two numbers with a slash between them, as in `4/5`.

use std::ops::Range;

use super::digit_run::count_leading_digits;
use super::layout::{Gap, is_one_of};
use super::number::canonical;
use super::unicode::is_letter;
use super::{FoldedSource, Mention};

/// The denominators that measures are written with.
const DENOMINATORS: [u32; 5] = [2, 3, 4, 8, 16];
/// The words before which `1/2` is surely a fraction.
const MEASURES: &str = "of cup cups tsp tbsp teaspoon teaspoons tablespoon tablespoons lb lbs pound \
    pounds oz ounce ounces inch inches mile miles hour hours day days years tablet tablets kg l";
/// The labels after which `1/2` counts the parts of something.
const PARTS: &str = "page step part slide item question day";

/// A number that is written as several, such as a fraction with the whole number before it.
pub(super) struct Composite {
    pub(super) range: Range<usize>,
    /// The value, unless its decimals never end.
    pub(super) mention: Option<Mention>,
}

/// Reads the number of one or two digits at the start of `text`, and returns it with the rest.
fn small_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(count_leading_digits(text.as_bytes()));
    let is_small = digits.len() <= 2 && !digits.starts_with('0');
    Some((digits.parse().ok().filter(|_| is_small)?, rest))
}

/// Reads the fraction that starts at the offset `start`.
pub(super) fn fraction(source: &FoldedSource<'_>, start: usize) -> Option<Composite> {
    let text = source.folded.text.as_str();
    let (first, rest) = small_number(&text[start..])?;
    let (whole, (numerator, rest)) = match source.gap_after(text.len() - rest.len()) {
        Gap::Space => (first, small_number(&rest[1..])?),
        _ => (0, (first, rest)),
    };
    let (denominator, rest) = small_number(rest.strip_prefix('/')?)?;
    let range = start..text.len() - rest.len();

    let word = rest.trim_start_matches(' ').split(|c| !is_letter(c)).next();
    let has_measure = source.gap_after(range.end) != Gap::Line
        && word.is_some_and(|word| is_one_of(word, MEASURES));
    let continues = matches!(rest.as_bytes(), [b'/' | b'.' | b',', b'0'..=b'9', ..]);
    let is_proper = numerator < denominator && DENOMINATORS.contains(&denominator);
    if continues
        || !is_proper
        || !(has_measure || whole > 0)
        || is_one_of(source.label(start), PARTS)
    {
        return None;
    }

    let ten_thousandths = 10_000 * (whole * denominator + numerator);
    let mention = (ten_thousandths % denominator == 0).then(|| Mention {
        value: canonical(false, &(ten_thousandths / denominator).to_string(), "", -4),
        range: range.clone(),
        is_doubtful: !has_measure || text[..start].ends_with('-'),
        is_sure_as_integer: false,
    });
    Some(Composite { range, mention })
}
