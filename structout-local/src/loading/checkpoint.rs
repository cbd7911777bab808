//! The files of a checkpoint, which is a folder in the layout of Hugging Face's `transformers`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::Value;
use sha2::{Digest, Sha256};
use structout_core::digest::hex;
use structout_core::model::Failure;

use super::config::ModelConfig;
use crate::error::{OrFailure, open_error_kind};

pub(super) const CONFIG_FILE: &str = "config.json";
pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";
const TOKENIZER_CONFIG_FILE: &str = "tokenizer_config.json";
const TEMPLATE_FILE: &str = "chat_template.jinja";

/// Returns true for `model.safetensors`, and for a shard like `model-00001-of-00002.safetensors`.
pub(super) fn is_weights_file(name: &str) -> bool {
    let shard = name
        .strip_prefix("model")
        .and_then(|name| name.strip_suffix(".safetensors"));
    shard.is_some_and(|shard| {
        shard
            .chars()
            .all(|c| c.is_ascii_digit() || "-of".contains(c))
    })
}

/// Returns true for the files that a conversion reads.
pub(super) fn is_needed_file(name: &str) -> bool {
    let settings = [
        CONFIG_FILE,
        TOKENIZER_FILE,
        TOKENIZER_CONFIG_FILE,
        TEMPLATE_FILE,
    ];
    settings.contains(&name) || is_weights_file(name)
}

/// Returns the sorted paths of the files in `folder` whose names pass `filter`.
pub(super) fn list_files(folder: &Path, filter: fn(&str) -> bool) -> Result<Vec<PathBuf>, Failure> {
    let context = format!("cannot read {}", folder.display());
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).or_classify(open_error_kind, &context)? {
        let entry = entry.or_storage(&context)?;
        if entry.file_name().to_str().is_some_and(filter) {
            files.push(entry.path());
        }
    }

    files.sort();
    Ok(files)
}

/// Returns a name for a checkpoint's conversion, made from its files' paths, sizes and times.
///
/// Fails if the folder holds no checkpoint of a supported model.
pub(super) fn cache_key(folder: &Path) -> Result<String, Failure> {
    ModelConfig::read(folder)?;
    if list_files(folder, is_weights_file)?.is_empty() {
        return Err(Failure::config(format!(
            "{} has no model.safetensors",
            folder.display()
        )));
    }

    let mut hash = Sha256::new();
    for path in list_files(folder, is_needed_file)? {
        let context = format!("cannot read {}", path.display());
        let metadata = fs::metadata(&path).or_storage(&context)?;
        let modified = metadata.modified().or_storage(&context)?;
        let modified = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
        let canonical = path.canonicalize().or_storage(&context)?;

        hash.update(canonical.as_os_str().as_encoded_bytes());
        hash.update(metadata.len().to_le_bytes());
        hash.update(modified.as_nanos().to_le_bytes());
    }
    Ok(format!("folder--{}", hex(&hash.finalize()[..12])))
}

/// Reads a text file without the byte order mark and the carriage returns that Windows adds. In a
/// chat template, they would end up in every prompt.
pub(super) fn read_text(path: &Path) -> Result<String, Failure> {
    let text = fs::read_to_string(path).or_classify(
        open_error_kind,
        format_args!("cannot read {}", path.display()),
    )?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(crate) fn read_json(path: &Path) -> Result<Value, Failure> {
    serde_json::from_str(&read_text(path)?)
        .or_storage(format_args!("cannot read {}", path.display()))
}

/// A checkpoint's chat template, and the text of its beginning- and end-of-sequence tokens.
pub(crate) struct ChatConfig {
    pub(crate) template: Option<String>,
    pub(super) bos_token: Option<String>,
    pub(super) eos_token: Option<String>,
}

impl ChatConfig {
    /// Reads `tokenizer_config.json`. A `chat_template.jinja` overrides the template in that file.
    pub(crate) fn read(folder: &Path) -> Result<Self, Failure> {
        let config_path = folder.join(TOKENIZER_CONFIG_FILE);
        let config = if config_path.is_file() {
            read_json(&config_path)?
        } else {
            Value::Null
        };

        let template_path = folder.join(TEMPLATE_FILE);
        let template = if template_path.is_file() {
            Some(read_text(&template_path)?)
        } else {
            default_template(&config["chat_template"]).map(str::to_owned)
        };

        // A token is a string, or an object that has the string as its `content`.
        let token = |key: &str| {
            let text = config[key].as_str().or(config[key]["content"].as_str());
            text.map(str::to_owned)
        };
        Ok(Self {
            template,
            bos_token: token("bos_token"),
            eos_token: token("eos_token"),
        })
    }
}

/// Returns the template in a `chat_template` setting, which has one or a list of named ones.
fn default_template(setting: &Value) -> Option<&str> {
    match setting {
        Value::Array(named) => {
            let default = named.iter().find(|entry| entry["name"] == "default")?;
            default["template"].as_str()
        }
        single => single.as_str(),
    }
}
