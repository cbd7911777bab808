//! Tests that requests and results are deleted at the provider once the folder has them.

use structout_runtime::ErrorKind;

use super::{Fixture, error_kinds, invalid_at_first, try_run, valid_ticket};
use crate::support::batch_service::CreationFault;
use crate::support::formats::{WIRES, Wire};

/// The smallest number of requests that Gemini gets as a file, and not inline.
const FILE_BATCH_SIZE: usize = 101;

const NO_IDS: [&str; 0] = [];

#[tokio::test]
async fn uploads_and_results_are_deleted_once_they_are_stored() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, invalid_at_first(|number| number == 0)).await;
        fixture.submit(FILE_BATCH_SIZE).await.unwrap();
        assert_ne!(fixture.service().undeleted_ids(), NO_IDS, "{wire:?}");

        // The second run only reads the folder.
        for _ in 0..2 {
            assert_eq!(
                error_kinds(&fixture.run(FILE_BATCH_SIZE).await),
                [None; FILE_BATCH_SIZE],
                "{wire:?}"
            );
            assert_eq!(fixture.service().undeleted_ids(), NO_IDS, "{wire:?}");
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
            fixture.submit(FILE_BATCH_SIZE).await.unwrap_err().kind(),
            ErrorKind::BadRequest
        );
        assert_eq!(fixture.service().undeleted_ids(), NO_IDS, "{wire:?}");

        fixture.submit(FILE_BATCH_SIZE).await.unwrap_err();
        fixture.run(FILE_BATCH_SIZE).await;
        assert_eq!(fixture.service().undeleted_ids(), NO_IDS, "{wire:?}");
    }
}

#[tokio::test]
async fn a_deletion_that_fails_loses_no_result_and_is_tried_again() {
    for wire in WIRES {
        let fixture = Fixture::new(wire, valid_ticket).await;
        fixture.service().refuses_deletion = true;
        let batch = fixture.open().await;

        assert_eq!(
            error_kinds(&try_run(&batch, &fixture.client, 2).await.unwrap()),
            [None; 2]
        );

        let status = batch.status().await.unwrap();
        assert!(status.to_string().contains("not deleted"), "{wire:?}");

        fixture.service().refuses_deletion = false;
        let status = fixture.submit(2).await.unwrap();
        assert!(!status.to_string().contains("not deleted"), "{wire:?}");
        assert_eq!(fixture.service().undeleted_ids(), NO_IDS, "{wire:?}");
    }
}
