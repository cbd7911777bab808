//! Turns logits into a reply, one token at a time. Start reading at [`Generator`], which uses all
//! the other modules here.

mod case_variants;
mod example_votes;
mod generator;
mod logprobs;
mod option_search;
mod quote_or_null;
mod reply_buffer;
mod sampler;
mod speculative_decoding;
mod thinking;
mod unique_lists;

pub(crate) use self::generator::Generator;
pub(crate) use self::reply_buffer::ReplyDelta;
