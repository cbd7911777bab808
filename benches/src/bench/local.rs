//! Times the ticket example on structout's embedded model ("ours") and on llama.cpp ("theirs"),
//! with the same model file. A pair of results has ours at `OURS` and theirs at `THEIRS`.

#[path = "../../../examples/common/ticket.rs"]
mod ticket;

use std::cell::RefCell;
use std::collections::HashSet;
use std::process::{Child, Command};
use std::time::Instant;

use futures_util::StreamExt;
use serde_json::Value;
use structout_runtime::model::{Format, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Client, Extract, Report, Usage};
use structout_transformer::Instructions;
use tokio::runtime::Runtime;

use self::ticket::Ticket;
use crate::Fallible;
use crate::llama_cpp::{self, LlamaCpp};
use crate::measure::{ensure, medians, peak_mib, row, runtime};

const CASES: &str = include_str!("../../../examples/cases/ticket.jsonl");
/// A message that is not timed, and that puts the shared prompt in each engine's cache.
const WARM_UP: &str = "Can order Z-1 be delivered on a Saturday?";
/// The number of cases that are used, which is also the size of the largest batch.
const TICKETS: usize = 32;
/// The number of tickets that are timed again while another process keeps one core busy.
const TICKETS_UNDER_LOAD: usize = 6;
const ROUNDS: usize = 3;
const LONG_PROMPT_TOKENS: usize = 2_000;
const OURS: usize = 0;
const THEIRS: usize = 1;

/// Prints the rows for memory, single tickets, batches, a long prompt, and tickets under load.
pub fn run() -> Fallible {
    let file = std::env::var("STRUCTOUT_BENCH_GGUF")
        .map_err(|_| "set STRUCTOUT_BENCH_GGUF to an 8-bit SmolLM2 file")?;
    println!(
        "structout: {}\nllama.cpp: {}\n",
        Instructions::fastest().name(),
        llama_cpp::instructions()?
    );
    let mut messages = Vec::new();
    for line in CASES.lines().take(TICKETS) {
        messages.push(
            serde_json::from_str::<Value>(line)?["input"]
                .as_str()
                .ok_or("a case has no input")?
                .to_owned(),
        );
    }
    let runtime = runtime()?;
    let _context = runtime.enter();

    let ours = Embedded {
        runtime: &runtime,
        client: Client::new(format!("local:{file}"))?,
    };
    ours.tickets(&[WARM_UP.into()], 1)?;
    row(
        "Peak memory for one ticket",
        &[format!("{:.0} MiB", peak_mib()?)],
    );
    let mut theirs = LlamaCpp::load(&file)?;
    theirs.answer(&ours.capture_requests(&[WARM_UP.into()]))?;

    let alone = one_at_a_time(&ours, &mut theirs, &messages)?;
    let [time, their_time] = mean_seconds(&alone);
    row("One ticket", &cells(time, their_time));
    let tokens = |side: usize| {
        alone
            .iter()
            .map(|pair| pair[side].usage.output_tokens)
            .sum::<u64>()
            .to_string()
    };
    let same = alone
        .iter()
        .filter(|[ours, theirs]| ours.text == theirs.text)
        .count();
    row(
        "Tokens written",
        &[
            tokens(OURS),
            tokens(THEIRS),
            format!("{same} replies are the same"),
        ],
    );

    batches(&ours, &mut theirs, &messages)?;
    long_prompt(&ours, &mut theirs, &messages)?;
    under_load(&ours, &mut theirs, &messages, &alone)
}

/// Times the first tickets again beside a busy process, and compares that with their times `alone`.
fn under_load(
    ours: &Embedded<'_>,
    theirs: &mut LlamaCpp,
    messages: &[String],
    alone: &[[Answer; 2]],
) -> Fallible {
    theirs.answer(&ours.capture_requests(&[WARM_UP.into()]))?;
    ours.tickets(&[WARM_UP.into()], 1)?;
    // The shell's endless loop competes with the engines for a core until this function returns.
    let _busy = BusyProcess(
        Command::new("sh")
            .args(["-c", "while :; do :; done"])
            .spawn()?,
    );
    let busy = mean_seconds(&one_at_a_time(
        ours,
        theirs,
        &messages[..TICKETS_UNDER_LOAD],
    )?);
    let quiet = mean_seconds(&alone[..TICKETS_UNDER_LOAD]);
    let cell = |side: usize| {
        format!(
            "{:.2} s, {:.1}x slower",
            busy[side],
            busy[side] / quiet[side]
        )
    };
    row(
        "One ticket, beside one busy process",
        &[cell(OURS), cell(THEIRS)],
    );
    Ok(())
}

/// One engine's reply to one message, and the time that it took.
struct Answer {
    seconds: f64,
    text: String,
    usage: Usage,
}

/// Times each message on both engines. They take turns, so that drift in the computer's speed
/// affects them alike.
fn one_at_a_time(
    ours: &Embedded<'_>,
    theirs: &mut LlamaCpp,
    messages: &[String],
) -> Fallible<Vec<[Answer; 2]>> {
    let mut answers = Vec::new();
    for message in messages.chunks(1) {
        let request = ours.capture_requests(message);
        let start = Instant::now();
        let report = ours.tickets(message, 1)?.remove(0);
        let our = Answer {
            seconds: start.elapsed().as_secs_f64(),
            text: reply_text(&report),
            usage: report.usage,
        };
        let start = Instant::now();
        let reply = theirs.answer(&request)?.remove(0);
        let their = Answer {
            seconds: start.elapsed().as_secs_f64(),
            text: reply.turn.text,
            usage: reply.usage,
        };
        ensure(
            our.usage.input_tokens == their.usage.input_tokens,
            "the two sides read different prompts",
        )?;
        answers.push([our, their]);
    }
    Ok(answers)
}

/// Returns each engine's mean time for one message.
fn mean_seconds(answers: &[[Answer; 2]]) -> [f64; 2] {
    [OURS, THEIRS].map(|side| {
        answers.iter().map(|pair| pair[side].seconds).sum::<f64>() / answers.len() as f64
    })
}

/// Times all messages on our engine at three concurrencies, and all at once on llama.cpp. Fails if
/// the concurrency changes one of our answers.
fn batches(ours: &Embedded<'_>, theirs: &mut LlamaCpp, messages: &[String]) -> Fallible {
    let requests = ours.capture_requests(messages);
    let texts = RefCell::new(HashSet::new());
    let batch = |at_once: usize| {
        texts.borrow_mut().insert(
            ours.tickets(messages, at_once)?
                .iter()
                .map(reply_text)
                .collect::<Vec<_>>(),
        );
        Ok(())
    };
    let [single, eight, whole, their_whole] = medians(
        ROUNDS,
        [
            &mut || batch(1),
            &mut || batch(8),
            &mut || batch(TICKETS),
            &mut || theirs.answer(&requests).map(drop),
        ],
    )?;
    ensure(texts.borrow().len() == 1, "a batch changed an answer")?;
    row("32 tickets, all at once", &cells(whole, their_whole));
    let rate = |time: f64| format!("{time:.1} s, {:.1}x the rate", single / time);
    row(
        "32 tickets, ours alone, 1, 8 and 32 at a time",
        &[format!("{single:.1} s"), rate(eight), rate(whole)],
    );
    Ok(())
}

/// Times how long each engine takes to read a long prompt and write one token. Each round's prompt
/// starts differently, so that neither engine has any of it cached.
fn long_prompt(ours: &Embedded<'_>, theirs: &mut LlamaCpp, messages: &[String]) -> Fallible {
    let request = |round: usize, count: usize| {
        let text: Vec<&str> = messages
            .iter()
            .cycle()
            .take(count)
            .map(String::as_str)
            .collect();
        let mut request = ours.capture_requests(&[text.join(" ")]).remove(0);
        request.instructions = format!("{round}: summarize.");
        request.messages.drain(..request.messages.len() - 1);
        request.format = Format::Text;
        request.max_tokens = Some(1);
        request
    };
    let mut count = 1;
    while theirs.prompt(&request(0, count))?.len() < LONG_PROMPT_TOKENS {
        count += 1;
    }
    let mut our_rounds = 0..;
    let mut their_rounds = 0..;
    let [time, their_time] = medians(
        ROUNDS,
        [
            &mut || {
                ours.send(&request(our_rounds.next().unwrap_or(0), count))
                    .map(drop)
            },
            &mut || {
                theirs
                    .answer(&[request(their_rounds.next().unwrap_or(0), count)])
                    .map(drop)
            },
        ],
    )?;
    row(
        &format!(
            "Reading a prompt of {} tokens",
            theirs.prompt(&request(0, count))?.len()
        ),
        &cells(time, their_time),
    );
    Ok(())
}

/// Formats the two engines' times in seconds, and their ratio.
fn cells(ours: f64, theirs: f64) -> Vec<String> {
    vec![
        format!("{ours:.2} s"),
        format!("{theirs:.2} s"),
        format!("{:.2}x", ours / theirs),
    ]
}

fn reply_text(report: &Report) -> String {
    report
        .attempts
        .last()
        .and_then(|attempt| attempt.raw.clone())
        .unwrap_or_default()
}

/// A client of the embedded model, with the runtime that its calls block on.
struct Embedded<'a> {
    runtime: &'a Runtime,
    client: Client,
}

/// Builds the call for one message. It has no re-asks, so that each time is that of one request.
fn call(client: &Client, message: &str) -> Extract<Ticket> {
    ticket::extract(client, message).temperature(0.0).reasks(0)
}

impl Embedded<'_> {
    /// Extracts a ticket from each message, `at_once` at a time, and returns the reports. A failed
    /// run counts too, if the model wrote anything.
    fn tickets(&self, messages: &[String], at_once: usize) -> Fallible<Vec<Report>> {
        let calls = messages.iter().map(|message| call(&self.client, message));
        let mut reports = Vec::new();
        for (_, result) in self.runtime.block_on(
            Batch::new()
                .concurrency(at_once)
                .run(calls)
                .collect::<Vec<_>>(),
        ) {
            reports.push(match result {
                Ok(outcome) => outcome.report,
                Err(error) if error.report().usage.output_tokens > 0 => error.report().clone(),
                Err(error) => return Err(error.into()),
            });
        }
        Ok(reports)
    }

    /// Returns the request that the embedded model would get for each message, so that llama.cpp
    /// can be given the same. It captures them by running the calls on a scripted model.
    fn capture_requests(&self, messages: &[String]) -> Vec<Request> {
        let profile = self.client.model().profile().clone();
        let scripted = Scripted::texts(messages.iter().map(|_| "null")).with_profile(profile);
        for message in messages {
            let _ = self
                .runtime
                .block_on(call(&scripted.client(), message).run());
        }
        scripted.requests()
    }

    /// Sends a request straight to the embedded model, with no parsing or validation.
    fn send(&self, request: &Request) -> Fallible<Reply> {
        Ok(self
            .runtime
            .block_on(self.client.model().send(request, None))?)
    }
}

/// A child process that keeps one core busy, and is killed when this is dropped.
struct BusyProcess(Child);

impl Drop for BusyProcess {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
