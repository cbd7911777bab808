//! Tests the `support_desk` example.

#[path = "../../../examples/support_desk/desk/mod.rs"]
mod desk;
mod fixture;
mod prompt_injection;
mod refunds;
mod releases;
mod triage;

use std::path::Path;

use structout_runtime::LlmOutput;
use structout_runtime::bundle::{self, Bundle};

use self::desk::ticket::Triage;
use self::fixture::PROMPT_FOLDER;

/// The example's `bundle.toml` refers to this test by its module and name.
#[test]
fn the_bundle_is_bound_to_the_triage_type() {
    // After a change to `Triage`, set this variable to write the bundle's schema again.
    if std::env::var_os("STRUCTOUT_EXPORT").is_some() {
        bundle::export::<Triage>(Path::new(PROMPT_FOLDER).join("ticket.json")).unwrap();
    }

    assert_eq!(
        Bundle::open(PROMPT_FOLDER).unwrap().structure(),
        Triage::schema().structural_fingerprint()
    );
}
