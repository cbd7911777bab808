//! Writes a cell's value as its number format shows it.

use std::rc::Rc;

use calamine::{Data, ExcelDateTime};
use ssfmt::ast::{DatePart, FormatPart};
use ssfmt::{DateSystem, FormatOptions, NumberFormat};

/// Excel's limit on a format's code. It has 255 characters, of up to three bytes.
const MAX_CODE_BYTES: usize = 255 * 3;
/// The longest text that is formatted, since a format can repeat it many times.
const MAX_FORMATTED_TEXT_BYTES: usize = 32_767;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// Parses a number format. Returns `None` for General and for a code that is not understood.
pub(super) fn parse(id: Option<u32>, code: &str) -> Option<Rc<NumberFormat>> {
    let code = match (id, code) {
        // The look of these built-in formats depends on the viewer's country.
        (Some(14), _) | (Some(27..=31 | 34..=36 | 50..=58), "General") => "yyyy-mm-dd",
        (Some(22), _) => "yyyy-mm-dd hh:mm",
        (Some(32 | 33), "General") => "hh:mm:ss",
        // The standard lists this one without the colon that Excel shows.
        (Some(47), _) => "mm:ss.0",
        (_, code) => code,
    };

    let is_general = matches!(code, "" | "@" | "General" | "GENERAL" | "[$-409]General");
    if is_general || code.len() > MAX_CODE_BYTES {
        return None;
    }

    // An empty section hides its values, but ssfmt takes it for General.
    let sections: Vec<_> = code
        .split(';')
        .map(|section| if section.is_empty() { r#""""# } else { section })
        .collect();
    NumberFormat::parse(&sections.join(";")).ok().map(Rc::new)
}

/// Returns the value as `format` shows it.
pub(super) fn formatted(value: &Data, format: &NumberFormat, is_1904: bool) -> String {
    let date_system = if is_1904 {
        DateSystem::Date1904
    } else {
        DateSystem::Date1900
    };
    let options = FormatOptions {
        date_system,
        ..FormatOptions::default()
    };

    let text = match value {
        Data::Float(number) => format.try_format(nudged(*number), &options).ok(),
        Data::Int(number) => format.try_format(*number as f64, &options).ok(),
        Data::DateTime(date) => format
            .try_format(rounded_date(date.as_f64(), format), &options)
            .ok(),
        Data::String(text) if text.len() <= MAX_FORMATTED_TEXT_BYTES => {
            Some(format.format_text(text, &options))
        }
        _ => None,
    };
    text.unwrap_or_else(|| unformatted(value))
}

/// Moves a number that ends in 5 away from zero, past its 15th digit. ssfmt rounds the binary
/// value, in which 1.005 is just under the half, whereas Excel rounds the decimal one.
fn nudged(number: f64) -> f64 {
    let number = to_15_digits(number);
    if number.fract() != 0.0 && number.to_string().ends_with('5') {
        number * (1.0 + 2.0 * f64::EPSILON)
    } else {
        number
    }
}

/// Rounds a date to the second or the millisecond. ssfmt would round the time up to midnight, but
/// stay on the day before.
fn rounded_date(days: f64, format: &NumberFormat) -> f64 {
    let parts = || format.sections().iter().flat_map(|section| &section.parts);
    let has_time =
        parts().any(|part| matches!(part, FormatPart::DatePart(DatePart::Hour | DatePart::Hour2)));
    let has_fraction =
        parts().any(|part| matches!(part, FormatPart::DatePart(DatePart::SubSecond(_))));

    let steps_per_second = if has_time && !has_fraction {
        1.0
    } else {
        1000.0
    };
    let steps = SECONDS_PER_DAY * steps_per_second;
    (days * steps).round() / steps
}

/// Rounds a number to the 15 significant digits that Excel keeps.
fn to_15_digits(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// Returns a value whose format is General or unknown. A date is written as ISO 8601.
pub(super) fn unformatted(value: &Data) -> String {
    match value {
        Data::Float(number) => general(*number),
        Data::DateTime(date) => iso_date(date),
        Data::Bool(flag) => flag.to_string().to_uppercase(),
        other => other.to_string(),
    }
}

/// Returns a number with all its digits. Excel shows fewer in a narrow column, which
/// would cut an account number short.
fn general(number: f64) -> String {
    let rounded = to_15_digits(number);
    if rounded == 0.0 || (1e-9..1e21).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:E}")
    }
}

fn iso_date(date: &ExcelDateTime) -> String {
    let days = date.as_f64();
    if date.is_duration() || days < 1.0 {
        let seconds = (days.abs() * SECONDS_PER_DAY).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!(
            "{sign}{:02}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        );
    }

    let (year, month, day, hour, minute, second, _) = date.to_ymd_hms_milli();
    let mut text = format!("{year:04}-{month:02}-{day:02}");
    if days.fract() != 0.0 {
        text += &format!(" {hour:02}:{minute:02}:{second:02}");
    }
    text
}
