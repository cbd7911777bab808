use std::collections::BTreeMap;

use structout_runtime::model::Reply;
use structout_runtime::{Chunks, LlmOutput, Method, Outcome, llm_output};

use super::{input, weighed, weighing};
use crate::eval_support::assert_close;

#[llm_output]
#[derive(Debug)]
struct Booking {
    name: Option<String>,
    people: Option<u8>,
}

async fn answered<T: LlmOutput + Send>(tokens: &'static str) -> Outcome<T> {
    let model = weighing("m", move |_| weighed(tokens));
    let outcome = model.client().extract::<T>("text").with_confidence().run().await.unwrap();
    assert_eq!(outcome.report.confidence.as_ref().unwrap().method(), Method::Probabilities);
    assert_eq!(model.requests().len(), 1);
    outcome
}

#[track_caller]
fn assert_confidences<T>(outcome: &Outcome<T>, expected: &[(&str, f64)]) {
    for (path, confidence) in expected {
        assert_close(outcome.confidence(path).unwrap(), *confidence);
    }
}

#[tokio::test]
async fn a_value_has_the_product_of_its_tokens_and_a_key_has_no_part_in_it() {
    let outcome = answered::<Booking>(
        r#"{"@0.1|name@0.1|":| "@0.9~ null@0.1|Ad@0.5|a@0.8|",| "|people@0.2|":| |2@0.7|}"#,
    )
    .await;
    assert_confidences(&outcome, &[("name", 0.36), ("people", 0.7), ("", 0.36)]);
    assert_eq!(outcome.confidence("nmae"), None);
}

#[tokio::test]
async fn a_choice_that_was_made_in_the_token_of_the_colon_counts() {
    let outcome = answered::<Booking>(r#"{"|name|":@0.6~":"@0.4|null|,"|people|":|2|}"#).await;
    assert_confidences(&outcome, &[("name", 0.6), ("people", 1.0)]);
}

#[tokio::test]
async fn a_rival_that_only_spaces_or_goes_on_differently_is_no_doubt() {
    let tokens =
        r#"{"|name|":| "@0.5~"@0.5|Ada|",@0.2~"}@0.7~ Lovelace@0.1| "|people|":| null@0.6~null@0.4|}@0.1"#;
    assert_confidences(&answered::<Booking>(tokens).await, &[("name", 0.9), ("people", 1.0)]);
}

#[tokio::test]
async fn a_quotes_letter_case_and_punctuation_are_the_sources_and_no_doubt() {
    #[llm_output]
    struct Times {
        #[llm(quoted)]
        quoted: String,
        free: String,
    }
    let value = r#" "|7|.@0.5~:@0.5|30|pm@0.1~ PM@0.7~am@0.2|"@0.5~."@0.5"#;
    let model = weighing("m", move |_| weighed(&format!(r#"{{"quoted":|{value}|, "free":|{value}|}}"#)));
    let outcome = model.client().extract::<Times>("At 7.30pm").with_confidence().run().await.unwrap();
    assert_confidences(&outcome, &[("quoted", 0.8), ("free", 0.025)]);
}

#[tokio::test]
async fn a_number_that_might_have_gone_on_is_in_doubt() {
    let outcome = answered::<Booking>(r#"{"name": null, "people":| |1|}@0.55~2@0.3~,@0.15"#).await;
    assert_confidences(&outcome, &[("people", 0.7)]);
}

#[tokio::test]
async fn a_list_is_in_doubt_where_it_might_have_been_longer_or_shorter() {
    let outcome = answered::<Vec<String>>(r#"{"items":| ["|a|",@0.8~"]@0.2| "|b|"]@0.6~",@0.4|}"#).await;
    assert_confidences(&outcome, &[("items[0]", 1.0), ("[1]", 0.8), ("items", 0.6)]);
    let empty = answered::<Vec<String>>(r#"{"items":| []@0.7~ ["@0.3|}"#).await;
    assert_confidences(&empty, &[("", 0.7)]);
}

#[tokio::test]
async fn a_field_is_no_surer_than_its_variant_or_than_that_its_object_is_there() {
    #[llm_output]
    enum Payment {
        Card { last: u8 },
        Cash { amount: u8 },
    }
    #[llm_output]
    struct Bill {
        guest: Option<Booking>,
        payment: Payment,
    }
    let tokens = r#"{"guest":| {"@0.6~ null@0.4|name": null, "people": null}|, "payment": {"|Card@0.7|": {"last": 4}}}"#;
    assert_confidences(&answered::<Bill>(tokens).await, &[("guest.name", 0.6), ("payment.Card.last", 0.7)]);
}

#[tokio::test]
async fn text_round_the_answer_is_passed_over() {
    let outcome = answered::<Booking>(
        "Sure@0.01|!\n```json\n@0.01|{\"name\":| \"|Zoë@0.5|\", \"people\": 2}|\n```@0.01",
    )
    .await;
    assert_confidences(&outcome, &[("name", 0.5), ("people", 1.0)]);
}

#[tokio::test]
async fn a_maps_entries_have_plain_paths_that_a_stored_report_leaves_out() {
    let outcome =
        answered::<BTreeMap<String, u8>>(r#"{"items": [{"key": "|desk@0.9|", "value":| |3@0.4|}]}"#).await;
    let confidence = outcome.report.confidence.unwrap();
    assert_eq!(confidence.iter_plain().collect::<Vec<_>>(), [("", 0.4), ("desk", 0.4)]);
    assert_eq!(confidence.get("[0].key"), Some(0.9));
    assert!(!format!("{confidence:?}{}", serde_json::json!(confidence)).contains("desk"));
}

#[tokio::test]
async fn tokens_that_do_not_spell_the_answer_give_way_to_votes() {
    for tokens in [r#"{"name": null@0.5"#, r#"{"name": null, "people": 2}@NaN"#] {
        let model = weighing("m", move |_| {
            let mut reply = Reply::text(r#"{"name": null, "people": 2}"#);
            reply.tokens = weighed(tokens).tokens;
            reply
        });
        let report = model.client().extract::<Booking>("text").with_confidence().run().await.unwrap().report;
        assert_eq!((report.confidence.unwrap().method(), report.attempts.len()), (Method::Votes(5), 5));
    }
}

#[tokio::test]
async fn a_call_that_does_not_ask_has_no_confidence() {
    let model = weighing("m", |_| weighed(r#"{"name": null, "people": 2}"#));
    let outcome = model.client().extract::<Booking>("text").run().await.unwrap();
    assert!(outcome.confidence("people").is_none() && !model.requests()[0].probabilities);
}

#[tokio::test]
async fn a_merged_null_is_as_sure_as_the_least_sure_chunk() {
    let model = weighing("m", |request| match input(request).contains("Ada") {
        true => weighed(r#"{"name":| "Ada"@0.8|, "people":| null@0.9|}"#),
        false => weighed(r#"{"name":| null@0.99|, "people":| null@0.3|}"#),
    });
    let input = format!("{}\n\n{}", "It is for Ada. ".repeat(16), "We are a few. ".repeat(17));
    let call = model.client().extract::<Booking>(input).chunked(Chunks::chars(250).overlap(0));
    assert_confidences(&call.with_confidence().run().await.unwrap(), &[("name", 0.8), ("people", 0.3)]);
}
