use super::Aligner;
use super::scalar::respell;
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::decode::RepairKind;
use crate::decode::document::{Id, Place, Raw};
use crate::shape::Value;

/// A reply's members, sorted by the field that each one fills.
pub(super) struct Matched<'d> {
    /// For each field, the members whose keys name it.
    pub(super) fields: Vec<Vec<&'d (String, Id)>>,
    pub(super) extra: Vec<&'d (String, Id)>,
}

pub(super) fn match_members<'d, 'n>(
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
    members: &'d [(String, Id)],
) -> Matched<'d> {
    let mut matched = Matched { fields: names.clone().map(|_| Vec::new()).collect(), extra: Vec::new() };
    for member in members {
        match names
            .clone()
            .position(|(name, _)| name == member.0)
            .or_else(|| respell(&member.0, names.clone()))
        {
            Some(position) => matched.fields[position].push(member),
            None => matched.extra.push(member),
        }
    }
    matched
}

pub(super) fn names(object: &Object) -> impl Iterator<Item = (&str, &[&str])> + Clone {
    object.props.iter().map(|prop| (&*prop.name, prop.aliases))
}

fn is_schema(object: &Object, place: Place<'_>) -> bool {
    place.get("type").and_then(Place::text) == Some("object")
        && place.get("properties").is_some_and(|properties| matches!(properties.raw(), Raw::Object(_)))
        && object.props.iter().all(|prop| prop.name != "properties")
}

impl Aligner<'_> {
    pub(super) fn object(&mut self, node: &Node, object: &Object, place: Place<'_>) -> Option<Value> {
        let Raw::Object(members) = place.raw() else { return self.mismatch("be an object", place) };
        if is_schema(object, place) {
            return self.reject("is the schema itself; give a value that fits it");
        }
        let Matched { fields, mut extra } = match_members(names(object), members);
        let spliced = object
            .props
            .iter()
            .zip(&fields)
            .position(|(prop, found)| prop.role == Role::Spliced && found.is_empty());
        if extra.len() == members.len() && !members.is_empty() && spliced.is_none() {
            return self.foreign(node, object, place);
        }
        let loose = if spliced.is_some() { std::mem::take(&mut extra) } else { Vec::new() };
        let mut values = Vec::with_capacity(fields.len());
        let mut missing = false;
        for (position, (prop, found)) in object.props.iter().zip(&fields).enumerate() {
            missing |= found.is_empty() && spliced != Some(position);
            let value = self.in_field(&prop.name, |aligner| match found[..] {
                [] if spliced == Some(position) => aligner.loose_entries(&prop.node, &loose, place),
                [] => aligner.missing(prop, extra.is_empty()),
                [(key, id)] => {
                    if *key != prop.name {
                        aligner.repair(RepairKind::Spelling);
                    }
                    aligner.field(prop, place.to(*id))
                }
                _ => aligner.reject("is given more than once"),
            });
            values.push(
                value
                    .and_then(|value| self.splice(object, prop, value))
                    .map(|value| (prop.name.clone(), value)),
            );
        }
        // With a field missing too, an unknown one is likely its misspelling, and dropping it would lose the value.
        let refused = object.deny_unknown || missing;
        for (key, _) in &extra {
            self.in_field(key, |aligner| {
                if refused {
                    aligner.reject("is not a field; remove or rename it");
                } else {
                    aligner.repair(RepairKind::ExtraField);
                }
            });
        }
        values.into_iter().collect::<Option<_>>().filter(|_| extra.is_empty() || !refused).map(Value::Object)
    }

    fn field(&mut self, prop: &Prop, place: Place<'_>) -> Option<Value> {
        let nullable = matches!(self.reading.contract.resolve(&prop.node).form, Form::Nullable(_));
        match place.raw() {
            Raw::Null if prop.role == Role::Defaulted && !nullable => Some(Value::Absent),
            _ => self.align(&prop.node, place),
        }
    }

    fn missing(&mut self, prop: &Prop, forgivable: bool) -> Option<Value> {
        if !forgivable || !self.reading.contract.is_optional(prop) {
            return self.reject("is missing");
        }
        self.repair(RepairKind::MissingField);
        Some(if prop.role == Role::Defaulted { Value::Absent } else { Value::Null })
    }

    fn splice(&mut self, object: &Object, prop: &Prop, value: Value) -> Option<Value> {
        let (Role::Spliced, Value::Map(entries)) = (prop.role, value.exposed()) else { return Some(value) };
        let is_field = |key: &Value| {
            let Value::Text(key) = key else { return false };
            names(object)
                .any(|(name, aliases)| (name == key && name != prop.name) || aliases.contains(&key.as_str()))
        };
        if entries.iter().any(|(key, _)| is_field(key)) {
            return self.in_field(&prop.name, |aligner| aligner.reject("repeats a field's name as a key"));
        }
        let spliced = Value::Spliced(entries.clone());
        Some(if matches!(value, Value::Sensitive(_)) { Value::Sensitive(Box::new(spliced)) } else { spliced })
    }

    /// An object with none of the type's keys is no value of it, though it may be a wrapper around one.
    fn foreign(&mut self, node: &Node, object: &Object, place: Place<'_>) -> Option<Value> {
        if let [(_, id)] = place.members()
            && match_members(names(object), place.to(*id).members())
                .fields
                .iter()
                .any(|found| !found.is_empty())
        {
            self.repair(RepairKind::Wrapper);
            return self.form(node, place.to(*id));
        }
        let expected: Vec<_> = object.props.iter().map(|prop| &*prop.name).collect();
        match expected[..] {
            [] => self.reject("must be an empty object"),
            _ => self.reject(&format!("has none of the expected fields: {}", expected.join(", "))),
        }
    }
}
