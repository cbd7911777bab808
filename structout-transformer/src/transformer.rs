//! A model's weights, and the forward pass over them for a batch of sequences.

use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use candle_core::{Error, Result, bail};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cpu::{Backend, Cpu, Instructions};
use crate::gguf::{Gguf, key};
use crate::kv_cache::{AttentionShape, KvCache};
use crate::layer::Layer;
use crate::math::RmsNorm;
use crate::matrix::{Activations, Matrix};
use crate::rope::Rope;

/// A decoder-only transformer, with its weights in memory and the threads that run it.
pub struct Transformer {
    embedding: Matrix,
    layers: Vec<Layer>,
    output_norm: RmsNorm,
    /// The projection to logits. A model with tied embeddings has none, and uses `embedding`.
    lm_head: Option<Matrix>,
    attention_shape: AttentionShape,
    rope: Rope,
    context_length: usize,
    instructions: Instructions,
    /// The threads of the forward pass. They steal work, and sleep when there is none. So if one
    /// loses its core to another process, the others are hardly delayed.
    pool: ThreadPool,
}

/// One sequence's input to a forward pass.
pub struct Sequence<'a> {
    /// The cache of the sequence's earlier tokens, which the forward pass extends.
    pub kv_cache: &'a mut KvCache,
    /// The new tokens, which follow those in the KV cache. There must be at least one.
    pub tokens: &'a [u32],
    /// The indices in `tokens` after which the next token's logits are wanted.
    pub logit_indices: &'a [usize],
}

impl Transformer {
    /// Loads the GGUF file at `path`, whose header is `content`.
    ///
    /// Loading fails at the next layer once `is_cancelled` returns true.
    ///
    /// The error is `Error::Io` if the file cannot be read or is cut short, or if memory runs out,
    /// and `Error::Wrapped` if no thread can be started. Any other means that the file's settings
    /// and tensors do not make a supported model.
    pub fn load(
        content: &Content,
        path: &Path,
        instructions: Instructions,
        is_cancelled: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self> {
        let gguf = Gguf::new(content, path)?;
        let attention_shape = gguf.attention_shape()?;
        let embedding = gguf.embedding_table("token_embd")?;
        let hidden_size = embedding.columns;
        let layer_count = gguf.integer_setting(key::LAYERS)?;
        // Each layer has tensors of its own, so a higher count means that the header is damaged.
        if !(1..content.tensor_infos.len()).contains(&layer_count) {
            bail!("its tensors do not make {layer_count} layers");
        }

        let pool = thread_pool()?;
        let load_layer = |index: usize| {
            if is_cancelled() {
                bail!("the caller stopped waiting");
            }
            Layer::load(&gguf, index, attention_shape, hidden_size)
        };
        // Every result is kept, so the error names the first bad layer whichever thread is faster.
        let layers: Vec<Result<Layer>> =
            pool.install(|| (0..layer_count).into_par_iter().map(load_layer).collect());
        let layers = layers.into_iter().collect::<Result<Vec<_>>>()?;

        let output_norm = gguf.norm("output_norm", hidden_size)?;
        let mut lm_head = None;
        if gguf.has_tensor("output.weight") {
            lm_head = Some(gguf.matrix("output", embedding.rows, hidden_size)?);
        }

        Ok(Self {
            embedding,
            layers,
            output_norm,
            lm_head,
            attention_shape,
            rope: gguf.rope(attention_shape.head_dim)?,
            context_length: gguf.integer_setting(key::CONTEXT_LENGTH)?,
            instructions,
            pool,
        })
    }

    /// Returns the maximum number of tokens in a sequence.
    pub fn context_length(&self) -> usize {
        self.context_length
    }

    /// Returns the number of tokens that the model has embeddings for.
    pub fn vocab_size(&self) -> usize {
        self.embedding.rows
    }

    /// Returns how many bytes each token takes in a [`KvCache`].
    pub fn kv_bytes_per_token(&self) -> usize {
        self.attention_shape.kv_bytes_per_token(self.layers.len())
    }

    /// Returns the number of tokens up to which a forward pass is bound by memory bandwidth, and so
    /// takes about as long as for one token. The scheduler fills passes up to this with drafts.
    pub fn memory_bound_tokens(&self) -> usize {
        self.instructions.memory_bound_tokens()
    }

    /// Runs one forward pass, which adds each sequence's new tokens to its KV cache.
    ///
    /// Returns the logits for every one of the sequences' `logit_indices`, in order.
    #[doc(alias = "decode")]
    pub fn forward(&self, sequences: &mut [Sequence<'_>]) -> Result<Vec<Vec<f32>>> {
        self.pool.install(|| match self.instructions.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(cpu) => self.forward_on(cpu, sequences),
            #[cfg(target_arch = "x86_64")]
            Backend::AvxVnni(cpu) => self.forward_on(cpu, sequences),
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(cpu) => self.forward_on(cpu, sequences),
            Backend::Portable(cpu) => self.forward_on(cpu, sequences),
        })
    }

    /// Runs [`Self::forward`] with one SIMD instruction set.
    fn forward_on<C: Cpu>(&self, cpu: C, sequences: &mut [Sequence<'_>]) -> Result<Vec<Vec<f32>>> {
        if sequences.is_empty() {
            return Ok(Vec::new());
        }

        // Embed the tokens of all sequences as one batch.
        let mut hidden_states = Vec::new();
        let mut angles = Vec::new();
        let mut logit_indices = Vec::new();
        for sequence in sequences.iter() {
            let length = sequence.tokens.len();
            if length == 0 || sequence.logit_indices.iter().any(|index| *index >= length) {
                bail!("a sequence lacks the tokens that it asks about");
            }
            let batch_start = angles.len();
            logit_indices.extend(
                sequence
                    .logit_indices
                    .iter()
                    .map(|index| batch_start + index),
            );
            for (offset, token) in sequence.tokens.iter().enumerate() {
                self.embedding.append_row(*token, &mut hidden_states)?;
                angles.push(self.rope.angles(sequence.kv_cache.tokens().len() + offset));
            }
        }

        let hidden_size = self.embedding.columns;
        for (index, layer) in self.layers.iter().enumerate() {
            layer.self_attention(cpu, &mut hidden_states, sequences, &self.rope, &angles)?;
            // After the last attention, a hidden state matters only to its own token's logits.
            if index + 1 == self.layers.len() {
                hidden_states = logit_indices
                    .iter()
                    .flat_map(|token| &hidden_states[token * hidden_size..][..hidden_size])
                    .copied()
                    .collect();
            }
            layer.feed_forward(cpu, &mut hidden_states)?;
        }
        for sequence in sequences {
            sequence.kv_cache.commit(sequence.tokens);
        }

        let lm_head = self.lm_head.as_ref().unwrap_or(&self.embedding);
        let normalized = Activations::new(self.output_norm.apply(&hidden_states));
        let logits = lm_head.multiply(cpu, &normalized)?;
        Ok(logits.chunks(lm_head.rows).map(<[f32]>::to_vec).collect())
    }
}

/// Starts a thread for each physical core that the process may use.
fn thread_pool() -> Result<ThreadPool> {
    // candle counts the physical cores, but not a container's share of them.
    let allowed = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
    ThreadPoolBuilder::new()
        .num_threads(candle_core::utils::get_num_threads().min(allowed))
        .thread_name(|index| format!("structout-{index}"))
        .build()
        .map_err(Error::wrap)
}
