//! Warnings about environments and nodes whose names look like typos.
//!
//! A node is one step of an application that calls a model. An environment is gated if a bundle
//! must pass an evaluation before it is promoted there.

use super::node::Node;
use super::release_table;
use crate::bundle::typo::suggest_name;
use crate::store::{StoreError, Tx, params};

/// Returns a warning if the environment or the node is new, and its name is nearly a known one.
pub(super) async fn typo_warning(
    tx: &mut Tx,
    environment: &str,
    node: Option<&Node>,
) -> Result<Option<String>, StoreError> {
    let releases = release_table::all(tx).await?;
    let gated = tx
        .query("SELECT environment FROM structout_bundle_gated", params![])
        .await?;
    let gated = gated
        .iter()
        .map(|row| row.text("environment"))
        .collect::<Result<Vec<_>, _>>()?;

    let environments = releases
        .iter()
        .map(|release| &release.node.environment)
        .chain(&gated);
    if let Some(other) = suggest_name(environment, environments.map(String::as_str)) {
        let gate = if gated.iter().any(|gated| gated == other) {
            ", whose gate does not cover it"
        } else {
            ""
        };
        return Ok(Some(format!(
            "{environment} is a new environment; did you mean {other}{gate}?"
        )));
    }

    let Some(node) = node else { return Ok(None) };
    let siblings = releases
        .iter()
        .filter(|release| release.node.environment == environment)
        .map(|release| release.node.name.as_str());
    let suggestion = suggest_name(&node.name, siblings);
    Ok(
        suggestion
            .map(|other| format!("{node} is a new node; did you mean {environment}/{other}?")),
    )
}
