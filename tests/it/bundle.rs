//! Bundles: their folders, the registry and the router.

mod folder;
mod registry;
mod releases;
mod rollout;
mod router;
mod stored_names;
