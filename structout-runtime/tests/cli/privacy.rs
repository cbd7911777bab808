//! Tests that the commands send each key only to its own address, and write pages that only their
//! owner can read.

use serde_json::json;

use crate::command::SUCCESS;
use crate::fixture::Fixture;
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

#[tokio::test]
async fn the_base_url_is_used_only_for_the_first_provider() {
    let mut fixture = Fixture::new().await;
    fixture.server = Server::always(Wire::Chat.error(503).header("retry-after", "0")).await;
    let answer = Turn::text(&json!({"orders": ["A-1"], "note": null}).to_string());
    let azure = Server::always(Wire::Responses.reply(&answer)).await;
    fixture.variables = vec![
        ("STRUCTOUT_MODEL", ""),
        ("AZURE_OPENAI_API_KEY", "azure-key"),
        ("AZURE_OPENAI_ENDPOINT", azure.url().leak()),
    ];

    fixture.run("init orders --schema schema.json").await;
    let manifest = fixture.read("orders/bundle.toml");
    // The manifest is cut before its first table, so that `model` can be added as a top-level key.
    let head = manifest.split("\n[").next().unwrap();
    let models = r#"model = { id = "vllm:a", fallbacks = ["vllm:b", "azure:c"] }"#;
    fixture.write("orders/bundle.toml", format!("{head}\n{models}\n"));
    fixture.write("orders/instructions.jinja", "List the orders.");

    let output = fixture
        .run_with_stdin("extract --bundle orders", "Order A-1")
        .await;

    assert_eq!(
        (output.code, azure.count()),
        (SUCCESS, 1),
        "{}{}",
        output.stdout,
        output.stderr
    );

    let requests = fixture.server.requests();
    assert!(
        requests
            .iter()
            .all(|request| request.header("api-key").is_none())
    );
    assert_eq!(requests.last().unwrap().json()["model"], "b");
}

#[cfg(unix)]
#[tokio::test]
async fn pages_are_readable_only_by_their_owner() {
    use std::os::unix::fs::PermissionsExt;

    let fixture = Fixture::new().await;
    fixture.write(
        "cases.jsonl",
        "{\"input\": \"A-1\", \"expected\": {\"orders\": []}}\n{\"input\": \"A-2\"}\n",
    );

    for command in [
        "extract --schema schema.json --jsonl cases.jsonl --html evidence.html",
        "eval --schema schema.json --cases cases.jsonl --out run.json --html eval.html",
        "report run.json --html report.html",
        "compare run.json run.json --html compare.html",
    ] {
        let output = fixture.run(command).await;
        assert_eq!(output.code, SUCCESS, "{command}: {}", output.stderr);
    }

    for name in [
        "evidence.html",
        "evidence.pages/1.html",
        "eval.html",
        "report.html",
        "compare.html",
        "run.json",
    ] {
        let mode = std::fs::metadata(fixture.folder.path().join(name))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}
