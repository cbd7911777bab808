//! Runs a test in a child process, so that it has a model cache of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::fixture;

/// The environment variable that tells a child process its folder.
const CHILD_HOME: &str = "STRUCTOUT_TEST_CHILD_HOME";

/// Returns the folder that stands for `HF_HOME`, if this process was started by [`rerun`].
pub fn child_home() -> Option<PathBuf> {
    std::env::var_os(CHILD_HOME).map(PathBuf::from)
}

/// Runs one test of `local` in a child process, since the cache and the hub are set by environment
/// variables. Asserts that the test passed, and returns what it printed.
pub fn rerun(test: &str, home: &Path, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([&format!("local::{test}"), "--exact", "--nocapture"])
        .env(CHILD_HOME, home)
        .env("HF_HOME", home)
        .env_remove("HF_HUB_CACHE")
        .env_remove("HF_ASSETS_CACHE")
        .env_remove("HF_TOKEN")
        .env_remove("HF_TOKEN_PATH")
        .env_remove("HF_HUB_DISABLE_IMPLICIT_TOKEN")
        .env_remove("HF_HUB_OFFLINE")
        .envs(variables.iter().copied());

    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{printed}"
    );
    printed
}

/// Gives the calling test, whose path under `local` is `test`, a model cache of its own.
///
/// In the parent process, this reruns the test in a child and returns `None` once that has passed.
/// In the child, it returns the folder of a tiny checkpoint.
pub fn isolated(test: &str) -> Option<PathBuf> {
    let Some(home) = child_home() else {
        rerun(test, tempfile::tempdir().unwrap().path(), &[]);
        return None;
    };
    fixture::write_checkpoint(&home.join("tiny"));
    Some(home.join("tiny"))
}
