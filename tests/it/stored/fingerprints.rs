//! Tests that schema fingerprints stay the same, for every kind of type.

use std::collections::BTreeMap;

use serde_json::Value;
use structout_runtime::schema::Dialect;
use structout_runtime::testing::assert_compatible;

use super::shop::Resolution;
use super::{read_json, text};
use crate::output::kinds::{Kind, every_kind};

/// The kinds whose schemas have been corrected since version 1, by dialect. CHANGELOG.md tells
/// users of each.
const CORRECTED: [(&str, &str); 2] = [
    // Unlike version 1's, these schemas omit item counts and bounds that only a type sets.
    (
        "Gemini",
        "Adjacent Constrained Conversions Deal Expression External FlatEnums FlatMap \
         FlatStructs Generics Integers Internal Lists MapRoot Maps Newtypes NumberRoot Pointers \
         Renamed TupleRoot Tuples Untagged",
    ),
    // Unlike version 1's, these schemas have no number above 2^53 - 1.
    (
        "OpenAi",
        "Deal FlatEnums Integers Internal NumberRoot Untagged",
    ),
];

/// The kinds whose schemas differ from version 1's in every dialect, because the descriptions of
/// dates, times and decimals give a format in place of an example value.
const REWORDED: [&str; 3] = ["Chrono", "Jiff", "OtherCrates"];

/// The kind whose schemas for models differ from version 1's, because they state its defaults.
const WITH_DEFAULTS: &str = "Defaults";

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
fn only_corrected_schemas_have_changed_their_fingerprints_since_version_1() {
    let current: BTreeMap<_, fn() -> BTreeMap<_, _>> = BTreeMap::from(every_kind!(fingerprints));
    // This maps each dialect to the kinds whose fingerprints have changed.
    let mut changed = BTreeMap::<String, Vec<String>>::new();

    for (kind, pinned) in
        read_json::<BTreeMap<String, BTreeMap<String, String>>>("fingerprints-1.json")
    {
        for (dialect, fingerprint) in current[kind.as_str()]() {
            let states_defaults = kind == WITH_DEFAULTS && dialect != "Standard";
            if dialect != "structure" && (REWORDED.contains(&kind.as_str()) || states_defaults) {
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
