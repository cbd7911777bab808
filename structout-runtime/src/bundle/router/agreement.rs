//! Whether a shadow run gave the answer that the stable bundle did.

use serde_json::Value;

use crate::contract::Form;
use crate::decode::Reading;
use crate::model::Message;
use crate::schema::SharedContract;
use crate::tree::Style;
use crate::{Outcome, json};

/// An accepted answer, in the form in which equal values are equal.
pub(super) fn answer<T>(contract: &SharedContract, outcome: &Outcome<T>) -> Value {
    match outcome.history.messages().last() {
        Some(Message::Assistant(turn)) => Reading::reread(contract, &turn.text).to_plain(Style::Normal),
        _ => Value::Null,
    }
}

/// For the whole answer, which has no name, and for each of its own fields. A shadow with no answer agrees on none.
pub(super) fn by_field(
    contract: &SharedContract,
    stable: &Value,
    shadow: Option<&Value>,
) -> Vec<(String, bool)> {
    let mut verdicts =
        vec![(String::new(), shadow.is_some_and(|shadow| json::agree(stable, shadow, Value::eq)))];
    if let Form::Object(object) = &contract.resolve(&contract.root).form {
        for name in object.props.iter().map(|prop| &*prop.name) {
            let agrees = shadow.is_some_and(|shadow| json::agree(&stable[name], &shadow[name], Value::eq));
            verdicts.push((name.to_owned(), agrees));
        }
    }
    verdicts
}
