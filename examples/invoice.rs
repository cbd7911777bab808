//! Reads an invoice from a PDF, a scan or any other document, and writes a page that shows where each value came from.
//!
//! ```sh
//! cargo run --features local,invoice --example invoice -- examples/cases/invoice.pdf invoice.html
//! ```
//!
//! The invoice goes to standard output as JSON, and the attempts and each value's place to standard
//! error.

mod common;

use std::io::Write;
use std::process::ExitCode;

use chrono::NaiveDate;
use common::{Fallible, printable};
use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::{Cited, Document, Location, Violation, llm_output};

const USAGE: &str = "usage: invoice INVOICE PAGE.html";

#[llm_output(rule = adds_up)]
struct Invoice {
    #[llm(quoted, length(max = 30))]
    number: String,
    /// The date on which the invoice was written.
    #[llm(quoted)]
    issued: NaiveDate,
    #[llm(length(max = 20))]
    lines: Vec<Line>,
    #[llm(quoted)]
    net: Decimal,
    #[llm(quoted)]
    vat: Decimal,
    #[llm(quoted)]
    total: Decimal,
    /// Whether the invoice has been paid.
    paid: Cited<bool>,
}

#[llm_output]
struct Line {
    #[llm(quoted, length(max = 60))]
    item: String,
    #[llm(quoted)]
    amount: Decimal,
}

/// Checks that the total is the net amount plus the VAT. `quoted` proves only that an amount is on
/// the invoice, not that it is the right one.
fn adds_up(invoice: &Invoice) -> Result<(), Violation> {
    if invoice.net.checked_add(invoice.vat) == Some(invoice.total) {
        return Ok(());
    }
    Err(Violation::new("must be the net amount plus the VAT").at("total"))
}

const INSTRUCTIONS: &str = "Read the invoice. Give one line for each thing that was sold.";

/// The input of a few-shot example, which a small model follows better than instructions.
const EXAMPLE_INPUT: &str = "Invoice K-88, dated 9 May 2025\n\
    Garden hose 24,90 €\n\
    Lawn mower repair 1.080,00 €\n\
    Net 1.104,90 €\n\
    VAT 209,93 €\n\
    Total 1.314,83 €\n\
    Paid by card, thank you.";

/// Returns the right answer for [`EXAMPLE_INPUT`].
fn example_answer() -> serde_json::Value {
    json!({
        "number": "K-88",
        "issued": "2025-05-09",
        "lines": [
            {"item": "Garden hose", "amount": "24.90"},
            {"item": "Lawn mower repair", "amount": "1080.00"},
        ],
        "net": "1104.90",
        "vat": "209.93",
        "total": "1314.83",
        "paid": {"passage": "Paid by card", "value": true},
    })
}

async fn run() -> Fallible {
    let arguments = common::arguments()?;
    let [invoice, page] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let document = Document::open(invoice)?;

    let outcome = common::client()?
        .extract::<Invoice>(document)
        .instructions(INSTRUCTIONS)
        .example_json(EXAMPLE_INPUT, &example_answer())
        .run()
        .await?;

    common::print_attempts(&outcome.report);
    for evidence in &outcome.quotes {
        let place = match evidence.location() {
            Some(Location {
                page: Some(page),
                boxes,
                ..
            }) => format!("on page {page}, in {boxes:?}"),
            _ => format!("at {:?}", evidence.chars),
        };
        eprintln!(
            "{} is {} {place}",
            evidence.path,
            printable(evidence.text())
        );
    }
    writeln!(
        std::io::stdout(),
        "{}",
        serde_json::to_string_pretty(&outcome.value)?
    )?;

    let file = common::private_file_options().truncate(true).open(page);
    file.and_then(|mut file| file.write_all(outcome.quotes.to_html().as_bytes()))
        .map_err(|error| format!("{page}: {error}"))?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}
