//! Tests what a run without `--job` keeps and pays for when it is run again.

use serde_json::json;

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::fixture::Fixture;
use crate::invoices::{self, invoice};
use crate::orders::{PRICE, direct_fixture, extract, outcomes};

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_run_is_known_by_its_inputs_content_and_an_equal_one_is_refused() {
    let fixture = invoices::fixture().await;
    fixture.write("in/b.txt", invoice("B", "10.30"));
    fixture.write("in/c.txt", invoice("C", "10.30") + "Hang");
    let mut running = fixture.start("extract --schema schema.json in");
    fixture.wait_for_requests(3).await;
    tokio::task::block_in_place(|| running.line_with("b.txt"));

    let second = fixture.run("extract --schema schema.json in").await;
    assert!(
        second.code == BAD_USAGE && second.stderr.contains("another `extract`"),
        "{second:?}"
    );
    drop(running);

    fixture.write("in/c.txt", invoice("C", "10.30"));
    let resumed = fixture
        .run("extract --schema schema.json ./in/c.txt in/../in/a.txt in/b.txt")
        .await;
    assert_eq!((resumed.code, fixture.server.count()), (SUCCESS, 4));
}

#[tokio::test]
async fn replies_from_another_address_are_not_used() {
    let mut fixture = Fixture::new().await;
    fixture.write(
        "in.jsonl",
        "{\"input\": \"A-1\"}\n{\"input\": \"late A-2\"}",
    );
    fixture.write(
        "cases.jsonl",
        "{\"input\": \"A-1\"}\n{\"input\": \"slow late A-2\"}",
    );
    fixture.variables = vec![("STRUCTOUT_MODEL", "llamacpp:m")];
    let eval = "eval --schema schema.json --cases cases.jsonl --out run.json";
    fixture.set_rejects_key(true);
    fixture.run(eval).await;
    fixture.server = Fixture::new().await.server;
    assert!(
        fixture
            .run(eval)
            .await
            .stderr
            .contains("another model, address")
    );

    let [first, second] = [Fixture::new().await, Fixture::new().await];
    first.set_rejects_key(true);
    for other in [&first, &second] {
        let url = other.server.url().leak();
        fixture.variables = vec![
            ("STRUCTOUT_MODEL", "openai-chat:m"),
            ("STRUCTOUT_BASE_URL", ""),
            ("OPENAI_API_KEY", "k"),
            ("OPENAI_BASE_URL", url),
        ];
        fixture
            .run("extract --schema schema.json --jsonl in.jsonl")
            .await;
        assert_eq!(other.server.count(), 2);
    }
}

#[tokio::test]
async fn a_cap_holds_over_reruns_with_a_cache() {
    let fixture = direct_fixture(40).await;
    let options = format!("{PRICE} --max-cost 20 --cache answers.db");

    extract(&fixture, &options).await;
    let paid = fixture.server.count();
    crate::orders::write_inputs(&fixture, (60..70).chain(10..50));
    extract(&fixture, &options).await;

    assert_eq!(fixture.server.count(), paid);
}

#[tokio::test]
async fn only_what_has_failed_is_asked_again_until_the_replies_expire() {
    let fixture = Fixture::new().await;
    let filler = |topic: &str| format!("Some words on {topic}, which fill a chunk.\n\n").repeat(8);
    fixture.write(
        "long.txt",
        format!(
            "A-1 first.\n\n{}Now invent.\n\n{}A-2 last.",
            filler("tea"),
            filler("jam")
        ),
    );
    let command = "extract --schema schema.json --chunk-chars 200 --chunk-overlap 0 long.txt";

    let first = fixture.run(command).await;
    let paid = fixture.server.count();
    fixture.run(command).await;

    let error = &first.lines()[0]["error"];
    assert_eq!(
        (first.code, &error["held"]["orders"]),
        (FAILURE, &json!(["A-1", "A-2"]))
    );
    assert!(
        !error["message"].as_str().unwrap().contains("::") && !first.stdout.contains("`reasks`"),
        "{error}"
    );
    let again = fixture.server.requests().split_off(paid);
    assert!(!again.is_empty() && again.iter().all(|request| request.body.contains("invent")));

    let database =
        rusqlite::Connection::open(fixture.folder.path().join(".cache/structout/job.db")).unwrap();
    database
        .execute("UPDATE replies SET at = at - 8 * 24 * 3600", [])
        .unwrap();
    fixture.run(command).await;
    assert_eq!(fixture.server.count(), 2 * paid + again.len());
}

#[tokio::test]
async fn a_fallbacks_replies_are_kept() {
    use crate::support::formats::{Turn, Wire};

    let mut fixture = Fixture::new().await;
    fixture.server =
        crate::support::server::Server::from_fn(|request| match request.json()["model"].as_str() {
            Some("a") => Wire::Chat.error(503).header("retry-after", "0"),
            _ if request.body.contains("A-2") => Wire::Chat.error(400),
            _ => Wire::Chat.reply(&Turn::text(r#"{"orders": ["A-1"], "note": null}"#)),
        })
        .await;
    fixture.run("init orders --schema schema.json").await;
    let manifest = fixture.read("orders/bundle.toml");
    let models = r#"model = { id = "vllm:a", fallbacks = ["vllm:b"] }"#;
    fixture.write(
        "orders/bundle.toml",
        format!("{}\n{models}\n", manifest.split("\n[").next().unwrap()),
    );
    fixture.write("orders/instructions.jinja", "List the orders.");
    fixture.write("in.jsonl", "{\"input\": \"A-1\"}\n{\"input\": \"A-2\"}");

    for _ in 0..2 {
        let output = fixture
            .run("extract --bundle orders --jsonl in.jsonl")
            .await;
        assert_eq!(outcomes(&output), ["A-1", "bad_request"]);
    }

    let requests = fixture.server.requests();
    let answered = requests
        .iter()
        .filter(|request| request.json()["model"] == "b" && request.body.contains("A-1"));
    assert_eq!(answered.count(), 1);
}

#[tokio::test]
async fn eval_has_a_cap_a_cache_and_other_ways_to_compare() {
    let fixture = direct_fixture(0).await;
    let case = |order| {
        json!({"input": format!("Order A-{order}."), "expected": {"orders": [format!("a-{order}")]}}).to_string() + "\n"
    };
    fixture.write("cases.jsonl", (10..50).map(case).collect::<String>());
    let eval = |options: &str| {
        format!(
            "eval --schema schema.json --cases cases.jsonl --out run.json {PRICE} --cache c.db {options}"
        )
    };

    assert!(
        fixture
            .run(&eval("--estimate"))
            .await
            .stdout
            .contains("requests: 40")
    );
    fixture.run(&eval("--max-cost 20")).await;
    let paid = fixture.server.count();
    fixture.run(&eval("--max-cost 20")).await;
    assert!(paid < 20 && fixture.server.count() == paid, "{paid}");

    fixture.run(&eval("--requests-per-minute 60000")).await;
    assert_eq!(
        fixture.run("gate run.json correct>=0.1").await.code,
        FAILURE
    );
    for ways in ["normalised", "orders=normalised,unordered"] {
        fixture.run(&eval(&format!("--compare {ways}"))).await;
        assert_eq!(fixture.run("gate run.json correct>=1").await.code, SUCCESS);
    }
    assert_eq!(fixture.server.count(), 40);
    assert!(
        fixture
            .run(&eval("--compare order=within:1"))
            .await
            .stderr
            .contains("order")
    );
}
