//! Turns a customer's message into a checked support ticket.
//!
//! ```sh
//! cargo run --features local --example ticket -- \
//!     "Order A-102 still shows as unpaid after I renewed."
//! ```
//!
//! With no argument it reads standard input. The ticket goes to standard output as JSON, and the
//! attempts to standard error. The type and the prompt are in `common/ticket.rs`.

mod common;

use std::io::Write;
use std::process::ExitCode;

use common::Fallible;
use common::ticket::{self, Ticket};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let message = common::message()?;
    let client = common::client()?;

    match ticket::extract(&client, &message).run().await {
        Ok(outcome) => {
            common::print_attempts(&outcome.report);
            writeln!(
                std::io::stdout(),
                "{}",
                serde_json::to_string_pretty(&outcome.value)?
            )?;
            Ok(())
        }
        Err(error) => {
            common::print_attempts(error.report());
            if let Some(draft) = error.rejected::<Ticket>() {
                eprintln!("not accepted: {}", serde_json::to_string(&draft)?);
            }
            Err(format!("{:?}: {error}", error.kind()).into())
        }
    }
}
