//! Which attachments are sent to each provider, and which fail before a request.

use structout_runtime::{ErrorKind, Media};

use crate::support::formats::{Turn, Wire};
use crate::support::tickets::{VALID_REPLY, ask, serve};

#[tokio::test]
async fn attachments_that_a_model_rejects_are_not_sent() {
    let png = Media::from_bytes(b"\x89PNG\r\n\x1a\n").unwrap();
    let gif = Media::from_bytes(b"GIF89a").unwrap();
    let by_url = Media::from_url("https://example.com/a.png", "image/png").unwrap();

    // Each case is a model, an attachment, and the text of the error if the model rejects it.
    for (model, media, expected_in_error) in [
        ("ollama:m", &png, None),
        ("ollama:m", &gif, Some("GIF")),
        ("ollama:m", &by_url, Some("address")),
        ("deepseek:deepseek-flash", &png, None),
        ("deepseek:deepseek-v4-pro", &png, Some("images")),
    ] {
        let (server, client) = serve(model, [Wire::Chat.reply(&Turn::text(VALID_REPLY))]).await;

        match (ask(&client).attach(media.clone()).await, expected_in_error) {
            (Ok(_), None) => assert!(server.requests()[0].body.contains("image_url")),
            (Err(error), Some(text)) => {
                assert!(
                    error.to_string().contains(text) && server.count() == 0,
                    "{error}"
                )
            }
            (result, _) => panic!("{model}: {result:?}"),
        }
    }
}

#[tokio::test]
async fn a_pdf_is_recognized_by_a_late_header_or_by_the_callers_mime_type() {
    let with_late_header = ["\n%PDF-1.4", "\r\n  %PDF-1.7", "\u{feff}%PDF-2.0"]
        .map(|bytes| Media::from_bytes(bytes).unwrap());
    let with_mime_type = Media::from_bytes_as("no header", "application/pdf").unwrap();

    for pdf in with_late_header.into_iter().chain([with_mime_type]) {
        let (server, client) = Wire::Anthropic.serve_turns([Turn::text(VALID_REPLY)]).await;
        ask(&client).attach(pdf).await.unwrap();

        assert_eq!(
            server.body(0)["messages"][0]["content"][0]["source"]["media_type"],
            "application/pdf"
        );
    }
}

#[test]
fn plain_text_is_not_an_attachment_even_if_it_mentions_a_pdf_header() {
    assert!(Media::from_bytes("Save it as %PDF-like.").is_err());
    assert!(Media::from_bytes_as("a", "text/plain").is_err());
}

#[tokio::test]
async fn claude_on_a_cloud_is_sent_no_attachment_by_url() {
    for model in [
        "vertex-anthropic:claude-sonnet-5-5",
        "bedrock:anthropic.claude-opus-5-5",
    ] {
        let (server, client) = serve(model, []).await;
        for mime_type in ["image/png", "application/pdf"] {
            let media = Media::from_url("https://example.com/scan", mime_type).unwrap();
            let error = ask(&client).attach(media).await.unwrap_err();

            assert_eq!(
                (error.kind(), server.count()),
                (ErrorKind::Config, 0),
                "{model} {mime_type}"
            );
        }
    }
}

#[tokio::test]
async fn an_attachment_over_anthropics_size_limit_is_not_sent() {
    // Base64 adds a third to these bytes, which takes them over the limit.
    let scan = Media::from_bytes_as(vec![0; 24_100_000], "application/pdf").unwrap();
    let (server, client) = serve("anthropic:claude-opus-5-5", []).await;

    let error = ask(&client).attach(scan).await.unwrap_err();

    assert_eq!((error.kind(), server.count()), (ErrorKind::TooLarge, 0));
}
