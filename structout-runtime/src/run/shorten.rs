//! Makes an input fit its limit, for a caller who would rather lose text than the answer.

use super::Input;
use crate::model::Message;

const MARK: &str = "\n[cut]";

/// Drops the oldest turns until the rest has at most `room` bytes, and says how many bytes went.
pub(super) fn drop_turns(history: &mut Vec<Message>, room: usize) -> usize {
    let whole: usize = history.iter().map(Message::text_bytes).sum();
    let mut dropped = 0;
    let mut count = 0;
    for message in history.iter() {
        if message.starts_turn() && whole - dropped <= room {
            break;
        }
        dropped += message.text_bytes();
        count += 1;
    }
    history.drain(..count);
    dropped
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

/// It ends between words where it can, since a part of a number would read as another.
fn cut(text: &mut String, most: usize) -> usize {
    if text.len() <= most {
        return 0;
    }
    let end = (0..=most.saturating_sub(MARK.len())).rfind(|end| text.is_char_boundary(*end)).unwrap_or(0);
    let word_start = text[..end].trim_end_matches(|c: char| c.is_ascii_graphic()).len();
    let ends_word = text[end..].starts_with(char::is_whitespace);
    let end = if ends_word || word_start < end / 2 { end } else { word_start };
    let lost = text.len() - end;
    text.truncate(end);
    text.push_str(MARK);
    lost
}

impl Input {
    /// Cuts the ends off the input and the documents until they have at most `room` bytes, and says how many went.
    pub(super) fn shorten(&mut self, room: usize) -> usize {
        let labels: usize = self.documents.iter().map(|(label, _)| label.len()).sum();
        let texts: Vec<_> = self.documents.iter_mut().map(|(_, text)| text).chain([&mut self.text]).collect();
        let most = fair_share(texts.iter().map(|text| text.len()).collect(), room.saturating_sub(labels));
        texts.into_iter().map(|text| cut(text, most)).sum()
    }
}
