//! Tests that the binary keeps the flags of released versions, and reads what they left on disk.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Returns the path of a file under `tests/stored`.
fn stored_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../tests/stored", name]
        .iter()
        .collect()
}

#[test]
fn every_command_keeps_its_released_flags_and_variables() {
    let pinned = ["commands-1.txt", "commands-2.txt"]
        .map(|name| std::fs::read_to_string(stored_path(name)).unwrap());

    for line in pinned.concat().lines() {
        let (command, words) = line.split_once(": ").unwrap();
        let mut structout = Command::new(env!("CARGO_BIN_EXE_structout"));
        let output = structout
            .args(command.split(' ').skip(1))
            .arg("--help")
            .output()
            .unwrap();
        let help = String::from_utf8(output.stdout).unwrap();

        let shown: Vec<_> = help
            .split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_')
            .collect();
        for word in words.split(' ') {
            assert!(shown.contains(&word), "`{command}` has lost {word}");
        }
    }
}

/// A journal holds the replies of an unfinished `extract`. It is named by a hash of its command, so
/// the address and the working directory are those of the run that wrote it. Both inputs have their
/// replies in it, so nothing is sent to that address.
#[cfg(unix)]
#[test]
fn a_version_1_journal_answers_its_inputs() {
    let cache = tempfile::tempdir().unwrap();
    std::fs::create_dir(cache.path().join("structout")).unwrap();
    for entry in std::fs::read_dir(stored_path("extract-journal-1")).unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(
            entry.path(),
            cache.path().join("structout").join(entry.file_name()),
        )
        .unwrap();
    }

    let mut structout = Command::new(env!("CARGO_BIN_EXE_structout"));
    structout
        .current_dir("/")
        .env_clear()
        .env("XDG_CACHE_HOME", cache.path());
    structout
        .env("STRUCTOUT_MODEL", "openai-chat:gpt-5.6")
        .env("STRUCTOUT_BASE_URL", "http://127.0.0.1:18931/v1");
    structout.args([
        "extract",
        "--instructions",
        "Find the order.",
        "--max-tokens",
        "200",
        "--jsonl",
        "-",
    ]);
    structout
        .arg("--schema")
        .arg(stored_path("extract-journal-1/schema.json"));

    let mut child = structout
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let inputs = "{\"input\": \"Where is A-1?\"}\n{\"input\": \"Cancel A-2.\"}\n";
    child
        .stdin
        .take()
        .unwrap()
        .write_all(inputs.as_bytes())
        .unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();

    let order = |line| serde_json::from_str::<Value>(line).unwrap()["value"]["order"].clone();
    assert_eq!(
        printed.lines().map(order).collect::<Vec<_>>(),
        ["A-1", "A-2"],
        "{printed}"
    );
}
