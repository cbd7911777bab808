//! Tools: the tool loop, policies and writes.

mod approved_writes;
mod calls_in_text;
mod fixtures;
mod idempotency_keys;
mod policies;
mod tool_loop;
mod unintended_writes;
mod unusual_calls;
mod write_deadlines;
mod write_records;
mod writes;
