//! Loading a model from a folder or a GGUF file, and the failures that a broken one gives.

use std::fs;
use std::path::Path;

use structout_runtime::{Client, Error, ErrorKind};

use super::fixture::{self, isolated};
use super::{INPUTS, Ticket, client};

/// Returns the error of a call to the model at `path`.
async fn failure(path: &Path) -> Error {
    client(path).extract::<Ticket>(INPUTS[0]).await.unwrap_err()
}

#[tokio::test]
async fn a_half_written_conversion_is_made_again() {
    let Some(tiny) = isolated("loading::a_half_written_conversion_is_made_again") else {
        return;
    };

    let ticket = client(&tiny).extract::<Ticket>(INPUTS[0]).await.unwrap();
    let converted = fixture::converted(&tiny);
    let whole = fs::read(&converted).unwrap();
    assert_eq!(
        client(&converted)
            .extract::<Ticket>(INPUTS[0])
            .await
            .unwrap(),
        ticket
    );

    for path in [converted.with_extension("part"), converted.clone()] {
        fs::write(path, &whole[..whole.len() / 2]).unwrap();
    }
    assert_eq!(failure(&converted).await.kind(), ErrorKind::Config);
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
    let damages: [(&str, &[u8], &str); 4] = [
        (
            "config.json",
            br#"{"model_type": "gpt2"}"#,
            "`gpt2` architecture",
        ),
        (
            "model.safetensors",
            &weights[..weights.len() / 2],
            "cut short",
        ),
        ("tokenizer_config.json", b"{}", "no chat template"),
        ("tokenizer.json", b"[", "tokenizer.json"),
    ];
    for (name, bytes, cause) in damages {
        fixture::checkpoint(&tiny);
        fs::write(tiny.join(name), bytes).unwrap();
        let error = failure(&tiny).await;
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_missing_folder_is_a_config_error() {
    let Err(error) = Client::new("local:./no/such/folder") else {
        panic!("the folder was accepted")
    };
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("./no/such/folder"), "{error}");
}
