use std::collections::HashMap;

use super::object::match_members;
use super::{Aligned, Aligner};
use crate::check::{Subject, Violation, ViolationKind};
use crate::contract::{Form, Node};
use crate::decode::RepairKind;
use crate::decode::document::{Document, Id, Place, Raw};
use crate::shape::{Constraint, Count, Value, tuple_key};

/// Equal for values that are equal as JSON, whatever the order of their maps' entries.
fn identity(value: &Value) -> String {
    let mut plain = value.to_plain(false);
    plain.sort_all_objects();
    plain.to_string()
}

impl Aligner<'_> {
    pub(super) fn list(
        &mut self,
        node: &Node,
        item: &Node,
        count: Option<Count>,
        place: Place<'_>,
    ) -> Option<Value> {
        let items: Vec<_> = match place.raw() {
            Raw::List(items) => items
                .iter()
                .enumerate()
                .map(|(index, id)| self.in_item(index, |aligner| aligner.align(item, place.to(*id))))
                .collect(),
            _ => return self.not_a_list(node, item, place),
        };
        self.hold(node, Subject::Items(items.len()));
        let is_unique = node.constraints().any(|constraint| matches!(constraint, Constraint::Unique));
        let repeats = is_unique && self.report_repeats(items.iter().map(Option::as_ref), "", "item");
        let length = items.len();
        let list = Value::List(items.into_iter().collect::<Option<_>>()?);
        if let Some(count) = count {
            self.all_kept(count, &list, length, repeats);
        }
        // An array of another length cannot be decoded, and `hold` has said why.
        let fixed = node
            .constraints()
            .filter(|constraint| matches!(constraint, Constraint::MinLength(_) | Constraint::MaxLength(_)))
            .collect::<Vec<_>>();
        match fixed[..] {
            [.., Constraint::MinLength(min), Constraint::MaxLength(max)]
                if min == max && *min != length as u64 =>
            {
                None
            }
            _ => Some(list),
        }
    }

    /// There are two other ways to write a list: as its only item, and inside a wrapper.
    fn not_a_list(&mut self, node: &Node, item: &Node, place: Place<'_>) -> Option<Value> {
        let could_be_item = match place.raw() {
            Raw::Null => false,
            // "a, b" may be one item or two.
            Raw::Text(text) => !text.trim().is_empty() && !text.contains([',', ';', '\n', '，', '、']),
            Raw::Object(members) => !members.is_empty(),
            _ => true,
        };
        let outer = self.lone.replace(place.raw());
        let lone = (could_be_item && outer != self.lone).then(|| {
            self.attempt(|aligner| {
                aligner.repair(RepairKind::LoneItem);
                let only = aligner.in_item(0, |aligner| aligner.align(item, place))?;
                aligner.hold(node, Subject::Items(1));
                Some(Value::List(vec![only]))
            })
        });
        self.lone = outer;
        let wrapped = match place.members() {
            [(_, id)] if matches!(place.to(*id).raw(), Raw::List(_)) => Some(self.attempt(|aligner| {
                aligner.repair(RepairKind::Wrapper);
                aligner.form(node, place.to(*id))
            })),
            _ => None,
        };
        let fits =
            |reading: &Option<Aligned>| reading.as_ref().is_some_and(|reading| reading.value.is_some());
        match (fits(&lone), fits(&wrapped), lone, wrapped) {
            (true, false, Some(reading), _) | (false, _, _, Some(reading)) => self.adopt(reading),
            _ => self.mismatch("be a list", place),
        }
    }

    /// Says whether there were any.
    fn report_repeats<'v>(
        &mut self,
        values: impl Iterator<Item = Option<&'v Value>>,
        suffix: &str,
        noun: &str,
    ) -> bool {
        let known = self.violations.len();
        let mut seen = HashMap::new();
        for (index, value) in values.enumerate() {
            let first = value.map_or(index, |value| *seen.entry(identity(value)).or_insert(index));
            if first != index {
                let path = format!("{}[{index}]{suffix}", self.path);
                self.violations.push(Violation::of(
                    ViolationKind::Schema,
                    &path,
                    format!("repeats {noun} {first}; the {noun}s must differ"),
                ));
            }
        }
        self.violations.len() > known
    }

    /// The type's own equality can merge spellings that differ, such as a UUID in two letter cases.
    fn all_kept(&mut self, count: Count, value: &Value, length: usize, repeats: bool) {
        if length > 1 && !repeats && count(value).is_some_and(|kept| kept < length) {
            self.reject("repeats a member in another spelling; the members must differ");
        }
    }

    pub(super) fn tuple(&mut self, items: &[Node], place: Place<'_>) -> Option<Value> {
        let keys: Vec<_> = (0..items.len()).map(tuple_key).collect();
        let ids = match place.raw() {
            Raw::List(ids) if ids.len() == items.len() => {
                self.repair(RepairKind::PlainForm);
                Some(ids.clone())
            }
            _ => self.exactly(&keys, place),
        };
        let Some(ids) = ids else {
            return self
                .mismatch(&format!("be an object with exactly the fields {}", keys.join(", ")), place);
        };
        let members = items.iter().zip(&keys).zip(ids);
        let values: Vec<_> = members
            .map(|((item, key), id)| self.in_field(key, |aligner| aligner.align(item, place.to(id))))
            .collect();
        values.into_iter().collect::<Option<_>>().map(Value::Tuple)
    }

    /// The values of an object that has these keys, once each, and no others.
    fn exactly(&mut self, keys: &[impl AsRef<str>], place: Place<'_>) -> Option<Vec<Id>> {
        let matched = match_members(keys.iter().map(|key| (key.as_ref(), &[][..])), place.members());
        if !matched.extra.is_empty() || matched.fields.iter().any(|found| found.len() != 1) {
            return None;
        }
        let mut ids = Vec::new();
        for ((written, id), key) in matched.fields.into_iter().flatten().zip(keys) {
            if written != key.as_ref() {
                self.in_field(key.as_ref(), |aligner| aligner.repair(RepairKind::Spelling));
            }
            ids.push(*id);
        }
        Some(ids)
    }

    pub(super) fn map(
        &mut self,
        node: &Node,
        [key, value]: [&Node; 2],
        count: Count,
        place: Place<'_>,
    ) -> Option<Value> {
        const FORM: &str = "be a list of objects with the fields key and value";
        let is_entry =
            place.members().len() == 2 && place.get("key").is_some() && place.get("value").is_some();
        let entries: Vec<_> = match place.raw() {
            Raw::List(entries) => {
                let align = |(index, id): (usize, &Id)| {
                    self.in_item(index, |aligner| {
                        match aligner.exactly(&["key", "value"], place.to(*id)).as_deref() {
                            Some(&[key_id, value_id]) => {
                                aligner.entry([key, value], [place.to(key_id), place.to(value_id)])
                            }
                            _ => [
                                aligner.mismatch(
                                    "be an object with exactly the fields key and value",
                                    place.to(*id),
                                ),
                                None,
                            ],
                        }
                    })
                };
                entries.iter().enumerate().map(align).collect()
            }
            // This is either one entry, or a map with the keys "key" and "value".
            Raw::Object(_) if is_entry && !self.reading.plain => return self.mismatch(FORM, place),
            Raw::Object(members) => self.plain_entries([key, value], members.iter(), place),
            _ => return self.mismatch(FORM, place),
        };
        self.finish_map(node, entries, count)
    }

    /// The members of an object that belong to its flattened map.
    pub(super) fn loose_entries(
        &mut self,
        node: &Node,
        members: &[&(String, Id)],
        place: Place<'_>,
    ) -> Option<Value> {
        let Form::Map { key, value, count } = &node.form else { return None };
        let entries = self.plain_entries([key, value], members.iter().copied(), place);
        let map = self.finish_map(node, entries, *count)?;
        self.convert(node, map)
    }

    fn plain_entries<'d>(
        &mut self,
        nodes: [&Node; 2],
        members: impl Iterator<Item = &'d (String, Id)>,
        place: Place<'_>,
    ) -> Vec<[Option<Value>; 2]> {
        self.repair(RepairKind::PlainForm);
        // In a plain map a string is a string, not JSON inside one.
        let was_plain = std::mem::replace(&mut self.reading.plain, true);
        let align = |(index, (key, id)): (usize, &(String, Id))| {
            let key = Document { values: vec![Raw::Text(key.clone())] };
            self.in_item(index, |aligner| aligner.entry(nodes, [key.place(0), place.to(*id)]))
        };
        let entries = members.enumerate().map(align).collect();
        self.reading.plain = was_plain;
        entries
    }

    fn entry(&mut self, nodes: [&Node; 2], places: [Place<'_>; 2]) -> [Option<Value>; 2] {
        let key = self.in_field("key", |aligner| aligner.align(nodes[0], places[0]));
        let value = self.in_field("value", |aligner| aligner.align(nodes[1], places[1]));
        [key, value]
    }

    fn finish_map(&mut self, node: &Node, entries: Vec<[Option<Value>; 2]>, count: Count) -> Option<Value> {
        let length = entries.len();
        self.hold(node, Subject::Items(length));
        let repeats = self.report_repeats(entries.iter().map(|[key, _]| key.as_ref()), ".key", "key");
        let map = Value::Map(entries.into_iter().map(|[key, value]| key.zip(value)).collect::<Option<_>>()?);
        self.all_kept(count, &map, length, repeats);
        Some(map)
    }
}
