//! Tests of the providers' prompt caching: cache breakpoints, a stable prefix, and token counts.

use serde_json::{Value, json};
use structout_runtime::{Client, Examples, Extract, Mode, PromptCache};

use crate::support::formats::{Turn, Wire};
use crate::support::server::Response;
use crate::support::strict_server::{MODELS, serve_strictly};
use crate::support::tickets::{INVALID_REPLY, Ticket, VALID_REPLY, finish, good_ticket, serve};

/// Returns a call with instructions, two fixed examples, and one example picked for the input.
fn call_with_examples(client: &Client, input: &str) -> Extract<Ticket> {
    let pool = Examples::new([
        ("roof", "Picked for a roof", good_ticket()),
        ("door", "Picked for a door", good_ticket()),
    ]);
    let call = client
        .extract::<Ticket>(input)
        .instructions("Triage.")
        .prompt_cache(PromptCache::Short);
    call.example("First example", &good_ticket())
        .example("Last example", &good_ticket())
        .examples_from(&pool, 1)
}

/// Adds to `found` the JSON pointer of each object that has a cache breakpoint.
fn collect_breakpoints(body: &Value, pointer: &str, found: &mut Vec<String>) {
    if body
        .get("cache_control")
        .or(body.get("prompt_cache_breakpoint"))
        .is_some()
    {
        found.push(pointer.to_owned());
    }

    for (key, member) in body.as_object().into_iter().flatten() {
        collect_breakpoints(member, &format!("{pointer}/{key}"), found);
    }

    for (index, item) in body.as_array().into_iter().flatten().enumerate() {
        collect_breakpoints(item, &format!("{pointer}/{index}"), found);
    }
}

/// Returns the request body of the call that `make_call` makes for `model`.
async fn first_body(model: &str, make_call: impl Fn(&Client) -> Extract<Ticket>) -> Value {
    let (server, client) = serve(model, [Wire::of(model).reply(&Turn::text(VALID_REPLY))]).await;
    make_call(&client).await.unwrap();
    server.body(0)
}

/// Returns the sorted JSON pointers of a body's cache breakpoints.
fn breakpoints(body: &Value) -> Vec<String> {
    let mut found = Vec::new();
    collect_breakpoints(body, "", &mut found);
    found.sort();
    found
}

#[tokio::test]
async fn the_instructions_and_the_last_fixed_example_are_marked_where_a_provider_needs_it() {
    let in_chat = ["/messages/0/content/0", "/messages/4/content/0"];
    let in_claude = ["/messages/3/content/0", "/system/0"];

    // Each row is a model, and the JSON pointers of its breakpoints.
    for (model, expected) in [
        ("anthropic:claude-haiku-4-5", &in_claude[..]),
        ("vertex-anthropic:claude-sonnet-5-5", &in_claude),
        ("openrouter:anthropic/claude-opus-5.5", &in_chat),
        ("openai-chat:gpt-5.6", &in_chat),
        (
            "openai:gpt-6.2",
            &["/input/0/content/0", "/input/3/content/0"],
        ),
        ("openai:gpt-4.1", &[]),
        ("azure:a-deployment", &[]),
        ("gemini:gemini-3.5-flash", &[]),
        ("openrouter:openai/gpt-4.1", &[]),
    ] {
        let body = first_body(model, |client| call_with_examples(client, "A roof")).await;
        assert_eq!(breakpoints(&body), expected, "{model}");

        let is_explicit = body["prompt_cache_options"] == json!({"mode": "explicit"});
        assert_eq!(
            is_explicit,
            model.starts_with("openai") && !expected.is_empty(),
            "{model}"
        );

        let off = first_body(model, |client| {
            call_with_examples(client, "A roof").prompt_cache(PromptCache::Off)
        })
        .await;

        assert_eq!(breakpoints(&off), [""; 0], "{model}");
        assert_eq!(off.get("prompt_cache_key"), None, "{model}");
    }
}

#[tokio::test]
async fn with_no_example_only_the_instructions_are_marked() {
    let without_examples =
        |client: &Client| client.extract("A roof").prompt_cache(PromptCache::Long);
    let claude = first_body("anthropic:claude-haiku-4-5", without_examples).await;

    assert_eq!(breakpoints(&claude), ["/system/0"]);
    assert_eq!(
        claude["system"][0]["cache_control"],
        json!({"type": "ephemeral", "ttl": "1h"})
    );
    assert_eq!(
        breakpoints(&first_body("openai:gpt-5.6", without_examples).await),
        ["/input/0/content/0"]
    );
    assert_eq!(
        breakpoints(&first_body("openai-chat:gpt-5.6", without_examples).await),
        ["/messages/0/content/0"]
    );
}

/// Returns a body without the picked example and the messages after it.
fn prefix(mut body: Value) -> String {
    let key = ["messages", "input", "contents"]
        .into_iter()
        .find(|key| body.get(key).is_some())
        .unwrap();
    let messages = body[key].as_array_mut().unwrap();
    messages.truncate(
        messages
            .iter()
            .position(|message| message.to_string().contains("Picked for"))
            .unwrap(),
    );
    body.to_string()
}

#[tokio::test]
async fn the_prefix_is_the_same_from_call_to_call_and_through_reasks_on_every_provider() {
    for model in MODELS {
        let (server, client) = serve_strictly(
            model,
            [INVALID_REPLY, VALID_REPLY, VALID_REPLY].map(Turn::answer),
        )
        .await;
        call_with_examples(&client, "A roof").await.unwrap();
        call_with_examples(&client, "A door")
            .context("lease", "Doors are ours.")
            .await
            .unwrap();
        let [first, reask, other] = [0, 1, 2].map(|at| prefix(server.body(at)));

        assert!(
            first.contains("Last example") && first == reask && first == other,
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_large_answer_is_reasked_whole_so_that_its_schema_stays_cached() {
    // The answer has 60 valid items before its last one.
    let answer = |last: &str| {
        format!(
            r#"{{"items": [{}{last}]}}"#,
            format!("{VALID_REPLY},").repeat(60)
        )
    };
    for (prompt_cache, is_same) in [(PromptCache::Short, true), (PromptCache::Off, false)] {
        let (server, client) = Wire::Anthropic
            .serve_turns([INVALID_REPLY, VALID_REPLY].map(|last| Turn::text(&answer(last))))
            .await;

        client
            .extract::<Vec<Ticket>>("Many leaks")
            .prompt_cache(prompt_cache)
            .await
            .unwrap();

        assert_eq!(
            server.body(0)["output_config"] == server.body(1)["output_config"],
            is_same
        );
    }
}

#[tokio::test]
async fn requests_with_the_same_prefix_have_the_same_cache_key() {
    for model in ["openai:gpt-4.1", "mistral:mistral-small-latest"] {
        let key = async |input, more| {
            let body = first_body(model, |client| {
                call_with_examples(client, input).instructions(more)
            })
            .await;
            body["prompt_cache_key"].clone()
        };

        assert!(key("A roof", "").await.is_string());
        assert_eq!(key("A roof", "").await, key("A door", "").await);
        assert_ne!(key("A roof", "").await, key("A roof", "Be brief.").await);
    }
}

#[tokio::test]
async fn cache_reads_and_writes_are_counted_separately() {
    let details = json!({"cached_tokens": 600, "cache_write_tokens": 300});
    let claude = json!({
        "input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300,
        "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 300},
    });
    let chat = json!({"prompt_tokens": 1000, "prompt_tokens_details": details});

    // Each row is a model, the usage that it reports, and how many tokens count as one-hour writes.
    for (model, usage, long) in [
        ("anthropic:claude-haiku-4-5", &claude, 300),
        ("openrouter:anthropic/claude-opus-5.5", &chat, 300),
        ("openai-chat:gpt-5.6", &chat, 0),
        (
            "openai:gpt-5.6",
            &json!({"input_tokens": 1000, "input_tokens_details": details}),
            0,
        ),
    ] {
        let mut body = Wire::of(model).body(&Turn::text(VALID_REPLY));
        body["usage"] = usage.clone();
        let (_server, client) = serve(model, [Response::json(200, &body)]).await;

        let usage = call_with_examples(&client, "A roof")
            .prompt_cache(PromptCache::Long)
            .run()
            .await
            .unwrap()
            .report
            .usage;
        let counts = [
            usage.input_tokens,
            usage.cached_tokens,
            usage.cache_write_tokens,
        ];

        assert_eq!(
            (counts, usage.long_cache_write_tokens),
            ([1000, 600, 300], long),
            "{model}"
        );
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_marked_requests_pass_openais_own_schemas() {
    let path = format!(
        "{}/openai-requests.schema.json",
        std::env::var("STRUCTOUT_SHARED").unwrap()
    );
    let mut schema: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();

    for (model, root) in [
        ("openai:gpt-5.6", "CreateResponse"),
        ("openai-chat:gpt-5.6", "CreateChatCompletionRequest"),
    ] {
        schema["$ref"] = json!(format!("#/$defs/{root}"));
        let validator = jsonschema::validator_for(&schema).unwrap();

        for mode in [Mode::Native, Mode::Json] {
            let (server, client) =
                serve(model, [Wire::of(model).stream(&Turn::text(VALID_REPLY))]).await;
            finish(
                call_with_examples(&client, "A roof")
                    .mode(mode)
                    .prompt_cache(PromptCache::Long),
                true,
            )
            .await
            .unwrap();
            let body = server.body(0);
            let errors: Vec<_> = validator
                .iter_errors(&body)
                .map(|error| error.to_string())
                .collect();

            assert!(
                errors.is_empty() && breakpoints(&body).len() == 2,
                "{model}: {errors:?}"
            );
        }
    }
}
