//! Updating a record from a message.

mod changes;
mod only_named;
mod serde_forms;

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{Error, LlmOutput, Updated};

const MESSAGE: &str = "Please change it.";

/// Returns a reply with these changes, each of which cites the message unless it has a passage.
fn reply(mut changes: Value) -> String {
    for change in changes.as_array_mut().unwrap() {
        let members = change.as_object_mut().unwrap();
        members.entry("passage").or_insert(json!("change it"));
    }
    json!({ "changes": changes }).to_string()
}

/// Updates `current` with a model that gives these changes, and is not asked again.
async fn update<T>(current: &T, changes: Value) -> Result<Updated<T>, Error>
where
    T: LlmOutput + Serialize + Clone + PartialEq + Send + Sync,
{
    let client = Scripted::texts([reply(changes)]).client();
    client.extract::<T>(MESSAGE).reasks(0).update(current).await
}
