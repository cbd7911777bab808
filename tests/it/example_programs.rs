//! The programs in `examples/`.

#[cfg(feature = "bridges")]
mod mcp;
mod support_desk;
mod ticket_and_product_qa;
