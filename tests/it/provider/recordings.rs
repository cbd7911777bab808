//! Replays each recording of real provider traffic in `STRUCTOUT_SHARED`, and checks the outcome of
//! the call.

use std::path::PathBuf;
use std::pin::Pin;

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Client, Error, ErrorKind, LlmOutput, Mode, Report, Tool, ToolError, llm_output,
};

use crate::support::formats::Wire;
use crate::support::server::{Received, Response, Server};
use crate::support::tickets::{KEY, ask_for, finish, tokens};

/// Declares output types and tool arguments that match the recordings, each with the tool name that
/// its recording uses.
macro_rules! outputs {
    ($($name:ident = $tool:tt { $($body:tt)* })*) => {$(
        #[llm_output(name = $tool)]
        #[derive(Debug)]
        struct $name { $($body)* }
    )*};
}

outputs! {
    City = "final_result" { city: String, country: String }
    Consent = "final_result" { #[llm(one_of("yes", "no"))] response: String }
    Person = "submit" { first_name: String, last_name: String, job: String }
    Incident = "file_report" { summary: String }
    Census = "census" { city: String, country: String, population: u32 }
    Place = "place" { city: String }
    Answer = "answer" { answer: String }
    Meetup = "meetup" { title: String, category: String, summary: String }
    Venue = "venue" { city: String, venue: String }
    Gathering = "gathering" {
        title: String, location: Venue, attendees: Vec<String>, note: String
    }
    Tree = "tree" { value: String, #[serde(default)] children: Vec<Tree> }
    Checks = "checks" { compile: bool, replay: bool }
    Plan = "plan" { lane: String, checks: Checks, risk: String }
    Release = "release" { lane: String, risk: String }
    Step = "step" { name: String, required: bool }
    Rollout = "rollout" { release: Release, checks: Vec<Step> }
    UserCountry = "get_user_country" {}
    Country = "get_country" {}
    CountryOf = "lookup_country" { city: String }
    Time = "get_current_time" {}
    Harbor = "lookup_harbor_label" {}
    Orchard = "lookup_orchard_label" {}
}

/// A call in progress, which gives its answer as JSON and its report.
type CallFuture = Pin<Box<dyn Future<Output = Result<(Value, Report), Error>>>>;
/// An instance of `run`, for the output type of one recording.
type RunCall = fn(&Client, &Case, bool) -> CallFuture;

/// How the call that replays a recording must end.
enum Expect {
    /// The answer has this value at this JSON pointer. For a string, a prefix is enough.
    Has(&'static str, Value),
    /// The call fails with an error of this kind.
    Fails(ErrorKind),
    /// The recording ends in tool calls. Their results are sent, and the server has no reply left.
    ToolCalls,
    /// The recording ends in prose that starts with this text, and is not a valid answer.
    Prose(&'static str),
}

/// One recording, with the settings of its call and the expected outcome.
struct Case {
    /// The file's name without `.json`. The part before `--` names the provider.
    file: &'static str,
    run: RunCall,
    mode: Option<Mode>,
    /// The names of the tools that the model calls, in order.
    calls: &'static [&'static str],
    expect: Expect,
    /// The numbers of requests, input tokens and output tokens.
    expected_usage: (usize, u64, u64),
}

/// Returns a tool with the arguments `A` and a fixed result.
fn read_only_tool<A: LlmOutput + Send + Sync>() -> Tool<A> {
    Tool::read_only(|_: A, _| async { Ok::<_, ToolError>("Mexico") })
}

/// Starts the call for a case, with `T` as its output type.
fn run<T: LlmOutput + Serialize + Send + Sync>(
    client: &Client,
    case: &Case,
    streamed: bool,
) -> CallFuture {
    let mut extract = ask_for::<T>(client);
    if let Some(mode) = case.mode {
        extract = extract.mode(mode);
    }
    if !case.calls.is_empty() {
        extract = extract
            .tool(read_only_tool::<UserCountry>())
            .tool(read_only_tool::<Country>())
            .tool(read_only_tool::<CountryOf>());
        extract = extract
            .tool(read_only_tool::<Time>())
            .tool(read_only_tool::<Harbor>())
            .tool(read_only_tool::<Orchard>());
    }

    // A recording that ends in prose has no reply to a re-ask, so the run must stop before one.
    if matches!(case.expect, Expect::Prose(_)) {
        extract = extract.max_requests(case.expected_usage.0.try_into().unwrap());
    }

    Box::pin(async move {
        let outcome = finish(extract, streamed).await?;
        Ok((
            serde_json::to_value(&outcome.value).unwrap(),
            outcome.report,
        ))
    })
}

impl Case {
    fn new(
        file: &'static str,
        run: RunCall,
        expect: Expect,
        expected_usage: (usize, u64, u64),
    ) -> Self {
        Self {
            file,
            run,
            mode: None,
            calls: &[],
            expect,
            expected_usage,
        }
    }

    fn in_mode(self, mode: Mode) -> Self {
        Self {
            mode: Some(mode),
            ..self
        }
    }

    fn calling(self, calls: &'static [&'static str]) -> Self {
        Self { calls, ..self }
    }
}

/// Returns one case for each recording. A case's arguments are its file, its output type, its
/// outcome, and its numbers of requests, input tokens and output tokens.
#[rustfmt::skip]
fn cases() -> Vec<Case> {
    use ErrorKind::{BadRequest, RateLimited, Refused, Truncated};
    use Expect::{ToolCalls, Fails, Has, Prose};

    let country_tool = &["get_user_country"];
    let label_tools = &["lookup_harbor_label", "lookup_orchard_label"];
    let mexico = || Has("", json!({"city": "Mexico City", "country": "Mexico"}));
    let paris = || Has("", json!({"city": "Paris", "country": "France"}));
    let meetup = || Has("/title", json!("Seattle Rust Meetup"));
    let oak = "One common tree species is the **Quercus robur**, also known as the Oak tree. \n\n";

    vec![
        Case::new("anthropic--400-recursive-schema",
            run::<City>, Fails(BadRequest), (1, 0, 0)),
        Case::new("anthropic--400-too-many-unions",
            run::<City>, Fails(BadRequest), (1, 0, 0)),
        Case::new("anthropic--native-json",
            run::<Meetup>, meetup(), (1, 244, 50)),
        Case::new("anthropic--streamed-parallel-calls",
            run::<City>, ToolCalls, (2, 700, 70))
            .calling(label_tools),
        Case::new("anthropic--strict-tool-then-native-json",
            run::<Census>, Has("/population", json!(2_161_000)), (2, 1555, 76))
            .calling(&["lookup_country"]),
        Case::new("anthropic--tool-call-then-output-tool",
            run::<City>, mexico(), (2, 942, 79))
            .in_mode(Mode::Tool).calling(country_tool),
        Case::new("deepseek--400-forced-tool-while-thinking",
            run::<City>, Fails(BadRequest), (1, 0, 0))
            .in_mode(Mode::Tool),
        Case::new("deepseek--output-tool-empty-content",
            run::<Person>, Has("/last_name", json!("Lovelace")), (1, 426, 113))
            .in_mode(Mode::Tool),
        Case::new("gemini--nested-native-json",
            run::<Gathering>, Has("/location/venue", json!("Fremont Hall")), (1, 38, 175)),
        Case::new("gemini--recursive-schema-accepted",
            run::<Tree>, Has("/children/1", json!({"value": "C", "children": []})), (1, 19, 48)),
        Case::new("gemini--safety-finish-no-parts",
            run::<City>, Fails(Refused), (1, 14, 0)),
        Case::new("gemini--streamed-call-with-a-thought-signature",
            run::<City>, Prose("The capital of Mexico is Mexico City."), (2, 286, 220))
            .calling(&["get_country"]),
        Case::new("gemini--thought-part-before-the-answer",
            run::<City>, paris(), (1, 11, 101)),
        Case::new("gemini-compatible--tool-call-whose-id-is-empty",
            run::<City>, Prose("The current time is Noon."), (2, 101, 108))
            .calling(&["get_current_time"]),
        Case::new("groq--400-tool-use-failed-then-success",
            run::<Consent>, Has("/response", json!("yes")), (2, 254, 174))
            .in_mode(Mode::Tool),
        Case::new("groq--native-json",
            run::<City>, mexico(), (1, 178, 94)),
        Case::new("llamacpp--fenced-text-despite-json-object",
            run::<Place>, Has("/city", json!("Paris")), (1, 23, 18))
            .in_mode(Mode::Json),
        Case::new("mistral--native-json",
            run::<Plan>, Has("/checks", json!({"compile": true, "replay": true})), (1, 32, 29)),
        Case::new("mistral--streamed-content-as-a-list-of-parts",
            run::<Answer>, Prose("To cross the street safely, follow these steps:"), (1, 10, 232)),
        Case::new("ollama--native-json-openai-shim",
            run::<City>, paris(), (1, 136, 15)),
        Case::new("openai-chat--refusal-with-finish-reason-stop",
            run::<City>, Fails(Refused), (1, 49, 12)),
        Case::new("openai-chat--streamed-native-json-115-events",
            run::<Answer>, Has("/answer", json!(oak)), (1, 46, 111)),
        Case::new("openai-chat--streamed-parallel-calls",
            run::<City>, ToolCalls, (2, 157, 45))
            .calling(label_tools),
        Case::new("openai-chat--tool-arguments-cut-by-length",
            run::<Incident>, Fails(Truncated), (2, 202, 64))
            .in_mode(Mode::Tool),
        Case::new("openai-chat--tool-call-then-native-json",
            run::<City>, mexico(), (2, 163, 27))
            .calling(country_tool),
        Case::new("openai-chat--tool-call-then-output-tool",
            run::<City>, mexico(), (2, 157, 48))
            .in_mode(Mode::Tool).calling(country_tool),
        Case::new("openai-responses--400-model-not-found",
            run::<City>, Fails(BadRequest), (1, 0, 0)),
        Case::new("openai-responses--refusal-part",
            run::<City>, Fails(Refused), (1, 43, 11)),
        Case::new("openai-responses--status-incomplete-not-streamed",
            run::<Answer>, Fails(Truncated), (2, 60, 32)),
        Case::new("openai-responses--streamed-native-json",
            run::<Meetup>, meetup(), (1, 55, 40)),
        Case::new("openai-responses--tool-call-then-native-json",
            run::<City>, mexico(), (2, 155, 28))
            .calling(country_tool),
        Case::new("openai-responses--tool-call-then-output-tool",
            run::<City>, mexico(), (2, 147, 32))
            .in_mode(Mode::Tool).calling(country_tool),
        Case::new("openrouter--429-three-times",
            run::<City>, Fails(RateLimited), (3, 0, 0)),
        Case::new("openrouter--error-in-a-200-stream-sse-comments",
            run::<City>, Fails(Truncated), (2, 86, 20)),
        Case::new("openrouter--nested-native-json",
            run::<Rollout>, Has("/checks/1/name", json!("replay")), (1, 37, 74)),
    ]
}

fn recordings_folder() -> PathBuf {
    PathBuf::from(std::env::var("STRUCTOUT_SHARED").expect("STRUCTOUT_SHARED is set"))
        .join("recordings")
}

/// Returns the recorded exchanges of a case, each with its response's `status` and `body`.
fn load_exchanges(case: &Case) -> Vec<Value> {
    let path = recordings_folder().join(format!("{}.json", case.file));
    let recording: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    recording["exchanges"].as_array().unwrap().clone()
}

/// Starts a server that gives the recorded responses in order, in small chunks.
async fn serve_exchanges(case: &Case, exchanges: &[Value], streamed: bool) -> Server {
    let content_type = if streamed {
        "text/event-stream"
    } else {
        "application/json"
    };
    let respond = |exchange: &Value| {
        let status = u16::try_from(exchange["status"].as_u64().unwrap()).unwrap();

        // Chunks of 61 bytes split the events at arbitrary places.
        Response::new(status, content_type, exchange["body"].as_str().unwrap()).chunks([61])
    };

    // A truncated reply gets a second try, which gets the same reply.
    let repeats = match case.expect {
        Expect::Fails(ErrorKind::Truncated) => 2,
        _ => 1,
    };
    let script = exchanges.iter().cycle().take(exchanges.len() * repeats);
    Server::start(script.map(respond)).await
}

/// Returns the provider and the wire format that a case's file name starts with.
fn provider_of(case: &Case) -> (&'static str, Wire) {
    match case.file.split_once("--").unwrap().0 {
        "openai-responses" => ("openai", Wire::Responses),
        "anthropic" => ("anthropic", Wire::Anthropic),
        "gemini" => ("gemini", Wire::Gemini),
        "gemini-compatible" => ("compatible", Wire::Chat),
        other => (other, Wire::Chat),
    }
}

/// Asserts that a call ended as expected, and returns its report.
fn assert_outcome(result: Result<(Value, Report), Error>, expect: &Expect) -> Report {
    match (result, expect) {
        (Ok((value, report)), Expect::Has(pointer, expected)) => {
            match (value.pointer(pointer).unwrap(), expected) {
                (Value::String(text), Value::String(start)) => {
                    assert!(text.starts_with(start), "{text}")
                }
                (found, expected) => assert_eq!(found, expected),
            }
            report
        }
        (Err(error), Expect::Fails(kind)) => {
            assert_eq!(error.kind(), *kind, "{error}");
            error.report().clone()
        }
        (Err(error), Expect::Prose(start)) => {
            let raw = error.report().attempts.last().unwrap().raw.clone().unwrap();
            assert!(
                error.kind() == ErrorKind::Budget && raw.starts_with(start),
                "{error}: {raw}"
            );
            error.report().clone()
        }
        // The mock server answers 418 when it has no reply left.
        (Err(error), Expect::ToolCalls) if error.status() == Some(418) => error.report().clone(),
        (result, _) => panic!("the wrong outcome: {result:?}"),
    }
}

/// Asserts that the request after Gemini's call to `tool` has the call's recorded thought
/// signature, and the tool's result.
fn assert_gemini_call_is_answered(request: &Received, recorded_stream: &str, tool: &str) {
    let first_event = recorded_stream.lines().next().unwrap();
    let event: Value = serde_json::from_str(first_event.trim_start_matches("data:")).unwrap();
    let signature = &event["candidates"][0]["content"]["parts"][0]["thoughtSignature"];

    assert!(signature.is_string());

    let turns = &request.json()["contents"];
    assert_eq!(&turns[1]["parts"][0]["thoughtSignature"], signature);
    assert_eq!(turns[2]["parts"][0]["functionResponse"]["name"], tool);
}

/// Asserts that the request has each of the report's tool calls and its result, under one id.
fn assert_calls_are_answered_by_id(request: &Received, wire: Wire, report: &Report) {
    let ids: Vec<_> = report
        .tool_calls
        .iter()
        .map(|call| call.id.clone())
        .collect();

    assert_eq!(wire.answered_ids(&request.json()), ids);
    assert!(
        ids.iter()
            .all(|id| request.body.matches(id.as_str()).count() >= 2),
        "a call and its answer share an id"
    );
}

/// Replays one recording, and checks the call's outcome, its usage and its tool calls.
async fn replay(case: Case) {
    let exchanges = load_exchanges(&case);
    let first_body = exchanges[0]["body"].as_str().unwrap();
    let streamed = serde_json::from_str::<Value>(first_body).is_err();
    let server = serve_exchanges(&case, &exchanges, streamed).await;
    let (provider, wire) = provider_of(&case);
    let client = Client::builder(format!("{provider}:m"))
        .base_url(server.url())
        .api_key(KEY)
        .build()
        .unwrap();

    let result = (case.run)(&client, &case, streamed).await;

    let report = assert_outcome(result, &case.expect);
    let (input, output) = tokens(&report);
    assert_eq!((server.count(), input, output), case.expected_usage);

    let called: Vec<_> = report
        .tool_calls
        .iter()
        .map(|call| call.name.as_str())
        .collect();

    assert_eq!(called, case.calls);
    assert!(
        report
            .tool_calls
            .iter()
            .all(|call| call.status == ToolStatus::Ok && !call.id.is_empty())
    );

    if let Some(first_tool) = case.calls.first() {
        let second_request = server.requests().remove(1);
        if wire == Wire::Gemini {
            assert_gemini_call_is_answered(&second_request, first_body, first_tool);
        } else {
            assert_calls_are_answered_by_id(&second_request, wire, &report);
        }
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_recordings_give_their_outcomes() {
    // Each case runs as a task, so that its panic does not hide the failures of later cases.
    let tasks = tokio::task::LocalSet::new();
    let mut failed = Vec::new();
    for case in cases() {
        let file = case.file;
        if tasks
            .run_until(tasks.spawn_local(replay(case)))
            .await
            .is_err()
        {
            println!("the failure above is in {file}");
            failed.push(file);
        }
    }

    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
#[ignore = "needs STRUCTOUT_SHARED"]
fn shared_recordings_each_have_a_case() {
    let name = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.unwrap().file_name().into_string().unwrap()
    };
    let mut files: Vec<_> = std::fs::read_dir(recordings_folder())
        .unwrap()
        .map(name)
        .collect();
    let mut covered: Vec<_> = cases()
        .iter()
        .map(|case| format!("{}.json", case.file))
        .collect();
    files.sort();
    covered.sort();

    assert_eq!(files, covered);
}
