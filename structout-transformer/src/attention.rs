//! Causal scaled dot-product attention over the KV cache, with grouped queries. `kv_cache`
//! describes the pages and the [`Line`]s that this reads.

use std::array;

use rayon::prelude::*;

use crate::cpu::{Cpu, with_group_size};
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
    // Queries that read the same keys go in one bucket. The buckets are ordered by KV head and then
    // by sequence, so a prefix that sequences share is still in the CPU's cache for the next.
    let mut buckets: Vec<Vec<Query<'_>>> = Vec::new();
    buckets.resize_with(shape.kv_heads * sequences.len(), Vec::new);
    let mut tokens = queries.chunks_mut(shape.query_heads * shape.head_dim);
    for (index, sequence) in sequences.iter().enumerate() {
        for (offset, token) in tokens.by_ref().take(sequence.tokens.len()).enumerate() {
            let visible = sequence.kv_cache.tokens().len() + offset + 1;
            for (head, vector) in token.chunks_mut(shape.head_dim).enumerate() {
                let kv_head = head / (shape.query_heads / shape.kv_heads);
                buckets[kv_head * sequences.len() + index].push(Query { vector, visible });
            }
        }
    }

    buckets
        .par_iter_mut()
        .enumerate()
        .for_each(|(index, bucket)| {
            let kv_cache = &sequences[index % sequences.len()].kv_cache;
            let kv_head = index / sequences.len();
            let pages: Vec<_> = kv_cache.head_pages(layer, shape, kv_head).collect();
            bucket.par_chunks_mut(C::GROUP_SIZE).for_each(|queries| {
                with_group_size!(queries.len(), attend_group::<C>(cpu, &pages, queries));
            });
        });
}

/// Computes the attention output of a group of queries, which are in the order of their positions
/// and read the same `pages` of keys and values.
fn attend_group<C: Cpu, const QUERIES: usize>(
    cpu: C,
    pages: &[(&[Line], &[Line])],
    queries: &mut [Query<'_>],
) {
    let pages = &pages[..queries[QUERIES - 1].visible.div_ceil(PAGE_TOKENS)];
    let head_dim = queries[0].vector.len();
    let mut scores: [Vec<[f32; PAGE_TOKENS]>; QUERIES] =
        array::from_fn(|_| Vec::with_capacity(pages.len()));

    cpu.vectorized(
        #[inline(always)]
        || {
            // Score each position by the scaled dot product of the query and its key.
            let scale = cpu.splat((head_dim as f32).sqrt().recip());
            for (keys, _) in pages {
                let mut sums = [[cpu.splat(0.0); 2]; QUERIES];
                let factors = array::from_fn(|query| &*queries[query].vector);
                accumulate(cpu, &mut sums, factors, keys);
                for (scores, sums) in scores.iter_mut().zip(sums) {
                    scores.push(scaled(cpu, sums, scale));
                }
            }

            // Take the softmax of the visible scores, but leave its division to the last step.
            let mut denominators = [0.0; QUERIES];
            for query in 0..QUERIES {
                let (visible, masked) = scores[query]
                    .as_flattened_mut()
                    .split_at_mut(queries[query].visible);
                denominators[query] = math::unnormalized_softmax(visible);
                masked.fill(0.0);
            }

            // Take the weighted sum of the values, one line's worth of dimensions at a time.
            for start in (0..head_dim).step_by(PAGE_TOKENS) {
                let mut sums = [[cpu.splat(0.0); 2]; QUERIES];
                for (page, (_, values)) in pages.iter().enumerate() {
                    let factors = array::from_fn(|query| scores[query][page].as_slice());
                    accumulate(cpu, &mut sums, factors, &values[start..start + PAGE_TOKENS]);
                }
                let count = PAGE_TOKENS.min(head_dim - start);
                for query in 0..QUERIES {
                    let output = scaled(cpu, sums[query], cpu.splat(denominators[query].recip()));
                    queries[query].vector[start..start + count].copy_from_slice(&output[..count]);
                }
            }
        },
    );
}

/// Adds `factors[query][index] * lines[index]` to `sums[query]`, for every query and index.
#[inline(always)]
fn accumulate<C: Cpu, const QUERIES: usize>(
    cpu: C,
    sums: &mut [[C::Floats; 2]; QUERIES],
    mut factors: [&[f32]; QUERIES],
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
