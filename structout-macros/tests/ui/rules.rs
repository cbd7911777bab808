use structout_runtime::{Violation, llm_output};

#[llm_output(rule = returns_bool)] // mistake
struct Ticket {
    #[llm(rule = takes_a_number)] // mistake
    title: String,
    #[llm(rule = takes_ownership)] // mistake
    body: String,
    #[llm(rule = does_not_exist)] // mistake
    priority: u8,
}

fn returns_bool(_: &Ticket) -> bool {
    true
}

fn takes_a_number(_: &u8) -> Result<(), Violation> {
    Ok(())
}

fn takes_ownership(_: String) -> Result<(), Violation> {
    Ok(())
}

fn main() {}
