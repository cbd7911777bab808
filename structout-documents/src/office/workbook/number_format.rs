//! Writes a cell's value as its number format shows it.

use calamine::{Data, ExcelDateTime};
use ssfmt::{DateSystem, FormatOptions, NumberFormat};

/// Excel's limit on a format's code. It has 255 characters, of up to three bytes.
const MAX_CODE_BYTES: usize = 255 * 3;
/// The longest text that is formatted, since a format can repeat it many times.
const MAX_FORMATTED_TEXT_BYTES: usize = 32_767;

/// Parses a cell style's format. Returns `None` for General and for a code that is not understood.
pub(super) fn parse(format: &calamine::NumberFormat) -> Option<NumberFormat> {
    let code = match (format.format_id, &*format.format_code) {
        // The look of these built-in formats depends on the viewer's country.
        (Some(14), _) | (Some(27..=31 | 34..=36 | 50..=58), "General") => "yyyy-mm-dd",
        (Some(22), _) => "yyyy-mm-dd hh:mm",
        (Some(32 | 33), "General") => "hh:mm:ss",
        (_, code) => code,
    };

    if code.len() > MAX_CODE_BYTES || code.eq_ignore_ascii_case("General") || code == "@" {
        return None;
    }
    NumberFormat::parse(code).ok()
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
        Data::Float(number) => format.try_format(*number, &options).ok(),
        Data::DateTime(date) => format.try_format(date.as_f64(), &options).ok(),
        Data::String(text) if text.len() <= MAX_FORMATTED_TEXT_BYTES => {
            Some(format.format_text(text, &options))
        }
        _ => None,
    };
    text.unwrap_or_else(|| unformatted(value))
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

/// Returns a number with Excel's 15 significant digits. Excel shows fewer in a narrow column, which
/// would cut an account number short.
fn general(number: f64) -> String {
    let rounded: f64 = format!("{number:.14e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-9..1e21).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:E}")
    }
}

fn iso_date(date: &ExcelDateTime) -> String {
    let days = date.as_f64();
    if date.is_duration() || days < 1.0 {
        let seconds = (days.abs() * 86_400.0).round() as u64;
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
