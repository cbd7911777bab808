//! The checks and policies of a paused run. They are code, so its checkpoint can only count them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::model::Failure;

// The fields' names are the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Guards {
    checks: usize,
    tools: BTreeMap<String, ToolGuards>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ToolGuards {
    authorizers: usize,
    approval_rules: usize,
    writes: bool,
    has_own_key: bool,
}

impl Guards {
    /// Returns the task's guards, with any more that its run had at an earlier pause.
    pub(super) fn of(task: &Task) -> Self {
        let mut guards = Self {
            checks: task.checks,
            ..task.earlier_guards.clone()
        };
        for tool in &task.tools {
            let own = guards.tools.entry(tool.name().to_owned()).or_default();
            own.authorizers = tool.authorizers;
            own.approval_rules = own.approval_rules.max(tool.approval_rules);
            own.writes = tool.writes;
            own.has_own_key = tool.has_own_key;
        }
        guards
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses a resumed call that could accept or do what the run must not. A person stands in for an approval rule
    /// that is gone.
    pub(super) fn impose_on(&self, resumed: &mut Task) -> Result<(), Failure> {
        require("the paused run", "check", self.checks, resumed.checks)?;
        for tool in &resumed.tools {
            let Some(had) = self.tools.get(tool.name()) else {
                continue;
            };
            let owner = format!("the paused run's tool `{}`", tool.name());
            require(&owner, "authorizer", had.authorizers, tool.authorizers)?;
            require(
                &owner,
                "idempotency key",
                had.has_own_key.into(),
                tool.has_own_key.into(),
            )?;
            if had.writes && !tool.writes {
                return Err(Failure::config(format!(
                    "{owner} was a write, and the resumed call's is a lookup"
                )));
            }

            if tool.approval_rules < had.approval_rules {
                resumed.tools_without_rules.push(tool.name().to_owned());
            }
        }
        resumed.earlier_guards = self.clone();
        Ok(())
    }
}

fn require(owner: &str, guard: &str, had: usize, has: usize) -> Result<(), Failure> {
    if has >= had {
        return Ok(());
    }
    let plural = if had == 1 { "" } else { "s" };
    Err(Failure::config(format!(
        "{owner} had {had} {guard}{plural}, and the resumed call has {has}; add each again"
    )))
}
