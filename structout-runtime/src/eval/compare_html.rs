//! Two runs on one page.

use std::fmt::{self, Write};

use structout_core::html::{Text, head};

use super::html::case;
use super::{Comparison, Flip, Paired};

impl Comparison {
    /// The comparison as one self-contained HTML page, with both results of every case that flipped.
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("report.css"));
        // Writing to a string cannot fail.
        let _ = self.page(&mut out);
        out
    }

    fn page(&self, out: &mut String) -> fmt::Result {
        out.push_str(
            "<title>Comparison</title></head><body><h1>Baseline and candidate</h1><table class=\"runs\">",
        );
        out.push_str("<tr><th></th><th>baseline</th><th>candidate</th></tr>");
        let [before, after] = &self.facts;
        let mut headings: Vec<_> = before.iter().map(|(heading, _)| *heading).collect();
        headings.extend(
            after
                .iter()
                .map(|(heading, _)| *heading)
                .filter(|heading| before.iter().all(|fact| fact.0 != *heading)),
        );
        for heading in headings {
            write!(out, "<tr><th>{heading}</th>")?;
            for facts in [before, after] {
                let value = facts
                    .iter()
                    .find(|fact| fact.0 == heading)
                    .map_or("", |fact| &fact.1);
                write!(out, "<td>{}</td>", Text(value))?;
            }
            out.push_str("</tr>\n");
        }
        out.push_str("</table>");
        for note in &self.notes {
            writeln!(out, "<p><small>{}</small></p>", Text(note))?;
        }
        self.rates(out)?;
        let (fixed, others): (Vec<_>, Vec<_>) =
            self.flips.iter().partition(|flip| flip.after.is_correct());
        let (broken, changed): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|flip| flip.before.is_correct());
        for (title, flips) in [
            ("Broken", broken),
            ("Wrong in another way", changed),
            ("Fixed", fixed),
        ] {
            writeln!(out, "<h2>{title}: {}</h2>", flips.len())?;
            for Flip { before, after } in flips {
                case(out, &[("baseline", before), ("candidate", after)])?;
            }
        }
        out.write_str("</body></html>\n")
    }

    fn rates(&self, out: &mut String) -> fmt::Result {
        let warnings = self.warnings();
        out.push_str("<h2>Rates</h2><section><table class=\"runs\"><tr><th>metric</th><th>baseline</th><th>candidate</th>");
        out.push_str("<th>fixed</th><th>broken</th><th>p</th><th></th></tr>");
        for paired in &self.metrics {
            let Paired {
                name,
                before,
                after,
                fixed,
                broken,
                p_value,
            } = paired;
            let verdict = match (paired.is_worse(), warnings.contains(&paired)) {
                (true, _) => "worse",
                (_, true) => "fell, on too few cases for the test",
                _ => "",
            };
            writeln!(
                out,
                "<tr><th scope=\"row\">{}</th><td>{}</td><td>{}</td><td>{fixed}</td><td>{broken}</td><td>{p_value:.4}</td>\
                 <td><mark>{verdict}</mark></td></tr>",
                Text(name),
                Text(before),
                Text(after),
            )?;
        }
        out.write_str("</table></section>")
    }
}
