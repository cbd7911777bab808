//! Tools: the tool loop, policies and writes.

mod async_policies;
mod calls_in_text;
mod tool_loop;
mod unintended_writes;
mod unusual_calls;
mod writes;
mod writes_once;
