//! Tests of requests that expire, fail, go missing or are cancelled, and of a provider's queue that
//! is full.

use structout_runtime::ErrorKind::{
    BadRequest, Busy, Cancelled, Quota, RateLimited, Timeout, Unavailable,
};
use structout_runtime::{Defaults, Effort};

use super::{Fixture, call_number, error_kinds, error_message, ticket, try_run, valid_ticket};
use crate::support::batch_service::{ScriptedResult, State};
use crate::support::formats::{WIRES, Wire};

#[tokio::test]
async fn the_requests_that_an_expired_batch_did_not_run_are_sent_again() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().expiring = vec![0];
        assert_eq!(error_kinds(&fixture.run(6).await), [None; 6], "{wire:?}");
        assert_eq!(fixture.service().sizes(), [6, 3]);
    }
}

#[tokio::test]
async fn with_no_retries_an_expired_request_is_an_error_until_the_batch_is_retried() {
    for wire in WIRES {
        let mut fixture = Fixture::new(wire, valid_ticket).await;
        fixture.set_defaults(Defaults::new().retries(0));
        fixture.service().expiring = vec![0];

        let results = fixture.run(2).await;
        assert_eq!(error_kinds(&results), [None, Some(Timeout)], "{wire:?}");
        assert!(error_message(&results, 1).contains("expired"));
        assert_eq!(error_kinds(&fixture.run(2).await), [None, Some(Timeout)]);

        fixture.open().await.retry().await.unwrap();
        assert_eq!(error_kinds(&fixture.run(2).await), [None; 2]);
        assert_eq!(fixture.service().sizes(), [2, 1]);
    }
}

#[tokio::test]
async fn a_transient_error_or_a_missing_line_is_retried_and_a_bad_request_is_not() {
    for wire in WIRES {
        let model = |body: &str| match call_number(body) {
            1 => ScriptedResult::Fails(400),
            2 => ScriptedResult::Fails(503),
            3 => ScriptedResult::Missing,
            _ => valid_ticket(body),
        };
        let fixture = Fixture::new(wire, model).await;

        let results = fixture.run(4).await;
        assert_eq!(
            error_kinds(&results),
            [None, Some(BadRequest), Some(Unavailable), Some(Unavailable)],
            "{wire:?}"
        );
        assert!(error_message(&results, 1).contains("scripted fault"));
        assert_eq!(fixture.service().sizes(), [4, 2, 2]);
    }
}

#[tokio::test]
async fn a_rejected_request_for_logprobs_is_sent_once_more_without_them() {
    let fixture = Fixture::non_reasoning(Wire::Chat, |_| ScriptedResult::Fails(400)).await;

    let results = fixture
        .run_with(1, |call| call.reasoning(Effort::Off).with_confidence())
        .await;

    assert_eq!(error_kinds(&results), [Some(BadRequest)]);
    assert_eq!(fixture.service().sizes(), [1, 1]);
}

#[tokio::test]
async fn a_batch_that_fails_as_a_whole_gives_each_call_the_reason() {
    for wire in [Wire::Responses, Wire::Gemini] {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.submit(2).await.unwrap();
        fixture.service().batches[0].state = State::Failed("model_not_found");
        let results = fixture.run(2).await;

        assert_eq!(error_kinds(&results), [Some(BadRequest); 2]);
        assert!(error_message(&results, 0).contains("model_not_found"));
    }
}

#[tokio::test]
async fn cancelling_keeps_what_was_answered_and_sends_nothing_more() {
    for wire in WIRES {
        let mut is_first = true;
        let fixture = Fixture::new(wire, move |body| {
            ticket(
                call_number(body),
                if std::mem::take(&mut is_first) { 9 } else { 2 },
            )
        })
        .await;
        fixture.service().keeps_running = true;

        fixture.submit(4).await.unwrap();
        let status = fixture.open().await.status().await.unwrap();
        assert!(
            status.parts[0].id.is_some() && status.to_string().contains("0 of 4"),
            "{status}"
        );

        for _ in 0..2 {
            fixture.open().await.cancel().await.unwrap();
        }

        // The service ran the first two requests. The first answer was invalid and is not re-asked,
        // and the fifth call, which is new, is not sent.
        let cancelled = Some(Cancelled);
        assert_eq!(
            error_kinds(&fixture.run(5).await),
            [cancelled, None, cancelled, cancelled, cancelled],
            "{wire:?}"
        );
        assert_eq!(fixture.service().sizes(), [4]);

        fixture.service().keeps_running = false;
        fixture.open().await.retry().await.unwrap();
        assert_eq!(error_kinds(&fixture.run(5).await), [None; 5]);
        assert_eq!(fixture.service().sizes(), [4, 4]);
    }
}

#[tokio::test]
async fn a_batch_that_someone_else_cancels_is_not_sent_again() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.submit(2).await.unwrap();
        fixture.service().end(0, State::Cancelled);
        assert_eq!(
            error_kinds(&fixture.run(2).await),
            [None, Some(Cancelled)],
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn another_process_can_watch_and_cancel_a_run_but_not_join_it() {
    let fixture = Fixture::new(Wire::Responses, valid_ticket).await;
    fixture.service().keeps_running = true;
    let other_process = async {
        let other = fixture.open().await;
        loop {
            let status = other.status().await.unwrap();
            if status.parts.first().is_some_and(|part| part.id.is_some()) {
                break;
            }
        }

        let error = fixture.submit(2).await.unwrap_err();
        assert_eq!(error.kind(), Busy);
        assert!(error.to_string().contains("another process"));
        other.cancel().await.unwrap();
    };

    let (results, ()) = tokio::join!(fixture.run(2), other_process);

    assert_eq!(error_kinds(&results), [None, Some(Cancelled)]);
}

#[tokio::test]
async fn requests_wait_for_room_in_a_full_queue_without_using_their_retries() {
    for wire in WIRES {
        let mut fixture = Fixture::new(wire, valid_ticket).await;
        fixture.set_defaults(Defaults::new().retries(0));
        fixture.service().queue_limit = 12;
        let size = if wire == Wire::Anthropic { 10 } else { 30 };

        let batch = fixture.open().await.part_size(size);
        let results = try_run(&batch, &fixture.client, 100).await.unwrap();

        assert_eq!(
            (error_kinds(&results), fixture.service().repeats),
            (vec![None; 100], 0),
            "{wire:?}"
        );

        // The parts have not shrunk to a request or two each.
        assert!(
            fixture.service().batches.len() < 40,
            "{:?}",
            fixture.service().sizes()
        );
    }
}

#[tokio::test]
async fn a_queue_that_is_always_full_ends_the_run_and_loses_no_call() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().queue_limit = 0;

        let error = try_run(&fixture.open().await, &fixture.client, 8)
            .await
            .unwrap_err();
        assert_eq!(error.kind(), RateLimited, "{wire:?}");

        fixture.service().queue_limit = 100;
        assert_eq!(error_kinds(&fixture.run(8).await), [None; 8]);
    }
}

#[tokio::test]
async fn a_retry_can_follow_a_cancel_at_once() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.submit(4).await.unwrap();
        fixture.open().await.cancel().await.unwrap();
        fixture.open().await.retry().await.unwrap();

        assert_eq!(error_kinds(&fixture.run(4).await), [None; 4], "{wire:?}");
        assert_eq!(fixture.service().sizes(), [4, 2], "{wire:?}");
    }
}

#[tokio::test]
async fn running_out_of_credit_stops_the_run_and_fails_no_call() {
    let mut replies = 0;
    let model = move |body: &str| {
        replies += 1;
        if (3..=4).contains(&replies) {
            ScriptedResult::Fails(402)
        } else {
            valid_ticket(body)
        }
    };
    let fixture = Fixture::new(Wire::Responses, model).await;

    assert_eq!(
        try_run(&fixture.open().await, &fixture.client, 4)
            .await
            .unwrap_err()
            .kind(),
        Quota
    );
    assert_eq!(error_kinds(&fixture.run(4).await), [None; 4]);
    assert_eq!(fixture.service().sizes(), [4, 2]);

    // A batch that fails as a whole for lack of credit also gives `Quota`, and its call is sent
    // again by the next run.
    fixture.submit(5).await.unwrap();
    fixture.service().batches[2].state = State::Failed("insufficient_quota");
    assert_eq!(
        (
            fixture.submit(5).await.unwrap_err().kind(),
            fixture.service().batches.len()
        ),
        (Quota, 3)
    );
    assert_eq!(error_kinds(&fixture.run(5).await), [None; 5]);
}

#[tokio::test]
async fn a_rejected_call_can_be_corrected_under_the_same_id() {
    let fixture = Fixture::new(Wire::Chat, |body| {
        if body.contains("typo") {
            ScriptedResult::Fails(400)
        } else {
            valid_ticket(body)
        }
    })
    .await;

    let mistyped = fixture
        .run_with(2, |call| call.model("openai-chat:typo"))
        .await;

    assert_eq!(error_kinds(&mistyped), [Some(BadRequest); 2]);
    assert_eq!(error_kinds(&fixture.run(2).await), [None; 2]);
}

#[tokio::test]
async fn a_last_part_with_one_request_waits_for_room_in_a_full_queue() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    fixture.service().queue_limit = 4;
    let batch = fixture.open().await.part_size(2);

    let results = try_run(&batch, &fixture.client, 7).await.unwrap();

    assert!(results.len() == 7 && results.values().all(Result::is_ok));
}
