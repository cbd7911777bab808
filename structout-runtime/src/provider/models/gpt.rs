//! The rules of OpenAI's models.

use super::{always_reasons, low_to_high, never_reasons, reasons_at, version_after};
use crate::model::Effort::{High, Max, Medium};
use crate::provider::row::{CacheMark, Provider, Route};

/// The names that are surely OpenAI's, where a provider also has other makers' models.
const NAMES: &[&str] = &["*gpt*", "o1*", "o3*", "o4*", "ft:*"];

pub(in crate::provider) const AT_AZURE: [Route; 2] = [(&["*"], efforts), (&["*"], storage)];
pub(in crate::provider) const AT_OPENAI: [Route; 4] = [
    AT_AZURE[0],
    AT_AZURE[1],
    (&["gpt-*"], unnumbered),
    (&["*"], other_makers),
];
pub(in crate::provider) const AT_GATEWAY: [Route; 2] = [(NAMES, efforts), (NAMES, storage)];

/// Returns the model's own name, without a maker before it, or a fine-tune's or a router's suffix after it.
fn base_name(row: &Provider) -> String {
    let name = row.name();
    let name = name.trim_start_matches("ft:").trim_start_matches("openai/");
    name.split(':').next().unwrap_or_default().to_owned()
}

/// Returns true for the reasoning models from before GPT-5.
fn is_o_series(name: &str) -> bool {
    ["o1", "o3", "o4", "codex-mini", "computer-use"]
        .iter()
        .any(|family| name.starts_with(family))
}

/// A deployment's name may lack the dash or the dot, as `gpt4o` and `gpt-41` do.
fn version(name: &str) -> Option<(u8, u8)> {
    match version_after("gpt-", name).or_else(|| version_after("gpt", name))? {
        (undotted @ 30.., _) => Some((undotted / 10, undotted % 10)),
        version => Some(version),
    }
}

/// Returns the word after the version, such as `pro` in `gpt-5.5-pro`.
fn variant(name: &str) -> Option<&str> {
    name.split_once("gpt-")?.1.split('-').nth(1)
}

/// Says which efforts the model takes, and whether it reasons by default.
pub(super) fn efforts(row: &mut Provider) {
    let name = base_name(row);
    let can_stop = ["gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"]
        .iter()
        .any(|model| name.contains(model));
    match (version(&name), variant(&name)) {
        _ if name.contains("gpt-oss") => {
            low_to_high(row);
            row.profile.temperature_with_reasoning = true;
        }
        _ if is_o_series(&name) => low_to_high(row),
        (Some((..5, _)), _) | (Some((5, 0)), Some("chat")) => never_reasons(row),
        (Some((5, 0)), Some("pro")) => reasons_at(row, &[High]),
        (Some(_), Some("pro")) => reasons_at(row, &[Medium, High, Max]),
        (Some(_), Some("chat")) => reasons_at(row, &[Medium]),
        (Some((5, 0)), _) | (Some((5, 1)), Some("codex")) => low_to_high(row),
        (Some((5, 1)), _) => drop(row.reasoning.remove(&Max)),
        (Some((5, 2..=4)), _) => {}
        (Some((5, 5 | 6)), _) => row.profile.reasons_by_default = true,
        _ if can_stop => row.profile.reasons_by_default = true,
        _ => always_reasons(row),
    }
}

/// Says how the model is told what the provider may keep: no log of a request, and only the prompts that are marked.
fn storage(row: &mut Provider) {
    let name = base_name(row);
    row.quirks.takes_store = !name.contains("gpt-oss");
    // An older model refuses the marks, so a name that could be one's gets none.
    if version(&name).is_some_and(|version| version >= (5, 6)) {
        row.quirks.cache_mark = Some(CacheMark::Breakpoint);
    }
}

/// Other makers' models are served in OpenAI's formats too, and nothing says that they need more than the user's token
/// cap.
fn other_makers(row: &mut Provider) {
    let name = base_name(row);
    if !name.contains("gpt") && !is_o_series(&name) {
        row.profile.reasons_by_default = false;
    }
}

/// At OpenAI itself, a GPT with a word in place of a version is a new model.
fn unnumbered(row: &mut Provider) {
    let name = base_name(row);
    if version(&name).is_none() && !name.contains("gpt-oss") {
        row.quirks.cache_mark = Some(CacheMark::Breakpoint);
    }
}
