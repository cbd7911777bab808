//! Tests the error for a file that cannot be loaded: an attachment, a price list or a recording.

use structout_runtime::testing::Replay;
use structout_runtime::{ErrorKind, Media, Prices};

#[test]
fn a_missing_file_is_a_config_error_and_an_unreadable_one_a_storage_error() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");

    // A folder cannot be read as a file, by any user.
    for (path, kind) in [
        (missing.as_path(), ErrorKind::Config),
        (folder.path(), ErrorKind::Storage),
    ] {
        assert_eq!(Media::from_path(path).err().unwrap().kind, kind);
        assert_eq!(Prices::load(path).err().unwrap().kind, kind);
        assert_eq!(Replay::open(path).err().unwrap().kind, kind);
    }
}
