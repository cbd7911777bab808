//! One transformer layer: self-attention, and then a SwiGLU feed-forward network.

use candle_core::Result;
use rayon::prelude::*;

use crate::attention::attend;
use crate::cpu::Cpu;
use crate::gguf::Gguf;
use crate::kv_cache::AttentionShape;
use crate::math::{self, RmsNorm};
use crate::matrix::{Activations, Matrix};
use crate::rope::{Angles, Rope};
use crate::transformer::Sequence;

/// The weights of one layer.
pub(crate) struct Layer {
    index: usize,
    shape: AttentionShape,
    uses_rope: bool,

    attention_norm: RmsNorm,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    /// The norms of each query head and of each key head, in the architectures that have them.
    qk_norms: Option<(RmsNorm, RmsNorm)>,
    attention_output: Matrix,

    feed_forward_norm: RmsNorm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    pub(crate) fn load(
        gguf: &Gguf<'_>,
        index: usize,
        shape: AttentionShape,
        hidden_size: usize,
    ) -> Result<Self> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let matrix =
            |part: &str, rows: usize, columns: usize| gguf.matrix(&name(part), rows, columns);
        let norm = |part: &str, length: usize| gguf.norm(&name(part), length);

        let (intermediate_size, _) = gguf.matrix_shape(&name("ffn_up"))?;
        let query_size = shape.query_heads * shape.head_dim;
        let kv_size = shape.kv_heads * shape.head_dim;
        let mut qk_norms = None;
        if gguf.architecture.has_qk_norm() {
            qk_norms = Some((
                norm("attn_q_norm", shape.head_dim)?,
                norm("attn_k_norm", shape.head_dim)?,
            ));
        }

        Ok(Self {
            index,
            shape,
            uses_rope: gguf.architecture.uses_rope_in(index),
            attention_norm: norm("attn_norm", hidden_size)?,
            query: matrix("attn_q", query_size, hidden_size)?,
            key: matrix("attn_k", kv_size, hidden_size)?,
            value: matrix("attn_v", kv_size, hidden_size)?,
            qk_norms,
            attention_output: matrix("attn_output", hidden_size, query_size)?,
            feed_forward_norm: norm("ffn_norm", hidden_size)?,
            gate: matrix("ffn_gate", intermediate_size, hidden_size)?,
            up: matrix("ffn_up", intermediate_size, hidden_size)?,
            down: matrix("ffn_down", hidden_size, intermediate_size)?,
        })
    }

    /// Adds the attention output to each token's hidden state, and caches its key and value.
    pub(crate) fn self_attention<C: Cpu>(
        &self,
        cpu: C,
        hidden_states: &mut [f32],
        sequences: &mut [Sequence<'_>],
        rope: &Rope,
        angles: &[Angles],
    ) -> Result<()> {
        let input = Activations::new(self.attention_norm.apply(hidden_states));
        let mut queries = self.query.multiply(cpu, &input)?;
        let mut keys = self.key.multiply(cpu, &input)?;
        let values = self.value.multiply(cpu, &input)?;

        if let Some((query_norm, key_norm)) = &self.qk_norms {
            queries = query_norm.apply(&queries);
            keys = key_norm.apply(&keys);
        }
        if self.uses_rope {
            rope.apply(&mut queries, angles);
            rope.apply(&mut keys, angles);
        }

        self.write_kv_caches(sequences, &keys, &values);
        attend(cpu, self.index, self.shape, sequences, &mut queries);

        let attended = Activations::new(queries);
        math::add(
            hidden_states,
            &self.attention_output.multiply(cpu, &attended)?,
        );
        Ok(())
    }

    /// Gives each sequence's KV cache its own part of the batch's keys and values.
    fn write_kv_caches(&self, sequences: &mut [Sequence<'_>], keys: &[f32], values: &[f32]) {
        let mut writes = Vec::new();
        let mut start = 0;
        for sequence in sequences {
            let end = start + sequence.tokens.len() * self.key.rows;
            writes.push((&mut *sequence.kv_cache, start..end));
            start = end;
        }

        writes.into_par_iter().for_each(|(kv_cache, range)| {
            kv_cache.write(self.index, self.shape, &keys[range.clone()], &values[range]);
        });
    }

    /// Adds the feed-forward network's output to each token's hidden state.
    pub(crate) fn feed_forward<C: Cpu>(&self, cpu: C, hidden_states: &mut [f32]) -> Result<()> {
        let input = Activations::new(self.feed_forward_norm.apply(hidden_states));
        let gates = self.gate.multiply(cpu, &input)?;
        let mut intermediate = self.up.multiply(cpu, &input)?;

        intermediate
            .par_chunks_mut(self.up.rows)
            .zip(gates.par_chunks(self.up.rows))
            .for_each(|(values, gates)| {
                cpu.vectorized(
                    #[inline(always)]
                    || math::swiglu(values, gates),
                );
            });

        let intermediate = Activations::new(intermediate);
        math::add(hidden_states, &self.down.multiply(cpu, &intermediate)?);
        Ok(())
    }
}
