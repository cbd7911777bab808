//! Small types with the schema features that providers reject most often, each with an input and
//! its expected value.
//!
//! The sample types have no doc comments, because those would be sent to the model as descriptions.

use std::collections::BTreeMap;

use structout_runtime::{LlmOutput, llm_output};

/// A type that the probe extracts, with an input and the value that the input states.
pub trait Sample: LlmOutput + PartialEq + Send {
    const INPUT: &str;

    fn expected() -> Self;
}

#[llm_output]
#[derive(PartialEq)]
pub struct City {
    name: String,
}

impl Sample for City {
    const INPUT: &str = "I live in Lisbon.";

    fn expected() -> Self {
        Self {
            name: "Lisbon".into(),
        }
    }
}

#[llm_output]
#[derive(PartialEq)]
pub struct Integers {
    serial: u64,
    change: i64,
    #[llm(range(min = 1, max = 5))]
    stars: u8,
}

impl Sample for Integers {
    const INPUT: &str = "The serial is 4711, the change is -4, and it got 3 stars.";

    fn expected() -> Self {
        Self {
            serial: 4711,
            change: -4,
            stars: 3,
        }
    }
}

#[llm_output]
#[derive(PartialEq)]
pub struct Options {
    colour: Option<Colour>,
    weight: Option<f64>,
}

#[llm_output]
#[derive(PartialEq)]
#[serde(rename_all = "snake_case")]
enum Colour {
    Red,
    Green,
}

impl Sample for Options {
    const INPUT: &str = "The colour is green. The weight is not known.";

    fn expected() -> Self {
        Self {
            colour: Some(Colour::Green),
            weight: None,
        }
    }
}

#[llm_output]
#[derive(PartialEq)]
pub struct Constraints {
    #[llm(length(min = 2, max = 1000), each(pattern = "^[A-Z]-[0-9]{2}$"))]
    orders: Vec<String>,
    #[llm(email, length(max = 40))]
    email: String,
}

impl Sample for Constraints {
    const INPUT: &str = "Send the orders A-10 and B-22 to shop@example.com.";

    fn expected() -> Self {
        Self {
            orders: vec!["A-10".into(), "B-22".into()],
            email: "shop@example.com".into(),
        }
    }
}

#[llm_output]
#[derive(PartialEq)]
pub struct Collections {
    votes: BTreeMap<String, u32>,
    point: (u8, u8),
}

impl Sample for Collections {
    const INPUT: &str = "The votes: yes 3, no 1. The point is (4, 7).";

    fn expected() -> Self {
        Self {
            votes: [("yes".into(), 3), ("no".into(), 1)].into(),
            point: (4, 7),
        }
    }
}

#[llm_output]
#[derive(PartialEq)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Union {
    Refund { cents: u32 },
    Replace { item: String },
}

impl Sample for Union {
    const INPUT: &str = "Refund 250 cents.";

    fn expected() -> Self {
        Self::Refund { cents: 250 }
    }
}

#[llm_output]
#[derive(PartialEq)]
pub struct Folder {
    name: String,
    folders: Vec<Folder>,
}

impl Sample for Folder {
    const INPUT: &str = "The folder home has one folder in it, docs, which is empty.";

    fn expected() -> Self {
        Self {
            name: "home".into(),
            folders: vec![Self {
                name: "docs".into(),
                folders: Vec::new(),
            }],
        }
    }
}

/// Tells in which city a parcel is.
#[llm_output(name = "find_parcel")]
pub struct FindParcel {
    id: u64,
}
