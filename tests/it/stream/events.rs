//! Tests that streams show a reply as it grows, and succeed only when it is whole and valid.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use structout_runtime::stream::Event;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Error, ErrorKind, Extract, LlmOutput, Mode, Outcome, Violation, llm_output,
};

use crate::support::formats::{Turn, WIRES, Wire, event};
use crate::support::script::statuses;
use crate::support::server::Response;
use crate::support::tickets::{
    Counter, INVALID_REPLY, Ticket, VALID_REPLY, ask, ask_for, find_order, finish, good_ticket,
    outcomes, tokens,
};

/// What a screen would show of a stream.
#[derive(Debug, Default)]
struct Screen {
    /// The text of each string since the last restart, by path.
    texts: BTreeMap<String, String>,
    /// The other events in order: a finished value's path, a tool's name, or `restart`.
    other_events: Vec<String>,
}

/// Streams `extract` to its end, and returns the screen with the run's result.
async fn watch<T: LlmOutput + Send + Sync>(
    extract: Extract<T>,
) -> (Screen, Result<Outcome<T>, Error>) {
    let mut stream = extract.stream();
    let mut screen = Screen::default();

    let result = loop {
        match stream
            .next()
            .await
            .expect("a stream ends in a value or an error")
        {
            Ok(Event::Text { path, text, .. }) => screen
                .texts
                .entry(path.to_string())
                .or_default()
                .push_str(&text),
            Ok(Event::Value { path, .. }) if !path.is_empty() => {
                screen.other_events.push(path.to_string())
            }
            Ok(Event::Restart) => {
                screen.texts.clear();
                screen.other_events.push("restart".to_owned());
            }
            Ok(Event::Tool(call)) => screen.other_events.push(call.name),
            Ok(Event::Done(outcome)) => break Ok(outcome),
            Ok(_) => {}
            Err(error) => break Err(error),
        }
    };

    assert!(stream.next().await.is_none(), "nothing follows the end");
    (screen, result)
}

#[tokio::test]
async fn a_character_split_between_chunks_comes_through() {
    let reply = r#"{"title":"Größe 雪 🧊 \ud83e\uddca\n","priority":1}"#;
    for wire in WIRES {
        let events = wire
            .events(&Turn::text(reply).signed("signature"), 1)
            .concat();
        let (_server, client) = wire
            .serve_responses([Response::events(events).chunks([1])])
            .await;

        let (screen, result) = watch(ask(&client)).await;

        assert_eq!(result.unwrap().value.title, "Größe 雪 🧊 🧊\n", "{wire:?}");
        assert_eq!(screen.texts["title"], "Größe 雪 🧊 🧊\n", "{wire:?}");
        assert_eq!(screen.other_events, ["title", "priority"], "{wire:?}");
    }
}

#[tokio::test]
async fn any_chunking_gives_the_same_result_as_the_whole() {
    let replies = [
        r#"{"title":"Größe \"雪\" \\ 🧊 \u00e9","priority":3}"#,
        "Here {it} is:\n```json\n{title: 'Leak', /* sure */ \"priority\": \"2\",}\n```\nDone.",
        concat!(
            r#"<think>{"title":"draft","priority":5}</think> {"title":"a <think>x</think>","#,
            r#""priority":2}"#,
        ),
        r#"{"title":"One","priority":1} or {"title":"Two","priority":2}"#,
        r#"{"title":7.5,"priority":12}"#,
        r#"{"priority":2,"title":"Roof le"#,
    ];
    let summary = |result: Result<Outcome<Ticket>, Error>| match result {
        Ok(outcome) => Ok((
            outcome.value,
            outcome.report.repairs().to_vec(),
            tokens(&outcome.report),
        )),
        Err(error) => Err((
            error.kind(),
            error.violations().to_vec(),
            tokens(error.report()),
        )),
    };
    const ROUNDS: usize = 8;
    let mut rng = fastrand::Rng::with_seed(5);
    // The server gives each reply once whole, and then once for each round in random chunks.
    for (wire, reply) in WIRES
        .into_iter()
        .flat_map(|wire| replies.map(|reply| (wire, reply)))
    {
        let turn = Turn::text(reply);
        let mut script = vec![wire.reply(&turn)];
        for _ in 0..ROUNDS {
            let events = wire.events(&turn, rng.usize(1..12)).concat();
            script.push(Response::events(events).chunks((0..16).map(|_| rng.usize(1..200))));
        }

        let (_server, client) = wire.serve_responses(script).await;
        let whole = summary(ask(&client).reasks(0).run().await);
        for round in 0..ROUNDS {
            let (screen, result) = watch(ask(&client).reasks(0)).await;
            assert_eq!(summary(result), whole, "{wire:?}, round {round}: {reply}");
            if let Ok((ticket, ..)) = &whole {
                assert_eq!(
                    screen.texts["title"], ticket.title,
                    "{wire:?}, round {round}: {reply}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_errors_or_stalls_is_never_a_success() {
    // The stream breaks off in the middle of the answer, or after all of it.
    for (wire, text) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, &VALID_REPLY[..12]), (wire, VALID_REPLY)])
    {
        let unfinished = || Response::events(wire.unfinished_events(text));
        let cases = [
            (unfinished(), ErrorKind::Unavailable),
            (unfinished().then_cut(), ErrorKind::Unavailable),
            (
                Response::events(wire.unfinished_events(text) + &wire.error_event()),
                ErrorKind::Unavailable,
            ),
            (Response::events(""), ErrorKind::Unavailable),
            (unfinished().then_stall(), ErrorKind::Timeout),
        ];
        for (index, (response, kind)) in cases.into_iter().enumerate() {
            let (server, client) = wire.serve_responses([response]).await;
            // Only the stalled stream gets a short timeout, so that the others cannot time out by
            // chance.
            let stall = match kind {
                ErrorKind::Timeout => Duration::from_millis(50),
                _ => Duration::from_secs(60),
            };

            let (_, result) = watch(ask(&client).retries(0).stall_timeout(stall)).await;

            let error = result.unwrap_err();
            assert_eq!(error.kind(), kind, "{wire:?} case {index}: {error}");
            assert_eq!(error.report().attempts.len(), 1);
            assert!(server.count() <= 1);
        }
    }
}

#[tokio::test]
async fn a_retry_or_a_reask_restarts_the_stream() {
    for wire in WIRES {
        let broken =
            Response::events(wire.unfinished_events(r#"{"title":"Boil"#) + &wire.error_event());
        let script = [
            broken,
            wire.stream(&Turn::text(INVALID_REPLY)),
            wire.stream(&Turn::text(VALID_REPLY)),
        ];
        let (_server, client) = wire.serve_responses(script).await;

        let (screen, result) = watch(ask(&client)).await;

        assert_eq!(outcomes(&result.unwrap().report).len(), 3);
        assert_eq!(
            screen.other_events,
            [
                "restart", "title", "priority", "restart", "title", "priority"
            ],
            "{wire:?}"
        );
        assert_eq!(screen.texts["title"], "Leak");
    }
}

#[tokio::test]
async fn only_the_answers_arguments_are_shown_and_tool_calls_are_events() {
    for wire in WIRES {
        let (_server, client) = wire
            .serve_turns([
                Turn::call("c1", "find_order", r#"{"id":7}"#),
                Turn::answer(VALID_REPLY),
            ])
            .await;

        let (mut screen, result) = watch(
            ask(&client)
                .mode(Mode::Tool)
                .tool(find_order(&Counter::default())),
        )
        .await;

        assert_eq!(result.unwrap().value, good_ticket());
        screen.other_events.retain(|event| event != "restart");
        // Gemini's arguments are an object, whose keys the test server may have sorted.
        screen.other_events[1..].sort();
        assert_eq!(
            screen.other_events,
            ["find_order", "priority", "title"],
            "{wire:?}"
        );
        assert_eq!(screen.texts["title"], "Leak");
    }
}

#[tokio::test]
async fn the_partial_value_of_an_unfinished_stream_can_be_read() {
    #[derive(serde::Deserialize)]
    struct Preview {
        title: String,
        priority: Option<u8>,
    }
    for wire in WIRES {
        let unfinished =
            Response::events(wire.unfinished_events(r#"{"priority":3,"title":"Roof le"#))
                .then_stall();
        let (_server, client) = wire.serve_responses([unfinished]).await;

        let mut stream = ask(&client).stream();
        let mut title = String::new();
        while title != "Roof le" {
            if let Event::Text { text, .. } = stream.next().await.unwrap().unwrap() {
                title.push_str(&text);
            }
        }

        let partial = stream.partial().unwrap();
        let title = partial.get("title").unwrap();
        let priority = partial.get("priority").unwrap();
        assert_eq!(
            (title.as_str(), title.is_whole(), priority.is_whole()),
            (Some("Roof le"), false, true)
        );
        assert!(!partial.is_whole() && partial.get("missing").is_none());
        let preview: Preview = partial.deserialize().unwrap();
        assert_eq!(
            (preview.title.as_str(), preview.priority),
            ("Roof le", Some(3))
        );
    }
}

#[tokio::test]
async fn dropping_a_stream_closes_its_connection() {
    for wire in WIRES {
        let unfinished = Response::events(wire.unfinished_events(r#"{"title":"Roof le"#));
        let (server, client) = wire.serve_responses([unfinished.then_stall()]).await;
        let mut stream = ask(&client).stream();
        while !matches!(stream.next().await.unwrap().unwrap(), Event::Text { .. }) {}
        assert_eq!(server.open_connections(), 1);

        drop(stream);

        let closed = async {
            while server.open_connections() > 0 {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), closed)
            .await
            .expect("the connection closes");
    }
}

#[llm_output]
#[derive(Debug, PartialEq)]
enum State {
    Open,
    Closed,
}

#[llm_output]
#[derive(Debug)]
struct Case {
    state: State,
    #[llm(length(min = 8))]
    resolution: String,
}

#[tokio::test]
async fn checks_run_once_on_the_finished_value() {
    let model = Scripted::texts([r#"{"state":"Closed","resolution":"Swapped the fuse"}"#]);
    let runs = Counter::default();
    let counter = runs.clone();
    let count = move |_: &Case| {
        counter.add();
        Ok::<(), Violation>(())
    };

    let (screen, result) = watch(ask_for::<Case>(&model.client()).check(count)).await;

    assert_eq!(
        (result.unwrap().value.state, runs.get()),
        (State::Closed, 1)
    );
    assert_eq!(screen.other_events, ["state", "resolution"]);
}

#[tokio::test]
async fn a_streamed_answer_that_lacks_a_field_is_invalid() {
    let model = Scripted::texts([r#"{"state":"Closed"}"#]);

    let (_, result) = watch(ask_for::<Case>(&model.client()).reasks(0)).await;

    let error = result.unwrap_err();
    assert_eq!(
        (error.kind(), error.violations()[0].path()),
        (ErrorKind::Invalid, "resolution")
    );
}

#[tokio::test]
async fn streamed_tool_calls_with_no_ids_are_not_merged() {
    let call = |id| {
        json!({
            "id": "",
            "function": {"name": "find_order", "arguments": format!(r#"{{"id":{id}}}"#)},
        })
    };
    let chunk = json!({
        "choices": [{"delta": {"tool_calls": [call(1), call(2)]}, "finish_reason": "tool_calls"}],
    });
    let (_server, client) = Wire::Chat
        .serve_responses([
            Response::events(event(&chunk)),
            Wire::Chat.stream(&Turn::text(VALID_REPLY)),
        ])
        .await;

    let outcome = finish(ask(&client).tool(find_order(&Counter::default())), true)
        .await
        .unwrap();

    assert_eq!(statuses(&outcome.report), [ToolStatus::Ok, ToolStatus::Ok]);
}

#[tokio::test]
async fn a_plain_http_connection_is_not_reused_after_a_stream() {
    let (server, client) = Wire::Chat
        .serve_turns([Turn::answer(INVALID_REPLY), Turn::answer(VALID_REPLY)])
        .await;

    finish(ask(&client), true).await.unwrap();

    assert_eq!(server.connections(), 2);
}
