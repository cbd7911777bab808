//! What the benchmarks share: timing, memory figures, and printing a row of results.

use std::hint::black_box;
use std::time::Instant;

use tokio::runtime::{Builder, Runtime};

use crate::Fallible;

/// One side of a comparison: a block of work to time.
pub type Side<'a> = &'a mut dyn FnMut() -> Fallible;

/// Returns each side's median time in seconds. Every round runs all sides, starting from a
/// different one, so that drift in the computer's speed affects them alike.
pub fn medians<const N: usize>(rounds: usize, sides: [Side<'_>; N]) -> Fallible<[f64; N]> {
    let mut samples: [Vec<f64>; N] = std::array::from_fn(|_| Vec::with_capacity(rounds));
    for round in 0..rounds {
        for turn in 0..N {
            let side = (round + turn) % N;
            let start = Instant::now();
            (sides[side])()?;
            samples[side].push(start.elapsed().as_secs_f64());
        }
    }

    Ok(samples.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}

/// Does `work` this many times, in a way that the optimizer cannot drop.
pub fn repeat<T>(times: u32, mut work: impl FnMut() -> Fallible<T>) -> Fallible {
    for _ in 0..times {
        black_box(work()?);
    }
    Ok(())
}

/// Returns the runtime for clients. It has one thread, which leaves another core to the server.
pub fn runtime() -> Fallible<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

/// Returns the memory that this process holds now, in MiB.
pub fn resident_mib() -> Fallible<f64> {
    status_mib(std::process::id(), "VmRSS:")
}

/// Returns the peak memory of this process, in MiB.
pub fn peak_mib() -> Fallible<f64> {
    peak_mib_of(std::process::id())
}

/// Returns the peak memory of the process with this id, in MiB.
pub fn peak_mib_of(process: u32) -> Fallible<f64> {
    status_mib(process, "VmHWM:")
}

/// Reads the memory figure `key` from a process's status in `/proc`, in MiB.
fn status_mib(process: u32, key: &str) -> Fallible<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))
        .map_err(|error| format!("memory figures need Linux's /proc: {error}"))?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    Ok(kib
        .ok_or_else(|| format!("/proc/{process}/status has no {key}"))?
        .parse::<f64>()?
        / 1024.0)
}

/// Fails with the message `otherwise` unless the condition holds.
pub fn ensure(holds: bool, otherwise: impl Into<String>) -> Fallible {
    if holds {
        Ok(())
    } else {
        Err(Into::<String>::into(otherwise).into())
    }
}

/// Prints a row of a Markdown table.
pub fn row(work: &str, cells: &[String]) {
    println!("| {work} | {} |", cells.join(" | "));
}
