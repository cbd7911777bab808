//! The first and last steps of building a contract, which are the same whether it is lowered from a
//! Rust type or imported from a JSON Schema. A contract describes a type as it looks in JSON, as a
//! tree of nodes.

use std::borrow::Cow;
use std::sync::Arc;

use super::names::unique_name;
use super::{Contract, Def, Form, Node};

/// The most nodes and enum options that a type may have and still be repeated at each use. A larger
/// one is written once, under `$defs`.
const MAX_INLINE_SIZE: usize = 40;

impl Contract {
    /// Starts a contract with no definitions, and a provisional null root. The caller sets the
    /// `has_*` flags as it builds them.
    pub(super) fn empty(name: String, description: Cow<'static, str>) -> Self {
        Self {
            name,
            description,
            root: Form::Null.into(),
            wrapper: None,
            defs: Arc::default(),
            has_rules: false,
            has_quoted: false,
            has_sensitive: false,
            has_trim: false,
            has_null: false,
            has_escaped_names: false,
            has_imported: false,
            config_error: None,
            unstored_field: None,
        }
    }

    /// Completes the contract with its root and its definitions.
    pub(super) fn finish(mut self, root: Node, defs: Vec<Def>) -> Self {
        // A root that is imported from a JSON Schema also describes the tool.
        if root.original.is_some() {
            self.description = root.docs.clone().into();
        }
        self.defs = Arc::new(defs);

        let mut contract = self.with_root(root);
        contract.mark_recursive_defs();
        contract.mark_shared_defs();
        contract
    }

    /// Marks each definition that can contain itself.
    fn mark_recursive_defs(&mut self) {
        for def in 0..self.defs.len() {
            let recursive = self.reachable(&self.defs[def].node, |_| true)[def];
            Arc::make_mut(&mut self.defs)[def].recursive = recursive;
        }
    }

    /// Chooses the definitions that go under `$defs`: the recursive ones, and the large ones that
    /// are used more than once.
    fn mark_shared_defs(&mut self) {
        let mut uses = vec![0_usize; self.defs.len()];
        for node in self.nodes() {
            if let Form::Ref(def) = node.form {
                uses[def] += 1;
            }
        }

        for (index, uses) in uses.into_iter().enumerate() {
            let def = &self.defs[index];
            let is_large = || self.budget_after(&def.node, MAX_INLINE_SIZE).is_none();
            let shared = def.recursive || (uses > 1 && is_large());
            Arc::make_mut(&mut self.defs)[index].shared = shared;
        }
    }

    /// Subtracts from `budget` the nodes and enum options that `node` has when written in place.
    /// Returns `None` if the budget runs out.
    fn budget_after(&self, node: &Node, budget: usize) -> Option<usize> {
        match &node.form {
            Form::Ref(def) if !self.defs[*def].recursive => {
                self.budget_after(&self.defs[*def].node, budget)
            }
            Form::Choice(choices) => budget.checked_sub(choices.len()),
            _ => {
                let mut left = budget.checked_sub(1)?;
                for child in node.children() {
                    left = self.budget_after(child, left)?;
                }
                Some(left)
            }
        }
    }
}

impl Def {
    /// Returns a definition with a provisional null node, so that recursive uses can refer to it.
    /// The definition's name is `base`, made unique among the `others`.
    pub(super) fn placeholder(base: &str, others: &[Self]) -> Self {
        Self {
            name: unique_name(base, others),
            node: Form::Null.into(),
            recursive: false,
            shared: false,
        }
    }
}
