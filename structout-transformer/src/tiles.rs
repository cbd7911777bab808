//! The matrix multiplication kernel for 8-bit (`Q8_0`) weights.
//!
//! The weights are repacked into tiles of [`TILE_ROWS`] rows, laid out so that one instruction
//! multiplies four inputs into sixteen rows. The activations are quantized to 8 bits too, in groups
//! of as many tokens as fit in the registers.

use std::io::{self, Read};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use half::f16;
use memmap2::MmapMut;
use rayon::prelude::*;

use crate::cpu::{Cpu, LANES, WEIGHT_OFFSET, with_group_size};
use crate::math::ROUNDING_BIAS;

/// The number of columns that share a scale, as in GGUF's `Q8_0`.
const BLOCK_COLUMNS: usize = 32;
/// The size of a `Q8_0` block in a file: an `f16` scale, and a byte for each weight.
const STORED_BLOCK_BYTES: usize = 2 + BLOCK_COLUMNS;
/// The number of rows in a tile, which is two SIMD vectors' worth.
const TILE_ROWS: usize = 2 * LANES;
/// The number of rows that a thread takes at a time.
const TASK_ROWS: usize = 2 * TILE_ROWS;
const CACHE_LINE_BYTES: usize = 64;

/// One `Q8_0` block from each of a tile's rows. The rows are in two halves of [`LANES`] each.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TileBlock {
    scales: [[f16; LANES]; 2],
    /// The weights plus [`WEIGHT_OFFSET`], indexed by set of four columns, half, lane and column.
    weights: [[[[u8; 4]; LANES]; 2]; BLOCK_COLUMNS / 4],
}

/// A repacked matrix.
pub(crate) struct Tiles {
    /// The [`TileBlock`]s, tile by tile. The last tile is padded to its full number of rows.
    bytes: MmapMut,
    blocks_in_row: usize,
}

impl Tiles {
    /// Reads a `Q8_0` matrix from the file's current position, and repacks it.
    pub(crate) fn read(file: &mut impl Read, rows: usize, columns: usize) -> io::Result<Self> {
        let blocks_in_row = columns / BLOCK_COLUMNS;
        let mut bytes =
            MmapMut::map_anon(rows.div_ceil(TILE_ROWS) * blocks_in_row * size_of::<TileBlock>())?;
        // Huge pages are only an optimization, so a system without them is no error.
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);

        let row_bytes = blocks_in_row * STORED_BLOCK_BYTES;
        let mut stored = Vec::new();
        let tiles = cast_slice_mut::<u8, TileBlock>(&mut bytes).chunks_mut(blocks_in_row);
        for (index, tile) in tiles.enumerate() {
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

    /// Returns a tile's blocks, or no blocks for an index past the last tile.
    fn tile(&self, index: usize) -> &[TileBlock] {
        cast_slice(&self.bytes)
            .chunks(self.blocks_in_row)
            .nth(index)
            .unwrap_or_default()
    }

    /// Appends one row, dequantized, to `values`.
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

    /// Multiplies each token of `input` by the matrix, and writes its `rows` results to `products`.
    pub(crate) fn multiply<C: Cpu>(
        &self,
        cpu: C,
        input: &QuantizedActivations,
        rows: usize,
        products: &mut [f32],
    ) {
        // Regroup the output by task, so that each task owns its rows of every token.
        let mut tokens: Vec<_> = products
            .chunks_mut(rows)
            .map(|token| token.chunks_mut(TASK_ROWS))
            .collect();
        let mut outputs = Vec::new();
        for _ in 0..rows.div_ceil(TASK_ROWS) {
            outputs.extend(tokens.iter_mut().filter_map(Iterator::next));
        }

        outputs
            .par_chunks_mut(tokens.len().max(1))
            .enumerate()
            .for_each(|(task, outputs)| {
                for start in (0..outputs[0].len()).step_by(TILE_ROWS) {
                    let index = (task * TASK_ROWS + start) / TILE_ROWS;
                    self.multiply_tile(cpu, index, input, outputs, start);
                }
            });
    }

    /// Multiplies every token by one tile. `outputs` has each token's output, which is written from
    /// the offset `start`.
    fn multiply_tile<C: Cpu>(
        &self,
        cpu: C,
        index: usize,
        input: &QuantizedActivations,
        outputs: &mut [&mut [f32]],
        start: usize,
    ) {
        let tile = self.tile(index);

        // Each group prefetches its share of the next tile, so that loading overlaps arithmetic.
        let next_tile = cast_slice::<TileBlock, u8>(self.tile(index + 1))
            .as_chunks()
            .0;
        let share = (size_of::<TileBlock>() / CACHE_LINE_BYTES).div_ceil(input.groups.len());
        let mut shares = next_tile.chunks(share * tile.len());

        let outputs_by_group = outputs.chunks_mut(input.group_tokens);
        for (group, outputs) in input.groups.iter().zip(outputs_by_group) {
            let prefetches = shares.next().unwrap_or_default().chunks(share);
            with_group_size!(
                outputs.len(),
                multiply_group::<C>(cpu, tile, group, prefetches, outputs, start)
            );
        }
    }
}

impl TileBlock {
    /// Copies one row's block from the file's layout into the tile's.
    fn set_row(&mut self, row: usize, stored: &[u8; STORED_BLOCK_BYTES]) {
        let [low, high, weights @ ..] = stored;
        self.scales[row / LANES][row % LANES] = f16::from_le_bytes([*low, *high]);
        for (columns, weights) in self.weights.iter_mut().zip(weights.as_chunks::<4>().0) {
            columns[row / LANES][row % LANES] = weights.map(|weight| weight ^ WEIGHT_OFFSET);
        }
    }
}

/// Multiplies one group of tokens by one tile, and prefetches a chunk of lines with each block.
fn multiply_group<C: Cpu, const TOKENS: usize>(
    cpu: C,
    tile: &[TileBlock],
    group: &[ActivationBlock],
    mut prefetches: std::slice::Chunks<'_, [u8; CACHE_LINE_BYTES]>,
    outputs: &mut [&mut [f32]],
    start: usize,
) {
    let totals = cpu.vectorized(
        #[inline(always)]
        || {
            let mut totals = [[cpu.splat(0.0); 2]; TOKENS];
            for (block, inputs) in tile.iter().zip(group.as_chunks::<TOKENS>().0) {
                for line in prefetches.next().unwrap_or_default() {
                    cpu.prefetch(line);
                }
                add_block(cpu, block, inputs, &mut totals);
            }
            totals
        },
    );

    for (output, totals) in outputs.iter_mut().zip(totals) {
        let totals = totals.map(|half| cpu.to_array(half));
        // A full tile is a case of its own, because a copy of a constant length compiles to a few
        // stores, and any other to a function call.
        match &mut output[start..] {
            rows if rows.len() >= TILE_ROWS => {
                rows[..TILE_ROWS].copy_from_slice(totals.as_flattened())
            }
            rows => rows.copy_from_slice(&totals.as_flattened()[..rows.len()]),
        }
    }
}

/// Adds one block's integer dot products, times the scales of both sides, to each token's totals.
#[inline(always)]
fn add_block<C: Cpu, const TOKENS: usize>(
    cpu: C,
    block: &TileBlock,
    inputs: &[ActivationBlock; TOKENS],
    totals: &mut [[C::Floats; 2]; TOKENS],
) {
    let mut sums = [[cpu.initial_sums(0); 2]; TOKENS];
    for (sums, input) in sums.iter_mut().zip(inputs) {
        *sums = [cpu.initial_sums(input.offset_correction); 2];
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

/// The input of a matrix product, quantized to 8 bits.
pub(crate) struct QuantizedActivations {
    /// Each group has the first block of each of its tokens, then the second of each, and so on.
    groups: Vec<Vec<ActivationBlock>>,
    /// The number of tokens in every group but the last, which may have fewer.
    group_tokens: usize,
}

/// [`BLOCK_COLUMNS`] activations of one token, quantized with one scale.
#[derive(Clone, Copy, Default)]
struct ActivationBlock {
    values: [[i8; 4]; BLOCK_COLUMNS / 4],
    scale: f32,
    /// The negative of what [`WEIGHT_OFFSET`] adds to a dot product with these values.
    offset_correction: i32,
}

impl QuantizedActivations {
    pub(crate) fn new<C: Cpu>(cpu: C, values: &[f32], columns: usize) -> Self {
        let quantize_group = |values: &[f32]| {
            let tokens = values.len() / columns;
            let mut group = vec![ActivationBlock::default(); values.len() / BLOCK_COLUMNS];
            cpu.vectorized(
                #[inline(always)]
                || {
                    for (token, values) in values.chunks(columns).enumerate() {
                        for (index, values) in values.as_chunks().0.iter().enumerate() {
                            group[index * tokens + token].quantize(values);
                        }
                    }
                },
            );
            group
        };

        Self {
            groups: values
                .par_chunks(C::GROUP_SIZE * columns)
                .map(quantize_group)
                .collect(),
            group_tokens: C::GROUP_SIZE,
        }
    }
}

impl ActivationBlock {
    /// Rounds `values` to 8 bits, with the scale that makes the largest magnitude 127.
    #[inline(always)]
    fn quantize(&mut self, values: &[f32; BLOCK_COLUMNS]) {
        // Magnitudes compare as their bits do, and a maximum of integers vectorizes.
        let mut max_bits = 0;
        for value in values {
            max_bits = value.abs().to_bits().max(max_bits);
        }
        self.scale = f32::from_bits(max_bits) / 127.0;
        // The reciprocal of a zero or subnormal scale may be infinite, so such a block rounds to 0.
        let inverse = if self.scale.is_normal() {
            self.scale.recip()
        } else {
            0.0
        };

        let mut sum = 0;
        for (rounded, value) in self.values.as_flattened_mut().iter_mut().zip(values) {
            *rounded = (value * inverse + ROUNDING_BIAS).to_bits() as i8;
            sum += i32::from(*rounded);
        }
        self.offset_correction = -sum * i32::from(WEIGHT_OFFSET);
    }
}
