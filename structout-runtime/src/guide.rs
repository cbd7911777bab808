//! The manual. Start with [`attributes`] and [`calls`].

/// Defines a module for each page of the repository's `docs` folder. A page's links lead to files,
/// but the first definition of a link wins, so those below lead to the modules instead.
macro_rules! pages {
    ($($name:ident: $summary:literal,)*) => {$(
        #[doc = $summary]
        ///
        /// [accuracy.md]: crate::guide::accuracy
        /// [accuracy.md#abstracts]: crate::guide::accuracy#abstracts
        /// [accuracy.md#does-the-guarantee-hold]: crate::guide::accuracy#does-the-guarantee-hold
        /// [accuracy.md#orders]: crate::guide::accuracy#orders
        /// [accuracy.md#product-questions]: crate::guide::accuracy#product-questions
        /// [accuracy.md#the-examples-vote]: crate::guide::accuracy#the-examples-vote
        /// [accuracy.md#tickets]: crate::guide::accuracy#tickets
        /// [attributes.md]: crate::guide::attributes
        /// [batches.md]: crate::guide::batches
        /// [benchmarks.md#a-job-job]: crate::guide::benchmarks#a-job-job
        /// [benchmarks.md#a-million-inputs-provider-batch]: crate::guide::benchmarks#a-million-inputs-provider-batch
        /// [benchmarks.md#long-documents-documents]: crate::guide::benchmarks#long-documents-documents
        /// [benchmarks.md#pdfs-and-scans-pdf-and-ocr]: crate::guide::benchmarks#pdfs-and-scans-pdf-and-ocr
        /// [benchmarks.md#picking-examples-examples]: crate::guide::benchmarks#picking-examples-examples
        /// [benchmarks.md#the-embedded-model-local]: crate::guide::benchmarks#the-embedded-model-local
        /// [benchmarks.md#the-ranker-ranker]: crate::guide::benchmarks#the-ranker-ranker
        /// [bundles.md]: crate::guide::bundles
        /// [bundles.md#static-checks]: crate::guide::bundles#static-checks
        /// [calls.md#chat]: crate::guide::calls#chat
        /// [calls.md#defaults]: crate::guide::calls#defaults
        /// [calls.md#output-modes]: crate::guide::calls#output-modes
        /// [clients.md#field-order]: crate::guide::clients#field-order
        /// [commands.md]: crate::guide::commands
        /// [cost.md]: crate::guide::cost
        /// [cost.md#estimates]: crate::guide::cost#estimates
        /// [documents.md]: crate::guide::documents
        /// [errors.md]: crate::guide::errors
        /// [errors.md#asking-again-for-parts]: crate::guide::errors#asking-again-for-parts
        /// [errors.md#input-that-a-server-drops]: crate::guide::errors#input-that-a-server-drops
        /// [errors.md#limits]: crate::guide::errors#limits
        /// [errors.md#what-a-failed-run-keeps]: crate::guide::errors#what-a-failed-run-keeps
        /// [evaluation.md]: crate::guide::evaluation
        /// [evaluation.md#cases]: crate::guide::evaluation#cases
        /// [evaluation.md#cases-from-production]: crate::guide::evaluation#cases-from-production
        /// [evaluation.md#saving-and-resuming]: crate::guide::evaluation#saving-and-resuming
        /// [evidence.md]: crate::guide::evidence
        /// [files.md]: crate::guide::files
        /// [jobs.md]: crate::guide::jobs
        /// [jobs.md#the-error-rate]: crate::guide::jobs#the-error-rate
        /// [json_schema.md]: crate::guide::json_schema
        /// [json_schema.md#rules-across-fields]: crate::guide::json_schema#rules-across-fields
        /// [learning.md]: crate::guide::learning
        /// [local.md]: crate::guide::local
        /// [observability.md#record-and-replay]: crate::guide::observability#record-and-replay
        /// [observability.md#sensitive-fields]: crate::guide::observability#sensitive-fields
        /// [outbox.md]: crate::guide::outbox
        /// [providers.md#images-and-pdf-files]: crate::guide::providers#images-and-pdf-files
        /// [providers.md#reasoning]: crate::guide::providers#reasoning
        /// [providers.md#tokens-headers-and-proxies]: crate::guide::providers#tokens-headers-and-proxies
        /// [recovery.md]: crate::guide::recovery
        /// [recovery.md#what-is-never-guessed]: crate::guide::recovery#what-is-never-guessed
        /// [streaming.md#typed-partial-values]: crate::guide::streaming#typed-partial-values
        /// [tools.md#approval]: crate::guide::tools#approval
        /// [tools.md#side-effects]: crate::guide::tools#side-effects
        /// [trust.md]: crate::guide::trust
        /// [types.md]: crate::guide::types
        /// [types.md#dialects]: crate::guide::types#dialects
        /// [types.md#foreign-types]: crate::guide::types#foreign-types
        /// [types.md#skipped-fields]: crate::guide::types#skipped-fields
        /// [updates.md]: crate::guide::updates
        /// [types.md#wire-forms]: crate::guide::types#wire-forms
        ///
        #[doc = include_str!(concat!("../docs/", stringify!($name), ".md"))]
        pub mod $name {}
    )*};
}

pages! {
    accuracy: "How often the embedded models are right, and whether the guarantee holds.",
    attributes: "Constraints, rules, `quoted`, compile errors.",
    batches: "Half the price through a provider's batch service; files for an offline runner.",
    benchmarks: "Figures and methods.",
    bundles: "Publish, canary, roll back.",
    calls: "Prompts, history, output modes, your own checks.",
    clients: "Formats, tools and re-asks for your own client; field order; async-openai.",
    commands: "`structout extract` and `structout eval`.",
    cost: "Prompt caching, the response cache, prices, estimates, spending caps and rate limits.",
    design: "Layout, rules, decisions, stored formats, tests.",
    documents: "Chunks, merging, and a chunk that fails.",
    errors: "Error kinds, backoff, budgets, the report.",
    evaluation: "Field-level scores, comparison, gates.",
    evidence: "Where each value came from: quotes, amounts, dates, the page.",
    files: "PDFs, scans, Word files, workbooks, web pages and email, with each value's page and box.",
    jobs: "A folder goes in, a person checks the doubtful few, and a table comes out.",
    json_schema: "A JSON Schema or a schemars type in place of an annotated one.",
    learning: "How confirmed documents make the next ones more accurate and cheaper.",
    local: "Models, the cache, what is enforced.",
    observability: "Spans, hooks, redaction, record and replay.",
    outbox: "Side effects that survive retries and crashes.",
    providers: "Keys and tokens, reasoning, quirks, images and PDF files, fallback, the probe.",
    recovery: "Which messy replies are read, and which never are.",
    streaming: "Partial values, item streams, many inputs.",
    tools: "The loop, authorizers, approval, idempotency.",
    trust: "Examples for each input, a confidence for every field, and thresholds with a guarantee.",
    types: "Rust type to wire form, dialects, schema tests.",
    updates: "Changing a record from a message, with evidence for each change.",
}
