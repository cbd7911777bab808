//! Ties an evaluation's verdict to one content hash.

use super::hold::hold;
use super::published::find;
use super::{Node, Published, Registry, slips};
use crate::PromptVersion;
use crate::bundle::checks::whole_input;
use crate::bundle::manifest::plain_name;
use crate::bundle::{Bundle, BundleError};
use crate::eval::{Gate, Run, Verdict};
use crate::store::{StoreError, Tx, params};

/// What an environment asks of a bundle beyond a passed gate.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Demands {
    canaries: bool,
    thresholds: Gate,
}

impl Demands {
    /// Only that a bundle has passed a gate before it is promoted.
    pub fn new() -> Self {
        Self::default()
    }

    /// A canary needs it too. A shadow answers nobody, and never does.
    pub fn of_canaries(self) -> Self {
        Self {
            canaries: true,
            ..self
        }
    }

    /// The gate has to have had these thresholds, or stricter ones.
    pub fn thresholds(self, thresholds: Gate) -> Self {
        Self { thresholds, ..self }
    }
}

impl Registry {
    /// Requires a gate in an environment with these demands, or with `None` no gate. Earlier demands stay, except that
    /// thresholds replace thresholds. It gives a warning if the environment is new and its name is nearly another's.
    ///
    /// # Errors
    /// If the name is malformed or the database fails.
    pub async fn demand(
        &self,
        environment: &str,
        demands: Option<&Demands>,
    ) -> Result<Option<String>, BundleError> {
        plain_name("environment", environment).map_err(BundleError::Invalid)?;
        let mut tx = self.begin().await?;
        let warning = slips::slip(&mut tx, environment, None).await?;
        let mut detail = format!(
            "{environment}, {}",
            if demands.is_some() { "on" } else { "off" }
        );
        if let Some(Demands {
            canaries,
            thresholds,
        }) = demands
        {
            let sql = "INSERT INTO structout_bundle_gated (environment) VALUES ($1) ON CONFLICT DO NOTHING";
            tx.execute(sql, params![environment]).await?;
            let sql =
                "INSERT INTO structout_bundle_demands AS d (environment, canaries, thresholds) VALUES ($1, $2, $3)
                ON CONFLICT (environment) DO UPDATE SET canaries = d.canaries | excluded.canaries,
                thresholds = COALESCE(NULLIF(excluded.thresholds, ''), d.thresholds)";
            let thresholds = thresholds.to_string();
            tx.execute(sql, params![environment, i64::from(*canaries), &thresholds])
                .await?;
            detail += if *canaries { ", also for canaries" } else { "" };
            detail.extend(thresholds.lines().map(|threshold| format!(", {threshold}")));
        } else {
            tx.execute(
                "DELETE FROM structout_bundle_demands WHERE environment = $1",
                params![environment],
            )
            .await?;
            tx.execute(
                "DELETE FROM structout_bundle_gated WHERE environment = $1",
                params![environment],
            )
            .await?;
        }
        self.commit(tx, "require-gate", None, &detail).await?;
        Ok(warning)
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
        tx.execute(sql, params![i64::from(verdict.passed()), &bundle.hash])
            .await?;
        let sql = "INSERT INTO structout_bundle_gates (hash, thresholds) VALUES ($1, $2)
            ON CONFLICT (hash) DO UPDATE SET thresholds = excluded.thresholds";
        tx.execute(sql, params![&bundle.hash, gate.to_string()])
            .await?;
        let thresholds: Vec<&str> = verdict
            .checks
            .iter()
            .map(|check| check.threshold.as_str())
            .collect();
        let outcome = if verdict.passed() { "passed" } else { "failed" };
        let mut detail = format!(
            "{outcome} {thresholds:?} on the cases {}",
            run.cases_fingerprint
        );
        if let Some(baseline) = baseline {
            let name = format!("{}@{}", baseline.id, baseline.version);
            if !hold(&mut tx, &format!("baseline:{}", bundle.id), &baseline.hash).await? {
                return Err(BundleError::NotFound(format!(
                    "the baseline's {name} is not in the registry"
                )));
            }
            detail.push_str(&format!(", with {name} as baseline"));
        }
        self.commit(tx, "gate", Some(&bundle), &detail).await?;
        Ok(verdict)
    }
}

fn pin_of(run: &Run) -> Result<&PromptVersion, BundleError> {
    run.prompt_version().ok_or_else(|| {
        BundleError::Refused(format!(
            "the run {:?} did not use one bundle throughout",
            run.name
        ))
    })
}

fn mismatch(run: &Run, pin: &PromptVersion, bundle: &Bundle) -> Option<&'static str> {
    let model = bundle.contents.manifest.model.id.as_ref();
    let mut inputs: Vec<String> = run
        .results
        .iter()
        .map(|result| &result.case)
        .map(|case| whole_input(&case.input, &case.history, &case.context))
        .collect();
    inputs.sort();
    if pin.hash != bundle.hash() {
        Some("it used other content than what is published")
    } else if model.is_some_and(|model| {
        run.results
            .iter()
            .any(|result| result.setup.model != *model)
    }) {
        Some("it used another model than the bundle's")
    } else if bundle
        .evaluation_inputs()
        .is_some_and(|bound| bound != Ok(inputs))
    {
        Some("its cases are not the bundle's evaluation set")
    } else {
        None
    }
}

/// Why the node's environment would not have the bundle promoted, and whether that holds for a canary too.
pub(super) async fn objection(
    tx: &mut Tx,
    node: &Node,
    bundle: &Published,
) -> Result<Option<(String, bool)>, StoreError> {
    let sql = "SELECT COALESCE(d.canaries, 0) AS canaries, d.thresholds,
            (SELECT thresholds FROM structout_bundle_gates WHERE hash = $2) AS passed
        FROM structout_bundle_gated g LEFT JOIN structout_bundle_demands d ON d.environment = g.environment
        WHERE g.environment = $1";
    let Some(row) = tx
        .query(sql, params![&node.environment, &bundle.hash])
        .await?
        .pop()
    else {
        return Ok(None);
    };
    let gate = |column| {
        let text = row.optional_text(column)?.filter(|text| !text.is_empty());
        text.map_or(Ok(Gate::new()), |text| {
            text.parse()
                .map_err(|error| StoreError::data(format!("{error}")))
        })
    };
    let lack = match (
        bundle.gate_passed,
        gate("passed")?.lacks(&gate("thresholds")?),
    ) {
        (Some(false), _) => "failed its latest".to_owned(),
        (None, _) => "has none recorded".to_owned(),
        (_, Some(threshold)) => format!("passed one without `{threshold}`"),
        _ => return Ok(None),
    };
    let why = format!(
        "{} requires a passed gate, and {} {lack}",
        node.environment,
        bundle.name()
    );
    Ok(Some((why, row.int("canaries")? != 0)))
}
