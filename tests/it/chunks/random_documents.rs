//! A property test: generated documents, read at any chunk size by models with different habits,
//! give the right list or are held for review.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use serde_json::{Value, json};
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, LlmOutput, llm_output};

use super::{headings_and_text, input};

const DOCUMENTS: u64 = 100;

/// Further seeds, whose items are several times as long as their chunks or are cut at a blank line.
const HARD_SEEDS: [u64; 12] = [140, 194, 207, 286, 517, 523, 686, 855, 879, 927, 1175, 1178];

/// A sale whose values have to stand in the document. They are optional, so that a model can give
/// the part of a record that it sees.
#[llm_output]
struct QuotedSale {
    #[llm(quoted)]
    item: Option<String>,
    #[llm(quoted)]
    amount: Option<u32>,
    summary: String,
}

/// A sale with nothing that could prove where it stands.
#[llm_output]
struct PlainSale {
    item: Option<String>,
    amount: Option<u32>,
    summary: String,
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    /// Each sale is a line such as `paid Tea 250`.
    Rows,
    /// The same rows are sentences of one long line.
    Prose,
    /// Each sale has three to eight lines, with no blank line after them.
    Records,
    /// Some records, or all, have up to 3,500 characters, and may have blank lines.
    LongRecords,
    /// Some rows, or all, have a comment of up to 3,500 characters.
    LongRows,
    /// The sales are in tables, whose columns have any order.
    Tables,
    /// The sales are in one table that has no headings.
    BareTable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
    /// The model lists each paid sale that it sees whole.
    Perfect,
    /// The model also words each summary anew in every request.
    Rewording,
    /// The model also lists what it sees of the records at its edges, unless it sees them voided.
    Careless,
}

/// What the document says of one sale, or what a model sees of that.
#[derive(Default)]
struct Sale {
    status: Option<String>,
    item: Option<String>,
    amount: Option<u32>,
}

/// Returns a document, and the item and amount of each of its paid sales.
fn generate(layout: Layout, max_sales: usize, random: &mut Rng) -> (String, Vec<Value>) {
    // With one or two distinct values, most rows repeat their neighbours.
    let variety = random.choice([1, 2, 5, 1_000]).unwrap();
    let void_share = random.choice([0.0, 0.3, 0.8]).unwrap();
    let separator = random.choice([",", " | ", "\t", "    "]).unwrap();
    let mut columns = ["Status", "Item", "Amount"];
    let long_share = random.choice([0.1, 1.0]).unwrap();
    let remark = random.choice(["Remark: nothing to add\n", "Remark: nothing to add\n\n"]);

    let mut text = String::new();
    let mut paid = Vec::new();
    for index in 0..random.usize(3..max_sales) {
        let item = format!("Tea{}", random.u32(..variety));
        let amount = 250 + random.u32(..variety);
        let status = if random.f64() < void_share {
            "unpaid"
        } else {
            paid.push(json!([item, amount]));
            "paid"
        };

        let remark_count = if random.f64() < long_share {
            random.usize(..140)
        } else {
            1
        };

        match layout {
            Layout::LongRecords => {
                let remarks = remark.unwrap().repeat(remark_count);
                text += &format!("Item: {item}\nStatus: {status}\n{remarks}Amount: {amount}\n");
            }
            Layout::LongRows => {
                let comment = "nothing else to add, ".repeat(remark_count);
                text += &format!("Item: {item}; Status: {status}; {comment}; Amount: {amount}\n");
            }
            Layout::Rows => text += &format!("{status} {item} {amount}\n"),
            Layout::Prose => text += &format!("{status} {item} {amount}. "),
            Layout::Records => {
                let mut lines = vec!["Remark: nothing to add\n".to_owned(); random.usize(..=5)];
                lines.insert(random.usize(..=lines.len()), format!("Status: {status}\n"));
                text += &format!("Item: {item}\n{}Amount: {amount}\n", lines.concat());
            }
            Layout::Tables | Layout::BareTable => {
                if matches!(layout, Layout::Tables) && index % 50 == 0 {
                    random.shuffle(&mut columns);
                    text += &format!("\n{}\n", columns.join(separator));
                }
                let cells = columns.map(|column| match column {
                    "Status" => status.to_owned(),
                    "Item" => item.clone(),
                    _ => amount.to_string(),
                });
                text += &format!("{}\n", cells.join(separator));
            }
        }
    }
    (text, paid)
}

impl Sale {
    fn set(&mut self, column: &str, cell: &str) {
        match column {
            "Status" => self.status = Some(cell.to_owned()),
            "Item" => self.item = Some(cell.to_owned()),
            "Amount" => self.amount = cell.parse().ok(),
            _ => {}
        }
    }
}

/// Reads rows by the last headings before them. With none, it guesses their columns.
fn read_rows(text: &str) -> Vec<Sale> {
    let mut columns = vec!["Status", "Item", "Amount"];
    let mut sales = Vec::new();
    for row in text.split(['\n', '.']) {
        let cells = row.split(|c: char| !c.is_alphanumeric());
        let cells: Vec<_> = cells.filter(|cell| !cell.is_empty()).collect();
        if cells.contains(&"Status") {
            columns = cells;
        } else if !cells.is_empty() {
            let mut sale = Sale::default();
            for (column, cell) in columns.iter().zip(cells) {
                sale.set(column, cell);
            }
            sales.push(sale);
        }
    }
    sales
}

/// Reads records, each of which ends with its amount.
fn read_records(text: &str) -> Vec<Sale> {
    let mut sales = vec![Sale::default()];
    let fields = text.lines().flat_map(|line| line.split("; "));
    for (label, value) in fields.filter_map(|field| field.trim_end().split_once(": ")) {
        sales.last_mut().unwrap().set(label, value);
        if label == "Amount" {
            sales.push(Sale::default());
        }
    }
    sales
}

fn model(layout: Layout, habit: Habit) -> Scripted {
    Scripted::from_fn(move |request| {
        let text = headings_and_text(input(request));
        let sales = match layout {
            Layout::Records | Layout::LongRecords | Layout::LongRows => read_records(&text),
            _ => read_rows(&text),
        };

        let mut wording = DefaultHasher::new();
        if habit != Habit::Perfect {
            text.hash(&mut wording);
        }
        let summary = format!("A sale, in wording {}", wording.finish());

        let is_listed = |sale: &&Sale| {
            let is_whole = sale.item.is_some() && sale.amount.is_some();
            let is_seen = sale.item.is_some() || sale.amount.is_some();
            sale.status.as_deref() != Some("unpaid")
                && (is_whole || (is_seen && habit == Habit::Careless))
        };
        let as_item =
            |sale: &Sale| json!({"item": sale.item, "amount": sale.amount, "summary": summary});
        let items: Vec<_> = sales.iter().filter(is_listed).map(as_item).collect();
        Ok(Reply::text(json!({ "items": items }).to_string()))
    })
}

/// Returns the item and the amount of each sale that a chunked call gives, or `None` if it is held.
async fn extract<T>(model: &Scripted, case: &Case) -> Option<Vec<Value>>
where
    T: LlmOutput + serde::Serialize + Send,
{
    let mut call = model.client().extract::<Vec<T>>(&case.text);
    if let Some(context) = &case.context {
        call = call.context("earlier sales", context);
    }

    match call.chunked(Chunks::chars(case.chars)).await {
        Ok(sales) => {
            let pair = |sale: &T| json!([json!(sale)["item"], json!(sale)["amount"]]);
            Some(sales.iter().map(pair).collect())
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::NeedsReview, "{error}");
            assert!(error.unfinished().unwrap().value.is_array());
            println!("{:?} in {}: {error}", case.layout, case.chars);
            None
        }
    }
}

/// A generated document, and how it is to be read.
struct Case {
    layout: Layout,
    text: String,
    /// A context document with further sales, which goes with every chunk.
    context: Option<String>,
    /// The item and the amount of each paid sale, with those of the context first.
    paid: Vec<Value>,
    chars: usize,
    is_quoted: bool,
}

impl Case {
    fn new(seed: u64) -> Self {
        use Layout::{BareTable, LongRecords, LongRows, Prose, Records, Rows, Tables};

        let mut random = Rng::with_seed(seed);
        let layouts = [
            Rows,
            Prose,
            Records,
            Records,
            LongRecords,
            LongRows,
            Tables,
            BareTable,
        ];
        let layout = random.choice(layouts).unwrap();
        let is_long = matches!(layout, LongRecords | LongRows);

        let (text, mut paid) = generate(layout, if is_long { 12 } else { 120 }, &mut random);
        let mut context = None;
        if random.u32(..4) == 0 {
            let (text, earlier) = generate(layout, 4, &mut random);
            context = Some(text);
            paid.splice(..0, earlier);
        }

        let largest = random.choice([30, 300, 3_000]).unwrap();
        Self {
            layout,
            chars: random.usize(1..largest).max(text.len() / 40),
            text,
            context,
            paid,
            is_quoted: random.bool(),
        }
    }
}

/// Asserts that no document gives a wrong list, and returns how many are held.
async fn count_held(habit: Habit, seeds: impl IntoIterator<Item = u64>) -> u64 {
    let mut held = 0;
    for seed in seeds {
        let case = Case::new(seed);
        let Case { layout, chars, .. } = case;

        let model = model(layout, habit);
        let sales = if case.is_quoted {
            extract::<QuotedSale>(&model, &case).await
        } else {
            extract::<PlainSale>(&model, &case).await
        };
        match sales {
            Some(sales) => assert_eq!(sales, case.paid, "seed {seed}, {layout:?} in {chars}"),
            None => held += 1,
        }
    }

    println!("{habit:?}: {held} documents were held");
    held
}

/// Shows that the documents are hard: the usual ways to join chunks fail with a perfect model.
#[tokio::test]
async fn concatenating_or_deduplicating_the_chunks_lists_is_often_wrong() {
    let mut wrong = [0, 0];
    for case in (0..DOCUMENTS).map(Case::new) {
        let client = model(case.layout, Habit::Perfect).client();

        // Each chunk is the whole lines or sentences that fit, and has no overlap.
        let mut chunks = vec![String::new()];
        for line in case.text.split_inclusive(['\n', '.']) {
            if chunks.last().unwrap().len() + line.len() > case.chars {
                chunks.push(String::new());
            }
            chunks.last_mut().unwrap().push_str(line);
        }

        chunks.splice(..0, case.context);

        let mut all = Vec::new();
        for chunk in chunks.iter().filter(|chunk| !chunk.trim().is_empty()) {
            let sales = client.extract::<Vec<PlainSale>>(chunk).await.unwrap();
            all.extend(sales.iter().map(|sale| json!([sale.item, sale.amount])));
        }
        wrong[0] += u64::from(all != case.paid);

        let mut seen = HashSet::new();
        all.retain(|sale| seen.insert(sale.to_string()));
        wrong[1] += u64::from(all != case.paid);
    }

    println!("Wrong when concatenated, and when deduplicated too: {wrong:?}");
    assert!(
        wrong.iter().all(|wrong| *wrong > DOCUMENTS / 4),
        "{wrong:?}"
    );
}

#[tokio::test]
async fn a_perfect_model_gives_exactly_the_right_list() {
    assert_eq!(count_held(Habit::Perfect, 0..DOCUMENTS).await, 0);
}

#[tokio::test]
async fn a_model_that_rewords_items_gives_exactly_the_right_list() {
    assert_eq!(count_held(Habit::Rewording, 0..DOCUMENTS).await, 0);
}

#[tokio::test]
async fn a_model_that_lists_cut_records_gives_the_right_list_or_is_held() {
    let held = count_held(Habit::Careless, 0..DOCUMENTS).await;

    assert!(held < DOCUMENTS / 3, "{held}");
}

#[tokio::test]
async fn items_much_longer_than_their_chunks_give_no_wrong_list() {
    assert_eq!(count_held(Habit::Perfect, HARD_SEEDS).await, 0);
    assert!(count_held(Habit::Careless, HARD_SEEDS).await < 12);
}
