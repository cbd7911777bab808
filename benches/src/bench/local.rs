//! The ticket example on the embedded model, against llama.cpp on the same file.

#[path = "../../../examples/common/ticket.rs"]
mod ticket;

use std::process::{Child, Command};

use futures_util::StreamExt;
use serde_json::Value;
use structout_runtime::model::{Format, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Client, Extract, Report};
use structout_transformer::Instructions;
use tokio::runtime::Runtime;

use self::ticket::Ticket;
use crate::Fallible;
use crate::llama_cpp::{self, LlamaCpp};
use crate::measure::{ensure, medians, peak_mib, row, runtime};

const CASES: &str = include_str!("../../../examples/cases/ticket.jsonl");
const WARM_UP: &str = "Can order Z-1 be delivered on a Saturday?";
const BATCH: usize = 32;
const ROUNDS: usize = 3;
const LONG_PROMPT_TOKENS: u64 = 2_000;

pub fn run() -> Fallible {
    let file = std::env::var("STRUCTOUT_BENCH_GGUF")
        .map_err(|_| "set STRUCTOUT_BENCH_GGUF to an 8-bit SmolLM2 file")?;
    println!("structout: {}\nllama.cpp: {}\n", Instructions::fastest().name(), llama_cpp::instructions()?);
    let mut messages = Vec::new();
    for line in CASES.lines().take(BATCH) {
        messages.push(
            serde_json::from_str::<Value>(line)?["input"].as_str().ok_or("a case has no input")?.to_owned(),
        );
    }
    let runtime = runtime()?;
    let _context = runtime.enter();

    let ours = Embedded { runtime: &runtime, client: Client::new(format!("local:{file}"))? };
    ours.tickets(&[WARM_UP.into()], 1)?;
    row("Peak memory for one ticket", &[format!("{:.0} MiB", peak_mib()?)]);
    let mut theirs = LlamaCpp::load(&file)?;
    theirs.answer(&ours.requests(&[WARM_UP.into()]))?;

    let alone = tickets(&ours, &mut theirs, &messages)?;
    beside_a_busy_process(&ours, &mut theirs, &messages, alone)?;
    long_prompt(&ours, &mut theirs, &messages)
}

/// Returns each side's time for one ticket.
fn tickets(ours: &Embedded<'_>, theirs: &mut LlamaCpp, messages: &[String]) -> Fallible<[f64; 2]> {
    let requests = ours.requests(messages);
    let theirs = std::cell::RefCell::new(theirs);
    let (mut singles, mut eights, mut wholes, mut peers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let times = medians(
        ROUNDS,
        [
            &mut || ours.tickets(messages, 1).map(|reports| singles = reports),
            &mut || ours.tickets(messages, 8).map(|reports| eights = reports),
            &mut || ours.tickets(messages, BATCH).map(|reports| wholes = reports),
            &mut || one_at_a_time(&mut theirs.borrow_mut(), &requests).map(|replies| peers = replies),
            &mut || theirs.borrow_mut().answer(&requests).map(drop),
        ],
    )?;
    let [single, eight, whole, their_single, their_whole] = times.map(|time| time / messages.len() as f64);

    let texts = |reports: &[Report]| reports.iter().map(reply_text).collect::<Vec<_>>();
    ensure(
        texts(&singles) == texts(&eights) && texts(&singles) == texts(&wholes),
        "a batch changed an answer",
    )?;
    let same_prompts = singles.iter().zip(&peers).all(|(a, b)| a.usage.input_tokens == b.usage.input_tokens);
    ensure(same_prompts, "the two sides read different prompts")?;
    let agreed = texts(&singles).iter().zip(&peers).filter(|(text, peer)| **text == peer.turn.text).count();
    let written: u64 = singles.iter().map(|report| report.usage.output_tokens).sum();
    let their_written: u64 = peers.iter().map(|reply| reply.usage.output_tokens).sum();

    row("One ticket", &cells(single, their_single));
    row(
        "A ticket in a batch, 8 at a time",
        &[format!("{eight:.2} s"), format!("{:.1}x our own rate", single / eight)],
    );
    let mut batched = cells(whole, their_whole);
    batched.push(format!("{:.1}x our own rate", single / whole));
    row("A ticket in a batch, all 32 at once", &batched);
    row(
        "Tokens written",
        &[written.to_string(), their_written.to_string(), format!("{agreed} replies are the same")],
    );
    Ok([single, their_single])
}

fn beside_a_busy_process(
    ours: &Embedded<'_>,
    theirs: &mut LlamaCpp,
    messages: &[String],
    alone: [f64; 2],
) -> Fallible {
    let requests = ours.requests(messages);
    let _busy = Busy(Command::new("sh").args(["-c", "while :; do :; done"]).spawn()?);
    let times = medians(
        1,
        [&mut || ours.tickets(messages, 1).map(drop), &mut || one_at_a_time(theirs, &requests).map(drop)],
    )?;
    let cell = |side: usize| {
        let time = times[side] / messages.len() as f64;
        format!("{time:.2} s, {:.1}x slower", time / alone[side])
    };
    row("One ticket, beside one busy process", &[cell(0), cell(1)]);
    Ok(())
}

/// Each round's prompt starts differently, so that neither side has any of it cached.
fn long_prompt(ours: &Embedded<'_>, theirs: &mut LlamaCpp, messages: &[String]) -> Fallible {
    let request = |round: usize, count: usize| {
        let text: Vec<&str> = messages.iter().cycle().take(count).map(String::as_str).collect();
        let mut request = ours.requests(&[text.join(" ")]).remove(0);
        request.instructions = format!("{round}: summarize.");
        request.messages.drain(..request.messages.len() - 1);
        request.format = Format::Text;
        request.max_tokens = Some(1);
        request
    };
    let mut count = 1;
    while theirs.prompt(&request(0, count))?.len() < LONG_PROMPT_TOKENS as usize {
        count += 1;
    }
    let (mut our_rounds, mut their_rounds) = (0.., 0..);
    let [time, their_time] = medians(
        ROUNDS,
        [&mut || ours.send(&request(our_rounds.next().unwrap_or(0), count)).map(drop), &mut || {
            theirs.answer(&[request(their_rounds.next().unwrap_or(0), count)]).map(drop)
        }],
    )?;
    row(
        &format!("Reading a prompt of {} tokens", theirs.prompt(&request(0, count))?.len()),
        &cells(time, their_time),
    );
    Ok(())
}

fn cells(ours: f64, theirs: f64) -> Vec<String> {
    vec![format!("{ours:.2} s"), format!("{theirs:.2} s"), format!("{:.2}x", ours / theirs)]
}

fn one_at_a_time(theirs: &mut LlamaCpp, requests: &[Request]) -> Fallible<Vec<Reply>> {
    let mut replies = Vec::new();
    for request in requests.chunks(1) {
        replies.extend(theirs.answer(request)?);
    }
    Ok(replies)
}

fn reply_text(report: &Report) -> String {
    report.attempts.last().and_then(|attempt| attempt.raw.clone()).unwrap_or_default()
}

struct Embedded<'a> {
    runtime: &'a Runtime,
    client: Client,
}

/// One request each, valid or not, so that the time is the engine's and not a count of re-asks.
fn call(client: &Client, message: &str) -> Extract<Ticket> {
    ticket::extract(client, message).temperature(0.0).reasks(0)
}

impl Embedded<'_> {
    fn tickets(&self, messages: &[String], at_once: usize) -> Fallible<Vec<Report>> {
        let calls = messages.iter().map(|message| call(&self.client, message));
        let mut reports = Vec::new();
        for (_, result) in
            self.runtime.block_on(Batch::new().concurrency(at_once).run(calls).collect::<Vec<_>>())
        {
            reports.push(match result {
                Ok(outcome) => outcome.report,
                Err(error) if error.report().usage.output_tokens > 0 => error.report().clone(),
                Err(error) => return Err(error.into()),
            });
        }
        Ok(reports)
    }

    /// What the embedded model is asked for each message.
    fn requests(&self, messages: &[String]) -> Vec<Request> {
        let profile = self.client.model().profile().clone();
        let scripted = Scripted::texts(messages.iter().map(|_| "null")).with_profile(profile);
        for message in messages {
            let _ = self.runtime.block_on(call(&scripted.client(), message).run());
        }
        scripted.requests()
    }

    fn send(&self, request: &Request) -> Fallible<Reply> {
        Ok(self.runtime.block_on(self.client.model().send(request, None))?)
    }
}

struct Busy(Child);

impl Drop for Busy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
