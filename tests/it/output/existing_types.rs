//! Tests of what applications' types already have: schemars' attributes, constants, defaults, and the
//! types of the standard library, serde_json and time.

use std::ops::{Bound, Range, RangeInclusive};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde_json::{Map, Number, Value, json};
use structout_runtime::schema::Dialect;
use structout_runtime::testing::{assert_compatible, samples, wire_json};
use structout_runtime::{LlmOutput, Violation, llm_output};
use time::macros::{date, datetime, time};
use validator::Validate;

fn description<T: LlmOutput>(field: &str) -> Value {
    json!(T::schema())["properties"][field]["description"].clone()
}

fn violated_paths<T: LlmOutput>(reply: Value) -> Vec<String> {
    let violations = T::parse(&reply.to_string()).map(drop).unwrap_err();
    violations.iter().map(|one| one.path().to_owned()).collect()
}

#[test]
fn the_attributes_of_schemars_are_honoured() {
    #[llm_output]
    #[derive(JsonSchema)]
    enum Size {
        Small,
        #[schemars(skip)]
        Legacy,
    }
    #[llm_output]
    #[derive(JsonSchema)]
    struct Review {
        #[schemars(skip)]
        id: u32,
        /// For Rust readers.
        #[schemars(description = "Out of ten.", range(min = 1, max = 10))]
        score: u16,
        #[schemars(length(max = 2), inner(regex(pattern = "^#")))]
        tags: Vec<String>,
        #[schemars(required, email)]
        author: Option<String>,
        #[schemars(with = "Size")]
        size: String,
    }

    let reply = json!({"score": 9999, "tags": ["a", "#b", "#c"], "author": null, "size": "Legacy"});

    assert_eq!(
        violated_paths::<Review>(reply),
        ["score", "tags[0]", "tags", "author", "size"]
    );
    assert_eq!(description::<Review>("score"), "Out of ten.");
    let reply = json!({"score": 9, "tags": [], "author": "ada@example.com", "size": "Small"});
    assert_eq!(Review::parse(&reply.to_string()).unwrap().id, 0);
}

#[test]
fn attributes_take_constants_and_doc_comments_take_macros() {
    const ZIP: &str = r"^\d{5}$";
    const SIZES: [&str; 2] = ["S", "M"];
    const COLOURS: &[&str] = &["red"];
    const TEXT: &str = "Where it goes.";
    #[llm_output(description = TEXT)]
    struct Parcel {
        #[llm(pattern = ZIP, description = TEXT, example = "10115")]
        zip: String,
        /// The first line.
        #[doc = concat!("  The sécond, ", 2, ".\n```\nlet hidden = 1;\n```\n")]
        #[llm(one_of = SIZES, example = "S")]
        size: String,
        #[llm(each(one_of = COLOURS))]
        colours: Vec<String>,
    }

    let reply = json!({"zip": "1", "size": "L", "colours": ["red", "blue"]});

    assert_eq!(
        violated_paths::<Parcel>(reply),
        ["zip", "size", "colours[1]"]
    );
    assert_eq!(Parcel::tool().description(), TEXT);
    assert_eq!(
        description::<Parcel>("zip"),
        "Where it goes.\nExample: \"10115\""
    );
    assert_eq!(
        description::<Parcel>("size"),
        "The first line.\nThe sécond, 2.\nExample: \"S\""
    );
}

#[test]
fn a_default_is_stated_and_a_required_field_has_to_be_given() {
    fn half() -> f32 {
        0.1
    }
    #[llm_output(required)]
    #[derive(Debug, Default)]
    #[serde(default)]
    struct Finding {
        title: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        lines: Vec<u32>,
        fix: Option<String>,
    }
    #[llm_output]
    struct Score {
        #[serde(default = "half")]
        weight: f32,
        #[serde(default)]
        #[llm(required)]
        points: u8,
    }

    let nulls = json!({"title": null, "lines": null, "fix": null});
    assert_eq!(violated_paths::<Finding>(nulls), ["title", "lines"]);
    assert_eq!(
        wire_json(&Finding::default()).unwrap(),
        r#"{"title":"","lines":[],"fix":null}"#
    );
    assert_eq!(violated_paths::<Score>(json!({"weight": null})), ["points"]);
    assert_eq!(
        description::<Score>("weight"),
        "Null means the default, 0.1."
    );
}

#[test]
fn a_catch_all_variant_is_offered_by_name_and_takes_no_unknown_value() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    enum Topic {
        Billing,
        #[serde(other)]
        Other,
    }

    assert_eq!(Topic::parse(r#"{"value": "Other"}"#).unwrap(), Topic::Other);
    assert!(Topic::parse(r#"{"value": "Refunds"}"#).is_err());
}

#[test]
fn a_validator_constraint_with_its_own_message_or_code_is_reported_once() {
    #[llm_output]
    #[derive(Validate)]
    struct Child {
        #[validate(range(max = 17, message = "too old"))]
        age: u8,
        #[validate(length(min = 1, code = "nameless"))]
        name: String,
    }

    assert_eq!(
        violated_paths::<Child>(json!({"age": 30, "name": ""})),
        ["age", "name"]
    );
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Everyday {
    timeout: Duration,
    seen: SystemTime,
    pages: Range<u32>,
    days: RangeInclusive<u8>,
    limit: Bound<u8>,
    result: Result<u8, String>,
    extra: Map<String, Value>,
    amounts: Vec<Number>,
    peer: std::net::SocketAddr,
}

#[test]
fn the_everyday_types_of_std_and_serde_json_are_built_in() {
    let schema = json!(Everyday::schema());
    for sample in samples::<Everyday>(1).take(50) {
        let reply: Value = serde_json::from_str(&sample.json).unwrap();
        assert!(jsonschema::is_valid(&schema, &reply), "{reply}");
        assert_eq!(
            Everyday::parse(&wire_json(&sample.value).unwrap()).unwrap(),
            sample.value
        );
    }

    let numbers = Vec::<Number>::parse(r#"{"items": [9007199254740993, 1.5]}"#).unwrap();
    assert_eq!(json!(numbers), json!([9_007_199_254_740_993_u64, 1.5]));
    assert_eq!(
        violated_paths::<Range<u8>>(json!({"start": 5, "end": 1})),
        ["end"]
    );
    assert_eq!(
        violated_paths::<Duration>(json!({"secs": 1, "nanos": 2e9})),
        ["nanos"]
    );
}

#[test]
fn the_types_of_the_time_crate_are_written_as_any_other_date() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct Meeting {
        #[llm(quoted)]
        day: time::Date,
        #[llm(range(min = "08:00:00"))]
        at: time::Time,
        local: time::PrimitiveDateTime,
        instant: time::OffsetDateTime,
        #[serde(with = "time::serde::rfc3339::option")]
        sent: Option<time::OffsetDateTime>,
    }
    let mut reply = json!({
        "day": "2031-04-09", "at": "09:05:00", "local": "2031-04-09T09:05:00.25",
        "instant": "2031-04-09T09:05:00-03:30", "sent": "2031-04-09T09:05:00Z",
    });
    let parse = |reply: &str| Meeting::parser().source("On 9 April 2031.").parse(reply);

    let meeting = parse(&reply.to_string()).unwrap().value;

    let expected = Meeting {
        day: date!(2031 - 04 - 09),
        at: time!(9:05),
        local: datetime!(2031-04-09 9:05:00.25),
        instant: datetime!(2031-04-09 9:05 -3:30),
        sent: Some(datetime!(2031-04-09 9:05 UTC)),
    };
    assert_eq!(meeting, expected);
    assert_eq!(
        parse(&wire_json(&meeting).unwrap()).unwrap().value,
        expected
    );
    reply["at"] = json!("07:59:00");
    reply["instant"] = json!("2031-04-09T09:05:00");
    assert_eq!(parse(&reply.to_string()).unwrap_err().len(), 2);
}

#[test]
fn samples_use_examples_and_otherwise_say_which_field_needs_one() {
    #[llm_output(rule = adds_up)]
    struct Bill {
        #[llm(wire = String, example = "192.0.2.1:80")]
        peer: std::net::SocketAddrV4,
        #[llm(example = 1000.5, example = 20.5)]
        net: f64,
        #[llm(example = 190.25, example = 2.25)]
        tax: f64,
        #[llm(example = 1190.75, example = 22.75)]
        total: f64,
    }
    fn adds_up(bill: &Bill) -> Result<(), Violation> {
        (bill.net + bill.tax == bill.total)
            .then_some(())
            .ok_or(Violation::new("must add up"))
    }
    #[llm_output]
    struct Peer {
        #[llm(wire = String)]
        address: std::net::SocketAddrV4,
    }

    let totals: Vec<_> = samples::<Bill>(1)
        .take(20)
        .map(|bill| bill.value.total)
        .collect();
    assert!(totals.contains(&1190.75) && totals.contains(&22.75));

    let panic = std::panic::catch_unwind(|| samples::<Peer>(1).next().map(drop)).unwrap_err();
    let message = panic.downcast_ref::<String>().unwrap();
    assert!(
        message.contains("give `address` an `#[llm(example = ..)]`"),
        "{message}"
    );
}

#[test]
fn renaming_an_optional_field_loses_stored_values_unless_it_has_an_alias() {
    #[llm_output]
    struct Old {
        phone: Option<String>,
    }
    #[llm_output]
    struct Renamed {
        mobile: Option<String>,
    }
    #[llm_output]
    struct Aliased {
        #[serde(alias = "phone")]
        mobile: Option<String>,
    }

    for dialect in [Dialect::OpenAi, Dialect::Standard] {
        let saved = Old::schema_for(dialect).as_json();

        assert_compatible::<Aliased>(saved);
        let panic = std::panic::catch_unwind(|| assert_compatible::<Renamed>(saved)).unwrap_err();
        assert!(
            panic
                .downcast_ref::<String>()
                .unwrap()
                .contains("stored values are lost")
        );
    }
}
