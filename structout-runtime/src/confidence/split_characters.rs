//! Restores the characters that a server has lost from its logprobs.
//!
//! A token may hold only a part of a character's bytes. Some servers, such as Ollama, report U+FFFD
//! for such a part, so that the tokens no longer spell the answer. The tokens' ASCII is intact, and
//! shows which characters of the answer belong where.

use std::borrow::Cow;
use std::iter::repeat_n;

use crate::model::Token;

const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();

fn has_replacement(bytes: &[u8]) -> bool {
    bytes
        .windows(REPLACEMENT.len())
        .any(|window| window == REPLACEMENT)
}

/// Splits a text into single ASCII characters and runs of other bytes.
fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|a, b| !a.is_ascii() && !b.is_ascii())
}

/// Returns the text with a NUL in place of each run of non-ASCII bytes, so that it has one byte for
/// each of its `pieces`.
fn outline(text: &[u8]) -> String {
    let to_char = |piece: &[u8]| match piece {
        [byte] if byte.is_ascii() => char::from(*byte),
        _ => '\0',
    };
    pieces(text).map(to_char).collect()
}

/// Returns the tokens with the answer's characters in place of each run that has a U+FFFD.
///
/// The first token of such a run gets all its bytes. Every token keeps its probability, and those
/// of the run lose their alternatives, which can no longer be compared with them.
pub(super) fn restore<'a>(tokens: &'a [Token], answer: &str) -> Cow<'a, [Token]> {
    if !tokens.iter().any(|token| has_replacement(&token.bytes)) {
        return tokens.into();
    }

    let mut restored = tokens.to_vec();
    let mut text = Vec::new();
    let mut token_of_byte = Vec::new();
    for (index, token) in restored.iter_mut().enumerate() {
        token_of_byte.extend(repeat_n(index, token.bytes.len()));
        text.append(&mut token.bytes);
    }
    let Some(answer_start) = outline(&text).rfind(&outline(answer.as_bytes())) else {
        return tokens.into();
    };

    let mut originals = repeat_n(None, answer_start).chain(pieces(answer.as_bytes()).map(Some));
    let mut start = 0;
    for piece in pieces(&text) {
        let indices = &token_of_byte[start..start + piece.len()];
        start += piece.len();

        if let Some(original) = originals.next().flatten()
            && has_replacement(piece)
        {
            restored[indices[0]].bytes.extend(original);
            for &index in indices {
                restored[index].rivals.clear();
            }
        } else {
            for (&index, &byte) in indices.iter().zip(piece) {
                restored[index].bytes.push(byte);
            }
        }
    }
    restored.into()
}
