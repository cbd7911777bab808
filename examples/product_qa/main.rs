//! A multi-turn assistant for a coffee machine shop. It looks products up before it answers.
//!
//! ```sh
//! cargo run --features local --example product_qa -- "How much is the Aria?" "它的水箱有多大？"
//! ```
//!
//! Each argument is one turn. With none, each line of standard input is. Answers go to standard
//! output as JSON.

mod assistant;
#[path = "../common/mod.rs"]
mod common;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use common::Fallible;
use common::lines::Lines;
use structout_runtime::{Client, ErrorKind, History};

/// The number of earlier turns that the model is shown.
const REMEMBERED_TURNS: usize = 5;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let questions = common::arguments()?;
    let mut conversation = Conversation {
        client: common::client()?,
        history: None,
        unanswered: 0,
    };

    if questions.is_empty() {
        let stdin = std::io::stdin();
        if stdin.is_terminal() {
            eprintln!("Ask about our coffee machines, one question to a line. Ctrl-D ends.");
        }
        for line in Lines::new("standard input", stdin.lock()) {
            conversation.ask(line?.text()?).await?;
        }
    }
    for question in &questions {
        conversation.ask(question).await?;
    }

    match conversation.unanswered {
        0 => Ok(()),
        count => Err(format!("questions without a valid answer: {count}").into()),
    }
}

/// The state of the chat with one customer.
struct Conversation {
    client: Client,
    history: Option<History>,
    /// The number of questions that got no valid answer.
    unanswered: usize,
}

impl Conversation {
    /// Answers one question and prints the answer. A question that is declined or unanswered stays
    /// out of the history, and the conversation goes on.
    async fn ask(&mut self, question: &str) -> Fallible {
        if question.trim().is_empty() {
            return Err("the question is empty".into());
        }

        let mut call = assistant::ask(&self.client, question).window(REMEMBERED_TURNS);
        if let Some(history) = self.history.clone() {
            call = call.history(history);
        }

        let error = match call.run().await {
            Ok(outcome) => {
                common::print_attempts(&outcome.report);
                writeln!(
                    std::io::stdout(),
                    "{}",
                    serde_json::to_string_pretty(&outcome.value)?
                )?;
                self.history = Some(outcome.history);
                return Ok(());
            }
            Err(error) => error,
        };

        common::print_attempts(error.report());
        match error.kind() {
            // The refusal comes from the search's authorizer, or from the model itself.
            ErrorKind::Refused => {
                let apology = "I can't help with that. 抱歉，我无法提供这方面的帮助。";
                let declined = serde_json::json!({ "declined": apology });
                writeln!(std::io::stdout(), "{declined:#}")?;
            }
            ErrorKind::Invalid | ErrorKind::Truncated | ErrorKind::Budget => {
                eprintln!("no answer: {}", common::printable(&error.to_string()));
                self.unanswered += 1;
            }
            _ => return Err(error.into()),
        }
        Ok(())
    }
}
