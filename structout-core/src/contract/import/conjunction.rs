//! All the schemas that one value has to satisfy. `allOf`, `$ref` and a branch of `anyOf` each add to them.

use std::collections::HashSet;

use super::document::{Document, id, is_among};
use super::words;
use crate::tree::{Style, Tree, Value};

pub(super) const KINDS: [&str; 7] = [
    "object", "array", "string", "integer", "number", "boolean", "null",
];

/// The keywords that concern one kind of value. With no `type`, they say which is meant.
const OF_KIND: [(&str, &str); 4] = [
    (
        "object",
        "properties required additionalProperties patternProperties propertyNames minProperties maxProperties \
        unevaluatedProperties dependentRequired dependentSchemas dependencies",
    ),
    (
        "array",
        "items prefixItems additionalItems unevaluatedItems minItems maxItems uniqueItems contains minContains \
        maxContains",
    ),
    ("string", "minLength maxLength pattern format"),
    (
        "number",
        "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
    ),
];
const OF_ANY_KIND: &str = "type enum const anyOf oneOf not if";

/// The keywords with which a branch can give a value another form.
const SHAPING: &str = "type enum const properties additionalProperties patternProperties items prefixItems format \
    $ref $dynamicRef $recursiveRef allOf anyOf oneOf x-quoted";

pub(super) type Key = ([Vec<usize>; 3], bool);

#[derive(Clone, Default)]
pub(super) struct Conjunction<'d> {
    /// Only those that demand something.
    parts: Vec<&'d Tree>,
    /// The lists of alternatives of which a branch has been taken.
    decided: Vec<usize>,
    /// Schemas that hold only under a condition. The model is offered the properties that they name.
    pub(super) conditional: Vec<&'d Tree>,
    pub(super) is_quoted: bool,
}

pub(super) fn kind_of(value: &Tree) -> &'static str {
    match &value.value {
        Value::Object(_) => "object",
        Value::List(_) => "array",
        Value::Text(_) => "string",
        Value::Digits(digits) if crate::decode::number::whole(digits).is_some() => "integer",
        Value::Digits(_) => "number",
        Value::Bool(_) => "boolean",
        _ => "null",
    }
}

/// A text that is the same for values that JSON Schema takes as equal.
fn identity(value: &Tree) -> String {
    let whole = if let Value::Digits(digits) = &value.value {
        crate::decode::number::whole(digits)
    } else {
        None
    };
    whole.map_or_else(|| value.to_sorted_text(Style::Whole), |int| int.to_string())
}

impl<'d> Conjunction<'d> {
    pub(super) fn offering(conditional: Vec<&'d Tree>) -> Self {
        Self {
            conditional,
            ..Self::default()
        }
    }

    /// For the items of an array, which its `x-quoted` and `contains` are about.
    pub(super) fn for_items(&self) -> Self {
        Self {
            is_quoted: self.is_quoted,
            ..Self::offering(self.each("contains").collect())
        }
    }

    pub(super) fn and(mut self, added: &[&'d Tree], document: &Document<'d>) -> Self {
        self.is_quoted |= added.iter().any(|part| words::is_quoted(part));
        self.parts.extend(
            added
                .iter()
                .filter(|part| !document.is_only_reference(part)),
        );
        let mut seen = HashSet::new();
        let decided = std::mem::take(&mut self.decided);
        self.parts.retain(|part| {
            let demands = |(keyword, value): &(_, Tree)| {
                let keyword: &std::borrow::Cow<'_, str> = keyword;
                let is_known = OF_KIND
                    .iter()
                    .any(|(_, keywords)| is_among(keywords, keyword));
                (is_known || is_among(OF_ANY_KIND, keyword)) && !decided.contains(&id(value))
            };
            part.members().iter().any(demands) && seen.insert(id(part))
        });
        let lists = self.alternatives().map(id);
        self.decided = lists.filter(|list| decided.contains(list)).collect();
        self
    }

    pub(super) fn decided(mut self, alternatives: &Tree) -> Self {
        self.decided.push(id(alternatives));
        self
    }

    pub(super) fn key(&self) -> Key {
        let ids = |schemas: &[&Tree]| schemas.iter().map(|schema| id(schema)).collect();
        (
            [
                ids(&self.parts),
                self.decided.clone(),
                ids(&self.conditional),
            ],
            self.is_quoted,
        )
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &&'d Tree> {
        self.parts.iter()
    }

    pub(super) fn has_part(&self, schema: &Tree) -> bool {
        self.parts.iter().any(|part| id(part) == id(schema))
    }

    /// What each part gives for a keyword.
    pub(super) fn each(&self, keyword: &'static str) -> impl Iterator<Item = &'d Tree> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// The numbers that the parts give for a keyword, as they are written.
    pub(super) fn numbers(&self, keyword: &'static str) -> impl Iterator<Item = &'d str> {
        self.each(keyword).filter_map(|value| match &value.value {
            Value::Digits(digits) => Some(digits.as_str()),
            _ => None,
        })
    }

    /// The tightest of the lower and of the upper limits on a length.
    pub(super) fn counts(&self, least: &'static str, most: &'static str) -> (u64, Option<u64>) {
        let count = |digits: &str| u64::try_from(crate::decode::number::whole(digits)?).ok();
        (
            self.numbers(least).filter_map(count).max().unwrap_or(0),
            self.numbers(most).filter_map(count).min(),
        )
    }

    fn alternatives(&self) -> impl Iterator<Item = &'d Tree> {
        self.each("anyOf").chain(self.each("oneOf"))
    }

    pub(super) fn undecided(&self) -> impl Iterator<Item = &'d Tree> {
        self.alternatives()
            .filter(|list| !self.decided.contains(&id(list)))
    }

    /// The next list of branches to write out. Those that only add demands to a known form, as a choice of `required`
    /// lists does, are said in words.
    pub(super) fn open_alternatives(&self) -> Option<&'d Tree> {
        let has_form = self.kinds().is_some();
        let shapes = |branch: &Tree| {
            branch
                .members()
                .iter()
                .any(|(keyword, _)| is_among(SHAPING, keyword))
        };
        // "At least one of these properties" is no choice between them.
        let only_adds = |list: &Tree| {
            self.each("properties").next().is_some()
                && self.each("anyOf").any(|any_of| id(any_of) == id(list))
                && list.items().iter().all(adds_untagged_properties)
        };
        self.undecided()
            .find(|list| !has_form || (list.items().iter().any(shapes) && !only_adds(list)))
    }

    /// The values that `enum` and `const` leave, if there is either.
    pub(super) fn values(&self) -> Option<Vec<&'d Tree>> {
        let mut lists = self
            .each("const")
            .map(std::slice::from_ref)
            .chain(self.each("enum").map(Tree::items));
        let mut seen = HashSet::new();
        let mut values: Vec<_> = lists
            .next()?
            .iter()
            .filter(|value| seen.insert(identity(value)))
            .collect();
        for list in lists {
            let allowed: HashSet<_> = list.iter().map(identity).collect();
            values.retain(|value| allowed.contains(&identity(value)));
        }
        Some(values)
    }

    /// The kinds of value that are meant, or `None` if nothing says.
    pub(super) fn kinds(&self) -> Option<Vec<&'static str>> {
        let mut lists: Vec<Vec<&str>> = Vec::new();
        for stated in self.each("type") {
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
        if let Some(values) = self.values() {
            lists.push(values.into_iter().map(kind_of).collect());
        }
        if lists.is_empty() {
            let is_used =
                |keywords| keywords_of(&self.parts).any(|keyword| is_among(keywords, keyword));
            let implied: Vec<_> = OF_KIND
                .iter()
                .filter(|(_, all)| is_used(all))
                .map(|(kind, _)| *kind)
                .collect();
            return (!implied.is_empty()).then_some(implied);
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
}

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

fn keywords_of<'d>(parts: &[&'d Tree]) -> impl Iterator<Item = &'d str> {
    parts
        .iter()
        .flat_map(|part| part.members())
        .map(|(keyword, _)| keyword.as_ref())
}
