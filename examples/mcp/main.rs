//! Answers a question with the tools of an MCP server, which it starts and speaks to through the
//! official Rust SDK.
//!
//! ```sh
//! pip install mcp-server-time
//! cargo run --features local,mcp --example mcp -- "What time is it in Asia/Tokyo?" mcp-server-time
//! ```

#[path = "../common/mod.rs"]
mod common;
mod server;

use std::process::ExitCode;

use common::{Fallible, printable};
use rmcp::ServiceExt;
use rmcp::transport::TokioChildProcess;
use structout_runtime::{Caller, Checkpoint, Decision, Extract, Tool};

/// The name of the person at the terminal, who is both the caller and the approver.
const USER: &str = "user";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let arguments = common::arguments()?;
    let [question, program, options @ ..] = &arguments[..] else {
        return Err("give a question, and then the command that starts the server".into());
    };

    let mut command = tokio::process::Command::new(program);
    command.args(options);
    let transport =
        TokioChildProcess::new(command).map_err(|error| format!("{program}: {error}"))?;
    let connection = ().serve(transport).await?;

    let mut tools = Vec::new();
    for offered in connection.list_all_tools().await? {
        match server::tool(connection.peer(), &offered) {
            Ok(tool) => tools.push(tool),
            Err(error) => eprintln!(
                "{}",
                printable(&format!("{} is left out: {error}", offered.name))
            ),
        }
    }

    let client = common::client()?;
    let mut call = client
        .extract::<String>(question)
        .caller(Caller::new(USER))
        .instructions("Answer the question in one sentence.");
    // A run pauses at each write, and is resumed once the user has decided.
    let outcome = loop {
        let error = match with_tools(call, &tools).run().await {
            Ok(outcome) => break outcome,
            Err(error) => error,
        };
        let Some(paused) = error.checkpoint() else {
            common::print_attempts(error.report());
            return Err(error.into());
        };
        call = client.resume(ask_for_decisions(paused)?);
    };

    common::print_attempts(&outcome.report);
    println!("{}", printable(&outcome.value));
    connection.cancel().await?;
    Ok(())
}

/// Asks the user about each pending tool call, and returns the checkpoint with the decisions.
fn ask_for_decisions(paused: &Checkpoint) -> Fallible<Checkpoint> {
    let mut checkpoint = paused.clone();
    for pending in paused.pending() {
        let decision = if user_allows(&pending.name, &pending.arguments)? {
            Decision::approve(USER)
        } else {
            Decision::reject(USER, "The user does not allow it.")
        };
        checkpoint.decide(&pending.id, decision)?;
    }
    Ok(checkpoint)
}

/// Adds `tools` to `call`. A checkpoint holds no tool bodies, so a resumed call needs them too.
fn with_tools(call: Extract<String>, tools: &[Tool<serde_json::Value>]) -> Extract<String> {
    tools.iter().cloned().fold(call, Extract::tool)
}

/// Asks on the terminal whether a tool call may run.
fn user_allows(name: &str, arguments: &str) -> Fallible<bool> {
    eprint!("{} [y/N] ", printable(&format!("Run {name} {arguments}?")));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().eq_ignore_ascii_case("y"))
}
