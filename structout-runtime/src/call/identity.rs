//! What makes two calls the same: the hashes that stored data knows a call by.
//!
//! | Hash | Held by | Covers, beside the settings |
//! | --- | --- | --- |
//! | [`cache_key`] | A cache entry | The first request, the models and the caller |
//! | [`prompt_digest`] | A threshold | The type, the fixed examples and the tools |
//! | `batch_digest` | A provider batch's folder | The prompt's digest, the model and the input |
//! | `evaluation_digest` | An evaluation's journal | The model, the fixed examples and the tools |
//! | `circumstances_digest` | The same | No settings, but the address, the input and its context |
//!
//! Users have these on disk, so the bytes that go into them must never change. A new setting is in
//! every hash once it is not at its default, unless it has a row in [`IGNORED_SETTINGS`].

use serde_json::{Value, json};
use structout_core::digest::sha256;

use super::job::Job;
use crate::PromptCache;
use crate::format::Version;
use crate::run::{Machine, Settings};
use crate::schema::Dialect;

/// A hash that includes the call's settings. `batch_digest` is not listed, since it includes them
/// through [`prompt_digest`].
#[derive(Clone, Copy, PartialEq)]
enum Hash {
    Cache,
    Prompt,
    Evaluation,
}

/// Gives one setting its default.
type Reset = fn(&mut Settings);

/// The settings that do not tell two calls apart, each with the hashes that leave it out.
const IGNORED_SETTINGS: [(&[Hash], Reset); 9] = {
    use Hash::{Cache, Evaluation, Prompt};
    [
        // The prompt cache, a version's name and its `degraded` flag change no answer.
        (&[Cache, Prompt, Evaluation], |settings| {
            settings.prompt_cache = PromptCache::Off
        }),
        (&[Cache, Prompt], |settings| settings.prompt_version = None),
        (&[Evaluation], |settings| {
            if let Some(version) = &mut settings.prompt_version {
                version.degraded = false;
            }
        }),
        // The model is stored or hashed beside the settings.
        (&[Prompt, Evaluation], |settings| settings.model = None),
        (&[Prompt], |settings| settings.fallback_models.clear()),
        // A threshold holds for any answer that was not cut off.
        (&[Prompt], |settings| settings.max_tokens = None),
        (&[Prompt], |settings| settings.reask_max_tokens = None),
        // A threshold is found with a call that does not have it yet.
        (&[Prompt], |settings| settings.confidence = false),
        (&[Prompt], |settings| settings.thresholds.clear()),
    ]
};

/// Returns the settings with those that `hash` leaves out reset to their defaults.
fn hashed_settings(settings: &Settings, hash: Hash) -> Settings {
    let mut settings = settings.clone();
    for (ignored_by, reset) in IGNORED_SETTINGS {
        if ignored_by.contains(&hash) {
            reset(&mut settings);
        }
    }
    settings
}

/// Hashes JSON with its keys sorted, so that serde_json's `preserve_order` makes no difference.
fn digest(mut json: Value) -> String {
    json.sort_all_objects();
    sha256([json.to_string().as_str()])
}

/// How a call's pool counts in its [`cache_key`].
pub(super) struct PoolIdentity {
    /// True if the pool counts only by the examples and the excerpt that it gives the request. So it is
    /// in an evaluation, which then pays only for the requests that a changed pool has changed.
    is_only_in_request: bool,
    /// The hash of the whole input, if the ranker has an opinion on it. The entry then has the model's
    /// own answer, which is combined with that opinion on each hit.
    ranked_input: Option<String>,
}

impl PoolIdentity {
    pub(super) fn of(job: &Job) -> Self {
        let is_ranked = (job.ranking.as_ref()).is_some_and(|ranking| !ranking.fields.is_empty());
        Self {
            // A chunk picks its own examples, and a hit is not held to the thresholds again.
            is_only_in_request: job.input.held_out.is_some()
                && job.chunk_settings().is_none()
                && job.task.settings.thresholds.is_empty(),
            ranked_input: is_ranked.then(|| job.input.digest()),
        }
    }
}

/// Returns a hash of all that shapes a run's requests. `machine` is the run's state machine before
/// its first request, and `chunks` is [`Job::chunk_settings`].
pub(super) fn cache_key(
    machine: &Machine,
    chunks: Option<[Value; 3]>,
    pool: PoolIdentity,
) -> String {
    let task = machine.task();
    let request = machine.request();
    let schema = &request.answer;
    let has_tools = !task.tools.is_empty();

    let chain = machine.chain();
    let mut models = Vec::new();
    for profile in &chain.profiles {
        models.push((
            profile.id(),
            profile
                .connection_hash
                .as_deref()
                .or(profile.server.as_deref()),
        ));
    }

    let mut settings = hashed_settings(&task.settings, Hash::Cache);
    if pool.is_only_in_request {
        // The empty text still tells picked examples from fixed ones, which have no vote.
        settings.pool.iter_mut().for_each(String::clear);
    }

    let mut all = json!({
        "version": Version::<1>,
        "chunks": chunks,
        "scope": task.caller.key_scope(),
        // A tool may answer, or be allowed for, one caller alone.
        "caller": has_tools.then_some((&task.caller, task.read_only)),
        "models": models,
        "falls_back_on": chain.falls_back_on,
        "mode": machine.report().mode,
        "settings": settings,
        "schema": [schema.name(), schema.fingerprint(), schema.structural_fingerprint()],
        "words": schema.authored_words(),
        "tool_turns": has_tools.then_some((task.limits.tool_turns, &request.tool_choice)),
        "tools": task.definitions(machine.profile().dialect),
        "instructions": request.instructions,
        "messages": request.messages,
        "headers": request.headers,
    });
    if let Some(input) = pool.ranked_input {
        all["ranked_input"] = json!(input);
    }
    digest(all)
}

/// Returns a hash of all that the caller chose which shapes an answer or its confidence, except
/// for the model and the input.
pub(super) fn prompt_digest(job: &Job) -> String {
    let schema = job.task.contract.schema(Dialect::Standard);
    let mut tools = Vec::new();
    for tool in &job.task.tools {
        let arguments = tool.contract.schema(Dialect::Standard);
        tools.push([
            tool.name(),
            tool.description(),
            arguments.structural_fingerprint(),
        ]);
    }

    let mut all = json!({
        "settings": hashed_settings(&job.task.settings, Hash::Prompt),
        "examples": job.input.examples,
        "structure": job.structure.as_deref().unwrap_or(schema.structural_fingerprint()),
        "words": schema.authored_words(),
        "tools": tools,
    });
    if let Some(chunks) = job.chunk_settings() {
        all["chunks"] = json!(chunks);
    }
    digest(all)
}

/// Returns a hash of what the caller has asked, and of which model. The library's own wording is
/// not in it, so that a batch's folder outlives an upgrade.
#[cfg(feature = "provider-batch")]
pub(super) fn batch_digest(job: &Job) -> String {
    sha256([
        &*job.first_model_id(),
        &prompt_digest(job),
        &job.input.digest(),
        &history_text(job),
    ])
}

#[cfg(any(feature = "eval", feature = "provider-batch"))]
fn history_text(job: &Job) -> String {
    serde_json::to_string(&(job.input.history.messages(), job.input.window)).unwrap_or_default()
}

/// Returns a hash of where a call is sent, and of all that the model is given to read.
#[cfg(feature = "eval")]
pub(super) fn circumstances_digest(job: &Job) -> String {
    let model = job.client.model();
    let connection = model.profile().connection_hash.as_deref();
    sha256([
        connection.unwrap_or_default(),
        &job.input.digest(),
        &history_text(job),
    ])
}

/// Returns a hash of the settings that shape the answer. Retries, time limits and budgets are left
/// out, so that they can be raised after an outage.
#[cfg(feature = "eval")]
pub(super) fn evaluation_digest(job: &Job) -> String {
    let task = &job.task;
    let mut tools = Vec::new();
    for tool in &task.tools {
        let arguments = tool.contract.journal_fingerprint(Dialect::OpenAi);
        tools.push([tool.name(), tool.description(), arguments]);
    }

    let settings = hashed_settings(&task.settings, Hash::Evaluation);
    let turns = [task.limits.reasks, task.limits.tool_turns];
    let model = job.first_model_id();
    let all = json!([
        model,
        settings,
        job.input.examples,
        tools,
        turns,
        task.read_only
    ]);
    match job.chunk_settings() {
        Some([chars, overlap, resolves]) => digest(json!([all, chars, overlap, resolves])),
        None => digest(all),
    }
}
