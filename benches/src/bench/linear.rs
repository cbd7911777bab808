//! Measures how time grows from 100 KB to 1 MB, for whole and streamed replies. Linear is 10x.

use structout_runtime::{LlmOutput, ViolationKind};
use tokio::runtime::Runtime;

use super::stream::with_structout;
use crate::Fallible;
use crate::in_process::{self, article, paragraphs};
use crate::measure::{ensure, medians, row, runtime};
use crate::stacks::structout::Article;

const KILOBYTES: [usize; 2] = [100, 1_000];
const ROUNDS: usize = 7;
/// Texts that open an object, a list, a string or a reasoning block. A reply that only repeats one
/// could take a parser quadratic time.
const OPENERS: [&str; 5] = ["{", "[", "{\"a\":", "\"", "<think>"];

/// A reply, and the paragraphs in it if it is acceptable.
type Case = (String, Option<Vec<String>>);

pub fn run() -> Fallible {
    let runtime = runtime()?;
    let clean = |kilobytes| (article(&paragraphs(kilobytes)), Some(paragraphs(kilobytes)));
    compare(&runtime, "A well-formed reply", KILOBYTES.map(clean))?;
    compare(
        &runtime,
        "A reply that needs repairs throughout",
        KILOBYTES.map(messy),
    )?;

    for opener in OPENERS {
        let case = |kilobytes: usize| (opener.repeat(kilobytes * 1_000 / opener.len()), None);
        compare(
            &runtime,
            &format!("Nothing but `{opener}`"),
            KILOBYTES.map(case),
        )?;
    }

    time_rejection("Refuse a 9 MB reply", &article(&paragraphs(9_000)))?;
    let down = "[".repeat(500_000);
    let up = "]".repeat(500_000);
    time_rejection(
        "Refuse a reply nested 500,000 deep",
        &format!("{{\"paragraphs\":{down}{up}}}"),
    )
}

/// Returns a reply that needs repairs throughout: it has reasoning, prose, a fence, a bare key,
/// single quotes, comments and a trailing comma, in 20-byte items.
fn messy(kilobytes: usize) -> Case {
    let count = kilobytes * 50;
    let items = "'a hopper', /* x */\n".repeat(count);
    let text = format!(
        "<think>Maybe {{this}}.</think>Here it is:\n```json\n{{paragraphs: [{items}]}}\n```"
    );
    (text, Some(vec!["a hopper".to_owned(); count]))
}

/// Times a small and a large reply, whole and streamed, and prints their row.
fn compare(runtime: &Runtime, work: &str, [small, large]: [Case; 2]) -> Fallible {
    let confirm = |read: Option<Vec<String>>, case: &Case| {
        ensure(read == case.1, format!("{work}: wrong result"))
    };

    let whole = |case: &Case| {
        confirm(
            Article::parse(&case.0)
                .ok()
                .map(|article| article.paragraphs),
            case,
        )
    };
    let streamed = |case: &Case| {
        confirm(
            runtime
                .block_on(with_structout(&in_process::client(&case.0)))
                .ok(),
            case,
        )
    };

    let [whole_small, whole_large, streamed_small, streamed_large] = medians(
        ROUNDS,
        [
            &mut || whole(&small),
            &mut || whole(&large),
            &mut || streamed(&small),
            &mut || streamed(&large),
        ],
    )?;

    let cell = |small: f64, large: f64| {
        format!(
            "{:.1}x ({:.2} to {:.2} ms)",
            large / small,
            small * 1e3,
            large * 1e3
        )
    };
    row(
        work,
        &[
            cell(whole_small, whole_large),
            cell(streamed_small, streamed_large),
        ],
    );
    Ok(())
}

/// Times the rejection of a reply that is past a limit, and prints its row.
fn time_rejection(work: &str, text: &str) -> Fallible {
    let mut refuse = || {
        let violations = Article::parse(text)
            .err()
            .ok_or("a reply past a limit was accepted")?;
        let names_a_limit = violations
            .iter()
            .any(|violation| violation.kind() == ViolationKind::Limit);
        ensure(
            names_a_limit,
            format!("{work}: the error names no limit: {violations}"),
        )
    };

    let [time] = medians(ROUNDS, [&mut refuse])?;
    row(
        work,
        &[format!("{:.3} ms", time * 1e3), "not timed".to_owned()],
    );
    Ok(())
}
