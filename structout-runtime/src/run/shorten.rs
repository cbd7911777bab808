//! Makes an input fit its limit, for a caller who would rather lose text than the answer.

use super::Input;
use crate::model::Message;

const MARK: &str = "\n[cut]";
const LONGEST_NUMBER: usize = 64;

pub(super) fn bytes(history: &[Message]) -> usize {
    history.iter().map(Message::text_bytes).sum()
}

/// Drops the oldest turns, and then cuts the newest, until it has at most `room` bytes. It says how many bytes went.
pub(super) fn shorten_history(history: &mut Vec<Message>, room: usize) -> usize {
    let whole = bytes(history);
    let newest = history.iter().rposition(Message::starts_turn).unwrap_or(0);
    let mut left = whole;
    let mut count = 0;
    for message in &history[..newest] {
        if message.starts_turn() && left <= room {
            break;
        }
        left -= message.text_bytes();
        count += 1;
    }
    history.drain(..count);
    if left > room {
        cut_turn(history, left - room);
    }
    if bytes(history) > room {
        history.clear();
    }
    whole.saturating_sub(bytes(history))
}

/// What the model said and called stays whole.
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
    let room = sizes.iter().sum::<usize>().saturating_sub(excess);
    let most = fair_share(sizes, room);
    for (text, spans) in texts {
        let kept = text.len() - cut(text, most);
        for (start, end) in spans.into_iter().flatten() {
            (*start, *end) = (kept.min(*start), kept.min(*end));
        }
    }
}

/// The most that each text may have, so that only the longest are cut.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (at, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - at);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// It ends between words where it can. A part of a number would read as another.
fn cut(text: &mut String, most: usize) -> usize {
    if text.len() <= most {
        return 0;
    }
    let end = (0..=most.saturating_sub(MARK.len()))
        .rfind(|end| text.is_char_boundary(*end))
        .unwrap_or(0);
    let word_start = text[..end]
        .trim_end_matches(|c: char| c.is_ascii_graphic())
        .len();
    let ends_word = text[end..].starts_with(char::is_whitespace);
    let end = if ends_word || word_start < end / 2 {
        end
    } else {
        word_start
    };
    let end = outside_a_number(text, end);
    let lost = text.len() - end;
    text.truncate(end);
    text.push_str(MARK);
    lost
}

/// Before the number that `end` is in, with its groups and its fraction.
fn outside_a_number(text: &str, end: usize) -> usize {
    let is_part = |c: char| c.is_numeric() || ".,'’ \u{a0}\u{202f}".contains(c);
    let goes_on = text[end..]
        .chars()
        .take(2)
        .take_while(|c| is_part(*c))
        .any(char::is_numeric);
    let start = text[..end].trim_end_matches(is_part).len();
    if goes_on && end - start <= LONGEST_NUMBER {
        start
    } else {
        end
    }
}

impl Input {
    /// Cuts the ends off the input and the documents until they have at most `room` bytes, and says how many went.
    pub(super) fn shorten(&mut self, room: usize) -> usize {
        let labels: usize = self.documents.iter().map(|(label, _)| label.len()).sum();
        let texts: Vec<_> = self
            .documents
            .iter_mut()
            .map(|(_, text)| text)
            .chain([&mut self.text])
            .collect();
        let most = fair_share(
            texts.iter().map(|text| text.len()).collect(),
            room.saturating_sub(labels),
        );
        texts.into_iter().map(|text| cut(text, most)).sum()
    }
}
