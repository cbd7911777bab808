//! An imported schema works wherever a Rust type does: in parsers, calls, chunked calls, tools,
//! evaluations and bundles.

use serde_json::{Value, json};
use structout_runtime::bundle::Bundle;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Chunks, Decision, ErrorKind, Output, RepairKind, Tool, llm_output};

use super::import;
use crate::support::script::{script, statuses, tool_calls};
use crate::support::tickets::customer;

/// Returns an output with a quoted `id`, and a `multipleOf` that only the original schema checks.
fn order() -> Output {
    import(
        &json!({"title": "order", "required": ["id"], "properties": {
            "id": {"type": "string", "x-quoted": true},
            "packs": {"type": "integer", "multipleOf": 6},
        }}),
    )
}

#[test]
fn repairs_and_evidence_work_as_for_a_rust_type() {
    let output = import(&json!({"properties": {
        "issued": {"type": "string", "format": "date", "x-quoted": true},
        "prices": {"additionalProperties": {"type": "number", "x-quoted": true}},
        "tags": {"type": "array", "items": {"type": "string"}, "x-quoted": true},
        "urgency": {"enum": ["low", "high"]},
    }}));
    let parser = output.parser().source("3 March 2026: desk 1.200,00 €, oak");
    let reply = concat!(
        r#"{"issued": "2026-3-3", "prices": {"desk": "1200.0"}, "#,
        r#""tags": ["oak"], "urgency": "HIGH",}"#,
    );

    let parsed = parser.parse(reply).unwrap();
    assert_eq!(
        parsed.value,
        json!({
            "issued": "2026-03-03",
            "prices": {"desk": 1200},
            "tags": ["oak"],
            "urgency": "high",
        })
    );
    assert!(
        parsed
            .repairs
            .iter()
            .any(|repair| repair.kind == RepairKind::Spelling)
    );

    let found: Vec<_> = parsed
        .quotes
        .iter()
        .map(|evidence| (&*evidence.plain_path, evidence.text()))
        .collect();

    assert_eq!(
        found,
        [
            ("issued", "3 March 2026"),
            ("prices.desk", "1.200,00"),
            ("tags[0]", "oak")
        ]
    );

    // "teak" is not in the source.
    assert!(
        parser
            .parse(&reply.replace("oak", "teak"))
            .unwrap_err()
            .to_string()
            .starts_with("tags[0]: must be copied")
    );
}

/// A reply that the strict schema of `order()` allows, and that its `multipleOf` does not.
const SEVEN_PACKS: &str = r#"{"id": "A-1", "packs": 7}"#;

#[tokio::test]
async fn a_call_re_asks_until_the_original_schema_is_met() {
    let replies = [SEVEN_PACKS, r#"{"id": "A-1", "packs": null}"#];

    let outcome = Scripted::texts(replies)
        .client()
        .extract_as(&order(), "Order A-1")
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.value, json!({"id": "A-1"}));
    assert_eq!(
        outcome.report.attempts[0].violations[0].to_string(),
        "packs: it is not a multiple of 6"
    );
    assert_eq!(outcome.evidence("id").unwrap().bytes, 6..9);
}

#[tokio::test]
async fn an_error_keeps_the_value_that_the_original_schema_rejected() {
    let error = Scripted::texts([SEVEN_PACKS])
        .client()
        .extract_as(&order(), "Order A-1")
        .reasks(0)
        .await
        .unwrap_err();

    assert_eq!(
        error.rejected::<Value>(),
        Some(json!({"id": "A-1", "packs": 7}))
    );
}

#[tokio::test]
async fn narrowing_a_field_to_choices_keeps_the_original_schemas_checks() {
    let narrowed = Scripted::texts([SEVEN_PACKS])
        .client()
        .extract_as(&order(), "A-1")
        .choices("id", ["A-1"]);

    assert_eq!(
        narrowed.reasks(0).await.unwrap_err().kind(),
        ErrorKind::Invalid
    );
}

#[tokio::test]
async fn the_original_schema_validates_the_merged_answer_and_not_each_chunk() {
    let schema = json!({
        "required": ["ids"],
        "properties": {
            "ids": {
                "type": "array",
                "items": {"type": "string"},
                "x-quoted": true,
                "contains": {"const": "B-2"},
            },
        },
    });

    // The mock model lists the ids in its chunk, so only the last chunk can satisfy `contains`.
    let model = Scripted::from_fn(|request| {
        let shown = format!("{:?}", request.messages);
        let ids: Vec<_> = ["A-1", "B-2"]
            .into_iter()
            .filter(|id| shown.contains(id))
            .collect();
        Ok(Reply::text(json!({"ids": ids}).to_string()))
    });
    let extract = |last_id: &str| {
        let text = format!("A-1. {} {last_id}.", "Some words. ".repeat(100));
        model
            .client()
            .extract_as(&import(&schema), text)
            .chunked(Chunks::chars(400))
    };

    assert_eq!(
        extract("B-2").await.unwrap(),
        json!({"ids": ["A-1", "B-2"]})
    );
    assert_eq!(
        extract("C-3").await.unwrap_err().kind(),
        ErrorKind::NeedsReview
    );
}

#[tokio::test]
async fn a_tool_with_an_imported_schema_has_the_same_policies_as_a_typed_one() {
    let ship =
        Tool::write(|order: Value, _| async move { Ok(format!("{} is on its way", order["id"])) })
            .arguments(&order().name("ship.order"))
            .authorize(|_, order| {
                if order["id"] == "B-2" {
                    Err("not yours".into())
                } else {
                    Ok(())
                }
            })
            .needs_approval(|order| order["packs"].as_u64() > Some(6));

    let boolean = import(&json!({"type": "boolean"}));
    let ask = |replies: Vec<Reply>| {
        script(replies)
            .client()
            .extract_as(&boolean, "Ship A-1 and B-2")
            .caller(customer())
            .tool(ship.clone())
    };
    let call = |arguments| tool_calls(&[("c", "ship_order", arguments)]);
    let yes = Reply::text(r#"{"value": true}"#);

    // Arguments are validated, and the same arguments in another form are a repeated call.
    let arguments = [
        r#"{"id": "A-1", "packs": 5}"#,
        r#"{"id": "A-1", "packs": 6}"#,
        r#"{"packs": 6.0, "id": "A-1"}"#,
    ];

    let outcome = ask(arguments
        .map(call)
        .into_iter()
        .chain([yes.clone()])
        .collect())
    .run()
    .await
    .unwrap();

    assert_eq!(
        statuses(&outcome.report)[1..],
        [ToolStatus::Ok, ToolStatus::Repeated]
    );
    assert!(
        outcome.report.tool_calls[0]
            .result
            .contains("not a multiple of 6")
    );

    // The authorization check applies.
    assert_eq!(
        ask(vec![call(r#"{"id": "B-2"}"#)])
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );

    // A large order pauses for approval, and can be resumed.
    let paused = ask(vec![call(r#"{"id": "A-1", "packs": 12}"#)])
        .await
        .unwrap_err();
    let mut checkpoint = paused.checkpoint().unwrap().clone();
    let id = checkpoint.pending()[0].id.clone();
    checkpoint.decide(&id, Decision::approve("lead")).unwrap();

    let resumed = script([yes])
        .client()
        .resume_as(&boolean, checkpoint)
        .caller(customer())
        .tool(ship.clone())
        .run()
        .await
        .unwrap();

    assert_eq!(
        (resumed.value, statuses(&resumed.report)),
        (json!(true), vec![ToolStatus::Ok])
    );
}

#[tokio::test]
async fn an_evaluation_treats_a_null_label_as_an_omitted_property() {
    let cases = [
        Case::new("none", "A-1", json!({"id": "A-1", "packs": null})),
        Case::new("six", "A-1, six", json!({"packs": 6})),
    ];
    let client = Scripted::from_fn(|_| Ok(Reply::text(r#"{"id": "A-1", "packs": null}"#))).client();
    let eval = Eval::new("orders", Cases::new_as(&order(), cases).unwrap());

    let run = eval
        .run(|case| client.extract_as(&order(), &case.input))
        .await
        .unwrap();

    assert_eq!(
        run.failed_cases()
            .iter()
            .map(|case| &*case.id)
            .collect::<Vec<_>>(),
        ["six"]
    );

    // A required property cannot be labelled null.
    assert!(Cases::new_as(&order(), [Case::new("", "A-1", json!({"id": null}))]).is_err());
}

#[tokio::test]
async fn an_exported_bundle_runs_without_its_rust_type_and_keeps_quoted_fields() {
    #[llm_output]
    struct Order {
        /// As the customer writes it.
        #[llm(quoted)]
        id: Option<String>,
    }

    let folder = tempfile::tempdir().unwrap();
    let manifest =
        "format = 1\nid = \"a\"\nversion = 1\ninstructions = \"a.jinja\"\noutput = \"a.json\"";
    std::fs::write(folder.path().join("bundle.toml"), manifest).unwrap();
    std::fs::write(folder.path().join("a.jinja"), "Find the order.").unwrap();
    structout_runtime::bundle::export::<Order>(folder.path().join("a.json")).unwrap();

    let bundle = Bundle::open(folder.path()).unwrap();
    let output = bundle.output().unwrap();
    assert_eq!(output.outline(), Output::<Order>::new().outline());

    // "A-2" is not in the input, so the first reply is re-asked.
    let client = Scripted::texts([r#"{"id": "A-2"}"#, r#"{"id": "A-1"}"#]).client();
    assert_eq!(
        client
            .extract_as(&output, "Order A-1")
            .bundle(&bundle)
            .await
            .unwrap(),
        json!({"id": "A-1"})
    );

    // An output other than the bundle's is an error.
    let other = client
        .extract_as(&order(), "Order A-1")
        .bundle(&bundle)
        .await
        .unwrap_err();

    assert_eq!(other.kind(), ErrorKind::Config);
}
