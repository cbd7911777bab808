//! Measures parsing and checking a valid reply, against `serde_json::from_str` with no checks.

use std::hint::black_box;

use serde_json::{Value, to_value};
use structout_runtime::LlmOutput;

use crate::Fallible;
use crate::measure::{ensure, medians, repeat, row};
use crate::stacks::structout::Ticket;
use crate::stacks::{REPLY, broken_replies, hand_made, rstructor};

const PARSES: u32 = 5_000;
const ROUNDS: usize = 101;

pub fn run() -> Fallible {
    confirm_the_same_checks()?;
    let [bare, ours, theirs, by_hand] = medians(
        ROUNDS,
        [
            &mut || {
                repeat(PARSES, || {
                    Ok(serde_json::from_str::<Ticket>(black_box(REPLY))?)
                })
            },
            &mut || repeat(PARSES, || Ok(Ticket::parse(black_box(REPLY))?)),
            &mut || repeat(PARSES, || rstructor::parse(black_box(REPLY))),
            &mut || repeat(PARSES, || hand_made::parse(black_box(REPLY))),
        ],
    )?;

    let nanoseconds = bare / f64::from(PARSES) * 1e9;
    let work = format!(
        "Parse and check {} bytes, against serde_json ({nanoseconds:.0} ns)",
        REPLY.len()
    );
    row(
        &work,
        &[ours, theirs, by_hand].map(|time| format!("{:.2}x", time / bare)),
    );
    Ok(())
}

/// Fails unless all stacks accept and reject the same replies, which makes their times comparable.
fn confirm_the_same_checks() -> Fallible {
    let expected: Value = serde_json::from_str(REPLY)?;
    let values = [
        to_value(Ticket::parse(REPLY)?)?,
        to_value(rstructor::parse(REPLY)?)?,
        to_value(hand_made::parse(REPLY)?)?,
    ];
    ensure(
        values.iter().all(|value| *value == expected),
        "the stacks read different values",
    )?;

    for reply in broken_replies()? {
        let all_reject = Ticket::parse(&reply).is_err()
            && rstructor::parse(&reply).is_err()
            && hand_made::parse(&reply).is_err();
        ensure(all_reject, format!("a stack accepts {reply}"))?;
    }
    Ok(())
}
