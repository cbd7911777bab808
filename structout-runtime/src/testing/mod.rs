//! Helpers for users' own tests: schema assertions, seeded samples, and models that need no
//! network.

#[cfg(feature = "client")]
mod matching;
#[cfg(feature = "client")]
mod recording;
#[cfg(feature = "client")]
mod recording_v1;
mod sample;
#[cfg(feature = "client")]
mod scripted;

#[cfg(feature = "client")]
pub use recording::{Recorder, Replay};
pub use sample::{Sample, samples};
#[cfg(feature = "client")]
pub use scripted::Scripted;

use crate::schema::{Dialect, diff};
use crate::{LlmOutput, Violations};

/// Asserts that the dialect's strict mode takes the type's schema.
///
/// # Panics
/// With the field and the limit, if it does not.
#[track_caller]
pub fn assert_accepted<T: LlmOutput>(dialect: Dialect) {
    if let Some(problem) = T::schema_for(dialect).problem() {
        panic!("{dialect:?} does not accept the schema: {problem}");
    }
}

/// Asserts that the type has no breaking change from `saved`, the JSON of an earlier
/// [`LlmOutput::schema`] or of its [`Dialect::Standard`] schema.
///
/// # Panics
/// With every change, if one of them breaks old readers or old data.
#[track_caller]
pub fn assert_compatible<T: LlmOutput>(saved: &str) {
    let dialect = if saved.contains("\"$schema\"") {
        Dialect::Standard
    } else {
        Dialect::OpenAi
    };

    let diff = diff(saved, T::schema_for(dialect).as_json());
    let mut diff = diff.unwrap_or_else(|error| panic!("{error}"));

    // A field that was renamed keeps its stored values if its old name is an alias, which no schema shows.
    let contract = structout_core::output::contract::<T>();
    for change in &mut diff.changes {
        let name = change.path.rsplit('.').next().unwrap_or_default();
        change.breaks_old_data &= !(change.what.contains("removed") && contract.has_alias(name));
    }
    assert!(
        !diff.is_breaking(),
        "the schema has breaking changes:\n{diff}"
    );
}

/// Returns the JSON that a model would write for `value`.
///
/// # Errors
/// If the value breaks a constraint, or serde cannot write it as JSON.
pub fn wire_json<T: LlmOutput + serde::Serialize>(value: &T) -> Result<String, Violations> {
    structout_core::output::to_wire(structout_core::output::contract::<T>(), value)
}
