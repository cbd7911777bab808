//! What the examples share: the choice of model, the command line and reporting.
#![allow(dead_code, reason = "each example uses a part")]

pub mod lines;
pub mod ticket;

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use structout_runtime::{Client, Report};

/// The model that runs in this process when the environment names no other.
const EMBEDDED_MODEL: &str = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// The limit on an example's input, which equals the client's default limit.
pub const MAX_INPUT_BYTES: usize = 8 << 20;

/// A result whose error is only ever printed.
pub type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Returns a client for the model that the environment names, or else for the embedded one.
pub fn client() -> Result<Client, structout_runtime::Error> {
    let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    if is_set("STRUCTOUT_MODEL") || is_set("OPENAI_MODEL") {
        Client::from_env()
    } else {
        Client::new(EMBEDDED_MODEL)
    }
}

/// Returns the arguments after the program's name.
pub fn arguments() -> Fallible<Vec<String>> {
    let text = |argument: std::ffi::OsString| {
        argument
            .into_string()
            .map_err(|argument| format!("the argument {argument:?} is not UTF-8").into())
    };
    std::env::args_os().skip(1).map(text).collect()
}

/// Returns the message in the arguments, or on standard input if there are none.
pub fn message() -> Fallible<String> {
    let arguments = arguments()?;
    let message = if arguments.is_empty() {
        read_stdin()?
    } else {
        arguments.join(" ")
    };

    match message.trim_start_matches('\u{feff}').trim() {
        "" => Err("the message is empty; give it as an argument or on standard input".into()),
        message => Ok(message.to_owned()),
    }
}

/// Reads all of standard input, up to [`MAX_INPUT_BYTES`].
fn read_stdin() -> Fallible<String> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        eprintln!("Type the message, then Ctrl-D on a line of its own.");
    }

    let mut bytes = Vec::new();
    stdin
        .take(MAX_INPUT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(format!("standard input is longer than {MAX_INPUT_BYTES} bytes").into());
    }

    Ok(
        String::from_utf8(bytes)
            .map_err(|error| format!("standard input is not UTF-8: {error}"))?,
    )
}

/// Prints a run's attempts and tool calls to standard error.
pub fn print_attempts(report: &Report) {
    for (attempt, number) in report.attempts.iter().zip(1..) {
        eprintln!(
            "attempt {number}: {:?} from {} in {:.1?}, {} tokens in and {} out",
            attempt.outcome,
            attempt.model,
            attempt.latency,
            attempt.usage.input_tokens,
            attempt.usage.output_tokens,
        );
        let violations = attempt.violations.iter().map(ToString::to_string);
        for problem in violations.chain(attempt.error.clone()) {
            eprintln!("  {}", printable(&problem));
        }
    }

    for call in &report.tool_calls {
        eprintln!(
            "tool {} {}: {:?}",
            printable(&call.name),
            printable(&call.arguments),
            call.status
        );
    }
}

/// Escapes control characters, so that text from a model or a file cannot drive the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && c != '\n' {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Prints the error, if any, and returns the exit code. Returning an error from `main` would print
/// its `Debug` form.
pub fn exit(result: Fallible) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", printable(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

/// Returns options for writing a file that, if it is new, only its owner can read.
pub fn private_file_options() -> std::fs::OpenOptions {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}
