use structout_runtime::llm_output;

type Percent = u8;
const FEWEST: usize = 5;
const MOST: usize = 1;

#[llm_output]
struct WrongType {
    #[llm(range(min = 1, max = 5))] // mistake
    title: String,
    #[llm(length(min = 1, max = 3))] // mistake
    count: u8,
    #[llm(email)] // mistake
    addresses: Vec<String>,
    #[llm(each(email))] // mistake
    address: String,
    #[llm(each(trim))] // mistake
    counts: Vec<u8>,
    #[llm(unique)] // mistake
    name: Option<String>,
}

#[llm_output]
struct WrongBound {
    #[llm(range(max = 300))] // mistake
    behind_an_alias: Percent,
    #[llm(range(min = -1))] // mistake
    unsigned: u32,
    #[llm(range(max = 0.5))] // mistake
    whole: i32,
    #[llm(length(min = FEWEST, max = MOST))] // mistake
    constants: String,
}

#[llm_output]
struct Unsupported {
    wait: std::net::SocketAddrV4, // mistake
}

fn main() {}
