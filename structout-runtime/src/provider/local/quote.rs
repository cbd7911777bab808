//! The part of a grammar that holds a `quoted` field to the sources, as `check::quote` defines it.
//!
//! The terminals here match a string as it is written between JSON's quotation marks, escapes included.

use std::borrow::Cow;

use regex_syntax::hir::{Hir, HirKind, Look};
use serde_json::{Value, json};

use super::explain::Explain;
use super::lark::literal;
use crate::model::Failure;

/// Stands between two sources. JSON allows no raw line break, and so no quote spans it.
const GAP: &str = "\n";
/// Not empty, with no space at either end, and within one source.
const TIDY: &str = r"/[^ \n]([^\n]*[^ \n])?/";
const CHARACTER: &str = r"([^\\]|\\[^u]|\\u[0-9a-f]{4})";
const EMAIL: &str =
    r"/[A-Za-z0-9_%+'-]+(\.[A-Za-z0-9_%+'-]+)*@([A-Za-z0-9]+(-+[A-Za-z0-9]+)*\.)+[A-Za-z]{2,}/";

/// Defines `QUOTE` as any stretch of chunks. A run of ASCII letters and digits is one chunk, so no quote splits
/// one. llguidance builds a suffix automaton from them, whose size is linear in the sources.
pub(super) fn definition(sources: &[Cow<'_, str>]) -> String {
    let mut chunks = Vec::new();
    for source in sources {
        for word in source.split_whitespace() {
            let mut rest = word;
            while let Some(first) = rest.chars().next() {
                let run = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
                let (chunk, after) = rest.split_at(run.max(first.len_utf8()));
                chunks.push(escaped(chunk));
                rest = after;
            }
            chunks.push(" ".to_owned());
        }
        chunks.push(GAP.to_owned());
    }
    format!("SOURCES: %regex {}\nQUOTE: SOURCES & {TIDY}", json!({"substring_chunks": chunks}))
}

/// The terminal for a quoted string that also meets the other keywords of `node`.
pub(super) fn string(node: &Value) -> Result<String, Failure> {
    let mut demands = vec!["QUOTE".to_owned()];
    if let Some(options) = node["enum"].as_array() {
        let options: Vec<_> =
            options.iter().filter_map(Value::as_str).map(|option| literal(&escaped(option))).collect();
        demands.push(format!("({})", options.join(" | ")));
    }
    let [min, max] =
        ["minLength", "maxLength"].map(|keyword| node[keyword].as_u64().map(|length| length.min(1 << 30)));
    if min.is_some() || max.is_some() {
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        demands.push(format!("/{CHARACTER}{{{},{max}}}/", min.unwrap_or(0)));
    }
    if let Some(pattern) = node["pattern"].as_str() {
        let pattern = regex_syntax::parse(pattern).explain("cannot read a quoted field's pattern")?;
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
        HirKind::Alternation(branches) => branches.iter().map(search).collect::<Vec<_>>().join(" | "),
        _ => {
            let padding = |anchored: bool| if anchored { "" } else { "(?s:.*)" };
            let before = padding(pattern.properties().look_set_prefix().contains(Look::Start));
            let after = padding(pattern.properties().look_set_suffix().contains(Look::End));
            format!("/{before}{}{after}/", llguidance::regex_to_lark(&pattern.to_string(), ""))
        }
    }
}

/// `text` as JSON writes it, without the quotation marks around it.
fn escaped(text: &str) -> String {
    let json = Value::from(text).to_string();
    json[1..json.len() - 1].to_owned()
}
