//! Pins the name of a checkpoint's hold, which registries store.

use serde_json::{Value, json};
use structout_runtime::bundle::{Registry, Router};
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use structout_runtime::{Tool, llm_output};

use super::REGISTRY_TIMEOUT;
use crate::support::bundles::{node, versions};
use crate::support::tickets::{Ticket, VALID_REPLY};

#[llm_output(name = "refund")]
struct Refund {
    cents: u32,
}

/// Returns two attempts which, between them, have every part of an attempt both present and absent.
fn attempts() -> Value {
    json!([
        {
            "model": "a:b", "mode": "tool", "outcome": {"failed": "rate_limited"},
            "violations": [], "repairs": [],
            "raw": null, "error": "slow down", "request_id": "r-1",
            "latency": {"secs": 2, "nanos": 5},
            "usage": {
                "input_tokens": 0, "output_tokens": 0, "cached_tokens": 0, "reasoning_tokens": 0,
            },
        },
        {
            "model": "a:b", "mode": "native", "outcome": "needs_review",
            "violations": [
                {"path": "lines[0].sku", "message": "is \"é\"\n", "kind": "schema"},
                {"path": "", "message": "ask", "kind": "rule", "needs_review": true},
            ],
            "repairs": [
                {"path": "", "kind": "trailing_comma"},
                {"path": "total", "kind": "stringified"},
            ],
            "raw": "{雪\u{1}}", "error": null, "request_id": null,
            "latency": {"secs": 0, "nanos": 999_999_999},
            "usage": {
                "input_tokens": 4, "output_tokens": 3, "cached_tokens": 2, "reasoning_tokens": 1,
            },
        },
    ])
}

#[tokio::test]
async fn a_resumed_run_ends_a_hold_that_is_named_as_in_format_version_1() {
    // The name ends with a hash of the checkpoint's attempts.
    const HOLDER: &str = "checkpoint:10705efc6987193e";
    let folder = tempfile::tempdir().unwrap();
    let registry = Registry::open(Store::open(folder.path().join("store.db")).await.unwrap())
        .await
        .unwrap();
    registry.publish(&versions(1)[0].bundle()).await.unwrap();
    registry.hold(HOLDER, "triage", "1").await.unwrap();

    let mut checkpoint: Value =
        serde_json::from_str(include_str!("../../stored/checkpoint-1.json")).unwrap();
    checkpoint["report"]["attempts"] = attempts();
    let refund = Tool::write(|refund: Refund, _| async move { Ok(refund.cents) });
    let client = Scripted::texts([VALID_REPLY]).client();
    let resumed = client
        .resume::<Ticket>(serde_json::from_value(checkpoint).unwrap())
        .tool(refund);
    let router = Router::new(&registry, &node()).registry_timeout(REGISTRY_TIMEOUT);

    router.run("key", resumed).await.unwrap();

    assert!(
        !registry.unhold(HOLDER).await.unwrap(),
        "the run left its hold in place"
    );
}
