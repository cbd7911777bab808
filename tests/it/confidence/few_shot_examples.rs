//! Picking the few-shot examples that are nearest to each input.

use serde_json::json;
use structout_runtime::bundle::Bundle;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::{Message, Origin, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, Examples, ViolationKind, llm_output};

use crate::support::bundles::{self, BundleFiles};

#[llm_output]
#[derive(Debug)]
struct Order {
    topic: String,
    #[llm(quoted)]
    id: Option<String>,
}

const ANSWER: &str = r#"{"topic": "refund", "id": null}"#;

fn order(topic: &str, id: Option<&str>) -> Order {
    Order {
        topic: topic.to_owned(),
        id: id.map(str::to_owned),
    }
}

/// Returns five examples, each with an id, an input and an answer. The last two are Chinese for
/// "refund" and "delivery".
fn pool() -> Examples {
    Examples::new([
        (
            "late",
            "My parcel A-1 has not arrived",
            order("delivery", Some("A-1")),
        ),
        (
            "refund",
            "I want a refund for my parcel",
            order("refund", None),
        ),
        ("login", "I cannot log in", order("account", None)),
        ("退款", "我想申请退款", order("refund", None)),
        ("快递", "我的快递还没有到", order("delivery", None)),
    ])
}

/// Returns a model that always gives [`ANSWER`].
fn refund_model() -> Scripted {
    Scripted::from_fn(|_| Ok(Reply::text(ANSWER)))
}

/// Returns the input and the answer of each example in a request.
fn shown_examples(request: &Request) -> Vec<(&str, &str)> {
    let mut examples = Vec::new();
    for pair in request.messages.windows(2) {
        if let [Message::User(input), Message::Assistant(answer)] = pair
            && input.origin == Origin::Example
        {
            examples.push((input.text.as_str(), answer.text.as_str()));
        }
    }
    examples
}

#[test]
fn the_nearest_case_is_found_through_inflection_typos_and_any_script() {
    let pool = pool();

    // Each row is an input, and the position in the pool of its nearest example.
    for (input, nearest) in [
        ("REFUNDED yet?", 1),
        ("still not arived", 0),
        ("ｌｏｇ ｉｎ", 2),
        ("怎么退款？", 3),
        ("快递在哪里", 4),
    ] {
        assert_eq!(pool.nearest(input, 1), [nearest], "{input}");
    }

    // An input that resembles no example gets them in the pool's order.
    assert_eq!(pool.nearest("🙂", usize::MAX), [0, 1, 2, 3, 4]);
    assert!(
        Examples::new([("", "", 0); 0])
            .nearest("anything", 3)
            .is_empty()
    );
}

#[tokio::test]
async fn picked_examples_follow_the_fixed_prompt_with_the_nearest_last() {
    let model = refund_model();
    let pool = pool();
    let call = |input| {
        model
            .client()
            .extract::<Order>(input)
            .examples_from(&pool, 2)
            .example("Hi", &order("none", None))
    };

    let first = call("Refund my parcel").run().await.unwrap().report;
    let second = call("How do I log in?").run().await.unwrap().report;

    assert_eq!(first.examples, ["late", "refund"]);
    assert_eq!(second.examples[1], "login");

    let requests = model.requests();
    let shown: Vec<_> = shown_examples(&requests[0])
        .into_iter()
        .map(|(input, _)| input)
        .collect();

    assert_eq!(
        shown,
        [
            "Hi",
            "My parcel A-1 has not arrived",
            "I want a refund for my parcel"
        ]
    );
    assert_eq!(requests[0].instructions, requests[1].instructions);
    assert_eq!(first.prompt_fingerprint, second.prompt_fingerprint);

    let fewer = call("Refund my parcel")
        .examples_from(&pool, 1)
        .run()
        .await
        .unwrap()
        .report;

    assert_ne!(fewer.prompt_fingerprint, first.prompt_fingerprint);
}

#[tokio::test]
async fn a_value_copied_from_an_example_fails_quoted() {
    let client = Scripted::texts([r#"{"topic": "delivery", "id": "A-1"}"#]).client();
    let call = client
        .extract::<Order>("My parcel has not arrived")
        .examples_from(&pool(), 1)
        .reasks(0);

    let error = call.await.unwrap_err();

    assert_eq!(
        (
            &error.report().examples[0][..],
            error.violations()[0].kind()
        ),
        ("late", ViolationKind::Quote)
    );
}

#[tokio::test]
async fn a_field_without_a_label_is_left_out_of_its_example() {
    // A `?` marks a field that has no label.
    let cases = Cases::<Order>::from_csv(
        "input,topic,expected.id\nlate parcel,delivery,?\nlate A-1,?,A-1\nlate,?,?",
    )
    .unwrap();
    let model = refund_model();

    model
        .client()
        .extract::<Order>("late parcel!")
        .examples_from(&cases.to_examples().unwrap(), 5)
        .await
        .unwrap();

    assert_eq!(
        shown_examples(&model.requests()[0]),
        [
            ("late A-1", r#"{"id":"A-1"}"#),
            ("late parcel", r#"{"topic":"delivery"}"#)
        ]
    );

    let unlabelled = Cases::<Order>::from_jsonl(r#"{"input": "late"}"#).unwrap();
    let error = unlabelled.to_examples().unwrap_err();

    assert!(error.to_string().contains("no case has a label"));
}

#[tokio::test]
async fn an_example_that_does_not_fit_the_call_is_replaced_by_the_next_nearest() {
    let call = refund_model()
        .client()
        .extract::<Order>("My parcel has not arrived")
        .choices("topic", ["refund"]);

    let report = call.examples_from(&pool(), 1).run().await.unwrap().report;

    assert_eq!(report.examples, ["refund"]);
    assert!(
        report.notes[0].starts_with("the example `late` was passed over: topic"),
        "{:?}",
        report.notes
    );
}

#[tokio::test]
async fn a_custom_ranking_replaces_bm25() {
    let ranked = |positions: Result<Vec<usize>, &'static str>| {
        let pool = pool().ranked_by("mine", move |_| std::future::ready(positions.clone()));
        refund_model()
            .client()
            .extract::<Order>("Refund!")
            .examples_from(&pool, 2)
            .run()
    };

    // A repeated position counts once, and the nearest example comes last.
    assert_eq!(
        ranked(Ok(vec![2, 2, 4, 1])).await.unwrap().report.examples,
        ["快递", "login"]
    );

    for (positions, cause) in [
        (Ok(vec![5]), "has no position 5"),
        (Err("the index is down"), "the index is down"),
    ] {
        let error = ranked(positions).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::CheckFailed && error.to_string().contains(cause),
            "{error}"
        );
        assert!(error.report().attempts.is_empty());
    }
}

#[tokio::test]
async fn each_chunk_gets_its_own_examples() {
    let model = refund_model();
    let input = format!(
        "{}\n\n{}",
        "I cannot log in. ".repeat(14),
        "我想申请退款。".repeat(34)
    );
    let call = model
        .client()
        .extract::<Order>(input)
        .chunked(Chunks::chars(250).overlap(0));

    let outcome = call.examples_from(&pool(), 1).run().await.unwrap();

    assert_eq!(outcome.report.examples, ["login", "退款"]);
}

#[tokio::test]
async fn an_evaluation_never_shows_a_case_its_own_label() {
    let case = |id: &str, input: &str| Case::new(id, input, json!({"topic": id}));
    let cases = Cases::<Order>::new([
        case("a", "Where is my parcel?"),
        case("b", "Refund my parcel"),
    ])
    .unwrap();
    let pool = [
        case("a", "Where is my parcel now"),
        case("copy", "where is my PARCEL \u{2764}\u{fe0f}"),
        case("b", "Refund my parcel"),
    ];
    let pool = Cases::<Order>::new(pool).unwrap().to_examples().unwrap();
    let model = refund_model();
    let call = |case: &Case| {
        model
            .client()
            .extract(&case.input)
            .examples_from(&pool, 3)
            .example("Refund my parcel!", &order("b", None))
    };

    let run = Eval::new("own", cases).run(call).await.unwrap();

    assert_eq!(run.results[0].setup.examples, ["b"]);
    assert_eq!(run.results[1].setup.examples.len(), 2);
    assert!(
        shown_examples(&model.requests()[1])
            .iter()
            .all(|(input, _)| !input.starts_with("Refund"))
    );
    assert!(
        run.notes[0].starts_with("1 of the cases are also fixed examples"),
        "{:?}",
        run.notes
    );
}

#[tokio::test]
async fn a_bundle_carries_a_pool() {
    let files = BundleFiles::of::<bundles::Ticket>("1")
        .with_manifest_line("pool = \"pool.csv\"\npool_examples = 1");
    let bundle = files
        .clone()
        .with(
            "pool.csv",
            "id,input,urgency\r\nfire,It is on fire,3\r\nhow,How do I?,1",
        )
        .bundle();
    let call = bundles::fixed_model()
        .client()
        .extract::<bundles::Ticket>("Fire!");

    assert_eq!(
        call.bundle(&bundle).run().await.unwrap().report.examples,
        ["fire"]
    );

    let error = Bundle::from_files(files.with("pool.csv", "input,urgency\nFire,9").0).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("pool.csv: line 2: urgency: must be at most 3"),
        "{error}"
    );
}
