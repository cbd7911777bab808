//! Detects a server that has silently dropped a part of the prompt, as Ollama does when the prompt
//! exceeds the model's context length.

use super::{Provider, unknown_variant};
use crate::model::{ErrorKind, Failure, Message, Request, Usage};

/// The lowest believable count of input tokens. The library's own instructions take more, so a
/// smaller count is a placeholder.
const MIN_TRUE_COUNT: u64 = 20;
/// The smallest number of missing tokens that counts. Tokenizers can differ by less than this.
const MIN_SHORTFALL: u64 = 400;
/// The size of the smallest context window, in tokens. Most others are a multiple of it.
const CONTEXT_UNIT: u64 = 1024;

/// Fails if the server reports fewer input tokens than the request must have had.
pub(super) fn check(spec: &Provider, request: &Request, usage: Usage) -> Result<(), Failure> {
    // A gateway may leave the cached tokens out of its count.
    let uncounted = if usage.cached_tokens > usage.input_tokens {
        usage.cached_tokens
    } else {
        0
    };
    let tokens_read = usage.input_tokens.saturating_add(uncounted);
    if tokens_read == 0 || (tokens_read < MIN_TRUE_COUNT && !spec.quirks.drops_messages) {
        return Ok(());
    }

    let texts = prompt_texts(request);
    // The margin is how many tokens may be missing. The estimate is a lower bound, so a count that
    // looks like a context's size gets no margin. A server that is known to drop input gets 1%, and
    // any other gets a fifth, or `MIN_SHORTFALL` if that is more.
    let margin = |sent: u64| match tokens_read {
        _ if tokens_read.is_multiple_of(CONTEXT_UNIT) => 0,
        CONTEXT_UNIT.. if spec.quirks.drops_messages => sent / 100,
        _ => MIN_SHORTFALL.max(sent / 5),
    };
    let is_far_above = |sent: u64| sent.saturating_sub(tokens_read) > margin(sent);

    // No token is shorter than a byte, so most requests pass here, before any tokens are estimated.
    if !is_far_above(texts.iter().map(|text| text.len() as u64).sum()) {
        return Ok(());
    }
    let sent = texts.into_iter().map(min_tokens).sum();
    if !is_far_above(sent) {
        return Ok(());
    }

    let message = format!(
        "the server read {tokens_read} tokens of about {sent} or more, so it has dropped a \
         part of the input; shorten the input, or give the model a longer context (on Ollama, \
         OLLAMA_CONTEXT_LENGTH)"
    );
    Err(Failure::new(ErrorKind::TooLarge, message))
}

/// Returns the texts that the server must have read. The model's own turns are left out, since a
/// chat template may strip their reasoning.
fn prompt_texts(request: &Request) -> Vec<&str> {
    let mut texts = vec![request.instructions.as_str()];
    for message in &request.messages {
        match message {
            Message::User(turn) => texts.push(&turn.text),
            Message::ToolResults(results) => {
                texts.extend(results.iter().map(|result| result.content.as_str()))
            }
            Message::Assistant(_) => {}
            _ => unknown_variant(),
        }
    }
    texts
}

/// The kinds of character that tokenizers keep in separate tokens.
#[derive(PartialEq)]
enum CharClass {
    Letter,
    Digit,
    /// A character of a script that is written without spaces, such as Thai or Chinese.
    Unspaced,
    Punctuation,
}

fn class(c: char) -> CharClass {
    match c {
        // These are Thai to Burmese, Khmer, and the scripts of Japanese and Chinese.
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}' => {
            CharClass::Unspaced
        }
        _ if c.is_ascii_digit() => CharClass::Digit,
        // Chinese and Japanese have their own punctuation, and full-width forms of the rest.
        _ if c.is_ascii_punctuation()
            || matches!(c, '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff20}') =>
        {
            CharClass::Punctuation
        }
        _ => CharClass::Letter,
    }
}

/// Estimates the fewest tokens that a text can take. Few tokenizers need fewer: they keep words,
/// numbers and punctuation apart, and no token is very long.
fn min_tokens(text: &str) -> u64 {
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

            // Each divisor is the most characters of its class that a token is taken to hold.
            tokens += match kind {
                CharClass::Letter => length.div_ceil(16),
                CharClass::Digit => length.div_ceil(4),
                // Thai and its neighbours have more characters to a token than Chinese or Japanese.
                CharClass::Unspaced if first < '\u{3040}' => length.div_ceil(6),
                CharClass::Unspaced => length.div_ceil(3),
                // One mark may join the word after it, as in `it's` or `.com`.
                CharClass::Punctuation => u64::from(length > 1 || chars.peek().is_none()),
            };
        }
    }
    tokens
}
