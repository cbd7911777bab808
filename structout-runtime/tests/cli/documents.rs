//! Tests `read`, and `extract` and `eval` on documents and folders of them.

use serde_json::json;

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::fixture::Fixture;
use crate::support::pdf::{pages, text};

const EXTRACT: &str = "extract --schema schema.json";
/// A page that has only an image.
const SCAN: &str = "600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI";

/// Returns a fixture whose folder `in` has a PDF with the order A-1 on its second page.
async fn with_order() -> Fixture {
    let fixture = Fixture::new().await;
    std::fs::create_dir_all(fixture.folder.path().join("in/more")).unwrap();
    fixture.write(
        "in/a.pdf",
        pages(&[&text(50.0, 100.0, "Cover"), &text(50.0, 100.0, "Order A-1")]),
    );
    fixture
}

#[tokio::test]
async fn read_prints_the_text_or_says_why_there_is_none() {
    let mut fixture = with_order().await;
    fixture.write("scan.pdf", pages(&[&text(50.0, 100.0, "Cover"), SCAN]));
    fixture.write("wide.txt", b"\xff\xfeA\0-\x001\0");

    assert_eq!(
        fixture.run("read in/a.pdf").await.stdout,
        "Cover\n\u{c}\nOrder A-1\n"
    );
    assert_eq!(fixture.run("read wide.txt").await.stdout, "A-1");

    fixture.variables.push(("PATH", "in"));
    let output = fixture.run("read scan.pdf").await;
    assert_eq!(output.code, BAD_USAGE);
    assert!(
        output.stderr.contains("page 2: ") && output.stderr.contains("apt install tesseract-ocr")
    );
}

#[tokio::test]
async fn each_file_of_a_folder_gets_its_line_and_a_bad_one_fails_alone() {
    let fixture = with_order().await;
    fixture.write("in/b.pdf", "%PDF-1.7\n1 0 obj");
    fixture.write("in/c.rtf", r"{\rtf1 Order A-3}");
    fixture.write("in/more/d.html", "<p>Hello<p>Order&nbsp;A-4");
    fixture.write("in/.DS_Store", "\0");

    // The second run does not read the pages of the first.
    fixture
        .run(&format!("{EXTRACT} --html in/pages.html in"))
        .await;
    let output = fixture
        .run(&format!("{EXTRACT} --html in/pages.html in"))
        .await;

    let [pdf, damaged, other, html] = &output.lines()[..] else {
        panic!("{}", output.stdout);
    };
    assert_eq!(
        (&pdf["id"], &pdf["evidence"][0]["page"]),
        (&json!("in/a.pdf"), &json!(2))
    );
    assert_eq!(
        pdf["evidence"][0]["boxes"],
        json!([[78.3, 91.5, 93.9, 102.2]])
    );
    assert_eq!(damaged["error"]["cause"], "damaged");
    assert_eq!(other["error"]["cause"], "unsupported");
    assert_eq!(html["evidence"][0]["paragraph"], 2);
    assert_eq!(output.code, FAILURE);
    assert!(fixture.read("in/pages.pages/1.html").contains("<img "));
}

#[tokio::test]
async fn a_held_line_has_its_evidence_and_its_page() {
    let fixture = with_order().await;
    let email = "From: a@example.com\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n\
        --b\n\nOrder A-2\n--b\nContent-Type: application/pdf; name=bill.pdf\n\n%PDF-1.7\n--b--\n";
    fixture.write("in/b.eml", email);

    let output = fixture
        .run(&format!("{EXTRACT} --html pages.html in"))
        .await;

    let held = &output.lines()[1];
    assert_eq!(held["error"]["held"]["orders"], json!(["A-2"]));
    assert_eq!(held["evidence"][0]["part"], "body");
    assert!(
        fixture
            .read("pages.html")
            .contains("b.eml</bdi></a> needs review")
    );
    assert!(
        fixture
            .read("pages.pages/2.html")
            .contains("bill.pdf: the file is damaged")
    );
    assert_eq!(
        fixture
            .run(&format!("{EXTRACT} --skip-unreadable in"))
            .await
            .code,
        SUCCESS
    );
}

#[tokio::test]
async fn a_line_a_case_and_an_example_may_name_a_file() {
    let fixture = with_order().await;
    fixture.write(
        "in/cases.jsonl",
        r#"{"id": "a", "file": "a.pdf", "expected": {"orders": ["A-1"]}}"#,
    );
    fixture.write(
        "in/lines.jsonl",
        "{\"file\": \"a.pdf\"}\n{\"file\": \"gone.pdf\"}",
    );

    let extracted = fixture
        .run(&format!(
            "{EXTRACT} --jsonl in/lines.jsonl --examples in/cases.jsonl"
        ))
        .await;
    let scored = fixture
        .run("eval --schema schema.json --cases in/cases.jsonl --out run.json")
        .await;

    let lines = extracted.lines();
    assert_eq!(
        (&lines[0]["evidence"][0]["page"], &lines[0]["examples"]),
        (&json!(2), &json!(["a"]))
    );
    assert_eq!(lines[1]["error"]["cause"], "io");
    assert_eq!(scored.code, SUCCESS, "{}", scored.stderr);
    assert_eq!(fixture.run("gate run.json correct>=1").await.code, SUCCESS);
}
