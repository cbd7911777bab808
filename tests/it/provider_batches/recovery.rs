//! Lost replies, interruptions and broken downloads neither lose a call nor pay for it twice.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use structout_runtime::ErrorKind::{Auth, BadRequest, Quota, Storage, Unavailable};
use structout_runtime::ProviderBatch;
use tokio::sync::Notify;

use super::{Site, calls, gather, is_reask, kinds, number, open, right, ticket};
use crate::support::batch_service::{BatchService, Fate, Mishap, State};
use crate::support::desk::{KEY, connect};
use crate::support::formats::{WIRES, Wire};
use crate::support::server::{Received, Response, Server};

/// Puts `meddle` between the site's client and its service. It gets the request, and the service's own response.
async fn intercept(
    site: &mut Site,
    meddle: impl Fn(&Received, Response) -> Response + Send + Sync + 'static,
) {
    let service: Arc<Mutex<BatchService>> = site.service.clone();
    site.server =
        Server::from_fn(move |request| meddle(request, service.lock().unwrap().respond(request)))
            .await;
    site.client = connect(&site.client.model().profile().provider, &site.server);
}

fn add_strangers(site: &Site, count: usize, size: usize) {
    for _ in 0..count {
        let requests = (0..size).map(|at| (format!("theirs-{at}"), "Fault no. 99.".to_owned()));
        site.service().add(Value::Null, requests.collect());
    }
}

#[tokio::test]
async fn a_batch_whose_reply_was_lost_is_found_among_others_of_its_size() {
    for wire in WIRES {
        for mishap in [Mishap::LostReply, Mishap::FalseError] {
            let site = Site::new(wire, right).await;
            add_strangers(&site, 2, 3);
            site.service().mishaps = [mishap].into();
            assert_eq!(site.submit(3).await.unwrap_err().kind(), Unavailable);
            add_strangers(&site, 3, 3);
            assert_eq!(kinds(&site.run(3).await), [None; 3], "{wire:?}");
            assert_eq!(site.service().batches.len(), 6);
        }
    }
}

#[tokio::test]
async fn two_lost_batches_of_one_size_are_told_apart() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.service().is_held = true;
        site.service().mishaps = [Mishap::LostReply; 2].into();
        for _ in 0..2 {
            site.open()
                .await
                .part_size(3)
                .submit(calls(&site.client, 6))
                .await
                .unwrap_err();
        }
        site.service().is_held = false;
        assert_eq!(
            (kinds(&site.run(6).await), site.service().sizes()),
            (vec![None; 6], vec![3, 3]),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn a_batch_that_never_arrived_is_sent_again_only_after_the_grace() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        add_strangers(&site, 1, 3);
        site.service().mishaps = [Mishap::LostRequest].into();
        site.submit(3).await.unwrap_err();
        let patient = site.open().await.grace(Duration::from_secs(3600));
        let status = patient.submit(calls(&site.client, 3)).await.unwrap();
        assert_eq!(
            (
                status.running,
                &status.parts[0].id,
                site.service().batches.len()
            ),
            (3, &None, 1)
        );
        assert_eq!(
            (kinds(&site.run(3).await), site.service().sizes()),
            (vec![None; 3], vec![3, 3]),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn cancelling_finds_a_lost_batch_and_leaves_a_strangers_alone() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.service().is_held = true;
        add_strangers(&site, 1, 2);
        site.service().mishaps = [Mishap::LostReply].into();
        site.submit(2).await.unwrap_err();
        site.open().await.cancel().await.unwrap();
        let ours = if wire == Wire::Anthropic {
            State::Running
        } else {
            State::Cancelled
        };
        let states: Vec<_> = site
            .service()
            .batches
            .iter()
            .map(|batch| batch.state)
            .collect();
        assert_eq!(states, [State::Running, ours]);
    }
}

#[tokio::test]
async fn a_refused_batch_stops_the_run_at_once_and_goes_out_later() {
    for wire in WIRES {
        for (status, kind) in [(401, Auth), (402, Quota)] {
            let site = Site::new(wire, right).await;
            site.service().mishaps = [Mishap::Refused(status)].into();
            let batch = site.open().await.part_size(1).grace(Duration::MAX);
            assert_eq!(
                gather(batch.run(|| calls(&site.client, 3)))
                    .await
                    .unwrap_err()
                    .kind(),
                kind
            );
            assert_eq!(
                (
                    batch.status().await.unwrap().waiting,
                    site.service().batches.len()
                ),
                (3, 0)
            );
            assert_eq!(
                kinds(&gather(batch.run(|| calls(&site.client, 3))).await.unwrap()),
                [None; 3]
            );
        }
    }
}

#[tokio::test]
async fn a_run_may_be_dropped_at_any_exchange_and_any_reply_may_be_lost() {
    for wire in WIRES {
        for at in 0.. {
            let model = |body: &str| {
                ticket(
                    number(body),
                    if number(body) == 1 && !is_reask(body) {
                        9
                    } else {
                        2
                    },
                )
            };
            let mut site = Site::new(wire, model).await;
            let (count, reached) = (AtomicUsize::new(0), Arc::new(Notify::new()));
            let notify = reached.clone();
            intercept(&mut site, move |_, response| {
                match count.fetch_add(1, SeqCst) {
                    exchange if exchange == at / 2 && at % 2 == 0 => Response::dropped(),
                    exchange if exchange == at / 2 => {
                        notify.notify_one();
                        Response::silent()
                    }
                    _ => response,
                }
            })
            .await;
            let batch = site.open().await.part_size(2);
            let results = tokio::select! {
                results = gather(batch.run(|| calls(&site.client, 4))) => results,
                () = reached.notified() => gather(batch.run(|| calls(&site.client, 4))).await,
            };
            assert_eq!(
                (kinds(&results.unwrap()), site.service().sizes()),
                (vec![None; 4], vec![2, 2, 1]),
                "{wire:?} {at}"
            );
            if site.server.count() <= at / 2 {
                break;
            }
        }
    }
}

#[tokio::test]
async fn results_that_come_cut_short_or_as_a_web_page_are_fetched_again() {
    let spoilers: [fn(&str) -> Response; 5] = [
        |first| Response::new(200, "text/plain", format!("{first}\n")),
        |first| Response::new(200, "text/plain", format!("{first}\n{first:.30}")),
        |first| Response::new(200, "text/plain", format!("{first}\n")).then_cut(),
        |_| Response::new(200, "text/html", "<html>\n<p>\nSign in\n</p>\n</html>\n"),
        |_| Response::new(200, "text/plain", ""),
    ];
    for spoil in spoilers {
        let mut site = Site::new(Wire::Anthropic, right).await;
        site.submit(4).await.unwrap();
        site.service().end(0, State::Complete);
        let spoilt = Mutex::new(Some(spoil(&site.service().batches[0].results[0][0])));
        intercept(&mut site, move |request, response| {
            spoilt
                .lock()
                .unwrap()
                .take_if(|_| request.path.ends_with("results"))
                .unwrap_or(response)
        })
        .await;
        assert_eq!(site.submit(4).await.unwrap_err().kind(), Unavailable);
        assert_eq!(
            (kinds(&site.run(4).await), site.service().sizes()),
            (vec![None; 4], vec![4])
        );
    }
}

#[tokio::test]
async fn an_answer_that_never_comes_is_reported_and_not_paid_for_again_unasked() {
    let site = Site::new(Wire::Chat, |body| {
        if number(body) == 3 {
            Fate::Fails(400)
        } else {
            right(body)
        }
    })
    .await;
    site.submit(4).await.unwrap();
    site.service().end(0, State::Complete);
    site.service().batches[0].results[0]
        .iter_mut()
        .find(|line| line.contains("-3-0-"))
        .unwrap()
        .truncate(9);
    let results = site.run(4).await;
    assert_eq!(
        (kinds(&results), site.service().sizes()),
        (
            vec![None, None, Some(Unavailable), Some(BadRequest)],
            vec![4]
        )
    );
    site.open().await.retry().await.unwrap();
    assert_eq!(
        kinds(&site.run(4).await),
        [None, None, None, Some(BadRequest)]
    );
}

#[tokio::test]
async fn a_repeated_line_is_taken_once() {
    let site = Site::new(Wire::Chat, right).await;
    site.submit(3).await.unwrap();
    site.service().end(0, State::Complete);
    site.service().batches[0].results[0].extend_from_within(..1);
    assert_eq!(
        (kinds(&site.run(3).await), site.service().sizes()),
        (vec![None; 3], vec![3])
    );
}

#[tokio::test]
async fn creations_that_keep_failing_end_the_run() {
    let site = Site::new(Wire::Responses, right).await;
    site.service().mishaps = [Mishap::Refused(500); 11].into();
    let batch = site.open().await.grace(Duration::from_millis(5));
    assert_eq!(
        gather(batch.run(|| calls(&site.client, 2)))
            .await
            .unwrap_err()
            .kind(),
        Unavailable
    );
    assert_eq!(
        (kinds(&site.run(2).await), site.service().sizes()),
        (vec![None; 2], vec![2])
    );
}

#[tokio::test]
async fn a_limit_on_the_rate_of_requests_leaves_the_parts_whole() {
    for wire in [Wire::Responses, Wire::Anthropic] {
        let site = Site::new(wire, right).await;
        site.service().mishaps = [Mishap::Refused(429); 7].into();
        assert_eq!(
            (kinds(&site.run(20).await), site.service().sizes()),
            (vec![None; 20], vec![20])
        );
    }
}

#[tokio::test]
async fn a_batch_that_the_provider_does_not_know_waits_for_a_decision() {
    let site = Site::new(Wire::Responses, right).await;
    site.submit(2).await.unwrap();
    let other_account = Site::new(Wire::Responses, right).await;
    let batch = open(&other_account.client, &site.folder).await;
    let run = async || gather(batch.run(|| calls(&other_account.client, 2))).await;
    assert!(
        run()
            .await
            .unwrap_err()
            .to_string()
            .contains("check the key")
    );
    assert_eq!(other_account.service().batches.len(), 0);
    batch.cancel().await.unwrap();
    assert_eq!(
        batch.status().await.unwrap().parts[0].state.as_deref(),
        Some("not found")
    );
    batch.retry().await.unwrap();
    assert_eq!(kinds(&run().await.unwrap()), [None; 2]);
}

#[tokio::test]
async fn no_error_and_no_file_repeats_the_key() {
    for wire in WIRES {
        let mut site = Site::new(wire, right).await;
        let said = serde_json::json!({"error": {"message": format!("{KEY} is wrong")}});
        intercept(&mut site, move |_, _| Response::json(401, &said)).await;
        let error = site.submit(1).await.unwrap_err().to_string();
        assert!(error.contains("[key] is wrong"), "{error}");
        for file in std::fs::read_dir(site.folder.path().join("batch")).unwrap() {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap())
                    .contains(KEY)
            );
        }
    }
}

#[tokio::test]
async fn a_newer_releases_folder_is_refused_by_name() {
    let site = Site::new(Wire::Chat, right).await;
    site.submit(1).await.unwrap();
    let folder = site.folder.path().join("batch");
    let database = sqlx::SqlitePool::connect(folder.join("state.db").to_str().unwrap())
        .await
        .unwrap();
    sqlx::query("UPDATE structout_migrations SET version = 99")
        .execute(&database)
        .await
        .unwrap();
    let error = ProviderBatch::open(&site.client, folder).await.unwrap_err();
    assert!(
        error.kind() == Storage && error.to_string().contains("version 99"),
        "{error}"
    );
}
