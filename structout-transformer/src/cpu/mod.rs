//! The few vector operations that the kernels are written in, and the choice among their implementations.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;

pub(crate) use self::portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::x86::{Avx2, Avx512};

pub(crate) const LANES: usize = 16;
/// What a weight is stored above its value, because x86 multiplies unsigned bytes by signed ones.
pub(crate) const WEIGHT_OFFSET: u8 = 128;

/// A value of this type proves that the CPU has its instructions.
pub(crate) trait Cpu: Copy + Send + Sync {
    type Floats: Copy;
    type Sums: Copy;
    /// How many rows a kernel works on at once, which is as many as the registers hold.
    const ROWS: usize;

    /// Compiles `work` with these instructions. It and all that it calls have to be `#[inline(always)]`.
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T;

    fn splat(self, value: f32) -> Self::Floats;
    fn widen(self, values: &[f16; LANES]) -> Self::Floats;
    fn to_array(self, floats: Self::Floats) -> [f32; LANES];
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul_add(self, a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats;

    /// The start of a sum. `excess` is what [`WEIGHT_OFFSET`] would add to it, negated.
    fn start(self, excess: i32) -> Self::Sums;
    /// Adds the product of four inputs and four weights to each lane.
    fn dot(self, sums: Self::Sums, weights: &[[u8; 4]; LANES], inputs: [i8; 4]) -> Self::Sums;
    fn to_floats(self, sums: Self::Sums) -> Self::Floats;

    fn prefetch(self, _line: &[u8; 64]) {}
}

/// Vector instructions that this CPU has.
#[derive(Clone, Copy)]
pub struct Instructions(pub(crate) Choice);

#[derive(Clone, Copy)]
pub(crate) enum Choice {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2<false>),
    Portable(Portable),
}

impl Instructions {
    /// All that this CPU can run, the fastest first.
    pub fn available() -> Vec<Self> {
        let choices = [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Choice::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Choice::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Choice::Avx2),
            Some(Choice::Portable(Portable)),
        ];
        choices.into_iter().flatten().map(Self).collect()
    }

    pub fn fastest() -> Self {
        Self::available()[0]
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Avx512(_) => "AVX-512 VNNI",
            #[cfg(target_arch = "x86_64")]
            Choice::AvxVnni(_) => "AVX-VNNI",
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2(_) => "AVX2",
            Choice::Portable(_) => "portable",
        }
    }

    /// About how many tokens can be multiplied in the time that the weights take to come from memory.
    pub(crate) fn free_tokens(self) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Choice::Avx512(_) => 12,
            #[cfg(target_arch = "x86_64")]
            Choice::AvxVnni(_) => 6,
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2(_) => 4,
            Choice::Portable(_) => 1,
        }
    }
}

/// Calls a kernel with its number of rows as a constant, which keeps its sums in registers.
macro_rules! with_rows {
    ($rows:expr, $kernel:ident::<$cpu:ty>($($argument:expr),*)) => {
        match $rows.min(<$cpu>::ROWS) {
            1 => $kernel::<$cpu, 1>($($argument),*),
            2 => $kernel::<$cpu, 2>($($argument),*),
            3 => $kernel::<$cpu, 3>($($argument),*),
            4 => $kernel::<$cpu, 4>($($argument),*),
            5 => $kernel::<$cpu, 5>($($argument),*),
            _ => $kernel::<$cpu, 6>($($argument),*),
        }
    };
}
pub(crate) use with_rows;
