//! The words around a reply's candidates. They tell a whole document from a piece of a broken one, and JSON from
//! brackets in a sentence.

use serde::de::IgnoredAny;

use crate::decode::reader::{Reader, narrow};
use crate::tree::{Tree, Value};

const QUOTES: [char; 7] = ['"', '\'', '“', '”', '‘', '’', '＂'];
/// Markdown that may stand round a value.
const EMPHASIS: [char; 5] = ['`', '*', ' ', '\t', '\r'];

pub(super) struct Surroundings<'r> {
    reader: &'r Reader,
    /// The text before each candidate, and that after the last, with a line break for each block of reasoning.
    gaps: Vec<String>,
}

/// No sentence has a key in it, so this is meant as JSON wherever it stands.
pub(super) fn has_key(tree: &Tree) -> bool {
    tree.any(|part| !part.members().is_empty())
}

/// Whether a text goes on as an object would: with a comma and a string or a member, or with a key.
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

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

fn ends_in_key(text: &str) -> bool {
    let line = last_line(text.trim_end()).trim_start();
    line.starts_with(QUOTES)
        && line
            .strip_suffix([':', '：'])
            .is_some_and(|key| key.trim_end().ends_with(QUOTES))
}

/// Whether a value that starts a line and has this text after it is no part of a sentence.
fn ends_statement(after: &str) -> bool {
    after
        .trim_start_matches(EMPHASIS)
        .chars()
        .next()
        .is_none_or(|next| matches!(next, '\n' | ','))
}

/// How many brackets are open after `gap`. `None` if one closes that was never opened.
fn open_after(gap: &str, open: usize) -> Option<usize> {
    gap.char_indices()
        .try_fold(open, |open, (at, c)| match narrow(c) {
            // A smiley.
            _ if gap[..at].ends_with(":-") => Some(open),
            '{' | '[' => Some(open + 1),
            '}' | ']' => open.checked_sub(1),
            _ => Some(open),
        })
}

impl<'r> Surroundings<'r> {
    /// Reading began at the byte `start`.
    pub(super) fn of(reader: &'r Reader, text: &str, start: usize) -> Self {
        let (mut gaps, mut at) = (Vec::new(), start);
        let mut reasoning = reader.reasoning.iter().peekable();
        let spans = reader
            .candidates
            .iter()
            .map(|candidate| candidate.tree.span.start..candidate.end);
        for span in spans.chain(std::iter::once(text.len()..text.len())) {
            let mut gap = String::new();
            while let Some(block) = reasoning.next_if(|block| block.start < span.start) {
                gap.extend([text.get(at..block.start).unwrap_or_default(), "\n"]);
                at = block.end;
            }
            gaps.push(gap + text.get(at..span.start).unwrap_or_default());
            at = span.end;
        }
        Self { reader, gaps }
    }

    pub(super) fn before(&self, candidate: usize) -> &str {
        &self.gaps[candidate]
    }

    fn after(&self, candidate: usize) -> &str {
        &self.gaps[candidate + 1]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.reader.reasoning.is_empty()
            && self.gaps.len() <= 2
            && self
                .gaps
                .iter()
                .all(|gap| gap.trim_matches([' ', '\t', '\n', '\r']).is_empty())
    }

    /// Whether the reply has other brackets than those of one candidate.
    pub(super) fn has_more_brackets(&self) -> bool {
        self.gaps.len() > 2 || self.gaps.iter().any(|gap| gap.contains(['{', '[']))
    }

    /// Whether nothing but white space and commas parts the candidates.
    pub(super) fn is_series(&self) -> bool {
        self.gaps
            .iter()
            .skip(1)
            .rev()
            .skip(1)
            .all(|gap| matches!(gap.trim(), "" | ","))
    }

    pub(super) fn ends_in_comma(&self) -> bool {
        self.gaps
            .last()
            .is_some_and(|gap| gap.trim_start().starts_with(','))
    }

    pub(super) fn has_comma_between(&self) -> bool {
        self.gaps
            .iter()
            .skip(1)
            .rev()
            .skip(1)
            .any(|gap| matches!(gap.trim(), "," | "，"))
    }

    /// Whether some JSON punctuation stands outside of every candidate. They are then pieces of one broken document.
    pub(super) fn has_debris(&self) -> bool {
        let mut open = 0;
        for (at, candidate) in self.reader.candidates.iter().enumerate() {
            let (before, after) = (self.before(at), self.after(at));
            let Some(now_open) = open_after(before, open) else {
                return true;
            };
            open = now_open;
            let ended_in_string = after.starts_with('"') && !before.ends_with('"');
            let is_member = ends_in_key(before) || continues_json(after);
            if is_member || (has_key(&candidate.tree) && (open > 0 || ended_in_string)) {
                return true;
            }
        }
        !self.has_spare_braces()
            && self.gaps.last().and_then(|gap| open_after(gap, open)) != Some(0)
    }

    /// An object that starts the reply and has only braces after it has lost nothing.
    fn has_spare_braces(&self) -> bool {
        let ([before, after], [only]) = (&self.gaps[..], &self.reader.candidates[..]) else {
            return false;
        };
        matches!(before.trim(), "" | "```" | "```json")
            && !only.tree.members().is_empty()
            && after
                .chars()
                .all(|c| c.is_whitespace() || matches!(c, '}' | '`'))
    }

    pub(super) fn follows_word(&self, at: usize) -> bool {
        let before = self.before(at).trim_end_matches(EMPHASIS);
        before.ends_with(char::is_alphabetic) && !last_line(before).contains("```")
    }

    pub(super) fn stands_alone(&self, at: usize) -> bool {
        self.starts_line(at) && ends_statement(self.after(at))
    }

    fn starts_line(&self, at: usize) -> bool {
        let before = self.before(at);
        last_line(before).trim_end_matches(EMPHASIS).is_empty()
            && (at == 0 || before.contains('\n'))
    }

    /// The strings, numbers, booleans and nulls that stand alone between the candidates.
    pub(super) fn lone_scalars(&self) -> impl Iterator<Item = Tree> {
        let lines = self
            .gaps
            .iter()
            .enumerate()
            .flat_map(|(at, gap)| gap.split('\n').skip(usize::from(at > 0)));
        lines.filter_map(|line| {
            let mut values = serde_json::Deserializer::from_str(line).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            let (scalar, after) = line.split_at_checked(values.byte_offset())?;
            ends_statement(after).then(|| Reader::value(scalar))?
        })
    }

    /// Whether a candidate is a statement of its own: it comes after a line break, a colon or a tag, and no sentence
    /// goes on after it. One number in brackets is also how a source is cited, so among words it needs a code fence.
    pub(super) fn is_set_apart(&self, at: usize) -> bool {
        let (before, after) = (self.before(at), self.after(at));
        let is_fenced =
            last_line(before.trim_end()).contains("```") && after.trim_start().starts_with("```");
        let starts = before
            .trim_end_matches(EMPHASIS)
            .ends_with([':', '：', '>'])
            || self.starts_line(at);
        let rest = after
            .trim_start_matches(EMPHASIS)
            .trim_start_matches(['.', '。', ' ', '\r']);
        let ends = rest
            .chars()
            .next()
            .is_none_or(|next| matches!(next, '\n' | '<') || next.is_uppercase());
        let is_one_number = matches!(
            self.reader.candidates[at].tree.items(),
            [Tree {
                value: Value::Digits(_),
                ..
            }]
        );
        let has_words = || {
            [before, after]
                .iter()
                .any(|gap| gap.contains(char::is_alphabetic))
        };
        is_fenced || (starts && ends && !(is_one_number && has_words()))
    }
}
