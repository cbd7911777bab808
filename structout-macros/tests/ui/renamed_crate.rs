// The usual names lead nowhere here, so any use of them in generated code would be a second error.
extern crate core as serde;
extern crate core as structout_runtime;
extern crate structout_runtime as renamed;

#[renamed::llm_output(crate = renamed)]
struct Ticket {
    #[llm(pattern = "^A")]
    title: String,
    #[llm(range(max = 300))] // mistake
    priority: u8,
}

fn main() {}
