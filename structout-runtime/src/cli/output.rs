//! How a command shows its result or its refusal, and ends.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

pub type Exit = Result<ExitCode, Box<dyn Error>>;

/// The exit code of a gate or a check.
pub fn exit_code(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Prints `value` as JSON, or `lines` for a person.
pub fn show(json: bool, value: &impl Serialize, lines: impl IntoIterator<Item = String>) -> Exit {
    let text = if json {
        serde_json::to_string_pretty(value)? + "\n"
    } else {
        lines.into_iter().map(|line| line + "\n").collect()
    };
    match io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` may stop early, and that must not change the verdict.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Shows a report, with one line end after it however many it has itself.
pub fn show_report(json: bool, data: &impl Serialize, report: &impl std::fmt::Display) -> Exit {
    show(json, data, [report.to_string().trim_end().to_owned()])
}

pub fn refuse(json: bool, why: &dyn Error) -> Exit {
    if json {
        show(true, &serde_json::json!({ "refused": why.to_string() }), [])?;
    } else {
        eprintln!("refused: {why}");
    }
    Ok(ExitCode::FAILURE)
}
