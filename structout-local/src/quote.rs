//! The part of a grammar that holds a `quoted` field to the sources, as `source` defines it.
//!
//! The terminals here match a string as it is written between JSON's quotation marks, escapes included.

use std::borrow::Cow;

use regex_syntax::hir::{Hir, HirKind, Look};
use serde_json::{Value, json};
use structout_core::model::Failure;
use structout_core::source::{Sources, pieces};
use structout_core::tree::Quoting;

use super::explain::Explain;
use super::lark::literal;

/// Stands between two sources. JSON allows no raw line break, and so no quote spans it.
const GAP: &str = "\n";
/// Not empty, with no space at either end, and within one source.
const TIDY: &str = r"/[^ \n]([^\n]*[^ \n])?/";
const NOTHING: &str = r#""0" & "1""#;
const OFFSET: &str = r"/Z|[+-](0[0-9]|1[0-4]):[0-5][0-9]/";
const CHARACTER: &str = r"([^\\]|\\[^u]|\\u[0-9a-f]{4})";
const EMAIL: &str =
    r"/[A-Za-z0-9_%+'-]+(\.[A-Za-z0-9_%+'-]+)*@([A-Za-z0-9]+(-+[A-Za-z0-9]+)*\.)+[A-Za-z]{2,}/";

/// Defines `QUOTE` as any stretch of a source's pieces, so that no quote splits a word or a number. llguidance builds
/// a suffix automaton from them, whose size is linear in the sources.
pub(super) fn definition(sources: &[Cow<'_, str>]) -> String {
    let mut chunks = Vec::new();
    for source in sources {
        let spaced = source.split_whitespace().collect::<Vec<_>>().join(" ");
        chunks.extend(pieces(&spaced).into_iter().map(escaped));
        chunks.push(GAP.to_owned());
    }
    format!(
        "SOURCES: %regex {}\nQUOTE: SOURCES & {TIDY}",
        json!({"substring_chunks": chunks})
    )
}

/// The terminal for a number, a date or a time that the sources state, and that is within the bounds of `node`.
pub(super) fn value(node: &Value, quoting: Quoting, sources: &Sources) -> String {
    let is_within = |value: &&String| {
        let Ok(number) = value.parse::<f64>() else {
            return true;
        };
        let bound = |keyword: &str, holds: fn(&f64, &f64) -> bool| {
            node[keyword]
                .as_f64()
                .is_none_or(|bound| holds(&number, &bound))
        };
        (node["type"] != "integer" || !value.contains('.'))
            && node["enum"]
                .as_array()
                .is_none_or(|options| options.iter().any(|option| option.as_f64() == Some(number)))
            && bound("minimum", f64::ge)
            && bound("maximum", f64::le)
            && bound("exclusiveMinimum", f64::gt)
            && bound("exclusiveMaximum", f64::lt)
    };
    let spelt = |value: &String| match quoting {
        Quoting::Instant if !value[value.len().min(19)..].contains(['Z', '+', '-']) => {
            format!("{} {OFFSET}", literal(value))
        }
        // A model writes an amount with the zeros that the source has.
        Quoting::Exact | Quoting::Double | Quoting::Single if node["type"] != "integer" => {
            format!(
                "{} {}",
                literal(value),
                if value.contains('.') {
                    "/0{0,3}/"
                } else {
                    r"/(\.0{1,4})?/"
                }
            )
        }
        _ => literal(value),
    };
    let values: Vec<_> = sources
        .values(quoting)
        .iter()
        .filter(is_within)
        .map(spelt)
        .collect();
    let any = if values.is_empty() {
        NOTHING.to_owned()
    } else {
        values.join(" | ")
    };
    if node["type"] == "string" {
        format!(r#""\"" ({any}) "\"""#)
    } else {
        any
    }
}

/// The terminal for a quoted string that also meets the other keywords of `node`.
pub(super) fn string(node: &Value) -> Result<String, Failure> {
    let mut demands = vec!["QUOTE".to_owned()];
    if let Some(options) = node["enum"].as_array() {
        let options: Vec<_> = options
            .iter()
            .filter_map(Value::as_str)
            .map(|option| literal(&escaped(option)))
            .collect();
        demands.push(format!("({})", options.join(" | ")));
    }
    let [min, max] = ["minLength", "maxLength"]
        .map(|keyword| node[keyword].as_u64().map(|length| length.min(1 << 30)));
    if min.is_some() || max.is_some() {
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        demands.push(format!("/{CHARACTER}{{{},{max}}}/", min.unwrap_or(0)));
    }
    if let Some(pattern) = node["pattern"].as_str() {
        let pattern =
            regex_syntax::parse(pattern).explain("cannot read a quoted field's pattern")?;
        // A pattern is about the decoded text, which is the written text only where nothing is escaped.
        demands.push(format!(r"/[^\\]*/ & ({})", search(&pattern)));
    }
    if node["format"] == "email" {
        demands.push(EMAIL.to_owned());
    }
    Ok(format!(r#""\"" ({}) "\"""#, demands.join(" & ")))
}

/// A schema's pattern may match anywhere in the text, but a terminal must match all of it.
fn search(pattern: &Hir) -> String {
    match pattern.kind() {
        HirKind::Capture(group) => search(&group.sub),
        HirKind::Alternation(branches) => {
            branches.iter().map(search).collect::<Vec<_>>().join(" | ")
        }
        _ => {
            let padding = |anchored: bool| if anchored { "" } else { "(?s:.*)" };
            let before = padding(pattern.properties().look_set_prefix().contains(Look::Start));
            let after = padding(pattern.properties().look_set_suffix().contains(Look::End));
            format!(
                "/{before}{}{after}/",
                llguidance::regex_to_lark(&pattern.to_string(), "")
            )
        }
    }
}

/// `text` as JSON writes it, without the quotation marks around it.
fn escaped(text: &str) -> String {
    let json = Value::from(text).to_string();
    json[1..json.len() - 1].to_owned()
}
