//! What the terminal report and the HTML report have in common.

use std::collections::BTreeSet;

use super::{CaseResult, Run, Setup};

/// The metrics that head the HTML page, and that the terminal report shows for each tag.
pub(super) const HEADLINE_METRICS: [&str; 6] = [
    "correct",
    "schema_pass.final",
    "accuracy",
    "stated.f1",
    "invented",
    "missed",
];

/// A confusion matrix with more classes than this is shown as a list of its counts off the
/// diagonal.
pub(super) const MAX_MATRIX_CLASSES: usize = 12;

/// Rows of a heading and a value that say what was run.
pub(super) type Metadata = Vec<(&'static str, String)>;

impl Run {
    /// Returns the rows that head a report: how the calls were set up, what they were run on, how
    /// they were scored, and the notes. A row with no value is left out.
    pub(super) fn metadata(&self) -> Metadata {
        let model = self.list_distinct(|setup| Some(setup.model.clone()));
        let mode = self.list_distinct(|setup| Some(format!("{:?}", setup.mode?)));
        let prompt = self.list_distinct(|setup| Some(setup.prompt_fingerprint.clone()));
        let version = self.list_distinct(|setup| {
            let prompt = setup.prompt_version.as_ref()?;
            Some(format!(
                "{} {} ({})",
                prompt.id, prompt.version, prompt.hash
            ))
        });
        let confidence = self.list_distinct(|setup| Some(format!("from {}", setup.confidence?)));
        let schema = format!("{} ({})", self.schema_name, self.schema_fingerprint);
        let cases = format!("{} ({})", self.results.len(), self.cases_fingerprint);

        let mut rows = vec![
            ("model", model),
            ("mode", mode),
            ("prompt", prompt),
            ("version", version),
            ("confidence", confidence),
            ("schema", schema),
            ("cases", cases),
            ("scoring", self.scoring.join("; ")),
        ];
        rows.extend(self.notes.iter().map(|note| ("note", note.clone())));
        rows.retain(|(_, value)| !value.is_empty());
        rows
    }

    /// Lists the values that one setting has over the cases, or counts them if there are many.
    fn list_distinct(&self, setting: fn(&Setup) -> Option<String>) -> String {
        const MAX_LISTED_VALUES: usize = 3;

        let setups = self.results.iter().map(|result| &result.setup);
        let values: BTreeSet<String> = setups.filter_map(setting).collect();
        if values.len() > MAX_LISTED_VALUES {
            format!("{} different ones", values.len())
        } else {
            Vec::from_iter(values).join(", ")
        }
    }
}

impl CaseResult {
    /// Returns a message for each reason why the case failed, other than its wrong fields.
    pub(super) fn failure_causes(&self) -> Vec<String> {
        let mut causes = Vec::new();
        if !self.answered
            && let Some(message) = &self.message
        {
            causes.push(message.clone());
        }
        if self.case.refusal && !self.refused() {
            causes.push("a refusal was expected".to_owned());
        }
        if let Some(tools) = &self.case.tools
            && self.chose_right_tools() == Some(false)
        {
            let called: Vec<_> = self.tool_calls.iter().map(|(name, _)| name).collect();
            causes.push(format!(
                "the tools should be {:?}, but were {called:?}",
                Vec::from_iter(tools)
            ));
        }
        causes.extend(self.wrong_arguments.iter().flatten().cloned());
        causes
    }
}
