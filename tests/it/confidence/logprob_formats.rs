//! Requesting and reading logprobs in each provider's wire format.

use serde_json::{Value, json};
use structout_runtime::model::{Format, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Effort, Method};

use crate::provider::recorded_edge_cases::serve_traffic;
use crate::support::evaluations::assert_close;
use crate::support::formats::{Turn, Wire, event};
use crate::support::server::Response;
use crate::support::tickets::{VALID_REPLY, ask, finish, serve};

/// The tokens of [`TEXT`], with their probabilities. The `é` of the title is split between two.
const TOKENS: [(&[u8], f64); 5] = [
    (b"{\"title\":\"Caf", 1.0),
    (b"\xc3", 0.5),
    (b"\xa9\",\"priority\":", 1.0),
    (b"2", 0.8),
    (b"}", 1.0),
];
const TEXT: &str = r#"{"title":"Café","priority":2}"#;

/// Returns [`TOKENS`] as OpenAI sends them. The last has an alternative that continues the number.
fn logprob_entries() -> Vec<Value> {
    let entry = |(bytes, probability): (&[u8], f64)| {
        let logprob = probability.ln();
        json!({"token": "?", "bytes": bytes, "logprob": logprob})
    };
    let mut entries = TOKENS.map(entry).to_vec();
    entries[4]["top_logprobs"] = json!([entry((b"}", 0.5)), entry((b"0", 0.5))]);
    entries
}

#[tokio::test]
async fn openai_formats_request_logprobs_and_read_tokens_as_bytes() {
    let mut chat = Wire::Chat.body(&Turn::text(TEXT));
    chat["choices"][0]["logprobs"] = json!({"content": logprob_entries()});

    let mut chunks: Vec<Value> = logprob_entries()
        .iter()
        .map(|entry| json!({"choices": [{"delta": {}, "logprobs": {"content": [entry]}}]}))
        .collect();
    chunks.push(json!({"choices": [{"delta": {"content": TEXT}, "finish_reason": "stop"}]}));

    let part = json!({"type": "output_text", "text": TEXT, "logprobs": logprob_entries()});
    let responses =
        json!({"status": "completed", "output": [{"type": "message", "content": [part]}]});

    // Each row is a model, its response, whether that is streamed, and the key and value that
    // request logprobs.
    let cases = [
        (
            "openai-chat:gpt-4.1",
            Response::json(200, &chat),
            false,
            "logprobs",
            json!(true),
        ),
        (
            "vllm:m",
            Response::events(chunks.iter().map(event).collect::<String>()),
            true,
            "logprobs",
            json!(true),
        ),
        (
            "openai:gpt-4.1",
            Response::json(200, &responses),
            false,
            "include",
            json!(["message.output_text.logprobs"]),
        ),
    ];

    for (model, response, streamed, key, value) in cases {
        let (server, client) = serve(model, [response]).await;
        let outcome = finish(ask(&client).with_confidence(), streamed)
            .await
            .unwrap();

        assert_eq!(
            (&server.body(0)[key], &server.body(0)["top_logprobs"]),
            (&value, &json!(5)),
            "{model}"
        );
        assert_close(outcome.confidence("title").unwrap(), 0.5);

        // The `2` has 0.8, and the number ends there with 0.5.
        assert_close(outcome.confidence("priority").unwrap(), 0.4);
        assert!(!json!(outcome.history).to_string().contains("logprob"));
    }
}

#[tokio::test]
async fn vertex_is_asked_for_logprobs_in_the_gemini_format() {
    let mut body = Wire::Gemini.body(&Turn::text(VALID_REPLY));
    let chosen = [
        (r#"{"title":"Leak","priority":"#, 0.0),
        ("2", 0.25_f64.ln()),
        ("}", 0.0),
    ];
    let chosen = chosen.map(|(token, logprob)| json!({"token": token, "logProbability": logprob}));
    body["candidates"][0]["logprobsResult"] = json!({"chosenCandidates": chosen});
    let (server, client) = serve("vertex:gemini-2.5-flash", [Response::json(200, &body)]).await;

    let outcome = ask(&client).with_confidence().run().await.unwrap();

    assert_close(outcome.confidence("priority").unwrap(), 0.25);
    assert_eq!(server.body(0)["generationConfig"]["responseLogprobs"], true);
}

#[tokio::test]
async fn logprobs_are_not_requested_from_a_model_that_would_reject_them() {
    // Each row is a model, its reasoning effort, and whether it is asked for logprobs.
    let models = [
        ("anthropic:m", None, false),
        ("gemini:gemini-2.5-flash", None, false),
        ("groq:m", None, false),
        ("mistral:m", None, false),
        ("openai:gpt-5.6", None, false),
        ("openai:gpt-5.6", Some(Effort::Off), true),
    ];

    for (model, effort, is_asked) in models {
        let (server, client) = serve(
            model,
            (0..5).map(|_| Wire::of(model).reply(&Turn::text(VALID_REPLY))),
        )
        .await;
        let mut call = ask(&client).with_confidence();
        if let Some(effort) = effort {
            call = call.reasoning(effort);
        }

        let report = call.run().await.unwrap().report;

        assert_eq!(report.confidence.unwrap().method(), Method::Votes(5));

        let body = server.requests()[0].body.to_lowercase();
        assert_eq!(body.contains("logprobs"), is_asked, "{model}");
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_rejected_request_for_logprobs_falls_back_to_votes() {
    let answers = (0..5).map(|_| Wire::Chat.reply(&Turn::text(VALID_REPLY)));
    let (server, client) =
        serve_traffic("compatible:m", "logprobs--mistral-400", &[0], answers).await;

    let report = ask(&client).with_confidence().run().await.unwrap().report;

    assert_eq!(report.confidence.unwrap().method(), Method::Votes(5));
    assert_eq!(
        report.notes,
        ["compatible:m turned down a request for probabilities"]
    );
    assert!(server.body(1).get("logprobs").is_none());
}

/// Returns a request for plain text with logprobs, to send to a model directly.
async fn text_request_with_logprobs() -> Request {
    let scripted = Scripted::texts([VALID_REPLY]);
    ask(&scripted.client()).await.unwrap();
    let mut request = scripted.requests().remove(0);
    request.instructions.clear();
    request.format = Format::Text;
    request.probabilities = true;
    request
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_recorded_tokens_are_read() {
    // Each row is a recording, its first token, and that token's logprob.
    let recorded = [
        ("openai-chat", "42", 0.0),
        ("openai-chat-streamed", "T", -0.000018312570318812504),
        ("llamacpp", "<think>", -0.00008547671313863248),
    ];

    for (name, first, logprob) in recorded {
        let (_server, client) =
            serve_traffic("vllm:m", &format!("logprobs--{name}"), &[0], None).await;
        let sink: structout_runtime::model::Sink<'_> = &|_| {};
        let reply = client
            .model()
            .send(
                &text_request_with_logprobs().await,
                name.ends_with("streamed").then_some(sink),
            )
            .await
            .unwrap();

        let joined = String::from_utf8(
            reply
                .tokens
                .iter()
                .flat_map(|token| token.bytes.clone())
                .collect(),
        )
        .unwrap();

        assert!(joined.ends_with(&reply.turn.text), "{name}: {joined}");
        assert_eq!(
            (&reply.tokens[0].bytes[..], reply.tokens[0].rivals.len()),
            (first.as_bytes(), 1)
        );
        assert_close(reply.tokens[0].probability, f64::exp(logprob));
    }
}
