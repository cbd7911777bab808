//! Tests that a stored bundle and a router's stored snapshot still work.

use structout_runtime::bundle::{Bundle, Router};

use super::{copy_stored_folder, path};
use crate::support::bundles::{Ticket, fixed_model, node};

#[test]
fn a_version_1_bundle_keeps_its_hash_and_structure() {
    let bundle = Bundle::open(path("bundle-1")).unwrap();

    assert_eq!(
        bundle.hash(),
        "8bd0d9c85753d3eddc29888800faeb39945d26ff40e39ec6ac0aa3fa2753e279"
    );
    assert_eq!(bundle.structure(), "0123456789abcdef+0fd7076765f9352f");
    assert_eq!(
        bundle.instructions().unwrap(),
        "Sort messages to Café Acme. Be brief."
    );
    assert_eq!(bundle.check(), []);
}

#[tokio::test]
async fn a_version_1_snapshot_serves_while_the_registry_is_down() {
    let folder = tempfile::tempdir().unwrap();
    copy_stored_folder("snapshot-1", folder.path());
    // There is no `away.db`, so the registry cannot be opened.
    let router = Router::at(folder.path().join("away.db"), &node()).keep_spare_in(folder.path());

    let model = fixed_model();
    let outcome = router
        .run("key", model.client().extract::<Ticket>("Help."))
        .await
        .unwrap();

    let version = outcome.report.prompt_version.unwrap();
    assert_eq!((version.version.as_str(), version.degraded), ("1", true));
    assert!(
        model.requests()[0]
            .instructions
            .starts_with("Prompt v1 for Acme.")
    );
}
