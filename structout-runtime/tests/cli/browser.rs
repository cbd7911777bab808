//! Does a whole job on real PDFs in a browser.

use std::path::PathBuf;

use calamine::Data;
use serde_json::{Value, json};

use crate::export::sheet;
use crate::fixture::{Fixture, input_of};
use crate::invoices::{EXTRACT, Review, rows};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::webdriver::{ALT, Browser, CONTROL, ENTER};

const MARKUP: &str = "<img src=x onerror=document.title='run'>";

/// Creates a fixture with four orders and their labels. Its model invents the first order's amount and the
/// third's number, and swaps the second's dates.
async fn orders() -> (Fixture, Vec<Value>) {
    let folder =
        PathBuf::from(std::env::var_os("STRUCTOUT_SHARED").unwrap()).join("documents/orders");
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let mut fixture = Fixture::new().await;

    let mut schema: Value = serde_json::from_slice(&read("schema.json")).unwrap();
    schema["properties"]["remarks"] =
        json!({"items": {"properties": {"text": {"type": "string"}}, "required": ["text"]}});
    schema["x-rules"] = json!([{"rule": "flight_from <= flight_to", "message": "The flight must end after it starts."}]);
    fixture.write("schema.json", schema.to_string());

    let mut labels = Vec::new();
    let cases = String::from_utf8(read("examples.jsonl")).unwrap();
    for (line, name) in cases.lines().zip(["a", "b", &format!("c{MARKUP}"), "d"]) {
        let mut case: Value = serde_json::from_str(line).unwrap();
        fixture.write(
            &format!("in/{name}.pdf"),
            read(case["file"].as_str().unwrap()),
        );
        labels.push(case["expected"].take());
    }

    let mut answers = labels.clone();
    answers[0]["gross_amount"] = json!(987_654);
    answers[0]["remarks"] = json!([{"text": MARKUP}]);
    answers[1]["flight_from"] = labels[1]["flight_to"].clone();
    answers[1]["flight_to"] = labels[1]["flight_from"].clone();
    answers[2]["number"] = json!("X-987654");
    let numbers: Vec<_> = labels
        .iter()
        .map(|label| label["number"].as_str().unwrap().to_owned())
        .collect();
    fixture.server = Server::from_fn(move |request| {
        let index = numbers
            .iter()
            .position(|number| input_of(&request.json()).contains(number));
        Wire::Chat.reply(&Turn::text(&answers[index.unwrap()].to_string()))
    })
    .await;
    (fixture, labels)
}

#[tokio::test]
#[ignore = "needs Chromium, chromedriver and the shared documents"]
async fn a_person_corrects_a_job_in_a_browser_and_exports_it() {
    let (fixture, labels) = orders().await;
    fixture.run(&format!("{EXTRACT} --locale en-US")).await;
    let browser = Browser::start().await;
    let has_focus = |label: &str| format!("document.activeElement.ariaLabel == {label:?}");
    let focused_is = |value: &str| format!("document.activeElement.value == {value:?}");

    // The failed amount is selected on the page with the keyboard, and one remark replaces another.
    let review = Review::start(&fixture);
    browser.open(&review.address).await;
    browser.wait_for_text("#name", "a.pdf").await;
    browser.wait_for(&has_focus("gross amount")).await;
    browser
        .wait_for("document.querySelector('.page img').naturalWidth > 0")
        .await;
    browser.type_keys(&format!("{ALT}s")).await;
    browser.type_keys(&format!("5,625{ENTER}")).await;
    browser.wait_for(&focused_is("5625")).await;
    browser.type_keys(&format!("{ALT}a")).await;
    browser.type_keys("Checked").await;
    browser.click("td .control").await;
    browser.type_keys(&format!("{ALT}x")).await;
    browser.type_keys(&format!("{CONTROL}{ENTER}")).await;
    browser.wait_for_text("#name", "b.pdf").await;

    // The decision outlives its server. A broken rule keeps the next record from being confirmed.
    drop(review);
    let review = Review::start(&fixture);
    browser.open(&review.address).await;
    browser.wait_for_text("#progress-text", "1 of 3").await;
    browser.wait_for_text("#problems", "must end after").await;
    browser.type_keys(&format!("{CONTROL}{ENTER}")).await;
    browser.wait_for_text("#message", "Not saved").await;

    // The days are typed. The number is made wrong, and then put back by a click on the page.
    browser.click("[aria-label='flight to']").await;
    browser
        .wait_for("document.querySelector('.box.current')")
        .await;
    browser.type_keys(&format!("{CONTROL}a")).await;
    browser.type_keys("31 March 2020").await;
    browser.click("[aria-label='flight from']").await;
    browser.wait_for_text("#form", "read as 2020-03-31").await;
    browser.type_keys(&format!("{CONTROL}a")).await;
    browser.type_keys("2020-03-27").await;
    browser.click("[aria-label='number']").await;
    browser.type_keys(&format!("{CONTROL}a")).await;
    browser.type_keys("wrong").await;
    browser.click(".box.current").await;
    browser
        .wait_for(&focused_is(labels[1]["number"].as_str().unwrap()))
        .await;
    browser.type_keys(&format!("{CONTROL}{ENTER}")).await;

    // The third is rejected, and that is undone and done again. Its name stays text.
    for (key, message) in [('r', "Rejected"), ('z', "Undone"), ('r', "Rejected")] {
        if key == 'r' {
            browser.wait_for_text("#name", MARKUP).await;
        } else {
            browser.wait_for_text("#viewer", "nothing left").await;
        }
        browser.type_keys(&format!("{ALT}{key}")).await;
        browser.wait_for_text("#message", message).await;
    }
    assert_eq!(browser.evaluate("document.title").await, "Review job");

    fixture
        .run("export job --out out.xlsx --cases cases.jsonl")
        .await;
    let table = sheet(&fixture, "records");
    let column = |name: &str| {
        let index = table[0].iter().position(|heading| heading == name).unwrap();
        table[1..]
            .iter()
            .map(|row| row[index].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        column("status"),
        ["confirmed", "confirmed", "rejected", "accepted"]
    );
    assert_eq!(
        column("gross_amount")[..3],
        [Data::Float(5625.0), Data::Float(290.0), Data::Empty]
    );
    assert!(
        matches!(column("flight_to")[1], Data::DateTime(date) if date.to_ymd_hms_milli() == (2020, 3, 31, 0, 0, 0, 0))
    );
    assert_eq!(
        sheet(&fixture, "remarks")[1..],
        [[
            "in/a.pdf".into(),
            "confirmed".into(),
            1.0.into(),
            Data::from("Checked")
        ]]
    );

    let cases = fixture.read("cases.jsonl");
    let mut second: Value = serde_json::from_str(cases.lines().nth(1).unwrap()).unwrap();
    second["expected"]
        .as_object_mut()
        .unwrap()
        .remove("remarks");
    assert_eq!(
        second["expected"].to_string(),
        labels[1].to_string().replace("290.0", "290")
    );
    assert!(
        fixture
            .run(&format!("read {}", second["file"].as_str().unwrap()))
            .await
            .stdout
            .contains("FWD.US")
    );
}

#[tokio::test]
#[ignore = "needs Chromium and chromedriver"]
async fn a_record_that_is_confirmed_with_no_edit_keeps_its_value() {
    let mut fixture = Fixture::new().await;
    let schema = json!({"required": ["paid"], "x-rules": [{"rule": "!paid"}], "properties": {
        "paid": {"type": "boolean"},
        "ship": {"required": ["city"], "properties": {"city": {"type": "string"}}},
        "tags": {"minItems": 1, "items": {"type": "string"}},
        "note": {"type": ["string", "null"]},
    }});
    fixture.write("schema.json", schema.to_string());
    fixture.write("in/a.txt", "Paid: yes");
    let answer = Turn::text(r#"{"paid": true}"#);
    fixture.server = Server::always(Wire::Chat.reply(&answer)).await;
    let extracted = fixture.run(EXTRACT).await.lines()[0]["error"]["held"].take();
    let review = Review::start(&fixture);
    let browser = Browser::start().await;
    browser.open(&review.address).await;
    browser.wait_for_text("#name", "a.txt").await;

    browser
        .evaluate("document.querySelector('#form select').focus()")
        .await;
    browser.type_keys(&format!("{ALT}s")).await;
    browser.type_keys(&format!("yes{ENTER}")).await;
    browser
        .wait_for_text("#message", "none of this field's options")
        .await;
    browser.click("#override").await;
    browser.wait_for_text("#message", "Confirmed").await;

    assert_eq!(rows(&fixture).await[0]["value"], extracted);
}
