//! The commands write their pages for their owner alone.

use crate::extract::Desk;

#[cfg(unix)]
#[tokio::test]
async fn pages_are_created_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let desk = Desk::new().await;
    desk.write("cases.jsonl", "{\"input\": \"A-1\", \"expected\": {\"orders\": []}}\n{\"input\": \"A-2\"}\n");
    for command in [
        "extract --schema schema.json --jsonl cases.jsonl --html evidence.html",
        "eval --schema schema.json --cases cases.jsonl --out run.json --html eval.html",
        "report run.json --html report.html",
        "compare run.json run.json --html compare.html",
    ] {
        let ran = desk.run(command, "").await;
        assert_eq!(ran.code, 0, "{command}: {}", ran.stderr);
    }
    for name in
        ["evidence.html", "evidence.pages/1.html", "eval.html", "report.html", "compare.html", "run.json"]
    {
        let mode = std::fs::metadata(desk.folder.path().join(name)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
}
