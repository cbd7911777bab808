//! Fits what a model wrote to the contract, collecting every violation and every repair on the way.

mod collection;
mod object;
mod scalar;
mod union;

use scalar::fold;

use super::document::{Document, Place, Raw};
use super::reader::Reader;
use super::{MAX_DEPTH, Reading, Repair, RepairKind};
use crate::check::{Subject, Violation, ViolationKind, breach, excerpt};
use crate::contract::path::{push_index, push_name};
use crate::contract::{Form, Node};
use crate::shape::Value;

/// One level of JSON can take several steps, through a reference, an option and a union.
const MAX_STEPS_DEEP: usize = MAX_DEPTH * 4;
/// Readings are tried in turn, and nesting them could otherwise take exponential time. Copying text and
/// keeping a path cost steps too.
const STEPS_PER_BYTE: usize = 32;

pub(crate) struct Aligned {
    /// `None` if some part cannot be its type. A broken constraint leaves it set.
    pub(crate) value: Option<Value>,
    pub(crate) violations: Vec<Violation>,
    pub(crate) repairs: Vec<Repair>,
}

impl Aligned {
    pub(super) fn failed(violation: Violation) -> Self {
        Self { value: None, violations: vec![violation], repairs: Vec::new() }
    }
}

pub(crate) struct Aligner<'a> {
    reading: Reading<'a>,
    path: String,
    violations: Vec<Violation>,
    repairs: Vec<Repair>,
    sensitive: bool,
    /// The value that is being tried as a list's only item, which must not be tried as one again.
    lone: Option<*const Raw>,
    depth: usize,
    steps_left: usize,
    exhausted: bool,
}

impl<'a> Aligner<'a> {
    pub(crate) fn new(reading: Reading<'a>, bytes: usize) -> Self {
        Self {
            reading,
            path: String::new(),
            violations: Vec::new(),
            repairs: Vec::new(),
            sensitive: false,
            lone: None,
            depth: 0,
            steps_left: bytes.saturating_mul(STEPS_PER_BYTE).saturating_add(10_000),
            exhausted: false,
        }
    }

    /// Aligns a whole reply.
    pub(super) fn root(&mut self, place: Place<'_>) -> Aligned {
        let contract = self.reading.contract;
        // A small model may write out its tool call as text.
        let is_call =
            place.members().len() == 2 && place.get("name").and_then(Place::text) == Some(&contract.name);
        if let Some(arguments) =
            place.get("arguments").or(place.get("parameters")).filter(|_| is_call && !self.resembles(place))
        {
            let mut aligned = self.root(arguments);
            aligned.repairs.insert(0, Repair { path: String::new(), kind: RepairKind::Wrapper });
            return aligned;
        }
        let Some(wrapper) = contract.wrapper else { return self.part(&contract.root, place, "") };
        // A unit struct has no fields to give, as a tool that takes no arguments.
        if matches!((&contract.resolve(&contract.root).form, place.raw()), (Form::Null, Raw::Object(members)) if members.is_empty())
        {
            return self.part(&contract.root, Document { values: vec![Raw::Null] }.place(0), wrapper);
        }
        let is_wrapped = !self.reading.plain && place.members().iter().any(|(key, _)| fold(key) == wrapper);
        let mut wrapped = is_wrapped.then(|| {
            let mut aligned = self.part(&contract.wrapped_root(), place, "");
            aligned.value = if let Some(Value::Object(mut members)) = aligned.value {
                members.pop().map(|(_, value)| value)
            } else {
                None
            };
            aligned
        });
        // An object of the wrapper's key alone is never meant as the bare value.
        if let Some(wrapped) = wrapped.take_if(|_| place.members().len() == 1) {
            return wrapped;
        }
        let mut bare = self.part(&contract.root, place, wrapper);
        bare.repairs.insert(0, Repair { path: String::new(), kind: RepairKind::PlainForm });
        match wrapped {
            Some(wrapped) if wrapped.value.is_some() && bare.value.is_some() => {
                let message = format!(
                    "the reply can be read in two ways; give an object whose only field is `{wrapper}`"
                );
                Aligned::failed(Violation::of(ViolationKind::Schema, "", message))
            }
            Some(wrapped) if bare.value.is_none() => wrapped,
            _ => bare,
        }
    }

    /// Aligns the part of a reply at `path`.
    pub(crate) fn part(&mut self, node: &Node, place: Place<'_>, path: &str) -> Aligned {
        path.clone_into(&mut self.path);
        let aligned = self.attempt(|aligner| aligner.align(node, place));
        if self.exhausted {
            return Aligned::failed(Violation::of(
                ViolationKind::Limit,
                path,
                "the reply is nested too deeply to match with its type",
            ));
        }
        aligned
    }

    /// Whether a value is meant as an answer, by its outermost keys.
    pub(crate) fn resembles(&self, place: Place<'_>) -> bool {
        let contract = self.reading.contract;
        let (mut pending, mut names) = (vec![&contract.root], Vec::from_iter(contract.wrapper.map(fold)));
        for _ in 0..256 {
            let Some(node) = pending.pop().map(|node| contract.resolve(node)) else { break };
            match &node.form {
                Form::Object(object) => names.extend(object.props.iter().map(|prop| fold(&prop.name))),
                _ => pending.extend(node.children()),
            }
        }
        let has_key = |place: Place<'_>| place.members().iter().any(|(key, _)| names.contains(&fold(key)));
        match place.raw() {
            Raw::List(items) => items.iter().any(|item| has_key(place.to(*item))),
            _ => {
                has_key(place)
                    && !(place.get("name").is_some()
                        && place.get("arguments").is_some()
                        && !names.contains(&fold("arguments")))
            }
        }
    }

    /// Runs `align` on the side, so that its findings count only if they are adopted.
    fn attempt(&mut self, align: impl FnOnce(&mut Self) -> Option<Value>) -> Aligned {
        let (violations, repairs) = (self.violations.len(), self.repairs.len());
        let value = align(self);
        Aligned {
            value,
            violations: self.violations.split_off(violations),
            repairs: self.repairs.split_off(repairs),
        }
    }

    fn adopt(&mut self, aligned: Aligned) -> Option<Value> {
        self.violations.extend(aligned.violations);
        self.repairs.extend(aligned.repairs);
        aligned.value
    }

    fn align(&mut self, node: &Node, place: Place<'_>) -> Option<Value> {
        self.exhausted |= self.depth == MAX_STEPS_DEEP || self.steps_left == 0;
        if self.exhausted {
            return None;
        }
        self.spend(match place.raw() {
            Raw::Text(text) | Raw::Number(text) => text.len() / 2,
            _ => place.members().iter().map(|(key, _)| 1 + key.len() / 8).sum(),
        });
        self.depth += 1;
        let was_sensitive = self.sensitive;
        self.sensitive |= node.sensitive;
        let value = self.form(node, place).and_then(|value| self.convert(node, value));
        self.sensitive = was_sensitive;
        self.depth -= 1;
        value
    }

    fn spend(&mut self, more: usize) {
        self.steps_left = self.steps_left.saturating_sub(1 + more);
    }

    fn form(&mut self, node: &Node, place: Place<'_>) -> Option<Value> {
        match (&node.form, place.raw()) {
            (Form::Ref(def), _) => self.align(&self.reading.contract.defs[*def].node, place),
            (Form::Null | Form::Nullable(_), Raw::Null) => Some(Value::Null),
            (Form::Nullable(inner), _) => self.align(inner, place),
            (Form::Union(parts), _) => self.union(parts, place),
            (Form::Json, _) => self.json(place),
            (Form::Object(_) | Form::List { .. } | Form::Tuple(_) | Form::Map { .. }, Raw::Text(text))
                if text.trim_start().starts_with(['{', '[']) =>
            {
                self.nested(node, text)
            }
            (Form::Object(object), _) => self.object(node, object, place),
            (Form::List { item, count }, _) => self.list(node, item, *count, place),
            (Form::Tuple(items), _) => self.tuple(items, place),
            (Form::Map { key, value, count }, _) => self.map(node, [key, value], *count, place),
            _ => self.scalar(node, place),
        }
    }

    fn nested(&mut self, node: &Node, text: &str) -> Option<Value> {
        let Some((document, id)) = Reader::value(text) else {
            return self.reject("must be JSON itself, not a string");
        };
        self.repair(RepairKind::NestedJson);
        self.form(node, document.place(id))
    }

    /// Runs the user's own conversions and rules on a part that has the right form.
    fn convert(&mut self, node: &Node, value: Value) -> Option<Value> {
        if let Some(error) = node.converts.iter().find_map(|convert| convert(&value).err()) {
            let mut violation =
                Violation::of(ViolationKind::Schema, &self.path, format!("is not valid: {error}"));
            let mut secrets = Vec::new();
            value.secrets(self.sensitive, &mut secrets);
            violation.redact(&secrets);
            self.violations.push(violation);
            return None;
        }
        if self.reading.contract.has_rules && !node.rules.is_empty() {
            let mut secrets = Vec::new();
            value.secrets(self.sensitive, &mut secrets);
            for mut violation in node.rules.iter().flat_map(|rules| rules(&value)) {
                violation.redact(&secrets);
                self.violations.push(violation.under(&self.path));
            }
        }
        Some(if node.sensitive { Value::Sensitive(Box::new(value)) } else { value })
    }

    fn hold(&mut self, node: &Node, subject: Subject<'_>) {
        for constraint in
            node.constraints().filter(|constraint| !constraint.allows(subject, self.reading.sources))
        {
            self.violations.push(breach(constraint, subject, &self.path, self.sensitive));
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
        self.spend(self.path.len() / 2);
        self.repairs.push(Repair { path: self.path.clone(), kind });
    }

    fn reject(&mut self, message: &str) -> Option<Value> {
        self.spend(self.path.len() / 2);
        self.violations.push(Violation::of(ViolationKind::Schema, &self.path, message));
        None
    }

    /// `demand` follows "must".
    fn mismatch(&mut self, demand: &str, place: Place<'_>) -> Option<Value> {
        let found = match place.raw() {
            Raw::Null => "null".into(),
            Raw::List(_) => "a list".into(),
            Raw::Object(_) => "an object".into(),
            _ if self.sensitive => "something else".into(),
            Raw::Bool(flag) => flag.to_string(),
            Raw::Number(digits) => digits.chars().take(40).collect(),
            Raw::Text(text) => excerpt(text),
        };
        self.reject(&format!("must {demand}, but is {found}"))
    }
}
