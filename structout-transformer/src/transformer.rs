//! A model's weights, and one pass over them for any number of conversations.

use std::path::Path;

use candle_core::quantized::gguf_file::Content;
use candle_core::{Error, Result, bail};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cpu::{Choice, Cpu, Instructions};
use crate::gguf::{Gguf, key};
use crate::layer::Layer;
use crate::math::Norm;
use crate::matrix::{Input, Matrix};
use crate::memory::{Heads, Memory};
use crate::rotation::Rotation;

pub struct Transformer {
    embedding: Matrix,
    layers: Vec<Layer>,
    norm: Norm,
    /// Without one, the embedding serves.
    output: Option<Matrix>,
    heads: Heads,
    rotation: Rotation,
    context: usize,
    instructions: Instructions,
    /// Its threads take work from each other and sleep when there is none, so one that loses its core to another
    /// process holds little up.
    pool: ThreadPool,
}

/// One conversation's part in a pass.
pub struct Reading<'a> {
    pub memory: &'a mut Memory,
    /// The tokens after those in the memory.
    pub tokens: &'a [u32],
    /// The indices of the tokens whose logits are wanted.
    pub asked: &'a [usize],
}

impl Transformer {
    /// `content` is the header of the GGUF file at `path`. Loading fails as soon as it is no longer `wanted`.
    pub fn load(
        content: &Content,
        path: &Path,
        instructions: Instructions,
        wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<Self> {
        let gguf = Gguf::new(content, path)?;
        let heads = gguf.heads()?;
        let embedding = gguf.table("token_embd")?;
        let width = embedding.columns;
        let count = gguf.count(key::LAYERS)?;
        if !(1..content.tensor_infos.len()).contains(&count) {
            bail!("its tensors do not make {count} layers");
        }
        // candle counts the physical cores, but not a container's share of them.
        let allowed = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
        let pool = ThreadPoolBuilder::new()
            .num_threads(candle_core::utils::get_num_threads().min(allowed))
            .thread_name(|index| format!("structout-{index}"))
            .build()
            .map_err(Error::wrap)?;
        let load_layer = |index: usize| {
            if !wanted() {
                bail!("the caller stopped waiting");
            }
            Layer::load(&gguf, index, heads, width)
        };
        Ok(Self {
            layers: pool.install(|| {
                (0..count)
                    .into_par_iter()
                    .map(load_layer)
                    .collect::<Result<_>>()
            })?,
            norm: gguf.norm("output_norm", width)?,
            output: gguf
                .has("output.weight")
                .then(|| gguf.matrix("output", embedding.rows, width))
                .transpose()?,
            embedding,
            heads,
            rotation: gguf.rotation(heads)?,
            context: gguf.count(key::CONTEXT)?,
            instructions,
            pool,
        })
    }

    /// The most tokens in a conversation.
    pub fn context(&self) -> usize {
        self.context
    }

    /// The number of tokens that the model knows.
    pub fn vocabulary(&self) -> usize {
        self.embedding.rows
    }

    /// What a [`Memory`] takes.
    pub fn bytes_per_token(&self) -> usize {
        self.heads.bytes_per_token(self.layers.len())
    }

    /// How many tokens a pass takes for about the price of one.
    pub fn free_tokens(&self) -> usize {
        self.instructions.free_tokens()
    }

    /// Adds each reading's tokens to its memory, and returns all the logits that were asked for, in order.
    pub fn pass(&self, readings: &mut [Reading<'_>]) -> Result<Vec<Vec<f32>>> {
        self.pool.install(|| match self.instructions.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Avx512(cpu) => self.pass_on(cpu, readings),
            #[cfg(target_arch = "x86_64")]
            Choice::AvxVnni(cpu) => self.pass_on(cpu, readings),
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2(cpu) => self.pass_on(cpu, readings),
            Choice::Portable(cpu) => self.pass_on(cpu, readings),
        })
    }

    fn pass_on<C: Cpu>(&self, cpu: C, readings: &mut [Reading<'_>]) -> Result<Vec<Vec<f32>>> {
        let mut state = Vec::new();
        let mut angles = Vec::new();
        let mut asked = Vec::new();
        for reading in readings.iter() {
            if reading.tokens.is_empty()
                || reading
                    .asked
                    .iter()
                    .any(|index| *index >= reading.tokens.len())
            {
                bail!("a reading lacks the tokens that it asks about");
            }
            asked.extend(reading.asked.iter().map(|index| angles.len() + index));
            for (offset, token) in reading.tokens.iter().enumerate() {
                self.embedding.append_row(*token, &mut state)?;
                angles.push(self.rotation.at(reading.memory.tokens().len() + offset));
            }
        }
        if readings.is_empty() {
            return Ok(Vec::new());
        }

        let width = self.embedding.columns;
        for (index, layer) in self.layers.iter().enumerate() {
            layer.attend(cpu, &mut state, readings, &self.rotation, &angles)?;
            // No later token reads what comes after the last attention.
            if index + 1 == self.layers.len() {
                state = asked
                    .iter()
                    .flat_map(|token| &state[token * width..][..width])
                    .copied()
                    .collect();
            }
            layer.feed_forward(cpu, &mut state)?;
        }
        for reading in readings {
            reading.memory.extend(reading.tokens);
        }
        let output = self.output.as_ref().unwrap_or(&self.embedding);
        let logits = output.multiply(cpu, &Input::new(self.norm.apply(&state)))?;
        Ok(logits.chunks(output.rows).map(<[f32]>::to_vec).collect())
    }
}
