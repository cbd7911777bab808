//! `structout show`: a published bundle's owner, models, releases and instructions.

use serde_json::json;
use structout_runtime::bundle::{Bundle, BundleError, Node, Published, Registry, Release};

use super::args::BundleName;
use super::text;
use crate::output::{Exit, show};

/// Returns the names of a release's stable bundle and of any candidate that is being tried.
fn served_bundles(release: &Release) -> impl Iterator<Item = BundleName> {
    let bundles = [&release.stable]
        .into_iter()
        .chain(release.trial.iter().map(|trial| &trial.candidate));
    bundles.map(|bundle| BundleName {
        id: bundle.id.clone(),
        version: bundle.version.clone(),
    })
}

/// Shows the bundle `ID@VERSION`, or every bundle that `ENVIRONMENT/NODE` serves.
pub(super) async fn run(registry: &Registry, name: &str, json: bool) -> Exit {
    let releases = registry.releases().await?;
    let names: Vec<BundleName> = if name.contains('/') {
        let node: Node = name.parse()?;
        releases
            .iter()
            .filter(|release| release.node == node)
            .flat_map(served_bundles)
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
    for BundleName { id, version } in names {
        let bundle = registry.get(&id, &version).await?;
        let published = all.iter().find(|published| published.hash == bundle.hash());
        let serves_it = |release: &&Release| {
            served_bundles(release).any(|name| name.id == id && name.version == version)
        };
        let releases: Vec<_> = releases.iter().filter(serves_it).collect();
        let instructions = bundle.instructions()?;

        lines.extend(describe(&bundle, published, &releases, &instructions));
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

/// Describes one bundle in lines for a person.
fn describe(
    bundle: &Bundle,
    published: Option<&Published>,
    releases: &[&Release],
    instructions: &str,
) -> Vec<String> {
    let owner = bundle.owner().unwrap_or("none is named");
    let mut models = bundle.model().unwrap_or("the client's").to_owned();
    for fallback in bundle.fallback_models() {
        models += &format!(", then {fallback}");
    }
    let files: Vec<_> = bundle.files().keys().map(String::as_str).collect();
    let indented = instructions.replace('\n', "\n    ");

    let mut lines = Vec::from_iter(published.map(text::published));
    lines.push(format!("owner: {owner}"));
    lines.push(format!("model: {models}"));
    lines.extend(releases.iter().map(|release| text::release(release)));
    lines.push(format!("files: {}", files.join(", ")));
    lines.push(format!("instructions:\n    {indented}\n"));
    lines
}
