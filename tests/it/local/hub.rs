//! Downloads from a mock of the Hugging Face Hub.

use std::fs;

use structout_runtime::Client;

use super::child_process;
use super::mock_hub::{Fault, Hub, LISTING, WEIGHTS};

/// In a child process, this test only prepares the model and prints the result. [`Hub::prepare`]
/// starts that child for every test here.
#[tokio::test]
async fn a_download_resumes_and_then_needs_no_network() {
    if child_process::child_home().is_some() {
        match Client::new("local:owner/tiny")
            .unwrap()
            .model()
            .prepare()
            .await
        {
            Ok(()) => println!("prepared"),
            Err(failure) => println!("{:?}: {failure}", failure.kind),
        }
        return;
    }

    let hub = Hub::start();
    let printed = hub.prepare(Fault::TruncatesWeights, &[]);
    // The download's size is announced first, and is between 3 and 4 MB.
    assert!(
        printed.contains("Downloading owner/tiny (3.") && printed.contains("Unavailable"),
        "{printed}"
    );

    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
    assert!(
        hub.take_requests()
            .contains(&"GET model.safetensors 1000".to_owned())
    );
    assert!(
        fs::read(hub.cached_file(WEIGHTS)).unwrap()
            == fs::read(hub.served_folder().join(WEIGHTS)).unwrap()
    );

    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn a_damaged_download_is_not_kept() {
    for store_has_own_port in [true, false] {
        assert_damaged_files_are_not_kept(&Hub::start_with_store(store_has_own_port));
    }
}

/// Damages a small file, whose ETag is a Git hash, and then the weights, which have a SHA-256 hash.
fn assert_damaged_files_are_not_kept(hub: &Hub) {
    fs::write(
        hub.served_folder().join("chat_template.jinja"),
        "{{ messages[-1].content }}\n",
    )
    .unwrap();
    for name in ["chat_template.jinja", WEIGHTS] {
        let _ = fs::remove_file(hub.cached_file(name));
        let printed = hub.prepare(Fault::Damages(name), &[]);
        assert!(
            printed.contains(&format!("{name} does not match its checksum")),
            "{printed}"
        );
        assert!(!hub.cached_file(name).exists());
    }
    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
}

#[test]
fn a_hub_failure_is_unavailable_and_a_disk_failure_is_a_storage_error() {
    let hub = Hub::start();
    let printed = hub.prepare(Fault::Damages(LISTING), &[]);
    assert!(
        printed.contains("Unavailable: cannot read the list of files"),
        "{printed}"
    );

    fs::write(hub.home.path().join("hub"), "a file in the folder's place").unwrap();
    let printed = hub.prepare(Fault::None, &[]);
    assert!(printed.contains("Storage: cannot create"), "{printed}");
}

#[test]
fn offline_mode_uses_only_the_cache() {
    let hub = Hub::start();
    let printed = hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "1")]);
    assert!(
        printed.contains("Config: owner/tiny is not in the cache, and HF_HUB_OFFLINE"),
        "{printed}"
    );
    assert_eq!(hub.take_requests(), [""; 0]);

    assert!(
        hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "0")])
            .contains("prepared")
    );

    // With the converted file gone, the cached download is converted again.
    hub.take_requests();
    fs::remove_dir_all(hub.home.path().join("assets")).unwrap();
    assert!(
        hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "true")])
            .contains("prepared")
    );
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn a_rejection_names_its_cause() {
    let hub = Hub::start();
    // Each row has the hub's status line and header, and a part of the error message.
    let rejections = [
        (
            "403 Forbidden\r\nx-error-code: GatedRepo",
            "accept its licence",
        ),
        (
            "401 Unauthorized\r\nx-error-code: GatedRepo",
            "accept its licence",
        ),
        (
            "401 Unauthorized\r\nx-error-message: Invalid credentials in Authorization header",
            "does not accept the token",
        ),
        (
            "401 Unauthorized\r\nx-error-code: RepoNotFound",
            "no such folder or repository",
        ),
    ];
    for (status, cause) in rejections {
        let printed = hub.prepare(Fault::Rejects(status), &[("HF_TOKEN", "a-token")]);
        assert!(
            printed.contains("Config: ") && printed.contains(cause),
            "{printed}"
        );
    }
}

#[test]
fn the_weights_of_an_unsupported_repository_are_not_downloaded() {
    let hub = Hub::start();
    fs::write(
        hub.served_folder().join("config.json"),
        r#"{"model_type": "t5"}"#,
    )
    .unwrap();

    let printed = hub.prepare(Fault::None, &[]);
    assert!(printed.contains("`t5` architecture"), "{printed}");
    assert!(
        !hub.take_requests()
            .iter()
            .any(|request| request.contains("safetensors"))
    );
}

#[test]
fn an_expired_token_does_not_stop_a_public_download() {
    let hub = Hub::start();
    let printed = hub.prepare(Fault::RejectsTokens, &[("HF_TOKEN", "expired")]);
    assert!(printed.contains("prepared"), "{printed}");
    assert_eq!(*hub.tokens.lock().unwrap(), ["expired"]);
}

#[test]
fn the_token_and_the_cache_are_where_the_variables_say() {
    let hub = Hub::start();
    let home = hub.home.path().to_str().unwrap();
    fs::write(hub.home.path().join("elsewhere"), "saved\n").unwrap();
    let variables = [
        ("HOME", home),
        ("HF_HOME", "~/models"),
        ("HF_TOKEN_PATH", "~/elsewhere"),
    ];

    hub.prepare(
        Fault::Rejects("404 Not Found"),
        &[&variables[..], &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]].concat(),
    );
    assert_eq!(*hub.tokens.lock().unwrap(), [""; 0]);

    assert!(hub.prepare(Fault::None, &variables).contains("prepared"));
    assert_eq!(
        hub.tokens.lock().unwrap().first().map(String::as_str),
        Some("saved")
    );
    assert!(
        hub.home
            .path()
            .join("models/hub/models--owner--tiny")
            .is_dir()
    );
}
