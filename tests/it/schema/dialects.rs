//! The schema that each dialect renders for a type, above all in the forms that providers are known
//! to reject or misread.

mod diff;
mod limits;

use std::collections::HashMap;

use serde_json::{Value, json};
use structout_runtime::schema::Dialect;
use structout_runtime::{LlmOutput, llm_output};

use crate::output::kinds::{self, Kind, Page, every_kind};

const DIALECTS: [Dialect; 7] = [
    Dialect::OpenAi,
    Dialect::OpenAiFineTuned,
    Dialect::Anthropic,
    Dialect::Gemini,
    Dialect::LlamaCpp,
    Dialect::Local,
    Dialect::Standard,
];

/// Returns the schema of `T` in this dialect, as JSON.
fn schema<T: LlmOutput>(dialect: Dialect) -> Value {
    serde_json::to_value(T::schema_for(dialect)).unwrap()
}

/// Returns the `properties` of the schema of `T` in this dialect.
fn properties<T: LlmOutput>(dialect: Dialect) -> Value {
    schema::<T>(dialect)["properties"].clone()
}

#[test]
fn a_description_is_never_a_sibling_of_ref() {
    #[llm_output]
    struct Route {
        /// Where the parcel starts.
        from: kinds::Depot,
        /// Where it ends.
        to: kinds::Depot,
        /// The depots between.
        via: kinds::Tree,
    }

    let route = properties::<Route>(Dialect::OpenAi);
    assert_eq!(route["from"]["description"], "Where the parcel starts.");
    assert_eq!(route["to"]["description"], "Where it ends.");
    assert_eq!(
        route["via"],
        json!({ "description": "The depots between.", "anyOf": [{ "$ref": "#/$defs/Tree" }] })
    );
}

#[test]
fn a_tagged_enum_is_any_of_closed_objects() {
    let remedy = properties::<kinds::Internal>(Dialect::OpenAi);
    let variants = remedy["value"]["anyOf"].as_array().unwrap();
    let tags: Value = variants
        .iter()
        .map(|variant| variant["properties"]["kind"]["enum"].clone())
        .collect();

    assert_eq!(
        tags,
        json!([["Refund"], ["Replace"], ["Restock"], ["Nothing"]])
    );
    assert!(
        variants
            .iter()
            .all(|variant| variant["additionalProperties"] == false)
    );
    assert_eq!(variants[0]["description"], "Money back.");
}

#[test]
fn integers_have_bounds_and_no_format() {
    #[llm_output]
    #[derive(Debug)]
    struct Stock {
        shelves: u8,
        units: u32,
        serial: u64,
    }

    let up_to = |max: u64| json!({ "type": "integer", "minimum": 0, "maximum": max });
    let serial = json!({ "type": "integer", "minimum": 0 });
    let expected =
        json!({ "shelves": up_to(255), "units": up_to(u32::MAX.into()), "serial": serial });

    assert_eq!(properties::<Stock>(Dialect::OpenAi), expected);

    let violations = Stock::parse(r#"{"shelves":300,"units":-1,"serial":0}"#).unwrap_err();
    let expected = "shelves: must be at most 255, but is 300; units: must be at least 0, but is -1";
    assert_eq!(violations.to_string(), expected);
}

#[test]
fn only_the_standard_dialect_leaves_maps_tuples_and_roots_as_serde_writes_them() {
    type Tally = HashMap<String, (bool, String)>;
    let entry = &properties::<Tally>(Dialect::OpenAi)["items"]["items"];
    assert_eq!(entry["required"], json!(["key", "value"]));
    assert_eq!(
        entry["properties"]["value"]["required"],
        json!(["item1", "item2"])
    );

    let plain = schema::<Tally>(Dialect::Standard);
    assert_eq!(
        plain["$schema"],
        "https://json-schema.org/draft/2020-12/schema"
    );
    assert_eq!(
        plain["additionalProperties"]["prefixItems"],
        json!([{ "type": "boolean" }, { "type": "string" }])
    );
}

#[test]
fn an_optional_enum_can_be_null_in_every_dialect() {
    #[llm_output]
    struct Contact {
        preferred: Option<kinds::Channel>,
    }

    for dialect in DIALECTS {
        let allows = |preferred: Value| {
            jsonschema::is_valid(
                &schema::<Contact>(dialect),
                &json!({ "preferred": preferred }),
            )
        };

        assert!(
            allows(json!(null)) && allows(json!("mail")) && !allows(json!("Fax")),
            "{dialect:?}"
        );
    }
}

#[test]
fn a_list_root_is_wrapped_and_keeps_its_item_type() {
    let items = &properties::<Vec<kinds::Part>>(Dialect::OpenAi)["items"];
    assert_eq!(items["items"], schema::<kinds::Part>(Dialect::OpenAi));
}

#[test]
fn two_types_with_one_name_get_a_definition_each() {
    let definitions = &schema::<kinds::Deal>(Dialect::OpenAi)["$defs"];
    assert_eq!(definitions["Party"]["required"], json!(["email", "parent"]));
    assert_eq!(
        definitions["Party_2"]["required"],
        json!(["vat_id", "parent"])
    );
}

#[test]
fn each_instance_of_a_generic_type_has_its_own_valid_name() {
    assert_eq!(<Page<u8>>::schema().name(), "Page_U8");
    assert_eq!(<Page<Vec<kinds::Part>>>::schema().name(), "Page_List_Part");
    assert_ne!(
        <Page<u8>>::schema().as_json(),
        <Page<i8>>::schema().as_json()
    );
}

#[test]
fn a_long_generic_name_is_shortened_to_64_bytes_and_stays_distinct() {
    #[llm_output]
    struct AnUnusuallyLongNameThatLeavesLittleRoomForAnyOfItsTypeParameters<T> {
        inner: T,
    }

    type Long<T> = AnUnusuallyLongNameThatLeavesLittleRoomForAnyOfItsTypeParameters<T>;
    let names = [<Long<u8>>::schema().name(), <Long<i8>>::schema().name()];

    assert!(
        names[0] != names[1] && names.iter().all(|name| name.len() <= 64),
        "{names:?}"
    );
}

#[test]
fn constraints_that_a_dialect_lacks_are_described_and_still_checked() {
    #[llm_output]
    #[derive(Debug)]
    struct Review {
        #[llm(range(min = 1, max = 5))]
        stars: u8,
        #[llm(length(min = 2, max = 4))]
        pros: Vec<String>,
        reads: u32,
    }

    let expected = json!({
        "stars": { "type": "integer", "description": "Must be at least 1.\nMust be at most 5." },
        "pros": {
            "type": "array",
            "description": "Must have at least 2 items.\nMust have at most 4 items.",
            "items": { "type": "string" },
        },
        "reads": { "type": "integer" },
    });

    assert_eq!(properties::<Review>(Dialect::Anthropic), expected);
    assert_eq!(properties::<Review>(Dialect::OpenAiFineTuned), expected);
    assert_eq!(
        Review::parse(r#"{"stars":9,"pros":["a","b"],"reads":0}"#).unwrap_err()[0].path(),
        "stars"
    );
}

#[test]
fn a_pattern_is_sent_only_to_dialects_that_interpret_it_as_the_library_does() {
    #[llm_output]
    struct Codes {
        #[llm(pattern = "[a-z]+")]
        unanchored: String,
        #[llm(pattern = r"^\p{Greek}+$")]
        rust_only: String,
    }

    let described = |pattern: &str| {
        json!({
            "type": "string",
            "description": format!("Must match the pattern {pattern}."),
        })
    };

    assert_eq!(
        properties::<Codes>(Dialect::OpenAi)["unanchored"]["pattern"],
        "[a-z]+"
    );
    assert_eq!(
        properties::<Codes>(Dialect::LlamaCpp)["unanchored"],
        described("[a-z]+")
    );

    for dialect in DIALECTS {
        assert_eq!(
            properties::<Codes>(dialect)["rust_only"],
            described(r"^\p{Greek}+$")
        );
    }
}

#[test]
fn properties_are_serialized_in_declaration_order() {
    // The fields are not in alphabetical order, so sorting them would fail the test.
    #[llm_output]
    struct Verdict {
        working: String,
        lint: String,
        format: String,
        answer: bool,
    }

    let schemas =
        DIALECTS.map(|dialect| serde_json::to_string(Verdict::schema_for(dialect)).unwrap());
    for text in schemas
        .into_iter()
        .chain([serde_json::to_string(Verdict::tool()).unwrap()])
    {
        let offsets = ["working", "lint", "format", "answer"]
            .map(|name| text.find(&format!("\"{name}\":")).unwrap());
        assert!(offsets.is_sorted(), "{text}");
    }
}

#[test]
fn only_the_structural_fingerprint_ignores_descriptions() {
    #[llm_output]
    struct Plain {
        stars: u8,
    }

    /// A rating.
    #[llm_output]
    struct Described {
        stars: u8,
    }

    #[llm_output]
    struct Bounded {
        #[llm(unsent(range(max = 5)))]
        stars: u8,
    }

    let structure = Plain::schema().structural_fingerprint();
    assert_ne!(
        Plain::schema().fingerprint(),
        Described::schema().fingerprint()
    );
    assert_eq!(
        structure,
        Described::schema_for(Dialect::Anthropic).structural_fingerprint()
    );
    assert_ne!(structure, Bounded::schema().structural_fingerprint());
}

// A schema is part of the prompt, and users store its fingerprint, so a change to these snapshots
// is a breaking change.
#[test]
fn fingerprints_are_pinned() {
    fn fingerprints<T: Kind>() -> String {
        format!(
            "{} {}",
            T::schema().fingerprint(),
            T::schema().structural_fingerprint()
        )
    }

    let lines =
        every_kind!(fingerprints).map(|(kind, fingerprints)| format!("{} {kind}", fingerprints()));
    insta::assert_snapshot!("fingerprints", lines.join("\n"));
}

#[test]
fn constraints_are_pinned_in_every_dialect() {
    let mut lines = Vec::new();
    for dialect in DIALECTS {
        lines.push(format!("{dialect:?}"));

        // Sorting gives the same order whether or not a feature turns on `preserve_order`.
        let mut all = properties::<kinds::Constrained>(dialect);
        all.sort_all_objects();
        for (name, property) in all.as_object().unwrap() {
            lines.push(format!("  {name}: {property}"));
        }
    }

    insta::assert_snapshot!("dialects", lines.join("\n"));
}

#[test]
fn a_schema_can_be_snapshot_tested_with_insta() {
    insta::assert_json_snapshot!("tree", kinds::Tree::schema());
}
