//! Renders the pages of a document for the evidence page, with a box around each value.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::ops::Range;

use super::Evidence;
use crate::document::{Layout, Location, Picture};
use crate::html::Escaped;

/// The most pages of one document that are drawn. The values on later ones are marked in its text.
const MAX_PAGES: usize = 50;

/// Writes the pages that have some of the `values`, or else the first page. Each value comes with its
/// index among all the evidence. Returns the indexes of the values that were boxed.
pub(super) fn write_pages(
    out: &mut String,
    layout: &dyn Layout,
    values: &[(usize, &Evidence)],
    secret: Option<&[Range<usize>]>,
) -> Result<BTreeSet<usize>, fmt::Error> {
    let mut pages = BTreeMap::<_, Vec<_>>::new();
    for &(index, evidence) in values {
        for found in layout.boxes(evidence.bytes.clone()) {
            pages
                .entry(found.page)
                .or_default()
                .push((index, evidence, found.bounds));
        }
    }
    if pages.is_empty() && layout.page_count() > 0 {
        pages.insert(0, Vec::new());
    }

    let mut boxed = BTreeSet::new();
    for (page, boxes) in pages.into_iter().take(MAX_PAGES) {
        let Picture { number, size, url } = match layout.picture(page, secret) {
            Ok(picture) => picture,
            Err(why) => {
                writeln!(out, "<small>A page is not drawn: {}</small>", Escaped(why))?;
                continue;
            }
        };

        writeln!(
            out,
            "<small>page {number}</small><figure><img alt=\"page {number}\" src=\"{}\">",
            Escaped(url)
        )?;
        for (index, evidence, bounds) in boxes {
            let id = if boxed.insert(index) {
                format!(" id=\"s{index}\"")
            } else {
                String::new()
            };
            let unsure = if evidence.ambiguous || evidence.others > 0 {
                " unsure"
            } else {
                ""
            };
            let [left, top, right, bottom] =
                [0, 1, 2, 3].map(|side| 100.0 * bounds[side] / size[side % 2]);
            writeln!(
                out,
                "<a{id} href=\"#v{index}\" class=\"q{index}{unsure}\" title=\"{}\" \
                 style=\"inset: {top:.2}% {:.2}% {:.2}% {left:.2}%\"></a>",
                Escaped(&evidence.path),
                100.0 - right,
                100.0 - bottom,
            )?;
        }
        out.push_str("</figure>\n");
    }
    Ok(boxed)
}

/// Returns a location in words, such as `invoice.pdf, page 2`.
pub(super) fn describe(location: &Location) -> String {
    let parts = [
        location.part.clone(),
        location.page.map(|number| format!("page {number}")),
        location.cell.clone(),
        location
            .paragraph
            .map(|number| format!("paragraph {number}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
