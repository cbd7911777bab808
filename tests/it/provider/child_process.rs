//! Helpers that run one test again in a child process, with environment variables of its own.
//! Setting a variable in this process would race with other tests.

use std::process::Command;

/// The variable that tells a test that it is the child process, and which model to use.
pub const CHILD_MODEL: &str = "STRUCTOUT_TEST_CHILD_MODEL";

/// Returns a command that runs the test `name` with an empty environment. `module_path` is the
/// value of `module_path!()` in the test's file.
pub fn child_test(module_path: &str, name: &str) -> Command {
    let (_crate_name, module) = module_path.split_once("::").unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", "--nocapture", &format!("{module}::{name}")])
        .env_clear();
    child
}

/// Runs `child` without blocking the mock servers, and asserts that its one test passed.
pub async fn assert_passes(mut child: Command) {
    let command = format!("{child:?}");

    let output = tokio::task::spawn_blocking(move || child.output())
        .await
        .unwrap()
        .unwrap();

    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "{command}: {stdout}{stderr}"
    );
}
