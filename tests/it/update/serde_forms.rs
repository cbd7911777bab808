//! Updates of records whose JSON is not simply their fields.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};
use serde_json::json;
use structout_runtime::model::Message;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, Output, llm_output};

use super::{MESSAGE, reply, update};

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Ticket {
    title: String,
    note: Option<String>,
    #[llm(sensitive)]
    pin: String,
    tags: BTreeSet<String>,
    counts: BTreeMap<uuid::Uuid, u8>,
    work: Work,
    #[serde(flatten)]
    status: Status,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
#[serde(tag = "status")]
enum Status {
    Open { owner: String },
    Closed { reason: String },
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
#[serde(untagged)]
enum Work {
    Steps(Vec<Step>),
    Summary(String),
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Step {
    #[llm(skip)]
    id: u64,
    text: String,
}

const KEY: &str = "67e55044-10b1-426f-9247-bb680e5fe0c8";

fn ticket() -> Ticket {
    let ticket = json!({
        "title": "Lock", "note": "Urgent", "pin": "918273", "tags": ["door"], "counts": {KEY: 1},
        "work": [{"id": 7, "text": "Oil"}, {"id": 8, "text": "Test"}], "status": "Open", "owner": "Ada",
    });
    serde_json::from_value(ticket).unwrap()
}

#[tokio::test]
async fn a_flattened_enum_changes_without_the_other_fields() {
    let changes = json!([
        {"change": "set {owner,reason,status}", "value": {"status": "Closed", "reason": "Done"}},
        {"change": "set title", "value": "Latch"},
    ]);

    let updated = update(&ticket(), changes).await.unwrap();

    let expected = Ticket {
        title: "Latch".into(),
        status: Status::Closed {
            reason: "Done".into(),
        },
        ..ticket()
    };
    assert_eq!(updated.value, expected);
    let paths: BTreeSet<_> = updated.changes.iter().map(|change| &*change.path).collect();
    assert_eq!(paths, ["owner", "reason", "status", "title"].into());
}

#[tokio::test]
async fn a_flattened_option_is_set_and_cleared_without_the_other_fields() {
    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Task {
        title: String,
        #[serde(flatten)]
        step: Option<Step>,
    }
    let set = |value| json!([{"change": "set {text}", "value": value}]);
    let empty = Task {
        title: "Lock".into(),
        step: None,
    };

    let full = update(&empty, set(json!({"text": "Oil"})))
        .await
        .unwrap()
        .value;

    assert_eq!(
        json!(full),
        json!({"title": "Lock", "id": 0, "text": "Oil"})
    );
    assert_eq!(update(&full, set(json!({}))).await.unwrap().value, empty);
    assert!(update(&full, set(json!({"other": 1}))).await.is_err());
}

#[tokio::test]
async fn each_of_several_flattened_parts_changes_by_itself() {
    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Due {
        days: u8,
    }

    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Plan {
        #[serde(flatten)]
        step: Option<Step>,
        #[serde(flatten)]
        due: Option<Due>,
    }

    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Task {
        #[llm(skip)]
        #[serde(skip_serializing_if = "Option::is_none")]
        parent: Option<u64>,
        #[serde(flatten)]
        status: Status,
        #[serde(flatten)]
        plan: Plan,
    }

    let task = json!({"status": "Open", "owner": "Ada", "id": 7, "text": "Oil", "days": 3});
    let task: Task = serde_json::from_value(task).unwrap();
    let set = |names: &str, value| json!([{"change": format!("set {names}"), "value": value}]);
    for (changes, expected) in [
        (
            set(
                "{owner,reason,status}",
                json!({"status": "Closed", "reason": "Done"}),
            ),
            json!({"status": "Closed", "reason": "Done", "id": 7, "text": "Oil", "days": 3}),
        ),
        (
            set("{text}", json!({"text": "Test"})),
            json!({"status": "Open", "owner": "Ada", "id": 7, "text": "Test", "days": 3}),
        ),
        (
            set("{days}", json!({})),
            json!({"status": "Open", "owner": "Ada", "id": 7, "text": "Oil"}),
        ),
        (
            set("(Open).owner", json!("Bo")),
            json!({"status": "Open", "owner": "Bo", "id": 7, "text": "Oil", "days": 3}),
        ),
    ] {
        let updated = update(&task, changes).await.unwrap();

        assert_eq!(json!(updated.value), expected);
    }
    let both = json!([
        {"change": "set {days}", "value": {"days": 4}},
        {"change": "set {text}", "value": {"text": "Test"}},
    ]);
    assert_eq!(update(&task, both).await.unwrap().changes.len(), 2);
    let other_part = set("{days}", json!({"text": "Test"}));
    assert!(update(&task, other_part).await.is_err());
}

#[tokio::test]
async fn a_field_that_flattened_variants_share_has_each_ones_own_type() {
    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Discount {
        Percent {
            #[llm(range(max = 100))]
            size: u32,
        },
        Cents {
            size: u32,
        },
    }

    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Offer {
        name: String,
        #[serde(flatten)]
        discount: Discount,
    }

    let offer = Offer {
        name: "Tea".into(),
        discount: Discount::Cents { size: 500 },
    };
    let set = |place: &str, value| json!([{"change": format!("set {place}"), "value": value}]);

    let updated = update(&offer, set("(Cents).size", json!(600)))
        .await
        .unwrap();

    assert_eq!(updated.value.discount, Discount::Cents { size: 600 });
    let too_high = set("{kind,size}", json!({"kind": "Percent", "size": 500}));
    assert!(update(&offer, too_high).await.is_err());
}

#[tokio::test]
async fn flattened_fields_that_an_update_could_lose_are_refused() {
    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Job {
        Idle,
        Busy {
            days: u8,
            #[serde(flatten)]
            step: Option<Step>,
        },
    }

    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Loose {
        #[serde(flatten)]
        status: Status,
        #[serde(flatten)]
        other: BTreeMap<String, String>,
    }

    let loose = Loose {
        status: ticket().status,
        other: BTreeMap::new(),
    };
    let errors = [
        update(&Job::Idle, json!([])).await.unwrap_err(),
        update(&loose, json!([])).await.unwrap_err(),
    ];

    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    }
}

#[tokio::test]
async fn unchanged_items_of_a_value_that_is_set_whole_keep_their_skipped_fields() {
    let changes = json!([{"change": "set work", "value": [{"text": "Test"}, {"text": "Bill"}]}]);

    let updated = update(&ticket(), changes).await.unwrap();

    let expected = json!([{"id": 8, "text": "Test"}, {"id": 0, "text": "Bill"}]);
    assert_eq!(json!(updated.value.work), expected);
}

#[tokio::test]
async fn a_change_that_would_not_be_stored_as_written_is_a_violation() {
    let add = json!({"change": "add to tags", "value": "key"});
    for (changes, message) in [
        (
            json!([{"change": "set pin", "value": "[redacted]"}]),
            "hidden value",
        ),
        (
            json!([{"change": "add to tags", "value": "door"}]),
            "has already",
        ),
        (json!([add, add]), "has already"),
        (
            json!([{"change": "set counts[key]", "key": KEY.to_uppercase(), "value": 2}]),
            "has already",
        ),
    ] {
        let error = update(&ticket(), changes).await.unwrap_err();

        assert!(error.to_string().contains(message), "{error}");
    }

    let refill = json!([{"change": "clear tags"}, {"change": "add to tags", "value": "door"}]);
    let updated = update(&ticket(), refill).await.unwrap();
    assert_eq!(
        (updated.value, &updated.changes[0].new),
        (ticket(), &json!([]))
    );
}

#[tokio::test]
async fn the_record_is_shown_once_and_its_secret_stays_out_of_the_report() {
    let changes = json!([{"change": "set note", "value": "The pin is 918273"}]);
    let model = Scripted::texts([reply(changes)]);

    let call = model.client().extract::<Ticket>(MESSAGE);
    let updated = call.update(&ticket()).await.unwrap();

    let Message::User(turn) = &model.requests()[0].messages[0] else {
        panic!("the first turn is the user's");
    };
    assert_eq!(turn.text.matches(KEY).count(), 1, "{}", turn.text);
    let raw = updated.report.attempts[0].raw.as_deref().unwrap();
    assert!(raw.contains("The pin is [redacted]"), "{raw}");
}

fn lowercase<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    String::deserialize(deserializer).map(|text| text.to_lowercase())
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Contact {
    #[llm(wire = String)]
    #[serde(deserialize_with = "lowercase")]
    email: String,
}

#[tokio::test]
async fn the_changes_have_the_value_that_is_stored() {
    let contact = |email: &str| Contact {
        email: email.into(),
    };
    let current = vec![
        contact("a@example.com"),
        contact("b@example.com"),
        contact("c@example.com"),
    ];
    let changes = json!([
        {"change": "remove [i]", "i": 0},
        {"change": "set [i].email", "i": 1, "value": "B@example.com"},
        {"change": "set [i].email", "i": 2, "value": "D@example.com"},
    ]);

    let updated = update(&current, changes).await.unwrap();

    let listed: Vec<_> = updated
        .changes
        .iter()
        .map(|one| (&one.path, &one.new))
        .collect();
    assert_eq!(
        json!(listed),
        json!([["[0]", null], ["[2].email", "d@example.com"]])
    );
}

#[tokio::test]
async fn a_record_that_serde_would_alter_is_refused() {
    let current = Contact {
        email: "Ada@example.com".into(),
    };

    let error = update(&current, json!([])).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
}

#[tokio::test]
async fn an_optional_property_of_a_json_schema_is_created_and_removed() {
    let text = json!({"type": "string"});
    let address = json!({"type": "object", "properties": {"city": text}, "required": ["city"]});
    let schema = json!({"type": "object", "properties": {"note": text, "address": address}});
    let output = Output::from_json_schema(&schema.to_string()).unwrap();
    let changes = json!([
        {"change": "remove note"},
        {"change": "set address", "value": {"city": "Ulm"}},
    ]);
    let client = Scripted::texts([reply(changes)]).client();

    let call = client.extract_as(&output, MESSAGE);
    let updated = call.update(&json!({"note": "Ring twice"})).await.unwrap();

    assert_eq!(updated.value, json!({"address": {"city": "Ulm"}}));
}

#[tokio::test]
async fn a_variant_that_is_set_whole_keeps_what_the_reply_does_not_write() {
    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    struct Details {
        #[llm(skip)]
        id: u64,
        #[llm(sensitive)]
        pin: String,
        note: Option<String>,
        #[serde(
            default,
            with = "serde_with::rust::double_option",
            skip_serializing_if = "Option::is_none"
        )]
        limit: Option<Option<u8>>,
    }
    #[llm_output]
    #[derive(Clone, Debug, PartialEq)]
    enum Card {
        Debit(Details),
        Credit(Details),
    }
    let details = |limit| Details {
        id: 7,
        pin: "918273".into(),
        note: Some("Gold".into()),
        limit,
    };
    let value = json!({"Credit": {"pin": "[redacted]", "limit": {"update": "keep"}}});

    let changes = json!([{"change": "set", "value": value}]);
    let updated = update(&Card::Debit(details(Some(Some(3)))), changes).await;
    assert_eq!(updated.unwrap().value, Card::Credit(details(Some(Some(3)))));

    let cleared = update(&details(None), json!([{"change": "clear limit"}])).await;
    assert_eq!(cleared.unwrap().value, details(Some(None)));
}
