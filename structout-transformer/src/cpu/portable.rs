//! The SIMD operations as plain loops, for any CPU.

use std::array;

use half::f16;

use super::{Cpu, LANES, WEIGHT_OFFSET};

/// The fallback that needs no special instructions.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Cpu for Portable {
    type Floats = [f32; LANES];
    type Sums = [i32; LANES];
    /// A processor that is not known may have few registers, so a kernel takes two tokens at once.
    const GROUP_SIZE: usize = 2;

    /// Runs `work` as it is, since there are no CPU features to enable.
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        [value; LANES]
    }

    /// Moves the bits into place and corrects the exponent, which vectorizes where `f16::to_f32`
    /// does not. The values must be finite.
    #[inline(always)]
    fn widen(self, values: &[f16; LANES]) -> Self::Floats {
        // The exponent biases of `f32` and `f16` are 127 and 15.
        const EXPONENT_REBIAS: f32 = (1_u128 << 112) as f32;
        array::from_fn(|lane| {
            let bits = u32::from(values[lane].to_bits());
            f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * EXPONENT_REBIAS
        })
    }

    #[inline(always)]
    fn to_array(self, floats: Self::Floats) -> [f32; LANES] {
        floats
    }

    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        array::from_fn(|lane| a[lane] * b[lane])
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats {
        array::from_fn(|lane| a[lane] * b[lane] + sum[lane])
    }

    /// Starts at zero, since `dot` takes the offset off each weight and so needs no correction.
    #[inline(always)]
    fn initial_sums(self, _offset_correction: i32) -> Self::Sums {
        [0; LANES]
    }

    #[inline(always)]
    fn dot(self, mut sums: Self::Sums, weights: &[[u8; 4]; LANES], inputs: [i8; 4]) -> Self::Sums {
        for (sum, weights) in sums.iter_mut().zip(weights) {
            for (weight, input) in weights.iter().zip(inputs) {
                *sum += i32::from((weight ^ WEIGHT_OFFSET) as i8) * i32::from(input);
            }
        }
        sums
    }

    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        array::from_fn(|lane| sums[lane] as f32)
    }
}
