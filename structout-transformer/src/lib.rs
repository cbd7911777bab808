//! The forward pass of structout-runtime's embedded model. This crate has no stable interface.
//!
//! It is a crate of its own so that a debug build can optimize it alone, and so that the runtime has no `unsafe`.
//!
//! Every sum is taken in one order, whatever else shares the pass. So with 8-bit weights on x86, a token's logits are
//! the same bit for bit in a batch, in a draft and after a cached prefix.

mod attention;
mod cpu;
mod gguf;
mod layer;
mod loan;
mod math;
mod matrix;
mod memory;
mod rotation;
mod tiles;
mod transformer;

pub use self::cpu::Instructions;
pub use self::gguf::{Architecture, DEFAULT_ROPE_BASE, difference, key};
pub use self::memory::Memory;
pub use self::transformer::{Reading, Transformer};
