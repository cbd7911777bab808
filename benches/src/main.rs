//! Benchmarks of structout beside its peers. `docs/benchmarks.md` gives each method.

mod bench;
mod faults;
mod in_process;
mod ledger;
#[cfg(feature = "local")]
mod llama_cpp;
mod loopback;
mod measure;
mod scratch;
mod stacks;

use std::process::{Command, ExitCode};

/// A result whose error is only ever printed.
type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Benchmark = fn() -> Fallible;

/// The benchmarks in this build, by their names on the command line.
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("parse", bench::parse::run),
    ("schema", bench::schema::run),
    ("call", bench::call::run),
    ("compile", bench::compile::run),
    ("crates", bench::crates::run),
    ("stream", bench::stream::run),
    ("faults", bench::faults::run),
    ("linear", bench::linear::run),
    ("documents", bench::documents::run),
    ("examples", bench::examples::run),
    ("ranker", bench::ranker::run),
    ("load", bench::load::run),
    ("batch", bench::batch::run),
    #[cfg(feature = "provider-batch")]
    ("provider-batch", bench::provider_batch::run),
    #[cfg(feature = "pdf")]
    ("pdf", bench::pdf::run),
    #[cfg(feature = "pdf")]
    ("ocr", bench::pdf::run_ocr),
    #[cfg(feature = "job")]
    ("job", bench::job::run),
    #[cfg(feature = "allocations")]
    ("allocations", bench::allocations::run),
    #[cfg(feature = "local")]
    ("local", bench::local::run),
];

fn main() -> ExitCode {
    let names: Vec<String> = std::env::args_os()
        .skip(1)
        .map(|name| name.to_string_lossy().into())
        .collect();
    match run(&names) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Runs the named benchmarks. With no name or an unknown one, the error is the usage.
fn run(names: &[String]) -> Fallible {
    let find = |name: &String| BENCHMARKS.iter().find(|(known, _)| *known == name.as_str());
    let chosen = names
        .iter()
        .map(find)
        .collect::<Option<Vec<_>>>()
        .unwrap_or_default();

    match chosen.as_slice() {
        [] => {
            let known: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
            Err(format!(
                "usage: structout-bench NAME..\nthe names in this build: {}",
                known.join(" ")
            )
            .into())
        }
        _ if cfg!(debug_assertions) => {
            Err("a debug build measures nothing useful; add --release".into())
        }
        [(_, benchmark)] => benchmark(),
        _ => each_in_its_own_process(names),
    }
}

/// Runs each benchmark in a child process. Heap that one benchmark has freed would hide the next
/// one's growth.
fn each_in_its_own_process(names: &[String]) -> Fallible {
    let mut failed = Vec::new();
    for name in names {
        if !Command::new(std::env::current_exe()?)
            .arg(name)
            .status()?
            .success()
        {
            failed.push(name.as_str());
        }
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(format!("failed: {}", failed.join(" ")).into())
    }
}
