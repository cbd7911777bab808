use super::Aligner;
use super::spelling::{alike, is_near, respell};
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::decode::RepairKind;
use crate::tree::{Member, Tree, Value};

/// A reply's members, sorted by the field that each one fills.
pub(super) struct Matched<'d> {
    /// For each field, the members whose keys name it.
    pub(super) fields: Vec<Vec<&'d Member>>,
    pub(super) extra: Vec<&'d Member>,
}

fn position_of<'n>(
    key: &str,
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
) -> Option<usize> {
    names
        .clone()
        .position(|(name, _)| name == key)
        .or_else(|| respell(key, names))
}

/// The position of the field that a reply's key is taken for.
pub fn field_named(object: &Object, key: &str) -> Option<usize> {
    position_of(key, names(object))
}

pub(super) fn match_members<'d, 'n>(
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
    members: &'d [Member],
) -> Matched<'d> {
    let mut matched = Matched {
        fields: names.clone().map(|_| Vec::new()).collect(),
        extra: Vec::new(),
    };
    for member in members {
        match position_of(&member.0, names.clone()) {
            Some(position) => matched.fields[position].push(member),
            None => matched.extra.push(member),
        }
    }
    matched
}

pub(super) fn names(object: &Object) -> impl Iterator<Item = (&str, &[&str])> + Clone {
    object.props.iter().map(|prop| (&*prop.name, prop.aliases))
}

/// Whether an unknown member has a field's name, or holds nothing but fields, as a correction would.
fn speaks_of(object: &Object, member: &Member) -> bool {
    let is_field = |(key, _): &Member| object.props.iter().any(|prop| alike(&prop.name, key));
    let inner = member.1.members();
    is_field(member) || (!inner.is_empty() && inner.iter().all(is_field))
}

/// Whether an unknown member says that the rest is no answer.
fn is_error((key, value): &Member) -> bool {
    let is_blank = matches!(value.value, Value::Null | Value::Bool(false))
        || value.text().is_some_and(str::is_empty)
        || matches!(&value.value, Value::List(items) if items.is_empty());
    !is_blank
        && ["error", "errors", "error_message", "refusal"]
            .iter()
            .any(|name| alike(name, key))
}

fn is_schema(object: &Object, written: &Tree) -> bool {
    written.get("type").and_then(Tree::text) == Some("object")
        && written
            .get("properties")
            .is_some_and(|properties| matches!(properties.value, Value::Object(_)))
        && object.props.iter().all(|prop| prop.name != "properties")
}

impl Aligner<'_> {
    pub(super) fn object(&mut self, node: &Node, object: &Object, written: &Tree) -> Tree {
        let Value::Object(members) = &written.value else {
            return self.misshapen("be an object", written);
        };
        if is_schema(object, written) {
            return self.reject("is the schema itself; give a value that fits it");
        }
        let Matched { fields, mut extra } = match_members(names(object), members);
        let spliced = object
            .props
            .iter()
            .zip(&fields)
            .position(|(prop, found)| prop.role == Role::Spliced && found.is_empty());
        if extra.len() == members.len() && !members.is_empty() && spliced.is_none() {
            return self.foreign(node, object, written);
        }
        let loose = if spliced.is_some() {
            std::mem::take(&mut extra)
        } else {
            Vec::new()
        };
        let mut values = Vec::with_capacity(fields.len());
        let (mut missing, has_extra) = (false, !extra.is_empty());
        for (position, (prop, found)) in object.props.iter().zip(&fields).enumerate() {
            missing |= found.is_empty() && spliced != Some(position);
            let value = self.in_field(&prop.name, |aligner| match found[..] {
                [] if spliced == Some(position) => aligner.loose_entries(&prop.node, &loose),
                [] => match extra.iter().position(|(key, _)| is_near(&prop.name, key)) {
                    Some(slip) => aligner.misspelt(&extra.remove(slip).0),
                    None => aligner.missing(prop, !has_extra),
                },
                [(key, member)] => {
                    if *key != prop.name {
                        aligner.repair(RepairKind::Spelling);
                    }
                    aligner.field(prop, member)
                }
                _ => aligner.reject("is given more than once"),
            });
            values.push((prop.name.clone(), self.splice(object, prop, value)));
        }
        // With a field missing too, an unknown one is likely its misspelling, and dropping it would lose the value.
        // Beside a flattened map, it is one of that map's entries.
        let is_closed = object.deny_unknown
            || missing
            || object.props.iter().any(|prop| prop.role == Role::Spliced);
        let is_refused =
            |member: &Member| is_closed || is_error(member) || speaks_of(object, member);
        let mut tree = Tree::from(Value::Object(values));
        for member in extra {
            let key = self.shown_keys.show(&member.0);
            self.in_field(key, |aligner| {
                if is_refused(member) {
                    tree.faulty = true;
                    aligner.reject("is not a field; remove or rename it");
                } else {
                    aligner.repair(RepairKind::ExtraField);
                }
            });
        }
        tree
    }

    pub(super) fn field(&mut self, prop: &Prop, written: &Tree) -> Tree {
        let node = self.reading.contract.resolve(&prop.node);
        match &written.value {
            Value::Null
                if prop.role == Role::Defaulted && !matches!(node.form, Form::Nullable(_)) =>
            {
                Tree {
                    options: node.option_count(),
                    ..Value::Absent.into()
                }
                .placed(&written.span)
            }
            _ => self.align(&prop.node, written),
        }
    }

    fn missing(&mut self, prop: &Prop, forgivable: bool) -> Tree {
        self.left_out += 1;
        if !forgivable || !self.reading.contract.is_optional(prop) {
            return self.reject("is missing");
        }
        self.repair(RepairKind::MissingField);
        if prop.role == Role::Defaulted {
            Value::Absent
        } else {
            Value::Null
        }
        .into()
    }

    fn misspelt(&mut self, key: &str) -> Tree {
        self.reject(&format!(
            "is missing, and `{}` is not a field; rename it",
            self.shown_keys.show(key)
        ))
    }

    fn splice(&mut self, object: &Object, prop: &Prop, tree: Tree) -> Tree {
        let is_field = |key: &str| {
            names(object)
                .any(|(name, aliases)| (name == key && name != prop.name) || aliases.contains(&key))
        };
        match tree.value {
            Value::Map(entries) if prop.role == Role::Spliced => {
                if entries
                    .iter()
                    .any(|[key, _]| key.text().is_some_and(is_field))
                {
                    return self.in_field(&prop.name, |aligner| {
                        aligner.reject("repeats a field's name as a key")
                    });
                }
                Tree {
                    value: Value::Spliced(entries),
                    ..tree
                }
            }
            _ => tree,
        }
    }

    /// An object with none of the type's keys is no value of it, though it may be a wrapper around one.
    fn foreign(&mut self, node: &Node, object: &Object, written: &Tree) -> Tree {
        if let [(key, member)] = written.members()
            && self.is_neutral(key, node)
            && match_members(names(object), member.members())
                .fields
                .iter()
                .any(|found| !found.is_empty())
        {
            self.repair(RepairKind::Wrapper);
            return self.form(node, member);
        }
        let expected: Vec<_> = object.props.iter().map(|prop| &*prop.name).collect();
        match expected[..] {
            [] => self.reject("must be an empty object"),
            _ => self.reject(&format!(
                "has none of the expected fields: {}",
                expected.join(", ")
            )),
        }
    }
}
