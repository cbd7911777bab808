//! The code examples of the README and the manual at commit `a3db638`, a file for each page.
//!
//! A program that follows those docs has to keep working, so every later release builds and runs these as they are.
#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident,)*) => {$(
        #[doc = include_str!(concat!("examples/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages! {
    readme,
    attributes,
    batches,
    bundles,
    calls,
    clients,
    cost,
    documents,
    errors,
    evaluation,
    evidence,
    json_schema,
    local,
    observability,
    outbox,
    providers,
    recovery,
    streaming,
    tools,
    trust,
    types,
}
