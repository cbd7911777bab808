//! Checks a typed value. Generated code only says which field is which; all decisions are here.

use std::cell::RefCell;
use std::collections::HashMap;

use super::{Part, Subject, Violation, ViolationKind, breach};
use crate::path::{push_index, push_name, tuple_key};
use crate::shape::{Body, Constraint, Field, Kind, Named, Num, Payload, Shape, Tagging, TextForm};

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// Constraints and rules, for a value built by hand.
    Everything,
    /// Rules alone: decoding has checked the constraints, and has run the rules within sets and maps.
    Rules,
    /// No checks. The value is spelled out, so that `unique` can compare items of any type.
    Spell,
    /// The same, but a converted value is spelled as it is held, and not as it is on the wire.
    Identify,
}

struct Walk {
    pass: Pass,
    violations: RefCell<Vec<Violation>>,
    /// `None` once a part is met that cannot be spelled out.
    spelling: RefCell<Option<String>>,
}

/// A place in a value. Places link to their parents on the stack, so a path is only built for a violation.
#[derive(Clone, Copy)]
pub struct At<'a> {
    walk: &'a Walk,
    parent: Option<&'a At<'a>>,
    step: Step,
    constraints: &'static [Constraint],
}

#[derive(Clone, Copy)]
enum Step {
    /// Into a newtype or a flattened field: the same place on the wire, under the same constraints.
    Inward,
    Name(&'static str),
    Member(usize),
    Item(usize),
    Key(usize),
    Entry(usize),
}

/// The fields of the struct or variant at a place.
pub struct Fields<'a> {
    at: At<'a>,
    payload: Payload,
}

impl Walk {
    fn run(pass: Pass, visit: impl FnOnce(&At<'_>)) -> Self {
        let walk = Self {
            pass,
            violations: RefCell::default(),
            spelling: RefCell::new(Some(String::new())),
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

pub fn walk(pass: Pass, visit: impl FnOnce(&At<'_>)) -> Vec<Violation> {
    Walk::run(pass, visit).violations.into_inner()
}

/// A text that is equal for equal values, unless a part of the value is of a foreign type.
pub fn spell(pass: Pass, visit: impl FnOnce(&At<'_>)) -> Option<String> {
    Walk::run(pass, visit).spelling.into_inner()
}

impl<'a> At<'a> {
    #[inline]
    fn child(&'a self, step: Step, constraints: &'static [Constraint]) -> Self {
        Self {
            walk: self.walk,
            parent: Some(self),
            step,
            constraints,
        }
    }

    /// Enters a struct, or the enum variant at this position in the shape.
    #[inline]
    pub fn enter(&'a self, shape: &'static Shape, variant: usize) -> Fields<'a> {
        self.spell(Part::Count(variant));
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

    /// The value is a variant that serde skips, which no reply can hold.
    pub fn skipped(&self) {
        self.refuse("is a variant that serde does not read");
    }

    /// The value is of a foreign type, whose wire form cannot be seen from here.
    pub fn opaque(&self) {
        self.walk.spelling.replace(None);
    }

    /// Whether constraints are looked at, rather than rules alone.
    #[inline]
    pub fn inspects(&self) -> bool {
        self.walk.pass != Pass::Rules
    }

    pub(super) fn runs_rules(&self) -> bool {
        !self.spells()
    }

    pub(super) fn report(&self, violation: Violation) {
        self.walk.violations.borrow_mut().push(violation);
    }

    /// A nested `Validate` runs both for itself and for its parent.
    pub(super) fn report_once(&self, violation: Violation) {
        if !self
            .walk
            .violations
            .borrow()
            .iter()
            .rev()
            .take(256)
            .any(|known| *known == violation)
        {
            self.report(violation);
        }
    }

    pub fn refuse(&self, message: &str) {
        if self.walk.pass == Pass::Everything {
            self.report(Violation::of(ViolationKind::Schema, &self.path(), message));
        }
    }

    pub(super) fn path(&self) -> String {
        let mut path = self.parent.map(At::path).unwrap_or_default();
        match self.step {
            Step::Inward => {}
            Step::Name(name) => push_name(&mut path, name),
            Step::Member(index) => push_name(&mut path, &tuple_key(index)),
            Step::Item(index) => push_index(&mut path, index),
            Step::Key(index) | Step::Entry(index) => {
                push_index(&mut path, index);
                push_name(
                    &mut path,
                    if matches!(self.step, Step::Key(_)) {
                        "key"
                    } else {
                        "value"
                    },
                );
            }
        }
        path
    }

    fn each_constraint(&self, visit: &mut dyn FnMut(&'static Constraint)) {
        fn flat(constraints: &'static [Constraint], visit: &mut dyn FnMut(&'static Constraint)) {
            constraints.iter().for_each(|constraint| {
                if let Constraint::Unsent(inner) = constraint {
                    flat(inner, visit)
                } else {
                    visit(constraint)
                }
            });
        }
        flat(self.constraints, visit);
        match (self.parent, self.step) {
            (Some(parent), Step::Inward) => parent.each_constraint(visit),
            (Some(parent), Step::Item(_) | Step::Entry(_)) => {
                parent.each_constraint(&mut |constraint| {
                    if let Constraint::Each(inner) = constraint {
                        flat(inner, visit);
                    }
                })
            }
            _ => {}
        }
    }

    fn has(&self, wanted: fn(&Constraint) -> bool) -> bool {
        let mut found = false;
        self.each_constraint(&mut |constraint| found |= wanted(constraint));
        found
    }

    fn is_sensitive(&self) -> bool {
        self.has(|constraint| matches!(constraint, Constraint::Sensitive))
            || self.parent.is_some_and(At::is_sensitive)
    }

    #[inline]
    pub fn spell(&self, part: Part<'_>) {
        if self.spells()
            && let Some(spelling) = &mut *self.walk.spelling.borrow_mut()
        {
            part.write(spelling);
        }
    }

    fn hold(&self, subject: Subject<'_>) {
        if self.walk.pass == Pass::Everything {
            self.each_constraint(&mut |constraint| {
                if !constraint.allows(subject, None) {
                    self.report(breach(
                        constraint,
                        subject,
                        &self.path(),
                        self.is_sensitive(),
                    ));
                }
            });
        }
    }

    #[inline]
    pub fn text(&self, text: &str) {
        self.formed(text, &TextForm::PLAIN);
    }

    #[inline]
    pub(crate) fn formed(&self, text: &str, form: &'static TextForm) {
        self.spell(Part::Text(text));
        self.hold(Subject::Text(text, form));
    }

    /// Whether equal values have to give equal texts.
    pub(crate) fn spells(&self) -> bool {
        matches!(self.walk.pass, Pass::Spell | Pass::Identify)
    }

    /// Whether a converted value is spelled as it is held.
    pub fn identifies(&self) -> bool {
        self.walk.pass == Pass::Identify
    }

    #[inline]
    pub fn number(&self, number: Num) {
        self.spell(Part::Number(number));
        match number {
            Num::Int(int) if int < i64::MIN.into() || int > u64::MAX.into() => {
                self.refuse("must fit in 64 bits")
            }
            _ if !number.as_f64().is_finite() => self.refuse("must be a finite number"),
            _ => self.hold(Subject::Number(number)),
        }
    }

    pub fn member(&'a self, index: usize) -> Self {
        self.child(Step::Member(index), &[])
    }

    pub fn list<T: Copy>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        visit: impl Fn(T, &At<'_>),
    ) {
        self.spell(Part::Count(items.len()));
        self.hold(Subject::Items(items.len()));
        let unique = self.walk.pass == Pass::Everything
            && self.has(|constraint| matches!(constraint, Constraint::Unique));
        let mut seen = HashMap::new();
        for (index, item) in items.enumerate() {
            let at = self.child(Step::Item(index), &[]);
            visit(item, &at);
            if unique && let Some(spelling) = spell(Pass::Spell, |at| visit(item, at)) {
                let first = *seen.entry(spelling).or_insert(index);
                if first != index {
                    at.refuse(&format!("repeats item {first}; the items must differ"));
                }
            }
        }
    }

    /// Visits a set's items or a map's entries, whose order says nothing.
    pub fn unordered<T>(
        &self,
        members: impl ExactSizeIterator<Item = T>,
        visit: impl Fn(T, usize, &At<'_>),
    ) {
        match self.walk.pass {
            Pass::Rules => {}
            Pass::Everything => {
                self.hold(Subject::Items(members.len()));
                members
                    .enumerate()
                    .for_each(|(index, member)| visit(member, index, self));
            }
            pass @ (Pass::Spell | Pass::Identify) => {
                match members
                    .map(|member| spell(pass, |at| visit(member, 0, at)))
                    .collect::<Option<Vec<_>>>()
                {
                    Some(mut spellings) => {
                        spellings.sort();
                        self.spell(Part::Members(&spellings));
                    }
                    None => self.opaque(),
                }
            }
        }
    }

    pub fn item(&'a self, index: usize) -> Self {
        self.child(Step::Item(index), &[])
    }

    pub fn entry(&'a self, index: usize) -> [Self; 2] {
        [
            self.child(Step::Key(index), &[]),
            self.child(Step::Entry(index), &[]),
        ]
    }
}

impl<'a> Fields<'a> {
    /// The place of the field at this position in the shape.
    #[inline]
    pub fn at(&'a self, index: usize) -> At<'a> {
        let field = self.payload.fields().get(index);
        let step = match (self.payload, field) {
            (Payload::Tuple(_), _) => Step::Member(index),
            (Payload::Fields(_), Some(Field { name, options, .. })) if !options.flatten => {
                Step::Name(name)
            }
            _ => Step::Inward,
        };
        self.at
            .child(step, field.map_or(&[], |field| field.constraints))
    }
}
