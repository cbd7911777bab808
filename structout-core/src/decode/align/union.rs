use std::collections::HashSet;

use super::object::{match_members, names};
use super::spelling::choice;
use super::{Aligned, Aligner};
use crate::check::excerpt;
use crate::contract::{Form, Node, Prop, Role};
use crate::decode::reader::Reader;
use crate::decode::{Repair, RepairKind};
use crate::json::agree;
use crate::path::push_name;
use crate::tree::{Style, Tree, Value};

/// How well a value's outside fits a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// Only after a repair that changes its JSON type.
    Coerced,
    /// The right JSON type, with some keys missing or unknown.
    Loose,
    Close,
}

/// In a JSON Schema, a tag is a required property with one allowed string.
fn is_tag(prop: &Prop) -> bool {
    let is_constant = matches!(&prop.node.form, Form::Choice(options) if options.len() == 1);
    prop.role == Role::Tag || (prop.node.is_imported && prop.role == Role::Field && is_constant)
}

/// The name of the branches' tag, and what was written for it.
fn tag<'t>(branches: &[(usize, &'t Node)], written: &'t Tree) -> Option<(&'t str, &'t str)> {
    let Form::Object(object) = &branches.first()?.1.form else {
        return None;
    };
    let name = &object.props.iter().find(|prop| is_tag(prop))?.name;
    Some((name, written.get(name)?.text()?))
}

/// Of the readings that a JSON Schema's branches give, keeps those that drop, break and mend the least.
fn keep_the_best(readings: &mut Vec<Aligned>) {
    let flaws = |reading: &Aligned| {
        let count = |is: fn(RepairKind) -> bool| {
            reading
                .repairs
                .iter()
                .filter(|repair| is(repair.kind))
                .count()
        };
        let dropped = count(|kind| kind == RepairKind::ExtraField);
        let changed =
            count(|kind| !matches!(kind, RepairKind::MissingField | RepairKind::PlainForm));
        (
            dropped,
            reading.violations.len(),
            changed,
            reading.repairs.len(),
        )
    };
    let least = readings.iter().map(flaws).min();
    readings.retain(|reading| Some(flaws(reading)) == least);
    // One branch may take a null that another reads as a property left out.
    let plain = |reading: &Aligned| reading.tree.to_plain(Style::Whole);
    readings.dedup_by(|later, earlier| agree(&plain(later), &plain(earlier), PartialEq::eq));
    if readings
        .first()
        .is_some_and(|reading| !reading.violations.is_empty())
    {
        readings.truncate(1);
    }
}

impl Aligner<'_> {
    pub(super) fn union(&mut self, node: &Node, parts: &[Node], written: &Tree) -> Tree {
        let mut branches = Vec::new();
        self.branches(parts, 0, &mut branches);
        let fits: Vec<_> = branches
            .iter()
            .map(|(_, leaf)| self.fit(leaf, written))
            .collect();
        let best = fits.iter().copied().max().unwrap_or(Fit::No);
        if best <= Fit::Coerced
            && let Some(aligned) = self.unwrapped(node, written)
        {
            return self.adopt(aligned);
        }
        // A JSON Schema's branches may differ only in what they leave optional, or in their constraints.
        let least = if node.is_imported {
            best.min(Fit::Loose)
        } else {
            best
        };
        let fitting = branches
            .iter()
            .zip(&fits)
            .filter(|(_, fit)| **fit >= least && best != Fit::No);
        let has_rivals = fitting.clone().count() > 1;
        let mut tops: Vec<_> = fitting
            .map(|((top, leaf), _)| {
                (
                    if has_rivals {
                        self.plain_faults(leaf, written)
                    } else {
                        (0, 0)
                    },
                    *top,
                )
            })
            .collect();
        tops.sort_unstable();
        tops.dedup();
        // Of the variants that are sure to fail, only the nearest is read, and only for want of a better word.
        let doomed = tops
            .iter()
            .find(|((faults, _), _)| *faults > 0)
            .map(|(_, top)| *top);
        tops.retain(|((faults, _), _)| *faults == 0);
        let mut readings = Vec::new();
        for (_, top) in tops {
            let aligned = self.attempt(|aligner| {
                let tree = aligner.align(&parts[top], written);
                aligner.claim(&parts[..top], &parts[top], tree)
            });
            if aligned.fits()
                && aligned.repairs.is_empty()
                && (aligned.violations.is_empty() || !node.is_imported)
            {
                return self.adopt(aligned);
            }
            readings.push(aligned);
        }
        let (mut valid, invalid): (Vec<_>, Vec<_>) =
            readings.into_iter().partition(|reading| reading.fits());
        // A bad value in one variant's field must not make the reply another variant that lacks the field.
        if doomed.is_some() || !invalid.is_empty() {
            let claimed = self.claimed(&branches, &fits, written);
            let is_lost = |repair: &Repair| {
                repair.kind == RepairKind::ExtraField && claimed.contains(&repair.path)
            };
            valid.retain(|reading| !reading.repairs.iter().any(is_lost));
        }
        if node.is_imported {
            keep_the_best(&mut valid);
        }
        valid.dedup_by(|a, b| a.tree == b.tree);
        let nearest = invalid
            .into_iter()
            .filter(|_| best > Fit::Coerced)
            .min_by_key(|reading| reading.violations.len());
        let nearest = nearest.or_else(|| {
            let top = doomed.filter(|_| valid.is_empty())?;
            Some(self.attempt(|aligner| aligner.align(&parts[top], written)))
        });
        match (valid.pop(), nearest) {
            (Some(_), _) if !valid.is_empty() => {
                self.reject("fits more than one variant; give exactly the fields of one")
            }
            (Some(reading), _) | (None, Some(reading)) => self.adopt(reading),
            (None, None) => {
                let forms: Vec<_> = branches.iter().map(|(_, leaf)| self.sketch(leaf)).collect();
                let demand = format!("be one of {}", forms.join(", "));
                match tag(&branches, written).filter(|_| !self.sensitive) {
                    Some((name, text)) => self.reject(&format!(
                        "must {demand}, but its {name:?} is {}",
                        excerpt(text)
                    )),
                    None => self.misshapen(&demand, written),
                }
            }
        }
    }

    /// The value inside a string or a wrapper object, if that fits.
    fn unwrapped(&mut self, node: &Node, written: &Tree) -> Option<Aligned> {
        let nested = written
            .text()
            .filter(|text| text.trim_start().starts_with(['{', '[']))
            .and_then(Reader::value)
            .map(|inner| inner.placed(&written.span));
        let (kind, inner) = match (&nested, written.members()) {
            (Some(inner), _) => (RepairKind::NestedJson, inner),
            (None, [(key, member)])
                if !member.members().is_empty() && self.is_neutral(key, node) =>
            {
                (RepairKind::Wrapper, member)
            }
            _ => return None,
        };
        let aligned = self.attempt(|aligner| {
            aligner.repair(kind);
            aligner.form(node, inner)
        });
        aligned.fits().then_some(aligned)
    }

    /// How many of an object's members plainly cannot be their fields' types, and how many need a repair. It looks no
    /// deeper, so that a wrong variant of a recursive type is not read to its end.
    fn plain_faults(&mut self, leaf: &Node, written: &Tree) -> (usize, usize) {
        let Form::Object(object) = &leaf.form else {
            return (0, 0);
        };
        let contract = self.reading.contract;
        let is_shallow = |prop: &Prop, member: &Tree| match &member.value {
            Value::Text(text) => !text.trim_start().starts_with(['{', '[']),
            Value::List(_) | Value::Object(_) => contract.resolve(&prop.node).children().is_empty(),
            _ => true,
        };
        let fields = object
            .props
            .iter()
            .zip(match_members(names(object), written.members()).fields);
        (fields.filter_map(|(prop, found)| Some((prop, &found.first()?.1))))
            .filter(|(prop, member)| is_shallow(prop, member))
            .map(|(prop, member)| self.attempt(|aligner| aligner.field(prop, member)))
            .fold((0, 0), |(faults, repairs), read| {
                (
                    faults + usize::from(!read.fits()),
                    repairs + read.repairs.len(),
                )
            })
    }

    /// The paths of the members that some fitting branch has a field for.
    fn claimed(
        &self,
        branches: &[(usize, &Node)],
        fits: &[Fit],
        written: &Tree,
    ) -> HashSet<String> {
        let fitting = branches
            .iter()
            .zip(fits)
            .filter(|(_, fit)| **fit >= Fit::Loose);
        let objects = fitting.filter_map(|((_, leaf), _)| {
            if let Form::Object(object) = &leaf.form {
                Some(object)
            } else {
                None
            }
        });
        let members = objects
            .flat_map(|object| match_members(names(object), written.members()).fields)
            .flatten();
        (members.filter(|(_, member)| !matches!(member.value, Value::Null)))
            .map(|(key, _)| {
                let mut path = self.path.clone();
                push_name(&mut path, key);
                path
            })
            .collect()
    }

    /// Every branch that is no union itself, with the position of the part that it comes from.
    fn branches<'n>(&self, parts: &'n [Node], depth: usize, out: &mut Vec<(usize, &'n Node)>)
    where
        Self: 'n,
    {
        for (top, part) in parts.iter().enumerate() {
            let leaf = self.reading.contract.resolve(part);
            match &leaf.form {
                Form::Union(inner) if depth < 4 => {
                    let start = out.len();
                    self.branches(inner, depth + 1, out);
                    out[start..].iter_mut().for_each(|branch| branch.0 = top);
                }
                _ => out.push((top, leaf)),
            }
        }
    }

    fn fit(&self, node: &Node, written: &Tree) -> Fit {
        match (&node.form, &written.value) {
            (Form::Null | Form::Nullable(_), Value::Null) => Fit::Close,
            (Form::Nullable(inner), _) if !matches!(inner.form, Form::Ref(_)) => {
                self.fit(inner, written)
            }
            (Form::Nullable(_) | Form::Union(_) | Form::Json, _) => Fit::Close,
            (Form::Choice(choices), Value::Text(text)) => {
                choice(choices, text).map_or(Fit::No, |_| Fit::Close)
            }
            (Form::Bool, Value::Bool(_))
            | (Form::Int { .. } | Form::Float { .. }, Value::Digits(_))
            | (Form::Text(_), Value::Text(_)) => Fit::Close,
            (Form::List { .. } | Form::Map { .. }, Value::List(_)) => Fit::Close,
            (Form::Tuple(_), Value::Object(_)) if written.get("item1").is_some() => Fit::Close,
            (Form::Tuple(_), Value::List(_)) | (Form::Map { .. }, Value::Object(_)) => Fit::Loose,
            (Form::Object(object), Value::Object(members)) => {
                let matched = match_members(names(object), members);
                let tags_agree =
                    object
                        .props
                        .iter()
                        .zip(&matched.fields)
                        .all(|(prop, found)| match (&prop.node.form, found.first()) {
                            (Form::Choice(tag), Some((_, member))) if is_tag(prop) => {
                                member.text().and_then(|text| choice(tag, text)).is_some()
                            }
                            _ => !is_tag(prop),
                        });
                let takes_others =
                    node.is_imported && object.props.iter().any(|prop| prop.role == Role::Spliced);
                let is_foreign =
                    matched.extra.len() == members.len() && !members.is_empty() && !takes_others;
                if !tags_agree || is_foreign {
                    Fit::No
                } else if matched.extra.is_empty()
                    && matched.fields.iter().all(|found| !found.is_empty())
                {
                    Fit::Close
                } else {
                    Fit::Loose
                }
            }
            (Form::Text(_), Value::Digits(_))
            | (Form::Bool | Form::Int { .. } | Form::Float { .. }, Value::Text(_))
            | (Form::List { .. }, _) => Fit::Coerced,
            _ => Fit::No,
        }
    }

    pub(super) fn sketch(&self, node: &Node) -> String {
        let quote = |text: &str| format!("{text:?}");
        match &node.form {
            Form::Choice(choices) => choices
                .iter()
                .map(|choice| quote(&choice.name))
                .collect::<Vec<_>>()
                .join(", "),
            Form::Object(object) => {
                let sketch = |prop: &Prop| match is_tag(prop) {
                    true => format!("{}: {}", quote(&prop.name), self.sketch(&prop.node)),
                    false => format!("{}: ..", quote(&prop.name)),
                };
                format!(
                    "{{{}}}",
                    object
                        .props
                        .iter()
                        .map(sketch)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Form::Null | Form::Nullable(_) => "null".into(),
            Form::Bool => "a boolean".into(),
            Form::Int { .. } => "an integer".into(),
            Form::Float { .. } => "a number".into(),
            Form::List { .. } | Form::Map { .. } => "a list".into(),
            Form::Tuple(_) | Form::Union(_) | Form::Ref(_) => "an object".into(),
            Form::Text(_) | Form::Json => "a string".into(),
        }
    }
}
