//! Tests of items with a value that stands far from the rest: under a section's heading, or at the
//! end of a long record.

use regex::{Captures, Regex};
use serde_json::{Map, Value, json};
use structout_runtime::model::{ErrorKind as FailureKind, Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, llm_output};

use super::input;

const DEPARTMENTS: [&str; 3] = ["Sales", "Support", "Finance"];
const ROWS: usize = 60;

#[llm_output]
#[derive(Debug)]
struct Ticket {
    #[llm(quoted)]
    id: String,
    #[llm(quoted)]
    department: Option<String>,
}

/// Lists the tickets of a text. Each has the department that was named last before it.
fn read_tickets(text: &str) -> Reply {
    let mut tickets: Vec<Value> = Vec::new();
    let mut department = None;
    for line in text.lines() {
        if let Some(rest) = line.strip_prefix("Ticket ") {
            let id = rest.split(' ').next();
            tickets.push(json!({"id": id, "department": department}));
        } else if let Some(name) = DEPARTMENTS.iter().find(|name| line.ends_with(**name)) {
            department = Some(name);
        }
    }
    Reply::text(json!({ "items": tickets }).to_string())
}

fn model() -> Scripted {
    Scripted::from_fn(|request| Ok(read_tickets(input(request))))
}

/// Returns a section of tickets for each department, whose heading starts with `label`.
fn sections(label: &str) -> String {
    let mut text = String::new();
    for (section, department) in DEPARTMENTS.iter().enumerate() {
        text += &format!("{label}{department}\n");
        for row in 0..ROWS {
            text += &format!("Ticket T-{section}{row:02} was opened by phone and then closed.\n");
        }
    }
    text
}

#[tokio::test]
async fn rows_get_the_heading_of_their_section_in_any_chunk() {
    for label in ["Department: ", "## ", "Unit 12 - "] {
        for chars in [300, 1_000, 2_000] {
            let call = model().client().extract::<Vec<Ticket>>(sections(label));

            let tickets = call.chunked(Chunks::chars(chars)).await.unwrap();

            let found = tickets.iter().map(|ticket| ticket.department.as_deref());
            let expected = DEPARTMENTS.iter().flat_map(|name| [Some(*name); ROWS]);
            assert!(found.eq(expected), "{label:?} in {chars}: {tickets:?}");
        }
    }
}

#[tokio::test]
async fn rows_under_a_heading_with_no_label_are_held() {
    let call = model().client().extract::<Vec<Ticket>>(sections(""));

    let error = call.chunked(Chunks::chars(1_000)).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert!(
        error.to_string().contains("may lack the `department`"),
        "{error}"
    );
}

#[tokio::test]
async fn a_failure_to_read_a_chunk_with_its_heading_keeps_its_first_answer() {
    let model = Scripted::from_fn(|request| match input(request) {
        text if text.contains("headings of the section") => {
            Err(Failure::new(FailureKind::Auth, "the key has expired"))
        }
        text => Ok(read_tickets(text)),
    });
    let call = model.client().extract::<Vec<Ticket>>(sections("## "));

    let error = call.chunked(Chunks::chars(1_000)).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Auth);
    let kept = error.unfinished().unwrap().value.as_array().unwrap();
    assert_eq!(kept.len(), DEPARTMENTS.len() * ROWS);
}

#[tokio::test]
async fn a_flag_at_the_end_of_a_long_record_is_seen() {
    #[llm_output]
    struct Flagged {
        #[llm(quoted)]
        id: String,
        is_escalated: bool,
    }

    let record = Regex::new(r"Ticket (\S+)\n(?:The .*\n)*(Escalated)?").unwrap();
    let question = Regex::new(r"(right_items_\d+) = \S*?(T-\d+)").unwrap();
    let model = Scripted::from_fn(move |request| {
        let text = input(request);
        let ticket = |id: &str| {
            let mut readings = record.captures_iter(text).filter(|found| &found[1] == id);
            json!({"id": id, "is_escalated": readings.any(|found| found.get(2).is_some())})
        };

        // A request about conflicts is answered from the passages that it shows.
        let decide = |found: Captures<'_>| (found[1].to_owned(), ticket(&found[2]));
        let mut reply: Map<_, _> = question.captures_iter(text).map(decide).collect();
        if reply.is_empty() {
            let items = record.captures_iter(text).map(|found| ticket(&found[1]));
            reply.insert("items".to_owned(), items.collect());
        }
        Ok(Reply::text(json!(reply).to_string()))
    });
    let notes = "The agent called the customer and took some notes.\n";
    for (lines, chars) in [(40, 1_000), (70, 2_000), (70, 200)] {
        let record = |id| format!("Ticket T-{id}\n{}Escalated.\n\n", notes.repeat(lines));
        let text: String = (100..104).map(record).collect();
        let call = model.client().extract::<Vec<Flagged>>(text);

        let tickets = call.chunked(Chunks::chars(chars)).await.unwrap();

        let flags: Vec<_> = tickets.iter().map(|ticket| ticket.is_escalated).collect();
        assert_eq!(flags, [true; 4], "{lines} lines in {chars}");
    }
}
