//! Arrays: lists, and tuples.

use super::conjunction::Conjunction;
use super::{Imported, Importer, Stop, if_any, imported, words};
use crate::contract::Form;
use crate::shape::Constraint;
use crate::tree::{Tree, Value};

/// The schemas of a part's first items, and that of the rest, in the keywords of any draft.
fn item_schemas(part: &Tree) -> (&[Tree], Option<&Tree>) {
    let items = part.get("items");
    match items.filter(|items| matches!(items.value, Value::List(_))) {
        Some(first) => (first.items(), part.get("additionalItems")),
        None => (part.get("prefixItems").map_or(&[], Tree::items), items),
    }
}

impl<'d> Importer<'d> {
    pub(super) fn list(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d> {
        let schemas: Vec<_> = all.parts().map(|part| item_schemas(part)).collect();
        let fixed = schemas
            .iter()
            .map(|(first, _)| first.len())
            .max()
            .unwrap_or(0);
        let of_item = |index: usize| -> Vec<&'d Tree> {
            schemas
                .iter()
                .filter_map(|(first, rest)| first.get(index).or(*rest))
                .collect()
        };
        let (least, mut most) = all.counts("minItems", "maxItems");
        let mut items = Vec::new();
        while items.len() < fixed && most.is_none_or(|most| (items.len() as u64) < most) {
            match if_any(self.node(all.for_items(), of_item(items.len())))? {
                Some(item) => items.push(item),
                None => most = Some(items.len() as u64),
            }
        }
        let length = items.len() as u64;
        let mut rest = of_item(fixed);
        if rest.is_empty() {
            rest.extend(all.each("unevaluatedItems"));
        }
        // First items with no word on the rest are meant as a tuple.
        let is_tuple = length > 0 && rest.is_empty() && least <= length;
        let mut more = None;
        if !is_tuple && most.is_none_or(|most| most > length) {
            more = if_any(self.node(all.for_items(), rest))?;
        }
        if more.is_none() {
            most = Some(length);
            if length > 0 && (least == 0 || least == length) {
                return Ok(imported(Form::Tuple(items)));
            }
        }
        let item = self
            .any_of(items.into_iter().chain(more).collect())
            .unwrap_or(imported(Form::Null));
        let mut node = imported(Form::List {
            item: Box::new(item),
            item_rules: None,
            count: None,
            is_array: false,
        });
        if !node.demand_length((least, most)) {
            return Err(Stop::NoValue(at));
        }
        if all
            .each("uniqueItems")
            .any(|unique| unique.value == Value::Bool(true))
        {
            node.demand(Constraint::Unique);
        }
        let first_items = all
            .parts()
            .flat_map(|part| part.members())
            .filter(|(keyword, value)| {
                matches!(keyword.as_ref(), "prefixItems" | "items")
                    && matches!(value.value, Value::List(_))
            });
        Ok(node.documented(&words::satisfy(first_items.take(1).collect())))
    }
}
