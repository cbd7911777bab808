//! Tests how a call's settings, extra fields and headers reach the request.

use serde_json::json;
use structout_runtime::Mode;
use structout_runtime::model::Profile;
use structout_runtime::testing::Scripted;

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::strict_server::serve_strictly;
use crate::support::tickets::{INVALID_REPLY, VALID_REPLY, ask};

#[tokio::test]
async fn settings_are_sent_only_when_set() {
    for wire in WIRES {
        let (server, client) = serve_strictly(
            wire.non_reasoning_model(),
            [VALID_REPLY, INVALID_REPLY, VALID_REPLY].map(Turn::text),
        )
        .await;

        ask(&client).await.unwrap();
        let plain = server.body(0);
        assert_eq!(wire.temperature(&plain), None, "{wire:?}");
        assert_eq!(
            wire.max_tokens(&plain).is_number(),
            wire == Wire::Anthropic,
            "only Anthropic demands a cap"
        );
        assert!(
            plain.get("tools").is_none() && plain.get("tool_choice").is_none(),
            "{plain}"
        );
        assert!(
            wire != Wire::Responses || plain["store"] == false,
            "{plain}"
        );

        ask(&client)
            .temperature(0.25)
            .max_tokens(100)
            .reask_max_tokens(300)
            .extra_body("labels", json!({"team": "roofs"}))
            .header("x-team", "roofs")
            .await
            .unwrap();

        // The second call makes two requests, since its first answer is invalid.
        for (request, cap) in server.requests()[1..].iter().zip([100, 300]) {
            let body = request.json();
            assert_eq!(
                (wire.temperature(&body), wire.max_tokens(&body)),
                (Some(&json!(0.25)), &json!(cap)),
                "{wire:?}"
            );
            assert_eq!(
                (body["labels"]["team"].as_str(), request.header("x-team")),
                (Some("roofs"), Some("roofs"))
            );
        }
        assert_eq!(
            (server.count(), server.connections()),
            (3, 1),
            "the connection is kept"
        );
    }
}

#[tokio::test]
async fn an_extra_field_with_the_name_of_a_setting_is_sent_once() {
    let (server, client) = Wire::Chat.serve_turns([Turn::text(VALID_REPLY)]).await;

    ask(&client)
        .temperature(0.5)
        .extra_body("temperature", json!(1.5))
        .await
        .unwrap();

    assert_eq!(
        server.requests()[0].body.matches("\"temperature\"").count(),
        1
    );
}

#[tokio::test]
async fn an_extra_field_is_merged_into_the_object_that_holds_the_schema() {
    let (server, client) = Wire::Gemini.serve_turns([Turn::text(VALID_REPLY)]).await;

    ask(&client)
        .extra_body(
            "generationConfig",
            json!({"thinkingConfig": {"thinkingBudget": 0}}),
        )
        .await
        .unwrap();

    let body = server.body(0);
    assert_eq!(
        body["generationConfig"]["thinkingConfig"]["thinkingBudget"],
        0
    );
    assert!(Wire::Gemini.schema(&body).is_object(), "{body}");
}

#[tokio::test]
async fn vet_finds_a_wrong_path_of_choices_and_a_mode_that_the_model_lacks() {
    let mut profile = Profile::new("scripted", "model");
    profile.modes = vec![Mode::Prompt];
    let client = Scripted::texts([VALID_REPLY])
        .with_profile(profile)
        .client();

    ask(&client).choices("title", ["Leak"]).vet().unwrap();
    for call in [
        ask(&client).choices("titel", ["Leak"]),
        ask(&client).mode(Mode::Native),
    ] {
        let vetted = call.vet().unwrap_err();
        assert_eq!(vetted.to_string(), call.await.unwrap_err().to_string());
    }
}
