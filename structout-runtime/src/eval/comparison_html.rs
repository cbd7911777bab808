//! The comparison of two runs as an HTML page.

use std::fmt::{self, Write};

use structout_core::html::{Escaped, head};

use super::html::write_case;
use super::{Comparison, Flip, Paired};

impl Comparison {
    /// Returns the comparison as one self-contained HTML page, with both results of every case that
    /// flipped.
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("report.css"));
        // Writing to a string cannot fail.
        let _ = self.write_page(&mut out);
        out
    }

    fn write_page(&self, out: &mut String) -> fmt::Result {
        out.push_str("<title>Comparison</title></head><body><h1>Baseline and candidate</h1>");
        self.write_metadata(out)?;
        for note in &self.notes {
            writeln!(out, "<p><small>{}</small></p>", Escaped(note))?;
        }
        self.write_rates(out)?;
        self.write_flips(out)?;
        out.write_str("</body></html>\n")
    }

    /// Writes what was run, in a column for each run and a row for each heading that either has.
    fn write_metadata(&self, out: &mut String) -> fmt::Result {
        let [before, after] = &self.metadata;
        let mut headings: Vec<_> = before.iter().map(|(heading, _)| *heading).collect();
        for (heading, _) in after {
            if before.iter().all(|(other, _)| other != heading) {
                headings.push(heading);
            }
        }

        out.push_str("<table class=\"runs\"><tr><th></th><th>baseline</th><th>candidate</th></tr>");
        for heading in headings {
            write!(out, "<tr><th>{heading}</th>")?;
            for metadata in [before, after] {
                let row = metadata.iter().find(|(other, _)| *other == heading);
                let value = row.map_or("", |(_, value)| value);
                write!(out, "<td>{}</td>", Escaped(value))?;
            }
            out.push_str("</tr>\n");
        }
        out.write_str("</table>")
    }

    /// Writes the cases that flipped, grouped by the direction of the change.
    fn write_flips(&self, out: &mut String) -> fmt::Result {
        let mut broken = Vec::new();
        let mut still_wrong = Vec::new();
        let mut fixed = Vec::new();
        for flip in &self.flips {
            if flip.after.is_correct() {
                fixed.push(flip);
            } else if flip.before.is_correct() {
                broken.push(flip);
            } else {
                still_wrong.push(flip);
            }
        }

        for (title, flips) in [
            ("Broken", broken),
            ("Wrong in another way", still_wrong),
            ("Fixed", fixed),
        ] {
            writeln!(out, "<h2>{title}: {}</h2>", flips.len())?;
            for Flip { before, after } in flips {
                write_case(out, &[("baseline", before), ("candidate", after)])?;
            }
        }
        Ok(())
    }

    fn write_rates(&self, out: &mut String) -> fmt::Result {
        out.push_str(
            "<h2>Rates</h2><section><table class=\"runs\">\
             <tr><th>metric</th><th>baseline</th><th>candidate</th>\
             <th>fixed</th><th>broken</th><th>p</th><th></th></tr>",
        );

        let warnings = self.warnings();
        for paired in &self.metrics {
            let Paired {
                name,
                before,
                after,
                fixed,
                broken,
                p_value,
            } = paired;
            let verdict = if paired.is_worse() {
                "worse"
            } else if warnings.contains(&paired) {
                "fell, on too few cases for the test"
            } else {
                ""
            };
            writeln!(
                out,
                "<tr><th scope=\"row\">{}</th><td>{}</td><td>{}</td>\
                 <td>{fixed}</td><td>{broken}</td><td>{p_value:.4}</td>\
                 <td><mark>{verdict}</mark></td></tr>",
                Escaped(name),
                Escaped(before),
                Escaped(after),
            )?;
        }
        out.write_str("</table></section>")
    }
}
