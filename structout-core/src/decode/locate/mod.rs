//! Locates the answer among the JSON candidates in a reply, or says why there is not exactly one.
//!
//! A candidate is a span of the reply that begins like JSON. To align one is to match it with the
//! contract, which is the answer's type as it looks in JSON. A root that is no object is asked for
//! inside a wrapper object, whose key is `items` for a list or a map and `value` otherwise.

mod choice;
mod prose;
mod remarks;
mod surroundings;

use std::ops::Range;

use self::choice::choose;
pub(super) use self::prose::is_prose;
use self::surroundings::Surroundings;
use super::{Aligned, Aligner, Decoder};
use crate::contract::{Contract, Form, VALUE_WRAPPER};
use crate::path::join_path;
use crate::reader::{Candidate, JsonReader, MAX_DEPTH, Repair, RepairKind, starts_like_json};
use crate::tree::{Tree, Value};
use crate::violation::{Violation, ViolationKind};

/// Returns the result for a reply that has no single complete JSON value, with `message` as its one
/// violation.
fn no_answer(message: &str) -> Aligned {
    Aligned::failed(Violation::of(ViolationKind::Syntax, "", message))
}

/// Finds the answer in a complete reply, and aligns it.
pub(super) fn align_answer(decoder: &Decoder<'_>, text: &str) -> Aligned {
    let without_bom = text.strip_prefix('\u{feff}').unwrap_or(text);
    let span = text.len() - without_bom.len()..text.len();
    let mut aligner = Aligner::new(*decoder, text.len());

    let mut aligned = align_unbracketed(decoder.contract, &mut aligner, without_bom, &span)
        .unwrap_or_else(|| search(decoder.contract, &mut aligner, text, &span));

    if span.start > 0 {
        aligned.note_reply_repair(RepairKind::ByteOrderMark);
    }
    aligned
}

/// Reads the `span` of a reply for candidates, and aligns the one that is the answer.
fn search(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    text: &str,
    span: &Range<usize>,
) -> Aligned {
    let reader = JsonReader::read_from(text, span.start, contract.shown_keys());
    if reader.too_deep {
        let message = format!("the reply is nested more than {MAX_DEPTH} levels deep");
        return Aligned::failed(Violation::of(ViolationKind::Limit, "", message));
    }

    let candidates = &reader.candidates;
    let around = Surroundings::of(&reader, text, span.start);
    // A series is a list's items without the list, as in JSON Lines.
    let is_series =
        around.is_series() && !around.ends_in_comma() && are_list_items(contract, candidates);

    let mut aligned = if candidates.is_empty() {
        let text = strip_code_fence(around.before(0));
        align_unbracketed(contract, aligner, text, span).unwrap_or_else(|| no_json_error(text))
    } else if around.has_stray_json() || (around.has_comma_between() && !is_series) {
        const OUTSIDE: &str = "the JSON is malformed: some of it stands outside of its brackets";
        no_answer(first_syntax_error(candidates).unwrap_or(OUTSIDE))
    } else if is_series {
        align_series(aligner, candidates)
    } else {
        choose(contract, aligner, candidates, &around)
    };

    if !around.is_empty() {
        aligned.note_reply_repair(RepairKind::Surroundings);
    }
    aligned
}

/// Returns the error for a text in which no JSON could be read.
fn no_json_error(text: &str) -> Aligned {
    if starts_like_json(text) {
        no_answer("the JSON is malformed; check its commas, colons and quotes")
    } else {
        no_answer("the reply has no JSON in it")
    }
}

/// Returns the syntax error of the first candidate that has one.
fn first_syntax_error(candidates: &[Candidate]) -> Option<&str> {
    candidates
        .iter()
        .find_map(|candidate| candidate.syntax_error.as_deref())
}

/// Aligns what there is of the answer in a reply that was cut off. The parts that had not ended
/// have empty spans.
pub(super) fn align_truncated(decoder: &Decoder<'_>, text: &str) -> Option<Aligned> {
    let candidates = JsonReader::read(text).candidates;
    let mut aligner = Aligner::new(*decoder, text.len());
    if are_list_items(decoder.contract, &candidates) {
        return Some(aligner.align_root(&as_list(&candidates)));
    }

    let is_meant = |candidate: &&Candidate| {
        candidate.is_cut_off() || aligner.looks_like_answer(&candidate.tree)
    };
    let last = candidates.iter().rfind(is_meant)?;
    Some(aligner.align_root(&last.tree))
}

/// Returns true if the answer is a list, and the candidates are several objects that can be its
/// items. An object that wraps the whole list is no item.
fn are_list_items(contract: &Contract, candidates: &[Candidate]) -> bool {
    let is_item = |candidate: &Candidate| match candidate.tree.members() {
        [] => candidate.syntax_error.is_some() && matches!(candidate.tree.value, Value::Object(_)),
        [(key, only)] if matches!(only.value, Value::List(_)) => {
            contract.wrapper != Some(key) && !contract.find(&format!("[0].{key}")).is_empty()
        }
        _ => true,
    };
    matches!(contract.resolve(&contract.root).form, Form::List { .. })
        && candidates.len() > 1
        && candidates.iter().all(is_item)
}

/// Aligns objects that follow each other, as in JSON Lines, as the items of a list.
fn align_series(aligner: &mut Aligner<'_>, candidates: &[Candidate]) -> Aligned {
    if let Some(error) = first_syntax_error(candidates) {
        return no_answer(error);
    }

    let mut syntax_repairs = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        for Repair { path, kind } in &candidate.repairs {
            let path = join_path(&format!("[{index}]"), path);
            syntax_repairs.push(Repair { path, kind: *kind });
        }
    }

    let mut aligned = aligner.align_root(&as_list(candidates));
    aligned.repairs.splice(..0, syntax_repairs);
    aligned.note_reply_repair(RepairKind::Series);
    aligned
}

/// Returns a list whose items are the candidates' trees.
fn as_list(candidates: &[Candidate]) -> Tree {
    let items: Vec<_> = candidates
        .iter()
        .map(|candidate| candidate.tree.clone())
        .collect();
    let span = match (items.first(), items.last()) {
        (Some(first), Some(last)) => first.span.start..last.span.end,
        _ => 0..0,
    };
    Tree {
        span,
        ..Value::List(items).into()
    }
}

/// Aligns a reply in which the reader would find no candidate: JSON that has been escaped once, a
/// Python tuple or a bare scalar. Returns `None` if it is none of these.
fn align_unbracketed(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    text: &str,
    span: &Range<usize>,
) -> Option<Aligned> {
    let text = text.trim();
    let parse = |text: &str| Some(JsonReader::parse_value(text)?.with_span(span));
    let takes_scalar = contract.wrapper == Some(VALUE_WRAPPER);

    if let Some(string) = unescape_once(text)
        && let Some(inner) = string.text().and_then(parse)
    {
        let mut aligned = aligner.align_root(&inner);
        aligned.note_reply_repair(RepairKind::Escape);
        // The text may also be the very string that a scalar type asks for.
        if aligned.fits() || !takes_scalar {
            return Some(aligned);
        }
    }

    if text.starts_with('(') {
        let mut aligned = aligner.align_root(&parse(text)?);
        aligned.note_reply_repair(RepairKind::PythonLiteral);
        return Some(aligned);
    }

    if !takes_scalar || starts_like_json(text) {
        return None;
    }

    // Only an enum can tell its own bare word from a refusal or an apology.
    if matches!(contract.resolve(&contract.root).form, Form::Choice(_)) {
        let word = Tree::from(Value::Text(text.to_owned())).with_span(span);
        let aligned = aligner.align_root(&word);
        if aligned.fits() {
            return Some(aligned);
        }
    }

    let scalar = parse(text)?;
    let is_scalar = !matches!(scalar.value, Value::List(_) | Value::Object(_));
    is_scalar.then(|| aligner.align_root(&scalar))
}

/// Reads `text` as a JSON string, with or without its outer quotes, if its content starts like a
/// list or an object.
fn unescape_once(text: &str) -> Option<Tree> {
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
        .then(|| JsonReader::parse_value(&format!("\"{inside}\"")))?
}

/// Returns what is inside the Markdown code fence that `text` is, or else all of `text`.
fn strip_code_fence(text: &str) -> &str {
    if let Some(rest) = text.trim().strip_prefix("```")
        && let Some(fenced) = rest.strip_suffix("```")
        && let Some((_language, code)) = fenced.split_once('\n')
    {
        return code;
    }
    text
}
