//! A `sensitive` value is masked wherever it stands on a page or in a record, however it is written there.

use std::sync::mpsc::channel;

use chrono::NaiveDate;
use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval, Run};
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, llm_output};

use crate::bundle_fixtures::Files;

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
const LETTER: &str = "Pay Ada at DE89370400440532013000.\nBorn 5 March 1980, she earns €52,300.00 in Berlin.\n\
                      Once more: de89 3704 0044\n0532 0130 00, or IBANDE89370400440532013000.";

fn answer(name: &str, order: &str) -> String {
    json!({"name": name, "iban": IBAN, "born": "1980-03-05", "salary": 52_300, "order": order}).to_string()
}

fn good() -> String {
    answer("Ada", &format!("Pay Ada at {IBAN}"))
}

#[track_caller]
fn assert_masked(text: &str) {
    for secret in ["3704", "0532", "March", "1980", "52,300", "52300"] {
        assert!(!text.contains(secret), "{secret} is in {text}");
    }
}

/// Returns the page without its styles, whose numbers could be taken for a secret's.
fn body(page: &str) -> &str {
    page.split_once("<body>").unwrap().1
}

#[test]
fn the_evidence_page_masks_every_spelling_in_every_source() {
    let reference = format!("Reference {IBAN}");
    let page = Payee::parser().source(LETTER).source(&reference).parse(&good()).unwrap().quotes.to_html();
    assert_masked(body(&page));
    for rest in ["Ada", "she earns", "in Berlin.", "Reference ", "[redacted]"] {
        assert!(page.contains(rest), "{rest} is not in {page}");
    }
}

async fn evaluate(reply: &str, labels: serde_json::Value) -> Run {
    let mut case = Case::new("a", LETTER, labels);
    case.context.insert("note".to_owned(), format!("Her account is {IBAN}."));
    case.history.push(json!({"role": "user", "content": format!("It is {IBAN}.")}));
    let client = Scripted::texts([reply]).client();
    let eval = Eval::new("payees", Cases::<Payee>::new([case]).unwrap());
    let run = eval.run(|case| client.extract(&case.input).reasks(0)).await.unwrap();
    Run::from_json(&serde_json::to_string(&run).unwrap()).unwrap()
}

#[tokio::test]
async fn an_evaluations_reports_mask_labels_answers_and_inputs() {
    let labels = json!({"name": "Ada", "iban": IBAN, "born": "1980-03-05", "salary": 52_300});
    let right = evaluate(&good(), labels.clone()).await;
    let wrong_answers = [
        answer("Berlin", "Pay"),
        good().replace("52300", "1").replace("1980", "1981"),
        answer("Nobody", "Pay"),
        "I cannot say.".to_owned(),
    ];
    for reply in wrong_answers {
        let wrong = evaluate(&reply, labels.clone()).await;
        let comparison = right.compare(&wrong).unwrap();
        for page in [wrong.to_html(), comparison.to_html()] {
            let cases = page.split_once("<article>").unwrap().1;
            assert_masked(cases);
            assert!(cases.contains("in Berlin."), "{cases}");
        }
        assert_masked(wrong.to_string().split_once("why").unwrap().1);
    }
}

#[tokio::test]
async fn an_evaluations_page_masks_a_sensitive_value_that_has_no_label() {
    for reply in [answer("Berlin", "Pay"), answer("Nobody", "Pay"), "I cannot say.".to_owned()] {
        let page = evaluate(&reply, json!({"name": "Ada"})).await.to_html();
        assert_masked(page.split_once("<article>").unwrap().1);
    }
}

#[tokio::test]
async fn a_copy_in_another_field_is_in_no_report_or_audit_record() {
    let (sender, records) = channel();
    let client = Scripted::texts([answer("Ada", &format!("at {IBAN}")), good()]).client();
    let client =
        client.on_audit(move |record| sender.send(json!([record.result, record.violations])).unwrap());
    let outcome = client.extract::<Payee>(LETTER).run().await.unwrap();

    assert!(outcome.value.order.ends_with(IBAN));
    assert_masked(&records.recv().unwrap().to_string());
    for attempt in outcome.report.attempts {
        assert_masked(&json!([attempt.raw, attempt.violations]).to_string());
    }
}

#[test]
fn an_exported_type_keeps_its_sensitive_fields() {
    let output = Files::of::<Payee>("1").bundle().output().unwrap();
    let page = output.parser().source(LETTER).parse(&good()).unwrap().quotes.to_html();
    assert_masked(body(&page));
    assert!(page.contains("in Berlin."));
}
