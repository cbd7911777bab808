use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::wire::Wire;
use super::{Dialect, Schema, ToolDefinition, lower, outline};
use crate::shape::Shape;

/// A type's wire form, and its renderings as they come to be needed.
pub(crate) struct Contract {
    pub(crate) wire: Wire,
    tools: [OnceLock<ToolDefinition>; Dialect::COUNT],
    outline: OnceLock<String>,
    #[cfg(feature = "eval")]
    journal_fingerprint: OnceLock<String>,
}

/// The contract of the type with this id. A `static` in a generic function is shared by all its instances,
/// hence the map.
pub(crate) fn contract(id: TypeId, shape: &'static Shape) -> &'static Arc<Contract> {
    static CONTRACTS: RwLock<BTreeMap<TypeId, &'static Arc<Contract>>> = RwLock::new(BTreeMap::new());
    if let Some(contract) = CONTRACTS.read().unwrap_or_else(PoisonError::into_inner).get(&id) {
        return contract;
    }
    let built = Contract::new(lower::wire(shape));
    CONTRACTS
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(id)
        .or_insert_with(|| Box::leak(Box::new(built)))
}

impl Contract {
    pub(crate) fn new(wire: Wire) -> Arc<Self> {
        Arc::new(Self {
            wire,
            tools: Default::default(),
            outline: OnceLock::new(),
            #[cfg(feature = "eval")]
            journal_fingerprint: OnceLock::new(),
        })
    }

    pub(crate) fn tool(&self, dialect: Dialect) -> &ToolDefinition {
        self.tools[dialect as usize].get_or_init(|| ToolDefinition {
            name: self.wire.name.as_str().into(),
            description: self.wire.description.into(),
            parameters: Schema::render(&self.wire, dialect),
        })
    }

    pub(crate) fn schema(&self, dialect: Dialect) -> &Schema {
        self.tool(dialect).parameters()
    }

    /// What a journal knows a tool's arguments by.
    #[cfg(feature = "eval")]
    pub(crate) fn journal_fingerprint(&self) -> &str {
        let json = || super::render::unclipped(&self.wire).to_wire();
        self.journal_fingerprint.get_or_init(|| super::fingerprint([json().as_str()]))
    }

    /// The wire form in the compact notation that prompts use.
    pub(crate) fn outline(&self) -> &str {
        self.outline.get_or_init(|| outline::render(&self.wire))
    }
}
