//! Quoted values that the sources neither confirm nor rule out, in answers and in tools' arguments.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Cache, Chunks, Decision, ErrorKind, LlmOutput, Media, Tool, ViolationKind, llm_output,
};

use super::Quoted;
use crate::support::bundles::BundleFiles;
use crate::support::script::{script, statuses, tool_calls};
use crate::support::tickets::{Counter, customer};

#[llm_output(name = "refund")]
#[derive(Debug)]
struct Refund {
    #[llm(quoted)]
    order: String,
}

#[llm_output(name = "schedule")]
#[derive(Debug)]
struct Payment {
    #[llm(quoted)]
    due: NaiveDate,
}

const DUE: &str = "Due 03/04/2026";
const APRIL: &str = r#"{"due": "2026-04-03"}"#;
const MARCH: &str = r#"{"due": "2026-03-04"}"#;
const KNOWN: &str = r#"{"order": "A-102"}"#;
const INVENTED: &str = r#"{"order": "Z-999"}"#;

fn logo() -> Media {
    Media::from_bytes(b"\x89PNG\r\n\x1a\n\0").unwrap()
}

fn always(reply: &'static str) -> Scripted {
    Scripted::from_fn(move |_| Ok(Reply::text(reply)))
}

fn done() -> Reply {
    Reply::text(r#"{"value": true}"#)
}

/// Returns a tool that counts its runs. It is a write if `writes` is set, and otherwise read-only.
fn counting<A: LlmOutput + Send>(runs: &Counter, writes: bool) -> Tool<A> {
    let runs = runs.clone();
    let body = move |_: A, _| {
        runs.add();
        async { Ok("done") }
    };
    if writes {
        Tool::write(body)
    } else {
        Tool::read_only(body)
    }
}

#[tokio::test]
async fn a_value_that_only_an_attachment_could_have_is_held_in_this_turn_and_later_ones() {
    let model = Scripted::texts([KNOWN, INVENTED, INVENTED]);
    let client = model.client();
    let with_logo = || client.extract::<Refund>("Refund A-102").attach(logo());

    let first = with_logo().run().await.unwrap();
    assert_eq!(first.value.order, "A-102");
    assert_eq!(first.report.notes, [""; 0]);

    let later = client.extract::<Refund>("Again").history(first.history);
    for call in [with_logo(), later] {
        let error = call.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NeedsReview);
        assert_eq!(error.violations()[0].path(), "order");
        assert!(error.to_string().contains("Media::with_text"), "{error}");
    }
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn no_tool_runs_on_an_argument_that_only_an_attachment_could_have() {
    for writes in [true, false] {
        let runs = Counter::default();
        let call = |arguments| {
            script([tool_calls(&[("1", "refund", arguments)]), done()])
                .client()
                .extract::<bool>("Refund A-102")
                .attach(logo())
                .caller(customer())
                .tool(counting::<Refund>(&runs, writes))
        };

        let error = call(INVENTED).await.unwrap_err();
        assert_eq!((error.kind(), runs.get()), (ErrorKind::Paused, 0));
        assert!(error.to_string().contains("Z-999"), "{error}");

        call(KNOWN).await.unwrap();
        assert_eq!(runs.get(), 1);
    }
}

#[tokio::test]
async fn a_write_on_an_ambiguous_date_runs_only_once_it_is_approved() {
    let runs = Counter::default();
    let error = script([tool_calls(&[("1", "schedule", APRIL)])])
        .client()
        .extract::<bool>(DUE)
        .caller(customer())
        .tool(counting::<Payment>(&runs, true))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), runs.get()), (ErrorKind::Paused, 0));
    assert!(error.to_string().contains("`locale`"), "{error}");

    let mut checkpoint = error.checkpoint().unwrap().clone();
    checkpoint.decide("1", Decision::approve("lead")).unwrap();
    let outcome = script([done()])
        .client()
        .resume::<bool>(checkpoint)
        .tool(counting::<Payment>(&runs, true))
        .run()
        .await
        .unwrap();

    assert_eq!(statuses(&outcome.report).last(), Some(&ToolStatus::Ok));
    assert_eq!(runs.get(), 1);
}

#[tokio::test]
async fn an_ambiguous_date_is_held_however_the_call_is_made() {
    for reply in [APRIL, MARCH] {
        let client = always(reply).client();
        let cached = client.clone().cache(Cache::in_memory());
        let call = || client.extract::<Payment>(DUE);
        let calls = [
            call(),
            call().votes(3),
            call().chunked(Chunks::chars(1000)),
            cached.extract::<Payment>(DUE),
            cached.extract::<Payment>(DUE),
        ];

        for call in calls {
            let error = call.await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NeedsReview, "{error}");
            assert!(error.to_string().contains("`locale`"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_bundles_locale_settles_an_ambiguous_date() {
    let files = |locale: &str| {
        BundleFiles::of::<Payment>("1")
            .with("examples.jsonl", "")
            .with_manifest_line(&format!("locale = {locale:?}"))
    };

    let payment = Scripted::texts([MARCH, APRIL])
        .client()
        .extract::<Payment>(DUE)
        .bundle(&files("en-GB").bundle())
        .await
        .unwrap();
    assert_eq!(payment.due.to_string(), "2026-04-03");

    let error = structout_runtime::bundle::Bundle::from_files(files("english").0).unwrap_err();
    assert!(error.to_string().contains("is not known"), "{error}");
}

#[test]
fn only_a_value_with_no_sure_place_needs_review() {
    /// Returns whether the value needs review. It must not be refused.
    fn is_held<T: LlmOutput>(source: &str, value: serde_json::Value) -> bool {
        let reply = json!({ "x": value }).to_string();
        let result = Quoted::<T>::parser().source(source).parse(&reply);
        result.err().is_some_and(|violations| {
            assert!(violations[0].is_for_review(), "{source}: {violations}");
            true
        })
    }

    assert!(is_held::<f64>("Total 1.234", json!(1234)));
    assert!(is_held::<NaiveDateTime>(
        "03/04/2026 14:30",
        json!("2026-04-03T14:30:00")
    ));

    assert!(!is_held::<f64>("Total 1.234, that is 1234", json!(1234)));
    assert!(!is_held::<NaiveDate>("04/04/2026", json!("2026-04-04")));
    assert!(!is_held::<String>(DUE, json!("03/04/2026")));
    assert!(!is_held::<NaiveTime>("Dinner at 7:30", json!("19:30:00")));
    assert!(!is_held::<NaiveDateTime>(
        "3 April 2026 at 9:30",
        json!("2026-04-03T09:30:00")
    ));
}

#[test]
fn a_sensitive_value_is_not_shown_in_its_review() {
    #[llm_output]
    struct Person {
        #[llm(quoted, sensitive)]
        due: NaiveDate,
    }

    let violations = Person::parser().source(DUE).parse(APRIL).err().unwrap();

    assert!(violations[0].is_for_review());
    assert!(!violations.to_string().contains("2026"), "{violations}");
}

#[test]
fn a_quoted_value_is_not_parsed_without_a_source_unless_the_check_is_skipped() {
    let all = [
        Refund::parse(KNOWN).unwrap_err(),
        Refund::parser().parse(KNOWN).unwrap_err(),
        Quoted::<u32>::parse(r#"{"x": 7}"#).err().unwrap(),
    ];
    for violations in all {
        let message = violations[0].message();
        assert_eq!(violations[0].kind(), ViolationKind::Quote);
        assert!(message.contains("`.source(..)`") && message.contains("skip_quoted"));
    }

    let skipped = Refund::parser().skip_quoted(true).parse(KNOWN).unwrap();
    assert_eq!(skipped.value.order, "A-102");

    // A null quotes nothing, so it needs no source.
    let nothing = Quoted::<Option<String>>::parse(r#"{"x": null}"#).unwrap();
    assert_eq!(nothing.x, None);
}
