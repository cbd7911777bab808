//! Tests what goes into a request: prompts, modes, settings, history and attachments.

use serde_json::{Value, json};
use structout_runtime::model::Message;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, History, Media, Mode, ViolationKind, llm_output};

use crate::support::bodies::strings;
use crate::support::desk::{
    BAD, Counter, GOOD, INPUT, Ticket, ask, ask_for, find_order, finish, good_ticket,
};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::strict::serve_strictly;

const MODES: [Mode; 4] = [Mode::Native, Mode::Tool, Mode::Json, Mode::Prompt];
/// The first bytes of a PNG file, and their Base64.
const PNG: (&[u8], &str) = (b"\x89PNG\r\n\x1a\n\0", "iVBORw0KGgoA");
/// The first bytes of a PDF file, and their Base64.
const PDF: (&[u8], &str) = (b"%PDF-1.7\n", "JVBERi0xLjcK");

#[llm_output]
#[derive(Debug)]
struct Reference {
    #[llm(quoted)]
    order: String,
}

#[tokio::test]
async fn user_text_goes_in_user_turns_and_instructions_do_not() {
    for wire in WIRES {
        let (server, client) = wire.serve_turns([Turn::text(GOOD)]).await;
        let example = Ticket {
            title: "Stuck door".to_owned(),
            priority: 4,
        };

        let run = ask(&client)
            .instructions("Be terse.")
            .instructions("Use British spelling.");
        run.context("warranty", "Roofs have ten years.")
            .example("My door sticks.", &example)
            .await
            .unwrap();

        let body = server.body(0);
        let instructions = wire.instructions(&body);
        let turns = wire.conversation(&body);
        for wanted in ["Be terse.", "Use British spelling.", "data"] {
            assert!(
                instructions.contains(wanted),
                "{wire:?}: {wanted} in {instructions}"
            );
        }
        for data in [INPUT, "warranty", "Roofs have ten years."] {
            assert!(
                !instructions.contains(data) && wire.last_turn(&body).contains(data),
                "{wire:?}: {data}"
            );
        }
        assert_eq!(turns.len(), 3, "{wire:?}");
        assert!(strings(&turns[0]).contains("My door sticks."));
        assert!(strings(&turns[1]).contains(r#"{"title":"Stuck door","priority":4}"#));
        assert_eq!(turns[2]["role"], "user");
    }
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

#[tokio::test]
async fn settings_are_sent_only_when_set() {
    for wire in WIRES {
        let (server, client) = serve_strictly(
            wire.non_reasoning_model(),
            [GOOD, BAD, GOOD].map(Turn::text),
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

        let run = ask(&client)
            .temperature(0.25)
            .max_tokens(100)
            .reask_max_tokens(300);
        run.extra_body("labels", json!({"team": "roofs"}))
            .header("x-team", "roofs")
            .await
            .unwrap();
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
async fn an_extra_field_does_not_repeat_a_key() {
    let (server, client) = Wire::Chat.serve_turns([Turn::text(GOOD)]).await;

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
    let (server, client) = Wire::Gemini.serve_turns([Turn::text(GOOD)]).await;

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
async fn each_mode_puts_the_schema_in_its_own_place() {
    for (wire, mode) in WIRES
        .into_iter()
        .flat_map(|wire| MODES.map(|mode| (wire, mode)))
    {
        let (server, client) = wire.serve_turns([Turn::answer(GOOD)]).await;

        let result = ask(&client).mode(mode).run().await;

        if (wire, mode) == (Wire::Anthropic, Mode::Json) {
            assert_eq!(
                (result.unwrap_err().kind(), server.count()),
                (ErrorKind::Config, 0),
                "it has no JSON mode"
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
            Turn::text(GOOD),
        ])
        .await;

    assert_eq!(
        ask(&client)
            .choices("title", ["Leak", "Drip"])
            .await
            .unwrap(),
        good_ticket()
    );
    assert_eq!(
        Wire::Chat.schema(&server.body(0))["properties"]["title"]["enum"],
        json!(["Leak", "Drip"])
    );
    assert_eq!(server.count(), 2);
}

#[tokio::test]
async fn a_stored_history_continues_in_any_wire_format() {
    for (from, to) in WIRES
        .into_iter()
        .flat_map(|from| WIRES.map(|to| (from, to)))
    {
        let call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed("c2lnLTE=");
        let (_server, client) = from.serve_turns([call, Turn::answer(GOOD)]).await;
        let history = ask(&client)
            .tool(find_order(&Counter::default()))
            .run()
            .await
            .unwrap()
            .history;
        let history: History =
            serde_json::from_str(&serde_json::to_string(&history).unwrap()).unwrap();

        let (server, client) = to.serve_turns([Turn::answer(GOOD)]).await;
        let run = client
            .extract::<Ticket>("It is worse now.")
            .history(history);
        run.tool(find_order(&Counter::default())).await.unwrap();

        let raw = server.requests().remove(0).body;
        let body = server.body(0);
        assert!(
            raw.contains(INPUT)
                && raw.contains("Leak")
                && to.last_turn(&body).contains("It is worse now."),
            "{raw}"
        );
        assert_eq!(to.tool_results(&body)[0].1, "order 7 has shipped");
        assert!(
            from == to || !raw.contains("c2lnLTE="),
            "{from:?} to {to:?}: {raw}"
        );
    }
}

#[tokio::test]
async fn a_window_keeps_whole_turns_and_drops_their_reasoning() {
    let wire = Wire::Anthropic;
    let turn = |n: u32| {
        [
            Turn::call(&format!("c{n}"), "find_order", r#"{"id":7}"#).signed("c2lnLTE="),
            Turn::answer(GOOD),
        ]
    };
    let (server, client) = wire.serve_turns((1..=4).flat_map(turn)).await;
    let question = |n: u32| {
        client
            .extract::<Ticket>(format!("question {n}"))
            .tool(find_order(&Counter::default()))
    };
    let mut history = question(1).run().await.unwrap().history;
    for n in 2..=3 {
        history = question(n).history(history).run().await.unwrap().history;
    }

    question(4).history(history).window(2).await.unwrap();

    let raw = server.requests().remove(6).body;
    let body = server.body(6);
    assert_eq!(
        [1, 2, 3, 4].map(|n| raw.contains(&format!("question {n}"))),
        [false, true, true, true]
    );
    assert!(strings(&wire.conversation(&body)[0]).contains("question 2"));
    let tool_call_ids: Vec<_> = wire
        .answered_ids(&body)
        .into_iter()
        .filter(|id| id.starts_with('c'))
        .collect();
    assert_eq!(tool_call_ids, ["c2", "c3"]);
    assert!(!raw.contains("c2lnLTE="), "{raw}");
}

#[tokio::test]
async fn map_text_rewrites_the_input_and_the_context() {
    let model = Scripted::texts([GOOD]);

    ask(&model.client())
        .context("note", "An old roof.")
        .map_text(|text: &str| text.replace("roof", "[part]"))
        .await
        .unwrap();

    let requests = model.requests();
    let Message::User(turn) = &requests[0].messages[0] else {
        panic!("the first turn is the user's")
    };
    assert_eq!(
        (
            turn.text.matches("[part]").count(),
            turn.text.contains("roof")
        ),
        (2, false)
    );
}

#[tokio::test]
async fn attachments_take_each_formats_form_and_are_never_fetched() {
    // The markers of an image and of a PDF are in the order of `WIRES`.
    let markers = [
        ["input_image", "input_file"],
        ["image_url", "file_data"],
        ["\"image\"", "\"document\""],
        ["inlineData"; 2],
    ];
    for (wire, markers) in WIRES.into_iter().zip(markers) {
        let (server, client) = wire.serve_turns(vec![Turn::text(GOOD); 3]).await;
        for (index, ((bytes, base64), mime)) in [(PNG, "image/png"), (PDF, "application/pdf")]
            .into_iter()
            .enumerate()
        {
            ask(&client)
                .attach(Media::from_bytes(bytes).unwrap())
                .await
                .unwrap();
            let raw = server.requests().remove(index).body;
            assert!(
                [base64, mime, markers[index], INPUT]
                    .iter()
                    .all(|part| raw.contains(part)),
                "{raw}"
            );
        }

        let url = format!("{}/roof.png", server.url());
        ask(&client)
            .attach(Media::from_url(url.clone(), "image/png").unwrap())
            .await
            .unwrap();
        assert!(
            server.count() == 3 && wire.last_turn(&server.body(2)).contains(&url),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn an_attachment_needs_a_model_that_supports_it() {
    let image = Media::from_bytes(PNG.0).unwrap();
    let model = Scripted::texts([GOOD])
        .with_profile(structout_runtime::model::Profile::new("scripted", "text"));

    let error = ask(&model.client()).attach(image).await.unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Config, 0)
    );
    assert!(error.to_string().contains("image"), "{error}");
}

#[tokio::test]
async fn quotes_are_noted_as_unchecked_when_there_is_an_attachment() {
    let image = Media::from_bytes(PNG.0).unwrap();
    let (_server, client) = Wire::Chat
        .serve_turns([Turn::text(r#"{"order":"A-102"}"#)])
        .await;

    let outcome = ask_for::<Reference>(&client)
        .attach(image)
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.value.order, "A-102");
    assert!(
        outcome
            .report
            .notes
            .iter()
            .any(|note| note.contains("quoted")),
        "{:?}",
        outcome.report.notes
    );
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_request_bodies_pass_openais_own_schemas() {
    let path = std::path::Path::new(&std::env::var("STRUCTOUT_SHARED").unwrap())
        .join("openai-requests.schema.json");
    let mut schema: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    for (wire, root) in [
        (Wire::Responses, "CreateResponse"),
        (Wire::Chat, "CreateChatCompletionRequest"),
    ] {
        schema["$ref"] = json!(format!("#/$defs/{root}"));
        let validator = jsonschema::validator_for(&schema).unwrap();
        assert!(!validator.is_valid(&json!({"model": "m", "input": 1, "messages": 1})));

        for (mode, streamed) in MODES
            .into_iter()
            .flat_map(|mode| [(mode, false), (mode, true)])
        {
            let tool_call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed("c2lnLTE=");
            let cut = Turn::text("{\"title").truncated();
            let (server, client) = wire
                .serve_turns([
                    Turn::answer(GOOD),
                    tool_call,
                    Turn::answer(BAD),
                    cut,
                    Turn::answer(GOOD),
                ])
                .await;

            let first = finish(
                ask(&client).mode(mode).example("A leak.", &good_ticket()),
                streamed,
            )
            .await
            .unwrap();
            let run = ask(&client)
                .mode(mode)
                .history(first.history)
                .temperature(0.5)
                .max_tokens(64)
                .context("a", "b");
            let run = run
                .attach(Media::from_bytes(PNG.0).unwrap())
                .attach(Media::from_bytes(PDF.0).unwrap());
            finish(
                run.tool(find_order(&Counter::default()))
                    .require_tool("find_order"),
                streamed,
            )
            .await
            .unwrap();

            assert_eq!(server.count(), 5);
            for request in server.requests() {
                let body = request.json();
                let errors: Vec<_> = validator
                    .iter_errors(&body)
                    .map(|error| error.to_string())
                    .collect();
                assert!(errors.is_empty(), "{wire:?} {mode:?}: {errors:#?}");
            }
        }
    }
}

#[tokio::test]
async fn choices_past_a_providers_limit_change_the_mode_or_fail_before_any_request() {
    let many = || {
        (0..1000)
            .map(|number| format!("t{number}"))
            .chain(["Leak".to_owned()])
    };
    let model = Scripted::texts([GOOD]);

    let error = ask(&model.client())
        .choices("title", many())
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
        .choices("title", many())
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (report.mode, model.requests()[0].tools[0].strict()),
        (Some(Mode::Tool), false)
    );
}
