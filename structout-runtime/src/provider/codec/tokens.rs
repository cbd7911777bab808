//! A reply's tokens with their probabilities, as each wire format lists them.

use structout_core::json::Json;
use structout_core::number::Num;

use super::Draft;
use crate::model::Token;

/// How many rivals of each token are asked for. No provider's limit is lower.
pub(super) const RIVALS: u32 = 5;

/// A token can be a part of a character, so its bytes come before its text.
fn read(entry: &Json<'_>, logarithm: &str) -> Option<(Vec<u8>, f64)> {
    let mut bytes = Vec::new();
    for byte in entry.list("bytes") {
        let Json::Number(Num::Int(byte)) = byte else {
            return None;
        };
        bytes.push(u8::try_from(*byte).ok()?);
    }
    if bytes.is_empty() {
        bytes = entry.text("token").unwrap_or_default().into();
    }
    let logarithm = match entry.get(logarithm)? {
        Json::Number(Num::Float(float)) => *float,
        Json::Number(Num::Int(int)) => *int as f64,
        _ => return None,
    };
    Some((bytes, logarithm.exp().min(1.0)))
}

impl Draft<'_> {
    /// One that cannot be read is left out. The rest then do not spell the answer, which gets votes.
    fn token(&mut self, chosen: &Json<'_>, likeliest: &[Json<'_>], logarithm: &str) {
        let Some((bytes, probability)) =
            read(chosen, logarithm).filter(|_| self.request.probabilities)
        else {
            return;
        };
        let mut token = Token::new(bytes, probability);
        token.rivals = likeliest
            .iter()
            .filter_map(|rival| read(rival, logarithm))
            .collect();
        token.rivals.retain(|rival| rival.0 != token.bytes);
        self.kept += size_of::<Token>() + token.bytes.len();
        self.kept += token
            .rivals
            .iter()
            .map(|rival| size_of_val(rival) + rival.0.len())
            .sum::<usize>();
        self.reply.tokens.push(token);
    }

    #[cfg(feature = "openai")]
    pub(super) fn openai_tokens(&mut self, entries: &[Json<'_>]) {
        for entry in entries {
            self.token(entry, entry.list("top_logprobs"), "logprob");
        }
    }

    #[cfg(feature = "gemini")]
    pub(super) fn gemini_tokens(&mut self, result: &Json<'_>) {
        for (at, chosen) in result.list("chosenCandidates").iter().enumerate() {
            let likeliest = result
                .list("topCandidates")
                .get(at)
                .map_or(&[][..], |top| top.list("candidates"));
            self.token(chosen, likeliest, "logProbability");
        }
    }
}
