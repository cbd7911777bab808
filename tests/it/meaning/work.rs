//! The work of reading stays in proportion to a reply. It is counted, and not timed: each name that is read is a step.

use std::cell::Cell;

use fastrand::Rng;
use structout_runtime::{LlmOutput, llm_output};

use super::{SEED, damage};

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
}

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

fn nested(tag: &str, depth: usize, rng: &mut Rng) -> String {
    let depths = (depth.checked_sub(1).into_iter())
        .flat_map(|below| [below, 0, 0])
        .take(rng.usize(1..=3));
    let children: Vec<_> = depths.map(|depth| nested(tag, depth, rng)).collect();
    format!(
        r#"{{{tag}"name":"n","children":[{}],"number":1}}"#,
        children.join(",")
    )
}

fn assert_proportional<T: LlmOutput>(tag: &str) {
    let mut rng = Rng::with_seed(SEED);
    let read = |reply: &str| {
        STEPS_LEFT.set(reply.len());
        T::parse(reply).is_ok()
    };
    for depth in [2, 10, 22, 50] {
        let reply = nested(tag, depth, &mut rng);
        assert!(read(&reply), "{reply}");
        let slips = [
            reply.replacen(":1", r#":"1""#, 1),
            reply.replacen(":1", ":[]", 1),
            reply.replace(":1", ":1,"),
        ];
        for damaged in damage::all(&reply, &reply, 2, &mut rng)
            .iter()
            .chain(&slips)
        {
            read(damaged);
        }
    }
}

#[test]
fn recursive_and_untagged_types_take_steps_in_proportion_to_the_reply() {
    assert_proportional::<Plain>("");
    assert_proportional::<ByTag>(r#""kind":"Item","#);
    assert_proportional::<ByField>("");
    assert_proportional::<ByType>("");
}

#[test]
fn a_variant_that_needs_no_repair_is_tried_first() {
    let reply = nested("", 50, &mut Rng::with_seed(SEED));
    STEPS_LEFT.set(reply.len());
    assert!(ByText::parse(&reply).is_ok());
}
