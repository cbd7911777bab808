//! Reads a reply's logprobs, as each wire format lists them.

use structout_core::json::Json;
use structout_core::number::Num;

use super::Draft;
use crate::model::Token;

/// The number of alternatives that are asked for with each token. No provider's limit is lower.
pub(super) const TOP_LOGPROBS: u32 = 5;

/// Reads one token's bytes and probability. A token can be a part of a character, so its `bytes`
/// member is preferred to its text.
fn read_entry(entry: &Json<'_>, logprob_key: &str) -> Option<(Vec<u8>, f64)> {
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

    let logprob = match entry.get(logprob_key) {
        Some(Json::Number(Num::Float(float))) => *float,
        Some(Json::Number(Num::Int(int))) => *int as f64,
        _ => return None,
    };
    Some((bytes, logprob.exp().min(1.0)))
}

impl Draft<'_> {
    /// Adds a token and its alternatives to the reply, if the request asked for logprobs.
    ///
    /// A token that cannot be read is left out. The others then do not add up to the answer, so its
    /// confidence comes from votes among sampled answers, and not from logprobs.
    fn push_token(&mut self, chosen: &Json<'_>, alternatives: &[Json<'_>], logprob_key: &str) {
        if !self.request.probabilities {
            return;
        }
        let Some((bytes, probability)) = read_entry(chosen, logprob_key) else {
            return;
        };

        let mut token = Token::new(bytes, probability);
        token.rivals = alternatives
            .iter()
            .filter_map(|entry| read_entry(entry, logprob_key))
            .filter(|(bytes, _)| *bytes != token.bytes)
            .collect();

        self.kept_bytes += size_of::<Token>() + token.bytes.len();
        for alternative in &token.rivals {
            self.kept_bytes += size_of_val(alternative) + alternative.0.len();
        }
        self.reply.tokens.push(token);
    }

    #[cfg(feature = "openai")]
    pub(super) fn read_openai_logprobs(&mut self, entries: &[Json<'_>]) {
        for entry in entries {
            self.push_token(entry, entry.list("top_logprobs"), "logprob");
        }
    }

    #[cfg(feature = "gemini")]
    pub(super) fn read_gemini_logprobs(&mut self, result: &Json<'_>) {
        for (index, chosen) in result.list("chosenCandidates").iter().enumerate() {
            let alternatives = result
                .list("topCandidates")
                .get(index)
                .map_or(&[][..], |top| top.list("candidates"));
            self.push_token(chosen, alternatives, "logProbability");
        }
    }
}
