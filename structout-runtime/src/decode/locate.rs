//! Picks the answer among a reply's candidates, or says why there is not exactly one.

use super::document::{Document, Raw};
use super::reader::Reader;
use super::{Aligned, Aligner, MAX_DEPTH, Reading, Repair, RepairKind};
use crate::check::{Violation, ViolationKind};
use crate::schema::wire::Form;

fn syntax(message: &str) -> Aligned {
    Aligned::failed(Violation::of(ViolationKind::Syntax, "", message))
}

pub(super) fn answer(reading: &Reading<'_>, text: &str) -> Aligned {
    let unmarked = text.strip_prefix('\u{feff}');
    let text = unmarked.unwrap_or(text);
    let mut aligner = Aligner::new(*reading, text.len());
    let (mut aligned, surrounded) = match scalar(reading, &mut aligner, text) {
        Some(aligned) => (aligned, false),
        None => {
            let reader = Reader::read(text);
            if reader.too_deep {
                return Aligned::failed(Violation::of(
                    ViolationKind::Limit,
                    "",
                    format!("the reply is nested more than {MAX_DEPTH} levels deep"),
                ));
            }
            let surrounded =
                reader.had_noise || reader.candidates.len() > 1 || !reader.prose.trim_ascii().is_empty();
            if reader.candidates.is_empty() {
                let bare = scalar(reading, &mut aligner, unfenced(&reader.prose));
                (bare.unwrap_or_else(|| syntax("the reply has no JSON in it")), surrounded)
            } else {
                (choose(&mut aligner, reader), surrounded)
            }
        }
    };
    for (needed, kind) in
        [(surrounded, RepairKind::Surroundings), (unmarked.is_some(), RepairKind::ByteOrderMark)]
    {
        if needed && aligned.value.is_some() {
            aligned.repairs.insert(0, Repair { path: String::new(), kind });
        }
    }
    aligned
}

fn choose(aligner: &mut Aligner<'_>, reader: Reader) -> Aligned {
    let (mut answer, mut nearest): (Option<Aligned>, Option<(bool, Aligned)>) = (None, None);
    for candidate in reader.candidates {
        let place = reader.document.place(candidate.root);
        let mut aligned = candidate.fault.as_deref().map_or_else(|| aligner.root(place), syntax);
        aligned.repairs.splice(..0, candidate.repairs);
        let is_attempt = aligner.resembles(place);
        match (&answer, &aligned.value) {
            (None, Some(_)) => answer = Some(aligned),
            (Some(first), Some(_)) if first.value == aligned.value => {}
            (Some(_), Some(_)) => return syntax("the reply holds two different answers; give exactly one"),
            // A later attempt may be a correction of the first, so the first cannot be trusted.
            (Some(_), None) if is_attempt => {
                return syntax("the reply holds an answer and then a faulty one; give exactly one");
            }
            (None, None) if nearest.as_ref().is_none_or(|(was_attempt, _)| is_attempt || !was_attempt) => {
                nearest = Some((is_attempt, aligned));
            }
            _ => {}
        }
    }
    answer.or(nearest.map(|(_, aligned)| aligned)).unwrap_or_else(|| syntax("the reply has no JSON in it"))
}

/// Reads a reply that is nothing but a scalar, for a type whose root is one.
fn scalar(reading: &Reading<'_>, aligner: &mut Aligner<'_>, text: &str) -> Option<Aligned> {
    let text = text.trim();
    if reading.wire.wrapper != Some("value") || text.starts_with(['{', '[']) {
        return None;
    }
    if let Some((document, id)) = Reader::value(text)
        .filter(|(document, id)| !matches!(document.values[*id], Raw::List(_) | Raw::Object(_)))
    {
        return Some(aligner.root(document.place(id)));
    }
    // Only an enum can tell its own bare word from a refusal or an apology.
    let is_enum = matches!(reading.wire.resolve(&reading.wire.root).form, Form::Choice(_));
    let word = Document { values: vec![Raw::Text(text.to_owned())] };
    is_enum.then(|| aligner.root(word.place(0))).filter(|aligned| aligned.value.is_some())
}

fn unfenced(text: &str) -> &str {
    let inside = || Some(text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n')?.1);
    inside().unwrap_or(text)
}
