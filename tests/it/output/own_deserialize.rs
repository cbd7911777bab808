//! Tests of types and fields that are not read from their Rust form: `wire`, `deserialize_with` and
//! serde_with. One that no reply could satisfy is an error before any request.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use serde_with::{DisplayFromStr, DurationSeconds, NoneAsEmptyString, OneOrMany, serde_as};
use structout_runtime::schema::Dialect;
use structout_runtime::testing::{Scripted, assert_accepted};
use structout_runtime::{ErrorKind, LlmOutput, llm_output};

/// Implements `Deserialize` with a function of a string.
macro_rules! read_from_text {
    ($($type:ty),* => $read:expr) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let read: fn(&str) -> Option<Self> = $read;
                let text = String::deserialize(deserializer)?;
                read(&text).ok_or_else(|| serde::de::Error::custom("unknown"))
            }
        }
    )*};
}

#[llm_output(wire = String, pattern = "^[A-Z]{3}$", example = "EUR")]
#[derive(Debug, PartialEq)]
struct Currency([u8; 3]);
#[derive(Debug, LlmOutput)]
struct Undeclared([u8; 3]);
read_from_text!(Currency, Undeclared => |text| text.as_bytes().try_into().ok().map(Self));

#[derive(Debug, PartialEq, LlmOutput)]
#[llm(wire = String, one_of("low", "high"))]
enum Level {
    Low,
    /// Someone is blocked.
    High,
}
#[derive(Debug, LlmOutput)]
enum LowOrElse {
    Low,
    High,
}
read_from_text!(Level, LowOrElse => |text| Some(if text == "high" { Self::High } else { Self::Low }));

#[test]
fn a_type_declares_its_wire_form_once() {
    assert_eq!(
        Currency::parse(r#"{"value": "EUR"}"#).unwrap(),
        Currency(*b"EUR")
    );
    assert!(Currency::parse(r#"{"value": "eur"}"#).is_err());
    assert_eq!(
        Vec::<Level>::parse(r#"{"items": ["high"]}"#).unwrap(),
        [Level::High]
    );
    assert!(Level::parse(r#"{"value": "urgent"}"#).is_err());
    assert!(
        Level::schema()
            .as_json()
            .contains("High: Someone is blocked.")
    );
}

/// Asserts that a call for `T` fails with this `hint` and sends nothing, and that `assert_accepted` fails.
async fn assert_refused<T: LlmOutput + Send>(hint: &str) {
    let model = Scripted::texts(["{}"]);

    let error = model
        .client()
        .extract::<T>("Text")
        .await
        .map(drop)
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    assert!(error.to_string().contains(hint), "{error}");
    assert!(model.requests().is_empty());
    assert!(std::panic::catch_unwind(|| assert_accepted::<T>(Dialect::OpenAi)).is_err());
}

#[tokio::test]
async fn a_deserialize_that_reads_something_else_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Point {
        x: u8,
    }
    #[llm_output]
    struct Wrong {
        #[llm(wire = Option<Vec<String>>)]
        points: Option<Vec<Point>>,
    }
    #[derive(LlmOutput)]
    struct Renamed {
        _column: Option<u8>,
    }
    impl<'de> Deserialize<'de> for Renamed {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let _column = Some(Point::deserialize(deserializer)?.x);
            Ok(Self { _column })
        }
    }

    assert_refused::<Vec<Undeclared>>("`#[llm(wire = String)]` on the type").await;
    assert_refused::<LowOrElse>("does not read \"High\" as that variant").await;
    assert_refused::<Wrong>("each item is an object with x").await;
    assert_refused::<Renamed>("reads an object with x").await;
}

#[tokio::test]
async fn constraints_that_leave_no_value_are_refused() {
    const LIMIT: u8 = 5;
    const NO_SIZES: [&str; 0] = [];
    const BROKEN: &str = "[a-";
    #[llm_output]
    struct Between(#[llm(range(exclusive_min = 4, exclusive_max = LIMIT))] u8);
    #[llm_output]
    struct Short(#[llm(length(max = 3))] String);
    #[llm_output]
    struct Long(#[llm(length(min = 4))] Short);
    #[llm_output]
    struct Mismatched(#[llm(one_of("one", "two"), pattern = "^[0-9]+$")] String);
    #[llm_output]
    struct Size(#[llm(one_of = NO_SIZES)] String);
    #[llm_output]
    struct Code(#[llm(pattern = BROKEN)] String);
    #[llm_output]
    struct Chain {
        next: Box<Chain>,
    }

    assert_refused::<Between>("be above 4 and be below 5").await;
    assert_refused::<Long>("can have at least 4 characters").await;
    assert_refused::<Mismatched>("and match the pattern").await;
    assert_refused::<Size>("its `one_of` is empty").await;
    assert_refused::<Code>("no valid regex").await;
    assert_refused::<Chain>("each `Chain` holds another").await;
}

fn number_or_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Number(number) => number.to_string().parse().map_err(serde::de::Error::custom),
        Value::String(word) if word == "a dozen" => Ok(12),
        Value::String(word) if word == "a gross" => Ok(144),
        Value::Null => Ok(0),
        _ => Err(serde::de::Error::custom("no count")),
    }
}

fn list_or_commas<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text.split(", ").map(String::from).collect()),
        list => Vec::deserialize(list).map_err(serde::de::Error::custom),
    }
}

#[test]
fn a_lenient_function_stays_lenient_and_its_constraints_hold() {
    #[llm_output]
    #[derive(Debug)]
    struct Order {
        #[serde(deserialize_with = "number_or_word")]
        #[llm(wire = u32, range(max = 100))]
        count: u32,
        #[serde(deserialize_with = "list_or_commas")]
        #[llm(wire = Vec<String>)]
        teas: Vec<String>,
    }
    let parse = |count: Value| Order::parse(&json!({"count": count, "teas": "a, b"}).to_string());

    for (written, count) in [(json!("a dozen"), 12), (json!(null), 0), (json!("7"), 7)] {
        let order = parse(written).unwrap();
        assert_eq!(json!(order), json!({"count": count, "teas": ["a", "b"]}));
    }
    assert!(
        parse(json!("a gross"))
            .unwrap_err()
            .to_string()
            .contains("at most 100")
    );
    assert!(
        parse(json!("some"))
            .unwrap_err()
            .to_string()
            .contains("integer")
    );
    let strict = Order::parser().exact(true);
    assert!(strict.parse(r#"{"count": "a dozen", "teas": []}"#).is_err());
}

#[test]
fn the_usual_forms_of_serde_with_need_no_wire_type() {
    #[llm_output]
    #[serde_as]
    #[derive(Debug)]
    struct Job {
        #[serde_as(as = "DurationSeconds<u64>")]
        timeout: Duration,
        #[serde_as(as = "Option<Vec<DisplayFromStr>>")]
        ports: Option<Vec<u16>>,
        #[serde_as(as = "BTreeMap<_, DisplayFromStr>")]
        limits: BTreeMap<String, u8>,
        #[serde_as(as = "NoneAsEmptyString")]
        owner: Option<String>,
        #[serde_as(as = "OneOrMany<_>")]
        tags: Vec<String>,
    }
    let reply = json!({
        "timeout": 90, "ports": ["80"], "limits": [{"key": "a", "value": "1"}], "owner": "", "tags": "x",
    });

    let job = Job::parse(&reply.to_string()).unwrap();

    assert_eq!(
        (job.timeout.as_secs(), job.ports, job.owner),
        (90, Some(vec![80]), None)
    );
    assert_eq!((job.limits["a"], job.tags), (1, vec!["x".to_owned()]));
    assert_eq!(
        json!(Job::schema())["properties"]["timeout"]["description"],
        "In seconds."
    );
}

#[test]
fn a_double_option_is_kept_cleared_or_set() {
    #[llm_output]
    #[derive(Debug)]
    struct Patch {
        #[llm(length(max = 5))]
        plain: Option<Option<String>>,
        #[serde(
            default,
            with = "serde_with::rust::double_option",
            skip_serializing_if = "Option::is_none"
        )]
        adapted: Option<Option<String>>,
    }

    for (written, expected) in [
        (json!(null), None),
        (json!({"update": "clear"}), Some(None)),
        (json!("Ada"), Some(Some("Ada".to_owned()))),
    ] {
        let keep = json!({"update": "keep"});
        let adapted = if written.is_null() { &keep } else { &written };
        let reply = json!({"plain": written, "adapted": adapted});
        assert!(jsonschema::is_valid(&json!(Patch::schema()), &reply));

        let patch = Patch::parse(&reply.to_string()).unwrap();
        assert_eq!([&patch.plain, &patch.adapted], [&expected; 2]);
        let example = structout_runtime::testing::wire_json(&patch).unwrap();
        assert_eq!(Patch::parse(&example).unwrap().adapted, expected);
    }
    assert!(Patch::parse(r#"{"plain": "too long", "adapted": "Ada"}"#).is_err());

    // serde would clear the field for a null, which a model also writes for "not mentioned".
    let unclear = json!({"plain": null, "adapted": null});
    assert!(!jsonschema::is_valid(&json!(Patch::schema()), &unclear));
    assert_eq!(
        Patch::parse(&unclear.to_string()).unwrap_err()[0].path(),
        "adapted"
    );
    assert_eq!(
        structout_runtime::testing::samples::<Patch>(1)
            .take(50)
            .count(),
        50
    );
}

#[test]
fn a_function_cannot_make_none_of_a_required_field() {
    fn number_or_none<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
        <serde_json::Value as serde::Deserialize>::deserialize(from).map(|value| value.as_u64())
    }

    #[llm_output]
    #[derive(Debug)]
    struct Stock {
        #[llm(wire = Option<u64>, required)]
        #[serde(deserialize_with = "number_or_none")]
        count: Option<u64>,
    }

    assert_eq!(Stock::parse(r#"{"count": 3}"#).unwrap().count, Some(3));
    for reply in [r#"{"count": null}"#, r#"{"count": "some"}"#] {
        assert_eq!(Stock::parse(reply).unwrap_err()[0].path(), "count");
    }
}

#[test]
fn a_skipped_value_that_its_function_would_alter_is_refused() {
    fn from_percent<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
        <f64 as serde::Deserialize>::deserialize(from).map(|percent| percent / 100.0)
    }
    fn half() -> f64 {
        0.5
    }

    #[llm_output]
    struct Offer {
        #[llm(skip = half)]
        #[serde(deserialize_with = "from_percent")]
        discount: f64,
        name: String,
    }

    let problem = Offer::schema().problem().unwrap().to_string();
    assert!(problem.contains("`discount` of `Offer`"), "{problem}");
}

#[test]
fn a_skipped_value_with_a_part_that_serde_skips_is_refused() {
    #[derive(Debug, serde::Serialize, serde::Deserialize)]
    struct Policy {
        #[serde(skip)]
        retries: u8,
        limits: std::collections::HashMap<u8, u8>,
    }
    impl Default for Policy {
        fn default() -> Self {
            Self {
                retries: 3,
                ..no_retries()
            }
        }
    }
    fn no_retries() -> Policy {
        Policy {
            retries: 0,
            limits: (0..20).zip(1..).collect(),
        }
    }

    #[llm_output]
    struct ByDefault {
        #[llm(skip)]
        policy: Policy,
        name: String,
    }
    #[llm_output]
    struct ByFunction {
        #[llm(skip = Policy::default)]
        policy: Policy,
        name: String,
    }
    #[llm_output]
    struct Readable {
        #[llm(skip = no_retries)]
        policy: Policy,
        #[llm(skip)]
        #[serde(default)]
        fallback: Policy,
        name: String,
    }

    for schema in [ByDefault::schema(), ByFunction::schema()] {
        let problem = schema.problem().unwrap().to_string();
        assert!(problem.contains("`policy` of `By"), "{problem}");
    }
    let read = Readable::parse(r#"{"name": "Tea"}"#).unwrap();
    assert_eq!((read.policy.limits.len(), read.fallback.retries), (20, 3));
}

#[test]
fn a_json_number_keeps_every_digit_of_a_large_integer() {
    let numbers = Vec::<serde_json::Number>::parse("[18446744073709551615, -1, 0.5]").unwrap();

    assert_eq!(json!(numbers), json!([u64::MAX, -1, 0.5]));
}
