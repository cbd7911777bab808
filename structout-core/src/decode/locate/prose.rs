//! Tells a reply in prose, which may mention JSON, from one that is meant as JSON.
//!
//! A candidate is a span of the reply that begins like JSON.

use super::surroundings::{Surroundings, has_key};
use crate::contract::Form;
use crate::decode::Decoder;
use crate::reader::JsonReader;

/// Returns true if `text`, which is trimmed and has no reasoning in it, is prose.
pub(in crate::decode) fn is_prose(decoder: &Decoder<'_>, text: &str) -> bool {
    if text.is_empty() || text.starts_with('{') {
        return false;
    }

    let contract = decoder.contract;
    let reader = JsonReader::read(text);
    let around = Surroundings::of(&reader, text, 0);
    let fits = || Decoder::realign(contract, text).fits();
    let mut objects = (reader.candidates.iter().enumerate())
        .filter(|(_, candidate)| has_key(&candidate.tree))
        .peekable();

    if objects.peek().is_none() {
        let is_code_block = text.starts_with("```") && text.ends_with("```");
        return !is_code_block && !fits();
    }
    if !around.has_words() {
        return false;
    }

    // If the answer is a string, picking JSON out of the reply would lose the words around it. So
    // the reply counts as JSON only if its last object is the string's wrapper, and that object is
    // cut off, or ends the reply outside of any sentence or code fence.
    if matches!(contract.resolve(&contract.root).form, Form::Text(_)) {
        return !objects.next_back().is_some_and(|(index, last)| {
            let ends_reply = around.has_no_words_after(index) && !around.is_in_sentence(index);
            decoder.looks_like_answer(&last.tree)
                && (last.is_cut_off() || (ends_reply && !around.is_fenced(index)))
        });
    }

    objects.all(|(index, object)| around.is_in_sentence(index) && !object.is_cut_off()) && !fits()
}
