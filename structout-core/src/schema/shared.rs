//! Caches each type's contract, and each contract's renderings.
//!
//! A contract describes a type as it looks in JSON. It is lowered from the type's shape, which
//! mirrors the Rust definition.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::{Dialect, Schema, ToolDefinition, outline, render};
use crate::contract::{Contract, lower};
use crate::fingerprint::fingerprint;
use crate::shape::Shape;

/// A contract that is cheap to clone, and that renders each of its schemas once, on first use.
#[derive(Clone)]
pub struct SharedContract(Arc<Inner>);

/// A contract and its cached renderings. The arrays are indexed by dialect.
struct Inner {
    contract: Contract,
    tools: [OnceLock<ToolDefinition>; Dialect::COUNT],
    outline: OnceLock<String>,
    journal_fingerprints: [OnceLock<String>; Dialect::COUNT],
}

/// Returns the contract of the type with this id, and lowers `shape` on first use.
pub(crate) fn cached_contract(id: TypeId, shape: &'static Shape) -> &'static SharedContract {
    // A `static` in a generic function would be shared by all its instances, hence the map.
    static CONTRACTS: RwLock<BTreeMap<TypeId, &'static SharedContract>> =
        RwLock::new(BTreeMap::new());

    if let Some(contract) = CONTRACTS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .get(&id)
    {
        return contract;
    }

    let built = SharedContract::new(lower(shape));
    CONTRACTS
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(id)
        .or_insert_with(|| Box::leak(Box::new(built)))
}

impl SharedContract {
    /// Wraps a contract, with nothing rendered yet.
    pub fn new(contract: Contract) -> Self {
        Self(Arc::new(Inner {
            contract,
            tools: Default::default(),
            outline: OnceLock::new(),
            journal_fingerprints: Default::default(),
        }))
    }

    /// Returns the contract as a tool definition in this dialect.
    pub fn tool(&self, dialect: Dialect) -> &ToolDefinition {
        self.0.tools[dialect as usize].get_or_init(|| ToolDefinition {
            name: self.name.as_str().into(),
            description: self.description.as_ref().into(),
            parameters: Schema::render(self, dialect),
        })
    }

    /// Returns the contract's JSON Schema in this dialect.
    pub fn schema(&self, dialect: Dialect) -> &Schema {
        self.tool(dialect).parameters()
    }

    /// Returns the hash by which a journal, the record from which work is resumed, identifies the
    /// type. The library's own wording does not affect it.
    pub fn journal_fingerprint(&self, dialect: Dialect) -> &str {
        let json = || render::for_journal(self, dialect).to_text();
        self.0.journal_fingerprints[dialect as usize].get_or_init(|| fingerprint([json().as_str()]))
    }

    /// Returns the contract in the compact notation that prompts use.
    pub fn outline(&self) -> &str {
        self.0.outline.get_or_init(|| outline::render(self))
    }
}

impl Deref for SharedContract {
    type Target = Contract;

    fn deref(&self) -> &Contract {
        &self.0.contract
    }
}
