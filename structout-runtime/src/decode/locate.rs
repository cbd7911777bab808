//! Picks the answer among a reply's candidates, or says why there is not exactly one.

use std::ops::Range;

use super::reader::Reader;
use super::{Aligned, Aligner, MAX_DEPTH, Reading, Repair, RepairKind};
use crate::check::{Violation, ViolationKind};
use crate::contract::Form;
use crate::tree::{Tree, Value};

fn syntax(message: &str) -> Aligned {
    Aligned::failed(Violation::of(ViolationKind::Syntax, "", message))
}

pub(super) fn answer(reading: &Reading<'_>, text: &str) -> Aligned {
    let unmarked = text.strip_prefix('\u{feff}').unwrap_or(text);
    let span = text.len() - unmarked.len()..text.len();
    let mut aligner = Aligner::new(*reading, text.len());
    let (mut aligned, surrounded) = match scalar(reading, &mut aligner, unmarked, &span) {
        Some(aligned) => (aligned, false),
        None => {
            let reader = Reader::read_from(text, span.start);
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
                let bare = scalar(reading, &mut aligner, unfenced(&reader.prose), &span);
                (bare.unwrap_or_else(|| syntax("the reply has no JSON in it")), surrounded)
            } else {
                (choose(&mut aligner, reader, reading.contract.wrapper == Some("items")), surrounded)
            }
        }
    };
    if aligned.fits() {
        if surrounded {
            aligned.repairs.insert(0, Repair { path: String::new(), kind: RepairKind::Surroundings });
        }
        if span.start > 0 {
            aligned.repairs.insert(0, Repair { path: String::new(), kind: RepairKind::ByteOrderMark });
        }
    }
    aligned
}

fn choose(aligner: &mut Aligner<'_>, reader: Reader, wants_list: bool) -> Aligned {
    let (mut answer, mut nearest): (Option<Aligned>, Option<(bool, Aligned)>) = (None, None);
    let is_alone = reader.candidates.len() == 1 && reader.strays == 0;
    let is_empty =
        |tree: &Tree| matches!(tree.value, Value::List(_) | Value::Map(_)) && tree.parts().next().is_none();
    for candidate in reader.candidates {
        let written = &candidate.tree;
        let mut aligned = candidate.fault.as_deref().map_or_else(|| aligner.root(written), syntax);
        aligned.repairs.splice(..0, candidate.repairs);
        let is_broken_list =
            wants_list && candidate.fault.is_some() && matches!(written.value, Value::List(_));
        let is_attempt = is_broken_list || aligner.resembles(written);
        // A bare `[]` fits every list, so among other brackets it is more likely prose than the answer.
        if !is_alone && !is_attempt && aligned.tree.sound().is_some_and(is_empty) {
            continue;
        }
        match (&answer, aligned.tree.sound()) {
            (None, Some(_)) => answer = Some(aligned),
            (Some(first), Some(_)) if first.tree == aligned.tree => {}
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
fn scalar(
    reading: &Reading<'_>,
    aligner: &mut Aligner<'_>,
    text: &str,
    span: &Range<usize>,
) -> Option<Aligned> {
    let text = text.trim();
    if reading.contract.wrapper != Some("value") || text.starts_with(['{', '[']) {
        return None;
    }
    if let Some(tree) =
        Reader::value(text).filter(|tree| !matches!(tree.value, Value::List(_) | Value::Object(_)))
    {
        return Some(aligner.root(&tree.placed(span)));
    }
    // Only an enum can tell its own bare word from a refusal or an apology.
    let is_enum = matches!(reading.contract.resolve(&reading.contract.root).form, Form::Choice(_));
    let word = Tree::from(Value::Text(text.to_owned())).placed(span);
    is_enum.then(|| aligner.root(&word)).filter(Aligned::fits)
}

fn unfenced(text: &str) -> &str {
    let inside = || Some(text.trim().strip_prefix("```")?.strip_suffix("```")?.split_once('\n')?.1);
    inside().unwrap_or(text)
}
