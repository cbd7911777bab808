//! Tests of bundles: their folders, the registry and the router. This file has their fixtures.

mod calls;
mod checks;
mod folder;
mod gates;
mod outages;
mod registry;
mod rollout;
mod router;
mod shadows;
mod stored_names;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use structout_runtime::bundle::{BundleError, Registry, Release, Router, Stage, Traffic};
use structout_runtime::model::{Message, Reply, Request, ToolCall};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::Call;
use structout_runtime::{LlmOutput, PromptVersion, Tool, ToolError};

use crate::support::bundles::{ANSWER, BundleFiles, Refund, Ticket, fixed_model, node, versions};

/// A router's timeout for reading the registry, which is long enough for a busy test machine.
const REGISTRY_TIMEOUT: Duration = Duration::from_secs(60);

/// Puts a version on trial on [`node`], as a canary or a shadow.
async fn start_trial(registry: &Registry, version: &str, traffic: Traffic) {
    registry
        .canary(&node(), "triage", version, traffic)
        .await
        .unwrap();
}

/// Takes a version through the two stages that come before its deletion.
async fn deprecate_and_disable(registry: &Registry, version: &str) {
    for stage in [Stage::Deprecated, Stage::Disabled] {
        registry.retire("triage", version, stage).await.unwrap();
    }
}

/// Asserts that the registry refused a change, for a reason that contains `cause`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, BundleError>, cause: &str) {
    assert!(
        matches!(&result, Err(BundleError::Refused(why)) if why.contains(cause)),
        "{result:?}"
    );
}

/// Returns a release's stable version, and whether it has a trial.
fn stable_and_trial(release: Result<Release, BundleError>) -> (String, bool) {
    let release = release.unwrap();
    (release.stable.version, release.trial.is_some())
}

/// Returns a router for [`node`] that caches the release for the default time.
fn caching_router(registry: &Registry) -> Router {
    Router::new(registry, &node()).registry_timeout(REGISTRY_TIMEOUT)
}

/// Returns a router that reads the release again for every run.
fn uncached_router(registry: &Registry) -> Router {
    caching_router(registry).pointer_lifetime(Duration::ZERO)
}

/// Runs a call for `key`, and returns the bundle version that it got.
async fn version_served<T: LlmOutput + Send>(router: &Router, key: &str) -> PromptVersion {
    let outcome = router
        .run(key, fixed_model().client().extract::<T>("Help."))
        .await
        .unwrap();
    outcome.report.prompt_version.unwrap()
}

/// Returns a model that calls `refund`, and answers once it has the result.
fn refunding_model() -> Scripted {
    Scripted::from_fn(|request: &Request| {
        Ok(match request.messages.last() {
            Some(Message::ToolResults(_)) => Reply::text(ANSWER),
            _ => Reply::calls([ToolCall::new("call-1", "refund", r#"{"order": "A-1"}"#)]),
        })
    })
}

/// Returns a write tool that adds one to `calls` each time that it runs.
fn refund_tool(calls: &Arc<AtomicUsize>) -> Tool<Refund> {
    let calls = Arc::clone(calls);
    Tool::write(move |refund: Refund, _: Call| {
        calls.fetch_add(1, Ordering::SeqCst);
        async move { Ok::<_, ToolError>(refund.order) }
    })
}

fn two_versions_with_a_tool() -> Vec<BundleFiles> {
    versions(2)
        .into_iter()
        .map(BundleFiles::with_refund_tool)
        .collect()
}

/// Returns the files of version 1, bound to `Ticket`.
fn ticket_files() -> BundleFiles {
    BundleFiles::of::<Ticket>("1")
}
