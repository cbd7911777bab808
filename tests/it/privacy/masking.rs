//! Tests that a `sensitive` value is masked wherever it appears on a page or in a record, however
//! it is written there.

use std::sync::mpsc::channel;

use chrono::NaiveDate;
use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval, Run};
use structout_runtime::model::{ErrorKind, Failure, Reply, ToolCall};
use structout_runtime::stream::Item;
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, Tool, llm_output};

use crate::support::bundles::BundleFiles;

#[llm_output]
#[derive(Debug)]
struct Payee {
    #[llm(quoted)]
    name: String,
    #[llm(quoted, sensitive)]
    iban: String,
    #[llm(sensitive)]
    born: Option<NaiveDate>,
    #[llm(sensitive)]
    salary: Option<u32>,
    #[llm(quoted, pattern = "^Pay")]
    order: String,
}

const IBAN: &str = "DE89370400440532013000";
/// An input that has each sensitive value of a [`Payee`], and the IBAN in three forms.
const LETTER: &str = "Pay Ada at DE89370400440532013000.\n\
    Born 5 March 1980, she earns €52,300.00 in Berlin.\n\
    Once more: de89 3704 0044\n\
    0532 0130 00, or IBANDE89370400440532013000.";

/// Returns a reply with the sensitive values of [`LETTER`], and this name and order.
fn answer(name: &str, order: &str) -> String {
    json!({"name": name, "iban": IBAN, "born": "1980-03-05", "salary": 52_300, "order": order})
        .to_string()
}

/// Returns the right reply, whose `order` field repeats the IBAN.
fn right_answer() -> String {
    answer("Ada", &format!("Pay Ada at {IBAN}"))
}

/// Asserts that `text` has no part of the sensitive values of [`LETTER`].
#[track_caller]
fn assert_masked(text: &str) {
    for secret in ["3704", "0532", "March", "1980", "52,300", "52300"] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

/// Returns the page without its styles, whose numbers could be taken for a secret's.
fn page_body(page: &str) -> &str {
    page.split_once("<body>").unwrap().1
}

#[test]
fn the_evidence_page_masks_every_form_of_a_value_in_every_source() {
    let reference = format!("Reference {IBAN}");

    let page = Payee::parser()
        .source(LETTER)
        .source(&reference)
        .parse(&right_answer())
        .unwrap()
        .quotes
        .to_html();

    assert_masked(page_body(&page));
    for visible in ["Ada", "she earns", "in Berlin.", "Reference ", "[redacted]"] {
        assert!(page.contains(visible), "{visible} is not in {page}");
    }
}

/// Evaluates `reply` on [`LETTER`], with the IBAN in the context and history too. Returns the run
/// as it is read back from JSON.
async fn evaluate(reply: &str, labels: serde_json::Value) -> Run {
    let mut case = Case::new("a", LETTER, labels);
    case.context
        .insert("note".to_owned(), format!("Her account is {IBAN}."));
    case.history
        .push(json!({"role": "user", "content": format!("It is {IBAN}.")}));

    let client = Scripted::texts([reply]).client();
    let eval = Eval::new("payees", Cases::<Payee>::new([case]).unwrap());
    let run = eval
        .run(|case| client.extract(&case.input).reasks(0))
        .await
        .unwrap();
    Run::from_json(&serde_json::to_string(&run).unwrap()).unwrap()
}

/// Returns the part of an evaluation's page that shows its cases. The numbers in the summary before
/// it could be taken for a secret's.
fn cases_section(page: &str) -> &str {
    page.split_once("<article>").unwrap().1
}

#[tokio::test]
async fn an_evaluations_reports_mask_labels_answers_and_inputs() {
    let labels = json!({"name": "Ada", "iban": IBAN, "born": "1980-03-05", "salary": 52_300});
    let right = evaluate(&right_answer(), labels.clone()).await;

    // These answers have a wrong name, wrong sensitive values, a name that is not in the input, and
    // no JSON.
    let wrong_answers = [
        answer("Berlin", "Pay"),
        right_answer().replace("52300", "1").replace("1980", "1981"),
        answer("Nobody", "Pay"),
        "I cannot say.".to_owned(),
    ];

    for reply in wrong_answers {
        let wrong = evaluate(&reply, labels.clone()).await;
        let comparison = right.compare(&wrong).unwrap();

        for page in [wrong.to_html(), comparison.to_html()] {
            let cases = cases_section(&page);
            assert_masked(cases);
            assert!(cases.contains("in Berlin."), "{cases}");
        }

        // The text report lists its cases after the column heading "why".
        assert_masked(wrong.to_string().split_once("why").unwrap().1);
    }
}

#[tokio::test]
async fn an_evaluations_page_masks_a_sensitive_value_that_has_no_label() {
    for reply in [
        answer("Berlin", "Pay"),
        answer("Nobody", "Pay"),
        "I cannot say.".to_owned(),
    ] {
        let page = evaluate(&reply, json!({"name": "Ada"})).await.to_html();
        assert_masked(cases_section(&page));
    }
}

#[tokio::test]
async fn a_copy_in_another_field_is_in_no_report_or_audit_record() {
    let (sender, records) = channel();
    let client = Scripted::texts([answer("Ada", &format!("at {IBAN}")), right_answer()]).client();
    let client = client.on_audit(move |record| {
        sender
            .send(json!([record.result, record.violations]))
            .unwrap()
    });

    let outcome = client.extract::<Payee>(LETTER).run().await.unwrap();

    assert!(outcome.value.order.ends_with(IBAN));
    assert_masked(&records.recv().unwrap().to_string());
    for attempt in outcome.report.attempts {
        assert_masked(&json!([attempt.raw, attempt.violations]).to_string());
    }
}

#[tokio::test]
async fn a_copy_of_a_key_in_sensitive_json_is_masked() {
    #[llm_output]
    struct Consents {
        #[llm(sensitive)]
        by_account: serde_json::Value,
        note: String,
    }

    let reply = json!({"by_account": json!({IBAN: true}).to_string(), "note": IBAN});
    let client = Scripted::texts([reply.to_string()]).client();

    let outcome = client.extract::<Consents>(LETTER).run().await.unwrap();

    assert_masked(&json!(outcome.report.attempts[0].raw).to_string());
}

#[test]
fn an_exported_type_keeps_its_sensitive_fields() {
    let output = BundleFiles::of::<Payee>("1").bundle().output().unwrap();

    let page = output
        .parser()
        .source(LETTER)
        .parse(&right_answer())
        .unwrap()
        .quotes
        .to_html();

    assert_masked(page_body(&page));
    assert!(page.contains("in Berlin."));
}

#[llm_output(name = "pay")]
struct Pay {
    #[llm(sensitive)]
    iban: String,
}

fn pay() -> Tool<Pay> {
    Tool::read_only(async |_: Pay, _| Ok("Sent."))
}

#[llm_output]
#[derive(Debug)]
struct Receipt {
    #[llm(quoted)]
    name: String,
    note: String,
}

#[tokio::test]
async fn a_tools_sensitive_argument_is_masked_in_the_answer_and_in_a_later_call() {
    let call = Reply::calls([ToolCall::new("1", "pay", json!({"iban": IBAN}).to_string())]);
    let receipt =
        Reply::text(json!({"name": "Ada", "note": format!("Sent to {IBAN}.")}).to_string());
    let (sender, hook_texts) = channel();
    let attempt_sender = sender.clone();
    let client = Scripted::new([call, receipt.clone(), receipt].map(Ok))
        .client()
        .on_audit(move |record| sender.send(format!("{:?}", record.result)).unwrap())
        .on_attempt(move |attempt| attempt_sender.send(format!("{:?}", attempt.raw)).unwrap());

    let first = client
        .extract::<Receipt>(format!("Pay Ada at {IBAN}"))
        .tool(pay())
        .run()
        .await
        .unwrap();
    let follow_up = client
        .extract::<Receipt>("What did you send Ada?")
        .tool(pay())
        .history(first.history.clone());

    for outcome in [follow_up.run().await.unwrap(), first] {
        assert!(outcome.value.note.contains(IBAN));
        assert_masked(page_body(&outcome.quotes.to_html()));
        for attempt in &outcome.report.attempts {
            assert_masked(attempt.raw.as_ref().unwrap());
        }
    }

    // The hooks got three attempts and two audit records.
    let hook_texts: Vec<_> = hook_texts.try_iter().collect();
    assert_eq!(hook_texts.len(), 5);
    assert_masked(&hook_texts.concat());
}

#[llm_output]
#[derive(Debug)]
struct Note {
    #[llm(sensitive)]
    secret: Option<String>,
    #[llm(quoted)]
    note: String,
    reference: Option<u64>,
}

#[tokio::test]
async fn a_value_is_masked_in_a_numeric_field_and_in_an_earlier_attempt() {
    let account = 5_320_130_001_u64;

    // The first reply has the number before any reply has shown it to be sensitive.
    let model = Scripted::texts([
        json!({"secret": null, "note": format!("send to {account}"), "reference": null})
            .to_string(),
        json!({"secret": account.to_string(), "note": "Pay", "reference": account}).to_string(),
    ]);
    let (sender, records) = channel();
    let client = model
        .client()
        .on_audit(move |record| sender.send(record.clone()).unwrap());

    let outcome = client.extract::<Note>("Pay it.").run().await.unwrap();

    let record = records.recv().unwrap();
    assert_eq!(
        (outcome.value.reference, record.violations.len()),
        (Some(account), 1)
    );

    let attempts = outcome
        .report
        .attempts
        .iter()
        .map(|attempt| format!("{:?}{:?}", attempt.raw, attempt.violations));
    for text in attempts.chain([
        format!("{:?}{:?}", record.result, record.violations),
        outcome.quotes.to_html(),
    ]) {
        assert!(!text.contains("532013"), "{text}");
    }
}

#[tokio::test]
async fn a_value_is_masked_in_any_writing_system_in_json_escapes_and_in_a_documents_name() {
    // Each case is the value as the model gives it, and as the input has it.
    for (secret, written) in [
        ("Hauptstraße 5", "HAUPTSTRASSE 5"),
        ("Παπαδόπουλος", "ΠΑΠΑΔΌΠΟΥΛΟΣ"),
        ("Işık Demir", "IŞIK DEMİR"),
        ("José García", "JOSE\u{301} GARCI\u{301}A"),
        ("09012345678", "０９０－１２３４－５６７８"),
        ("12 Elm Street\nSpringfield", r"12 Elm Street\nSpringfield"),
        ("Jürgen Müller", r"J\u00FCrgen M\u00fcller"),
    ] {
        let answer = json!({"secret": secret, "note": "Pay", "reference": null}).to_string();
        let call = Scripted::texts([answer])
            .client()
            .extract::<Note>(format!("Pay {written}!"));

        let page = call
            .context(format!("{written}.pdf"), "A letter")
            .run()
            .await
            .unwrap()
            .quotes
            .to_html();

        assert!(
            page.contains(" [redacted]!") && page.contains("[redacted].pdf"),
            "{}",
            page_body(&page)
        );
    }
}

#[tokio::test]
async fn a_report_withholds_an_input_whose_sensitive_value_the_model_may_have_missed() {
    // The model misses the sensitive field, and the case has no label for it.
    let missed = json!({"secret": null, "note": "Pay", "reference": 1}).to_string();
    let case = json!({"input": format!("Pay {IBAN}"), "expected": {"reference": 2}});
    let client = Scripted::texts([missed]).client();
    let eval = Eval::new(
        "notes",
        Cases::<Note>::from_jsonl(&case.to_string()).unwrap(),
    );
    let unlabelled = eval
        .run(|case| client.extract::<Note>(case.input.as_str()))
        .await
        .unwrap();

    // The model never calls the tool that has the sensitive argument.
    let case = json!({"input": format!("Pay {IBAN}"), "tools": ["pay"]});
    let client = Scripted::texts([r#"{"name": "Pay", "note": ""}"#]).client();
    let eval = Eval::new(
        "payments",
        Cases::<Receipt>::from_jsonl(&case.to_string()).unwrap(),
    );
    let uncalled = eval
        .run(|case| client.extract::<Receipt>(case.input.as_str()).tool(pay()))
        .await
        .unwrap();

    for page in [unlabelled.to_html(), uncalled.to_html()] {
        assert!(
            page.contains("[withheld") && !page.contains(IBAN),
            "{}",
            page_body(&page)
        );
    }
}

#[tokio::test]
async fn a_report_has_no_confusion_matrix_of_a_sensitive_field_and_no_id_that_is_its_value() {
    #[llm_output]
    struct Patient {
        #[llm(sensitive, one_of("asthma", "gout"))]
        diagnosis: String,
        #[llm(sensitive)]
        number: String,
    }

    let case = json!({
        "id": "NHS-943476",
        "input": "Wheezes",
        "expected": {"diagnosis": "asthma", "number": "NHS-943476"},
    });
    let client = Scripted::texts([r#"{"diagnosis": "gout", "number": "none"}"#]).client();
    let eval = Eval::new(
        "patients",
        Cases::<Patient>::from_jsonl(&case.to_string()).unwrap(),
    );

    let run = eval
        .run(|case| client.extract::<Patient>(case.input.as_str()))
        .await
        .unwrap();

    for report in [run.to_html(), run.to_string()] {
        assert!(
            ["asthma", "gout", "943476"]
                .iter()
                .all(|secret| !report.contains(secret)),
            "{report}"
        );
    }
    assert!(
        run.summary()
            .overall
            .metric("recall.diagnosis.asthma")
            .is_some()
    );
}

#[tokio::test]
async fn a_copy_in_another_field_is_in_no_violation_of_a_streamed_item() {
    let item = answer("Ada", &format!("at {IBAN}"));
    let client = Scripted::texts([format!(r#"{{"items": [{item}]}}"#)]).client();

    let mut items = client.extract::<Vec<Payee>>(LETTER).reasks(0).items();

    let Some(Ok(Item::Invalid { violations, .. })) = items.next().await else {
        panic!("the item's order breaks its pattern");
    };
    assert_masked(&violations.to_string());
}

#[tokio::test]
async fn a_providers_error_that_repeats_an_earlier_answer_is_masked_in_its_attempt() {
    let echo = Failure::new(ErrorKind::BadRequest, format!("cannot read {IBAN}"));
    let model = Scripted::new([Ok(Reply::text(answer("Ada", "Berlin"))), Err(echo)]);
    let (sender, hooked) = channel();
    let client = model
        .client()
        .on_attempt(move |attempt| sender.send(attempt.error.clone()).unwrap());

    let error = client.extract::<Payee>(LETTER).await.unwrap_err();

    assert_masked(&error.to_string());
    let reported = &error.report().attempts[1].error;
    assert_eq!(reported.as_deref(), Some("cannot read [redacted]"));
    assert_eq!(hooked.try_iter().last().as_ref(), Some(reported));
}
