//! The grammar of one reply, in llguidance's Lark dialect.
//!
//! llguidance's own JSON Schema compiler has no place for `x-quoted`, so objects, arrays and unions are written
//! out here, and only the other leaves are handed to it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::calls::Choices;
use super::explain::Explain;
use super::lark::literal;
use super::quote;
use crate::model::{Failure, Format, Request};
use crate::schema::Schema;
use crate::source::Sources;
use crate::tree::Quoting;

/// More items than any reply has room for.
const MAX_ITEMS: u64 = 1_000_000;

/// The grammar's text, and each `"key":` that an optional quote follows.
pub(super) fn grammar(request: &Request, choices: &Choices) -> Result<(String, Vec<String>), Failure> {
    let mut grammar = Grammar { sources: request.searchable(), ..Grammar::default() };
    let mut replies = Vec::new();
    let syntax = &choices.syntax;
    let open = literal(&syntax.open);
    if choices.may_answer {
        replies.push(match &request.format {
            Format::Schema(schema) => grammar.schema(schema)?,
            Format::Json => grammar.any_object(),
            Format::Text if choices.tools.is_empty() => grammar.define("T", "/(?s:.+)/".into()),
            Format::Text => grammar.define("T", format!("/(?s:.+)/ & ~({open} /(?s:.*)/)")),
        });
    }
    for tool in &choices.tools {
        let name = literal(&format!("{}{}", tool.name(), syntax.middle));
        replies.push(format!(
            "{open} {name} {} {}",
            grammar.schema(tool.parameters())?,
            literal(&syntax.close)
        ));
    }
    if grammar.quotes {
        grammar.lines.push(quote::definition(&request.sources()));
    }
    Ok((format!("start: {}\n{}\n", replies.join(" | "), grammar.lines.join("\n")), grammar.optional_quotes))
}

#[derive(Default)]
struct Grammar {
    lines: Vec<String>,
    /// The name of each body so far. Equal parts of a schema share one.
    names: HashMap<String, String>,
    /// The rule for each `$ref` of the schema being written.
    references: HashMap<String, String>,
    definitions: usize,
    sources: Sources,
    quotes: bool,
    optional_quotes: Vec<String>,
}

impl Grammar {
    /// Names `body`: as a rule with the prefix `r`, or as a terminal with `T`.
    fn define(&mut self, prefix: &str, body: String) -> String {
        let lines = &mut self.lines;
        let name = self.names.entry(body).or_insert_with_key(|body| {
            let name = format!("{prefix}{}", lines.len());
            lines.push(format!("{name}: {body}"));
            name
        });
        name.clone()
    }

    fn schema(&mut self, schema: &Schema) -> Result<String, Failure> {
        // Fields keep their order because llguidance turns on serde_json's `preserve_order`.
        let root: Value = serde_json::from_str(schema.as_json()).explain("cannot read the schema")?;
        let mut definitions = Vec::new();
        self.references.clear();
        for (name, node) in root["$defs"].as_object().into_iter().flatten() {
            let rule = format!("d{}", self.definitions);
            self.definitions += 1;
            self.references.insert(format!("#/$defs/{name}"), rule.clone());
            definitions.push((rule, node));
        }
        for (rule, node) in definitions {
            let body = self.node(node)?;
            self.lines.push(format!("{rule}: {body}"));
        }
        self.node(&root)
    }

    fn node(&mut self, node: &Value) -> Result<String, Failure> {
        if let Some(reference) = node["$ref"].as_str() {
            let rule = self.references.get(reference).cloned();
            return rule.ok_or_else(|| Failure::config(format!("the schema does not define: {reference}")));
        }
        if let Some(quoting) = Quoting::ALL.into_iter().find(|quoting| node["x-quoted-as"] == quoting.name())
        {
            return Ok(self.define("T", quote::value(node, quoting, &self.sources)));
        }
        if node["x-quoted"] == true {
            self.quotes = true;
            return Ok(self.define("T", quote::string(node)?));
        }
        let body = if let Some(branches) = node["anyOf"].as_array() {
            branches.iter().map(|branch| self.node(branch)).collect::<Result<Vec<_>, _>>()?.join(" | ")
        } else if let Some(properties) = node["properties"].as_object() {
            let mut members = Vec::new();
            for (key, value) in properties {
                if value["anyOf"]
                    .as_array()
                    .is_some_and(|branches| branches.iter().any(|branch| branch["x-quoted"] == true))
                {
                    self.optional_quotes.push(format!("{}:", Value::from(key.as_str())));
                }
                members.push(format!(
                    r#"{} ": " {}"#,
                    literal(&Value::from(key.as_str()).to_string()),
                    self.node(value)?
                ));
            }
            format!(r#""{{" {} "}}""#, members.join(r#" ", " "#))
        } else if node["items"].is_object() {
            let count = |keyword: &str| node[keyword].as_u64().map(|count| count.min(MAX_ITEMS));
            array(&self.node(&node["items"])?, count("minItems").unwrap_or(0), count("maxItems"))
        } else {
            return Ok(self.leaf(node.clone()));
        };
        Ok(self.define("r", body))
    }

    /// JSON on one line or on many. Its white space is bounded, because a small model can write nothing else for ever.
    fn any_object(&mut self) -> String {
        let string = self.leaf(json!({"type": "string"}));
        let scalar = self.leaf(json!({"type": ["number", "boolean", "null"]}));
        self.lines.push(format!(
            r#"GAP: / |\n[ \t]{{0,64}}/
object: "{{" GAP? (member ("," GAP? member)* GAP?)? "}}"
member: {string} ":" GAP? value
value: object | "[" GAP? (value ("," GAP? value)* GAP?)? "]" | {string} | {scalar}"#
        ));
        "object".into()
    }

    /// With one way to space JSON, everything between two values is forced and costs no step of its own.
    fn leaf(&mut self, mut node: Value) -> String {
        if let Some(keywords) = node.as_object_mut() {
            keywords.remove("description");
            let mut options =
                json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
            // The checks refuse other control characters in free text. An option or a pattern may ask for one.
            if !["enum", "const", "pattern"].iter().any(|keyword| keywords.contains_key(*keyword)) {
                options["json_allowed_escapes"] = r#"nt"\"#.into();
            }
            keywords.insert("x-guidance".into(), options);
        }
        self.define("r", format!("%json {node}"))
    }
}

fn array(item: &str, min: u64, max: Option<u64>) -> String {
    let more = min.saturating_sub(1);
    let items = match max {
        Some(0) => return r#""[" "]""#.into(),
        Some(1) => item.to_owned(),
        Some(max) => format!(r#"{item} (", " {item}){{{more},{}}}"#, max - 1),
        None => format!(r#"{item} (", " {item}){{{more},}}"#),
    };
    format!(r#""[" ({items}){} "]""#, if min == 0 { "?" } else { "" })
}
