//! Tests that a file that can hold users' data is created for its owner alone, and keeps any mode
//! that it is given.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use futures_util::stream;
use structout_runtime::approvals::Approvals;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::store::Store;
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{Cache, Client, ProviderBatch};

use crate::support::tickets::{Ticket, VALID_REPLY, ask};

/// Returns the permission bits of the file at `path`.
fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Writes each kind of file that can hold users' data into `folder`, and returns what keeps the
/// databases open.
async fn write_all(folder: &Path) -> impl Sized {
    let scripted = Scripted::texts([VALID_REPLY]).client();
    let cache = Cache::open(&Store::open(folder.join("cache.db")).await.unwrap())
        .await
        .unwrap();
    let client = Client::from_model(Recorder::new(
        scripted.model(),
        folder.join("recording.json"),
    ))
    .cache(cache);
    let url = format!("sqlite://{}", folder.join("approvals.db").display());
    let approvals = Approvals::open(Store::open(url).await.unwrap())
        .await
        .unwrap();

    let cases = Cases::<Ticket>::from_csv("input,priority\nA leak.,1").unwrap();
    let run = Eval::new("leaks", cases)
        .save(folder.join("run.json"))
        .run(|_| ask(&client))
        .await
        .unwrap();
    Case::save_all(&run.failed_cases(), folder.join("failed.jsonl")).unwrap();

    let offline = Client::new("vllm:m").unwrap();
    let batch = ProviderBatch::open(&offline, folder)
        .await
        .unwrap()
        .offline();
    batch
        .submit(stream::iter([(1, ask(&offline))]))
        .await
        .unwrap();
    (client, approvals, batch)
}

#[tokio::test]
async fn files_are_created_for_their_owner_alone() {
    let folder = tempfile::tempdir().unwrap();
    let _open_databases = write_all(folder.path()).await;

    let mut names = Vec::new();
    for entry in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
        // The batch's lock file holds no data.
        if entry.file_name() != "lock" {
            assert_eq!(mode(&entry.path()), 0o600, "{entry:?}");
            names.push(entry.file_name().into_string().unwrap());
        }
    }

    for name in [
        "cache.db",
        "cache.db-wal",
        "approvals.db",
        "recording.json",
        "run.json",
        "state.db",
        "requests-1.jsonl",
    ] {
        assert!(
            names.iter().any(|found| found == name),
            "{name} is not among {names:?}"
        );
    }
}

#[tokio::test]
async fn a_file_that_is_written_again_keeps_its_mode() {
    for given_mode in [0o600, 0o640, 0o664] {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["cache.db", "recording.json", "run.json", "failed.jsonl"]
            .map(|name| folder.path().join(name));
        drop(write_all(folder.path()).await);
        for path in &paths {
            fs::set_permissions(path, Permissions::from_mode(given_mode)).unwrap();
        }

        drop(write_all(folder.path()).await);
        assert_eq!(paths.map(|path| mode(&path)), [given_mode; 4]);
    }
}

#[tokio::test]
async fn a_database_behind_a_symlink_is_private() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("link.db");
    let target = folder.path().join("target.db");
    std::os::unix::fs::symlink(&target, &link).unwrap();

    Store::open(&link).await.unwrap();

    assert_eq!(mode(&target), 0o600);
}

#[tokio::test]
async fn a_database_is_not_created_from_a_file_uri() {
    let folder = tempfile::tempdir().unwrap();

    let error = Store::open(format!("file:{}/other.db", folder.path().display()))
        .await
        .unwrap_err();

    assert!(
        error.to_string().contains("`file:`") && !folder.path().join("other.db").exists(),
        "{error}"
    );
}
