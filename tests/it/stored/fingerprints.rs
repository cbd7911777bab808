//! Tests that schema fingerprints and default idempotency keys stay the same, for every kind of
//! type.

use std::collections::BTreeMap;

use serde_json::Value;
use structout_runtime::model::{Reply, ToolCall};
use structout_runtime::schema::Dialect;
use structout_runtime::testing::assert_compatible;
use structout_runtime::{Caller, Tool};

use super::shop::Resolution;
use super::{read_json, text};
use crate::output::kinds::{Kind, every_kind};
use crate::support::desk::{GOOD, ask};
use crate::support::script::script;

/// The kinds whose schemas have been corrected since version 1, by dialect. CHANGELOG.md tells
/// users of each.
const CORRECTED: [(&str, &str); 2] = [
    // These no longer have item counts, or bounds that only the integer's type sets.
    (
        "Gemini",
        "Adjacent Constrained Conversions Deal Defaults Expression External FlatEnums FlatMap \
         FlatStructs Generics Integers Internal Lists MapRoot Maps Newtypes NumberRoot Pointers \
         Renamed TupleRoot Tuples Untagged",
    ),
    // These no longer have a number past 2^53 - 1.
    (
        "OpenAi",
        "Deal FlatEnums Integers Internal NumberRoot Untagged",
    ),
];

/// The kinds whose schemas differ in every dialect, because the notes on dates, times and decimals
/// give a form in place of a value.
const REWORDED: [&str; 3] = ["Chrono", "Jiff", "OtherCrates"];

/// Returns the fingerprint of `T` in each dialect, and its structural one under `structure`.
fn fingerprints<T: Kind>() -> BTreeMap<String, String> {
    use Dialect::{Anthropic, Gemini, LlamaCpp, Local, OpenAi, OpenAiFineTuned, Standard};
    let mut all = BTreeMap::from([(
        "structure".to_owned(),
        T::schema().structural_fingerprint().to_owned(),
    )]);
    for dialect in [
        OpenAi,
        OpenAiFineTuned,
        Anthropic,
        Gemini,
        LlamaCpp,
        Local,
        Standard,
    ] {
        all.insert(
            format!("{dialect:?}"),
            T::schema_for(dialect).fingerprint().to_owned(),
        );
    }
    all
}

#[test]
fn only_a_corrected_schema_has_another_fingerprint_than_in_version_1() {
    let now: BTreeMap<_, fn() -> BTreeMap<_, _>> = BTreeMap::from(every_kind!(fingerprints));
    let mut changed = BTreeMap::<String, Vec<String>>::new();

    for (kind, pinned) in
        read_json::<BTreeMap<String, BTreeMap<String, String>>>("fingerprints-1.json")
    {
        for (dialect, fingerprint) in now[kind.as_str()]() {
            if dialect != "structure" && REWORDED.contains(&kind.as_str()) {
                assert_ne!(pinned[&dialect], fingerprint, "{kind}");
            } else if pinned[&dialect] != fingerprint {
                changed.entry(dialect).or_default().push(kind.clone());
            }
        }
    }

    let changed: Vec<_> = changed
        .into_iter()
        .map(|(dialect, kinds)| (dialect, kinds.join(" ")))
        .collect();
    assert_eq!(
        changed,
        CORRECTED.map(|(dialect, kinds)| (dialect.to_owned(), kinds.to_owned()))
    );
}

#[test]
fn a_type_is_compatible_with_the_schemas_that_version_1_saved_of_it() {
    for saved in serde_json::from_str::<Vec<Value>>(&text("schemas-1.json")).unwrap() {
        assert_compatible::<Resolution>(&saved.to_string());
    }
}

/// A function from the model's arguments to a write's default idempotency key.
type KeyOf = fn(&str) -> String;

/// Returns the [`KeyOf`] for a write that takes a `T`.
fn default_key<T: Kind>() -> KeyOf {
    |arguments| {
        let model = script([
            Reply::calls([ToolCall::new("c", T::tool().name(), arguments)]),
            Reply::text(GOOD),
        ]);
        let write = Tool::write(|_: T, call| async move { Ok(call.idempotency_key().to_owned()) });
        let call = ask(&model.client())
            .caller(Caller::new("u7").scope("shop"))
            .tool(write);

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        runtime
            .block_on(call.run())
            .unwrap()
            .report
            .tool_calls
            .remove(0)
            .result
    }
}

#[test]
fn default_idempotency_keys_are_those_of_version_1() {
    let key_of: BTreeMap<_, fn() -> KeyOf> = BTreeMap::from(every_kind!(default_key));
    for (kind, arguments, key) in read_json::<Vec<(String, String, String)>>("keys-1.json") {
        assert_eq!(
            key_of[kind.as_str()]()(&arguments),
            key,
            "{kind}: {arguments}"
        );
    }
}
