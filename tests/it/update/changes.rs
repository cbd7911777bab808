//! Tests of each kind of change, and of the changes and records that are refused.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::model::Message;
use structout_runtime::testing::Scripted;
use structout_runtime::{ChangeKind, Chunks, ErrorKind, Violation, llm_output};

use super::{MESSAGE, reply, update};
use crate::support::formats::Turn;
use crate::support::strict_server::serve_strictly;

#[llm_output(rule = has_a_line)]
#[derive(Clone, Debug, PartialEq)]
struct Order {
    #[llm(skip)]
    id: u64,
    #[serde(skip)]
    is_dirty: bool,
    note: Option<String>,
    address: Option<Address>,
    lines: Vec<Line>,
    payment: Payment,
    #[llm(sensitive)]
    iban: String,
    #[serde(flatten)]
    rest: BTreeMap<String, u8>,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Address {
    street: String,
    city: String,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Line {
    #[llm(skip)]
    id: u64,
    tea: String,
    #[llm(range(min = 1))]
    count: u32,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Payment {
    Card { holder: String, months: u8 },
    Cash,
}

fn has_a_line(order: &Order) -> Result<(), Violation> {
    let message = format!("must have a line, to charge {}", order.iban);
    order.lines.first().map(drop).ok_or(Violation::new(message))
}

fn order() -> Order {
    let mut order: Order = serde_json::from_value(json!({
        "id": 4711, "note": "Ring twice", "address": {"street": "Elm 1", "city": "Ulm"},
        "lines": [{"id": 4712, "tea": "Assam", "count": 1}, {"id": 4713, "tea": "Sencha", "count": 2}],
        "payment": {"kind": "card", "holder": "Ada", "months": 1}, "iban": "DE8937040044",
    }))
    .unwrap();
    order.is_dirty = true;
    order
}

#[tokio::test]
async fn each_change_is_made_and_listed_with_its_evidence() {
    let changes = json!([
        {"change": "remove lines[i]", "i": 0},
        {"change": "set lines[i].count", "i": 1, "value": 5},
        {"change": "add to lines", "value": {"tea": "Oolong", "count": 1}},
        {"change": "clear note"},
        {"change": "set address.city", "value": "Ulm"},
        {"change": "set payment(card).months", "value": 3},
        {"change": "set [key]", "key": "floor", "value": 2},
    ]);

    let updated = update(&order(), changes).await.unwrap();

    let mut expected = json!(order());
    expected["note"] = Value::Null;
    expected["lines"] =
        json!([{"id": 4713, "tea": "Sencha", "count": 5}, {"id": 0, "tea": "Oolong", "count": 1}]);
    expected["payment"]["months"] = json!(3);
    expected["floor"] = json!(2);
    assert_eq!(json!(updated.value), expected);
    assert!(updated.value.is_dirty);

    let paths: Vec<_> = updated.changes.iter().map(|change| &*change.path).collect();
    assert_eq!(
        paths,
        [
            "lines[0]",
            "lines[1].count",
            "lines",
            "note",
            "payment.months",
            "floor"
        ]
    );
    let count = &updated.changes[1];
    assert_eq!(
        (count.kind, &count.old, &count.new),
        (ChangeKind::Set, &json!(2), &json!(5))
    );
    assert_eq!(
        (count.evidence.text(), &*count.evidence.source),
        ("change it", "input")
    );
}

#[tokio::test]
async fn the_model_sees_each_path_and_no_skipped_or_sensitive_value() {
    let model = Scripted::texts([reply(json!([]))]);

    let updated = model
        .client()
        .extract::<Order>(MESSAGE)
        .update(&order())
        .await
        .unwrap();

    assert_eq!((updated.value, updated.changes.len()), (order(), 0));
    let Message::User(turn) = &model.requests()[0].messages[0] else {
        panic!("the first turn is the user's");
    };
    assert!(
        turn.text.contains("lines[1].tea = \"Sencha\"\n"),
        "{}",
        turn.text
    );
    assert!(
        !turn.text.contains("471") && !turn.text.contains("DE89"),
        "{}",
        turn.text
    );
}

#[tokio::test]
async fn a_change_that_could_lose_or_invent_a_value_is_a_violation() {
    let address = json!({"street": "Oak 2", "city": "Bonn"});
    for (changes, message) in [
        (
            json!([{"change": "set note", "value": null}]),
            "value: must be a string",
        ),
        (
            json!([{"change": "set address", "value": address}]),
            "set only the fields that change",
        ),
        (json!([{"change": "set id", "value": 1}]), "change"),
        (
            json!([{"change": "set [key]", "key": "id", "value": 1}]),
            "a field's name",
        ),
        (
            json!([{"change": "remove lines[i]", "i": 2}]),
            "`lines[2]`, which the record does not have",
        ),
        (
            json!([{"change": "set lines[i].count", "i": 0, "value": 0}]),
            "at least 1",
        ),
        (
            json!([{"change": "clear note", "passage": "Ring twice"}]),
            "copied exactly",
        ),
        (json!([{"change": "clear note", "passage": " "}]), "passage"),
        (
            json!([{"change": "clear lines"}]),
            "must have a line, to charge [redacted]",
        ),
        (
            json!([{"change": "remove lines[i]", "i": 0}, {"change": "set lines[i].count", "i": 0, "value": 2}]),
            "conflicts with changes[0]",
        ),
    ] {
        let error = update(&order(), changes).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_part_of_what_the_record_lacks_cannot_be_set() {
    let mut current = order();
    current.address = None;
    current.payment = Payment::Cash;
    for change in ["set address.city", "set payment(card).holder"] {
        let changes = json!([{"change": change, "value": "Bonn"}]);
        assert_eq!(
            update(&current, changes).await.unwrap_err().kind(),
            ErrorKind::Invalid
        );
    }

    let changes = json!([{"change": "set address", "value": {"street": "Oak 2", "city": "Bonn"}}]);
    assert_eq!(
        update(&current, changes)
            .await
            .unwrap()
            .value
            .address
            .unwrap()
            .city,
        "Bonn"
    );
}

#[tokio::test]
async fn the_calls_checks_and_choices_apply_and_the_model_is_asked_again() {
    let set = |tea: &str| reply(json!([{"change": "set lines[i].tea", "i": 0, "value": tea}]));
    let model = Scripted::texts([set("Coffee"), set("Matcha"), set("Oolong")]);
    let call = model.client().extract::<Order>(MESSAGE);
    let in_stock = |order: &Order| match &*order.lines[0].tea {
        "Matcha" => Err(Violation::new("is sold out").at("lines[0].tea")),
        _ => Ok(()),
    };

    let call = call
        .choices("lines.tea", ["Matcha", "Oolong"])
        .check(in_stock);
    let updated = call.update(&order()).await.unwrap();

    assert_eq!(
        [&updated.value.lines[0].tea, &updated.value.lines[1].tea],
        ["Oolong", "Sencha"]
    );
    assert_eq!(updated.report.attempts.len(), 3);
}

#[tokio::test]
async fn what_was_wrong_before_is_held_and_not_left_to_the_model() {
    let mut current = order();
    current.lines[1].count = 0;

    let changes = json!([{"change": "remove lines[i]", "i": 0}]);
    assert_eq!(
        update(&current, changes).await.unwrap_err().kind(),
        ErrorKind::NeedsReview
    );

    let changes = json!([{"change": "set lines[i].count", "i": 1, "value": 1}]);
    assert_eq!(
        update(&current, changes).await.unwrap().value.lines[1].count,
        1
    );
}

#[tokio::test]
async fn an_update_that_cannot_work_is_refused_before_any_request() {
    #[llm_output]
    #[derive(Clone, Debug, Default, PartialEq)]
    struct User {
        name: String,
        #[serde(default, skip_serializing)]
        password: String,
    }
    let model = Scripted::texts([reply(json!([]))]);
    let client = model.client();
    let call = client.extract::<Order>(MESSAGE);

    let errors = [
        (
            client
                .extract::<User>(MESSAGE)
                .update(&User::default())
                .await
                .unwrap_err(),
            "`password` of `User`",
        ),
        (
            client
                .extract::<Vec<Order>>(MESSAGE)
                .update(&vec![order()])
                .await
                .unwrap_err(),
            "`is_dirty` of `Order`",
        ),
        (
            client
                .extract::<Box<Order>>(MESSAGE)
                .update(&Box::new(order()))
                .await
                .unwrap_err(),
            "a field of `Order`",
        ),
        (
            call.clone()
                .chunked(Chunks::chars(5))
                .update(&order())
                .await
                .unwrap_err(),
            "chunks",
        ),
        (
            call.example("An order", &order())
                .update(&order())
                .await
                .unwrap_err(),
            "examples",
        ),
    ];

    for (error, cause) in errors {
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(cause),
            "{error}"
        );
    }
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn the_providers_accept_the_schema_of_the_changes() {
    for model in [
        "openai:gpt-4.1",
        "anthropic:claude-haiku-4-5",
        "gemini:gemini-2.5-flash",
    ] {
        let changes = reply(json!([{"change": "clear note"}]));
        let (_server, client) = serve_strictly(model, [Turn::text(&changes)]).await;

        let updated = client
            .extract::<Order>(MESSAGE)
            .update(&order())
            .await
            .unwrap();

        assert_eq!(
            (updated.value.note, &updated.report.notes[..]),
            (None, &[][..]),
            "{model}"
        );
    }
}
