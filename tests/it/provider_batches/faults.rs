//! Requests that expire, fail, go missing or are cancelled, and a queue that is full.

use structout_runtime::ErrorKind::{
    BadRequest, Cancelled, Quota, RateLimited, Timeout, Unavailable,
};
use structout_runtime::{Defaults, Effort};

use super::{Site, calls, calls_with, gather, kinds, number, right, ticket};
use crate::support::batch_service::{Fate, State};
use crate::support::formats::{WIRES, Wire};

#[tokio::test]
async fn what_an_expired_batch_did_not_run_is_sent_again() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.service().expiring = vec![0];
        assert_eq!(kinds(&site.run(6).await), [None; 6], "{wire:?}");
        assert_eq!(site.service().sizes(), [6, 3]);
    }
}

#[tokio::test]
async fn with_no_retries_it_is_reported_and_can_be_retried() {
    for wire in WIRES {
        let mut site = Site::new(wire, right).await;
        site.client = site.client.clone().defaults(Defaults::new().retries(0));
        site.service().expiring = vec![0];
        let results = site.run(2).await;
        assert_eq!(kinds(&results), [None, Some(Timeout)], "{wire:?}");
        assert!(
            results[&1]
                .as_ref()
                .unwrap_err()
                .to_string()
                .contains("expired")
        );
        assert_eq!(kinds(&site.run(2).await), [None, Some(Timeout)]);
        site.open().await.retry().await.unwrap();
        assert_eq!(
            (kinds(&site.run(2).await), site.service().sizes()),
            (vec![None; 2], vec![2, 1])
        );
    }
}

#[tokio::test]
async fn a_passing_fault_or_a_missing_line_is_retried_and_a_bad_request_is_not() {
    for wire in WIRES {
        let model = |body: &str| match number(body) {
            1 => Fate::Fails(400),
            2 => Fate::Fails(503),
            3 => Fate::Missing,
            _ => right(body),
        };
        let site = Site::new(wire, model).await;
        let results = site.run(4).await;
        assert_eq!(
            kinds(&results),
            [None, Some(BadRequest), Some(Unavailable), Some(Unavailable)],
            "{wire:?}"
        );
        assert!(
            results[&1]
                .as_ref()
                .unwrap_err()
                .to_string()
                .contains("scripted fault")
        );
        assert_eq!(site.service().sizes(), [4, 2, 2]);
    }
}

#[tokio::test]
async fn a_request_that_is_turned_down_loses_its_probabilities_once() {
    let site = Site::plain(Wire::Chat, |_| Fate::Fails(400)).await;
    let calls = || {
        calls_with(&site.client, 1, |call| {
            call.reasoning(Effort::Off).with_confidence()
        })
    };
    assert_eq!(
        kinds(&gather(site.open().await.run(calls)).await.unwrap()),
        [Some(BadRequest)]
    );
    assert_eq!(site.service().sizes(), [1, 1]);
}

#[tokio::test]
async fn a_batch_that_fails_as_a_whole_gives_each_call_the_reason() {
    for wire in [Wire::Responses, Wire::Gemini] {
        let site = Site::new(wire, right).await;
        site.submit(2).await.unwrap();
        site.service().batches[0].state = State::Failed("model_not_found");
        let results = site.run(2).await;
        assert_eq!(kinds(&results), [Some(BadRequest); 2]);
        assert!(
            results[&0]
                .as_ref()
                .unwrap_err()
                .to_string()
                .contains("model_not_found")
        );
    }
}

#[tokio::test]
async fn cancelling_keeps_what_was_answered_and_sends_nothing_more() {
    for wire in WIRES {
        let mut is_first = true;
        let site = Site::new(wire, move |body| {
            ticket(
                number(body),
                if std::mem::take(&mut is_first) { 9 } else { 2 },
            )
        })
        .await;
        site.service().is_held = true;
        site.submit(4).await.unwrap();
        let status = site.open().await.status().await.unwrap();
        assert!(
            status.parts[0].id.is_some() && status.to_string().contains("0 of 4"),
            "{status}"
        );
        for _ in 0..2 {
            site.open().await.cancel().await.unwrap();
        }
        let stopped = Some(Cancelled);
        assert_eq!(
            kinds(&site.run(5).await),
            [stopped, None, stopped, stopped, stopped],
            "{wire:?}"
        );
        assert_eq!(site.service().sizes(), [4]);
        site.service().is_held = false;
        site.open().await.retry().await.unwrap();
        assert_eq!(
            (kinds(&site.run(5).await), site.service().sizes()),
            (vec![None; 5], vec![4, 4])
        );
    }
}

#[tokio::test]
async fn a_batch_that_someone_else_cancels_is_not_sent_again() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.submit(2).await.unwrap();
        site.service().end(0, State::Cancelled);
        assert_eq!(
            kinds(&site.run(2).await),
            [None, Some(Cancelled)],
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn another_process_can_watch_and_cancel_a_run_but_not_join_it() {
    let site = Site::new(Wire::Responses, right).await;
    site.service().is_held = true;
    let meanwhile = async {
        let other = site.open().await;
        while other
            .status()
            .await
            .unwrap()
            .parts
            .first()
            .is_none_or(|part| part.id.is_none())
        {}
        let error = site.submit(2).await.unwrap_err();
        assert_eq!(error.kind(), structout_runtime::ErrorKind::Busy);
        assert!(error.to_string().contains("another process"));
        other.cancel().await.unwrap();
    };
    let (results, ()) = tokio::join!(site.run(2), meanwhile);
    assert_eq!(kinds(&results), [None, Some(Cancelled)]);
}

#[tokio::test]
async fn a_full_queue_is_fed_as_it_has_room_and_costs_no_call_a_retry() {
    for wire in WIRES {
        let mut site = Site::new(wire, right).await;
        site.client = site.client.clone().defaults(Defaults::new().retries(0));
        site.service().queue_limit = 12;
        let size = if wire == Wire::Anthropic { 10 } else { 30 };
        let results = gather(
            site.open()
                .await
                .part_size(size)
                .run(|| calls(&site.client, 100)),
        )
        .await
        .unwrap();
        assert_eq!(
            (kinds(&results), site.service().repeats),
            (vec![None; 100], 0),
            "{wire:?}"
        );
        assert!(
            site.service().batches.len() < 40,
            "{:?}",
            site.service().sizes()
        );
    }
}

#[tokio::test]
async fn a_queue_that_takes_nothing_ends_the_run_and_loses_nothing() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.service().queue_limit = 0;
        let error = gather(site.open().await.run(|| calls(&site.client, 8)))
            .await
            .unwrap_err();
        assert_eq!(error.kind(), RateLimited, "{wire:?}");
        site.service().queue_limit = 100;
        assert_eq!(kinds(&site.run(8).await), [None; 8]);
    }
}

#[tokio::test]
async fn a_retry_can_follow_a_cancel_at_once() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.submit(4).await.unwrap();
        site.open().await.cancel().await.unwrap();
        site.open().await.retry().await.unwrap();
        assert_eq!(
            (kinds(&site.run(4).await), site.service().sizes()),
            (vec![None; 4], vec![4, 2]),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn running_out_of_credit_stops_the_run_and_fails_no_call() {
    let mut replies = 0;
    let model = move |body: &str| {
        replies += 1;
        if (3..=4).contains(&replies) {
            Fate::Fails(402)
        } else {
            right(body)
        }
    };
    let site = Site::new(Wire::Responses, model).await;
    assert_eq!(
        gather(site.open().await.run(|| calls(&site.client, 4)))
            .await
            .unwrap_err()
            .kind(),
        Quota
    );
    assert_eq!(
        (kinds(&site.run(4).await), site.service().sizes()),
        (vec![None; 4], vec![4, 2])
    );

    site.submit(5).await.unwrap();
    site.service().batches[2].state = State::Failed("insufficient_quota");
    assert_eq!(
        (
            site.submit(5).await.unwrap_err().kind(),
            site.service().batches.len()
        ),
        (Quota, 3)
    );
    assert_eq!(kinds(&site.run(5).await), [None; 5]);
}

#[tokio::test]
async fn a_call_that_was_turned_down_can_be_mended_under_its_id() {
    let site = Site::new(Wire::Chat, |body| {
        if body.contains("typo") {
            Fate::Fails(400)
        } else {
            right(body)
        }
    })
    .await;
    let mistyped = || calls_with(&site.client, 2, |call| call.model("openai-chat:typo"));
    assert_eq!(
        kinds(&gather(site.open().await.run(mistyped)).await.unwrap()),
        [Some(BadRequest); 2]
    );
    assert_eq!(kinds(&site.run(2).await), [None; 2]);
}
