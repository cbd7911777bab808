//! Tests of a call's other settings when it is chunked: context, history, examples, choices and the
//! audit hook.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use structout_runtime::llm_output;
use structout_runtime::testing::Scripted;

use super::{Party, by_paragraph, call_by_paragraph, paragraphs};

#[tokio::test]
async fn context_goes_with_each_chunk_and_an_item_from_it_counts_once() {
    #[llm_output]
    struct Names {
        #[llm(each(quoted))]
        names: Vec<String>,
    }

    let each = [
        ("Bo came.", json!({"names": ["Ada", "Bo"]})),
        ("Cy came.", json!({"names": ["Ada", "Cy"]})),
    ];
    let (text, model) = paragraphs(&each, json!({"names": ["Ada"]}));
    let call = call_by_paragraph::<Names>(&model, &text).context("host", "Ada");

    let outcome = call.run().await.unwrap();
    let places: Vec<_> = outcome
        .quotes
        .iter()
        .map(|quote| (quote.text(), &*quote.source, quote.bytes.start))
        .collect();

    assert_eq!(
        places,
        [("Ada", "host", 0), ("Bo", "input", 0), ("Cy", "input", 62)]
    );
}

#[tokio::test]
async fn history_examples_and_choices_apply_to_every_chunk() {
    let answer = |name: &str, city: &str| json!({"name": name, "city": city}).to_string();
    let nothing = json!({"name": null, "city": null}).to_string();

    // The replies are for the earlier call, the first chunk, its re-ask since Paris is not a
    // choice, and the second chunk.
    let replies = [
        answer("Bo", "Rome"),
        answer("Ada", "Paris"),
        answer("Ada", "Oslo"),
        nothing,
    ];
    let model = Scripted::texts(replies);

    let earlier = model
        .client()
        .extract::<Party>("Bo, of Rome.")
        .run()
        .await
        .unwrap();
    let call = model
        .client()
        .extract::<Party>(format!("{:<60}\n\n{:<60}", "Ada buys.", "Signed."));
    let call = call.history(earlier.history).example(
        "Cy",
        &Party {
            name: "Cy".into(),
            city: None,
        },
    );
    let outcome = call
        .choices("city", ["Oslo"])
        .chunked(by_paragraph().concurrency(1))
        .run()
        .await
        .unwrap();

    assert_eq!(
        outcome.value,
        Party {
            name: "Ada".into(),
            city: Some("Oslo".into())
        }
    );

    // The second chunk follows two messages of the example and two of the history.
    assert_eq!(model.requests()[3].messages.len(), 5);

    let history = json!(outcome.history).to_string();
    assert!(
        ["Bo, of Rome", "Ada buys", "Signed", "Oslo"]
            .iter()
            .all(|text| history.contains(text)),
        "{history}"
    );
}

#[tokio::test]
async fn one_audit_record_has_the_merged_value_and_nothing_sensitive() {
    #[llm_output]
    #[derive(Debug)]
    struct Login {
        user: String,
        #[llm(sensitive, quoted)]
        password: String,
    }

    let each = [
        (
            "ada has hunter2",
            json!({"user": "ada", "password": "hunter2"}),
        ),
        (
            "It is now tulip9",
            json!({"user": null, "password": "tulip9"}),
        ),
    ];

    // The model resolves the conflict in the first round, and leaves it for review in the second.
    for decision in [json!("tulip9"), Value::Null] {
        let (text, model) = paragraphs(&each, json!({ "right_password": decision }));
        let records = Arc::new(Mutex::new(Vec::new()));
        let seen = records.clone();
        let client = model
            .client()
            .on_audit(move |record| seen.lock().unwrap().push(json!(record)));

        let shown = match client
            .extract::<Login>(text)
            .chunked(by_paragraph())
            .run()
            .await
        {
            Ok(outcome) => format!("{:?}", outcome.report),
            Err(error) => format!("{error:?} {:?} {:?}", error.report(), error.unfinished()),
        };
        let [record] = &records.lock().unwrap()[..] else {
            panic!("not one record")
        };

        assert_eq!(record["result"]["user"], "ada");

        let shown = format!("{shown} {record}");
        assert!(shown.contains("right_password"), "{shown}");
        assert!(
            !shown.contains("hunter2") && !shown.contains("tulip9"),
            "{shown}"
        );
    }
}
