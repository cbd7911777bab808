//! The rules of Anthropic's models.

use serde_json::json;

use super::{Efforts, always_reasons, version_after};
use crate::model::Effort::{self, High, Low, Max, Medium, Off};
use crate::model::{Forcing, Mode};
use crate::provider::row::{CallIds, Provider};
use crate::schema::Dialect;

fn version(name: &str) -> Option<(u8, u8)> {
    ["claude-", "claude-opus-", "claude-sonnet-", "claude-haiku-"]
        .iter()
        .find_map(|prefix| version_after(prefix, name))
}

/// The efforts of adaptive thinking, which the models have from 4.6.
pub(in crate::provider) fn efforts() -> Efforts {
    let adaptive = |word: &str| json!({ "thinking": { "type": "adaptive" }, "output_config": { "effort": word } });
    let mut efforts = super::efforts(adaptive, Some("max"));
    efforts.insert(Off, json!({ "thinking": { "type": "disabled" } }));
    efforts
}

/// What every Claude model needs of a conversation, through any provider.
pub(in crate::provider) fn conversation(row: &mut Provider) {
    row.profile.dialect = Dialect::Anthropic;
    row.profile.modes.retain(|mode| *mode != Mode::Json);
    // The newest models, and all with manual thinking, answer a forced call with an error.
    row.profile.forcing = Forcing::None;
    row.profile.temperature_with_reasoning = false;
    row.quirks.call_ids = CallIds::Plain;
}

/// Says whether the model takes a temperature, thinks by default and can stop, through any provider.
pub(super) fn limits(row: &mut Provider) {
    let name = row.name();
    match version(&name) {
        Some(version) if version <= (4, 6) => return,
        Some((4, 7 | 8)) => {}
        Some((5, 0)) if name.contains("opus") || name.contains("sonnet") => {
            row.profile.reasons_by_default = true;
        }
        Some((5, 5)) if name.contains("haiku") => row.profile.reasons_by_default = true,
        // The name is an alias or another maker's model, so nothing says that it needs more than the user's token cap.
        None if !name.contains("claude") => drop(row.reasoning.remove(&Off)),
        _ => always_reasons(row),
    }
    row.profile.temperature = false;
}

/// Sets the model's limits, and its efforts in the words of Anthropic's own format.
pub(in crate::provider) fn on_messages(row: &mut Provider) {
    limits(row);

    let name = row.name();
    match version(&name) {
        Some(version) if version < (4, 6) => {
            let budget = |effort: Effort| json!({ "thinking": { "type": "enabled", "budget_tokens": effort.tokens() } });
            row.reasoning
                .extend([Low, Medium, High].map(|effort| (effort, budget(effort))));
            row.reasoning.remove(&Max);
        }
        Some((5, 5)) if name.contains("sonnet") => {
            row.reasoning
                .insert(Off, json!({ "thinking": { "type": "between_tools" } }));
        }
        _ => {}
    }
}
