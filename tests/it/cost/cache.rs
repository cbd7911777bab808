use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::stream::Event;
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{
    Cache, Caller, CheckError, Chunks, Client, ErrorKind, Extract, Media, Mode, PromptCache, Tool,
    ToolError, Violation, llm_output,
};

use super::{paid, prices};
use crate::support::databases::{Database, on_both_databases};
use crate::support::desk::{
    BAD, FindOrder, GOOD, INPUT, Runs, Ticket, ask, connect, customer, find_order, leak,
};
use crate::support::formats::{Turn, Wire};
use crate::support::script::{calls, script};
use crate::support::server::Server;

fn answering() -> Scripted {
    Scripted::from_fn(|_| Ok(paid(GOOD)))
}

fn cached(model: &Scripted) -> Client {
    model.client().cache(Cache::in_memory())
}

async fn is_cached(call: Extract<Ticket>) -> bool {
    call.run().await.unwrap().report.is_cached
}

#[tokio::test]
async fn an_accepted_answer_comes_again_for_nothing_with_its_history_and_its_audit_record() {
    let (sender, records) = std::sync::mpsc::channel();
    let client = cached(&script([
        paid(BAD),
        paid(r#"{"title": "Leak", "priority": "2"}"#),
    ]))
    .prices(prices());
    let client = client.on_audit(move |record| {
        sender
            .send((record.is_cached, record.result.clone()))
            .unwrap()
    });
    let (first, second) = (
        ask(&client).run().await.unwrap(),
        ask(&client).max_cost(0.0).run().await.unwrap(),
    );
    assert_eq!((second.value, &second.history), (leak(), &first.history));
    assert_eq!(
        (
            first.report.cost(),
            second.report.cost(),
            second.report.attempts.len()
        ),
        (Some(2.0), Some(0.0), 0)
    );
    let result = Some(json!(leak()));
    assert_eq!(
        records.try_iter().collect::<Vec<_>>(),
        [(false, result.clone()), (true, result)]
    );
}

#[tokio::test]
async fn an_answer_that_was_not_accepted_is_not_kept() {
    let client = cached(&script([BAD, GOOD, GOOD].map(Reply::text)));
    ask(&client).reasks(0).await.unwrap_err();
    let held = ask(&client)
        .check(|_| Err(Violation::new("odd").needs_review()))
        .await
        .unwrap_err();
    assert_eq!(held.kind(), ErrorKind::NeedsReview);
    assert!(!is_cached(ask(&client)).await);
}

#[tokio::test]
async fn whatever_shapes_a_request_is_in_the_key_and_nothing_else_is() {
    let cache = Cache::in_memory();
    let client = answering().client().cache(cache.clone());
    let history = ask(&client).run().await.unwrap().history;
    let other = answering()
        .with_profile(Profile::new("scripted", "other"))
        .client();
    let picture =
        |last: u8| Media::from_bytes([b"\x89PNG\r\n\x1a\n", &[last][..]].concat()).unwrap();
    let others = [
        client.extract("Another leak"),
        ask(&client).instructions("Be terse."),
        ask(&client).context("lease", "Ours."),
        ask(&client).example("A drip", &leak()),
        ask(&client).history(history),
        ask(&client).attach(picture(0)),
        ask(&client).attach(picture(1)),
        ask(&client).choices("title", ["Leak", "Fire"]),
        ask(&client).mode(Mode::Json),
        ask(&client).temperature(0.5),
        ask(&client).max_tokens(99),
        ask(&client).extra_body("seed", 1),
        ask(&client).header("x-beta", "1"),
        ask(&client).votes(2),
        ask(&client).chunked(Chunks::chars(500)),
        ask(&client).tool(find_order(&Runs::default()).cacheable()),
        ask(&client)
            .tool(find_order(&Runs::default()).cacheable())
            .max_tool_turns(0),
        ask(&client).caller(Caller::new("ada")),
        ask(&client).caller(Caller::new("ada").scope("north")),
        ask(&other.cache(cache)),
    ];
    for (at, call) in others.into_iter().enumerate() {
        assert!(
            !is_cached(call.clone()).await && is_cached(call).await,
            "call {at}"
        );
    }
    assert!(
        is_cached(
            ask(&client)
                .tag("a", "b")
                .retries(9)
                .prompt_cache(PromptCache::Long)
        )
        .await
    );
    assert!(is_cached(ask(&client).caller(Caller::new("bob").scope("north"))).await);
    assert!(!is_cached(ask(&client).uncached()).await);
}

#[tokio::test]
async fn two_servers_and_two_settings_of_one_share_nothing() {
    let (cache, reply) = (Cache::in_memory(), Wire::Chat.reply(&Turn::text(GOOD)));
    let (one, two) = (
        Server::always(reply.clone()).await,
        Server::always(reply).await,
    );
    let seeded = Client::builder("vllm:m")
        .base_url(one.url())
        .extra_body("seed", 1)
        .build()
        .unwrap();
    let rekeyed = Client::builder("vllm:m")
        .base_url(one.url())
        .api_key("another")
        .build()
        .unwrap();
    for (client, is_hit) in [
        (connect("vllm", &one), false),
        (connect("vllm", &two), false),
        (seeded, false),
        (rekeyed, true),
    ] {
        assert_eq!(is_cached(ask(&client.cache(cache.clone()))).await, is_hit);
    }
}

#[tokio::test]
async fn a_model_that_wraps_another_keeps_its_address() {
    let (cache, folder) = (Cache::in_memory(), tempfile::tempdir().unwrap());
    let reply = Wire::Chat.reply(&Turn::text(GOOD));
    for server in &[
        Server::always(reply.clone()).await,
        Server::always(reply).await,
    ] {
        let recorder = Recorder::new(
            connect("vllm", server).model(),
            folder.path().join("run.json"),
        );
        assert!(!is_cached(ask(&Client::from_model(recorder).cache(cache.clone()))).await);
    }
}

#[tokio::test]
async fn types_that_differ_only_in_their_names_share_nothing() {
    #[llm_output]
    struct Spam {
        answer: bool,
    }
    #[llm_output]
    struct Urgent {
        answer: bool,
    }
    let client = cached(&Scripted::texts([
        r#"{"answer": true}"#,
        r#"{"answer": false}"#,
    ]));
    assert!(client.extract::<Spam>(INPUT).await.unwrap().answer);
    assert!(!client.extract::<Urgent>(INPUT).await.unwrap().answer);
}

#[tokio::test]
async fn a_field_that_was_left_out_has_its_default_on_a_hit_too() {
    fn thirty() -> Option<u8> {
        Some(30)
    }
    #[llm_output]
    struct Terms {
        title: String,
        #[serde(default = "thirty")]
        days: Option<u8>,
    }
    let client = cached(&Scripted::texts([r#"{"title": "Lease"}"#]));
    for _ in 0..2 {
        assert_eq!(client.extract::<Terms>(INPUT).await.unwrap().days, Some(30));
    }
}

#[tokio::test]
async fn a_hit_has_the_places_that_its_chunks_found() {
    #[llm_output]
    struct Buyer {
        #[llm(quoted)]
        name: String,
    }
    let client = cached(&Scripted::texts([
        r#"{"items": []}"#,
        r#"{"items": [{"name": "Acme"}]}"#,
    ]));
    let text = format!(
        "{:<60}\n\n{:<60}",
        "Acme was founded long ago.", "The buyer is Acme."
    );
    let call = client
        .extract::<Vec<Buyer>>(text)
        .context("note", "Read on.");
    let call = call.chunked(Chunks::chars(100).overlap(0).concurrency(1));
    let (first, second) = (call.clone().run().await.unwrap(), call.run().await.unwrap());
    assert_eq!(
        (
            second.evidence("[0].name").unwrap().bytes.start,
            &second.quotes
        ),
        (75, &first.quotes)
    );
}

#[tokio::test]
async fn an_answer_that_lost_a_lookup_or_its_votes_is_not_kept() {
    let lookup = || calls(&[("c1", "find_order", r#"{"id": 7}"#)]);
    let client = cached(&script([lookup(), paid(GOOD), lookup(), paid(GOOD)]));
    let call = ask(&client).tool(
        Tool::read_only(async |_: FindOrder, _| Err::<u8, _>(ToolError::new("down"))).cacheable(),
    );
    assert!(!is_cached(call.clone()).await && !is_cached(call).await);

    let call = ask(&cached(&answering()).prices(prices())).votes(3);
    assert_eq!(
        call.clone()
            .max_cost(1.0)
            .run()
            .await
            .unwrap()
            .confidence(""),
        None
    );
    assert_eq!(call.run().await.unwrap().confidence(""), Some(1.0));
}

#[tokio::test]
async fn a_hit_is_checked_again_and_replaced_if_it_fails() {
    let client = cached(&script(
        [GOOD, r#"{"title": "Flood", "priority": 5}"#].map(Reply::text),
    ));
    ask(&client).await.unwrap();
    let broken = ask(&client)
        .check_async(async |_| Err(CheckError::failed("down")))
        .await
        .unwrap_err();
    assert_eq!(broken.kind(), ErrorKind::CheckFailed);

    let urgent = |ticket: &Ticket| {
        if ticket.priority < 5 {
            Err(Violation::new("is urgent"))
        } else {
            Ok(())
        }
    };
    let report = ask(&client).check(urgent).run().await.unwrap().report;
    assert!(!report.is_cached && report.notes[0].contains("does not pass the checks now"));
    let outcome = ask(&client).run().await.unwrap();
    assert_eq!((outcome.value.priority, outcome.report.notes.len()), (5, 0));
}

#[tokio::test]
async fn a_hit_has_its_confidence_and_the_model_that_gave_it() {
    let down = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
    let spare = script([GOOD, GOOD, r#"{"title": "Drip", "priority": 2}"#].map(Reply::text));
    let client = cached(&down).fallback(spare.with_profile(Profile::new("spare", "m")).client());
    let call = ask(&client).retries(0).votes(3);
    let (first, second) = (
        call.clone().run().await.unwrap().report,
        call.run().await.unwrap().report,
    );
    assert_eq!(
        (&second.model, &second.notes, &second.confidence),
        (&first.model, &first.notes, &first.confidence)
    );
    assert_eq!(
        Vec::from_iter(second.confidence.unwrap().iter_plain()),
        [("title", 2.0 / 3.0), ("priority", 1.0)]
    );
}

#[tokio::test]
async fn a_lookups_result_is_still_the_evidence_and_serves_only_its_own_caller() {
    #[llm_output]
    struct Status {
        #[llm(quoted)]
        status: String,
    }
    let turns = || {
        [
            calls(&[("c1", "find_order", r#"{"id": 7}"#)]),
            Reply::text(r#"{"status": "has shipped"}"#),
        ]
    };
    let (client, runs) = (
        cached(&script(turns().into_iter().chain(turns()))),
        Runs::default(),
    );
    let call = client
        .extract::<Status>(INPUT)
        .tool(find_order(&runs).cacheable())
        .require_tool("find_order");
    for (id, total_runs) in [("ada", 1), ("ada", 1), ("bob", 2)] {
        let outcome = call
            .clone()
            .caller(Caller::new(id).scope("north"))
            .run()
            .await
            .unwrap();
        assert_eq!(
            (&*outcome.evidence("status").unwrap().source, runs.get()),
            ("find_order", total_runs)
        );
        assert_eq!(outcome.history.messages().len(), 4);
    }
}

#[tokio::test]
async fn a_call_that_has_a_write_tool_or_a_rule_for_approval_is_never_cached() {
    let model = answering();
    let write = Tool::write(async |_: FindOrder, _| Ok::<_, ToolError>("done"));
    for tool in [write, find_order(&Runs::default()).needs_approval(|_| true)] {
        let call = ask(&cached(&model))
            .caller(customer())
            .tool(tool.cacheable());
        assert!(!is_cached(call.clone()).await && !is_cached(call).await);
    }
}

#[tokio::test]
async fn a_hit_streams_the_repaired_value() {
    let client = cached(&script([Reply::text("```json\n{'value': 'Leak',}\n```")]));
    client.extract::<String>(INPUT).await.unwrap();
    let (mut stream, mut screen) = (client.extract::<String>(INPUT).stream(), String::new());
    while let Some(event) = stream.next().await {
        if let Event::Text { text, .. } = event.unwrap() {
            screen += &text;
        }
    }
    assert_eq!(screen, "Leak");
}

#[tokio::test]
async fn an_evaluation_asks_the_model() {
    let model = answering();
    let client = cached(&model);
    ask(&client).await.unwrap();
    let cases = Cases::<Ticket>::new([Case::new("a", INPUT, json!({"priority": 2}))]).unwrap();
    Eval::new("fresh", cases)
        .run(|_| ask(&client))
        .await
        .unwrap();
    assert_eq!(model.requests().len(), 2);
}

/// A call that takes a second after each reply.
fn slow(client: &Client) -> Extract<Ticket> {
    ask(client).check_async(async |_| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn equal_calls_in_flight_share_a_request_even_if_nothing_is_kept() {
    let model = answering();
    let client = model.client().cache(Cache::in_memory().max_bytes(0));
    let hits = join_all([0; 4].map(|_| is_cached(slow(&client)))).await;
    assert_eq!(
        (hits, model.requests().len()),
        (vec![false, true, true, true], 1)
    );
    assert!(!is_cached(ask(&client)).await);
}

#[tokio::test(start_paused = true)]
async fn the_others_go_on_if_the_first_fails_is_dropped_or_stands_still() {
    let client = cached(&script([BAD, GOOD].map(Reply::text)));
    let results = join_all([0; 2].map(|_| slow(&client).reasks(0).run())).await;
    assert!(results[0].is_err() && results[1].is_ok());

    for is_dropped in [true, false] {
        let client = cached(&answering());
        let mut first = Box::pin(slow(&client).run());
        assert!(futures_util::FutureExt::now_or_never(&mut first).is_none());
        let _kept = (!is_dropped).then_some(first);
        let report = ask(&client).run().await.unwrap().report;
        assert_eq!(
            (report.attempts.len(), report.elapsed.as_secs()),
            (1, if is_dropped { 0 } else { 30 })
        );
    }
}

async fn holds_to_its_bounds(cache: Cache) {
    let model = answering();
    let is_kept = async |cache: &Cache, input: usize| {
        is_cached(
            model
                .client()
                .cache(cache.clone())
                .extract(format!("Leak {input}")),
        )
        .await
    };
    let small = cache.clone().max_bytes(1000);
    for input in 0..20 {
        assert!(!is_kept(&small, input).await);
    }
    let mut newest = 0;
    while is_kept(&small, 19 - newest).await {
        newest += 1;
    }
    assert!(
        (3..10).contains(&newest),
        "{newest} answers fit in 1,000 bytes"
    );

    assert!(is_kept(&cache.clone().expiry(Duration::MAX), 19).await);
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert!(!is_kept(&cache.clone().expiry(Duration::from_millis(10)), 19).await);
    assert!(
        !is_kept(&cache, 18).await,
        "what has expired is removed by the next write"
    );
    cache.clear().await.unwrap();
    assert!(!is_kept(&cache, 18).await);
}

#[tokio::test]
async fn memory_holds_to_its_size_and_its_expiry() {
    holds_to_its_bounds(Cache::in_memory()).await;
}

async fn a_table_holds_to_its_size_and_its_expiry(database: &Database) {
    holds_to_its_bounds(Cache::open(&database.store().await).await.unwrap()).await;
}

async fn processes_share_a_table_and_go_on_without_it(database: &Database) {
    let store = database.store().await;
    let client = answering()
        .client()
        .cache(Cache::open(&store).await.unwrap());
    let another = answering()
        .client()
        .cache(Cache::open(&database.store().await).await.unwrap());
    assert!(!is_cached(ask(&client)).await && is_cached(ask(&another)).await);

    database.sql("UPDATE structout_cache SET entry = '{'").await;
    assert!(ask(&client).run().await.unwrap().report.notes[0].contains("damaged"));
    assert!(is_cached(ask(&another)).await);

    store.close().await;
    let notes = ask(&client).run().await.unwrap().report.notes;
    assert!(
        notes[0].starts_with("the cache could not be read") && notes[1].contains("written"),
        "{notes:?}"
    );
}

on_both_databases!(
    a_table_holds_to_its_size_and_its_expiry,
    processes_share_a_table_and_go_on_without_it
);
