//! Shows a ticket in the terminal while the model writes it.
//!
//! ```sh
//! cargo run --features local --example stream -- "Order A-102 still shows as unpaid after I renewed."
//! ```
//!
//! The live text is not checked yet, so it goes to standard error. Only the checked ticket goes to standard
//! output.

mod common;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use common::{Fallible, printable, ticket};
use serde_json::Value;
use structout_runtime::stream::Event;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let message = common::message()?;
    let mut stream = ticket::extract(&common::client()?, &message).stream();
    let mut screen = Screen::default();
    while let Some(event) = stream.next().await {
        match event {
            Ok(Event::Text { path, text, .. }) => screen.append(path, &text),
            Ok(Event::Value { path, .. }) => {
                // Strings were shown as they grew. Other values, such as null, arrive whole.
                let whole =
                    stream.partial().and_then(|partial| partial.get(&path)?.deserialize::<Value>().ok());
                if let Some(value @ (Value::Null | Value::Bool(_) | Value::Number(_))) = whole {
                    screen.append(path, &value.to_string());
                }
                screen.end_line();
            }
            Ok(Event::Restart) => {
                screen.end_line();
                eprintln!("-- that reply was not accepted; asking again --");
            }
            Ok(Event::Done(outcome)) => {
                screen.end_line();
                common::print_attempts(&outcome.report);
                writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(&outcome.value)?)?;
            }
            Ok(_) => {}
            Err(error) => {
                screen.end_line();
                common::print_attempts(error.report());
                return Err(error.into());
            }
        }
    }
    Ok(())
}

/// One line for each field.
#[derive(Default)]
struct Screen {
    open_field: Option<Arc<str>>,
}

impl Screen {
    fn append(&mut self, path: Arc<str>, text: &str) {
        if self.open_field.as_ref() != Some(&path) {
            self.end_line();
            eprint!("{:>10}  ", printable(&path));
            self.open_field = Some(path);
        }
        eprint!("{}", printable(text));
    }

    fn end_line(&mut self) {
        if self.open_field.take().is_some() {
            eprintln!();
        }
    }
}
