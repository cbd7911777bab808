//! Tests that a chunked list has every item once, in order, with its place in the input.

use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::stream::Item;
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, llm_output};

use super::{Payment, PaymentLog, input, payments_call, perfect_reader};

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

    // The longest payment, `Paid Björn Åberg $100 today,`, fits in the overlap of 35 characters.
    for chars in (120..400).step_by(23) {
        assert_read_whole(&log, Chunks::chars(chars).overlap(35)).await;
    }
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

    // With a shift, the model gives values that the text does not have.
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
    }
}

#[tokio::test]
async fn a_stream_gives_the_merged_items() {
    let log = PaymentLog::prose(5_000);
    let call = payments_call(&perfect_reader(), &log, 500);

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
