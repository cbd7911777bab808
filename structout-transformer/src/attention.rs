//! Causal scaled dot-product attention over the KV cache, with grouped queries. The cache is in
//! pages of [`PAGE_TOKENS`] positions, which consist of [`Line`]s of that many keys or values.

use std::array;

use rayon::prelude::*;

use crate::cpu::{Cpu, with_rows};
use crate::kv_cache::{AttentionShape, Line, PAGE_TOKENS};
use crate::math;
use crate::transformer::Sequence;

/// One query head of one token.
struct Query<'a> {
    /// The query's vector, which the attention output overwrites.
    vector: &'a mut [f32],
    /// How many positions the causal mask lets the query see, its own included.
    visible: usize,
}

/// Replaces each head of `queries` by its attention output.
///
/// The keys and values of the sequences' new tokens must already be in their KV caches.
pub(crate) fn attend<C: Cpu>(
    cpu: C,
    layer: usize,
    shape: AttentionShape,
    sequences: &[Sequence<'_>],
    queries: &mut [f32],
) {
    // Queries that read the same keys form a group. Within a KV head, the sequences follow each
    // other, so that a prefix that they share is still in the CPU's cache.
    let mut groups: Vec<Vec<Query<'_>>> = Vec::new();
    groups.resize_with(shape.kv_heads * sequences.len(), Vec::new);
    let mut tokens = queries.chunks_mut(shape.query_heads * shape.head_dim);
    for (index, sequence) in sequences.iter().enumerate() {
        for (offset, token) in tokens.by_ref().take(sequence.tokens.len()).enumerate() {
            let visible = sequence.kv_cache.tokens().len() + offset + 1;
            for (head, vector) in token.chunks_mut(shape.head_dim).enumerate() {
                let kv_head = head / (shape.query_heads / shape.kv_heads);
                groups[kv_head * sequences.len() + index].push(Query { vector, visible });
            }
        }
    }

    groups
        .par_iter_mut()
        .enumerate()
        .for_each(|(index, group)| {
            let kv_cache = &sequences[index % sequences.len()].kv_cache;
            let kv_head = index / sequences.len();
            let pages: Vec<_> = kv_cache.head_pages(layer, shape, kv_head).collect();
            group.par_chunks_mut(C::ROWS).for_each(|queries| {
                with_rows!(queries.len(), attend_rows::<C>(cpu, &pages, queries));
            });
        });
}

/// Computes the attention output of `ROWS` queries, which are in the order of their positions and
/// read the same `pages` of keys and values.
fn attend_rows<C: Cpu, const ROWS: usize>(
    cpu: C,
    pages: &[(&[Line], &[Line])],
    queries: &mut [Query<'_>],
) {
    let pages = &pages[..queries[ROWS - 1].visible.div_ceil(PAGE_TOKENS)];
    let head_dim = queries[0].vector.len();
    let mut scores: [Vec<[f32; PAGE_TOKENS]>; ROWS] =
        array::from_fn(|_| Vec::with_capacity(pages.len()));

    cpu.vectorized(
        #[inline(always)]
        || {
            // Score each position by the scaled dot product of the query and its key.
            let scale = cpu.splat((head_dim as f32).sqrt().recip());
            for (keys, _) in pages {
                let mut sums = [[cpu.splat(0.0); 2]; ROWS];
                let factors = array::from_fn(|row| &*queries[row].vector);
                accumulate(cpu, &mut sums, factors, keys);
                for (scores, sums) in scores.iter_mut().zip(sums) {
                    scores.push(scaled(cpu, sums, scale));
                }
            }

            // Take the softmax of the visible scores, but leave its division to the last step.
            let mut denominators = [0.0; ROWS];
            for row in 0..ROWS {
                let (visible, masked) = scores[row]
                    .as_flattened_mut()
                    .split_at_mut(queries[row].visible);
                denominators[row] = math::unnormalized_softmax(visible);
                masked.fill(0.0);
            }

            // Take the weighted sum of the values, one line's worth of dimensions at a time.
            for start in (0..head_dim).step_by(PAGE_TOKENS) {
                let mut sums = [[cpu.splat(0.0); 2]; ROWS];
                for (page, (_, values)) in pages.iter().enumerate() {
                    let factors = array::from_fn(|row| scores[row][page].as_slice());
                    accumulate(cpu, &mut sums, factors, &values[start..start + PAGE_TOKENS]);
                }
                let count = PAGE_TOKENS.min(head_dim - start);
                for row in 0..ROWS {
                    let output = scaled(cpu, sums[row], cpu.splat(denominators[row].recip()));
                    queries[row].vector[start..start + count].copy_from_slice(&output[..count]);
                }
            }
        },
    );
}

/// Adds `factors[row][index] * lines[index]` to `sums[row]`, for every row and index.
#[inline(always)]
fn accumulate<C: Cpu, const ROWS: usize>(
    cpu: C,
    sums: &mut [[C::Floats; 2]; ROWS],
    mut factors: [&[f32]; ROWS],
    lines: &[Line],
) {
    // Once the compiler knows the factors' lengths, the loop below checks no bounds.
    for factors in &mut factors {
        *factors = &factors[..lines.len()];
    }

    for (index, line) in lines.iter().enumerate() {
        let halves = line.as_chunks().0;
        let low = cpu.widen(&halves[0]);
        let high = cpu.widen(&halves[1]);
        for (sums, factors) in sums.iter_mut().zip(&factors) {
            let factor = cpu.splat(factors[index]);
            *sums = [
                cpu.mul_add(factor, low, sums[0]),
                cpu.mul_add(factor, high, sums[1]),
            ];
        }
    }
}

/// Multiplies two vectors by `scale`, and returns them as one array.
#[inline(always)]
fn scaled<C: Cpu>(cpu: C, [low, high]: [C::Floats; 2], scale: C::Floats) -> [f32; PAGE_TOKENS] {
    bytemuck::cast([
        cpu.to_array(cpu.mul(low, scale)),
        cpu.to_array(cpu.mul(high, scale)),
    ])
}
