//! The `x-rules` keyword: rules across the fields of a value, written in the Common Expression
//! Language (CEL).

mod evaluate;
mod functions;
mod value;

use std::collections::HashSet;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue};
use cel::parser::PrattParser;
use jsonschema::{Keyword, ValidationError, ValidationOptions};
use serde::Deserialize;
use serde_json::Value as Json;

use super::RULES;
use super::document::Document;
use crate::contract::SchemaError;
use crate::tree::{Style, Tree};

/// The name that stands for the value which the rule is on.
const SELF: &str = "self";
/// These limits keep the stack of the parser and the evaluator small.
const MAX_RULE_BYTES: usize = 500;
const MAX_NESTING: u16 = 24;

/// A rule as a schema has it.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with a `rule` and a `message`"
)]
struct Written {
    rule: String,
    message: Option<String>,
}

struct Rule {
    expression: IdedExpr,
    message: String,
}

struct Rules(Vec<Rule>);

impl Rules {
    fn parse(keyword: &Json) -> Result<Self, String> {
        let parse = |Written { rule, message }| {
            if rule.len() > MAX_RULE_BYTES {
                return Err(format!(
                    "a rule is over the limit of {MAX_RULE_BYTES} bytes"
                ));
            }
            // The crate's default parser overflows the stack on a few nested brackets.
            let parser = PrattParser::new().max_recursion_depth(MAX_NESTING);
            let expression = parser.parse(&rule).map_err(|errors| {
                let first = errors.errors.first().map_or("", |error| &error.msg);
                format!("`{rule}` is no CEL expression: {first}")
            })?;
            let message = message.unwrap_or_else(|| format!("must meet `{rule}`"));
            Ok(Rule {
                expression,
                message,
            })
        };
        let written = Vec::<Written>::deserialize(keyword).map_err(|error| error.to_string())?;
        written
            .into_iter()
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Returns a message for each rule that is false, or that cannot be evaluated.
    fn failures(&self, value: &Json) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter_map(move |rule| match evaluate::holds(&rule.expression, value) {
                Ok(true) => None,
                Ok(false) => Some(rule.message.clone()),
                Err(cause) => Some(format!(
                    "{} (this cannot be checked, since {cause})",
                    rule.message
                )),
            })
    }
}

impl<'i> Keyword<'i> for Rules {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        self.iter_errors(value).next().map_or(Ok(()), Err)
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        value.is_null() || self.failures(value).next().is_none()
    }

    fn iter_errors(&self, value: &'i Json) -> Box<dyn Iterator<Item = ValidationError<'i>> + 'i> {
        let failures = self.failures(value).filter(|_| !value.is_null());
        Box::new(
            failures
                .map(ValidationError::custom)
                .collect::<Vec<_>>()
                .into_iter(),
        )
    }
}

pub(super) fn with_keyword(options: ValidationOptions<'_>) -> ValidationOptions<'_> {
    options.with_keyword(RULES, |_, keyword, _| match Rules::parse(keyword) {
        Ok(rules) => Ok(Box::new(rules)),
        Err(why) => Err(ValidationError::custom(why)),
    })
}

/// Rejects the `keyword` of a `schema` if a rule cannot be parsed or has a name that is not known, which
/// would otherwise hold every answer or none.
pub(super) fn check(
    document: &Document<'_>,
    schema: &Tree,
    keyword: &Tree,
) -> Result<(), SchemaError> {
    let is_joined = |keyword| schema.get(keyword).is_some();
    if document.is_before_2019 && is_joined("$ref") {
        return Err(document.error(
            keyword,
            "this draft ignores what stands beside a `$ref`; put that in an `allOf`",
        ));
    }

    let mut names = Names::default();
    let mut pending = vec![document.root];
    while let Some(tree) = pending.pop() {
        names.fields.extend(property_names(tree));
        pending.extend(tree.parts());
    }
    let has_all_properties = is_joined("properties")
        && !["$ref", "allOf", "anyOf", "oneOf"]
            .into_iter()
            .any(is_joined);
    names.variables = if has_all_properties {
        property_names(schema).collect()
    } else {
        names.fields.iter().copied().collect()
    };
    names.variables.push(SELF);

    let rules = Rules::parse(&keyword.to_plain(Style::Verbatim))
        .map_err(|why| document.error(keyword, &why))?;
    for (rule, written) in rules.0.iter().zip(keyword.items()) {
        names
            .clone()
            .check(&rule.expression)
            .map_err(|why| document.error(written, &why))?;
    }
    Ok(())
}

fn property_names(schema: &Tree) -> impl Iterator<Item = &str> {
    let properties = schema.get("properties").map_or(&[][..], Tree::members);
    properties.iter().map(|(name, _)| &**name)
}

/// The names that a rule may use.
#[derive(Clone, Default)]
struct Names<'a> {
    variables: Vec<&'a str>,
    /// The names of all the properties in the document, which may follow a dot.
    fields: HashSet<&'a str>,
}

impl<'a> Names<'a> {
    fn check(&mut self, expression: &'a IdedExpr) -> Result<(), String> {
        match &expression.expr {
            Expr::Literal(LiteralValue::Bytes(_))
            | Expr::Map(_)
            | Expr::Struct(_)
            | Expr::Unspecified => Err("a rule cannot write bytes, a map or a message".to_owned()),
            Expr::Literal(_) => Ok(()),
            Expr::Ident(name) if self.variables.contains(&&**name) => Ok(()),
            Expr::Ident(name) => Err(format!(
                "`{name}` is not a property of the value that the rule is on"
            )),
            Expr::Select(select) if self.fields.contains(&*select.field) => {
                self.check(&select.operand)
            }
            Expr::Select(select) => Err(format!(
                "`{}` is not a property in this schema",
                select.field
            )),
            Expr::List(list) => list.elements.iter().try_for_each(|item| self.check(item)),
            Expr::Call(call) => {
                let mut arguments = call.target.as_deref().into_iter().chain(&call.args);
                functions::check(&call.func_name, arguments.clone().count())?;
                arguments.try_for_each(|argument| self.check(argument))
            }
            Expr::Comprehension(each) => {
                self.check(&each.iter_range)?;
                let outer = self.variables.len();
                self.variables.extend([&*each.iter_var, &*each.accu_var]);
                self.check(&each.loop_step)?;
                self.variables.truncate(outer);
                Ok(())
            }
        }
    }
}
