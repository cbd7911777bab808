//! The types, tools and calls that the stored files were written with.
//!
//! The types have the parts that dialects and our own wording differ on: 64-bit integers, item
//! counts, dates, decimals and described options. The types' doc comments are sent to the model, so
//! changing one breaks the stored files.

use structout_runtime::{Caller, Client, Extract, Tool, llm_output};

/// What became of an order.
#[llm_output]
#[derive(Debug, PartialEq)]
pub struct Resolution {
    /// The order's number.
    pub order: u64,
    pub remedy: Remedy,
    /// When it is due, if the message says.
    pub due: Option<chrono::NaiveDate>,
    #[llm(length(max = 3), each(pattern = "^[a-z]+$"))]
    pub tags: Vec<String>,
    #[llm(range(min = 1, max = 5))]
    pub priority: u8,
}

#[llm_output]
#[derive(Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Money back.
    Refund,
    /// Another one is sent.
    Replace,
}

/// A valid reply for a [`Resolution`].
pub const RESOLVED: &str =
    r#"{"order":7,"remedy":"refund","due":"2026-03-03","tags":["roof"],"priority":2}"#;

/// Returns the value that [`RESOLVED`] decodes to.
pub fn resolved() -> Resolution {
    let due = chrono::NaiveDate::from_ymd_opt(2026, 3, 3);
    Resolution {
        order: 7,
        remedy: Remedy::Refund,
        due,
        tags: vec!["roof".into()],
        priority: 2,
    }
}

/// Pays money back.
#[llm_output(name = "pay")]
pub struct Pay {
    order: u64,
    amount: rust_decimal::Decimal,
}

/// Returns a write whose result is its idempotency key, and which needs approval above 100.
pub fn pay() -> Tool<Pay> {
    Tool::write(|_: Pay, call| async move { Ok(call.idempotency_key().to_owned()) })
        .needs_approval(|pay| pay.amount > 100.into())
}

/// Returns the call that asks for a [`Resolution`].
pub fn resolve(client: &Client) -> Extract<Resolution> {
    client
        .extract("The roof leaks over order 7.")
        .caller(Caller::new("u7").scope("shop"))
}

/// Where a parcel is.
#[llm_output]
#[derive(Debug)]
pub struct Tracking {
    #[llm(quoted)]
    pub status: String,
}

/// Looks a parcel up.
#[llm_output(name = "find_parcel")]
pub struct FindParcel {
    number: u32,
}

/// Returns the call that asks where parcel 7 is.
pub fn track(client: &Client) -> Extract<Tracking> {
    client
        .extract("Is parcel 7 lost?")
        .instructions("Be brief.")
        .caller(Caller::new("u7").scope("shop"))
}

/// Returns [`track`] with a tool that knows parcel 7, and fails through `?` for any other.
pub fn track_with_lookup(client: &Client) -> Extract<Tracking> {
    let find_parcel = Tool::read_only(async |parcel: FindParcel, _| match parcel.number {
        7 => Ok("It has shipped."),
        _ => Err(std::io::Error::other("the depot is closed"))?,
    });
    track(client).tool(find_parcel.cacheable())
}
