//! The KV cache: the attention keys and values of the tokens that the model has processed, in
//! copy-on-write pages that sequences with a common prefix share.
//!
//! A page holds [`PAGE_TOKENS`] positions of one layer, one KV head after another. A head's keys
//! come first, transposed: one [`Line`] for each dimension, with an entry for each position. Its
//! values follow: for every `PAGE_TOKENS` dimensions, one line for each position. In this layout,
//! both products of attention are weighted sums of whole lines.

use std::sync::Arc;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::cpu::LANES;

/// The number of positions in a page, which is also the length of a [`Line`].
pub(crate) const PAGE_TOKENS: usize = 2 * LANES;

/// Two SIMD vectors' worth of keys or values, which the attention kernel loads together.
pub(crate) type Line = [f16; PAGE_TOKENS];

type Page = Arc<Vec<Line>>;

/// The number and the size of a model's attention heads.
#[derive(Clone, Copy)]
pub(crate) struct AttentionShape {
    pub(crate) query_heads: usize,
    /// The number of key and value heads. Each serves an equal share of the query heads.
    pub(crate) kv_heads: usize,
    pub(crate) head_dim: usize,
}

impl AttentionShape {
    /// Returns how many lines of a page one head's keys and values take.
    fn lines_per_head(self) -> usize {
        self.head_dim + self.head_dim.next_multiple_of(PAGE_TOKENS)
    }

    pub(crate) fn kv_bytes_per_token(self, layers: usize) -> usize {
        layers * self.kv_heads * self.lines_per_head() * size_of::<f16>()
    }
}

/// The KV cache of one sequence. A clone shares each page until one of the two writes to it.
#[derive(Clone, Default)]
pub struct KvCache {
    tokens: Vec<u32>,
    pages_by_layer: Vec<Vec<Page>>,
}

impl KvCache {
    /// Returns the tokens whose keys and values are cached.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Drops all but the first `length` tokens.
    pub fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        for pages in &mut self.pages_by_layer {
            pages.truncate(length.div_ceil(PAGE_TOKENS));
        }
    }

    /// Records `tokens` as cached, once a forward pass has written every layer for them.
    pub(crate) fn commit(&mut self, tokens: &[u32]) {
        self.tokens.extend_from_slice(tokens);
    }

    /// Stores one layer's keys and values for the tokens that follow the cached ones.
    pub(crate) fn write(
        &mut self,
        layer: usize,
        shape: AttentionShape,
        keys: &[f32],
        values: &[f32],
    ) {
        if self.pages_by_layer.len() <= layer {
            self.pages_by_layer.resize_with(layer + 1, Vec::new);
        }
        let pages = &mut self.pages_by_layer[layer];
        let width = shape.kv_heads * shape.head_dim;
        let keys = to_finite_f16(keys);
        let values = to_finite_f16(values);

        for (index, (keys, values)) in keys.chunks(width).zip(values.chunks(width)).enumerate() {
            let position = self.tokens.len() + index;
            if pages.len() <= position / PAGE_TOKENS {
                let lines = shape.kv_heads * shape.lines_per_head();
                pages.push(Arc::new(vec![[f16::ZERO; PAGE_TOKENS]; lines]));
            }
            let page = Arc::make_mut(&mut pages[position / PAGE_TOKENS]);
            write_token(page, position % PAGE_TOKENS, shape, keys, values);
        }
    }

    /// Returns the key lines and the value lines of one KV head, page by page.
    pub(crate) fn head_pages(
        &self,
        layer: usize,
        shape: AttentionShape,
        kv_head: usize,
    ) -> impl Iterator<Item = (&[Line], &[Line])> {
        let lines = shape.lines_per_head();
        self.pages_by_layer[layer]
            .iter()
            .map(move |page| page[kv_head * lines..][..lines].split_at(shape.head_dim))
    }
}

/// Writes one token's keys and values, for all heads, at the position `slot` of a page.
fn write_token(
    page: &mut [Line],
    slot: usize,
    shape: AttentionShape,
    keys: &[f16],
    values: &[f16],
) {
    for (head, lines) in page.chunks_mut(shape.lines_per_head()).enumerate() {
        let dimensions = head * shape.head_dim..(head + 1) * shape.head_dim;
        let (key_lines, value_lines) = lines.split_at_mut(shape.head_dim);

        for (line, key) in key_lines.iter_mut().zip(&keys[dimensions.clone()]) {
            line[slot] = *key;
        }

        let parts = values[dimensions].chunks(PAGE_TOKENS);
        for (lines, part) in value_lines.chunks_mut(PAGE_TOKENS).zip(parts) {
            lines[slot][..part.len()].copy_from_slice(part);
        }
    }
}

/// Converts to `f16` with no infinity or NaN. Attention still multiplies a masked or truncated
/// position by zero, and the product has to be zero.
fn to_finite_f16(values: &[f32]) -> Vec<f16> {
    let max = f16::MAX.to_f32();
    // `clamp` would keep NaN.
    let finite: Vec<f32> = values
        .iter()
        .map(|value| value.max(-max).min(max))
        .collect();

    let mut converted = vec![f16::ZERO; values.len()];
    converted.convert_from_f32_slice(&finite);
    converted
}
