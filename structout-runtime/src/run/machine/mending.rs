//! Asking again after an invalid answer: for all of it, or for its wrong parts.

use super::{Machine, Phase};
use crate::Violation;
use crate::model::Mode;
use crate::phrase::Phrase;
use crate::run::parts::{Assembly, Parts};
use crate::run::prompt;

impl Machine {
    /// `None` if no re-ask is left.
    pub(super) fn mend(&mut self, violations: &[Violation]) -> Option<Phase> {
        if self.progress.reasks >= self.task.limits.reasks {
            return None;
        }
        let (settings, profile) = (&self.task.settings, self.profile());
        let is_native = self.report.mode == Some(Mode::Native);
        // Putting an answer together writes it anew, which would hide what `exact` refuses and part it from its tokens.
        let is_as_written = settings.exact || self.request.probabilities;
        // A provider's cache of the prompt starts with the schema.
        let needs_whole = self.progress.needs_whole || !settings.prompt_cache.is_off();
        let may_part = !needs_whole && !is_as_written && settings.phrases.allow_parts();
        let parts = may_part
            .then(|| Parts::choose(&self.contract, self.answer(), violations))
            .flatten();
        let parts = parts.filter(|parts| {
            !is_native || parts.contract.schema(profile.dialect).problem().is_none()
        });
        let feedback = match &parts {
            Some(parts) => {
                let is_shown =
                    self.report.mode == Some(Mode::Tool) || (is_native && profile.shows_schema);
                let outline = if is_shown {
                    String::new()
                } else {
                    format!("\n{}", parts.contract.outline())
                };
                prompt::reask(&settings.phrases, Phrase::ReaskParts, violations)
                    + &parts.listed(&self.contract)
                    + &outline
            }
            None => prompt::reask(&settings.phrases, Phrase::Reask, violations),
        };
        self.progress.parts = parts;
        self.reask(&feedback)
    }

    /// Makes the last attempt's answer whole, if parts were asked for.
    pub(super) fn put_together(&mut self) {
        let Some(parts) = self.progress.parts.take() else {
            return;
        };
        let assembly = parts.assemble(&self.contract, self.answer());
        let Some(attempt) = self.report.attempts.last_mut() else {
            return;
        };
        match assembly {
            Assembly::Done {
                answer,
                repairs,
                removed,
            } => {
                (attempt.parts, attempt.repairs) = (attempt.raw.replace(answer), repairs);
                for path in removed {
                    self.report
                        .notes
                        .push(format!("the model took back {path}, which was not valid"));
                }
            }
            Assembly::Whole => {}
            // The answer stays as it was, and so do its violations.
            Assembly::Unusable => {
                (attempt.parts, self.progress.needs_whole) =
                    (attempt.raw.replace(parts.answer), true)
            }
        }
    }
}
