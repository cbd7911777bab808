//! Tests that equal items all count, that an item which two chunks read counts once, and that a run
//! is held if the chunks leave that in doubt.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use regex::Regex;
use serde_json::{Value, json};
use structout_runtime::model::{Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, LlmOutput, Output, llm_output};

use super::{Row, input, lister, row_lister};

async fn read<T: LlmOutput + Send>(model: &Scripted, text: &str, chars: usize) -> Vec<T> {
    let call = model.client().extract(text);
    call.chunked(Chunks::chars(chars)).await.unwrap()
}

#[tokio::test]
async fn equal_rows_on_both_sides_of_a_row_that_is_left_out_both_count() {
    let text = "paid Tea 2.50\nvoid Tea 2.50\npaid Tea 2.50";

    let rows: Vec<Row> = read(&row_lister(r"paid (\w+) ([\d.]+)"), text, 40).await;

    assert_eq!(rows.len(), 2);
}

#[tokio::test]
async fn equal_records_of_two_lines_all_count() {
    let text = "Item: Tea\nAmount: 2.50 EUR\n".repeat(5);
    let model = row_lister(r"Item: (\w+)\nAmount: ([\d.]+) EUR");

    for chars in [1, 40, 120] {
        assert_eq!(read::<Row>(&model, &text, chars).await.len(), 5, "{chars}");
    }
}

#[tokio::test]
async fn no_record_of_up_to_eight_full_lines_is_lost() {
    let remark = format!("Remark: {}\n", "x".repeat(72));
    let record = |number: usize| {
        let remarks = remark.repeat(1 + number % 6);
        format!("Item: Part{number}\n{remarks}Amount: {number}.50 EUR\n")
    };
    let text: String = (0..200).map(record).collect();
    let model = row_lister(r"Item: (\w+)\n(?:Remark.*\n)*Amount: ([\d.]+) EUR");

    let rows: Vec<Row> = read(&model, &text, 2_000).await;

    let amounts = rows.iter().map(|row| row.amount);
    assert!(amounts.eq((0..200).map(|number| f64::from(number) + 0.5)));
}

#[llm_output]
#[derive(Debug)]
struct Payment {
    purpose: String,
    amount: u32,
}

/// Returns a model that lists payments, and words their purposes anew in each request.
fn rewording_lister() -> Scripted {
    lister(r"We paid (\d+)\.", |found, text| {
        let amount: u32 = found[1].parse().unwrap();
        json!({"purpose": format!("Wording {}", text.len()), "amount": amount})
    })
}

#[tokio::test]
async fn reworded_items_with_no_quote_count_once() {
    let text = "We paid 1000. That was for the rent of the month.\n".repeat(8);

    let payments: Vec<Payment> = read(&rewording_lister(), &text, 120).await;

    assert_eq!(
        payments.iter().map(|payment| payment.amount).sum::<u32>(),
        8_000
    );
}

#[tokio::test]
async fn equal_items_with_no_quote_both_count_when_they_are_far_from_the_overlap() {
    let filler = "Nothing happened.\n".repeat(200);
    let text = format!("We paid 1000.\n{filler}We paid 1000.");
    let model = lister(
        r"We paid (\d+)\.",
        |_, _| json!({"purpose": "Rent", "amount": 1000}),
    );

    assert_eq!(read::<Payment>(&model, &text, 2_000).await.len(), 2);
}

#[tokio::test]
async fn two_items_that_quote_one_shared_value_both_count() {
    #[llm_output]
    struct Fee {
        amount: u32,
        #[llm(quoted)]
        currency: String,
    }

    // The currency is in the overlap of the two chunks, and each fee is in only one of them.
    let filler = "Nothing happened.\n".repeat(40);
    let text = format!(
        "Fee 5\n{filler}Nor later, that we know of.\nAll fees are in EUR.\n{filler}Fee 5\n"
    );
    let model = lister(r"Fee (\d)", |_, _| json!({"amount": 5, "currency": "EUR"}));
    let chunks = Chunks::chars(text.find("All").unwrap());

    let call = model.client().extract::<Vec<Fee>>(&text[..]);
    assert_eq!(call.chunked(chunks).await.unwrap().len(), 2);
}

#[llm_output]
#[derive(Debug)]
struct Bill {
    #[llm(quoted)]
    id: String,
    is_paid: bool,
}

/// Each line is a chunk of [`by_line`], which is read with the next line.
const BILLS: &str = "Bill B1 has come.\nBill B2 has come.\nBill B3 has come.\n";

fn by_line() -> Chunks {
    Chunks::chars(18).overlap(18)
}

/// Returns a model that gives `decision` to the request about conflicts. It takes the bill B2 for
/// paid only in the first chunk.
fn bill_lister(decision: Value) -> Scripted {
    let id = Regex::new(r"B\d").unwrap();
    Scripted::from_fn(move |request| {
        let text = input(request);
        if text.starts_with('<') {
            return Ok(Reply::text(
                json!({ "right_items_1": decision }).to_string(),
            ));
        }
        let bill = |id: &str| json!({"id": id, "is_paid": id == "B2" && text.contains("B1")});
        let bills: Vec<_> = id.find_iter(text).map(|id| bill(id.as_str())).collect();
        Ok(Reply::text(json!({ "items": bills }).to_string()))
    })
}

#[tokio::test]
async fn readings_of_one_item_that_disagree_are_settled_by_a_request() {
    let model = bill_lister(json!({"id": "B2", "is_paid": false}));

    let call = model.client().extract::<Vec<Bill>>(BILLS);
    let bills = call.chunked(by_line()).await.unwrap();

    let paid: Vec<_> = bills.iter().map(|bill| bill.is_paid).collect();
    assert_eq!(paid, [false; 3]);
}

#[tokio::test]
async fn readings_of_one_item_that_stay_in_disagreement_are_held() {
    let call = bill_lister(Value::Null)
        .client()
        .extract::<Vec<Bill>>(BILLS);

    let error = call.chunked(by_line()).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert_eq!(error.violations()[0].path(), "items[1]");
    assert_eq!(error.rejected::<Vec<Bill>>().unwrap().len(), 3);
}

#[tokio::test]
async fn an_item_that_only_one_chunk_lists_is_settled_with_its_surroundings() {
    // The first chunk ends before it can see that B2 is void. The second overlooks B3.
    let text = "Bill B1 has come.\nBill B2 has come.\nThat one is void.\nBill B3 has come.\n\
                Bill B4 has come.\n";
    let id = Regex::new(r"Bill (B\d)").unwrap();
    let model = Scripted::from_fn(move |request| {
        let text = input(request);
        let is_listed = |id: &&str| match *id {
            "B2" => !text.contains("void"),
            "B3" => !text.starts_with("Bill B3"),
            _ => true,
        };
        let ids = id
            .captures_iter(text)
            .map(|found| found.get(1).unwrap().as_str());
        let bills = ids
            .filter(is_listed)
            .map(|id| json!({"id": id, "is_paid": false}));
        Ok(Reply::text(
            json!({ "items": bills.collect::<Vec<_>>() }).to_string(),
        ))
    });

    let call = model.client().extract::<Vec<Bill>>(text);
    let bills = call.chunked(by_line()).await.unwrap();

    let ids: Vec<_> = bills.iter().map(|bill| &bill.id).collect();
    assert_eq!(ids, ["B1", "B3", "B4"]);
}

/// Returns a model that lists one payment for each line, and gives `for_overlap` to a request that
/// has only one line.
fn with_overlap_answer(for_overlap: Result<&'static str, ErrorKind>) -> Scripted {
    Scripted::from_fn(move |request| match input(request).lines().count() {
        1 => for_overlap
            .map(Reply::text)
            .map_err(|kind| Failure::new(kind, "down")),
        lines => Ok(Reply::text(
            json!({ "items": vec![1000; lines] }).to_string(),
        )),
    })
}

#[tokio::test]
async fn an_overlap_that_cannot_be_counted_holds_or_fails_the_run() {
    let text = "We paid 1000.\n".repeat(4);
    let cases = [
        (
            Ok(r#"{"items": [1000, 1000, 1000]}"#),
            ErrorKind::NeedsReview,
        ),
        (Ok(r#"{"items": [7]}"#), ErrorKind::NeedsReview),
        (Ok("No."), ErrorKind::NeedsReview),
        (Err(ErrorKind::Unavailable), ErrorKind::Unavailable),
    ];

    for (answer, kind) in cases {
        let call = with_overlap_answer(answer)
            .client()
            .extract::<Vec<u32>>(&text);

        let chunks = Chunks::chars(28).overlap(14);
        let error = call.retries(0).chunked(chunks).await.unwrap_err();

        assert_eq!(error.kind(), kind, "{answer:?}");
        assert!(error.violations()[0].to_string().contains("bytes 28..42"));
        assert_eq!(error.unfinished().unwrap().value, json!(vec![1000; 5]));
    }
}

#[llm_output]
#[derive(Debug)]
struct Team {
    #[llm(quoted)]
    name: Option<String>,
    #[llm(each(quoted))]
    members: Vec<String>,
}

/// Returns a model that lists the members that it sees as one team. If it `needs_name`, it lists
/// nothing without the team's name.
fn team_lister(needs_name: bool) -> Scripted {
    Scripted::from_fn(move |request| {
        let text = input(request);
        let name = text.contains("Blue").then_some("Blue");
        let members: Vec<_> = text
            .lines()
            .filter_map(|line| line.strip_prefix("- "))
            .collect();

        let mut teams = vec![json!({"name": name, "members": members})];
        teams.retain(|_| name.is_some() || !needs_name);
        Ok(Reply::text(json!({ "items": teams }).to_string()))
    })
}

#[tokio::test]
async fn a_long_list_within_an_item_keeps_its_equal_items() {
    // Every tenth member has the name of the one before.
    let member = |index: usize| format!("m{}x", index - usize::from(index % 10 == 9));
    let members: Vec<_> = (0..2_000).map(member).collect();
    let text = format!("# Blue\n- {}\n", members.join("\n- "));

    for needs_name in [false, true] {
        let teams: Vec<Team> = read(&team_lister(needs_name), &text, 500).await;

        assert_eq!((teams.len(), &teams[0].members), (1, &members));
    }

    // With no label, the team's name cannot be shown to the later chunks, so the team is read whole.
    let teams: Vec<Team> = read(&team_lister(true), &text[2..], 500).await;

    assert_eq!((teams.len(), &teams[0].members), (1, &members));
}

#[tokio::test]
async fn a_set_does_not_keep_the_part_of_a_value_that_a_cut_has_left() {
    let model = lister(r"(?:Ada\d\s)?Love\d", |found, _| json!(&found[0]));
    let call = model
        .client()
        .extract::<BTreeSet<String>>("Ada1 Love1; Ada2\nLove2; Ada3 Love3");

    let names = call.chunked(Chunks::chars(10)).await.unwrap();

    assert!(
        names.iter().eq(["Ada1 Love1", "Ada2\nLove2", "Ada3 Love3"]),
        "{names:?}"
    );
}

#[tokio::test]
async fn a_long_line_with_no_space_is_cut_between_its_cells() {
    let numbers: Vec<u32> = (10_000..10_400).collect();
    let text = json!(numbers).to_string();
    let model = lister(r"\d+", |found, _| json!(found[0].parse::<u32>().unwrap()));

    assert_eq!(read::<u32>(&model, &text, 44).await, numbers);
}

#[tokio::test]
async fn a_merged_list_that_is_too_long_is_held_with_its_value() {
    let schema =
        json!({"title": "payments", "type": "array", "items": {"type": "integer"}, "maxItems": 4});
    let output = Output::from_json_schema(&schema.to_string()).unwrap();
    let model = lister(r"We paid (\d+)\.", |found, _| {
        json!(found[1].parse::<u32>().unwrap())
    });
    let text: String = (1..=5)
        .map(|amount| format!("We paid {amount}.\n"))
        .collect();

    let call = model.client().extract_as(&output, text);
    let error = call.chunked(Chunks::chars(30)).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert_eq!(error.unfinished().unwrap().value, json!([1, 2, 3, 4, 5]));
}

#[tokio::test]
async fn a_set_of_records_that_recur_has_each_once_and_in_order() {
    #[llm_output]
    struct Product {
        #[llm(quoted)]
        name: String,
    }

    #[llm_output]
    struct Products {
        #[llm(unique)]
        items: Vec<Product>,
    }

    let model = Scripted::from_fn(|request| {
        let mut seen = BTreeSet::new();
        let names = input(request).lines().filter(|name| seen.insert(*name));
        let items: Vec<_> = names.map(|name| json!({ "name": name })).collect();
        Ok(Reply::text(json!({ "items": items }).to_string()))
    });
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..400)
        .map(|_| format!("Tea{}\n", random.u8(..200)))
        .collect();

    let whole = model.client().extract::<Products>(&text).await.unwrap();

    let call = model.client().extract::<Products>(&text);
    let chunked = call.chunked(Chunks::chars(300)).await.unwrap();

    assert_eq!(json!(chunked), json!(whole));
}

#[tokio::test]
async fn an_item_whose_map_a_cut_divides_has_all_its_entries() {
    #[llm_output]
    struct Shelf {
        #[llm(quoted)]
        name: String,
        stock: BTreeMap<String, u8>,
    }

    let model = lister(r"# (\w+)\n((?:- \w+\n)*)", |found, _| {
        let goods = found[2]
            .lines()
            .map(|line| json!({"key": &line[2..], "value": 1}));
        json!({"name": &found[1], "stock": goods.collect::<Value>()})
    });
    let text: String = (0..80)
        .map(|shelf| format!("# S{shelf}\n- tea\n- jam\n- oil\n"))
        .collect();

    let shelves: Vec<Shelf> = read(&model, &text, 200).await;

    assert_eq!(shelves.len(), 80);
    assert!(shelves.iter().all(|shelf| shelf.stock.len() == 3));
}

/// Returns twelve records, of which those that are `long` have 40 more lines.
fn records(remark: &str, long: Range<u32>) -> String {
    let record = |number| {
        let remarks = remark.repeat(if long.contains(&number) { 40 } else { 1 });
        format!("Item: Tea{number}\n{remarks}Amount: {}\n", 100 + number)
    };
    (0..12).map(record).collect()
}

#[tokio::test]
async fn items_that_are_longer_than_the_overlap_all_count() {
    let model = row_lister(r"Item: (\w+)\n(?:Remark.*\n+)*Amount: (\d+)");

    for remark in [
        "Remark: there is nothing to add.\n",
        "Remark: there is nothing to add.\n\n",
    ] {
        for (long, chars) in [
            (0..12, 100),
            (0..12, 500),
            (0..12, 1_500),
            (0..12, 3_500),
            (3..4, 200),
            (3..4, 1_000),
            (9..10, 700),
        ] {
            let rows: Vec<Row> = read(&model, &records(remark, long), chars).await;

            let amounts = rows.iter().map(|row| row.amount as u32);
            assert!(amounts.eq(100..112), "{chars}: {rows:?}");
        }
    }
}

#[tokio::test]
async fn passages_grow_with_the_items_that_they_show() {
    #[llm_output]
    #[derive(Debug)]
    struct Record {
        #[llm(quoted)]
        item: String,
        amount: Option<u32>,
    }

    let model = lister(
        r"Item: (\w+) is next.\n(?:Remark.*\n)*(?:Amount: (\d+))?",
        |found, _| {
            let amount = found
                .get(2)
                .map(|amount| amount.as_str().parse::<u32>().unwrap());
            json!({"item": &found[1], "amount": amount})
        },
    );

    // Each reading shows a longer record than the one before it did, and no line of its own opens one.
    let record = |index: u32| {
        let lines = 60 * 3_usize.pow(index) / 2_usize.pow(index);
        let remarks = "Remark: there is nothing to add.\n".repeat(lines);
        format!(
            "Item: Tea{index} is next.\n{remarks}Amount: {}\n",
            100 + index
        )
    };
    let text: String = (0..10).map(record).collect();

    let records: Vec<Record> = read(&model, &text, 500).await;

    let amounts = records.iter().map(|record| record.amount);
    assert!(amounts.eq((100..110).map(Some)), "{records:?}");
}

#[tokio::test]
async fn a_failure_to_read_a_chunk_again_keeps_its_first_answer() {
    let pattern = Regex::new(r"Item: (\w+)\n(?:Remark.*\n)*Amount: (\d+)").unwrap();
    let model = Scripted::from_fn(move |request| {
        if input(request).len() > 2_000 {
            return Err(Failure::new(ErrorKind::BadRequest, "no"));
        }
        let row = |found: regex::Captures<'_>| json!({"item": &found[1], "amount": found[2].parse::<u32>().unwrap()});
        let items: Vec<_> = pattern.captures_iter(input(request)).map(row).collect();
        Ok(Reply::text(json!({ "items": items }).to_string()))
    });
    let text = records("Remark: there is nothing to add.\n", 3..6);

    let call = model.client().extract::<Vec<Row>>(text);
    let error = call.chunked(Chunks::chars(1_000)).await.unwrap_err();

    let unfinished = error.unfinished().unwrap();
    assert_eq!(error.kind(), ErrorKind::BadRequest);
    assert_eq!(unfinished.value[0]["item"], "Tea0");
    assert!(unfinished.missing.is_empty());
}
