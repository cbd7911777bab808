//! The pairs of features that do not work together. Every pair that is not listed here does.

use super::job::Job;
use crate::model::Failure;

/// Something that a call can use, and that another feature cannot work with.
#[derive(Clone, Copy)]
enum Feature {
    Attachment,
    Chunks,
    Examples,
    Headers,
    ProviderBatch,
    /// The call skips the tools that have side effects.
    ReadOnly,
    /// A tool that has side effects must run before an answer is accepted.
    RequiredWrite,
    Resume,
    Tool,
    UncacheableTool,
    Update,
    /// A tool has side effects, or can pause the run for a person's approval.
    WriteOrApproval,
}

/// The pairs that are a `Config` error before any request, each with its message.
const REFUSED: [(Feature, Feature, &str); 10] = [
    (
        Feature::Update,
        Feature::Chunks,
        "an update cannot be read in chunks; update the record with one piece after another",
    ),
    (
        Feature::Update,
        Feature::Examples,
        "an update cannot have examples, which are whole values and not changes",
    ),
    (
        Feature::Update,
        Feature::Resume,
        "an update cannot resume a paused run",
    ),
    (
        Feature::Update,
        Feature::WriteOrApproval,
        "an update cannot run a write or wait for an approval; act on its changes",
    ),
    (
        Feature::Chunks,
        Feature::Tool,
        "a chunked call cannot have tools, which would run for every chunk; make two calls",
    ),
    (
        Feature::Chunks,
        Feature::Attachment,
        "an attachment cannot be cut into chunks; give its text as the input",
    ),
    (
        Feature::ProviderBatch,
        Feature::WriteOrApproval,
        "a provider's batch cannot run a write or wait for an approval; act on its results",
    ),
    (
        Feature::ProviderBatch,
        Feature::Headers,
        "a provider's batch cannot send a call's own headers; give them to the client",
    ),
    (
        Feature::ProviderBatch,
        Feature::Resume,
        "a provider's batch cannot resume a paused run",
    ),
    (
        Feature::ReadOnly,
        Feature::RequiredWrite,
        "a required tool is a write, which `read_only` skips; drop one of the two",
    ),
];

/// A call with one of these features runs as usual, but neither reads nor fills the cache.
const BYPASSES_CACHE: [Feature; 3] = [
    Feature::UncacheableTool,
    Feature::Resume,
    Feature::ProviderBatch,
];

impl Feature {
    /// Returns true if the call uses this feature. `is_batched` means that the call is in a
    /// provider's batch.
    fn is_used_by(self, job: &Job, is_batched: bool) -> bool {
        let task = &job.task;
        match self {
            Self::Attachment => !job.input.media.is_empty(),
            Self::Chunks => job.chunk_settings().is_some(),
            Self::Examples => !job.input.examples.is_empty() || job.input.picker.is_some(),
            Self::Update => job.is_update,
            Self::Headers => !task.headers.is_empty(),
            Self::ProviderBatch => is_batched,
            // A dry run records a write in place of skipping it.
            Self::ReadOnly => task.read_only && !task.is_dry_run,
            Self::RequiredWrite => {
                let required = &task.settings.required_tools;
                task.tools
                    .iter()
                    .any(|tool| tool.writes && required.iter().any(|name| name == tool.name()))
            }
            Self::Resume => job
                .resume
                .as_ref()
                .is_some_and(|checkpoint| checkpoint.is_paused()),
            Self::Tool => !task.tools.is_empty(),
            Self::UncacheableTool => task.tools.iter().any(|tool| !tool.is_cacheable()),
            // A dry run makes no write, but it does wait for approvals.
            Self::WriteOrApproval if task.is_dry_run => {
                task.tools.iter().any(|tool| tool.approval_rules > 0)
            }
            Self::WriteOrApproval => task.tools.iter().any(|tool| tool.writes_or_pauses()),
        }
    }
}

/// Fails if the call uses a refused pair, or would do so in a provider's batch if `is_batched`.
pub(super) fn check(job: &Job, is_batched: bool) -> Result<(), Failure> {
    for (first, second, message) in REFUSED {
        if first.is_used_by(job, is_batched) && second.is_used_by(job, is_batched) {
            return Err(Failure::config(message));
        }
    }
    Ok(())
}

pub(super) fn allows_cache(job: &Job, is_batched: bool) -> bool {
    !BYPASSES_CACHE
        .iter()
        .any(|feature| feature.is_used_by(job, is_batched))
}
