//! Confidence from votes: the majority of several samples, and how many agree with each part.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::model::{Failure, Message, Reply};
use structout_runtime::stream::Event;
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Client, ErrorKind, Extract, LlmOutput, Method, Violation, ViolationKind, llm_output,
};

use crate::support::script::{script, tool_calls, tool_results};
use crate::support::tickets::{Counter, INVALID_REPLY, Ticket, VALID_REPLY, ask, find_order};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Line {
    name: String,
    price: u32,
}

/// Returns a call that votes over exactly these samples.
fn call_with_samples<T: LlmOutput + Send>(samples: &[Value]) -> Extract<T> {
    let client = Scripted::texts(samples.iter().map(Value::to_string).collect::<Vec<_>>()).client();
    client.extract::<T>("text").votes(samples.len() as u32)
}

#[llm_output]
struct Vendor {
    name: Option<String>,
}

fn vendors(names: &Value) -> Vec<Value> {
    let names = names.as_array().unwrap().iter();
    names.map(|name| json!({ "name": name })).collect()
}

fn line(name: &str, price: u32) -> Value {
    json!({"name": name, "price": price})
}

#[tokio::test]
async fn a_field_with_no_majority_goes_with_the_fields_that_have_one() {
    let samples = [
        line("desk", 100),
        line("desk", 100),
        line("lamp", 92),
        line("lamp", 93),
        line("lamp", 91),
    ];

    let outcome = call_with_samples::<Line>(&samples).run().await.unwrap();

    assert_eq!(json!(outcome.value), line("lamp", 92));
    assert_eq!(outcome.confidence("price"), Some(0.2));
}

#[tokio::test]
async fn several_spellings_of_one_value_do_not_split_its_vote() {
    let samples = json!([null, null, "Acme", "Acme Inc", "Acme Inc."]);
    let call = call_with_samples::<Vendor>(&vendors(&samples));
    assert_eq!(call.await.unwrap().name.as_deref(), Some("Acme"));

    let samples = json!(["Zeta", "Zeta", "Acme", "ACME", "acme"]);
    let call = call_with_samples::<Vendor>(&vendors(&samples));
    assert_eq!(call.await.unwrap().name.as_deref(), Some("Acme"));

    let samples = ["Tea", "TEA", "tea"].map(|tea| json!({"items": ["Milk", tea]}));
    let call = call_with_samples::<Vec<String>>(&samples);
    assert_eq!(call.await.unwrap(), ["Milk", "Tea"]);

    let wordings = ["Book the room", "Book a room", "Reserve room"];
    let samples = wordings.map(|task| json!({"items": ["Send report", task]}));
    let call = call_with_samples::<Vec<String>>(&samples);
    assert_eq!(call.await.unwrap(), ["Send report", "Book the room"]);
}

#[tokio::test]
async fn each_field_gets_the_value_that_most_samples_have() {
    let samples = [
        line("desk", 1),
        line("desk", 2),
        line("lamp", 2),
        line("desk", 3),
        line("lamp", 2),
    ];

    let outcome = call_with_samples::<Line>(&samples).run().await.unwrap();

    assert_eq!(json!(outcome.value), line("desk", 2));
    assert_eq!(
        (outcome.confidence("name"), outcome.confidence("price")),
        (Some(0.6), Some(0.6))
    );
    assert_eq!(
        outcome.report.confidence.unwrap().method(),
        Method::Votes(5)
    );

    // The first of the five answers is not marked as a sample.
    let attempts = outcome.report.attempts.iter();
    assert_eq!(attempts.filter(|attempt| attempt.is_sample).count(), 4);

    let [_, Message::Assistant(turn)] = outcome.history.messages() else {
        panic!("expected an input and one answer")
    };

    assert_eq!(turn.text, r#"{"name":"desk","price":2}"#);
}

#[tokio::test]
async fn items_are_matched_one_to_one_whatever_their_order() {
    let samples = [
        json!({"items": [line("desk", 1), line("desk", 1), line("ghost", 9), line("lamp", 3)]}),
        json!({"items": [line("lamp", 4), line("desk", 1), line("desk", 1), line("rug", 5)]}),
        json!({"items": [line("desk", 1), line("rug", 5), line("lamp", 4)]}),
    ];

    let outcome = call_with_samples::<Vec<Line>>(&samples)
        .run()
        .await
        .unwrap();

    assert_eq!(
        json!(outcome.value),
        json!([
            line("desk", 1),
            line("desk", 1),
            line("lamp", 4),
            line("rug", 5)
        ])
    );

    let votes_of_three = |path| (outcome.confidence(path).unwrap() * 3.0).round();
    assert_eq!(
        ["[0]", "[1]", "[2].name", "[2].price", "[3]", ""].map(votes_of_three),
        [3.0, 2.0, 3.0, 2.0, 2.0, 0.0]
    );
}

/// Votes over lists that have an item for each letter of a text, all at one price. Returns the
/// letters of the resulting list, and its confidence.
async fn vote_on_letters(samples: [&str; 5]) -> (String, f64) {
    let sample = |text: &str| {
        let items = text.chars().map(|name| line(&name.to_string(), 1));
        json!({"items": Vec::from_iter(items)})
    };
    let outcome = call_with_samples::<Vec<Line>>(&samples.map(sample))
        .run()
        .await
        .unwrap();
    (
        outcome
            .value
            .iter()
            .map(|line| line.name.as_str())
            .collect(),
        outcome.confidence("").unwrap(),
    )
}

#[tokio::test]
async fn a_list_has_the_order_and_the_items_that_most_samples_gave_it() {
    assert_eq!(
        vote_on_letters(["abc", "cba", "cba", "cba", "cba"]).await,
        ("cba".to_owned(), 0.8)
    );
    assert_eq!(
        vote_on_letters(["d", "a", "a", "dba", "a"]).await,
        ("a".to_owned(), 0.8)
    );
    assert_eq!(vote_on_letters(["ab", "c", "dc", "cd", "dc"]).await.0, "dc");
}

#[tokio::test]
async fn an_item_that_the_first_sample_lacks_stands_where_the_others_have_it() {
    // Each letter is an item of a list.
    for (samples, voted) in [
        (["cd", "abcd", "abcdy", "abcdz", "abcdw"], "abcd"),
        (["xya", "abp", "abq", "abr", "abs"], "ab"),
        (["bd", "acd", "abcdx", "abcdy", "abcdz"], "abcd"),
        (["ba", "abcx", "abcy", "abcz", "abcw"], "bac"),
    ] {
        let samples = samples.map(|text| json!({"items": Vec::from_iter(text.chars())}));
        assert_eq!(
            String::from_iter(call_with_samples::<Vec<char>>(&samples).await.unwrap()),
            voted
        );
    }
}

#[tokio::test]
async fn samples_that_word_an_item_differently_do_not_make_an_empty_list() {
    let call = call_with_samples::<Vec<String>>(
        &["nuts", "peanuts", "a nut"].map(|item| json!({"items": [item]})),
    );

    let outcome = call.run().await.unwrap();

    assert_eq!(
        (outcome.confidence(""), outcome.value),
        (Some(1.0 / 3.0), vec!["nuts".to_owned()])
    );
}

#[tokio::test]
async fn an_item_that_was_voted_out_lowers_its_lists_confidence() {
    let call = call_with_samples::<Vec<u8>>(
        &[[1].as_slice(), &[1, 2], &[1], &[1]].map(|items| json!({"items": items})),
    );

    let outcome = call.run().await.unwrap();

    assert_eq!(
        (
            outcome.confidence("[0]"),
            outcome.confidence(""),
            outcome.value
        ),
        (Some(1.0), Some(0.75), vec![1])
    );
}

#[tokio::test]
async fn map_entries_are_matched_by_key_and_compared_in_canonical_form() {
    let entries = |pairs: &[(&str, &str)]| {
        let items = pairs
            .iter()
            .map(|(key, value)| json!({"key": key, "value": value}));
        json!({"items": Vec::from_iter(items)})
    };
    let samples = [
        entries(&[("a", "1.5"), ("b", "2")]),
        entries(&[("b", "3"), ("a", "1.50")]),
        entries(&[("b", "3")]),
    ];

    let outcome = call_with_samples::<BTreeMap<String, rust_decimal::Decimal>>(&samples)
        .run()
        .await
        .unwrap();

    assert_eq!(json!(outcome.value), json!({"a": "1.5", "b": "3"}));
    assert_eq!(outcome.confidence("[0].value"), Some(2.0 / 3.0));
}

#[tokio::test]
async fn a_majority_that_fails_a_check_holds_the_first_answer_for_review() {
    let no_cheap_desks = |line: &Line| {
        if line.name == "desk" && line.price == 1 {
            Err(Violation::new("no"))
        } else {
            Ok(())
        }
    };
    let call = call_with_samples::<Line>(&[line("desk", 2), line("lamp", 1), line("desk", 1)])
        .check(no_cheap_desks);

    let error = call.await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert_eq!(error.violations()[0].kind(), ViolationKind::Doubt);
    assert_eq!(json!(error.rejected::<Line>()), line("desk", 2));

    let confidence = error.unfinished().unwrap().confidence.as_ref().unwrap();
    assert_eq!(confidence.get("price"), Some(1.0 / 3.0));
}

#[tokio::test]
async fn a_check_that_cannot_run_on_the_majority_fails_the_run() {
    let call = call_with_samples::<Line>(&[line("desk", 2), line("desk", 1), line("desk", 1)])
        .check(|line| match line.price {
            1 => panic!("the price list is missing"),
            _ => Ok::<_, Violation>(()),
        });

    assert_eq!(call.await.unwrap_err().kind(), ErrorKind::CheckFailed);
}

#[llm_output]
#[derive(Debug)]
struct Price {
    amount: u32,
    #[serde(default = "euros")]
    currency: Option<String>,
    #[serde(default)]
    note: Option<String>,
}

fn euros() -> Option<String> {
    Some("EUR".to_owned())
}

#[tokio::test]
async fn a_field_that_most_samples_leave_out_gets_its_default() {
    let left_out = |amount: u32| json!({"amount": amount});
    let null = json!({"amount": 2, "currency": null});

    for (samples, currency, share) in [
        ([left_out(1), left_out(2), left_out(2)], euros(), 1.0),
        ([null.clone(), left_out(2), left_out(2)], euros(), 2.0 / 3.0),
        ([left_out(2), null.clone(), null], None, 2.0 / 3.0),
    ] {
        let outcome = call_with_samples::<Price>(&samples).run().await.unwrap();

        assert_eq!(outcome.confidence("currency"), Some(share));
        assert_eq!(
            (outcome.value.amount, outcome.value.currency),
            (2, currency)
        );
    }
}

#[tokio::test]
async fn null_and_a_missing_field_are_one_vote_if_the_default_is_none() {
    let note = |note: Value| json!({"amount": 1, "note": note});
    let samples = [
        note(json!("Sale")),
        note(json!("Sale")),
        note(json!(null)),
        note(json!(null)),
        json!({"amount": 1}),
    ];

    let outcome = call_with_samples::<Price>(&samples).run().await.unwrap();

    assert_eq!(outcome.confidence("note"), Some(0.6));
    assert_eq!(outcome.value.note, None);
}

#[tokio::test]
async fn an_invalid_sample_is_a_vote_for_nothing() {
    let model = Scripted::texts([VALID_REPLY, INVALID_REPLY, VALID_REPLY, VALID_REPLY]);
    let outcome = ask(&model.client()).votes(4).reasks(0).run().await.unwrap();

    assert_eq!(outcome.confidence("title"), Some(0.75));

    let temperatures: Vec<_> = model
        .requests()
        .iter()
        .map(|request| request.temperature)
        .collect();

    assert_eq!(temperatures, [None, Some(0.8), Some(0.8), Some(0.8)]);
}

/// Returns a client whose samples have these letters for a name. A `!` is an outage.
fn client_with_outages(samples: &str) -> Client {
    let reply = |name: char| match name {
        '!' => Err(Failure::new(ErrorKind::Unavailable, "down")),
        _ => Ok(Reply::text(line(&name.to_string(), 1).to_string())),
    };
    Scripted::new(Vec::from_iter(samples.chars().map(reply))).client()
}

fn call_with_outages(samples: &str) -> Extract<Line> {
    let call = client_with_outages(samples).extract("text");
    call.votes(samples.len() as u32).retries(0)
}

#[tokio::test]
async fn a_majority_that_lost_samples_could_not_have_changed_wins() {
    for (samples, name, share) in [
        ("ynnn!", "n", 0.6),
        ("y!y!y", "y", 0.6),
        ("abcd!dd", "d", 3.0 / 7.0),
    ] {
        let outcome = call_with_outages(samples).run().await.unwrap();

        assert_eq!(outcome.value.name, name);
        assert_eq!(outcome.confidence("name"), Some(share));
    }
}

#[tokio::test]
async fn a_vote_that_lost_samples_could_have_changed_fails_with_what_it_has() {
    for (samples, leader) in [("yynn!", "y"), ("ynn!!", "n"), ("yy!!!", "y"), ("y!", "y")] {
        let error = call_with_outages(samples).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Unavailable, "{samples}");
        assert_eq!(error.unfinished().unwrap().value, line(leader, 1));
    }
}

#[tokio::test]
async fn an_outage_that_leaves_a_vote_undecided_goes_to_the_fallback() {
    let client = client_with_outages("y!!").fallback(client_with_outages("nnn"));

    let call = client.extract::<Line>("text").votes(3).retries(0);

    assert_eq!(call.await.unwrap().name, "n");
}

#[tokio::test]
async fn samples_share_the_runs_budget() {
    let model = Scripted::from_fn(|_| Ok(Reply::text(VALID_REPLY)));
    let call = ask(&model.client()).votes(5);

    let decided = call.clone().max_requests(3).run().await.unwrap();

    assert_eq!(model.requests().len(), 3);
    assert_eq!(decided.confidence(""), Some(0.6));

    for requests in [1, 2] {
        let error = call.clone().max_requests(requests).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Budget);
    }
}

#[test]
fn too_few_or_too_many_votes_are_a_config_error() {
    let model = Scripted::new([]);

    for votes in [0, 1, 41] {
        assert_eq!(
            ask(&model.client()).votes(votes).vet().unwrap_err().kind(),
            ErrorKind::Config
        );
    }
}

#[tokio::test]
async fn tools_run_once_and_every_sample_reads_their_results() {
    let runs = Counter::default();
    let tool_call = || tool_calls(&[("1", "find_order", r#"{"id": 7}"#)]);

    // The first three replies are for the first answer. The sample then tries to call the tool
    // again.
    let model = script([
        tool_call(),
        Reply::text(INVALID_REPLY),
        Reply::text(VALID_REPLY),
        tool_call(),
        Reply::text(VALID_REPLY),
    ]);

    let outcome = ask(&model.client())
        .tool(find_order(&runs))
        .require_tool("find_order")
        .votes(2)
        .run()
        .await
        .unwrap();

    assert_eq!((runs.get(), outcome.confidence("")), (1, Some(1.0)));

    let sample = &model.requests()[3];
    assert_eq!(
        (tool_results(sample).len(), sample.messages.len()),
        (1, 3),
        "the rejected answer is not shown"
    );
}

#[tokio::test]
async fn a_stream_restarts_when_the_votes_change_its_answer() {
    let other = r#"{"title":"Drip","priority":2}"#;
    let mut stream = Scripted::texts([VALID_REPLY, other, other])
        .client()
        .extract::<Ticket>("text")
        .votes(3)
        .stream();
    let mut title = String::new();

    let outcome = loop {
        match stream.next().await.unwrap().unwrap() {
            Event::Text { text, .. } => title += &text,
            Event::Restart => title.clear(),
            Event::Done(outcome) => break outcome,
            _ => {}
        }
    };

    assert_eq!([title, outcome.value.title], ["Drip"; 2]);
}

#[tokio::test]
async fn hooks_see_each_sample_once_with_sensitive_values_masked() {
    #[llm_output]
    struct Card {
        #[llm(sensitive)]
        number: String,
    }

    let hook_calls = Counter::default();
    let counter = hook_calls.clone();
    let client = Scripted::texts([r#"{"number": "4242"}"#; 3])
        .client()
        .on_attempt(move |attempt| {
            assert!(!attempt.raw.as_ref().unwrap().contains("4242"));
            counter.add();
        });

    let report = client
        .extract::<Card>("text")
        .votes(3)
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(hook_calls.get(), 3);

    for attempt in &report.attempts {
        assert!(!attempt.raw.as_ref().unwrap().contains("4242"));
    }
}
