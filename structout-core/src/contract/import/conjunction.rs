//! The set of schemas that one value has to satisfy together. `allOf`, `$ref` and a branch of
//! `anyOf` each add to the set. A part is one schema of the set, and a kind is a value of JSON
//! Schema's `type`.

use std::collections::HashSet;

use super::describe;
use super::document::{Document, id, is_among};
use crate::reader::number::parse_integer;
use crate::tree::{Style, Tree, Value};

/// The values of JSON Schema's `type` keyword.
pub(super) const KINDS: [&str; 7] = [
    "object", "array", "string", "integer", "number", "boolean", "null",
];

/// The keywords that concern only one kind of value, by kind. In a schema with no `type`, they
/// imply the kind.
const KEYWORDS_BY_KIND: [(&str, &str); 4] = [
    (
        "object",
        "properties required additionalProperties patternProperties propertyNames minProperties \
        maxProperties unevaluatedProperties dependentRequired dependentSchemas dependencies",
    ),
    (
        "array",
        "items prefixItems additionalItems unevaluatedItems minItems maxItems uniqueItems contains \
        minContains maxContains",
    ),
    ("string", "minLength maxLength pattern format"),
    (
        "number",
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    ),
];
/// The keywords that restrict a value of any kind.
const GENERAL_KEYWORDS: &str = "type enum const anyOf oneOf not if";

/// The keywords with which a branch can give a value another form.
const FORM_KEYWORDS: &str = "type enum const properties additionalProperties patternProperties \
    items prefixItems format $ref $dynamicRef $recursiveRef allOf anyOf oneOf x-quoted";

/// The identity of a [`Conjunction`], with each schema given by its [`id`].
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ConjunctionId {
    parts: Vec<usize>,
    decided: Vec<usize>,
    conditional: Vec<usize>,
    is_quoted: bool,
}

/// Schemas that all apply to one value.
#[derive(Clone, Default)]
pub(super) struct Conjunction<'d> {
    /// The schemas that restrict the value. Those with only annotations are left out.
    parts: Vec<&'d Tree>,
    /// The ids of the `anyOf` and `oneOf` lists from which a branch has been taken.
    decided: Vec<usize>,
    /// Schemas that hold only under a condition. The model is offered the properties that they
    /// name.
    pub(super) conditional: Vec<&'d Tree>,
    /// True if one of the schemas requires the value to be quoted from the input.
    pub(super) is_quoted: bool,
}

/// Returns the JSON Schema `type` of a value, such as one in an `enum`.
pub(super) fn kind_of(value: &Tree) -> &'static str {
    match &value.value {
        Value::Object(_) => "object",
        Value::List(_) => "array",
        Value::Text(_) => "string",
        Value::Digits(digits) if parse_integer(digits).is_some() => "integer",
        Value::Digits(_) => "number",
        Value::Bool(_) => "boolean",
        _ => "null",
    }
}

/// Returns a text that is the same for values that JSON Schema takes as equal, such as 1 and 1.0.
fn canonical_text(value: &Tree) -> String {
    if let Value::Digits(digits) = &value.value
        && let Some(int) = parse_integer(digits)
    {
        return int.to_string();
    }
    value.to_sorted_text(Style::Verbatim)
}

/// Returns true if a keyword restricts a value, as opposed to annotating or referring.
fn is_restricting(keyword: &str) -> bool {
    is_among(GENERAL_KEYWORDS, keyword)
        || KEYWORDS_BY_KIND
            .iter()
            .any(|(_, keywords)| is_among(keywords, keyword))
}

impl<'d> Conjunction<'d> {
    /// Returns a conjunction that has only conditional schemas.
    pub(super) fn with_conditional(conditional: Vec<&'d Tree>) -> Self {
        Self {
            conditional,
            ..Self::default()
        }
    }

    /// Returns the starting conjunction for an array's items, which inherit the array's `x-quoted`.
    /// The array's `contains` schemas become conditional schemas of the items.
    pub(super) fn for_items(&self) -> Self {
        Self {
            is_quoted: self.is_quoted,
            ..Self::with_conditional(self.keyword_values("contains").collect())
        }
    }

    /// Adds schemas, and drops the duplicates and the schemas that no longer restrict anything.
    pub(super) fn and(mut self, added: &[&'d Tree], document: &Document<'d>) -> Self {
        self.is_quoted |= added.iter().any(|part| describe::is_quoted(part));
        self.parts.extend(
            added
                .iter()
                .filter(|part| !document.is_only_reference(part)),
        );

        let mut seen = HashSet::new();
        let decided = std::mem::take(&mut self.decided);
        self.parts.retain(|part| {
            let restricts = part
                .members()
                .iter()
                .any(|(keyword, value)| is_restricting(keyword) && !decided.contains(&id(value)));
            restricts && seen.insert(id(part))
        });

        // Lists of dropped schemas are forgotten, so that equal conjunctions have equal keys.
        let lists = self.branch_lists().map(id);
        self.decided = lists.filter(|list| decided.contains(list)).collect();
        self
    }

    /// Records that a branch has been taken from this `anyOf` or `oneOf` list.
    pub(super) fn with_decided(mut self, list: &Tree) -> Self {
        self.decided.push(id(list));
        self
    }

    /// Returns the identity under which the conjunction's definition is cached.
    pub(super) fn key(&self) -> ConjunctionId {
        let ids = |schemas: &[&Tree]| schemas.iter().map(|schema| id(schema)).collect();
        ConjunctionId {
            parts: ids(&self.parts),
            decided: self.decided.clone(),
            conditional: ids(&self.conditional),
            is_quoted: self.is_quoted,
        }
    }

    /// Iterates over the schemas that restrict the value.
    pub(super) fn parts(&self) -> impl Iterator<Item = &&'d Tree> {
        self.parts.iter()
    }

    /// Returns true if this very schema is among those that restrict the value.
    pub(super) fn has_part(&self, schema: &Tree) -> bool {
        self.parts.iter().any(|part| id(part) == id(schema))
    }

    /// Iterates over the values that the parts give for a keyword.
    pub(super) fn keyword_values(&self, keyword: &'static str) -> impl Iterator<Item = &'d Tree> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// Iterates over the numbers that the parts give for a keyword, as they are written.
    pub(super) fn numbers(&self, keyword: &'static str) -> impl Iterator<Item = &'d str> {
        self.keyword_values(keyword)
            .filter_map(|value| match &value.value {
                Value::Digits(digits) => Some(digits.as_str()),
                _ => None,
            })
    }

    /// Returns the tightest minimum and maximum length that the parts give under these keywords.
    pub(super) fn length_bounds(
        &self,
        min_keyword: &'static str,
        max_keyword: &'static str,
    ) -> (u64, Option<u64>) {
        let count = |digits: &str| u64::try_from(parse_integer(digits)?).ok();
        let min = self.numbers(min_keyword).filter_map(count).max();
        let max = self.numbers(max_keyword).filter_map(count).min();
        (min.unwrap_or(0), max)
    }

    /// Iterates over the parts' `anyOf` and `oneOf` lists.
    fn branch_lists(&self) -> impl Iterator<Item = &'d Tree> {
        self.keyword_values("anyOf")
            .chain(self.keyword_values("oneOf"))
    }

    /// Iterates over the `anyOf` and `oneOf` lists from which no branch has been taken.
    pub(super) fn undecided(&self) -> impl Iterator<Item = &'d Tree> {
        self.branch_lists()
            .filter(|list| !self.decided.contains(&id(list)))
    }

    /// Returns the next list of branches to expand into a union. A list that does not change the
    /// form, such as a choice between `required` lists, goes in the description instead.
    pub(super) fn next_union(&self) -> Option<&'d Tree> {
        let has_form = self.kinds().is_some();
        let changes_form = |branch: &Tree| {
            branch
                .members()
                .iter()
                .any(|(keyword, _)| is_among(FORM_KEYWORDS, keyword))
        };
        // An `anyOf` that means "at least one of these properties" is not a choice between them.
        let only_adds = |list: &Tree| {
            self.keyword_values("properties").next().is_some()
                && self
                    .keyword_values("anyOf")
                    .any(|any_of| id(any_of) == id(list))
                && list.items().iter().all(adds_untagged_properties)
        };
        self.undecided()
            .find(|list| !has_form || (list.items().iter().any(changes_form) && !only_adds(list)))
    }

    /// Returns the values that every `enum` and `const` allows, or `None` if there is neither
    /// keyword.
    pub(super) fn allowed_values(&self) -> Option<Vec<&'d Tree>> {
        let mut lists = self
            .keyword_values("const")
            .map(std::slice::from_ref)
            .chain(self.keyword_values("enum").map(Tree::items));
        let mut seen = HashSet::new();
        let mut values: Vec<_> = lists
            .next()?
            .iter()
            .filter(|value| seen.insert(canonical_text(value)))
            .collect();

        for list in lists {
            let allowed: HashSet<_> = list.iter().map(canonical_text).collect();
            values.retain(|value| allowed.contains(&canonical_text(value)));
        }
        Some(values)
    }

    /// Returns the kinds that the value can have, or `None` if no keyword tells.
    pub(super) fn kinds(&self) -> Option<Vec<&'static str>> {
        let mut lists: Vec<Vec<&str>> = Vec::new();
        for stated in self.keyword_values("type") {
            let mut list: Vec<_> = stated
                .items()
                .iter()
                .chain([stated])
                .filter_map(Tree::text)
                .collect();
            if list.contains(&"number") {
                list.push("integer");
            }
            lists.push(list);
        }
        if let Some(values) = self.allowed_values() {
            lists.push(values.into_iter().map(kind_of).collect());
        }
        if lists.is_empty() {
            return self.implied_kinds();
        }

        let mut kinds: Vec<_> = KINDS
            .into_iter()
            .filter(|kind| lists.iter().all(|list| list.contains(kind)))
            .collect();
        if kinds.contains(&"number") {
            kinds.retain(|kind| *kind != "integer");
        }
        Some(kinds)
    }

    /// Returns the kinds whose keywords the parts use, as `minLength` implies a string.
    fn implied_kinds(&self) -> Option<Vec<&'static str>> {
        let mut implied = Vec::new();
        for (kind, keywords) in KEYWORDS_BY_KIND {
            let mut members = self.parts.iter().flat_map(|part| part.members());
            if members.any(|(keyword, _)| is_among(keywords, keyword)) {
                implied.push(kind);
            }
        }
        (!implied.is_empty()).then_some(implied)
    }
}

/// Returns true if a branch only adds or requires properties, none of which could be a tag.
fn adds_untagged_properties(branch: &Tree) -> bool {
    let is_tag = |property: &Tree| property.get("const").or(property.get("enum")).is_some();
    branch
        .members()
        .iter()
        .all(|(keyword, _)| is_among("properties required type title description", keyword))
        && !branch
            .get("properties")
            .is_some_and(|properties| properties.parts().any(is_tag))
}
