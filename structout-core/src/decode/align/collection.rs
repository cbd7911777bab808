use std::collections::HashMap;

use super::object::match_members;
use super::{Aligned, Aligner};
use crate::check::{Subject, Violation, ViolationKind};
use crate::contract::{Form, Node};
use crate::decode::RepairKind;
use crate::path::tuple_key;
use crate::shape::{Constraint, Count};
use crate::tree::{Member, Style, Tree, Value};

impl Aligner<'_> {
    pub(super) fn list(
        &mut self,
        node: &Node,
        item: &Node,
        count: Option<Count>,
        is_array: bool,
        written: &Tree,
    ) -> Tree {
        let mut list = match &written.value {
            Value::List(items) => self.items(node, item, count, items),
            _ => self.not_a_list(node, item, written),
        };
        // An array of another length cannot be decoded, and `hold` has said why. Its own bounds come last.
        let (mut bounds, length) = (
            node.applied.iter().rev().take(2),
            Subject::Items(list.items().len()),
        );
        list.faulty |= is_array && !bounds.all(|bound| bound.constraint.allows(length, None));
        list
    }

    fn items(&mut self, node: &Node, item: &Node, count: Option<Count>, items: &[Tree]) -> Tree {
        let items: Vec<_> = items
            .iter()
            .enumerate()
            .map(|(index, one)| self.item(index, item, one))
            .collect();
        self.hold(node, Subject::Items(items.len()));
        let is_unique = node
            .constraints()
            .any(|constraint| matches!(constraint, Constraint::Unique));
        let repeats = is_unique && self.report_repeats(items.iter(), "", "item");
        let length = items.len();
        let list = Tree {
            is_set: count.is_some(),
            ..Value::List(items).into()
        };
        if let Some(count) = count {
            self.all_kept(count, &list, length, repeats);
        }
        list
    }

    fn item(&mut self, index: usize, item: &Node, written: &Tree) -> Tree {
        let outer = self.item.replace(written);
        let tree = self.in_item(index, |aligner| aligner.align(item, written));
        self.item = outer;
        tree
    }

    /// There are two other ways to write a list: as its only item, and inside a wrapper.
    fn not_a_list(&mut self, node: &Node, item: &Node, written: &Tree) -> Tree {
        let lone = (self.item != Some(written) && self.is_lone_item(item, written)).then(|| {
            self.attempt(|aligner| {
                aligner.repair(RepairKind::LoneItem);
                let only = aligner.item(0, item, written);
                aligner.hold(node, Subject::Items(1));
                Value::List(vec![only]).into()
            })
        });
        let wrapped = match written.members() {
            [(key, member)]
                if matches!(member.value, Value::List(_)) && self.is_neutral(key, node) =>
            {
                Some(self.attempt(|aligner| {
                    aligner.repair(RepairKind::Wrapper);
                    aligner.form(node, member)
                }))
            }
            _ => None,
        };
        let fits = |reading: &Option<Aligned>| reading.as_ref().is_some_and(Aligned::fits);
        match (fits(&lone), fits(&wrapped), lone, wrapped) {
            (true, false, Some(reading), _) | (false, _, _, Some(reading)) => self.adopt(reading),
            _ => self.misshapen("be a list", written),
        }
    }

    /// Says whether there were any.
    fn report_repeats<'v>(
        &mut self,
        values: impl Iterator<Item = &'v Tree>,
        suffix: &str,
        noun: &str,
    ) -> bool {
        let known = self.violations.len();
        let mut seen = HashMap::new();
        for (index, value) in values.enumerate() {
            let first = value.sound().map_or(index, |value| {
                *seen
                    .entry(value.to_sorted_text(Style::Normal))
                    .or_insert(index)
            });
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

    /// The type's own equality can merge values that look different.
    fn all_kept(&mut self, count: Count, tree: &Tree, length: usize, repeats: bool) {
        if length > 1 && !repeats && !tree.faulty && count(tree).is_some_and(|kept| kept < length) {
            self.reject("repeats a member in another spelling; the members must differ");
        }
    }

    pub(super) fn tuple(&mut self, items: &[Node], written: &Tree) -> Tree {
        let keys: Vec<_> = (0..items.len()).map(tuple_key).collect();
        let members = match &written.value {
            Value::List(members) if members.len() == items.len() => {
                self.repair(RepairKind::PlainForm);
                Some(members.iter().collect())
            }
            _ => self.exactly(&keys, written),
        };
        let Some(members) = members else {
            return self.misshapen(
                &format!("be an object with exactly the fields {}", keys.join(", ")),
                written,
            );
        };
        let members = items.iter().zip(&keys).zip(members);
        let values: Vec<_> = members
            .map(|((item, key), member)| self.in_field(key, |aligner| aligner.align(item, member)))
            .collect();
        Value::Tuple(values).into()
    }

    /// The values of an object that has these keys, once each, and no others.
    fn exactly<'t>(
        &mut self,
        keys: &[impl AsRef<str>],
        written: &'t Tree,
    ) -> Option<Vec<&'t Tree>> {
        let matched = match_members(
            keys.iter().map(|key| (key.as_ref(), &[][..])),
            written.members(),
        );
        if !matched.extra.is_empty() || matched.fields.iter().any(|found| found.len() != 1) {
            return None;
        }
        let mut values = Vec::new();
        for ((spelling, value), key) in matched.fields.into_iter().flatten().zip(keys) {
            if spelling != key.as_ref() {
                self.in_field(key.as_ref(), |aligner| aligner.repair(RepairKind::Spelling));
            }
            values.push(value);
        }
        Some(values)
    }

    pub(super) fn map(
        &mut self,
        node: &Node,
        [key, value]: [&Node; 2],
        count: Count,
        written: &Tree,
    ) -> Tree {
        const FORM: &str = "be a list of objects with the fields key and value";
        let is_entry = written.members().len() == 2
            && written.get("key").is_some()
            && written.get("value").is_some();
        let entries: Vec<_> = match &written.value {
            Value::List(entries) => {
                let align = |(index, member): (usize, &Tree)| {
                    self.in_item(index, |aligner| {
                        match aligner.exactly(&["key", "value"], member).as_deref() {
                            Some(&[its_key, its_value]) => {
                                aligner.entry([key, value], [its_key, its_value])
                            }
                            _ => [
                                aligner.misshapen(
                                    "be an object with exactly the fields key and value",
                                    member,
                                ),
                                Value::Unread.into(),
                            ],
                        }
                    })
                };
                entries.iter().enumerate().map(align).collect()
            }
            // This is either one entry, or a map with the keys "key" and "value".
            Value::Object(_) if is_entry && !self.reading.plain => {
                return self.misshapen(FORM, written);
            }
            Value::Object(members) => self.plain_entries([key, value], members.iter()),
            _ => return self.misshapen(FORM, written),
        };
        self.finish_map(node, entries, count)
    }

    /// The members of an object that belong to its flattened map.
    pub(super) fn loose_entries(&mut self, node: &Node, members: &[&Member]) -> Tree {
        let Form::Map { key, value, count } = &node.form else {
            return Value::Unread.into();
        };
        let was_sensitive = self.sensitive;
        self.sensitive |= node.sensitive;
        let entries = self.plain_entries([key, value], members.iter().copied());
        let map = self.finish_map(node, entries, *count);
        self.sensitive = was_sensitive;
        self.convert(node, map)
    }

    fn plain_entries<'d>(
        &mut self,
        nodes: [&Node; 2],
        members: impl Iterator<Item = &'d Member>,
    ) -> Vec<[Tree; 2]> {
        self.repair(RepairKind::PlainForm);
        // In a plain map a string is a string, not JSON inside one.
        let was_plain = std::mem::replace(&mut self.reading.plain, true);
        let align = |(index, (key, member)): (usize, &Member)| {
            let key = Tree::from(Value::Text(key.to_string())).placed(&member.span);
            self.in_item(index, |aligner| aligner.entry(nodes, [&key, member]))
        };
        let entries = members.enumerate().map(align).collect();
        self.reading.plain = was_plain;
        entries
    }

    fn entry(&mut self, nodes: [&Node; 2], written: [&Tree; 2]) -> [Tree; 2] {
        let key = self.in_field("key", |aligner| aligner.align(nodes[0], written[0]));
        let value = self.in_field("value", |aligner| aligner.align(nodes[1], written[1]));
        [key, value]
    }

    fn finish_map(&mut self, node: &Node, entries: Vec<[Tree; 2]>, count: Count) -> Tree {
        let length = entries.len();
        self.hold(node, Subject::Items(length));
        let repeats = self.report_repeats(entries.iter().map(|[key, _]| key), ".key", "key");
        let map = Tree::from(Value::Map(entries));
        self.all_kept(count, &map, length, repeats);
        map
    }
}
