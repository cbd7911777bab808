//! The commands that read or change the registry.
//!
//! A node is one step of an application that calls a model, in one environment. A gate is a set of
//! thresholds that an evaluation run must meet.

use std::env;
use std::error::Error;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use structout_runtime::bundle::{Bundle, BundleError, Demands, Node, Registry, Release};
use structout_runtime::eval::{Gate, Run};

use super::args::RegistryCommand;
use super::{folder, show, text};
use crate::files::read_gate;
use crate::output::{Exit, exit_code, show, warn};

/// Opens the registry, and runs one command on it.
pub(super) async fn run(command: RegistryCommand, json: bool) -> Exit {
    let mut registry = open(&command).await?;
    match command {
        RegistryCommand::Publish { folder, .. } => publish(&registry, &folder, json).await,
        RegistryCommand::List { .. } => list(&registry, json).await,
        RegistryCommand::Show { name, .. } => show::run(&registry, &name, json).await,
        RegistryCommand::Counts { node, since, .. } => counts(&registry, &node, since, json).await,
        RegistryCommand::Canary {
            node,
            bundle,
            share,
            ..
        } => {
            let release = registry
                .canary(&node, &bundle.id, &bundle.version, share.into())
                .await?;
            show_release(json, &release)
        }
        RegistryCommand::RecordGate {
            run,
            thresholds,
            confident,
            baseline,
            ..
        } => {
            let gate = read_gate(&thresholds)?.confident(confident);
            record_gate(&registry, &gate, &run, baseline.as_deref(), json).await
        }
        RegistryCommand::RequireGate {
            environment,
            off,
            canaries,
            thresholds,
            ..
        } => {
            require_gate(
                &registry,
                &environment,
                off,
                canaries,
                thresholds.as_deref(),
                json,
            )
            .await
        }
        RegistryCommand::Promote { node, bundle, .. } => {
            let release = registry.promote(&node, &bundle.id, &bundle.version).await?;
            show_release(json, &release)
        }
        RegistryCommand::Rollback { node, to, .. } => {
            let release = match to {
                Some(bundle) => {
                    registry
                        .rollback_to(&node, &bundle.id, &bundle.version)
                        .await?
                }
                None => registry.rollback(&node).await?,
            };
            show_release(json, &release)
        }
        RegistryCommand::Withdraw { node, bundle, .. } => {
            registry
                .withdraw(&node, &bundle.id, &bundle.version)
                .await?;
            let line = format!("{node} no longer serves {}@{}", bundle.id, bundle.version);
            let withdrawn = json!({ "node": node, "id": bundle.id, "version": bundle.version });
            show(json, &withdrawn, [line])
        }
        RegistryCommand::Undo { node, .. } => undo(&registry, &node, json).await,
        RegistryCommand::Reinstate { bundle, .. } => {
            let reinstated = registry.reinstate(&bundle.id, &bundle.version).await?;
            show(json, &reinstated, [text::published(&reinstated)])
        }
        RegistryCommand::Retire {
            bundle,
            step,
            retention_days,
            ..
        } => {
            if let Some(days) = retention_days {
                registry = registry.retention(Duration::from_secs(u64::from(days) * 24 * 60 * 60));
            }
            let retired = registry
                .retire(&bundle.id, &bundle.version, step.into())
                .await?;
            show(json, &retired, [text::published(&retired)])
        }
        RegistryCommand::Unhold { holder, .. } => unhold(&registry, &holder, json).await,
        RegistryCommand::History { limit, .. } => {
            let entries = registry.history(limit).await?;
            show(json, &entries, entries.iter().map(text::log_entry))
        }
    }
}

/// Opens the registry with the command's actor, reason and dry run. Only the commands that can be a
/// registry's first change create it.
async fn open(command: &RegistryCommand) -> Result<Registry, Box<dyn Error>> {
    let options = command.options();
    let may_create = matches!(
        command,
        RegistryCommand::Publish { .. } | RegistryCommand::RequireGate { .. }
    );
    let mut registry = if may_create && !options.dry_run {
        Registry::open(options.store.open_or_create().await?).await?
    } else {
        Registry::open_existing(options.store.open().await?).await?
    };

    let login_name = || env::var("USER").or(env::var("USERNAME")).ok();
    if let Some(actor) = options.actor.clone().or_else(login_name) {
        registry = registry.actor(actor);
    }
    if let Some(reason) = &options.reason {
        registry = registry.reason(reason);
    }
    if options.dry_run && !command.only_reads() {
        eprintln!("dry run: nothing is changed");
        registry = registry.dry_run();
    }
    Ok(registry)
}

/// Publishes a folder. If it fails its checks, they are shown as `check` shows them.
async fn publish(registry: &Registry, folder: &Path, json: bool) -> Exit {
    let bundle = Bundle::open(folder)?;
    match registry.publish(&bundle).await {
        Ok(published) => show(json, &published, [text::published(&published)]),
        Err(BundleError::Checks(_)) => folder::check(&bundle, json),
        Err(error) => Err(error.into()),
    }
}

async fn list(registry: &Registry, json: bool) -> Exit {
    let bundles = registry.list().await?;
    let releases = registry.releases().await?;
    let lines = bundles
        .iter()
        .map(text::published)
        .chain(releases.iter().map(text::release));
    show(
        json,
        &json!({ "bundles": bundles, "releases": releases }),
        lines,
    )
}

/// Shows each bundle's outcomes on a node, for all time or for the last `since`.
async fn counts(registry: &Registry, node: &Node, since: Option<Duration>, json: bool) -> Exit {
    let counts = match since {
        Some(window) => registry.counts_since(node, window).await?,
        None => registry.counts(node).await?,
    };

    let mut lines: Vec<String> = counts.iter().map(text::counts).collect();
    if lines.is_empty() {
        lines.push(format!("no runs have been counted on {node}"));
    }
    show(json, &counts, lines)
}

/// Records a gate's verdict on a saved run, and exits with 1 if the gate failed.
async fn record_gate(
    registry: &Registry,
    gate: &Gate,
    run: &Path,
    baseline: Option<&Path>,
    json: bool,
) -> Exit {
    let run = Run::load(run)?;
    let baseline = baseline.map(Run::load).transpose()?;
    let verdict = registry.record_gate(&run, gate, baseline.as_ref()).await?;

    show(
        json,
        &json!({ "passed": verdict.passed(), "checks": verdict.checks }),
        [verdict.to_string()],
    )?;
    Ok(exit_code(verdict.passed()))
}

/// Sets an environment's gate requirement, or lifts it if `off` is true.
async fn require_gate(
    registry: &Registry,
    environment: &str,
    off: bool,
    canaries: bool,
    thresholds: Option<&Path>,
    json: bool,
) -> Exit {
    let gate = match thresholds {
        Some(path) => read_gate(path)?,
        None => Gate::default(),
    };
    let thresholds: Vec<_> = gate.to_string().lines().map(str::to_owned).collect();
    let mut demands = Demands::new().thresholds(gate);
    if canaries {
        demands = demands.of_canaries();
    }

    let warning = registry
        .demand(environment, (!off).then_some(&demands))
        .await?;
    warn(&warning);

    let what = if canaries {
        "promotion or a canary"
    } else {
        "promotion"
    };
    let mut line = format!(
        "{what} in {environment} needs {} gate",
        if off { "no" } else { "a passed" }
    );
    if !thresholds.is_empty() {
        line += &format!(" with {}", thresholds.join(", "));
    }
    let required = json!({ "environment": environment, "required": !off });
    show(json, &required, [line])
}

async fn undo(registry: &Registry, node: &Node, json: bool) -> Exit {
    if let Some(release) = registry.undo(node).await? {
        return show_release(json, &release);
    }
    let line = format!("{node} no longer has the release that it was given last");
    show(json, &json!(null), [line])
}

/// Ends the hold with which `holder`, such as a paused run, keeps a bundle from deletion.
async fn unhold(registry: &Registry, holder: &str, json: bool) -> Exit {
    if !registry.unhold(holder).await? {
        return Err(format!("{holder:?} holds no bundle").into());
    }
    let line = format!("{holder} no longer holds a bundle");
    show(json, &json!({ "holder": holder }), [line])
}

/// Shows a release after a change, with the change's warnings.
fn show_release(json: bool, release: &Release) -> Exit {
    warn(&release.warnings);
    show(json, release, [text::release(release)])
}
