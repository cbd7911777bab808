//! Aligns lists, sets, tuples and maps.
//!
//! `written` is a value as the model wrote it, and a node is the contract's description of the
//! value that belongs there. A repair is an irregularity that is accepted and recorded.

use std::collections::HashMap;

use super::object::match_members;
use super::{Aligned, Aligner};
use crate::check::Subject;
use crate::contract::{Form, Node};
use crate::path::tuple_key;
use crate::reader::RepairKind;
use crate::shape::{Constraint, Count};
use crate::tree::{Member, Style, Tree, Value};
use crate::violation::{Violation, ViolationKind};

impl Aligner<'_> {
    /// Aligns a list, a set or a fixed-size array. Only a set has a `count`, which is a function
    /// that gives its size once it is deserialized.
    pub(super) fn align_list(
        &mut self,
        node: &Node,
        item: &Node,
        count: Option<Count>,
        is_array: bool,
        written: &Tree,
    ) -> Tree {
        let mut list = match &written.value {
            Value::List(items) => self.align_items(node, item, count, items),
            _ => self.align_non_list(node, item, written),
        };

        // An array of another length cannot be decoded, and `check_constraints` has reported why.
        // The array's own two bounds are the node's last constraints.
        let mut bounds = node.applied.iter().rev().take(2);
        let length = Subject::Items(list.items().len());
        list.faulty |= is_array && !bounds.all(|bound| bound.constraint.allows(length, None));
        list
    }

    /// Aligns each of `items` with the node `item`, and checks the list's length and uniqueness.
    fn align_items(
        &mut self,
        node: &Node,
        item: &Node,
        count: Option<Count>,
        items: &[Tree],
    ) -> Tree {
        let items: Vec<_> = items
            .iter()
            .enumerate()
            .map(|(index, one)| self.align_item(index, item, one))
            .collect();
        self.check_constraints(node, Subject::Items(items.len()));

        let is_unique = node
            .constraints()
            .any(|constraint| matches!(constraint, Constraint::Unique));
        let has_repeats = is_unique && self.report_repeats(items.iter(), "", "item");

        let length = items.len();
        let list = Tree {
            is_set: count.is_some(),
            ..Value::List(items).into()
        };
        if let Some(count) = count {
            self.reject_merged_members(count, &list, length, has_repeats);
        }
        list
    }

    /// Aligns one item of a list, which is the `current_item` meanwhile.
    fn align_item(&mut self, index: usize, item: &Node, written: &Tree) -> Tree {
        let outer = self.current_item.replace(written);
        let tree = self.in_item(index, |aligner| aligner.align(item, written));
        self.current_item = outer;
        tree
    }

    /// Aligns a value that stands where a list belongs. It may be the list's only item, or a
    /// wrapper object around the list. If both fit, it is ambiguous and is rejected.
    fn align_non_list(&mut self, node: &Node, item: &Node, written: &Tree) -> Tree {
        let may_be_lone = self.current_item != Some(written) && self.is_lone_item(item, written);
        let lone = may_be_lone.then(|| {
            self.run_trial(|aligner| {
                aligner.repair(RepairKind::LoneItem);
                let only = aligner.align_item(0, item, written);
                aligner.check_constraints(node, Subject::Items(1));
                Value::List(vec![only]).into()
            })
        });

        let mut wrapped = None;
        if let [(key, member)] = written.members()
            && matches!(member.value, Value::List(_))
            && self.is_wrapper_key(key, node)
        {
            wrapped = Some(self.run_trial(|aligner| {
                aligner.repair(RepairKind::Wrapper);
                aligner.align_form(node, member)
            }));
        }

        match (lone.filter(Aligned::fits), wrapped) {
            (Some(lone), None) => self.adopt(lone),
            (Some(lone), Some(wrapped)) if !wrapped.fits() => self.adopt(lone),
            (None, Some(wrapped)) => self.adopt(wrapped),
            _ => self.container_mismatch("be a list", written),
        }
    }

    /// Reports each value that equals an earlier one, and returns true if there are any. `suffix`
    /// ends each violation's path, and `noun` names the values in its message.
    fn report_repeats<'v>(
        &mut self,
        values: impl Iterator<Item = &'v Tree>,
        suffix: &str,
        noun: &str,
    ) -> bool {
        let mut has_repeats = false;
        let mut seen = HashMap::new();
        for (index, value) in values.enumerate() {
            if value.faulty {
                continue;
            }

            let canonical = value.to_sorted_text(Style::Canonical);
            let first = *seen.entry(canonical).or_insert(index);
            if first != index {
                let path = format!("{}[{index}]{suffix}", self.path);
                let message = format!("repeats {noun} {first}; the {noun}s must differ");
                self.violations
                    .push(Violation::of(ViolationKind::Schema, &path, message));
                has_repeats = true;
            }
        }
        has_repeats
    }

    /// Rejects a set or a map that has fewer than `length` members once it is deserialized. The
    /// type's own equality can merge values that look different, as a case-insensitive key does.
    /// `has_repeats` is true if a repeat has been reported already.
    fn reject_merged_members(
        &mut self,
        count: Count,
        tree: &Tree,
        length: usize,
        has_repeats: bool,
    ) {
        if length > 1
            && !has_repeats
            && !tree.faulty
            && count(tree).is_some_and(|kept| kept < length)
        {
            self.reject("repeats a member in another spelling; the members must differ");
        }
    }

    /// Aligns a tuple. The model is asked for an object with the keys `item1`, `item2` and so on,
    /// but a list of the right length is accepted too.
    pub(super) fn align_tuple(&mut self, items: &[Node], written: &Tree) -> Tree {
        let keys: Vec<_> = (0..items.len()).map(tuple_key).collect();
        let members = match &written.value {
            Value::List(members) if members.len() == items.len() => {
                self.repair(RepairKind::PlainForm);
                Some(members.iter().collect())
            }
            _ => self.values_of_keys(&keys, written),
        };
        let Some(members) = members else {
            return self.container_mismatch(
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

    /// Returns the values of an object that has these keys, once each, and no others.
    fn values_of_keys<'t>(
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

    /// Aligns a map. The model is asked for a list of `{"key", "value"}` objects, but an object,
    /// which is serde's plain form, is accepted too. `entry_nodes` are the nodes of the key and the
    /// value.
    pub(super) fn align_map(
        &mut self,
        node: &Node,
        entry_nodes: [&Node; 2],
        count: Count,
        written: &Tree,
    ) -> Tree {
        const DEMAND: &str = "be a list of objects with the fields key and value";
        let is_entry = written.members().len() == 2
            && written.get("key").is_some()
            && written.get("value").is_some();

        let entries: Vec<_> = match &written.value {
            Value::List(entries) => {
                let align = |(index, entry): (usize, &Tree)| {
                    self.in_item(index, |aligner| {
                        aligner.align_entry_object(entry_nodes, entry)
                    })
                };
                entries.iter().enumerate().map(align).collect()
            }
            // An object with just the keys "key" and "value" is ambiguous: it is either one entry,
            // or a map with those two keys.
            Value::Object(_) if is_entry && !self.decoder.plain => {
                return self.container_mismatch(DEMAND, written);
            }
            Value::Object(members) => self.align_plain_entries(entry_nodes, members.iter()),
            _ => return self.container_mismatch(DEMAND, written),
        };
        self.finish_map(node, entries, count)
    }

    /// Aligns one `{"key", "value"}` object of a map.
    fn align_entry_object(&mut self, nodes: [&Node; 2], written: &Tree) -> [Tree; 2] {
        const DEMAND: &str = "be an object with exactly the fields key and value";
        match self.values_of_keys(&["key", "value"], written).as_deref() {
            Some(&[key, value]) => self.align_entry(nodes, [key, value]),
            _ => [
                self.container_mismatch(DEMAND, written),
                Value::Unread.into(),
            ],
        }
    }

    /// Aligns the members of an object that are none of its fields, as entries of its flattened
    /// map.
    pub(super) fn align_flattened_map(&mut self, node: &Node, members: &[&Member]) -> Tree {
        let Form::Map { key, value, count } = &node.form else {
            return Value::Unread.into();
        };

        let was_sensitive = self.sensitive;
        self.sensitive |= node.sensitive;
        let entries = self.align_plain_entries([key, value], members.iter().copied());
        let map = self.finish_map(node, entries, *count);
        self.sensitive = was_sensitive;
        self.run_conversions_and_rules(node, map)
    }

    /// Aligns an object's members as a map's entries.
    fn align_plain_entries<'d>(
        &mut self,
        nodes: [&Node; 2],
        members: impl Iterator<Item = &'d Member>,
    ) -> Vec<[Tree; 2]> {
        self.repair(RepairKind::PlainForm);

        // A map in serde's plain form has its values in that form too, so a string in a
        // `serde_json::Value` is not read as JSON.
        let was_plain = std::mem::replace(&mut self.decoder.plain, true);
        let align = |(index, (key, member)): (usize, &Member)| {
            let key = Tree::from(Value::Text(key.to_string())).with_span(&member.span);
            self.in_item(index, |aligner| aligner.align_entry(nodes, [&key, member]))
        };
        let entries = members.enumerate().map(align).collect();
        self.decoder.plain = was_plain;
        entries
    }

    /// Aligns one key and one value, which both arrays hold in that order.
    fn align_entry(&mut self, nodes: [&Node; 2], written: [&Tree; 2]) -> [Tree; 2] {
        let key = self.in_field("key", |aligner| aligner.align(nodes[0], written[0]));
        let value = self.in_field("value", |aligner| aligner.align(nodes[1], written[1]));
        [key, value]
    }

    /// Checks a map's length and that its keys differ, and builds its tree.
    fn finish_map(&mut self, node: &Node, entries: Vec<[Tree; 2]>, count: Count) -> Tree {
        let length = entries.len();
        self.check_constraints(node, Subject::Items(length));
        let has_repeats = self.report_repeats(entries.iter().map(|[key, _]| key), ".key", "key");
        let map = Tree::from(Value::Map(entries));
        self.reject_merged_members(count, &map, length, has_repeats);
        map
    }
}
