//! Tests of how an input is split into chunks, and of how many chunks run at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use structout_runtime::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};
use structout_runtime::{Chunks, Client};

use super::{Payment, PaymentLog, input, perfect_reader, perfect_reply};

#[tokio::test]
async fn chunks_cover_the_input_and_each_is_read_with_its_overlap() {
    // No value stands twice, so no overlap has to be read alone.
    let payment = |amount: u32| {
        format!(
            "Paid Firm{amount} ${amount} today.
"
        )
    };
    let text: String = (1000..2000).map(payment).collect();
    let line = payment(1000).len();
    let model = perfect_reader();
    let call = model.client().extract::<Vec<Payment>>(&text);

    let outcome = call.chunked(Chunks::chars(2_000)).run().await.unwrap();

    let attempts = outcome.report.attempts.iter();
    let passages: Vec<_> = attempts
        .map(|attempt| attempt.chunk.clone().unwrap())
        .collect();
    for (passage, request) in passages.iter().zip(model.requests()) {
        assert_eq!(&text[passage.clone()], input(&request));
        assert!(
            request
                .instructions
                .contains("one part of a longer document")
        );
    }
    for pair in passages.windows(2) {
        let overlap = pair[1].start..pair[0].end;
        assert!(pair[1].start - pair[0].start <= 2_000, "{pair:?}");
        assert!((600..600 + line).contains(&overlap.len()) || overlap.end == text.len());
    }
    assert_eq!((passages.len(), outcome.value.len()), (14, 1_000));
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
