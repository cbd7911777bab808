//! Recognises a currency next to a number: a sign, an ISO 4217 code or an abbreviation.

use super::unicode::{is_currency, is_hangul, is_letter};

/// The codes of currencies. They count only in capitals, since some are also words.
const CODES: &str = "AED AFN ALL AMD AOA ARS AUD AZN BAM BBD BDT BGN BHD BND BOB BRL BSD BTC BWP \
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CZK DKK DOP DZD EGP ETB EUR FJD GBP GEL GHS GTQ HKD \
    HNL HRK HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KRW KWD KZT LAK LBP LKR LYD MAD \
    MDL MGA MKD MMK MNT MOP MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP \
    PKR PLN PYG QAR RON RSD RUB RWF SAR SDG SEK SGD SYP THB TJS TMT TND TRY TTD TWD TZS UAH UGX \
    USD UYU UZS VES VND XAF XCD XOF XPF YER ZAR ZMW";
const CODES_THAT_ARE_NOUNS: [&str; 5] = ["CUP", "GEL", "MOP", "PEN", "RUB"];
/// The abbreviations and names of currencies, which count in any letter case.
const ABBREVIATIONS: &str = "kr dkr nkr skr dkk nok sek rs rp rm rmb fr sfr chf eur euro euros usd \
    gbp zł zl kč ft lei kn din tl tk ksh ush tsh dh dhs bs gs nis руб грн лв";
/// The signs of South Africa's rand and Peru's sol, which count only before an amount.
const PREFIXES: [&str; 2] = ["R", "S/"];
/// The characters for the yen, the yuan and the won. They are letters, and follow an amount.
const SUFFIXES: &str = "円元원";
/// The most letters that a currency's name has.
const MAX_LETTERS: usize = 5;
/// The most bytes that a currency's name has. A Cyrillic or an accented letter takes two.
const MAX_NAME_BYTES: usize = 2 * MAX_LETTERS;

/// Returns true if `word` is the code, the abbreviation or the name of a currency.
fn is_name(word: &str) -> bool {
    let is_code = || word.len() == 3 && CODES.split(' ').any(|code| code == word);
    let is_abbreviation = || {
        let lowercase = word.to_lowercase();
        ABBREVIATIONS.split(' ').any(|name| name == lowercase)
    };
    (2..=MAX_NAME_BYTES).contains(&word.len()) && (is_code() || is_abbreviation())
}

/// Returns true if `word` is a currency, and could not as well be an item on a receipt.
pub(crate) fn is_only_currency(word: &str) -> bool {
    is_name(word) && !CODES_THAT_ARE_NOUNS.contains(&word)
}

/// Returns the length in bytes of the word that `chars` starts with, or of enough of it to show
/// that it is no currency. Hangul ends a word, since Korean joins its particles to a code.
fn word_length(chars: impl Iterator<Item = char>) -> usize {
    let letters = chars.take_while(|c| is_letter(*c) && !is_hangul(*c));
    letters.take(MAX_LETTERS + 1).map(char::len_utf8).sum()
}

/// Splits `text` before its last word, of which only the end is taken if it is long.
pub(super) fn split_last_word(text: &str) -> (&str, &str) {
    text.split_at(text.len() - word_length(text.chars().rev()))
}

/// If the text `before` a number ends in a currency, returns the text before that.
pub(super) fn before_currency(before: &str) -> Option<&str> {
    let before = before.strip_suffix(' ').unwrap_or(before);

    if let Some(head) = before.strip_suffix(is_currency) {
        // Markdown escapes a dollar sign.
        let head = head.strip_suffix('\\').unwrap_or(head);
        // A sign may have its country or its code before it, as in `US$` and `USD $`.
        let (rest, country) = split_last_word(head);
        if !country.is_empty() {
            return Some(if country.len() <= 3 { rest } else { head });
        }
        let (rest, code) = split_last_word(head.strip_suffix(' ').unwrap_or(head));
        let is_country = code.len() == 2 && code.chars().all(|c| c.is_ascii_uppercase());
        return Some(if is_country || is_name(code) {
            rest
        } else {
            head
        });
    }

    let before = before.strip_suffix('.').unwrap_or(before);
    let (head, word) = split_last_word(before);
    if is_name(word) {
        return Some(head);
    }
    PREFIXES
        .iter()
        .find_map(|prefix| before.strip_suffix(prefix))
        .filter(|head| !head.ends_with(is_letter))
}

/// If the text `after` a number starts with a currency, returns the text after that.
pub(crate) fn after_currency(after: &str) -> Option<&str> {
    let after = after.strip_prefix(' ').unwrap_or(after);
    let (word, tail) = after.split_at(word_length(after.chars()));
    if is_name(word) {
        return Some(tail.strip_prefix('.').unwrap_or(tail));
    }
    after.strip_prefix(|c| is_currency(c) || SUFFIXES.contains(c))
}
