//! Confidence from the logprobs of a reply's tokens.

use std::collections::BTreeMap;

use serde_json::json;
use structout_runtime::eval::Cases;
use structout_runtime::model::Reply;
use structout_runtime::{Chunks, Examples, LlmOutput, Method, Outcome, Output, llm_output};

use super::{last_input, logprobs_model, reply_from_tokens};
use crate::support::evaluations::assert_close;

#[llm_output]
#[derive(Debug)]
struct Booking {
    name: Option<String>,
    people: Option<u8>,
}

/// Extracts a `T` from a reply with these tokens, and asserts that its confidence came from their
/// logprobs in one request.
async fn extract_from_tokens<T: LlmOutput + Send>(tokens: &'static str) -> Outcome<T> {
    let model = logprobs_model("m", move |_| reply_from_tokens(tokens));
    let outcome = model
        .client()
        .extract::<T>("text")
        .with_confidence()
        .run()
        .await
        .unwrap();

    assert_eq!(
        outcome.report.confidence.as_ref().unwrap().method(),
        Method::Probabilities
    );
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
async fn confidence_is_the_product_of_a_values_tokens_and_ignores_its_key() {
    let outcome = extract_from_tokens::<Booking>(
        r#"{"@0.1|name@0.1|":| "@0.9~ null@0.1|Ad@0.5|a@0.8|",| "|people@0.2|":| |2@0.7|}"#,
    )
    .await;

    // The name has 0.9 * 0.5 * 0.8, and the whole answer has the confidence of its least sure
    // field.
    assert_confidences(&outcome, &[("name", 0.36), ("people", 0.7), ("", 0.36)]);
    assert_eq!(outcome.confidence("nmae"), None);
}

#[tokio::test]
async fn a_choice_that_was_made_in_the_token_of_the_colon_counts() {
    let outcome =
        extract_from_tokens::<Booking>(r#"{"|name|":@0.6~":"@0.4|null|,"|people|":|2|}"#).await;

    assert_confidences(&outcome, &[("name", 0.6), ("people", 1.0)]);
}

#[tokio::test]
async fn an_alternative_that_differs_only_in_spacing_or_after_the_value_agrees() {
    let tokens = concat!(
        r#"{"|name|":| "@0.5~"@0.5|Ada|",@0.2~"}@0.7~ Lovelace@0.1|"#,
        r#" "|people|":| null@0.6~null@0.4|}@0.1"#
    );

    assert_confidences(
        &extract_from_tokens::<Booking>(tokens).await,
        &[("name", 0.9), ("people", 1.0)],
    );
}

#[tokio::test]
async fn letter_case_and_punctuation_do_not_lower_a_quoted_texts_confidence() {
    #[llm_output]
    struct Times {
        #[llm(quoted)]
        quoted: String,
        free: String,
    }

    let value = r#" "|7|.@0.5~:@0.5|30|pm@0.1~ PM@0.7~am@0.2|"@0.5~."@0.5"#;
    let model = logprobs_model("m", move |_| {
        reply_from_tokens(&format!(r#"{{"quoted":|{value}|, "free":|{value}|}}"#))
    });

    let outcome = model
        .client()
        .extract::<Times>("At 7.30pm")
        .with_confidence()
        .run()
        .await
        .unwrap();

    // Only `am` counts against the quoted text. Every alternative counts against the free one.
    assert_confidences(&outcome, &[("quoted", 0.8), ("free", 0.025)]);
}

#[tokio::test]
async fn the_chance_of_another_digit_lowers_a_numbers_confidence() {
    let outcome =
        extract_from_tokens::<Booking>(r#"{"name": null, "people":| |1|}@0.55~2@0.3~,@0.15"#).await;

    // The brace and the comma both end the number, so their 0.55 and 0.15 add up.
    assert_confidences(&outcome, &[("people", 0.7)]);
}

#[tokio::test]
async fn the_chance_of_another_length_lowers_a_lists_confidence() {
    let outcome =
        extract_from_tokens::<Vec<String>>(r#"{"items":| ["|a|",@0.8~"]@0.2| "|b|"]@0.6~",@0.4|}"#)
            .await;

    assert_confidences(&outcome, &[("items[0]", 1.0), ("[1]", 0.8), ("items", 0.6)]);

    let empty = extract_from_tokens::<Vec<String>>(r#"{"items":| []@0.7~ ["@0.3|}"#).await;
    assert_confidences(&empty, &[("", 0.7)]);
}

#[tokio::test]
async fn a_fields_confidence_is_capped_by_its_variant_and_its_objects_presence() {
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

    let tokens = concat!(
        r#"{"guest":| {"@0.6~ null@0.4|name": null, "people": null}|, "#,
        r#""payment": {"|Card@0.7|": {"last": 4}}}"#
    );

    assert_confidences(
        &extract_from_tokens::<Bill>(tokens).await,
        &[("guest.name", 0.6), ("payment.Card.last", 0.7)],
    );
}

#[llm_output]
enum Queue {
    Cards,
    Loans,
    Other,
}

#[tokio::test]
async fn the_nearest_examples_raise_or_lower_an_options_confidence() {
    let pool = Examples::new([
        ("a", "a", Queue::Cards),
        ("b", "b", Queue::Loans),
        ("c", "c", Queue::Cards),
    ]);
    let pool = pool.ranked_by("in order", |_| async { Ok::<_, String>(vec![0, 1, 2]) });
    // The three options share 8 prior votes, and the examples add 1, 1/2 and 1/3 in their order.
    let other = 8.0 / 3.0;
    let cards = other + 1.0 + 1.0 / 3.0;
    let loans = other + 0.5;

    // Each row is the chosen option, its votes, and the votes of its strongest alternative.
    for (option, own, alternative) in [
        ("Cards", cards, loans),
        ("Loans", loans, cards),
        ("Other", other, cards),
    ] {
        let client = logprobs_model("m", move |_| {
            reply_from_tokens(&format!(r#"{{"value":| "|{option}@0.8|"|}}"#))
        })
        .client();
        let call = client.extract::<Queue>("text").with_confidence();
        assert_confidences(&call.clone().run().await.unwrap(), &[("", 0.8)]);

        let outcome = call.examples_from(&pool, 3).run().await.unwrap();
        assert_confidences(
            &outcome,
            &[("", 0.8 * own / (0.8 * own + 0.2 * alternative))],
        );
    }
}

#[tokio::test]
async fn examples_vote_only_on_options_outside_lists_that_they_have_a_label_for() {
    #[llm_output]
    struct Routing {
        queue: Option<Queue>,
    }
    #[llm_output]
    struct Triage {
        none: Option<Queue>,
        unlabelled: Option<Queue>,
        text: String,
        all: Vec<Queue>,
        routing: Option<Routing>,
    }

    let labels =
        json!({"none": null, "text": "x", "all": ["Loans"], "routing": {"queue": "Cards"}});
    let cases = Cases::<Triage>::from_jsonl(
        &json!({"id": "a", "input": "a", "expected": labels}).to_string(),
    );
    let pool = cases.unwrap().to_examples().unwrap();
    let tokens = concat!(
        r#"{"none":| null@0.5|, "unlabelled":| null@0.5|, "text":| "x"@0.5|, "#,
        r#""all": ["|Cards@0.5|"]|, "#,
        r#""routing":| {@0.7~ null@0.3|"queue":| "Cards"@0.68|}}"#
    );
    let call = logprobs_model("m", move |_| reply_from_tokens(tokens))
        .client()
        .extract::<Triage>("text")
        .examples_from(&pool, 1);

    assert_confidences(
        &call.with_confidence().run().await.unwrap(),
        &[
            // Null has 8/3 prior votes and the example's one, against the 8/3 of an alternative.
            ("none", 11.0 / 19.0),
            ("unlabelled", 0.5),
            ("text", 0.5),
            ("all[0]", 0.5),
            ("routing.queue", 0.7),
        ],
    );
}

#[tokio::test]
async fn examples_vote_on_an_optional_null_and_not_on_a_constant_a_quote_or_a_variant() {
    let letters = json!({"enum": ["a", "b", "c", "d"]});
    let variant = |tag| {
        let properties = json!({"tag": {"const": tag}, "k": letters});
        json!({"properties": properties, "required": ["tag", "k"]})
    };
    let quoted = json!({"type": "string", "enum": ["a", "b"], "x-quoted": true});
    let schema = json!({"required": ["constant", "quote", "union"], "properties": {
        "optional": letters,
        "constant": {"const": "a"},
        "quote": {"anyOf": [quoted, {"type": "null"}]},
        "union": {"oneOf": [variant("x"), variant("y")]},
    }});
    let output = Output::from_json_schema(&schema.to_string()).unwrap();
    let answer =
        json!({"optional": "b", "constant": "a", "quote": "b", "union": {"tag": "y", "k": "b"}});
    let tokens = concat!(
        r#"{"optional":| null@0.5|, "constant":| "a"@0.5|, "quote":| null@0.5|, "#,
        r#""union": {"tag": "|x@0.5|", "k": "|a@0.5|"}}"#
    );
    let call = logprobs_model("m", move |_| reply_from_tokens(tokens))
        .client()
        .extract_as(&output, "text");
    let call = call
        .examples_from(&Examples::new([("", "b", answer)]), 1)
        .with_confidence();

    assert_confidences(
        &call.run().await.unwrap(),
        &[
            // Null has 2 prior votes, against the 2 of `b` and the example's one.
            ("optional", 0.4),
            ("constant", 0.5),
            ("quote", 0.5),
            ("union.tag", 0.5),
            ("union.k", 0.5),
        ],
    );
}

#[tokio::test]
async fn text_around_the_answer_is_ignored() {
    let outcome = extract_from_tokens::<Booking>(
        "Sure@0.01|!\n```json\n@0.01|{\"name\":| \"|Zoë@0.5|\", \"people\": 2}|\n```@0.01",
    )
    .await;

    assert_confidences(&outcome, &[("name", 0.5), ("people", 1.0)]);
}

#[tokio::test]
async fn a_maps_entries_have_plain_paths_that_a_stored_report_leaves_out() {
    let outcome = extract_from_tokens::<BTreeMap<String, u8>>(
        r#"{"items": [{"key": "|desk@0.9|", "value":| |3@0.4|}]}"#,
    )
    .await;

    let confidence = outcome.report.confidence.unwrap();
    assert_eq!(
        confidence.iter_plain().collect::<Vec<_>>(),
        [("", 0.4), ("desk", 0.4)]
    );
    assert_eq!(confidence.get("[0].key"), Some(0.9));
    assert!(!format!("{confidence:?}{}", serde_json::json!(confidence)).contains("desk"));
}

#[tokio::test]
async fn unusable_tokens_fall_back_to_votes() {
    // In the first case the tokens do not spell the whole reply, and in the second a probability is
    // NaN.
    for tokens in [r#"{"name": null@0.5"#, r#"{"name": null, "people": 2}@NaN"#] {
        let model = logprobs_model("m", move |_| {
            let mut reply = Reply::text(r#"{"name": null, "people": 2}"#);
            reply.tokens = reply_from_tokens(tokens).tokens;
            reply
        });
        let report = model
            .client()
            .extract::<Booking>("text")
            .with_confidence()
            .run()
            .await
            .unwrap()
            .report;

        assert_eq!(
            (report.confidence.unwrap().method(), report.attempts.len()),
            (Method::Votes(5), 5)
        );
    }
}

#[tokio::test]
async fn a_call_that_does_not_ask_has_no_confidence() {
    let model = logprobs_model("m", |_| reply_from_tokens(r#"{"name": null, "people": 2}"#));

    let outcome = model
        .client()
        .extract::<Booking>("text")
        .run()
        .await
        .unwrap();

    assert!(outcome.confidence("people").is_none() && !model.requests()[0].probabilities);
}

#[tokio::test]
async fn a_merged_null_is_as_sure_as_the_least_sure_chunk() {
    let model = logprobs_model("m", |request| {
        if last_input(request).contains("Ada") {
            reply_from_tokens(r#"{"name":| "Ada"@0.8|, "people":| null@0.9|}"#)
        } else {
            reply_from_tokens(r#"{"name":| null@0.99|, "people":| null@0.3|}"#)
        }
    });
    let input = format!(
        "{}\n\n{}",
        "It is for Ada. ".repeat(16),
        "We are a few. ".repeat(17)
    );
    let call = model
        .client()
        .extract::<Booking>(input)
        .chunked(Chunks::chars(250).overlap(0));

    assert_confidences(
        &call.with_confidence().run().await.unwrap(),
        &[("name", 0.8), ("people", 0.3)],
    );
}

#[tokio::test]
async fn the_key_that_selects_an_untagged_variant_counts_if_a_variant_is_sensitive() {
    #[llm_output]
    #[serde(untagged)]
    enum Payment {
        Card {
            #[llm(sensitive)]
            card: String,
        },
        Cash {
            cash: String,
        },
    }

    let tokens = r#"{"value":|{"|card@0.6~cash@0.4|":|"|4111|"|}|}"#;

    assert_confidences(&extract_from_tokens::<Payment>(tokens).await, &[("", 0.6)]);
}

#[tokio::test]
async fn an_optional_field_is_no_surer_than_the_choice_to_write_it() {
    // Each row is a reply's tokens, and the confidences of `name` and `people`.
    for (tokens, name, people) in [
        (r#"{"name": "Ada|",@0.51~"}@0.49| "people": 2}"#, 1.0, 0.51),
        (
            r#"{"people":| |2|,@0.51~ }@0.49| "name": "Ada"}"#,
            0.51,
            1.0,
        ),
        (r#"{"|name@0.6~people@0.4|": "Ada", "people": 2}"#, 0.6, 1.0),
        (r#"{"@0.7~{}@0.3|name": "Ada", "people": 2}"#, 0.7, 0.7),
        // A null is the same as no key, and another spelling of a key leaves nothing out.
        (
            r#"{"name": "Ada|",@0.51~"}@0.49| "people": null}"#,
            1.0,
            1.0,
        ),
        (
            r#"{"|name@0.5~Name@0.3~n@0.2|": "Ada", "people": 2}"#,
            1.0,
            1.0,
        ),
    ] {
        let outcome = extract_from_tokens::<Booking>(tokens).await;

        assert_confidences(&outcome, &[("name", name), ("people", people)]);
    }
}

#[tokio::test]
async fn tokens_that_have_lost_a_split_character_still_give_probabilities() {
    // Each row is a name and its tokens, in which `?` stands for U+FFFD.
    for (name, tokens) in [
        ("Zoë", r#"Zo|?@0.5|?@0.8|","#),
        ("Zoë", r#"Zo?@0.5|?",@0.8"#),
        ("éë 李😊", r#"é|?|?@0.5| ??|?|?@0.8|?|?|","#),
    ] {
        let model = logprobs_model("m", move |_| {
            let tokens = format!(r#"<think>?</think>{{"name": "|{tokens}| "people":| |2@0.7|}}"#);
            let mut reply = reply_from_tokens(&tokens.replace('?', "\u{fffd}"));
            reply.turn.text = format!(r#"{{"name": "{name}", "people": 2}}"#);
            reply
        });
        let call = model.client().extract::<Booking>("text").with_confidence();

        let outcome = call.run().await.unwrap();

        assert_eq!(model.requests().len(), 1);
        assert_confidences(&outcome, &[("name", 0.4), ("people", 0.7)]);
    }
}

#[tokio::test]
async fn setting_out_to_copy_a_date_from_the_source_is_no_doubt_about_it() {
    #[llm_output]
    struct Bill {
        due: chrono::NaiveDate,
    }

    // Each row is an input, the tokens of the date, and its confidence.
    for (input, tokens, confidence) in [
        ("Due 25/12/2018", r#""|2|0@0.02~5@0.9|18-12-25"#, 0.92),
        ("Due 19/03/2018", r#""2@0.1~"1@0.8~"3@0.1|018-03-19"#, 0.9),
        ("Due MARCH 5, 2018", r#""|2018@0.1~March@0.7|-03-05"#, 0.8),
        // In the next three rows, the model meant another date, meant no date, and is unsure of the
        // month.
        (
            "25/12/2018, 24/01/2019",
            r#""|2|0@0.02~5@0.9|19-01-24"#,
            0.02,
        ),
        (
            "On 25/12/2018. Due soon",
            r#""|2@0.1~soon@0.9|018-12-25"#,
            0.1,
        ),
        (
            "25/12/2018, 25/11/2018",
            r#""|2|0@0.1~5@0.9|18-1|1@0.5~2@0.5|-25"#,
            0.5,
        ),
    ] {
        let reply = reply_from_tokens(&format!(r#"{{"due": |{tokens}|"}}"#));
        let client = logprobs_model("m", move |_| reply.clone()).client();

        let outcome = client.extract::<Bill>(input).with_confidence().run().await;

        assert_confidences(&outcome.unwrap(), &[("due", confidence)]);
    }
}
