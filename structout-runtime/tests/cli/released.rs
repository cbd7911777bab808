//! Tests that the binary keeps the flags of released versions, and reads what they left on disk.

use std::path::PathBuf;

use serde_json::Value;

use crate::command::{CommandOutput, structout};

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

    // Each line has a command, a colon, and the flags and variables of that command.
    for line in pinned.concat().lines() {
        let (command, words) = line.split_once(": ").unwrap();
        let subcommands = command.split(' ').skip(1);
        let help = CommandOutput::of(structout().args(subcommands).arg("--help"), "").stdout;

        let shown: Vec<_> = help
            .split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_')
            .collect();
        for word in words.split(' ') {
            assert!(shown.contains(&word), "`{command}` has lost {word}");
        }
    }
}

/// A journal holds the replies of an unfinished `extract`, and is named by a hash of the command.
/// This test therefore uses the address and the working directory of the run that wrote the
/// journal. Both inputs have their replies in the journal, so nothing is sent to that address.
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

    let mut command = structout();
    command
        .current_dir("/")
        .env_clear()
        .env("XDG_CACHE_HOME", cache.path())
        .env("STRUCTOUT_MODEL", "openai-chat:gpt-5.6")
        .env("STRUCTOUT_BASE_URL", "http://127.0.0.1:18931/v1")
        .args(["extract", "--instructions", "Find the order."])
        .args(["--max-tokens", "200", "--jsonl", "-"])
        .arg("--schema")
        .arg(stored_path("extract-journal-1/schema.json"));
    let inputs = "{\"input\": \"Where is A-1?\"}\n{\"input\": \"Cancel A-2.\"}\n";

    let printed = CommandOutput::of(&mut command, inputs).stdout;

    let order = |line| serde_json::from_str::<Value>(line).unwrap()["value"]["order"].clone();
    assert_eq!(
        printed.lines().map(order).collect::<Vec<_>>(),
        ["A-1", "A-2"],
        "{printed}"
    );
}
