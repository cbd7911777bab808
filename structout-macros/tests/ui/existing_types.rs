use serde::{Deserialize, Serialize};
use structout_runtime::{LlmOutput, llm_output};

#[derive(Serialize, Deserialize)]
struct RowId(u64);

#[llm_output]
struct Row {
    #[llm(skip)]
    id: RowId, // mistake
    #[llm(skip, trim)] // mistake
    note: String,
}

#[llm_output]
struct Pair(#[llm(skip)] u8, u8); // mistake

#[derive(Deserialize, LlmOutput)]
#[llm(wire = String)] // mistake
enum Level {
    Low,
    High,
}

#[derive(Deserialize, schemars::JsonSchema, LlmOutput)]
struct Score {
    #[schemars(extend("minimum" = 1))] // mistake
    points: u8,
    #[schemars(extend("minimum" = 1))]
    #[llm(range(min = 1))]
    said_again: u8,
}

fn main() {}
