//! From the probabilities of a reply's tokens to those of its values.
//!
//! Tokens do not end where values do. `":"` closes a key and also decides against null, and `",` ends a text and also
//! goes on with a list. So a stretch of the reply is weighed against each token's rivals: one that would have written
//! the stretch the same agrees with it, and one that parts from the reply before the stretch does not count.

use std::ops::Range;

use crate::model::Token;
use crate::tree::{Tree, Value};

/// No token is longer.
const LOOKAHEAD: usize = 256;

struct Written<'a> {
    tokens: &'a [Token],
    /// Where each token starts in `text`.
    starts: Vec<usize>,
    text: Vec<u8>,
    /// Where the answer does, which may follow a thought or the name of a tool.
    offset: usize,
}

/// Gives each part of the answer's tree its confidence. It does nothing, and says so, if the tokens are not the answer's.
pub(crate) fn weigh(tree: &mut Tree, answer: &str, tokens: &[Token]) -> bool {
    let mut starts = Vec::new();
    let mut text = Vec::new();
    for token in tokens {
        starts.push(text.len());
        text.extend(&token.bytes);
    }
    let are_chances = tokens.iter().all(|token| (0.0..=1.0).contains(&token.probability));
    let offset = std::str::from_utf8(&text).ok().and_then(|text| text.rfind(answer));
    let Some(offset) = offset.filter(|_| are_chances) else { return false };
    Written { tokens, starts, text, offset }.weigh(tree, 1.0);
    true
}

/// White space matters only within a text.
fn spelling(bytes: &[u8], is_in_text: bool) -> impl Iterator<Item = u8> {
    bytes.iter().copied().filter(move |byte| is_in_text || !byte.is_ascii_whitespace())
}

impl Written<'_> {
    fn span(&self, tree: &Tree) -> Range<usize> {
        self.offset + tree.span.start..self.offset + tree.span.end
    }

    /// `outer` is the confidence that there is a place for this part at all.
    fn weigh(&self, tree: &mut Tree, outer: f64) {
        let span = self.span(tree);
        let lead = self.lead(span.start);
        if !matches!(self.text.get(span.start), Some(b'{' | b'[')) || matches!(tree.value, Value::Json(_)) {
            let value = self.stretch(lead.unwrap_or(span.start)..span.end, span.start + 1..span.end);
            let end = if matches!(tree.value, Value::Number(_)) { self.ends_number(span.end) } else { 1.0 };
            tree.confidence = Some(outer.min(value * end));
            return;
        }
        let mut is_there = outer.min(lead.map_or(1.0, |lead| self.stretch(lead..span.start + 1, 0..0)));
        let frame = self.frame(tree);
        // Keys are the schema's choice and not the model's, unless they name a variant.
        if tree.is_variant {
            is_there = is_there.min(frame);
        }
        let is_record = matches!(tree.value, Value::Object(_) | Value::Tuple(_));
        tree.confidence = Some(if is_record { is_there } else { is_there.min(frame) });
        let is_map = matches!(tree.value, Value::Map(_) | Value::Spliced(_));
        let mut key = None;
        for (at, part) in tree.parts_mut().enumerate() {
            if part.span.is_empty() {
                part.confidence = Some(is_there.min(frame));
            } else {
                self.weigh(part, key.unwrap_or(is_there));
            }
            // A map's value is no surer than its key.
            key = part.confidence.filter(|_| is_map && at % 2 == 0);
        }
    }

    /// Where the colon, comma or bracket before a value is.
    fn lead(&self, start: usize) -> Option<usize> {
        let before = self.text.get(self.offset..start)?.trim_ascii_end();
        matches!(before.last(), Some(b':' | b',' | b'[')).then(|| self.offset + before.len() - 1)
    }

    /// The least probability of what an object or a list has between its parts.
    fn frame(&self, tree: &Tree) -> f64 {
        let span = self.span(tree);
        let mut parts: Vec<_> =
            tree.parts().map(|part| self.span(part)).filter(|part| !part.is_empty()).collect();
        parts.sort_by_key(|part| part.start);
        parts.push(span.end..span.end);
        let mut least = 1.0_f64;
        let mut from = span.start;
        for part in parts {
            least = least.min(self.stretch(from..part.start, 0..0));
            // A part's last token has already decided what follows it.
            from = from.max(part.end.saturating_sub(1));
        }
        least
    }

    /// The probability that no digit follows at `end`.
    fn ends_number(&self, end: usize) -> f64 {
        let Ok(next) = self.starts.binary_search(&end) else { return 1.0 };
        let goes_on = |bytes: &[u8]| matches!(bytes.first(), Some(b'0'..=b'9' | b'.'));
        let longer: f64 =
            self.tokens[next].rivals.iter().filter(|rival| goes_on(&rival.0)).map(|rival| rival.1).sum();
        (1.0 - longer).clamp(0.0, 1.0)
    }

    /// The probability of these bytes, given all before them. `inside` is the part of them that is within a text.
    fn stretch(&self, stretch: Range<usize>, inside: Range<usize>) -> f64 {
        if stretch.is_empty() || stretch.end > self.text.len() {
            return 1.0;
        }
        let first = self.starts.partition_point(|start| *start <= stretch.start) - 1;
        let mut probability = 1.0;
        for (token, &start) in self.tokens.iter().zip(&self.starts).skip(first) {
            if start >= stretch.end {
                break;
            }
            let is_in_text = inside.contains(&start);
            let before = &self.text[start..stretch.start.max(start)];
            let ahead: Vec<u8> =
                spelling(&self.text[start..stretch.end.min(start + LOOKAHEAD)], is_in_text).collect();
            let own_length = spelling(&token.bytes, is_in_text).take(ahead.len()).count();
            let mut agreeing = token.probability;
            let mut counted = 1.0;
            for (bytes, chance) in &token.rivals {
                let rival: Vec<u8> = spelling(bytes, is_in_text).take(ahead.len()).collect();
                // A model spells a text one way, so a shorter token is the start of another text.
                if rival.len() >= own_length && ahead.starts_with(&rival) {
                    agreeing += chance;
                } else if !rival.starts_with(&spelling(before, false).collect::<Vec<u8>>()) {
                    counted -= chance;
                }
            }
            probability *= if counted > agreeing { agreeing.max(0.0) / counted } else { 1.0 };
        }
        probability
    }
}
