//! What a team needs to run a service: chat, policies, approvals, records, evaluation of an agent, and releases.

mod agents;
mod approvals;
mod chat;
mod decisions;
mod policies;
mod records;
mod releases;

use std::sync::{Arc, Mutex};

use structout_runtime::model::Reply;
use structout_runtime::{Caller, Checkpoint, Client, Extract, Tool, llm_output};

use crate::support::script::{calls, script};

#[llm_output(name = "refund")]
#[derive(Clone, Debug)]
struct Refund {
    #[llm(quoted)]
    order: String,
    #[llm(range(min = 1))]
    cents: u32,
}

/// The amounts that have been paid.
#[derive(Clone, Default)]
struct Till(Arc<Mutex<Vec<u32>>>);

impl Till {
    fn paid(&self) -> Vec<u32> {
        self.0.lock().unwrap().clone()
    }

    /// Pays up to 10,000 cents.
    fn tool(&self) -> Tool<Refund> {
        let till = self.clone();
        Tool::write(move |refund: Refund, _| {
            till.0.lock().unwrap().push(refund.cents);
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

    fn guarded_tool(&self) -> Tool<Refund> {
        self.tool().needs_approval(|_| true)
    }

    fn ask(&self, client: &Client) -> Extract<String> {
        client
            .extract("Refund A-1.")
            .caller(Caller::new("u7"))
            .tool(self.guarded_tool())
    }

    /// A run that waits with the call `1`, for 5,900 cents.
    async fn pause(&self, set_up: impl FnOnce(Extract<String>) -> Extract<String>) -> Checkpoint {
        let error = set_up(self.ask(&script([refund_of(5900)]).client()))
            .await
            .unwrap_err();
        error.checkpoint().unwrap().clone()
    }

    fn resume(&self, checkpoint: Checkpoint) -> Extract<String> {
        script([Reply::text("Done.")])
            .client()
            .resume(checkpoint)
            .tool(self.guarded_tool())
    }
}

fn refund_of(cents: u32) -> Reply {
    calls(&[(
        "1",
        "refund",
        &format!(r#"{{"order":"A-1","cents":{cents}}}"#),
    )])
}
