//! Measures how time and memory grow with a document, and what it costs to re-ask for one item of a
//! long list.

use std::process::Command;

use serde_json::{Value, json};
use structout_runtime::model::{BoxFuture, Failure, Message, Model, Profile, Reply, Request, Sink};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Client, llm_output};

use crate::Fallible;
use crate::measure::{ensure, medians, peak_mib, resident_mib, row, runtime};

/// The sizes of the short and the long document.
const KILOBYTES: [usize; 2] = [500, 5_000];
/// The chunk sizes in characters. `None` reads the document whole.
const CHUNK_SIZES: [Option<usize>; 3] = [None, Some(8_000), Some(500)];
/// The length of each line of a document, with its line break.
const LINE_BYTES: usize = 100;
const ROUNDS: usize = 5;
/// The variable that tells a child process the document's size and the chunk size to measure.
const CHILD_SETTINGS: &str = "STRUCTOUT_BENCH_DOCUMENT";

#[llm_output]
struct Payment {
    #[llm(quoted)]
    payee: String,
    #[llm(quoted, range(min = 1))]
    amount: u32,
}

/// Returns a document with one payment on each line. Payees and amounts repeat, so a value's text
/// alone does not tell its place.
fn document(kilobytes: usize) -> String {
    let line = |index: usize| {
        let line = format!(
            "Firm{}|{}|was paid for the goods that it had delivered",
            index % 997,
            1 + index % 89
        );
        format!("{line:.<width$}\n", width = LINE_BYTES - 1)
    };
    (0..kilobytes * 1_000 / LINE_BYTES).map(line).collect()
}

/// Returns the right answer for `text`: the payment on each of its lines.
fn payments(text: &str) -> Vec<Value> {
    let payment = |line: &str| {
        let mut cells = line.split('|');
        Some(json!({"payee": cells.next()?, "amount": cells.next()?.parse::<u32>().ok()?}))
    };
    text.lines().filter_map(payment).collect()
}

/// A model that always gives the right answer. Unlike `Scripted`, it keeps no requests.
struct PerfectReader(Profile);

impl Model for PerfectReader {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        let items = match request.messages.first() {
            Some(Message::User(turn)) => payments(&turn.text),
            _ => Vec::new(),
        };
        Box::pin(async move { Ok(Reply::text(json!({ "items": items }).to_string())) })
    }
}

/// Extracts the payments. Fails unless each payee and amount is located on the line of its payment,
/// and not on another line with the same text.
fn read(text: &str, chunk_size: Option<usize>) -> Fallible {
    let client = Client::from_model(PerfectReader(Profile::new("perfect", "reader")));
    let mut call = client.extract::<Vec<Payment>>(text);
    if let Some(chars) = chunk_size {
        call = call.chunked(Chunks::chars(chars));
    }

    let outcome = runtime()?.block_on(call.run())?;
    // Each line has two quoted values.
    let lines = outcome
        .quotes
        .iter()
        .map(|evidence| evidence.bytes.start / LINE_BYTES);
    ensure(
        lines.eq((0..text.len() / LINE_BYTES).flat_map(|line| [line, line])),
        "a value is not at its line",
    )
}

/// Returns the peak memory of one extraction, in MiB. A peak never falls, so each is taken in a
/// process of its own.
fn peak_of(kilobytes: usize, chunk_size: Option<usize>) -> Fallible<f64> {
    let settings = json!([kilobytes, chunk_size]).to_string();
    let child = Command::new(std::env::current_exe()?)
        .arg("documents")
        .env(CHILD_SETTINGS, settings)
        .output()?;
    Ok(String::from_utf8(child.stdout)?.trim().parse()?)
}

pub fn run() -> Fallible {
    if let Ok(settings) = std::env::var(CHILD_SETTINGS) {
        let before = resident_mib()?;
        let (kilobytes, chunk_size) = serde_json::from_str(&settings)?;
        read(&document(kilobytes), chunk_size)?;
        println!("{}", peak_mib()? - before);
        return Ok(());
    }

    let [short, long] = KILOBYTES.map(document);
    for size in CHUNK_SIZES {
        let times = medians(
            ROUNDS,
            [&mut || read(&short, size), &mut || read(&long, size)],
        )?;
        let peaks = [peak_of(KILOBYTES[0], size)?, peak_of(KILOBYTES[1], size)?];
        let cell = |[short, long]: [f64; 2], unit| {
            format!("{:.1}x ({short:.0} to {long:.0} {unit})", long / short)
        };
        let work = size.map_or("Whole".to_owned(), |chars| {
            format!("In chunks of {chars} characters")
        });
        row(
            &work,
            &[
                cell(times.map(|seconds| seconds * 1e3), "ms"),
                cell(peaks, "MiB"),
            ],
        );
    }

    measure_partial_reask()
}

/// Checks that a partial re-ask, which asks again for the one invalid item only, gives the right
/// list. It prints that reply's size as a share of the whole list's.
fn measure_partial_reask() -> Fallible {
    let text = document(20);
    let mut items = payments(&text);
    let whole = json!({ "items": items }).to_string();
    let correction = json!({"fixed_items_57": items[57]}).to_string();
    items[57]["amount"] = json!(0);
    let model = Scripted::texts([&json!({ "items": items }).to_string(), &correction]);

    let value = runtime()?.block_on(model.client().extract::<Vec<Payment>>(text).into_future())?;
    let corrected = json!({ "items": value }).to_string();
    ensure(
        corrected == whole,
        "the corrected list is not the right one",
    )?;

    let share = 100.0 * correction.len() as f64 / whole.len() as f64;
    row(
        "Re-ask for one item in 200",
        &[format!(
            "{share:.1}% ({} of {} bytes)",
            correction.len(),
            whole.len()
        )],
    );
    Ok(())
}
