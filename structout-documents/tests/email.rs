//! Tests of reading email.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use structout_documents::{Document, DocumentError, DocumentErrorKind};

use crate::{location, shared_files};

const FROM: &str = "From: sender@example.com\r\n";

fn read(content: &str) -> Result<Document, DocumentError> {
    Document::from_bytes("mail.eml", format!("{FROM}{content}"))
}

/// Returns the text after the headers.
fn body(content: &str) -> String {
    let mail = read(content).unwrap();
    mail.text()
        .split_once("\n\n")
        .unwrap()
        .1
        .trim_end()
        .to_owned()
}

fn part(content_type: &str, content: &str) -> String {
    format!("Content-Type: {content_type}\r\n\r\n{content}")
}

fn file(name: &str, content_type: &str, content: &str) -> String {
    let part = part(content_type, content);
    format!("Content-Disposition: attachment; filename=\"{name}\"\r\n{part}")
}

fn multipart(subtype: &str, parts: &[String]) -> String {
    // A multipart is longer than those within it, so its length makes its boundary unique.
    let boundary = parts.concat().len();
    let parts: String = parts
        .iter()
        .map(|part| format!("--{boundary}\r\n{part}\r\n"))
        .collect();
    let content_type = format!("multipart/{subtype}; boundary={boundary}");
    part(&content_type, &format!("{parts}--{boundary}--\r\n"))
}

#[track_caller]
fn part_of(mail: &Document, value: &str) -> String {
    location(mail, value).part.unwrap()
}

#[test]
fn headers_are_decoded() {
    let mail = read(
        "Subject: =?utf-8?q?Caf=C3=A9=0AFrom:_x?=\r\nDate: Tue, 3 Mar 2026 09:05:00 -0330\r\n\
         To: =?iso-8859-1?q?B=FCro?= <a@example.com>, b@example.com\r\n\
         Cc: Team: c@example.com;\r\nX-Other: no\r\n\r\nHello\r\nthere\r\n",
    )
    .unwrap();

    assert_eq!(
        mail.text(),
        "From: sender@example.com\nTo: Büro <a@example.com>, b@example.com\n\
         Cc: Team: c@example.com\nDate: 2026-03-03T09:05:00-03:30\nSubject: Café From: x\n\n\
         Hello\nthere\n\n"
    );
    assert_eq!(part_of(&mail, "Café"), "headers");
    assert_eq!(part_of(&mail, "there"), "body");
}

#[test]
fn a_date_gets_no_offset_that_it_lacks() {
    for date in ["3 Mar 2026 09:05:00", "3 Mar 2026 09:05:00 CEST", "Soon"] {
        let mail = read(&format!("Date: {date}\r\n\r\nHello")).unwrap();
        assert!(mail.text().contains(date), "{}", mail.text());
    }
}

#[test]
fn the_body_is_one_alternative_and_all_inline_parts() {
    let html = part("text/html", "<title>Template</title><p>One<p>Two");
    let related = multipart(
        "related",
        &[html, part("image/png; name=logo.png", "small")],
    );
    let content = multipart(
        "mixed",
        &[
            multipart("alternative", &[part("text/plain", "Plain"), related]),
            part("text/plain", "Between"),
            part("text/html", "Three"),
            file("smime.p7s", "application/pkcs7-signature", "\0"),
        ],
    );

    assert_eq!(body(&content), "One\nTwo\n\nBetween\n\nThree");
    let mail = read(&content).unwrap();
    assert_eq!(location(&mail, "Three").paragraph, Some(3));
    assert!(mail.unread().is_empty());
}

#[test]
fn a_digest_holds_messages() {
    let content = multipart("digest", &["\r\nSubject: First\r\n\r\nHello".to_owned()]);
    assert_eq!(
        part_of(&read(&content).unwrap(), "Hello"),
        "attachment 1/body"
    );
}

#[test]
fn only_a_small_inline_image_is_passed_over() {
    let image = |width| {
        let mut bytes = std::io::Cursor::new(Vec::new());
        image::GrayImage::new(width, 100)
            .write_to(&mut bytes, image::ImageFormat::Png)
            .unwrap();
        // Without its last bytes the image has a size, but cannot be read.
        let encoded = STANDARD.encode(&bytes.get_ref()[..70]);
        format!(
            "Content-Transfer-Encoding: base64\r\n{}",
            part("image/png", &encoded)
        )
    };

    let parts = [image(100), image(600), file("a.png", "image/png", "\0")];
    assert_eq!(read(&multipart("mixed", &parts)).unwrap().unread().len(), 2);
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    let mail =
        Document::from_bytes("a.eml", "From: a@example.com\rSubject: Bill\r\rPay\rnow").unwrap();

    assert!(
        mail.text().contains("Subject: Bill\n\nPay\nnow"),
        "{}",
        mail.text()
    );
}

#[test]
fn flowed_text_is_unwrapped() {
    let text = "One \r\ntwo\r\n> three \r\n> four \r\n From me\r\n-- \r\nSender";
    let unwrapped = "One two\n> three four \nFrom me\n-- \nSender";
    assert_eq!(body(&part("text/plain; format=flowed", text)), unwrapped);
    assert_eq!(
        body(&part("text/plain; format=Flowed; delsp=yes", "12 \r\n34")),
        "1234"
    );
}

#[test]
fn text_is_in_its_declared_charset() {
    let quoted = |part| format!("Content-Transfer-Encoding: quoted-printable\r\n{part}");
    let html = part(
        "text/html; charset=latin1",
        "<meta charset=3Dutf-8>caf=\r\n=E9",
    );
    assert_eq!(body(&quoted(html)), "café");

    let table = quoted(file("a.csv", "text/csv; charset=iso-8859-15", "5 =A4"));
    let page = quoted(file("b.html", "text/html", "<meta charset=3Dlatin1>=E9"));
    let encoded =
        "Content-Transfer-Encoding: BASE64\r\n".to_owned() + &file("c", "a/b", "SG\r\nk=\r\n");
    assert_eq!(
        body(&multipart("mixed", &[table, page, encoded])),
        "# Attachment: a.csv\n5 €\n\n# Attachment: b.html\né\n\n# Attachment: c\nHi"
    );

    let error = read(&quoted(part("text/plain; charset=utf-8", "caf=E9"))).unwrap_err();
    assert_eq!(error.kind(), DocumentErrorKind::Damaged);
}

#[test]
fn a_stray_equals_sign_is_kept() {
    let content = "Content-Transfer-Encoding: quoted-printable\r\n\r\nx = 12, y=z == caf=C3=A9 =";
    assert_eq!(body(content), "x = 12, y=z == café");
}

#[test]
fn attachments_have_distinct_names() {
    let inner = multipart(
        "mixed",
        &[
            part("text/plain", "Inner"),
            file("invoice.html", "text/html", "<p>Sum<p>Nested"),
            file("scan.pdf", "application/pdf", "broken"),
        ],
    );
    let mail = read(&multipart(
        "mixed",
        &[
            file("a.txt", "text/plain", "First"),
            part("text/csv", "Second"),
            file("a.txt", "text/plain", "Third"),
            file("body", "text/plain", "Fourth"),
            file("=?utf-8?q?x=0ATotal:_9?=", "text/plain", "Fifth"),
            file(
                "forwarded.eml",
                "message/rfc822",
                &format!("Subject: Old\r\n{inner}"),
            ),
        ],
    ))
    .unwrap();

    for (value, name) in [
        ("First", "a.txt"),
        ("Second", "attachment 2"),
        ("Third", "a.txt (3)"),
        ("Fourth", "body (4)"),
        ("Fifth", "x Total: 9"),
        ("Old", "forwarded.eml/headers"),
        ("Inner", "forwarded.eml/body"),
        ("Nested", "forwarded.eml/invoice.html"),
    ] {
        assert_eq!(part_of(&mail, value), name);
    }
    assert_eq!(location(&mail, "Nested").paragraph, Some(2));
    assert!(mail.unread()[0].starts_with("forwarded.eml/scan.pdf: "));
}

#[test]
fn an_unreadable_attachment_leaves_a_marker() {
    let locked = "Subject: Secret\r\n\r\n-----BEGIN PGP MESSAGE-----";
    let content = multipart(
        "mixed",
        &[
            file("locked.eml", "message/rfc822", locked),
            file("call.mp3", "audio/mpeg", "\0"),
            file("empty.html", "text/html", "<p>"),
        ],
    );

    let mail = read(&content).unwrap();
    assert_eq!(
        body(&content),
        "# Attachment: locked.eml\n[This part of the email could not be read.]\n\n\
         # Attachment: call.mp3\n[This attachment has no text.]\n\n\
         # Attachment: empty.html\n[This attachment has no text.]"
    );
    assert_eq!(part_of(&mail, "could not"), "locked.eml");
    assert!(matches!(mail.unread(), [cause] if cause.contains("encrypted")));

    let reader = Document::reader().skip_unreadable();
    let mail = reader.read("mail.eml", content).unwrap();
    assert!(mail.unread().is_empty());
    assert!(mail.text().contains("was skipped"));
}

#[test]
fn a_message_that_is_cut_off_needs_review() {
    let content = multipart("mixed", &[part("text/plain", "Total: 1250")]);
    let mail = read(content.split_once("50").unwrap().0).unwrap();
    assert!(matches!(mail.unread(), [cause] if cause.contains("ends early")));
}

#[test]
fn an_encrypted_message_is_refused() {
    for content in [
        part("application/pkcs7-mime; smime-type=enveloped-data", "abc"),
        multipart(
            "encrypted",
            &[part("application/pgp-encrypted", "Version: 1")],
        ),
        part("text/plain", "-----BEGIN PGP MESSAGE-----"),
    ] {
        assert_eq!(
            read(&content).unwrap_err().kind(),
            DocumentErrorKind::Encrypted
        );
    }
}

#[test]
fn messages_past_a_limit_are_refused() {
    let attached = |depth| part("message/rfc822", "").repeat(depth) + "Subject: Deep\r\n\r\n";
    assert!(body(&attached(8)).contains("Deep"));

    let nested = |n| {
        part(
            &format!("multipart/mixed; boundary={n}"),
            &format!("--{n}\r\n"),
        )
    };
    for content in [
        attached(9),
        attached(200_000),
        (0..100_000).map(nested).collect(),
        multipart("mixed", &vec![part("text/plain", "x"); 100_000]),
        "X: y\r\n".repeat(1_000_000),
        file("deep.html", "text/html", &"<div>".repeat(10_000)),
    ] {
        let kind = read(&content).map_err(|error| error.kind()).err();
        assert_eq!(kind, Some(DocumentErrorKind::TooLarge), "{content:.60}");
    }
}

/// Gathers the addresses, subjects, dates and texts in mail-parser's reading of a message.
fn gather(message: &Value, values: &mut Vec<String>) {
    let parts = message["parts"].as_array().unwrap();
    for header in parts[0]["headers"].as_array().unwrap() {
        if !["from", "to", "cc", "date", "subject"]
            .iter()
            .any(|name| header["name"] == *name)
        {
            continue;
        }
        let value = &header["value"];
        let list = value["Address"]["List"].as_array().into_iter().flatten();
        let texts = list
            .flat_map(|own| [&own["name"], &own["address"]])
            .chain([&value["Text"]]);
        values.extend(texts.filter_map(Value::as_str).map(str::to_owned));

        let fields = ["year", "month", "day", "hour", "minute", "second"];
        if let [Some(y), Some(m), Some(d), Some(h), Some(min), Some(s)] =
            fields.map(|field| value["DateTime"][field].as_u64())
        {
            values.push(format!("{y}-{m:02}-{d:02}T{h:02}:{min:02}:{s:02}"));
        }
    }

    for body in parts.iter().map(|part| &part["body"]) {
        values.extend(body["Text"].as_str().map(str::to_owned));
        if let Some(html) = body["Html"].as_str() {
            values.push(
                html.split('<')
                    .map(|piece| piece.rsplit('>').next().unwrap())
                    .collect(),
            );
        }
        if body["Message"].is_object() {
            gather(&body["Message"], values);
        }
    }
}

#[test]
#[ignore = "needs STRUCTOUT_SHARED"]
fn shared_messages_agree_with_mail_parser() {
    let spaced = |text: &str| {
        format!(
            " {} ",
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        )
    };
    let mut count = 0;
    let mut differences = Vec::new();

    for file in shared_files("formats", &["eml"]) {
        let mail = Document::open(&file).unwrap();
        let name = file.file_stem().unwrap().display();
        let json = std::fs::read(file.with_extension("json")).unwrap();
        let mut values = Vec::new();
        gather(&serde_json::from_slice(&json).unwrap(), &mut values);

        count += values.len();
        for value in values.iter().map(|value| spaced(value)) {
            // A single letter is only looked for as a whole word.
            let value = if value.len() > 3 {
                value.trim()
            } else {
                &value
            };
            if !spaced(mail.text()).contains(value) {
                differences.push(format!("{name}: {:.24}", value.trim()));
            }
        }
    }

    println!("{count} values");
    let expected = [
        // Audio and a small inline image are not read. mail-parser keeps their invalid base64.
        "rfc-000: ... base64-encoded 8000 ",
        "rfc-000: ... base64-encoded image",
        // These are in the alternatives that a mail client does not show.
        "rfc-003: ... RFC 1896 text/enrich",
        "rfc-006: Plain text email goes he",
        "rfc-007: B",
        "rfc-007: D",
        "rfc-008: This is an *HTML* test m",
    ];
    assert_eq!(differences, expected);
}
