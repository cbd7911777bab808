//! Objects: records, maps, and records with a map of other properties.

use std::collections::{HashMap, HashSet};

use super::conjunction::Conjunction;
use super::document::id;
use super::{Imported, Importer, Stop, if_any, imported};
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::shape::TextForm;
use crate::tree::{Member, Tree, Value};

/// The wire name of a record's map of other properties.
const OTHERS: &str = "other_properties";

fn members<'d>(schema: &'d Tree, keyword: &str) -> &'d [Member] {
    schema.get(keyword).map_or(&[], Tree::members)
}

fn required(schema: &Tree) -> impl Iterator<Item = &str> {
    schema
        .get("required")
        .map_or(&[][..], Tree::items)
        .iter()
        .filter_map(Tree::text)
}

/// A map whose entries stand beside these properties.
pub(super) fn spliced(map: Node, props: &[Prop]) -> Prop {
    let mut name = OTHERS.to_owned();
    while props.iter().any(|prop| prop.name == name) {
        name.push('_');
    }
    Prop {
        role: Role::Spliced,
        ..Prop::new(name, map)
    }
}

/// Schemas by the name of their property, and the names in the order in which they came.
#[derive(Default)]
struct Properties<'d> {
    names: Vec<&'d str>,
    schemas: HashMap<&'d str, Vec<&'d Tree>>,
}

impl<'d> Properties<'d> {
    fn add(&mut self, name: &'d str, schema: Option<&'d Tree>) {
        if !self.schemas.contains_key(name) {
            self.names.push(name);
        }
        self.schemas.entry(name).or_default().extend(schema);
    }

    fn of(parts: &[&'d Tree]) -> Self {
        let mut properties = Self::default();
        for (name, schema) in parts.iter().flat_map(|part| members(part, "properties")) {
            properties.add(name, Some(schema));
        }
        for name in parts.iter().flat_map(|part| required(part)) {
            properties.add(name, None);
        }
        properties
    }
}

impl<'d> Importer<'d> {
    pub(super) fn object(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d> {
        let mut props = self.props(all, at)?;
        let closes = |keyword| {
            all.each(keyword)
                .any(|others| others.value == Value::Bool(false))
        };
        let deny_unknown = closes("additionalProperties") || closes("unevaluatedProperties");
        let is_argument_list = self.depth == 1 && all.each("properties").next().is_some();
        // Any object allows other properties unless it says otherwise, and few mean it.
        let wants_others = (props.is_empty() && !is_argument_list)
            || all.each("properties").next().is_none()
            || all.counts("minProperties", "maxProperties").0 > props.len() as u64;
        match self.others(all, wants_others && !deny_unknown, at)? {
            Some(mut map) if props.is_empty() => {
                let has_room = map.demand_length(all.counts("minProperties", "maxProperties"));
                return if has_room {
                    Ok(map)
                } else {
                    Err(Stop::NoValue(at))
                };
            }
            Some(map) => props.push(spliced(map, &props)),
            None => {}
        }
        Ok(imported(Form::Object(Object {
            props,
            deny_unknown,
        })))
    }

    fn props(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d, Vec<Prop>> {
        let parts: Vec<_> = all.parts().copied().collect();
        let required: HashSet<_> = parts.iter().flat_map(|part| required(part)).collect();
        let conditional = self.conditional_properties(all, at)?;
        let mut own = Properties::of(&parts);
        for name in &conditional.names {
            own.add(name, None);
        }
        let mut props = Vec::new();
        for name in own.names {
            let mut schemas = own.schemas.remove(name).unwrap_or_default();
            schemas.extend(self.by_other_keywords(&parts, name, at)?);
            let said = |keyword| schemas.iter().find_map(|schema| schema.get(keyword));
            let (nullable, default) = (said("nullable"), said("default"));
            let alternatives = conditional.schemas.get(name).cloned().unwrap_or_default();
            let node = if schemas.is_empty() && !alternatives.is_empty() {
                self.one_of_schemas(&alternatives)?.ok_or(Stop::NoValue(at))
            } else {
                self.node(Conjunction::offering(alternatives), schemas)
            };
            let is_required = required.contains(name);
            let Some(node) = (if is_required {
                Some(node?)
            } else {
                if_any(node)?
            }) else {
                continue;
            };
            if let Some(flag) =
                nullable.filter(|flag| is_required && flag.value == Value::Bool(true))
                && !matches!(node.form, Form::Nullable(_))
            {
                return Err(self.refuse(
                    flag,
                    "this is OpenAPI 3.0's, and no JSON Schema's; add \"null\" to the `type`",
                ));
            }
            // pydantic leaves a union's tag optional, but nothing tells the branches apart without it.
            let is_tag = default.is_some()
                && matches!(&node.form, Form::Choice(options) if options.len() == 1);
            let role = if is_required || is_tag {
                Role::Field
            } else {
                Role::Defaulted
            };
            self.contract.has_null |= role == Role::Defaulted;
            props.push(Prop {
                role,
                ..Prop::new(name.to_owned(), node)
            });
        }
        Ok(props)
    }

    /// What `patternProperties` and `additionalProperties` demand of the property with this name.
    fn by_other_keywords(
        &mut self,
        parts: &[&'d Tree],
        name: &str,
        at: &Tree,
    ) -> Imported<'d, Vec<&'d Tree>> {
        let mut schemas = Vec::new();
        for part in parts {
            self.spend(1 + members(part, "patternProperties").len(), at)?;
            let mut is_matched = false;
            for (source, schema) in members(part, "patternProperties") {
                let is_match = self
                    .pattern(source)
                    .regex()
                    .map(|regex| regex.is_match(name));
                is_matched |= is_match != Some(false);
                schemas.extend(is_match.unwrap_or(false).then_some(schema));
            }
            if let Some(others) = part.get("additionalProperties").filter(|_| !is_matched) {
                self.spend(members(part, "properties").len() / 16, at)?;
                if members(part, "properties")
                    .iter()
                    .all(|(known, _)| known != name)
                {
                    schemas.push(others);
                }
            }
        }
        Ok(schemas)
    }

    /// The properties that only some values have, by a condition. The model has to be offered them all.
    fn conditional_properties(
        &mut self,
        all: &Conjunction<'d>,
        at: &Tree,
    ) -> Imported<'d, Properties<'d>> {
        let mut pending: Vec<_> = all.undecided().flat_map(Tree::items).collect();
        pending.extend(&all.conditional);
        let mut parts: Vec<_> = all.parts().copied().collect();
        let mut conditional = Vec::new();
        let mut dependents = Vec::new();
        loop {
            for part in parts {
                pending.extend(
                    ["then", "else"]
                        .into_iter()
                        .filter_map(|keyword| part.get(keyword)),
                );
                for keyword in ["dependentSchemas", "dependentRequired", "dependencies"] {
                    for (_, dependent) in members(part, keyword) {
                        dependents.extend(dependent.items().iter().filter_map(Tree::text));
                        pending.push(dependent);
                    }
                }
            }
            let Some(schema) = pending.pop() else { break };
            parts = self
                .document
                .with_their_parts(vec![schema])
                .unwrap_or_default();
            self.spend(200 * parts.len(), at)?;
            for list in parts
                .iter()
                .flat_map(|part| [part.get("anyOf"), part.get("oneOf")])
                .flatten()
            {
                pending.extend(list.items());
            }
            conditional.extend(&parts);
        }
        conditional.sort_by_key(|part: &&Tree| part.span.start);
        let mut properties = Properties::of(&conditional);
        for name in dependents {
            properties.add(name, None);
        }
        Ok(properties)
    }

    fn one_of_schemas(&mut self, schemas: &[&'d Tree]) -> Imported<'d, Option<Node>> {
        let mut nodes = Vec::new();
        for schema in schemas {
            nodes.extend(if_any(self.node(Conjunction::default(), vec![schema]))?);
        }
        Ok(self.any_of(nodes))
    }

    /// The map of the properties that have no name in the schema, if it says what they are or they are `wanted`.
    fn others(
        &mut self,
        all: &Conjunction<'d>,
        wanted: bool,
        at: &'d Tree,
    ) -> Imported<'d, Option<Node>> {
        let patterns: Vec<_> = all
            .each("patternProperties")
            .flat_map(Tree::members)
            .collect();
        let mut unmatched: Vec<_> = all.each("additionalProperties").collect();
        if unmatched.is_empty() {
            unmatched.extend(all.each("unevaluatedProperties"));
        }
        let takes_unmatched = (wanted && patterns.is_empty()) || !unmatched.is_empty();
        let schemas: Vec<_> = patterns.iter().map(|(_, schema)| schema).collect();
        let mut values = Vec::from_iter(self.one_of_schemas(&schemas)?);
        if takes_unmatched {
            values.extend(if_any(self.node(Conjunction::default(), unmatched))?);
        }
        let Some(value) = self.any_of(values) else {
            return Ok(None);
        };

        let Ok(names) = self
            .document
            .with_their_parts(all.each("propertyNames").collect())
        else {
            return Ok(None);
        };
        self.seen.extend(names.iter().map(|part| id(part)));
        let names = Conjunction::default().and(&names, self.document);
        let Some(mut key) = if_any(self.text(&names, at))? else {
            return Ok(None);
        };
        if matches!(&key.form, Form::Choice(options) if options.is_empty()) {
            key = imported(Form::Text(&TextForm::PLAIN));
        }
        if let ([(source, _)], false, Form::Text(_)) = (&patterns[..], takes_unmatched, &key.form) {
            self.demand_pattern(&mut key, source);
        }
        Ok(Some(imported(Form::Map {
            key: Box::new(key),
            value: Box::new(value),
            count: |_| None,
        })))
    }
}
