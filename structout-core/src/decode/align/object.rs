//! Aligns objects: matches a reply's keys to fields, and handles missing and unknown ones.
//!
//! `written` is a value as the model wrote it, and a node is the contract's description of the
//! value that belongs there. A member is a key and a value in the reply, and a field (`Prop`) is
//! what the type declares. A repair is an irregularity that is accepted and recorded.

use super::spelling::{find_other_spelling, is_likely_typo, is_same_name};
use super::{Aligner, for_serde};
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::reader::{JsonReader, RepairKind};
use crate::tree::{Member, Omission, Tree, Value};

/// The keys under which a model reports that it could not answer.
const ERROR_KEYS: [&str; 4] = ["error", "errors", "error_message", "refusal"];

/// An object's written members, grouped by the field that each one fills.
pub(super) struct Matched<'d> {
    /// For each field, the members whose keys name it.
    pub(super) fields: Vec<Vec<&'d Member>>,
    /// The members that name no field.
    pub(super) extra: Vec<&'d Member>,
}

/// Returns the index of the field that `key` names. Each item of `names` is a field's name and its
/// aliases. An exact match comes before another spelling.
fn find_field<'n>(
    key: &str,
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
) -> Option<usize> {
    names
        .clone()
        .position(|(name, _)| name == key)
        .or_else(|| find_other_spelling(key, names))
}

/// Returns the index of the field of `object` that a reply's `key` is taken for. A stream uses this
/// to match keys as the final decoding will.
pub fn field_index(object: &Object, key: &str) -> Option<usize> {
    find_field(key, field_names(object))
}

/// Groups `members` by field. Each item of `names` is a field's name and its aliases.
pub(super) fn match_members<'d, 'n>(
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
    members: &'d [Member],
) -> Matched<'d> {
    let mut matched = Matched {
        fields: names.clone().map(|_| Vec::new()).collect(),
        extra: Vec::new(),
    };
    for member in members {
        match find_field(&member.0, names.clone()) {
            Some(position) => matched.fields[position].push(member),
            None => matched.extra.push(member),
        }
    }
    matched
}

/// Returns each field's name with its aliases.
pub(super) fn field_names(object: &Object) -> impl Iterator<Item = (&str, &[&str])> + Clone {
    object.props.iter().map(|prop| (&*prop.name, prop.aliases))
}

/// Returns true if an unknown member may correct the object's fields, so that dropping it could
/// keep a wrong value. It then has a field's name or holds only fields, as in `"fixed": {"total":
/// 5}`.
fn may_be_correction(object: &Object, member: &Member) -> bool {
    let is_field = |(key, _): &Member| {
        object
            .props
            .iter()
            .any(|prop| is_same_name(&prop.name, key))
    };
    let inner = member.1.members();
    is_field(member) || (!inner.is_empty() && inner.iter().all(is_field))
}

/// Returns true if an unknown member says that the rest of the object is no answer.
fn reports_error((key, value): &Member) -> bool {
    let is_blank = matches!(value.value, Value::Null | Value::Bool(false))
        || value.text().is_some_and(str::is_empty)
        || matches!(&value.value, Value::List(items) if items.is_empty());
    !is_blank && ERROR_KEYS.iter().any(|name| is_same_name(name, key))
}

/// Returns true if the model has sent the JSON Schema back in place of a value.
fn is_schema_echo(object: &Object, written: &Tree) -> bool {
    written.get("type").and_then(Tree::text) == Some("object")
        && written
            .get("properties")
            .is_some_and(|properties| matches!(properties.value, Value::Object(_)))
        && object.props.iter().all(|prop| prop.name != "properties")
}

impl Aligner<'_> {
    /// Aligns `written` with the fields of `object`, which is the form of `node`.
    pub(super) fn align_object(&mut self, node: &Node, object: &Object, written: &Tree) -> Tree {
        let Value::Object(members) = &written.value else {
            return self.container_mismatch("be an object", written);
        };
        if is_schema_echo(object, written) {
            return self.reject("is the schema itself; give a value that fits it");
        }

        let Matched { fields, mut extra } = match_members(field_names(object), members);
        self.drop_skipped(object, &mut extra);
        // A flattened map that is not given under its own name takes all the unknown members.
        let map_index = object
            .props
            .iter()
            .zip(&fields)
            .position(|(prop, found)| prop.role == Role::FlattenedMap && found.is_empty());
        let mut map_entries = Vec::new();
        if map_index.is_some() {
            map_entries = std::mem::take(&mut extra);
        } else if !members.is_empty()
            && fields.iter().all(Vec::is_empty)
            && !(self.decoder.plain && extra.is_empty())
        {
            return self.align_unrelated_object(node, object, written);
        }

        let has_extra = !extra.is_empty();
        let mut has_missing = false;
        let mut values = Vec::with_capacity(fields.len());
        for (index, (prop, found)) in object.props.iter().zip(&fields).enumerate() {
            let takes_unknown = map_index == Some(index);
            has_missing |= found.is_empty() && !takes_unknown;

            let mut value = self.in_field(&prop.name, |aligner| {
                if takes_unknown {
                    aligner.align_flattened_map(&prop.node, &map_entries)
                } else {
                    aligner.field_value(prop, found, &mut extra, has_extra)
                }
            });
            value.omission = self.omission(prop);
            values.push((prop.name.clone(), self.flatten_map(object, prop, value)));
        }

        let mut tree = Tree::from(Value::Object(values));
        let are_all_dropped = self.drop_or_reject_extra(object, &extra, has_missing);
        tree.faulty |= !are_all_dropped;
        tree.for_serde = for_serde::of_object(object);
        tree
    }

    /// Takes the members that name skipped fields out of `extra`. Only serde's own JSON has them by
    /// right, and a model's value for one is never used.
    fn drop_skipped(&mut self, object: &Object, extra: &mut Vec<&Member>) {
        for (key, _) in extra.extract_if(.., |(key, _)| for_serde::is_skipped(object, key)) {
            if !self.decoder.plain {
                self.in_field(key, |aligner| aligner.repair(RepairKind::ExtraField));
            }
        }
    }

    /// Returns the value of the field `prop`, given the members that were `found` for it.
    ///
    /// An unknown key that is a typo of a missing field is reported with that field, and is taken
    /// out of `extra`. `has_extra` is true if `extra` had members before any was taken out.
    fn field_value(
        &mut self,
        prop: &Prop,
        found: &[&Member],
        extra: &mut Vec<&Member>,
        has_extra: bool,
    ) -> Tree {
        let is_typo = |member: &&Member| is_likely_typo(&prop.name, &member.0);
        match found[..] {
            [] => match extra.iter().position(is_typo) {
                Some(typo) => self.reject_typo(&extra.remove(typo).0),
                None => self.fill_missing(prop, has_extra),
            },
            [(key, member)] => {
                if *key != prop.name {
                    self.repair(RepairKind::Spelling);
                }
                self.align_field(prop, member)
            }
            _ => self.reject("is given more than once"),
        }
    }

    /// Returns what it means if a reply leaves the field out.
    fn omission(&self, prop: &Prop) -> Omission {
        let form = &self.decoder.contract.resolve(&prop.node).form;
        let is_nullable = matches!(form, Form::Nullable(_));
        // Null stands for the default, except in an `Option` whose default is `Some`. A few-shot
        // example, which is decoded as `plain`, writes null there too, since it needs every key.
        let is_like_null = !is_nullable || prop.defaults_to_null || self.decoder.plain;
        match prop.role {
            Role::Defaulted if prop.refuses_null() => Omission::Keep,
            Role::Defaulted if is_like_null => Omission::Null,
            Role::Defaulted => Omission::Default,
            Role::Field if is_nullable => Omission::Null,
            _ => Omission::Invalid,
        }
    }

    /// Drops each unknown member as a repair, or rejects it. Returns true if all were dropped.
    fn drop_or_reject_extra(
        &mut self,
        object: &Object,
        extra: &[&Member],
        has_missing: bool,
    ) -> bool {
        // With a field missing too, an unknown one is likely its misspelling, and dropping it would
        // lose the value. Beside a flattened map, it is one of that map's entries.
        let is_closed = object.deny_unknown
            || has_missing
            || object
                .props
                .iter()
                .any(|prop| prop.role == Role::FlattenedMap);

        let mut all_dropped = true;
        for member in extra {
            let key = self.shown_keys.show(&member.0);
            self.in_field(key, |aligner| {
                if is_closed || reports_error(member) || may_be_correction(object, member) {
                    all_dropped = false;
                    aligner.reject("is not a field; remove or rename it");
                } else {
                    aligner.repair(RepairKind::ExtraField);
                }
            });
        }
        all_dropped
    }

    /// Aligns one field's value. In a field with a serde default, null stands for that default.
    pub(super) fn align_field(&mut self, prop: &Prop, written: &Tree) -> Tree {
        let node = self.decoder.contract.resolve(&prop.node);
        if let Some(cleared) = self.cleared_in_plain_form(node, written) {
            return cleared;
        }

        match &written.value {
            _ if prop.refuses_null() => self.align_keepable(&prop.node, written),
            Value::Null
                if prop.role == Role::Defaulted && !matches!(node.form, Form::Nullable(_)) =>
            {
                Tree {
                    option_count: node.option_count(),
                    ..Value::Absent.into()
                }
                .with_span(&written.span)
            }
            _ => self.align(&prop.node, written),
        }
    }

    /// Returns the default or null for an optional field that the reply left out, and rejects a
    /// required one. If the object `has_extra` members, one of them may be this field under a wrong
    /// name, so an optional field is rejected too.
    fn fill_missing(&mut self, prop: &Prop, has_extra: bool) -> Tree {
        self.missing_fields += 1;
        // `skip_serializing_if` may leave a `required` field out of serde's own JSON.
        if self.decoder.plain
            && prop.role == Role::Field
            && let Some(default) = (prop.node.default.as_deref()).and_then(JsonReader::parse_value)
        {
            return self.align(&prop.node, &default);
        }
        if has_extra || !self.decoder.contract.is_optional(prop) {
            return self.reject("is missing");
        }

        self.repair(RepairKind::MissingField);
        match prop.role {
            Role::Defaulted => Value::Absent.into(),
            _ => Value::Null.into(),
        }
    }

    /// Rejects a missing field of which the unknown `key` is likely a typo.
    fn reject_typo(&mut self, key: &str) -> Tree {
        self.reject(&format!(
            "is missing, and `{}` is not a field; rename it",
            self.shown_keys.show(key)
        ))
    }

    /// Marks a flattened map's entries as members of `object`, and rejects a key that is also a
    /// field's name. The tree of any other field is returned as it is.
    fn flatten_map(&mut self, object: &Object, prop: &Prop, tree: Tree) -> Tree {
        let is_field = |key: &str| {
            field_names(object)
                .any(|(name, aliases)| (name == key && name != prop.name) || aliases.contains(&key))
                || for_serde::is_skipped(object, key)
        };
        match tree.value {
            Value::Map(entries) if prop.role == Role::FlattenedMap => {
                if entries
                    .iter()
                    .any(|[key, _]| key.text().is_some_and(is_field))
                {
                    return self.in_field(&prop.name, |aligner| {
                        aligner.reject("repeats a field's name as a key")
                    });
                }
                Tree {
                    value: Value::Flattened(entries),
                    ..tree
                }
            }
            _ => tree,
        }
    }

    /// Aligns an object that has none of the type's keys. That is no value of the type, though it
    /// may be a wrapper around one.
    fn align_unrelated_object(&mut self, node: &Node, object: &Object, written: &Tree) -> Tree {
        if let [(key, member)] = written.members()
            && self.is_wrapper_key(key, node)
            && match_members(field_names(object), member.members())
                .fields
                .iter()
                .any(|found| !found.is_empty())
        {
            self.repair(RepairKind::Wrapper);
            return self.align_form(node, member);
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
