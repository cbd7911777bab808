//! The titles and descriptions of an imported schema reach the model, and are no part of its
//! structure.

use serde_json::{Value, json};
use structout_runtime::Output;
use structout_runtime::schema::Dialect;

use super::import;

#[test]
fn property_order_titles_and_descriptions_reach_the_model() {
    // The schema is text, because `json!` may sort the properties.
    let text = r#"{"title": "review.verdict", "description": "Judges a review.", "properties": {
        "reasoning": {"type": "string", "description": "Think first."},
        "label": {"oneOf": [
            {"const": "spam", "title": "Sells something"},
            {"const": "fine", "description": "All else."}
        ]}
    }, "required": ["label", "reasoning"]}"#;
    let output = Output::from_json_schema(text).unwrap();

    assert_eq!(output.schema(Dialect::OpenAi).name(), "review_verdict");

    let outline = "// Judges a review.\n{\n  \"reasoning\": string, // Think first.\n  \
        \"label\": \"spam\" | \"fine\", // spam: Sells something\n    // fine: All else.\n}";
    assert_eq!(output.outline(), outline);
}

#[test]
fn the_structural_fingerprint_ignores_titles_and_descriptions() {
    let fingerprint = |schema: Value| {
        import(&schema)
            .schema(Dialect::Gemini)
            .structural_fingerprint()
            .to_owned()
    };

    // A property that is named `title` must not be mistaken for the keyword.
    let plain = fingerprint(json!({"properties": {"title": {"type": "string"}}}));

    assert_eq!(plain, "f77858c5cf2ad09e");
    assert_eq!(
        plain,
        fingerprint(
            json!({"title": "A", "properties": {"title": {"type": "string", "description": "b"}}})
        )
    );
    assert_ne!(
        plain,
        fingerprint(json!({"properties": {"title": {"type": "string", "x-quoted": true}}}))
    );
    assert_ne!(
        plain,
        fingerprint(json!({"properties": {"title": {"type": "string", "not": {"const": ""}}}}))
    );
}
