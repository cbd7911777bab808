//! The checks and policies of a paused run. They are code, so its checkpoint can only count them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::model::Failure;

// The fields' names are the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Guards {
    checks: usize,
    /// These two are by the tool's name.
    authorizers: BTreeMap<String, usize>,
    approval_rules: BTreeMap<String, usize>,
}

impl Guards {
    pub(super) fn of(task: &Task) -> Self {
        let mut guards = Self { checks: task.checks, ..Self::default() };
        for tool in &task.tools {
            guards.authorizers.insert(tool.name().to_owned(), tool.authorizers);
            guards.approval_rules.insert(tool.name().to_owned(), tool.approval_rules);
        }
        guards
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses a resumed call with fewer checks or authorizers, since it could accept or do what the run must not.
    /// A person stands in for an approval rule that is gone.
    pub(super) fn impose_on(&self, resumed: &mut Task) -> Result<(), Failure> {
        require("the paused run", "check", self.checks, resumed.checks)?;
        for tool in &mut resumed.tools {
            let name = tool.name().to_owned();
            let had = |counts: &BTreeMap<String, usize>| counts.get(&name).copied().unwrap_or(0);
            let owner = format!("the paused run's tool `{name}`");
            require(&owner, "authorizer", had(&self.authorizers), tool.authorizers)?;

            if tool.approval_rules < had(&self.approval_rules) {
                // The next checkpoint has to know of the missing rule too.
                tool.approval_rules = had(&self.approval_rules);
                resumed.tools_without_rules.push(name);
            }
        }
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
