//! One ticket with the same checks, written three times: once for each stack, which is a library or
//! a set of libraries under test.

pub mod hand_made;
pub mod rstructor;
pub mod structout;

use serde_json::{Value, json};

/// The number of tries that every stack gets after the first. It is rstructor's default.
pub const RETRIES: u32 = 3;
pub const MODEL: &str = "bench";
pub const API_KEY: &str = "not-a-key";
pub const QUESTION: &str = "The grinder from order A-102 arrived cracked, and I was charged twice.";

/// A valid reply of 375 bytes.
pub const REPLY: &str = concat!(
    r#"{"order_id":"A-102","#,
    r#""summary":"The grinder arrived with a cracked hopper, "#,
    r#"and the card was charged twice for the one order.","#,
    r#""category":"billing","priority":4,"confidence":0.9,"needs_reply":true,"#,
    r#""tags":["refund","damaged","duplicate-charge"],"#,
    r#""items":[{"sku":"GRINDER-30-BLACK","quantity":1,"price_cents":8900},"#,
    r#"{"sku":"FILTER-PAPER-100-PACK","quantity":12,"price_cents":450}]}"#,
);

/// Returns, for each check, a reply that breaks it alone.
pub fn broken_replies() -> serde_json::Result<Vec<String>> {
    let valid: Value = serde_json::from_str(REPLY)?;
    let breaches = [
        ("/summary", json!("")),
        ("/summary", json!("x".repeat(121))),
        ("/category", json!("sales")),
        ("/priority", json!(0)),
        ("/priority", json!(6)),
        ("/confidence", json!(1.5)),
        ("/tags", json!(["a", "b", "c", "d", "e", "f"])),
        ("/items/0/sku", json!("")),
        ("/items/1/quantity", json!(100)),
    ];

    let broken = |(pointer, value): (&str, Value)| {
        let mut reply = valid.clone();
        *reply
            .pointer_mut(pointer)
            .expect("the reply has this field") = value;
        reply.to_string()
    };
    Ok(breaches.into_iter().map(broken).collect())
}
