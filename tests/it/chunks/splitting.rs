//! Tests of how an input is split into chunks, and of how many chunks run at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use structout_runtime::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};
use structout_runtime::{Chunks, Client};

use super::{Payment, PaymentLog, input, payments_call, perfect_reader, perfect_reply};

#[tokio::test]
async fn chunks_cover_the_input_and_keep_to_their_size() {
    let log = PaymentLog::prose(20_000);
    let model = perfect_reader();
    let call = payments_call(&model, &log, 500);

    let report = call.run().await.unwrap().report;

    let mut covered = 0;
    for (attempt, request) in report.attempts.iter().zip(model.requests()) {
        let chunk = attempt.chunk.clone().unwrap();
        assert_eq!(&log.text[chunk.clone()], input(&request));
        assert!(
            input(&request).chars().count() <= 500 && chunk.start <= covered,
            "{chunk:?}"
        );
        assert!(
            request
                .instructions
                .contains("one part of a longer document")
        );

        covered = chunk.end;
    }

    assert_eq!(covered, log.text.len());
}

#[tokio::test]
async fn an_input_that_fits_is_an_ordinary_call() {
    let model = perfect_reader();
    let call = || {
        model
            .client()
            .extract::<Vec<Payment>>("Paid Ada $25 today.")
    };

    // The input has exactly 19 characters.
    assert_eq!(
        call().chunked(Chunks::chars(19)).await.unwrap(),
        call().await.unwrap()
    );

    let [chunked, plain] = &model.requests()[..] else {
        panic!("expected two requests")
    };

    assert_eq!(
        (&chunked.instructions, &chunked.messages),
        (&plain.instructions, &plain.messages)
    );
}

/// A model that answers after a wait that differs from chunk to chunk.
struct SlowModel {
    profile: Profile,
    running: AtomicUsize,
    /// The most requests that have run at once.
    peak: Arc<AtomicUsize>,
}

impl Model for SlowModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            self.peak
                .fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_secs(60 + input(request).len() as u64 % 60)).await;
            self.running.fetch_sub(1, SeqCst);
            Ok(perfect_reply(request))
        })
    }
}

#[tokio::test(start_paused = true)]
async fn chunks_run_concurrently_and_each_has_its_own_deadline() {
    let log = PaymentLog::prose(30_000);
    let peak = Arc::new(AtomicUsize::new(0));
    let model = SlowModel {
        profile: Profile::new("slow", "model"),
        running: 0.into(),
        peak: peak.clone(),
    };
    let call = Client::from_model(model).extract::<Vec<Payment>>(&log.text);

    assert_eq!(
        call.chunked(Chunks::chars(500).concurrency(3))
            .await
            .unwrap(),
        log.payments
    );
    assert_eq!(peak.load(SeqCst), 3);
}
