//! `structout eval`: runs labelled cases on a JSON Schema or a bundle.

use std::path::PathBuf;

use futures_util::stream;
use structout_runtime::ErrorKind;
use structout_runtime::eval::{Case, CaseResult, Cases, Comparer, Eval};

use crate::call_builder::CallOptions;
use crate::files::{validate_output_path, write_page};
use crate::output::{Exit, exit_code, show_report};
use crate::progress::{advance, progress_bar};
use crate::spending::{SpendingArguments, estimate};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: CallOptions,
    /// The labelled cases, in JSON Lines or CSV
    #[arg(long, value_name = "FILE")]
    cases: PathBuf,
    /// Where to save the run; an interrupted one goes on from RUN.partial
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
    /// Compare a field, or all, other than exactly: normalised, unordered or within:AMOUNT, with commas
    /// between them; it can be repeated
    #[arg(long, value_name = "[FIELD=]WAYS", value_parser = parse_comparison)]
    compare: Vec<(String, Comparer)>,
    #[command(flatten)]
    spending: SpendingArguments,
}

/// Parses a field's path and its comparer, such as `total=within:0.01`. The path of all fields is empty.
fn parse_comparison(text: &str) -> Result<(String, Comparer), &'static str> {
    let (path, ways) = text.rsplit_once('=').unwrap_or(("", text));
    let add = |comparer: Comparer, way: &str| match way.split_once(':').unwrap_or((way, "")) {
        ("exact", "") => Ok(comparer),
        ("normalised" | "normalized", "") => Ok(comparer.normalised()),
        ("unordered", "") => Ok(comparer.unordered()),
        ("within", amount) => Ok(comparer.within(crate::spending::parse_amount(amount)?)),
        _ => Err("the ways are exact, normalised, unordered and within:AMOUNT"),
    };
    Ok((
        path.to_owned(),
        ways.split(',').try_fold(Comparer::exact(), add)?,
    ))
}

/// Runs the cases, saves the run and shows its summary. The exit code says whether every case was
/// answered, or refused as its label expects.
pub async fn run(arguments: Arguments, json: bool) -> Exit {
    let Arguments {
        options,
        cases,
        out,
        compare,
        spending,
    } = arguments;

    // No output may overwrite an input, or the other output.
    let inputs = options.read_paths().chain([&cases]).cloned();
    let inputs: Vec<_> = inputs.chain(spending.paths()).collect();
    validate_output_path(&out, &inputs)?;
    if let Some(page) = &options.html {
        validate_output_path(page, inputs.iter().chain([&out]))?;
    }

    let bar = progress_bar();
    let mut builder = if spending.estimate {
        options.open_offline()?
    } else {
        options.open()?
    };
    spending.set_prices(&mut builder)?;
    builder.count_requests(&bar);
    let name = cases
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let cases = Cases::read_with(&builder.output, &cases, &options.documents.reader())?;
    if spending.estimate {
        let call = |case: &Case| {
            let call = case.add_history_and_context(builder.call(&case.input));
            (case.id.clone(), call.map_err(|error| error.to_string()))
        };
        return estimate(stream::iter(cases.iter().map(call)), json).await;
    }

    builder.client = spending.add_cache_and_rate_limits(builder.client).await?;
    builder
        .prepare_and_start_bar(&bar, cases.iter().len())
        .await?;

    let shown_bar = bar.clone();
    let add_comparer = |eval: Eval<_>, (path, comparer)| eval.compare(path, comparer);
    let eval = (compare
        .into_iter()
        .fold(Eval::new(name, cases), add_comparer))
    .cached(true)
    .batch(spending.add_stop_conditions(builder.batch()))
    .save(out)
    .on_progress(move |progress| advance(&shown_bar, progress.done, progress.failed));
    let run = eval.run(|case| builder.call(&case.input)).await?;
    bar.finish_and_clear();

    if let Some(page) = &options.html {
        write_page(page, &run.to_html())?;
    }
    show_report(json, &run.summary(), &run)?;

    let is_expected_refusal =
        |result: &CaseResult| result.case.refusal && result.error == Some(ErrorKind::Refused);
    Ok(exit_code(run.results.iter().all(|result| {
        result.answered || is_expected_refusal(result)
    })))
}
