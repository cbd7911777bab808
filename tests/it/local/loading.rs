//! Loading a model from a folder or a GGUF file, and the failures that a broken one gives.

use std::fs;
use std::path::Path;

use structout_runtime::Client;
use structout_runtime::ErrorKind::{self, Config, Storage};

use super::child_process::isolated;
use super::fixture;
use super::{INPUTS, Ticket, client};

/// Asserts that a call to the model at `path` fails as `kind`, with `cause` in its message.
async fn assert_fails(path: &Path, kind: ErrorKind, cause: &str) {
    let error = client(path).extract::<Ticket>(INPUTS[0]).await.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn a_half_written_conversion_is_made_again() {
    let Some(tiny) = isolated("loading::a_half_written_conversion_is_made_again") else {
        return;
    };

    let ticket = client(&tiny).extract::<Ticket>(INPUTS[0]).await.unwrap();
    let converted = fixture::converted_file(&tiny);
    let whole = fs::read(&converted).unwrap();
    assert_eq!(
        client(&converted)
            .extract::<Ticket>(INPUTS[0])
            .await
            .unwrap(),
        ticket
    );

    // Both the temporary file and the finished one are left half written.
    for path in [converted.with_extension("part"), converted.clone()] {
        fs::write(path, &whole[..whole.len() / 2]).unwrap();
    }
    assert_fails(&converted, Storage, "cut short").await;

    assert_eq!(
        client(&tiny).extract::<Ticket>(INPUTS[0]).await.unwrap(),
        ticket
    );
    assert!(fs::read(&converted).unwrap() == whole);
    assert!(!converted.with_extension("part").exists());
}

#[tokio::test]
async fn a_broken_checkpoint_names_its_fault() {
    let Some(tiny) = isolated("loading::a_broken_checkpoint_names_its_fault") else {
        return;
    };

    let weights = fs::read(tiny.join("model.safetensors")).unwrap();
    let half_weights = &weights[..weights.len() / 2];
    // Each row has a file's name, its damaged content, and the error's kind and a part of its text.
    let damages: [(&str, &[u8], ErrorKind, &str); 7] = [
        (
            "config.json",
            br#"{"model_type": "gpt2"}"#,
            Config,
            "`gpt2` architecture",
        ),
        (
            "config.json",
            br#"{"model_type": "llama"}"#,
            Config,
            "missing field",
        ),
        ("config.json", b"{", Storage, "config.json"),
        ("model.safetensors", half_weights, Storage, "cut short"),
        ("tokenizer_config.json", b"{}", Config, "no chat template"),
        ("tokenizer.json", b"{}", Config, "tokenizer.json"),
        ("tokenizer.json", b"[", Storage, "tokenizer.json"),
    ];
    for (name, bytes, kind, cause) in damages {
        fixture::write_checkpoint(&tiny);
        fs::write(tiny.join(name), bytes).unwrap();
        assert_fails(&tiny, kind, cause).await;
    }

    for name in ["config.json", "model.safetensors", "tokenizer.json"] {
        fixture::write_checkpoint(&tiny);
        fs::remove_file(tiny.join(name)).unwrap();
        assert_fails(&tiny, Config, name).await;
    }
}

#[tokio::test]
async fn a_damaged_gguf_file_is_a_storage_error_and_an_unsupported_one_a_config_error() {
    let Some(tiny) = isolated(
        "loading::a_damaged_gguf_file_is_a_storage_error_and_an_unsupported_one_a_config_error",
    ) else {
        return;
    };

    client(&tiny).model().prepare().await.unwrap();
    let path = fixture::converted_file(&tiny);
    let whole = fs::read(&path).unwrap();
    let with_byte = |index: usize, byte: u8| {
        let mut bytes = whole.clone();
        bytes[index] = byte;
        bytes
    };
    // A vector's name is followed by its rank in 4 bytes, its length in 8, and then its type.
    let name = b"output_norm.weight";
    let name_start = whole.windows(name.len()).position(|bytes| bytes == name);
    let type_index = name_start.unwrap() + name.len() + 4 + 8;

    // Each row has a damaged file, and the error's kind and a part of its text. A file starts with
    // four magic bytes and its version, and 99 is neither a version nor a type.
    let files = [
        (whole[..100].to_vec(), Storage, "GGUF"),
        (whole[..whole.len() / 2].to_vec(), Storage, "cut short"),
        (whole[..whole.len() - 40].to_vec(), Storage, "cut short"),
        (with_byte(0, b'X'), Config, "magic"),
        (with_byte(4, 99), Config, "version"),
        (with_byte(type_index, 99), Config, "dtype"),
    ];
    for (bytes, kind, cause) in files {
        fs::write(&path, bytes).unwrap();
        assert_fails(&path, kind, cause).await;
    }
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_is_a_storage_error() {
    let Some(tiny) = isolated("loading::a_cache_that_cannot_be_written_is_a_storage_error") else {
        return;
    };

    fs::write(
        tiny.with_file_name("assets"),
        "a file in the folder's place",
    )
    .unwrap();

    assert_fails(&tiny, Storage, "cannot create").await;
}

#[test]
fn a_missing_folder_is_a_config_error() {
    let Err(error) = Client::new("local:./no/such/folder") else {
        panic!("the folder was accepted")
    };

    assert_eq!(error.kind(), Config);
    assert!(error.to_string().contains("./no/such/folder"), "{error}");
}
