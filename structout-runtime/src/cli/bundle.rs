//! The commands that check, publish, release and retire prompt bundles.

mod args;
mod folder;
mod show;
mod text;

use std::env;
use std::error::Error;
use std::path::Path;
use std::time::Duration;

pub use args::Command;
use args::RegistryCommand;
use serde_json::json;
use structout_runtime::bundle::{Bundle, BundleError, Demands, Registry, Release};
use structout_runtime::eval::{Gate, Run};

use crate::files::{in_file, read};
use crate::output::{Exit, exit_code, refuse, show, warn};

pub async fn run(command: Command, json: bool) -> Exit {
    let exit = match command {
        Command::Init { folder, id, schema } => folder::init(&folder, id, schema.as_deref(), json),
        Command::Check { folder } => folder::check(&Bundle::open(folder)?, json),
        Command::Diff { old, new, store } => folder::diff(&old, &new, &store, json).await,
        Command::Registry(command) => on_registry(command, json).await,
    };
    match exit {
        Err(error)
            if matches!(
                error.downcast_ref::<BundleError>(),
                Some(BundleError::Refused(_))
            ) =>
        {
            refuse(json, &*error)
        }
        exit => exit,
    }
}

async fn open(command: &RegistryCommand) -> Result<Registry, Box<dyn Error>> {
    let access = command.access();
    let may_create = matches!(
        command,
        RegistryCommand::Publish { .. } | RegistryCommand::RequireGate { .. }
    );
    let mut registry = match may_create && !access.dry_run {
        true => Registry::open(access.store.open_or_create().await?).await?,
        false => Registry::open_existing(access.store.open().await?).await?,
    };
    if let Some(actor) = access
        .actor
        .clone()
        .or_else(|| env::var("USER").or(env::var("USERNAME")).ok())
    {
        registry = registry.actor(actor);
    }
    if let Some(reason) = &access.reason {
        registry = registry.reason(reason);
    }
    if access.dry_run && !command.only_reads() {
        eprintln!("dry run: nothing is changed");
        registry = registry.dry_run();
    }
    Ok(registry)
}

fn read_gate(path: &Path) -> Result<Gate, String> {
    read(path)?.parse().map_err(|error| in_file(path, error))
}

fn show_release(json: bool, release: &Release) -> Exit {
    warn(&release.warnings);
    show(json, release, [text::release(release)])
}

async fn on_registry(command: RegistryCommand, json: bool) -> Exit {
    let mut registry = open(&command).await?;
    match command {
        RegistryCommand::Publish { folder, .. } => {
            let bundle = Bundle::open(folder)?;
            match registry.publish(&bundle).await {
                Ok(published) => show(json, &published, [text::published(&published)]),
                Err(BundleError::Checks(_)) => folder::check(&bundle, json),
                Err(error) => Err(error.into()),
            }
        }
        RegistryCommand::List { .. } => {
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
        RegistryCommand::Show { name, .. } => show::run(&registry, &name, json).await,
        RegistryCommand::Counts { node, since, .. } => {
            let counts = match since {
                Some(window) => registry.counts_since(&node, window).await?,
                None => registry.counts(&node).await?,
            };
            let mut lines: Vec<String> = counts.iter().map(text::counts).collect();
            if lines.is_empty() {
                lines.push(format!("no runs have been counted on {node}"));
            }
            show(json, &counts, lines)
        }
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
            let run = Run::load(run)?;
            let baseline = baseline.map(Run::load).transpose()?;
            let verdict = registry.record_gate(&run, &gate, baseline.as_ref()).await?;
            show(
                json,
                &json!({ "passed": verdict.passed(), "checks": verdict.checks }),
                [verdict.to_string()],
            )?;
            Ok(exit_code(verdict.passed()))
        }
        RegistryCommand::RequireGate {
            environment,
            off,
            canaries,
            thresholds,
            ..
        } => {
            let gate = thresholds
                .as_deref()
                .map(read_gate)
                .transpose()?
                .unwrap_or_default();
            let thresholds: Vec<_> = gate.to_string().lines().map(str::to_owned).collect();
            let demands = if canaries {
                Demands::new().of_canaries()
            } else {
                Demands::new()
            }
            .thresholds(gate);
            warn(
                &registry
                    .demand(&environment, (!off).then_some(&demands))
                    .await?,
            );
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
            show(
                json,
                &json!({ "node": node, "id": bundle.id, "version": bundle.version }),
                [line],
            )
        }
        RegistryCommand::Undo { node, .. } => match registry.undo(&node).await? {
            Some(release) => show_release(json, &release),
            None => show(
                json,
                &json!(null),
                [format!(
                    "{node} no longer has the release that it was given last"
                )],
            ),
        },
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
        RegistryCommand::Unhold { holder, .. } => {
            if !registry.unhold(&holder).await? {
                return Err(format!("{holder:?} holds no bundle").into());
            }
            show(
                json,
                &json!({ "holder": holder }),
                [format!("{holder} no longer holds a bundle")],
            )
        }
        RegistryCommand::History { limit, .. } => {
            let entries = registry.history(limit).await?;
            show(json, &entries, entries.iter().map(text::log_entry))
        }
    }
}
