//! The SIMD operations in AVX-512 and AVX2.
//!
//! Each `unsafe` block here only runs instructions that `detect` found before it made `self`. Only
//! `prefetch` uses a pointer, and it reads nothing.
#![allow(
    unsafe_code,
    reason = "instructions that are chosen at run time cannot be called from safe code"
)]
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "they all have the one reason above"
)]

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use super::{Cpu, LANES, WEIGHT_OFFSET};

/// AVX-512 with the 8-bit dot products of VNNI.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vnni");
        found.then_some(Self(()))
    }
}

impl Cpu for Avx512 {
    type Floats = __m512;
    type Sums = __m512i;
    const GROUP_SIZE: usize = 6;

    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        unsafe { run(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn widen(self, values: &[f16; LANES]) -> __m512 {
        unsafe { _mm512_cvtph_ps(cast(*values)) }
    }

    #[inline(always)]
    fn to_array(self, floats: __m512) -> [f32; LANES] {
        cast(floats)
    }

    #[inline(always)]
    fn mul(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_mul_ps(a, b) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn initial_sums(self, offset_correction: i32) -> __m512i {
        unsafe { _mm512_set1_epi32(offset_correction) }
    }

    #[inline(always)]
    fn dot(self, sums: __m512i, weights: &[[u8; 4]; LANES], inputs: [i8; 4]) -> __m512i {
        unsafe { _mm512_dpbusd_epi32(sums, cast(*weights), _mm512_set1_epi32(cast(inputs))) }
    }

    #[inline(always)]
    fn to_floats(self, sums: __m512i) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(sums) }
    }

    #[inline(always)]
    fn prefetch(self, line: &[u8; 64]) {
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) }
    }
}

/// AVX2, with or without the dot products of AVX-VNNI. Two registers make one vector.
#[derive(Clone, Copy)]
pub(crate) struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub(super) fn detect() -> Option<Self> {
        let found = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c")
            && (!VNNI || is_x86_feature_detected!("avxvnni"));
        found.then_some(Self(()))
    }

    /// Computes [`Cpu::dot`] for one of a vector's two registers.
    #[inline(always)]
    fn half_dot(self, sums: __m256i, weights: __m256i, inputs: __m256i) -> __m256i {
        unsafe {
            if VNNI {
                return _mm256_dpbusd_avx_epi32(sums, weights, inputs);
            }

            // Products of offset weights would overflow 16 bits. So the offset is removed, and the
            // weights' signs move to the inputs.
            let weights = _mm256_xor_si256(weights, _mm256_set1_epi8(WEIGHT_OFFSET as i8));
            let pairs =
                _mm256_maddubs_epi16(_mm256_abs_epi8(weights), _mm256_sign_epi8(inputs, weights));
            _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
        }
    }
}

impl<const VNNI: bool> Cpu for Avx2<VNNI> {
    type Floats = [__m256; 2];
    type Sums = [__m256i; 2];
    const GROUP_SIZE: usize = 2;

    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn run_with_vnni<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        unsafe { if VNNI { run_with_vnni(work) } else { run(work) } }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Floats {
        unsafe { [_mm256_set1_ps(value); 2] }
    }

    #[inline(always)]
    fn widen(self, values: &[f16; LANES]) -> Self::Floats {
        let [low, high]: [__m128i; 2] = cast(*values);
        unsafe { [_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)] }
    }

    #[inline(always)]
    fn to_array(self, floats: Self::Floats) -> [f32; LANES] {
        cast(floats)
    }

    #[inline(always)]
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        unsafe { [_mm256_mul_ps(a[0], b[0]), _mm256_mul_ps(a[1], b[1])] }
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Floats, b: Self::Floats, sum: Self::Floats) -> Self::Floats {
        unsafe {
            [
                _mm256_fmadd_ps(a[0], b[0], sum[0]),
                _mm256_fmadd_ps(a[1], b[1], sum[1]),
            ]
        }
    }

    #[inline(always)]
    fn initial_sums(self, offset_correction: i32) -> Self::Sums {
        unsafe { [_mm256_set1_epi32(if VNNI { offset_correction } else { 0 }); 2] }
    }

    #[inline(always)]
    fn dot(self, sums: Self::Sums, weights: &[[u8; 4]; LANES], inputs: [i8; 4]) -> Self::Sums {
        let [low, high]: [__m256i; 2] = cast(*weights);
        let inputs = unsafe { _mm256_set1_epi32(cast(inputs)) };
        [
            self.half_dot(sums[0], low, inputs),
            self.half_dot(sums[1], high, inputs),
        ]
    }

    #[inline(always)]
    fn to_floats(self, sums: Self::Sums) -> Self::Floats {
        unsafe { [_mm256_cvtepi32_ps(sums[0]), _mm256_cvtepi32_ps(sums[1])] }
    }

    #[inline(always)]
    fn prefetch(self, line: &[u8; 64]) {
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) }
    }
}
