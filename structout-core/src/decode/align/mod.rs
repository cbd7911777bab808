//! Fits what a model wrote to the contract, collecting every violation and every repair on the way.

mod collection;
mod neutral;
mod object;
mod scalar;
mod spelling;
mod text;
mod union;
mod untagged;

use std::collections::HashSet;

pub use object::field_named;
use spelling::{alike, is_near};

use super::reader::Reader;
use super::{MAX_DEPTH, Reading, Repair, RepairKind};
use crate::check::{Secrets, Subject, Violation, ViolationKind, breach, excerpt};
use crate::contract::{Form, Node, Original, ShownKeys};
use crate::path::{push_index, push_name};
use crate::shape::Constraint;
use crate::tree::{Tree, Value};

/// One level of JSON can take several steps, through a reference, an option and a union.
const MAX_STEPS_DEEP: usize = MAX_DEPTH * 4;
/// Readings are tried in turn, and nesting them could otherwise take exponential time. Copying text and
/// keeping a long path cost steps too.
const STEPS_PER_BYTE: usize = 32;
const SPARE_STEPS: usize = 200_000;
/// A field that is left out takes memory but no bytes, so it cannot be paid for in steps.
const MAX_LEFT_OUT: usize = 1_000_000;

pub struct Aligned {
    pub tree: Tree,
    pub violations: Vec<Violation>,
    pub repairs: Vec<Repair>,
}

impl Aligned {
    pub(super) fn failed(violation: Violation) -> Self {
        Self {
            tree: Value::Unread.into(),
            violations: vec![violation],
            repairs: Vec::new(),
        }
    }

    /// Notes a repair of the whole reply, if that has led to a value.
    pub(super) fn mended(&mut self, kind: RepairKind) {
        if self.fits() {
            self.repairs.insert(
                0,
                Repair {
                    path: String::new(),
                    kind,
                },
            );
        }
    }

    /// An unknown field that is missing from another object has been put in the wrong one, as by a slipped brace.
    fn refuse_misplaced(&mut self) {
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
            if missing.iter().any(|missing| alike(missing, &name(extra))) {
                let message = "is not a field here, and is missing elsewhere; move it";
                self.violations
                    .push(Violation::of(ViolationKind::Schema, &extra.path, message));
                self.tree.faulty = true;
            }
        }
    }

    /// Whether every part has its type, whatever constraints it breaks.
    pub fn fits(&self) -> bool {
        !self.tree.faulty
    }
}

pub(super) struct Aligner<'a> {
    reading: Reading<'a>,
    path: String,
    violations: Vec<Violation>,
    repairs: Vec<Repair>,
    /// What is being read is, or may be meant as, a sensitive field.
    sensitive: bool,
    shown_keys: ShownKeys,
    /// A model wrote the text, and not the caller.
    is_reply: bool,
    /// The value that is being read as a list's item. It is never the only item of an inner list, since `[1, 2]` could
    /// be one inner list or two.
    item: Option<*const Tree>,
    depth: usize,
    steps_left: usize,
    left_out: usize,
    exhausted: bool,
}

impl<'a> Aligner<'a> {
    pub(super) fn new(reading: Reading<'a>, bytes: usize) -> Self {
        Self {
            reading,
            path: String::new(),
            violations: Vec::new(),
            repairs: Vec::new(),
            sensitive: false,
            shown_keys: reading.contract.shown_keys(),
            is_reply: !reading.plain,
            item: None,
            depth: 0,
            steps_left: bytes
                .saturating_mul(STEPS_PER_BYTE)
                .saturating_add(SPARE_STEPS),
            left_out: 0,
            exhausted: false,
        }
    }

    /// Aligns a whole reply.
    pub(super) fn root(&mut self, written: &Tree) -> Aligned {
        let contract = self.reading.contract;
        // A small model may write out its tool call as text.
        let is_call = written.members().len() == 2
            && written.get("name").and_then(Tree::text) == Some(&contract.name);
        if let Some(arguments) = written
            .get("arguments")
            .or(written.get("parameters"))
            .filter(|_| is_call && !self.resembles(written))
        {
            let mut aligned = self.root(arguments);
            aligned.repairs.insert(
                0,
                Repair {
                    path: String::new(),
                    kind: RepairKind::Wrapper,
                },
            );
            return aligned;
        }
        let Some(wrapper) = contract.wrapper else {
            return self.part(&contract.root, written, "");
        };
        // A unit struct has no fields to give, as a tool that takes no arguments.
        if matches!((&contract.resolve(&contract.root).form, &written.value), (Form::Null, Value::Object(members)) if members.is_empty())
        {
            return self.part(
                &contract.root,
                &Tree::default().placed(&written.span),
                wrapper,
            );
        }
        let is_wrapped =
            !self.reading.plain && written.members().iter().any(|(key, _)| alike(key, wrapper));
        let mut wrapped = is_wrapped.then(|| {
            let mut aligned = self.part(&contract.wrapped_root(), written, "");
            if let Value::Object(members) = &mut aligned.tree.value {
                aligned.tree = Tree {
                    faulty: aligned.tree.faulty,
                    ..members.swap_remove(0).1
                };
            }
            aligned
        });
        // An object of the wrapper's key alone is never meant as the bare value.
        if let Some(wrapped) = wrapped.take_if(|_| written.members().len() == 1) {
            return wrapped;
        }
        let mut bare = self.part(&contract.root, written, wrapper);
        bare.repairs.insert(
            0,
            Repair {
                path: String::new(),
                kind: RepairKind::PlainForm,
            },
        );
        match wrapped {
            Some(wrapped) if wrapped.fits() && bare.fits() => {
                let message = format!(
                    "the reply can be read in two ways; give an object whose only field is `{wrapper}`"
                );
                Aligned::failed(Violation::of(ViolationKind::Schema, "", message))
            }
            Some(wrapped) if !bare.fits() => wrapped,
            _ => bare,
        }
    }

    /// Aligns the part of a reply at `path`.
    pub(super) fn part(&mut self, node: &Node, written: &Tree, path: &str) -> Aligned {
        path.clone_into(&mut self.path);
        let mut aligned = self.attempt(|aligner| aligner.align(node, written));
        if self.exhausted {
            let message = if self.left_out > MAX_LEFT_OUT {
                format!("the reply leaves out more than {MAX_LEFT_OUT} fields")
            } else {
                "the reply is nested too deeply to match with its type".to_owned()
            };
            return Aligned::failed(Violation::of(ViolationKind::Limit, path, message));
        }
        aligned.refuse_misplaced();
        aligned
    }

    /// Whether a value is meant as an answer, by its outermost keys.
    pub(super) fn resembles(&self, written: &Tree) -> bool {
        let contract = self.reading.contract;
        let (mut pending, mut names) = (vec![&contract.root], Vec::from_iter(contract.wrapper));
        for _ in 0..256 {
            let Some(node) = pending.pop().map(|node| contract.resolve(node)) else {
                break;
            };
            match &node.form {
                Form::Object(object) => names.extend(object.props.iter().map(|prop| &*prop.name)),
                _ => pending.extend(node.children()),
            }
        }
        let has_key = |written: &Tree| {
            written
                .members()
                .iter()
                .any(|(key, _)| names.iter().any(|name| alike(name, key)))
        };
        match &written.value {
            Value::List(items) => items.iter().any(has_key),
            _ => {
                has_key(written)
                    && !(written.get("name").is_some()
                        && written.get("arguments").is_some()
                        && !names.contains(&"arguments"))
            }
        }
    }

    /// Whether a value is meant as a part of an answer or as a correction: a key is, or is near, any field's name.
    pub(super) fn touches(written: &Tree, names: &[&str]) -> bool {
        written.members().iter().any(|(key, _)| {
            names
                .iter()
                .any(|name| alike(name, key) || is_near(name, key))
        })
    }

    /// Runs `align` on the side, so that its findings count only if they are adopted.
    fn attempt(&mut self, align: impl FnOnce(&mut Self) -> Tree) -> Aligned {
        let (violations, repairs) = (self.violations.len(), self.repairs.len());
        let tree = align(self);
        Aligned {
            tree,
            violations: self.violations.split_off(violations),
            repairs: self.repairs.split_off(repairs),
        }
    }

    fn adopt(&mut self, aligned: Aligned) -> Tree {
        self.violations.extend(aligned.violations);
        self.repairs.extend(aligned.repairs);
        aligned.tree
    }

    fn align(&mut self, node: &Node, written: &Tree) -> Tree {
        if !self.descend() {
            return Value::Unread.into();
        }
        self.spend(match &written.value {
            Value::Text(text) | Value::Digits(text) => text.len() / 2,
            _ => written
                .members()
                .iter()
                .map(|(key, _)| 1 + key.len() / 8)
                .sum(),
        });
        let was_sensitive = self.sensitive;
        self.sensitive |= node.sensitive;
        let known = self.violations.len();
        let tree = Tree {
            span: written.span.clone(),
            ..self.form(node, written)
        };
        if let Some(original) = node.original.as_ref().filter(|_| !tree.faulty) {
            self.hold_to(original, &tree, known);
        }
        let (was_faulty, with_own) = (tree.faulty, self.violations.len());
        let tree = self.convert(node, tree);
        // A scalar that breaks a constraint and so fails its conversion is one mistake.
        if with_own > known && tree.faulty && !was_faulty && tree.parts().next().is_none() {
            self.violations.truncate(with_own);
        }
        self.sensitive = was_sensitive;
        self.depth -= 1;
        tree
    }

    /// Adds what the original schema objects to, except where a violation since `known` has said so already.
    fn hold_to(&mut self, original: &Original, tree: &Tree, known: usize) {
        let mut wrong = HashSet::new();
        for violation in &self.violations[known..] {
            let path = violation.path();
            // A repeat is reported on the item here, and on its list there.
            let list = path
                .strip_suffix(']')
                .and_then(|open| open.rsplit_once('['))
                .map(|(list, _)| list);
            wrong.extend(list.into_iter().chain([path]).map(str::to_owned));
        }
        let objections = (original.check)(tree)
            .into_iter()
            .map(|violation| violation.under(&self.path));
        self.violations
            .extend(objections.filter(|violation| !wrong.contains(violation.path())));
    }

    /// Goes one step deeper, unless a limit has been reached.
    fn descend(&mut self) -> bool {
        self.exhausted |=
            self.depth == MAX_STEPS_DEEP || self.steps_left == 0 || self.left_out > MAX_LEFT_OUT;
        self.spend(1);
        self.depth += usize::from(!self.exhausted);
        !self.exhausted
    }

    fn spend(&mut self, steps: usize) {
        self.steps_left = self.steps_left.saturating_sub(steps);
    }

    fn form(&mut self, node: &Node, written: &Tree) -> Tree {
        match (&node.form, &written.value) {
            (Form::Ref(def), _) => self.align(&self.reading.contract.defs[*def].node, written),
            (Form::Null, Value::Null) => Value::Null.into(),
            (Form::Nullable(inner), Value::Null) => Tree {
                options: self.reading.contract.resolve(inner).option_count(),
                ..Value::Null.into()
            },
            (Form::Nullable(inner), _) => self.align(inner, written),
            // With no tag to go by, a text that is meant for one variant is also tried in the others.
            (Form::Union(parts), _)
                if parts.iter().any(|part| part.is_untagged)
                    && self.reading.contract.holds_sensitive(node) =>
            {
                self.sensitive = true;
                let tree = self.union(node, parts, written);
                Tree {
                    sensitive: tree.sensitive || tree.faulty,
                    ..tree
                }
            }
            (Form::Union(parts), _) => Tree {
                is_variant: true,
                ..self.union(node, parts, written)
            },
            (Form::Json, _) => self.json(written),
            (
                Form::Object(_) | Form::List { .. } | Form::Tuple(_) | Form::Map { .. },
                Value::Text(text),
            ) if text.trim_start().starts_with(['{', '[']) => self.nested(node, text, written),
            (Form::Object(object), _) => self.object(node, object, written),
            (
                Form::List {
                    item,
                    count,
                    is_array,
                    ..
                },
                _,
            ) => self.list(node, item, *count, *is_array, written),
            (Form::Tuple(items), _) => self.tuple(items, written),
            (Form::Map { key, value, count }, _) => self.map(node, [key, value], *count, written),
            _ => Tree {
                quoting: node.quoting(),
                is_quoted: node
                    .constraints()
                    .any(|constraint| matches!(constraint, Constraint::Quoted)),
                options: node.option_count(),
                ..self.scalar(node, written)
            },
        }
    }

    fn nested(&mut self, node: &Node, text: &str, written: &Tree) -> Tree {
        let Some(inner) = Reader::value(text) else {
            return self.reject("must be JSON itself, not a string");
        };
        self.repair(RepairKind::NestedJson);
        self.form(node, &inner.placed(&written.span))
    }

    /// Runs the user's own conversions and rules on a part that has the right form.
    fn convert(&mut self, node: &Node, mut tree: Tree) -> Tree {
        tree.sensitive |= node.sensitive;
        if tree.faulty {
            return tree;
        }
        if let Some(error) = node
            .converts
            .iter()
            .find_map(|convert| convert(&tree).err())
        {
            let mut violation = Violation::of(
                ViolationKind::Schema,
                &self.path,
                format!("is not valid: {error}"),
            );
            self.redact(&tree, std::slice::from_mut(&mut violation));
            self.violations.push(violation);
            return Tree {
                faulty: true,
                ..tree
            };
        }
        if self.reading.contract.has_rules && !node.rules.is_empty() {
            let mut broken: Vec<_> = node.rules.iter().flat_map(|rules| rules(&tree)).collect();
            self.redact(&tree, &mut broken);
            self.violations.extend(
                broken
                    .into_iter()
                    .map(|violation| violation.under(&self.path)),
            );
        }
        tree
    }

    fn redact(&self, tree: &Tree, violations: &mut [Violation]) {
        if self.reading.contract.has_sensitive && !violations.is_empty() {
            Secrets::of(tree, self.sensitive).redact(violations);
        }
    }

    fn hold(&mut self, node: &Node, subject: Subject<'_>) {
        for constraint in node
            .constraints()
            .filter(|constraint| !constraint.allows(subject, self.reading.sources))
        {
            let mut violation = breach(constraint, subject, &self.path, self.sensitive);
            // The passage may hold the value of any field.
            let sources = self
                .reading
                .sources
                .filter(|_| !self.reading.contract.has_sensitive);
            if let (Constraint::Quoted, Subject::Text(text, _), Some(sources)) =
                (constraint, subject, sources)
            {
                violation.nearest = sources.nearest(text).map(Box::from);
            }
            self.violations.push(violation);
        }
    }

    fn in_field<T>(&mut self, name: &str, align: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        push_name(&mut self.path, name);
        let result = align(self);
        self.path.truncate(length);
        result
    }

    fn in_item<T>(&mut self, index: usize, align: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        push_index(&mut self.path, index);
        let result = align(self);
        self.path.truncate(length);
        result
    }

    fn repair(&mut self, kind: RepairKind) {
        self.spend(self.path.len() / 16);
        self.repairs.push(Repair {
            path: self.path.clone(),
            kind,
        });
    }

    fn reject(&mut self, message: &str) -> Tree {
        self.spend(self.path.len() / 16);
        self.violations
            .push(Violation::of(ViolationKind::Schema, &self.path, message));
        Value::Unread.into()
    }

    /// A mismatch where a list or an object belongs. What stands in its place may be meant for any field in it.
    fn misshapen(&mut self, demand: &str, written: &Tree) -> Tree {
        let was_sensitive =
            std::mem::replace(&mut self.sensitive, self.reading.contract.has_sensitive);
        let tree = self.mismatch(demand, written);
        self.sensitive = was_sensitive;
        tree
    }

    /// `demand` follows "must".
    fn mismatch(&mut self, demand: &str, written: &Tree) -> Tree {
        let found = match &written.value {
            Value::List(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            Value::Bool(_) | Value::Digits(_) | Value::Text(_) if self.sensitive => {
                "something else".into()
            }
            Value::Bool(flag) => flag.to_string(),
            Value::Digits(digits) => digits.chars().take(40).collect(),
            Value::Text(text) => excerpt(text),
            _ => "null".into(),
        };
        self.reject(&format!("must {demand}, but is {found}"))
    }
}
