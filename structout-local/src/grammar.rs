//! The grammar of one reply, in llguidance's Lark dialect.
//!
//! llguidance's own JSON Schema compiler has no place for `x-quoted`, so objects, arrays and unions are written
//! out here, and only the other leaves are handed to it.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use structout_core::model::{Failure, Format, Request};
use structout_core::schema::Schema;
use structout_core::source::Sources;
use structout_core::tree::Quoting;

use super::calls::Choices;
use super::explain::Explain;
use super::lark::literal;
use super::options::OptionKeys;
use super::quote;

/// More items than any reply has room for.
const MAX_ITEMS: u64 = 1_000_000;

/// The keys, each as `"key":`, at whose values a reply is not written token by token.
pub(super) struct Keys {
    pub(super) optional_quotes: Vec<String>,
    pub(super) options: OptionKeys,
}

pub(super) fn grammar(request: &Request, choices: &Choices) -> Result<(String, Keys), Failure> {
    let mut grammar = Grammar {
        sources: request.searchable(),
        ..Grammar::default()
    };
    let mut replies = Vec::new();
    let syntax = &choices.syntax;
    let open = literal(&syntax.open);
    if choices.may_answer {
        replies.push(match &request.format {
            Format::Schema(schema) => grammar.schema(schema)?,
            Format::Json => grammar.any_object(),
            Format::Text if choices.tools.is_empty() => grammar.define("T", "/(?s:.+)/".into()),
            Format::Text | _ => grammar.define("T", format!("/(?s:.+)/ & ~({open} /(?s:.*)/)")),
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
    let mut options = grammar.options;
    options
        .single
        .retain(|key| !grammar.other_keys.contains(key));
    options
        .lists
        .retain(|key| !grammar.other_keys.contains(key));
    let keys = Keys {
        optional_quotes: grammar.optional_quotes,
        options,
    };
    Ok((
        format!(
            "start: {}\n{}\n",
            replies.join(" | "),
            grammar.lines.join("\n")
        ),
        keys,
    ))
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
    options: OptionKeys,
    /// The keys that have some other value, anywhere in the schema.
    other_keys: HashSet<String>,
    /// The `$ref`s that lead to options.
    option_references: HashSet<String>,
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
        let root: Value =
            serde_json::from_str(schema.as_json()).explain("cannot read the schema")?;
        let mut definitions = Vec::new();
        self.references.clear();
        self.option_references.clear();
        for (name, node) in root["$defs"].as_object().into_iter().flatten() {
            let rule = format!("d{}", self.definitions);
            self.definitions += 1;
            self.references
                .insert(format!("#/$defs/{name}"), rule.clone());
            if self.is_option(node) {
                self.option_references.insert(format!("#/$defs/{name}"));
            }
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
            return rule.ok_or_else(|| {
                Failure::config(format!("the schema does not define: {reference}"))
            });
        }
        if let Some(quoting) = Quoting::ALL
            .into_iter()
            .find(|quoting| node["x-quoted-as"] == quoting.name())
        {
            return Ok(self.define("T", quote::value(node, quoting, &self.sources)));
        }
        if node["x-quoted"] == true {
            self.quotes = true;
            return Ok(self.define("T", quote::string(node)?));
        }
        let body = if let Some(branches) = node["anyOf"].as_array() {
            branches
                .iter()
                .map(|branch| self.node(branch))
                .collect::<Result<Vec<_>, _>>()?
                .join(" | ")
        } else if let Some(properties) = node["properties"].as_object() {
            let mut members = Vec::new();
            for (key, value) in properties {
                self.file_key(format!("{}:", Value::from(key.as_str())), value);
                members.push(format!(
                    r#"{} ": " {}"#,
                    literal(&Value::from(key.as_str()).to_string()),
                    self.node(value)?
                ));
            }
            format!(r#""{{" {} "}}""#, members.join(r#" ", " "#))
        } else if node["items"].is_object() {
            let count = |keyword: &str| node[keyword].as_u64().map(|count| count.min(MAX_ITEMS));
            array(
                &self.node(&node["items"])?,
                count("minItems").unwrap_or(0),
                count("maxItems"),
            )
        } else {
            return Ok(self.leaf(node.clone()));
        };
        Ok(self.define("r", body))
    }

    /// Whether it is one of some fixed texts, or null.
    fn is_option(&self, node: &Value) -> bool {
        match node["anyOf"].as_array() {
            Some(branches) => branches
                .iter()
                .all(|branch| branch["type"] == "null" || self.is_option(branch)),
            None if node["x-quoted"] == true => false,
            None => {
                node["enum"][0].is_string()
                    || node["const"].is_string()
                    || node["$ref"]
                        .as_str()
                        .is_some_and(|name| self.option_references.contains(name))
            }
        }
    }

    fn file_key(&mut self, key: String, value: &Value) {
        let branches = value["anyOf"].as_array().map_or(&[][..], Vec::as_slice);
        if branches.iter().any(|branch| branch["x-quoted"] == true) {
            self.optional_quotes.push(key.clone());
        }
        if self.is_option(value) {
            self.options.single.push(key);
        } else if branches
            .iter()
            .chain([value])
            .any(|list| self.is_option(&list["items"]))
        {
            self.options.lists.push(key);
        } else {
            self.other_keys.insert(key);
        }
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
            let mut options = json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
            // The checks refuse other control characters in free text. An option or a pattern may ask for one.
            if !["enum", "const", "pattern"]
                .iter()
                .any(|keyword| keywords.contains_key(*keyword))
            {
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
