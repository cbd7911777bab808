//! An imported schema works wherever a Rust type does: in calls, chunked calls, tools, evaluations
//! and bundles.

use serde_json::{Map, Value, json};
use structout_runtime::bundle::Bundle;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::Reply;
use structout_runtime::schema::Dialect;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Chunks, Decision, ErrorKind, Mode, Output, Tool, llm_output};

use super::{STRICT_DIALECTS, assert_strict, import, strict_schema_allows};
use crate::support::desk::customer;
use crate::support::formats::Turn;
use crate::support::script::{script, statuses, tool_calls};
use crate::support::strict::serve_strictly;

/// Returns an output with a quoted `id`, and a `multipleOf` that only the original schema checks.
fn order() -> Output {
    import(
        &json!({"title": "order", "required": ["id"], "properties": {
            "id": {"type": "string", "x-quoted": true},
            "packs": {"type": "integer", "multipleOf": 6},
        }}),
    )
}

#[tokio::test]
async fn a_call_re_asks_until_the_original_schema_is_met() {
    let replies = [
        r#"{"id": "A-1", "packs": 7}"#,
        r#"{"id": "A-1", "packs": null}"#,
    ];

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

    let error = Scripted::texts(replies)
        .client()
        .extract_as(&order(), "Order A-1")
        .reasks(0)
        .await
        .unwrap_err();

    assert_eq!(
        error.rejected::<Value>(),
        Some(json!({"id": "A-1", "packs": 7}))
    );

    // Narrowing a field to choices keeps the original schema's checks.
    let narrowed = Scripted::texts([replies[0]])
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
    let reader = Scripted::from_fn(|request| {
        let shown = format!("{:?}", request.messages);
        let ids: Vec<_> = ["A-1", "B-2"]
            .into_iter()
            .filter(|id| shown.contains(id))
            .collect();
        Ok(Reply::text(json!({"ids": ids}).to_string()))
    });
    let read = |last: &str| {
        let text = format!("A-1. {} {last}.", "Some words. ".repeat(100));
        reader
            .client()
            .extract_as(&import(&schema), text)
            .chunked(Chunks::chars(400))
    };

    assert_eq!(read("B-2").await.unwrap(), json!({"ids": ["A-1", "B-2"]}));
    assert_eq!(read("C-3").await.unwrap_err().kind(), ErrorKind::Invalid);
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

    let done = import(&json!({"type": "boolean"}));
    let ask = |replies: Vec<Reply>| {
        script(replies)
            .client()
            .extract_as(&done, "Ship A-1 and B-2")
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
        .resume_as(&done, checkpoint)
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

/// Picks the `nth` of an argument's accepted values in the data set, or the last if there are
/// fewer. The data set writes `""` for an argument that may be omitted, which gives `None`.
fn pick_accepted(options: &Value, nth: usize) -> Option<Value> {
    let options = options.as_array().unwrap();
    let option = options.get(nth).or(options.last())?;
    (option != "").then(|| resolve_options(option, nth))
}

/// Turns an accepted value into plain JSON, by picking among the options of each nested member.
fn resolve_options(accepted: &Value, nth: usize) -> Value {
    match accepted {
        Value::Object(members) => members
            .iter()
            .filter_map(|(name, options)| Some((name.clone(), pick_accepted(options, nth)?)))
            .collect::<Map<_, _>>()
            .into(),
        Value::Array(items) => items
            .iter()
            .map(|item| resolve_options(item, nth))
            .collect(),
        // JSON has one kind of number, so 5.0 comes back as 5.
        Value::Number(number) if number.as_f64().unwrap().fract() == 0.0 => {
            json!(number.as_f64().unwrap() as i64)
        }
        other => other.clone(),
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_function_schemas_are_sent_strict_and_their_labelled_answers_round_trip() {
    let folder = std::env::var("STRUCTOUT_SHARED").expect("STRUCTOUT_SHARED is set");
    let lines = std::fs::read_to_string(format!("{folder}/datasets/functions.jsonl")).unwrap();
    assert_eq!(lines.lines().count(), 100);

    for line in lines.lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();

        // One case says that a required argument may be left out, which its own schema does not
        // allow.
        for name in case["schema"]["required"].as_array().unwrap().clone() {
            case["right"][name.as_str().unwrap()]
                .as_array_mut()
                .unwrap()
                .retain(|option| option != "");
        }

        let output = import(&case["schema"]).name(case["name"].as_str().unwrap());
        assert_strict(&output);
        assert!(
            STRICT_DIALECTS
                .into_iter()
                .chain([Dialect::Local])
                .all(|dialect| output.schema(dialect).problem().is_none())
        );

        for (nth, model) in [
            "openai:gpt-5.6",
            "anthropic:claude-opus-5-5",
            "gemini:gemini-3.5-flash",
        ]
        .into_iter()
        .enumerate()
        {
            let answer = pick_accepted(&json!([case["right"]]), nth).unwrap();
            let reply = output
                .reply_for(&answer)
                .unwrap_or_else(|wrong| panic!("{}: {wrong}", case["id"]));

            assert!(strict_schema_allows(&output, &reply), "{}", case["id"]);

            let (_server, client) = serve_strictly(model, [Turn::answer(&reply)]).await;
            let call = client
                .extract_as(&output, case["input"].as_str().unwrap())
                .mode(Mode::Native)
                .exact(true);

            assert_eq!(call.await.unwrap(), answer, "{}", case["id"]);
        }
    }
}
