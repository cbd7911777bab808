//! The grammar terminals that restrict a `quoted` field to the request's sources, which are the
//! texts that it may be copied from. They define a quote as `structout_core::source` does. A `node`
//! is the field's JSON Schema.
//!
//! The terminals match a string as it is written between JSON's quotation marks, escapes included.

use std::borrow::Cow;

use regex_syntax::hir::{Hir, HirKind, Look};
use serde_json::{Value, json};
use structout_core::model::Failure;
use structout_core::source::{Sources, split_at_quote_boundaries};
use structout_core::tree::Quoting;

use super::lark::literal;
use crate::error::OrFailure;

/// The text between two sources. JSON allows no raw line break, so no quote can span it.
const SOURCE_SEPARATOR: &str = "\n";
/// Matches text that is not empty, has no space at either end, and lies within one source.
const TRIMMED_LINE: &str = r"/[^ \n]([^\n]*[^ \n])?/";
/// Matches nothing, because no text is both `0` and `1`.
const NO_MATCH: &str = r#""0" & "1""#;
const UTC_OFFSET: &str = r"/Z|[+-](0[0-9]|1[0-4]):[0-5][0-9]/";
/// Matches one character of a JSON string, which may be an escape sequence.
const JSON_CHARACTER: &str = r"([^\\]|\\[^u]|\\u[0-9a-f]{4})";
const EMAIL: &str =
    r"/[A-Za-z0-9_%+'-]+(\.[A-Za-z0-9_%+'-]+)*@([A-Za-z0-9]+(-+[A-Za-z0-9]+)*\.)+[A-Za-z]{2,}/";
/// The length of an instant's text before any fraction or offset.
const DATE_TIME_LENGTH: usize = "2000-01-01T00:00:00".len();
/// The cap on `minLength` and `maxLength`, which keeps them within what a regex can count.
const MAX_LENGTH: u64 = 1 << 30;

/// Defines the terminal `QUOTE` as any span of a source that splits no word, number or
/// identifier, or as an identifier without the spaces that group it.
///
/// llguidance builds a suffix automaton from the sources' pieces, whose size is linear in theirs.
pub(super) fn define_quote_terminal(texts: &[Cow<'_, str>], sources: &Sources) -> String {
    let mut chunks = Vec::new();
    for text in texts {
        // A text is split as it was written, since its lines show which commas separate cells.
        let pieces = split_at_quote_boundaries(text).into_iter();
        chunks.extend(pieces.map(|piece| json_escaped(&single_spaced(piece))));
        chunks.push(SOURCE_SEPARATOR.to_owned());
    }
    for identifier in sources.values(Quoting::Text) {
        chunks.extend([identifier, SOURCE_SEPARATOR.to_owned()]);
    }

    let substrings = json!({"substring_chunks": chunks});
    format!("SOURCES: %regex {substrings}\nQUOTE: SOURCES & {TRIMMED_LINE}")
}

/// Returns `text` with one space for each run of white space.
fn single_spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        if !c.is_whitespace() {
            spaced.push(c);
        } else if !spaced.ends_with(' ') {
            spaced.push(' ');
        }
    }
    spaced
}

/// Returns a terminal for the numbers, dates or times that the sources state and `node` allows.
pub(super) fn stated_value(node: &Value, quoting: Quoting, sources: &Sources) -> String {
    let alternatives: Vec<String> = sources
        .values(quoting)
        .iter()
        .filter(|value| meets_numeric_keywords(value, node))
        .map(|value| value_pattern(value, node, quoting))
        .collect();
    let any = if alternatives.is_empty() {
        NO_MATCH.to_owned()
    } else {
        alternatives.join(" | ")
    };

    if node["type"] == "string" {
        in_quotation_marks(&any)
    } else {
        any
    }
}

/// Returns true if `value` meets the type, the `enum` and the bounds of `node`, or is no number.
fn meets_numeric_keywords(value: &str, node: &Value) -> bool {
    let Ok(number) = value.parse::<f64>() else {
        return true;
    };
    if node["type"] == "integer" && value.contains('.') {
        return false;
    }
    if let Some(options) = node["enum"].as_array()
        && !options.iter().any(|option| option.as_f64() == Some(number))
    {
        return false;
    }

    let bound = |keyword: &str| node[keyword].as_f64();
    bound("minimum").is_none_or(|min| number >= min)
        && bound("maximum").is_none_or(|max| number <= max)
        && bound("exclusiveMinimum").is_none_or(|min| number > min)
        && bound("exclusiveMaximum").is_none_or(|max| number < max)
}

/// Returns a pattern for the ways in which the model may write one stated value.
fn value_pattern(value: &str, node: &Value, quoting: Quoting) -> String {
    let has_offset = || value[value.len().min(DATE_TIME_LENGTH)..].contains(['Z', '+', '-']);
    match quoting {
        // An instant needs an offset, so the model chooses one where the source has none.
        Quoting::Instant if !has_offset() => format!("{} {UTC_OFFSET}", literal(value)),
        // A model writes an amount with the source's trailing zeros, so a few are allowed.
        Quoting::Exact | Quoting::Double | Quoting::Single if node["type"] != "integer" => {
            let zeros = if value.contains('.') {
                "/0{0,3}/"
            } else {
                r"/(\.0{1,4})?/"
            };
            format!("{} {zeros}", literal(value))
        }
        _ => literal(value),
    }
}

/// Returns a terminal for a quoted string that also meets the other keywords of `node`.
pub(super) fn quoted_string(node: &Value) -> Result<String, Failure> {
    let mut constraints = vec!["QUOTE".to_owned()];

    if let Some(options) = node["enum"].as_array() {
        let options: Vec<_> = options
            .iter()
            .filter_map(Value::as_str)
            .map(|option| literal(&json_escaped(option)))
            .collect();
        constraints.push(format!("({})", options.join(" | ")));
    }

    let length = |keyword: &str| node[keyword].as_u64().map(|length| length.min(MAX_LENGTH));
    let min = length("minLength");
    let max = length("maxLength");
    if min.is_some() || max.is_some() {
        let min = min.unwrap_or(0);
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        constraints.push(format!("/{JSON_CHARACTER}{{{min},{max}}}/"));
    }

    if let Some(pattern) = node["pattern"].as_str() {
        let pattern =
            regex_syntax::parse(pattern).or_config("cannot read a quoted field's pattern")?;
        // A pattern applies to the decoded text, which equals the written text only if that has no
        // backslash.
        constraints.push(format!(r"/[^\\]*/ & ({})", full_match_regex(&pattern)));
    }

    if node["format"] == "email" {
        constraints.push(EMAIL.to_owned());
    }
    Ok(in_quotation_marks(&constraints.join(" & ")))
}

/// Converts a schema's pattern, which may match anywhere in a text, to a terminal, which must match
/// all of it.
fn full_match_regex(pattern: &Hir) -> String {
    match pattern.kind() {
        HirKind::Capture(group) => full_match_regex(&group.sub),
        HirKind::Alternation(branches) => {
            let branches: Vec<_> = branches.iter().map(full_match_regex).collect();
            branches.join(" | ")
        }
        _ => {
            let padding = |is_anchored: bool| if is_anchored { "" } else { "(?s:.*)" };
            let before = padding(pattern.properties().look_set_prefix().contains(Look::Start));
            let after = padding(pattern.properties().look_set_suffix().contains(Look::End));
            let regex = llguidance::regex_to_lark(&pattern.to_string(), "");
            format!("/{before}{regex}{after}/")
        }
    }
}

fn in_quotation_marks(terminal: &str) -> String {
    format!(r#""\"" ({terminal}) "\"""#)
}

/// Returns `text` as JSON writes it, without the quotation marks around it.
fn json_escaped(text: &str) -> String {
    let json = Value::from(text).to_string();
    json[1..json.len() - 1].to_owned()
}
