//! With default settings, private data reaches no other tenant, user, page, model or server.

mod caching;
mod tool_texts;
