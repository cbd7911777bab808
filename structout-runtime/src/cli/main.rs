//! The `structout` command: everything that needs no Rust type.

mod advice;
mod bundle;
mod call_builder;
mod documents;
mod eval;
mod export;
mod extract;
mod files;
mod job;
mod outbox;
mod output;
mod probe;
mod progress;
mod reports;
mod review;
mod spending;
mod store;

use std::process::ExitCode;

use clap::Parser;

/// Extracts and evaluates with a JSON Schema, probes a model, and manages prompt bundles and the
/// outbox.
#[derive(Parser)]
#[command(
    name = "structout",
    version,
    after_help = "Exit codes: 0 fine, 1 an input gave no value or a gate or check failed, \
                  2 bad input."
)]
struct Cli {
    /// Print JSON instead of text.
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Extract a value from each input, and print one line of JSON for each.
    ///
    /// If it is interrupted, the same command prints the finished lines again and goes on.
    Extract(Box<extract::Arguments>),
    /// Serve a page on which a person checks the records that a job holds.
    Review(review::Arguments),
    /// Write a job's records as a table, or the confirmed ones as cases.
    Export(export::Arguments),
    /// Print the text of a document, as a model is given it.
    Read(documents::Arguments),
    /// Run labelled cases, save the run and show its scores.
    Eval(Box<eval::Arguments>),
    /// Make about sixteen small requests to a model, and show what works.
    Probe(probe::Arguments),
    #[command(flatten)]
    Reports(reports::Command),
    #[command(flatten)]
    Bundle(bundle::Command),
    /// Inspect the outbox, and retry, complete or cancel its entries.
    Outbox {
        #[command(subcommand)]
        command: outbox::Command,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    let outcome = match command {
        Command::Probe(arguments) => probe::run(arguments, json).await,
        Command::Extract(arguments) => extract::run(*arguments, json).await,
        Command::Review(arguments) => review::run(arguments, json).await,
        Command::Export(arguments) => export::run(arguments, json),
        Command::Read(arguments) => documents::run(arguments, json),
        Command::Eval(arguments) => eval::run(*arguments, json).await,
        Command::Reports(command) => reports::run(command, json),
        Command::Bundle(command) => bundle::run(command, json).await,
        Command::Outbox { command } => outbox::run(command, json).await,
    };

    outcome.unwrap_or_else(|error| {
        let message = advice::for_command_line(error);
        if json {
            eprintln!("{}", serde_json::json!({ "error": message }));
        } else {
            // The message may quote a file, which must not be able to control the terminal.
            eprintln!("error: {}", output::escape_controls(&message));
        }
        ExitCode::from(2)
    })
}
