//! The identity that a run acts for, and the context that a tool's body gets with each call.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Who a run acts for. It comes from the application, and the model never sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
#[doc(alias = "principal", alias = "tenant")]
pub struct Caller {
    id: String,
    scope: Option<String>,
    roles: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<String, Value>,
}

impl Caller {
    /// Returns a caller with no roles, whose scope is its id.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            ..Self::default()
        }
    }

    /// Sets the scope, such as a tenant or a conversation. Within a scope, equal calls to a tool
    /// with side effects count as one and cached answers are shared. The default scope is the id,
    /// so give scopes a prefix if some callers have none, as in `tenant/42`.
    pub fn scope(mut self, scope: impl Into<String>) -> Self {
        self.scope = Some(scope.into());
        self
    }

    /// Adds a role for authorizers to look at.
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.roles.insert(role.into());
        self
    }

    /// Adds a fact of the application's own, such as a plan or a limit. A checkpoint keeps it, so
    /// give no secret.
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Returns the attribute of this name, or null.
    pub fn get(&self, name: &str) -> &Value {
        self.attributes.get(name).unwrap_or(&Value::Null)
    }

    /// Returns the caller's id. It is empty if the run was given no caller.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Returns true if the caller has this role.
    pub fn has_role(&self, role: &str) -> bool {
        self.roles.contains(role)
    }

    /// Returns the caller as an audit record has it, with no attributes.
    pub(crate) fn without_attributes(&self) -> Self {
        Self {
            attributes: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// Returns the scope of idempotency keys and cache keys, which defaults to the id.
    pub(crate) fn key_scope(&self) -> &str {
        self.scope.as_ref().unwrap_or(&self.id)
    }
}

/// The context of one tool call, which the tool's body gets beside its arguments.
#[derive(Clone, Debug)]
#[doc(alias = "RunContext", alias = "ToolContext")]
pub struct Call {
    /// The idempotency key, which is empty for a read-only tool.
    pub(super) key: String,
    pub(super) caller: Caller,
}

impl Call {
    /// Returns a key that is the same for every repeat of one write, whatever id the model gives
    /// the call. It is empty for a read-only tool.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }

    /// Returns the identity that the run acts for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }
}
