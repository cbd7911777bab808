//! Strings and numbers.

use std::sync::Arc;

use serde::de::Error;

use super::conjunction::Conjunction;
use super::{Imported, Importer, Stop, formats, imported};
use crate::contract::{Applied, Choice, Form, Node, join_docs};
use crate::decode::number::whole;
use crate::shape::{Constraint, Convert, Num, Pattern, PatternRef, TextForm};
use crate::tree::{DecodeError, Tree, Value};

impl Node {
    pub(super) fn demand(&mut self, constraint: Constraint) {
        self.applied.push(Applied {
            constraint,
            sent: true,
        });
    }

    /// Says whether any length is left.
    pub(super) fn demand_length(&mut self, (least, most): (u64, Option<u64>)) -> bool {
        if least > 0 {
            self.demand(Constraint::MinLength(least));
        }
        if let Some(most) = most {
            self.demand(Constraint::MaxLength(most));
        }
        most.is_none_or(|most| least <= most)
    }
}

fn choice(name: &str) -> Choice {
    Choice {
        name: name.to_owned().into(),
        aliases: &[],
        docs: "".into(),
        takes_any: false,
    }
}

/// A constant is checked here too, because it can be what tells a union's branches apart.
pub(super) fn boolean(all: &Conjunction<'_>) -> Node {
    fn only<const FLAG: bool>(tree: &Tree) -> Result<(), DecodeError> {
        if tree.value == Value::Bool(FLAG) {
            Ok(())
        } else {
            Err(DecodeError::custom(format!("it must be {FLAG}")))
        }
    }
    let allows = |flag| {
        all.values()
            .is_none_or(|values| values.iter().any(|value| value.value == Value::Bool(flag)))
    };
    let converts: Vec<Convert> = match (allows(true), allows(false)) {
        (true, false) => vec![only::<true>],
        (false, true) => vec![only::<false>],
        _ => Vec::new(),
    };
    Node {
        converts,
        ..imported(Form::Bool)
    }
}

fn bound(digits: &str) -> Num {
    match whole(digits) {
        Some(int) if i64::try_from(int).is_ok() => Num::Int(int),
        _ => Num::Float(digits.parse().unwrap_or_default()),
    }
}

/// The integer at or below a number, and the one at or above it.
fn neighbours(digits: &str) -> (i128, i128) {
    let float: f64 = digits.parse().unwrap_or_default();
    whole(digits).map_or((float.floor() as i128, float.ceil() as i128), |int| {
        (int, int)
    })
}

impl<'d> Importer<'d> {
    pub(super) fn pattern(&mut self, source: &'d str) -> Arc<Pattern> {
        self.patterns
            .entry(source)
            .or_insert_with(|| Arc::new(Pattern::new(source)))
            .clone()
    }

    pub(super) fn demand_pattern(&mut self, node: &mut Node, source: &'d str) {
        let pattern = self.pattern(source);
        // One that Rust cannot read, or reads in its own way, is left to the original schema.
        if pattern.traits.rust_only || pattern.regex().is_none() {
            node.docs = join_docs(&node.docs, &format!("Must match the pattern {source}."));
        } else {
            node.demand(Constraint::Pattern(PatternRef::Owned(pattern)));
        }
    }

    fn quote(&mut self, all: &Conjunction<'d>, mut node: Node) -> Node {
        if all.is_quoted {
            self.contract.has_quoted = true;
            node.demand(Constraint::Quoted);
        }
        node
    }

    pub(super) fn text(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d> {
        if let Some(values) = all.values() {
            let options = values.into_iter().filter_map(Tree::text);
            if !all.is_quoted {
                return Ok(imported(Form::Choice(options.map(choice).collect())));
            }
            let choices = Some(
                options
                    .map(|option| (option.to_owned(), String::new()))
                    .collect(),
            );
            return Ok(self.quote(
                all,
                Node {
                    choices,
                    ..imported(Form::Text(&TextForm::PLAIN))
                },
            ));
        }
        let format = all.each("format").find_map(Tree::text);
        if all.is_quoted && format == Some("time") {
            return Err(self.refuse(
                at,
                "a `time` needs a UTC offset, which a text seldom states; drop `x-quoted`",
            ));
        }
        let known = format.and_then(formats::text_form);
        let mut node = imported(Form::Text(known.unwrap_or(&TextForm::PLAIN)));
        if let Some(format) = format.filter(|_| known.is_none()) {
            node.docs = format!("Format: {format}");
        }
        for source in all.each("pattern").filter_map(Tree::text) {
            self.demand_pattern(&mut node, source);
        }
        if !node.demand_length(all.counts("minLength", "maxLength")) {
            return Err(Stop::NoValue(at));
        }
        Ok(self.quote(all, node))
    }

    pub(super) fn integer(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d> {
        let (min, max) =
            formats::integer_range(all.each("format").find_map(Tree::text).unwrap_or_default());
        let mut node = imported(Form::Int {
            min,
            max,
            nonzero: false,
        });
        let at_least = all.numbers("minimum").map(|digits| neighbours(digits).1);
        let above = all
            .numbers("exclusiveMinimum")
            .map(|digits| neighbours(digits).0.saturating_add(1));
        let least = at_least.chain(above).fold(min, i128::max);
        let at_most = all.numbers("maximum").map(|digits| neighbours(digits).0);
        let below = all
            .numbers("exclusiveMaximum")
            .map(|digits| neighbours(digits).1.saturating_sub(1));
        let most = at_most.chain(below).fold(max, i128::min);
        if least > most {
            return Err(Stop::NoValue(at));
        }
        if least > min {
            node.demand(Constraint::Min(Num::Int(least)));
        }
        if most < max {
            node.demand(Constraint::Max(Num::Int(most)));
        }
        if let Some(values) = all.values() {
            let int = |value: &Tree| {
                if let Value::Digits(digits) = &value.value {
                    whole(digits)
                } else {
                    None
                }
            };
            let options: Vec<_> = values
                .into_iter()
                .filter_map(int)
                .filter(|int| (least..=most).contains(int))
                .collect();
            if options.is_empty() {
                return Err(Stop::NoValue(at));
            }
            node.demand(Constraint::OneOfInts(options.into()));
        }
        Ok(self.quote(all, node))
    }

    pub(super) fn number(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d> {
        let mut node = imported(Form::Float { single: false });
        if all
            .each("format")
            .any(|format| format.text() == Some("float"))
        {
            node.converts.push(|tree| match tree.value {
                Value::Number(number) if (number.as_f64() as f32).is_infinite() => {
                    Err(DecodeError::custom("it is too large for a 32-bit float"))
                }
                _ => Ok(()),
            });
        }
        let mut least = f64::NEG_INFINITY;
        let mut most = f64::INFINITY;
        for (keyword, constraint) in [
            ("minimum", Constraint::Min as fn(Num) -> Constraint),
            ("exclusiveMinimum", Constraint::Above),
        ] {
            for bound in all.numbers(keyword).map(bound) {
                least = least.max(bound.as_f64());
                node.demand(constraint(bound));
            }
        }
        for (keyword, constraint) in [
            ("maximum", Constraint::Max as fn(Num) -> Constraint),
            ("exclusiveMaximum", Constraint::Below),
        ] {
            for bound in all.numbers(keyword).map(bound) {
                most = most.min(bound.as_f64());
                node.demand(constraint(bound));
            }
        }
        let is_open = node.constraints().any(|bound| match bound {
            Constraint::Above(bound) | Constraint::Below(bound) => bound.as_f64() == least,
            _ => false,
        });
        if least > most || (least == most && is_open) {
            return Err(Stop::NoValue(at));
        }
        Ok(self.quote(all, node))
    }
}
