//! Compiles and runs the code in the README and the docs.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        pub mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    attributes: "../docs/attributes.md",
    batches: "../docs/batches.md",
    bundles: "../docs/bundles.md",
    calls: "../docs/calls.md",
    clients: "../docs/clients.md",
    cost: "../docs/cost.md",
    documents: "../docs/documents.md",
    errors: "../docs/errors.md",
    evaluation: "../docs/evaluation.md",
    evidence: "../docs/evidence.md",
    files: "../docs/files.md",
    json_schema: "../docs/json_schema.md",
    local: "../docs/local.md",
    observability: "../docs/observability.md",
    outbox: "../docs/outbox.md",
    providers: "../docs/providers.md",
    recovery: "../docs/recovery.md",
    streaming: "../docs/streaming.md",
    tools: "../docs/tools.md",
    trust: "../docs/trust.md",
    types: "../docs/types.md",
    updates: "../docs/updates.md",
}

/// A tool has to say whether it writes.
///
/// ```compile_fail,E0599
/// let _ = structout_runtime::Tool::new(|_: String| async { Ok(()) });
/// ```
///
/// A built HTTP client, which may follow a redirect with the key, is not taken.
///
/// ```compile_fail,E0599
/// let _ = structout_runtime::Client::builder("openai:m").http_client(Default::default());
/// ```
pub mod refused {}
