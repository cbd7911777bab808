use structout_runtime::llm_output;

#[derive(serde::Deserialize)]
#[llm_output] // mistake
struct Ticket {
    title: String,
}

fn main() {}
