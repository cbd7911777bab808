//! Requests and results do not stay with the provider once the folder has them.

use structout_runtime::ErrorKind;

use super::{Site, calls, gather, is_reask, kinds, number, right, ticket};
use crate::support::batch_service::Mishap;
use crate::support::formats::{WIRES, Wire};

/// Gemini gets this many requests as a file, and fewer inline.
const MANY: usize = 101;

#[tokio::test]
async fn uploads_and_results_are_deleted_once_they_are_stored() {
    for wire in WIRES {
        let site = Site::new(wire, |body| {
            ticket(
                number(body),
                if is_reask(body) || number(body) > 0 {
                    2
                } else {
                    9
                },
            )
        })
        .await;
        site.submit(MANY).await.unwrap();
        assert_ne!(site.service().held(), [""; 0], "{wire:?}");

        for _ in 0..2 {
            assert_eq!(kinds(&site.run(MANY).await), [None; MANY], "{wire:?}");
            assert_eq!(site.service().held(), [""; 0], "{wire:?}");
        }
    }
}

#[tokio::test]
async fn an_upload_is_deleted_when_its_batch_is_refused_or_never_arrives() {
    for wire in [Wire::Responses, Wire::Gemini] {
        let site = Site::new(wire, right).await;
        site.service().mishaps = [Mishap::Refused(400), Mishap::LostRequest].into();
        assert_eq!(
            site.submit(MANY).await.unwrap_err().kind(),
            ErrorKind::BadRequest
        );
        assert_eq!(site.service().held(), [""; 0], "{wire:?}");

        site.submit(MANY).await.unwrap_err();
        site.run(MANY).await;
        assert_eq!(site.service().held(), [""; 0], "{wire:?}");
    }
}

#[tokio::test]
async fn a_deletion_that_fails_loses_no_result_and_is_tried_again() {
    for wire in WIRES {
        let site = Site::new(wire, right).await;
        site.service().refuses_deletion = true;
        let batch = site.open().await;
        assert_eq!(
            kinds(&gather(batch.run(|| calls(&site.client, 2))).await.unwrap()),
            [None; 2]
        );
        assert!(
            batch
                .status()
                .await
                .unwrap()
                .to_string()
                .contains("not deleted"),
            "{wire:?}"
        );

        site.service().refuses_deletion = false;
        assert!(
            !site
                .submit(2)
                .await
                .unwrap()
                .to_string()
                .contains("not deleted"),
            "{wire:?}"
        );
        assert_eq!(site.service().held(), [""; 0], "{wire:?}");
    }
}
