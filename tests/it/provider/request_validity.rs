//! Every built-in provider accepts the library's requests, whatever the output type and the
//! conversation. The mock servers enforce each provider's rules.

use structout_runtime::model::BoxFuture;
use structout_runtime::provider::Provider;
use structout_runtime::testing::samples;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Client, Effort, Error, ErrorKind, History, LlmOutput, Mode, Report, Tool, llm_output,
};

use crate::output::kinds::{Kind, every_kind};
use crate::support::formats::{Turn, Wire};
use crate::support::script::{script, statuses, tool_calls};
use crate::support::strict_server::{MODELS, serve_strictly};
use crate::support::tickets::{
    Counter, INVALID_REPLY, VALID_REPLY, ask, ask_for, customer, find_order, finish, good_ticket,
};

// These constraints have bounds larger than some providers accept in a schema.
#[llm_output]
#[derive(Debug, PartialEq)]
struct ExtremeBounds {
    #[llm(range(min = -9_000_000_000_000_000_000, max = 9_000_000_000_000_000_000))]
    wide: i64,
    #[llm(one_of(1, 18_446_744_073_709_551_615))]
    listed: u64,
    #[llm(range(max = 1e300))]
    far: f64,
    #[llm(length(max = 500))]
    first: Vec<bool>,
    #[llm(length(max = 500))]
    second: Vec<bool>,
    #[llm(length(max = 18_446_744_073_709_551_615))]
    text: String,
}

/// This type is large enough to go under `$defs`, and has three unions.
#[llm_output]
#[derive(Debug, PartialEq)]
struct Block {
    rows: [[[Row; 1]; 1]; 1],
    options: (Option<u8>, Option<u8>, Option<u8>),
}

// These tuples only add size to `Block`.
type EightFlags = (bool, bool, bool, bool, bool, bool, bool, bool);
type Row = (EightFlags, EightFlags, EightFlags, EightFlags);

// The four uses of `Block` together exceed Anthropic's limit on unions.
#[llm_output]
#[derive(Debug, PartialEq)]
struct SharedUnions {
    /// A described reference.
    a: Block,
    /// A second described reference.
    b: Block,
    /// A third described reference.
    c: Block,
    /// A fourth described reference.
    d: Block,
}

/// An output type with its generics erased, so that many types fit in one list.
struct TypeUnderTest {
    name: &'static str,
    /// A valid value of the type, as a model would write it.
    json: String,
    /// Makes a call whose answer has the type.
    as_answer: fn(&Client) -> BoxFuture<'static, Result<(), Error>>,
    /// Makes a call with a required tool whose arguments have the type.
    as_tool: fn(&Client) -> BoxFuture<'static, Result<Report, Error>>,
}

fn type_under_test<T: Kind>() -> TypeUnderTest {
    TypeUnderTest {
        name: T::tool().name(),
        json: samples::<T>(7).next().unwrap().json,
        as_answer: |client| {
            let call = ask_for::<T>(client).reasks(0);
            Box::pin(async { call.await.map(drop) })
        },
        as_tool: |client| {
            let call = ask(client)
                .caller(customer())
                .tool(Tool::write(|_: T, _| async { Ok("done") }))
                .require_tool(T::tool().name());
            Box::pin(async { Ok(call.run().await?.report) })
        },
    }
}

#[tokio::test]
async fn every_provider_accepts_every_kind_of_type_as_an_answer_and_as_a_tool() {
    let mut types: Vec<TypeUnderTest> = every_kind!(type_under_test).map(|(_, make)| make()).into();
    types.extend([
        type_under_test::<ExtremeBounds>(),
        type_under_test::<SharedUnions>(),
    ]);

    for model in MODELS {
        let turns = types.iter().flat_map(|TypeUnderTest { name, json, .. }| {
            [
                Turn::text(json),
                Turn::call("call00001", name, json),
                Turn::text(VALID_REPLY),
            ]
        });
        let (_server, client) = serve_strictly(model, turns).await;

        for TypeUnderTest {
            name,
            as_answer,
            as_tool,
            ..
        } in &types
        {
            as_answer(&client)
                .await
                .unwrap_or_else(|error| panic!("{name} on {model}: {error}"));
            let report = as_tool(&client)
                .await
                .unwrap_or_else(|error| panic!("{name} on {model}: {error}"));
            assert_eq!(statuses(&report), [ToolStatus::Ok], "{name} on {model}");
        }
    }
}

#[test]
fn every_built_in_provider_is_among_the_tested_models() {
    // The error for an unknown provider lists all the known ones.
    let message = Client::new("nonesuch:m").unwrap_err().to_string();
    let providers = message
        .split_once("one of ")
        .unwrap()
        .1
        .split(", ")
        .filter(|name| *name != "local");

    for provider in providers {
        assert!(Provider::named(provider).is_some(), "{provider}");
        assert!(
            MODELS
                .iter()
                .any(|model| model.split(':').next() == Some(provider)),
            "{provider}"
        );
    }
}

#[tokio::test]
async fn claudes_limit_on_unions_counts_over_the_whole_request() {
    #[llm_output(name = "sparse")]
    struct Sparse(
        [Option<u8>; 1],
        (Option<u8>, Option<u8>, Option<u8>, Option<u8>),
        (Option<u8>, Option<u8>, Option<u8>),
    );

    #[llm_output]
    struct Answer(Sparse);

    // The answer and the tool each have eight unions, which is under the limit alone but over it
    // together.
    for model in [
        "anthropic:claude-opus-5-5",
        "openrouter:anthropic/claude-opus-5.5",
    ] {
        let (server, client) = serve_strictly(
            model,
            [Turn::text(&samples::<Answer>(1).next().unwrap().json)],
        )
        .await;

        ask_for::<Answer>(&client)
            .tool(Tool::read_only(|_: Sparse, _| async { Ok(()) }))
            .await
            .unwrap();

        assert!(server.requests()[0].body.matches("anyOf").count() >= 16);
    }
}

#[test]
fn claudes_limit_on_unions_counts_each_use_of_a_shared_definition() {
    assert!(
        SharedUnions::schema_for(structout_runtime::schema::Dialect::Anthropic)
            .problem()
            .is_some()
    );
}

/// Returns a stored conversation from another provider. Few providers accept its tool call ids, and
/// one id is used twice.
async fn foreign_history() -> History {
    let long_id = "a".repeat(70);
    let call = |id: &str| tool_calls(&[(id, "find_order", r#"{"id":7}"#)]);
    let turns = [
        call("functions.find_order:0"),
        call("functions.find_order:0"),
        call(&long_id),
        call("c00000000"),
    ];
    let model = script(
        turns
            .into_iter()
            .chain([structout_runtime::model::Reply::text(VALID_REPLY)]),
    );

    let history = ask(&model.client())
        .tool(find_order(&Counter::default()))
        .run()
        .await
        .unwrap()
        .history;

    serde_json::from_str(&serde_json::to_string(&history).unwrap()).unwrap()
}

#[tokio::test]
async fn every_provider_accepts_random_sequences_of_turns() {
    let history = foreign_history().await;
    let mut rng = fastrand::Rng::with_seed(7);

    // Each model gets eight conversations, each of four random turns and then a valid answer.
    for model in MODELS.into_iter().cycle().take(MODELS.len() * 8) {
        let mut turn = || match rng.u8(..8) {
            0 => Turn::text(""),
            1 => Turn::text(INVALID_REPLY),
            2 => Turn::text("{").truncated(),
            3 => Turn::text("It has shipped."),
            4 => Turn::text(r#"I would call <function=find_order>{"id": 7}</function>"#),
            5 => Turn::call("call_0", "find_order", r#"{"id":7}"#).and_call("", "find_order", "{"),
            _ => Turn::call("call_0", "find_order", r#"{"id":7}"#),
        };
        let turns: Vec<_> = std::iter::repeat_with(&mut turn)
            .take(4)
            .chain([Turn::text(VALID_REPLY)])
            .collect();
        let (server, client) = serve_strictly(model, turns).await;

        let mut call = ask(&client)
            .history(history.clone())
            .tool(find_order(&Counter::default()));
        call = call.reasks(9).max_tool_turns(rng.u32(1..4));
        if rng.bool() {
            call = call.reasoning(Effort::Low);
        }
        if rng.u8(..4) == 0 {
            call = call.mode(Mode::Tool);
        }

        // A conversation may fail only because its replies were truncated.
        match finish(call, rng.bool()).await {
            Ok(outcome) => assert_eq!((outcome.value, server.count()), (good_ticket(), 5)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Truncated, "{error}"),
        }
    }
}

#[tokio::test]
async fn a_fallback_gets_tool_call_ids_that_it_accepts_and_that_stay_the_same() {
    let tool_call = Turn::call("functions.find_order:0", "find_order", r#"{"id":7}"#);
    for model in MODELS {
        let (_failing_server, client) = Wire::Chat
            .serve_responses([Wire::Chat.reply(&tool_call), Wire::Chat.error(503)])
            .await;
        let (server, fallback) =
            serve_strictly(model, [Turn::text(INVALID_REPLY), Turn::text(VALID_REPLY)]).await;
        let runs = Counter::default();
        let call = ask(&client.fallback(fallback))
            .retries(0)
            .tool(find_order(&runs));

        assert_eq!(
            (call.await.unwrap(), runs.get()),
            (good_ticket(), 1),
            "{model}"
        );

        let [before, after] = [0, 1].map(|index| Wire::of(model).conversation(&server.body(index)));
        assert!(after.starts_with(&before), "{model}");
    }
}

#[tokio::test]
async fn a_tool_with_no_fields_runs_on_empty_arguments() {
    #[llm_output(name = "lookup")]
    struct Lookup;

    for (arguments, exact) in [
        ("{}", false),
        ("{}", true),
        ("", false),
        (r#"{"value":null}"#, false),
    ] {
        let (_server, client) = Wire::Chat
            .serve_turns([
                Turn::call("c", "lookup", arguments),
                Turn::text(VALID_REPLY),
            ])
            .await;
        let call = ask(&client)
            .exact(exact)
            .tool(Tool::read_only(|_: Lookup, _| async { Ok("found") }));

        assert_eq!(
            statuses(&call.run().await.unwrap().report),
            [ToolStatus::Ok],
            "{arguments}"
        );
    }

    // An empty object is not `None`, and a tool with no fields does not take unknown ones.
    assert!(Option::<u8>::parse("{}").is_err());
    assert!(Lookup::parse(r#"{"id":7}"#).is_err());
}
