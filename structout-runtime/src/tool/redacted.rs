//! A tool whose results are redacted before a model reads them. The bundle router uses it in shadow
//! runs, which try a new bundle on a copy of live traffic.

use std::sync::Arc;

use structout_core::decode::Decoder;

use super::proposal::Proposal;
use super::{AnyTool, Caller, ToolError, ToolSpec};
use crate::Violation;

/// A function that removes sensitive data from a text.
pub(crate) type Redactor = Arc<dyn Fn(&str) -> String + Send + Sync>;

/// Wraps a tool, and redacts its results and the messages of its errors.
pub(crate) struct Redacted {
    pub(crate) tool: Arc<dyn AnyTool>,
    pub(crate) redact: Redactor,
}

impl AnyTool for Redacted {
    fn spec(&self) -> &ToolSpec {
        self.tool.spec()
    }

    fn canonical_arguments(&self, arguments: &str) -> Option<String> {
        self.tool.canonical_arguments(arguments)
    }

    /// Checks the call as the wrapped tool does. The proposal's `start`, the closure that later
    /// runs the tool's body, is replaced by one that also redacts the result or the error.
    fn propose(
        &self,
        decoder: &Decoder<'_>,
        arguments: &str,
        caller: &Caller,
    ) -> Result<Proposal, Vec<Violation>> {
        let mut proposal = self.tool.propose(decoder, arguments, caller)?;

        let start_unredacted = proposal.start;
        let redact = self.redact.clone();
        proposal.start = Box::new(move |call| {
            Box::pin(async move {
                match start_unredacted(call).await {
                    Ok(result) => Ok(redact(&result)),
                    Err(error) => Err(ToolError {
                        message: redact(&error.message),
                        ..error
                    }),
                }
            })
        });
        Ok(proposal)
    }
}
