//! Whether a shadow run gave the answer that the stable bundle did.

use std::collections::BTreeMap;

use serde_json::Value;
use structout_core::contract::{Form, Node, Role};
use structout_core::decode::Reading;
use structout_core::schema::SharedContract;
use structout_core::tree::Style;

use crate::model::Message;
use structout_core::json;

use crate::Outcome;

pub(super) type Verdicts = BTreeMap<String, bool>;

/// An accepted answer, in the form in which equal values are equal.
pub(super) fn answer<T>(contract: &SharedContract, outcome: &Outcome<T>) -> Value {
    match outcome.history.messages().last() {
        Some(Message::Assistant(turn)) => {
            Reading::reread(contract, &turn.text).to_plain(Style::Normal)
        }
        _ => Value::Null,
    }
}

/// For the whole answer, which has no name, and for each of its own fields. A shadow with no answer agrees on none.
pub(super) fn by_field(
    contract: &SharedContract,
    stable: &Value,
    shadow: Option<&Value>,
) -> Verdicts {
    let mut verdicts = Verdicts::from([(String::new(), agrees(stable, shadow))]);
    add_fields(
        contract,
        (&contract.root, ""),
        stable,
        shadow,
        &mut verdicts,
    );
    verdicts
}

fn agrees(stable: &Value, shadow: Option<&Value>) -> bool {
    shadow.is_some_and(|shadow| json::agree(stable, shadow, Value::eq))
}

/// An enum's fields are those of the stable answer's variant. Names come from the type, and never from an answer.
fn add_fields(
    contract: &SharedContract,
    (node, prefix): (&Node, &str),
    stable: &Value,
    shadow: Option<&Value>,
    verdicts: &mut Verdicts,
) {
    let variants = contract.alternatives(node);
    for variant in &variants {
        let Form::Object(object) = &variant.form else {
            continue;
        };
        for prop in object
            .props
            .iter()
            .filter(|prop| prop.role != Role::Spliced)
        {
            let (name, path) = (&*prop.name, format!("{prefix}{}", prop.name));
            let (own, other) = (&stable[name], shadow.map(|shadow| &shadow[name]));
            if prop.role == Role::Variant && own.is_object() {
                let other = other.filter(|other| other.is_object());
                add_fields(
                    contract,
                    (&prop.node, &format!("{path}.")),
                    own,
                    other,
                    verdicts,
                );
            } else if variants.len() == 1 || stable.get(name).is_some() {
                verdicts.insert(path, agrees(own, other));
            }
        }
    }
}
