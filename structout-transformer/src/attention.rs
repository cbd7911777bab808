//! Each query's mix of the values before it.

use std::array;

use rayon::prelude::*;

use crate::cpu::{Cpu, with_rows};
use crate::math;
use crate::memory::{Heads, Line, PAGE};
use crate::transformer::Reading;

/// One head of one token.
struct Query<'a> {
    /// It is replaced by its result.
    values: &'a mut [f32],
    /// How many positions it sees.
    seen: usize,
}

/// Replaces each head of `queries` by its mix. The readings' keys and values are already in their memories.
pub(crate) fn attend<C: Cpu>(
    cpu: C,
    layer: usize,
    heads: Heads,
    readings: &[Reading<'_>],
    queries: &mut [f32],
) {
    // Queries that read the same keys go together. Readings follow each other within a head, so that a prefix that
    // they share is still in the CPU's cache.
    let mut sets: Vec<Vec<Query<'_>>> = Vec::new();
    sets.resize_with(heads.keys * readings.len(), Vec::new);
    let mut tokens = queries.chunks_mut(heads.queries * heads.size);
    for (index, reading) in readings.iter().enumerate() {
        for (offset, token) in tokens.by_ref().take(reading.tokens.len()).enumerate() {
            let seen = reading.memory.tokens().len() + offset + 1;
            for (head, values) in token.chunks_mut(heads.size).enumerate() {
                let key_head = head / (heads.queries / heads.keys);
                sets[key_head * readings.len() + index].push(Query { values, seen });
            }
        }
    }
    sets.par_iter_mut().enumerate().for_each(|(set, queries)| {
        let memory = &readings[set % readings.len()].memory;
        let pages: Vec<_> = memory.head(layer, heads, set / readings.len()).collect();
        queries.par_chunks_mut(C::ROWS).for_each(|queries| {
            with_rows!(queries.len(), mix::<C>(cpu, &pages, queries));
        });
    });
}

fn mix<C: Cpu, const ROWS: usize>(cpu: C, pages: &[(&[Line], &[Line])], queries: &mut [Query<'_>]) {
    let pages = &pages[..queries[ROWS - 1].seen.div_ceil(PAGE)];
    let size = queries[0].values.len();
    let mut weights: [Vec<[f32; PAGE]>; ROWS] = array::from_fn(|_| Vec::with_capacity(pages.len()));
    cpu.vectorized(
        #[inline(always)]
        || {
            let scale = cpu.splat((size as f32).sqrt().recip());
            for (keys, _) in pages {
                let mut sums = [[cpu.splat(0.0); 2]; ROWS];
                accumulate(
                    cpu,
                    &mut sums,
                    array::from_fn(|row| &*queries[row].values),
                    keys,
                );
                for (weights, sums) in weights.iter_mut().zip(sums) {
                    weights.push(scaled(cpu, sums, scale));
                }
            }

            let mut totals = [0.0; ROWS];
            for row in 0..ROWS {
                let (seen, hidden) = weights[row]
                    .as_flattened_mut()
                    .split_at_mut(queries[row].seen);
                totals[row] = math::weigh(seen);
                hidden.fill(0.0);
            }

            for start in (0..size).step_by(PAGE) {
                let mut sums = [[cpu.splat(0.0); 2]; ROWS];
                for (page, (_, values)) in pages.iter().enumerate() {
                    let factors = array::from_fn(|row| weights[row][page].as_slice());
                    accumulate(cpu, &mut sums, factors, &values[start..start + PAGE]);
                }
                let count = PAGE.min(size - start);
                for row in 0..ROWS {
                    let part = scaled(cpu, sums[row], cpu.splat(totals[row].recip()));
                    queries[row].values[start..start + count].copy_from_slice(&part[..count]);
                }
            }
        },
    );
}

/// Adds every line to each row's sums, times that row's factor for it.
#[inline(always)]
fn accumulate<C: Cpu, const ROWS: usize>(
    cpu: C,
    sums: &mut [[C::Floats; 2]; ROWS],
    mut factors: [&[f32]; ROWS],
    lines: &[Line],
) {
    // With their lengths known, the loop checks no bounds.
    for factors in &mut factors {
        *factors = &factors[..lines.len()];
    }
    for (index, line) in lines.iter().enumerate() {
        let halves = line.as_chunks().0;
        let (low, high) = (cpu.widen(&halves[0]), cpu.widen(&halves[1]));
        for (sums, factors) in sums.iter_mut().zip(&factors) {
            let factor = cpu.splat(factors[index]);
            *sums = [
                cpu.mul_add(factor, low, sums[0]),
                cpu.mul_add(factor, high, sums[1]),
            ];
        }
    }
}

#[inline(always)]
fn scaled<C: Cpu>(cpu: C, [low, high]: [C::Floats; 2], scale: C::Floats) -> [f32; PAGE] {
    bytemuck::cast([
        cpu.to_array(cpu.mul(low, scale)),
        cpu.to_array(cpu.mul(high, scale)),
    ])
}
