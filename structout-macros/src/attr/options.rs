//! Reads the `#[llm(..)]` options and the doc comments of a type, a variant and a field.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, LitStr, Path, Result, Token, Type};

use super::constraint::{self, Constraint};
use super::example::{literal_text, read_example};
use super::schemars::Schemars;
use super::{Docs, Item, derives, items, parts, split, validate};
use crate::sink::Sink;

/// A user's validation function, from `rule = ..`.
pub struct Rule {
    pub path: Path,
    /// A sentence that tells the model about the rule.
    description: Option<Expr>,
}

/// The options that a type and a field have in common.
#[derive(Default)]
pub struct ValueAttrs {
    /// The description that the model is shown, including rules' descriptions and examples.
    pub docs: Docs,
    /// The JSON of each `example = ..`.
    pub examples: Vec<String>,
    pub constraints: Vec<Constraint>,
    pub rules: Vec<Rule>,
    /// The type from `wire = ..`, which the model writes in place of this one.
    pub wire: Option<Type>,
    /// True if the model has to give a value where serde has a default.
    pub is_required: bool,
}

/// The options on a type.
#[derive(Default)]
pub struct TypeAttrs {
    pub value: ValueAttrs,
    /// The path from `crate = ..`.
    pub runtime: Option<Path>,
    /// The text from `name = ..`, which providers are given in place of the type's name.
    pub tool_name: Option<LitStr>,
    /// The text from `description = ..`, which describes the type as a tool. Unlike the schema's
    /// description, it lacks the rules' descriptions.
    pub tool_description: Option<Expr>,
    pub partial: Option<Partial>,
    /// True if schemars' attribute, as against serde's, has `deny_unknown_fields`.
    pub denies_unknown_fields: bool,
}

/// The `partial` option, which asks for a type that shows a value while it is streamed.
pub struct Partial {
    pub span: Span,
    /// The traits to derive for that type.
    pub derives: Vec<Path>,
}

/// The options on a variant.
pub struct VariantAttrs {
    pub docs: Docs,
    pub is_skipped: bool,
}

/// The options on a field.
#[derive(Default)]
pub struct FieldAttrs {
    pub value: ValueAttrs,
    pub skip: Option<Skip>,
    /// The error codes, such as "range", of the `#[validate(..)]` items that were copied into the
    /// constraints. The runtime skips `validator`'s own errors for them, to avoid duplicates.
    pub validator_codes: Vec<String>,
}

/// The `skip` option, which keeps a field from the model.
pub struct Skip {
    /// The function from `skip = ..`, which gives the field's value in place of its default.
    pub function: Option<Path>,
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
        description = Some(option.string_expr()?);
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

/// Returns true for a type that says little of a value. schemars is told `with = "String"` for any
/// type that it does not know, and this library may know it better.
fn is_vague(ty: &Type) -> bool {
    let text = ty.to_token_stream().to_string();
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.all(|word| {
        matches!(
            word,
            "" | "String" | "Option" | "Vec" | "serde_json" | "Value"
        )
    })
}

impl ValueAttrs {
    const NAMES: [&str; 5] = ["description", "example", "rule", "wire", "required"];

    /// Starts from the doc comment and from what schemars is told.
    fn new(attrs: &[Attribute], schemars: Schemars) -> Self {
        Self {
            docs: (schemars.description).map_or_else(|| Docs::of_comment(attrs), Docs::of_text),
            examples: schemars.examples.iter().filter_map(literal_text).collect(),
            constraints: schemars.constraints,
            rules: Vec::new(),
            wire: schemars.with.filter(|ty| !is_vague(ty)),
            is_required: schemars.is_required,
        }
    }

    /// Reads one option. `others` are the names that the caller knows, for an error's suggestion.
    fn read_option(&mut self, item: &Item, others: &[&str], sink: &mut Sink) -> Result<()> {
        match item.name.to_string().as_str() {
            "description" => self.docs = Docs::of_text(item.string_expr()?),
            "example" => self.examples.push(read_example(item)?),
            "rule" => self.rules.push(read_rule(item, sink)?),
            "wire" => self.wire = Some(item.value("String")?),
            "required" => self.is_required = item.flag().map(|()| true)?,
            _ => {
                let known = || [&constraint::NAMES[..], &Self::NAMES, others].concat();
                let read = constraint::read(item, sink).ok_or_else(|| item.unknown(&known()))?;
                self.constraints.push(read?);
            }
        }
        Ok(())
    }

    /// Adds the rules' descriptions and the examples to the description.
    fn complete_docs(&mut self) {
        for rule in &self.rules {
            if let Some(description) = &rule.description {
                self.docs.push(description.clone());
            }
        }
        if !self.examples.is_empty() {
            let examples = self.examples.join(", ");
            self.docs.push_str(&format!("Example: {examples}"));
        }
    }
}

impl TypeAttrs {
    /// Reads a type's doc comment and its options.
    pub fn read(attrs: &[Attribute], sink: &mut Sink) -> Self {
        let schemars = Schemars::read(attrs, sink);
        let mut this = Self {
            denies_unknown_fields: schemars.denies_unknown_fields,
            value: ValueAttrs::new(attrs, schemars),
            ..Self::default()
        };
        for item in items(attrs, "llm", sink) {
            if item.name == "description" {
                this.tool_description = item.string_expr().ok();
            }
            let result = match item.name.to_string().as_str() {
                "crate" => item.path().map(|path| this.runtime = Some(path)),
                "name" => item.text().map(|name| this.tool_name = Some(name)),
                "partial" => read_partial(&item, attrs).map(|partial| this.partial = Some(partial)),
                _ => (this.value).read_option(&item, &["name", "partial", "crate"], sink),
            };
            sink.ok(result);
        }

        this.value.complete_docs();
        this
    }
}

impl VariantAttrs {
    /// Reads a variant's doc comment and its options.
    pub fn read(attrs: &[Attribute], sink: &mut Sink) -> Self {
        let schemars = Schemars::read(attrs, sink);
        let mut this = Self {
            is_skipped: schemars.is_skipped,
            docs: ValueAttrs::new(attrs, schemars).docs,
        };
        for item in items(attrs, "llm", sink) {
            let result = match item.name.to_string().as_str() {
                "description" => (item.string_expr()).map(|text| this.docs = Docs::of_text(text)),
                "skip" => item.flag().map(|()| this.is_skipped = true),
                _ => Err(item.unknown(&["description", "skip"])),
            };
            sink.ok(result);
        }
        this
    }
}

impl FieldAttrs {
    /// Reads a field's doc comment, its options and its `#[validate(..)]` constraints.
    pub fn read(attrs: &[Attribute], sink: &mut Sink) -> Self {
        let schemars = Schemars::read(attrs, sink);
        let mut this = Self {
            skip: schemars.is_skipped.then_some(Skip { function: None }),
            value: ValueAttrs::new(attrs, schemars),
            validator_codes: Vec::new(),
        };

        let items = items(attrs, "llm", sink);
        let is_skipped = this.skip.is_some() || items.iter().any(|item| item.name == "skip");
        for item in items {
            let result = if item.name == "skip" {
                read_skip(&item).map(|skip| this.skip = Some(skip))
            } else if is_skipped {
                let message = "the model never writes a skipped field; remove this option";
                Err(Error::new(item.name.span(), message))
            } else {
                this.value.read_option(&item, &["skip"], sink)
            };
            sink.ok(result);
        }

        for (code, constraint) in validate::constraints(attrs) {
            // With `wire`, the constraint checks the wire value and `validator` checks the
            // converted one. They can disagree, so both errors are kept.
            if this.value.wire.is_none() {
                this.validator_codes.push(code);
            }
            this.value.constraints.push(constraint);
        }

        this.value.complete_docs();
        this
    }
}

/// Reads `skip`, or `skip = path`.
fn read_skip(item: &Item) -> Result<Skip> {
    let function = match item.flag() {
        Ok(()) => None,
        Err(_) => Some(item.path()?),
    };
    Ok(Skip { function })
}
