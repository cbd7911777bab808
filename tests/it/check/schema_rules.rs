//! A JSON Schema's `x-rules`, and the formats that have check digits.

use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, Output, SchemaError, llm_output};

fn invoice(rule: &str) -> Result<Output, SchemaError> {
    let number = json!({"type": "number"});
    let line = json!({"properties": {"amount": number, "code": {"type": "string"}}, "required": ["amount"]});
    let schema = json!({
        "properties": {"net": number, "tax": number, "total": number, "lines": {"items": line}},
        "required": ["net", "total", "lines"],
        "x-rules": [{"rule": rule, "message": "It must add up."}],
    });
    Output::from_json_schema(&schema.to_string())
}

fn answer() -> Value {
    json!({"net": 0.1, "tax": 0.2, "total": 0.3, "lines": [{"amount": 0.07, "code": "A-1"}, {"amount": 0.03}]})
}

/// Returns the message of the rule's violation, which is empty if there is none.
fn failure(rule: &str, value: &Value) -> String {
    let checked = invoice(rule).unwrap().reply_for(value);
    checked
        .err()
        .map(|violations| violations.to_string())
        .unwrap_or_default()
}

#[test]
fn rules_compute_with_exact_decimals() {
    for rule in [
        "net + tax == total",
        "sum(lines.map(l, l.amount)) == net",
        "lines.map(l, l.amount).sum() == self.net",
        "round(net * 0.25, 2) == 0.03 && abs(net - total) <= 0.2 && total / 3 == net",
        "lines.all(l, l.amount > 0) && lines.exists(l, has(l.code) && l.code.startsWith('A'))",
        "size(lines.filter(l, l.code == null)) == 1 && lines[0].code in ['A-1', 'B']",
        "max(lines.map(l, l.amount)) == 0.07 && min([net, tax]) == double('0.10')",
        "tax == null ? net == total : total > net",
    ] {
        assert_eq!(failure(rule, &answer()), "", "{rule}");
        assert_eq!(
            failure(&format!("!({rule})"), &answer()),
            "It must add up.",
            "{rule}"
        );
    }
}

#[test]
fn a_rule_that_cannot_be_evaluated_does_not_pass() {
    let untaxed = json!({"net": 1, "total": 1, "lines": []});
    assert!(failure("net + tax == total", &untaxed).contains("is missing"));
    assert_eq!(failure("net + tax == total || tax == null", &untaxed), "");

    for (rule, cause) in [
        ("lines[0].code != 5", "another type"),
        ("net / (tax - 0.2) > 0", "divided by zero"),
        ("lines[2].amount > 0", "too few items"),
        ("net", "another type"),
    ] {
        assert!(failure(rule, &answer()).contains(cause), "{rule}");
    }
}

#[test]
fn the_work_of_a_rule_is_bounded() {
    let long = json!({"net": 200, "total": 0, "lines": vec![json!({"amount": 0.01}); 20_000]});
    assert_eq!(failure("sum(lines.map(l, l.amount)) == net", &long), "");

    let quadratic = "lines.all(a, lines.all(b, a.amount == b.amount))";
    let doubling = format!("size(['ab']{}[0]) > 0", ".map(s,s+s)".repeat(40));
    for rule in [quadratic, &doubling] {
        assert!(failure(rule, &long).contains("million steps"), "{rule}");
    }
    assert_eq!(
        failure(&format!("0{} == 240", "+1".repeat(240)), &answer()),
        ""
    );
}

#[test]
fn a_rule_that_could_never_be_evaluated_is_refused_with_its_place() {
    for (rule, cause) in [
        ("net + vat == total", "`vat` is not a property"),
        ("amount > 0", "`amount` is not a property"),
        ("lines.all(l, l.amont == null)", "`amont` is not a property"),
        ("total(lines) > 0", "`total` is not a function"),
        ("round(net) > 0", "takes 2 arguments"),
        ("net + tax = total", "no CEL expression"),
        (
            &format!("{}net{} > 0", "[".repeat(200), "]".repeat(200)),
            "no CEL expression",
        ),
        (&"net > 0 && ".repeat(100), "500 bytes"),
    ] {
        let error = invoice(rule).unwrap_err().to_string();
        assert!(
            error.contains(cause) && error.contains("#/x-rules"),
            "{error}"
        );
    }

    for schema in [
        r#"{"type": "number", "x-rule": {"rule": "self > 0"}}"#,
        r#"{"type": "number", "x-rules": [{"expr": "self > 0"}]}"#,
    ] {
        assert!(Output::from_json_schema(schema).is_err(), "{schema}");
    }
}

#[test]
fn a_rule_on_an_item_names_that_item() {
    let schema = r##"{"items": {"anyOf": [{"$ref": "#/$defs/range"}, {"type": "null"}]}, "$defs": {"range": {
        "properties": {"from": {"type": "string"}, "to": {"type": "string"}},
        "x-rules": [{"rule": "from <= to"}]
    }}}"##;
    let ranges = json!([null, {"from": "2026-03-01", "to": "2026-02-28"}]);

    let violations = Output::from_json_schema(schema)
        .unwrap()
        .reply_for(&ranges)
        .unwrap_err();

    assert_eq!(violations.to_string(), "items[1]: must meet `from <= to`");
}

#[tokio::test]
async fn a_failed_rule_is_asked_again_once_and_then_held() {
    let output = invoice("net + tax == total").unwrap();
    let reply = |tax: Value| json!({"net": 100, "tax": tax, "total": 119, "lines": []}).to_string();

    let client = Scripted::texts([reply(json!(16)), reply(json!(19))]).client();
    assert_eq!(
        client.extract_as(&output, "a bill").await.unwrap()["tax"],
        19
    );

    for kept in [json!(16), Value::Null] {
        let model = Scripted::texts([reply(json!(16)), reply(kept), reply(json!(19))]);
        let error = model
            .client()
            .extract_as(&output, "a bill")
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), error.report().attempts.len()),
            (ErrorKind::NeedsReview, 2)
        );
        assert_eq!(error.unfinished().unwrap().value["total"], 119);
    }
}

#[test]
fn a_wrong_check_digit_is_a_violation() {
    #[llm_output]
    #[derive(Debug)]
    struct Payment {
        #[llm(quoted)]
        account: iban::Iban,
    }
    const SOURCE: &str = "Pay to DE44 5001 0517 5407 3249 31 or DE44 5001 0517 5407 3249 37.";
    let account = |format| json!({"properties": {"account": {"type": "string", "format": format, "x-quoted": true}}});
    let imported = Output::from_json_schema(&account("iban").to_string()).unwrap();

    for right in ["DE44500105175407324931", "DE44 5001 0517 5407 3249 31"] {
        let reply = json!({ "account": right }).to_string();
        let parsed = imported.parser().source(SOURCE).parse(&reply).unwrap();

        assert_eq!(parsed.value["account"], "DE44500105175407324931");
        assert!(Payment::parser().source(SOURCE).parse(&reply).is_ok());
    }

    let misread = r#"{"account": "DE44 5001 0517 5407 3249 37"}"#;
    assert!(imported.parser().source(SOURCE).parse(misread).is_err());
    assert!(Payment::parser().source(SOURCE).parse(misread).is_err());

    let security = Output::from_json_schema(&account("isin").to_string()).unwrap();
    assert!(
        security
            .reply_for(&json!({"account": "US0378331005"}))
            .is_ok()
    );
    assert!(
        security
            .reply_for(&json!({"account": "US0378331006"}))
            .is_err()
    );
}
