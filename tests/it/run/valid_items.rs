//! Tests `valid_items`, which gives the valid items of a list that has invalid ones.

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, Violation};

use super::partial_reask::{Line, Order, line, order_with};

#[tokio::test]
async fn a_lists_valid_items_come_with_the_violations_of_the_others() {
    let reply = order_with(&[
        ("/lines/0", json!(7)),
        ("/lines/5/count", json!(0)),
        ("/lines/9/sku", json!("gone")),
    ]);

    let error = Scripted::texts([&reply])
        .client()
        .extract::<Order>("An order.")
        .reasks(0)
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Invalid);

    let parsed = Order::parser()
        .valid_items::<Line>(&reply, "lines")
        .unwrap();

    assert_eq!(error.valid_items::<Line>("lines").as_ref(), Some(&parsed));

    let valid: Vec<_> = (0..200)
        .filter(|index| ![0, 5, 9].contains(index))
        .map(|index| (index, line(index)))
        .collect();

    assert_eq!(parsed.items, valid);

    let paths: Vec<_> = parsed.violations.iter().map(Violation::path).collect();
    assert_eq!(paths, ["lines[0]", "lines[5].count", "lines[9].sku"]);

    assert!(error.valid_items::<Line>("customer").is_none());
}

#[tokio::test]
async fn valid_items_reads_a_root_list_unless_it_is_cut_off() {
    assert_eq!(
        Vec::<u8>::parser()
            .valid_items::<u8>("[1, 300, 3]", "")
            .unwrap()
            .items,
        [(0, 1), (2, 3)]
    );
    assert!(
        Vec::<u8>::parser()
            .valid_items::<u8>("[1, 2, 3", "")
            .is_err(),
        "the last item may be cut"
    );
}
