//! Imports the schemas of booleans, strings and numbers.
//!
//! `all` is the set of schemas that apply to the value, and `at` is the schema that an error would
//! point to. A node is what they become in the contract.

use std::sync::Arc;

use serde::de::Error;

use super::conjunction::Conjunction;
use super::{ImportError, ImportResult, Importer, formats, imported_node};
use crate::contract::{Applied, Choice, Form, Node, join_docs};
use crate::reader::number::parse_integer;
use crate::shape::{Constraint, Convert, Num, Pattern, PatternRef, TextForm};
use crate::tree::{DecodeError, Tree, Value};

impl Node {
    /// Adds a constraint that schemas may state.
    pub(super) fn constrain(&mut self, constraint: Constraint) {
        self.applied.push(Applied {
            constraint,
            sent: true,
        });
    }

    /// Adds a minimum and a maximum length, and returns false if no length satisfies both.
    pub(super) fn constrain_length(&mut self, (min, max): (u64, Option<u64>)) -> bool {
        if min > 0 {
            self.constrain(Constraint::MinLength(min));
        }
        if let Some(max) = max {
            self.constrain(Constraint::MaxLength(max));
        }
        max.is_none_or(|max| min <= max)
    }
}

/// Returns an option with no description.
fn choice(name: &str) -> Choice {
    Choice {
        name: name.to_owned().into(),
        aliases: &[],
        docs: "".into(),
        is_catch_all: false,
    }
}

/// Imports a boolean. A `const` is checked by the node too, because it can be what tells a union's
/// branches apart.
pub(super) fn import_boolean(all: &Conjunction<'_>) -> Node {
    fn only<const FLAG: bool>(tree: &Tree) -> Result<(), DecodeError> {
        if tree.value == Value::Bool(FLAG) {
            Ok(())
        } else {
            Err(DecodeError::custom(format!("it must be {FLAG}")))
        }
    }
    let allows = |flag| {
        all.allowed_values()
            .is_none_or(|values| values.iter().any(|value| value.value == Value::Bool(flag)))
    };
    let converts: Vec<Convert> = match (allows(true), allows(false)) {
        (true, false) => vec![only::<true>],
        (false, true) => vec![only::<false>],
        _ => Vec::new(),
    };
    Node {
        converts,
        ..imported_node(Form::Bool)
    }
}

/// Parses a bound, as an integer if it is whole and fits in an `i64`.
fn parse_bound(digits: &str) -> Num {
    match parse_integer(digits) {
        Some(int) if i64::try_from(int).is_ok() => Num::Int(int),
        _ => Num::Float(digits.parse().unwrap_or_default()),
    }
}

/// Returns a number's floor and ceiling.
fn floor_and_ceil(digits: &str) -> (i128, i128) {
    let float: f64 = digits.parse().unwrap_or_default();
    parse_integer(digits).map_or((float.floor() as i128, float.ceil() as i128), |int| {
        (int, int)
    })
}

/// Returns the inclusive range of integers that the bounds in `all` leave of `min..=max`.
fn integer_bounds(all: &Conjunction<'_>, mut min: i128, mut max: i128) -> (i128, i128) {
    for (_, ceil) in all.numbers("minimum").map(floor_and_ceil) {
        min = min.max(ceil);
    }
    for (floor, _) in all.numbers("exclusiveMinimum").map(floor_and_ceil) {
        min = min.max(floor.saturating_add(1));
    }
    for (floor, _) in all.numbers("maximum").map(floor_and_ceil) {
        max = max.min(floor);
    }
    for (_, ceil) in all.numbers("exclusiveMaximum").map(floor_and_ceil) {
        max = max.min(ceil.saturating_sub(1));
    }
    (min, max)
}

impl<'d> Importer<'d> {
    /// Returns a compiled pattern. Each text is compiled only once.
    pub(super) fn pattern(&mut self, source: &'d str) -> Arc<Pattern> {
        self.patterns
            .entry(source)
            .or_insert_with(|| Arc::new(Pattern::new(source)))
            .clone()
    }

    /// Requires a string to match a pattern.
    pub(super) fn constrain_pattern(&mut self, node: &mut Node, source: &'d str) {
        let pattern = self.pattern(source);
        // A pattern that Rust cannot read, or reads differently, is only described here. The
        // validator of the original schema checks it.
        if pattern.features.rust_only || pattern.regex().is_none() {
            node.docs = join_docs(&node.docs, &format!("Must match the pattern {source}."));
        } else {
            node.constrain(Constraint::Pattern(PatternRef::Owned(pattern)));
        }
    }

    /// Marks the node as `quoted` if the schemas ask for that.
    fn mark_quoted(&mut self, all: &Conjunction<'d>, mut node: Node) -> Node {
        if all.is_quoted {
            self.contract.has_quoted = true;
            node.constrain(Constraint::Quoted);
        }
        node
    }

    /// Imports a string: as a choice if its values are listed, and otherwise as text.
    pub(super) fn import_string(
        &mut self,
        all: &Conjunction<'d>,
        at: &'d Tree,
    ) -> ImportResult<'d> {
        if let Some(values) = all.allowed_values() {
            let options = values.into_iter().filter_map(Tree::text);
            if !all.is_quoted {
                return Ok(imported_node(Form::Choice(options.map(choice).collect())));
            }

            // Only a text node can be quoted, so the options become that node's choices.
            let choices = options.map(|option| (option.to_owned(), String::new()));
            let mut node = imported_node(Form::Text(&TextForm::PLAIN));
            node.choices = Some(choices.collect());
            return Ok(self.mark_quoted(all, node));
        }

        let format = all.keyword_values("format").find_map(Tree::text);
        if all.is_quoted && format == Some("time") {
            return Err(self.reject(
                at,
                "a `time` needs a UTC offset, which a text seldom states; drop `x-quoted`",
            ));
        }
        let known = format.and_then(formats::text_form);
        if known.is_none() && matches!(format, Some("iban" | "isin")) {
            return Err(self.reject(at, "this format needs the `checksums` feature"));
        }
        let mut node = imported_node(Form::Text(known.unwrap_or(&TextForm::PLAIN)));
        if known.is_none()
            && let Some(format) = format
        {
            node.docs = format!("Format: {format}");
        }

        for source in all.keyword_values("pattern").filter_map(Tree::text) {
            self.constrain_pattern(&mut node, source);
        }
        if !node.constrain_length(all.length_bounds("minLength", "maxLength")) {
            return Err(ImportError::Unsatisfiable(at));
        }
        Ok(self.mark_quoted(all, node))
    }

    /// Imports an integer. Its `format` gives the type's range, and the bounds become constraints.
    pub(super) fn import_integer(
        &mut self,
        all: &Conjunction<'d>,
        at: &'d Tree,
    ) -> ImportResult<'d> {
        let format = all
            .keyword_values("format")
            .find_map(Tree::text)
            .unwrap_or_default();
        let (type_min, type_max) = formats::integer_range(format);
        let mut node = imported_node(Form::Int {
            min: type_min,
            max: type_max,
            nonzero: false,
        });

        let (min, max) = integer_bounds(all, type_min, type_max);
        if min > max {
            return Err(ImportError::Unsatisfiable(at));
        }
        if min > type_min {
            node.constrain(Constraint::Min(Num::Int(min)));
        }
        if max < type_max {
            node.constrain(Constraint::Max(Num::Int(max)));
        }

        if let Some(values) = all.allowed_values() {
            let mut options = Vec::new();
            for value in values {
                if let Value::Digits(digits) = &value.value
                    && let Some(int) = parse_integer(digits)
                    && (min..=max).contains(&int)
                {
                    options.push(int);
                }
            }
            if options.is_empty() {
                return Err(ImportError::Unsatisfiable(at));
            }
            node.constrain(Constraint::OneOfInts(options.into()));
        }
        Ok(self.mark_quoted(all, node))
    }

    /// Imports a number as an `f64` with its bounds.
    pub(super) fn import_number(
        &mut self,
        all: &Conjunction<'d>,
        at: &'d Tree,
    ) -> ImportResult<'d> {
        let mut node = imported_node(Form::Float { single: false });
        if all
            .keyword_values("format")
            .any(|format| format.text() == Some("float"))
        {
            node.converts.push(|tree| match tree.value {
                Value::Number(number) if (number.as_f64() as f32).is_infinite() => {
                    Err(DecodeError::custom("it is too large for a 32-bit float"))
                }
                _ => Ok(()),
            });
        }

        // The tightest bounds are tracked only to find out whether any number lies between them.
        let mut min = f64::NEG_INFINITY;
        let mut max = f64::INFINITY;
        for (keyword, constraint) in [
            ("minimum", Constraint::Min as fn(Num) -> Constraint),
            ("exclusiveMinimum", Constraint::Above),
        ] {
            for bound in all.numbers(keyword).map(parse_bound) {
                min = min.max(bound.as_f64());
                node.constrain(constraint(bound));
            }
        }
        for (keyword, constraint) in [
            ("maximum", Constraint::Max as fn(Num) -> Constraint),
            ("exclusiveMaximum", Constraint::Below),
        ] {
            for bound in all.numbers(keyword).map(parse_bound) {
                max = max.min(bound.as_f64());
                node.constrain(constraint(bound));
            }
        }

        let is_exclusive = node.constraints().any(|bound| match bound {
            Constraint::Above(bound) | Constraint::Below(bound) => bound.as_f64() == min,
            _ => false,
        });
        if min > max || (min == max && is_exclusive) {
            return Err(ImportError::Unsatisfiable(at));
        }
        Ok(self.mark_quoted(all, node))
    }
}
