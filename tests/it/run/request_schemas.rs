//! Tests the schema of a request: its place in each mode, its field order, its choices, and that it
//! matches the type.

use serde::{Deserialize, Deserializer};
use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, Mode, llm_output};

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::tickets::{VALID_REPLY, ask, ask_for, good_ticket};

pub(super) const MODES: [Mode; 4] = [Mode::Native, Mode::Tool, Mode::Json, Mode::Prompt];

#[tokio::test]
async fn each_mode_puts_the_schema_in_its_own_place() {
    for (wire, mode) in WIRES
        .into_iter()
        .flat_map(|wire| MODES.map(|mode| (wire, mode)))
    {
        let (server, client) = wire.serve_turns([Turn::answer(VALID_REPLY)]).await;

        let result = ask(&client).mode(mode).run().await;

        if (wire, mode) == (Wire::Anthropic, Mode::Json) {
            assert_eq!(
                (result.unwrap_err().kind(), server.count()),
                (ErrorKind::Config, 0),
                "Anthropic has no JSON mode"
            );
            continue;
        }

        let outcome = result.unwrap();
        assert_eq!(
            (outcome.value, outcome.report.mode),
            (good_ticket(), Some(mode))
        );

        let raw = server.requests().remove(0).body;
        let body = server.body(0);
        let instructions = wire.instructions(&body);
        let in_prompt =
            instructions.contains("priority") && instructions.contains("A few words on the fault.");
        // The schema is in the response format, in a tool, or in the instructions.
        let places = (
            wire.schema(&body).is_object(),
            wire.tool_names(&body) == ["Ticket"],
            in_prompt,
        );
        let expected = (
            mode == Mode::Native,
            mode == Mode::Tool,
            matches!(mode, Mode::Json | Mode::Prompt),
        );
        assert_eq!(places, expected, "{wire:?} {mode:?}: {raw}");

        assert!(
            wire == Wire::Anthropic || wire.forces_a_call(&body) == (mode == Mode::Tool),
            "{raw}"
        );
        if mode == Mode::Json {
            assert!(
                raw.contains("json_object") || raw.contains("application/json"),
                "{raw}"
            );
            assert!(instructions.to_lowercase().contains("json"));
        }
        if matches!(wire, Wire::Responses | Wire::Chat) && !in_prompt {
            assert!(raw.contains(r#""strict":true"#), "{raw}");
        }
    }
}

// The fields are in reverse alphabetical order, so a test notices if they are sorted.
#[llm_output]
#[derive(Debug)]
struct Verdict {
    working: String,
    lint: String,
    answer: bool,
}

#[tokio::test]
async fn the_request_bytes_keep_the_fields_in_declaration_order() {
    for (wire, mode) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, Mode::Native), (wire, Mode::Tool)])
    {
        let (server, client) = wire.serve_turns([Turn::refusal()]).await;

        ask_for::<Verdict>(&client)
            .mode(mode)
            .extra_body("user", json!("u1"))
            .await
            .unwrap_err();

        let raw = server.requests().remove(0).body;
        let offsets =
            ["\"working\":", "\"lint\":", "\"answer\":"].map(|key| raw.find(key).unwrap());
        assert!(offsets.is_sorted(), "{wire:?} {mode:?}: {raw}");
    }
}

#[tokio::test]
async fn choices_narrow_the_schema_and_are_validated_locally() {
    let (server, client) = Wire::Chat
        .serve_turns([
            Turn::text(r#"{"title":"Flood","priority":2}"#),
            Turn::text(VALID_REPLY),
        ])
        .await;

    let ticket = ask(&client)
        .choices("title", ["Leak", "Drip"])
        .await
        .unwrap();

    assert_eq!(ticket, good_ticket());
    assert_eq!(
        Wire::Chat.schema(&server.body(0))["properties"]["title"]["enum"],
        json!(["Leak", "Drip"])
    );
    assert_eq!(server.count(), 2);
}

#[tokio::test]
async fn choices_past_a_providers_limit_change_the_mode_or_fail_before_any_request() {
    // A strict schema may have 1,000 enum values, and these are 1,001.
    let too_many = || {
        (0..1000)
            .map(|number| format!("t{number}"))
            .chain(["Leak".to_owned()])
    };
    let model = Scripted::texts([VALID_REPLY]);

    let error = ask(&model.client())
        .choices("title", too_many())
        .mode(Mode::Native)
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("`Ticket.title` is past the 1000 enum values"),
        "{error}"
    );
    assert!(model.requests().is_empty());

    let report = ask(&model.client())
        .choices("title", too_many())
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (report.mode, model.requests()[0].tools[0].strict()),
        (Some(Mode::Tool), false)
    );
}

#[tokio::test]
async fn a_type_that_deserializes_differently_from_its_schema_fails_before_any_request() {
    #[derive(Debug, LlmOutput, PartialEq)]
    #[repr(u8)]
    enum Level {
        Low = 1,
        High = 2,
    }

    // The derive describes the variants by name, but this impl reads a number.
    impl<'de> Deserialize<'de> for Level {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Ok(if u8::deserialize(deserializer)? == 1 {
                Self::Low
            } else {
                Self::High
            })
        }
    }

    let model = Scripted::texts([r#"{"level":2}"#]);

    let error = model
        .client()
        .extract::<Vec<Level>>("text")
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Config, 0)
    );
    assert!(
        error.to_string().contains("`#[llm(wire = i64)]`"),
        "{error}"
    );

    // A wire type on the field makes the call work too.
    #[derive(Debug, Deserialize, LlmOutput)]
    struct Alarm {
        #[llm(wire = u8, one_of(1, 2))]
        level: Level,
    }

    assert_eq!(
        model.client().extract::<Alarm>("text").await.unwrap().level,
        Level::High
    );
}

#[tokio::test]
async fn a_choice_that_its_field_would_reject_is_a_config_error() {
    #[llm_output]
    #[derive(Debug)]
    struct Routing {
        #[llm(length(max = 8))]
        queue: Option<String>,
        #[llm(each(length(min = 2)))]
        tags: Vec<String>,
        host: std::net::Ipv4Addr,
    }
    let model = Scripted::texts([r#"{"queue":"billing","tags":[],"host":"192.0.2.1"}"#]);
    let call = || model.client().extract::<Routing>("x");

    for (path, good, bad) in [
        ("queue", "billing", "chargebacks"),
        ("tags", "vip", "x"),
        ("host", "192.0.2.1", "gateway"),
    ] {
        let error = call().choices(path, [good, bad]).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(
            error
                .to_string()
                .contains(&format!("include {bad:?}, which must")),
            "{error}"
        );
    }
    assert!(model.requests().is_empty());

    let routing = call().choices("queue", ["billing", "shipping"]).await;
    assert_eq!(routing.unwrap().queue.as_deref(), Some("billing"));
}
