//! Renders evidence as an HTML page: the sources and the answer side by side, with each value
//! linked to its place, which is its range in a source.
//!
//! For the evidence at index `n`, `#sn` is its place in a source, `#vn` its row in the answer, and
//! the class `qn` marks both.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;

use super::pictures::{describe, write_pages};
use super::{Evidence, Inner, Placed, Quotes, Remarks};
use crate::check::mask::{Mask, masked};
use crate::html::{Escaped, head};
use crate::source::{INPUT_LABEL, Source};
use crate::tree::{REDACTED, Style, Tree, Value};

/// The most overlapping values that one piece of a source is marked for. The shortest are kept.
const MAX_OVERLAPS: usize = 8;

const EMPTY_PAGE: &str = "<title>Evidence</title></head><body><main><h1>No value is quoted</h1>\
    </main></body></html>\n";

/// The start or the end of one value's place. At one position, ends sort before starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    /// The byte offset in all the sources laid end to end.
    position: usize,
    is_start: bool,
    /// The index of the value's evidence.
    index: usize,
}

/// All that one page is rendered from.
struct Page<'a> {
    inner: &'a Inner,
    placed: &'a Placed,
    remarks: &'a Remarks,
    /// The sensitive values of the run and of the answer.
    mask: Mask,
    /// For each source, the ranges of its text that hold a sensitive value.
    hidden: Vec<Vec<Range<usize>>>,
}

impl Quotes {
    /// Returns one self-contained HTML page with the sources, each quoted value marked in them, and
    /// the answer beside them. A document's pages are drawn, with a box around each value. The run's `sensitive` values are masked wherever they stand on it.
    #[doc(alias = "visualize", alias = "highlight")]
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("page.css"));
        if let (Some(inner), Some(placed)) = (&self.0, self.placed()) {
            let none = Remarks::default();
            // Writing to a string cannot fail.
            let _ = Page::new(inner, placed, inner.remarks.get().unwrap_or(&none)).write(&mut out);
        } else {
            out.push_str(EMPTY_PAGE);
        }
        out
    }
}

impl<'a> Page<'a> {
    fn new(inner: &'a Inner, placed: &'a Placed, remarks: &'a Remarks) -> Self {
        let mut mask = remarks.mask.clone();
        mask.add(&placed.tree, false);

        let sources = inner.sources.all();
        let texts: Vec<_> = sources.iter().map(|source| &*source.text).collect();
        let hidden = mask.find(&texts);
        Self {
            inner,
            placed,
            remarks,
            mask,
            hidden,
        }
    }

    /// Writes all of the page that comes after the shared head.
    fn write(&self, out: &mut String) -> fmt::Result {
        // With no script, it takes a CSS rule for each value to highlight it on both sides.
        out.push_str("<style>\n");
        for n in 0..self.placed.evidence.len() {
            writeln!(
                out,
                "body:has(#s{n}:target, #v{n}:target) .q{n} {{ background: var(--chosen); }}"
            )?;
        }

        let name = Escaped(&self.inner.contract.name);
        let input = self
            .inner
            .sources
            .all()
            .iter()
            .rfind(|source| source.label == INPUT_LABEL);
        let file = input.and_then(|input| input.layout.as_ref()?.name());
        let title = Escaped(self.masked(file.unwrap_or(&self.inner.contract.name)));
        writeln!(out, "</style>\n<title>{title}</title></head><body><main>")?;
        self.write_sources(out)?;
        write!(out, "</main><aside><h1>{name}</h1>")?;
        if let Some(failure) = &self.remarks.failure {
            write!(
                out,
                "<p role=\"alert\">{}</p>",
                Escaped(self.masked(failure))
            )?;
        }
        out.push_str("<table>\n");
        self.write_answer(out)?;
        out.write_str("</table></aside></body></html>\n")
    }

    /// Returns a name or a message without the sensitive values in it.
    fn masked(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.mask.apply(vec![&mut text]);
        text
    }

    /// Returns the start and the end of each value's place, sorted.
    fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (index, evidence) in self.placed.evidence.iter().enumerate() {
            let edge = |position, is_start| Edge {
                position,
                is_start,
                index,
            };
            let start = self.placed.starts[index];
            edges.extend([edge(start, true), edge(start + evidence.bytes.len(), false)]);
        }
        edges.sort_unstable();
        edges
    }

    /// Writes this turn's sources, and those of earlier turns that are quoted.
    fn write_sources(&self, out: &mut String) -> fmt::Result {
        let sources = self.inner.sources.all();
        let label = |source: &Source| match source.layout.as_ref().and_then(|layout| layout.name())
        {
            Some(file) if source.label == INPUT_LABEL => file.to_owned(),
            Some(file) => format!("{}: {file}", source.label),
            None => source.label.clone(),
        };
        let mut labels: Vec<_> = sources.iter().map(label).collect();
        self.mask
            .apply(labels.iter_mut().map(|label| label as _).collect());

        let edges = self.edges();
        let mut remaining = &edges[..];
        for (index, source) in sources.iter().enumerate() {
            let end = source.start + source.text.len();
            let (own, later) =
                remaining.split_at(remaining.partition_point(|edge| edge.position <= end));
            remaining = later;

            let is_earlier = source.turns_back > 0;
            if source.text.trim().is_empty() || (is_earlier && own.is_empty()) {
                continue;
            }

            let label = Escaped(&labels[index]);
            let note = if is_earlier {
                " <small>from an earlier turn</small>"
            } else {
                ""
            };
            write!(out, "<h2><bdi>{label}</bdi>{note}</h2>")?;
            self.write_source(out, index, own)?;
        }
        Ok(())
    }

    /// Writes a source's pages, if it is a document that has some, and its text. The `edges` are those
    /// of its values.
    fn write_source(&self, out: &mut String, index: usize, edges: &[Edge]) -> fmt::Result {
        let source = &self.inner.sources.all()[index];
        let all = &self.placed.evidence;
        let paged = source
            .layout
            .as_ref()
            .filter(|layout| layout.page_count() > 0);

        let mut boxed = BTreeSet::new();
        if let Some(layout) = paged {
            let starts = edges.iter().filter(|edge| edge.is_start);
            let values: Vec<_> = starts.map(|edge| (edge.index, &all[edge.index])).collect();
            let secret = (!self.mask.is_empty()).then(|| self.mask.find(&[layout.text()]).concat());
            boxed = write_pages(out, &**layout, &values, secret.as_deref())?;

            let open = if boxed.len() < values.len() {
                " open"
            } else {
                ""
            };
            write!(
                out,
                "<details{open}><summary>The text that the model was given</summary>"
            )?;
        }

        // A browser drops a line break right after `<pre>`, so one is written to protect the source's own.
        out.push_str("<pre>\n");
        write_marked_text(out, source, &self.hidden[index], edges, all, &boxed)?;
        out.write_str(if paged.is_some() {
            "</pre></details>\n"
        } else {
            "</pre>\n"
        })
    }

    /// Writes a table row for each leaf of the answer.
    fn write_answer(&self, out: &mut String) -> fmt::Result {
        let shown = self.placed.tree.clone().redacted(&self.mask);
        let root_path = self.inner.contract.wrapper.unwrap_or_default();

        let mut result = Ok(());
        shown.walk(root_path, &mut |path, part| {
            // A decoy is a member that is added for serde alone, and is no part of the answer.
            if part.parts().next().is_none() && part.value != Value::Decoy {
                result = result.and_then(|()| self.write_row(out, path, part));
            }
        });
        result
    }

    /// Writes the row of one `leaf`, with a link to its place and notes on how it was found.
    fn write_row(&self, out: &mut String, path: &str, leaf: &Tree) -> fmt::Result {
        let value = match leaf.text() {
            Some(text) => text.to_owned(),
            None => leaf.to_plain(Style::Verbatim).to_string(),
        };
        let name = Escaped(path);
        let shown = Escaped(&value);
        let confidence = self.remarks.confidence.get(path);
        let confidence = confidence.map_or(String::new(), |value| {
            format!("<small>confidence {value:.2}</small>")
        });

        let Some(n) = self.placed.index_of(path) else {
            let note = if leaf.is_quoted {
                "<small>not found in any text</small>"
            } else {
                ""
            };
            return writeln!(
                out,
                "<tr><th>{name}</th><td><bdi>{shown}</bdi>{note}{confidence}</td></tr>"
            );
        };
        write!(out, "<tr id=\"v{n}\" class=\"q{n}\"><th>{name}</th>")?;
        write!(out, "<td><a href=\"#s{n}\"><bdi>{shown}</bdi></a>")?;

        let evidence = &self.placed.evidence[n];
        let source = Source::index_at(self.inner.sources.all(), self.placed.starts[n]);
        let written = masked(
            evidence.source_text(),
            evidence.bytes.clone(),
            &self.hidden[source],
        );
        if written != value && value != REDACTED {
            let written = Escaped(written);
            write!(out, "<small>written as <bdi>{written}</bdi></small>")?;
        }
        if let Some(location) = evidence.location() {
            write!(
                out,
                "<small><bdi>{}</bdi></small>",
                Escaped(self.masked(&describe(location)))
            )?;
        }
        if evidence.ambiguous {
            out.push_str("<small>can be read in another way</small>");
        }
        if evidence.others > 0 {
            write!(out, "<small>one of {} places</small>", evidence.others + 1)?;
        }
        writeln!(out, "{confidence}</td></tr>")
    }
}

/// Writes a source's text with its `hidden` ranges masked and its quoted values marked. The text is
/// cut at every edge, since values that overlap cannot be nested elements. The links to the `boxed`
/// values lead to their pages instead.
fn write_marked_text(
    out: &mut String,
    source: &Source,
    hidden: &[Range<usize>],
    edges: &[Edge],
    all: &[Evidence],
    boxed: &BTreeSet<usize>,
) -> fmt::Result {
    // This holds the length and the index of each value that has started and not ended.
    let mut open = BTreeSet::new();
    let mut written_to = 0;
    for edge in edges {
        let offset = edge.position - source.start;
        let piece = masked(&source.text, written_to..offset, hidden);
        let shortest: Vec<usize> = open
            .iter()
            .take(MAX_OVERLAPS)
            .map(|(_, index)| *index)
            .collect();
        write_piece(out, &piece, &shortest, all)?;
        written_to = offset;

        let entry = (all[edge.index].bytes.len(), edge.index);
        if edge.is_start {
            if !boxed.contains(&edge.index) {
                write!(out, "<i id=\"s{}\"></i>", edge.index)?;
            }
            open.insert(entry);
        } else {
            open.remove(&entry);
        }
    }

    let rest = masked(&source.text, written_to..source.text.len(), hidden);
    write_piece(out, &rest, &[], all)
}

/// Writes the text between two edges. `covering` holds the indexes of the values that it is a part
/// of, and it links to the first of them.
fn write_piece(out: &mut String, piece: &str, covering: &[usize], all: &[Evidence]) -> fmt::Result {
    let text = Escaped(piece);
    if covering.is_empty() || piece.is_empty() {
        return write!(out, "{text}");
    }

    let first = covering[0];
    let mut classes: Vec<_> = covering.iter().map(|index| format!("q{index}")).collect();
    if covering.len() > 1 {
        classes.push("both".to_owned());
    }
    if all[first].ambiguous || all[first].others > 0 {
        classes.push("unsure".to_owned());
    }
    let classes = classes.join(" ");

    let paths: Vec<_> = covering.iter().map(|index| &*all[*index].path).collect();
    let title = Escaped(paths.join(", "));
    write!(
        out,
        "<a href=\"#v{first}\" class=\"{classes}\" title=\"{title}\">{text}</a>"
    )
}
