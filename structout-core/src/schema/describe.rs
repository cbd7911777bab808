//! Sorts a node's constraints into the keywords that a dialect takes and sentences for the rest.

use super::dialect::{Dialect, EXACT_IN_FLOAT};
use crate::contract::{Form, Node};
use crate::json::{Json, Members};
use crate::shape::{Constraint, Num, TextForm};
use crate::tree::Quoting;

/// What the library itself says in descriptions. A demand follows "Must".
pub(super) struct Wording {
    pub(super) demand: fn(&Constraint, &str) -> Option<String>,
    pub(super) one_of: fn(&[&str]) -> String,
    pub(super) note: fn(&TextForm) -> &str,
    /// What `quoted` demands of a number, a date or a time.
    pub(super) stated: &'static str,
    pub(super) not_zero: &'static str,
    pub(super) distinct_keys: &'static str,
    pub(super) any_json: &'static str,
    pub(super) null_is_default: &'static str,
}

pub(super) const WORDING: Wording = Wording {
    demand: Constraint::demand,
    one_of: Constraint::one_of,
    note: |form| form.note,
    stated: Constraint::STATED,
    not_zero: "not be 0",
    distinct_keys: "not repeat a key",
    any_json: "Any JSON value, written as a string.",
    null_is_default: "Null means the default.",
};

impl Wording {
    /// What null means in a field that does not take it itself.
    pub(super) fn of_null(&self, node: &Node) -> &'static str {
        if node.is_imported {
            "Null leaves it out."
        } else {
            self.null_is_default
        }
    }
}

#[derive(Default)]
pub(super) struct Said {
    pub(super) keywords: Members<'static>,
    pub(super) notes: Vec<String>,
    largest_number: Option<i128>,
}

impl Said {
    fn can_say(&self, number: Num) -> bool {
        match (self.largest_number, number) {
            (None, _) => true,
            (Some(largest), Num::Int(int)) => (-largest..=largest).contains(&int),
            (Some(largest), float) => float.as_f64().abs() <= largest as f64,
        }
    }

    fn get(&self, keyword: &str) -> Option<&Json<'_>> {
        self.keywords
            .iter()
            .find(|(name, _)| name == keyword)
            .map(|(_, value)| value)
    }

    fn set(&mut self, keyword: &'static str, value: Json<'static>) -> bool {
        let free = self.get(keyword).is_none();
        if free {
            self.keywords.push((keyword.into(), value));
        }
        free
    }

    /// Sets a bound, keeping the tighter of two. One that is too large is left out, never lowered: a model that is
    /// held to a lower one could not write the right value.
    fn bound(&mut self, keyword: &'static str, bound: Num) -> bool {
        if !self.can_say(bound) {
            return false;
        }
        match self.keywords.iter_mut().find(|(name, _)| name == keyword) {
            Some((_, Json::Number(old))) => {
                let above = match (bound, *old) {
                    (Num::Int(new), Num::Int(old)) => new > old,
                    (new, old) => new.as_f64() > old.as_f64(),
                };
                if above == (keyword.starts_with("min") || keyword == "exclusiveMinimum") {
                    *old = bound;
                }
            }
            _ => self.keywords.push((keyword.into(), Json::Number(bound))),
        }
        true
    }

    fn demand(&mut self, demand: &str) {
        let note = format!("Must {demand}.");
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// With no dialect, everything is said in words.
pub(super) fn constraints(
    node: &Node,
    dialect: Option<Dialect>,
    largest_number: Option<i128>,
    wording: &Wording,
) -> Said {
    let mut said = Said {
        largest_number,
        ..Said::default()
    };
    if let Some(dialect) = dialect {
        type_keywords(node, dialect, &mut said);
    }
    options(node, dialect, wording, &mut said);
    // llama.cpp applies one constraint to a string, and a pattern or a format wins over lengths.
    let (lengths, others): (Vec<&crate::contract::Applied>, Vec<_>) =
        node.applied.iter().partition(|applied| {
            matches!(
                applied.constraint,
                Constraint::MinLength(_) | Constraint::MaxLength(_)
            )
        });
    for applied in others
        .into_iter()
        .chain(lengths)
        .filter(|applied| !matches!(applied.constraint, Constraint::OneOf(_)))
    {
        if !dialect.is_some_and(|dialect| {
            applied.sent && keyword(node, &applied.constraint, dialect, &mut said)
        }) {
            let unit = if matches!(node.form, Form::Text(_)) {
                "character"
            } else {
                "item"
            };
            if matches!(applied.constraint, Constraint::Quoted)
                && node.quoting() != Some(Quoting::Text)
            {
                said.demand(wording.stated);
            } else if let Some(demand) = (wording.demand)(&applied.constraint, unit) {
                said.demand(&demand);
            }
        }
    }
    match &node.form {
        Form::Text(form) if !(wording.note)(form).is_empty() => {
            said.notes.insert(0, (wording.note)(form).to_owned())
        }
        Form::Int {
            nonzero: true, min, ..
        } if *min < 0 || said.get("minimum").is_none() => said.demand(wording.not_zero),
        Form::Json if dialect != Some(Dialect::Standard) => {
            said.notes.push(wording.any_json.into())
        }
        Form::Map { .. } if dialect != Some(Dialect::Standard) => {
            said.demand(wording.distinct_keys)
        }
        _ => {}
    }
    said
}

fn type_keywords(node: &Node, dialect: Dialect, said: &mut Said) {
    match node.form {
        // Each bound adds states to Gemini's grammar, so it gets only those that the user wrote.
        Form::Int { min, max, .. } if dialect.takes_int_bounds() && dialect != Dialect::Gemini => {
            // The embedded model's grammars hold bounds as floats.
            let reach = if dialect == Dialect::Local {
                EXACT_IN_FLOAT
            } else {
                i128::MAX
            };
            said.bound("minimum", Num::Int(min.max(-reach)));
            said.bound("maximum", Num::Int(max.min(reach)));
        }
        Form::Text(form) => {
            if let Some(format) = form.format.filter(|format| dialect.takes_format(format)) {
                said.set("format", Json::string(format));
            }
        }
        _ => {}
    }
}

fn options(node: &Node, dialect: Option<Dialect>, wording: &Wording, said: &mut Said) {
    let Some(options) = node.options() else {
        return;
    };
    let listed = node.choices.is_some()
        || matches!(node.form, Form::Choice(_))
        || node
            .applied
            .iter()
            .any(|applied| applied.sent && matches!(applied.constraint, Constraint::OneOf(_)));
    match dialect {
        // An outline writes the options as the field's type.
        None => {}
        Some(dialect) if listed && options.iter().all(|option| dialect.takes_option(option)) => {
            said.set(
                "enum",
                Json::List(options.iter().copied().map(Json::string).collect()),
            );
        }
        Some(_) => said.demand(&(wording.one_of)(&options)),
    }
    // An outline also gives each option's description a line of its own.
    said.notes
        .extend(dialect.iter().flat_map(|_| option_docs(node)));
}

pub(super) fn option_docs(node: &Node) -> Vec<String> {
    node.described_options()
        .into_iter()
        .map(|(option, docs)| format!("{option}: {docs}"))
        .collect()
}

/// Says a constraint as a keyword, and tells whether that says all of it.
fn keyword(node: &Node, constraint: &Constraint, dialect: Dialect, said: &mut Said) -> bool {
    let form = &node.form;
    let int = |keyword, bound, said: &mut Said| {
        dialect.takes_int_bounds() && said.bound(keyword, Num::Int(bound))
    };
    let format = |format, said: &mut Said| {
        dialect.takes_format(format) && said.set("format", Json::string(format))
    };
    match (form, constraint) {
        (Form::Text(_), _) if constraint.text_bound().is_some() => false,
        (Form::Int { .. }, Constraint::Min(Num::Int(min))) => int("minimum", *min, said),
        (Form::Int { .. }, Constraint::Max(Num::Int(max))) => int("maximum", *max, said),
        (Form::Int { .. }, Constraint::Above(Num::Int(min))) => {
            int("minimum", min.saturating_add(1), said)
        }
        (Form::Int { .. }, Constraint::Below(Num::Int(max))) => {
            int("maximum", max.saturating_sub(1), said)
        }
        (_, Constraint::Min(min)) => dialect.takes_float_bounds() && said.bound("minimum", *min),
        (_, Constraint::Max(max)) => dialect.takes_float_bounds() && said.bound("maximum", *max),
        (_, Constraint::Above(_) | Constraint::Below(_))
            if !dialect.takes_float_bounds() || dialect == Dialect::Gemini =>
        {
            false
        }
        (_, Constraint::Above(min)) => said.bound("exclusiveMinimum", *min),
        (_, Constraint::Below(max)) => said.bound("exclusiveMaximum", *max),
        (_, Constraint::MinLength(length) | Constraint::MaxLength(length)) => {
            let is_minimum = matches!(constraint, Constraint::MinLength(_));
            let outranked = dialect == Dialect::LlamaCpp
                && (said.get("pattern").is_some() || said.get("format").is_some());
            let (taken, [min, max]) = match form {
                Form::Text(_) => (
                    dialect.takes_text_length(*length) && !outranked,
                    ["minLength", "maxLength"],
                ),
                Form::Map { .. } if dialect == Dialect::Standard => {
                    (true, ["minProperties", "maxProperties"])
                }
                _ => (
                    dialect.takes_item_count(*length, is_minimum),
                    ["minItems", "maxItems"],
                ),
            };
            taken
                && said.bound(
                    if is_minimum { min } else { max },
                    Num::Int((*length).into()),
                )
        }
        (_, Constraint::OneOfInts(options)) => {
            options.iter().all(|option| said.can_say(Num::Int(*option)))
                && said.set(
                    "enum",
                    Json::List(options.iter().copied().map(Json::int).collect()),
                )
        }
        (_, Constraint::Pattern(pattern)) => {
            dialect.takes_pattern(pattern) && said.set("pattern", Json::string(pattern.source()))
        }
        (_, Constraint::Email) => format("email", said),
        (_, Constraint::AnyUrl) => format("uri", said),
        (_, Constraint::Unique) => {
            dialect == Dialect::Standard && said.set("uniqueItems", Json::Bool(true))
        }
        (_, Constraint::Url(_)) => {
            format("uri", said);
            false
        }
        (_, Constraint::Quoted) if dialect == Dialect::Local => {
            if let Some(quoting) = node.quoting().filter(|quoting| *quoting != Quoting::Text) {
                said.set("x-quoted-as", quoting.name().into());
            }
            said.set("x-quoted", Json::Bool(true))
        }
        _ => false,
    }
}
