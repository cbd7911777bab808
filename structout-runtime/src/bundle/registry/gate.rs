//! Evaluation gates: what an environment demands, and the verdict for one content hash.
//!
//! A gate is a set of thresholds that an evaluation run must meet. A canary is a candidate bundle
//! that answers some of the real runs.

use super::Registry;
use super::hold::set_hold;
use super::node::Node;
use super::published::{Published, find};
use super::typos::typo_warning;
use crate::PromptVersion;
use crate::bundle::checks::canonical_input;
use crate::bundle::contents::Bundle;
use crate::bundle::error::BundleError;
use crate::bundle::manifest::validate_name;
use crate::eval::{Gate, Run, Verdict};
use crate::store::{Row, StoreError, Tx, params};

/// What an environment asks of a bundle beyond a passed gate.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Demands {
    /// True if a canary needs a passed gate too, and not only a promotion.
    canaries: bool,
    /// The thresholds that the passed gate must have had.
    thresholds: Gate,
}

impl Demands {
    /// Demands only that a bundle has passed a gate before it is promoted.
    pub fn new() -> Self {
        Self::default()
    }

    /// Demands a passed gate of canaries too. A shadow answers nobody, and never needs one.
    pub fn of_canaries(self) -> Self {
        Self {
            canaries: true,
            ..self
        }
    }

    /// Demands that the passed gate had these thresholds, or stricter ones. Only the limits are
    /// compared, and not whether either gate is [`confident`](Gate::confident).
    pub fn thresholds(self, thresholds: Gate) -> Self {
        Self { thresholds, ..self }
    }

    /// Describes the demands for the audit log, each after a comma.
    fn log_detail(&self) -> String {
        let mut detail = String::new();
        if self.canaries {
            detail += ", also for canaries";
        }
        for threshold in self.thresholds.to_string().lines() {
            detail += &format!(", {threshold}");
        }
        detail
    }
}

impl Registry {
    /// Makes an environment require a gate with these demands, or with `None` lifts the
    /// requirement. Earlier demands stay, except that new thresholds replace the earlier ones.
    /// Returns a warning if the environment is new and its name looks like a typo of another's.
    ///
    /// # Errors
    /// Fails if the name is malformed or the database fails.
    pub async fn demand(
        &self,
        environment: &str,
        demands: Option<&Demands>,
    ) -> Result<Option<String>, BundleError> {
        validate_name("environment", environment).map_err(BundleError::Invalid)?;

        let mut tx = self.begin().await?;
        let warning = typo_warning(&mut tx, environment, None).await?;
        let detail = match demands {
            Some(demands) => {
                add_demands(&mut tx, environment, demands).await?;
                format!("{environment}, on{}", demands.log_detail())
            }
            None => {
                remove_demands(&mut tx, environment).await?;
                format!("{environment}, off")
            }
        };

        self.log_and_commit(tx, "require-gate", None, &detail)
            .await?;
        Ok(warning)
    }

    /// Applies `gate` to `run`, and records the verdict for the bundle that the run used, in place
    /// of any earlier one. The bundle of a `baseline` run gets a [hold](Registry::hold) named
    /// `baseline:ID`, which keeps it from deletion until a later gate has another baseline.
    ///
    /// # Errors
    /// Returns `Refused` unless the run used exactly the published content, and the model and the
    /// evaluation set's inputs where the bundle names them. A gate that fails is not an error.
    pub async fn record_gate(
        &self,
        run: &Run,
        gate: &Gate,
        baseline: Option<&Run>,
    ) -> Result<Verdict, BundleError> {
        let used = bundle_used_by(run)?;
        let baseline = baseline.map(bundle_used_by).transpose()?;
        let published = self.get(&used.id, &used.version).await?;
        check_evidence(run, used, &published)?;
        let verdict = gate.check(run);

        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, &used.id, &used.version).await?;
        store_verdict(&mut tx, &bundle, gate, verdict.passed()).await?;
        if let Some(baseline) = baseline {
            hold_baseline(&mut tx, &bundle, baseline).await?;
        }

        let detail = verdict_log_detail(&verdict, run, baseline);
        self.log_and_commit(tx, "gate", Some(&bundle), &detail)
            .await?;
        Ok(verdict)
    }
}

/// Marks an environment as gated, and merges these demands into its earlier ones.
async fn add_demands(tx: &mut Tx, environment: &str, demands: &Demands) -> Result<(), StoreError> {
    const GATE: &str =
        "INSERT INTO structout_bundle_gated (environment) VALUES ($1) ON CONFLICT DO NOTHING";
    const MERGE: &str =
        "INSERT INTO structout_bundle_demands AS d (environment, canaries, thresholds)
        VALUES ($1, $2, $3)
        ON CONFLICT (environment) DO UPDATE SET canaries = d.canaries | excluded.canaries,
        thresholds = COALESCE(NULLIF(excluded.thresholds, ''), d.thresholds)";

    tx.execute(GATE, params![environment]).await?;
    let values = params![
        environment,
        i64::from(demands.canaries),
        demands.thresholds.to_string()
    ];
    tx.execute(MERGE, values).await.map(drop)
}

/// Lifts an environment's gate requirement, with all its demands.
async fn remove_demands(tx: &mut Tx, environment: &str) -> Result<(), StoreError> {
    let sql = "DELETE FROM structout_bundle_demands WHERE environment = $1";
    tx.execute(sql, params![environment]).await?;
    let sql = "DELETE FROM structout_bundle_gated WHERE environment = $1";
    tx.execute(sql, params![environment]).await.map(drop)
}

/// Stores whether a bundle passed a gate, and the gate's thresholds, in place of any earlier ones.
async fn store_verdict(
    tx: &mut Tx,
    bundle: &Published,
    gate: &Gate,
    passed: bool,
) -> Result<(), StoreError> {
    let sql = "UPDATE structout_bundles SET gate_passed = $1 WHERE hash = $2";
    tx.execute(sql, params![i64::from(passed), &bundle.hash])
        .await?;

    let sql = "INSERT INTO structout_bundle_gates (hash, thresholds) VALUES ($1, $2)
            ON CONFLICT (hash) DO UPDATE SET thresholds = excluded.thresholds";
    tx.execute(sql, params![&bundle.hash, gate.to_string()])
        .await?;
    Ok(())
}

/// Moves the hold `baseline:ID` of the gated `bundle` to `baseline`, which must be in the registry.
async fn hold_baseline(
    tx: &mut Tx,
    bundle: &Published,
    baseline: &PromptVersion,
) -> Result<(), BundleError> {
    let holder = format!("baseline:{}", bundle.id);
    if !set_hold(tx, &holder, &baseline.hash).await? {
        return Err(BundleError::NotFound(format!(
            "the baseline's {}@{} is not in the registry",
            baseline.id, baseline.version
        )));
    }
    Ok(())
}

/// Describes a verdict for the audit log.
fn verdict_log_detail(verdict: &Verdict, run: &Run, baseline: Option<&PromptVersion>) -> String {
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
        detail += &format!(", with {}@{} as baseline", baseline.id, baseline.version);
    }
    detail
}

/// Returns the one bundle that an evaluation run used.
fn bundle_used_by(run: &Run) -> Result<&PromptVersion, BundleError> {
    run.prompt_version().ok_or_else(|| {
        BundleError::Refused(format!(
            "the run {:?} did not use one bundle throughout",
            run.name
        ))
    })
}

/// Refuses a run that is no evidence for the published bundle.
fn check_evidence(run: &Run, used: &PromptVersion, published: &Bundle) -> Result<(), BundleError> {
    match mismatch(run, used, published) {
        Some(why) => Err(BundleError::Refused(format!(
            "the run is no evidence for {}@{}: {why}",
            used.id, used.version
        ))),
        None => Ok(()),
    }
}

/// Returns the reason that a run is no evidence for the published bundle, if there is one.
fn mismatch(run: &Run, used: &PromptVersion, bundle: &Bundle) -> Option<&'static str> {
    if used.hash != bundle.hash() {
        return Some("it used other content than what is published");
    }
    if let Some(model) = bundle.model()
        && run.results.iter().any(|result| result.setup.model != model)
    {
        return Some("it used another model than the bundle's");
    }

    let mut inputs: Vec<String> = run
        .results
        .iter()
        .map(|result| &result.case)
        .map(|case| canonical_input(&case.input, &case.history, &case.context))
        .collect();
    inputs.sort();
    if bundle
        .evaluation_inputs()
        .is_some_and(|bound| bound != Ok(inputs))
    {
        return Some("its cases are not the bundle's evaluation set");
    }
    None
}

/// A bundle's failure to meet an environment's gate requirement. It always blocks a promotion.
pub(super) struct UnmetGate {
    pub(super) reason: String,
    /// True if the environment demands the gate of canaries too. If not, they get a warning.
    pub(super) blocks_canaries: bool,
}

/// Checks a bundle against the gate requirement of the node's environment. Returns `None` if the
/// environment has none or the bundle meets it.
pub(super) async fn unmet_gate(
    tx: &mut Tx,
    node: &Node,
    bundle: &Published,
) -> Result<Option<UnmetGate>, StoreError> {
    let sql = "SELECT COALESCE(d.canaries, 0) AS canaries, d.thresholds,
            (SELECT thresholds FROM structout_bundle_gates WHERE hash = $2) AS passed
        FROM structout_bundle_gated g
        LEFT JOIN structout_bundle_demands d ON d.environment = g.environment
        WHERE g.environment = $1";
    let rows = tx
        .query(sql, params![&node.environment, &bundle.hash])
        .await?;
    let Some(row) = rows.first() else {
        return Ok(None);
    };

    let latest = read_gate(row, "passed")?;
    let demanded = read_gate(row, "thresholds")?;
    let shortfall = match (
        bundle.gate_passed,
        latest.first_missing_threshold(&demanded),
    ) {
        (Some(false), _) => "failed its latest".to_owned(),
        (None, _) => "has none recorded".to_owned(),
        (_, Some(threshold)) => format!("passed one without `{threshold}`"),
        _ => return Ok(None),
    };

    let reason = format!(
        "{} requires a passed gate, and {} {shortfall}",
        node.environment,
        bundle.name()
    );
    Ok(Some(UnmetGate {
        reason,
        blocks_canaries: row.int("canaries")? != 0,
    }))
}

/// Parses a column of thresholds, one a line. A null or empty column is a gate with none.
fn read_gate(row: &Row, column: &str) -> Result<Gate, StoreError> {
    match row.optional_text(column)? {
        Some(text) if !text.is_empty() => text
            .parse()
            .map_err(|error| StoreError::data(format!("{error}"))),
        _ => Ok(Gate::new()),
    }
}
