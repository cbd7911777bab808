//! A refund tool for tests of authorization and approval, and runs that pause at that tool.

use std::sync::{Arc, Mutex};

use structout_runtime::model::Reply;
use structout_runtime::{Caller, Checkpoint, Client, Extract, Tool, llm_output};

use crate::support::script::{script, tool_calls};

#[llm_output(name = "refund")]
#[derive(Clone, Debug)]
pub struct Refund {
    #[llm(quoted)]
    pub order: String,
    #[llm(range(min = 1))]
    pub cents: u32,
}

/// The amounts that the refund tool has paid. Clones share one list.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Vec<u32>>>);

impl Ledger {
    pub fn paid(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }

    /// Returns a refund tool whose authorizer allows up to 10,000 cents.
    pub fn tool(&self) -> Tool<Refund> {
        let ledger = self.clone();
        Tool::write(move |refund: Refund, _| {
            ledger.0.lock().unwrap().push(refund.cents);
            async move { Ok(format!("paid {}", refund.cents)) }
        })
        .authorize(|_, refund| {
            if refund.cents <= 10_000 {
                Ok(())
            } else {
                Err("too much".to_owned())
            }
        })
    }

    /// Returns the refund tool, with every call needing approval.
    pub fn tool_needing_approval(&self) -> Tool<Refund> {
        self.tool().needs_approval(|_| true)
    }

    /// Returns a call that asks for a refund, with the tool that needs approval.
    pub fn ask(&self, client: &Client) -> Extract<String> {
        client
            .extract("Refund A-1.")
            .caller(Caller::new("u7"))
            .tool(self.tool_needing_approval())
    }

    /// Returns the checkpoint of a run that waits with the tool call `1`, for 5,900 cents.
    pub async fn pause(&self) -> Checkpoint {
        self.pause_with(|call| call).await
    }

    /// Pauses a run as [`Self::pause`] does, after `set_up` has changed its settings.
    pub async fn pause_with(
        &self,
        set_up: impl FnOnce(Extract<String>) -> Extract<String>,
    ) -> Checkpoint {
        let error = set_up(self.ask(&script([refund_of(5900)]).client()))
            .await
            .unwrap_err();
        error.checkpoint().unwrap().clone()
    }

    /// Returns a call that resumes `checkpoint` with a model that only says "Done.".
    pub fn resume(&self, checkpoint: Checkpoint) -> Extract<String> {
        script([Reply::text("Done.")])
            .client()
            .resume(checkpoint)
            .tool(self.tool_needing_approval())
    }
}

/// Returns a turn that asks for a refund on order A-1, as the tool call `1`.
pub fn refund_of(cents: u32) -> Reply {
    tool_calls(&[(
        "1",
        "refund",
        &format!(r#"{{"order":"A-1","cents":{cents}}}"#),
    )])
}
