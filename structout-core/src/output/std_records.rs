//! [`LlmOutput`] for the types of the standard library and serde_json that serde writes as a struct
//! or an enum. Each takes its shape from a type here that has the same JSON.

use std::ops::{Bound, Range, RangeFrom, RangeInclusive, RangeTo};
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::std_types::output;
use crate::LlmOutput;
use crate::check::{At, CanonicalPart};
use crate::shape::Shape;
use crate::violation::Violation;

// The model reads these doc comments too.
/// A length of time.
#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "Duration", deny_unknown_fields)]
struct DurationForm {
    /// The whole seconds.
    secs: u64,
    /// The nanoseconds beyond those, which are mostly 0.
    #[llm(range(max = 999_999_999))]
    nanos: u32,
}

/// A time, counted from 1970-01-01T00:00:00Z.
#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "SystemTime", deny_unknown_fields)]
struct SystemTimeForm {
    secs_since_epoch: u64,
    #[llm(range(max = 999_999_999))]
    nanos_since_epoch: u32,
}

/// A range, which does not include its end.
#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate, rule = Self::in_order)]
#[serde(rename = "Range")]
struct RangeForm<T: PartialOrd> {
    start: T,
    end: T,
}

/// A range, which includes its end.
#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate, rule = Self::in_order)]
#[serde(rename = "RangeInclusive")]
struct RangeInclusiveForm<T: PartialOrd> {
    start: T,
    end: T,
}

impl<T: PartialOrd> RangeForm<T> {
    fn in_order(&self) -> Result<(), Violation> {
        in_order(&self.start, &self.end)
    }
}

impl<T: PartialOrd> RangeInclusiveForm<T> {
    fn in_order(&self) -> Result<(), Violation> {
        in_order(&self.start, &self.end)
    }
}

fn in_order<T: PartialOrd>(start: &T, end: &T) -> Result<(), Violation> {
    if start > end {
        return Err(Violation::new("must not be before the start").at("end"));
    }
    Ok(())
}

#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "RangeFrom")]
struct RangeFromForm<T> {
    start: T,
}

/// A range, which does not include its end.
#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "RangeTo")]
struct RangeToForm<T> {
    end: T,
}

#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "Bound")]
enum BoundForm<T> {
    Unbounded,
    Included(T),
    Excluded(T),
}

#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "Result")]
enum ResultForm<T, E> {
    Ok(T),
    Err(E),
}

#[derive(Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[serde(rename = "Number", untagged)]
enum NumberForm {
    Whole(i64),
    Large(u64),
    Fraction(f64),
}

/// Visits the `values` as the fields of a struct, or of the variant at this index.
fn walk_fields<T: LlmOutput>(at: &At<'_>, shape: &'static Shape, variant: usize, values: &[&T]) {
    let fields = at.enter(shape, variant);
    for (index, value) in values.iter().enumerate() {
        value.__walk(&fields.at(index));
    }
}

output!([] Duration = DurationForm::SHAPE, |time, at| {
    walk_fields(at, Self::SHAPE, 0, &[&time.as_secs(), &time.subsec_nanos().into()]);
});
output!([] SystemTime = SystemTimeForm::SHAPE, |time, at| {
    match time.duration_since(Self::UNIX_EPOCH) {
        Ok(since) => since.__walk(at),
        Err(_) => at.refuse("must not be before 1970"),
    }
});
output!([T: LlmOutput + PartialOrd + Clone] Range<T> = RangeForm::<T>::SHAPE, |range, at| {
    let Range { start, end } = range.clone();
    RangeForm { start, end }.__walk(at);
});
output!([T: LlmOutput + PartialOrd + Clone] RangeInclusive<T> = RangeInclusiveForm::<T>::SHAPE,
    |range, at| {
        let (start, end) = range.clone().into_inner();
        RangeInclusiveForm { start, end }.__walk(at);
    }
);
output!([T: LlmOutput] RangeFrom<T> = RangeFromForm::<T>::SHAPE,
    |range, at| walk_fields(at, Self::SHAPE, 0, &[&range.start]));
output!([T: LlmOutput] RangeTo<T> = RangeToForm::<T>::SHAPE,
    |range, at| walk_fields(at, Self::SHAPE, 0, &[&range.end]));
output!([T: LlmOutput] Bound<T> = BoundForm::<T>::SHAPE, |bound, at| match bound {
    Self::Unbounded => walk_fields::<T>(at, Self::SHAPE, 0, &[]),
    Self::Included(value) => walk_fields(at, Self::SHAPE, 1, &[value]),
    Self::Excluded(value) => walk_fields(at, Self::SHAPE, 2, &[value]),
});
output!([T: LlmOutput, E: LlmOutput] Result<T, E> = ResultForm::<T, E>::SHAPE,
    |result, at| match result {
        Ok(value) => walk_fields(at, Self::SHAPE, 0, &[value]),
        Err(error) => walk_fields(at, Self::SHAPE, 1, &[error]),
    }
);
output!([] serde_json::Number = NumberForm::SHAPE, |number, at| if at.inspects() {
    at.write_canonical(CanonicalPart::Text(&number.to_string()));
});
