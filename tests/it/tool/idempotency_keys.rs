//! Tests that equal arguments have one default idempotency key in any form, so that their write
//! runs once.

use rust_decimal::Decimal;
use serde_json::{Value, json};
use structout_runtime::model::Reply;
use structout_runtime::testing::{samples, wire_json};
use structout_runtime::tool::ToolStatus::{self, Repeated};
use structout_runtime::{Checkpoint, Decision, LlmOutput, Output, Tool, llm_output};

use super::fixtures::{Refund, ask_as_customer, counting_write, refund_call, resume, valid_answer};
use crate::output::kinds::{Kind, assert_holds_for_every_kind, every_kind};
use crate::support::failing_tool::complain;
use crate::support::script::{script, statuses, tool_calls};
use crate::support::tickets::Counter;

/// Returns the default idempotency key for each of these arguments, each from a run of its own.
fn default_keys<A: LlmOutput + Send>(all_arguments: &[String]) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let key = |arguments: &String| {
        let model = script([
            tool_calls(&[("c", A::tool().name(), arguments)]),
            valid_answer(),
        ]);
        let mut report = runtime
            .block_on(
                ask_as_customer(&model.client())
                    .tool(counting_write::<A>(&Counter::default()))
                    .run(),
            )
            .unwrap()
            .report;
        report
            .tool_calls
            .remove(0)
            .idempotency_key
            .unwrap_or_else(|| panic!("{arguments} is not valid"))
    };
    all_arguments.iter().map(key).collect()
}

/// Returns `reply`, and copies of it with other forms of its decimals, instants, ids and durations,
/// and with its outermost lists reversed.
fn other_forms(reply: &str) -> Vec<String> {
    let swaps = [
        (r#""1200""#, r#""1200.00""#),
        (r#""19.99""#, r#""19.990""#),
        ("2031-04-09T14:30:00Z", "2031-04-09T16:30:00+02:00"),
        ("T14:30:00+00:00[UTC]", "T16:30:00+02:00[+02:00]"),
        ("6f1c2b9e", "6F1C2B9E"),
        ("PT2H30M", "PT150M"),
        ("2001:db8::1", "2001:DB8:0::1"),
    ];

    fn reverse(value: &mut serde_json::Value) {
        match value {
            serde_json::Value::Array(items) => items.reverse(),
            serde_json::Value::Object(members) => members.values_mut().for_each(reverse),
            _ => {}
        }
    }

    let mut reversed = serde_json::from_str(reply).unwrap();
    reverse(&mut reversed);
    let swapped = swaps
        .iter()
        .filter(|(from, _)| reply.contains(from))
        .map(|(from, to)| reply.replace(from, to));
    swapped
        .chain([reversed.to_string(), reply.to_owned()])
        .collect()
}

#[test]
fn equal_values_have_equal_keys_and_different_values_different_ones() {
    /// The library cannot walk a foreign type, so the key of this one is made from its JSON. Equal
    /// values of `own` have to share a key on that path too.
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct BesideForeign<T> {
        own: T,
        // The bound leaves one value, so that samples differ only in `own`.
        #[llm(wire = u8, range(max = 0))]
        foreign: std::num::Wrapping<u8>,
    }

    /// Asserts that two forms of sample values have one key exactly if they parse to one value.
    fn assert_keys_match_values<T: Kind>() {
        let seed = 3;
        let replies: Vec<_> = samples::<T>(seed)
            .take(6)
            .map(|sample| wire_json(&sample.value).unwrap())
            .flat_map(|reply| other_forms(&reply))
            .collect();
        let values: Vec<_> = replies
            .iter()
            .map(|reply| T::parse(reply).unwrap())
            .collect();

        let keys = default_keys::<T>(&replies);

        for (a, b) in (0..replies.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            assert_eq!(
                keys[a] == keys[b],
                values[a] == values[b],
                "{} and {}",
                replies[a],
                replies[b]
            );
        }
    }

    fn property<T: Kind>() {
        assert_keys_match_values::<T>();
        assert_keys_match_values::<BesideForeign<T>>();
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[tokio::test]
async fn one_amount_in_two_forms_is_paid_once() {
    let runs = Counter::default();
    let model = script([
        refund_call("a", "59.00"),
        refund_call("b", "59"),
        refund_call("c", "59.01"),
        valid_answer(),
    ]);

    let report = ask_as_customer(&model.client())
        .tool(counting_write::<Refund>(&runs))
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(
        (statuses(&report), runs.get()),
        (vec![ToolStatus::Ok, Repeated, ToolStatus::Ok], 2)
    );
}

#[tokio::test]
async fn a_converted_value_in_two_forms_is_paid_once() {
    #[llm_output]
    #[serde(try_from = "String")]
    struct Money(Decimal);
    impl TryFrom<String> for Money {
        type Error = rust_decimal::Error;

        fn try_from(text: String) -> Result<Self, Self::Error> {
            text.parse().map(Self)
        }
    }
    #[derive(LlmOutput, serde::Deserialize)]
    #[llm(name = "refund")]
    struct WithTryFrom {
        amount: Money,
    }
    #[llm_output(name = "refund")]
    struct WithWireType {
        #[llm(wire = String)]
        amount: Decimal,
    }

    /// Refunds 59.00, 59 and 59.01. Returns the statuses, and whether the first two share a key.
    async fn refund_three_times<A: LlmOutput + Send>() -> (Vec<ToolStatus>, bool) {
        let model = script([
            refund_call("a", "59.00"),
            refund_call("b", "59"),
            refund_call("c", "59.01"),
            valid_answer(),
        ]);
        let report = ask_as_customer(&model.client())
            .tool(counting_write::<A>(&Counter::default()))
            .run()
            .await
            .unwrap()
            .report;
        (
            statuses(&report),
            report.tool_calls[0].idempotency_key == report.tool_calls[1].idempotency_key,
        )
    }

    let expected = (vec![ToolStatus::Ok, Repeated, ToolStatus::Ok], true);
    assert_eq!(refund_three_times::<WithTryFrom>().await, expected);
    assert_eq!(refund_three_times::<WithWireType>().await, expected);
}

#[tokio::test]
async fn a_write_that_an_earlier_release_stored_under_another_key_is_not_repeated() {
    let runs = Counter::default();
    let tool =
        || counting_write::<Refund>(&runs).needs_approval(|refund| refund.amount > 100.into());
    let model = script([refund_call("a", "59.00"), refund_call("b", "590.00")]);
    let error = ask_as_customer(&model.client())
        .tool(tool())
        .await
        .unwrap_err();

    // The checkpoint is rewritten as an earlier release stored it: with other keys, and with the
    // amount as the model wrote it.
    let mut stored = serde_json::to_string(error.checkpoint().unwrap())
        .unwrap()
        .replace(r#"\"59\","#, r#"\"59.00\","#);
    assert!(stored.contains("59.00"));
    for (call, old) in error.report().tool_calls.iter().zip(["old-59", "old-590"]) {
        stored = stored.replace(call.idempotency_key.as_ref().unwrap(), old);
    }
    let mut checkpoint: Checkpoint = serde_json::from_str(&stored).unwrap();
    checkpoint.decide("b", Decision::approve("lead")).unwrap();

    let resumed = resume(
        [
            refund_call("c", "59"),
            refund_call("d", "590"),
            valid_answer(),
        ],
        &checkpoint,
    )
    .tool(tool());
    let calls = resumed.run().await.unwrap().report.tool_calls;

    let keys: Vec<_> = calls
        .iter()
        .map(|call| call.idempotency_key.as_deref().unwrap())
        .collect();
    assert_eq!(
        (keys, runs.get()),
        (vec!["old-59", "old-590", "old-59", "old-590"], 2)
    );
}

#[tokio::test]
async fn a_write_from_a_json_schema_is_not_repeated_for_another_form_of_its_value() {
    let uuid = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    // Each case has a format, two values, and how often the write runs.
    for (format, first, second, runs) in [
        ("uuid", uuid, &*uuid.to_uppercase(), 1),
        (
            "date-time",
            "2026-01-01T10:00:00Z",
            "2026-01-01T11:00:00+01:00",
            1,
        ),
        (
            "note",
            "2026-01-01 10:00 12 apples",
            "2026-01-01 10:00 12 pears",
            2,
        ),
        (
            "date-time",
            "2026-01-01T10:00:00.1Z",
            "2026-01-01T10:00:00.2Z",
            2,
        ),
        (
            "date-time",
            "2026-01-01T10:00:00Z",
            "2026-01-01T10:00:01Z",
            2,
        ),
    ] {
        let schema =
            json!({"properties": {"n": {"type": "string", "format": format}}, "required": ["n"]});
        let arguments = Output::from_json_schema(&schema.to_string())
            .unwrap()
            .name("book");
        let tool = Tool::write(async |_: Value, _| Ok("booked")).arguments(&arguments);
        let book = |id, n| tool_calls(&[(id, "book", &json!({ "n": n }).to_string())]);
        let client = script([book("1", first), book("2", second), Reply::text("Booked.")]).client();

        let calls = complain(&client)
            .tool(tool)
            .run()
            .await
            .unwrap()
            .report
            .tool_calls;

        assert_eq!(
            calls
                .iter()
                .filter(|call| call.status == ToolStatus::Ok)
                .count(),
            runs,
            "{second}"
        );
    }
}
