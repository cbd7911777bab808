//! Picks the answer among a reply's candidates, or says why there is not exactly one.

mod surroundings;

use std::ops::Range;

use self::surroundings::{Surroundings, has_key};
use super::reader::{Candidate, Reader};
use super::{Aligned, Aligner, MAX_DEPTH, Reading, Repair, RepairKind};
use crate::check::{Violation, ViolationKind};
use crate::contract::{Contract, Form};
use crate::tree::{Tree, Value};

const NO_JSON: &str = "the reply has no JSON in it";
const TWO_ANSWERS: &str = "the reply holds two different answers; give exactly one";

fn syntax(message: &str) -> Aligned {
    Aligned::failed(Violation::of(ViolationKind::Syntax, "", message))
}

pub(super) fn answer(reading: &Reading<'_>, text: &str) -> Aligned {
    let unmarked = text.strip_prefix('\u{feff}').unwrap_or(text);
    let span = text.len() - unmarked.len()..text.len();
    let mut aligner = Aligner::new(*reading, text.len());
    let mut aligned = unbracketed(reading.contract, &mut aligner, unmarked, &span)
        .unwrap_or_else(|| search(reading.contract, &mut aligner, text, &span));
    if span.start > 0 {
        aligned.mended(RepairKind::ByteOrderMark);
    }
    aligned
}

fn search(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    text: &str,
    span: &Range<usize>,
) -> Aligned {
    let reader = Reader::read_from(text, span.start, contract.shown_keys());
    if reader.too_deep {
        let message = format!("the reply is nested more than {MAX_DEPTH} levels deep");
        return Aligned::failed(Violation::of(ViolationKind::Limit, "", message));
    }
    let (candidates, around) = (
        &reader.candidates,
        Surroundings::of(&reader, text, span.start),
    );
    let is_series =
        around.is_series() && !around.ends_in_comma() && are_items(contract, candidates);
    let mut aligned = if candidates.is_empty() {
        unbracketed(contract, aligner, unfenced(around.before(0)), span).unwrap_or_else(|| {
            let is_meant = unfenced(around.before(0))
                .trim_start()
                .starts_with(['{', '[']);
            syntax(if is_meant {
                "the JSON is malformed; check its commas, colons and quotes"
            } else {
                NO_JSON
            })
        })
    } else if around.has_debris() || (around.has_comma_between() && !is_series) {
        let fault = candidates
            .iter()
            .find_map(|candidate| candidate.fault.as_deref());
        syntax(fault.unwrap_or("the JSON is malformed: some of it stands outside of its brackets"))
    } else if is_series {
        series(aligner, candidates)
    } else {
        choose(contract, aligner, candidates, &around)
    };
    if !around.is_empty() {
        aligned.mended(RepairKind::Surroundings);
    }
    aligned
}

/// What there is of the answer in a reply that was cut off. The parts that had not ended have empty spans.
pub(super) fn unfinished(reading: &Reading<'_>, text: &str) -> Option<Aligned> {
    let (candidates, mut aligner) = (
        Reader::read(text).candidates,
        Aligner::new(*reading, text.len()),
    );
    if are_items(reading.contract, &candidates) {
        return Some(aligner.root(&as_list(&candidates)));
    }
    let is_meant =
        |candidate: &&Candidate| candidate.end == usize::MAX || aligner.resembles(&candidate.tree);
    let last = candidates.iter().rfind(is_meant)?;
    Some(aligner.root(&last.tree))
}

/// Whether the answer is a list, and these are objects that do not hold it.
fn are_items(contract: &Contract, candidates: &[Candidate]) -> bool {
    let is_item = |candidate: &Candidate| match candidate.tree.members() {
        [] => candidate.fault.is_some() && matches!(candidate.tree.value, Value::Object(_)),
        [(key, only)] if matches!(only.value, Value::List(_)) => {
            contract.wrapper != Some(key) && !contract.find(&format!("[0].{key}")).is_empty()
        }
        _ => true,
    };
    matches!(contract.resolve(&contract.root).form, Form::List { .. })
        && candidates.len() > 1
        && candidates.iter().all(is_item)
}

/// Reads objects that follow each other as the items of a list.
fn series(aligner: &mut Aligner<'_>, candidates: &[Candidate]) -> Aligned {
    if let Some(fault) = candidates
        .iter()
        .find_map(|candidate| candidate.fault.as_deref())
    {
        return syntax(fault);
    }
    let mut aligned = aligner.root(&as_list(candidates));
    let repairs = candidates.iter().enumerate().flat_map(|(at, candidate)| {
        let dot = |repair: &Repair| if repair.path.is_empty() { "" } else { "." };
        let within = move |repair: &Repair| format!("[{at}]{}{}", dot(repair), repair.path);
        candidate.repairs.iter().map(move |repair| Repair {
            path: within(repair),
            kind: repair.kind,
        })
    });
    aligned.repairs.splice(..0, repairs);
    aligned.mended(RepairKind::Series);
    aligned
}

fn as_list(candidates: &[Candidate]) -> Tree {
    let items: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.tree.clone())
        .collect();
    let ends = items.first().zip(items.last());
    let span = ends
        .map(|(first, last)| first.span.start..last.span.end)
        .unwrap_or_default();
    Tree {
        span,
        ..Value::List(items).into()
    }
}

fn is_plain(aligned: &Aligned) -> bool {
    aligned
        .repairs
        .iter()
        .all(|repair| matches!(repair.kind, RepairKind::PlainForm | RepairKind::Stringified))
}

fn choose(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    candidates: &[Candidate],
    around: &Surroundings<'_>,
) -> Aligned {
    let (mut answer, mut nearest) = (None::<Aligned>, None::<(bool, Aligned)>);
    // Values that are not taken for the answer, but may have been meant as one.
    let (mut rivals, mut attempts) = (Vec::new(), 0);
    let names = if candidates.len() > 1 {
        contract.field_names()
    } else {
        Vec::new()
    };
    if let Some(wrapper) = contract.wrapper {
        let as_answer = |scalar| {
            if wrapper == "items" {
                Value::List(vec![scalar]).into()
            } else {
                scalar
            }
        };
        let scalars = around
            .lone_scalars()
            .map(|scalar| aligner.root(&as_answer(scalar)));
        rivals.extend(
            scalars
                .filter(|aligned| aligned.fits() && is_plain(aligned))
                .map(|aligned| aligned.tree),
        );
    }
    let is_lone = |repair: &Repair| {
        repair.kind == RepairKind::LoneItem && contract.wrapper == Some(&repair.path)
    };
    let (has_more_brackets, mut is_in_sentence) = (around.has_more_brackets(), false);
    for (at, candidate) in candidates.iter().enumerate() {
        let written = &candidate.tree;
        let mut aligned = candidate
            .fault
            .as_deref()
            .map_or_else(|| aligner.root(written), syntax);
        let is_broken_list = contract.wrapper == Some("items")
            && candidate.fault.is_some()
            && matches!(written.value, Value::List(_));
        let is_cut = candidate.end == usize::MAX;
        let is_attempt = is_broken_list || is_cut || aligner.resembles(written);
        attempts += usize::from(is_attempt || aligned.fits() && has_key(written));
        if aligned.fits() && !has_key(written) {
            // Empty brackets fit many a type, so among others they are more likely prose than the answer.
            if has_more_brackets && written.parts().next().is_none() {
                rivals.extend(around.stands_alone(at).then_some(aligned.tree));
                continue;
            }
            if !around.is_set_apart(at) {
                rivals.extend(is_plain(&aligned).then_some(aligned.tree));
                continue;
            }
        }
        aligned
            .repairs
            .splice(..0, candidate.repairs.iter().cloned());
        match (&answer, aligned.fits()) {
            (None, true) => (answer, is_in_sentence) = (Some(aligned), around.follows_word(at)),
            (Some(first), true) if first.tree == aligned.tree => {}
            (Some(_), true) => return syntax(TWO_ANSWERS),
            // A later attempt may be a correction of the first, so the first cannot be trusted.
            (Some(_), false) if is_attempt || Aligner::touches(written, &names) => {
                return syntax("the reply holds an answer and then a faulty one; give exactly one");
            }
            (None, false)
                if nearest
                    .as_ref()
                    .is_none_or(|(was_attempt, _)| is_attempt || !was_attempt) =>
            {
                nearest = Some((is_attempt, aligned));
            }
            _ => {}
        }
    }
    // One item is not the list if there may be more, or if it may be an example.
    let may_be_no_list = attempts > 1 || around.ends_in_comma() || is_in_sentence;
    match answer {
        Some(answer) if rivals.iter().any(|rival| *rival != answer.tree) => syntax(TWO_ANSWERS),
        Some(answer) if may_be_no_list && answer.repairs.iter().any(is_lone) => {
            syntax("the reply holds items that are in no list; give one list with all of them")
        }
        Some(answer) => answer,
        None => nearest.map_or_else(
            || syntax("the reply has no JSON in it but within a sentence; give the JSON by itself"),
            |(_, aligned)| aligned,
        ),
    }
}

/// Reads a reply in which no candidate would be found: a scalar, a tuple, or JSON that has been escaped once.
fn unbracketed(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    text: &str,
    span: &Range<usize>,
) -> Option<Aligned> {
    let text = text.trim();
    let whole = |text: &str| Some(Reader::value(text)?.placed(span));
    if let Some(inner) = unescaped(text)
        .as_ref()
        .and_then(Tree::text)
        .and_then(whole)
    {
        let mut aligned = aligner.root(&inner);
        aligned.mended(RepairKind::Escape);
        // It may also be the very string that a scalar type asks for.
        if aligned.fits() || contract.wrapper != Some("value") {
            return Some(aligned);
        }
    }
    if text.starts_with('(') {
        let mut aligned = aligner.root(&whole(text)?);
        aligned.mended(RepairKind::PythonLiteral);
        return Some(aligned);
    }
    if contract.wrapper != Some("value") || text.starts_with(['{', '[']) {
        return None;
    }
    // Only an enum can tell its own bare word from a refusal or an apology.
    let is_enum = matches!(contract.resolve(&contract.root).form, Form::Choice(_));
    let word = Tree::from(Value::Text(text.to_owned())).placed(span);
    is_enum
        .then(|| aligner.root(&word))
        .filter(Aligned::fits)
        .or_else(|| {
            let scalar = whole(text)
                .filter(|tree| !matches!(tree.value, Value::List(_) | Value::Object(_)))?;
            Some(aligner.root(&scalar))
        })
}

/// The string that a text is, with or without its outer quotes, if that holds a list or an object.
fn unescaped(text: &str) -> Option<Tree> {
    let quoted = text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let is_escaped = || {
        text.split_once('"')
            .is_some_and(|(before, _)| before.ends_with('\\'))
    };
    let inside = quoted.or_else(|| is_escaped().then_some(text))?;
    inside
        .starts_with(['{', '['])
        .then(|| Reader::value(&format!("\"{inside}\"")))?
}

fn unfenced(text: &str) -> &str {
    let inside = || {
        Some(
            text.trim()
                .strip_prefix("```")?
                .strip_suffix("```")?
                .split_once('\n')?
                .1,
        )
    };
    inside().unwrap_or(text)
}
