//! Tests which parts of a request a `quoted` value may come from.

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{ViolationKind, llm_output};

#[llm_output]
#[derive(Debug)]
struct Reference {
    #[llm(quoted)]
    order: String,
}

#[tokio::test]
async fn a_quote_may_come_from_the_input_or_context_but_not_examples_instructions_or_feedback() {
    // E-5 is only in the feedback on the first reply, and F-6 is only a document's name.
    for (order, accepted) in [
        ("A-1", true),
        ("B-2", true),
        ("C-3", false),
        ("D-4", false),
        ("E-5", false),
        ("F-6", false),
    ] {
        let reply = json!({"order": order}).to_string();
        let model = Scripted::texts([reply.as_str(), reply.as_str()]);
        let run = model
            .client()
            .extract::<Reference>("About A-1.")
            .context("F-6", "Also B-2.")
            .instructions("Like C-3.");
        let example = Reference {
            order: "D-4".to_owned(),
        };

        match run.example("See D-4.", &example).reasks(1).await {
            Ok(_) => assert!(accepted, "{order}"),
            Err(error) => {
                assert!(
                    !accepted && error.violations()[0].kind() == ViolationKind::Quote,
                    "{order}"
                )
            }
        }
    }
}
