use structout_runtime::{LlmOutput, llm_output};

struct Address {
    city: String,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Line {
    cents: u32,
}

#[llm_output]
struct Customer {
    address: Address, // mistake
}

#[llm_output]
struct Order {
    customer: Customer,
    #[llm(length(min = 1))]
    lines: Vec<Line>, // mistake
}

#[llm_output]
enum Delivery {
    Collected,
    Sent { to: Option<Address> }, // mistake
}

#[llm_output(partial)] // mistake
struct NoFields(u8, u8);

fn main() {
    let _ = (Order::schema(), Delivery::schema(), Customer::parse("{}"));
}
