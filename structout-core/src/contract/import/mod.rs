//! From a JSON Schema to its contract.
//!
//! The contract says all that it can, and may allow more than the schema does. The schema itself has the last word on
//! a value: see `original.rs`.

mod conjunction;
mod document;
mod formats;
mod list;
mod object;
mod original;
mod scalar;
mod slips;
mod union;
mod words;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::conjunction::Conjunction;
use self::document::{Document, id};
use super::{Contract, Def, Form, Node, SchemaError, name_from};
use crate::shape::Pattern;
use crate::tree::Tree;

/// How many schemas may lie one within another, through references too.
const MAX_DEPTH: usize = 100;
const MAX_DEFINITIONS: usize = 1000;
/// Each combination of `anyOf` and `oneOf` branches is written out. This bounds their bytes, roughly.
const MAX_WORK: usize = 16 << 20;

pub(crate) fn import(text: &str) -> Result<Contract, SchemaError> {
    let mut contract = Contract::named("Answer".to_owned(), "".into());
    let mut defs = Vec::new();
    let (root, title) = import_into(text, &mut contract, &mut defs)?;
    if let Some(title) = title {
        contract.name = name_from(&title);
    }
    Ok(contract.finished(root, defs))
}

/// A schema as a node of a contract that is being made, and its title.
pub(super) fn import_into(
    text: &str,
    contract: &mut Contract,
    defs: &mut Vec<Def>,
) -> Result<(Node, Option<String>), SchemaError> {
    let tree = document::read(text)?;
    let document = Document::new(&tree)?;
    slips::refuse(&document)?;
    let original = original::compile(&document)?;
    let mut importer = Importer {
        document: &document,
        contract,
        defs,
        known: HashMap::new(),
        patterns: HashMap::new(),
        seen: HashSet::new(),
        depth: 0,
        work: 0,
    };
    let mut root =
        importer
            .node(Conjunction::default(), vec![&tree])
            .map_err(|stop| match stop {
                Stop::NoValue(at) => document.error(at, "no value can satisfy this schema"),
                Stop::Refused(error) => error,
            })?;
    let is_lost = |schema: &&Tree| {
        schema.get("x-quoted").is_some()
            && words::is_quoted(schema)
            && !importer.seen.contains(&id(schema))
    };
    if let Some(lost) = document.in_use().into_iter().find(is_lost) {
        return Err(document.error(
            lost,
            "`x-quoted` cannot depend on a condition; put it on the property itself",
        ));
    }
    for _ in 0..defs.len() {
        let Form::Ref(def) = root.form else { break };
        root = defs[def].node.clone().documented(&root.docs);
    }
    if matches!(root.form, Form::Json) {
        document.refuse_other_json()?;
    }
    root.original = Some(Arc::new(original));
    contract.has_imported = true;
    Ok((
        root,
        tree.get("title").and_then(Tree::text).map(str::to_owned),
    ))
}

enum Stop<'d> {
    /// Nothing satisfies this schema, which is no fault in an optional property or in one branch.
    NoValue(&'d Tree),
    Refused(SchemaError),
}

type Imported<'d, T = Node> = Result<T, Stop<'d>>;

fn if_any<T>(imported: Imported<'_, T>) -> Imported<'_, Option<T>> {
    match imported {
        Ok(node) => Ok(Some(node)),
        Err(Stop::NoValue(_)) => Ok(None),
        Err(refused) => Err(refused),
    }
}

struct Importer<'d> {
    document: &'d Document<'d>,
    contract: &'d mut Contract,
    defs: &'d mut Vec<Def>,
    /// The definition of each conjunction that a reference leads to, or the schema that nothing satisfies.
    known: HashMap<conjunction::Key, Result<usize, &'d Tree>>,
    patterns: HashMap<&'d str, Arc<Pattern>>,
    /// The schemas that have gone into a node.
    seen: HashSet<usize>,
    depth: usize,
    work: usize,
}

fn imported(form: Form) -> Node {
    Node {
        is_imported: true,
        ..form.into()
    }
}

impl<'d> Importer<'d> {
    fn refuse(&self, at: &Tree, message: &str) -> Stop<'d> {
        Stop::Refused(self.document.error(at, message))
    }

    fn spend(&mut self, work: usize, at: &Tree) -> Imported<'d, ()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(self.refuse(
                at,
                "the schema is too large once its alternatives are written out",
            ));
        }
        Ok(())
    }

    /// The node for a value that satisfies `outer` and all of `schemas`.
    fn node(&mut self, outer: Conjunction<'d>, schemas: Vec<&'d Tree>) -> Imported<'d> {
        let at = schemas.first().copied().unwrap_or(self.document.root);
        if self.depth == MAX_DEPTH {
            return Err(self.refuse(
                at,
                &format!("more than {MAX_DEPTH} schemas lie one within another"),
            ));
        }
        let added = self
            .document
            .with_their_parts(schemas)
            .map_err(Stop::NoValue)?;
        self.seen.extend(added.iter().map(|part| id(part)));
        let all = outer.and(&added, self.document);
        self.spend(
            added
                .iter()
                .chain(all.parts())
                .map(|part| words::weight(part))
                .sum(),
            at,
        )?;
        let target = added.iter().find_map(|part| self.document.name_of(part));
        // What is said beside a reference is about one use, and stays out of the definition.
        let (inner, beside): (Vec<_>, Vec<_>) = added
            .iter()
            .partition(|part| target.is_some() && all.has_part(part));
        self.depth += 1;
        let node = match target {
            Some(name) if all.parts().next().is_some() => self.reference(&all, name, &inner, at),
            _ => self.value(&all, at),
        };
        self.depth -= 1;
        Ok(node?.documented(&words::annotations(&beside)))
    }

    fn reference(
        &mut self,
        all: &Conjunction<'d>,
        name: &str,
        described: &[&'d Tree],
        at: &'d Tree,
    ) -> Imported<'d> {
        if let Some(known) = self.known.get(&all.key()) {
            return known
                .map(|def| imported(Form::Ref(def)))
                .map_err(Stop::NoValue);
        }
        let def = self.defs.len();
        if def >= MAX_DEFINITIONS {
            return Err(self.refuse(
                at,
                &format!("the schema uses more than {MAX_DEFINITIONS} definitions"),
            ));
        }
        self.defs.push(Def::named(&name_from(name), self.defs));
        self.known.insert(all.key(), Ok(def));
        let node = self.value(all, at);
        if let Err(Stop::NoValue(cause)) = node {
            self.known.insert(all.key(), Err(cause));
        }
        self.defs[def].node = node?.documented(&words::annotations(described));
        Ok(imported(Form::Ref(def)))
    }

    fn value(&mut self, all: &Conjunction<'d>, at: &'d Tree) -> Imported<'d> {
        let mut nodes = Vec::new();
        if let Some(branches) = all.open_alternatives() {
            for branch in branches.items() {
                nodes.extend(if_any(
                    self.node(all.clone().decided(branches), vec![branch]),
                )?);
            }
            return self.any_of(nodes).ok_or(Stop::NoValue(at));
        }
        let kinds = all.kinds();
        let can_quote =
            |kind: &&str| matches!(*kind, "string" | "integer" | "number" | "array" | "null");
        if all.is_quoted
            && !kinds
                .as_ref()
                .is_some_and(|kinds| kinds.iter().all(can_quote))
        {
            return Err(self.refuse(
                at,
                "`x-quoted` goes on a string, a number or an array of them",
            ));
        }
        let Some(kinds) = kinds else {
            return Ok(imported(Form::Json).documented(&words::demands(all, "any")));
        };
        let mut cause = at;
        for kind in kinds {
            let node = match kind {
                "object" => self.object(all, at),
                "array" => self.list(all, at),
                "string" => self.text(all, at),
                "integer" => self.integer(all, at),
                "number" => self.number(all, at),
                "boolean" => Ok(scalar::boolean(all)),
                _ => Ok(imported(Form::Null)),
            };
            match node {
                Ok(node) => nodes.push(node.documented(&words::demands(all, kind))),
                Err(Stop::NoValue(inner)) => cause = inner,
                Err(refused) => return Err(refused),
            }
        }
        self.any_of(nodes).ok_or(Stop::NoValue(cause))
    }
}
