//! The programs in `examples/`.

mod chat;
#[cfg(feature = "bridges")]
mod mcp;
mod product_qa;
mod support_desk;
mod ticket_extraction;
