//! The arguments of the bundle commands.
//!
//! A node is one step of an application that calls a model, in one environment. A hold is a
//! paused run's or a baseline's claim on a bundle, which keeps that from deletion.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use structout_runtime::bundle::{Node, Stage, Traffic};

use crate::store::Location;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a bundle in a folder
    Init {
        folder: PathBuf,
        /// The bundle's id [default: the folder's name]
        #[arg(long)]
        id: Option<String>,
        /// The JSON Schema of the answer [default: one with a summary, to edit]
        #[arg(long, value_name = "FILE")]
        schema: Option<PathBuf>,
    },
    /// Run the static checks on a bundle's folder, and show its hash
    Check { folder: PathBuf },
    /// Compare two bundles, each a folder or ID@VERSION
    Diff {
        old: PathBuf,
        new: PathBuf,
        #[command(flatten)]
        store: Location,
    },
    #[command(flatten)]
    Registry(RegistryCommand),
}

// The commands that need a registry.
#[derive(clap::Subcommand)]
pub enum RegistryCommand {
    /// Check a bundle's folder and store it in the registry
    Publish {
        folder: PathBuf,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// List the published bundles and the releases
    List {
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Show a published bundle: its owner, its models, where it is released, and its instructions
    Show {
        /// ID@VERSION, or ENVIRONMENT/NODE for the bundles that it serves
        name: String,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Show each version's outcomes on a node, and how often a shadow agrees with the stable bundle
    Counts {
        /// ENVIRONMENT/NODE
        node: Node,
        /// Only the runs of the last 15m, 2h, 7d or the like
        #[arg(long, value_name = "TIME", value_parser = parse_window)]
        since: Option<Duration>,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Try a bundle on part of a node's traffic
    Canary {
        /// ENVIRONMENT/NODE
        node: Node,
        /// ID@VERSION
        bundle: BundleName,
        #[command(flatten)]
        share: TrafficShare,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Apply a gate to a saved evaluation run, and record the verdict for the bundle that it ran on
    RecordGate {
        /// The saved run
        run: PathBuf,
        /// A file of thresholds, one a line
        thresholds: PathBuf,
        /// Require each rate's whole 95% interval to meet its threshold
        #[arg(long)]
        confident: bool,
        /// The saved run that it was compared with, whose bundle is then kept from deletion
        #[arg(long, value_name = "RUN")]
        baseline: Option<PathBuf>,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Let only bundles that passed a gate be promoted in an environment
    RequireGate {
        environment: String,
        /// Lift the requirement
        #[arg(long)]
        off: bool,
        /// Require it of canaries too
        #[arg(long, conflicts_with = "off")]
        canaries: bool,
        /// A file of thresholds, one a line, that the gate has to have had, or stricter ones
        #[arg(long, value_name = "FILE", conflicts_with = "off")]
        thresholds: Option<PathBuf>,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Make a bundle a node's stable one
    Promote {
        /// ENVIRONMENT/NODE
        node: Node,
        /// ID@VERSION
        bundle: BundleName,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// End a node's canary or shadow, or else return to its previous bundle
    Rollback {
        /// ENVIRONMENT/NODE
        node: Node,
        /// Return to this bundle
        #[arg(long, value_name = "ID@VERSION")]
        to: Option<BundleName>,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Remove a node's release for a structure that no program has any more
    Withdraw {
        /// ENVIRONMENT/NODE
        node: Node,
        /// The release's stable bundle, as ID@VERSION
        bundle: BundleName,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Take back a node's last promotion, canary, rollback or withdrawal
    Undo {
        /// ENVIRONMENT/NODE
        node: Node,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Make a deprecated or disabled bundle active again
    Reinstate {
        /// ID@VERSION
        bundle: BundleName,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Deprecate, disable or delete a bundle, in that order
    Retire {
        /// ID@VERSION
        bundle: BundleName,
        #[arg(value_enum)]
        step: RetireStep,
        /// How long it must have been disabled before it is deleted [default: 30]
        #[arg(long, value_name = "DAYS")]
        retention_days: Option<u32>,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// End the hold of an abandoned checkpoint or an old baseline
    Unhold {
        /// As a refused deletion names it
        holder: String,
        #[command(flatten)]
        options: RegistryOptions,
    },
    /// Show the registry's audit log, newest first
    History {
        #[arg(long, default_value_t = 50)]
        limit: u32,
        #[command(flatten)]
        options: RegistryOptions,
    },
}

/// Parses a length of time such as `15m`, `2h` or `7d`.
fn parse_window(text: &str) -> Result<Duration, String> {
    let advice = || "write a time such as 15m, 2h or 7d".to_owned();
    let span: jiff::Span = text.parse().map_err(|_| advice())?;
    let length = span
        .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        .map_err(|_| advice())?;
    length.try_into().map_err(|_| advice())
}

impl RegistryCommand {
    /// Returns true if the command changes nothing, so that a dry run means nothing for it.
    pub fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::List { .. } | Self::Show { .. } | Self::Counts { .. } | Self::History { .. }
        )
    }

    pub fn options(&self) -> &RegistryOptions {
        match self {
            Self::Publish { options, .. }
            | Self::List { options }
            | Self::Counts { options, .. }
            | Self::Canary { options, .. }
            | Self::RecordGate { options, .. }
            | Self::RequireGate { options, .. }
            | Self::Promote { options, .. }
            | Self::Rollback { options, .. }
            | Self::Withdraw { options, .. }
            | Self::Show { options, .. }
            | Self::Undo { options, .. }
            | Self::Reinstate { options, .. }
            | Self::Retire { options, .. }
            | Self::Unhold { options, .. }
            | Self::History { options, .. } => options,
        }
    }
}

// The options that every registry command has.
#[derive(clap::Args)]
pub struct RegistryOptions {
    #[command(flatten)]
    pub store: Location,
    /// Who makes the change, for the audit log [default: the login name]
    #[arg(long, env = "STRUCTOUT_ACTOR", value_name = "NAME")]
    pub actor: Option<String>,
    /// Why the change is made, for the audit log
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Show what the change would give, and make none
    #[arg(long)]
    pub dry_run: bool,
}

// The share of the traffic that a candidate gets. Exactly one of the options is given.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct TrafficShare {
    /// Answer this percentage of keys
    #[arg(long)]
    percent: Option<u8>,
    /// Answer this key; can be repeated
    #[arg(long, value_name = "KEY")]
    tenant: Vec<String>,
    /// Answer nobody, and run beside the stable bundle for this percentage of keys
    #[arg(long, value_name = "PERCENT")]
    shadow: Option<u8>,
}

impl From<TrafficShare> for Traffic {
    fn from(share: TrafficShare) -> Self {
        if let Some(percent) = share.percent {
            Self::Percent(percent)
        } else if let Some(percent) = share.shadow {
            Self::Shadow(percent)
        } else {
            Self::Tenants(share.tenant)
        }
    }
}

/// A step of retirement, named as a verb.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RetireStep {
    Deprecate,
    Disable,
    Delete,
}

impl From<RetireStep> for Stage {
    fn from(step: RetireStep) -> Self {
        match step {
            RetireStep::Deprecate => Self::Deprecated,
            RetireStep::Disable => Self::Disabled,
            RetireStep::Delete => Self::Deleted,
        }
    }
}

/// A published bundle's name, which is written `ID@VERSION`.
#[derive(Clone)]
pub struct BundleName {
    pub id: String,
    pub version: String,
}

impl FromStr for BundleName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (id, version) = text
            .split_once('@')
            .ok_or("a published bundle is written ID@VERSION")?;
        Ok(Self {
            id: id.to_owned(),
            version: version.to_owned(),
        })
    }
}
