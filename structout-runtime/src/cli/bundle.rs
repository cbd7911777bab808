//! The commands that check, publish, release and retire prompt bundles.

mod args;
mod folder;
mod registry;
mod show;
mod text;

pub use args::Command;
use structout_runtime::bundle::{Bundle, BundleError};

use crate::output::{Exit, refuse};

/// Runs a bundle command. A refusal exits with 1, and any other error is passed on.
pub async fn run(command: Command, json: bool) -> Exit {
    let exit = match command {
        Command::Init { folder, id, schema } => folder::init(&folder, id, schema.as_deref(), json),
        Command::Check { folder } => folder::check(&Bundle::open(folder)?, json),
        Command::Diff { old, new, store } => folder::diff(&old, &new, &store, json).await,
        Command::Registry(command) => registry::run(command, json).await,
    };

    if let Err(error) = &exit
        && let Some(BundleError::Refused(_)) = error.downcast_ref()
    {
        return refuse(json, &**error);
    }
    exit
}
