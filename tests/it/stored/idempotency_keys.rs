//! Tests that default idempotency keys stay the same, for every kind of type.

use std::collections::BTreeMap;

use structout_runtime::model::{Reply, ToolCall};
use structout_runtime::{Caller, Tool};

use super::read_json;
use crate::output::kinds::{Kind, every_kind};
use crate::support::script::script;
use crate::support::tickets::{VALID_REPLY, ask};

/// A function from the model's arguments to a write's default idempotency key.
type KeyOf = fn(&str) -> String;

/// Returns the [`KeyOf`] for a write that takes a `T`.
fn default_key<T: Kind>() -> KeyOf {
    |arguments| {
        let model = script([
            Reply::calls([ToolCall::new("c", T::tool().name(), arguments)]),
            Reply::text(VALID_REPLY),
        ]);
        let write = Tool::write(|_: T, call| async move { Ok(call.idempotency_key().to_owned()) });
        let call = ask(&model.client())
            .caller(Caller::new("u7").scope("shop"))
            .tool(write);

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        let mut report = runtime.block_on(call.run()).unwrap().report;
        report.tool_calls.remove(0).result
    }
}

#[test]
fn default_idempotency_keys_are_those_of_version_1() {
    let key_of: BTreeMap<_, fn() -> KeyOf> = BTreeMap::from(every_kind!(default_key));

    for (kind, arguments, pinned) in read_json::<Vec<(String, String, String)>>("keys-1.json") {
        let default_key = key_of[kind.as_str()]();
        assert_eq!(default_key(&arguments), pinned, "{kind}: {arguments}");
    }
}
