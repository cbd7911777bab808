//! The forward pass of structout-runtime's embedded model. This crate has no stable interface.
//!
//! It is a crate of its own so that a debug build can optimize it alone, and so that the runtime
//! has no `unsafe`. Start reading at [`Transformer::forward`].
//!
//! Every sum is taken in one order, whatever else shares the forward pass. So with 8-bit weights on
//! x86, a token's logits are the same bit for bit in a batch, in speculative decoding and after a
//! cached prefix.

mod architecture;
mod attention;
mod candle_repack;
mod cpu;
mod gguf;
mod kv_cache;
mod layer;
mod math;
mod matrix;
mod rope;
mod tiles;
mod transformer;

pub use self::architecture::Architecture;
pub use self::cpu::Instructions;
pub use self::gguf::{DEFAULT_ROPE_BASE, key, unsupported_feature};
pub use self::kv_cache::KvCache;
pub use self::transformer::{Sequence, Transformer};
