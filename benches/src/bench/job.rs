//! Measures the binary on a job of many PDFs: its memory, and how soon the review page has its data.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../../tests/it/support/pdf.rs"]
mod pdf;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Fallible;
use crate::loopback::{Loopback, Turn, reply};
use crate::measure::{ensure, peak_mib_of, row, runtime};

/// The variable that names a release build of `structout`.
const BINARY: &str = "STRUCTOUT_BENCH_BINARY";
const SCHEMA: &str = r#"{"required": ["net", "total"], "x-rules": [{"rule": "net <= total"}], "properties": {
    "net": {"type": "number", "x-quoted": true}, "total": {"type": "number", "x-quoted": true}}}"#;
/// How many records are opened, of which the slowest counts.
const OPENED: usize = 50;

/// Writes invoices of 40 lines, of which every fifth breaks the rule.
fn write_invoices(folder: &Path, count: usize) -> Fallible {
    fs::create_dir(folder)?;
    let items = pdf::rows(
        100.0,
        &[50.0, 300.0, 400.0],
        &["Standing desk in oak|2|450.00"; 40],
    );
    for number in 0..count {
        let net = if number % 5 == 0 {
            "Net 990.00"
        } else {
            "Net 90.00"
        };
        let head = pdf::rows(
            50.0,
            &[50.0],
            &[&format!("Invoice R{number}"), net, "Total 120.00"],
        );
        fs::write(
            folder.join(format!("{number}.pdf")),
            pdf::pages(&[&(head + &items)]),
        )?;
    }
    Ok(())
}

/// Runs a command, and returns its time and its peak memory.
fn time_and_memory(command: &mut Command) -> Fallible<String> {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn()?;
    let mut peak = 0.0;
    let status = loop {
        peak = peak_mib_of(child.id()).unwrap_or(peak);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    // A run with held records exits with 1.
    ensure(
        matches!(status.code(), Some(0 | 1)),
        format!("{command:?} has failed"),
    )?;
    Ok(format!(
        "{:.1} s, {peak:.0} MiB",
        started.elapsed().as_secs_f64()
    ))
}

/// Returns the longest time that the queue takes, and that from a decision to the next record's page.
async fn review_times(address: &str, count: usize) -> Fallible<[Duration; 2]> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    let get = async |path: String| -> Fallible<Vec<u8>> {
        let response = http.get(format!("{address}api/{path}")).send().await?;
        Ok(response.error_for_status()?.bytes().await?.into())
    };

    let mut longest = [Duration::ZERO; 2];
    let mut shown: Option<Value> = None;
    for decided in 0..OPENED {
        let started = Instant::now();
        if let Some(record) = shown {
            let decision = json!({"action": "reject", "revision": record["revision"]});
            let request = http.post(format!("{address}api/records/{}/decision", record["id"]));
            request
                .header("content-type", "application/json")
                .body(decision.to_string())
                .send()
                .await?;
        }
        let queue: Value = serde_json::from_slice(
            &get("queue?filter=needs_review&search=&count=100".into()).await?,
        )?;
        longest[0] = longest[0].max(started.elapsed());
        ensure(
            queue["progress"]["counts"]["needs_review"] == count / 5 - decided,
            "the queue has another length",
        )?;

        let record = format!("records/{}", queue["entries"][0]["id"]);
        shown = Some(serde_json::from_slice(&get(record.clone()).await?)?);
        get(format!("{record}/pages/0/words")).await?;
        get(format!("{record}/pages/0/image")).await?;
        longest[1] = longest[1].max(started.elapsed());
    }
    Ok(longest)
}

pub fn run() -> Fallible {
    let binary = std::env::var_os(BINARY).ok_or(format!("set {BINARY}"))?;
    let model = Loopback::start(|request| {
        let net = if request.body.contains("Net 990") {
            990
        } else {
            90
        };
        reply(&Turn::text(&json!({"net": net, "total": 120}).to_string()))
    })?;

    for count in [10_000, 100_000] {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("schema.json"), SCHEMA)?;
        write_invoices(&folder.path().join("in"), count)?;
        let structout = |arguments: &str| {
            let mut command = Command::new(&binary);
            command
                .current_dir(folder.path())
                .args(arguments.split(' '))
                .stderr(Stdio::null());
            command
                .env("STRUCTOUT_MODEL", "vllm:m")
                .env("STRUCTOUT_BASE_URL", model.server.url());
            command
        };

        let extract = "extract --schema schema.json --job job in";
        let mut cells = Vec::new();
        for arguments in [extract, extract, "export job --out out.xlsx"] {
            cells.push(time_and_memory(&mut structout(arguments))?);
        }

        let mut server = structout("review job").stdout(Stdio::piped()).spawn()?;
        let address = server
            .stdout
            .take()
            .and_then(|out| BufReader::new(out).lines().next());
        let times = runtime()?.block_on(review_times(&address.ok_or("no address")??, count));
        server.kill().and_then(|()| server.wait())?;
        cells.extend(times?.map(|time| format!("{} ms", time.as_millis())));
        row(&count.to_string(), &cells);
    }
    Ok(())
}
