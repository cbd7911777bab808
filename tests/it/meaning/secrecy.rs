//! No text of a sensitive field is in an error, a report, a trace or an audit record.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use structout_runtime::model::{Finish, Reply};
use structout_runtime::testing::samples;
use structout_runtime::{ErrorKind, Extract, LlmOutput, Tool, Violation, llm_output};

use super::{SEED, damage};
use crate::agreement::mutate::TOKEN;
use crate::kinds::{Kind, assert_holds, every_kind};
use crate::observability::traced;
use crate::support::desk::customer;
use crate::support::script::{calls, script};

const SECRET: &str = "41114111";

#[llm_output]
#[derive(Debug, PartialEq)]
struct Hidden<T> {
    is_urgent: bool,
    #[llm(sensitive)]
    secret: T,
}

/// All that the caller, the hooks and the log are told of a run, but for its value.
async fn told<T: LlmOutput + Send>(
    replies: Vec<Reply>,
    set_up: impl Fn(Extract<T>) -> Extract<T>,
) -> String {
    let told = Arc::new(Mutex::new(String::new()));
    let (attempts, audits) = (told.clone(), told.clone());
    let client = (script(replies).client())
        .on_attempt(move |attempt| *attempts.lock().unwrap() += &format!("{attempt:?}"))
        .on_audit(move |record| {
            *audits.lock().unwrap() += &format!("{:?}", (&record.result, &record.violations))
        });
    let log = traced(async {
        let said = match set_up(client.extract::<T>("x").reasks(0)).run().await {
            Ok(outcome) => format!("{:?}", outcome.report),
            Err(error) => format!("{error} {error:?} {:?}", error.report()),
        };
        *told.lock().unwrap() += &said;
    });
    let log = log.await;
    log + &told.lock().unwrap()
}

async fn assert_hidden<T: LlmOutput + Send>(reply: &str) -> String {
    let told = told::<T>(vec![Reply::text(reply)], |call| call).await;
    assert!(!told.contains(SECRET), "{reply} is in {told}");
    told
}

#[test]
fn a_sensitive_field_of_any_kind_appears_nowhere() {
    fn property<T: Kind>() {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        let mut rng = Rng::with_seed(SEED);
        for sample in samples::<Hidden<T>>(SEED).take(4) {
            // The first three are the two keys and the flag.
            let tokens: Vec<_> = TOKEN
                .find_iter(&sample.json)
                .skip(3)
                .map(|token| token.range())
                .collect();
            for planted in [
                format!("\"{SECRET}\""),
                SECRET.to_owned(),
                format!("{{\"{SECRET}\":\"{SECRET}\"}}"),
            ] {
                let (mut reply, Some(token)) = (sample.json.clone(), rng.choice(&tokens)) else {
                    continue;
                };
                reply.replace_range(token.clone(), &planted);
                for text in damage::all(&reply, &sample.json, 1, &mut rng)
                    .iter()
                    .chain([&reply])
                {
                    runtime.block_on(assert_hidden::<Hidden<T>>(text));
                }
            }
        }
    }
    assert_holds(&every_kind!(property));
}

#[llm_output(name = "charge")]
#[derive(Debug)]
struct Card {
    #[llm(sensitive)]
    number: String,
}

#[tokio::test]
async fn a_text_in_the_place_of_what_holds_a_sensitive_field_is_not_quoted() {
    #[llm_output]
    struct Payment {
        card: Card,
        #[llm(range(max = 9))]
        tries: u8,
    }
    #[llm_output]
    #[serde(untagged)]
    enum Means {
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
    let told = assert_hidden::<Payment>(r#"{"card":"41114111","tries":12}"#).await;
    assert!(
        told.contains("card: must be an object") && told.contains("but is 12"),
        "{told}"
    );
    assert_hidden::<Vec<Card>>(r#"{"items":"41114111; 2"}"#).await;
    assert_hidden::<BTreeMap<u8, Card>>(r#"{"items":["41114111"]}"#).await;
    assert_hidden::<Means>(r#"{"number":"41114111","shop":1}"#).await;
}

#[tokio::test]
async fn a_sensitive_maps_keys_and_values_are_not_quoted() {
    #[llm_output]
    struct Flat {
        id: u8,
        #[llm(sensitive)]
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    assert_hidden::<Flat>(r#"{"id":1,"a":"41114111"}"#).await;
    assert_hidden::<Flat>(r#"{"id":1,"41114111":2,}"#).await;
    let broken = r#"{"is_urgent":true,"secret":{"41114111": oops}}"#;
    let told = assert_hidden::<Hidden<BTreeMap<String, u8>>>(broken).await;
    assert!(told.contains("near secret.[redacted]"), "{told}");
}

#[tokio::test]
async fn a_checks_message_and_path_lose_the_value_in_any_quoting() {
    let reply = Reply::text(r#"{"number":"41114111\n\"x\""}"#);
    let told = told::<Card>(vec![reply], |call| {
        call.check(|card| {
            Err(Violation::new(format!("{:?} is blocked", card.number)).at(&card.number))
        })
    });
    let told = told.await;
    assert!(
        told.contains("is blocked") && !told.contains(SECRET),
        "{told}"
    );
}

#[tokio::test]
async fn cut_replies_and_tool_calls_are_redacted_too() {
    let mut cut = Reply::text(r#"{"number":"41114111"#);
    cut.finish = Finish::Length;
    assert!(
        !told::<Card>(vec![cut.clone(), cut], |call| call)
            .await
            .contains(SECRET)
    );

    let arguments = r#"{"number":"41114111"}"#;
    let replies = vec![
        calls(&[("a", "charge", arguments), ("b", "chrage", arguments)]),
        Reply::text("1"),
    ];
    let echo = Tool::write(|card: Card, _| async move { Ok(format!("charged {}", card.number)) });
    let told = told::<u8>(replies, |call| call.caller(customer()).tool(echo.clone())).await;
    assert!(
        told.contains("charged [redacted]") && !told.contains(SECRET),
        "{told}"
    );
}

#[tokio::test]
async fn the_value_and_the_checkpoint_keep_what_the_report_hides() {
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
    let error = script([calls(&[("a", "charge", reply)])])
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
async fn a_value_that_a_check_prints_in_its_types_own_way_is_found() {
    type Facts = Hidden<(chrono::NaiveDateTime, uuid::Uuid, f64)>;
    let reply = r#"{"is_urgent":true,"secret":["1984-03-02T10:00:00","6F1C2B9E-4D3A-4E8F-9B7A-2C5D8E1F0A34",84123.0]}"#;
    let print = |facts: &Facts| {
        Err(Violation::new(format!(
            "{} {} {}",
            facts.secret.0, facts.secret.1, facts.secret.2
        )))
    };
    let told = told::<Facts>(vec![Reply::text(reply)], |call| call.check(print)).await;
    assert!(
        ["1984-03", "6f1c2b9e", "84123"]
            .iter()
            .all(|secret| !told.contains(secret)),
        "{told}"
    );
}

#[tokio::test]
async fn a_tools_key_and_result_lose_every_secret_of_the_run() {
    let card = r#"{"number":"41114111"}"#;
    let echo = || Tool::write(|card: Card, _| async move { Ok(format!("paid {}", card.number)) });
    for tool in [
        echo().idempotency_key(|_, card| format!("pay/{}", card.number)),
        echo().max_result_bytes(12),
    ] {
        let told = told::<u8>(
            vec![calls(&[("a", "charge", card)]), Reply::text(card)],
            |call| call.tool(tool.clone()),
        );
        let told = told.await;
        assert!(!told.contains(&SECRET[..7]), "{told}");
    }

    #[llm_output(name = "find")]
    struct Find;
    let find = Tool::read_only(|_: Find, _| async { Ok(SECRET) });
    let told = told::<Card>(
        vec![calls(&[("a", "find", "{}")]), Reply::text(card)],
        |call| call.tool(find.clone()),
    )
    .await;
    assert!(told.contains("Valid") && !told.contains(SECRET), "{told}");
}
