//! Writes the parts of a stream's events that may go to a browser. A report, a history and a tool's
//! arguments, result and cause stay behind, since they can hold what its user must not see.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::Violations;
use crate::run::{Outcome, Report};
use crate::tool::ToolRecord;

pub(super) fn tool<S: Serializer>(record: &ToolRecord, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(Some(3))?;
    map.serialize_entry("id", &record.id)?;
    map.serialize_entry("name", &record.name)?;
    map.serialize_entry("status", &record.status)?;
    map.end()
}

pub(super) fn outcome<T: Serialize, S: Serializer>(
    outcome: &Outcome<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map([("value", &outcome.value)])
}

pub(super) fn nothing<S: Serializer>(_: &Report, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_map(Some(0))?.end()
}

pub(super) fn violations<S: Serializer>(
    all: &Violations,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().map(ToString::to_string))
}
