//! From the probabilities of a reply's tokens to those of its values.
//!
//! Tokens do not end where values do. `":"` closes a key and also decides against null, and `",` ends a text and also
//! goes on with a list. So a stretch of the reply is weighed against each token's rivals: one that would have written
//! the stretch the same agrees with it, and one that parts from the reply before the stretch does not count.

use std::ops::Range;

use structout_core::tree::{Quoting, Tree, Value};

use super::Neighbours;
use crate::model::Token;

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
pub(crate) fn weigh(
    tree: &mut Tree,
    answer: &str,
    tokens: &[Token],
    neighbours: &Neighbours<'_>,
) -> bool {
    let mut starts = Vec::new();
    let mut text = Vec::new();
    for token in tokens {
        starts.push(text.len());
        text.extend(&token.bytes);
    }
    let are_chances = tokens
        .iter()
        .all(|token| (0.0..=1.0).contains(&token.probability));
    let offset = std::str::from_utf8(&text)
        .ok()
        .and_then(|text| text.rfind(answer));
    let Some(offset) = offset.filter(|_| are_chances) else {
        return false;
    };
    Written {
        tokens,
        starts,
        text,
        offset,
    }
    .weigh(tree, 1.0, neighbours);
    true
}

/// Which differences between two tokens make another value.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// All but white space.
    Outside,
    Text,
    /// Only letters, digits and where it ends, since the source decides on the rest.
    Quote,
}

impl Place {
    fn spelling(self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        match self {
            Self::Outside => bytes.retain(|byte| !byte.is_ascii_whitespace()),
            Self::Text => {}
            Self::Quote => {
                bytes.retain(|byte| {
                    *byte == b'"' || !(byte.is_ascii_whitespace() || byte.is_ascii_punctuation())
                });
                bytes.make_ascii_lowercase();
            }
        }
        bytes
    }
}

impl Written<'_> {
    fn span(&self, tree: &Tree) -> Range<usize> {
        self.offset + tree.span.start..self.offset + tree.span.end
    }

    /// `outer` is the confidence that there is a place for this part at all.
    fn weigh(&self, tree: &mut Tree, outer: f64, neighbours: &Neighbours<'_>) {
        let span = self.span(tree);
        let lead = self.lead(span.start);
        if !matches!(self.text.get(span.start), Some(b'{' | b'['))
            || matches!(tree.value, Value::Json(_))
        {
            let value = self.stretch(lead.unwrap_or(span.start)..span.end, Some(&*tree));
            let value = neighbours.update(tree, value);
            let end = if matches!(tree.value, Value::Number(_)) {
                self.ends_number(span.end)
            } else {
                1.0
            };
            tree.confidence = Some(outer.min(value * end));
            return;
        }
        let mut is_there =
            outer.min(lead.map_or(1.0, |lead| self.stretch(lead..span.start + 1, None)));
        let frame = self.frame(tree);
        // Keys are the schema's choice and not the model's, unless they name a variant.
        if tree.is_variant {
            is_there = is_there.min(frame);
        }
        let is_record = matches!(tree.value, Value::Object(_) | Value::Tuple(_));
        tree.confidence = Some(if is_record {
            is_there
        } else {
            is_there.min(frame)
        });
        let is_map = matches!(tree.value, Value::Map(_) | Value::Spliced(_));
        // An example has no vote within a list, a map or a variant, where its own parts may stand for other things.
        let fields = if tree.is_variant { &[] } else { tree.members() };
        let by_field: Vec<_> = fields
            .iter()
            .map(|(name, _)| neighbours.enter(name))
            .collect();
        let mut key = None;
        for (at, part) in tree.parts_mut().enumerate() {
            if part.span.is_empty() {
                part.confidence = Some(is_there.min(frame));
            } else {
                self.weigh(
                    part,
                    key.unwrap_or(is_there),
                    by_field.get(at).unwrap_or(&Neighbours::default()),
                );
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
        let mut parts: Vec<_> = tree
            .parts()
            .map(|part| self.span(part))
            .filter(|part| !part.is_empty())
            .collect();
        parts.sort_by_key(|part| part.start);
        parts.push(span.end..span.end);
        let mut least = 1.0_f64;
        let mut from = span.start;
        for part in parts {
            least = least.min(self.stretch(from..part.start, None));
            // A part's last token has already decided what follows it.
            from = from.max(part.end.saturating_sub(1));
        }
        least
    }

    /// The probability that no digit follows at `end`.
    fn ends_number(&self, end: usize) -> f64 {
        let Ok(next) = self.starts.binary_search(&end) else {
            return 1.0;
        };
        let goes_on = |bytes: &[u8]| matches!(bytes.first(), Some(b'0'..=b'9' | b'.'));
        let longer: f64 = self.tokens[next]
            .rivals
            .iter()
            .filter(|rival| goes_on(&rival.0))
            .map(|rival| rival.1)
            .sum();
        (1.0 - longer).clamp(0.0, 1.0)
    }

    /// The probability of these bytes, given all before them. `text` is the value, if they end in one that has no parts.
    fn stretch(&self, stretch: Range<usize>, text: Option<&Tree>) -> f64 {
        if stretch.is_empty() || stretch.end > self.text.len() {
            return 1.0;
        }
        let first = self.starts.partition_point(|start| *start <= stretch.start) - 1;
        let mut probability = 1.0;
        for (token, &start) in self.tokens.iter().zip(&self.starts).skip(first) {
            if start >= stretch.end {
                break;
            }
            let place = match text.filter(|text| start > self.span(text).start) {
                Some(text) if text.is_quoted && text.quoting == Some(Quoting::Text) => Place::Quote,
                Some(_) => Place::Text,
                None => Place::Outside,
            };
            let before = place.spelling(&self.text[start..stretch.start.max(start)]);
            let ahead = place.spelling(&self.text[start..stretch.end.min(start + LOOKAHEAD)]);
            let own_length = place.spelling(&token.bytes).len().min(ahead.len());
            let mut agreeing = token.probability;
            let mut counted = 1.0;
            for (bytes, chance) in &token.rivals {
                let mut rival = place.spelling(bytes);
                rival.truncate(ahead.len());
                // A model spells a text one way, so a shorter token is the start of another text.
                if rival.len() >= own_length && ahead.starts_with(&rival) {
                    agreeing += chance;
                } else if !rival.starts_with(&before) {
                    counted -= chance;
                }
            }
            probability *= if counted > agreeing {
                agreeing.max(0.0) / counted
            } else {
                1.0
            };
        }
        probability
    }
}
