//! How a command shows its result or its refusal, and ends.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

/// A command's result: its exit code, or an error, which exits with 2.
pub type Exit = Result<ExitCode, Box<dyn Error>>;

/// Returns the exit code of a gate or a check.
pub fn exit_code(passed: bool) -> ExitCode {
    if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// Escapes each character that could control a terminal or reverse the direction of text. The
/// escapes are JSON's own, so a JSON text still has the same value.
pub fn escape_controls(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        // The ranges are Unicode's line separators, bidirectional overrides and isolates.
        let changes_layout = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if changes_layout || (c.is_control() && !matches!(c, '\n' | '\t')) {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Prints each warning on standard error.
pub fn warn<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        eprintln!("warning: {}", escape_controls(warning));
    }
}

/// Prints `value` as JSON, or `lines` for a person.
pub fn show(json: bool, value: &impl Serialize, lines: impl IntoIterator<Item = String>) -> Exit {
    let text = if json {
        serde_json::to_string_pretty(value)? + "\n"
    } else {
        lines.into_iter().map(|line| line + "\n").collect()
    };
    match io::stdout().write_all(escape_controls(&text).as_bytes()) {
        // A reader such as `head` may stop early, and that must not change the verdict.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Shows a report, with one line end after it however many it has itself.
pub fn show_report(json: bool, data: &impl Serialize, report: &impl std::fmt::Display) -> Exit {
    show(json, data, [report.to_string().trim_end().to_owned()])
}

/// Shows why a change was refused, and exits with 1.
pub fn refuse(json: bool, why: &dyn Error) -> Exit {
    if json {
        show(true, &serde_json::json!({ "refused": why.to_string() }), [])?;
    } else {
        eprintln!("refused: {}", escape_controls(&why.to_string()));
    }
    Ok(ExitCode::FAILURE)
}
