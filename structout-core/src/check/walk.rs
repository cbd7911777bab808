//! Walks a typed value, to validate it or to write its canonical form.
//!
//! Generated code only says which field is which. All decisions are made here.
//!
//! The canonical form is one text for all equal values. Wire names and paths are those of the JSON
//! that the model writes. A converted value has one type in memory and another in JSON, as with
//! `#[serde(from = ..)]`. A foreign type is no `LlmOutput`, so the walk cannot see into it.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{CanonicalPart, Subject, violation_of};
use crate::path::{push_index, push_name, tuple_key};
use crate::shape::{Body, Constraint, Field, Kind, Named, Num, Payload, Shape, Tagging, TextForm};
use crate::violation::{Violation, ViolationKind};

/// What a walk over a value does.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// Checks constraints and runs rules, as a value that was built by hand needs.
    Everything,
    /// Runs rules alone. Decoding has checked the constraints already, and has run the rules within
    /// sets and maps.
    Rules,
    /// Checks nothing, and writes the value's canonical form. With that, `unique` can compare items
    /// of any type.
    Canonical,
    /// Writes a canonical form in which a converted value is as it is in memory, and not as it is
    /// in JSON. A run uses this to recognise a repeated call of a tool that writes.
    CanonicalAsHeld,
}

/// The state that all positions of one walk share.
struct Walk {
    pass: Pass,
    violations: RefCell<Vec<Violation>>,
    /// The canonical form so far. It becomes `None` at a part that has no canonical form.
    canonical: RefCell<Option<String>>,
}

/// A position in the value being walked. Positions link to their parents on the stack, so a path is
/// built only for a violation.
#[derive(Clone, Copy)]
pub struct At<'a> {
    walk: &'a Walk,
    parent: Option<&'a At<'a>>,
    /// How this position is reached from its parent.
    step: Step,
    /// The constraints that are declared on this very field.
    constraints: &'static [Constraint],
}

/// One step from a value into a part of it.
#[derive(Clone, Copy)]
enum Step {
    /// Enters a newtype or a flattened field, which keeps the wire path and the constraints.
    Inward,
    /// Enters the field or variant with this wire name.
    Name(&'static str),
    TupleField(usize),
    /// Enters an item of a list or a set.
    Item(usize),
    /// Enters the key of the map entry at this index.
    Key(usize),
    /// Enters the value of the map entry at this index.
    Value(usize),
}

/// How many of the latest violations are searched for a duplicate.
const DUPLICATE_WINDOW: usize = 256;

/// The fields of the struct or variant that a walk has entered.
pub struct Fields<'a> {
    at: At<'a>,
    payload: Payload,
}

impl Walk {
    /// Runs `visit` from the root position, and returns the finished walk.
    fn run(pass: Pass, visit: impl FnOnce(&At<'_>)) -> Self {
        let walk = Self {
            pass,
            violations: RefCell::default(),
            canonical: RefCell::new(Some(String::new())),
        };
        visit(&At {
            walk: &walk,
            parent: None,
            step: Step::Inward,
            constraints: &[],
        });
        walk
    }
}

/// Runs a validating pass and returns its violations. `visit` walks the value from its root.
pub(crate) fn walk(pass: Pass, visit: impl FnOnce(&At<'_>)) -> Vec<Violation> {
    Walk::run(pass, visit).violations.into_inner()
}

/// Returns the canonical form of the value that `visit` walks: a text that is equal for equal
/// values. Returns `None` if a part of the value is of a foreign type.
pub fn canonical_form(pass: Pass, visit: impl FnOnce(&At<'_>)) -> Option<String> {
    Walk::run(pass, visit).canonical.into_inner()
}

impl<'a> At<'a> {
    /// Returns the position one `step` below this one, where these `constraints` are declared.
    #[inline]
    fn child(&'a self, step: Step, constraints: &'static [Constraint]) -> Self {
        Self {
            walk: self.walk,
            parent: Some(self),
            step,
            constraints,
        }
    }

    /// Enters a struct, or the enum variant at index `variant` in the shape.
    #[inline]
    pub fn enter(&'a self, shape: &'static Shape, variant: usize) -> Fields<'a> {
        self.write_canonical(CanonicalPart::Count(variant));

        let (step, payload) = match &shape.0 {
            Kind::Named(Named {
                body: Body::Struct(payload),
                ..
            }) => (Step::Inward, *payload),
            Kind::Named(Named {
                body: Body::Newtype { field, .. },
                ..
            }) => (Step::Inward, Payload::Newtype(field)),
            Kind::Named(Named {
                body: Body::Enum(variants),
                ..
            }) if variant < variants.len() => {
                let step = match variants[variant].tagging {
                    Tagging::External => Step::Name(variants[variant].name),
                    Tagging::Adjacent { content, .. } => Step::Name(content),
                    Tagging::Internal { .. } | Tagging::Untagged => Step::Inward,
                };
                (step, variants[variant].payload)
            }
            _ => (Step::Inward, Payload::Unit),
        };

        Fields {
            at: self.child(step, &[]),
            payload,
        }
    }

    /// Reports that the value is a skipped variant, which no reply can hold.
    pub fn skipped(&self) {
        self.refuse("is a variant that is skipped");
    }

    /// Notes that the value is of a foreign type. Its wire form cannot be seen from here, so the
    /// walk gives no canonical form.
    pub fn opaque(&self) {
        self.walk.canonical.replace(None);
    }

    /// Returns true if this pass looks at the values themselves, and does not only run rules.
    /// Generated code skips a costly conversion otherwise.
    #[inline]
    pub fn inspects(&self) -> bool {
        self.walk.pass != Pass::Rules
    }

    pub(super) fn runs_rules(&self) -> bool {
        !self.is_canonicalizing()
    }

    pub(super) fn report(&self, violation: Violation) {
        self.walk.violations.borrow_mut().push(violation);
    }

    /// Reports `violation` unless it was just reported. A nested `Validate` runs both for itself
    /// and for its parent.
    pub(super) fn report_once(&self, violation: Violation) {
        let mut violations = self.walk.violations.borrow_mut();
        let mut latest = violations.iter().rev().take(DUPLICATE_WINDOW);
        if !latest.any(|known| *known == violation) {
            violations.push(violation);
        }
    }

    /// Reports a schema violation at this position, if the pass checks constraints.
    pub(crate) fn refuse(&self, message: &str) {
        if self.walk.pass == Pass::Everything {
            self.report(Violation::of(ViolationKind::Schema, &self.path(), message));
        }
    }

    /// Builds the wire path of this position.
    pub(super) fn path(&self) -> String {
        let mut path = self.parent.map(At::path).unwrap_or_default();
        match self.step {
            Step::Inward => {}
            Step::Name(name) => push_name(&mut path, name),
            Step::TupleField(index) => push_name(&mut path, &tuple_key(index)),
            Step::Item(index) => push_index(&mut path, index),
            Step::Key(index) => {
                push_index(&mut path, index);
                push_name(&mut path, "key");
            }
            Step::Value(index) => {
                push_index(&mut path, index);
                push_name(&mut path, "value");
            }
        }
        path
    }

    /// Visits the constraints that apply here: this field's own, those that a newtype inherits, and
    /// those in a surrounding collection's `each(..)`.
    fn for_each_constraint(&self, visit: &mut dyn FnMut(&'static Constraint)) {
        /// Visits `constraints`, and those inside an `Unsent`, which are checked though they are
        /// not in the schema.
        fn flatten(constraints: &'static [Constraint], visit: &mut dyn FnMut(&'static Constraint)) {
            for constraint in constraints {
                match constraint {
                    Constraint::Unsent(inner) => flatten(inner, visit),
                    _ => visit(constraint),
                }
            }
        }

        flatten(self.constraints, visit);
        match (self.parent, self.step) {
            (Some(parent), Step::Inward) => parent.for_each_constraint(visit),
            (Some(parent), Step::Item(_) | Step::Value(_)) => {
                parent.for_each_constraint(&mut |constraint| {
                    if let Constraint::Each(inner) = constraint {
                        flatten(inner, visit);
                    }
                })
            }
            _ => {}
        }
    }

    fn has_constraint(&self, wanted: fn(&Constraint) -> bool) -> bool {
        let mut found = false;
        self.for_each_constraint(&mut |constraint| found |= wanted(constraint));
        found
    }

    /// Returns true if this position, or one that holds it, is marked `sensitive`.
    fn is_sensitive(&self) -> bool {
        self.has_constraint(|constraint| matches!(constraint, Constraint::Sensitive))
            || self.parent.is_some_and(At::is_sensitive)
    }

    /// Appends `part` to the canonical form, if the pass writes one.
    #[inline]
    pub(crate) fn write_canonical(&self, part: CanonicalPart<'_>) {
        if self.is_canonicalizing()
            && let Some(canonical) = &mut *self.walk.canonical.borrow_mut()
        {
            part.write(canonical);
        }
    }

    /// Reports each constraint here that `subject` breaks, if the pass checks constraints.
    fn check_constraints(&self, subject: Subject<'_>) {
        if self.walk.pass != Pass::Everything {
            return;
        }
        self.for_each_constraint(&mut |constraint| {
            if !constraint.allows(subject, None) {
                let violation =
                    violation_of(constraint, subject, &self.path(), self.is_sensitive());
                self.report(violation);
            }
        });
    }

    /// Visits a plain string.
    #[inline]
    pub(crate) fn text(&self, text: &str) {
        self.text_in_form(text, &TextForm::PLAIN);
    }

    /// Visits a string that has a syntax of its own, such as a date.
    #[inline]
    pub(crate) fn text_in_form(&self, text: &str, form: &'static TextForm) {
        self.write_canonical(CanonicalPart::Text(text));
        self.check_constraints(Subject::Text(text, form));
    }

    /// Returns true if this pass writes a canonical form, so that equal values must give equal
    /// texts.
    pub(crate) fn is_canonicalizing(&self) -> bool {
        matches!(self.walk.pass, Pass::Canonical | Pass::CanonicalAsHeld)
    }

    /// Returns true in [`Pass::CanonicalAsHeld`], where generated code walks a converted value's
    /// own fields.
    pub fn identifies(&self) -> bool {
        self.walk.pass == Pass::CanonicalAsHeld
    }

    /// Visits a number, which must be one that JSON can carry.
    #[inline]
    pub(crate) fn number(&self, number: Num) {
        self.write_canonical(CanonicalPart::Number(number));
        match number {
            Num::Int(int) if int < i64::MIN.into() || int > u64::MAX.into() => {
                self.refuse("must fit in 64 bits")
            }
            _ if !number.as_f64().is_finite() => self.refuse("must be a finite number"),
            _ => self.check_constraints(Subject::Number(number)),
        }
    }

    /// Returns the position of a tuple's field.
    pub(crate) fn member(&'a self, index: usize) -> Self {
        self.child(Step::TupleField(index), &[])
    }

    /// Visits a list and its items, and enforces `unique`.
    pub(crate) fn list<T: Copy>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        visit: impl Fn(T, &At<'_>),
    ) {
        self.write_canonical(CanonicalPart::Count(items.len()));
        self.check_constraints(Subject::Items(items.len()));

        let unique = self.walk.pass == Pass::Everything
            && self.has_constraint(|constraint| matches!(constraint, Constraint::Unique));
        let mut seen = HashMap::new();
        for (index, item) in items.enumerate() {
            let at = self.child(Step::Item(index), &[]);
            visit(item, &at);

            if unique && let Some(canonical) = canonical_form(Pass::Canonical, |at| visit(item, at))
            {
                let first = *seen.entry(canonical).or_insert(index);
                if first != index {
                    at.refuse(&format!("repeats item {first}; the items must differ"));
                }
            }
        }
    }

    /// Visits a set's items or a map's entries, whose order has no meaning.
    pub(crate) fn unordered<T>(
        &self,
        members: impl ExactSizeIterator<Item = T>,
        visit: impl Fn(T, usize, &At<'_>),
    ) {
        match self.walk.pass {
            // Decoding has run the members' rules already, while it knew each member's index in the
            // reply.
            Pass::Rules => {}
            Pass::Everything => {
                self.check_constraints(Subject::Items(members.len()));
                for (index, member) in members.enumerate() {
                    visit(member, index, self);
                }
            }
            pass @ (Pass::Canonical | Pass::CanonicalAsHeld) => {
                let forms = members.map(|member| canonical_form(pass, |at| visit(member, 0, at)));
                match forms.collect::<Option<Vec<_>>>() {
                    Some(mut forms) => {
                        forms.sort();
                        self.write_canonical(CanonicalPart::Members(&forms));
                    }
                    None => self.opaque(),
                }
            }
        }
    }

    /// Returns the position of a set's item.
    pub(crate) fn item(&'a self, index: usize) -> Self {
        self.child(Step::Item(index), &[])
    }

    /// Returns the positions of a map entry's key and value.
    pub(crate) fn entry(&'a self, index: usize) -> [Self; 2] {
        [
            self.child(Step::Key(index), &[]),
            self.child(Step::Value(index), &[]),
        ]
    }
}

impl<'a> Fields<'a> {
    /// Returns the position of the field at `index` in the shape.
    #[inline]
    pub fn at(&'a self, index: usize) -> At<'a> {
        let field = self.payload.fields().get(index);
        let step = match (self.payload, field) {
            (Payload::Tuple(_), _) => Step::TupleField(index),
            (Payload::Fields(_), Some(Field { name, options, .. })) if !options.flatten => {
                Step::Name(name)
            }
            _ => Step::Inward,
        };
        self.at
            .child(step, field.map_or(&[], |field| field.constraints))
    }
}
