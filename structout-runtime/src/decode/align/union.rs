use std::collections::HashSet;

use super::object::{match_members, names};
use super::scalar::{choice, fold};
use super::{Aligned, Aligner};
use crate::contract::{Form, Node, Role};
use crate::decode::reader::Reader;
use crate::decode::{Repair, RepairKind};
use crate::path::push_name;
use crate::tree::{Tree, Value};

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

fn has_tag(node: &Node) -> bool {
    matches!(&node.form, Form::Object(object) if object.props.iter().any(|prop| prop.role == Role::Tag))
}

impl Aligner<'_> {
    pub(super) fn union(&mut self, parts: &[Node], written: &Tree) -> Tree {
        let mut branches = Vec::new();
        self.branches(parts, 0, &mut branches);
        let fits: Vec<_> = branches.iter().map(|(_, leaf)| self.fit(leaf, written)).collect();
        let best = fits.iter().copied().max().unwrap_or(Fit::No);
        if best <= Fit::Coerced
            && let Some(aligned) =
                self.unwrapped(parts, written, branches.iter().all(|(_, leaf)| has_tag(leaf)))
        {
            return self.adopt(aligned);
        }
        let mut tops: Vec<_> = branches
            .iter()
            .zip(&fits)
            .filter(|(_, fit)| **fit == best && best != Fit::No)
            .map(|((top, _), _)| *top)
            .collect();
        tops.dedup();
        let mut readings = Vec::new();
        for top in tops {
            let aligned = self.attempt(|aligner| aligner.align(&parts[top], written));
            // serde also takes the first variant that fits as it stands.
            if aligned.fits() && aligned.repairs.is_empty() {
                return self.adopt(aligned);
            }
            readings.push(aligned);
        }
        let (mut valid, invalid): (Vec<_>, Vec<_>) = readings.into_iter().partition(|reading| reading.fits());
        // A bad value in one variant's field must not make the reply another variant that lacks the field.
        if !invalid.is_empty() {
            let claimed = self.claimed(&branches, &fits, written);
            let is_lost =
                |repair: &Repair| repair.kind == RepairKind::ExtraField && claimed.contains(&repair.path);
            valid.retain(|reading| !reading.repairs.iter().any(is_lost));
        }
        valid.dedup_by(|a, b| a.tree == b.tree);
        let nearest = invalid
            .into_iter()
            .filter(|_| best > Fit::Coerced)
            .min_by_key(|reading| reading.violations.len());
        match (valid.pop(), nearest) {
            (Some(_), _) if !valid.is_empty() => {
                self.reject("fits more than one variant; give exactly the fields of one")
            }
            (Some(reading), _) | (None, Some(reading)) => self.adopt(reading),
            (None, None) => {
                let forms: Vec<_> = branches.iter().map(|(_, leaf)| self.sketch(leaf)).collect();
                self.mismatch(&format!("be one of {}", forms.join(", ")), written)
            }
        }
    }

    /// The value inside a string or a wrapper object, if that fits.
    fn unwrapped(&mut self, parts: &[Node], written: &Tree, all_tagged: bool) -> Option<Aligned> {
        let nested = written
            .text()
            .filter(|text| text.trim_start().starts_with(['{', '[']))
            .and_then(Reader::value)
            .map(|inner| inner.placed(&written.span));
        let (kind, inner) = match (&nested, written.members()) {
            (Some(inner), _) => (RepairKind::NestedJson, inner),
            (None, [(key, member)])
                if !member.members().is_empty() && (all_tagged || self.is_neutral(key)) =>
            {
                (RepairKind::Wrapper, member)
            }
            _ => return None,
        };
        let union = Node::from(Form::Union(parts.to_vec()));
        let aligned = self.attempt(|aligner| {
            aligner.repair(kind);
            aligner.align(&union, inner)
        });
        aligned.fits().then_some(aligned)
    }

    /// Whether a key says nothing. Any other may be a variant that the type lacks, such as `Not`.
    fn is_neutral(&self, key: &str) -> bool {
        let unions = self.reading.contract.defs.iter().filter(|def| matches!(def.node.form, Form::Union(_)));
        let own = [self.reading.contract.name.as_str(), self.path.rsplit('.').next().unwrap_or_default()];
        let mut names = unions
            .map(|def| def.name.as_str())
            .chain(own)
            .chain(["value", "result", "answer", "data", "output"]);
        let key = fold(key);
        names.any(|name| fold(name) == key)
    }

    /// The paths of the members that some fitting branch has a field for.
    fn claimed(&self, branches: &[(usize, &Node)], fits: &[Fit], written: &Tree) -> HashSet<String> {
        let fitting = branches.iter().zip(fits).filter(|(_, fit)| **fit >= Fit::Loose);
        let objects =
            fitting.filter_map(
                |((_, leaf), _)| if let Form::Object(object) = &leaf.form { Some(object) } else { None },
            );
        let members =
            objects.flat_map(|object| match_members(names(object), written.members()).fields).flatten();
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
            (Form::Nullable(inner), _) if !matches!(inner.form, Form::Ref(_)) => self.fit(inner, written),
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
                let tags_agree = object.props.iter().zip(&matched.fields).all(|(prop, found)| {
                    match (&prop.node.form, found.first()) {
                        (Form::Choice(tag), Some((_, member))) if prop.role == Role::Tag => {
                            member.text().and_then(|text| choice(tag, text)).is_some()
                        }
                        _ => prop.role != Role::Tag,
                    }
                });
                if !tags_agree || (matched.extra.len() == members.len() && !members.is_empty()) {
                    Fit::No
                } else if matched.extra.is_empty() && matched.fields.iter().all(|found| !found.is_empty()) {
                    Fit::Close
                } else {
                    Fit::Loose
                }
            }
            (Form::Bool | Form::Int { .. } | Form::Float { .. }, Value::Text(_)) | (Form::List { .. }, _) => {
                Fit::Coerced
            }
            _ => Fit::No,
        }
    }

    fn sketch(&self, node: &Node) -> String {
        let quote = |text: &str| format!("{text:?}");
        match &node.form {
            Form::Choice(choices) => {
                choices.iter().map(|choice| quote(&choice.name)).collect::<Vec<_>>().join(", ")
            }
            Form::Object(object) => {
                let sketch = |prop: &crate::contract::Prop| match prop.role {
                    Role::Tag => format!("{}: {}", quote(&prop.name), self.sketch(&prop.node)),
                    _ => format!("{}: ..", quote(&prop.name)),
                };
                format!("{{{}}}", object.props.iter().map(sketch).collect::<Vec<_>>().join(", "))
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
