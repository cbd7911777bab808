//! RoPE, the rotary position embedding: queries and keys are rotated, in pairs of dimensions, by
//! angles that grow with the token's position.

/// A model's RoPE settings.
pub(crate) struct Rope {
    /// The angle in radians by which each pair of dimensions rotates from one position to the next.
    pub(crate) frequencies: Vec<f32>,
    /// True if a pair is two adjacent dimensions, and false if it has one from each half of a head.
    pub(crate) is_interleaved: bool,
}

/// The sine and the cosine for each pair of dimensions, at one position.
pub(crate) struct Angles(Vec<(f32, f32)>);

impl Rope {
    pub(crate) fn angles(&self, position: usize) -> Angles {
        let sin_cos = |frequency: &f32| (position as f32 * frequency).sin_cos();
        Angles(self.frequencies.iter().map(sin_cos).collect())
    }

    /// Rotates every head of each token's query or key by that token's angles.
    pub(crate) fn apply(&self, vectors: &mut [f32], angles: &[Angles]) {
        let pairs = self.frequencies.len();
        let width = vectors.len() / angles.len();

        for (token, Angles(angles)) in vectors.chunks_mut(width).zip(angles) {
            for head in token.chunks_mut(2 * pairs) {
                if self.is_interleaved {
                    for ([x, y], angle) in head.as_chunks_mut().0.iter_mut().zip(angles) {
                        rotate(x, y, *angle);
                    }
                } else {
                    let (first, second) = head.split_at_mut(pairs);
                    for ((x, y), angle) in first.iter_mut().zip(second).zip(angles) {
                        rotate(x, y, *angle);
                    }
                }
            }
        }
    }
}

fn rotate(x: &mut f32, y: &mut f32, (sine, cosine): (f32, f32)) {
    let rotated_x = *x * cosine - *y * sine;
    *y = *x * sine + *y * cosine;
    *x = rotated_x;
}
