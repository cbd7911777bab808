//! Tests that every pair of a call's features either works, with the effect of each, or is refused
//! before any request. The model is behind real HTTP, which also serves the provider's batches.

use std::sync::Mutex;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Batch, Cache, Chunks, Client, Decision, Defaults, Error, ErrorKind, Examples, Extract, History,
    Media, Outcome, ProviderBatch, Tool, ToolError,
};
use tempfile::TempDir;

use crate::support::batch_service::{BatchService, ScriptedResult};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{FindOrder, connect_to, customer, finish};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Attachment,
    Batch,
    Cache,
    Check,
    Chunks,
    Context,
    Exact,
    Fallback,
    Header,
    History,
    PickedExamples,
    ProviderBatch,
    ReadOnly,
    ReadOnlyTool,
    RequiredWrite,
    Resume,
    Stream,
    Threshold,
    Votes,
}

use Feature as F;

const FEATURES: [Feature; 19] = [
    F::Attachment,
    F::Batch,
    F::Cache,
    F::Check,
    F::Chunks,
    F::Context,
    F::Exact,
    F::Fallback,
    F::Header,
    F::History,
    F::PickedExamples,
    F::ProviderBatch,
    F::ReadOnly,
    F::ReadOnlyTool,
    F::RequiredWrite,
    F::Resume,
    F::Stream,
    F::Threshold,
    F::Votes,
];

/// The three ways to run a call, of which no program can ask for two.
const RUNNERS: [Feature; 3] = [F::Batch, F::ProviderBatch, F::Stream];

/// The pairs that are a configuration error.
const REFUSED: [(Feature, Feature); 8] = [
    (F::Attachment, F::Chunks),
    (F::Chunks, F::ReadOnlyTool),
    (F::Chunks, F::RequiredWrite),
    (F::Chunks, F::Resume),
    (F::Header, F::ProviderBatch),
    (F::ProviderBatch, F::RequiredWrite),
    (F::ProviderBatch, F::Resume),
    (F::ReadOnly, F::RequiredWrite),
];

/// The features with which a call is never answered from the cache.
const UNCACHED: [Feature; 3] = [F::ProviderBatch, F::RequiredWrite, F::Resume];

const INPUT: &str = "Fault no. 1.\nFault no. 2.\n";

type Numbers = Vec<u32>;

/// Replies as a model that calls every tool on offer once, and then lists the numbers of the
/// input's faults. The model named `down` always fails.
fn model_reply(body: &str) -> ScriptedResult {
    let request: Value = serde_json::from_str(body).unwrap();
    if request["model"] == "down" {
        return ScriptedResult::Fails(503);
    }

    for tool in request["tools"].as_array().into_iter().flatten() {
        let name = tool["function"]["name"].as_str().unwrap();
        let id = format!("call_{name}");
        if !body.contains(&id) {
            return ScriptedResult::Answers(Turn::call(&id, name, r#"{"id": 7}"#));
        }
    }

    let numbers: Numbers = (1..=2)
        .filter(|number| body.contains(&format!("Fault no. {number}")))
        .collect();
    ScriptedResult::Answers(Turn::text(&json!({ "items": numbers }).to_string()))
}

/// Starts a server that gives [`model_reply`] to single requests, streams and batches.
async fn serve() -> Server {
    let service = Mutex::new(BatchService::new(Wire::Chat, model_reply));
    Server::from_fn(move |request| {
        if !request.path.ends_with("/chat/completions") {
            return service.lock().unwrap().respond(request);
        }
        match model_reply(&request.body) {
            ScriptedResult::Answers(turn) if request.json()["stream"] == true => {
                Wire::Chat.stream(&turn)
            }
            ScriptedResult::Answers(turn) => Wire::Chat.reply(&turn),
            _ => Wire::Chat.error(503),
        }
    })
    .await
}

#[structout_runtime::llm_output(name = "refund")]
struct Refund {
    id: u32,
}

#[structout_runtime::llm_output(name = "escalate")]
struct Escalate {
    id: u32,
}

/// Two features, and the client and the folder that their calls use.
struct Pair {
    features: [Feature; 2],
    client: Client,
    folder: TempDir,
}

impl Pair {
    fn new(features: [Feature; 2], server: &Server) -> Self {
        let mut client = connect_to("openai-chat:m", server);
        if features.contains(&F::Fallback) {
            client = connect_to("openai-chat:down", server)
                .fallback(client)
                .defaults(Defaults::new().retries(0));
        }
        if features.contains(&F::Cache) {
            client = client.cache(Cache::in_memory());
        }
        Self {
            features,
            client,
            folder: TempDir::new().unwrap(),
        }
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Adds both features to `call`.
    fn set_up(&self, call: Extract<Numbers>) -> Extract<Numbers> {
        self.features
            .into_iter()
            .fold(call.caller(customer()), add_feature)
    }

    /// Runs the call to its end, which with `Resume` takes an approval and a second call.
    async fn extract(&self) -> Result<Outcome<Numbers>, Error> {
        let result = self.run(self.set_up(self.client.extract(INPUT))).await;
        let Some(checkpoint) = result.as_ref().err().and_then(Error::checkpoint) else {
            return result;
        };

        let mut checkpoint = checkpoint.clone();
        checkpoint.decide("call_escalate", Decision::approve("a checker"))?;
        self.run(self.set_up(self.client.resume(checkpoint))).await
    }

    /// Runs `call` in a batch, in a provider's batch, as a stream or by itself.
    async fn run(&self, call: Extract<Numbers>) -> Result<Outcome<Numbers>, Error> {
        if self.has(F::Batch) {
            return Batch::new().run([call]).next().await.unwrap().1;
        }
        if self.has(F::ProviderBatch) {
            let batch = ProviderBatch::open(&self.client, self.folder.path()).await?;
            let batch = batch.poll_interval(std::time::Duration::ZERO);
            let mut results = batch.run(|| stream::iter([("only", call.clone())]));
            return results.try_next().await?.unwrap().1;
        }
        finish(call, self.has(F::Stream)).await
    }
}

/// Adds `feature` to `call`, unless it belongs to the client or is a way to run the call.
fn add_feature(call: Extract<Numbers>, feature: Feature) -> Extract<Numbers> {
    match feature {
        F::Attachment => {
            call.attach(Media::from_url("https://files.example/a.png", "image/png").unwrap())
        }
        F::Check => call.check(|numbers| match numbers.len() {
            2 => Ok(()),
            _ => Err(structout_runtime::Violation::new("must have both faults")),
        }),
        // Each line of the input becomes one chunk.
        F::Chunks => call.chunked(Chunks::chars(15).overlap(0)),
        F::Context => call.context("manual", "Faults have numbers."),
        F::Exact => call.exact(true),
        F::Header => call.header("x-tenant", "north"),
        F::History => call.history(
            History::new()
                .user("Good morning.")
                .assistant(r#"{"items": []}"#),
        ),
        F::PickedExamples => {
            let pool = Examples::new([("no_faults", "No fault no more.", Numbers::new())]);
            call.examples_from(&pool, 1)
        }
        F::ReadOnly => call.read_only(),
        F::ReadOnlyTool => {
            let find = Tool::read_only(|_: FindOrder, _| async { Ok::<_, ToolError>("shipped") });
            call.tool(find.cacheable())
        }
        F::RequiredWrite => {
            let refund =
                Tool::write(|refund: Refund, _| async move { Ok::<_, ToolError>(refund.id) });
            call.tool(refund).require_tool("refund")
        }
        F::Resume => {
            let escalate =
                Tool::write(|case: Escalate, _| async move { Ok::<_, ToolError>(case.id) });
            call.tool(escalate.needs_approval(|_| true))
        }
        F::Threshold => call.review_below(0.9),
        F::Votes => call.votes(3),
        F::Batch | F::Cache | F::Fallback | F::ProviderBatch | F::Stream => call,
    }
}

/// Returns true if the outcome, or what the server has received, shows the feature at work.
fn has_effect(feature: Feature, pair: &Pair, outcome: &Outcome<Numbers>, server: &Server) -> bool {
    let report = &outcome.report;
    let requests = server.requests();
    let was_sent = |text: &str| requests.iter().any(|request| request.body.contains(text));
    let tool_ended = |name: &str, status| {
        report
            .tool_calls
            .iter()
            .any(|call| call.name == name && call.status == status)
    };

    match feature {
        F::Attachment => was_sent("files.example"),
        F::Chunks => report
            .attempts
            .iter()
            .all(|attempt| attempt.chunk.is_some()),
        F::Context => was_sent("Faults have numbers."),
        F::Fallback => {
            report.attempts[0].model == "openai-chat:down" && report.model == "openai-chat:m"
        }
        F::Header => requests
            .iter()
            .all(|request| request.header("x-tenant") == Some("north")),
        F::History => was_sent("Good morning.") && outcome.history.turns() == 2,
        F::PickedExamples => report.examples == ["no_faults"],
        F::ProviderBatch => requests
            .iter()
            .all(|request| !request.path.ends_with("/completions")),
        F::ReadOnlyTool => tool_ended("find_order", ToolStatus::Ok),
        F::RequiredWrite => tool_ended("refund", ToolStatus::Ok),
        F::Resume if pair.has(F::ReadOnly) => tool_ended("escalate", ToolStatus::Skipped),
        F::Resume => tool_ended("escalate", ToolStatus::Ok),
        F::Stream => was_sent(r#""stream":true"#) || pair.has(F::Chunks),
        F::Threshold | F::Votes => outcome.confidence("[1]") == Some(1.0),
        // These features leave no trace in a first call whose answer is right.
        F::Batch | F::Cache | F::Check | F::Exact | F::ReadOnly => true,
    }
}

/// Asserts that the pair is refused if [`REFUSED`] lists it, and otherwise works.
async fn check_pair(features: [Feature; 2]) {
    let server = serve().await;
    let pair = Pair::new(features, &server);

    let result = pair.extract().await;

    if REFUSED
        .iter()
        .any(|(first, second)| pair.has(*first) && pair.has(*second))
    {
        assert_eq!(
            result.unwrap_err().kind(),
            ErrorKind::Config,
            "{features:?}"
        );
        assert_eq!(server.count(), 0, "{features:?}");
        return;
    }

    let outcome = result.unwrap_or_else(|error| panic!("{features:?}: {error}"));
    assert_eq!(outcome.value, [1, 2], "{features:?}");
    for feature in features {
        assert!(
            has_effect(feature, &pair, &outcome, &server),
            "{feature:?} in {features:?}"
        );
    }

    if pair.has(F::Cache) {
        let again = pair.extract().await.unwrap();
        let is_cacheable = !features.iter().any(|feature| UNCACHED.contains(feature));
        assert_eq!(again.value, [1, 2], "{features:?}");
        assert_eq!(again.report.is_cached, is_cacheable, "{features:?}");
        assert_eq!(
            again.confidence("[1]"),
            outcome.confidence("[1]"),
            "{features:?}"
        );
    }
}

#[tokio::test]
async fn every_pair_of_features_works_or_is_refused_before_any_request() {
    for (index, first) in FEATURES.into_iter().enumerate() {
        for second in FEATURES.into_iter().skip(index + 1) {
            if !(RUNNERS.contains(&first) && RUNNERS.contains(&second)) {
                check_pair([first, second]).await;
            }
        }
    }
}
