//! The value of a `sensitive` field never appears in an error, a report, a trace or an audit
//! record.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use structout_runtime::model::{Finish, Reply};
use structout_runtime::testing::samples;
use structout_runtime::{ErrorKind, Extract, LlmOutput, Tool, Violation, llm_output};

use super::{SEED, damage, new_runtime};
use crate::decode::schema_agreement::mutate::TOKEN;
use crate::output::kinds::{Kind, assert_holds_for_every_kind, every_kind};
use crate::run::observability::capture_traces;
use crate::support::script::{script, tool_calls};
use crate::support::tickets::customer;

/// The sensitive value. The replies in these tests spell it out.
const SECRET: &str = "41114111";

// `Hidden` wraps any type in a sensitive field, after one field that is not sensitive.
#[llm_output]
#[derive(Debug, PartialEq)]
struct Hidden<T> {
    is_urgent: bool,
    #[llm(sensitive)]
    secret: T,
}

/// Runs a call, and returns all that it reveals apart from its value: the log, what the hooks see,
/// and the report or the error.
async fn run_diagnostics<T: LlmOutput + Send>(
    replies: Vec<Reply>,
    configure: impl Fn(Extract<T>) -> Extract<T>,
) -> String {
    let diagnostics = Arc::new(Mutex::new(String::new()));
    let attempts = diagnostics.clone();
    let audits = diagnostics.clone();
    let client = script(replies)
        .client()
        .on_attempt(move |attempt| *attempts.lock().unwrap() += &format!("{attempt:?}"))
        .on_audit(move |record| {
            *audits.lock().unwrap() += &format!("{:?}", (&record.result, &record.violations))
        });

    let log = capture_traces(async {
        let result = match configure(client.extract::<T>("x").reasks(0)).run().await {
            Ok(outcome) => format!("{:?}", outcome.report),
            Err(error) => format!("{error} {error:?} {:?}", error.report()),
        };
        *diagnostics.lock().unwrap() += &result;
    })
    .await;

    log + &diagnostics.lock().unwrap()
}

/// Asserts that a call that gets this reply does not reveal `SECRET`, and returns its diagnostics.
async fn assert_redacted<T: LlmOutput + Send>(reply: &str) -> String {
    let diagnostics = run_diagnostics::<T>(vec![Reply::text(reply)], |call| call).await;
    assert!(!diagnostics.contains(SECRET), "{reply} is in {diagnostics}");
    diagnostics
}

#[test]
fn a_sensitive_field_of_any_kind_appears_nowhere() {
    fn property<T: Kind>() {
        let runtime = new_runtime();
        let mut rng = Rng::with_seed(SEED);

        for sample in samples::<Hidden<T>>(SEED).take(4) {
            // The first three tokens are the two keys and the flag, which are not sensitive.
            let tokens: Vec<_> = TOKEN
                .find_iter(&sample.json)
                .skip(3)
                .map(|token| token.range())
                .collect();

            // The secret replaces one token, as a string, as a number, and as a key and its value.
            for secret_json in [
                format!("\"{SECRET}\""),
                SECRET.to_owned(),
                format!("{{\"{SECRET}\":\"{SECRET}\"}}"),
            ] {
                let Some(token) = rng.choice(&tokens) else {
                    continue;
                };
                let mut reply = sample.json.clone();
                reply.replace_range(token.clone(), &secret_json);

                for text in damage::all(&reply, &sample.json, 1, &mut rng)
                    .iter()
                    .chain([&reply])
                {
                    runtime.block_on(assert_redacted::<Hidden<T>>(text));
                }
            }
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[llm_output(name = "charge")]
#[derive(Debug)]
struct Card {
    #[llm(sensitive)]
    number: String,
}

#[tokio::test]
async fn a_string_given_in_place_of_an_object_with_a_sensitive_field_is_redacted() {
    #[llm_output]
    struct Payment {
        card: Card,
        #[llm(range(max = 9))]
        tries: u8,
    }

    #[llm_output]
    #[serde(untagged)]
    enum PaymentMethod {
        Card {
            #[llm(sensitive)]
            number: bool,
            holder: u8,
        },
        Voucher {
            number: u8,
            shop: u8,
        },
    }

    let diagnostics = assert_redacted::<Payment>(r#"{"card":"41114111","tries":12}"#).await;
    assert!(
        diagnostics.contains("card: must be an object") && diagnostics.contains("but is 12"),
        "{diagnostics}"
    );
    assert_redacted::<Vec<Card>>(r#"{"items":"41114111; 2"}"#).await;
    assert_redacted::<BTreeMap<u8, Card>>(r#"{"items":["41114111"]}"#).await;
    assert_redacted::<PaymentMethod>(r#"{"number":"41114111","shop":1}"#).await;
}

#[tokio::test]
async fn a_sensitive_maps_keys_and_values_are_redacted() {
    #[llm_output]
    struct Flat {
        id: u8,
        #[llm(sensitive)]
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }

    assert_redacted::<Flat>(r#"{"id":1,"a":"41114111"}"#).await;
    assert_redacted::<Flat>(r#"{"id":1,"41114111":2,}"#).await;

    let broken = r#"{"is_urgent":true,"secret":{"41114111": oops}}"#;
    let diagnostics = assert_redacted::<Hidden<BTreeMap<String, u8>>>(broken).await;

    assert!(
        diagnostics.contains("near secret.[redacted]"),
        "{diagnostics}"
    );
}

#[tokio::test]
async fn a_checks_message_and_path_are_redacted_however_the_value_is_escaped() {
    let reply = Reply::text(r#"{"number":"41114111\n\"x\""}"#);

    let diagnostics = run_diagnostics::<Card>(vec![reply], |call| {
        call.check(|card| {
            Err(Violation::new(format!("{:?} is blocked", card.number)).at(&card.number))
        })
    })
    .await;

    assert!(
        diagnostics.contains("is blocked") && !diagnostics.contains(SECRET),
        "{diagnostics}"
    );
}

#[tokio::test]
async fn a_truncated_reply_is_redacted() {
    let mut truncated = Reply::text(r#"{"number":"41114111"#);
    truncated.finish = Finish::Length;

    let diagnostics =
        run_diagnostics::<Card>(vec![truncated.clone(), truncated], |call| call).await;

    assert!(!diagnostics.contains(SECRET));
}

#[tokio::test]
async fn tool_calls_are_redacted_even_when_the_tools_name_is_misspelt() {
    let arguments = r#"{"number":"41114111"}"#;
    let replies = vec![
        tool_calls(&[("a", "charge", arguments), ("b", "chrage", arguments)]),
        Reply::text("1"),
    ];
    let echo = Tool::write(|card: Card, _| async move { Ok(format!("charged {}", card.number)) });

    let diagnostics =
        run_diagnostics::<u8>(replies, |call| call.caller(customer()).tool(echo.clone())).await;

    assert!(
        diagnostics.contains("charged [redacted]") && !diagnostics.contains(SECRET),
        "{diagnostics}"
    );
}

#[tokio::test]
async fn the_rejected_value_and_the_checkpoint_keep_what_the_report_redacts() {
    let reply = r#"{"number":"41114111"}"#;
    let review = |_: &Card| Err(Violation::new("is new").needs_review());

    let error = script([Reply::text(reply)])
        .client()
        .extract::<Card>("x")
        .check(review)
        .await
        .unwrap_err();

    assert_eq!(
        error.report().attempts[0].raw.as_deref(),
        Some(r#"{"number":"[redacted]"}"#)
    );
    assert_eq!(error.rejected::<Card>().unwrap().number, SECRET);

    let charge = Tool::write(|_: Card, _| async { Ok(()) }).needs_approval(|_| true);

    let error = script([tool_calls(&[("a", "charge", reply)])])
        .client()
        .extract::<u8>("x")
        .caller(customer())
        .tool(charge)
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Paused);
    assert_eq!(error.checkpoint().unwrap().pending()[0].arguments, reply);
    assert!(!format!("{:?}", error.report()).contains(SECRET));
}

#[tokio::test]
async fn a_value_is_redacted_when_a_check_prints_it_in_another_format() {
    type Details = Hidden<(chrono::NaiveDateTime, uuid::Uuid, f64)>;

    // `Display` writes each of these three values differently from the reply.
    let reply = concat!(
        r#"{"is_urgent":true,"secret":["1984-03-02T10:00:00","#,
        r#""6F1C2B9E-4D3A-4E8F-9B7A-2C5D8E1F0A34",84123.0]}"#,
    );
    let print = |details: &Details| {
        Err(Violation::new(format!(
            "{} {} {}",
            details.secret.0, details.secret.1, details.secret.2
        )))
    };

    let diagnostics =
        run_diagnostics::<Details>(vec![Reply::text(reply)], |call| call.check(print)).await;

    assert!(
        ["1984-03", "6f1c2b9e", "84123"]
            .iter()
            .all(|secret| !diagnostics.contains(secret)),
        "{diagnostics}"
    );
}

#[tokio::test]
async fn a_tools_idempotency_key_and_truncated_result_are_redacted() {
    let card = r#"{"number":"41114111"}"#;
    let echo = || Tool::write(|card: Card, _| async move { Ok(format!("paid {}", card.number)) });

    // The limit of 12 bytes cuts the result to "paid " and the first 7 digits of the secret.
    for tool in [
        echo().idempotency_key(|_, card| format!("pay/{}", card.number)),
        echo().max_result_bytes(12),
    ] {
        let diagnostics = run_diagnostics::<u8>(
            vec![tool_calls(&[("a", "charge", card)]), Reply::text(card)],
            |call| call.caller(customer()).tool(tool.clone()),
        )
        .await;

        // A tool that never ran would have had nothing to reveal.
        assert!(diagnostics.contains("status: Ok"), "{diagnostics}");
        assert!(!diagnostics.contains(&SECRET[..7]), "{diagnostics}");
    }
}

#[tokio::test]
async fn a_tool_result_is_redacted_when_a_later_answer_shows_it_to_be_sensitive() {
    #[llm_output(name = "find")]
    struct Find;

    let card = r#"{"number":"41114111"}"#;
    let find = Tool::read_only(|_: Find, _| async { Ok(SECRET) });

    let diagnostics = run_diagnostics::<Card>(
        vec![tool_calls(&[("a", "find", "{}")]), Reply::text(card)],
        |call| call.tool(find.clone()),
    )
    .await;

    assert!(
        diagnostics.contains("Valid") && !diagnostics.contains(SECRET),
        "{diagnostics}"
    );
}
