//! Reads chunks again where the first answers show that a chunk has seen too little: only a part of
//! a long item, rows without their section's heading, or an item without a value that stands far away.

use std::collections::HashSet;
use std::ops::Range;

use super::document::Document;
use super::far_values::FarValues;
use super::headings::Headings;
use super::long_items::{Cuts, widen_at};
use super::reader::Reader;
use super::sections::LostHeadings;
use crate::Violation;
use crate::model::Failure;
use crate::run::{Driver, Stop};

/// How often the cuts may be widened. Each reading can show that items are longer than was known.
const MAX_REREADS: usize = 5;

/// The chunks whose answers are to be merged.
pub(super) struct Reread {
    pub(super) chunks: Vec<Range<usize>>,
    /// A violation for each reason why the chunks may still have seen too little.
    pub(super) doubts: Vec<Violation>,
    /// The passages that were read to tell headings from other lines.
    pub(super) wanted: HashSet<Range<usize>>,
    /// The failures of the excerpts that were read to check the items' nulls.
    pub(super) failures: Vec<Failure>,
}

/// Reads again those of the `chunks` that have seen too little.
pub(super) async fn reread(
    reader: &mut Reader<'_>,
    driver: &mut Driver,
    document: &mut Document,
    chunks: &[Range<usize>],
) -> Result<Reread, Stop> {
    // Long items come first, since the first line of one would pass for a heading.
    let (mut chunks, mut long_item) =
        reread_at_unsafe_cuts(reader, driver, document, chunks).await?;

    let mut lost = LostHeadings::find(document, &chunks);
    if let Some(unread) = document.unread(&lost.wanted) {
        reader.read_passages(driver, document, unread).await?;
        lost = LostHeadings::find(document, &chunks);
    }

    if !lost.kinds.is_empty() {
        (chunks, long_item) = reread_under(reader, driver, document, &chunks, lost.kinds).await?;
    }

    let mut far = far_values(reader, driver, document, &chunks).await?;
    if !far.kinds.is_empty() {
        (chunks, long_item) = reread_under(reader, driver, document, &chunks, far.kinds).await?;
        far = far_values(reader, driver, document, &chunks).await?;
    }
    Ok(Reread {
        chunks,
        doubts: long_item
            .into_iter()
            .chain(lost.doubt.or(far.doubt))
            .collect(),
        wanted: lost.wanted,
        failures: far.failures,
    })
}

/// Reads the chunks below the headings of these `kinds` again, each with the nearest of each kind.
async fn reread_under(
    reader: &mut Reader<'_>,
    driver: &mut Driver,
    document: &mut Document,
    chunks: &[Range<usize>],
    kinds: Vec<Headings>,
) -> Result<(Vec<Range<usize>>, Option<Violation>), Stop> {
    document.add_section_headings(kinds);
    let chunks = reader
        .read_chunks(driver, document, chunks.to_vec())
        .await?;
    // With their headings the chunks may find further items, and those may be long.
    reread_at_unsafe_cuts(reader, driver, document, &chunks).await
}

/// Reads the items that lack a value together with the text that may have it.
async fn far_values(
    reader: &mut Reader<'_>,
    driver: &mut Driver,
    document: &mut Document,
    chunks: &[Range<usize>],
) -> Result<FarValues, Stop> {
    // A chunk that has failed ends the call, so nothing more is paid for.
    let has_failed = |chunk| document.answer(&document.passage_of(chunk)).is_none();
    if chunks.iter().any(has_failed) {
        return Ok(FarValues::default());
    }

    let found = FarValues::find(document, chunks);
    if found.unread.is_empty() {
        return Ok(found);
    }
    reader.read_excerpts(driver, document, found.unread).await?;
    Ok(FarValues::find(document, chunks))
}

/// Reads the text around each cut that may divide a long item again, in longer passages. Returns the
/// chunks, and a violation if even that may be too little.
async fn reread_at_unsafe_cuts(
    reader: &mut Reader<'_>,
    driver: &mut Driver,
    document: &mut Document,
    chunks: &[Range<usize>],
) -> Result<(Vec<Range<usize>>, Option<Violation>), Stop> {
    let contract = driver.machine().contract().clone();
    let mut chunks = chunks.to_vec();
    let mut rereads = 0;
    while let Some(cuts) = Cuts::of(&contract, document, &chunks) {
        let unsafe_cuts = cuts.unsafe_cuts();
        if let Some(unread) = document.unread(&cuts.wanted(&unsafe_cuts)) {
            reader.read_passages(driver, document, unread).await?;
            continue;
        }

        let doubt = cuts.doubt(&unsafe_cuts);
        if cuts.has_long_item() || !unsafe_cuts.is_empty() {
            let wanted = cuts
                .expected_chars()
                .max(cuts.longest_cut_record(&unsafe_cuts));
            document.item_chars = document.item_chars.max(wanted);
        }
        if unsafe_cuts.is_empty() || rereads == MAX_REREADS {
            return Ok((chunks, doubt));
        }

        // A passage that stays the same has its answer already, and costs no request.
        rereads += 1;
        chunks = widen_at(document, &chunks, &unsafe_cuts);
        chunks = reader.read_chunks(driver, document, chunks).await?;
    }
    Ok((chunks, None))
}
