//! The commands that check, publish, release and retire prompt bundles.

mod args;
mod folder;
mod text;

use std::time::Duration;
use std::{env, fs};

pub use args::Command;
use args::RegistryCommand;
use serde_json::json;
use structout_runtime::bundle::{Bundle, BundleError, Registry};
use structout_runtime::eval::{Gate, Run};

use crate::output::{Exit, exit_code, refuse, show};

pub async fn run(command: Command, json: bool) -> Exit {
    let exit = match command {
        Command::Init { folder, id, schema } => folder::init(&folder, id, schema.as_deref(), json),
        Command::Check { folder } => folder::check(&Bundle::open(folder)?, json),
        Command::Diff { old, new, store } => folder::diff(&old, &new, &store, json).await,
        Command::Registry(command) => on_registry(command, json).await,
    };
    match exit {
        Err(error) if matches!(error.downcast_ref::<BundleError>(), Some(BundleError::Refused(_))) => {
            refuse(json, &*error)
        }
        exit => exit,
    }
}

async fn on_registry(command: RegistryCommand, json: bool) -> Exit {
    let access = command.access();
    let store = match command {
        RegistryCommand::Publish { .. } | RegistryCommand::RequireGate { .. } => {
            access.store.open_or_create().await?
        }
        _ => access.store.open().await?,
    };
    let mut registry = Registry::open(store).await?;
    if let Some(actor) = access.actor.clone().or_else(|| env::var("USER").or(env::var("USERNAME")).ok()) {
        registry = registry.actor(actor);
    }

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
            let lines = bundles.iter().map(text::published).chain(releases.iter().map(text::release));
            show(json, &json!({ "bundles": bundles, "releases": releases }), lines)
        }
        RegistryCommand::Counts { node, .. } => {
            let counts = registry.counts(&node).await?;
            let mut lines: Vec<String> = counts.iter().map(text::counts).collect();
            if lines.is_empty() {
                lines.push(format!("no runs have been counted on {node}"));
            }
            show(json, &counts, lines)
        }
        RegistryCommand::Canary { node, bundle, share, .. } => {
            let release = registry.canary(&node, &bundle.id, &bundle.version, share.into()).await?;
            show(json, &release, [text::release(&release)])
        }
        RegistryCommand::RecordGate { run, thresholds, confident, baseline, .. } => {
            let in_file = |error: &dyn std::error::Error| format!("{}: {error}", thresholds.display());
            let written = fs::read_to_string(&thresholds).map_err(|error| in_file(&error))?;
            let gate = written.parse::<Gate>().map_err(|error| in_file(&error))?.confident(confident);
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
        RegistryCommand::RequireGate { environment, off, .. } => {
            registry.require_gate(&environment, !off).await?;
            let line =
                format!("promotion in {environment} needs {} gate", if off { "no" } else { "a passed" });
            show(json, &json!({ "environment": environment, "required": !off }), [line])
        }
        RegistryCommand::Promote { node, bundle, .. } => {
            let release = registry.promote(&node, &bundle.id, &bundle.version).await?;
            show(json, &release, [text::release(&release)])
        }
        RegistryCommand::Rollback { node, to, .. } => {
            let release = match to {
                Some(bundle) => registry.rollback_to(&node, &bundle.id, &bundle.version).await?,
                None => registry.rollback(&node).await?,
            };
            show(json, &release, [text::release(&release)])
        }
        RegistryCommand::Withdraw { node, bundle, .. } => {
            registry.withdraw(&node, &bundle.id, &bundle.version).await?;
            let line = format!("{node} no longer serves {}@{}", bundle.id, bundle.version);
            show(json, &json!({ "node": node, "id": bundle.id, "version": bundle.version }), [line])
        }
        RegistryCommand::Retire { bundle, step, retention_days, .. } => {
            if let Some(days) = retention_days {
                registry = registry.retention(Duration::from_secs(u64::from(days) * 24 * 60 * 60));
            }
            let retired = registry.retire(&bundle.id, &bundle.version, step.into()).await?;
            show(json, &retired, [text::published(&retired)])
        }
        RegistryCommand::Unhold { holder, .. } => {
            if !registry.unhold(&holder).await? {
                return Err(format!("{holder:?} holds no bundle").into());
            }
            show(json, &json!({ "holder": holder }), [format!("{holder} no longer holds a bundle")])
        }
        RegistryCommand::History { limit, .. } => {
            let entries = registry.history(limit).await?;
            show(json, &entries, entries.iter().map(text::log_entry))
        }
    }
}
