//! The programs in `examples/`.

#[cfg(feature = "bridges")]
mod mcp;
mod product_qa;
mod support_desk;
mod ticket_extraction;
