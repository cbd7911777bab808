//! What a type tells the model: its strict schema, its descriptions and its tool definition.

use serde_json::json;
use structout_runtime::{LlmOutput, llm_output};

#[llm_output]
#[serde(rename_all = "snake_case")]
enum Category {
    /// Payments and refunds.
    Billing,
    /// For Rust readers.
    #[llm(description = "Bugs and outages.")]
    Technical,
    Other,
}

/// A support ticket.
///
/// ```text
/// let only_for = "Rust readers";
/// ```
#[llm_output]
struct Ticket {
    /// Null when the message gives none.
    #[llm(example = "A-102", example = "B-7")]
    order_id: Option<String>,
    /// For Rust readers.
    #[llm(description = "People affected.")]
    affected: u8,
    category: Category,
}

// A shape's name can be read at compile time.
const _: () = assert!(matches!(
    Ticket::SHAPE.name().unwrap().as_bytes(),
    b"Ticket"
));
const _: () = assert!(<Vec<Ticket>>::SHAPE.name().is_none());

#[test]
fn the_schema_is_strict_documented_and_untitled() {
    let expected = json!({
        "type": "object",
        "description": "A support ticket.",
        "properties": {
            "order_id": {
                "description": "Null when the message gives none.\nExample: \"A-102\", \"B-7\"",
                "anyOf": [{ "type": "string" }, { "type": "null" }],
            },
            "affected": {
                "type": "integer",
                "description": "People affected.",
                "minimum": 0,
                "maximum": 255,
            },
            "category": {
                "type": "string",
                "description": "billing: Payments and refunds.\ntechnical: Bugs and outages.",
                "enum": ["billing", "technical", "other"],
            },
        },
        "required": ["order_id", "affected", "category"],
        "additionalProperties": false,
    });

    assert_eq!(serde_json::to_value(Ticket::schema()).unwrap(), expected);
}

#[test]
fn schemas_and_tools_are_rendered_once() {
    assert!(std::ptr::eq(Ticket::schema(), Ticket::schema()));
    assert!(std::ptr::eq(Ticket::tool(), Ticket::tool()));
}

#[test]
fn the_tool_is_named_and_described_by_its_type() {
    let expected = json!({
        "type": "function",
        "function": {
            "name": "Ticket",
            "description": "A support ticket.",
            "parameters": Ticket::schema(),
            "strict": true,
        },
    });

    assert_eq!(serde_json::to_value(Ticket::tool()).unwrap(), expected);
}

#[test]
fn the_tools_name_and_description_can_be_overridden() {
    /// For Rust readers.
    #[llm_output(name = "find_order", description = "Looks up an order.")]
    struct FindOrder {
        id: u32,
    }

    let tool = FindOrder::tool();
    assert_eq!(
        (tool.name(), tool.description()),
        ("find_order", "Looks up an order.")
    );
    assert!(
        !serde_json::to_string(tool)
            .unwrap()
            .contains("Rust readers")
    );
}

#[test]
fn an_example_is_shown_as_json_in_any_script() {
    #[llm_output]
    struct Greeting {
        #[llm(example = "नमस्ते", example = "\"a\\b\"\n\u{1}")]
        text: String,
    }

    let schema = serde_json::to_value(Greeting::schema()).unwrap();
    assert_eq!(
        schema["properties"]["text"]["description"],
        r#"Example: "नमस्ते", "\"a\\b\"\n\u0001""#
    );
}

#[test]
fn a_bound_is_not_computed_in_32_bits() {
    #[llm_output]
    struct Offset {
        #[llm(range(min = -(3 << 30), max = (3 << 30) / 2))]
        bytes: i64,
    }

    let schema = serde_json::to_value(Offset::schema()).unwrap();
    assert_eq!(schema["properties"]["bytes"]["minimum"], -(3_i64 << 30));
    assert_eq!(schema["properties"]["bytes"]["maximum"], 3_i64 << 29);
}
