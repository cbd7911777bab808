//! Makes an input fit its limit, for a caller who would rather lose text than the answer.

use super::Input;
use crate::model::Message;

/// Ends a text that has been cut.
const CUT_MARK: &str = "\n[cut]";
/// A run of digits and separators that is longer than this is not taken for one number, and may be
/// cut.
const MAX_NUMBER_BYTES: usize = 64;

/// Returns the size of the messages' texts.
pub(super) fn text_bytes(messages: &[Message]) -> usize {
    messages.iter().map(Message::text_bytes).sum()
}

/// Drops the oldest turns, and then cuts the newest, until the history has at most `capacity`
/// bytes. Returns how many bytes were removed.
pub(super) fn shorten_history(history: &mut Vec<Message>, capacity: usize) -> usize {
    let whole = text_bytes(history);
    let newest = history.iter().rposition(Message::starts_turn).unwrap_or(0);

    let mut left = whole;
    let mut count = 0;
    for message in &history[..newest] {
        if message.starts_turn() && left <= capacity {
            break;
        }
        left -= message.text_bytes();
        count += 1;
    }
    history.drain(..count);

    if left > capacity {
        cut_turn(history, left - capacity);
    }
    if text_bytes(history) > capacity {
        history.clear();
    }
    whole.saturating_sub(text_bytes(history))
}

/// Cuts `excess` bytes from a turn's inputs and tool results. What the model said and called stays
/// whole.
fn cut_turn(turn: &mut [Message], excess: usize) {
    let mut texts = Vec::new();
    for message in turn {
        match message {
            Message::User(user) => texts.push((&mut user.text, Some(&mut user.spans))),
            Message::ToolResults(results) => {
                texts.extend(results.iter_mut().map(|result| (&mut result.content, None)))
            }
            Message::Assistant(_) | _ => {}
        }
    }

    let sizes: Vec<_> = texts.iter().map(|(text, _)| text.len()).collect();
    let capacity = sizes.iter().sum::<usize>().saturating_sub(excess);
    let max = fair_share(sizes, capacity);

    for (text, spans) in texts {
        let kept = text.len() - cut(text, max);
        for (start, end) in spans.into_iter().flatten() {
            *start = kept.min(*start);
            *end = kept.min(*end);
        }
    }
}

/// Returns the size to which the longest texts have to be cut for all to fit in `capacity`. For
/// sizes of 10, 50 and 90 in a capacity of 90, that is 40.
fn fair_share(mut sizes: Vec<usize>, mut capacity: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = capacity / (sizes.len() - index);
        if *size > share {
            return share;
        }
        capacity -= size;
    }
    usize::MAX
}

/// Cuts a text to `max` bytes, and returns how many it has lost. The cut falls between words where
/// it can, and outside a number, since a part of one would read as another.
fn cut(text: &mut String, max: usize) -> usize {
    if text.len() <= max {
        return 0;
    }

    let end = (0..=max.saturating_sub(CUT_MARK.len()))
        .rfind(|end| text.is_char_boundary(*end))
        .unwrap_or(0);
    let word_start = text[..end]
        .trim_end_matches(|c: char| c.is_ascii_graphic())
        .len();
    let ends_word = text[end..].starts_with(char::is_whitespace);
    // The cut moves back to the start of its word, unless that would lose over half of what fits.
    let end = if ends_word || word_start < end / 2 {
        end
    } else {
        word_start
    };
    let end = outside_a_number(text, end);

    let lost = text.len() - end;
    text.truncate(end);
    text.push_str(CUT_MARK);
    lost
}

/// Moves `end` back to the start of the number that it is in, if any. A number includes its digit
/// groups and its fraction.
fn outside_a_number(text: &str, end: usize) -> usize {
    let is_part = |c: char| c.is_numeric() || ".,'’ \u{a0}\u{202f}".contains(c);
    // The number goes on past `end` if a digit follows, at once or after one separator.
    let goes_on = text[end..]
        .chars()
        .take(2)
        .take_while(|c| is_part(*c))
        .any(char::is_numeric);
    let start = text[..end].trim_end_matches(is_part).len();
    if goes_on && end - start <= MAX_NUMBER_BYTES {
        start
    } else {
        end
    }
}

impl Input {
    /// Cuts the ends off the input and the documents until they have at most `capacity` bytes, and
    /// returns how many were removed.
    pub(super) fn shorten(&mut self, capacity: usize) -> usize {
        let labels: usize = self.documents.iter().map(|(label, _)| label.len()).sum();
        let texts: Vec<_> = self
            .documents
            .iter_mut()
            .map(|(_, text)| text)
            .chain([&mut self.text])
            .collect();
        let max = fair_share(
            texts.iter().map(|text| text.len()).collect(),
            capacity.saturating_sub(labels),
        );
        texts.into_iter().map(|text| cut(text, max)).sum()
    }
}
