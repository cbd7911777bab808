//! The overrides for Anthropic's models.

use serde_json::json;

use super::{Efforts, always_reasons, version_after};
use crate::model::Effort::{self, High, Low, Max, Medium, Off};
use crate::model::{Forcing, Mode};
use crate::provider::spec::{CallIds, Provider};
use crate::schema::Dialect;

/// Returns the major and minor version in a Claude model's name.
fn version(name: &str) -> Option<(u8, u8)> {
    ["claude-", "claude-opus-", "claude-sonnet-", "claude-haiku-"]
        .iter()
        .find_map(|prefix| version_after(prefix, name))
}

/// Returns the efforts of adaptive thinking, which Claude has from version 4.6.
pub(in crate::provider) fn efforts() -> Efforts {
    let adaptive = |word: &str| {
        json!({
            "thinking": { "type": "adaptive" },
            "output_config": { "effort": word },
        })
    };
    let mut efforts = super::efforts(adaptive, Some("max"));
    efforts.insert(Off, json!({ "thinking": { "type": "disabled" } }));
    efforts
}

/// Sets what every Claude model needs of a conversation, through any provider.
pub(in crate::provider) fn set_conversation_rules(spec: &mut Provider) {
    spec.profile.dialect = Dialect::Anthropic;
    spec.profile.modes.retain(|mode| *mode != Mode::Json);
    // The newest models, and all with manual thinking, answer a forced call with an error.
    spec.profile.forcing = Forcing::None;
    spec.profile.temperature_with_reasoning = false;
    spec.quirks.call_ids = CallIds::Plain;
}

/// Sets whether the model takes a temperature, thinks by default and can have thinking turned off.
/// These facts hold through any provider.
pub(super) fn set_capabilities(spec: &mut Provider) {
    let name = spec.normalized_model();
    match version(&name) {
        Some(version) if version <= (4, 6) => return,
        Some((4, 7 | 8)) => {}
        Some((5, 0)) if name.contains("opus") || name.contains("sonnet") => {
            spec.profile.reasons_by_default = true;
        }
        Some((5, 5)) if name.contains("haiku") => spec.profile.reasons_by_default = true,
        // The name is an alias or another maker's model. It may refuse to have thinking turned off,
        // so `Off` is not offered. It is not assumed to think by default either, since that would
        // raise the user's token cap.
        None if !name.contains("claude") => drop(spec.reasoning.remove(&Off)),
        // The other models from version 5 think by default, and refuse `"type": "disabled"`.
        _ => always_reasons(spec),
    }
    spec.profile.temperature = false;
}

/// Sets up a model on Anthropic's Messages API: its capabilities, and its reasoning efforts in that
/// API's terms.
pub(in crate::provider) fn on_messages(spec: &mut Provider) {
    set_capabilities(spec);

    let name = spec.normalized_model();
    match version(&name) {
        // These models have no adaptive thinking, and take a budget of tokens.
        Some(version) if version < (4, 6) => {
            let budget = |effort: Effort| {
                let tokens = effort.tokens();
                json!({ "thinking": { "type": "enabled", "budget_tokens": tokens } })
            };
            spec.reasoning
                .extend([Low, Medium, High].map(|effort| (effort, budget(effort))));
            spec.reasoning.remove(&Max);
        }
        // `set_capabilities` has removed this model's `Off`. On this API it has one after all,
        // under another name than "disabled".
        Some((5, 5)) if name.contains("sonnet") => {
            spec.reasoning
                .insert(Off, json!({ "thinking": { "type": "between_tools" } }));
        }
        _ => {}
    }
}
