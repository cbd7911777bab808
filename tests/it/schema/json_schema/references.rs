//! A `$ref` in an imported schema is resolved, in each of the ways that it can be written.

use serde_json::json;

use super::assert_decodes;

#[test]
fn references_are_followed_in_every_draft() {
    let name = json!({"type": "string", "$anchor": "name"});
    let schemas = [
        // Draft 7 ignores the siblings of a `$ref`. The pointer escapes a space and a slash.
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"a b/c": name},
            "properties": {"a": {"$ref": "#/definitions/a%20b~1c", "type": "integer"}}}),
        // The reference is to an anchor.
        json!({"$schema": "https://json-schema.org/draft/2019-09/schema", "$defs": {"n": name},
            "properties": {"a": {"$ref": "#name", "minLength": 1}}}),
        // The reference is to a subschema's `$id`, which is relative to that of the root.
        json!({
            "$id": "https://example.com/order",
            "$defs": {"n": {"$id": "name", "type": "string"}},
            "properties": {"a": {"$ref": "https://example.com/name"}},
        }),
        // OpenAPI keeps its definitions under `components`.
        json!({
            "$ref": "#/components/schemas/Order",
            "components": {
                "schemas": {
                    "Order": {"properties": {"a": {"$ref": "#/components/schemas/Name"}}},
                    "Name": name,
                },
            },
        }),
    ];

    for schema in schemas {
        assert_decodes(&schema, json!({"a": "b"}), json!({"a": "b"}));
    }
}

#[test]
fn a_schema_can_refer_to_its_own_root() {
    let folder = json!({
        "properties": {"inner": {"type": "array", "items": {"$ref": "#"}}},
        "required": ["inner"],
    });

    assert_decodes(
        &folder,
        json!({"inner": [{"inner": []}]}),
        json!({"inner": [{"inner": []}]}),
    );
}
