//! Tests of the response cache: its keys, what it stores, single-flight, and its bounds.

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
    BAD, Counter, FindOrder, GOOD, INPUT, Ticket, ask, connect, customer, find_order, good_ticket,
};
use crate::support::formats::{Turn, Wire};
use crate::support::script::{script, tool_calls};
use crate::support::server::Server;

/// Returns a model that always gives a valid answer.
fn valid_model() -> Scripted {
    Scripted::from_fn(|_| Ok(paid(GOOD)))
}

fn caching_client(model: &Scripted) -> Client {
    model.client().cache(Cache::in_memory())
}

/// Runs the call, and returns true if its answer came from the cache.
async fn is_cached(call: Extract<Ticket>) -> bool {
    call.run().await.unwrap().report.is_cached
}

#[tokio::test]
async fn a_hit_costs_nothing_and_has_the_history_and_an_audit_record() {
    let (sender, records) = std::sync::mpsc::channel();
    let client = caching_client(&script([
        paid(BAD),
        paid(r#"{"title": "Leak", "priority": "2"}"#),
    ]))
    .prices(prices());
    let client = client.on_audit(move |record| {
        sender
            .send((record.is_cached, record.result.clone()))
            .unwrap()
    });

    let first = ask(&client).run().await.unwrap();
    let second = ask(&client).max_cost(0.0).run().await.unwrap();

    assert_eq!(
        (second.value, &second.history),
        (good_ticket(), &first.history)
    );
    assert_eq!(
        (
            first.report.cost(),
            second.report.cost(),
            second.report.attempts.len()
        ),
        (Some(2.0), Some(0.0), 0)
    );

    let result = Some(json!(good_ticket()));
    assert_eq!(
        records.try_iter().collect::<Vec<_>>(),
        [(false, result.clone()), (true, result)]
    );
}

#[tokio::test]
async fn an_answer_that_was_not_accepted_is_not_cached() {
    let client = caching_client(&script([BAD, GOOD, GOOD].map(Reply::text)));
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
    let client = valid_model().client().cache(cache.clone());

    let history = ask(&client).run().await.unwrap().history;
    let other = valid_model()
        .with_profile(Profile::new("scripted", "other"))
        .client();
    let picture =
        |last: u8| Media::from_bytes([b"\x89PNG\r\n\x1a\n", &[last][..]].concat()).unwrap();
    let others = [
        client.extract("Another leak"),
        ask(&client).instructions("Be terse."),
        ask(&client).context("lease", "Ours."),
        ask(&client).example("A drip", &good_ticket()),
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
        ask(&client).tool(find_order(&Counter::default()).cacheable()),
        ask(&client)
            .tool(find_order(&Counter::default()).cacheable())
            .max_tool_turns(0),
        ask(&client).caller(Caller::new("ada")),
        ask(&client).caller(Caller::new("ada").scope("north")),
        ask(&other.cache(cache)),
    ];

    for (index, call) in others.into_iter().enumerate() {
        assert!(
            !is_cached(call.clone()).await && is_cached(call).await,
            "call {index}"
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
async fn the_base_url_and_the_extra_body_are_in_the_key_and_the_api_key_is_not() {
    let cache = Cache::in_memory();
    let reply = Wire::Chat.reply(&Turn::text(GOOD));
    let one = Server::always(reply.clone()).await;
    let two = Server::always(reply).await;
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
async fn a_wrapped_models_base_url_is_in_the_key() {
    let cache = Cache::in_memory();
    let folder = tempfile::tempdir().unwrap();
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

    let client = caching_client(&Scripted::texts([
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

    let client = caching_client(&Scripted::texts([r#"{"title": "Lease"}"#]));
    for _ in 0..2 {
        assert_eq!(client.extract::<Terms>(INPUT).await.unwrap().days, Some(30));
    }
}

#[tokio::test]
async fn a_hit_has_the_evidence_that_its_chunks_found() {
    #[llm_output]
    struct Buyer {
        #[llm(quoted)]
        name: String,
    }

    let client = caching_client(&Scripted::texts([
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

    let first = call.clone().run().await.unwrap();
    let second = call.run().await.unwrap();
    assert_eq!(
        (
            second.evidence("[0].name").unwrap().bytes.start,
            &second.quotes
        ),
        (75, &first.quotes)
    );
}

#[tokio::test]
async fn an_answer_after_a_failed_tool_call_is_not_cached() {
    let tool_call = || tool_calls(&[("c1", "find_order", r#"{"id": 7}"#)]);
    let client = caching_client(&script([tool_call(), paid(GOOD), tool_call(), paid(GOOD)]));
    let call = ask(&client).tool(
        Tool::read_only(async |_: FindOrder, _| Err::<u8, _>(ToolError::new("down"))).cacheable(),
    );

    assert!(!is_cached(call.clone()).await && !is_cached(call).await);
}

#[tokio::test]
async fn an_answer_whose_votes_ran_out_of_budget_is_not_cached() {
    let call = ask(&caching_client(&valid_model()).prices(prices())).votes(3);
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
    let client = caching_client(&script(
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
    let fallback = script([GOOD, GOOD, r#"{"title": "Drip", "priority": 2}"#].map(Reply::text));
    let client = caching_client(&down).fallback(
        fallback
            .with_profile(Profile::new("fallback", "m"))
            .client(),
    );
    let call = ask(&client).retries(0).votes(3);

    let first = call.clone().run().await.unwrap().report;
    let second = call.run().await.unwrap().report;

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
async fn a_cached_tool_result_is_still_the_evidence_and_serves_only_its_own_caller() {
    #[llm_output]
    struct Status {
        #[llm(quoted)]
        status: String,
    }

    let turns = || {
        [
            tool_calls(&[("c1", "find_order", r#"{"id": 7}"#)]),
            Reply::text(r#"{"status": "has shipped"}"#),
        ]
    };
    let client = caching_client(&script(turns().into_iter().chain(turns())));
    let runs = Counter::default();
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
    let model = valid_model();
    let write = Tool::write(async |_: FindOrder, _| Ok::<_, ToolError>("done"));

    for tool in [
        write,
        find_order(&Counter::default()).needs_approval(|_| true),
    ] {
        let call = ask(&caching_client(&model))
            .caller(customer())
            .tool(tool.cacheable());

        assert!(!is_cached(call.clone()).await && !is_cached(call).await);
    }
}

#[tokio::test]
async fn a_hit_streams_the_repaired_value() {
    let client = caching_client(&script([Reply::text("```json\n{'value': 'Leak',}\n```")]));
    client.extract::<String>(INPUT).await.unwrap();

    let mut stream = client.extract::<String>(INPUT).stream();
    let mut screen = String::new();

    while let Some(event) = stream.next().await {
        if let Event::Text { text, .. } = event.unwrap() {
            screen += &text;
        }
    }

    assert_eq!(screen, "Leak");
}

#[tokio::test]
async fn an_evaluation_bypasses_the_cache() {
    let model = valid_model();
    let client = caching_client(&model);

    ask(&client).await.unwrap();
    let cases = Cases::<Ticket>::new([Case::new("a", INPUT, json!({"priority": 2}))]).unwrap();
    Eval::new("fresh", cases)
        .run(|_| ask(&client))
        .await
        .unwrap();

    assert_eq!(model.requests().len(), 2);
}

/// Returns a call that takes a second after each reply.
fn slow_call(client: &Client) -> Extract<Ticket> {
    ask(client).check_async(async |_| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn equal_calls_in_flight_share_a_request_even_if_nothing_is_stored() {
    let model = valid_model();
    let client = model.client().cache(Cache::in_memory().max_bytes(0));

    let hits = join_all([0; 4].map(|_| is_cached(slow_call(&client)))).await;
    assert_eq!(
        (hits, model.requests().len()),
        (vec![false, true, true, true], 1)
    );
    assert!(!is_cached(ask(&client)).await);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_equal_call_goes_on_if_the_first_fails() {
    let client = caching_client(&script([BAD, GOOD].map(Reply::text)));
    let results = join_all([0; 2].map(|_| slow_call(&client).reasks(0).run())).await;
    assert!(results[0].is_err() && results[1].is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_waiting_equal_call_goes_on_if_the_first_is_dropped_or_no_longer_polled() {
    for is_dropped in [true, false] {
        let client = caching_client(&valid_model());
        let mut first = Box::pin(slow_call(&client).run());
        assert!(futures_util::FutureExt::now_or_never(&mut first).is_none());

        let _kept = (!is_dropped).then_some(first);
        let report = ask(&client).run().await.unwrap().report;
        assert_eq!(
            (report.attempts.len(), report.elapsed.as_secs()),
            (1, if is_dropped { 0 } else { 30 })
        );
    }
}

/// Asserts that the cache evicts its oldest entries when full, expires them, and can be cleared.
async fn assert_size_limit_and_expiry(cache: Cache) {
    let model = valid_model();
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
async fn an_in_memory_cache_keeps_its_size_limit_and_expiry() {
    assert_size_limit_and_expiry(Cache::in_memory()).await;
}

async fn a_database_cache_keeps_its_size_limit_and_expiry(database: &Database) {
    assert_size_limit_and_expiry(Cache::open(&database.store().await).await.unwrap()).await;
}

async fn processes_share_a_database_cache_and_survive_its_failure(database: &Database) {
    let store = database.store().await;
    let client = valid_model()
        .client()
        .cache(Cache::open(&store).await.unwrap());
    let another = valid_model()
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
    a_database_cache_keeps_its_size_limit_and_expiry,
    processes_share_a_database_cache_and_survive_its_failure
);
