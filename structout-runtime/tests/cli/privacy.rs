//! The commands send each key to its own address, and write their pages for their owner alone.

use serde_json::json;

use crate::extract::Desk;
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

#[tokio::test]
async fn the_base_url_is_for_the_first_provider_alone() {
    let mut desk = Desk::new().await;
    desk.server = Server::always(Wire::Chat.error(503).header("retry-after", "0")).await;
    let answer = Turn::text(&json!({"orders": ["A-1"], "note": null}).to_string());
    let azure = Server::always(Wire::Responses.reply(&answer)).await;
    desk.variables = vec![
        ("STRUCTOUT_MODEL", ""),
        ("AZURE_OPENAI_API_KEY", "azure-key"),
        ("AZURE_OPENAI_ENDPOINT", azure.url().leak()),
    ];
    desk.run("init orders --schema schema.json", "").await;
    let manifest = desk.read("orders/bundle.toml");
    let head = manifest.split("\n[").next().unwrap();
    let models = r#"model = { id = "vllm:a", fallbacks = ["vllm:b", "azure:c"] }"#;
    desk.write("orders/bundle.toml", format!("{head}\n{models}\n"));
    desk.write("orders/instructions.jinja", "List the orders.");

    let ran = desk.run("extract --bundle orders", "Order A-1").await;
    assert_eq!(
        (ran.code, azure.count()),
        (0, 1),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
    let requests = desk.server.requests();
    assert!(
        requests
            .iter()
            .all(|request| request.header("api-key").is_none())
    );
    assert_eq!(requests.last().unwrap().json()["model"], "b");
}

#[cfg(unix)]
#[tokio::test]
async fn pages_are_created_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let desk = Desk::new().await;
    desk.write(
        "cases.jsonl",
        "{\"input\": \"A-1\", \"expected\": {\"orders\": []}}\n{\"input\": \"A-2\"}\n",
    );
    for command in [
        "extract --schema schema.json --jsonl cases.jsonl --html evidence.html",
        "eval --schema schema.json --cases cases.jsonl --out run.json --html eval.html",
        "report run.json --html report.html",
        "compare run.json run.json --html compare.html",
    ] {
        let ran = desk.run(command, "").await;
        assert_eq!(ran.code, 0, "{command}: {}", ran.stderr);
    }
    for name in [
        "evidence.html",
        "evidence.pages/1.html",
        "eval.html",
        "report.html",
        "compare.html",
        "run.json",
    ] {
        let mode = std::fs::metadata(desk.folder.path().join(name))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}
