//! Quantizes a Hugging Face checkpoint into one GGUF file, which also holds its tokenizer and chat
//! template.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use indicatif::ProgressBar;
use serde::de::IgnoredAny;
use structout_core::file;
use structout_core::model::Failure;
use structout_transformer::key;
use tokenizers::Tokenizer;

use super::checkpoint::{self, ChatConfig};
use super::config::ModelConfig;
use super::progress;
use super::weights::Weights;
use crate::cancel::Cancellation;
use crate::error::OrFailure;
use crate::prompt::{chat_template, vocabulary};

/// The version in a converted file's name. Raise it when a conversion writes something else, so
/// that cached files are made again.
pub(super) const FORMAT_VERSION: u32 = 1;

// These are a checkpoint's names for the two projections whose rows RoPE may reorder.
const QUERY: &str = "self_attn.q_proj";
const KEY: &str = "self_attn.k_proj";

/// The tensors of every layer, each by its name in a checkpoint and its name in GGUF.
const LAYER_TENSORS: [(&str, &str); 9] = [
    ("input_layernorm", "attn_norm"),
    (QUERY, "attn_q"),
    (KEY, "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("post_attention_layernorm", "ffn_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

/// The further tensors of a layer in an architecture that normalizes its queries and keys.
const QK_NORM_TENSORS: [(&str, &str); 2] = [
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
];

/// Converts the checkpoint in `folder` to the file `target`, whose lock the caller holds.
pub(super) fn convert(
    folder: &Path,
    target: &Path,
    cancellation: &Cancellation,
) -> Result<(), Failure> {
    let config = ModelConfig::read(folder)?;
    let metadata = gguf_metadata(folder, &config)?;
    let tensors = gguf_tensors(&Weights::open(folder)?, &config, cancellation)?;
    write_gguf(target, &metadata, &tensors)
}

/// Writes the file under a temporary name, so that `target` is either complete or absent.
fn write_gguf(
    target: &Path,
    metadata: &[(String, Value)],
    tensors: &[(String, QTensor)],
) -> Result<(), Failure> {
    let part = target.with_extension("part");
    let context = format!("cannot write {}", part.display());
    let file = File::create(&part).or_storage(&context)?;

    let mut writer = BufWriter::new(&file);
    gguf_file::write(&mut writer, &borrowed(metadata), &borrowed(tensors)).or_storage(&context)?;
    writer.flush().or_storage(&context)?;
    drop(writer);

    file::sync_and_rename(file, &part, target)
        .or_storage(format_args!("cannot write {}", target.display()))
}

/// Returns named items in the form that candle's writer takes.
fn borrowed<T>(items: &[(String, T)]) -> Vec<(&str, &T)> {
    items
        .iter()
        .map(|(name, item)| (name.as_str(), item))
        .collect()
}

/// Returns the file's metadata: the hyperparameters, the chat template and the tokenizer.
fn gguf_metadata(folder: &Path, config: &ModelConfig) -> Result<Vec<(String, Value)>, Failure> {
    let json = checkpoint::read_text(&folder.join(checkpoint::TOKENIZER_FILE))?;
    // A file that is not JSON is damaged, which is a `Storage` failure. Valid JSON that does not
    // load may only be an unsupported tokenizer, which is a `Config` failure.
    let context = "cannot read tokenizer.json";
    serde_json::from_str::<IgnoredAny>(&json).or_storage(context)?;
    let tokenizer = Tokenizer::from_bytes(&json).or_config(context)?;

    let chat = ChatConfig::read(folder)?;
    let template = chat.template.ok_or_else(chat_template::missing)?;

    let name = config.architecture.name();
    let setting = |key: &str, value: Value| (config.architecture.key(key), value);
    let mut metadata = vec![
        (key::ARCHITECTURE.into(), Value::String(name.into())),
        setting(key::LAYERS, Value::U32(config.num_hidden_layers)),
        setting(key::CONTEXT_LENGTH, Value::U32(config.context_length())),
        setting(key::HEADS, Value::U32(config.num_attention_heads)),
        setting(key::KV_HEADS, Value::U32(config.kv_heads())),
        setting(key::EPSILON, Value::F32(config.rms_norm_eps)),
        setting(key::ROPE_BASE, Value::F32(config.rope_base())),
        (chat_template::GGUF_KEY.into(), Value::String(template)),
        (vocabulary::TOKENIZER_JSON_KEY.into(), Value::String(json)),
    ];

    for (key, token) in [
        (vocabulary::BOS_KEY, chat.bos_token),
        (vocabulary::EOS_KEY, chat.eos_token),
    ] {
        if let Some(id) = token.and_then(|token| tokenizer.token_to_id(&token)) {
            metadata.push((key.into(), Value::U32(id)));
        }
    }
    Ok(metadata)
}

/// Returns all of the model's tensors, quantized and under their names in GGUF.
fn gguf_tensors(
    weights: &Weights,
    config: &ModelConfig,
    cancellation: &Cancellation,
) -> Result<Vec<(String, QTensor)>, Failure> {
    let mut quantizer = Quantizer {
        weights,
        config,
        cancellation,
        progress: progress::bar("Quantizing", weights.total_bytes),
        tensors: Vec::new(),
    };

    quantizer.add("model.embed_tokens", "token_embd", None)?;
    quantizer.add("model.norm", "output_norm", None)?;
    if weights.has("lm_head.weight") {
        quantizer.add("lm_head", "output", None)?;
    }
    let mut head_dim = 0;
    for layer in 0..config.num_hidden_layers {
        head_dim = quantizer.add_layer(layer)?;
    }

    let divisors = Tensor::new(config.rope_divisors(head_dim)?.as_slice(), &Device::Cpu)
        .and_then(|divisors| quantize(&divisors))
        .or_internal("cannot store the rotary scaling")?;
    let mut tensors = quantizer.tensors;
    tensors.push(("rope_freqs.weight".into(), divisors));
    Ok(tensors)
}

/// Collects a checkpoint's tensors as they are quantized.
struct Quantizer<'a> {
    weights: &'a Weights,
    config: &'a ModelConfig,
    cancellation: &'a Cancellation,
    progress: ProgressBar,
    tensors: Vec<(String, QTensor)>,
}

impl Quantizer<'_> {
    /// Adds one layer's tensors, and returns the head dimension that its query matrix implies.
    fn add_layer(&mut self, layer: u32) -> Result<usize, Failure> {
        let config = self.config;
        let interleaves = config.architecture.has_interleaved_rope();
        let mut names = LAYER_TENSORS.to_vec();
        if config.architecture.has_qk_norm() {
            names.extend(QK_NORM_TENSORS);
        }

        let mut head_dim = 0;
        for (from, to) in names {
            let heads_to_interleave = match from {
                QUERY if interleaves => Some(config.num_attention_heads),
                KEY if interleaves => Some(config.kv_heads()),
                _ => None,
            };
            let rows = self.add(
                &format!("model.layers.{layer}.{from}"),
                &format!("blk.{layer}.{to}"),
                heads_to_interleave,
            )?;
            if from == QUERY {
                head_dim = rows / config.num_attention_heads.max(1) as usize;
            }
        }
        Ok(head_dim)
    }

    /// Adds the weights and any bias of `from` under the name `to`, and returns their number of
    /// rows. If `heads_to_interleave` is given, the rows of that many heads are reordered for RoPE.
    fn add(
        &mut self,
        from: &str,
        to: &str,
        heads_to_interleave: Option<u32>,
    ) -> Result<usize, Failure> {
        self.cancellation.check()?;
        let context = format!("cannot quantize `{from}`");
        let mut parts = vec!["weight"];
        if self.weights.has(&format!("{from}.bias")) {
            parts.push("bias");
        }

        let mut rows = 0;
        for part in parts {
            let mut tensor = self.weights.read(&format!("{from}.{part}"))?;
            if let Some(heads) = heads_to_interleave {
                tensor = interleave_rope_pairs(&tensor, heads as usize).or_config(&context)?;
            }
            let quantized = quantize(&tensor).or_config(&context)?;
            self.tensors.push((format!("{to}.{part}"), quantized));

            let bytes = tensor.elem_count() * tensor.dtype().size_in_bytes();
            self.progress.inc(bytes as u64);
            rows = tensor.dim(0).or_config(&context)?;
        }
        Ok(rows)
    }
}

/// Quantizes a matrix to 8 bits if its rows are whole blocks. Any other tensor becomes `f32`.
fn quantize(tensor: &Tensor) -> candle_core::Result<QTensor> {
    let dtype = match tensor.dims() {
        [_, columns] if columns.is_multiple_of(GgmlDType::Q8_0.block_size()) => GgmlDType::Q8_0,
        _ => GgmlDType::F32,
    };
    QTensor::quantize(tensor, dtype)
}

/// Reorders each head's rows for RoPE. A checkpoint pairs a head's first half with its second, and
/// GGUF puts the two rows of each pair side by side.
fn interleave_rope_pairs(tensor: &Tensor, heads: usize) -> candle_core::Result<Tensor> {
    let pairs = tensor.dim(0)? / heads.max(1) / 2;
    tensor
        .reshape((heads, 2, pairs, ()))?
        .transpose(1, 2)?
        .reshape(tensor.shape())
}
