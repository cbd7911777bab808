//! Compares a shadow run's answer with the stable bundle's, as a whole and field by field.
//!
//! A shadow run repeats a real run with a candidate bundle, and its answer is only compared.

use std::collections::BTreeMap;

use serde_json::Value;
use structout_core::contract::{Form, Node, Role};
use structout_core::decode::Decoder;
use structout_core::json;
use structout_core::schema::SharedContract;
use structout_core::tree::Style;

use crate::Outcome;
use crate::model::Message;

/// Says for each field's path whether two answers agree. The empty path is the whole answer.
pub(super) type FieldAgreement = BTreeMap<String, bool>;

/// Returns an accepted answer in canonical form, in which equal values have equal JSON. It is null
/// if the history does not end with the model's turn.
pub(super) fn canonical_answer<T>(contract: &SharedContract, outcome: &Outcome<T>) -> Value {
    match outcome.history.messages().last() {
        Some(Message::Assistant(turn)) => {
            Decoder::realigned_tree(contract, &turn.text).to_plain(Style::Canonical)
        }
        _ => Value::Null,
    }
}

/// Compares the whole answers and each of their top-level fields. A shadow with no answer agrees on
/// none.
pub(super) fn compare(
    contract: &SharedContract,
    stable: &Value,
    shadow: Option<&Value>,
) -> FieldAgreement {
    let mut agreement = FieldAgreement::from([(String::new(), agrees(stable, shadow))]);
    add_fields(contract, &contract.root, "", stable, shadow, &mut agreement);
    agreement
}

fn agrees(stable: &Value, shadow: Option<&Value>) -> bool {
    shadow.is_some_and(|shadow| json::equal_with(stable, shadow, Value::eq))
}

/// Compares each field of the type `node`, and adds the result under `prefix` and the field's name.
/// An enum's fields are those of the stable answer's variant. Names come from the type, and never
/// from an answer.
fn add_fields(
    contract: &SharedContract,
    node: &Node,
    prefix: &str,
    stable: &Value,
    shadow: Option<&Value>,
    agreement: &mut FieldAgreement,
) {
    let variants = contract.alternatives(node);
    for variant in &variants {
        let Form::Object(object) = &variant.form else {
            continue;
        };
        for prop in &object.props {
            // A flattened map's member names come from the answer, and not from the type.
            if prop.role == Role::FlattenedMap {
                continue;
            }

            let name = &*prop.name;
            let path = format!("{prefix}{name}");
            let stable_field = &stable[name];
            let shadow_field = shadow.map(|shadow| &shadow[name]);
            if prop.role == Role::Variant && stable_field.is_object() {
                let shadow_field = shadow_field.filter(|field| field.is_object());
                add_fields(
                    contract,
                    &prop.node,
                    &format!("{path}."),
                    stable_field,
                    shadow_field,
                    agreement,
                );
            } else if variants.len() == 1 || stable.get(name).is_some() {
                agreement.insert(path, agrees(stable_field, shadow_field));
            }
        }
    }
}
