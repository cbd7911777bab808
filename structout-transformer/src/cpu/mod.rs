//! The SIMD operations that the kernels are written in, and the choice of an instruction set for
//! them at run time.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;

pub(crate) use self::portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::x86::{Avx2, Avx512};

/// The number of 32-bit values in a vector.
pub(crate) const LANES: usize = 16;
/// The offset that makes a stored weight unsigned, because x86 multiplies unsigned bytes by signed
/// ones.
pub(crate) const WEIGHT_OFFSET: u8 = 128;

/// SIMD operations in one instruction set. Holding a value proves that the CPU has that set.
pub(crate) trait Cpu: Copy + Send + Sync {
    /// A vector of [`LANES`] `f32` values.
    type Floats: Copy;
    /// A vector of [`LANES`] `i32` accumulators.
    type Sums: Copy;
    /// How many tokens or queries a kernel works on at once, which is as many as the registers
    /// hold. [`with_group_size`] handles up to six.
    const GROUP_SIZE: usize;

    /// Runs `work`, compiled for this instruction set. The closure and all that it calls have to be
    /// `#[inline(always)]`.
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T;

    /// Returns a vector with `value` in every lane.
    fn splat(self, value: f32) -> Self::Floats;
    /// Converts `f16` values to `f32`.
    fn widen(self, values: &[f16; LANES]) -> Self::Floats;
    fn to_array(self, floats: Self::Floats) -> [f32; LANES];
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul_add(self, a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats;

    /// Returns the accumulators that a dot product starts from. `offset_correction` cancels what
    /// [`WEIGHT_OFFSET`] adds, and an implementation that removes the offset itself ignores it.
    fn initial_sums(self, offset_correction: i32) -> Self::Sums;
    /// Adds to each lane the dot product of its four weights and the four inputs.
    fn dot(self, sums: Self::Sums, weights: &[[u8; 4]; LANES], inputs: [i8; 4]) -> Self::Sums;
    /// Converts the accumulators to `f32`.
    fn to_floats(self, sums: Self::Sums) -> Self::Floats;

    /// Hints that a cache line will be read soon.
    fn prefetch(self, _line: &[u8; 64]) {}
}

/// A SIMD instruction set that this CPU has.
#[derive(Clone, Copy)]
pub struct Instructions(pub(crate) Backend);

/// The implementations of [`Cpu`].
#[derive(Clone, Copy)]
pub(crate) enum Backend {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "x86_64")]
    AvxVnni(Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2<false>),
    Portable(Portable),
}

impl Instructions {
    /// Returns every instruction set that this CPU can run, the fastest first. Tests run them all.
    pub fn available() -> Vec<Self> {
        let backends = [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Backend::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Backend::AvxVnni),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Backend::Avx2),
            Some(Backend::Portable(Portable)),
        ];
        backends.into_iter().flatten().map(Self).collect()
    }

    pub fn fastest() -> Self {
        Self::available()[0]
    }

    /// Returns the name for logs and benchmarks.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_) => "AVX-512 VNNI",
            #[cfg(target_arch = "x86_64")]
            Backend::AvxVnni(_) => "AVX-VNNI",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => "AVX2",
            Backend::Portable(_) => "portable",
        }
    }

    /// Returns about how many tokens can be multiplied in the time that the weights take to come
    /// from memory.
    pub(crate) fn memory_bound_tokens(self) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_) => 12,
            #[cfg(target_arch = "x86_64")]
            Backend::AvxVnni(_) => 6,
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => 4,
            Backend::Portable(_) => 1,
        }
    }
}

/// Calls a kernel with the size of its group as a constant, which keeps its sums in registers.
macro_rules! with_group_size {
    ($size:expr, $kernel:ident::<$cpu:ty>($($argument:expr),*)) => {
        match $size.min(<$cpu>::GROUP_SIZE) {
            1 => $kernel::<$cpu, 1>($($argument),*),
            2 => $kernel::<$cpu, 2>($($argument),*),
            3 => $kernel::<$cpu, 3>($($argument),*),
            4 => $kernel::<$cpu, 4>($($argument),*),
            5 => $kernel::<$cpu, 5>($($argument),*),
            _ => $kernel::<$cpu, 6>($($argument),*),
        }
    };
}
pub(crate) use with_group_size;
