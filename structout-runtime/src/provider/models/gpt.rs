//! The overrides for OpenAI's models.

use super::{always_reasons, never_reasons, reasons_at, reasons_low_to_high, version_after};
use crate::model::Effort::{High, Max, Medium};
use crate::provider::spec::{CacheMark, ModelOverride, Provider};

/// The patterns of names that are certainly OpenAI's, for a provider that also has other makers'
/// models.
const NAMES: &[&str] = &["*gpt*", "o1*", "o3*", "o4*", "ft:*"];

/// The overrides at Azure, where any name is taken for one of OpenAI's models.
pub(in crate::provider) const AT_AZURE: [ModelOverride; 2] =
    [(&["*"], set_efforts), (&["*"], set_storage)];
/// The overrides at OpenAI itself.
pub(in crate::provider) const AT_OPENAI: [ModelOverride; 4] = [
    AT_AZURE[0],
    AT_AZURE[1],
    (&["gpt-*"], set_cache_mark_if_unnumbered),
    (&["*"], reset_other_makers),
];
/// The overrides at a server that stands in for OpenAI's, and may have other makers' models.
pub(in crate::provider) const AT_GATEWAY: [ModelOverride; 2] =
    [(NAMES, set_efforts), (NAMES, set_storage)];

/// Returns the model's own name, without a maker before it, or a fine-tune's or a router's suffix
/// after it.
fn base_name(spec: &Provider) -> String {
    let name = spec.normalized_model();
    let name = name.trim_start_matches("ft:").trim_start_matches("openai/");
    name.split(':').next().unwrap_or_default().to_owned()
}

/// Returns true for the reasoning models from before GPT-5.
fn is_o_series(name: &str) -> bool {
    ["o1", "o3", "o4", "codex-mini", "computer-use"]
        .iter()
        .any(|family| name.starts_with(family))
}

/// Returns a GPT's major and minor version. A deployment's name may lack the dash or the dot, as
/// `gpt4o` and `gpt-41` do.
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

/// Sets which efforts the model takes, and whether it reasons by default.
pub(super) fn set_efforts(spec: &mut Provider) {
    let name = base_name(spec);
    let can_turn_reasoning_off = ["gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"]
        .iter()
        .any(|model| name.contains(model));

    match (version(&name), variant(&name)) {
        _ if name.contains("gpt-oss") => {
            reasons_low_to_high(spec);
            spec.profile.temperature_with_reasoning = true;
        }
        _ if is_o_series(&name) => reasons_low_to_high(spec),
        (Some((..5, _)), _) | (Some((5, 0)), Some("chat")) => never_reasons(spec),
        (Some((5, 0)), Some("pro")) => reasons_at(spec, &[High]),
        (Some(_), Some("pro")) => reasons_at(spec, &[Medium, High, Max]),
        (Some(_), Some("chat")) => reasons_at(spec, &[Medium]),
        (Some((5, 0)), _) | (Some((5, 1)), Some("codex")) => reasons_low_to_high(spec),
        (Some((5, 1)), _) => drop(spec.reasoning.remove(&Max)),
        (Some((5, 2..=4)), _) => {}
        (Some((5, 5 | 6)), _) => spec.profile.reasons_by_default = true,
        _ if can_turn_reasoning_off => spec.profile.reasons_by_default = true,
        _ => always_reasons(spec),
    }
}

/// Sets whether requests say `store: false`, and whether they mark the prefix of the prompt that is
/// to be cached.
fn set_storage(spec: &mut Provider) {
    let name = base_name(spec);
    spec.quirks.takes_store = !name.contains("gpt-oss");
    // Models before GPT-5.6 refuse cache marks, so a name with no version gets none here.
    if version(&name).is_some_and(|version| version >= (5, 6)) {
        spec.quirks.cache_mark = Some(CacheMark::Breakpoint);
    }
}

/// Assumes that a model which is not OpenAI's does not reason by default. Other makers' models are
/// served in OpenAI's formats too, and assuming that they reason would raise the user's token cap.
fn reset_other_makers(spec: &mut Provider) {
    let name = base_name(spec);
    if !name.contains("gpt") && !is_o_series(&name) {
        spec.profile.reasons_by_default = false;
    }
}

/// Turns on cache marks for a GPT that has a word in place of a version. At OpenAI itself, only a
/// new model has such a name.
fn set_cache_mark_if_unnumbered(spec: &mut Provider) {
    let name = base_name(spec);
    if version(&name).is_none() && !name.contains("gpt-oss") {
        spec.quirks.cache_mark = Some(CacheMark::Breakpoint);
    }
}
