//! Confidence from logprobs: turns the probabilities of a reply's tokens into those of its values.
//!
//! Tokens do not end where values do. `":"` closes a key and also decides against null, and `",`
//! ends a text and also continues a list. So a range of the reply is scored against each token's
//! alternatives. An alternative that would have written the range in the same way agrees with it,
//! and one that diverges from the reply before the range does not count.

use std::ops::Range;

use structout_core::source::Sources;
use structout_core::tree::{Member, Omission, Quoting, Tree, Value};

use super::{Neighbours, split_characters};
use crate::model::Token;

/// An upper bound on a token's length, which limits how far ahead an alternative is compared.
const MAX_TOKEN_BYTES: usize = 256;
/// The most occurrences of a date in the sources whose spellings are compared with a token's
/// alternatives.
const MAX_SPELLINGS: usize = 8;

/// Sets the confidence of each part of the answer's tree, which is each value at any depth. Returns
/// false, and changes nothing, if the tokens do not contain the answer, or a token's own
/// probability is not from 0 to 1.
pub(crate) fn score_from_logprobs(
    tree: &mut Tree,
    answer: &str,
    tokens: &[Token],
    sources: &Sources,
    neighbours: &Neighbours<'_>,
) -> bool {
    let tokens = split_characters::restore(tokens, answer);
    let Some(reply) = TokenizedReply::new(&tokens, answer, sources) else {
        return false;
    };
    reply.score(tree, 1.0, neighbours);
    true
}

/// Returns true if `text` starts the key of a member that comes after `own` or not at all, and does
/// not start that of `own`. The text follows a value or an opening brace, and has no white space.
fn starts_later_key(text: &[u8], own: &Member, members: &[Member]) -> bool {
    let text = text.strip_prefix(b",").unwrap_or(text);
    let starts_key = |name: &str| {
        let key = TokenContext::Syntax.canonical(format!("\"{name}\"").as_bytes());
        key.starts_with(text) || text.starts_with(&key)
    };
    let is_later = |member: &Tree| member.span.is_empty() || member.span.start > own.1.span.start;

    !starts_key(&own.0)
        && members
            .iter()
            .any(|(name, member)| is_later(member) && starts_key(name))
}

/// Returns the examples' labels for each field of a container, in the order of its parts.
fn neighbours_by_field<'a>(tree: &Tree, neighbours: &Neighbours<'a>) -> Vec<Neighbours<'a>> {
    // Examples vote only on an object's fields. In a list, a map or a variant, an example's part
    // may stand for another thing than the answer's part in the same place.
    let fields = if tree.is_variant { &[] } else { tree.members() };
    fields
        .iter()
        .map(|(name, _)| neighbours.of_field(name))
        .collect()
}

/// Where in the JSON a token starts. That decides which differences between two tokens matter.
#[derive(Clone, Copy, PartialEq)]
enum TokenContext {
    /// Outside a scalar, everything but white space matters.
    Syntax,
    /// Inside a scalar, every byte matters.
    Scalar,
    /// Inside a `quoted` text, only letters, digits and the closing quote matter, since the source
    /// decides the rest.
    Quoted,
}

impl TokenContext {
    /// Returns the bytes without the differences that do not matter in this context.
    fn canonical(self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        match self {
            Self::Syntax => bytes.retain(|byte| !byte.is_ascii_whitespace()),
            Self::Scalar => {}
            Self::Quoted => {
                bytes.retain(|byte| {
                    *byte == b'"' || !(byte.is_ascii_whitespace() || byte.is_ascii_punctuation())
                });
                bytes.make_ascii_lowercase();
            }
        }
        bytes
    }
}

/// A reply's tokens and the text that they make. Positions and ranges are in bytes of that text.
struct TokenizedReply<'a> {
    tokens: &'a [Token],
    token_starts: Vec<usize>,
    text: Vec<u8>,
    /// The position of the answer, which may follow reasoning or the name of a tool.
    answer_start: usize,
    sources: &'a Sources,
}

impl<'a> TokenizedReply<'a> {
    /// Returns `None` if the tokens do not contain `answer`, or one has an invalid probability.
    fn new(tokens: &'a [Token], answer: &str, sources: &'a Sources) -> Option<Self> {
        let mut token_starts = Vec::new();
        let mut text = Vec::new();
        for token in tokens {
            if !(0.0..=1.0).contains(&token.probability) {
                return None;
            }
            token_starts.push(text.len());
            text.extend(&token.bytes);
        }

        let answer_start = std::str::from_utf8(&text).ok()?.rfind(answer)?;
        Some(Self {
            tokens,
            token_starts,
            text,
            answer_start,
            sources,
        })
    }

    /// Returns the range of a part of the answer within the whole reply.
    fn span(&self, tree: &Tree) -> Range<usize> {
        self.answer_start + tree.span.start..self.answer_start + tree.span.end
    }

    /// Sets the confidence of `tree` and of all its parts. No confidence is above `ceiling`, which
    /// is the confidence in what `tree` depends on: the presence of its container, or its key in a
    /// map.
    fn score(&self, tree: &mut Tree, ceiling: f64, neighbours: &Neighbours<'_>) {
        let has_brackets = matches!(self.text.get(self.span(tree).start), Some(b'{' | b'['));
        // Free-form JSON has no parts in the tree, so it is scored as one value.
        if has_brackets && !matches!(tree.value, Value::Json(_)) {
            self.score_container(tree, ceiling, neighbours);
        } else {
            tree.confidence = Some(ceiling.min(self.leaf_probability(tree, neighbours)));
        }
    }

    /// Returns the probability of a value that has no parts, counted from the delimiter before it.
    fn leaf_probability(&self, leaf: &Tree, neighbours: &Neighbours<'_>) -> f64 {
        let span = self.span(leaf);
        let start = self.delimiter_before(span.start).unwrap_or(span.start);
        let from_tokens = self.range_probability(start..span.end, Some(leaf));

        let mut probability = neighbours.posterior(leaf, from_tokens);
        if matches!(leaf.value, Value::Number(_)) {
            probability *= self.number_end_probability(span.end);
        }
        probability
    }

    /// Sets the confidence of an object, a list or a map, and of all its parts.
    fn score_container(&self, tree: &mut Tree, ceiling: f64, neighbours: &Neighbours<'_>) {
        let opening = self.opening_probability(tree);
        let structure = self.structure_probability(tree);

        // `presence` is the confidence that the value is this container, and not null, for example.
        // Keys are the schema's choice and not the model's, unless they name a variant.
        let mut presence = ceiling.min(opening);
        if tree.is_variant {
            presence = presence.min(structure);
        }
        let has_fixed_parts = matches!(tree.value, Value::Object(_) | Value::Tuple(_));
        tree.confidence = Some(if has_fixed_parts {
            presence
        } else {
            presence.min(structure)
        });

        self.score_parts(tree, presence, structure, neighbours);
    }

    /// Returns the probability of a container's opening bracket, counted from the delimiter before
    /// it, or 1 if there is no delimiter.
    fn opening_probability(&self, tree: &Tree) -> f64 {
        let start = self.span(tree).start;
        match self.delimiter_before(start) {
            Some(delimiter) => self.range_probability(delimiter..start + 1, None),
            None => 1.0,
        }
    }

    /// Sets the confidence of a container's parts, given the confidence in the container's
    /// `presence` and the probability of its `structure`.
    fn score_parts(
        &self,
        tree: &mut Tree,
        presence: f64,
        structure: f64,
        neighbours: &Neighbours<'_>,
    ) {
        let by_field = neighbours_by_field(tree, neighbours);
        let no_neighbours = Neighbours::default();
        let inclusions = self.inclusion_probabilities(tree);

        let is_map = matches!(tree.value, Value::Map(_) | Value::Flattened(_));
        let mut key_confidence = None;
        for (index, part) in tree.parts_mut().enumerate() {
            if part.span.is_empty() {
                // An empty span means that the model left this field out.
                part.confidence = Some(presence.min(structure));
            } else {
                let neighbours = by_field.get(index).unwrap_or(&no_neighbours);
                let inclusion = inclusions.get(index).copied().unwrap_or(1.0);
                let ceiling = key_confidence.unwrap_or(presence).min(inclusion);
                self.score(part, ceiling, neighbours);
            }

            // A map's parts are keys and values in turn, and a value is no surer than its key.
            let is_key = is_map && index % 2 == 0;
            key_confidence = if is_key { part.confidence } else { None };
        }
    }

    /// Returns, for each member of an object, the probability that the model wrote it and did not
    /// leave it out. The probability is 1 for a required member, and for a null that would also be
    /// null if it were left out.
    fn inclusion_probabilities(&self, object: &Tree) -> Vec<f64> {
        let members = object.members();
        let mut written: Vec<_> = (0..members.len()).collect();
        written.retain(|index| !members[*index].1.span.is_empty());
        written.sort_by_key(|index| members[*index].1.span.start);

        let mut inclusions = vec![1.0; members.len()];
        let mut gap_start = self.span(object).start + 1;
        // An object that had closed earlier would lack all the optional members after that.
        let mut still_open = 1.0;
        for index in written {
            let member = &members[index].1;
            let span = self.span(member);
            let gap = gap_start..span.start;
            gap_start = span.end;
            // The object could not have closed before a required member, so `still_open` starts
            // again.
            if member.omission == Omission::Invalid {
                still_open = 1.0;
                continue;
            }

            let closes = |text: &[u8]| text.starts_with(b"}");
            still_open *= self.probability_of_avoiding(&gap, closes);
            let is_null = matches!(member.value, Value::Null | Value::Absent);
            if !is_null || member.omission == Omission::Default {
                let skips = |text: &[u8]| starts_later_key(text, &members[index], members);
                inclusions[index] = still_open * self.probability_of_avoiding(&gap, skips);
            }
        }
        inclusions
    }

    /// Returns the probability that the model took no alternative within `range` for which
    /// `is_avoided` returns true. `is_avoided` gets the text from the range's start to the
    /// alternative's end, without white space.
    fn probability_of_avoiding(
        &self,
        range: &Range<usize>,
        is_avoided: impl Fn(&[u8]) -> bool,
    ) -> f64 {
        let range = range.start..range.end.min(range.start + MAX_TOKEN_BYTES);
        let mut probability = 1.0;
        for (token, start) in self.tokens_in(&range) {
            let inside = range.start.max(start);
            let mut avoided = 0.0;
            let mut counted = 1.0;
            for (bytes, rival_probability) in &token.rivals {
                let Some(rest) = bytes.strip_prefix(&self.text[start..inside]) else {
                    counted -= rival_probability;
                    continue;
                };
                let text = [&self.text[range.start..inside], rest].concat();
                if is_avoided(&TokenContext::Syntax.canonical(&text)) {
                    avoided += rival_probability;
                }
            }

            if avoided > 0.0 {
                probability *= 1.0 - avoided / counted.max(avoided + token.probability);
            }
        }
        probability
    }

    /// Iterates over the tokens that overlap `range`, each with its start.
    fn tokens_in(&self, range: &Range<usize>) -> impl Iterator<Item = (&Token, usize)> {
        let starts = &self.token_starts;
        let mut indices = 0..0;
        if !range.is_empty() && range.end <= self.text.len() {
            indices.start = starts.partition_point(|start| *start <= range.start) - 1;
            indices.end = starts.partition_point(|start| *start < range.end);
        }
        indices.map(|index| (&self.tokens[index], starts[index]))
    }

    /// Returns the position of the colon, comma or bracket before the value at `start`.
    fn delimiter_before(&self, start: usize) -> Option<usize> {
        let before = self.text.get(self.answer_start..start)?.trim_ascii_end();
        matches!(before.last(), Some(b':' | b',' | b'['))
            .then(|| self.answer_start + before.len() - 1)
    }

    /// Returns the lowest probability of the keys and punctuation around a container's parts.
    fn structure_probability(&self, tree: &Tree) -> f64 {
        let span = self.span(tree);
        let mut parts: Vec<_> = tree
            .parts()
            .map(|part| self.span(part))
            .filter(|part| !part.is_empty())
            .collect();
        parts.sort_by_key(|part| part.start);
        parts.push(span.end..span.end);

        let mut min = 1.0_f64;
        let mut gap_start = span.start;
        for part in parts {
            min = min.min(self.range_probability(gap_start..part.start, None));
            // The next gap includes the part's last byte, since the token that has it may also
            // decide what follows.
            gap_start = gap_start.max(part.end.saturating_sub(1));
        }
        min
    }

    /// Returns the probability that a number stops at `end`, with no further digit or point.
    fn number_end_probability(&self, end: usize) -> f64 {
        let Ok(next_token) = self.token_starts.binary_search(&end) else {
            return 1.0;
        };
        let continues: f64 = self.tokens[next_token]
            .rivals
            .iter()
            .filter(|(bytes, _)| matches!(bytes.first(), Some(b'0'..=b'9' | b'.')))
            .map(|(_, probability)| probability)
            .sum();
        (1.0 - continues).clamp(0.0, 1.0)
    }

    /// Returns the probability of the bytes in `range`, given all the text before them. `leaf` is
    /// the value that the range ends with, if that value has no parts.
    fn range_probability(&self, range: Range<usize>, leaf: Option<&Tree>) -> f64 {
        let spellings = leaf.map(|leaf| self.source_spellings(leaf));
        let spellings = spellings.unwrap_or_default();

        let mut probability = 1.0;
        for (token, start) in self.tokens_in(&range) {
            let context = self.context_at(start, leaf);
            let copies_source = |bytes: &[u8]| {
                let mut spellings = spellings.iter();
                leaf.is_some_and(|leaf| {
                    spellings.any(|spelling| self.starts_spelling(bytes, start, leaf, spelling))
                })
            };
            probability *= self.token_probability(token, start, &range, context, copies_source);
        }
        probability
    }

    /// Returns how the sources write a date or a time. A model often sets out to copy `25/12/2018`,
    /// and the grammar turns it to `2018-12-25`. Such an alternative shows no doubt about the
    /// value.
    fn source_spellings(&self, leaf: &Tree) -> Vec<&'a str> {
        use Quoting::{Date, Instant, Local, Time};

        match (leaf.quoting, leaf.text()) {
            (Some(quoting @ (Date | Time | Local | Instant)), Some(value)) => {
                self.sources.spellings(quoting, value, MAX_SPELLINGS)
            }
            _ => Vec::new(),
        }
    }

    /// Returns true if the alternative `bytes`, in place of the token at `start`, would have turned
    /// the text of `leaf` into the start of `spelling`.
    fn starts_spelling(&self, bytes: &[u8], start: usize, leaf: &Tree, spelling: &str) -> bool {
        let content_start = self.span(leaf).start + 1;
        let inside = content_start.max(start);
        let opening = self.text.get(start..inside);
        let Some(rest) = opening.and_then(|opening| bytes.strip_prefix(opening)) else {
            return false;
        };

        let content = [&self.text[content_start..inside], rest].concat();
        let spelt = spelling.as_bytes().get(..content.len());
        !self.text[inside..].starts_with(rest)
            && spelt.is_some_and(|spelt| spelt.eq_ignore_ascii_case(&content))
    }

    /// Returns the context of the token at `start`, in a range that ends with `leaf`.
    fn context_at(&self, start: usize, leaf: Option<&Tree>) -> TokenContext {
        let Some(leaf) = leaf else {
            return TokenContext::Syntax;
        };
        if start <= self.span(leaf).start {
            TokenContext::Syntax
        } else if leaf.is_quoted && leaf.quoting == Some(Quoting::Text) {
            TokenContext::Quoted
        } else {
            TokenContext::Scalar
        }
    }

    /// Returns the probability that the token at `start` agrees with `range`, given that it does
    /// not diverge from the reply before `range`. An alternative that `copies_source` agrees too.
    fn token_probability(
        &self,
        token: &Token,
        start: usize,
        range: &Range<usize>,
        context: TokenContext,
        copies_source: impl Fn(&[u8]) -> bool,
    ) -> f64 {
        let before_range = context.canonical(&self.text[start..range.start.max(start)]);
        let ahead = context.canonical(&self.text[start..range.end.min(start + MAX_TOKEN_BYTES)]);
        let token_length = context.canonical(&token.bytes).len().min(ahead.len());

        // `agreeing` is the probability of the tokens that would write the range alike. `counted`
        // is that of all the tokens that do not diverge before it.
        let mut agreeing = token.probability;
        let mut counted = 1.0;
        for (bytes, probability) in &token.rivals {
            let mut alternative = context.canonical(bytes);
            alternative.truncate(ahead.len());
            // A model tends to tokenize a text in one way. So an alternative that is a shorter
            // prefix of the token is taken for the start of another text.
            let is_alike = alternative.len() >= token_length && ahead.starts_with(&alternative);
            if is_alike || copies_source(bytes) {
                agreeing += probability;
            } else if !alternative.starts_with(&before_range) {
                counted -= probability;
            }
        }

        if counted > agreeing {
            agreeing.max(0.0) / counted
        } else {
            1.0
        }
    }
}
