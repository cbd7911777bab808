//! Tests that an item of a context document counts once, although every chunk is shown it.

use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, llm_output};

use super::{Row, input, lister, row_lister};

#[tokio::test]
async fn equal_items_of_a_context_document_count_as_often_as_it_has_them() {
    let model = row_lister(r"paid (\w+) ([\d.]+)");
    let call = model
        .client()
        .extract::<Vec<Row>>("paid Jam 1.00\npaid Oil 3.00\n")
        .context("earlier", "paid Tea 2.50\npaid Tea 2.50");

    let rows = call.chunked(Chunks::chars(14)).await.unwrap();

    let items: Vec<_> = rows.iter().map(|row| &row.item).collect();
    assert_eq!(items, ["Tea", "Tea", "Jam", "Oil"]);
}

#[tokio::test]
async fn a_reworded_item_of_the_context_counts_once_although_the_input_has_its_name() {
    #[llm_output]
    struct NotedRow {
        #[llm(quoted)]
        item: String,
        #[llm(quoted)]
        amount: u32,
        note: String,
    }

    let model = lister(r"paid (\w+) (\d+)", |found, text| {
        let amount: u32 = found[2].parse().unwrap();
        json!({"item": &found[1], "amount": amount, "note": format!("Wording {}", text.len())})
    });

    for input in ["paid Jam 1\npaid Tea 3\n", " ".repeat(50).as_str()] {
        let call = model.client().extract::<Vec<NotedRow>>(input);
        let call = call.context("earlier", "paid Tea 77");

        let rows = call.chunked(Chunks::chars(10)).await.unwrap();

        let expected = 1 + input.matches("paid").count();
        assert_eq!((rows[0].amount, rows.len()), (77, expected));
    }
}

#[tokio::test]
async fn an_item_of_the_context_that_is_not_quoted_counts_once() {
    let model = lister(r"paid (\d+)", |found, _| {
        json!(found[1].parse::<u32>().unwrap())
    });

    for overlap in [0, 600] {
        let call = model
            .client()
            .extract::<Vec<u32>>("paid 1\npaid 77\npaid 3\n");
        let call = call.context("earlier", "paid 77");

        let amounts = call.chunked(Chunks::chars(8).overlap(overlap)).await;

        assert_eq!(amounts.unwrap(), [77, 1, 77, 3]);
    }
}

#[tokio::test]
async fn an_item_that_the_context_and_every_chunk_have_counts_as_often_as_it_is_written() {
    let model = row_lister(r"paid (\w+) ([\d.]+)");
    let call = model
        .client()
        .extract::<Vec<Row>>("paid Tea 2.50\n".repeat(100));
    let call = call.context("earlier", "paid Tea 2.50");

    let rows = call.chunked(Chunks::chars(300)).await.unwrap();

    assert_eq!(rows.len(), 101);
}

#[tokio::test]
async fn a_model_that_lists_the_context_with_only_some_chunks_is_held() {
    let model = Scripted::from_fn(|request| {
        let items = match input(request) {
            text if text.contains("first") => json!([77, 1]),
            text if text.contains("second") => json!([2]),
            text if text.contains("third") => json!([77, 3]),
            _ => json!([77]),
        };
        Ok(Reply::text(json!({ "items": items }).to_string()))
    });
    let call = model
        .client()
        .extract::<Vec<u32>>("first 1\nsecond 2\nthird 3\n");
    let call = call.context("earlier", "paid 77");

    let error = call.chunked(Chunks::chars(9).overlap(0)).await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert!(error.to_string().contains("context document"), "{error}");
}

#[tokio::test]
async fn an_item_of_the_context_does_not_make_a_row_of_a_heading() {
    let model = lister(r"Tea,(\d+)", |found, _| json!(&found[1]));
    let text = format!("Item,2024\n{}", "Tea,5\n".repeat(60));
    let call = model.client().extract::<Vec<String>>(text);
    let call = call.context("earlier", "Tea,7");

    let cells = call.chunked(Chunks::chars(100).overlap(0)).await.unwrap();

    assert_eq!(cells.len(), 61);
    assert!(input(model.requests().last().unwrap()).contains("Item,2024"));
}

#[tokio::test]
async fn items_that_quote_only_the_context_or_a_heading_all_count() {
    #[llm_output]
    struct Sales {
        #[llm(quoted)]
        month: String,
        units: u32,
    }

    let model = lister(
        r"Tea,(\d+)",
        |found, _| json!({"month": "January", "units": found[1].parse::<u32>().unwrap()}),
    );
    let rows: String = (100..300).map(|units| format!("Tea,{units}\n")).collect();

    for (heading, context) in [("Item,January\n", "None."), ("", "All are for January.")] {
        let call = model
            .client()
            .extract::<Vec<Sales>>(heading.to_owned() + &rows);

        let sales = call
            .context("note", context)
            .chunked(Chunks::chars(300))
            .await;

        assert!(sales.unwrap().iter().map(|sales| sales.units).eq(100..300));
    }
}

#[tokio::test]
async fn a_first_row_that_looks_like_a_heading_counts_once() {
    let model = lister(r"(\w+),\w+", |found, _| json!(&found[1]));
    let text = format!("Coffee,unknown\n{}", "Tea,5\n".repeat(200));

    let call = model.client().extract::<Vec<String>>(text);

    assert_eq!(call.chunked(Chunks::chars(300)).await.unwrap().len(), 201);
}
