//! The text around a reply's candidates. It tells a complete document from a piece of a broken one,
//! and JSON from brackets in a sentence.
//!
//! A candidate is a span of the reply that begins like JSON. A gap is the text before, between or
//! after the candidates.

use serde::de::IgnoredAny;

use super::remarks::{
    DISCLAIMERS, EXAMPLES, OMISSIONS, has_phrase, is_condition, is_failure_label, reports_failure,
    retracts,
};
use crate::reader::{JsonReader, RepairKind, to_half_width};
use crate::tree::{Tree, Value};

const QUOTES: [char; 7] = ['"', '\'', '“', '”', '‘', '’', '＂'];
/// Markdown and spacing that may stand around a value.
const EMPHASIS: [char; 5] = ['`', '*', ' ', '\t', '\r'];
const COLONS: [char; 2] = [':', '：'];
const SENTENCE_ENDS: [char; 6] = ['.', '!', '?', '。', '！', '？'];

/// The text outside of a reply's candidates. Its methods name a candidate by its index.
pub(super) struct Surroundings<'r> {
    reader: &'r JsonReader,
    text: &'r str,
    /// The text before each candidate, and that after the last, with a line break for each block of
    /// reasoning.
    gaps: Vec<String>,
}

/// Returns true if `tree` holds an object with a member. Such a value is surely JSON, where `[1]`
/// or `{}` may be punctuation.
pub(super) fn has_key(tree: &Tree) -> bool {
    tree.any(|part| !part.members().is_empty())
}

/// Returns true if `text` continues as an object would: with a comma and then a string or a member,
/// or with a key.
fn continues_json(text: &str) -> bool {
    let after_comma = text
        .trim_start()
        .strip_prefix([',', '，'])
        .map(str::trim_start);
    let is_key = || {
        let (_, rest) = text.trim_start().strip_prefix(QUOTES)?.split_once(QUOTES)?;
        rest.trim_start().strip_prefix([':', '：'])
    };
    let is_bare_member = |rest: &str| {
        let value = rest
            .trim_start_matches(|c: char| c.is_alphanumeric() || c == '_')
            .strip_prefix(':');
        value.map(str::trim_start).is_some_and(|value| {
            value.starts_with(|c: char| QUOTES.contains(&c) || c.is_ascii_digit())
                || ["true", "false", "null"]
                    .iter()
                    .any(|word| value.starts_with(word))
        })
    };

    after_comma.is_some_and(|rest| rest.starts_with(QUOTES) || is_bare_member(rest))
        || is_key().is_some()
}

fn ends_sentence(c: char) -> bool {
    c == '\n' || SENTENCE_ENDS.contains(&c)
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

/// Returns true if the last line of `text` is a quoted key and its colon.
fn ends_in_key(text: &str) -> bool {
    let line = last_line(text.trim_end()).trim_start();
    line.starts_with(QUOTES)
        && line
            .strip_suffix([':', '：'])
            .is_some_and(|key| key.trim_end().ends_with(QUOTES))
}

/// Returns true if `after`, the text behind a value, goes on with a line break or a comma, or is
/// empty. Spacing and emphasis are skipped.
fn ends_statement(after: &str) -> bool {
    after
        .trim_start_matches(EMPHASIS)
        .chars()
        .next()
        .is_none_or(|next| matches!(next, '\n' | ','))
}

/// Returns true if `text` has a word other than a tag or the language of a code fence.
fn has_words(text: &str) -> bool {
    text.split_whitespace().any(|word| {
        word.contains(char::is_alphabetic) && !word.contains(['<', '>']) && !word.contains("```")
    })
}

/// Returns true if `before`, the text in front of a value, ends in the middle of a sentence.
fn leaves_sentence_open(before: &str) -> bool {
    let line = last_line(before);
    let last_word = line.split_whitespace().next_back().unwrap_or_default();
    if last_word.contains("```") {
        return false;
    }

    let line = line.trim_end_matches(|c| EMPHASIS.contains(&c) || QUOTES.contains(&c));
    // A second full stop in the last word shows an abbreviation, such as "e.g.".
    let is_finished = line.ends_with(SENTENCE_ENDS) && last_word.matches('.').count() < 2;
    let ends_markup = line.ends_with(['>', ']']);
    line.contains(char::is_alphabetic) && !(is_finished || ends_markup || line.ends_with(COLONS))
}

/// Returns true if `after`, the text behind a value, goes on with the value's sentence or makes a
/// question of it.
fn continues_sentence(after: &str) -> bool {
    let rest = after.trim_start_matches(|c| EMPHASIS.contains(&c) || QUOTES.contains(&c));
    match rest.strip_prefix([',', ';', '，', '；', '、']) {
        Some(clause) => has_words(clause.lines().next().unwrap_or_default()),
        None => rest.starts_with(|c: char| {
            matches!(c, '?' | '？') || (c.is_alphabetic() && !c.is_uppercase())
        }),
    }
}

/// Returns how many brackets are open after `gap`, given that `open` were before it. Returns `None`
/// if one closes that was never opened.
fn open_brackets_after(gap: &str, open: usize) -> Option<usize> {
    gap.char_indices()
        .try_fold(open, |open, (offset, c)| match to_half_width(c) {
            // The mouth of a smiley is no bracket.
            _ if gap[..offset].ends_with(":-") => Some(open),
            '{' | '[' => Some(open + 1),
            '}' | ']' => open.checked_sub(1),
            _ => Some(open),
        })
}

impl<'r> Surroundings<'r> {
    /// Collects the gaps of `text`, which `reader` has read from the byte `start` on.
    pub(super) fn of(reader: &'r JsonReader, text: &'r str, start: usize) -> Self {
        let mut gaps = Vec::new();
        let mut offset = start;
        let mut reasoning = reader.reasoning.iter().peekable();
        let spans = reader
            .candidates
            .iter()
            .map(|candidate| candidate.tree.span.start..candidate.end);

        for span in spans.chain(std::iter::once(text.len()..text.len())) {
            let mut gap = String::new();
            while let Some(block) = reasoning.next_if(|block| block.start < span.start) {
                gap.extend([text.get(offset..block.start).unwrap_or_default(), "\n"]);
                offset = block.end;
            }
            gaps.push(gap + text.get(offset..span.start).unwrap_or_default());
            offset = span.end;
        }
        Self { reader, text, gaps }
    }

    /// Returns the gap before a candidate. With no candidates, gap 0 is all the text.
    pub(super) fn before(&self, index: usize) -> &str {
        &self.gaps[index]
    }

    fn after(&self, index: usize) -> &str {
        &self.gaps[index + 1]
    }

    /// Returns true if the reply has at most one candidate, and only white space around it.
    pub(super) fn is_empty(&self) -> bool {
        self.reader.reasoning.is_empty()
            && self.gaps.len() <= 2
            && self
                .gaps
                .iter()
                .all(|gap| gap.trim_matches([' ', '\t', '\n', '\r']).is_empty())
    }

    /// Returns true if the reply has other brackets than those of one candidate.
    pub(super) fn has_more_brackets(&self) -> bool {
        self.gaps.len() > 2 || self.gaps.iter().any(|gap| gap.contains(['{', '[']))
    }

    /// Returns the gaps that have a candidate on both sides.
    fn inner_gaps(&self) -> &[String] {
        self.gaps.get(1..self.gaps.len() - 1).unwrap_or_default()
    }

    /// Returns true if nothing but white space and commas separates the candidates.
    pub(super) fn is_series(&self) -> bool {
        self.inner_gaps()
            .iter()
            .all(|gap| matches!(gap.trim(), "" | ","))
    }

    /// Returns true if a comma follows the last candidate, so that more may have been meant to
    /// come.
    pub(super) fn ends_in_comma(&self) -> bool {
        self.gaps
            .last()
            .is_some_and(|gap| gap.trim_start().starts_with(','))
    }

    /// Returns true if only a comma separates some two candidates.
    pub(super) fn has_comma_between(&self) -> bool {
        self.inner_gaps()
            .iter()
            .any(|gap| matches!(gap.trim(), "," | "，"))
    }

    /// Returns true if some JSON punctuation stands outside of every candidate. The candidates are
    /// then pieces of one broken document.
    pub(super) fn has_stray_json(&self) -> bool {
        let mut open = 0;
        for (index, candidate) in self.reader.candidates.iter().enumerate() {
            let before = self.before(index);
            let after = self.after(index);
            let Some(now_open) = open_brackets_after(before, open) else {
                return true;
            };
            open = now_open;

            // A quote right after the candidate, with none before it, suggests that the closing
            // bracket was inside a string.
            let ended_in_string = after.starts_with('"') && !before.ends_with('"');
            let is_member = ends_in_key(before) || continues_json(after);
            if is_member || (has_key(&candidate.tree) && (open > 0 || ended_in_string)) {
                return true;
            }
        }

        let left_open = self
            .gaps
            .last()
            .and_then(|gap| open_brackets_after(gap, open));
        let is_balanced = left_open == Some(0);
        !(is_balanced || self.has_only_surplus_braces())
    }

    /// Returns true if the reply is one object with only surplus closing braces after it. Such an
    /// object has lost nothing.
    fn has_only_surplus_braces(&self) -> bool {
        let ([before, after], [only]) = (&self.gaps[..], &self.reader.candidates[..]) else {
            return false;
        };
        matches!(before.trim(), "" | "```" | "```json")
            && !only.tree.members().is_empty()
            && after
                .chars()
                .all(|c| c.is_whitespace() || matches!(c, '}' | '`'))
    }

    /// Returns true if there are words around the candidates.
    pub(super) fn has_words(&self) -> bool {
        self.gaps.iter().any(|gap| has_words(gap))
    }

    /// Returns true if the candidate is in a code fence.
    pub(super) fn is_fenced(&self, index: usize) -> bool {
        last_line(self.before(index).trim_end()).contains("```")
            && self.after(index).trim_start().starts_with("```")
    }

    /// Returns true if no word follows the candidate, before the next one or the reply's end.
    pub(super) fn has_no_words_after(&self, index: usize) -> bool {
        !has_words(self.after(index))
    }

    /// Returns true if the candidate is a part of a running sentence, which may deny it, ask about
    /// it or give it as an example.
    pub(super) fn is_in_sentence(&self, index: usize) -> bool {
        !self.is_fenced(index)
            && (leaves_sentence_open(self.before(index)) || continues_sentence(self.after(index)))
    }

    /// Returns true if the reply disclaims the answer, gives the candidate as an example or under a
    /// condition, or takes it back.
    pub(super) fn is_disowned(&self, index: usize) -> bool {
        let before = self.before(index);
        let after = self.after(index);
        let before_fence = before.rsplit_once("```").map_or(before, |(text, _)| text);
        let lead_in = last_line(before_fence.trim_end());
        // A retraction counts only after the last candidate. An earlier candidate is compared with
        // the later ones instead, which gives the model a more precise violation.
        let is_last = index + 1 == self.reader.candidates.len();

        has_phrase(before, DISCLAIMERS)
            || has_phrase(after, DISCLAIMERS)
            || has_phrase(lead_in, EXAMPLES)
            || lead_in
                .rsplit(SENTENCE_ENDS)
                .next()
                .is_some_and(is_condition)
            || (is_last && after.split(ends_sentence).any(retracts))
    }

    /// Returns true if the words around the candidate, or its comments, say that it lacks items.
    pub(super) fn is_abridged(&self, index: usize) -> bool {
        let candidate = &self.reader.candidates[index];
        let has_comment =
            (candidate.repairs.iter()).any(|repair| repair.kind == RepairKind::Comment);
        let written = self
            .text
            .get(candidate.tree.span.clone())
            .unwrap_or_default();

        has_phrase(self.before(index), OMISSIONS)
            || has_phrase(self.after(index), OMISSIONS)
            || (has_comment && has_phrase(written, OMISSIONS))
    }

    /// Returns true if the candidate may be the details of a failure, as in `Error: []`, or stand
    /// in for an answer that could not be given.
    pub(super) fn may_describe_failure(&self, index: usize) -> bool {
        let written = &self.reader.candidates[index].tree;
        let is_empty =
            !written.any(|part| !matches!(part.value, Value::List(_) | Value::Object(_)));
        if is_empty && self.has_failure_report(index) {
            return true;
        }

        let Some(lead_in) = self.text_before_colon(index) else {
            return false;
        };
        let (earlier, sentence) = lead_in.rsplit_once(ends_sentence).unwrap_or(("", lead_in));

        if self.is_fenced(index) || (has_key(written) && !is_empty) {
            return !is_empty && is_failure_label(sentence);
        }

        // Empty brackets are also what a model writes when it has no answer, and an earlier
        // sentence may have said so in any words.
        reports_failure(sentence) || (is_empty && has_words(earlier) && !self.starts_line(index))
    }

    /// Returns true if a sentence in the gap before or after the candidate reports a failure.
    fn has_failure_report(&self, index: usize) -> bool {
        let gaps = [self.before(index), self.after(index)];
        let mut sentences = gaps.iter().flat_map(|gap| gap.split(ends_sentence));
        // "I could not find any" is a result, which empty brackets are right for.
        sentences.any(|text| reports_failure(text) && !text.contains("find any"))
    }

    /// If a colon introduces the candidate or its code fence, returns the gap up to that colon.
    fn text_before_colon(&self, index: usize) -> Option<&str> {
        let before = match self.before(index).rsplit_once("```") {
            Some((before_fence, _)) if self.is_fenced(index) => before_fence,
            _ => self.before(index),
        };
        before
            .trim_end()
            .trim_end_matches(EMPHASIS)
            .strip_suffix(COLONS)
    }

    /// Returns true if the candidate starts a line, and only a comma or the line's end follows it.
    pub(super) fn stands_alone(&self, index: usize) -> bool {
        self.starts_line(index) && ends_statement(self.after(index))
    }

    /// Returns true if only spacing and Markdown emphasis precede the candidate on its line.
    fn starts_line(&self, index: usize) -> bool {
        let before = self.before(index);
        last_line(before).trim_end_matches(EMPHASIS).is_empty()
            && (index == 0 || before.contains('\n'))
    }

    /// Returns the strings, numbers, booleans and nulls that stand on lines of their own in the
    /// gaps.
    pub(super) fn lone_scalars(&self) -> impl Iterator<Item = Tree> {
        // The first line of a gap after a candidate is the rest of that candidate's line.
        let lines = self
            .gaps
            .iter()
            .enumerate()
            .flat_map(|(index, gap)| gap.split('\n').skip(usize::from(index > 0)));
        lines.filter_map(|line| {
            let mut values = serde_json::Deserializer::from_str(line).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            let (scalar, after) = line.split_at_checked(values.byte_offset())?;
            ends_statement(after).then(|| JsonReader::parse_value(scalar))?
        })
    }

    /// Returns true if a candidate with no key in it is a statement of its own: it comes after a
    /// line break, a colon or a tag, and no sentence continues after it. One number in brackets is
    /// also how a source is cited, so among words it needs a code fence.
    pub(super) fn is_set_apart(&self, index: usize) -> bool {
        let before = self.before(index);
        let after = self.after(index);

        let starts_statement = before
            .trim_end_matches(EMPHASIS)
            .ends_with([':', '：', '>'])
            || self.starts_line(index);
        let rest = after
            .trim_start_matches(EMPHASIS)
            .trim_start_matches(['.', '。', ' ', '\r']);
        let is_statement_end = rest
            .chars()
            .next()
            .is_none_or(|next| matches!(next, '\n' | '<') || next.is_uppercase());

        let items = self.reader.candidates[index].tree.items();
        let is_one_number = matches!(items, [only] if matches!(only.value, Value::Digits(_)));
        let has_words = || {
            [before, after]
                .iter()
                .any(|gap| gap.contains(char::is_alphabetic))
        };
        self.is_fenced(index)
            || (starts_statement && is_statement_end && !(is_one_number && has_words()))
    }
}
