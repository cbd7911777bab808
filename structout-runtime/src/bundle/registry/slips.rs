//! Names that look like slips.

use super::{Node, release};
use crate::bundle::near::near;
use crate::store::{StoreError, Tx, params};

/// Warns of an environment or a node that is new, and nearly one that is known.
pub(super) async fn slip(
    tx: &mut Tx,
    environment: &str,
    node: Option<&Node>,
) -> Result<Option<String>, StoreError> {
    let releases = release::all(tx).await?;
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
    if let Some(other) = near(environment, environments.map(String::as_str)) {
        let gate = if gated.iter().any(|gated| gated == other) {
            ", whose gate does not cover it"
        } else {
            ""
        };
        return Ok(Some(format!(
            "{environment} is a new environment; did you mean {other}{gate}?"
        )));
    }
    let siblings = releases
        .iter()
        .filter(|release| release.node.environment == environment);
    let other = node.and_then(|node| {
        near(
            &node.name,
            siblings.map(|release| release.node.name.as_str()),
        )
    });
    Ok(node
        .zip(other)
        .map(|(node, other)| format!("{node} is a new node; did you mean {environment}/{other}?")))
}
