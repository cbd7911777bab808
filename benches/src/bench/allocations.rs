//! Counts the allocations made in getting a type's schema after the first time.

use std::alloc::System;
use std::hint::black_box;

use rstructor::SchemaType;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use structout_runtime::LlmOutput;

use crate::measure::row;
use crate::{Fallible, stacks};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

pub fn run() -> Fallible {
    let counts = [
        allocations_when_warm(<stacks::structout::Ticket as LlmOutput>::schema),
        allocations_when_warm(<stacks::rstructor::Ticket as SchemaType>::schema),
        allocations_when_warm(|| schemars::schema_for!(stacks::hand_made::Ticket)),
    ];

    row(
        "Allocations to get a schema after the first time",
        &counts.map(|count| count.to_string()),
    );
    Ok(())
}

/// Runs `work` twice, and returns the number of allocations of the second run.
fn allocations_when_warm<T>(work: impl Fn() -> T) -> usize {
    black_box(work());

    let region = Region::new(ALLOCATOR);
    black_box(work());
    let change = region.change();
    change.allocations + change.reallocations
}
