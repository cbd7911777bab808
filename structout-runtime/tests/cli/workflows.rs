//! Tests the steps that lead from a schema to a gated bundle, or to a confidence threshold.

use serde_json::json;

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::fixture::Fixture;

#[tokio::test]
async fn a_bundle_starts_from_a_schema_and_is_tried_evaluated_and_gated() {
    let fixture = Fixture::new().await;
    for (init, check) in [
        ("init plain", "check plain"),
        ("init orders --schema schema.json", "check orders"),
    ] {
        assert_eq!(fixture.run(init).await.code, SUCCESS);
        assert_eq!(fixture.run(check).await.code, SUCCESS);
    }

    fixture.write(
        "orders/examples.jsonl",
        r#"{"input": "A-9", "output": {"orders": 9, "note": []}}"#,
    );
    assert!(
        fixture
            .run("check orders")
            .await
            .stdout
            .contains("case 1, output.note: must be a string")
    );

    fixture.write("orders/examples.jsonl", "");
    assert_eq!(
        fixture
            .run_with_stdin("extract --bundle orders", "A-1")
            .await
            .lines()[0]["value"],
        json!({"orders": ["A-1"]})
    );
    assert!(
        fixture.server.requests()[0]
            .body
            .contains("Write in English.")
    );

    fixture.write("cases.csv", "input,orders,note\nA-1,A-1,\nlate A-2,A-3,\n");
    let eval = "--json eval --bundle orders --cases cases.csv --out run.json --html run.html";
    fixture.set_rejects_key(true);
    assert_eq!(fixture.run(eval).await.code, BAD_USAGE);
    fixture.set_rejects_key(false);
    assert_eq!(fixture.run(eval).await.code, SUCCESS);
    assert!(fixture.read("run.html").contains("late A-2"));

    fixture.write("gate.txt", "correct >= 0.5");
    assert_eq!(
        fixture.run("publish orders --store s.db").await.code,
        SUCCESS
    );
    assert_eq!(
        fixture
            .run("record-gate run.json gate.txt --store s.db")
            .await
            .code,
        SUCCESS
    );
    assert_eq!(
        fixture.run("gate run.json correct>=0.6").await.code,
        FAILURE
    );

    fixture.write("cases.csv", "input,orders\ninvent,[]\n");
    assert_eq!(fixture.run(eval).await.code, FAILURE);
}

#[tokio::test]
async fn examples_and_confidence_lead_to_a_threshold_that_extract_applies() {
    let fixture = Fixture::new().await;
    let case = |number| {
        let order = format!("A-{number}");
        json!({"id": number, "input": format!("Order {order}"), "expected": {"orders": [order]}})
    };
    fixture.write(
        "cases.jsonl",
        (1..=30)
            .map(|number| format!("{}\n", case(number)))
            .collect::<String>(),
    );
    let options = "--schema schema.json --examples cases.jsonl --example-count 1 --confidence";

    assert_eq!(
        fixture
            .run(&format!(
                "eval {options} --cases cases.jsonl --out run.json"
            ))
            .await
            .code,
        SUCCESS
    );

    // Thirty cases are too few to show an error rate of 5%, and enough for 10%.
    let refused = fixture.run("threshold run.json --error-rate 0.05").await;
    assert!(
        refused.code == FAILURE && refused.stderr.contains("about 29 more"),
        "{}",
        refused.stderr
    );
    assert_eq!(
        fixture.run("threshold run.json --error-rate 10").await.code,
        BAD_USAGE
    );

    let found = fixture
        .run("threshold run.json --error-rate 0.1 --out threshold.json")
        .await;
    assert!(
        found.stdout.contains("accepts 30 of 30 cases"),
        "{}",
        found.stderr
    );

    let line = &fixture
        .run_with_stdin(
            &format!("extract {options} --threshold threshold.json"),
            "Order A-7",
        )
        .await
        .lines()[0];
    assert_eq!(
        line["confidence"],
        json!({"orders": 1.0, "orders[0]": 1.0, "note": 1.0})
    );
    assert_eq!(
        (&line["confidence_from"], &line["examples"]),
        (&json!({"votes": 5}), &json!(["1"]))
    );

    // The threshold does not apply without the options that it was found with.
    let stale = fixture
        .run("extract --schema schema.json --threshold threshold.json cases.jsonl")
        .await;
    assert!(
        stale.code == BAD_USAGE && stale.stderr.contains("other instructions, examples"),
        "{}",
        stale.stderr
    );
}
