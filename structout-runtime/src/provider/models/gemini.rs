//! The overrides for Google's models.

use serde_json::{Value, json};

use super::{Efforts, always_reasons, never_reasons, version_after};
use crate::model::Effort::{self, High, Low, Medium, Off};
use crate::provider::spec::Provider;

fn thinking_config(config: Value) -> Value {
    json!({ "generationConfig": { "thinkingConfig": config } })
}

/// Returns the addition to a request's body that sets this thinking level.
fn level(level: &str) -> Value {
    thinking_config(json!({ "thinkingLevel": level }))
}

/// Returns the levels of thinking, which the models have from Gemini 3.
pub(in crate::provider) fn efforts() -> Efforts {
    [
        (Low, level("LOW")),
        (Medium, level("MEDIUM")),
        (High, level("HIGH")),
    ]
    .into()
}

/// Sets whether a Gemini model uses a temperature, thinks by default and can have thinking turned
/// off. These facts hold through any provider.
pub(super) fn set_capabilities(spec: &mut Provider) {
    let name = spec.normalized_model();
    let version = version_after("gemini-", &name);
    match version {
        Some(version) if version < (2, 5) => never_reasons(spec),
        Some((2, 5)) if !name.contains("-pro") => {
            spec.profile.reasons_by_default = !name.contains("-lite")
        }
        _ => always_reasons(spec),
    }

    // Models after Gemini 3.1 take a temperature and ignore it.
    spec.profile.temperature = version.is_some_and(|version| version <= (3, 1));
}

/// Sets up a model on Google's `generateContent` API: its capabilities, and its reasoning efforts
/// in that API's terms.
pub(in crate::provider) fn on_generate_content(spec: &mut Provider) {
    let name = spec.normalized_model();
    if name.starts_with("gemma") {
        spec.reasoning = [(Off, level("MINIMAL")), (High, level("HIGH"))].into();
        spec.profile.reasons_by_default = true;
        if version_after("gemma-", &name).is_some_and(|(major, _)| major < 4) {
            never_reasons(spec);
        }
        return;
    }

    if version_after("gemini-", &name) == Some((2, 5)) {
        let budget = |effort: Effort| thinking_config(json!({ "thinkingBudget": effort.tokens() }));
        spec.reasoning = [Off, Low, Medium, High]
            .map(|effort| (effort, budget(effort)))
            .into();
    }
    set_capabilities(spec);
}
