//! Attributes, schemas, parsing and checks.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use serde_json::json;
use structout_runtime::schema::{self, Change, Dialect, Diff, DiffError, Schema, ToolDefinition};
use structout_runtime::testing::{self, Sample};
use structout_runtime::{
    LlmOutput, Parsed, Parser, Repair, RepairKind, Shape, Violation, ViolationKind, Violations, llm_output,
};
use validator::Validate;

const MAX_UNITS: u16 = 500;

#[llm_output(name = "file_claim", description = "A claim.", rule(is_ordered, description = "`to` is later."))]
#[derive(Clone, Debug, PartialEq)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Claim {
    /// As the customer wrote it.
    #[llm(quoted, pattern = r"^[A-Z]-\d+$", example = "B-7")]
    order_id: Option<String>,
    #[llm(trim, length(min = 1, max = 40), description = "One line.", rule = is_polite)]
    summary: String,
    #[llm(one_of("low", "high"))]
    urgency: String,
    #[llm(range(min = 1, max = MAX_UNITS))]
    units: u16,
    #[llm(range(exclusive_min = 0.0, exclusive_max = 1.0))]
    share: f64,
    #[llm(one_of(0, 15, 30))]
    from: i8,
    #[llm(unsent(range(max = 90)))]
    to: i8,
    #[llm(unique, each(email), length(equal = 1))]
    notify: Vec<String>,
    #[llm(url)]
    link: String,
    #[llm(url(hosts("example.com")), sensitive)]
    receipt: String,
    #[llm(wire = String, example = ["192.0.2.1:80"])]
    peer: SocketAddr,
    #[serde(default, alias = "labels")]
    tags: BTreeMap<String, u64>,
    remedy: Remedy,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Remedy {
    #[llm(description = "Money back.")]
    Refund {
        cents: u64,
    },
    Nothing,
}

fn is_ordered(claim: &Claim) -> Result<(), Violation> {
    if claim.from < claim.to { Ok(()) } else { Err(Violation::new("must be later").at("to")) }
}

fn is_polite(summary: &str) -> Result<(), Violation> {
    if summary.contains('!') { Err(Violation::new("shouts").needs_review()) } else { Ok(()) }
}

#[derive(Debug, PartialEq, Serialize, Deserialize, LlmOutput, Validate)]
#[llm(name = "signup", crate = structout_runtime)]
struct Signup {
    #[validate(range(min = 18))]
    age: u8,
    #[validate(url)]
    site: String,
}

#[llm_output]
struct Page<T> {
    rows: Vec<T>,
    next: Option<Box<Page<T>>>,
}

#[llm_output]
struct Foreign {
    day: chrono::NaiveDate,
    instant: jiff::Timestamp,
    id: uuid::Uuid,
    link: url::Url,
    price: rust_decimal::Decimal,
    ranked: indexmap::IndexMap<String, (u8, char)>,
    seen: HashSet<i64>,
    any: serde_json::Value,
}

const CLAIM: &str = r#"{"orderId":"A-102","summary":" Late ","urgency":"low","units":2,"share":0.5,"from":15,
    "to":20,"notify":["a@example.com"],"link":"https://example.org/","receipt":"https://example.com/r",
    "peer":"192.0.2.1:80","tags":[{"key":"k","value":18446744073709551615}],"remedy":{"kind":"refund","cents":5}}"#;

pub fn run() -> crate::Outcome {
    parsing()?;
    schemas()
}

fn parsing() -> crate::Outcome {
    let claim = Claim::parse(CLAIM)?;
    assert_eq!((claim.summary.as_str(), claim.tags["k"]), ("Late", u64::MAX));
    claim.check()?;
    assert_eq!(Claim::parse(&testing::wire_json(&claim)?)?, claim);

    let violations: Violations = Claim { to: 3, ..claim.clone() }.check().unwrap_err();
    let first: &Violation = &violations[0];
    assert_eq!((first.path(), first.message(), first.kind()), ("to", "must be later", ViolationKind::Rule));
    assert!(
        Claim { summary: "Now!".into(), ..claim }.check().unwrap_err().iter().all(Violation::is_for_review)
    );

    let parser: Parser<'_, Claim> = Claim::parser().source("Order A-1").source(String::from("Hello"));
    assert_eq!(parser.parse(CLAIM).unwrap_err()[0].kind(), ViolationKind::Quote);
    assert_eq!(parser.parse_field("units", &json!("3"))?, json!(3));
    assert_eq!(parser.parse_field("remedy.cents", &json!(-1)).unwrap_err()[0].kind(), ViolationKind::Schema);
    assert_eq!(parser.max_reply_bytes(9).parse(CLAIM).unwrap_err()[0].kind(), ViolationKind::Limit);

    let messy = "<think>Hm.</think>```json\n{'age': \"30\", site: \"https://example.com\",}\n```";
    let Parsed { value, repairs, .. } = Signup::parser().parse(messy)?;
    assert_eq!(value, Signup { age: 30, site: "https://example.com".into() });
    let kinds: HashSet<RepairKind> = repairs.iter().map(|Repair { kind, .. }| *kind).collect();
    use RepairKind as K;
    assert_eq!(kinds, [K::Surroundings, K::Quotes, K::BareKey, K::TrailingComma, K::Stringified].into());
    let others =
        [K::ByteOrderMark, K::Comment, K::PythonLiteral, K::RawControl, K::FullWidth, K::WholeNumber];
    let of_form = [K::Spelling, K::NestedJson, K::LoneItem, K::Wrapper, K::MissingField, K::ExtraField];
    assert!(others.iter().chain(&of_form).all(|kind| !kinds.contains(kind)));
    assert!(repairs.iter().any(|repair| repair.path == "age" && !repair.to_string().is_empty()));
    assert!(Signup::parser().exact(true).parse(messy).is_err());
    assert_eq!(Signup::parse("No.").unwrap_err()[0].kind(), ViolationKind::Syntax);
    assert_eq!(Signup::parse(r#"{"age":17,"site":"https://example.com"}"#).unwrap_err()[0].path(), "age");
    assert_eq!(Vec::<u8>::parser().parse("[1]")?.repairs[0].kind, K::PlainForm);

    for Sample { value, json, .. } in testing::samples::<Foreign>(7).take(3) {
        value.check()?;
        assert_eq!(Foreign::parse(&json)?.price, value.price);
    }
    Ok(())
}

fn schemas() -> crate::Outcome {
    const SHAPE: &Shape = Claim::SHAPE;
    assert_eq!(SHAPE.name(), Some("Claim"));
    let (schema, tool): (&'static Schema, &'static ToolDefinition) = (Claim::schema(), Claim::tool());
    assert_eq!((schema.name(), tool.name(), tool.description()), ("file_claim", "file_claim", "A claim."));
    assert!(tool.strict() && schema.problem().is_none());
    assert_eq!(tool.parameters().fingerprint(), schema.fingerprint());
    assert_eq!(serde_json::to_value(tool)?["function"]["parameters"], serde_json::to_value(schema)?);
    assert_eq!(schema.to_string(), schema.as_json());

    use Dialect::{Anthropic, Gemini, LlamaCpp, Local, OpenAi, OpenAiFineTuned, Standard};
    for dialect in [OpenAi, OpenAiFineTuned, Anthropic, Gemini, LlamaCpp, Local, Standard] {
        testing::assert_accepted::<Claim>(dialect);
        assert_eq!(Claim::schema_for(dialect).structural_fingerprint(), "33c298beb38180d5");
    }
    assert_eq!(Signup::schema().structural_fingerprint(), "1dcdd75a4aff3898");
    assert_eq!(Page::<u8>::schema().name(), "Page_U8");
    assert!(Page::<u8>::schema_for(Anthropic).problem().is_some());

    testing::assert_compatible::<Claim>(Claim::schema_for(Standard).as_json());
    let diff: Diff = schema::diff(u8::schema().as_json(), u16::schema().as_json())?;
    let Change { path, what, breaks_old_readers, breaks_old_data, .. } = &diff.changes[0];
    assert!(diff.is_breaking() && *breaks_old_readers && !breaks_old_data && path == "value");
    assert!(diff.to_string().contains(what));
    let _: DiffError = schema::diff("[]", "{}").unwrap_err();
    Ok(())
}
