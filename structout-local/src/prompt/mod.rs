//! Turns a request into the tokens of its prompt, with the model's chat template and tokenizer.

pub(crate) mod chat_template;
mod gguf_tokenizer;
mod jinja;
mod messages;
pub(crate) mod tool_calls;
pub(crate) mod vocabulary;
