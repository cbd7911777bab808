//! One layer: attention, and then a gated feed-forward network.

use candle_core::Result;
use rayon::prelude::*;

use crate::attention::attend;
use crate::cpu::Cpu;
use crate::gguf::Gguf;
use crate::math::{self, Norm};
use crate::matrix::{Input, Matrix};
use crate::memory::Heads;
use crate::rotation::{Angles, Rotation};
use crate::transformer::Reading;

pub(crate) struct Layer {
    index: usize,
    heads: Heads,
    rotates: bool,
    attention_norm: Norm,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    /// For each head of the queries and of the keys.
    head_norms: Option<(Norm, Norm)>,
    mix: Matrix,
    feed_norm: Norm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    pub(crate) fn load(gguf: &Gguf<'_>, index: usize, heads: Heads, width: usize) -> Result<Self> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let matrix =
            |part: &str, rows: usize, columns: usize| gguf.matrix(&name(part), rows, columns);
        let norm = |part: &str, length: usize| gguf.norm(&name(part), length);
        let (hidden, _) = gguf.shape(&name("ffn_up"))?;
        let mut head_norms = None;
        if gguf.architecture.norms_heads() {
            head_norms = Some((
                norm("attn_q_norm", heads.size)?,
                norm("attn_k_norm", heads.size)?,
            ));
        }
        Ok(Self {
            index,
            heads,
            rotates: gguf.architecture.rotates_in(index),
            attention_norm: norm("attn_norm", width)?,
            query: matrix("attn_q", heads.queries * heads.size, width)?,
            key: matrix("attn_k", heads.keys * heads.size, width)?,
            value: matrix("attn_v", heads.keys * heads.size, width)?,
            head_norms,
            mix: matrix("attn_output", width, heads.queries * heads.size)?,
            feed_norm: norm("ffn_norm", width)?,
            gate: matrix("ffn_gate", hidden, width)?,
            up: matrix("ffn_up", hidden, width)?,
            down: matrix("ffn_down", width, hidden)?,
        })
    }

    /// Adds to each token's state what it takes from those before it, and remembers its key and value.
    pub(crate) fn attend<C: Cpu>(
        &self,
        cpu: C,
        state: &mut [f32],
        readings: &mut [Reading<'_>],
        rotation: &Rotation,
        angles: &[Angles],
    ) -> Result<()> {
        let input = Input::new(self.attention_norm.apply(state));
        let mut queries = self.query.multiply(cpu, &input)?;
        let mut keys = self.key.multiply(cpu, &input)?;
        let values = self.value.multiply(cpu, &input)?;
        if let Some((query_norm, key_norm)) = &self.head_norms {
            queries = query_norm.apply(&queries);
            keys = key_norm.apply(&keys);
        }
        if self.rotates {
            rotation.apply(&mut queries, angles);
            rotation.apply(&mut keys, angles);
        }
        let mut writes = Vec::new();
        let mut start = 0;
        for reading in readings.iter_mut() {
            let end = start + reading.tokens.len() * self.key.rows;
            writes.push((&mut *reading.memory, start..end));
            start = end;
        }
        writes.into_par_iter().for_each(|(memory, range)| {
            memory.write(self.index, self.heads, &keys[range.clone()], &values[range]);
        });
        attend(cpu, self.index, self.heads, readings, &mut queries);
        math::add(state, &self.mix.multiply(cpu, &Input::new(queries))?);
        Ok(())
    }

    pub(crate) fn feed_forward<C: Cpu>(&self, cpu: C, state: &mut [f32]) -> Result<()> {
        let input = Input::new(self.feed_norm.apply(state));
        let gates = self.gate.multiply(cpu, &input)?;
        let mut hidden = self.up.multiply(cpu, &input)?;
        hidden
            .par_chunks_mut(self.up.rows)
            .zip(gates.par_chunks(self.up.rows))
            .for_each(|(hidden, gates)| {
                cpu.vectorized(
                    #[inline(always)]
                    || math::gate(hidden, gates),
                );
            });
        math::add(state, &self.down.multiply(cpu, &Input::new(hidden))?);
        Ok(())
    }
}
