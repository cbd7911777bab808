//! An 8-bit matrix, laid out so that one instruction multiplies four inputs into sixteen rows.

use std::io::{self, Read};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::f16;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::cpu::{Cpu, LANES, WEIGHT_OFFSET, with_rows};
use crate::math::ROUNDER;

/// The columns that share a scale, as in GGUF's `Q8_0`.
pub(crate) const BLOCK: usize = 32;
/// A scale and the weights.
pub(crate) const STORED_BLOCK_BYTES: usize = 2 + BLOCK;
const TILE_ROWS: usize = 2 * LANES;
/// The rows that a thread takes at a time.
const TASK_ROWS: usize = 2 * TILE_ROWS;

/// One block of each of a tile's rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    scales: [[f16; LANES]; 2],
    /// For every four columns, those of each row.
    weights: [[[[u8; 4]; LANES]; 2]; BLOCK / 4],
}

pub(crate) struct Tiles {
    bytes: MmapMut,
    blocks_in_row: usize,
}

impl Tiles {
    pub(crate) fn read(file: &mut impl Read, rows: usize, columns: usize) -> io::Result<Self> {
        let blocks_in_row = columns / BLOCK;
        let mut bytes =
            MmapMut::map_anon(rows.div_ceil(TILE_ROWS) * blocks_in_row * size_of::<Block>())?;
        // Large pages are only quicker to read, so a system without them is no fault.
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);

        let row_bytes = blocks_in_row * STORED_BLOCK_BYTES;
        let mut stored = Vec::new();
        for (index, tile) in cast_slice_mut::<u8, Block>(&mut bytes)
            .chunks_mut(blocks_in_row)
            .enumerate()
        {
            stored.resize(TILE_ROWS.min(rows - index * TILE_ROWS) * row_bytes, 0);
            file.read_exact(&mut stored)?;
            for (row, stored) in stored.chunks(row_bytes).enumerate() {
                for (block, stored) in tile.iter_mut().zip(stored.as_chunks().0) {
                    block.set_row(row, stored);
                }
            }
        }
        Ok(Self {
            bytes,
            blocks_in_row,
        })
    }

    fn tile(&self, index: usize) -> &[Block] {
        cast_slice(&self.bytes)
            .chunks(self.blocks_in_row)
            .nth(index)
            .unwrap_or_default()
    }

    pub(crate) fn append_row(&self, row: usize, values: &mut Vec<f32>) {
        let half = row % TILE_ROWS / LANES;
        let lane = row % LANES;
        for block in self.tile(row / TILE_ROWS) {
            let scale = block.scales[half][lane].to_f32();
            for weights in &block.weights {
                values.extend(
                    weights[half][lane]
                        .map(|weight| scale * f32::from((weight ^ WEIGHT_OFFSET) as i8)),
                );
            }
        }
    }

    /// Writes the `rows` products of each of the input's tokens.
    pub(crate) fn multiply<C: Cpu>(
        &self,
        cpu: C,
        input: &Quantized,
        rows: usize,
        products: &mut [f32],
    ) {
        let mut tokens: Vec<_> = products
            .chunks_mut(rows)
            .map(|token| token.chunks_mut(TASK_ROWS))
            .collect();
        let mut parts = Vec::new();
        for _ in 0..rows.div_ceil(TASK_ROWS) {
            parts.extend(tokens.iter_mut().filter_map(Iterator::next));
        }
        parts
            .par_chunks_mut(tokens.len().max(1))
            .enumerate()
            .for_each(|(task, parts)| {
                for start in (0..parts[0].len()).step_by(TILE_ROWS) {
                    self.multiply_tile(
                        cpu,
                        (task * TASK_ROWS + start) / TILE_ROWS,
                        input,
                        parts,
                        start,
                    );
                }
            });
    }

    fn multiply_tile<C: Cpu>(
        &self,
        cpu: C,
        index: usize,
        input: &Quantized,
        parts: &mut [&mut [f32]],
        start: usize,
    ) {
        let tile = self.tile(index);
        // Each group fetches its share of the next tile, so that memory and arithmetic work at the same time.
        let next = cast_slice::<Block, u8>(self.tile(index + 1)).as_chunks().0;
        let share = (size_of::<Block>() / 64).div_ceil(input.groups.len());
        let mut shares = next.chunks(share * tile.len());
        for (group, parts) in input
            .groups
            .iter()
            .zip(parts.chunks_mut(input.group_tokens))
        {
            let ahead = shares.next().unwrap_or_default().chunks(share);
            with_rows!(
                parts.len(),
                multiply_group::<C>(cpu, tile, group, ahead, parts, start)
            );
        }
    }
}

impl Block {
    fn set_row(&mut self, row: usize, stored: &[u8; STORED_BLOCK_BYTES]) {
        let [low, high, weights @ ..] = stored;
        self.scales[row / LANES][row % LANES] = f16::from_le_bytes([*low, *high]);
        for (columns, weights) in self.weights.iter_mut().zip(weights.as_chunks::<4>().0) {
            columns[row / LANES][row % LANES] = weights.map(|weight| weight ^ WEIGHT_OFFSET);
        }
    }
}

fn multiply_group<C: Cpu, const TOKENS: usize>(
    cpu: C,
    tile: &[Block],
    group: &[InputBlock],
    mut ahead: std::slice::Chunks<'_, [u8; 64]>,
    parts: &mut [&mut [f32]],
    start: usize,
) {
    let totals = cpu.vectorized(
        #[inline(always)]
        || {
            let mut totals = [[cpu.splat(0.0); 2]; TOKENS];
            for (block, inputs) in tile.iter().zip(group.as_chunks::<TOKENS>().0) {
                for line in ahead.next().unwrap_or_default() {
                    cpu.prefetch(line);
                }
                add_block(cpu, block, inputs, &mut totals);
            }
            totals
        },
    );
    for (part, totals) in parts.iter_mut().zip(totals) {
        let totals = totals.map(|half| cpu.to_array(half));
        // A copy of a known length is a few stores, and one of any other is a call.
        match &mut part[start..] {
            rows if rows.len() >= TILE_ROWS => {
                rows[..TILE_ROWS].copy_from_slice(totals.as_flattened())
            }
            rows => rows.copy_from_slice(&totals.as_flattened()[..rows.len()]),
        }
    }
}

#[inline(always)]
fn add_block<C: Cpu, const TOKENS: usize>(
    cpu: C,
    block: &Block,
    inputs: &[InputBlock; TOKENS],
    totals: &mut [[C::Floats; 2]; TOKENS],
) {
    let mut sums = [[cpu.start(0); 2]; TOKENS];
    for (sums, input) in sums.iter_mut().zip(inputs) {
        *sums = [cpu.start(input.excess); 2];
    }
    for (step, weights) in block.weights.iter().enumerate() {
        for (sums, input) in sums.iter_mut().zip(inputs) {
            sums[0] = cpu.dot(sums[0], &weights[0], input.values[step]);
            sums[1] = cpu.dot(sums[1], &weights[1], input.values[step]);
        }
    }
    for half in 0..2 {
        let scales = cpu.widen(&block.scales[half]);
        for token in 0..TOKENS {
            let scaled = cpu.mul(cpu.to_floats(sums[token][half]), scales);
            totals[token][half] =
                cpu.mul_add(scaled, cpu.splat(inputs[token].scale), totals[token][half]);
        }
    }
}

/// The inputs of a product, rounded to 8 bits.
pub(crate) struct Quantized {
    /// For each group of tokens, their first blocks, then their second, and so on.
    groups: Vec<Vec<InputBlock>>,
    group_tokens: usize,
}

#[derive(Clone, Copy, Default)]
struct InputBlock {
    values: [[i8; 4]; BLOCK / 4],
    scale: f32,
    excess: i32,
}

impl Quantized {
    pub(crate) fn new<C: Cpu>(cpu: C, values: &[f32], columns: usize) -> Self {
        let quantize = |values: &[f32]| {
            let tokens = values.len() / columns;
            let mut group = vec![InputBlock::default(); values.len() / BLOCK];
            cpu.vectorized(
                #[inline(always)]
                || {
                    for (token, values) in values.chunks(columns).enumerate() {
                        for (index, values) in values.as_chunks().0.iter().enumerate() {
                            group[index * tokens + token].set(values);
                        }
                    }
                },
            );
            group
        };
        Self {
            groups: values.par_chunks(C::ROWS * columns).map(quantize).collect(),
            group_tokens: C::ROWS,
        }
    }
}

impl InputBlock {
    #[inline(always)]
    fn set(&mut self, values: &[f32; BLOCK]) {
        // Sizes compare as their bits do, and integers vectorize.
        let mut largest = 0;
        for value in values {
            largest = value.abs().to_bits().max(largest);
        }
        self.scale = f32::from_bits(largest) / 127.0;
        let inverse = if self.scale.is_normal() {
            self.scale.recip()
        } else {
            0.0
        };
        let mut sum = 0;
        for (rounded, value) in self.values.as_flattened_mut().iter_mut().zip(values) {
            *rounded = (value * inverse + ROUNDER).to_bits() as i8;
            sum += i32::from(*rounded);
        }
        self.excess = -sum * i32::from(WEIGHT_OFFSET);
    }
}
