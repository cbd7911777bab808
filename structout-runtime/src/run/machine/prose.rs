//! Takes a plain-text reply as the answer, if the answer's type is a string or has a place for
//! `Prose`, which is a message to the user.

use structout_core::decode::Decoder;

use super::Machine;
use crate::model::{AssistantTurn, Finish};

impl Machine {
    /// Rewrites a turn of prose as the JSON answer that holds it, and leaves any other turn alone.
    pub(super) fn wrap_prose(&mut self, turn: &mut AssistantTurn, finish: &Finish) {
        // The `exact` setting forbids every repair, of which this is one. The reply to a partial
        // re-ask (`asks_for_parts`) has to be JSON with the parts that were asked for.
        let may_be_prose = turn.calls.is_empty()
            && *finish == Finish::Stop
            && !self.task.settings.exact
            && !self.asks_for_parts()
            && turn.text.len() <= self.task.limits.reply_bytes;

        if may_be_prose
            && let Some(prose) = Decoder::new(&self.contract).prose(&turn.text)
            && let Some(text) = self.contract.prose_to_json(&prose)
        {
            *turn = AssistantTurn::new(text, Vec::new());
            self.note("the model replied in prose, which was taken as its answer");
        }
    }

    /// Returns true if the answer is nothing but `Prose`, such as a question to the user. Such an
    /// answer is accepted even if a required tool has not been called.
    pub(super) fn is_answer_only_prose(&self) -> bool {
        let contract = &self.contract;
        contract.has_prose()
            && contract.is_prose(
                &Decoder::realigned_tree(contract, self.answer()).to_reply(contract.wrapper),
            )
    }
}
