//! Tests that the examples' ticket extraction keeps its rules, whatever the model says.

#[path = "../../../examples/common/ticket.rs"]
mod ticket;

use serde_json::json;
use structout_runtime::ErrorKind;
use structout_runtime::testing::Scripted;

#[tokio::test]
async fn a_billing_message_with_no_order_number_is_never_accepted() {
    let reply = |order_id| {
        json!({
            "order_id": order_id,
            "summary": "Charged twice",
            "category": "billing",
            "urgency": "high",
        })
    };
    // The model copies an id from a few-shot example, then takes the amount for one, then gives up.
    let model = Scripted::texts([Some("K-5531"), Some("59"), None].map(|id| reply(id).to_string()));

    let error = ticket::extract(&model.client(), "You charged me 59 euros twice.")
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.report().attempts.len()),
        (ErrorKind::NeedsReview, 3)
    );
    assert_eq!(error.rejected::<ticket::Ticket>().unwrap().order_id, None);
}
