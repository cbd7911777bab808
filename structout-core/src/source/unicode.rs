//! Classifies characters by their Unicode properties, to find where words end in any script.

use icu_properties::props::{
    DefaultIgnorableCodePoint, GeneralCategory, GraphemeClusterBreak, LineBreak, Script,
};
use icu_properties::{CodePointMapData, CodePointSetData};

/// Korean has spaces, but attaches these particles to the word before them.
const KOREAN_PARTICLES: &str = "은 는 이 가 을 를 의 에 에서 에서는 에는 에게 께 께서 \
    와 과 로 으로 도 만 부터 까지 님 씨 입니다 이다";

fn category(c: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(c)
}

/// Returns true if `c` is written as one with the character before it, as an accent is.
pub(super) fn is_attached(c: char) -> bool {
    use GraphemeClusterBreak as Break;
    !c.is_ascii()
        && matches!(
            CodePointMapData::<Break>::new().get(c),
            Break::Extend | Break::SpacingMark | Break::V | Break::T
        )
}

/// Returns true for a character that is not displayed, such as a zero-width space.
pub(super) fn is_invisible(c: char) -> bool {
    !c.is_ascii() && CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}

/// Returns true for a combining mark that is displayed, such as an accent or a vowel sign.
pub(crate) fn is_visible_mark(c: char) -> bool {
    is_attached(c) && !is_invisible(c)
}

/// Returns the ASCII form of any script's digit. Unicode keeps each script's ten together and in
/// order.
pub(super) fn ascii_digit(c: char) -> Option<char> {
    let is_digit = |code: &u32| {
        char::from_u32(*code).is_some_and(|c| category(c) == GeneralCategory::DecimalNumber)
    };
    let so_far = (0..=u32::from(c)).rev().take_while(is_digit).count() as u32;
    char::from_digit(so_far.checked_sub(1)? % 10, 10)
}

/// Returns true if `c` is a letter of a script that has no spaces between its words, such as
/// Chinese or Thai.
pub(super) fn is_unspaced(c: char) -> bool {
    use LineBreak as Break;
    !c.is_ascii()
        && c.is_alphabetic()
        && !is_hangul(c)
        && matches!(
            CodePointMapData::<Break>::new().get(c),
            Break::Ideographic
                | Break::ComplexContext
                | Break::ConditionalJapaneseStarter
                | Break::Nonstarter
        )
}

pub(super) fn is_hangul(c: char) -> bool {
    !c.is_ascii() && CodePointMapData::<Script>::new().get(c) == Script::Hangul
}

/// Returns true if `c` is a letter of a script that has spaces, or a mark that attaches to a
/// letter.
pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic()
        || (!c.is_ascii() && (c.is_alphabetic() || is_attached(c)) && !is_unspaced(c))
}

pub(super) fn is_currency(c: char) -> bool {
    category(c) == GeneralCategory::CurrencySymbol
}

/// Returns true if a quote that ended after the character `before`, with `rest` to follow, would
/// split a word.
pub(super) fn splits_word(before: char, rest: &str) -> bool {
    let Some(after) = rest.chars().next() else {
        return false;
    };
    let in_word = |c: char| c.is_ascii_digit() || is_letter(c);

    if is_hangul(before) && is_hangul(after) {
        let ending: String = rest.chars().take_while(|c| is_hangul(*c)).take(4).collect();
        return !KOREAN_PARTICLES
            .split(' ')
            .any(|particle| particle == ending);
    }

    (is_attached(after) && before != ' ')
        || (in_word(before) && in_word(after) && !is_hangul(before) && !is_hangul(after))
}

/// Returns the words of `text` in lower case, with a space between them and no punctuation. In a
/// script that has no spaces, each letter is a word. Inputs are compared with examples in this
/// form.
pub fn normalized_words(text: &str) -> String {
    let normalizer = icu_normalizer::ComposingNormalizerBorrowed::new_nfkc();
    let lowercase = normalizer.normalize(text).to_lowercase();

    let mut spaced = String::with_capacity(text.len());
    let mut has_base = false;
    for c in lowercase.chars() {
        // A mark that is attached to an emoji or a sign is no word.
        if !is_attached(c) {
            has_base = c.is_alphanumeric();
        } else if !has_base || is_invisible(c) {
            continue;
        }

        if is_unspaced(c) {
            spaced.extend([' ', c, ' ']);
        } else if is_letter(c) || c.is_numeric() {
            spaced.push(c);
        } else {
            spaced.push(' ');
        }
    }
    spaced.split_whitespace().collect::<Vec<_>>().join(" ")
}
