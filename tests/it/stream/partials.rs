//! Tests typed partial values, which show an answer before it is complete.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use structout_runtime::stream::Update;
use structout_runtime::testing::{Scripted, samples};
use structout_runtime::{LlmOutput, PartialOf, llm_output};

#[llm_output(partial(Clone, Debug, PartialEq, Serialize))]
#[derive(Clone, Debug)]
#[serde(rename_all = "camelCase")]
struct Invoice {
    #[llm(quoted)]
    order_id: Option<String>,
    total: Decimal,
    issued: NaiveDate,
    state: State,
    #[llm(trim, length(max = 200))]
    note: Option<String>,
    lines: Vec<Line>,
    rates: BTreeMap<u8, (f64, bool)>,
}

#[llm_output(partial(Clone, Debug, PartialEq, Serialize))]
#[derive(Clone, Debug)]
struct Line {
    name: String,
    #[llm(range(max = 5000))]
    cents: u32,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
enum State {
    Paid,
    PaidInPart,
}

const INPUT: &str = "Order A-102";
/// A valid [`Invoice`] for [`INPUT`], in its wire form.
const REPLY: &str = r#"{"orderId": "A-102", "total": "1234.50", "issued": "2026-03-13",
    "state": "PaidInPart", "note": "Thanks for the quick delivery.",
    "lines": [{"name": "A desk of oak", "cents": 1234}, {"name": "Lamp", "cents": 7}],
    "rates": [{"key": 19, "value": {"item1": 0.125, "item2": true}}]}"#;

/// Streams a call that gets these replies. Returns the partial value after each update, with `None`
/// for a restart, and the final validated value.
async fn stream_partials<T>(replies: &[&str]) -> (Vec<Option<PartialOf<T>>>, T)
where
    T: LlmOutput + Send,
    PartialOf<T>: Clone,
{
    let mut stream = Scripted::texts(replies.to_vec())
        .client()
        .extract::<T>(INPUT)
        .partials();

    let mut seen = Vec::new();
    loop {
        match stream.next().await.unwrap().unwrap() {
            Update::Done(outcome) => return (seen, outcome.value),
            _ => seen.push(stream.value().cloned()),
        }
    }
}

/// Returns the successive values that the partials had at a JSON pointer, without nulls and
/// repeats.
fn values_at(seen: &[Option<PartialInvoice>], pointer: &str) -> Vec<Value> {
    let shown = seen
        .iter()
        .filter_map(|partial| json!(partial).pointer(pointer).cloned());
    let mut values: Vec<_> = shown.filter(|value| !value.is_null()).collect();
    values.dedup();
    values
}

#[tokio::test]
async fn only_free_text_is_shown_before_it_is_complete() {
    let (seen, invoice) = stream_partials::<Invoice>(&[REPLY]).await;
    let shown_once = [
        ("/orderId", json!("A-102")),
        ("/total", json!("1234.50")),
        ("/issued", json!("2026-03-13")),
        ("/state", json!("PaidInPart")),
        ("/lines/0/cents", json!(1234)),
        ("/rates", json!({"19": [0.125, true]})),
    ];

    for (pointer, value) in shown_once {
        assert_eq!(values_at(&seen, pointer), [value]);
    }

    for (pointer, whole) in [
        ("/note", "Thanks for the quick delivery."),
        ("/lines/0/name", "A desk of oak"),
    ] {
        let texts = values_at(&seen, pointer);
        assert!(
            texts.len() > 3
                && texts
                    .iter()
                    .all(|text| whole.starts_with(text.as_str().unwrap())),
            "{texts:?}"
        );
    }

    // A complete field is shown before the next one has arrived.
    assert!(
        seen.iter()
            .flatten()
            .any(|partial| partial.total.is_some() && partial.issued.is_none())
    );
    assert_eq!(seen.last(), Some(&Some(invoice.into())));
}

#[tokio::test]
async fn repairs_are_applied_as_each_value_arrives() {
    let messy = REPLY
        .replace("orderId", "order_id")
        .replace("2026-03-13", "2026-3-13")
        .replace("PaidInPart", "paid_in_part");
    let messy = format!(
        "Here it is:\n```json\n{}\n```",
        messy.replace("1234}", "'1234',}")
    );
    let (seen, invoice) = stream_partials::<Invoice>(&[&messy]).await;

    // This partial is from before the reply ended, as `rates` is still missing.
    let early = seen
        .iter()
        .flatten()
        .find(|partial| partial.lines.as_ref().is_some_and(|lines| lines.len() == 2));
    let early = json!(early);

    assert_eq!(early["rates"], Value::Null);

    let values = ["/orderId", "/issued", "/state", "/lines/0/cents"]
        .map(|pointer| early.pointer(pointer).unwrap());

    assert_eq!(
        json!(values),
        json!(["A-102", "2026-03-13", "PaidInPart", 1234])
    );
    assert!(seen.iter().all(Option::is_some));
    assert_eq!(seen.last(), Some(&Some(invoice.into())));
}

#[tokio::test]
async fn a_value_that_fails_its_checks_never_shows_and_a_reask_restarts_the_stream() {
    // The order id is not in the input, and the cents are out of range.
    let wrong = REPLY.replace("A-102", "A-999").replace("1234}", "9999}");

    let (seen, _) = stream_partials::<Invoice>(&[&wrong, REPLY]).await;

    assert_eq!(values_at(&seen, "/orderId"), [json!("A-102")]);
    assert_eq!(values_at(&seen, "/lines/0/cents"), [json!(1234)]);
    assert_eq!(seen.iter().filter(|partial| partial.is_none()).count(), 1);
}

#[tokio::test]
async fn the_prefix_of_a_malformed_number_never_shows() {
    for number in ["1,234.50", "1 234", "1/2", "2 thousand"] {
        let malformed = REPLY.replace("1234}", &format!("{number}}}"));

        let (seen, _) = stream_partials::<Invoice>(&[&malformed, REPLY]).await;

        assert_eq!(
            values_at(&seen, "/lines/0/cents"),
            [json!(1234)],
            "{number}"
        );
    }
}

#[tokio::test]
async fn a_list_at_the_root_skips_an_item_that_cannot_be_read() {
    let (seen, _) = stream_partials::<Vec<u8>>(&[r#"{"items": [1, "many", 3]}"#, "[4, 5]"]).await;

    // The first reply is invalid, so a restart (`None`) and the second reply follow it.
    assert_eq!(
        seen[..4],
        [Some(vec![]), Some(vec![1]), Some(vec![1, 3]), None]
    );
    assert_eq!(seen[5..7], [Some(vec![4]), Some(vec![4, 5])]);
}

/// Deserializes an integer as half its value, so that a test can see that it was called.
fn halved<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Ok(Some(f64::from(u8::deserialize(deserializer)?) / 2.0))
}

// This type uses the serde attributes that a partial type has to honour.
#[llm_output(partial)]
#[derive(Clone, Debug, PartialEq)]
struct Thread {
    #[serde(flatten)]
    post: Post,
    #[serde(deserialize_with = "halved")]
    #[llm(wire = u8)]
    score: Option<f64>,
    #[serde(default)]
    likes: u8,
    #[serde(skip)]
    id: u64,
    answer: Option<Box<Self>>,
    tags: Vec<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, Deserialize, LlmOutput)]
#[llm(partial(Clone, Debug, PartialEq))]
struct Post {
    text: String,
}

#[tokio::test]
async fn partials_honour_flatten_deserialize_with_default_and_skip() {
    let inner =
        r#"{"text": "An answer to it", "score": 4, "likes": 2, "answer": null, "tags": []}"#;
    let reply = format!(
        r#"{{"text": "A question", "score": 3, "likes": null,
            "answer": {inner}, "tags": [null, "late"]}}"#
    );
    let (seen, thread) = stream_partials::<Thread>(&[&reply]).await;
    let answer_text = |partial: &PartialThread| partial.answer.clone()?.post?.text;
    let growing = seen
        .iter()
        .flatten()
        .find(|partial| answer_text(partial).is_some_and(|text| text.len() > 3));
    let growing = growing.unwrap();

    assert_eq!(
        (growing.score, growing.likes, &growing.tags),
        (Some(1.5), None, &None)
    );
    assert_ne!(answer_text(growing).unwrap(), "An answer to it");
    assert_eq!(thread.id, 0);
    assert_eq!(seen.last(), Some(&Some(thread.into())));
}

#[tokio::test]
async fn every_valid_reply_ends_in_its_value_with_no_restart() {
    let seed = 7;
    for sample in samples::<Thread>(seed).take(100) {
        let (seen, _) = stream_partials::<Thread>(&[&sample.json]).await;
        assert!(seen.iter().all(Option::is_some), "{}", sample.json);
        assert_eq!(
            seen.last(),
            Some(&Some(sample.value.into())),
            "{}",
            sample.json
        );
    }
}
