//! A `Document` as a call's input: its locations, its evidence page, its chunks and its cases.

use regex::Regex;
use serde_json::json;
use structout_runtime::eval::Cases;
use structout_runtime::model::{Message, Reply, Request, UserTurn};
use structout_runtime::testing::Scripted;
use structout_runtime::{Cache, Chunks, Document, ErrorKind, llm_output};

use crate::support::pdf::{pages, rows, text};

#[llm_output]
#[derive(Debug)]
struct Invoice {
    #[llm(quoted)]
    total: f64,
}

const TOTAL: &str = r#"{"total": 120}"#;

fn invoice_file() -> Vec<u8> {
    pages(&[
        &text(50.0, 100.0, "Invoice for DE-4471"),
        &text(50.0, 100.0, "Total 120.00"),
    ])
}

fn invoice() -> Document {
    Document::from_bytes("<a>.pdf", invoice_file()).unwrap()
}

fn turn(request: &Request) -> &UserTurn {
    match &request.messages[0] {
        Message::User(turn) => turn,
        other => panic!("{other:?}"),
    }
}

fn picture_count(html: &str) -> usize {
    html.matches("<img ").count()
}

#[tokio::test]
async fn a_value_comes_with_its_page_and_box_from_an_input_a_context_or_the_cache() {
    let client = Scripted::texts([TOTAL; 2])
        .client()
        .cache(Cache::in_memory());
    let calls = [
        client.extract::<Invoice>(invoice()),
        client.extract::<Invoice>(&invoice()),
        client
            .extract::<Invoice>("Read it.")
            .context("invoice", invoice()),
    ];

    for call in calls {
        let outcome = call.run().await.unwrap();

        let evidence = json!(outcome.evidence("total").unwrap());
        assert_eq!(evidence["page"], 2);
        assert_eq!(evidence["boxes"][0][0].as_f64().unwrap().round(), 75.0);
    }
}

#[tokio::test]
async fn the_evidence_page_draws_the_pages_that_have_values() {
    let call = Scripted::texts([TOTAL; 3])
        .client()
        .extract::<Invoice>(invoice());

    let html = call.votes(3).run().await.unwrap().quotes.to_html();

    assert_eq!(picture_count(&html), 1);
    assert!(html.contains("<title>&lt;a&gt;.pdf</title>") && html.contains(r#"alt="page 2""#));
    assert!(
        html.contains(r##"<a id="s0" href="#v0" class="q0" title="total" style="inset: 11.44%"##)
    );
    assert_eq!(html.matches(r#"id="s0""#).count(), 1);
    assert!(html.contains("confidence 1.00"));
}

#[tokio::test]
async fn a_sensitive_value_is_blacked_out_of_its_picture() {
    #[llm_output]
    struct Account {
        #[llm(quoted, sensitive)]
        number: String,
    }

    let mut pages_by_secret = Vec::new();
    for number in ["DE-4471", "DE-9038"] {
        let file = pages(&[&text(50.0, 100.0, &format!("Account {number}"))]);
        let document = Document::from_bytes(&format!("{number}.pdf"), file).unwrap();
        let model = Scripted::texts([json!({ "number": number }).to_string()]);

        let outcome = model
            .client()
            .extract::<Account>(document)
            .run()
            .await
            .unwrap();
        pages_by_secret.push(outcome.quotes.to_html());
    }

    assert_eq!(picture_count(&pages_by_secret[0]), 1);
    assert!(pages_by_secret[0] == pages_by_secret[1]);
}

#[tokio::test]
async fn a_document_that_is_rewritten_has_no_pages() {
    let call = Scripted::texts([TOTAL])
        .client()
        .extract::<Invoice>(invoice());

    let outcome = call.map_text(str::to_owned).run().await.unwrap();

    assert_eq!(picture_count(&outcome.quotes.to_html()), 0);
}

#[tokio::test]
async fn a_document_that_is_cut_to_fit_keeps_its_locations() {
    let file = pages(&[
        &text(50.0, 100.0, "Total 120.00"),
        &rows(100.0, &[50.0], &["Some terms"; 50]),
    ]);
    let document = Document::from_bytes("long.pdf", file).unwrap();
    let call = Scripted::texts([TOTAL])
        .client()
        .extract::<Invoice>(document);

    let outcome = call.max_input_bytes(100).cut_to_fit().run().await.unwrap();

    assert_eq!(
        outcome.evidence("total").unwrap().location().unwrap().page,
        Some(1)
    );
}

#[tokio::test]
async fn a_model_that_sees_gets_the_pages_and_is_held_to_their_text() {
    let model = Scripted::texts([r#"{"total": 999}"#, TOTAL]);

    let call = model.client().extract::<Invoice>(invoice());
    let found = call.with_page_images().await.unwrap();

    assert_eq!(found.total, 120.0);
    let requests = model.requests();
    let types = turn(&requests[0])
        .media
        .iter()
        .map(|media| media.mime_type());
    assert!(types.eq(["image/jpeg"; 2]));
}

fn email_with(name: &str, attachment: &[u8]) -> Vec<u8> {
    let head = format!(
        "From: a@example.com\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n\
         --b\n\nTotal 100.00\n--b\nContent-Type: application/octet-stream; name={name}\n\n"
    );
    [head.as_bytes(), attachment, b"\n--b--\n"].concat()
}

#[tokio::test]
async fn a_value_in_an_attachment_has_its_part_and_its_page() {
    let email = Document::from_bytes("mail.eml", email_with("bill.pdf", &invoice_file())).unwrap();

    let outcome = Scripted::texts([TOTAL])
        .client()
        .extract::<Invoice>(email)
        .run()
        .await
        .unwrap();

    let location = outcome.evidence("total").unwrap().location().unwrap();
    assert_eq!(
        (location.part.as_deref(), location.page),
        (Some("bill.pdf"), Some(2))
    );
}

#[tokio::test]
async fn an_answer_is_held_if_a_part_of_its_document_was_not_read() {
    let file = email_with("bill.pdf", &invoice_file()[..200]);
    let client = Scripted::texts([r#"{"total": 100}"#; 2]).client();

    let email = Document::from_bytes("mail.eml", &*file).unwrap();
    let error = client.extract::<Invoice>(email).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    let html = error.unfinished().unwrap().quotes.to_html();
    assert!(
        html.contains("not read: bill.pdf: the file is damaged"),
        "{html}"
    );

    let email = Document::reader()
        .skip_unreadable()
        .read("mail.eml", file)
        .unwrap();
    assert_eq!(client.extract::<Invoice>(email).await.unwrap().total, 100.0);
}

#[tokio::test]
async fn chunks_break_at_pages_and_keep_a_tables_headings() {
    #[llm_output]
    struct Row {
        #[llm(quoted)]
        id: String,
    }

    let page = |first: usize, count: usize| {
        let lines: Vec<_> = (first..first + count)
            .map(|id| format!("R-{id}|tea|2.50"))
            .collect();
        let lines: Vec<_> = ["Id|Item|Price"]
            .into_iter()
            .chain(lines.iter().map(String::as_str))
            .collect();
        rows(50.0, &[50.0, 150.0, 250.0], &lines)
    };
    let file = pages(&[&page(100, 20), &page(120, 20), &page(140, 55)]);
    let document = Document::from_bytes("rows.pdf", file).unwrap();
    let id = Regex::new(r"R-\d+").unwrap();
    let model = Scripted::from_fn(move |request| {
        let ids = id.find_iter(&turn(request).text);
        let items: Vec<_> = ids.map(|id| json!({"id": id.as_str()})).collect();
        Ok(Reply::text(json!({ "items": items }).to_string()))
    });

    let call = model.client().extract::<Vec<Row>>(&document);
    let outcome = call
        .chunked(Chunks::chars(500).overlap(60))
        .run()
        .await
        .unwrap();

    let found = outcome
        .quotes
        .iter()
        .map(|evidence| evidence.location().unwrap().page.unwrap());
    assert!(found.eq([[1; 20].as_slice(), &[2; 20], &[3; 55]].concat()));
    let chunks = outcome
        .report
        .attempts
        .iter()
        .filter_map(|attempt| attempt.chunk.clone());
    let page_starts = chunks.filter(|chunk| document.text()[chunk.start..].starts_with('\u{c}'));
    assert_eq!(page_starts.count(), 2);
    assert!(
        model
            .requests()
            .iter()
            .all(|request| turn(request).text.contains("Id\tItem\tPrice"))
    );
}

#[test]
fn a_case_may_name_a_file_beside_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    };
    write("a.pdf", &invoice_file());
    let line = r#"{"file": "a.pdf", "expected": {"total": 120}}"#;

    for path in [
        write("cases.jsonl", line.as_bytes()),
        write("cases.csv", b"file,total\na.pdf,120\n"),
    ] {
        let cases = Cases::<Invoice>::read(path).unwrap();

        let case = cases.iter().next().unwrap();
        assert_eq!((&*case.id, &*case.input), ("a.pdf", invoice().text()));
    }

    let missing = Cases::<Invoice>::read(write("bad.csv", b"file,total\nb.pdf,1\n")).unwrap_err();
    assert!(missing.to_string().contains("line 2: ") && missing.to_string().contains("b.pdf"));
    assert!(
        Cases::<Invoice>::from_jsonl(line)
            .unwrap_err()
            .to_string()
            .contains("can name a `file`")
    );
}

#[tokio::test]
async fn a_value_whose_end_is_clipped_is_held_whole() {
    #[llm_output]
    #[derive(Debug)]
    struct Party {
        #[llm(quoted)]
        name: String,
    }
    let cell = format!(
        "0 0 98 800 re W n {}",
        text(50.0, 100.0, "Acme Holdings Ltd")
    );
    let document = Document::from_bytes("a.pdf", pages(&[&cell])).unwrap();
    let replies = [r#"{"name": "Acme Holdings Ltd"}"#, r#"{"name": "Acme"}"#];
    let client = Scripted::texts(replies).client();

    let error = client.extract::<Party>(&document).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert!(error.to_string().contains("cut off on the page"), "{error}");
    assert_eq!(
        error.unfinished().unwrap().value["name"],
        "Acme Holdings Ltd"
    );
    assert_eq!(
        client.extract::<Party>(document).await.unwrap().name,
        "Acme"
    );
}
