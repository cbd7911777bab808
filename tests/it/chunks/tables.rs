//! Tests that a chunk which starts within a table is shown its headings.

use serde_json::json;
use structout_runtime::Chunks;
use structout_runtime::testing::Scripted;

use super::input;
use structout_runtime::model::Reply;

/// Returns what the request for the last chunk of `text` has before that chunk. The model lists an
/// item for each line that has the word `row`.
async fn context_of_last_chunk(text: &str) -> String {
    let model = Scripted::from_fn(|request| {
        let items = vec![1; input(request).matches("row").count()];
        Ok(Reply::text(json!({ "items": items }).to_string()))
    });
    let call = model.client().extract::<Vec<u8>>(text);

    let items = call.chunked(Chunks::chars(300).overlap(0)).await.unwrap();

    assert_eq!(items.len(), text.matches("row").count(), "{text}");
    let requests = model.requests();
    let lines = input(requests.last().unwrap()).lines().skip(1);
    match input(requests.last().unwrap()).starts_with('<') {
        true => lines.take_while(|line| !line.starts_with('<')).collect(),
        false => String::new(),
    }
}

#[tokio::test]
async fn the_last_chunk_sees_the_headings_of_its_table() {
    // Each case has the text before 30 rows, a row, and the headings that are to be shown.
    let cases = [
        ("Sales\nItem,Net,Tax\n", "row,1,2\n", "Item,Net,Tax"),
        ("Item;Net;Tax\r\n", "row;1,5;2\r\n", "Item;Net;Tax"),
        ("Item,Net,Tax\n", "\"row, big\",1,2\n", "Item,Net,Tax"),
        ("Item\tNet\tTax\n", "row\t\t2\n\n", "Item\tNet\tTax"),
        ("|Item|Q1|\n|--|--|\n", "|row|1|\n", "|Item|Q1||--|--|"),
        ("Item    Net   Tax\n", "row     1\n", "Item    Net   Tax"),
        ("Item,2023,2024\n", "row,1,2\n", "Item,2023,2024"),
        ("Name,City\n", "row,Oslo\n", "Name,City"),
        ("Old,Net\nx,1\ny,2\n\nNew,Tax\n", "row,1\n", "New,Tax"),
        ("A,B,C\nx,1,2\ny,1,2\nA,C,B\n", "row,1,2\n", "A,C,B"),
        ("A,B,C\nx,1,2\ny,1,2\n\nPage 2\n\n", "row,1,2\n", "A,B,C"),
        ("A,B,C\nx,1,2\ny,1,2\n12\" pipe,1,2\n", "row,1,2\n", "A,B,C"),
        (
            "May, June, July\nA,B,C\n",
            "row,1,2\n",
            "May, June, JulyA,B,C",
        ),
        ("May, June, 2026\nA,B,C\n", "row,1,2\n", "A,B,C"),
        // A line among the rows may be a further table's heading, unless it is an item.
        ("A,B\nx,1\ny,2\nNew,Tax\n", "row,1\n", "A,BNew,Tax"),
        ("A,B\nx,1\ny,2\nrow,none\n", "row,1\n", "A,B"),
        (
            "A,B\nx,1\nNew,Tax\ny,2\nrow,none\n",
            "row,1\n",
            "A,BNew,Tax",
        ),
        ("A,2023\nx,1\ny,2\n\nA,2024\n", "row,1\n", "A,2023A,2024"),
        ("A,B\nx,a\ny,b\nSouth\nB,A\n", "row,c\n", "A,BB,A"),
        // A first line that is an item is no heading, and prose has none.
        ("", "row,1,2\n", ""),
        ("Dear Ada, hello.\n", "One row.\n", ""),
    ];

    for (before, row, headings) in cases {
        let row = row.replace("row", "row of the table");
        let text = before.to_owned() + &row.repeat(30);

        assert_eq!(context_of_last_chunk(&text).await, headings, "{text}");
    }
}
