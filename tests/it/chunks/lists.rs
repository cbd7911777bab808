//! Tests that a chunked list has every item once, in order, with its place in the input.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use structout_runtime::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};
use structout_runtime::stream::Item;
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Client, llm_output};

use super::{Payment, PaymentLog, input, perfect_reader, perfect_reply};

/// Asserts that reading the document in these chunks gives every payment, at its own offsets.
async fn assert_read_whole(log: &PaymentLog, chunks: Chunks) {
    let call = perfect_reader()
        .client()
        .extract::<Vec<Payment>>(&log.text)
        .chunked(chunks);

    let outcome = call.run().await.unwrap();
    assert!(
        outcome.value == log.payments,
        "{chunks:?}: {} of {}",
        outcome.value.len(),
        log.payments.len()
    );

    let places = outcome.quotes.iter().map(|evidence| &evidence.bytes);
    assert_eq!(
        places
            .zip(&log.places)
            .find(|(found, expected)| found != expected),
        None,
        "{chunks:?}"
    );
    assert_eq!(outcome.quotes.iter().len(), log.places.len());

    let last = outcome.quotes.iter().last().unwrap();
    assert_eq!(
        last.chars.start,
        log.text[..last.bytes.start].chars().count()
    );
}

#[tokio::test]
async fn a_document_of_500_kb_gives_every_item_once_at_its_offset() {
    let log = PaymentLog::prose(500_000);
    for chars in [400, 8_000, 1_000_000] {
        assert_read_whole(&log, Chunks::chars(chars)).await;
    }
}

#[tokio::test]
async fn every_item_is_read_once_at_any_chunk_size_overlap_and_line_ending() {
    let mut random = fastrand::Rng::with_seed(7);
    for seed in 0..120 {
        let breaks = random.choice([
            &[" "][..],
            &["\n"],
            &["\r\n", "\r\n\r\n", " "],
            &[" ", "\n\n\n", "\t"],
        ]);
        let chars = random.choice([40, 100, 1_000]).unwrap() + random.usize(..200);
        let chunks = Chunks::chars(chars).overlap(random.usize(..=chars / 3));

        assert_read_whole(&PaymentLog::new(4_000, seed, breaks.unwrap()), chunks).await;
    }
}

#[tokio::test]
async fn with_no_sentence_boundary_an_item_that_fits_the_overlap_is_still_read_once() {
    let mut log = PaymentLog::new(20_000, 3, &[" "]);
    log.text = log.text.replace('.', ",").replace('。', "、");

    for chars in (120..400).step_by(23) {
        assert_read_whole(&log, Chunks::chars(chars).overlap(35)).await;
    }
}

#[tokio::test]
async fn chunks_cover_the_input_and_keep_to_their_size() {
    let log = PaymentLog::prose(20_000);
    let model = perfect_reader();
    let call = model
        .client()
        .extract::<Vec<Payment>>(&log.text)
        .chunked(Chunks::chars(500));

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

    assert_eq!(
        call().chunked(Chunks::chars(19)).await.unwrap(),
        call().await.unwrap()
    );

    let [chunked, plain] = &model.requests()[..] else {
        panic!()
    };

    assert_eq!(
        (&chunked.instructions, &chunked.messages),
        (&plain.instructions, &plain.messages)
    );
}

#[tokio::test]
async fn an_item_that_is_split_between_chunks_is_joined() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct Part {
        #[llm(quoted)]
        id: String,
        #[llm(quoted)]
        colour: Option<String>,
    }

    let text: String = (100..400)
        .map(|id| format!("part P{id} which is painted red, "))
        .collect();
    let model = Scripted::from_fn(|request| {
        let parts = input(request)
            .split("part ")
            .filter(|part| part.starts_with('P'));
        let items = parts
            .map(|part| json!({"id": part[..4], "colour": part.contains("red").then_some("red")}));
        Ok(Reply::text(
            json!({ "items": items.collect::<Vec<_>>() }).to_string(),
        ))
    });

    let parts = model
        .client()
        .extract::<Vec<Part>>(text)
        .chunked(Chunks::chars(250).overlap(40))
        .await
        .unwrap();
    let expected: Vec<_> = (100..400)
        .map(|id| Part {
            id: format!("P{id}"),
            colour: Some("red".into()),
        })
        .collect();

    assert_eq!(parts, expected);
}

#[tokio::test]
async fn items_that_are_not_quoted_count_once_too() {
    let text: String = (1000..1500)
        .map(|id| format!("Seat {id} is free. "))
        .collect();
    let reader = |shift: u32| {
        Scripted::from_fn(move |request| {
            let ids = input(request)
                .split(' ')
                .filter_map(|word| word.parse::<u32>().ok());
            Ok(Reply::text(
                json!({ "items": ids.map(|id| id + shift).collect::<Vec<_>>() }).to_string(),
            ))
        })
    };

    // The second model gives values that the text does not have.
    for shift in [0, 5000] {
        let call = reader(shift)
            .client()
            .extract::<Vec<u32>>(&text)
            .chunked(Chunks::chars(300).overlap(60));

        let outcome = call.run().await.unwrap();
        assert_eq!(
            outcome.value,
            (1000 + shift..1500 + shift).collect::<Vec<_>>()
        );
        assert_eq!(
            outcome
                .report
                .notes
                .iter()
                .any(|note| note.contains("by their values")),
            shift > 0
        );
    }
}

#[tokio::test]
async fn a_stream_gives_the_merged_items() {
    let log = PaymentLog::prose(5_000);
    let call = perfect_reader()
        .client()
        .extract::<Vec<Payment>>(&log.text)
        .chunked(Chunks::chars(500));

    let mut items = call.items();
    let mut seen = Vec::new();
    while let Some(item) = items.next().await {
        match item.unwrap() {
            Item::Valid { value, .. } => seen.push(value),
            item => assert!(matches!(item, Item::Done(_)) || seen.is_empty()),
        }
    }

    assert_eq!(seen, log.payments);
}

/// A model that answers after a wait that differs from chunk to chunk.
struct Slow {
    profile: Profile,
    running: AtomicUsize,
    /// The most requests that have run at once.
    peak: Arc<AtomicUsize>,
}

impl Model for Slow {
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
    let model = Slow {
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
