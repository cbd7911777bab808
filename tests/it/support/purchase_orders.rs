//! Made-up purchase orders in a few layouts, with their labels, for the ranker to learn from.

use serde_json::{Value, json};

const BUYERS: [&str; 7] = [
    "Harbour Foods",
    "North Mill & Co",
    "Lantern Books",
    "Oak Street Dental",
    "Bluewater",
    "Kite Cycles Ltd",
    "Marsh Garden Supply",
];
const TERMS: &str =
    "Goods stay the property of the seller until they have been paid for in full.\n";

/// Returns the labels of an order.
pub fn labels(index: usize) -> Value {
    json!({
        "number": format!("PO-{}", 4000 + index * 7),
        "buyer": BUYERS[index % BUYERS.len()],
        "date": format!("2026-{:02}-{}", 1 + index % 12, 13 + index % 15),
        "total": 120.5 + (index * 12) as f64,
    })
}

/// Returns the text of an order, in one of two layouts. It has other numbers, names and dates than
/// its labels, and is long enough for an excerpt.
pub fn text(index: usize) -> String {
    let labels = labels(index);
    let [number, buyer, date] =
        ["number", "buyer", "date"].map(|name| labels[name].as_str().unwrap());
    let total = labels["total"].as_f64().unwrap();
    let carrier = BUYERS[(index + 3) % BUYERS.len()];

    let head = if index.is_multiple_of(2) {
        format!(
            "Order no.\t{number}\nQuote no.\tQ-{index}\nBuyer\t{buyer}\nCarrier\t{carrier}\nOrdered\t{date}\nDue\t2027-01-31"
        )
    } else {
        format!(
            "Shipper\tCustomer\n{carrier}\t{buyer}\nPrinted\tPlaced\tOur order\n2027-01-31\t{date}\t{number}"
        )
    };
    let (net, terms) = (total - 20.0, TERMS.repeat(7));
    format!("{head}\n{terms}Net\t{net:.2}\nTax\t20.00\nTotal\t{total:.2}\n{terms}Thank you.")
}
