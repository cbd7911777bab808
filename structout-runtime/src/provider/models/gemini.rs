//! The rules of Google's models.

use serde_json::{Value, json};

use super::{Efforts, always_reasons, never_reasons, version_after};
use crate::model::Effort::{self, High, Low, Medium, Off};
use crate::provider::row::Provider;

fn thinking_config(config: Value) -> Value {
    json!({ "generationConfig": { "thinkingConfig": config } })
}

fn level(level: &str) -> Value {
    thinking_config(json!({ "thinkingLevel": level }))
}

/// The levels of thinking, which the models have from Gemini 3.
pub(in crate::provider) fn efforts() -> Efforts {
    [
        (Low, level("LOW")),
        (Medium, level("MEDIUM")),
        (High, level("HIGH")),
    ]
    .into()
}

/// Says whether a Gemini model uses a temperature, thinks by default and can stop, through any provider.
pub(super) fn limits(row: &mut Provider) {
    let name = row.name();
    let version = version_after("gemini-", &name);
    match version {
        Some(version) if version < (2, 5) => never_reasons(row),
        Some((2, 5)) if !name.contains("-pro") => {
            row.profile.reasons_by_default = !name.contains("-lite")
        }
        _ => always_reasons(row),
    }
    // Later models take a temperature and ignore it.
    row.profile.temperature = version.is_some_and(|version| version <= (3, 1));
}

/// Sets the model's limits, and its efforts in the words of Google's own format.
pub(in crate::provider) fn on_generate_content(row: &mut Provider) {
    let name = row.name();
    if name.starts_with("gemma") {
        row.reasoning = [(Off, level("MINIMAL")), (High, level("HIGH"))].into();
        row.profile.reasons_by_default = true;
        if version_after("gemma-", &name).is_some_and(|(major, _)| major < 4) {
            never_reasons(row);
        }
        return;
    }

    if version_after("gemini-", &name) == Some((2, 5)) {
        let budget = |effort: Effort| thinking_config(json!({ "thinkingBudget": effort.tokens() }));
        row.reasoning = [Off, Low, Medium, High]
            .map(|effort| (effort, budget(effort)))
            .into();
    }
    limits(row);
}
