//! States a node's constraints: as keywords where the dialect accepts them, and otherwise as
//! sentences for the description.
//!
//! A node is one position in a type's JSON. An outline is the compact notation for prompts, which
//! has no keywords.

use super::dialect::{Dialect, MAX_SAFE_INTEGER};
use crate::contract::{Form, Node};
use crate::json::{Json, Members};
use crate::shape::{Constraint, Num, TextForm};
use crate::tree::Quoting;

/// The sentences that the library itself adds to descriptions. There are two sets: [`WORDING`], and
/// the one in `frozen.rs`, which never changes because stored hashes are made of it.
pub(super) struct Wording {
    /// Gives the words after "Must" for a constraint, with lengths in the given unit.
    pub(super) requirement: fn(&Constraint, &str) -> Option<String>,
    /// Gives the words after "Must" for a choice among strings.
    pub(super) one_of: fn(&[&str]) -> String,
    /// Gives the sentence that says how to write a kind of string, such as a date.
    pub(super) note: fn(&TextForm) -> &str,
    /// The words after "Must" for `quoted` on a number, a date or a time.
    pub(super) stated: &'static str,
    /// The words after "Must" for a `NonZero` integer.
    pub(super) not_zero: &'static str,
    /// The words after "Must" for a map that is written as a list of entries.
    pub(super) distinct_keys: &'static str,
    /// The sentence for free-form JSON that is written in a string.
    pub(super) any_json: &'static str,
    /// Gives the sentence for a field that has a serde default.
    pub(super) null_is_default: fn(&Node) -> String,
}

/// The wording that models are shown.
pub(super) const WORDING: Wording = Wording {
    requirement: Constraint::requirement,
    one_of: Constraint::one_of,
    note: |form| form.note,
    stated: Constraint::STATED,
    not_zero: "not be 0",
    distinct_keys: "not repeat a key",
    any_json: "Any JSON value, written as a string.",
    null_is_default: |node| match &node.default {
        Some(default) => format!("Null means the default, {default}."),
        None => "Null means the default.".into(),
    },
};

impl Wording {
    /// Returns the sentence that explains null in an optional field whose type is not nullable.
    pub(super) fn null_note(&self, node: &Node) -> String {
        if node.is_imported {
            "Null leaves it out.".into()
        } else {
            (self.null_is_default)(node)
        }
    }
}

/// A node's constraints, as a schema states them.
#[derive(Default)]
pub(super) struct Statement {
    pub(super) keywords: Members<'static>,
    /// The sentences for the description.
    pub(super) notes: Vec<String>,
    /// The maximum magnitude of a number in a keyword, if the dialect has one.
    max_number: Option<i128>,
}

impl Statement {
    /// Returns true if a keyword may hold this number.
    fn can_hold(&self, number: Num) -> bool {
        match (self.max_number, number) {
            (None, _) => true,
            (Some(largest), Num::Int(int)) => (-largest..=largest).contains(&int),
            (Some(largest), float) => float.as_f64().abs() <= largest as f64,
        }
    }

    /// Returns a keyword's value, if it is set.
    fn get(&self, keyword: &str) -> Option<&Json<'_>> {
        self.keywords
            .iter()
            .find(|(name, _)| name == keyword)
            .map(|(_, value)| value)
    }

    /// Sets a keyword and returns true, unless the keyword is set already.
    fn set(&mut self, keyword: &'static str, value: Json<'static>) -> bool {
        let is_unset = self.get(keyword).is_none();
        if is_unset {
            self.keywords.push((keyword.into(), value));
        }
        is_unset
    }

    /// Sets a bound, keeping the tighter of two. Returns false, and sets nothing, if the bound is
    /// too large for the dialect. A reduced bound could keep the model from the right value.
    fn set_bound(&mut self, keyword: &'static str, bound: Num) -> bool {
        if !self.can_hold(bound) {
            return false;
        }
        match self.keywords.iter_mut().find(|(name, _)| name == keyword) {
            Some((_, Json::Number(old))) => {
                let is_above = match (bound, *old) {
                    (Num::Int(new), Num::Int(old)) => new > old,
                    (new, old) => new.as_f64() > old.as_f64(),
                };
                let is_lower_bound = keyword.starts_with("min") || keyword == "exclusiveMinimum";
                if is_above == is_lower_bound {
                    *old = bound;
                }
            }
            _ => self.keywords.push((keyword.into(), Json::Number(bound))),
        }
        true
    }

    /// Adds the sentence "Must `requirement`.", unless it is there already.
    fn add_requirement(&mut self, requirement: &str) {
        let note = format!("Must {requirement}.");
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// States a node's constraints for a dialect. With no dialect, as in an outline, all of them become
/// sentences.
pub(super) fn constraints(
    node: &Node,
    dialect: Option<Dialect>,
    max_number: Option<i128>,
    wording: &Wording,
) -> Statement {
    let mut statement = Statement {
        max_number,
        ..Statement::default()
    };
    // An outline writes the options as the field's type, and describes each on a line of its own.
    if let Some(dialect) = dialect {
        add_type_keywords(node, dialect, &mut statement);
        add_options(node, dialect, wording, &mut statement);
    }

    // Lengths go last, because llama.cpp applies one constraint to a string, and a pattern or a
    // format wins over lengths.
    let (lengths, others): (Vec<_>, Vec<_>) = node.applied.iter().partition(|applied| {
        matches!(
            applied.constraint,
            Constraint::MinLength(_) | Constraint::MaxLength(_)
        )
    });
    for applied in others.into_iter().chain(lengths) {
        let constraint = &applied.constraint;
        // A `one_of` constraint is stated with the node's options, and not here.
        if matches!(constraint, Constraint::OneOf(_)) {
            continue;
        }
        let is_keyword = applied.sent
            && dialect
                .is_some_and(|dialect| add_keyword(node, constraint, dialect, &mut statement));
        if !is_keyword {
            add_sentence(node, constraint, wording, &mut statement);
        }
    }

    add_type_sentences(node, dialect, wording, &mut statement);
    statement
}

/// States a constraint as a sentence.
fn add_sentence(
    node: &Node,
    constraint: &Constraint,
    wording: &Wording,
    statement: &mut Statement,
) {
    let unit = match node.form {
        Form::Text(_) => "character",
        _ => "item",
    };
    if matches!(constraint, Constraint::Quoted) && node.quoting() != Some(Quoting::Text) {
        statement.add_requirement(wording.stated);
    } else if let Some(requirement) = (wording.requirement)(constraint, unit) {
        statement.add_requirement(&requirement);
    }
}

/// Adds the sentences that the node's type needs, whatever its constraints are.
fn add_type_sentences(
    node: &Node,
    dialect: Option<Dialect>,
    wording: &Wording,
    statement: &mut Statement,
) {
    // The standard dialect describes what serde writes, where a map is an object and free-form JSON
    // is not in a string, so neither needs a sentence.
    let is_plain = dialect == Some(Dialect::Standard);
    match &node.form {
        Form::Text(form) if !(wording.note)(form).is_empty() => {
            statement.notes.insert(0, (wording.note)(form).to_owned());
        }
        // An unsigned `NonZero` needs no sentence if its `minimum` keyword excludes zero.
        Form::Int {
            nonzero: true, min, ..
        } if *min < 0 || statement.get("minimum").is_none() => {
            statement.add_requirement(wording.not_zero)
        }
        Form::Json if !is_plain => statement.notes.push(wording.any_json.into()),
        Form::Map { .. } if !is_plain => statement.add_requirement(wording.distinct_keys),
        _ => {}
    }
}

/// Adds the keywords that follow from the node's type: an integer's range, or a string's format.
fn add_type_keywords(node: &Node, dialect: Dialect, statement: &mut Statement) {
    match node.form {
        // Each bound adds states to Gemini's grammar, so it gets only those that the user wrote.
        Form::Int { min, max, .. } if dialect.takes_int_bounds() && dialect != Dialect::Gemini => {
            // The embedded model's grammars hold bounds as floats.
            let limit = if dialect == Dialect::Local {
                MAX_SAFE_INTEGER
            } else {
                i128::MAX
            };
            statement.set_bound("minimum", Num::Int(min.max(-limit)));
            statement.set_bound("maximum", Num::Int(max.min(limit)));
        }
        Form::Text(form) => {
            if let Some(format) = form.format.filter(|format| dialect.takes_format(format)) {
                statement.set("format", Json::string(format));
            }
        }
        _ => {}
    }
}

/// States the strings that a node allows, as `enum` or in a sentence, with their descriptions.
fn add_options(node: &Node, dialect: Dialect, wording: &Wording, statement: &mut Statement) {
    let Some(options) = node.options() else {
        return;
    };

    let is_sent = node.choices.is_some()
        || matches!(node.form, Form::Choice(_))
        || node
            .applied
            .iter()
            .any(|applied| applied.sent && matches!(applied.constraint, Constraint::OneOf(_)));
    if is_sent && options.iter().all(|option| dialect.takes_option(option)) {
        let options = options.iter().copied().map(Json::string).collect();
        statement.set("enum", Json::List(options));
    } else {
        statement.add_requirement(&(wording.one_of)(&options));
    }
    statement.notes.extend(option_docs(node));
}

/// Returns one line for each option that has a description.
pub(super) fn option_docs(node: &Node) -> Vec<String> {
    node.described_options()
        .into_iter()
        .map(|(option, docs)| format!("{option}: {docs}"))
        .collect()
}

/// States a constraint as a keyword if the dialect has one. Returns true if that expresses all of
/// the constraint, so that it needs no sentence.
fn add_keyword(
    node: &Node,
    constraint: &Constraint,
    dialect: Dialect,
    statement: &mut Statement,
) -> bool {
    let form = &node.form;
    let int = |keyword, bound, statement: &mut Statement| {
        dialect.takes_int_bounds() && statement.set_bound(keyword, Num::Int(bound))
    };
    let format = |format, statement: &mut Statement| {
        dialect.takes_format(format) && statement.set("format", Json::string(format))
    };

    match (form, constraint) {
        // JSON Schema has no keyword for a bound on a string, such as a date.
        (Form::Text(_), _) if constraint.text_bound().is_some() => false,
        (Form::Int { .. }, Constraint::Min(Num::Int(min))) => int("minimum", *min, statement),
        (Form::Int { .. }, Constraint::Max(Num::Int(max))) => int("maximum", *max, statement),
        (Form::Int { .. }, Constraint::Above(Num::Int(min))) => {
            int("minimum", min.saturating_add(1), statement)
        }
        (Form::Int { .. }, Constraint::Below(Num::Int(max))) => {
            int("maximum", max.saturating_sub(1), statement)
        }
        (_, Constraint::Min(min)) => {
            dialect.takes_float_bounds() && statement.set_bound("minimum", *min)
        }
        (_, Constraint::Max(max)) => {
            dialect.takes_float_bounds() && statement.set_bound("maximum", *max)
        }
        // Gemini has `minimum` and `maximum`, but no exclusive bounds.
        (_, Constraint::Above(_) | Constraint::Below(_))
            if !dialect.takes_float_bounds() || dialect == Dialect::Gemini =>
        {
            false
        }
        (_, Constraint::Above(min)) => statement.set_bound("exclusiveMinimum", *min),
        (_, Constraint::Below(max)) => statement.set_bound("exclusiveMaximum", *max),
        (_, Constraint::MinLength(min)) => add_length_keyword(form, *min, true, dialect, statement),
        (_, Constraint::MaxLength(max)) => {
            add_length_keyword(form, *max, false, dialect, statement)
        }
        (_, Constraint::OneOfInts(options)) => {
            options
                .iter()
                .all(|option| statement.can_hold(Num::Int(*option)))
                && statement.set(
                    "enum",
                    Json::List(options.iter().copied().map(Json::int).collect()),
                )
        }
        (_, Constraint::Pattern(pattern)) => {
            dialect.takes_pattern(pattern)
                && statement.set("pattern", Json::string(pattern.source()))
        }
        (_, Constraint::Email) => format("email", statement),
        (_, Constraint::AnyUrl) => format("uri", statement),
        (_, Constraint::Unique) => {
            dialect == Dialect::Standard && statement.set("uniqueItems", Json::Bool(true))
        }
        // The format cannot restrict the scheme or the host, so a sentence is needed too.
        (_, Constraint::Url(_)) => {
            format("uri", statement);
            false
        }
        (_, Constraint::Quoted) if dialect == Dialect::Local => {
            if let Some(quoting) = node.quoting().filter(|quoting| *quoting != Quoting::Text) {
                statement.set("x-quoted-as", quoting.name().into());
            }
            statement.set("x-quoted", Json::Bool(true))
        }
        _ => false,
    }
}

/// States a minimum or a maximum length as a keyword, and returns true if the dialect accepts it.
fn add_length_keyword(
    form: &Form,
    length: u64,
    is_minimum: bool,
    dialect: Dialect,
    statement: &mut Statement,
) -> bool {
    let (is_accepted, [min, max]) = match form {
        Form::Text(_) => {
            // llama.cpp ignores the length of a string that has a pattern or a format.
            let is_overridden = dialect == Dialect::LlamaCpp
                && (statement.get("pattern").is_some() || statement.get("format").is_some());
            (
                dialect.takes_text_length(length) && !is_overridden,
                ["minLength", "maxLength"],
            )
        }
        Form::Map { .. } if dialect == Dialect::Standard => {
            (true, ["minProperties", "maxProperties"])
        }
        _ => (
            dialect.takes_item_count(length, is_minimum),
            ["minItems", "maxItems"],
        ),
    };
    let keyword = if is_minimum { min } else { max };
    is_accepted && statement.set_bound(keyword, Num::Int(length.into()))
}
