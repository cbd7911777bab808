//! Imports an object schema as named properties, as a map, or as both.
//!
//! `all` is the set of schemas that apply to the value, and each of them is a part. `at` is the
//! schema that an error would point to. A node is what a schema becomes in the contract.

use std::collections::{HashMap, HashSet};

use super::conjunction::Conjunction;
use super::document::id;
use super::{ImportError, ImportResult, Importer, NODE_SIZE, imported_node, optional};
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::shape::TextForm;
use crate::tree::{Member, Tree, Value};

/// The name under which the model writes the map of an object's other properties.
const OTHER_PROPERTIES: &str = "other_properties";

/// Returns the members of the object under `keyword`, or none if there is no such object.
fn members<'d>(schema: &'d Tree, keyword: &str) -> &'d [Member] {
    schema.get(keyword).map_or(&[], Tree::members)
}

/// Iterates over the names in a schema's `required`.
fn required(schema: &Tree) -> impl Iterator<Item = &str> {
    schema
        .get("required")
        .map_or(&[][..], Tree::items)
        .iter()
        .filter_map(Tree::text)
}

/// Returns the property for a flattened map beside `props`, with a name that none of them has.
pub(super) fn flattened_map_prop(map: Node, props: &[Prop]) -> Prop {
    let mut name = OTHER_PROPERTIES.to_owned();
    while props.iter().any(|prop| prop.name == name) {
        name.push('_');
    }
    Prop {
        role: Role::FlattenedMap,
        ..Prop::new(name, map)
    }
}

/// The schemas of each property, and the properties' names in order of first appearance.
#[derive(Default)]
struct Properties<'d> {
    names: Vec<&'d str>,
    schemas: HashMap<&'d str, Vec<&'d Tree>>,
}

impl<'d> Properties<'d> {
    /// Adds a property if it is new, and `schema` to that property's schemas.
    fn add(&mut self, name: &'d str, schema: Option<&'d Tree>) {
        if !self.schemas.contains_key(name) {
            self.names.push(name);
        }
        self.schemas.entry(name).or_default().extend(schema);
    }

    /// Collects the properties that the schemas describe or require.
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
    /// Imports an object: as a map if it has no named properties but allows others, and otherwise
    /// as an object.
    pub(super) fn import_object(
        &mut self,
        all: &Conjunction<'d>,
        at: &'d Tree,
    ) -> ImportResult<'d> {
        let mut props = self.import_props(all, at)?;

        let forbids = |keyword| {
            all.keyword_values(keyword)
                .any(|others| others.value == Value::Bool(false))
        };
        let deny_unknown = forbids("additionalProperties") || forbids("unevaluatedProperties");

        // In JSON Schema an object allows other properties by default, but few authors mean that.
        // So the model is offered a map of them only if the named ones are too few to be of use.
        // The exception is a root with empty `properties`, which is a tool with no arguments.
        let has_properties = all.keyword_values("properties").next().is_some();
        let is_root = self.depth == 1;
        let is_argument_list = is_root && has_properties;
        let (min, max) = all.length_bounds("minProperties", "maxProperties");
        let wants_others =
            (props.is_empty() && !is_argument_list) || !has_properties || min > props.len() as u64;

        if let Some(mut map) =
            self.import_other_properties(all, wants_others && !deny_unknown, at)?
        {
            if props.is_empty() {
                if !map.constrain_length((min, max)) {
                    return Err(ImportError::Unsatisfiable(at));
                }
                return Ok(map);
            }
            props.push(flattened_map_prop(map, &props));
        }
        Ok(imported_node(Form::Object(Object {
            props,
            deny_unknown,
            ..Object::default()
        })))
    }

    /// Imports the named properties of an object, including those that depend on a condition.
    fn import_props(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> ImportResult<'d, Vec<Prop>> {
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
            schemas.extend(self.indirect_schemas(&parts, name, at)?);
            let alternatives = conditional.schemas.get(name).cloned().unwrap_or_default();
            let is_required = required.contains(name);

            let prop = self.import_prop(name, schemas, alternatives, is_required, at);
            if is_required {
                props.push(prop?);
            } else {
                props.extend(optional(prop)?);
            }
        }
        Ok(props)
    }

    /// Imports one property. All of `schemas` apply to it, and each of `alternatives` applies under
    /// some condition.
    fn import_prop(
        &mut self,
        name: &str,
        schemas: Vec<&'d Tree>,
        alternatives: Vec<&'d Tree>,
        is_required: bool,
        at: &'d Tree,
    ) -> ImportResult<'d, Prop> {
        let nullable = schemas.iter().find_map(|schema| schema.get("nullable"));
        let default = schemas.iter().find_map(|schema| schema.get("default"));
        let node = if schemas.is_empty() && !alternatives.is_empty() {
            self.import_union(&alternatives)?
                .ok_or(ImportError::Unsatisfiable(at))?
        } else {
            self.import_node(Conjunction::with_conditional(alternatives), schemas)?
        };

        // The validator ignores `nullable`, so the model could not give the null that was meant.
        if is_required
            && let Some(flag) = nullable
            && flag.value == Value::Bool(true)
            && !matches!(node.form, Form::Nullable(_))
        {
            return Err(self.reject(
                flag,
                "this is OpenAPI 3.0's, and no JSON Schema's; add \"null\" to the `type`",
            ));
        }

        // pydantic leaves a union's tag optional, but nothing tells the branches apart without it.
        let is_tag =
            default.is_some() && matches!(&node.form, Form::Choice(options) if options.len() == 1);
        let role = if is_required || is_tag {
            Role::Field
        } else {
            Role::Defaulted
        };
        self.contract.has_null |= role == Role::Defaulted;
        Ok(Prop {
            role,
            defaults_to_null: default.is_none_or(|default| *default == Tree::default()),
            ..Prop::new(name.to_owned(), node)
        })
    }

    /// Returns the schemas that `patternProperties` and `additionalProperties` apply to the
    /// property `name`.
    fn indirect_schemas(
        &mut self,
        parts: &[&'d Tree],
        name: &str,
        at: &Tree,
    ) -> ImportResult<'d, Vec<&'d Tree>> {
        let mut schemas = Vec::new();
        for part in parts {
            self.add_size(1 + members(part, "patternProperties").len(), at)?;
            let mut is_matched = false;
            for (source, schema) in members(part, "patternProperties") {
                match self.pattern(source).regex() {
                    Some(regex) if regex.is_match(name) => {
                        is_matched = true;
                        schemas.push(schema);
                    }
                    Some(_) => {}
                    // A pattern that does not compile may match, so neither keyword surely applies.
                    None => is_matched = true,
                }
            }

            if !is_matched && let Some(others) = part.get("additionalProperties") {
                // The search below adds no bytes, but counting it bounds the import's time too.
                self.add_size(members(part, "properties").len() / 16, at)?;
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

    /// Returns the properties that a value has only under some condition, such as `then`. The model
    /// has to be offered them all.
    fn conditional_properties(
        &mut self,
        all: &Conjunction<'d>,
        at: &Tree,
    ) -> ImportResult<'d, Properties<'d>> {
        let mut pending: Vec<_> = all.undecided().flat_map(Tree::items).collect();
        pending.extend(&all.conditional);
        let mut parts: Vec<_> = all.parts().copied().collect();
        let mut conditional = Vec::new();
        let mut dependents = Vec::new();
        // Each round queues the conditional schemas of `parts`, and then expands the next one.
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
                .expand_all_of(vec![schema])
                .unwrap_or_default();
            self.add_size(NODE_SIZE * parts.len(), at)?;
            for list in parts
                .iter()
                .flat_map(|part| [part.get("anyOf"), part.get("oneOf")])
                .flatten()
            {
                pending.extend(list.items());
            }
            conditional.extend(&parts);
        }

        // Sorting puts the properties in the document's order, which the search above has lost.
        conditional.sort_by_key(|part: &&Tree| part.span.start);
        let mut properties = Properties::of(&conditional);
        for name in dependents {
            properties.add(name, None);
        }
        Ok(properties)
    }

    /// Returns the union of the schemas, or `None` if no value satisfies any of them.
    fn import_union(&mut self, schemas: &[&'d Tree]) -> ImportResult<'d, Option<Node>> {
        let mut nodes = Vec::new();
        for schema in schemas {
            nodes.extend(optional(
                self.import_node(Conjunction::default(), vec![schema]),
            )?);
        }
        Ok(self.any_of(nodes))
    }

    /// Returns the map for the properties that the schema does not name. There is one only if the
    /// schema describes such properties, or if they are `wanted`.
    fn import_other_properties(
        &mut self,
        all: &Conjunction<'d>,
        wanted: bool,
        at: &'d Tree,
    ) -> ImportResult<'d, Option<Node>> {
        let patterns: Vec<_> = all
            .keyword_values("patternProperties")
            .flat_map(Tree::members)
            .collect();
        let mut unmatched: Vec<_> = all.keyword_values("additionalProperties").collect();
        if unmatched.is_empty() {
            unmatched.extend(all.keyword_values("unevaluatedProperties"));
        }
        // The map's values can have any pattern's schema, or that of the keys that match none.
        let takes_unmatched = (wanted && patterns.is_empty()) || !unmatched.is_empty();

        let schemas: Vec<_> = patterns.iter().map(|(_, schema)| schema).collect();
        let mut values = Vec::from_iter(self.import_union(&schemas)?);
        if takes_unmatched {
            values.extend(optional(
                self.import_node(Conjunction::default(), unmatched),
            )?);
        }
        let Some(value) = self.any_of(values) else {
            return Ok(None);
        };

        let Some(mut key) = self.import_key(all, at)? else {
            return Ok(None);
        };
        if !takes_unmatched
            && let [(source, _)] = patterns[..]
            && matches!(key.form, Form::Text(_))
        {
            self.constrain_pattern(&mut key, source);
        }
        Ok(Some(imported_node(Form::Map {
            key: Box::new(key),
            value: Box::new(value),
            // No Rust map holds the keys, so there is no count of distinct ones.
            count: |_| None,
        })))
    }

    /// Returns the node for a map's keys, or `None` if `propertyNames` allows no key.
    fn import_key(
        &mut self,
        all: &Conjunction<'d>,
        at: &'d Tree,
    ) -> ImportResult<'d, Option<Node>> {
        let schemas = all.keyword_values("propertyNames").collect();
        let Ok(schemas) = self.document.expand_all_of(schemas) else {
            return Ok(None);
        };
        self.imported.extend(schemas.iter().map(|part| id(part)));

        let names = Conjunction::default().and(&schemas, self.document);
        let Some(key) = optional(self.import_string(&names, at))? else {
            return Ok(None);
        };
        // If no listed value is a string, the key is any text, which the validator checks later.
        if matches!(&key.form, Form::Choice(options) if options.is_empty()) {
            return Ok(Some(imported_node(Form::Text(&TextForm::PLAIN))));
        }
        Ok(Some(key))
    }
}
