//! Measures getting a type's schema after the first time.

use rstructor::SchemaType;
use structout_runtime::LlmOutput;

use crate::measure::{medians, repeat, row};
use crate::{Fallible, stacks};

/// The size of structout's timed block. A cached schema comes too fast to time in blocks as small
/// as the peers'.
const LOOKUPS: u32 = 200_000;
/// The size of the peers' timed blocks. They build the schema each time.
const BUILDS: u32 = 500;
const ROUNDS: usize = 101;

pub fn run() -> Fallible {
    let [ours, theirs, by_hand] = medians(
        ROUNDS,
        [
            &mut || {
                repeat(LOOKUPS, || {
                    Ok(<stacks::structout::Ticket as LlmOutput>::schema())
                })
            },
            &mut || {
                repeat(BUILDS, || {
                    Ok(<stacks::rstructor::Ticket as SchemaType>::schema())
                })
            },
            &mut || {
                repeat(BUILDS, || {
                    Ok(schemars::schema_for!(stacks::hand_made::Ticket))
                })
            },
        ],
    )?;

    let ours = ours / f64::from(LOOKUPS);
    let peer = |block: f64| {
        let time = block / f64::from(BUILDS);
        format!("{:.0}x ({:.0} ns)", time / ours, time * 1e9)
    };
    row(
        "Get a schema after the first time",
        &[
            format!("1x ({:.1} ns)", ours * 1e9),
            peer(theirs),
            peer(by_hand),
        ],
    );
    Ok(())
}
