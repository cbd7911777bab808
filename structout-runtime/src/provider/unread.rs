//! Notices a server that has dropped a part of the prompt without a word, as Ollama does past its context.

use super::Provider;
use crate::model::{ErrorKind, Failure, Message, Request, Usage};

/// The library's own instructions take more, so a smaller count is a stand-in for a real one.
const LEAST_TRUE_COUNT: u64 = 20;
/// A shortfall below this is within what tokenizers differ by.
const LEAST_SHORTFALL: u64 = 400;

pub(super) fn check(row: &Provider, request: &Request, usage: Usage) -> Result<(), Failure> {
    // A gateway may leave the cached tokens out of its count.
    let uncounted = if usage.cached_tokens > usage.input_tokens {
        usage.cached_tokens
    } else {
        0
    };
    let tokens_read = usage.input_tokens.saturating_add(uncounted);
    if tokens_read == 0 || (tokens_read < LEAST_TRUE_COUNT && !row.quirks.drops_messages) {
        return Ok(());
    }
    // The model's own turns are left out: a chat template may strip their reasoning.
    let mut texts = vec![request.instructions.as_str()];
    for message in &request.messages {
        match message {
            Message::User(turn) => texts.push(&turn.text),
            Message::ToolResults(results) => {
                texts.extend(results.iter().map(|result| result.content.as_str()))
            }
            Message::Assistant(_) | _ => {}
        }
    }
    let is_far_above = |sent: u64| sent.saturating_sub(tokens_read) > LEAST_SHORTFALL.max(sent / 5);
    // No token is shorter than a byte, which spares most requests the count.
    if !is_far_above(texts.iter().map(|text| text.len() as u64).sum()) {
        return Ok(());
    }
    let sent = texts.into_iter().map(least_tokens).sum();
    if !is_far_above(sent) {
        return Ok(());
    }
    let message = format!(
        "the server read {tokens_read} tokens of about {sent} or more, so it has dropped a part of the input; \
         shorten the input, or give the model a longer context (on Ollama, OLLAMA_CONTEXT_LENGTH)"
    );
    Err(Failure::new(ErrorKind::TooLarge, message))
}

#[derive(PartialEq)]
enum Class {
    Letter,
    Digit,
    /// Of a script that is written without spaces.
    Unspaced,
    Mark,
}

fn class(c: char) -> Class {
    match c {
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}' => {
            Class::Unspaced
        }
        _ if c.is_ascii_digit() => Class::Digit,
        _ if c.is_ascii_punctuation()
            || matches!(c, '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff20}') =>
        {
            Class::Mark
        }
        _ => Class::Letter,
    }
}

/// Few tokenizers need fewer: they keep words, numbers and punctuation apart, and no token is very long.
fn least_tokens(text: &str) -> u64 {
    let mut tokens = 0;
    for word in text.split_whitespace() {
        let mut chars = word.chars().peekable();
        while let Some(first) = chars.next() {
            let kind = class(first);
            let mut length = 1_u64;
            let mut previous = first;
            while let Some(c) = chars.next_if(|c| class(*c) == kind) {
                // A run of one character can be a single token.
                length += u64::from(c != previous);
                previous = c;
            }
            tokens += match kind {
                Class::Letter => length.div_ceil(16),
                Class::Digit => length.div_ceil(4),
                Class::Unspaced if first < '\u{3040}' => length.div_ceil(6),
                Class::Unspaced => length.div_ceil(3),
                // One mark may join the word after it, as in `it's` or `.com`.
                Class::Mark => u64::from(length > 1 || chars.peek().is_none()),
            };
        }
    }
    tokens
}
