//! Tests that requests and results are deleted at the provider once the folder has them.

use structout_runtime::ErrorKind;

use super::{Fixture, calls, collect_results, error_kinds, invalid_at_first, valid_ticket};
use crate::support::batch_service::CreationFault;
use crate::support::formats::{WIRES, Wire};

/// Gemini gets this many requests as a file, and fewer inline.
const MANY: usize = 101;

#[tokio::test]
async fn uploads_and_results_are_deleted_once_they_are_stored() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, invalid_at_first(|number| number == 0)).await;
        fixture.submit(MANY).await.unwrap();
        assert_ne!(fixture.service().undeleted_ids(), [""; 0], "{wire:?}");

        for _ in 0..2 {
            assert_eq!(
                error_kinds(&fixture.run(MANY).await),
                [None; MANY],
                "{wire:?}"
            );
            assert_eq!(fixture.service().undeleted_ids(), [""; 0], "{wire:?}");
        }
    }
}

#[tokio::test]
async fn an_upload_is_deleted_when_its_batch_is_refused_or_never_arrives() {
    for wire in [Wire::Responses, Wire::Gemini] {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().creation_faults =
            [CreationFault::Refused(400), CreationFault::LostRequest].into();

        assert_eq!(
            fixture.submit(MANY).await.unwrap_err().kind(),
            ErrorKind::BadRequest
        );
        assert_eq!(fixture.service().undeleted_ids(), [""; 0], "{wire:?}");

        fixture.submit(MANY).await.unwrap_err();
        fixture.run(MANY).await;
        assert_eq!(fixture.service().undeleted_ids(), [""; 0], "{wire:?}");
    }
}

#[tokio::test]
async fn a_deletion_that_fails_loses_no_result_and_is_tried_again() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().refuses_deletion = true;
        let batch = fixture.open().await;

        assert_eq!(
            error_kinds(
                &collect_results(batch.run(|| calls(&fixture.client, 2)))
                    .await
                    .unwrap()
            ),
            [None; 2]
        );

        let status = batch.status().await.unwrap();
        assert!(status.to_string().contains("not deleted"), "{wire:?}");

        fixture.service().refuses_deletion = false;
        let status = fixture.submit(2).await.unwrap();
        assert!(!status.to_string().contains("not deleted"), "{wire:?}");
        assert_eq!(fixture.service().undeleted_ids(), [""; 0], "{wire:?}");
    }
}
