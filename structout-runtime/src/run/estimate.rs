//! Estimates of the size of a run's next request and of its reply.

use structout_core::model::estimate_tokens;

use super::Driver;
use super::admission::Forecast;
use crate::model::{Message, Usage};

impl Driver {
    /// Returns what the next request may use, with the longest reply that it allows.
    pub(super) fn forecast(&self) -> Forecast {
        let mut usage = self.likely_usage();
        if let Some(cap) = self.machine.profile().token_cap(self.machine.request()) {
            usage.output_tokens = cap.into();
        }
        Forecast {
            usage,
            cost: self.machine.rates().and_then(|rates| rates.cost(&usage)),
        }
    }

    /// Returns what the next request will probably use.
    ///
    /// The reply is taken to be as long as the earlier answers in the prompt are on average. With
    /// none, it is taken to be as long as the type's outline.
    pub(crate) fn likely_usage(&self) -> Usage {
        let request = self.machine.request();
        let answers = request
            .messages
            .iter()
            .filter(|message| matches!(message, Message::Assistant(_)));
        let sizes: Vec<_> = answers.map(Message::text_bytes).collect();
        let mean = sizes.iter().sum::<usize>().checked_div(sizes.len());

        let output =
            estimate_tokens(mean.unwrap_or_else(|| self.machine.contract().outline().len()));
        let cap = request.max_tokens.map_or(u64::MAX, u64::from);
        Usage::new(request.estimate_tokens(), output.min(cap))
    }
}
