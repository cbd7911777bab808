//! Formats what the registry commands show, each item as a line for a person.

use structout_runtime::bundle::{Agreement, Counts, LogEntry, Published, Release};

/// Formats a published bundle's name, stage, hash, structural fingerprint and gate verdict.
pub(super) fn published(bundle: &Published) -> String {
    let gate = match bundle.gate_passed {
        Some(true) => "  gate passed",
        Some(false) => "  gate failed",
        None => "",
    };
    let Published {
        id,
        version,
        stage,
        hash,
        structure,
        ..
    } = bundle;
    format!("{id}@{version}  {stage}  hash {hash:.12}  structure {structure}{gate}")
}

/// Formats which stable bundle a release serves, and any candidate that is being tried.
pub(super) fn release(release: &Release) -> String {
    let Release {
        node,
        stable,
        structure,
        trial,
        ..
    } = release;
    let trial = trial.as_ref().map(|trial| {
        format!(
            ", with {}@{} as {}",
            trial.candidate.id, trial.candidate.version, trial.traffic
        )
    });
    format!(
        "{node} serves {}@{} to the structure {structure}{}",
        stable.id,
        stable.version,
        trial.unwrap_or_default()
    )
}

/// Formats the share of the compared runs that agreed.
fn percent(agreement: Agreement) -> String {
    format!(
        "{:.1}%",
        100.0 * agreement.agreed as f64 / agreement.compared.max(1) as f64
    )
}

/// Says how often a shadow gives the same answer as the stable bundle. A shadow is a candidate that
/// runs beside the stable bundle, and answers nobody.
fn agreement(counts: &Counts) -> String {
    let compared = counts.agreement.compared;
    if compared == 0 {
        return "not compared with the stable bundle".to_owned();
    }

    let mut text = format!("agrees in {} of {compared} runs", percent(counts.agreement));
    let fields: Vec<_> = counts
        .agreement_by_field
        .iter()
        .map(|(name, agreement)| format!("{name} {}", percent(*agreement)))
        .collect();
    if !fields.is_empty() {
        text += &format!(" ({})", fields.join(", "));
    }
    text
}

/// Formats the outcomes of one bundle's runs, and their mean requests, tokens and time.
pub(super) fn counts(counts: &Counts) -> String {
    let outcomes: Vec<String> = counts
        .outcomes
        .iter()
        .map(|(outcome, runs)| format!("{outcome} {runs}"))
        .collect();
    let total_runs = counts.runs();
    let per_run = |total: u64| total as f64 / total_runs.max(1) as f64;
    // A shadow's agreement is shown first, because its share of valid answers says little about
    // whether they are right.
    let shadow = if counts.shadow {
        format!(" (shadow)  {};", agreement(counts))
    } else {
        String::new()
    };

    format!(
        "{}@{}{shadow}  {:.1}% {} of {total_runs} runs ({})  \
         per run: {:.2} requests, {:.0} tokens, {:.0} ms",
        counts.id,
        counts.version,
        100.0 * per_run(counts.ok()),
        if counts.shadow { "valid" } else { "ok" },
        outcomes.join(", "),
        per_run(counts.requests),
        per_run(counts.tokens),
        per_run(counts.elapsed_ms),
    )
}

/// Formats an entry of the audit log as its time, actor, action, bundle and detail.
pub(super) fn log_entry(entry: &LogEntry) -> String {
    let time = i64::try_from(entry.unix_ms)
        .ok()
        .and_then(|ms| jiff::Timestamp::from_second(ms / 1000).ok());
    let time = time.map_or_else(|| entry.unix_ms.to_string(), |time| time.to_string());
    let bundle = entry.bundle.as_deref().unwrap_or("-");
    let line = format!(
        "{time}  {}  {}  {bundle}  {}",
        entry.actor, entry.action, entry.detail
    );
    line.trim_end().replace(char::is_control, " ")
}
