//! The frozen wording that stored hashes are made of. Saved bundles, registries and checkpoints
//! store structural fingerprints, and journals (the records from which work is resumed) store a
//! hash of a whole schema, so no string here may change. The strings look like the library's
//! messages, but nobody is shown them.

use super::describe::Wording;
use crate::shape::{Constraint, Num, Side};

/// The wording of a schema's descriptions in version 1 of a journal.
pub(super) const VERSION_1: Wording = Wording {
    requirement,
    one_of,
    note: |form| match form.name {
        "DateTime" => "A date and time with its UTC offset, such as 2031-04-09T14:30:00Z.",
        "Date" => "A date, such as 2031-04-09.",
        "Time" => "A time of day, such as 14:30:00.",
        "LocalDateTime" => "A date and time with no offset, such as 2031-04-09T14:30:00.",
        "Zoned" => {
            "A date and time with its offset and time zone, such as \
             2031-04-09T14:30:00+02:00[Europe/Berlin]."
        }
        "Span" => "An ISO 8601 duration, such as P3DT2H.",
        "Duration" => "An ISO 8601 duration in hours, minutes and seconds, such as PT2H30M.",
        "Decimal" => "A decimal number in a string, such as \"19.99\".",
        "Uuid" => "A UUID.",
        "Url" => "An absolute URL.",
        "Ipv4" => "An IPv4 address.",
        "Ipv6" => "An IPv6 address.",
        "Ip" => "An IPv4 or IPv6 address.",
        _ => "",
    },
    stated: "be copied exactly from the input",
    not_zero: "not be 0",
    distinct_keys: "not repeat a key",
    any_json: "Any JSON value, written as a string.",
    null_is_default: |_| "Null means the default.".into(),
};

/// Returns a constraint's frozen wording, or `None` if it requires nothing itself. `unit` names
/// what a length counts.
pub(super) fn requirement(constraint: &Constraint, unit: &str) -> Option<String> {
    let plural = |count: &u64| if *count == 1 { "" } else { "s" };
    Some(match constraint {
        Constraint::Min(min) => format!("be at least {}", number(*min)),
        Constraint::Max(max) => format!("be at most {}", number(*max)),
        Constraint::Above(min) => format!("be above {}", number(*min)),
        Constraint::Below(max) => format!("be below {}", number(*max)),
        Constraint::Bound(Side::Min, min) => format!(">= {min}"),
        Constraint::Bound(Side::Max, max) => format!("<= {max}"),
        Constraint::Bound(Side::Above, min) => format!("> {min}"),
        Constraint::Bound(Side::Below, max) => format!("< {max}"),
        Constraint::MinLength(min) => format!("have at least {min} {unit}{}", plural(min)),
        Constraint::MaxLength(max) => format!("have at most {max} {unit}{}", plural(max)),
        Constraint::OneOf(options) => one_of(options),
        Constraint::OneOfInts(options) => format!("be one of {}", joined(options, i128::to_string)),
        Constraint::Pattern(pattern) => format!("match the pattern {}", pattern.source()),
        Constraint::Email => "be an email address".into(),
        Constraint::Url([]) => "be an http or https URL".into(),
        Constraint::Url(hosts) => format!("be an http or https URL on {}", hosts.join(" or ")),
        Constraint::AnyUrl => "be an absolute URL".into(),
        Constraint::Unique => "not repeat an item".into(),
        Constraint::Quoted => "be copied exactly from the input".into(),
        Constraint::Trim | Constraint::Sensitive | Constraint::Each(_) | Constraint::Unsent(_) => {
            return None;
        }
    })
}

/// Returns the frozen wording for a choice among strings.
fn one_of(options: &[&str]) -> String {
    format!(
        "be {}{}",
        if options.len() == 1 { "" } else { "one of " },
        joined(options, json_string)
    )
}

/// Writes a number as `Num`'s `Display` did when these hashes were defined.
fn number(number: Num) -> String {
    match number {
        Num::Int(int) => int.to_string(),
        Num::Float(float) => format!("{float:?}"),
        Num::Single(single) => format!("{single:?}"),
    }
}

/// Writes an option as a JSON string, in quotes.
fn json_string(option: &&str) -> String {
    serde_json::Value::from(*option).to_string()
}

/// Writes each option with `to_text`, separated by commas.
fn joined<T>(options: &[T], to_text: fn(&T) -> String) -> String {
    options.iter().map(to_text).collect::<Vec<_>>().join(", ")
}
