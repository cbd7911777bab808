//! The keys and values of the tokens that a model has read, in pages that conversations share.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::cpu::LANES;

/// The positions in a page.
pub(crate) const PAGE: usize = 2 * LANES;
pub(crate) type Line = [f16; PAGE];

#[derive(Clone, Copy)]
pub(crate) struct Heads {
    pub(crate) queries: usize,
    pub(crate) keys: usize,
    pub(crate) size: usize,
}

impl Heads {
    /// A head's keys, with one line for each of their numbers, and then its values, with one line for each position
    /// and part.
    fn lines(self) -> usize {
        self.size + self.size.next_multiple_of(PAGE)
    }

    pub(crate) fn bytes_per_token(self, layers: usize) -> usize {
        layers * self.keys * self.lines() * size_of::<f16>()
    }
}

/// What a model remembers of one conversation. A clone shares its pages until one of the two writes to them.
#[derive(Clone, Default)]
pub struct Memory {
    tokens: Vec<u32>,
    /// The pages of each layer.
    layers: Vec<Vec<Arc<Vec<Line>>>>,
}

impl Memory {
    /// The tokens that have been read.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Forgets all but the first `length` tokens.
    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        for pages in &mut self.layers {
            pages.truncate(length.div_ceil(PAGE));
        }
    }

    /// Ends a pass, in which every layer was written.
    pub(crate) fn extend(&mut self, tokens: &[u32]) {
        self.tokens.extend_from_slice(tokens);
    }

    /// Stores one layer's keys and values for the tokens after those that have been read.
    pub(crate) fn write(&mut self, layer: usize, heads: Heads, keys: &[f32], values: &[f32]) {
        self.layers
            .resize_with(self.layers.len().max(layer + 1), Vec::new);
        let pages = &mut self.layers[layer];
        let width = heads.keys * heads.size;
        let (keys, values) = (narrow(keys), narrow(values));
        for (index, (keys, values)) in keys.chunks(width).zip(values.chunks(width)).enumerate() {
            let position = self.tokens.len() + index;
            if pages.len() <= position / PAGE {
                pages.push(Arc::new(vec![
                    [f16::ZERO; PAGE];
                    heads.keys * heads.lines()
                ]));
            }
            let page = Arc::make_mut(&mut pages[position / PAGE]);
            let slot = position % PAGE;
            for (head, lines) in page.chunks_mut(heads.lines()).enumerate() {
                let numbers = head * heads.size..(head + 1) * heads.size;
                let (key_lines, value_lines) = lines.split_at_mut(heads.size);
                for (line, key) in key_lines.iter_mut().zip(&keys[numbers.clone()]) {
                    line[slot] = *key;
                }
                for (lines, part) in value_lines
                    .chunks_mut(PAGE)
                    .zip(values[numbers].chunks(PAGE))
                {
                    lines[slot][..part.len()].copy_from_slice(part);
                }
            }
        }
    }

    /// The keys and the values of one head, page by page.
    pub(crate) fn head(
        &self,
        layer: usize,
        heads: Heads,
        head: usize,
    ) -> impl Iterator<Item = (&[Line], &[Line])> {
        self.layers[layer]
            .iter()
            .map(move |page| page[head * heads.lines()..][..heads.lines()].split_at(heads.size))
    }
}

/// Only finite numbers are kept, because a position that is hidden or forgotten is still multiplied by zero.
fn narrow(values: &[f32]) -> Vec<f16> {
    let largest = f16::MAX.to_f32();
    // `clamp` would keep NaN.
    let finite: Vec<f32> = values
        .iter()
        .map(|value| value.max(-largest).min(largest))
        .collect();
    let mut narrowed = vec![f16::ZERO; values.len()];
    narrowed.convert_from_f32_slice(&finite);
    narrowed
}
