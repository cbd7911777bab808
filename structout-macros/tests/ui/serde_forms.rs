use serde::{Deserialize, Deserializer};
use structout_runtime::llm_output;

#[llm_output]
#[serde(untagged)]
enum Shadowed {
    Short { id: u32 },
    Long { id: u32, name: String }, // mistake
}

#[llm_output]
#[serde(tag = "kind")]
enum TaggedScalar {
    Count(u8), // mistake
}

#[llm_output]
struct Fields {
    #[serde(deserialize_with = "read_count")] // mistake
    unknown_wire: u8,
    #[serde(skip)]
    #[llm(range(max = 5))] // mistake
    skipped: u8,
    #[serde(flatten)]
    list: Vec<u8>, // mistake
}

fn read_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
    u8::deserialize(deserializer)
}

fn main() {}
