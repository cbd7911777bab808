//! The Llama forward pass over GGUF weights, with a key-value cache that can be cut back to any prefix.
//!
//! The arithmetic is left to candle's tensor operations, so it is fast even when this crate is not optimized.

use std::fs::File;

use candle_core::quantized::gguf_file::Content;
use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{D, DType, Device, Error, Module, Result, Tensor, bail};

use super::cancel::Wanted;
use super::linear::linear;

pub(super) const ARCHITECTURE: &str = "general.architecture";
pub(super) const LAYERS: &str = "llama.block_count";
pub(super) const CONTEXT: &str = "llama.context_length";
pub(super) const HEADS: &str = "llama.attention.head_count";
pub(super) const KV_HEADS: &str = "llama.attention.head_count_kv";
pub(super) const EPSILON: &str = "llama.attention.layer_norm_rms_epsilon";
pub(super) const ROPE_BASE: &str = "llama.rope.freq_base";
pub(super) const ROPE_DIVISORS: &str = "rope_freqs.weight";
pub(super) const DEFAULT_ROPE_BASE: f32 = 10_000.0;

/// The cache grows by this many positions at a time.
const CACHE_STEP: usize = 256;
const CPU: &Device = &Device::Cpu;

pub(super) struct Llama {
    embedding: QTensor,
    layers: Vec<Layer>,
    norm: Norm,
    output: QMatMul,
    heads: Heads,
    /// The angle by which each pair of a head's values turns from one position to the next.
    frequencies: Vec<f32>,
    /// The tokens whose keys and values are cached.
    seen: Vec<u32>,
    pub(super) context: usize,
}

#[derive(Clone, Copy)]
struct Heads {
    queries: usize,
    keys: usize,
    size: usize,
}

struct Layer {
    attention_norm: Norm,
    query: QMatMul,
    key: QMatMul,
    value: QMatMul,
    mix: QMatMul,
    feed_norm: Norm,
    gate: QMatMul,
    up: QMatMul,
    down: QMatMul,
    keys: Cache,
    values: Cache,
}

/// What makes a GGUF file's network differ from the one here.
pub(super) fn difference(content: &Content) -> Option<String> {
    let text = |key: &str| Some(content.metadata.get(key)?.to_string().ok()?.as_str());
    match (text(ARCHITECTURE).unwrap_or("unnamed"), text("llama.rope.scaling.type").unwrap_or("none")) {
        ("llama", "none") if content.tensor_infos.keys().any(|name| name.ends_with(".bias")) => {
            Some("layers with biases".into())
        }
        ("llama", "none") => None,
        ("llama", scaling) => Some(format!("`{scaling}` rope scaling")),
        (architecture, _) => Some(format!("the `{architecture}` architecture")),
    }
}

impl Llama {
    pub(super) fn load(content: &Content, mut file: &File, wanted: Wanted<'_>) -> Result<Self> {
        let setting =
            |key: &str| content.metadata.get(key).ok_or_else(|| Error::Msg(format!("it has no `{key}`")));
        let count = |key: &str| -> Result<usize> { Ok(setting(key)?.to_u64()? as usize) };
        let has = |name: &str| content.tensor_infos.contains_key(name);
        let mut read = |name: &str| -> Result<QTensor> {
            wanted().map_err(Error::wrap)?;
            content.tensor(&mut file, name, CPU)
        };
        let epsilon = f64::from(setting(EPSILON)?.to_f32()?);
        let norm =
            |weight: QTensor| -> Result<Norm> { Ok(Norm { weight: weight.dequantize(CPU)?, epsilon }) };

        let queries = count(HEADS)?;
        let keys = count(KV_HEADS).unwrap_or(queries);
        let size = read("blk.0.attn_q.weight")?.shape().dims2()?.0.checked_div(queries).unwrap_or(0);
        if size == 0 || !size.is_multiple_of(2) || !queries.is_multiple_of(keys) {
            bail!("its attention heads do not fit its tensors");
        }
        let base = setting(ROPE_BASE).map_or(Ok(DEFAULT_ROPE_BASE), |base| base.to_f32())?;
        let divisors = if has(ROPE_DIVISORS) {
            read(ROPE_DIVISORS)?.dequantize(CPU)?.to_vec1::<f32>()?
        } else {
            vec![1.0; size / 2]
        };
        let frequency =
            |(pair, divisor): (usize, &f32)| base.powf(-2.0 * pair as f32 / size as f32) / divisor;

        let mut layers = Vec::new();
        for layer in 0..count(LAYERS)? {
            let mut part = |name: &str| read(&format!("blk.{layer}.{name}.weight"));
            layers.push(Layer {
                attention_norm: norm(part("attn_norm")?)?,
                query: linear(part("attn_q")?)?,
                key: linear(part("attn_k")?)?,
                value: linear(part("attn_v")?)?,
                mix: linear(part("attn_output")?)?,
                feed_norm: norm(part("ffn_norm")?)?,
                gate: linear(part("ffn_gate")?)?,
                up: linear(part("ffn_up")?)?,
                down: linear(part("ffn_down")?)?,
                keys: Cache::default(),
                values: Cache::default(),
            });
        }
        Ok(Self {
            output: linear(read(if has("output.weight") { "output.weight" } else { "token_embd.weight" })?)?,
            embedding: read("token_embd.weight")?,
            norm: norm(read("output_norm.weight")?)?,
            layers,
            heads: Heads { queries, keys, size },
            frequencies: divisors.iter().enumerate().map(frequency).collect(),
            seen: Vec::new(),
            context: count(CONTEXT)?,
        })
    }

    /// Forgets all but the cached tokens that `tokens` starts with, and returns their number.
    pub(super) fn keep_prefix(&mut self, tokens: &[u32]) -> usize {
        let shared = self.seen.iter().zip(tokens).take_while(|(seen, token)| seen == token).count();
        self.seen.truncate(shared);
        shared
    }

    /// The number of tokens read.
    pub(super) fn position(&self) -> usize {
        self.seen.len()
    }

    pub(super) fn rewind(&mut self, position: usize) {
        self.seen.truncate(position);
    }

    /// Reads `tokens` after the cached ones in one pass, and returns the state at the last of them.
    pub(super) fn feed(&mut self, tokens: &[u32]) -> Result<Tensor> {
        let span = Span::new(self.seen.len(), tokens.len(), &self.frequencies)?;
        let mut state = self.embedding.embedding(&Tensor::new(tokens, CPU)?)?;
        for layer in &mut self.layers {
            state = state.add(&layer.attend(&state, self.heads, &span)?)?;
            state = state.add(&layer.feed_forward(&state)?)?;
        }
        self.seen.extend_from_slice(tokens);
        state.narrow(0, tokens.len().saturating_sub(1), 1)
    }

    pub(super) fn logits(&self, state: &Tensor) -> Result<Vec<f32>> {
        self.output.forward(&self.norm.apply(state)?)?.flatten_all()?.to_vec1()
    }
}

impl Layer {
    fn attend(&mut self, state: &Tensor, heads: Heads, span: &Span) -> Result<Tensor> {
        let length = span.length;
        let total = span.start + length;
        let state = self.attention_norm.apply(state)?;
        let project = |matrix: &QMatMul, count: usize| -> Result<Tensor> {
            matrix.forward(&state)?.reshape((length, count, heads.size))?.transpose(0, 1)?.contiguous()
        };
        let queries = span
            .rotate(&project(&self.query, heads.queries)?)?
            .affine((heads.size as f64).powf(-0.5), 0.0)?;
        let keys = self.keys.write(span.start, &span.rotate(&project(&self.key, heads.keys)?)?)?;
        let values = self.values.write(span.start, &project(&self.value, heads.keys)?)?;

        // Query heads that share a key head become more rows of one product, so the cache is never copied.
        let rows = heads.queries / heads.keys * length;
        let mut scores = queries.reshape((heads.keys, rows, heads.size))?.matmul(&keys.t()?)?;
        if let Some(mask) = &span.mask {
            let masked = scores.reshape((heads.queries, length, total))?.broadcast_add(mask)?;
            scores = masked.reshape((heads.keys, rows, total))?;
        }
        let weights = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
        let mixed = weights.matmul(&values)?.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?;
        let mixed = mixed.reshape((heads.queries, length, heads.size))?.transpose(0, 1)?;
        self.mix.forward(&mixed.reshape((length, heads.queries * heads.size))?)
    }

    fn feed_forward(&self, state: &Tensor) -> Result<Tensor> {
        let state = self.feed_norm.apply(state)?;
        self.down.forward(&self.gate.forward(&state)?.silu()?.mul(&self.up.forward(&state)?)?)
    }
}

struct Norm {
    weight: Tensor,
    epsilon: f64,
}

impl Norm {
    fn apply(&self, state: &Tensor) -> Result<Tensor> {
        let size = state.sqr()?.mean_keepdim(D::Minus1)?.affine(1.0, self.epsilon)?.sqrt()?;
        state.broadcast_div(&size)?.broadcast_mul(&self.weight)
    }
}

/// The positions of one pass, with the tables that every layer needs for them.
struct Span {
    start: usize,
    length: usize,
    cosines: Tensor,
    sines: Tensor,
    /// For each of a head's values, the index of the other in its pair.
    partners: Tensor,
    /// Hides later positions from earlier ones. A single position needs none.
    mask: Option<Tensor>,
}

impl Span {
    fn new(start: usize, length: usize, frequencies: &[f32]) -> Result<Self> {
        let total = start + length;
        let size = frequencies.len() * 2;
        // The first of a pair takes a negated sine, and the cosine ignores the sign.
        let signed = frequencies.iter().flat_map(|&frequency| [-frequency, frequency]);
        let positions = Tensor::from_iter((start..total).map(|position| position as f32), CPU)?;
        let angles = positions.unsqueeze(1)?.broadcast_mul(&Tensor::from_iter(signed, CPU)?)?;
        let mut mask = None;
        if length > 1 {
            let mut hidden = vec![0_f32; length * total];
            for (row, scores) in hidden.chunks_mut(total).enumerate() {
                scores[start + row + 1..].fill(f32::NEG_INFINITY);
            }
            mask = Some(Tensor::from_vec(hidden, (length, total), CPU)?);
        }
        let partners = Tensor::from_iter((0..size as u32).map(|index| index ^ 1), CPU)?;
        Ok(Self { start, length, cosines: angles.cos()?, sines: angles.sin()?, partners, mask })
    }

    /// Applies the rotary embedding to `(heads, positions, head size)`.
    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        let turned = heads.index_select(&self.partners, 2)?.broadcast_mul(&self.sines)?;
        heads.broadcast_mul(&self.cosines)?.add(&turned)
    }
}

/// Keys or values as `(heads, room, head size)`.
#[derive(Default)]
struct Cache(Option<Tensor>);

impl Cache {
    /// Writes `new` from position `start` on, and returns everything up to its end.
    fn write(&mut self, start: usize, new: &Tensor) -> Result<Tensor> {
        let (heads, length, size) = new.dims3()?;
        let end = start + length;
        let store = match &self.0 {
            Some(store) if store.dim(1)? >= end => store.clone(),
            smaller => {
                let store = Tensor::zeros((heads, end.next_multiple_of(CACHE_STEP), size), DType::F32, CPU)?;
                if let Some(smaller) = smaller {
                    store.slice_set(smaller, 1, 0)?;
                }
                store
            }
        };
        store.slice_set(new, 1, start)?;
        self.0.insert(store).narrow(1, 0, end)
    }
}
