//! Shows a ticket in the terminal while the model writes it.
//!
//! ```sh
//! cargo run --features local --example stream -- \
//!     "Order A-102 still shows as unpaid after I renewed."
//! ```
//!
//! The live ticket has not passed all its checks, so it goes to standard error. Only the checked
//! ticket goes to standard output.

mod common;

use std::io::Write;
use std::process::ExitCode;

use common::ticket::{self, PartialTicket};
use common::{Fallible, printable};
use structout_runtime::stream::Update;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let message = common::message()?;
    let mut stream = ticket::extract(&common::client()?, &message).partials();

    let mut shown = String::new();
    while let Some(update) = stream.next().await {
        match update {
            Ok(Update::Grew) => {
                let text = stream.value().map(render).unwrap_or_default();
                // A repair can change what has been shown.
                match text.strip_prefix(&shown) {
                    Some(more) => eprint!("{more}"),
                    None => eprint!("\n{text}"),
                }
                shown = text;
            }
            Ok(Update::Restart) => {
                eprintln!("\n-- that reply was not accepted; asking again --");
                shown.clear();
            }
            Ok(Update::Done(outcome)) => {
                eprintln!();
                common::print_attempts(&outcome.report);
                writeln!(
                    std::io::stdout(),
                    "{}",
                    serde_json::to_string_pretty(&outcome.value)?
                )?;
            }
            Ok(_) => {}
            Err(error) => {
                eprintln!();
                common::print_attempts(error.report());
                return Err(error.into());
            }
        }
    }
    Ok(())
}

/// Returns one line of text for each field that has arrived.
fn render(ticket: &PartialTicket) -> String {
    let mut lines = Vec::new();
    let mut add = |name: &str, value: &str| lines.push(format!("{name:>10}  {value}"));

    if let Some(order_id) = &ticket.order_id {
        add("order", order_id);
    }
    if let Some(summary) = &ticket.summary {
        add("summary", summary.trim());
    }
    if let Some(category) = &ticket.category {
        add("category", &format!("{category:?}"));
    }
    if let Some(urgency) = &ticket.urgency {
        add("urgency", &format!("{urgency:?}"));
    }
    printable(&lines.join("\n"))
}
