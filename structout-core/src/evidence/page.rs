//! The sources and the answer side by side, each value linked to its place.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::ops::Range;

use super::{Evidence, Placed, Quotes};
use crate::check::mask::masked;
use crate::html::{Text, head};
use crate::source::Source;
use crate::tree::{REDACTED, Style, Tree, Value};

/// How many of the values that overlap in one stretch it is marked for.
const MOST_OVERLAPS: usize = 8;

impl Quotes {
    /// One self-contained HTML page with the sources, each quoted value marked in them, and the answer beside them.
    /// The run's `sensitive` values are masked wherever they stand on it.
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("page.css"));
        // Writing to a string cannot fail.
        let _ = self.page(&mut out);
        out
    }

    fn page(&self, out: &mut String) -> fmt::Result {
        let Some((search, placed)) = self.0.as_deref().zip(self.placed()) else {
            return out.write_str("<title>Evidence</title></head><body><main><h1>No value is quoted</h1></main></body></html>\n");
        };
        // With no script, it takes a rule for each value to light it up on both sides.
        out.push_str("<style>\n");
        for at in 0..placed.evidence.len() {
            writeln!(
                out,
                "body:has(#s{at}:target, #v{at}:target) .q{at} {{ background: var(--chosen); }}"
            )?;
        }
        let name = Text(&search.contract.name);
        writeln!(out, "</style>\n<title>{name}</title></head><body><main>")?;
        let mut edges = Vec::new();
        for (at, evidence) in placed.evidence.iter().enumerate() {
            let start = placed.starts[at];
            edges.extend([(start, true, at), (start + evidence.bytes.len(), false, at)]);
        }
        edges.sort_unstable();
        let mut edges = &edges[..];
        let texts: Vec<_> = search
            .sources
            .all()
            .iter()
            .map(|source| &*source.text)
            .collect();
        let mut mask = search.mask.get().cloned().unwrap_or_default();
        mask.add(&placed.tree, false);
        let hidden = mask.find(&texts);
        let mut labels: Vec<_> = search
            .sources
            .all()
            .iter()
            .map(|source| source.label.clone())
            .collect();
        mask.apply(labels.iter_mut().map(|label| label as _).collect());
        for ((source, label), hidden) in search.sources.all().iter().zip(&labels).zip(&hidden) {
            let own;
            (own, edges) = edges
                .split_at(edges.partition_point(|edge| edge.0 <= source.start + source.text.len()));
            if !source.text.trim().is_empty() && (source.turns_back == 0 || !own.is_empty()) {
                marked(out, source, label, hidden, own, &placed.evidence)?;
            }
        }
        writeln!(out, "</main><aside><h1>{name}</h1><table>")?;
        let as_written = |at: usize| {
            let source = Source::index_at(search.sources.all(), placed.starts[at]);
            masked(
                texts[source],
                placed.evidence[at].bytes.clone(),
                &hidden[source],
            )
        };
        let (mut written, shown) = (Ok(()), placed.tree.clone().redacted(&mask));
        shown.walk(
            search.contract.wrapper.unwrap_or_default(),
            &mut |path, part| {
                if part.parts().next().is_none() && part.value != Value::Decoy {
                    written = written.and_then(|()| row(out, path, part, placed, &as_written));
                }
            },
        );
        written.and(out.write_str("</table></aside></body></html>\n"))
    }
}

/// Each edge is a position, whether a value starts there, and which. The text is cut at all of them, since values that
/// overlap cannot be nested.
fn marked(
    out: &mut String,
    source: &Source,
    label: &str,
    hidden: &[Range<usize>],
    edges: &[(usize, bool, usize)],
    all: &[Evidence],
) -> fmt::Result {
    let earlier = if source.turns_back > 0 {
        " <small>from an earlier turn</small>"
    } else {
        ""
    };
    // A browser drops the first line break of a `pre`.
    writeln!(out, "<h2><bdi>{}</bdi>{earlier}</h2><pre>", Text(label))?;
    let (mut open, mut written) = (BTreeSet::new(), 0);
    for &(position, starts, value) in edges {
        let text = &masked(&source.text, written..position - source.start, hidden);
        written = position - source.start;
        let shortest: Vec<usize> = open
            .iter()
            .take(MOST_OVERLAPS)
            .map(|(_, value)| *value)
            .collect();
        match shortest.first().filter(|_| !text.is_empty()) {
            Some(&first) => {
                let classes: Vec<_> = shortest.iter().map(|value| format!("q{value}")).collect();
                let paths: Vec<_> = shortest
                    .iter()
                    .map(|value| all[*value].path.as_str())
                    .collect();
                let both = if shortest.len() > 1 { " both" } else { "" };
                let unsure = if all[first].ambiguous || all[first].others > 0 {
                    " unsure"
                } else {
                    ""
                };
                let (classes, title, text) =
                    (classes.join(" "), Text(paths.join(", ")), Text(text));
                write!(
                    out,
                    "<a href=\"#v{first}\" class=\"{classes}{both}{unsure}\" title=\"{title}\">{text}</a>"
                )?;
            }
            None => write!(out, "{}", Text(text))?,
        }
        if starts {
            write!(out, "<i id=\"s{value}\"></i>")?;
            open.insert((all[value].bytes.len(), value));
        } else {
            open.remove(&(all[value].bytes.len(), value));
        }
    }
    writeln!(
        out,
        "{}</pre>",
        Text(masked(&source.text, written..source.text.len(), hidden))
    )
}

fn row(
    out: &mut String,
    path: &str,
    part: &Tree,
    placed: &Placed,
    as_written: &dyn Fn(usize) -> String,
) -> fmt::Result {
    let value = part
        .text()
        .map_or_else(|| part.to_plain(Style::Whole).to_string(), str::to_owned);
    let (name, shown) = (Text(path), Text(&value));
    let Some(&at) = placed.by_path.get(path) else {
        let note = if part.is_quoted {
            "<small>not found in any text</small>"
        } else {
            ""
        };
        return writeln!(
            out,
            "<tr><th>{name}</th><td><bdi>{shown}</bdi>{note}</td></tr>"
        );
    };
    write!(
        out,
        "<tr id=\"v{at}\" class=\"q{at}\"><th>{name}</th><td><a href=\"#s{at}\"><bdi>{shown}</bdi></a>"
    )?;
    let evidence = &placed.evidence[at];
    let written = as_written(at);
    if written != value && value != REDACTED {
        write!(
            out,
            "<small>written as <bdi>{}</bdi></small>",
            Text(written)
        )?;
    }
    if evidence.ambiguous {
        out.push_str("<small>can be read in another way</small>");
    }
    if evidence.others > 0 {
        write!(out, "<small>one of {} places</small>", evidence.others + 1)?;
    }
    writeln!(out, "</td></tr>")
}
