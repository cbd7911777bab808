//! Chooses the answer among a reply's candidates. A reply that could mean two things is rejected.
//!
//! A candidate is a span of the reply that begins like JSON. It fits if it has the contract's type,
//! and is faulty otherwise. It is intended if it is meant as an answer, whether it fits or not. A
//! root that is no object is asked for inside a wrapper object, whose key is `items` for a list or
//! a map and `value` otherwise.

use super::no_answer;
use super::surroundings::{Surroundings, has_key};
use crate::contract::{Contract, LIST_WRAPPER};
use crate::decode::{Aligned, Aligner};
use crate::reader::{Candidate, Repair, RepairKind};
use crate::tree::{Tree, Value};

const TWO_ANSWERS: &str = "the reply holds two different answers; give exactly one";

/// What the candidates seen so far amount to.
#[derive(Default)]
struct Findings {
    /// The first candidate that fits the contract, and is set apart from the sentences around it.
    answer: Option<Aligned>,
    /// Values that fit and are not taken for the answer, but may have been meant as one.
    alternatives: Vec<Tree>,
    /// The faulty candidate whose violations are reported if there is no answer.
    best_faulty: Option<Aligned>,
    /// True if `best_faulty` is surely meant as an answer.
    best_faulty_is_intended: bool,
    /// How many candidates are meant as an answer.
    intended_count: usize,
}

/// What the surrounding text makes of a candidate that fits.
enum Verdict {
    /// The candidate is given as the answer.
    Answer,
    /// The candidate is not taken for the answer, but may have been meant as one.
    Alternative,
    /// The candidate is only brackets in prose.
    Prose,
    /// The reply says that the candidate lacks items.
    Abridged,
}

/// Aligns each candidate, and returns the one answer or the reason why there is none.
pub(super) fn choose(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    candidates: &[Candidate],
    around: &Surroundings<'_>,
) -> Aligned {
    let mut findings = Findings {
        alternatives: scalar_alternatives(contract, aligner, around),
        ..Findings::default()
    };
    // The field names serve only to recognise a correction after an answer.
    let field_names = if candidates.len() > 1 {
        contract.field_names()
    } else {
        Vec::new()
    };

    for (index, candidate) in candidates.iter().enumerate() {
        let written = &candidate.tree;
        let mut aligned = match &candidate.syntax_error {
            Some(error) => no_answer(error),
            None => aligner.align_root(written),
        };
        let is_intended = is_intended(contract, aligner, candidate);
        findings.intended_count += usize::from(is_intended || (aligned.fits() && has_key(written)));

        if aligned.fits() {
            match classify(&aligned, written, index, around) {
                Verdict::Answer => {}
                Verdict::Alternative => {
                    findings.alternatives.push(aligned.tree);
                    continue;
                }
                Verdict::Prose => continue,
                Verdict::Abridged => {
                    return no_answer("the reply says that it leaves items out; give all of them");
                }
            }
        }

        aligned
            .repairs
            .splice(..0, candidate.repairs.iter().cloned());
        if let Err(conflict) = findings.record(aligned, written, is_intended, &field_names) {
            return no_answer(conflict);
        }
    }
    findings.conclude(contract, around)
}

/// Returns the verdict on the candidate at `index`, which fits.
fn classify(aligned: &Aligned, written: &Tree, index: usize, around: &Surroundings<'_>) -> Verdict {
    // A value with no key in it may be a part of a sentence, like the citation `[1]`.
    if !has_key(written) {
        // Empty brackets fit many types, so among other brackets they are more likely prose than
        // the answer.
        if around.has_more_brackets() && written.parts().next().is_none() {
            return if around.stands_alone(index) {
                Verdict::Alternative
            } else {
                Verdict::Prose
            };
        }
        if !around.is_set_apart(index) {
            return if fits_with_slight_repairs(aligned) {
                Verdict::Alternative
            } else {
                Verdict::Prose
            };
        }
    }

    let is_only_mentioned = around.is_in_sentence(index)
        || around.may_describe_failure(index)
        || around.is_disowned(index);
    if is_only_mentioned {
        Verdict::Alternative
    } else if around.is_abridged(index) {
        Verdict::Abridged
    } else {
        Verdict::Answer
    }
}

impl Findings {
    /// Records a candidate that is faulty or is given as the answer. Fails with the violation's
    /// message if it conflicts with an earlier answer.
    fn record(
        &mut self,
        aligned: Aligned,
        written: &Tree,
        is_intended: bool,
        field_names: &[&str],
    ) -> Result<(), &'static str> {
        match (&self.answer, aligned.fits()) {
            (None, true) => self.answer = Some(aligned),
            (None, false) => self.note_faulty(aligned, is_intended),
            (Some(first), true) if first.tree != aligned.tree => return Err(TWO_ANSWERS),
            // A later candidate may be a correction of the first, so the first cannot be trusted.
            (Some(_), false) if is_intended || Aligner::mentions_field(written, field_names) => {
                return Err("the reply holds an answer and then a faulty one; give exactly one");
            }
            (Some(_), _) => {}
        }
        Ok(())
    }

    /// Keeps the latest faulty candidate, unless that would replace an intended one with mere
    /// brackets.
    fn note_faulty(&mut self, aligned: Aligned, is_intended: bool) {
        if is_intended || !self.best_faulty_is_intended {
            self.best_faulty = Some(aligned);
            self.best_faulty_is_intended = is_intended;
        }
    }

    /// Returns the answer, unless something else in the reply puts it in doubt.
    fn conclude(self, contract: &Contract, around: &Surroundings<'_>) -> Aligned {
        const ONLY_IN_PROSE: &str =
            "the reply has no JSON in it but within a sentence; give the JSON by itself";
        const NO_LIST: &str =
            "the reply holds items that are in no list; give one list with all of them";

        let Some(answer) = self.answer else {
            return self.best_faulty.unwrap_or_else(|| no_answer(ONLY_IN_PROSE));
        };
        if self.alternatives.iter().any(|other| *other != answer.tree) {
            return no_answer(TWO_ANSWERS);
        }

        // One item is not the whole list if there may be more.
        let is_lone_item = |repair: &Repair| {
            repair.kind == RepairKind::LoneItem && contract.wrapper == Some(&repair.path)
        };
        let may_be_incomplete = self.intended_count > 1 || around.ends_in_comma();
        if may_be_incomplete && answer.repairs.iter().any(is_lone_item) {
            return no_answer(NO_LIST);
        }
        answer
    }
}

/// Returns the scalars that stand alone outside of the candidates and could be the answer too. Only
/// a root that is no object can have any.
fn scalar_alternatives(
    contract: &Contract,
    aligner: &mut Aligner<'_>,
    around: &Surroundings<'_>,
) -> Vec<Tree> {
    let Some(wrapper) = contract.wrapper else {
        return Vec::new();
    };

    let mut alternatives = Vec::new();
    for scalar in around.lone_scalars() {
        let written = match wrapper {
            LIST_WRAPPER => Value::List(vec![scalar]).into(),
            _ => scalar,
        };
        let aligned = aligner.align_root(&written);
        if fits_with_slight_repairs(&aligned) {
            alternatives.push(aligned.tree);
        }
    }
    alternatives
}

/// Returns true if `candidate` is meant as an answer, whether it fits or not.
fn is_intended(contract: &Contract, aligner: &Aligner<'_>, candidate: &Candidate) -> bool {
    let is_broken_list = contract.wrapper == Some(LIST_WRAPPER)
        && candidate.syntax_error.is_some()
        && matches!(candidate.tree.value, Value::List(_));
    is_broken_list || candidate.is_cut_off() || aligner.looks_like_answer(&candidate.tree)
}

/// Returns true if a value fits, and its only repairs are for serde's plain form, such as a root
/// without its wrapper, or for a number or a boolean in quotes.
fn fits_with_slight_repairs(aligned: &Aligned) -> bool {
    let is_slight =
        |repair: &Repair| matches!(repair.kind, RepairKind::PlainForm | RepairKind::Stringified);
    aligned.fits() && aligned.repairs.iter().all(is_slight)
}
