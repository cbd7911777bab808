//! Calls, errors, streams, batches and recordings.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use structout_runtime::model::{Failure, Finish, Format, Message, Origin, Profile, Reply};
use structout_runtime::stream::{Event, Item, Items, Partial, Streaming};
use structout_runtime::testing::{Recorder, Replay, Scripted};
use structout_runtime::{
    Attempt, AttemptOutcome, AuditRecord, Batch, Caller, CheckError, Client, Error, ErrorKind, Extract,
    History, Mode, Outcome, Probe, PromptVersion, Report, Usage, Violation, llm_output,
};

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    pub queue: String,
    #[llm(range(min = 1, max = 5))]
    pub priority: u8,
}

pub const GOOD: &str = r#"{"queue":"roofs","priority":2}"#;
const BAD: &str = r#"{"queue":"roofs","priority":9}"#;
const MINUTE: Duration = Duration::from_secs(60);

pub fn ask(client: &Client) -> Extract<Ticket> {
    client.extract("The roof leaks.").backoff(Duration::from_millis(1))
}

fn movable<T: Send + Sync + Clone + std::fmt::Debug + 'static>(value: T) -> T {
    value
}

pub async fn run(folder: &Path) -> crate::Outcome {
    settings().await?;
    errors().await?;
    streams().await?;
    batches().await;
    recordings(folder).await
}

async fn settings() -> crate::Outcome {
    let model = Scripted::texts([BAD, GOOD, GOOD]);
    let (seen, records) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));
    let (seen_by_hook, records_by_hook) = (seen.clone(), records.clone());
    let client = movable(model.client())
        .on_attempt(move |attempt: &Attempt| seen_by_hook.lock().unwrap().push(attempt.outcome))
        .on_audit(move |record: &AuditRecord| records_by_hook.lock().unwrap().push(record.clone()));
    let call = movable(ask(&client))
        .instructions("Route it.")
        .context("policy", "Roofs go to SECRET.")
        .example("A door sticks.", &Ticket { queue: "doors".into(), priority: 1 })
        .example_json("A tile fell.", &json!({"queue": "roofs", "priority": 3}))
        .choices("queue", ["roofs", "doors"])
        .map_text(|text| text.replace("SECRET", "roofs"))
        .prompt_version(PromptVersion::new("triage", "1", "abc"))
        .tag("team", "north")
        .caller(Caller::new("u7"))
        .model("scripted:model")
        .mode(Mode::Native)
        .temperature(0.5)
        .max_tokens(64)
        .reask_max_tokens(128)
        .extra_body("seed", 7)
        .header("x-team", "north")
        .exact(false)
        .check(|ticket| if ticket.queue.is_empty() { Err(Violation::new("is empty")) } else { Ok(()) })
        .check_async(|ticket| async move {
            Ok::<_, CheckError>(ticket.priority.to_string().parse::<u8>().map(drop)?)
        })
        .reasks(1)
        .retries(1)
        .max_tool_turns(1)
        .max_requests(5)
        .max_total_tokens(1_000)
        .deadline(MINUTE)
        .request_timeout(MINUTE)
        .stall_timeout(MINUTE)
        .max_input_bytes(1 << 20)
        .max_reply_bytes(1 << 20);
    let Outcome { value, report, history, .. } = tokio::spawn(call.run()).await??;
    assert_eq!(value, Ticket { queue: "roofs".into(), priority: 2 });
    assert_eq!(*seen.lock().unwrap(), [AttemptOutcome::Invalid, AttemptOutcome::Valid]);

    let report: Report = serde_json::from_str(&serde_json::to_string(&report)?)?;
    assert_eq!((report.model.as_str(), report.mode), ("scripted:model", Some(Mode::Native)));
    assert!(report.repairs().is_empty() && report.tool_calls.is_empty() && report.notes.is_empty());
    assert!(report.elapsed < MINUTE && report.usage == Usage::default());
    let PromptVersion { id, version, hash, degraded, .. } = report.prompt_version.clone().unwrap();
    assert_eq!((&*id, &*version, &*hash, degraded), ("triage", "1", "abc", false));
    let Attempt { model: name, mode, violations, repairs, raw, error, request_id, latency, usage, .. } =
        &report.attempts[0];
    assert_eq!((name, *mode, violations[0].path()), (&report.model, Mode::Native, "priority"));
    assert_eq!((raw.as_deref(), error, request_id, usage.total()), (Some(BAD), &None, &None, 0));
    assert!(repairs.is_empty() && *latency < MINUTE);

    let requests = model.requests();
    assert!(
        requests[0].instructions.starts_with("Route it.") && matches!(requests[0].format, Format::Schema(_))
    );
    assert_eq!((requests[0].max_tokens, requests[1].max_tokens), (Some(64), Some(128)));
    assert_eq!((requests[0].temperature, &requests[0].extra_body["seed"]), (Some(0.5), &json!(7)));
    assert_eq!(requests[0].headers, [("x-team".to_owned(), "north".to_owned())]);
    assert_eq!(requests[0].sources(), ["Roofs go to roofs.", "The roof leaks."]);
    let origins = requests[1].messages.iter().filter_map(|message| match message {
        Message::User(turn) => Some(turn.origin),
        _ => None,
    });
    assert!(origins.eq([Origin::Example, Origin::Example, Origin::Input, Origin::Feedback]));

    let mut record: AuditRecord = records.lock().unwrap().remove(0);
    (record.input, record.correction) = (Some("The roof leaks.".into()), Some(json!({"priority": 3})));
    assert_eq!((record.result, record.error), (Some(serde_json::from_str(GOOD)?), None));
    assert_eq!((record.schema_name.as_str(), record.tags["team"].as_str()), ("Ticket", "north"));
    assert_eq!(
        (record.schema_fingerprint, record.prompt_fingerprint),
        (report.schema_fingerprint, report.prompt_fingerprint)
    );
    assert_eq!(
        (record.model, record.prompt_version, record.usage),
        (report.model, report.prompt_version, report.usage)
    );
    assert_eq!((record.violations.len(), record.tools.len(), record.request_ids.len()), (1, 0, 0));
    assert!(record.unix_ms > 0);
    assert_eq!(record.input_digest, "4cc164564e9bb8cfb0d60d3acb308f9d42c7a02ddd8e01ed5d607f0571eba94d");

    let history: History = serde_json::from_str(&serde_json::to_string(&history)?)?;
    assert_eq!((history.turns(), history.messages().len(), History::default().turns()), (1, 2, 0));
    assert_eq!(ask(&client).history(history).window(1).run().await?.history.turns(), 2);
    Ok(())
}

async fn errors() -> crate::Outcome {
    let error: Error = movable(ask(&Scripted::texts([BAD; 3]).client()).await.unwrap_err());
    assert_eq!((error.kind(), error.violations()[0].path()), (ErrorKind::Invalid, "priority"));
    assert_eq!((error.rejected::<Ticket>().unwrap().priority, error.report().attempts.len()), (9, 3));
    assert!(error.status().is_none() && error.retry_after().is_none() && error.checkpoint().is_none());

    use ErrorKind as K;
    for kind in [K::RateLimited, K::Quota, K::Auth, K::Timeout, K::Unavailable, K::BadRequest, K::TooLarge] {
        let failing = Scripted::from_fn(move |_| Err(Failure::new(kind, "no")));
        let error = ask(&failing.client()).await.unwrap_err();
        assert_eq!((error.kind(), error.report().attempts[0].outcome), (kind, AttemptOutcome::Failed(kind)));
        let next = Scripted::texts([GOOD]).with_profile(Profile::new("other", "m"));
        let client = failing.client().fallback(next.client()).fallback_on([kind]);
        assert_eq!(ask(&client).run().await?.report.model, "other:m");
    }
    for (finish, kind, outcome) in [
        (Finish::Length, K::Truncated, AttemptOutcome::Truncated),
        (Finish::Refusal("no".into()), K::Refused, AttemptOutcome::Refused),
    ] {
        let mut reply = Reply::text("{");
        reply.finish = finish;
        let error = ask(&Scripted::new(vec![Ok(reply); 2]).client()).await.unwrap_err();
        assert_eq!((error.kind(), error.report().attempts[0].outcome), (kind, outcome));
    }
    let client = Scripted::from_fn(|_| Ok(Reply::text(GOOD))).client();
    let review = ask(&client).check(|_| Err(Violation::new("unsure").needs_review())).await.unwrap_err();
    assert_eq!(
        (review.kind(), review.report().attempts[0].outcome),
        (K::NeedsReview, AttemptOutcome::NeedsReview)
    );
    let broken = ask(&client).check_async(|_| async { Err(CheckError::failed("down")) });
    assert_eq!(broken.await.unwrap_err().kind(), K::CheckFailed);
    assert_eq!(ask(&client).max_requests(0).await.unwrap_err().kind(), K::Budget);
    assert_eq!(Error::from(Failure::new(K::Config, "no")).kind(), K::Config);

    let Probe { accepted, enforced, mode, detail, usage, .. } = client.probe::<Ticket>().await?;
    assert!(accepted && enforced && mode == Mode::Native && !detail.is_empty() && usage.total() == 0);
    for mode in [Mode::Tool, Mode::Json, Mode::Prompt] {
        assert_eq!(ask(&client).mode(mode).run().await?.report.mode, Some(mode));
    }
    Ok(())
}

async fn streams() -> crate::Outcome {
    let mut stream: Streaming<Ticket> = ask(&Scripted::texts([BAD, GOOD]).client()).stream();
    let (mut screen, mut restarts, mut done) = (String::new(), 0, None);
    while let Some(event) = stream.next().await {
        match event? {
            Event::Text { path, text } if &*path == "queue" => screen += &text,
            Event::Value { path } if &*path == "queue" => {
                let partial: Partial<'_> = stream.partial().and_then(|reply| reply.get("queue")).unwrap();
                assert!(partial.is_whole() && partial.as_str() == Some("roofs"));
                assert_eq!(
                    (partial.deserialize::<String>()?, partial.to_string()),
                    ("roofs".into(), "\"roofs\"".into())
                );
            }
            Event::Restart => (screen, restarts) = (String::new(), restarts + 1),
            Event::Tool(record) => panic!("{record:?}"),
            Event::Done(outcome) => done = Some(outcome.value.queue),
            _ => {}
        }
    }
    assert_eq!((done, restarts), (Some(screen), 1));

    let client = Scripted::texts([r#"{"items":[1,300]}"#, r#"{"items":[1,3]}"#]).client();
    let mut items: Items<u8> = client.extract::<Vec<u8>>("One and three.").items();
    let mut seen = Vec::new();
    while let Some(item) = items.next().await {
        seen.push(match item? {
            Item::Valid { index, value } => format!("{index}={value}"),
            Item::Invalid { index, violations } => format!("{index} at {}", violations[0].path()),
            Item::Restart => "restart".into(),
            Item::Done(report) => format!("{} requests", report.attempts.len()),
            _ => continue,
        });
    }
    assert_eq!(seen, ["0=1", "1 at items[1]", "restart", "0=1", "1=3", "2 requests"]);
    Ok(())
}

async fn batches() {
    let client = Scripted::from_fn(|_| Ok(Reply::text(GOOD))).client();
    let calls = ["a", "", "c"].map(|input| client.extract::<Ticket>(input));
    let results = Batch::new().concurrency(2).per_minute(60_000).run(calls);
    let results: Vec<_> = results.map(|(at, result)| (at, result.is_ok())).collect().await;
    assert_eq!(results, [(0, true), (1, false), (2, true)]);
    let mut keyed = Batch::default().ordered(false).run_keyed([("only", ask(&client))]);
    assert_eq!(keyed.next().await.unwrap().0, "only");
}

async fn recordings(folder: &Path) -> crate::Outcome {
    let path = folder.join("recording.json");
    let real = Scripted::texts([BAD, GOOD]).client();
    let recorded = ask(&Client::from_model(Recorder::new(real.model(), &path))).await?;
    let offline = Client::from_model(Replay::open(&path)?);
    assert_eq!(ask(&offline).instructions("Drift.").await.unwrap_err().kind(), ErrorKind::Config);
    assert_eq!(ask(&offline).await?, recorded);
    Ok(())
}
