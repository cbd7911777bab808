//! Quantizes a checkpoint into one GGUF file, which also holds its tokenizer and chat template.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use structout_core::file;
use structout_core::model::Failure;
use structout_transformer::key;
use tokenizers::Tokenizer;

use super::cancel::Wanted;
use super::checkpoint::{self, Chat, Config, Weights};
use super::explain::Explain;
use super::{cache, vocabulary};

/// Part of a converted file's name. Raise it when the file's contents change.
pub(super) const VERSION: u32 = 1;

const QUERY: &str = "self_attn.q_proj";
const KEY: &str = "self_attn.k_proj";
/// A layer's tensors, by their names in a checkpoint and in GGUF.
const LAYER: [(&str, &str); 9] = [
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

const HEAD_NORMS: [(&str, &str); 2] = [
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
];

/// The caller holds the lock on `target`.
pub(super) fn convert(folder: &Path, target: &Path, wanted: Wanted<'_>) -> Result<(), Failure> {
    let config = Config::read(folder)?;
    let metadata = metadata(folder, &config)?;
    let tensors = tensors(&Weights::open(folder)?, &config, wanted)?;

    let part = target.with_extension("part");
    let problem = format!("cannot write {}", part.display());
    let file = File::create(&part).explain(&problem)?;
    let metadata: Vec<(&str, &Value)> = metadata
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .collect();
    let tensors: Vec<(&str, &QTensor)> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    let mut writer = BufWriter::new(&file);
    gguf_file::write(&mut writer, &metadata, &tensors).explain(&problem)?;
    writer.flush().explain(&problem)?;
    drop(writer);
    file::publish(file, &part, target).explain(format_args!("cannot write {}", target.display()))
}

fn metadata(folder: &Path, config: &Config) -> Result<Vec<(String, Value)>, Failure> {
    let json = checkpoint::read_text(&folder.join(checkpoint::TOKENIZER))?;
    let tokenizer = Tokenizer::from_bytes(&json).explain("cannot read tokenizer.json")?;
    let chat = Chat::read(folder)?;
    let network = config.architecture;
    let mut metadata = vec![
        (
            key::ARCHITECTURE.into(),
            Value::String(network.name().into()),
        ),
        (
            network.key(key::LAYERS),
            Value::U32(config.num_hidden_layers),
        ),
        (network.key(key::CONTEXT), Value::U32(config.context())),
        (
            network.key(key::HEADS),
            Value::U32(config.num_attention_heads),
        ),
        (
            network.key(key::KV_HEADS),
            Value::U32(
                config
                    .num_key_value_heads
                    .unwrap_or(config.num_attention_heads),
            ),
        ),
        (network.key(key::EPSILON), Value::F32(config.rms_norm_eps)),
        (network.key(key::ROPE_BASE), Value::F32(config.rope_base())),
        (
            super::template::KEY.into(),
            Value::String(chat.template.ok_or_else(super::template::missing)?),
        ),
        (vocabulary::JSON.into(), Value::String(json)),
    ];
    for (key, token) in [(vocabulary::BOS, chat.bos), (vocabulary::EOS, chat.eos)] {
        if let Some(id) = token.and_then(|token| tokenizer.token_to_id(&token)) {
            metadata.push((key.into(), Value::U32(id)));
        }
    }
    Ok(metadata)
}

fn tensors(
    weights: &Weights,
    config: &Config,
    wanted: Wanted<'_>,
) -> Result<Vec<(String, QTensor)>, Failure> {
    let bar = cache::progress("Quantizing", weights.bytes);
    let mut tensors = Vec::new();
    // Adds the weights and any bias, and returns their number of rows.
    let mut add = |from: &str, to: &str, rotated_heads: Option<u32>| -> Result<usize, Failure> {
        wanted()?;
        let problem = format!("cannot quantize `{from}`");
        let mut rows = 0;
        let bias = weights.has(&format!("{from}.bias")).then_some("bias");
        for part in std::iter::once("weight").chain(bias) {
            let mut tensor = weights.read(&format!("{from}.{part}"))?;
            if let Some(heads) = rotated_heads {
                tensor = pair_rows(&tensor, heads as usize).explain(&problem)?;
            }
            tensors.push((format!("{to}.{part}"), quantize(&tensor).explain(&problem)?));
            bar.inc((tensor.elem_count() * tensor.dtype().size_in_bytes()) as u64);
            rows = tensor.dim(0).explain(&problem)?;
        }
        Ok(rows)
    };

    add("model.embed_tokens", "token_embd", None)?;
    add("model.norm", "output_norm", None)?;
    if weights.has("lm_head.weight") {
        add("lm_head", "output", None)?;
    }
    let heads = config.num_attention_heads;
    let head_norms: &[_] = if config.architecture.norms_heads() {
        &HEAD_NORMS
    } else {
        &[]
    };
    let mut head_size = 0;
    for layer in 0..config.num_hidden_layers {
        for (from, to) in LAYER.into_iter().chain(head_norms.iter().copied()) {
            let rotated_heads = match from {
                _ if !config.architecture.pairs_are_adjacent() => None,
                QUERY => Some(heads),
                KEY => Some(config.num_key_value_heads.unwrap_or(heads)),
                _ => None,
            };
            let rows = add(
                &format!("model.layers.{layer}.{from}"),
                &format!("blk.{layer}.{to}"),
                rotated_heads,
            )?;
            if from == QUERY {
                head_size = rows / heads.max(1) as usize;
            }
        }
    }
    let divisors = Tensor::new(config.rope_divisors(head_size)?.as_slice(), &Device::Cpu);
    let divisors = divisors
        .and_then(|divisors| quantize(&divisors))
        .explain("cannot store the rotary scaling")?;
    tensors.push(("rope_freqs.weight".into(), divisors));
    Ok(tensors)
}

fn quantize(tensor: &Tensor) -> candle_core::Result<QTensor> {
    let in_blocks = matches!(tensor.dims(), [_, columns] if columns.is_multiple_of(GgmlDType::Q8_0.block_size()));
    QTensor::quantize(
        tensor,
        if in_blocks {
            GgmlDType::Q8_0
        } else {
            GgmlDType::F32
        },
    )
}

/// A checkpoint rotates a head's first half against its second. GGUF puts each such pair side by side.
fn pair_rows(tensor: &Tensor, heads: usize) -> candle_core::Result<Tensor> {
    let pairs = tensor.dim(0)? / heads.max(1) / 2;
    tensor
        .reshape((heads, 2, pairs, ()))?
        .transpose(1, 2)?
        .reshape(tensor.shape())
}
