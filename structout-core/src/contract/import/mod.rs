//! Imports a JSON Schema as a contract, which is the tree of nodes that schemas are rendered from
//! and replies are decoded by.
//!
//! The contract expresses all that it can, and may allow more than the schema does. Every value is
//! also validated against the schema itself: see `original.rs`.
//!
//! Throughout this module, `all` is the [`Conjunction`] of schemas that apply to the value in hand,
//! and `at` is the part of the document that an error would point to.

mod array;
mod conjunction;
mod describe;
mod document;
mod formats;
mod lints;
mod object;
mod original;
#[cfg(feature = "rules")]
mod rules;
mod scalar;
mod union;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::conjunction::Conjunction;
use self::document::{Document, id};
use super::{Contract, Def, Form, Node, SchemaError, name_from};
use crate::shape::Pattern;
use crate::tree::Tree;

/// The keyword of the rules across a value's fields.
const RULES: &str = "x-rules";
/// The limit on how deeply schemas nest, through references too.
const MAX_DEPTH: usize = 100;
/// The limit on the definitions that a schema's references give rise to.
const MAX_DEFINITIONS: usize = 1000;
/// A rough limit on a contract's size in bytes, needed because each combination of `anyOf` and
/// `oneOf` branches is written out.
const MAX_SIZE: usize = 16 << 20;
/// The bytes that each node is taken to add to a contract's size, apart from its keywords.
const NODE_SIZE: usize = 200;

/// Builds the contract for a JSON Schema's text. The schema's `title` becomes its name.
pub(crate) fn import(text: &str) -> Result<Contract, SchemaError> {
    let mut contract = Contract::empty("Answer".to_owned(), "".into());
    let mut defs = Vec::new();
    let (root, title) = import_into(text, &mut contract, &mut defs)?;
    if let Some(title) = title {
        contract.name = name_from(&title);
    }
    Ok(contract.finish(root, defs))
}

/// Imports a schema as one node of a contract that is being built. Returns the node and the
/// schema's title.
pub(super) fn import_into(
    text: &str,
    contract: &mut Contract,
    defs: &mut Vec<Def>,
) -> Result<(Node, Option<String>), SchemaError> {
    let tree = document::read(text)?;
    let document = Document::new(&tree)?;
    lints::check(&document)?;
    let original = original::compile(&document)?;

    let mut importer = Importer {
        document: &document,
        contract,
        defs,
        def_indices: HashMap::new(),
        patterns: HashMap::new(),
        imported: HashSet::new(),
        depth: 0,
        size: 0,
    };
    let root = importer.import_root()?;

    // A root that accepts any JSON may be no schema at all.
    let mut root = root.expanded(defs);
    if matches!(root.form, Form::Json) {
        document.reject_non_schema()?;
    }

    root.original = Some(Arc::new(original));
    contract.has_imported = true;
    Ok((
        root,
        tree.get("title").and_then(Tree::text).map(str::to_owned),
    ))
}

/// The reason why importing a schema gave no node.
enum ImportError<'d> {
    /// No value satisfies this schema. That is not an error in an optional property or in one
    /// branch of a union.
    Unsatisfiable(&'d Tree),
    /// The schema cannot be used.
    Rejected(SchemaError),
}

/// The result of importing one schema, which by default is its node.
type ImportResult<'d, T = Node> = Result<T, ImportError<'d>>;

/// Turns an unsatisfiable schema into `None`, for a place where the value is optional.
fn optional<T>(imported: ImportResult<'_, T>) -> ImportResult<'_, Option<T>> {
    match imported {
        Ok(node) => Ok(Some(node)),
        Err(ImportError::Unsatisfiable(_)) => Ok(None),
        Err(rejected) => Err(rejected),
    }
}

/// The state of importing one document.
struct Importer<'d> {
    document: &'d Document<'d>,
    /// The contract being built, whose flags the importer sets.
    contract: &'d mut Contract,
    defs: &'d mut Vec<Def>,
    /// For each conjunction that a reference leads to, its index in `defs`, or the schema that
    /// makes it unsatisfiable.
    def_indices: HashMap<conjunction::ConjunctionId, Result<usize, &'d Tree>>,
    /// The compiled patterns, by their text.
    patterns: HashMap<&'d str, Arc<Pattern>>,
    /// The ids of the schemas that have gone into a node, to find an `x-quoted` that has not.
    imported: HashSet<usize>,
    /// The current nesting of schemas, which counts toward [`MAX_DEPTH`].
    depth: usize,
    /// The contract's estimated size so far, which counts toward [`MAX_SIZE`].
    size: usize,
}

/// Returns a node of this form that is marked as imported.
fn imported_node(form: Form) -> Node {
    Node {
        is_imported: true,
        ..form.into()
    }
}

impl<'d> Importer<'d> {
    /// Imports the whole document.
    fn import_root(&mut self) -> Result<Node, SchemaError> {
        let document = self.document;
        let root = match self.import_node(Conjunction::default(), vec![document.root]) {
            Ok(root) => root,
            Err(ImportError::Unsatisfiable(at)) => {
                return Err(document.error(at, "no value can satisfy this schema"));
            }
            Err(ImportError::Rejected(error)) => return Err(error),
        };

        // The validator does not know `x-quoted`, so one that went into no node would be ignored.
        let is_ignored = |schema: &&Tree| {
            schema.get("x-quoted").is_some()
                && describe::is_quoted(schema)
                && !self.imported.contains(&id(schema))
        };
        if let Some(ignored) = document.in_use().into_iter().find(is_ignored) {
            return Err(document.error(
                ignored,
                "`x-quoted` cannot depend on a condition; put it on the property itself",
            ));
        }
        Ok(root)
    }

    /// Returns the error that makes the whole schema unusable because of the part `at`.
    fn reject(&self, at: &Tree, message: &str) -> ImportError<'d> {
        ImportError::Rejected(self.document.error(at, message))
    }

    /// Counts `bytes` toward [`MAX_SIZE`], and fails past that limit.
    fn add_size(&mut self, bytes: usize, at: &Tree) -> ImportResult<'d, ()> {
        self.size += bytes;
        if self.size > MAX_SIZE {
            return Err(self.reject(
                at,
                "the schema is too large once its alternatives are written out",
            ));
        }
        Ok(())
    }

    /// Returns the node for a value that satisfies `outer` and all of `schemas`.
    fn import_node(&mut self, outer: Conjunction<'d>, schemas: Vec<&'d Tree>) -> ImportResult<'d> {
        let at = schemas.first().copied().unwrap_or(self.document.root);
        if self.depth == MAX_DEPTH {
            return Err(self.reject(
                at,
                &format!("more than {MAX_DEPTH} schemas lie one within another"),
            ));
        }

        let added = self
            .document
            .expand_all_of(schemas)
            .map_err(ImportError::Unsatisfiable)?;
        self.imported.extend(added.iter().map(|part| id(part)));
        let all = outer.and(&added, self.document);
        let parts = added.iter().chain(all.parts());
        self.add_size(parts.map(|part| describe::estimated_size(part)).sum(), at)?;

        // A schema that a reference leads to has a name, and becomes a definition.
        let target = added.iter().find_map(|part| self.document.name_of(part));
        // An annotation beside a reference is about that one use, so it stays out of the
        // definition.
        let (inner, beside): (Vec<_>, Vec<_>) = added
            .iter()
            .partition(|part| target.is_some() && all.has_part(part));

        self.depth += 1;
        let node = match target {
            Some(name) if all.parts().next().is_some() => {
                self.import_reference(&all, name, &inner, at)
            }
            _ => self.import_value(&all, at),
        };
        self.depth -= 1;
        Ok(node?.with_docs(&describe::annotations(&beside)))
    }

    /// Returns a reference to the definition for `all`, and builds the definition on first use. The
    /// definition gets the annotations of the `described` schemas.
    fn import_reference(
        &mut self,
        all: &Conjunction<'d>,
        name: &str,
        described: &[&'d Tree],
        at: &'d Tree,
    ) -> ImportResult<'d> {
        if let Some(known) = self.def_indices.get(&all.key()) {
            return known
                .map(|def| imported_node(Form::Ref(def)))
                .map_err(ImportError::Unsatisfiable);
        }

        let def = self.defs.len();
        if def >= MAX_DEFINITIONS {
            return Err(self.reject(
                at,
                &format!("the schema uses more than {MAX_DEFINITIONS} definitions"),
            ));
        }
        self.defs
            .push(Def::placeholder(&name_from(name), self.defs));
        self.def_indices.insert(all.key(), Ok(def));

        let node = self.import_value(all, at);
        if let Err(ImportError::Unsatisfiable(cause)) = node {
            self.def_indices.insert(all.key(), Err(cause));
        }
        self.defs[def].node = node?.with_docs(&describe::annotations(described));
        Ok(imported_node(Form::Ref(def)))
    }

    /// Returns the node for `all`. Each branch of an `anyOf` or a `oneOf` is imported together with
    /// the rest of `all`.
    fn import_value(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> ImportResult<'d> {
        let Some(branches) = all.next_union() else {
            return self.import_kinds(all, at);
        };

        let mut nodes = Vec::new();
        for branch in branches.items() {
            let rest = all.clone().with_decided(branches);
            nodes.extend(optional(self.import_node(rest, vec![branch]))?);
        }
        self.any_of(nodes).ok_or(ImportError::Unsatisfiable(at))
    }

    /// Returns the union of one node for each kind, or JSON Schema `type`, that `all` allows.
    fn import_kinds(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> ImportResult<'d> {
        let kinds = all.kinds();
        let can_quote =
            |kind: &&str| matches!(*kind, "string" | "integer" | "number" | "array" | "null");
        if all.is_quoted
            && !kinds
                .as_ref()
                .is_some_and(|kinds| kinds.iter().all(can_quote))
        {
            return Err(self.reject(
                at,
                "`x-quoted` goes on a string, a number or an array of them",
            ));
        }
        // If no keyword tells the kind, the value can be any JSON.
        let Some(kinds) = kinds else {
            return Ok(imported_node(Form::Json).with_docs(&describe::requirements(all, "any")));
        };

        let mut nodes = Vec::new();
        // `cause` is the schema to blame if no kind can be satisfied.
        let mut cause = at;
        for kind in kinds {
            let node = match kind {
                "object" => self.import_object(all, at),
                "array" => self.import_array(all, at),
                "string" => self.import_string(all, at),
                "integer" => self.import_integer(all, at),
                "number" => self.import_number(all, at),
                "boolean" => Ok(scalar::import_boolean(all)),
                _ => Ok(imported_node(Form::Null)),
            };
            match node {
                Ok(node) => nodes.push(node.with_docs(&describe::requirements(all, kind))),
                Err(ImportError::Unsatisfiable(inner)) => cause = inner,
                Err(rejected) => return Err(rejected),
            }
        }
        self.any_of(nodes).ok_or(ImportError::Unsatisfiable(cause))
    }
}
