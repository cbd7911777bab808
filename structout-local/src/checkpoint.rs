//! Reads a folder in the layout of Hugging Face's `transformers`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use candle_core::{DType, Device, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use sha2::{Digest, Sha256};
use structout_core::digest::hex;
use structout_core::model::Failure;
use structout_transformer::{Architecture, DEFAULT_ROPE_BASE};

use super::explain::Explain;

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const TEMPLATE: &str = "chat_template.jinja";
/// The limit that the safetensors format sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(super) fn is_weights(name: &str) -> bool {
    let shard = name
        .strip_prefix("model")
        .and_then(|name| name.strip_suffix(".safetensors"));
    shard.is_some_and(|shard| {
        shard
            .chars()
            .all(|c| c.is_ascii_digit() || "-of".contains(c))
    })
}

pub(super) fn is_needed(name: &str) -> bool {
    [CONFIG, TOKENIZER, TOKENIZER_CONFIG, TEMPLATE].contains(&name) || is_weights(name)
}

fn files(folder: &Path, keep: fn(&str) -> bool) -> Result<Vec<PathBuf>, Failure> {
    let problem = format!("cannot read {}", folder.display());
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).explain(&problem)? {
        let entry = entry.explain(&problem)?;
        if entry.file_name().to_str().is_some_and(keep) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// A name for a checkpoint that changes when any of its files does. It fails if the folder holds none.
pub(super) fn identity(folder: &Path) -> Result<String, Failure> {
    Config::read(folder)?;
    if files(folder, is_weights)?.is_empty() {
        return Err(Failure::config(format!(
            "{} has no model.safetensors",
            folder.display()
        )));
    }
    let mut hash = Sha256::new();
    for path in files(folder, is_needed)? {
        let problem = format!("cannot read {}", path.display());
        let file = fs::metadata(&path).explain(&problem)?;
        let changed = file
            .modified()
            .explain(&problem)?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        hash.update(
            path.canonicalize()
                .explain(&problem)?
                .as_os_str()
                .as_encoded_bytes(),
        );
        hash.update(file.len().to_le_bytes());
        hash.update(changed.as_nanos().to_le_bytes());
    }
    Ok(format!("folder--{}", hex(&hash.finalize()[..12])))
}

/// What Windows adds to a chat template would otherwise be in every prompt.
pub(super) fn read_text(path: &Path) -> Result<String, Failure> {
    let text = fs::read_to_string(path).explain(format_args!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(super) fn read_json(path: &Path) -> Result<Value, Failure> {
    serde_json::from_str(&read_text(path)?).explain(format_args!("cannot read {}", path.display()))
}

/// The parts of `config.json` that the tensors' shapes do not tell.
#[derive(Deserialize)]
pub(super) struct Config {
    #[serde(deserialize_with = "architecture", rename = "model_type")]
    pub(super) architecture: Architecture,
    pub(super) num_hidden_layers: u32,
    pub(super) num_attention_heads: u32,
    pub(super) num_key_value_heads: Option<u32>,
    pub(super) rms_norm_eps: f32,
    max_position_embeddings: u32,
    sliding_window: Option<u32>,
    use_sliding_window: Option<bool>,
    /// Despite its name, 1 for each layer that has a rotary embedding.
    no_rope_layers: Option<Vec<u8>>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where newer checkpoints keep both of the above.
    rope_parameters: Option<Rope>,
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

pub(super) fn unsupported(what: &str) -> Failure {
    Failure::config(format!(
        "the local provider runs Llama, Mistral, SmolLM and Qwen, and does not support {what}"
    ))
}

fn architecture<'de, D: Deserializer<'de>>(name: D) -> Result<Architecture, D::Error> {
    named(&String::deserialize(name)?)
        .ok_or_else(|| serde::de::Error::custom("the architecture is unknown"))
}

fn named(name: &str) -> Option<Architecture> {
    Architecture::named(if name == "mistral" { "llama" } else { name })
}

impl Config {
    pub(super) fn read(folder: &Path) -> Result<Self, Failure> {
        let path = folder.join(CONFIG);
        let json = read_json(&path)?;
        let architecture = json["model_type"].as_str().unwrap_or("unnamed");
        if named(architecture).is_none() {
            return Err(unsupported(&format!("the `{architecture}` architecture")));
        }
        if let Some(activation) = json["hidden_act"].as_str().filter(|name| *name != "silu") {
            return Err(unsupported(&format!("the `{activation}` activation")));
        }
        if !json["quantization_config"].is_null() {
            return Err(unsupported("safetensors that are already quantized"));
        }
        let config: Self =
            serde_json::from_value(json).explain(format_args!("cannot read {}", path.display()))?;
        // Refuses an unknown scaling now, before any weights are read.
        config.rope_divisors(0)?;
        for (layer, rotates) in config.no_rope_layers.iter().flatten().enumerate() {
            if (*rotates == 1) != config.architecture.rotates_in(layer) {
                return Err(unsupported("these `no_rope_layers`"));
            }
        }
        Ok(config)
    }

    /// Within its window, sliding attention is plain attention.
    pub(super) fn context(&self) -> u32 {
        let window = self
            .sliding_window
            .filter(|_| self.use_sliding_window != Some(false));
        self.max_position_embeddings.min(window.unwrap_or(u32::MAX))
    }

    pub(super) fn rope_base(&self) -> f32 {
        self.rope_theta
            .or_else(|| self.rope_parameters.as_ref()?.rope_theta)
            .unwrap_or(DEFAULT_ROPE_BASE)
    }

    /// What each rotary frequency is divided by. Llama 3 slows the long waves to reach a longer context.
    pub(super) fn rope_divisors(&self, head_size: usize) -> Result<Vec<f32>, Failure> {
        let pairs = head_size / 2;
        let Some(rope) = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref()) else {
            return Ok(vec![1.0; pairs]);
        };
        let numbers = (
            rope.factor,
            rope.low_freq_factor,
            rope.high_freq_factor,
            rope.original_max_position_embeddings,
        );
        match (rope.rope_type.as_deref(), numbers) {
            (Some("default"), _) => Ok(vec![1.0; pairs]),
            (Some("llama3"), (Some(factor), Some(low), Some(high), Some(trained))) => {
                let divisor = |pair: usize| {
                    let wavelength =
                        std::f32::consts::TAU * self.rope_base().powf(pair as f32 / pairs as f32);
                    let kept = ((trained / wavelength - low) / (high - low)).clamp(0.0, 1.0);
                    1.0 / ((1.0 - kept) / factor + kept)
                };
                Ok((0..pairs).map(divisor).collect())
            }
            _ => Err(unsupported("this `rope_scaling`")),
        }
    }
}

/// What a folder says about the form of a conversation.
#[derive(Default)]
pub(super) struct Chat {
    pub(super) template: Option<String>,
    pub(super) bos: Option<String>,
    pub(super) eos: Option<String>,
}

impl Chat {
    pub(super) fn read(folder: &Path) -> Result<Self, Failure> {
        let config = folder.join(TOKENIZER_CONFIG);
        let template = folder.join(TEMPLATE);
        let config = if config.is_file() {
            read_json(&config)?
        } else {
            Value::Null
        };
        let token = |key: &str| {
            config[key]
                .as_str()
                .or(config[key]["content"].as_str())
                .map(str::to_owned)
        };
        let inline = match &config["chat_template"] {
            Value::Array(named) => named
                .iter()
                .find(|one| one["name"] == "default")
                .map(|one| &one["template"]),
            only => Some(only),
        };
        let template = if template.is_file() {
            Some(read_text(&template)?)
        } else {
            inline.and_then(Value::as_str).map(str::to_owned)
        };
        Ok(Self {
            template,
            bos: token("bos_token"),
            eos: token("eos_token"),
        })
    }
}

/// The tensors of a folder's safetensors files, read one at a time to keep memory low.
pub(super) struct Weights {
    files: Vec<File>,
    /// Each tensor's file, the start of that file's data, and its place in the data.
    tensors: HashMap<String, (usize, u64, TensorInfo)>,
    pub(super) bytes: u64,
}

impl Weights {
    pub(super) fn open(folder: &Path) -> Result<Self, Failure> {
        let mut weights = Self {
            files: Vec::new(),
            tensors: HashMap::new(),
            bytes: 0,
        };
        for path in files(folder, is_weights)? {
            let problem = format!("cannot read {}", path.display());
            let mut file = File::open(&path).explain(&problem)?;
            let mut length = [0; 8];
            file.read_exact(&mut length).explain(&problem)?;
            let length = u64::from_le_bytes(length).min(MAX_HEADER_BYTES);
            let mut header = Vec::new();
            (&file)
                .take(length)
                .read_to_end(&mut header)
                .explain(&problem)?;
            let header: Metadata = serde_json::from_slice(&header).explain(&problem)?;
            let start = 8 + length;
            let size = file.metadata().explain(&problem)?.len();
            for (name, info) in header.tensors() {
                if start.saturating_add(info.data_offsets.1 as u64) > size {
                    return Err(Failure::config(format!("{problem}: the file is cut short")));
                }
                weights
                    .tensors
                    .insert(name, (weights.files.len(), start, info.clone()));
            }
            weights.bytes += size;
            weights.files.push(file);
        }
        Ok(weights)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub(super) fn read(&self, name: &str) -> Result<Tensor, Failure> {
        let problem = format!("cannot read the checkpoint's tensor `{name}`");
        let (file, start, info) = self
            .tensors
            .get(name)
            .ok_or_else(|| Failure::config(format!("{problem}: it is missing")))?;
        let (from, to) = info.data_offsets;
        let mut file = &self.files[*file];
        let mut bytes = vec![0; to.saturating_sub(from)];
        file.seek(SeekFrom::Start(start + from as u64))
            .explain(&problem)?;
        file.read_exact(&mut bytes).explain(&problem)?;
        let kind = DType::try_from(info.dtype).explain(&problem)?;
        Tensor::from_raw_buffer(&bytes, kind, &info.shape, &Device::Cpu).explain(&problem)
    }
}
