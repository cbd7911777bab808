//! Items that an answer lists more often than the source has them.

use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, LlmOutput, llm_output};

#[llm_output]
#[derive(Debug)]
struct Line {
    #[llm(quoted)]
    name: Option<String>,
    #[llm(quoted)]
    amount: Option<u32>,
    #[llm(quoted)]
    heading: Option<String>,
}

#[llm_output]
#[derive(Debug)]
struct Order {
    lines: Vec<Line>,
}

fn line(name: &str, amount: u32, heading: &str) -> Value {
    let text = |text: &str| json!((!text.is_empty()).then_some(text));
    json!({"name": text(name), "amount": amount, "heading": text(heading)})
}

fn order(lines: &[&Value]) -> String {
    json!({ "lines": lines }).to_string()
}

/// Returns the paths of the violations that these lines have.
fn refused(source: &str, lines: &[&Value]) -> Vec<String> {
    let result = Order::parser().source(source).parse(&order(lines));
    let violations = result.err().map_or(Vec::new(), |all| all.to_vec());
    violations.iter().map(|one| one.path().to_owned()).collect()
}

#[test]
fn a_copy_with_no_place_of_its_own_is_a_violation() {
    let chair = &line("Office Chair", 120, "EUR");
    let desk = &line("Desk", 120, "EUR");

    for source in [
        "Office Chair 120 EUR",
        "Office Chair 120 120 EUR\nTotal 120 EUR",
        "2. Office Chair 120 EUR",
        "Item: Office Chair\nPrice: 120 EUR",
    ] {
        assert_eq!(refused(source, &[chair, chair]), ["lines[1]"], "{source}");
    }

    let source = "In EUR\nOffice Chair 120\nDesk 120\nOffice Chair 120";
    assert_eq!(refused(source, &[chair, desk, chair, chair]), ["lines[3]"]);

    // This name is also the code of a currency.
    let pen = &line("PEN", 2, "");
    assert_eq!(refused("PEN 2", &[pen, pen]), ["lines[1]"]);

    // The 2 is each item's own quantity, and so does not count the items.
    let pair = &line("Office Chair", 2, "");
    assert_eq!(refused("Office Chair 2", &[pair, pair]), ["lines[1]"]);
}

#[test]
fn items_may_share_what_the_source_states_once_for_all_of_them() {
    let tea = &line("Tea", 3, "Acme Corporation");
    let jam = &line("Jam", 3, "Acme Corporation");
    let fee = &line("", 100, "Acme Corporation");
    let payment = &line("", 100, "EUR");
    let chair = &line("Office Chair", 120, "");

    for (source, lines) in [
        ("Acme Corporation: Tea 3, Tea 3", [tea, tea]),
        ("Acme Corporation: Tea and Jam, 3 of each", [tea, jam]),
        ("Acme Corporation\n100\n100", [fee, fee]),
        ("Two payments of 100 EUR", [payment, payment]),
        ("2 x Office Chair at 120", [chair, chair]),
        ("At 120, Office Chair x 2.", [chair, chair]),
    ] {
        assert_eq!(refused(source, &lines), [""; 0], "{source}");
    }
}

#[tokio::test]
async fn the_model_is_asked_once_about_a_copy_and_a_person_decides_if_it_stays() {
    let chair = &line("Office Chair", 120, "");
    let source = "Office Chair 120";

    let model = Scripted::texts([order(&[chair, chair]), order(&[chair])]);
    let corrected = model.client().extract::<Order>(source).await.unwrap();
    assert_eq!(corrected.lines.len(), 1);
    assert!(format!("{:?}", model.requests()[1].messages).contains("lines[1]: repeats item 0"));

    for is_chunked in [false, true] {
        let model = Scripted::texts(vec![order(&[chair, chair]); 3]);
        let mut call = model.client().extract::<Order>(source);
        if is_chunked {
            call = call.chunked(Chunks::chars(1000));
        }

        let error = call.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NeedsReview, "{error}");
        assert_eq!(model.requests().len(), 2);
    }
}

#[test]
fn a_short_name_in_capitals_is_no_currency() {
    let tea = &line("TEA", 2, "");
    assert_eq!(refused("TEA 2", &[tea, tea]), ["lines[1]"]);
    assert_eq!(refused("TEA 2\nTEA 2", &[tea, tea]), [""; 0]);
}

#[test]
fn a_name_within_another_items_name_is_no_place_for_a_copy() {
    let coffee = &line("Coffee", 3, "");
    let iced = &line("Iced Coffee", 4, "");
    let lines = [coffee, coffee, iced];

    assert_eq!(refused("Coffee 3\nIced Coffee 4", &lines), ["lines[1]"]);
    assert_eq!(
        refused("Coffee 3\nIced Coffee 4\nCoffee 3", &lines),
        [""; 0]
    );
}

#[test]
fn a_count_under_the_name_allows_that_many_copies() {
    let coffee = &line("Coffee", 3, "");

    for source in ["Coffee\n  2 @ 3", "Coffee 3\n2 x $3"] {
        assert_eq!(refused(source, &[coffee, coffee]), [""; 0], "{source}");
    }
    for source in [
        "Coffee 3\n2 x Tea 3",
        "Coffee 3\n2 @ 5",
        "Coffee 3\nTea\n2 @ 3",
    ] {
        assert_eq!(refused(source, &[coffee, coffee]), ["lines[1]"], "{source}");
    }
}
