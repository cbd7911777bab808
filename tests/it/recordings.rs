//! Every file of recorded provider traffic gives its right outcome.

use std::path::PathBuf;
use std::pin::Pin;

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Client, Error, ErrorKind, LlmOutput, Mode, Report, Tool, ToolError, llm_output,
};

use crate::support::desk::{KEY, ask_for, finish, tokens};
use crate::support::formats::Wire;
use crate::support::server::{Response, Server};

/// Types that match the recorded answers. The output tools in the recordings have these names.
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
    Gathering = "gathering" { title: String, location: Venue, attendees: Vec<String>, note: String }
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

type Ending = Pin<Box<dyn Future<Output = Result<(Value, Report), Error>>>>;
type Run = fn(&Client, &Case, bool) -> Ending;

enum Expect {
    /// The value has this at this JSON pointer; of a string, the start is enough.
    Has(&'static str, Value),
    Fails(ErrorKind),
    /// The recording ends in tool calls, whose answers are sent and meet the end of the script.
    Calls,
    /// The recording ends in prose, which is read whole and is no value.
    Prose(&'static str),
}

struct Case {
    file: &'static str,
    run: Run,
    mode: Option<Mode>,
    /// The lookups that the model calls.
    calls: &'static [&'static str],
    expect: Expect,
    /// The requests made, and the tokens in and out.
    spent: (usize, u64, u64),
}

fn lookup<A: LlmOutput + Send + Sync>() -> Tool<A> {
    Tool::read_only(|_: A, _| async { Ok::<_, ToolError>("Mexico") })
}

fn run<T: LlmOutput + Serialize + Send + Sync>(
    client: &Client,
    case: &Case,
    streamed: bool,
) -> Ending {
    let mut extract = ask_for::<T>(client);
    if let Some(mode) = case.mode {
        extract = extract.mode(mode);
    }
    if !case.calls.is_empty() {
        extract = extract
            .tool(lookup::<UserCountry>())
            .tool(lookup::<Country>())
            .tool(lookup::<CountryOf>());
        extract = extract
            .tool(lookup::<Time>())
            .tool(lookup::<Harbor>())
            .tool(lookup::<Orchard>());
    }
    // These recordings stop short of an answer, and so must the run.
    if matches!(case.expect, Expect::Prose(_)) {
        extract = extract.max_requests(case.spent.0.try_into().unwrap());
    }
    Box::pin(async move {
        let outcome = finish(extract, streamed).await?;
        Ok((
            serde_json::to_value(&outcome.value).unwrap(),
            outcome.report,
        ))
    })
}

#[rustfmt::skip]
fn cases() -> Vec<Case> {
    use ErrorKind::{BadRequest, RateLimited, Refused, Truncated};
    use Expect::{Calls, Fails, Has, Prose};
    fn case(file: &'static str, run: Run, expect: Expect, spent: (usize, u64, u64)) -> Case {
        Case { file, run, mode: None, calls: &[], expect, spent }
    }
    let tool = |case: Case| Case { mode: Some(Mode::Tool), ..case };
    let calling = |calls: &'static [&'static str], case: Case| Case { calls, ..case };
    let country = |case: Case| calling(&["get_user_country"], case);
    let labels = |case: Case| calling(&["lookup_harbor_label", "lookup_orchard_label"], case);
    let mexico = || Has("", json!({"city": "Mexico City", "country": "Mexico"}));
    let paris = || Has("", json!({"city": "Paris", "country": "France"}));
    let meetup = || Has("/title", json!("Seattle Rust Meetup"));
    let oak = "One common tree species is the **Quercus robur**, also known as the Oak tree. \n\n";
    vec![
        case("anthropic--400-recursive-schema", run::<City>, Fails(BadRequest), (1, 0, 0)),
        case("anthropic--400-too-many-unions", run::<City>, Fails(BadRequest), (1, 0, 0)),
        case("anthropic--native-json", run::<Meetup>, meetup(), (1, 244, 50)),
        labels(case("anthropic--streamed-parallel-calls", run::<City>, Calls, (2, 700, 70))),
        calling(&["lookup_country"], case("anthropic--strict-tool-then-native-json", run::<Census>, Has("/population", json!(2_161_000)), (2, 1555, 76))),
        tool(country(case("anthropic--tool-call-then-output-tool", run::<City>, mexico(), (2, 942, 79)))),
        tool(case("deepseek--400-forced-tool-while-thinking", run::<City>, Fails(BadRequest), (1, 0, 0))),
        tool(case("deepseek--output-tool-empty-content", run::<Person>, Has("/last_name", json!("Lovelace")), (1, 426, 113))),
        case("gemini--nested-native-json", run::<Gathering>, Has("/location/venue", json!("Fremont Hall")), (1, 38, 175)),
        case("gemini--recursive-schema-accepted", run::<Tree>, Has("/children/1", json!({"value": "C", "children": []})), (1, 19, 48)),
        case("gemini--safety-finish-no-parts", run::<City>, Fails(Refused), (1, 14, 0)),
        calling(&["get_country"], case("gemini--streamed-call-with-a-thought-signature", run::<City>, Prose("The capital of Mexico is Mexico City."), (2, 286, 220))),
        case("gemini--thought-part-before-the-answer", run::<City>, paris(), (1, 11, 101)),
        calling(&["get_current_time"], case("gemini-compatible--tool-call-whose-id-is-empty", run::<City>, Prose("The current time is Noon."), (2, 101, 108))),
        tool(case("groq--400-tool-use-failed-then-success", run::<Consent>, Has("/response", json!("yes")), (2, 254, 174))),
        case("groq--native-json", run::<City>, mexico(), (1, 178, 94)),
        Case { mode: Some(Mode::Json), ..case("llamacpp--fenced-text-despite-json-object", run::<Place>, Has("/city", json!("Paris")), (1, 23, 18)) },
        case("mistral--native-json", run::<Plan>, Has("/checks", json!({"compile": true, "replay": true})), (1, 32, 29)),
        case("mistral--streamed-content-as-a-list-of-parts", run::<Answer>, Prose("To cross the street safely, follow these steps:"), (1, 10, 232)),
        case("ollama--native-json-openai-shim", run::<City>, paris(), (1, 136, 15)),
        case("openai-chat--refusal-with-finish-reason-stop", run::<City>, Fails(Refused), (1, 49, 12)),
        case("openai-chat--streamed-native-json-115-events", run::<Answer>, Has("/answer", json!(oak)), (1, 46, 111)),
        labels(case("openai-chat--streamed-parallel-calls", run::<City>, Calls, (2, 157, 45))),
        tool(case("openai-chat--tool-arguments-cut-by-length", run::<Incident>, Fails(Truncated), (2, 202, 64))),
        country(case("openai-chat--tool-call-then-native-json", run::<City>, mexico(), (2, 163, 27))),
        tool(country(case("openai-chat--tool-call-then-output-tool", run::<City>, mexico(), (2, 157, 48)))),
        case("openai-responses--400-model-not-found", run::<City>, Fails(BadRequest), (1, 0, 0)),
        case("openai-responses--refusal-part", run::<City>, Fails(Refused), (1, 43, 11)),
        case("openai-responses--status-incomplete-not-streamed", run::<Answer>, Fails(Truncated), (2, 60, 32)),
        case("openai-responses--streamed-native-json", run::<Meetup>, meetup(), (1, 55, 40)),
        country(case("openai-responses--tool-call-then-native-json", run::<City>, mexico(), (2, 155, 28))),
        tool(country(case("openai-responses--tool-call-then-output-tool", run::<City>, mexico(), (2, 147, 32)))),
        case("openrouter--429-three-times", run::<City>, Fails(RateLimited), (3, 0, 0)),
        case("openrouter--error-in-a-200-stream-sse-comments", run::<City>, Fails(Truncated), (2, 86, 20)),
        case("openrouter--nested-native-json", run::<Rollout>, Has("/checks/1/name", json!("replay")), (1, 37, 74)),
    ]
}

fn folder() -> PathBuf {
    PathBuf::from(std::env::var("STRUCTOUT_SHARED").expect("STRUCTOUT_SHARED is set"))
        .join("recordings")
}

async fn replay(case: Case) {
    let text = std::fs::read_to_string(folder().join(format!("{}.json", case.file))).unwrap();
    let recording: Value = serde_json::from_str(&text).unwrap();
    let exchanges = recording["exchanges"].as_array().unwrap();
    let streamed = serde_json::from_str::<Value>(exchanges[0]["body"].as_str().unwrap()).is_err();
    let content_type = if streamed {
        "text/event-stream"
    } else {
        "application/json"
    };
    let respond = |exchange: &Value| {
        let status = u16::try_from(exchange["status"].as_u64().unwrap()).unwrap();
        Response::new(status, content_type, exchange["body"].as_str().unwrap()).chunks([61])
    };
    // A cut reply earns a second try, which gets the same reply.
    let rounds = if matches!(case.expect, Expect::Fails(ErrorKind::Truncated)) {
        2
    } else {
        1
    };
    let server = Server::start(
        exchanges
            .iter()
            .cycle()
            .take(exchanges.len() * rounds)
            .map(respond),
    )
    .await;
    let (provider, wire) = match case.file.split_once("--").unwrap().0 {
        "openai-responses" => ("openai", Wire::Responses),
        "anthropic" => ("anthropic", Wire::Anthropic),
        "gemini" => ("gemini", Wire::Gemini),
        "gemini-compatible" => ("compatible", Wire::Chat),
        other => (other, Wire::Chat),
    };
    let client = Client::builder(format!("{provider}:m"))
        .base_url(server.url())
        .api_key(KEY)
        .build()
        .unwrap();

    let report = match ((case.run)(&client, &case, streamed).await, &case.expect) {
        (Ok((value, report)), Expect::Has(pointer, wanted)) => {
            match (value.pointer(pointer).unwrap(), wanted) {
                (Value::String(text), Value::String(start)) => {
                    assert!(text.starts_with(start), "{text}")
                }
                (found, wanted) => assert_eq!(found, wanted),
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
        (Err(error), Expect::Calls) if error.status() == Some(418) => error.report().clone(),
        (result, _) => panic!("the wrong outcome: {result:?}"),
    };
    let (input, output) = tokens(&report);
    assert_eq!((server.count(), input, output), case.spent);
    assert_eq!(
        report
            .tool_calls
            .iter()
            .map(|call| call.name.as_str())
            .collect::<Vec<_>>(),
        case.calls
    );
    assert!(
        report
            .tool_calls
            .iter()
            .all(|call| call.status == ToolStatus::Ok && !call.id.is_empty())
    );
    if case.calls.is_empty() {
        return;
    }
    let next = server.requests().remove(1);
    if wire == Wire::Gemini {
        let first_event = exchanges[0]["body"]
            .as_str()
            .unwrap()
            .lines()
            .next()
            .unwrap();
        let recorded: Value =
            serde_json::from_str(first_event.trim_start_matches("data:")).unwrap();
        let (recorded, sent) = (
            &recorded["candidates"][0]["content"]["parts"][0],
            next.json(),
        );
        assert!(recorded["thoughtSignature"].is_string());
        assert_eq!(
            sent["contents"][1]["parts"][0]["thoughtSignature"],
            recorded["thoughtSignature"]
        );
        assert_eq!(
            sent["contents"][2]["parts"][0]["functionResponse"]["name"],
            case.calls[0]
        );
    } else {
        let ids: Vec<_> = report
            .tool_calls
            .iter()
            .map(|call| call.id.clone())
            .collect();
        assert_eq!(wire.answered_ids(&next.json()), ids);
        assert!(
            ids.iter()
                .all(|id| next.body.matches(id.as_str()).count() >= 2),
            "a call and its answer share an id"
        );
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_recordings_give_their_outcomes() {
    let (tasks, mut failed) = (tokio::task::LocalSet::new(), Vec::new());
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
    let mut files: Vec<_> = std::fs::read_dir(folder()).unwrap().map(name).collect();
    let mut covered: Vec<_> = cases()
        .iter()
        .map(|case| format!("{}.json", case.file))
        .collect();
    files.sort();
    covered.sort();
    assert_eq!(files, covered);
}
