//! Renders a contract as JSON Schema.
//!
//! A contract describes a type as a tree of nodes. The standard dialect renders the plain form,
//! which is the JSON that serde writes. The others render the wire form, which the model writes,
//! and in which a map is a list of entries and a tuple is an object.

use super::describe::{self, WORDING, Wording};
use super::{Dialect, frozen};
use crate::contract::{Contract, Form, Node, Object, Prop, Role, join_docs};
use crate::json::{Json, object};
use crate::path::tuple_key;
use crate::shape::Num;

type Members = crate::json::Members<'static>;

/// Renders the schema that a provider of this dialect is sent.
pub(super) fn schema(contract: &Contract, dialect: Dialect) -> Json<'static> {
    Renderer::new(contract, dialect, Purpose::Request).document()
}

/// Renders a schema as version 1 of a journal (the record from which work is resumed) hashed it: in
/// that version's wording, and with numbers of any size.
pub(super) fn for_journal(contract: &Contract, dialect: Dialect) -> Json<'static> {
    Renderer {
        max_number: None,
        wording: &frozen::VERSION_1,
        ..Renderer::new(contract, dialect, Purpose::Journal)
    }
    .document()
}

/// Renders what a structural fingerprint hashes: the plain form with every constraint, and with no
/// descriptions or type names.
pub(super) fn structure(contract: &Contract) -> Json<'static> {
    Renderer::new(contract, Dialect::Standard, Purpose::Structure).document()
}

/// What a schema is rendered for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// The schema is sent to a provider.
    Request,
    /// The schema is hashed for a journal.
    Journal,
    /// The schema is hashed for a structural fingerprint, without descriptions and type names.
    Structure,
}

/// The settings and the state of rendering one schema.
struct Renderer<'a> {
    contract: &'a Contract,
    dialect: Dialect,
    /// The maximum magnitude of a number in a keyword, if there is one.
    max_number: Option<i128>,
    wording: &'a Wording,
    purpose: Purpose,
    /// The shared definitions referred to so far.
    used: Vec<usize>,
}

/// A schema under construction, whose description is kept apart so that it can still be added to.
#[derive(Default)]
struct Draft {
    docs: String,
    members: Members,
}

impl Draft {
    /// Starts a schema with this `type`.
    fn of(kind: &str) -> Self {
        Self::default().with("type", Json::string(kind))
    }

    /// Appends a keyword.
    fn with(mut self, keyword: &'static str, value: Json<'static>) -> Self {
        self.members.push((keyword.into(), value));
        self
    }

    /// Builds a union. Nested unions with no description are flattened, and null appears only once.
    fn any_of(branches: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Vec::new();
        for mut branch in branches {
            let parts = match &mut branch.members[..] {
                [(keyword, Json::List(parts))] if keyword == "anyOf" && branch.docs.is_empty() => {
                    std::mem::take(parts)
                }
                _ => vec![branch.finish()],
            };
            for part in parts {
                let is_repeated_null =
                    is_only("null", &part) && all.iter().any(|known| is_only("null", known));
                if !is_repeated_null {
                    all.push(part);
                }
            }
        }
        Self::default().with("anyOf", Json::List(all))
    }

    /// Makes the schema nullable. The description moves out to the union, where models look for it.
    fn or_null(mut self) -> Self {
        let docs = std::mem::take(&mut self.docs);
        Self {
            docs,
            ..Self::any_of([self, Self::of("null")])
        }
    }

    /// Completes the schema, with its description right after its `type`.
    fn finish(mut self) -> Json<'static> {
        if self.docs.is_empty() {
            return Json::Object(self.members);
        }

        // OpenAI refuses a `$ref` that has any sibling.
        if self.members.iter().any(|(keyword, _)| keyword == "$ref") {
            self.members = vec![("anyOf".into(), Json::List(vec![Json::Object(self.members)]))];
        }

        let after_type = self
            .members
            .iter()
            .take_while(|(keyword, _)| keyword == "$schema" || keyword == "type")
            .count();
        self.members
            .insert(after_type, ("description".into(), Json::string(self.docs)));
        Json::Object(self.members)
    }
}

/// Returns true if a schema has this `type` and no other keyword.
fn is_only(kind: &str, schema: &Json<'_>) -> bool {
    schema.members().count() == 1
        && matches!(schema.get("type"), Some(Json::Text(own)) if own == kind)
}

/// Builds an object that requires all of `properties` and allows no others.
fn closed_object(properties: Members) -> Draft {
    let required = properties
        .iter()
        .map(|(name, _)| Json::string(name.clone()))
        .collect();
    Draft::of("object")
        .with("properties", Json::Object(properties))
        .with("required", Json::List(required))
        .with("additionalProperties", Json::Bool(false))
}

impl<'a> Renderer<'a> {
    fn new(contract: &'a Contract, dialect: Dialect, purpose: Purpose) -> Self {
        Self {
            contract,
            dialect,
            max_number: dialect.max_number(),
            wording: &WORDING,
            purpose,
            used: Vec::new(),
        }
    }

    /// Returns true if the schema describes the plain serde form, rather than the wire form.
    fn is_plain(&self) -> bool {
        self.dialect == Dialect::Standard
    }

    /// Renders the root, followed by the `$defs` that it uses.
    fn document(mut self) -> Json<'static> {
        let node = if self.is_plain() {
            self.contract.root.clone()
        } else {
            self.contract.wrapped_root()
        };
        let mut root = self.render_node(&node.expanded(&self.contract.defs));
        if self.is_plain() && self.purpose != Purpose::Structure {
            let url = Json::string("https://json-schema.org/draft/2020-12/schema");
            root.members.insert(0, ("$schema".into(), url));
        }

        // Rendering a definition can add further ones to `used`.
        let mut defs = Members::new();
        while let Some(&def) = self.used.get(defs.len()) {
            let name = self.def_name(def);
            let schema = self.render_node(&self.contract.defs[def].node).finish();
            defs.push((name.into(), schema));
        }
        if !defs.is_empty() {
            root = root.with("$defs", Json::Object(defs));
        }
        root.finish()
    }

    /// Returns a shared definition's name under `$defs`, and marks the definition as used. Without
    /// type names, its position among the used ones stands in.
    fn def_name(&mut self, def: usize) -> String {
        let position = self
            .used
            .iter()
            .position(|used| *used == def)
            .unwrap_or_else(|| {
                self.used.push(def);
                self.used.len() - 1
            });
        if self.purpose == Purpose::Structure {
            position.to_string()
        } else {
            self.contract.defs[def].name.clone()
        }
    }

    /// Renders a node with its constraints and its description.
    fn render_node(&mut self, node: &Node) -> Draft {
        // An imported schema is hashed as it was written, so that a change to the importer cannot
        // change a stored hash.
        if self.purpose != Purpose::Request
            && let Some(original) = &node.original
        {
            let hash = if self.purpose == Purpose::Structure {
                &original.structure
            } else {
                &original.fingerprint
            };
            return Draft::default().with("x-imported", Json::string(hash));
        }

        let mut draft = self.render_form(&node.form);
        let statement =
            describe::constraints(node, Some(self.dialect), self.max_number, self.wording);
        draft.members.extend(statement.keywords);
        if matches!(node.form, Form::Int { nonzero: true, .. }) {
            draft = without_zero(draft);
        }

        // A structural fingerprint has no descriptions, so it lists the constraints under `x-must`.
        if self.purpose == Purpose::Structure {
            let requirements: Vec<_> = node
                .constraints()
                .filter_map(|constraint| frozen::requirement(constraint, ""))
                .map(Json::string)
                .collect();
            return if requirements.is_empty() {
                draft
            } else {
                draft.with("x-must", Json::List(requirements))
            };
        }
        draft.docs = join_docs(
            &join_docs(&node.docs, &draft.docs),
            &statement.notes.join("\n"),
        );
        draft
    }

    /// Renders a form's type and the nodes inside it.
    fn render_form(&mut self, form: &Form) -> Draft {
        match form {
            Form::Null => Draft::of("null"),
            Form::Bool => Draft::of("boolean"),
            Form::Int { .. } => Draft::of("integer"),
            Form::Float { .. } => Draft::of("number"),
            Form::Json if self.is_plain() => Draft::default(),
            Form::Text(_) | Form::Choice(_) | Form::Json => Draft::of("string"),
            Form::Nullable(inner) => self.render_node(inner).or_null(),
            // serde writes both of the empty values of an `Option<Option<T>>` as null.
            Form::Union(parts)
                if parts.first().is_some_and(Node::is_clearing)
                    && (self.is_plain() || self.purpose == Purpose::Journal) =>
            {
                self.render_node(&parts[1]).or_null()
            }
            Form::Union(parts) => Draft::any_of(
                parts
                    .iter()
                    .map(|part| self.render_node(part))
                    .collect::<Vec<_>>(),
            ),
            Form::List { item, .. } => {
                Draft::of("array").with("items", self.render_node(item).finish())
            }
            Form::Tuple(items) if self.is_plain() => Draft::of("array")
                .with(
                    "prefixItems",
                    Json::List(
                        items
                            .iter()
                            .map(|item| self.render_node(item).finish())
                            .collect(),
                    ),
                )
                .with("minItems", Json::int(items.len() as u64))
                .with("maxItems", Json::int(items.len() as u64)),
            Form::Tuple(items) => closed_object(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (tuple_key(index).into(), self.render_node(item).finish()))
                    .collect(),
            ),
            Form::Map { key, value, .. } if self.is_plain() => self.render_plain_map(key, value),
            Form::Map { key, value, .. } => {
                let entry = vec![
                    ("key".into(), self.render_node(key).finish()),
                    ("value".into(), self.render_node(value).finish()),
                ];
                Draft::of("array").with("items", closed_object(entry).finish())
            }
            Form::Object(object) => self.render_object(object),
            Form::Ref(def) if self.contract.defs[*def].shared => Draft::default().with(
                "$ref",
                Json::string(format!("#/$defs/{}", self.def_name(*def))),
            ),
            Form::Ref(def) => self.render_node(&self.contract.defs[*def].node),
        }
    }

    /// Renders a map as an object. Keys that are not strings in Rust get a pattern for their text.
    fn render_plain_map(&mut self, key: &Node, value: &Node) -> Draft {
        let draft =
            Draft::of("object").with("additionalProperties", self.render_node(value).finish());
        let pattern = |pattern: &'static str| object! { "pattern": pattern };
        let names = match self.contract.resolve(key).form {
            _ if self.purpose == Purpose::Structure => self.render_node(key).finish(),
            Form::Text(_) | Form::Choice(_) => self.render_node(key).finish(),
            Form::Int { min, .. } => pattern(if min < 0 { "^-?[0-9]+$" } else { "^[0-9]+$" }),
            Form::Bool => pattern("^(true|false)$"),
            _ => return draft,
        };
        if is_only("string", &names) {
            draft
        } else {
            draft.with("propertyNames", names)
        }
    }

    /// Renders an object. In the plain form, a flattened map becomes its `additionalProperties`.
    fn render_object(&mut self, object: &Object) -> Draft {
        let mut properties = Members::new();
        let mut required = Vec::new();
        let mut additional = (!self.is_plain() || object.deny_unknown).then_some(Json::Bool(false));
        for prop in &object.props {
            if self.is_plain()
                && prop.role == Role::FlattenedMap
                && let Form::Map { value, .. } = &prop.node.form
            {
                additional = Some(self.render_node(value).finish());
                continue;
            }

            let mut draft = self.render_node(&prop.node);
            let nullable = matches!(self.contract.resolve(&prop.node).form, Form::Nullable(_));
            if prop.role == Role::Defaulted && !nullable && !prop.refuses_null() && !self.is_plain()
            {
                draft = draft.or_null();
                draft.docs = join_docs(&draft.docs, &self.wording.null_note(&prop.node));
            }
            properties.push((prop.name.clone(), draft.finish()));
            if self.is_required(prop) {
                required.push(Json::Text(prop.name.clone()));
            }
        }

        let draft = Draft::of("object")
            .with("properties", Json::Object(properties))
            .with("required", Json::List(required));
        match additional {
            Some(additional) => draft.with("additionalProperties", additional),
            None => draft,
        }
    }

    /// Returns true if `required` lists the property. Strict dialects list optional ones too, and
    /// make them nullable.
    fn is_required(&self, prop: &Prop) -> bool {
        if !self.contract.is_optional(prop) {
            return true;
        }
        match self.dialect {
            Dialect::Standard => false,
            // Gemini accepts a cycle only through a property that can be left out.
            Dialect::Gemini => !self.leads_to_recursion(&prop.node),
            _ => true,
        }
    }

    /// Returns true if the node holds a recursive type, at any depth.
    fn leads_to_recursion(&self, node: &Node) -> bool {
        let reached = self.contract.reachable(node, |_| true);
        let mut defs = self.contract.defs.iter().zip(reached);
        defs.any(|(def, is_reached)| is_reached && def.recursive)
    }
}

/// Excludes zero from an integer's range, by splitting the range into a union of its two sides.
fn without_zero(draft: Draft) -> Draft {
    let bounds = Json::Object(draft.members.clone());
    match (
        bounds.get("minimum"),
        bounds.get("maximum"),
        bounds.get("enum"),
    ) {
        (Some(&Json::Number(Num::Int(min))), Some(&Json::Number(Num::Int(max))), None)
            if min <= 0 && 0 <= max =>
        {
            let sides = [(min, -1), (1, max)]
                .into_iter()
                .filter(|(min, max)| min <= max);
            Draft::any_of(sides.map(|(min, max)| {
                Draft::of("integer")
                    .with("minimum", Json::int(min))
                    .with("maximum", Json::int(max))
            }))
        }
        _ => draft,
    }
}
