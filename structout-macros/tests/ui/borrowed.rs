use structout_runtime::llm_output;

#[llm_output]
struct Borrowing<'a> {
    title: &'a str,           // mistake
    tags: Option<&'a [u8]>, // mistake
}

#[llm_output]
struct Constant {
    #[llm(length(max = 9))]
    title: &'static str, // mistake
}

fn main() {}
