//! Ties an evaluation's verdict to one content hash.

use super::hold::hold;
use super::published::find;
use super::{Node, Published, Registry};
use crate::PromptVersion;
use crate::bundle::manifest::plain_name;
use crate::bundle::{Bundle, BundleError};
use crate::eval::{Gate, Run, Verdict};
use crate::store::{Tx, params};

impl Registry {
    /// Sets whether a bundle needs a passed gate to be promoted in an environment.
    ///
    /// # Errors
    /// If the name is malformed or the database fails.
    pub async fn require_gate(&self, environment: &str, required: bool) -> Result<(), BundleError> {
        plain_name("environment", environment).map_err(BundleError::Invalid)?;
        let (sql, state) = if required {
            ("INSERT INTO structout_bundle_gated (environment) VALUES ($1) ON CONFLICT DO NOTHING", "on")
        } else {
            ("DELETE FROM structout_bundle_gated WHERE environment = $1", "off")
        };
        let mut tx = self.begin().await?;
        tx.execute(sql, params![environment]).await?;
        self.commit(tx, "require-gate", None, &format!("{environment}, {state}")).await
    }

    /// Applies `gate` to `run`, and records the verdict for the bundle that the run used, in place of any earlier
    /// one. The bundle of a `baseline` is held as `baseline:ID`, until a later gate names another.
    ///
    /// # Errors
    /// `Refused` unless the run used exactly the published content, and the model and the evaluation set's inputs
    /// where the bundle names them. A gate that fails is not an error.
    pub async fn record_gate(
        &self,
        run: &Run,
        gate: &Gate,
        baseline: Option<&Run>,
    ) -> Result<Verdict, BundleError> {
        let pin = pin_of(run)?;
        let baseline = baseline.map(pin_of).transpose()?;
        if let Some(why) = mismatch(run, pin, &self.get(&pin.id, &pin.version).await?) {
            return Err(BundleError::Refused(format!(
                "the run is no evidence for {}@{}: {why}",
                pin.id, pin.version
            )));
        }
        let verdict = gate.check(run);

        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, &pin.id, &pin.version).await?;
        let sql = "UPDATE structout_bundles SET gate_passed = $1 WHERE hash = $2";
        tx.execute(sql, params![i64::from(verdict.passed()), &bundle.hash]).await?;
        let thresholds: Vec<&str> = verdict.checks.iter().map(|check| check.threshold.as_str()).collect();
        let outcome = if verdict.passed() { "passed" } else { "failed" };
        let mut detail = format!("{outcome} {thresholds:?} on the cases {}", run.cases_fingerprint);
        if let Some(baseline) = baseline {
            let name = format!("{}@{}", baseline.id, baseline.version);
            if !hold(&mut tx, &format!("baseline:{}", bundle.id), &baseline.hash).await? {
                return Err(BundleError::NotFound(format!("the baseline's {name} is not in the registry")));
            }
            detail.push_str(&format!(", with {name} as baseline"));
        }
        self.commit(tx, "gate", Some(&bundle), &detail).await?;
        Ok(verdict)
    }
}

fn pin_of(run: &Run) -> Result<&PromptVersion, BundleError> {
    run.prompt_version().ok_or_else(|| {
        BundleError::Refused(format!("the run {:?} did not use one bundle throughout", run.name))
    })
}

fn mismatch(run: &Run, pin: &PromptVersion, bundle: &Bundle) -> Option<&'static str> {
    let model = bundle.contents.manifest.model.id.as_ref();
    let mut inputs: Vec<String> =
        run.results.iter().map(|result| result.case.input.trim().to_owned()).collect();
    inputs.sort();
    if pin.hash != bundle.hash() {
        Some("it used other content than what is published")
    } else if model.is_some_and(|model| run.results.iter().any(|result| result.setup.model != *model)) {
        Some("it used another model than the bundle's")
    } else if bundle.evaluation_inputs().is_some_and(|bound| bound != Ok(inputs)) {
        Some("its cases are not the bundle's evaluation set")
    } else {
        None
    }
}

pub(super) async fn admit(tx: &mut Tx, node: &Node, bundle: &Published) -> Result<(), BundleError> {
    let sql = "SELECT environment FROM structout_bundle_gated WHERE environment = $1";
    let is_gated = !tx.query(sql, params![&node.environment]).await?.is_empty();
    let lack = match bundle.gate_passed {
        Some(false) if is_gated => "failed its latest",
        None if is_gated => "has none recorded",
        _ => return Ok(()),
    };
    Err(BundleError::Refused(format!(
        "{} requires a passed gate, and {} {lack}",
        node.environment,
        bundle.name()
    )))
}
