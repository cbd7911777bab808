//! Tests `structout export`.

use calamine::{Data, Reader, Xlsx, open_workbook};
use serde_json::{Value, json};

use crate::command::{BAD_USAGE, SUCCESS};
use crate::fixture::Fixture;
use crate::invoices::{EXTRACT, Review, fixture, invoice};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

/// Returns the rows of a sheet of `out.xlsx`, which has no formula.
pub fn sheet(fixture: &Fixture, name: &str) -> Vec<Vec<Data>> {
    let mut workbook: Xlsx<_> = open_workbook(fixture.folder.path().join("out.xlsx")).unwrap();
    assert!(
        workbook
            .worksheet_formula(name)
            .unwrap()
            .used_cells()
            .next()
            .is_none()
    );
    workbook
        .worksheet_range(name)
        .unwrap()
        .rows()
        .map(<[Data]>::to_vec)
        .collect()
}

#[tokio::test]
async fn a_table_has_typed_cells_no_formula_and_a_sheet_for_each_list() {
    let fixture = fixture().await;
    fixture.write("in/a.txt", invoice("0042", "10.30") + "Note: =1+2\n");
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    review
        .decide(&review.record("b.txt").await, json!({"action": "reject"}))
        .await;

    fixture.run("export job --out out.csv").await;
    fixture.run("export job --out out.xlsx").await;

    assert_eq!(
        fixture.read("out.csv"),
        "file,status,number,date,note,total\nin/a.txt,accepted,0042,2026-03-25,'=1+2,10.3\nin/b.txt,rejected,,,,\n\
         in/c.txt,needs_review,C,2026-03-25,,\n"
    );
    assert!(
        fixture
            .read("out.lines.csv")
            .starts_with("file,status,lines.row,item,amount\nin/a.txt,accepted,1,Tea,0.1\n")
    );

    let [_, _, number, Data::DateTime(date), note, total] = &sheet(&fixture, "records")[1][..]
    else {
        panic!()
    };
    assert_eq!(
        (number, note, total),
        (&Data::from("0042"), &Data::from("=1+2"), &Data::Float(10.3))
    );
    assert_eq!(date.to_ymd_hms_milli(), (2026, 3, 25, 0, 0, 0, 0));
    assert_eq!(
        sheet(&fixture, "lines")[4],
        [
            "in/c.txt".into(),
            "needs_review".into(),
            2.0.into(),
            "Jam".into(),
            Data::Float(10.2)
        ]
    );
}

#[tokio::test]
async fn nested_and_odd_values_lose_nothing() {
    let text = json!({"type": "string"});
    let record = |properties: Value| json!({"type": "object", "properties": properties});
    let parts = json!({"items": record(json!({"id": {"type": "integer"}}))});
    let schema = json!({"items": record(json!({
        "at": {"type": "string", "format": "date-time"},
        "buyer": record(json!({"name": text})),
        "parts": parts,
        "status": text,
        "tags": {"items": text},
    }))});
    let answer = json!({"items": [{
        "at": "2026-03-25T01:30:00.25+02:00", "buyer": {"name": "-Ltd"}, "parts": [{"id": 9_007_199_254_740_993_u64}],
        "status": "open", "tags": ["a;b", "c"],
    }]});
    let mut fixture = Fixture::new().await;
    fixture.server = Server::always(Wire::Chat.reply(&Turn::text(&answer.to_string()))).await;
    fixture.write("schema.json", schema.to_string());
    fixture.write("in/a.txt", "An order");
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    let record = review.record("a.txt").await;
    review
        .decide(
            &record,
            json!({"action": "confirm", "draft": record["draft"]}),
        )
        .await;

    fixture.run("export job --out out.csv").await;
    fixture.run("export job --out out.xlsx").await;

    assert_eq!(
        fixture.read("out.items.csv"),
        "file,status,items.row,at,buyer.name,status_2,tags\n\
         in/a.txt,confirmed,1,2026-03-25T01:30:00.25+02:00,'-Ltd,open,\"[\"\"a;b\"\",\"\"c\"\"]\"\n"
    );
    assert_eq!(sheet(&fixture, "items.parts")[1][4], "9007199254740993");
    let Data::DateTime(at) = sheet(&fixture, "items")[1][3] else {
        panic!()
    };
    assert_eq!(at.to_ymd_hms_milli(), (2026, 3, 24, 23, 30, 0, 250));
}

#[tokio::test]
async fn confirmed_records_serve_as_examples_and_as_cases() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    review.confirm(&review.record("a.txt").await, "10.30").await;
    review.confirm(&review.record("c.txt").await, "10.30").await;
    let unbalanced = review.record("b.txt").await;
    review
        .decide(
            &unbalanced,
            json!({"action": "confirm", "draft": unbalanced["draft"], "despite_rules": true}),
        )
        .await;

    let exported = fixture.run("export job --cases cases.jsonl").await;
    let scored = fixture
        .run("eval --schema schema.json --cases cases.jsonl --out run.json --json")
        .await;
    let taught = fixture
        .run("extract --schema schema.json --examples cases.jsonl in/a.txt")
        .await;

    assert!(
        exported.stderr.contains("in/b.txt") && exported.stdout.contains("cases: 2"),
        "{exported:?}"
    );
    assert_eq!(
        fixture
            .run("gate run.json correct>=0.5 correct<=0.5")
            .await
            .code,
        SUCCESS,
        "{scored:?}"
    );
    assert_eq!(taught.lines()[0]["examples"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn an_export_overwrites_no_input() {
    let fixture = fixture().await;
    fixture.write("in/d.csv", invoice("D", "10.30"));
    fixture.run(EXTRACT).await;

    for (options, cause) in [
        ("--out in/d.csv", "write to another"),
        ("--cases job/job.db", "write to another"),
        ("--out a.pdf", ".xlsx"),
    ] {
        let output = fixture.run(&format!("export job {options}")).await;
        assert!(
            output.code == BAD_USAGE && output.stderr.contains(cause),
            "{options}: {output:?}"
        );
    }
}

#[tokio::test]
async fn an_export_among_the_inputs_is_no_input() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    fixture.run("export job --out in/out.csv").await;

    assert_eq!(fixture.run(EXTRACT).await.lines().len(), 3);
    assert_eq!(
        fixture.run("export job --out in/out.csv").await.code,
        SUCCESS
    );
}
