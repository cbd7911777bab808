//! Picks the answer among a reply's candidates, or says why there is not exactly one.

use super::document::{Document, Raw};
use super::reader::Reader;
use super::{Aligned, Aligner, MAX_DEPTH, Reading, Repair, RepairKind};
use crate::check::{Violation, ViolationKind};
use crate::contract::Form;
use crate::shape::Value;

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
            let surrounded = !reader.reasoning.is_empty()
                || reader.strays > 0
                || reader.candidates.len() > 1
                || reader.prose.contains(|c| !matches!(c, ' ' | '\t' | '\n' | '\r'));
            if reader.candidates.is_empty() {
                let bare = scalar(reading, &mut aligner, unfenced(&reader.prose));
                (bare.unwrap_or_else(|| syntax("the reply has no JSON in it")), surrounded)
            } else {
                (choose(&mut aligner, reader, reading.contract.wrapper == Some("items")), surrounded)
            }
        }
    };
    if aligned.value.is_some() {
        if surrounded {
            aligned.repairs.insert(0, Repair { path: String::new(), kind: RepairKind::Surroundings });
        }
        if unmarked.is_some() {
            aligned.repairs.insert(0, Repair { path: String::new(), kind: RepairKind::ByteOrderMark });
        }
    }
    aligned
}

fn choose(aligner: &mut Aligner<'_>, reader: Reader, wants_list: bool) -> Aligned {
    let (mut answer, mut nearest): (Option<Aligned>, Option<(bool, Aligned)>) = (None, None);
    let is_alone = reader.candidates.len() == 1 && reader.strays == 0;
    let is_empty = |value: &Value| {
        matches!(value, Value::List(items) if items.is_empty()) || *value == Value::Map(Vec::new())
    };
    for candidate in reader.candidates {
        let place = reader.document.place(candidate.root);
        let mut aligned = candidate.fault.as_deref().map_or_else(|| aligner.root(place), syntax);
        aligned.repairs.splice(..0, candidate.repairs);
        let is_broken_list = wants_list && candidate.fault.is_some() && matches!(place.raw(), Raw::List(_));
        let is_attempt = is_broken_list || aligner.resembles(place);
        // A bare `[]` fits every list, so among other brackets it is more likely prose than the answer.
        if !is_alone && !is_attempt && aligned.value.as_ref().is_some_and(is_empty) {
            continue;
        }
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
    if reading.contract.wrapper != Some("value") || text.starts_with(['{', '[']) {
        return None;
    }
    if let Some((document, id)) = Reader::value(text)
        .filter(|(document, id)| !matches!(document.values[*id], Raw::List(_) | Raw::Object(_)))
    {
        return Some(aligner.root(document.place(id)));
    }
    // Only an enum can tell its own bare word from a refusal or an apology.
    let is_enum = matches!(reading.contract.resolve(&reading.contract.root).form, Form::Choice(_));
    let word = Document { values: vec![Raw::Text(text.to_owned())] };
    is_enum.then(|| aligner.root(word.place(0))).filter(|aligned| aligned.value.is_some())
}

fn unfenced(text: &str) -> &str {
    let inside = || Some(text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n')?.1);
    inside().unwrap_or(text)
}
