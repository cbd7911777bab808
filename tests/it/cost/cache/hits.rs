//! Tests of what a cache hit gives the caller.

use serde_json::json;
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::stream::Event;
use structout_runtime::testing::Scripted;
use structout_runtime::{Caller, CheckError, Chunks, ErrorKind, Violation, llm_output};

use super::caching_client;
use crate::cost::{paid_reply, prices};
use crate::support::script::{script, tool_calls};
use crate::support::tickets::{
    Counter, INPUT, INVALID_REPLY, Ticket, VALID_REPLY, ask, find_order, good_ticket,
};

#[tokio::test]
async fn a_hit_costs_nothing_and_has_the_history_and_an_audit_record() {
    let (sender, records) = std::sync::mpsc::channel();

    // The first call needs a re-ask, and its second answer needs a repair.
    let model = script([
        paid_reply(INVALID_REPLY),
        paid_reply(r#"{"title": "Leak", "priority": "2"}"#),
    ]);
    let client = caching_client(&model).prices(prices());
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

    // The second `Acme` starts at byte 75. A search of the whole text would find the first.
    assert_eq!(
        (
            second.evidence("[0].name").unwrap().bytes.start,
            &second.quotes
        ),
        (75, &first.quotes)
    );
}

#[tokio::test]
async fn a_hit_is_checked_again_and_replaced_if_it_fails() {
    let client = caching_client(&script(
        [VALID_REPLY, r#"{"title": "Flood", "priority": 5}"#].map(Reply::text),
    ));

    ask(&client).await.unwrap();
    let broken = ask(&client)
        .check_async(async |_| Err(CheckError::failed("down")))
        .await
        .unwrap_err();

    assert_eq!(broken.kind(), ErrorKind::CheckFailed);

    let must_be_urgent = |ticket: &Ticket| {
        if ticket.priority < 5 {
            Err(Violation::new("is urgent"))
        } else {
            Ok(())
        }
    };

    let report = ask(&client)
        .check(must_be_urgent)
        .run()
        .await
        .unwrap()
        .report;

    assert!(!report.is_cached && report.notes[0].contains("does not pass the checks now"));

    let outcome = ask(&client).run().await.unwrap();
    assert_eq!((outcome.value.priority, outcome.report.notes.len()), (5, 0));
}

#[tokio::test]
async fn a_hit_has_its_confidence_and_the_model_that_gave_it() {
    let down = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
    let fallback = script(
        [
            VALID_REPLY,
            VALID_REPLY,
            r#"{"title": "Drip", "priority": 2}"#,
        ]
        .map(Reply::text),
    );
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

    // Each row is a caller, and how often the tool has run after that call.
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
async fn a_hit_streams_the_repaired_value() {
    let client = caching_client(&script([Reply::text("```json\n{'value': 'Leak',}\n```")]));
    client.extract::<String>(INPUT).await.unwrap();

    let mut stream = client.extract::<String>(INPUT).stream();
    let mut streamed = String::new();

    while let Some(event) = stream.next().await {
        if let Event::Text { text, .. } = event.unwrap() {
            streamed += &text;
        }
    }

    assert_eq!(streamed, "Leak");
}
