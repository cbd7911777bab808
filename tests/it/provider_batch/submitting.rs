//! Tests of how calls are submitted, split into parts, and matched to their results by id.

use futures_util::{StreamExt, stream};

use super::{
    Fixture, call, calls, collect_results, error_kinds, every_third_invalid_at_first, try_run,
    valid_ticket,
};
use crate::support::formats::{WIRES, Wire};

#[tokio::test]
async fn one_process_submits_and_another_collects_and_a_third_reads_it_all_again() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, every_third_invalid_at_first).await;
        fixture.service().keeps_running = true;

        let status = fixture.submit(6).await.unwrap();
        assert_eq!(
            (status.running, status.parts.len(), status.is_done()),
            (6, 1, false)
        );
        assert_eq!(fixture.submit(6).await.unwrap().running, 6);

        fixture.service().keeps_running = false;
        let first_round = collect_results(fixture.open().await.collect(calls(&fixture.client, 6)))
            .await
            .unwrap();

        // Calls 0 and 3 are still being re-asked.
        assert_eq!(
            first_round.keys().copied().collect::<Vec<_>>(),
            [1, 2, 4, 5]
        );

        let status = fixture.submit(6).await.unwrap();
        assert_eq!((status.accepted, status.is_done()), (6, true));

        let requests = fixture.server.count();
        assert_eq!(error_kinds(&fixture.run(6).await), [None; 6]);
        assert_eq!(
            (fixture.server.count(), fixture.service().sizes()),
            (requests, vec![6, 2])
        );
    }
}

#[tokio::test]
async fn calls_are_matched_by_id_in_any_order_and_more_can_be_added() {
    let fixture = Fixture::new(Wire::Anthropic, valid_ticket).await;
    fixture.submit(3).await.unwrap();

    let backwards = || stream::iter((1..5).rev()).map(|id| (id, call(&fixture.client, id)));
    assert_eq!(
        error_kinds(
            &collect_results(fixture.open().await.run(backwards))
                .await
                .unwrap()
        ),
        [None; 4]
    );
    assert_eq!(fixture.service().sizes(), [3, 2]);
}

#[tokio::test]
async fn any_text_can_be_an_id() {
    let fixture = Fixture::new(Wire::Anthropic, valid_ticket).await;
    let ids = [
        "",
        "1",
        "01",
        "a\0b",
        "'; DROP TABLE calls; --",
        "\"\\",
        "😀",
        &"long".repeat(1000),
    ]
    .map(str::to_owned);
    let calls = || {
        stream::iter(ids.iter().enumerate()).map(|(index, id)| (id, call(&fixture.client, index)))
    };

    let results: Vec<_> = fixture
        .open()
        .await
        .run(calls)
        .map(Result::unwrap)
        .collect()
        .await;
    let titles: Vec<_> = results
        .into_iter()
        .map(|(id, result)| (id, result.unwrap().value.title))
        .collect();

    assert_eq!(
        titles,
        ids.iter()
            .zip(0..)
            .map(|(id, index)| (id, index.to_string()))
            .collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn work_is_split_at_the_part_size() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        let batch = fixture.open().await.part_size(4);
        let results = try_run(&batch, &fixture.client, 10).await.unwrap();

        assert_eq!(error_kinds(&results), [None; 10]);
        assert_eq!(fixture.service().sizes(), [4, 4, 2]);
    }
}

#[tokio::test]
async fn a_run_can_be_spawned_as_a_task() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    let batch = fixture.open().await;
    let client = fixture.client.clone();

    let task = tokio::spawn(async move {
        batch.submit(calls(&client, 2)).await.unwrap();
        batch.run(|| calls(&client, 2)).count().await
    });

    assert_eq!(task.await.unwrap(), 2);
}
