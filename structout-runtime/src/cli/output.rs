//! How a command shows its result or its refusal, and ends.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

pub type Exit = Result<ExitCode, Box<dyn Error>>;

/// The exit code of a gate or a check.
pub fn exit_code(passed: bool) -> ExitCode {
    if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// With an escape for each character that could steer a terminal or turn text round. JSON stays the same JSON.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let turns_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if turns_text || (c.is_control() && !matches!(c, '\n' | '\t')) {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

pub fn warn<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        eprintln!("warning: {}", inert(warning));
    }
}

/// Prints `value` as JSON, or `lines` for a person.
pub fn show(json: bool, value: &impl Serialize, lines: impl IntoIterator<Item = String>) -> Exit {
    let text = if json {
        serde_json::to_string_pretty(value)? + "\n"
    } else {
        lines.into_iter().map(|line| line + "\n").collect()
    };
    match io::stdout().write_all(inert(&text).as_bytes()) {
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
        eprintln!("refused: {}", inert(&why.to_string()));
    }
    Ok(ExitCode::FAILURE)
}
