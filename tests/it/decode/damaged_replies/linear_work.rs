//! The work of decoding is linear in the size of the reply. Work is counted and not timed: each
//! `Name` that is deserialized is one step.

use std::cell::Cell;

use fastrand::Rng;
use structout_runtime::{LlmOutput, llm_output};

use super::{SEED, damage};

thread_local! {
    /// How many more `Name`s may be deserialized before the test fails.
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
}

// Deserializing a `Name` uses up one step.
#[llm_output]
#[derive(Clone)]
#[serde(from = "String", into = "String")]
struct Name(String);

impl From<String> for Name {
    fn from(text: String) -> Self {
        STEPS_LEFT.set(
            STEPS_LEFT
                .get()
                .checked_sub(1)
                .expect("reading took more steps than the reply has bytes"),
        );
        Self(text)
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}

// The next four enums are named for what tells their variants apart. `ByField` has a different last
// field in each.
#[llm_output]
#[serde(untagged)]
enum ByField {
    Section {
        name: Name,
        children: Vec<ByField>,
        title: String,
    },
    Item {
        name: Name,
        children: Vec<ByField>,
        number: u8,
    },
}

// The last field of `ByType` has a different type in each variant.
#[llm_output]
#[serde(untagged)]
enum ByType {
    Section {
        name: Name,
        children: Vec<ByType>,
        number: bool,
    },
    Item {
        name: Name,
        children: Vec<ByType>,
        number: u8,
    },
}

// In `ByText`, a repair could turn the second variant's number into the first variant's string.
#[llm_output]
#[serde(untagged)]
enum ByText {
    Section {
        name: Name,
        children: Vec<ByText>,
        number: String,
    },
    Item {
        name: Name,
        children: Vec<ByText>,
        number: u8,
    },
}

#[llm_output]
#[serde(tag = "kind")]
enum ByTag {
    Section {
        name: Name,
        children: Vec<ByTag>,
    },
    Item {
        name: Name,
        children: Vec<ByTag>,
        number: u8,
    },
}

#[llm_output]
struct Plain {
    name: Name,
    children: Vec<Plain>,
    number: u8,
}

/// Returns a reply that is `depth` levels deep. Each object starts with the text `tag`.
fn nested_reply(tag: &str, depth: usize, rng: &mut Rng) -> String {
    // The first child carries on the nesting, and up to two more are leaves.
    let depths = depth
        .checked_sub(1)
        .into_iter()
        .flat_map(|below| [below, 0, 0])
        .take(rng.usize(1..=3));
    let children: Vec<_> = depths.map(|depth| nested_reply(tag, depth, rng)).collect();
    format!(
        r#"{{{tag}"name":"n","children":[{}],"number":1}}"#,
        children.join(",")
    )
}

/// Asserts that decoding `T` takes at most one step for each byte, for intact and damaged replies.
fn assert_linear<T: LlmOutput>(tag: &str) {
    let mut rng = Rng::with_seed(SEED);
    let parse_within_budget = |reply: &str| {
        STEPS_LEFT.set(reply.len());
        T::parse(reply).is_ok()
    };

    for depth in [2, 10, 22, 50] {
        let reply = nested_reply(tag, depth, &mut rng);
        assert!(parse_within_budget(&reply), "{reply}");

        let faulty_numbers = [
            reply.replacen(":1", r#":"1""#, 1),
            reply.replacen(":1", ":[]", 1),
            reply.replace(":1", ":1,"),
        ];

        for damaged in damage::all(&reply, &reply, 2, &mut rng)
            .iter()
            .chain(&faulty_numbers)
        {
            parse_within_budget(damaged);
        }
    }
}

#[test]
fn recursive_and_untagged_types_take_steps_linear_in_the_reply() {
    assert_linear::<Plain>("");
    assert_linear::<ByTag>(r#""kind":"Item","#);
    assert_linear::<ByField>("");
    assert_linear::<ByType>("");
}

#[test]
fn a_variant_that_needs_no_repair_is_tried_first() {
    let reply = nested_reply("", 50, &mut Rng::with_seed(SEED));
    STEPS_LEFT.set(reply.len());
    assert!(ByText::parse(&reply).is_ok());
}
