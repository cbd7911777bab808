//! The shop's pages are in English, which draws a small model into answering a Chinese question in English.

use structout_runtime::Violation;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Chinese,
    Other,
}

impl Language {
    /// Product names are in Latin letters in either, so words are weighed against Chinese characters.
    pub fn of(text: &str) -> Self {
        let characters = text
            .chars()
            .filter(|c| ('\u{4e00}'..='\u{9fff}').contains(c))
            .count();
        let words = text
            .split(|c: char| !c.is_ascii_alphabetic())
            .filter(|word| !word.is_empty())
            .count();
        if characters > words {
            Self::Chinese
        } else {
            Self::Other
        }
    }

    pub fn instruction(self) -> &'static str {
        match self {
            Self::Chinese => "The customer writes Chinese. 请用中文回答。",
            Self::Other => "The customer does not write Chinese.",
        }
    }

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
