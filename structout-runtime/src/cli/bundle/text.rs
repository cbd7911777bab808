//! The registry's records as lines for a person.

use structout_runtime::bundle::{Counts, LogEntry, Published, Release};

pub fn published(bundle: &Published) -> String {
    let gate = match bundle.gate_passed {
        Some(true) => "  gate passed",
        Some(false) => "  gate failed",
        None => "",
    };
    let Published { id, version, stage, hash, structure, .. } = bundle;
    format!("{id}@{version}  {stage}  hash {hash:.12}  structure {structure}{gate}")
}

pub fn release(release: &Release) -> String {
    let Release { node, stable, structure, trial, .. } = release;
    let trial = trial.as_ref().map(|trial| {
        format!(", with {}@{} as {}", trial.candidate.id, trial.candidate.version, trial.traffic)
    });
    format!(
        "{node} serves {}@{} to the structure {structure}{}",
        stable.id,
        stable.version,
        trial.unwrap_or_default()
    )
}

pub fn counts(counts: &Counts) -> String {
    let outcomes: Vec<String> =
        counts.outcomes.iter().map(|(outcome, runs)| format!("{outcome} {runs}")).collect();
    let made = counts.runs();
    let each = |total: u64| total as f64 / made.max(1) as f64;
    format!(
        "{}@{}{}  {:.1}% ok of {made} runs ({})  per run: {:.2} requests, {:.0} tokens, {:.0} ms",
        counts.id,
        counts.version,
        if counts.shadow { " (shadow)" } else { "" },
        100.0 * each(counts.ok()),
        outcomes.join(", "),
        each(counts.requests),
        each(counts.tokens),
        each(counts.elapsed_ms),
    )
}

pub fn log_entry(entry: &LogEntry) -> String {
    let time = i64::try_from(entry.unix_ms).ok().and_then(|ms| jiff::Timestamp::from_second(ms / 1000).ok());
    let time = time.map_or_else(|| entry.unix_ms.to_string(), |time| time.to_string());
    let bundle = entry.bundle.as_deref().unwrap_or("-");
    let line = format!("{time}  {}  {}  {bundle}  {}", entry.actor, entry.action, entry.detail);
    line.trim_end().replace(char::is_control, " ")
}
