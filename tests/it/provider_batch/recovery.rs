//! Tests that lost replies, interruptions and broken downloads neither lose a call nor pay for it
//! twice.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use structout_runtime::ErrorKind::{Auth, BadRequest, Quota, Unavailable};
use tokio::sync::Notify;

use super::{
    Fixture, call_number, calls, error_kinds, intercept, invalid_at_first, try_run, valid_ticket,
};
use crate::support::batch_service::{CreationFault, ScriptedResult, State};
use crate::support::formats::{WIRES, Wire};
use crate::support::server::Response;

/// Adds `count` batches of `size` requests, as another application on the account would.
fn add_foreign_batches(fixture: &Fixture, count: usize, size: usize) {
    for _ in 0..count {
        let requests =
            (0..size).map(|index| (format!("theirs-{index}"), "Fault no. 99.".to_owned()));
        fixture.service().add(Value::Null, requests.collect());
    }
}

#[tokio::test]
async fn a_batch_whose_creation_reply_was_lost_is_found_among_others_of_its_size() {
    for wire in WIRES {
        for fault in [CreationFault::LostReply, CreationFault::ErrorAfterCreation] {
            let fixture = Fixture::new(wire, valid_ticket).await;
            add_foreign_batches(&fixture, 2, 3);
            fixture.service().creation_faults = [fault].into();

            assert_eq!(fixture.submit(3).await.unwrap_err().kind(), Unavailable);

            add_foreign_batches(&fixture, 3, 3);
            assert_eq!(error_kinds(&fixture.run(3).await), [None; 3], "{wire:?}");
            assert_eq!(fixture.service().batches.len(), 6);
        }
    }
}

#[tokio::test]
async fn two_unconfirmed_batches_of_one_size_are_told_apart() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().keeps_running = true;
        fixture.service().creation_faults = [CreationFault::LostReply; 2].into();

        for _ in 0..2 {
            fixture
                .open()
                .await
                .part_size(3)
                .submit(calls(&fixture.client, 6))
                .await
                .unwrap_err();
        }

        fixture.service().keeps_running = false;
        assert_eq!(error_kinds(&fixture.run(6).await), [None; 6], "{wire:?}");
        assert_eq!(fixture.service().sizes(), [3, 3], "{wire:?}");
    }
}

#[tokio::test]
async fn a_batch_that_never_arrived_is_sent_again_only_after_the_grace_period() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        add_foreign_batches(&fixture, 1, 3);
        fixture.service().creation_faults = [CreationFault::LostRequest].into();

        fixture.submit(3).await.unwrap_err();

        let batch = fixture.open().await.grace(Duration::from_secs(3600));
        let status = batch.submit(calls(&fixture.client, 3)).await.unwrap();
        assert_eq!(
            (
                status.running,
                &status.parts[0].id,
                fixture.service().batches.len()
            ),
            (3, &None, 1)
        );
        assert_eq!(error_kinds(&fixture.run(3).await), [None; 3], "{wire:?}");
        assert_eq!(fixture.service().sizes(), [3, 3], "{wire:?}");
    }
}

#[tokio::test]
async fn cancelling_finds_an_unconfirmed_batch_and_spares_another_applications_batch() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().keeps_running = true;
        add_foreign_batches(&fixture, 1, 2);
        fixture.service().creation_faults = [CreationFault::LostReply].into();

        fixture.submit(2).await.unwrap_err();
        fixture.open().await.cancel().await.unwrap();

        // Anthropic keeps no labels, so an unconfirmed batch cannot be identified while it runs.
        let own_state = if wire == Wire::Anthropic {
            State::Running
        } else {
            State::Cancelled
        };
        let states: Vec<_> = fixture
            .service()
            .batches
            .iter()
            .map(|batch| batch.state)
            .collect();

        assert_eq!(states, [State::Running, own_state]);
    }
}

#[tokio::test]
async fn a_refused_batch_stops_the_run_at_once_and_is_sent_by_the_next_run() {
    for wire in WIRES {
        for (status, kind) in [(401, Auth), (402, Quota)] {
            let fixture = Fixture::new(wire, valid_ticket).await;
            fixture.service().creation_faults = [CreationFault::Refused(status)].into();
            let batch = fixture.open().await.part_size(1).grace(Duration::MAX);

            assert_eq!(
                try_run(&batch, &fixture.client, 3)
                    .await
                    .unwrap_err()
                    .kind(),
                kind
            );
            assert_eq!(
                (
                    batch.status().await.unwrap().waiting,
                    fixture.service().batches.len()
                ),
                (3, 0)
            );
            assert_eq!(
                error_kinds(&try_run(&batch, &fixture.client, 3).await.unwrap()),
                [None; 3]
            );
        }
    }
}

#[tokio::test]
async fn a_run_may_be_dropped_at_any_exchange_and_any_reply_may_be_lost() {
    for wire in WIRES {
        // Each exchange has two cases: in one its reply is lost, and in the other the run is
        // dropped while it waits for that reply.
        for case in 0.. {
            let target = case / 2;
            let is_reply_lost = case % 2 == 0;
            let mut fixture = Fixture::new(wire, invalid_at_first(|number| number == 1)).await;
            let count = AtomicUsize::new(0);
            let reached = Arc::new(Notify::new());
            let notify = reached.clone();
            intercept(&mut fixture, move |_, response| {
                match count.fetch_add(1, SeqCst) {
                    exchange if exchange == target && is_reply_lost => Response::dropped(),
                    exchange if exchange == target => {
                        notify.notify_one();
                        Response::silent()
                    }
                    _ => response,
                }
            })
            .await;
            let batch = fixture.open().await.part_size(2);
            let run = || try_run(&batch, &fixture.client, 4);

            let results = tokio::select! {
                results = run() => results,
                () = reached.notified() => run().await,
            };

            assert_eq!(error_kinds(&results.unwrap()), [None; 4], "{wire:?} {case}");
            assert_eq!(fixture.service().sizes(), [2, 2, 1], "{wire:?} {case}");

            if fixture.server.count() <= target {
                break;
            }
        }
    }
}

#[tokio::test]
async fn results_that_are_truncated_or_a_web_page_are_fetched_again() {
    // Each function gets the first of four result lines. The downloads are that line alone, that
    // line and part of another, a dropped connection, a web page, and an empty body.
    let corruptions: [fn(&str) -> Response; 5] = [
        |first| Response::new(200, "text/plain", format!("{first}\n")),
        |first| Response::new(200, "text/plain", format!("{first}\n{first:.30}")),
        |first| Response::new(200, "text/plain", format!("{first}\n")).then_cut(),
        |_| Response::new(200, "text/html", "<html>\n<p>\nSign in\n</p>\n</html>\n"),
        |_| Response::new(200, "text/plain", ""),
    ];

    for corrupt in corruptions {
        let mut fixture = Fixture::new(Wire::Anthropic, valid_ticket).await;
        fixture.submit(4).await.unwrap();
        fixture.service().end(0, State::Complete);
        let corrupted = Mutex::new(Some(corrupt(&fixture.service().batches[0].results[0][0])));
        intercept(&mut fixture, move |request, response| {
            if request.path.ends_with("results") {
                // Only the first download is corrupted.
                corrupted.lock().unwrap().take().unwrap_or(response)
            } else {
                response
            }
        })
        .await;

        assert_eq!(fixture.submit(4).await.unwrap_err().kind(), Unavailable);
        assert_eq!(error_kinds(&fixture.run(4).await), [None; 4]);
        assert_eq!(fixture.service().sizes(), [4]);
    }
}

#[tokio::test]
async fn an_answer_that_never_arrives_is_an_error_and_is_sent_again_only_by_retry() {
    let fixture = Fixture::new(Wire::Chat, |body| {
        if call_number(body) == 3 {
            ScriptedResult::Fails(400)
        } else {
            valid_ticket(body)
        }
    })
    .await;

    fixture.submit(4).await.unwrap();
    fixture.service().end(0, State::Complete);

    // The third call's result, whose custom id has number 3 and turn 0, becomes unreadable.
    fixture.service().batches[0].results[0]
        .iter_mut()
        .find(|line| line.contains("-3-0-"))
        .unwrap()
        .truncate(9);

    let results = fixture.run(4).await;

    assert_eq!(
        error_kinds(&results),
        [None, None, Some(Unavailable), Some(BadRequest)]
    );
    assert_eq!(fixture.service().sizes(), [4]);

    fixture.open().await.retry().await.unwrap();
    assert_eq!(
        error_kinds(&fixture.run(4).await),
        [None, None, None, Some(BadRequest)]
    );
}

#[tokio::test]
async fn a_duplicate_result_line_counts_once() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    fixture.submit(3).await.unwrap();
    fixture.service().end(0, State::Complete);
    fixture.service().batches[0].results[0].extend_from_within(..1);

    assert_eq!(error_kinds(&fixture.run(3).await), [None; 3]);
    assert_eq!(fixture.service().sizes(), [3]);
}

#[tokio::test]
async fn creations_that_keep_failing_end_the_run() {
    let fixture = Fixture::new(Wire::Responses, valid_ticket).await;

    // A run gives up after more than ten failures in a row.
    fixture.service().creation_faults = [CreationFault::Refused(500); 11].into();

    let batch = fixture.open().await.grace(Duration::from_millis(5));
    assert_eq!(
        try_run(&batch, &fixture.client, 2)
            .await
            .unwrap_err()
            .kind(),
        Unavailable
    );
    assert_eq!(error_kinds(&fixture.run(2).await), [None; 2]);
    assert_eq!(fixture.service().sizes(), [2]);
}

#[tokio::test]
async fn a_request_rate_limit_does_not_shrink_the_parts() {
    for wire in [Wire::Responses, Wire::Anthropic] {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().creation_faults = [CreationFault::Refused(429); 7].into();
        assert_eq!(error_kinds(&fixture.run(20).await), [None; 20]);
        assert_eq!(fixture.service().sizes(), [20]);
    }
}
