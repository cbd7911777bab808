//! Compiles JSON Schemas to Lark rules.
//!
//! llguidance's own JSON Schema compiler does not know `x-quoted`, our keyword for a value that
//! must be copied from the request's texts. So objects, arrays and unions are compiled here, and
//! only the leaves that are not quoted are handed to it.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};
use structout_core::model::{Failure, Request};
use structout_core::schema::Schema;
use structout_core::source::Sources;
use structout_core::tree::Quoting;

use super::keys::{BacktrackKeys, key_text};
use super::lark::{json_array, literal};
use super::{Grammar, quote};
use crate::error::OrFailure;

/// The cap on `minItems` and `maxItems`, which is more items than any reply can hold.
const MAX_ITEMS: u64 = 1_000_000;

/// Collects the rules of a grammar. A method that compiles something returns the name of its rule.
#[derive(Default)]
pub(super) struct GrammarBuilder {
    /// The definitions of the rules and terminals so far.
    lines: Vec<String>,
    /// The name of each body that has been defined, so that equal parts of a schema share one rule.
    names_by_body: HashMap<String, String>,
    /// The rule for each `$ref` of the schema that is being compiled.
    rules_by_ref: HashMap<String, String>,
    /// The `$ref`s that lead to enums, in the schema that is being compiled.
    enum_refs: HashSet<String>,
    /// The number of `$defs` entries in all schemas so far, which makes their rules' names unique.
    definition_count: usize,
    /// The texts that quoted numbers, dates, times and identifiers must come from.
    sources: Sources,
    /// True if some rule refers to the `QUOTE` terminal.
    uses_quote: bool,
    /// The keys of the optional quotes and the enums so far, for the generator.
    backtrack_keys: BacktrackKeys,
    /// The keys whose value is neither an option nor a list of options. [`Self::finish`] removes
    /// these from the keys of enums, in case two objects have fields of the same name.
    non_option_keys: HashSet<String>,
}

impl GrammarBuilder {
    pub(super) fn new(request: &Request) -> Self {
        Self {
            sources: request.searchable_sources(),
            ..Self::default()
        }
    }

    /// Returns the grammar that accepts any one of `alternatives`.
    pub(super) fn finish(mut self, alternatives: &[String], request: &Request) -> Grammar {
        if self.uses_quote {
            let terminal = quote::define_quote_terminal(&request.sources(), &self.sources);
            self.lines.push(terminal);
        }
        let start = alternatives.join(" | ");
        let rules = self.lines.join("\n");

        // The generator knows a key only by its name, so a key that is an enum in one object and
        // not in another gets no option search.
        let mut keys = self.backtrack_keys;
        let is_unambiguous = |key: &String| !self.non_option_keys.contains(key);
        keys.options.retain(is_unambiguous);
        keys.option_lists.retain(is_unambiguous);

        Grammar {
            lark: format!("start: {start}\n{rules}\n"),
            backtrack_keys: keys,
        }
    }

    fn rule(&mut self, body: String) -> String {
        self.define("r", body)
    }

    pub(super) fn terminal(&mut self, body: String) -> String {
        self.define("T", body)
    }

    /// Defines `body` unless it is defined already, and returns its name. In Lark, a name in lower
    /// case is a rule and one in upper case is a terminal.
    fn define(&mut self, prefix: &str, body: String) -> String {
        let lines = &mut self.lines;
        let name = self.names_by_body.entry(body).or_insert_with_key(|body| {
            let name = format!("{prefix}{}", lines.len());
            lines.push(format!("{name}: {body}"));
            name
        });
        name.clone()
    }

    /// Compiles a whole schema, with its `$defs`.
    pub(super) fn schema(&mut self, schema: &Schema) -> Result<String, Failure> {
        // Fields keep their order because llguidance turns on serde_json's `preserve_order`.
        let root: Value =
            serde_json::from_str(schema.as_json()).or_config("cannot read the schema")?;
        self.rules_by_ref.clear();
        self.enum_refs.clear();

        // Definitions can refer to each other, so all are named before any is compiled.
        let mut definitions = Vec::new();
        for (name, node) in root["$defs"].as_object().into_iter().flatten() {
            let reference = format!("#/$defs/{name}");
            let rule = format!("d{}", self.definition_count);
            self.definition_count += 1;
            if self.is_enum(node) {
                self.enum_refs.insert(reference.clone());
            }
            self.rules_by_ref.insert(reference, rule.clone());
            definitions.push((rule, node));
        }

        for (rule, node) in definitions {
            let body = self.node(node)?;
            self.lines.push(format!("{rule}: {body}"));
        }
        self.node(&root)
    }

    /// Compiles one node of a schema.
    fn node(&mut self, node: &Value) -> Result<String, Failure> {
        if let Some(reference) = node["$ref"].as_str() {
            let rule = self.rules_by_ref.get(reference).cloned();
            return rule.ok_or_else(|| {
                Failure::config(format!("the schema does not define: {reference}"))
            });
        }

        // `x-quoted-as` marks a quoted number, date or time, which a source may write differently.
        if let Some(quoting) = Quoting::ALL
            .into_iter()
            .find(|quoting| node["x-quoted-as"] == quoting.name())
        {
            return Ok(self.terminal(quote::stated_value(node, quoting, &self.sources)));
        }
        if is_quoted(node) {
            self.uses_quote = true;
            return Ok(self.terminal(quote::quoted_string(node)?));
        }

        if let Some(branches) = node["anyOf"].as_array() {
            self.any_of(branches)
        } else if let Some(properties) = node["properties"].as_object() {
            self.object(properties)
        } else if node["items"].is_object() {
            self.array(node)
        } else {
            Ok(self.leaf(node.clone()))
        }
    }

    fn any_of(&mut self, branches: &[Value]) -> Result<String, Failure> {
        let mut rules = Vec::new();
        for branch in branches {
            rules.push(self.node(branch)?);
        }
        Ok(self.rule(rules.join(" | ")))
    }

    /// Compiles an object that has all of `properties`, in their order.
    fn object(&mut self, properties: &Map<String, Value>) -> Result<String, Failure> {
        let mut members = Vec::new();
        for (name, value) in properties {
            self.classify_key(key_text(name), value);
            let key = literal(&Value::from(name.as_str()).to_string());
            members.push(format!(r#"{key} ": " {}"#, self.node(value)?));
        }
        Ok(self.rule(format!(r#""{{" {} "}}""#, members.join(r#" ", " "#))))
    }

    fn array(&mut self, node: &Value) -> Result<String, Failure> {
        let count = |keyword: &str| node[keyword].as_u64().map(|count| count.min(MAX_ITEMS));
        let item = self.node(&node["items"])?;
        let min = count("minItems").unwrap_or(0);
        Ok(self.rule(json_array(&item, min, count("maxItems"))))
    }

    /// Hands a node to llguidance's JSON Schema compiler.
    ///
    /// Only one way to space JSON is allowed, so everything between two values is forced and costs
    /// no decoding step of its own.
    fn leaf(&mut self, mut node: Value) -> String {
        if let Some(keywords) = node.as_object_mut() {
            keywords.remove("description");
            let mut settings = json!({
                "whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ",
            });

            // Validation rejects control characters in free text, except line breaks and tabs. An
            // option or a pattern may ask for other control characters, so only free text is
            // limited.
            let is_free_text = !["enum", "const", "pattern"]
                .iter()
                .any(|keyword| keywords.contains_key(*keyword));
            if is_free_text {
                settings["json_allowed_escapes"] = r#"nt"\"#.into();
            }
            keywords.insert("x-guidance".into(), settings);
        }
        self.rule(format!("%json {node}"))
    }

    /// Compiles the rule for any JSON object, on one line or on many. Its white space is bounded,
    /// because a small model can go on writing white space for ever.
    pub(super) fn any_object(&mut self) -> String {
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

    /// Records whether the generator may backtrack at `key`, whose value has the schema `value`.
    fn classify_key(&mut self, key: String, value: &Value) {
        let branches = value["anyOf"].as_array().map_or(&[][..], Vec::as_slice);
        if branches.iter().any(is_quoted) {
            self.backtrack_keys.optional_quotes.push(key.clone());
        }

        let is_enum_list = |node: &Value| self.is_enum(&node["items"]);
        if self.is_enum(value) {
            self.backtrack_keys.options.push(key);
        } else if branches.iter().any(is_enum_list) || is_enum_list(value) {
            self.backtrack_keys.option_lists.push(key);
        } else {
            self.non_option_keys.insert(key);
        }
    }

    /// Returns true if `node` allows only some fixed strings, and perhaps null.
    fn is_enum(&self, node: &Value) -> bool {
        if let Some(branches) = node["anyOf"].as_array() {
            return branches
                .iter()
                .all(|branch| branch["type"] == "null" || self.is_enum(branch));
        }
        if is_quoted(node) {
            return false;
        }

        let refers_to_enum = node["$ref"]
            .as_str()
            .is_some_and(|reference| self.enum_refs.contains(reference));
        node["enum"][0].is_string() || node["const"].is_string() || refers_to_enum
    }
}

/// Returns true if `node` is a value that must come from the request's texts.
fn is_quoted(node: &Value) -> bool {
    node["x-quoted"] == true
}
