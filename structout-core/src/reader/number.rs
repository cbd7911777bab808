//! Reads JSON numbers from their digits, so that no integer passes through a float.

/// Returns the length of the JSON number at the start of `bytes`.
#[inline]
pub(crate) fn scan(bytes: &[u8]) -> Option<usize> {
    let end_of_digits = |from: usize| {
        let count = bytes
            .get(from..)?
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        (count > 0).then_some(from + count)
    };

    let start = usize::from(bytes.first() == Some(&b'-'));
    let mut end = end_of_digits(start).filter(|end| end - start == 1 || bytes[start] != b'0')?;
    if bytes.get(end) == Some(&b'.') {
        end = end_of_digits(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let has_sign = matches!(bytes.get(end + 1), Some(b'+' | b'-'));
        end = end_of_digits(end + 1 + usize::from(has_sign))?;
    }
    Some(end)
}

/// Returns true if all of `text` is one JSON number.
pub(crate) fn is_number(text: &str) -> bool {
    scan(text.as_bytes()) == Some(text.len())
}

/// Returns true if `text` is a number such as `.5`.
pub(super) fn lacks_leading_zero(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    unsigned.starts_with('.') && is_number(&format!("0{unsigned}"))
}

/// Returns the value of a JSON number if it is an integer, however it is written: `3.0` and `3e2`
/// both are. One too large for an `i128` saturates.
pub(crate) fn parse_integer(number: &str) -> Option<i128> {
    let (negative, number) = number
        .strip_prefix('-')
        .map_or((false, number), |rest| (true, rest));
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let exponent = exponent
        .parse::<i32>()
        .unwrap_or(if exponent.starts_with('-') {
            i32::MIN
        } else {
            i32::MAX
        });

    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }

    // A negative count of trailing zeros means that the number has a fraction.
    let zeros = i64::from(exponent) + integer.len() as i64 - significant.len() as i64;
    let scale = 10_i128.checked_pow(u32::try_from(zeros.min(64)).ok()?);
    let magnitude = match (significant.parse::<i128>(), scale) {
        (Ok(digits), Some(scale)) => digits.checked_mul(scale),
        _ => None,
    };
    Some(magnitude.unwrap_or(i128::MAX) * if negative { -1 } else { 1 })
}
