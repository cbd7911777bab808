//! Tests how images and PDF files are sent.

use structout_runtime::model::Profile;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, Media};

use crate::support::formats::{Turn, WIRES};
use crate::support::tickets::{INPUT, VALID_REPLY, ask};

/// The first bytes of a PNG file.
pub(super) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0";
/// The first bytes of a PDF file.
pub(super) const PDF: &[u8] = b"%PDF-1.7\n";

#[tokio::test]
async fn attachments_take_each_formats_form_and_are_never_fetched() {
    // Each file has its bytes, their Base64 and its media type.
    let files = [
        (PNG, "iVBORw0KGgoA", "image/png"),
        (PDF, "JVBERi0xLjcK", "application/pdf"),
    ];
    // Each row has the words by which one of `WIRES` marks an image and a PDF.
    let markers = [
        ["input_image", "input_file"],
        ["image_url", "file_data"],
        ["\"image\"", "\"document\""],
        ["inlineData"; 2],
    ];
    for (wire, markers) in WIRES.into_iter().zip(markers) {
        let (server, client) = wire.serve_turns(vec![Turn::text(VALID_REPLY); 3]).await;

        for (index, (bytes, base64, mime)) in files.into_iter().enumerate() {
            ask(&client)
                .attach(Media::from_bytes(bytes).unwrap())
                .await
                .unwrap();
            let raw = server.requests().remove(index).body;
            assert!(
                [base64, mime, markers[index], INPUT]
                    .iter()
                    .all(|part| raw.contains(part)),
                "{raw}"
            );
        }

        let url = format!("{}/roof.png", server.url());
        ask(&client)
            .attach(Media::from_url(url.clone(), "image/png").unwrap())
            .await
            .unwrap();
        assert!(
            server.count() == 3 && wire.last_turn(&server.body(2)).contains(&url),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn an_attachment_needs_a_model_that_supports_it() {
    let image = Media::from_bytes(PNG).unwrap();
    let model = Scripted::texts([VALID_REPLY]).with_profile(Profile::new("scripted", "text"));

    let error = ask(&model.client()).attach(image).await.unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Config, 0)
    );
    assert!(error.to_string().contains("image"), "{error}");
}
