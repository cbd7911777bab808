//! Paying less, and knowing how much: prompt caching, prices, caps, rate limits and the response cache.

mod prompt_caching;
