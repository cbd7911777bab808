//! The rotary embedding, which tells queries and keys their positions.

pub(crate) struct Rotation {
    /// The angle by which each pair of a head's values turns from one position to the next.
    pub(crate) frequencies: Vec<f32>,
    /// Whether a pair is side by side, and not one value from each half of the head.
    pub(crate) pairs_are_adjacent: bool,
}

/// The sine and the cosine for each pair, at one position.
pub(crate) struct Angles(Vec<(f32, f32)>);

impl Rotation {
    pub(crate) fn at(&self, position: usize) -> Angles {
        Angles(
            self.frequencies
                .iter()
                .map(|frequency| (position as f32 * frequency).sin_cos())
                .collect(),
        )
    }

    /// Turns every head of each token by that token's angles.
    pub(crate) fn apply(&self, tokens: &mut [f32], angles: &[Angles]) {
        let pairs = self.frequencies.len();
        let width = tokens.len() / angles.len();
        for (token, Angles(angles)) in tokens.chunks_mut(width).zip(angles) {
            for head in token.chunks_mut(2 * pairs) {
                if self.pairs_are_adjacent {
                    for ([x, y], angle) in head.as_chunks_mut().0.iter_mut().zip(angles) {
                        turn(x, y, *angle);
                    }
                } else {
                    let (first, second) = head.split_at_mut(pairs);
                    for ((x, y), angle) in first.iter_mut().zip(second).zip(angles) {
                        turn(x, y, *angle);
                    }
                }
            }
        }
    }
}

fn turn(x: &mut f32, y: &mut f32, (sine, cosine): (f32, f32)) {
    let turned = *x * cosine - *y * sine;
    *y = *x * sine + *y * cosine;
    *x = turned;
}
