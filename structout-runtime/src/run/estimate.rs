//! The requests that a run will send if its first answers pass, and their likely sizes.

use structout_core::model::rough_tokens;

use super::Driver;
use super::admission::Forecast;
use super::machine::Phase;
use crate::model::{Failure, Message, Usage};

impl Driver {
    /// Of a run that has sent nothing.
    pub(crate) fn likely_requests(&self) -> Result<Vec<Usage>, Failure> {
        if let Phase::Failed(failure) = self.machine.phase() {
            return Err(failure.clone());
        }
        let samples = if self.machine.needs_votes() {
            self.machine.task().settings.votes()
        } else {
            1
        };
        let output = self.likely_output();
        let requests: Vec<_> = self
            .likely_inputs()
            .into_iter()
            .map(|input| Usage::new(input, output))
            .collect();
        Ok(requests.repeat(samples as usize))
    }

    /// Returns what the current request may use, with the longest reply that it allows.
    pub(super) fn forecast(&self) -> Forecast {
        let request = self.machine.request();
        let output = self
            .machine
            .profile()
            .token_cap(request)
            .map_or_else(|| self.likely_output(), u64::from);
        let usage = Usage::new(request.rough_tokens(), output);
        Forecast {
            usage,
            cost: self.machine.tariff().and_then(|tariff| tariff.cost(&usage)),
        }
    }

    fn likely_inputs(&self) -> Vec<u64> {
        let whole = self.machine.request().rough_tokens();
        #[cfg(feature = "chunks")]
        if let Some(chunked) = &self.chunked
            && let Some(input) = self.machine.sources().all().last()
        {
            let prompt = whole.saturating_sub(rough_tokens(input.text.len()));
            return chunked
                .sizes(&input.text)
                .into_iter()
                .map(|size| prompt + rough_tokens(size))
                .collect();
        }
        vec![whole]
    }

    /// As long as the earlier answers in the prompt, or with none as the type's outline.
    fn likely_output(&self) -> u64 {
        let request = self.machine.request();
        let answers = request
            .messages
            .iter()
            .filter(|message| matches!(message, Message::Assistant(_)));
        let sizes: Vec<_> = answers.map(Message::text_bytes).collect();
        let mean = sizes.iter().sum::<usize>().checked_div(sizes.len());
        let tokens = rough_tokens(mean.unwrap_or_else(|| self.machine.contract().outline().len()));
        request
            .max_tokens
            .map_or(tokens, |most| tokens.min(most.into()))
    }
}
