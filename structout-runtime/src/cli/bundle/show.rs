//! `structout show`: all that an operator asks of a published bundle.

use serde_json::json;
use structout_runtime::bundle::{BundleError, Node, Registry, Release};

use super::args::Name;
use super::text;
use crate::output::{Exit, show};

fn served(release: &Release) -> impl Iterator<Item = Name> {
    let pins = [&release.stable]
        .into_iter()
        .chain(release.trial.iter().map(|trial| &trial.candidate));
    pins.map(|pin| Name {
        id: pin.id.clone(),
        version: pin.version.clone(),
    })
}

pub async fn run(registry: &Registry, name: &str, json: bool) -> Exit {
    let releases = registry.releases().await?;
    let names: Vec<Name> = if name.contains('/') {
        let node: Node = name.parse()?;
        releases
            .iter()
            .filter(|release| release.node == node)
            .flat_map(served)
            .collect()
    } else {
        vec![name.parse()?]
    };
    if names.is_empty() {
        return Err(BundleError::NotFound(format!("{name} has no release")).into());
    }
    let all = registry.list().await?;
    let mut shown = Vec::new();
    let mut lines = Vec::new();
    for Name { id, version } in names {
        let bundle = registry.get(&id, &version).await?;
        let published = all.iter().find(|published| published.hash == bundle.hash());
        let has_it = |release: &&Release| {
            served(release).any(|name| name.id == id && name.version == version)
        };
        let releases: Vec<_> = releases.iter().filter(has_it).collect();
        let instructions = bundle.instructions()?;
        lines.extend(published.map(text::published));
        lines.push(format!(
            "owner: {}",
            bundle.owner().unwrap_or("none is named")
        ));
        let fallbacks = bundle
            .fallback_models()
            .iter()
            .map(|model| format!(", then {model}"));
        lines.push(format!(
            "model: {}{}",
            bundle.model().unwrap_or("the client's"),
            fallbacks.collect::<String>()
        ));
        lines.extend(releases.iter().map(|release| text::release(release)));
        lines.push(format!(
            "files: {}",
            bundle
                .files()
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        ));
        lines.push(format!(
            "instructions:\n    {}\n",
            instructions.replace('\n', "\n    ")
        ));
        shown.push(json!({
            "bundle": published,
            "owner": bundle.owner(),
            "model": bundle.model(),
            "fallback_models": bundle.fallback_models(),
            "releases": releases,
            "instructions": instructions,
            "files": bundle.files(),
        }));
    }
    show(json, &shown, lines)
}
