//! The rules of OpenAI's models.

use super::{always_reasons, low_to_high, never_reasons, reasons_at, version_after};
use crate::model::Effort::{High, Max, Medium};
use crate::provider::row::{CacheMark, Provider, Route};

/// The names that are surely OpenAI's, where a provider also has other makers' models.
const NAMES: &[&str] = &["*gpt*", "o1*", "o3*", "o4*", "ft:*"];

/// Every model of OpenAI's own service is OpenAI's.
pub(in crate::provider) const AT_OPENAI: [Route; 2] = [(&["*"], efforts), (&["*"], storage)];
/// A deployment can have any name, and an old model refuses the options of the prompt cache.
pub(in crate::provider) const AT_AZURE: [Route; 2] = [(&["*"], efforts), (NAMES, storage)];
pub(in crate::provider) const AT_GATEWAY: [Route; 2] = [(NAMES, efforts), (NAMES, storage)];

/// Returns true for the reasoning models from before GPT-5.
fn is_o_series(name: &str) -> bool {
    let name = name.trim_start_matches("ft:").trim_start_matches("openai/");
    ["o1", "o3", "o4", "codex-mini", "computer-use"].iter().any(|family| name.starts_with(family))
}

fn version(name: &str) -> Option<(u8, u8)> {
    // Azure leaves the dot out of this one name.
    version_after("gpt-", &name.replace("gpt-35", "gpt-3.5"))
}

/// Says which efforts the model takes, and whether it reasons by default.
pub(super) fn efforts(row: &mut Provider) {
    let name = row.name();
    let is_chat = name.contains("-chat");
    let can_stop = ["gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"].iter().any(|model| name.contains(model));
    match version(&name) {
        _ if name.contains("gpt-oss") => {
            low_to_high(row);
            row.profile.temperature_with_reasoning = true;
        }
        _ if is_o_series(&name) => low_to_high(row),
        Some((..5, _)) => never_reasons(row),
        Some((5, 0)) if is_chat => never_reasons(row),
        Some(_) if is_chat => reasons_at(row, &[Medium]),
        Some((5, 0)) => low_to_high(row),
        Some((5, 1)) if name.contains("-codex") => low_to_high(row),
        Some((5, 1)) => drop(row.reasoning.remove(&Max)),
        Some((5, 2..=4)) => {}
        Some((5, 5 | 6)) => row.profile.reasons_by_default = true,
        _ if can_stop => row.profile.reasons_by_default = true,
        _ => always_reasons(row),
    }

    if name.ends_with("-pro") || name.contains("-pro-") {
        reasons_at(row, &[High, Max]);
    }
}

/// Says how the model is told what the provider may keep: no log of a request, and only the prompts that are marked.
fn storage(row: &mut Provider) {
    let name = row.name();
    if name.contains("gpt-oss") {
        return;
    }
    row.quirks.takes_store = true;
    if !is_o_series(&name) && version(&name).is_none_or(|version| version >= (5, 6)) {
        row.quirks.cache_mark = Some(CacheMark::Breakpoint);
    }
}
