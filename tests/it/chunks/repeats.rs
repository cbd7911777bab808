//! Tests of items whose values also occur elsewhere: in other items, in lines that are no items, or
//! in a context document.

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::model::{Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, LlmOutput, Outcome, llm_output};

/// Returns 300 lines of a log, of which about one in three is an error.
fn log() -> String {
    let mut random = fastrand::Rng::with_seed(5);
    let line = |second: usize| {
        let level = ["ERROR", "INFO", "INFO"][random.usize(..3)];
        let service = ["db", "web"][random.usize(..2)];
        format!(
            "10:{:02}:{:02} {level} {service} took {} s\n",
            second / 60,
            second % 60,
            random.u8(1..6)
        )
    };
    (0..300).map(line).collect()
}

/// Chunk sizes in characters, from a few lines of the log to all of it.
const CHUNK_SIZES: [usize; 5] = [200, 450, 1_000, 3_000, 100_000];

/// Extracts the log's errors at every chunk size, and asserts that each is found once. `item`
/// makes the model's answer for an error from its time and its service.
async fn extract_errors<T: LlmOutput + Serialize + Send>(
    context: &str,
    item: fn(&str, &str) -> Value,
) -> Vec<Outcome<Vec<T>>> {
    let read = move |text: &str| {
        let errors = text.lines().filter(|line| line.contains(" ERROR "));
        errors
            .map(|line| item(&line[..8], line.split(' ').nth(2).unwrap()))
            .collect::<Value>()
    };
    let model = Scripted::from_fn(move |request| {
        let Some(Message::User(turn)) = request.messages.last() else {
            panic!("the request does not end with a user turn")
        };
        Ok(Reply::text(
            json!({ "items": read(&turn.text) }).to_string(),
        ))
    });

    let mut outcomes = Vec::new();
    for chars in CHUNK_SIZES {
        let call = model
            .client()
            .extract::<Vec<T>>(log())
            .context("services", context);
        let outcome = call
            .chunked(Chunks::chars(chars).overlap(chars / 4))
            .run()
            .await
            .unwrap();

        assert_eq!(json!(outcome.value), read(&log()), "{chars}");

        outcomes.push(outcome);
    }
    outcomes
}

#[tokio::test]
async fn a_field_copied_from_the_input_anchors_the_quote_beside_it() {
    #[llm_output]
    struct LogError {
        time: String,
        #[llm(quoted)]
        service: String,
    }

    let expected: Vec<_> = log()
        .match_indices("ERROR ")
        .map(|(at, level)| ("input", at + level.len()))
        .collect();

    for context in ["None.", "We run db and web."] {
        let item = |time: &str, service: &str| json!({"time": time, "service": service});

        for outcome in extract_errors::<LogError>(context, item).await {
            let places: Vec<_> = outcome
                .quotes
                .iter()
                .map(|quote| (&*quote.source, quote.bytes.start))
                .collect();

            assert_eq!(places, expected);
        }
    }
}

#[tokio::test]
async fn items_whose_places_are_ambiguous_are_counted_in_their_overlap() {
    #[llm_output]
    struct LogError {
        summary: String,
        #[llm(quoted)]
        service: String,
    }

    let item = |time: &str, service: &str| {
        let summary = format!("Failed at {time}");
        json!({"summary": summary, "service": service})
    };

    let outcomes = extract_errors::<LogError>("None.", item).await;

    // The chunks are read in the order of the input, and then their overlaps from its start again.
    let attempts = &outcomes[1].report.attempts;
    assert!(!attempts.is_sorted_by_key(|attempt| attempt.chunk.clone().unwrap().start));
}

#[tokio::test]
async fn an_item_that_spans_many_chunks_is_joined_into_one() {
    #[llm_output]
    struct Invoice {
        #[llm(quoted)]
        number: Option<String>,
        #[llm(each(quoted))]
        lines: Vec<u32>,
    }

    let lines: Vec<u32> = (1000..1400).collect();
    let text = lines.iter().fold("Invoice R-7\n".to_owned(), |text, line| {
        format!("{text}{line}\n")
    });
    let model = Scripted::from_fn(|request| {
        let text = super::input(request);
        let lines: Vec<u32> = text.lines().filter_map(|line| line.parse().ok()).collect();
        let invoice = json!({"number": text.contains("R-7").then_some("R-7"), "lines": lines});
        Ok(Reply::text(json!({ "items": [invoice] }).to_string()))
    });

    let invoices = model
        .client()
        .extract::<Vec<Invoice>>(text)
        .chunked(Chunks::chars(200))
        .await
        .unwrap();

    assert_eq!(json!(invoices), json!([{"number": "R-7", "lines": lines}]));
}
