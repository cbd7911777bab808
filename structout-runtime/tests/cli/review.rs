//! Tests the server of `structout review`, through the requests that its page makes.

use serde_json::json;

use crate::invoices::{EXTRACT, Review, fixture, invoice, rows};

#[tokio::test]
async fn only_the_token_from_its_own_page_gives_access() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    let (server, _) = review
        .address
        .trim_end_matches('/')
        .rsplit_once('/')
        .unwrap();
    let own = format!("{}api/records/1", review.address);

    for (address, header, status) in [
        (own.clone(), ("origin", server), 200),
        (own.clone(), ("origin", "http://example.com"), 403),
        (own.clone(), ("origin", "null"), 403),
        (own, ("host", "localhost.example.com"), 403),
        (format!("{server}/"), ("origin", server), 403),
        (
            format!("{server}/{}/api/records/1", "0".repeat(48)),
            ("origin", server),
            403,
        ),
    ] {
        let response = review
            .http
            .get(&address)
            .header(header.0, header.1)
            .send()
            .await
            .unwrap();

        assert_eq!(response.status(), status, "{address} {header:?}");
        assert!(
            response.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
    }
}

#[tokio::test]
async fn an_edit_goes_through_the_schema_and_the_rules() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    let record = review.record("b.txt").await;

    for (typed, problem) in [
        ("", "is no number"),
        ("1,234", "can be 1.234 or 1234"),
        ("10.3O", ""),
        ("250-", "has a sign"),
        ("<5", "has a sign"),
        ("-12", "must add up"),
        ("12", "must add up"),
    ] {
        let (status, checked) = review.confirm(&record, typed).await;
        assert!(
            status == 422 && checked.to_string().contains(problem),
            "{typed}: {checked}"
        );
    }
    let mut draft = record["draft"].clone();
    draft["date"] = json!("2026-02-30");
    assert_eq!(
        review
            .decide(
                &record,
                json!({"action": "confirm", "draft": draft, "despite_rules": true})
            )
            .await
            .0,
        422
    );

    draft["date"] = json!("3 April 2026");
    draft["total"] = json!("1.234,50 €");
    let (status, _) = review
        .decide(
            &record,
            json!({"action": "confirm", "draft": draft, "despite_rules": true}),
        )
        .await;

    let row = &rows(&fixture).await[1];
    assert_eq!(
        (status, &row["value"]["total"], &row["value"]["date"]),
        (200, &json!(1234.5), &json!("2026-04-03"))
    );
    assert!(
        row["decided_by"] == "checker"
            && row["decided_at"]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .is_ok()
    );
}

#[tokio::test]
async fn a_selection_is_read_as_its_document_writes_numbers() {
    let fixture = fixture().await;
    let text = "Größe 😀 12,50 € and 3,75 € make less than 1.234 €";
    fixture.write("in/d.txt", text);
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    let path = format!("records/{}/selection", review.record("d.txt").await["id"]);

    for (kind, range, read) in [
        ("number", [42, 47], json!("1234")),
        ("text", [0, 7], json!("Größe 😀")),
        ("number", [8, 24], json!(null)),
    ] {
        let (_, answer) = review
            .post(&path, json!({"kind": kind, "ranges": [range]}))
            .await;
        assert_eq!(answer["text"], read, "{answer}");
    }
}

#[tokio::test]
async fn a_second_tab_cannot_overwrite_the_first_and_decisions_are_undone_in_order() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    let seen = review.record("c.txt").await;

    let (_, confirmed) = review.confirm(&seen, "10.30").await;
    let (status, current) = review.decide(&seen, json!({"action": "reject"})).await;
    assert_eq!((status, &current), (409, &confirmed));

    let (_, mut record) = review.decide(&confirmed, json!({"action": "reject"})).await;
    for status in ["confirmed", "needs_review"] {
        record = review.decide(&record, json!({"action": "undo"})).await.1;
        assert_eq!(record["status"], status);
    }
}

#[tokio::test]
async fn the_queue_starts_with_the_most_doubtful_and_a_sample_measures_the_rest() {
    let fixture = fixture().await;
    for number in 0..40 {
        fixture.write(
            &format!("in/more/{number}.txt"),
            invoice(&format!("N{number}"), "10.30"),
        );
    }
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);

    // The smudged total is not in its document, and breaks the rule too.
    let held = review.queue("needs_review").await;
    assert_eq!(
        [&held["entries"][0]["name"], &held["entries"][1]["name"]],
        ["in/c.txt", "in/b.txt"]
    );

    review.post("sample", json!(4)).await;
    review.post("sample", json!(6)).await;
    let entries = review.queue("sample").await["entries"].take();
    for (index, entry) in entries.as_array().unwrap().iter().take(4).enumerate() {
        let record = review.get(&format!("records/{}", entry["id"])).await;
        let mut draft = record["draft"].clone();
        draft["note"] = json!((index == 0).then_some("Overdue"));
        review
            .decide(&record, json!({"action": "confirm", "draft": draft}))
            .await;
    }

    let sample = review.queue("sample").await["progress"]["sample"].take();
    assert_eq!(
        [&sample["drawn"], &sample["checked"], &sample["wrong"]],
        [10, 4, 1]
    );
    assert!((sample["interval"][1].as_f64().unwrap() - 0.699).abs() < 0.001);
}

#[tokio::test]
async fn a_typed_point_is_read_by_the_locale_and_a_stored_one_stays() {
    let fixture = fixture().await;
    fixture.run(&format!("{EXTRACT} --locale de-DE")).await;
    let review = Review::start(&fixture);
    let mut record = review.record("b.txt").await;

    for (typed, total) in [
        (Some("1.234"), json!(1234)),
        (Some("1,234"), json!(1.234)),
        (None, json!(1.234)),
    ] {
        let mut draft = record["draft"].clone();
        if let Some(typed) = typed {
            draft["total"] = json!(typed);
        }
        record = review
            .decide(
                &record,
                json!({"action": "confirm", "draft": draft, "despite_rules": true}),
            )
            .await
            .1;

        assert_eq!(rows(&fixture).await[1]["value"]["total"], total);
    }
}
