//! The `structout` command: everything that needs no Rust type.

mod bundle;
mod eval;
mod outbox;
mod output;
mod probe;
mod store;

use std::process::ExitCode;

use clap::Parser;

/// Probes a model, reports on evaluations, compares schemas, and manages prompt bundles and the outbox.
#[derive(Parser)]
#[command(
    name = "structout",
    version,
    after_help = "Exit codes: 0 fine, 1 a gate or check failed, 2 bad input."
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
    /// Make about sixteen small requests to a model, and show what works.
    Probe(probe::Arguments),
    #[command(flatten)]
    Eval(eval::Command),
    #[command(flatten)]
    Bundle(bundle::Command),
    /// Inspect and retry the outbox.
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
        Command::Eval(command) => eval::run(command, json),
        Command::Bundle(command) => bundle::run(command, json).await,
        Command::Outbox { command } => outbox::run(command, json).await,
    };
    outcome.unwrap_or_else(|error| {
        if json {
            eprintln!("{}", serde_json::json!({ "error": error.to_string() }));
        } else {
            eprintln!("error: {error}");
        }
        ExitCode::from(2)
    })
}
