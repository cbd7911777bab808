//! The prefix cache: requests that start alike share their KV cache.

use futures_util::future::join_all;
use structout_runtime::model::Model;

use super::child_process::isolated;
use super::{client, send_text, text_request};

/// Sends `text`, and returns how many of its prompt's tokens came from the prefix cache.
async fn cached_tokens(model: &dyn Model, text: &str) -> u64 {
    send_text(model, text, 2).await.usage.cached_tokens
}

#[tokio::test]
async fn a_cached_prefix_changes_nothing_but_the_usage() {
    let Some(tiny) = isolated("prefix_cache::a_cached_prefix_changes_nothing_but_the_usage") else {
        return;
    };

    // The shared prefix is 300 bytes long, and each byte is one token.
    let shared = "word ".repeat(60);
    let first = text_request(&format!("{shared}one"), 4).await;
    let second = text_request(&format!("{shared}two"), 4).await;

    let uncached = client(&tiny).model().send(&second, None).await.unwrap();
    let model = client(&tiny).model();
    model.send(&first, None).await.unwrap();
    let cached = model.send(&second, None).await.unwrap();

    assert_eq!(cached.turn.text, uncached.turn.text);
    assert_eq!(uncached.usage.cached_tokens, 0);
    assert!(
        (300..cached.usage.input_tokens).contains(&cached.usage.cached_tokens),
        "{:?}",
        cached.usage
    );
}

#[tokio::test]
async fn concurrent_requests_compute_their_shared_prefix_once() {
    let Some(tiny) = isolated("prefix_cache::concurrent_requests_compute_their_shared_prefix_once")
    else {
        return;
    };

    let model = client(&tiny).model();
    let texts: Vec<String> = (0..10)
        .map(|index| format!("{}{index}", "word ".repeat(200)))
        .collect();

    let cached = join_all(texts.iter().map(|text| cached_tokens(&*model, text))).await;

    // Only one request finds the prefix of 1,000 tokens missing from the cache.
    assert_eq!(
        cached.iter().filter(|cached| **cached < 990).count(),
        1,
        "{cached:?}"
    );
}

#[tokio::test]
async fn the_cache_keeps_one_entry_for_each_of_a_few_prefixes() {
    let Some(tiny) = isolated("prefix_cache::the_cache_keeps_one_entry_for_each_of_a_few_prefixes")
    else {
        return;
    };

    let model = client(&tiny).model();
    // A prompt has at least 200 tokens. On a miss, only the template's first few tokens are cached.
    let text = |prompt: usize, input: usize| format!("{}{input}", format!("{prompt} ").repeat(100));

    for prompt in 0..4 {
        assert!(cached_tokens(&*model, &text(prompt, 0)).await < 20);
    }

    // Many inputs with one prompt take one entry, so the other prompts stay cached.
    for input in 1..20 {
        assert!(cached_tokens(&*model, &text(3, input)).await > 200);
    }
    for prompt in 0..3 {
        assert!(cached_tokens(&*model, &text(prompt, 1)).await > 200);
    }

    // Eight new prompts evict all earlier ones.
    for prompt in 10..18 {
        cached_tokens(&*model, &text(prompt, 0)).await;
    }
    assert!(cached_tokens(&*model, &text(3, 0)).await < 20);
}
