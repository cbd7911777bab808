//! Tests of records that are longer than a chunk, with a value at their end.

use std::ops::Range;

use regex::{Captures, Regex};
use serde_json::{Map, json};
use structout_runtime::model::{ErrorKind as FailureKind, Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, llm_output};

use super::{Row, input, row_lister};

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
    for (lines, chars) in [(40, 1_000), (70, 2_000), (70, 200), (400, 1_000)] {
        let record = |id| format!("Ticket T-{id}\n{}Escalated.\n\n", notes.repeat(lines));
        let text: String = (100..104).map(record).collect();
        let call = model.client().extract::<Vec<Flagged>>(text);

        let tickets = call.chunked(Chunks::chars(chars)).await.unwrap();

        let flags: Vec<_> = tickets.iter().map(|ticket| ticket.is_escalated).collect();
        assert_eq!(flags, [true; 4], "{lines} lines in {chars}");
    }
}

/// Returns twelve records, of which those that are `long` have 10,000 characters.
fn records(long: &Range<u32>) -> String {
    let record = |number| {
        let lines = if long.contains(&number) { 320 } else { 1 };
        let remarks = "Remark: there is nothing to add.\n".repeat(lines);
        format!("Item: Tea{number}\n{remarks}Amount: {}\n", 100 + number)
    };
    format!("Our stock\n\n{}", (0..12).map(record).collect::<String>())
}

const LONG_RECORDS: [Range<u32>; 4] = [0..12, 0..1, 5..6, 11..12];

#[llm_output]
#[derive(Debug)]
struct Record {
    #[llm(quoted)]
    item: String,
    amount: Option<u32>,
}

/// Lists the records of a text. One whose end is not in the text has no amount.
fn read_records(text: &str) -> Reply {
    let pattern = Regex::new(r"Item: (\w+)\n(?:Remark.*\n)*(?:Amount: (\d+))?").unwrap();
    let record = |found: Captures<'_>| {
        let amount = found.get(2).map(|amount| amount.as_str().parse::<u32>());
        json!({"item": &found[1], "amount": amount.transpose().unwrap()})
    };
    let items: Vec<_> = pattern.captures_iter(text).map(record).collect();
    Reply::text(json!({ "items": items }).to_string())
}

#[tokio::test]
async fn an_optional_value_at_the_end_of_a_very_long_record_is_seen() {
    let model = Scripted::from_fn(|request| Ok(read_records(input(request))));
    for long in LONG_RECORDS {
        for chars in [700, 2_000] {
            let call = model.client().extract::<Vec<Record>>(records(&long));

            let found = call.chunked(Chunks::chars(chars)).await.unwrap();

            let amounts = found.iter().map(|record| record.amount);
            assert!(amounts.eq((100..112).map(Some)), "{long:?}: {found:?}");
        }
    }
}

#[tokio::test]
async fn a_very_long_record_that_no_chunk_can_list_is_found() {
    let model = row_lister(r"Item: (\w+)\n(?:Remark.*\n)*Amount: (\d+)");
    for long in LONG_RECORDS {
        for chars in [700, 2_000] {
            let call = model.client().extract::<Vec<Row>>(records(&long));

            let rows = call.chunked(Chunks::chars(chars)).await.unwrap();

            let amounts = rows.iter().map(|row| row.amount as u32);
            assert!(amounts.eq(100..112), "{long:?} in {chars}: {rows:?}");
        }
    }
}

#[tokio::test]
async fn records_that_are_too_long_for_the_model_are_held() {
    let model = Scripted::from_fn(|request| match input(request) {
        text if text.len() > 9_000 => Err(Failure::new(FailureKind::TooLarge, "too long")),
        text => Ok(read_records(text)),
    });
    let call = model.client().extract::<Vec<Record>>(records(&(2..5)));

    let error = call.chunked(Chunks::chars(2_000)).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview, "{error}");
    assert!(error.to_string().contains("may lack a part"), "{error}");
    let kept = error.unfinished().unwrap().value.as_array().unwrap();
    assert_eq!(kept.len(), 12);
}

#[tokio::test]
async fn a_very_long_record_is_found_however_its_first_line_reads() {
    let model = row_lister(r"(Tea\d+).*\n(?:Remark.*\n)*Amount: (\d+)");
    let remarks = |lines| "Remark: there is nothing to add.\n".repeat(lines);
    let openings: [fn(usize) -> String; 4] = [
        |number| format!("## Blend {number} (Tea{number})"),
        |number| format!("Tea{number} - a blend"),
        |number| format!("{}. Tea{number}", number + 1),
        |number| format!("{}: Tea{number}", ["Green", "Black"][number % 2]),
    ];
    for opening in openings {
        let record = |(number, lines)| {
            format!(
                "{}\n{}Amount: {}\n\n",
                opening(number),
                remarks(lines),
                100 + number
            )
        };
        let text: String = [1, 2, 450, 1, 2]
            .into_iter()
            .enumerate()
            .map(record)
            .collect();
        let call = model.client().extract::<Vec<Row>>(text);

        let rows = call.chunked(Chunks::chars(2_000)).await.unwrap();

        assert!(
            rows.iter().map(|row| row.amount as u32).eq(100..105),
            "{}: {rows:?}",
            opening(0)
        );
    }

    let only = format!("Item: Tea1\n{}Amount: 100\n", remarks(450));
    let call = model.client().extract::<Vec<Row>>(only);
    assert_eq!(call.chunked(Chunks::chars(2_000)).await.unwrap().len(), 1);
}
