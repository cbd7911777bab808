//! Turns a turn's calls into proposals: validated arguments, with the answers of the tool's
//! policies, which are its authorizers and approval rules.

use futures_util::future::join_all;
use structout_core::decode::Decoder;
use structout_core::output::plain_to_wire;

use super::Turn;
use crate::Violation;
use crate::model::ToolCall;
use crate::tool::proposal::Proposal;

/// A call's proposal, or the violations of its arguments.
pub(super) type Proposed = Result<Proposal, Vec<Violation>>;

impl Turn<'_> {
    /// Returns true if every authorizer allows these calls now, and starts none of them. The cache
    /// asks this before it gives an answer that rests on the calls' results.
    pub(crate) async fn authorizes(&self, calls: &[ToolCall]) -> bool {
        let proposals = self.propose_all(calls).await;
        let may_run = |proposal: &Proposal| proposal.is_authorized() && proposal.doubt.is_none();
        proposals
            .iter()
            .all(|proposed| matches!(proposed, Some(Ok(proposal)) if may_run(proposal)))
    }

    /// Checks the calls concurrently. The entry of a call to an unknown tool is `None`.
    pub(super) async fn propose_all(&self, calls: &[ToolCall]) -> Vec<Option<Proposed>> {
        let mut checks = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            checks.push(self.propose(call, index));
        }
        join_all(checks).await
    }

    /// Validates the arguments of the call at `index`, or a person's edit of them, and asks the
    /// tool's policies. Returns `None` if there is no such tool.
    async fn propose(&self, call: &ToolCall, index: usize) -> Option<Proposed> {
        let tool = self.tool(&call.name)?;
        let spec = tool.spec();

        let proposed = match self.paused_record(call, index) {
            // An edit is in plain form, so it is first converted to the wire form that a model
            // writes. Its `quoted` values are not searched for in the sources: that check keeps a
            // model from making values up, and does not apply to a person.
            Some(paused) if paused.is_edited() => plain_to_wire(&spec.contract, &paused.arguments)
                .map_err(|violations| violations.0)
                .and_then(|text| tool.propose(&Decoder::new(&spec.contract), &text, self.caller)),
            _ => tool.propose(&self.decoder(spec), &call.arguments, self.caller),
        };

        let timeout = spec.timeout.min(self.time_left);
        Some(match proposed {
            Ok(proposal) => Ok(proposal.await_policies(timeout).await),
            Err(violations) => Err(violations),
        })
    }
}
