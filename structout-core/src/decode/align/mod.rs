//! Aligns what a model wrote with the contract, and collects every violation and repair on the way.
//!
//! The input is the reader's tree, which is called `written` throughout. The output is a second
//! tree that has the contract's form, and in which the parts that do not fit are marked as faulty.
//!
//! The contract is the answer's type as it looks in JSON, and a node is its description of one
//! value. A part is any value within a tree. A part fits if it has its type, and is faulty
//! otherwise. One that only breaks a constraint or a rule has a violation, but still fits. A repair
//! is an irregularity that is accepted and recorded.

mod checks;
mod collection;
mod for_serde;
mod neutral;
mod object;
mod root;
mod scalar;
mod spelling;
mod text;
mod union;
mod untagged;

use std::collections::HashSet;

pub use object::field_index;
use spelling::is_same_name;

use super::Decoder;
use crate::check::{MAX_EXCERPT_CHARS, excerpt};
use crate::contract::{Form, Node};
use crate::path::{push_index, push_name};
use crate::reader::{JsonReader, MAX_DEPTH, Repair, RepairKind, ShownKeys, starts_like_json};
use crate::shape::Constraint;
use crate::tree::{Tree, Value};
use crate::violation::{Violation, ViolationKind};

/// The limit on recursion. One level of JSON can take several steps, through a reference, an option
/// and a union.
const MAX_STEPS_DEEP: usize = MAX_DEPTH * 4;
/// The budget of steps for each byte of the reply. Alternatives are tried in turn, so without a
/// budget nested ones could take exponential time. Copying text and keeping a long path cost steps
/// too.
const STEPS_PER_BYTE: usize = 32;
/// The steps that every reply gets on top, however short it is.
const BASE_STEPS: usize = 200_000;
/// How many bytes of a path cost one step, when a violation or a repair keeps a copy of it.
const PATH_BYTES_PER_STEP: usize = 16;
/// The most fields that a reply may leave out. A missing field takes memory but no bytes of the
/// reply, so it has a limit apart from the steps.
const MAX_MISSING_FIELDS: usize = 1_000_000;

/// The result of aligning a reply, or a part of one, with its contract.
pub struct Aligned {
    /// The value in the contract's form. Its good parts are kept beside the faulty ones.
    pub tree: Tree,
    /// All that is wrong with the value.
    pub violations: Vec<Violation>,
    /// The irregularities that were accepted.
    pub repairs: Vec<Repair>,
}

impl Aligned {
    /// Returns the result for a reply of which nothing could be read.
    pub(super) fn failed(violation: Violation) -> Self {
        Self {
            tree: Value::Unread.into(),
            violations: vec![violation],
            repairs: Vec::new(),
        }
    }

    /// Records a repair of the whole reply, if that repair has led to a value.
    pub(super) fn note_reply_repair(&mut self, kind: RepairKind) {
        if self.fits() {
            self.prepend_reply_repair(kind);
        }
    }

    /// Puts a repair first in the list, with the empty path that stands for the entire reply.
    fn prepend_reply_repair(&mut self, kind: RepairKind) {
        let path = String::new();
        self.repairs.insert(0, Repair { path, kind });
    }

    /// Rejects each unknown field that is missing from another object. The model has put such a
    /// field in the wrong object, as happens with a misplaced brace.
    fn reject_misplaced_fields(&mut self) {
        let name = |repair: &Repair| {
            repair
                .path
                .rsplit('.')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        let of_kind = |kind| {
            self.repairs
                .iter()
                .filter(move |repair| repair.kind == kind)
        };

        let missing: HashSet<_> = of_kind(RepairKind::MissingField).map(name).collect();
        for extra in of_kind(RepairKind::ExtraField) {
            if missing
                .iter()
                .any(|missing| is_same_name(missing, &name(extra)))
            {
                let message = "is not a field here, and is missing elsewhere; move it";
                self.violations
                    .push(Violation::of(ViolationKind::Schema, &extra.path, message));
                self.tree.faulty = true;
            }
        }
    }

    /// Returns true if every part has its type, whatever constraints it breaks.
    pub fn fits(&self) -> bool {
        !self.tree.faulty
    }
}

/// Returns the steps to charge for copying a scalar's text, or for matching an object's keys. The
/// divisors are rough weights, which make a step of either kind take a similar time.
fn reading_cost(written: &Tree) -> usize {
    match &written.value {
        Value::Text(text) | Value::Digits(text) => text.len() / 2,
        _ => written
            .members()
            .iter()
            .map(|(key, _)| 1 + key.len() / 8)
            .sum(),
    }
}

/// Walks a written tree and the contract together.
pub(super) struct Aligner<'a> {
    decoder: Decoder<'a>,
    /// The path of the part being aligned, by its names in the JSON that the model writes.
    path: String,
    violations: Vec<Violation>,
    repairs: Vec<Repair>,
    /// True while the part being aligned is, or may be meant as, a sensitive field.
    sensitive: bool,
    /// Decides which of the model's own keys may appear in paths and messages.
    shown_keys: ShownKeys,
    /// True if a model wrote the text, and not the caller. Only a model's control characters are
    /// taken for mistakes.
    is_reply: bool,
    /// The value that is being read as a list's item, for comparing by address. It is never taken
    /// as the only item of an inner list, since `[1, 2]` could be one inner list or two.
    current_item: Option<*const Tree>,
    /// How many steps of recursion are under way, up to `MAX_STEPS_DEEP`.
    depth: usize,
    steps_left: usize,
    /// How many fields have been found missing, including those in trials.
    missing_fields: usize,
    /// True once the limit on depth, steps or missing fields has been reached.
    exhausted: bool,
}

impl<'a> Aligner<'a> {
    /// Creates an aligner with the budget for a reply of this many `bytes`.
    pub(super) fn new(decoder: Decoder<'a>, bytes: usize) -> Self {
        Self {
            decoder,
            path: String::new(),
            violations: Vec::new(),
            repairs: Vec::new(),
            sensitive: false,
            shown_keys: decoder.contract.shown_keys(),
            is_reply: !decoder.plain,
            current_item: None,
            depth: 0,
            steps_left: bytes
                .saturating_mul(STEPS_PER_BYTE)
                .saturating_add(BASE_STEPS),
            missing_fields: 0,
            exhausted: false,
        }
    }

    /// Aligns the part of a reply at `path`. If a limit is reached on the way, that is the only
    /// violation.
    pub(super) fn align_part(&mut self, node: &Node, written: &Tree, path: &str) -> Aligned {
        path.clone_into(&mut self.path);
        let mut aligned = self.run_trial(|aligner| aligner.align(node, written));

        if self.exhausted {
            let message = if self.missing_fields > MAX_MISSING_FIELDS {
                format!("the reply leaves out more than {MAX_MISSING_FIELDS} fields")
            } else {
                "the reply is nested too deeply to match with its type".to_owned()
            };
            return Aligned::failed(Violation::of(ViolationKind::Limit, path, message));
        }

        aligned.reject_misplaced_fields();
        aligned
    }

    /// Runs `align` as a trial, which tries one way to read a value. Its violations and repairs
    /// count only if they are passed to `adopt`.
    fn run_trial(&mut self, align: impl FnOnce(&mut Self) -> Tree) -> Aligned {
        let earlier_violations = self.violations.len();
        let earlier_repairs = self.repairs.len();
        let tree = align(self);
        Aligned {
            tree,
            violations: self.violations.split_off(earlier_violations),
            repairs: self.repairs.split_off(earlier_repairs),
        }
    }

    /// Keeps the violations and repairs of a trial, and returns its tree.
    fn adopt(&mut self, aligned: Aligned) -> Tree {
        self.violations.extend(aligned.violations);
        self.repairs.extend(aligned.repairs);
        aligned.tree
    }

    /// Aligns one value with its node. This is the step that recurses.
    fn align(&mut self, node: &Node, written: &Tree) -> Tree {
        match node.own_reader {
            Some(wire) => self.align_leniently(node, wire, written),
            None => self.align_strictly(node, written),
        }
    }

    /// Aligns a value's form and constraints, and then runs the user's conversions and rules.
    fn align_strictly(&mut self, node: &Node, written: &Tree) -> Tree {
        if !self.descend() {
            return Value::Unread.into();
        }
        self.spend(reading_cost(written));

        let was_sensitive = self.sensitive;
        self.sensitive |= node.sensitive;
        let first_own = self.violations.len();
        let tree = Tree {
            span: written.span.clone(),
            ..self.align_form(node, written)
        };
        if let Some(original) = &node.original
            && !tree.faulty
        {
            self.check_original_schema(original, &tree, first_own);
        }

        let had_its_form = !tree.faulty;
        let before_conversion = self.violations.len();
        let tree = self.run_conversions_and_rules(node, tree);
        // A scalar that breaks a constraint and so fails its conversion gets only the constraint's
        // violation.
        let broke_constraint = before_conversion > first_own;
        let failed_conversion = had_its_form && tree.faulty;
        if broke_constraint && failed_conversion && tree.parts().next().is_none() {
            self.violations.truncate(before_conversion);
        }

        self.sensitive = was_sensitive;
        self.depth -= 1;
        tree
    }

    /// Goes one step deeper, and returns false instead if a limit has been reached.
    fn descend(&mut self) -> bool {
        self.exhausted |= self.depth == MAX_STEPS_DEEP
            || self.steps_left == 0
            || self.missing_fields > MAX_MISSING_FIELDS;
        self.spend(1);
        self.depth += usize::from(!self.exhausted);
        !self.exhausted
    }

    /// Takes `steps` from the budget.
    fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    /// Aligns `written` in the way that the node's form needs.
    fn align_form(&mut self, node: &Node, written: &Tree) -> Tree {
        let contract = self.decoder.contract;
        match (&node.form, &written.value) {
            (Form::Ref(def), _) => self.align(&contract.defs[*def].node, written),
            (Form::Null, Value::Null) => Value::Null.into(),
            (Form::Nullable(inner), Value::Null) => Tree {
                option_count: contract.resolve(inner).option_count(),
                ..Value::Null.into()
            },
            (Form::Nullable(inner), _) => self.align(inner, written),
            (Form::Union(variants), _) => {
                // With no tag to go by, a secret that is meant for one variant is also tried in the
                // others.
                let may_misplace_secret = variants.iter().any(|variant| variant.is_untagged)
                    && contract.holds_sensitive(node);
                self.sensitive |= may_misplace_secret;

                let mut tree = self.align_union(node, variants, written);
                tree.sensitive |= may_misplace_secret && tree.faulty;
                tree.is_variant = true;
                tree
            }
            (Form::Json, _) => self.align_json(written),
            (
                Form::Object(_) | Form::List { .. } | Form::Tuple(_) | Form::Map { .. },
                Value::Text(text),
            ) if starts_like_json(text) => self.align_nested_json(node, text, written),
            (Form::Object(object), _) => self.align_object(node, object, written),
            (
                Form::List {
                    item,
                    count,
                    is_array,
                    ..
                },
                _,
            ) => self.align_list(node, item, *count, *is_array, written),
            (Form::Tuple(items), _) => self.align_tuple(items, written),
            (Form::Map { key, value, count }, _) => {
                self.align_map(node, [key, value], *count, written)
            }
            _ => Tree {
                quoting: node.quoting(),
                is_quoted: node
                    .constraints()
                    .any(|constraint| matches!(constraint, Constraint::Quoted)),
                option_count: node.option_count(),
                ..self.align_scalar(node, written)
            },
        }
    }

    /// Aligns a list or an object that the model sent inside the string `text`.
    fn align_nested_json(&mut self, node: &Node, text: &str, written: &Tree) -> Tree {
        let Some(inner) = JsonReader::parse_value(text) else {
            return self.reject("must be JSON itself, not a string");
        };
        self.repair(RepairKind::NestedJson);
        self.align_form(node, &inner.with_span(&written.span))
    }

    /// Runs `align` with the field `name` added to the path.
    fn in_field<T>(&mut self, name: &str, align: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        push_name(&mut self.path, name);
        let result = align(self);
        self.path.truncate(length);
        result
    }

    /// Runs `align` with the list index added to the path.
    fn in_item<T>(&mut self, index: usize, align: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        push_index(&mut self.path, index);
        let result = align(self);
        self.path.truncate(length);
        result
    }

    /// Records a repair at the current path.
    fn repair(&mut self, kind: RepairKind) {
        self.spend(self.path.len() / PATH_BYTES_PER_STEP);
        self.repairs.push(Repair {
            path: self.path.clone(),
            kind,
        });
    }

    /// Records a violation at the current path, and returns a faulty tree to stand for the value.
    fn reject(&mut self, message: &str) -> Tree {
        self.spend(self.path.len() / PATH_BYTES_PER_STEP);
        self.violations
            .push(Violation::of(ViolationKind::Schema, &self.path, message));
        Value::Unread.into()
    }

    /// Rejects `written` as `mismatch` does, where a list or an object belongs. What stands in its
    /// place may be meant for any field in it, so it is not shown if the type has a sensitive
    /// field.
    fn container_mismatch(&mut self, demand: &str, written: &Tree) -> Tree {
        let was_sensitive =
            std::mem::replace(&mut self.sensitive, self.decoder.contract.has_sensitive);
        let tree = self.mismatch(demand, written);
        self.sensitive = was_sensitive;
        tree
    }

    /// Rejects `written` with the message "must {demand}, but is {written}".
    fn mismatch(&mut self, demand: &str, written: &Tree) -> Tree {
        let found = match &written.value {
            Value::List(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            Value::Bool(_) | Value::Digits(_) | Value::Text(_) if self.sensitive => {
                "something else".into()
            }
            Value::Bool(flag) => flag.to_string(),
            Value::Digits(digits) => digits.chars().take(MAX_EXCERPT_CHARS).collect(),
            Value::Text(text) => excerpt(text),
            _ => "null".into(),
        };
        self.reject(&format!("must {demand}, but is {found}"))
    }
}
