use structout_runtime::{LlmOutput, llm_output};

#[llm_output(nmae = "ticket")] // mistake
struct Unknown {
    #[llm(lenght(max = 3))] // mistake
    misspelt: String,
    #[llm(max_length = 3)] // mistake
    from_another_library: String,
    #[llm(range(minimun = 1))] // mistake
    inner: u8,
    #[llm(zzz)] // mistake
    nothing_near: u8,
}

#[llm_output]
struct Malformed {
    #[llm(range(min = 5, max = 1))] // mistake
    backwards: u8,
    #[llm(length(min = 5, max = 1))] // mistake
    backwards_length: String,
    #[llm(range(max = "5"))] // mistake
    quoted_bound: u8,
    #[llm(pattern = "[a-z")] // mistake
    bad_regex: String,
    #[llm(one_of())] // mistake
    no_options: String,
    #[llm(one_of("low", "high", "low"))] // mistake
    repeated_option: String,
    #[llm(url(hosts("https://example.com")))] // mistake
    not_a_host: String,
}

#[llm_output(name = "find order")] // mistake
struct BadToolName {
    id: u32,
}

#[llm_output(trim)] // mistake
struct Misplaced(String);

#[llm_output]
struct BadExample {
    #[llm(example = !true)] // mistake
    urgent: bool,
}

// A type with a mistake still has its impl, so these add no errors.
fn main() {
    let _ = (Unknown::schema(), Malformed::schema(), BadToolName::tool(), Misplaced::schema());
}
