//! Reads the `#[llm(..)]` options and the doc comments of a type, a variant and a field.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, Lit, LitStr, Meta, Path, Result, Token, Type, UnOp};

use super::constraint::{self, Constraint};
use super::{Item, derives, items, parts, split, validate};
use crate::sink::Sink;

/// A user's validation function, from `rule = ..`.
pub struct Rule {
    pub path: Path,
    /// A sentence that tells the model about the rule.
    description: Option<String>,
}

/// The options on a type.
#[derive(Default)]
pub struct TypeAttrs {
    /// The path from `crate = ..`.
    pub runtime: Option<Path>,
    /// The text from `name = ..`, which providers are given in place of the type's name.
    pub tool_name: Option<LitStr>,
    /// The text from `description = ..`, which describes the type as a tool. Unlike `docs`, it
    /// lacks the rules' descriptions.
    pub tool_description: Option<String>,
    /// The schema's description: `description = ..` or else the doc comment, followed by the rules'
    /// descriptions.
    pub docs: String,
    pub rules: Vec<Rule>,
    pub partial: Option<Partial>,
}

/// The `partial` option, which asks for a struct that shows a value while it is streamed.
pub struct Partial {
    pub span: Span,
    /// The traits to derive for that struct.
    pub derives: Vec<Path>,
}

/// The options on a field.
#[derive(Default)]
pub struct FieldAttrs {
    /// The description that the model is shown, including rules' descriptions and examples.
    pub docs: String,
    pub constraints: Vec<Constraint>,
    pub rules: Vec<Rule>,
    /// The type from `wire = ..`, which the model writes in place of the field's own.
    pub wire: Option<Type>,
    /// The error codes, such as "range", of the `#[validate(..)]` items that were copied into
    /// `constraints`. The runtime skips `validator`'s own errors for them, to avoid duplicates.
    pub validator_codes: Vec<&'static str>,
}

/// Returns the doc comment without its code blocks, which are written for Rust readers.
fn doc_comment(attrs: &[Attribute]) -> String {
    let texts = attrs.iter().filter_map(|attr| match &attr.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => {
            syn::parse2::<LitStr>(doc.value.to_token_stream()).ok()
        }
        _ => None,
    });
    let text = texts
        .map(|text| text.value())
        .collect::<Vec<_>>()
        .join("\n");

    let mut fenced = false;
    let mut prose = Vec::new();
    for line in text.lines().map(str::trim) {
        if line.starts_with("```") {
            fenced = !fenced;
        } else if !fenced {
            prose.push(line);
        }
    }
    prose.join("\n").trim().to_owned()
}

/// Returns a variant's `description`, or else its doc comment.
pub fn variant_docs(attrs: &[Attribute], sink: &mut Sink) -> String {
    let mut docs = doc_comment(attrs);
    for item in items(attrs, "llm", sink) {
        let text = if item.name == "description" {
            item.text()
        } else {
            Err(item.unknown(&["description"]))
        };
        if let Some(text) = sink.ok(text) {
            docs = text.value();
        }
    }
    docs
}

/// Joins `docs`, the rules' descriptions and `examples`, each on a line of its own.
fn full_description(docs: String, rules: &[Rule], examples: Option<String>) -> String {
    let lines = [docs]
        .into_iter()
        .chain(rules.iter().filter_map(|rule| rule.description.clone()))
        .chain(examples);
    lines
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Reads `rule = path`, or `rule(path, description = "..")`.
fn read_rule(item: &Item, sink: &mut Sink) -> Result<Rule> {
    let Some(list) = item.list.clone() else {
        return item.path().map(|path| Rule {
            path,
            description: None,
        });
    };

    let mut parts = parts(list).into_iter().map(TokenStream::from_iter);
    let path = parts
        .next()
        .and_then(|path| syn::parse2(path).ok())
        .ok_or_else(|| item.usage("(path::to::function, description = \"..\")"))?;
    let mut description = None;
    for option in parts.flat_map(|part| split(part, sink)) {
        if option.name != "description" {
            return Err(option.unknown(&["description"]));
        }
        description = Some(option.text()?.value());
    }
    Ok(Rule { path, description })
}

/// Reads `partial(Trait, ..)`. A bare `partial` takes those of `Debug`, `Clone` and `PartialEq`
/// that the macro can see derived on the type.
fn read_partial(item: &Item, attrs: &[Attribute]) -> Result<Partial> {
    let derives = match (&item.list, &item.value) {
        (Some(list), _) => Punctuated::<Path, Token![,]>::parse_terminated
            .parse2(list.clone())?
            .into_iter()
            .collect(),
        (_, Some(_)) => {
            let message = "write `partial` or `partial(Debug, Clone)`";
            return Err(Error::new(item.name.span(), message));
        }
        _ => {
            let is_common = |path: &Path| {
                ["Debug", "Clone", "PartialEq"]
                    .iter()
                    .any(|name| path.is_ident(name))
            };
            derives(attrs).into_iter().filter(is_common).collect()
        }
    };
    Ok(Partial {
        span: item.name.span(),
        derives,
    })
}

/// Reads `example = ..`, as the text that the description shows.
fn read_example(item: &Item) -> Result<String> {
    let expr: Expr = item.value("\"A-102\"")?;
    literal_text(&expr)
        .ok_or_else(|| Error::new_spanned(expr, "an example is a literal, or a list of literals"))
}

/// Writes a literal or an array of literals in JSON's style, or returns `None` for any other
/// expression.
fn literal_text(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Str(text) => Some(json_string(&text.value())),
            Lit::Char(c) => Some(json_string(&c.value().to_string())),
            Lit::Int(int) => Some(int.base10_digits().to_owned()),
            Lit::Float(float) => Some(float.base10_digits().to_owned()),
            Lit::Bool(flag) => Some(flag.value.to_string()),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            let is_number = |text: &String| text.starts_with(|first: char| first.is_ascii_digit());
            let number = literal_text(&unary.expr).filter(is_number)?;
            Some(format!("-{number}"))
        }
        Expr::Group(group) => literal_text(&group.expr),
        Expr::Array(array) => array
            .elems
            .iter()
            .map(literal_text)
            .collect::<Option<Vec<_>>>()
            .map(|items| format!("[{}]", items.join(", "))),
        _ => None,
    }
}

/// Writes a JSON string. Rust's `{:?}` would not do, since it escapes the combining marks of
/// scripts such as Hindi and Thai.
fn json_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

impl TypeAttrs {
    /// Reads a type's doc comment and its `#[llm(..)]` options.
    pub fn read(attrs: &[Attribute], sink: &mut Sink) -> Self {
        let mut this = Self {
            docs: doc_comment(attrs),
            ..Self::default()
        };
        for item in items(attrs, "llm", sink) {
            let result = match item.name.to_string().as_str() {
                "crate" => item.path().map(|path| this.runtime = Some(path)),
                "name" => item.text().map(|name| this.tool_name = Some(name)),
                "description" => item
                    .text()
                    .map(|text| this.tool_description = Some(text.value())),
                "rule" => read_rule(&item, sink).map(|rule| this.rules.push(rule)),
                "partial" => read_partial(&item, attrs).map(|partial| this.partial = Some(partial)),
                name if constraint::NAMES.contains(&name) => Err(Error::new(
                    item.name.span(),
                    format!("`{name}` goes on a field, not on the type"),
                )),
                _ => Err(item.unknown(&["name", "description", "rule", "partial", "crate"])),
            };
            sink.ok(result);
        }

        this.docs = full_description(
            this.tool_description.clone().unwrap_or(this.docs),
            &this.rules,
            None,
        );
        this
    }
}

impl FieldAttrs {
    /// Reads a field's doc comment, its `#[llm(..)]` options and its `#[validate(..)]` constraints.
    pub fn read(attrs: &[Attribute], sink: &mut Sink) -> Self {
        let mut this = Self {
            docs: doc_comment(attrs),
            ..Self::default()
        };
        let mut examples = Vec::new();
        for item in items(attrs, "llm", sink) {
            let result = match item.name.to_string().as_str() {
                "description" => item.text().map(|text| this.docs = text.value()),
                "example" => read_example(&item).map(|example| examples.push(example)),
                "rule" => read_rule(&item, sink).map(|rule| this.rules.push(rule)),
                "wire" => item.value("String").map(|wire| this.wire = Some(wire)),
                _ => match constraint::read(&item, sink) {
                    Some(read) => read.map(|constraint| this.constraints.push(constraint)),
                    None => {
                        let options = ["description", "example", "rule", "wire"];
                        Err(item.unknown(&[&constraint::NAMES[..], &options].concat()))
                    }
                },
            };
            sink.ok(result);
        }

        for (code, constraint) in validate::constraints(attrs) {
            // With `wire`, the constraint checks the wire value and `validator` checks the
            // converted one. They can disagree, so both errors are kept.
            if this.wire.is_none() {
                this.validator_codes.push(code);
            }
            this.constraints.push(constraint);
        }

        let examples = (!examples.is_empty()).then(|| format!("Example: {}", examples.join(", ")));
        this.docs = full_description(this.docs, &this.rules, examples);
        this
    }
}
