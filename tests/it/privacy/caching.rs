//! Tests that a cached answer does not stand in for a tool call or for its authorization.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use structout_runtime::model::{Message, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Cache, Caller, Client, ErrorKind, Tool, ToolError, llm_output};

use crate::support::script::tool_calls;

#[llm_output(name = "balance")]
struct Balance {}

/// Returns a client with a cache, whose model looks the balance up and then repeats it.
fn caching_client() -> Client {
    let model = Scripted::from_fn(|request: &Request| match request.messages.last() {
        Some(Message::ToolResults(results)) => Ok(Reply::text(format!(
            r#"{{"value": {}}}"#,
            results[0].content
        ))),
        _ => Ok(tool_calls(&[("1", "balance", "{}")])),
    });
    model.client().cache(Cache::in_memory())
}

/// Returns a read-only tool that gives a balance of `cents`.
fn balance(cents: u32) -> Tool<Balance> {
    Tool::read_only(move |_: Balance, _| async move { Ok(cents) })
}

#[tokio::test]
async fn a_call_with_a_tool_is_not_cached_by_default() {
    for caller in [Caller::default(), Caller::new("ada")] {
        let client = caching_client();
        for cents in [100, 7] {
            let call = client
                .extract::<u32>("My balance?")
                .caller(caller.clone())
                .tool(balance(cents));
            assert_eq!(call.await.unwrap(), cents);
        }
    }
}

#[tokio::test]
async fn a_cached_answer_is_refused_to_a_caller_whose_access_was_revoked() {
    for is_async in [false, true] {
        let is_revoked = Arc::new(AtomicBool::new(false));
        let flag = is_revoked.clone();
        let check_access = move || {
            if flag.load(SeqCst) {
                Err("revoked".to_owned())
            } else {
                Ok(())
            }
        };
        let tool = if is_async {
            balance(100).authorize_async(move |_, _| {
                std::future::ready(check_access().map_err(ToolError::denied))
            })
        } else {
            balance(100).authorize(move |_, _| check_access())
        };
        let call = caching_client()
            .extract::<u32>("My balance?")
            .caller(Caller::new("ada"))
            .tool(tool.cacheable());

        call.clone().await.unwrap();
        assert!(call.clone().run().await.unwrap().report.is_cached);

        is_revoked.store(true, SeqCst);
        assert_eq!(call.await.unwrap_err().kind(), ErrorKind::Refused);
    }
}

#[tokio::test]
async fn one_tool_that_is_not_cacheable_keeps_the_call_out_of_the_cache() {
    #[llm_output(name = "rate")]
    struct Rate {}

    let rate = Tool::read_only(async |_: Rate, _| Ok(2));
    let call = caching_client()
        .extract::<u32>("My balance?")
        .tool(balance(100).cacheable())
        .tool(rate);

    call.clone().await.unwrap();
    assert!(!call.run().await.unwrap().report.is_cached);
}
