//! Tests of the run's state machine by itself, with no runtime, model or clock.

use std::time::Duration;

use serde_json::json;
use structout_core::decode::Decoder;
use structout_core::output::contract;

use super::{Event, FallbackChain, Machine, Phase, RequestStats, Start};
use crate::model::{ErrorKind, Failure, Finish, Message, Profile, Reply, ToolCall};
use crate::run::{AttemptOutcome, Input, Task};
use crate::tool::turn::TurnOutcome;
use crate::tool::{AnyTool, ToolRecord, ToolStatus};
use crate::{LlmOutput, Tool, Violation};

const ON_TIME: RequestStats = RequestStats {
    lost_reply_cost: None,
    latency: Duration::from_secs(1),
    time_left: Duration::from_secs(60),
};
const GOOD: &str = r#"{"value": 7}"#;
const BAD: &str = r#"{"value": 700}"#;

/// Returns a task that asks for a `u8`, with a tool that is named `String`.
fn task() -> Task {
    let tool = Tool::read_only(|_: String, _| async { Ok(1) });
    Task {
        tools: vec![tool.spec().clone()],
        ..Task::new(contract::<u8>().clone())
    }
}

fn chain() -> FallbackChain {
    let profiles = vec![Profile::new("first", "m"), Profile::new("second", "m")];
    FallbackChain {
        profiles,
        falls_back_on: vec![ErrorKind::Unavailable],
        streamed: false,
        rates: Default::default(),
    }
}

fn begin(task: Task) -> Machine {
    let input = Input {
        text: "How many?".into(),
        ..Input::default()
    };
    Machine::new(task, chain(), Start::Begin(Box::new(input)), String::new())
}

fn replies_with(text: &str) -> Event {
    Event::Replied(Ok(Reply::text(text)), ON_TIME)
}

fn calls_tool() -> Event {
    let mut reply = Reply::default();
    reply
        .turn
        .calls
        .push(ToolCall::new("c1", "String", r#"{"value": "a"}"#));
    Event::Replied(Ok(reply), ON_TIME)
}

fn fails(kind: ErrorKind) -> Event {
    Event::Replied(Err(Failure::new(kind, "no")), ON_TIME)
}

/// Validates the machine's answer, as the driver would.
fn validation(machine: &Machine) -> Event {
    let decoded = Decoder::new(machine.contract()).decode(machine.answer(), u8::__walk);
    Event::Validated(decoded.violations, decoded.repairs)
}

/// Returns the event that ends each of the machine's tool calls with this status.
fn tools_ran(machine: &Machine, status: ToolStatus, stop: Option<Failure>) -> Event {
    let records = machine
        .tool_calls()
        .iter()
        .map(|call| ToolRecord::new(call, status, "found"))
        .collect();
    Event::ToolsRan(TurnOutcome {
        records,
        writes: Vec::new(),
        stop,
    })
}

/// Runs to the end on these replies, and passes the machine through `between` before each event.
fn run(task: Task, replies: Vec<Event>, between: fn(Machine) -> Machine) -> Machine {
    let mut machine = begin(task);
    let mut replies = replies.into_iter();
    while !matches!(machine.phase(), Phase::Done | Phase::Failed(_)) {
        // A valid answer is accepted at once, so a run is never stored in that phase.
        if !matches!(machine.phase(), Phase::Accept) {
            machine = between(machine);
        }
        let event = match machine.phase() {
            Phase::Ask => replies.next().expect("the machine asks once too often"),
            Phase::Validate => validation(&machine),
            Phase::Tools => tools_ran(&machine, ToolStatus::Ok, None),
            Phase::Accept => Event::Scored(None),
            _ => Event::Waited,
        };
        machine.advance(event);
    }
    machine
}

/// Stores the machine as JSON, and resumes a new one from that.
fn through_storage(machine: Machine) -> Machine {
    let stored = serde_json::to_string(&machine.checkpoint().unwrap()).unwrap();
    Machine::new(
        machine.task,
        chain(),
        Start::Resume(serde_json::from_str(&stored).unwrap()),
        String::new(),
    )
}

fn failure(machine: &Machine) -> Option<ErrorKind> {
    if let Phase::Failed(failure) = machine.phase() {
        Some(failure.kind)
    } else {
        None
    }
}

fn outcomes(machine: &Machine) -> Vec<AttemptOutcome> {
    machine
        .report()
        .attempts
        .iter()
        .map(|attempt| attempt.outcome)
        .collect()
}

#[test]
fn an_invalid_answer_is_reasked_with_its_violations() {
    let mut machine = begin(task());
    machine.advance(replies_with(BAD));
    assert!(matches!(machine.phase(), Phase::Validate) && machine.answer() == BAD);

    machine.advance(Event::Validated(
        vec![Violation::new("is too large")],
        Vec::new(),
    ));
    assert!(matches!(machine.phase(), Phase::Ask));
    let feedback = machine.request().messages.last();
    assert!(matches!(feedback, Some(Message::User(turn)) if turn.text.contains("is too large")));

    machine.advance(replies_with(GOOD));
    machine.advance(validation(&machine));
    assert!(matches!(machine.phase(), Phase::Accept));
    assert_eq!(
        machine.take_history().messages().len(),
        2,
        "the rejected answer and its feedback are left out"
    );
}

#[test]
fn retry_delays_double_and_then_the_next_model_takes_over() {
    let mut machine = begin(task());
    for full in [500, 1000].map(Duration::from_millis) {
        machine.advance(fails(ErrorKind::Unavailable));
        assert!(
            matches!(machine.phase(), Phase::Wait(delay) if (full * 3 / 4..=full).contains(delay))
        );
        machine.advance(Event::Waited);
        assert_eq!(machine.model_index(), 0);
    }
    machine.advance(fails(ErrorKind::Unavailable));
    assert!(matches!(machine.phase(), Phase::Ask));
    assert_eq!(
        (machine.model_index(), machine.report().model.as_str()),
        (1, "second:m")
    );
}

#[test]
fn a_wait_that_would_pass_the_deadline_is_not_begun() {
    let mut machine = begin(task());
    let mut limited = Failure::new(ErrorKind::RateLimited, "no");
    limited.retry_after = Some(ON_TIME.time_left);
    machine.advance(Event::Replied(Err(limited), ON_TIME));
    assert_eq!(failure(&machine), Some(ErrorKind::RateLimited));
}

#[test]
fn a_failed_run_has_the_kind_of_its_cause_and_no_checkpoint() {
    let cut = || {
        let mut reply = Reply::text("{");
        reply.finish = Finish::Length;
        Event::Replied(Ok(reply), ON_TIME)
    };

    for (task, replies, kind) in [
        (
            task(),
            vec![replies_with(BAD), replies_with(BAD), replies_with(BAD)],
            ErrorKind::Invalid,
        ),
        (task(), vec![cut(), cut()], ErrorKind::Truncated),
        (task(), vec![fails(ErrorKind::Auth)], ErrorKind::Auth),
    ] {
        let machine = run(task, replies, |machine| machine);
        assert_eq!(failure(&machine), Some(kind));
        assert!(machine.checkpoint().is_none());
    }
}

#[test]
fn storing_and_resuming_before_every_event_does_not_change_the_result() {
    let replies = || {
        let down = || fails(ErrorKind::Unavailable);
        vec![
            calls_tool(),
            replies_with(BAD),
            down(),
            down(),
            down(),
            calls_tool(),
            replies_with("Seven."),
            replies_with(GOOD),
        ]
    };

    let [whole, stored] =
        [|machine| machine, through_storage].map(|between| run(task(), replies(), between));
    assert!(matches!(stored.phase(), Phase::Done));
    assert_eq!(
        (
            outcomes(&stored).len(),
            stored.report().tool_calls.len(),
            stored.model_index()
        ),
        (8, 2, 1)
    );
    assert_eq!(
        json!(stored.report().attempts),
        json!(whole.report().attempts)
    );
    assert_eq!(stored.request().messages, whole.request().messages);
}

#[test]
fn a_paused_turn_resumes_from_its_start() {
    let mut machine = begin(task());
    machine.advance(calls_tool());
    machine.advance(tools_ran(
        &machine,
        ToolStatus::Pending,
        Some(Failure::new(ErrorKind::Paused, "wait")),
    ));
    assert_eq!(machine.checkpoint().unwrap().pending().len(), 1);

    let resumed = through_storage(machine);
    assert!(matches!(resumed.phase(), Phase::Tools));
    assert_eq!(
        (
            resumed.tool_calls().len(),
            resumed.report().tool_calls.len()
        ),
        (1, 0)
    );
}

#[test]
fn an_unexpected_event_fails_the_run_and_later_events_are_ignored() {
    let mut machine = begin(task());
    machine.advance(Event::Validated(Vec::new(), Vec::new()));
    assert_eq!(failure(&machine), Some(ErrorKind::Internal));
    machine.advance(replies_with(GOOD));
    assert_eq!(
        (failure(&machine), outcomes(&machine)),
        (Some(ErrorKind::Internal), Vec::new())
    );
}
