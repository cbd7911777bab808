//! The commands on saved runs and saved schemas.

use std::collections::BTreeSet;
use std::path::PathBuf;

use structout_runtime::eval::{Case, Gate, Run};
use structout_runtime::schema;

use crate::files::{in_file, read, vet_target, write_page};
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
        /// Also write a self-contained page with the rates, and both results of each case that flipped.
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Find the confidence above which at most a share of the answers is wrong, or say how many more cases it takes.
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
        /// Thresholds in quotes, such as "correct >= 0.8", "invented[missing] <= 0.1" or "accuracy[*] >= 0.7".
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

pub fn run(command: Command, json: bool) -> Exit {
    let passed = match command {
        Command::Report {
            run: path,
            html,
            failed,
        } => {
            let run = Run::load(&path)?;
            for output in html.iter().chain(&failed) {
                if output.canonicalize().ok() == Some(path.canonicalize()?) {
                    return Err(
                        in_file(output, "this is the saved run; write to another file").into(),
                    );
                }
            }
            if let Some(page) = html {
                write_page(&page, &run.to_html())?;
            }
            if let Some(cases) = failed {
                Case::save_all(&run.failed_cases(), cases)?;
            }
            show_report(json, &run.summary(), &run)?;
            true
        }
        Command::Compare {
            baseline,
            candidate,
            fail_if_worse,
            no_regression,
            html,
        } => {
            let comparison = Run::load(&baseline)?.compare(&Run::load(&candidate)?)?;
            if let Some(page) = html {
                vet_target(&page, [baseline, candidate])?;
                write_page(&page, &comparison.to_html())?;
            }
            let worse = comparison.is_worse();
            let mut text = comparison.to_string();
            let mut regressed = Vec::new();
            for tag in no_regression {
                if let count @ 1.. = comparison.broken_in(&tag)?.len() {
                    text += &format!(
                        "FAIL  {count} of the cases tagged `{tag}` went from right to wrong\n"
                    );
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
            !(fail_if_worse && worse) && regressed.is_empty()
        }
        Command::Threshold {
            run: path,
            error_rate,
            model,
            out,
        } => {
            if !(error_rate > 0.0 && error_rate < 1.0) {
                return Err("--error-rate must be between 0 and 1, such as 0.05 for 5%".into());
            }
            out.iter().try_for_each(|out| vet_target(out, [&path]))?;
            let run = Run::load(&path)?;
            let models: BTreeSet<&String> = run
                .results
                .iter()
                .map(|result| &result.setup.model)
                .collect();
            let run = match model {
                Some(model) if models.contains(&model) => run.of_model(&model),
                Some(model) => {
                    return Err(
                        format!("the run has no answer of {model}, only of {models:?}").into(),
                    );
                }
                None => run,
            };
            let threshold = match run.threshold(error_rate) {
                Ok(threshold) => threshold,
                Err(error) => return refuse(json, &error),
            };
            if let Some(out) = out {
                threshold.save(&out)?;
            }
            show_report(json, &threshold, &threshold)?;
            true
        }
        Command::Gate {
            run,
            thresholds,
            file,
            confident,
        } => {
            let gate = match file {
                Some(file) => read(&file)?
                    .parse::<Gate>()
                    .map_err(|error| in_file(&file, error))?,
                None => thresholds.join("\n").parse::<Gate>()?,
            };
            let verdict = gate.confident(confident).check(&Run::load(run)?);
            show_report(
                json,
                &serde_json::json!({ "passed": verdict.passed(), "checks": verdict.checks, "notes": verdict.notes }),
                &verdict,
            )?;
            verdict.passed()
        }
        Command::SchemaDiff { old, new } => {
            let diff = schema::diff(&read(&old)?, &read(&new)?)?;
            show_report(
                json,
                &serde_json::json!({ "breaking": diff.is_breaking(), "changes": diff.changes }),
                &diff,
            )?;
            !diff.is_breaking()
        }
    };
    Ok(exit_code(passed))
}
