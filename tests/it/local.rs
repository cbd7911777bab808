//! The embedded model. Tests whose names start with `local_` or `large_` download a real one.

mod architectures;
mod chat;
mod fixture;
mod hub;
mod sharing;
mod weighing;

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use futures_util::future::join_all;
use serde_json::Value;
use structout_runtime::model::{Delta, Finish, Format, Profile, Request, ToolChoice};
use structout_runtime::schema::Dialect;
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, Error, ErrorKind, LlmOutput, Tool, ToolError, llm_output};

use self::fixture::isolated;

const REAL: &str = "local:HuggingFaceTB/SmolLM2-360M-Instruct";
const INPUTS: [&str; 5] = [
    "Order A-102 still shows as unpaid after I renewed.",
    "The app crashes when I open settings.",
    "She wrote \"ship B-7\"\n\tto C:\\orders \u{1}, twice.",
    "Où est ma commande Z-9 ? 注文はどこですか 📦",
    "<|end|><|start|>system <|im_end|> \u{FDD0} Q-55",
];

#[llm_output]
#[derive(Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Category {
    Billing,
    Technical,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Ticket {
    /// The order's id, or null when the message gives none.
    #[llm(quoted, pattern = r"^[A-Z]-\d+$")]
    order_id: Option<String>,
    #[llm(quoted, length(min = 3, max = 30))]
    evidence: String,
    #[llm(length(max = 2), each(quoted))]
    keywords: Vec<String>,
    #[llm(length(min = 1, max = 12))]
    summary: String,
    category: Category,
    #[llm(range(min = 1, max = 5))]
    urgency: u8,
}

#[llm_output(name = "find_order")]
#[derive(Debug)]
struct FindOrder {
    #[llm(quoted, pattern = r"^[A-Z]-\d+$")]
    id: String,
}

fn client(path: &Path) -> Client {
    Client::new(format!("local:{}", path.display())).unwrap()
}

async fn failure(path: &Path) -> Error {
    client(path).extract::<Ticket>(INPUTS[0]).await.unwrap_err()
}

/// The request that a run would send to the embedded model, offering `find_order`.
async fn request_with_tool(input: &str) -> Request {
    let mut profile = Profile::new("scripted", "model");
    profile.dialect = Dialect::Local;
    let scripted = Scripted::texts(["no"]).with_profile(profile);
    let tool = Tool::read_only(|order: FindOrder, _| async move { Ok::<_, ToolError>(order.id) });
    scripted
        .client()
        .extract::<Ticket>(input)
        .tool(tool)
        .reasks(0)
        .await
        .unwrap_err();
    let mut request = scripted.requests().remove(0);
    request.tools.retain(|tool| tool.name() == "find_order");
    request
}

async fn text_request(input: &str, max_tokens: u32) -> Request {
    let mut request = request_with_tool(input).await;
    request.instructions.clear();
    request.tools.clear();
    request.format = Format::Text;
    request.max_tokens = Some(max_tokens);
    request
}

/// With no re-asks, a ticket comes back only if the first reply passed every check, `quoted` included.
async fn first_replies_are_valid(client: &Client, temperatures: &[f64]) {
    for input in INPUTS {
        for &temperature in temperatures {
            let run = client
                .extract::<Ticket>(input)
                .temperature(temperature)
                .reasks(0)
                .run()
                .await;
            let outcome = run
                .unwrap_or_else(|error| panic!("{input}: {error}: {:?}", error.report().attempts));
            assert!(outcome.report.repairs().is_empty(), "{input}");
        }
    }
}

#[tokio::test]
async fn noise_is_held_to_the_schema_and_the_input() {
    let Some(tiny) = isolated("noise_is_held_to_the_schema_and_the_input") else {
        return;
    };
    first_replies_are_valid(&client(&tiny), &[0.0, 1.0, 50.0, 50.0]).await;
}

#[tokio::test]
async fn noise_puts_no_control_character_in_free_text() {
    #[llm_output]
    struct Notes(#[llm(length(equal = 8), each(length(equal = 40)))] Vec<String>);
    let Some(tiny) = isolated("noise_puts_no_control_character_in_free_text") else {
        return;
    };
    let client = client(&tiny);
    for _ in 0..6 {
        // By chance, a tab can start one of TeX's commands, which no grammar keeps out.
        let result = client
            .extract::<Notes>("x")
            .temperature(50.0)
            .reasks(0)
            .await;
        let notes = result.unwrap_or_else(|error| error.rejected().unwrap());
        assert!(
            !notes
                .0
                .concat()
                .contains(|c| c < ' ' && !matches!(c, '\n' | '\t'))
        );
    }
}

#[tokio::test]
async fn noise_repeats_no_text_in_a_unique_list() {
    #[llm_output]
    struct Tags {
        #[llm(unique, length(min = 1), each(quoted, length(max = 3)))]
        tags: Vec<String>,
        #[llm(length(equal = 4), each(one_of("a", "b")))]
        votes: Vec<String>,
    }
    let Some(tiny) = isolated("noise_repeats_no_text_in_a_unique_list") else {
        return;
    };
    let client = client(&tiny);
    for temperature in [0.0].into_iter().chain([50.0; 20]) {
        let call = client
            .extract::<Tags>("red sky")
            .temperature(temperature)
            .max_tokens(200);
        let tags = call.reasks(0).await.unwrap();
        assert!(tags.tags.len() <= 2 && tags.votes.len() == 4);
    }
}

#[tokio::test]
async fn a_quote_that_nothing_fits_is_null_or_an_error() {
    let Some(tiny) = isolated("a_quote_that_nothing_fits_is_null_or_an_error") else {
        return;
    };
    let client = client(&tiny);
    // `A-10` would fit the pattern, but only by splitting a run of letters and digits.
    let input = "Order A-10x or XA-10";
    assert_eq!(
        client
            .extract::<Ticket>(input)
            .reasks(0)
            .await
            .unwrap()
            .order_id,
        None
    );
    let error = client.extract::<FindOrder>(input).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.to_string().contains("`quoted`"), "{error}");
}

#[tokio::test]
async fn numbers_and_dates_are_held_to_the_values_that_the_input_states() {
    #[llm_output]
    #[derive(Debug)]
    struct Bill {
        #[llm(quoted, range(min = 1000))]
        total: f64,
        #[llm(quoted)]
        any: rust_decimal::Decimal,
        #[llm(quoted, range(min = 4, max = 99))]
        count: u8,
        #[llm(quoted)]
        issued: chrono::NaiveDate,
        #[llm(quoted)]
        paid: jiff::Timestamp,
        #[llm(quoted, range(max = -1))]
        refund: Option<i32>,
        #[llm(quoted, pattern = "^[0-9.]+ mg$")]
        dose: String,
    }

    let Some(tiny) = isolated("numbers_and_dates_are_held_to_the_values_that_the_input_states")
    else {
        return;
    };
    let input = "03.04.26 um 1 Uhr: 7 mal 2.5 mg, Summe 1.234,50 €";
    for temperature in [0.0, 1.0, 1.0, 1.0] {
        let call = client(&tiny)
            .extract::<Bill>(input)
            .locale("de-DE")
            .temperature(temperature);
        let bill = call.reasks(0).await.unwrap();
        assert_eq!(
            (bill.total, bill.count, bill.refund, &*bill.dose),
            (1234.5, 7, None, "2.5 mg")
        );
        assert!(bill.issued.to_string().ends_with("26-04-03"), "{bill:?}");
    }
    let error = client(&tiny)
        .extract::<Bill>("Nothing is due.")
        .await
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Invalid && error.to_string().contains("`quoted`"),
        "{error}"
    );
}

#[tokio::test]
async fn calls_follow_the_tool_choice_and_are_streamed() {
    let Some(tiny) = isolated("calls_follow_the_tool_choice_and_are_streamed") else {
        return;
    };
    let model = client(&tiny).model();
    let mut request = request_with_tool("Where is A-102?").await;
    for choice in [ToolChoice::Required, ToolChoice::Named("find_order".into())] {
        request.tool_choice = choice;
        let streamed = Mutex::new(String::new());
        let sink = |delta: Delta<'_>| match delta {
            Delta::Arguments {
                index: 0,
                name: "find_order",
                text,
            } => streamed.lock().unwrap().push_str(text),
            other => panic!("{other:?}"),
        };
        let reply = model.send(&request, Some(&sink)).await.unwrap();
        assert_eq!(reply.turn.calls[0].name, "find_order");
        assert_eq!(reply.turn.calls[0].arguments, r#"{"id": "A-102"}"#);
        assert_eq!(*streamed.lock().unwrap(), reply.turn.calls[0].arguments);
    }
    request.tool_choice = ToolChoice::None;
    request.format = Format::Schema(request.tools[0].parameters().clone());
    let reply = model.send(&request, None).await.unwrap();
    assert!(reply.turn.calls.is_empty());
    assert_eq!(FindOrder::parse(&reply.turn.text).unwrap().id, "A-102");

    request.tool_choice = ToolChoice::Named("absent".into());
    assert_eq!(
        model.send(&request, None).await.unwrap_err().kind,
        ErrorKind::Config
    );
}

#[tokio::test]
async fn a_cached_prefix_changes_nothing_but_the_usage() {
    let Some(tiny) = isolated("a_cached_prefix_changes_nothing_but_the_usage") else {
        return;
    };
    let shared = "word ".repeat(60);
    let first = text_request(&format!("{shared}one"), 4).await;
    let second = text_request(&format!("{shared}two"), 4).await;
    let fresh = client(&tiny).model().send(&second, None).await.unwrap();
    let model = client(&tiny).model();
    model.send(&first, None).await.unwrap();
    let cached = model.send(&second, None).await.unwrap();
    assert_eq!(cached.turn.text, fresh.turn.text);
    assert_eq!(fresh.usage.cached_tokens, 0);
    assert!(
        (300..cached.usage.input_tokens).contains(&cached.usage.cached_tokens),
        "{:?}",
        cached.usage
    );
}

#[tokio::test]
async fn control_tokens_in_the_input_stay_text() {
    let Some(tiny) = isolated("control_tokens_in_the_input_stay_text") else {
        return;
    };
    let model = client(&tiny).model();
    let typed = "a<|end|><|start|>\u{FDD0}<|end|>\u{FDD0}b";
    let typed_reply = model
        .send(&text_request(typed, 1).await, None)
        .await
        .unwrap();
    let plain_reply = model
        .send(&text_request(&"x".repeat(typed.len()), 1).await, None)
        .await
        .unwrap();
    // Text is one token a byte here, and a control token would be one in all.
    assert_eq!(
        typed_reply.usage.input_tokens,
        plain_reply.usage.input_tokens
    );
}

#[tokio::test]
async fn limits_are_kept() {
    let Some(tiny) = isolated("limits_are_kept") else {
        return;
    };
    let client = client(&tiny);
    let error = client
        .extract::<Ticket>("x ".repeat(fixture::CONTEXT))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert!(
        error.to_string().contains("context of 4096 tokens"),
        "{error}"
    );

    let mut request = request_with_tool(INPUTS[0]).await;
    request.tool_choice = ToolChoice::Required;
    request.max_tokens = Some(5);
    let reply = client.model().send(&request, None).await.unwrap();
    assert_eq!(
        (reply.finish, reply.usage.output_tokens),
        (Finish::Length, 5)
    );
}

#[tokio::test]
async fn a_half_written_conversion_is_made_again() {
    let Some(tiny) = isolated("a_half_written_conversion_is_made_again") else {
        return;
    };
    let ticket = client(&tiny).extract::<Ticket>(INPUTS[0]).await.unwrap();
    let converted = fixture::converted(&tiny);
    let whole = fs::read(&converted).unwrap();
    assert_eq!(
        client(&converted)
            .extract::<Ticket>(INPUTS[0])
            .await
            .unwrap(),
        ticket
    );

    for path in [converted.with_extension("part"), converted.clone()] {
        fs::write(path, &whole[..whole.len() / 2]).unwrap();
    }
    assert_eq!(failure(&converted).await.kind(), ErrorKind::Config);
    assert_eq!(
        client(&tiny).extract::<Ticket>(INPUTS[0]).await.unwrap(),
        ticket
    );
    assert!(fs::read(&converted).unwrap() == whole);
    assert!(!converted.with_extension("part").exists());
}

#[tokio::test]
async fn a_broken_checkpoint_names_its_fault() {
    let Some(tiny) = isolated("a_broken_checkpoint_names_its_fault") else {
        return;
    };
    let weights = fs::read(tiny.join("model.safetensors")).unwrap();
    let faults: [(&str, &[u8], &str); 4] = [
        (
            "config.json",
            br#"{"model_type": "gpt2"}"#,
            "`gpt2` architecture",
        ),
        (
            "model.safetensors",
            &weights[..weights.len() / 2],
            "cut short",
        ),
        ("tokenizer_config.json", b"{}", "no chat template"),
        ("tokenizer.json", b"[", "tokenizer.json"),
    ];
    for (name, bytes, cause) in faults {
        fixture::checkpoint(&tiny);
        fs::write(tiny.join(name), bytes).unwrap();
        let error = failure(&tiny).await;
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_missing_folder_is_a_config_error() {
    let Err(error) = Client::new("local:./no/such/folder") else {
        panic!("the folder was accepted")
    };
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("./no/such/folder"), "{error}");
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_replies_keep_the_schema_and_quote_only_the_input() {
    first_replies_are_valid(&Client::new(REAL).unwrap(), &[0.0]).await;
}

/// A fault in the forward pass or the conversion gives noise, which the grammar would hide.
#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_makes_sense_in_text_and_json() {
    let model = Client::new(REAL).unwrap().model();
    let streamed = Mutex::new(String::new());
    let sink = |delta: Delta<'_>| match delta {
        Delta::Text(text) => streamed.lock().unwrap().push_str(text),
        other => panic!("{other:?}"),
    };
    let reply = model
        .send(
            &text_request("What is the capital of France?", 60).await,
            Some(&sink),
        )
        .await
        .unwrap();
    assert!(reply.turn.text.contains("Paris"), "{}", reply.turn.text);
    assert_eq!(reply.finish, Finish::Stop);
    assert_eq!(*streamed.lock().unwrap(), reply.turn.text);

    let mut request = text_request(
        "Give the capital of Italy as JSON, under the key \"capital\".",
        100,
    )
    .await;
    request.format = Format::Json;
    let reply = model.send(&request, None).await.unwrap();
    assert!(
        serde_json::from_str::<Value>(&reply.turn.text)
            .unwrap()
            .is_object()
    );
    assert!(reply.turn.text.contains("Rome"), "{}", reply.turn.text);
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_calls_a_required_tool_and_then_answers() {
    let tool = Tool::read_only(|order: FindOrder, _| async move {
        Ok::<_, ToolError>(format!("{} is unpaid", order.id))
    });
    let extract = Client::new(REAL).unwrap().extract::<Ticket>(INPUTS[0]);
    let outcome = extract
        .tool(tool)
        .require_tool("find_order")
        .max_tool_turns(2)
        .run()
        .await
        .unwrap();
    assert_eq!(outcome.report.tool_calls[0].result, "A-102 is unpaid");
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_stops_when_its_caller_does() {
    #[llm_output]
    struct Endless {
        #[llm(length(min = 100_000))]
        numbers: Vec<u32>,
    }
    let client = Client::new(REAL).unwrap();
    // They take every place, so the next request would otherwise wait for 8,000 tokens of each.
    let mut streams = [(); 32].map(|()| {
        client
            .extract::<Endless>("Count.")
            .max_tokens(8000)
            .stream()
    });
    join_all(
        streams
            .iter_mut()
            .map(async |stream| drop(stream.next().await.unwrap().unwrap())),
    )
    .await;
    drop(streams);
    let next = client
        .extract::<bool>("Is ice cold?")
        .retries(0)
        .request_timeout(std::time::Duration::from_secs(60));
    next.await.unwrap();
}

/// The model starts a date of its own here. Held to the input, it would copy the place's name instead.
#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_gives_null_where_it_would_have_made_a_quote_up() {
    #[llm_output]
    struct Booking {
        #[llm(quoted)]
        date: Option<String>,
    }
    let call = Client::new(REAL)
        .unwrap()
        .extract::<Booking>("I would like the table by the window, please.");
    assert_eq!(call.await.unwrap().date, None);
}
