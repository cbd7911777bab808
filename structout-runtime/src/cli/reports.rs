//! The commands on saved runs and saved schemas.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use structout_runtime::eval::{Case, Gate, Run};
use structout_runtime::schema;

use crate::files::{in_file, read, read_gate, validate_output_path, write_page};
use crate::output::{Exit, exit_code, refuse, show_report};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the metrics of a saved evaluation run.
    Report {
        /// The saved run.
        run: PathBuf,
        /// Also write a self-contained page with charts and the failed cases.
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
        /// Also write the failed cases as a new case file, in JSON Lines.
        #[arg(long, value_name = "FILE")]
        failed: Option<PathBuf>,
    },
    /// Compare two runs on the cases that both have, and list the cases that flipped.
    Compare {
        /// The saved run to compare with.
        baseline: PathBuf,
        /// The saved run of the change.
        candidate: PathBuf,
        /// Exit with 1 if any rate is worse, at a p-value under 0.05.
        #[arg(long)]
        fail_if_worse: bool,
        /// Exit with 1 if any case with this tag went from right to wrong; * is every case.
        #[arg(long, value_name = "TAG")]
        no_regression: Vec<String>,
        /// Also write a self-contained page with the rates, and both results of each case that
        /// flipped.
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Find the confidence above which at most a share of the answers is wrong, or say how many
    /// more cases it takes.
    Threshold {
        /// A saved run that was made with --confidence.
        run: PathBuf,
        /// The share of accepted answers that may be wrong, such as 0.05.
        #[arg(long, value_name = "RATE")]
        error_rate: f64,
        /// Use only this model's answers, if the run had several.
        #[arg(long, value_name = "PROVIDER:MODEL")]
        model: Option<String>,
        /// Also save it, for --threshold or a bundle.
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Hold a saved run to thresholds, and exit with 1 if it misses any.
    Gate {
        /// The saved run.
        run: PathBuf,
        /// Thresholds in quotes, such as "correct >= 0.8", "invented[missing] <= 0.1" or
        /// "accuracy[*] >= 0.7".
        #[arg(required_unless_present = "file", conflicts_with = "file")]
        thresholds: Vec<String>,
        /// Read the thresholds from a file, one a line.
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
        /// Require the whole 95% interval of each rate to meet its threshold.
        #[arg(long)]
        confident: bool,
    },
    /// Compare two saved schemas, and exit with 1 if a change breaks old readers or old data.
    SchemaDiff {
        /// The earlier schema or tool definition.
        old: PathBuf,
        /// The later one, in the same dialect.
        new: PathBuf,
    },
}

/// Runs one of the commands, none of which sends a request.
pub fn run(command: Command, json: bool) -> Exit {
    match command {
        Command::Report { run, html, failed } => report(&run, html, failed, json),
        Command::Compare {
            baseline,
            candidate,
            fail_if_worse,
            no_regression,
            html,
        } => compare(
            &baseline,
            &candidate,
            fail_if_worse,
            no_regression,
            html,
            json,
        ),
        Command::Threshold {
            run,
            error_rate,
            model,
            out,
        } => threshold(&run, error_rate, model, out, json),
        Command::Gate {
            run,
            thresholds,
            file,
            confident,
        } => {
            let gate = match file {
                Some(file) => read_gate(&file)?,
                None => thresholds.join("\n").parse::<Gate>()?,
            };
            check_gate(&run, &gate.confident(confident), json)
        }
        Command::SchemaDiff { old, new } => schema_diff(&old, &new, json),
    }
}

/// Shows a run's metrics, and writes its page and its failed cases if asked to.
fn report(path: &Path, html: Option<PathBuf>, failed: Option<PathBuf>, json: bool) -> Exit {
    let run = Run::load(path)?;
    for output in html.iter().chain(&failed) {
        if output.canonicalize().ok() == Some(path.canonicalize()?) {
            return Err(in_file(output, "this is the saved run; write to another file").into());
        }
    }
    if let Some(page) = &html {
        validate_output_path(page, &failed)?;
    }

    if let Some(page) = html {
        write_page(&page, &run.to_html())?;
    }
    if let Some(cases) = failed {
        Case::save_all(&run.failed_cases(), cases)?;
    }
    show_report(json, &run.summary(), &run)
}

/// Compares two runs. It fails if a case with a `no_regression` tag broke, or if the candidate is
/// worse and `fail_if_worse` is true.
fn compare(
    baseline: &Path,
    candidate: &Path,
    fail_if_worse: bool,
    no_regression: Vec<String>,
    html: Option<PathBuf>,
    json: bool,
) -> Exit {
    let comparison = Run::load(baseline)?.compare(&Run::load(candidate)?)?;
    if let Some(page) = html {
        validate_output_path(&page, [baseline, candidate])?;
        write_page(&page, &comparison.to_html())?;
    }

    let worse = comparison.is_worse();
    let mut text = comparison.to_string();
    let mut regressed = Vec::new();
    for tag in no_regression {
        let count = comparison.broken_in(&tag)?.len();
        if count > 0 {
            text +=
                &format!("FAIL  {count} of the cases tagged `{tag}` went from right to wrong\n");
            regressed.push(tag);
        }
    }

    let data = serde_json::json!({
        "worse": worse,
        "regressed": regressed,
        "warnings": comparison.warnings(),
        "notes": comparison.notes,
        "metrics": comparison.metrics,
        "flips": comparison.flips,
    });
    show_report(json, &data, &text)?;
    let fails_as_worse = fail_if_worse && worse;
    Ok(exit_code(regressed.is_empty() && !fails_as_worse))
}

/// Finds the confidence threshold for an error rate, and saves it if asked to.
fn threshold(
    path: &Path,
    error_rate: f64,
    model: Option<String>,
    out: Option<PathBuf>,
    json: bool,
) -> Exit {
    if !(error_rate > 0.0 && error_rate < 1.0) {
        return Err("--error-rate must be between 0 and 1, such as 0.05 for 5%".into());
    }
    if let Some(out) = &out {
        validate_output_path(out, [path])?;
    }

    let mut run = Run::load(path)?;
    if let Some(model) = model {
        let models: BTreeSet<&String> = run
            .results
            .iter()
            .map(|result| &result.setup.model)
            .collect();
        if !models.contains(&model) {
            return Err(format!("the run has no answer of {model}, only of {models:?}").into());
        }
        run = run.of_model(&model);
    }

    let threshold = match run.threshold(error_rate) {
        Ok(threshold) => threshold,
        Err(error) => return refuse(json, &error),
    };
    if let Some(out) = out {
        threshold.save(&out)?;
    }
    show_report(json, &threshold, &threshold)
}

/// Shows whether a saved run meets the gate's thresholds, and exits with 1 if it does not.
fn check_gate(path: &Path, gate: &Gate, json: bool) -> Exit {
    let verdict = gate.check(&Run::load(path)?);
    let data = serde_json::json!({
        "passed": verdict.passed(),
        "checks": verdict.checks,
        "notes": verdict.notes,
    });
    show_report(json, &data, &verdict)?;
    Ok(exit_code(verdict.passed()))
}

/// Shows the changes between two saved schemas, and exits with 1 if one of them is breaking.
fn schema_diff(old: &Path, new: &Path, json: bool) -> Exit {
    let diff = schema::diff(&read(old)?, &read(new)?)?;
    let data = serde_json::json!({ "breaking": diff.is_breaking(), "changes": diff.changes });
    show_report(json, &data, &diff)?;
    Ok(exit_code(!diff.is_breaking()))
}
