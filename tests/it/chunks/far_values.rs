//! Tests of items with a value that stands far from the rest, as in a heading or an appendix.

use std::ops::Range;

use regex::{Captures, Regex};
use serde_json::{Value, json};
use structout_runtime::model::{ErrorKind as FailureKind, Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, llm_output};

use super::{input, lister};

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
fn tickets_in(text: &str) -> Vec<Value> {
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
    tickets
}

fn read_tickets(text: &str) -> Reply {
    Reply::text(json!({ "items": tickets_in(text) }).to_string())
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
async fn headings_whose_labels_differ_each_end_the_section_before() {
    let text = sections("Part I: ").replace("I: Support", "II: Support");
    let call = model().client().extract::<Vec<Ticket>>(text);

    let tickets = call.chunked(Chunks::chars(1_000)).await.unwrap();

    let found = tickets.iter().map(|ticket| ticket.department.as_deref());
    assert!(found.eq(DEPARTMENTS.iter().flat_map(|name| [Some(*name); ROWS])));
}

#[tokio::test]
async fn rows_that_are_chosen_by_a_markdown_heading_above_their_subheading_all_count() {
    let model = Scripted::from_fn(|request| {
        let mut tickets = tickets_in(input(request));
        tickets.retain(|ticket| ticket["department"] == "Support");
        let ids: Vec<_> = tickets.iter().map(|ticket| &ticket["id"]).collect();
        Ok(Reply::text(json!({ "items": ids }).to_string()))
    });
    let text = sections("## ").replace(
        "Ticket T-110",
        "### Older\n```\n# Sales, a comment\n```\nTicket T-110",
    );
    let call = model.client().extract::<Vec<String>>(text);

    let ids = call.chunked(Chunks::chars(500)).await.unwrap();

    assert!(
        ids.into_iter()
            .eq((100..160).map(|number| format!("T-{number}")))
    );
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

/// Returns three sections of `rows` tickets, with `gap` lines of other text before each ticket.
fn sparse_sections(label: &str, rows: usize, gap: usize) -> String {
    let other = "Nothing was reported in this hour.\n".repeat(gap);
    let mut text = String::new();
    for (section, department) in DEPARTMENTS.iter().enumerate() {
        text += &format!("{label}{department}\n");
        for row in 0..rows {
            text += &format!("{other}Ticket T-{section}{row:02} was closed.\n");
        }
    }
    text
}

#[tokio::test]
async fn rows_that_are_far_apart_get_the_heading_of_their_section() {
    for label in ["Department: ", "## "] {
        for (rows, gap) in [(1, 30), (2, 30), (4, 20), (6, 60), (1, 400), (3, 400)] {
            for chars in [300, 1_000, 3_000] {
                let text = sparse_sections(label, rows, gap);
                let call = model().client().extract::<Vec<Ticket>>(text);

                let tickets = call.chunked(Chunks::chars(chars)).await.unwrap();

                let found = tickets.iter().map(|ticket| ticket.department.as_deref());
                let expected = DEPARTMENTS.iter().flat_map(|name| vec![Some(*name); rows]);
                let case = format!("{label:?}, {rows} rows, {gap} apart, in {chars}");
                assert!(found.eq(expected), "{case}: {tickets:?}");
            }
        }
    }
}

#[tokio::test]
async fn rows_that_are_far_apart_under_a_heading_with_no_label_are_read_with_it() {
    let text = sparse_sections("", 8, 30);
    let call = model().client().extract::<Vec<Ticket>>(text);

    let tickets = call.chunked(Chunks::chars(1_000)).await.unwrap();

    let found = tickets.iter().map(|ticket| ticket.department.as_deref());
    let expected = DEPARTMENTS.iter().flat_map(|name| [Some(*name); 8]);
    assert!(found.eq(expected), "{tickets:?}");
}

#[tokio::test]
async fn rows_that_are_left_out_for_want_of_their_heading_are_found() {
    let model = Scripted::from_fn(|request| {
        let mut tickets = tickets_in(input(request));
        tickets.retain(|ticket| !ticket["department"].is_null());
        Ok(Reply::text(json!({ "items": tickets }).to_string()))
    });
    let call = model.client().extract::<Vec<Ticket>>(sections("Unit: "));

    let tickets = call.chunked(Chunks::chars(300)).await.unwrap();

    assert_eq!(tickets.len(), DEPARTMENTS.len() * ROWS);
}

#[tokio::test]
async fn a_line_that_belongs_to_one_record_is_no_heading_for_the_next() {
    let model = lister(
        r"(?:Department: (\w+)\n)?Ticket (\S+)",
        |found, _| json!({"id": &found[2], "department": found.get(1).map(|name| name.as_str())}),
    );
    let record = |number: usize| match number % 7 {
        0 => format!("Department: Sales\nTicket T-{number:03} was closed.\n\n"),
        _ => format!("Ticket T-{number:03} was closed.\n\n"),
    };
    let text: String = (0..200).map(record).collect();
    let call = model.client().extract::<Vec<Ticket>>(text);

    let tickets = call.chunked(Chunks::chars(500)).await.unwrap();

    let found = tickets.iter().map(|ticket| ticket.department.is_some());
    assert!(found.eq((0..200).map(|number| number % 7 == 0)));
    let mut requests = model.requests().into_iter();
    assert!(!requests.any(|request| input(&request).contains("headings of the section")));
}

#[tokio::test]
async fn a_failure_to_read_a_chunk_with_its_heading_keeps_its_first_answer() {
    let model = Scripted::from_fn(|request| match input(request) {
        text if text.contains("headings of the section") => {
            Err(Failure::new(FailureKind::Auth, "the key has expired"))
        }
        text => Ok(read_tickets(text)),
    });
    let call = model
        .client()
        .extract::<Vec<Ticket>>(sections("Department: "));

    let error = call.chunked(Chunks::chars(1_000)).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Auth);
    let kept = error.unfinished().unwrap().value.as_array().unwrap();
    assert_eq!(kept.len(), DEPARTMENTS.len() * ROWS);
}

#[tokio::test]
async fn a_heading_that_no_chunk_sees_with_a_row_is_found_by_any_label() {
    let introduction = "This part lists what was reported in the week.\n".repeat(250);
    for label in ["Department: ", "Unit: ", "Handled by "] {
        let mut text = sections(label);
        for name in DEPARTMENTS {
            text = text.replace(&format!("{name}\n"), &format!("{name}\n{introduction}"));
        }
        for chars in [500, 2_000, 6_000] {
            let call = model().client().extract::<Vec<Ticket>>(text.as_str());

            let tickets = call.chunked(Chunks::chars(chars)).await.unwrap();

            let found = tickets.iter().map(|ticket| ticket.department.as_deref());
            let expected = DEPARTMENTS.iter().flat_map(|name| [Some(*name); ROWS]);
            assert!(found.eq(expected), "{label:?} in {chars}: {tickets:?}");
        }
    }
}

#[llm_output]
#[derive(Debug)]
struct Purchase {
    #[llm(quoted)]
    name: String,
    price: Option<u32>,
    is_returned: bool,
}

/// Returns a model that lists what was bought. A later sentence may give the price of the last
/// thing, or name a thing with its price or its return. With `lists_mentions`, such a sentence alone
/// makes an item too.
fn purchase_reader(lists_mentions: bool) -> Scripted {
    let sentence = r"bought the (\w+)|It cost (\d+)|The (\w+) (?:cost (\d+)|went back)";
    let sentence = Regex::new(sentence).unwrap();
    Scripted::from_fn(move |request| {
        let new = |name: &str| json!({"name": name, "price": null, "is_returned": false});
        let mut items: Vec<Value> = Vec::new();
        for found in sentence.captures_iter(input(request)) {
            let group = |index| found.get(index).map(|group| group.as_str());
            items.extend(group(1).map(new));
            let is_named = |item: &Value| group(3).is_none_or(|name| item["name"] == name);
            if lists_mentions && !items.iter().any(is_named) {
                items.extend(group(3).map(new));
            }

            let item = items.iter_mut().rfind(|item| is_named(item));
            match (item, group(2).or(group(4))) {
                (Some(item), Some(price)) => item["price"] = price.parse::<u32>().unwrap().into(),
                (Some(item), None) => item["is_returned"] = group(3).is_some().into(),
                (None, _) => {}
            }
        }
        Ok(Reply::text(json!({ "items": items }).to_string()))
    })
}

fn story(characters: usize) -> String {
    let sentence = "The weather was fine, and nothing else happened. ";
    sentence.repeat(characters / sentence.len())
}

fn purchases(count: usize) -> String {
    let sentence = |number| format!("Then Ada bought the lamp{number} in town. ");
    (0..count).map(sentence).collect()
}

#[tokio::test]
async fn an_item_whose_value_is_far_off_in_running_prose_is_held() {
    let (story, purchases) = (story(20_000), purchases(300));
    let cases = [
        (
            format!("Ada bought the boat. {story}It cost 400. {story}"),
            "`price`",
        ),
        (format!("{purchases}{story}The lamp7 cost 400."), "`price`"),
        (format!("{purchases}The lamp7 cost 400. {story}"), "`price`"),
        (
            format!("{purchases}The lamp150 went back."),
            "`is_returned`",
        ),
    ];
    for (text, field) in cases {
        for lists_mentions in [false, true] {
            let model = purchase_reader(lists_mentions);
            let call = model.client().extract::<Vec<Purchase>>(text.as_str());

            let error = call.chunked(Chunks::chars(2_000)).await.unwrap_err();

            assert_eq!(error.kind(), ErrorKind::NeedsReview, "{error}");
            assert!(error.to_string().contains(field), "{error}");
            assert!(error.unfinished().unwrap().value[0]["name"].is_string());
        }
    }
}

#[tokio::test]
async fn a_null_that_no_other_text_fills_is_accepted() {
    let (story, purchases) = (story(20_000), purchases(300));
    let text = format!("{story}{purchases}{story}Ada likes the lamp7 best.");
    let call = purchase_reader(true)
        .client()
        .extract::<Vec<Purchase>>(text);

    let found = call.chunked(Chunks::chars(2_000)).await.unwrap();

    assert_eq!(found.len(), 300);
    assert!(
        found
            .iter()
            .all(|item| item.price.is_none() && !item.is_returned)
    );
}

#[tokio::test]
async fn the_nulls_of_rows_that_follow_each_other_cost_no_request() {
    let model = purchase_reader(false);
    let rows = purchases(300).replace(". ", ".\n");
    let call = model.client().extract::<Vec<Purchase>>(rows);

    call.chunked(Chunks::chars(2_000)).await.unwrap();

    let mut requests = model.requests().into_iter();
    assert!(!requests.any(|request| input(&request).contains("\n...\n")));
}

#[tokio::test]
async fn a_null_that_could_not_be_checked_is_not_accepted() {
    let text = format!("Ticket T-1 was closed.\n{}", story(60_000));
    for (failure, kind) in [
        (FailureKind::TooLarge, ErrorKind::NeedsReview),
        (FailureKind::Auth, ErrorKind::Auth),
    ] {
        let model = Scripted::from_fn(move |request| match input(request) {
            text if text.contains("\n...\n") => Err(Failure::new(failure, "no")),
            text => Ok(read_tickets(text)),
        });
        let call = model.client().extract::<Vec<Ticket>>(text.as_str());

        let error = call.chunked(Chunks::chars(2_000)).await.unwrap_err();

        assert_eq!(error.kind(), kind, "{error}");
        assert_eq!(error.unfinished().unwrap().value[0]["id"], "T-1");
    }
}

#[llm_output]
#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Open,
    Closed,
}

#[llm_output]
#[derive(Debug)]
struct Case {
    #[llm(quoted)]
    number: u32,
    status: Option<Status>,
}

fn cases(numbers: Range<u32>) -> String {
    let row = |number| format!("- Case {number} was looked at during the visit.\n");
    numbers.map(row).collect()
}

/// Returns a model that lists the cases. `status` gives one's status from the text above its row, the
/// row, and the text below it.
fn case_reader(status: fn(&str, &str, &str) -> Option<&'static str>) -> Scripted {
    let row = Regex::new(r"- Case (\d+).*").unwrap();
    Scripted::from_fn(move |request| {
        let text = input(request);
        let case = |found: Captures<'_>| {
            let row = found.get(0).unwrap();
            let status = status(&text[..row.start()], row.as_str(), &text[row.end()..]);
            json!({"number": found[1].parse::<u32>().unwrap(), "status": status})
        };
        let items: Vec<_> = row.captures_iter(text).map(case).collect();
        Ok(Reply::text(json!({ "items": items }).to_string()))
    })
}

#[tokio::test]
async fn rows_get_an_option_that_their_heading_has_in_other_words() {
    let model = case_reader(|above, _, _| {
        let heading = above.lines().rfind(|line| line.ends_with("WORK"))?;
        Some(if heading == "PAST WORK" {
            "Closed"
        } else {
            "Open"
        })
    });
    let text = format!(
        "NEW WORK\n{}\nPAST WORK\n{}",
        cases(1000..1120),
        cases(1120..1240)
    );
    let call = model.client().extract::<Vec<Case>>(text);

    let found = call.chunked(Chunks::chars(2_000)).await.unwrap();

    let expected = [[Some(Status::Open); 120], [Some(Status::Closed); 120]];
    assert!(found.iter().map(|case| case.status).eq(expected.concat()));
}

#[tokio::test]
async fn rows_that_a_later_line_decides_are_held() {
    let model = case_reader(|_, row, below| {
        let is_closed = below.contains("All of the above are done")
            || (row.contains("1003") && below.contains("Update: 1003 is done"))
            || (row.contains("[1]") && below.contains("[1] Done"));
        Some(if is_closed { "Closed" } else { "Open" })
    });
    let rows = cases(1000..1200).replace("1005 was", "1005 [1] was");
    for line in [
        "All of the above are done.",
        "Update: 1003 is done.",
        "[1] Done.",
    ] {
        let call = model
            .client()
            .extract::<Vec<Case>>(format!("{rows}\n{}\n{line}", story(900)));

        let error = call.chunked(Chunks::chars(2_000)).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::NeedsReview, "{line}: {error}");
    }
}

#[tokio::test]
async fn an_item_keeps_its_turn_although_one_of_its_values_is_in_an_appendix() {
    let model = lister(r"Ticket (\S+)", |found, text| {
        let is_named = text.contains(&format!("{} went to Sales", &found[1]));
        json!({"id": &found[1], "department": is_named.then_some("Sales")})
    });
    let text = format!(
        "Ticket T-100\nTicket T-101\nTicket T-102\n\n{}T-100 went to Sales",
        story(9_000)
    );
    let call = model.client().extract::<Vec<Ticket>>(text);

    let tickets = call.chunked(Chunks::chars(2_000)).await.unwrap();

    assert!(
        tickets
            .iter()
            .map(|ticket| &ticket.id)
            .eq(["T-100", "T-101", "T-102"])
    );
}
