//! Keeps a resumed call from having fewer checks and tool policies than its run had when it paused.
//! They are code, so a checkpoint can only count them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::model::Failure;

/// How many checks a call has, and how many policies each of its tools. The fields' names are the
/// stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PolicyCounts {
    checks: usize,
    tools: BTreeMap<String, ToolPolicyCounts>,
}

/// The policies of one tool.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ToolPolicyCounts {
    authorizers: usize,
    approval_rules: usize,
    /// The tool has side effects.
    writes: bool,
    /// The tool has an idempotency key of its own, in place of the default one.
    has_own_key: bool,
}

impl PolicyCounts {
    /// Counts the task's checks and policies. A tool or an approval rule that the run had at an
    /// earlier pause still counts, even if the resumed call lacks it.
    pub(super) fn of(task: &Task) -> Self {
        let mut policies = Self {
            checks: task.check_count,
            ..task.earlier_policies.clone()
        };
        for tool in &task.tools {
            let own = policies.tools.entry(tool.name().to_owned()).or_default();
            own.authorizers = tool.authorizers;
            own.approval_rules = own.approval_rules.max(tool.approval_rules);
            own.writes = tool.writes;
            own.has_own_key = tool.has_own_key;
        }
        policies
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Fails if the resumed call could accept or do what the paused run could not. A tool that has
    /// lost an approval rule is marked, so that a person decides in that rule's place.
    pub(super) fn enforce_on(&self, resumed: &mut Task) -> Result<(), Failure> {
        require_at_least("the paused run", "check", self.checks, resumed.check_count)?;

        for tool in &resumed.tools {
            let Some(had) = self.tools.get(tool.name()) else {
                continue;
            };

            let owner = format!("the paused run's tool `{}`", tool.name());
            require_at_least(&owner, "authorizer", had.authorizers, tool.authorizers)?;
            require_at_least(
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

        resumed.earlier_policies = self.clone();
        Ok(())
    }
}

/// Fails if the resumed call has fewer of something than the paused run had. `owner` and `policy`
/// name it in the message.
fn require_at_least(owner: &str, policy: &str, had: usize, has: usize) -> Result<(), Failure> {
    if has >= had {
        return Ok(());
    }
    let plural = if had == 1 { "" } else { "s" };
    Err(Failure::config(format!(
        "{owner} had {had} {policy}{plural}, and the resumed call has {has}; add each again"
    )))
}
