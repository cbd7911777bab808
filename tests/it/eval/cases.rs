//! Reading labelled cases from CSV and JSON Lines.

use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases};
use structout_runtime::llm_output;

use crate::support::evaluations::Category;

#[llm_output]
struct Address {
    city: String,
    zip: Option<String>,
}

#[llm_output]
struct Order {
    category: Category,
    order_id: Option<String>,
    #[llm(range(min = 0.0))]
    total: f64,
    paid: bool,
    items: Vec<String>,
    address: Option<Address>,
}

/// A valid table of two cases, which tests alter in various ways.
const CLEAN_CSV: &str = "id,input,category,order_id,total,paid,address.city,tags\n\
    a,\"Hello, Zoë\",billing,007,12.5,true,Oslo,one\n\
    b,bye,other,,3,false,,two|three\n";

fn csv_error(csv: &str) -> String {
    Cases::<Order>::from_csv(csv).unwrap_err().to_string()
}

fn labels_of<T>(cases: &Cases<T>) -> Vec<Value> {
    cases.iter().map(|case| case.expected.clone()).collect()
}

#[test]
fn a_table_and_json_lines_give_the_same_cases() {
    let table = Cases::<Order>::from_csv(CLEAN_CSV).unwrap();
    let first = json!({
        "category": "billing",
        "order_id": "007",
        "total": 12.5,
        "paid": true,
        "address": {"city": "Oslo"},
    });
    let second = json!({"category": "other", "order_id": null, "total": 3.0, "paid": false});

    assert_eq!(labels_of(&table), [first.clone(), second.clone()]);
    assert!(table.notes()[0].contains("`order_id` were read as null"));

    let a = json!({"id": "a", "input": "Hello, Zoë", "expected": first, "tags": ["one"]});
    let b = json!({"id": "b", "input": "bye", "expected": second, "tags": ["two", "three"]});
    let lines = Cases::<Order>::from_jsonl(&format!("\u{feff}{b}\r\n  \r\n{a}")).unwrap();

    assert_eq!(lines.fingerprint(), table.fingerprint());

    let edited = Cases::<Order>::from_csv(&CLEAN_CSV.replace("007", "7")).unwrap();
    assert_ne!(edited.fingerprint(), table.fingerprint());
}

#[test]
fn spreadsheet_export_variants_give_the_same_cases() {
    let separated = |separator: &str| {
        CLEAN_CSV
            .replace(',', separator)
            .replace(&format!("Hello{separator}"), "Hello,")
    };

    // The variants have other line endings, trailing separators, blank rows, loosely written
    // headings and cells, a title above the header, and other separators.
    let variants = [
        format!("\u{feff}{}", CLEAN_CSV.replace('\n', "\r\n")),
        CLEAN_CSV.replace('\n', "\r"),
        CLEAN_CSV.trim_end().to_owned(),
        CLEAN_CSV.replace('\n', ",\n"),
        CLEAN_CSV.replace('\n', ",\n").replace("tags,", "tags"),
        CLEAN_CSV.replace("\nb,", "\n\n   \n,,,,,,,\nb,"),
        CLEAN_CSV.replace(
            "id,input,category,order_id",
            "ID ,Input,Expected.Category, Order ID",
        ),
        CLEAN_CSV
            .replace("billing", " Billing ")
            .replace("true", "TRUE")
            .replace("12.5", "1.25E1"),
        format!("Orders to check\nInput,orders.xlsx\n\n{CLEAN_CSV}"),
        format!("sep=;\n{}", separated(";")),
        separated("\t"),
    ];
    let clean = Cases::<Order>::from_csv(CLEAN_CSV).unwrap().fingerprint();

    for variant in variants {
        assert_eq!(
            Cases::<Order>::from_csv(&variant).unwrap().fingerprint(),
            clean,
            "{variant:?}"
        );
    }
}

#[test]
fn a_question_mark_in_the_tools_column_is_no_label() {
    let cases = Cases::<Order>::from_csv("input,paid,tools\nhi,true,?\n").unwrap();

    assert_eq!(cases.iter().next().unwrap().tools, None);
}

#[test]
fn an_unknown_column_is_skipped_with_a_note() {
    let cases =
        Cases::<Order>::from_csv("input,paid,order_id,catgory\nhi,true,?,billing\n").unwrap();

    assert_eq!(labels_of(&cases), [json!({"paid": true})]);
    assert!(cases.notes()[0].contains("`catgory`"));
}

#[test]
fn an_invalid_table_is_rejected_with_its_line_and_cause() {
    let invalid_tables = [
        (
            "input;total\r\n\r\nhi;12,5",
            "line 3: total: must be a number",
        ),
        (
            "input,total\n\"two\nlines\",1\nhi,-1",
            "line 4: total: must be at least 0",
        ),
        ("input,total\nhi,#DIV/0!", "line 2: total: must be a number"),
        (
            "input,total\nhi,1,234.5",
            "line 2: the row has 3 cells and the header has 2",
        ),
        (
            "input,address.city,order_id\nhi,Oslo,\nhi, there,Oslo,",
            "line 3: the row has 4 cells",
        ),
        (
            "input,order_id\nhi,A-1\nInput,Order ID\nho,B-2",
            "line 3: the row repeats the header",
        ),
        (
            "input,total\nhi,1\nTotal,1",
            "line 3: the row starts with \"Total\"",
        ),
        ("input,total\n,1", "line 2: the input is empty"),
        (
            "total,input\n1,\"open\n2,next\n",
            "line 2: a quote is opened and never closed",
        ),
        (
            "total, input\n1, \"hi\"",
            "line 2: a space comes before an opening quote",
        ),
        (
            "input,items\nhi,\"a, b\"",
            "line 2: items: \"a, b\" could be one item or several",
        ),
        (
            "id,input,paid\na,hi,true\na,ho,true",
            "line 3: `a` is also the id of line 2",
        ),
        (
            "input,paid,refusal\nhi,true,yes",
            "line 2: the case expects both a refusal and values",
        ),
        (
            "input,paid,Paid\nhi,true,true",
            "line 1: the column `Paid` is repeated",
        ),
        (
            "input,expected.payed\nhi,true",
            "line 1: the column `expected.payed` names no field",
        ),
        ("input,label\nhi,true", "line 1: no column holds a label"),
        (
            "text,paid\nhi,true",
            "no header row has a column named `input`",
        ),
        ("input,paid\n", "there are no cases"),
        ("", "there are no cases"),
    ];

    for (csv, cause) in invalid_tables {
        let error = csv_error(csv);
        assert!(error.contains(cause), "{csv:?} gave: {error}");
    }
}

#[test]
fn every_bad_line_of_json_is_reported_at_once() {
    let text = r#"{"input": "a", "expected": {"category": "sales"}}
// a comment
{"input": "b", "expected": {"colour": "red"}}
{"input": "c", "expect": {"paid": true}, "refusal": false}
{"input": "d", "expected": {"address": null, "address.city": "Oslo"}}
{"expected": {}}"#;
    let error = Cases::<Order>::from_jsonl(text).unwrap_err();

    // These are parts of the error messages for lines 1 to 6, in order.
    let causes = [
        "category",
        "not a JSON object",
        "is not a field",
        "`expect`",
        "labelled twice",
        "`input`",
    ];

    assert_eq!(error.problems().len(), causes.len(), "{error}");

    for (index, (problem, cause)) in error.problems().iter().zip(causes).enumerate() {
        assert!(
            problem.starts_with(&format!("line {}: ", index + 1)) && problem.contains(cause),
            "{problem}"
        );
    }

    let error = Cases::<Order>::from_jsonl("[{}]").unwrap_err();
    assert!(error.to_string().contains("one JSON array"));
}

#[test]
fn a_field_named_like_a_part_of_a_case_needs_a_prefix() {
    #[llm_output]
    struct Post {
        tags: Vec<String>,
    }

    let error = Cases::<Post>::from_csv("input,tags\nhi,x").unwrap_err();

    assert!(
        error.to_string().contains("`case.tags` or `expected.tags`"),
        "{error}"
    );

    let cases = Cases::<Post>::from_csv("input,tags,expected.tags\nhi,x,y").unwrap();
    assert_eq!(labels_of(&cases), [json!({"tags": ["y"]})]);
}

#[test]
fn a_type_without_fields_is_labelled_whole() {
    assert_eq!(
        labels_of(&Cases::<Category>::from_csv("input,expected\nhi,Billing").unwrap()),
        [json!("billing")]
    );
}

#[test]
fn files_are_read_by_extension_and_must_be_utf8() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        Cases::<Order>::read(folder.path().join(name))
    };
    let cases = read("orders (copy).CSV", CLEAN_CSV.as_bytes()).unwrap();

    assert_eq!(cases.iter().len(), 2);

    // The byte EB is `ë` in Latin-1.
    let error = read("latin.csv", b"input,paid\nZo\xeb,true")
        .unwrap_err()
        .to_string();

    assert!(
        error.contains("latin.csv: line 2: the text is not UTF-8"),
        "{error}"
    );

    let error = read("orders.xlsx", b"PK").unwrap_err();
    assert!(error.to_string().contains("export a workbook"));
}

#[test]
fn a_larger_sample_contains_a_smaller_one() {
    let all = Cases::<Category>::new(
        (0..30).map(|index| Case::new(index.to_string(), "hi", json!("other"))),
    )
    .unwrap();

    let small = all.clone().sample(5);
    let large = all.sample(12);

    assert_eq!((small.iter().len(), large.iter().len()), (5, 12));
    assert!(
        small
            .iter()
            .all(|case| large.iter().any(|other| other == case))
    );
}

#[test]
fn randomly_damaged_tables_are_read_or_rejected_with_a_cause() {
    let mut random = fastrand::Rng::with_seed(8);
    let pieces = [
        ",", ";", "\"", "\n", "\r", " ", ".", "[", "{", "é", "\0", "expected", "address", "?",
    ];

    for _ in 0..500 {
        let mut text: Vec<String> = CLEAN_CSV.chars().map(String::from).collect();
        for _ in 0..3 {
            let index = random.usize(..text.len());
            text[index] = pieces[random.usize(..pieces.len())].to_owned();
        }

        match Cases::<Order>::from_csv(&text.concat()) {
            Ok(cases) => assert!(
                cases
                    .iter()
                    .all(|case| !case.input.is_empty() && !case.id.is_empty())
            ),
            Err(error) => {
                assert!(
                    error
                        .problems()
                        .iter()
                        .all(|problem| problem.starts_with("line") || problem.contains("no cases"))
                )
            }
        }
    }
}
