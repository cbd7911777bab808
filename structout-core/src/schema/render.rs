//! From a contract to JSON Schema.

use super::describe::{self, WORDING, Wording};
use super::{Dialect, frozen};
use crate::contract::{Contract, Form, Node, Object, Prop, Role, join_docs};
use crate::json::{Json, object};
use crate::path::tuple_key;
use crate::shape::Num;

type Members = crate::json::Members<'static>;

pub(super) fn schema(contract: &Contract, dialect: Dialect) -> Json<'static> {
    Renderer::new(contract, dialect).document()
}

/// A schema as version 1 of a journal hashed it: in that version's words, and with numbers of any size.
pub(super) fn for_journal(contract: &Contract, dialect: Dialect) -> Json<'static> {
    let renderer = Renderer::new(contract, dialect);
    Renderer {
        largest_number: None,
        wording: &frozen::VERSION_1,
        is_hashed: true,
        ..renderer
    }
    .document()
}

/// The plain form with every constraint, and with no descriptions or type names.
pub(super) fn structure(contract: &Contract) -> Json<'static> {
    Renderer {
        bare: true,
        is_hashed: true,
        ..Renderer::new(contract, Dialect::Standard)
    }
    .document()
}

struct Renderer<'a> {
    contract: &'a Contract,
    dialect: Dialect,
    largest_number: Option<i128>,
    wording: &'a Wording,
    bare: bool,
    is_hashed: bool,
    /// The shared definitions referred to so far.
    used: Vec<usize>,
}

/// A schema whose description can still grow.
#[derive(Default)]
struct Draft {
    docs: String,
    members: Members,
}

impl Draft {
    fn of(kind: &str) -> Self {
        Self::default().with("type", Json::string(kind))
    }

    fn with(mut self, keyword: &'static str, value: Json<'static>) -> Self {
        self.members.push((keyword.into(), value));
        self
    }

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
                if !is_only("null", &part) || !all.iter().any(|known| is_only("null", known)) {
                    all.push(part);
                }
            }
        }
        Self::default().with("anyOf", Json::List(all))
    }

    /// The description moves out to the union, where models look for it.
    fn or_null(mut self) -> Self {
        let docs = std::mem::take(&mut self.docs);
        Self {
            docs,
            ..Self::any_of([self, Self::of("null")])
        }
    }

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

/// Whether a schema gives this type and says nothing else.
fn is_only(kind: &str, schema: &Json<'_>) -> bool {
    schema.members().count() == 1
        && matches!(schema.get("type"), Some(Json::Text(own)) if own == kind)
}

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
    fn new(contract: &'a Contract, dialect: Dialect) -> Self {
        Self {
            contract,
            dialect,
            largest_number: dialect.largest_number(),
            wording: &WORDING,
            bare: false,
            is_hashed: false,
            used: Vec::new(),
        }
    }

    fn plain(&self) -> bool {
        self.dialect == Dialect::Standard
    }

    fn document(mut self) -> Json<'static> {
        let mut node = if self.plain() {
            self.contract.root.clone()
        } else {
            self.contract.wrapped_root()
        };
        for _ in 0..self.contract.defs.len() {
            let Form::Ref(def) = node.form else { break };
            node = self.contract.defs[def].node.clone().documented(&node.docs);
        }
        let mut root = self.node(&node);
        if self.plain() && !self.bare {
            root.members.insert(
                0,
                (
                    "$schema".into(),
                    Json::string("https://json-schema.org/draft/2020-12/schema"),
                ),
            );
        }
        let mut defs = Members::new();
        while let Some(&def) = self.used.get(defs.len()) {
            defs.push((
                self.def_name(def).into(),
                self.node(&self.contract.defs[def].node).finish(),
            ));
        }
        if defs.is_empty() {
            root
        } else {
            root.with("$defs", Json::Object(defs))
        }
        .finish()
    }

    fn def_name(&mut self, def: usize) -> String {
        let position = self
            .used
            .iter()
            .position(|used| *used == def)
            .unwrap_or_else(|| {
                self.used.push(def);
                self.used.len() - 1
            });
        if self.bare {
            position.to_string()
        } else {
            self.contract.defs[def].name.clone()
        }
    }

    fn node(&mut self, node: &Node) -> Draft {
        // What is stored must not depend on how a schema is imported.
        if let Some(original) = node.original.as_ref().filter(|_| self.is_hashed) {
            let hash = if self.bare {
                &original.structure
            } else {
                &original.fingerprint
            };
            return Draft::default().with("x-imported", Json::string(hash));
        }
        let mut draft = self.form(&node.form);
        let said =
            describe::constraints(node, Some(self.dialect), self.largest_number, self.wording);
        draft.members.extend(said.keywords);
        if matches!(node.form, Form::Int { nonzero: true, .. }) {
            draft = without_zero(draft);
        }
        if self.bare {
            let demands: Vec<_> = node
                .constraints()
                .filter_map(|constraint| frozen::spelling(constraint, ""))
                .map(Json::string)
                .collect();
            return if demands.is_empty() {
                draft
            } else {
                draft.with("x-must", Json::List(demands))
            };
        }
        draft.docs = join_docs(&join_docs(&node.docs, &draft.docs), &said.notes.join("\n"));
        draft
    }

    fn form(&mut self, form: &Form) -> Draft {
        match form {
            Form::Null => Draft::of("null"),
            Form::Bool => Draft::of("boolean"),
            Form::Int { .. } => Draft::of("integer"),
            Form::Float { .. } => Draft::of("number"),
            Form::Json if self.plain() => Draft::default(),
            Form::Text(_) | Form::Choice(_) | Form::Json => Draft::of("string"),
            Form::Nullable(inner) => self.node(inner).or_null(),
            Form::Union(parts) => {
                Draft::any_of(parts.iter().map(|part| self.node(part)).collect::<Vec<_>>())
            }
            Form::List { item, .. } => Draft::of("array").with("items", self.node(item).finish()),
            Form::Tuple(items) if self.plain() => Draft::of("array")
                .with(
                    "prefixItems",
                    Json::List(items.iter().map(|item| self.node(item).finish()).collect()),
                )
                .with("minItems", Json::int(items.len() as u64))
                .with("maxItems", Json::int(items.len() as u64)),
            Form::Tuple(items) => closed_object(
                items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| (tuple_key(at).into(), self.node(item).finish()))
                    .collect(),
            ),
            Form::Map { key, value, .. } if self.plain() => self.plain_map(key, value),
            Form::Map { key, value, .. } => {
                let entry = vec![
                    ("key".into(), self.node(key).finish()),
                    ("value".into(), self.node(value).finish()),
                ];
                Draft::of("array").with("items", closed_object(entry).finish())
            }
            Form::Object(object) => self.object(object),
            Form::Ref(def) if self.contract.defs[*def].shared => Draft::default().with(
                "$ref",
                Json::string(format!("#/$defs/{}", self.def_name(*def))),
            ),
            Form::Ref(def) => self.node(&self.contract.defs[*def].node),
        }
    }

    fn plain_map(&mut self, key: &Node, value: &Node) -> Draft {
        let draft = Draft::of("object").with("additionalProperties", self.node(value).finish());
        let pattern = |pattern: &'static str| object! { "pattern": pattern };
        let names = match self.contract.resolve(key).form {
            _ if self.bare => self.node(key).finish(),
            Form::Text(_) | Form::Choice(_) => self.node(key).finish(),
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

    fn object(&mut self, object: &Object) -> Draft {
        let (mut properties, mut required) = (Members::new(), Vec::new());
        let mut others = (!self.plain() || object.deny_unknown).then_some(Json::Bool(false));
        for prop in &object.props {
            if let (true, Role::Spliced, Form::Map { value, .. }) =
                (self.plain(), prop.role, &prop.node.form)
            {
                others = Some(self.node(value).finish());
                continue;
            }
            let mut draft = self.node(&prop.node);
            let nullable = matches!(self.contract.resolve(&prop.node).form, Form::Nullable(_));
            if prop.role == Role::Defaulted && !nullable && !self.plain() {
                draft = draft.or_null();
                draft.docs = join_docs(&draft.docs, self.wording.of_null(&prop.node));
            }
            properties.push((prop.name.clone(), draft.finish()));
            if self.is_required(prop) {
                required.push(Json::Text(prop.name.clone()));
            }
        }
        let draft = Draft::of("object")
            .with("properties", Json::Object(properties))
            .with("required", Json::List(required));
        match others {
            Some(others) => draft.with("additionalProperties", others),
            None => draft,
        }
    }

    fn is_required(&self, prop: &Prop) -> bool {
        let recurses = || {
            self.contract
                .reachable(&prop.node, |_| true)
                .iter()
                .zip(self.contract.defs.iter())
                .any(|(met, def)| *met && def.recursive)
        };
        // Gemini takes a cycle only through a property that can be left out.
        !(self.contract.is_optional(prop)
            && (self.plain() || (self.dialect == Dialect::Gemini && recurses())))
    }
}

/// Splits a range that spans zero in two.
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
