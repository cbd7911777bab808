//! Keeps the answer in the customer's language.
//!
//! The shop's pages are in English, which draws a small model into answering a Chinese question in
//! English.

use structout_runtime::Violation;

/// The language of a text, as far as the assistant needs to know it.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Chinese,
    Other,
}

impl Language {
    /// Detects the language of `text`. Product names are in Latin letters in either language, so
    /// this compares the number of Latin words with that of Chinese characters.
    pub fn of(text: &str) -> Self {
        let chinese_characters = text
            .chars()
            .filter(|c| ('\u{4e00}'..='\u{9fff}').contains(c))
            .count();
        let latin_words = text
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| !word.is_empty())
            .count();

        if chinese_characters > latin_words {
            Self::Chinese
        } else {
            Self::Other
        }
    }

    /// Returns the sentence that tells the model which language to answer in.
    pub fn instruction(self) -> &'static str {
        match self {
            Self::Chinese => "The customer writes Chinese. 请用中文回答。",
            Self::Other => "The customer does not write Chinese.",
        }
    }

    /// Rejects an answer that is in another language.
    pub fn check(self, answer: &str) -> Result<(), Violation> {
        if Self::of(answer) == self {
            return Ok(());
        }
        Err(Violation::new(format!(
            "must be in the customer's language. {}",
            self.instruction()
        ))
        .at("answer"))
    }
}
