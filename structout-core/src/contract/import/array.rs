//! Imports array schemas as lists and tuples.
//!
//! `all` is the set of schemas that apply to the value, and each of them is a part. `at` is the
//! schema that an error would point to.

use super::conjunction::Conjunction;
use super::{ImportError, ImportResult, Importer, describe, imported_node, optional};
use crate::contract::{Form, Node};
use crate::shape::Constraint;
use crate::tree::{Tree, Value};

/// Returns the schemas of an array's first items and the schema of the rest, in the keywords of any
/// draft.
fn item_schemas(part: &Tree) -> (&[Tree], Option<&Tree>) {
    let items = part.get("items");
    match items.filter(|items| matches!(items.value, Value::List(_))) {
        Some(first) => (first.items(), part.get("additionalItems")),
        None => (part.get("prefixItems").map_or(&[], Tree::items), items),
    }
}

/// Returns a description that shows the schemas of the first items, which a list cannot express.
fn describe_prefix_items(all: &Conjunction<'_>) -> String {
    let mut members = all.parts().flat_map(|part| part.members());
    let prefix_items = members.find(|(keyword, value)| {
        matches!(keyword.as_ref(), "prefixItems" | "items") && matches!(value.value, Value::List(_))
    });
    describe::must_satisfy(Vec::from_iter(prefix_items))
}

impl<'d> Importer<'d> {
    /// Imports an array: as a tuple if only its first items are described or allowed, and otherwise
    /// as a list. A list is used too if `minItems` requires only some of those items.
    pub(super) fn import_array(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> ImportResult<'d> {
        let schemas: Vec<_> = all.parts().map(|part| item_schemas(part)).collect();
        let prefix_lengths = schemas.iter().map(|(first, _)| first.len());
        let prefix_length = prefix_lengths.max().unwrap_or(0);
        let schemas_at = |index: usize| -> Vec<&'d Tree> {
            schemas
                .iter()
                .filter_map(|(first, rest)| first.get(index).or(*rest))
                .collect()
        };

        // The array ends before the first item that no value can satisfy.
        let (min, mut max) = all.length_bounds("minItems", "maxItems");
        let mut items = Vec::new();
        while items.len() < prefix_length && max.is_none_or(|max| (items.len() as u64) < max) {
            match optional(self.import_node(all.for_items(), schemas_at(items.len())))? {
                Some(item) => items.push(item),
                None => max = Some(items.len() as u64),
            }
        }
        let length = items.len() as u64;

        let mut rest = schemas_at(prefix_length);
        if rest.is_empty() {
            rest.extend(all.keyword_values("unevaluatedItems"));
        }
        // A schema that describes the first items and not the rest is meant as a tuple.
        let is_tuple = length > 0 && rest.is_empty() && min <= length;
        let mut further_item = None;
        if !is_tuple && max.is_none_or(|max| max > length) {
            further_item = optional(self.import_node(all.for_items(), rest))?;
        }
        if further_item.is_none() {
            max = Some(length);
            // A tuple requires all its items. That is taken as meant if `minItems` is absent or
            // zero, but not if it requires only some of them.
            if length > 0 && (min == 0 || min == length) {
                return Ok(imported_node(Form::Tuple(items)));
            }
        }

        // A list has one schema for all positions, so its item is the union of them all.
        items.extend(further_item);
        let mut node = self.list_of(items);
        if !node.constrain_length((min, max)) {
            return Err(ImportError::Unsatisfiable(at));
        }
        if all
            .keyword_values("uniqueItems")
            .any(|unique| unique.value == Value::Bool(true))
        {
            node.constrain(Constraint::Unique);
        }
        Ok(node.with_docs(&describe_prefix_items(all)))
    }

    /// Returns a list in which each item can be any of `items`. With no `items`, null stands in as
    /// the item of a list that has to be empty.
    fn list_of(&mut self, items: Vec<Node>) -> Node {
        let item = self.any_of(items).unwrap_or(imported_node(Form::Null));
        imported_node(Form::List {
            item: Box::new(item),
            item_rules: None,
            count: None,
            is_array: false,
        })
    }
}
