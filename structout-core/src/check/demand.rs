//! Puts a list of options or a regex into words that a model can act on. Such a "demand" follows
//! "must" in a violation's message.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::quote;
use crate::shape::{Constraint, Pattern};

/// The longest list of options, or description of a pattern, that one violation holds.
const MAX_DEMAND_BYTES: usize = 400;
/// How many options of a long list are suggested.
const MAX_SUGGESTIONS: usize = 5;
/// How many characters of each text are compared to find the nearest options.
const MAX_COMPARED_CHARS: usize = 64;

/// Returns the demand to be one of `options`. A long list is only counted, and the options nearest
/// to `written` are named if that is given.
pub(crate) fn one_of(options: &[&str], written: Option<&str>) -> String {
    // In the list, each option also has two quotes, a comma and a space.
    if options.iter().map(|option| option.len() + 4).sum::<usize>() <= MAX_DEMAND_BYTES {
        return Constraint::one_of(options);
    }

    let demand = format!("be one of the {} allowed values", options.len());
    let Some(written) = written else {
        return demand;
    };

    let lowercase_prefix = |text: &str| {
        text.chars()
            .take(MAX_COMPARED_CHARS)
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let written = lowercase_prefix(written);
    let mut scored: Vec<_> = options
        .iter()
        .map(|option| {
            (
                strsim::jaro_winkler(&written, &lowercase_prefix(option)),
                *option,
            )
        })
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));

    let nearest: Vec<_> = scored
        .iter()
        .take(MAX_SUGGESTIONS)
        .map(|(_, option)| quote(option))
        .collect();
    format!("{demand} (the nearest are {})", nearest.join(", "))
}

/// Returns the demand to match `pattern`, such as "be 3 capital letters, then 4 digits".
pub(super) fn matching(pattern: &Pattern) -> String {
    if let Ok(hir) = regex_syntax::parse(pattern.source()) {
        let anchors_start = hir.properties().look_set_prefix().contains(Look::Start);
        let anchors_end = hir.properties().look_set_suffix().contains(Look::End);
        let verb = match (anchors_start, anchors_end) {
            (true, true) => "be",
            (true, false) => "start with",
            (false, true) => "end with",
            (false, false) => "contain",
        };

        let demand = format!("{verb} {}", describe_sequence(&hir));
        if demand.len() <= MAX_DEMAND_BYTES {
            return demand;
        }
    }
    "match the pattern that the schema gives for it".to_owned()
}

/// Describes a regex, with no parentheses around its outermost sequence or alternation.
fn describe_sequence(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Capture(capture) => describe_sequence(&capture.sub),
        HirKind::Concat(parts) => {
            let parts = parts
                .iter()
                .filter(|part| !matches!(part.kind(), HirKind::Look(_)));
            parts.map(describe_part).collect::<Vec<_>>().join(", then ")
        }
        HirKind::Alternation(parts) => parts
            .iter()
            .map(describe_part)
            .collect::<Vec<_>>()
            .join(" or "),
        _ => describe_part(hir),
    }
}

/// Describes one element of a sequence or an alternation.
fn describe_part(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => "nothing".into(),
        HirKind::Literal(literal) => quote(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => format!("1 {}", describe_class(class, "")),
        HirKind::Capture(capture) => describe_part(&capture.sub),
        HirKind::Concat(_) | HirKind::Alternation(_) => format!("({})", describe_sequence(hir)),
        HirKind::Repetition(repetition) => {
            let count = match (repetition.min, repetition.max) {
                (0, Some(1)) => return format!("optionally {}", describe_part(&repetition.sub)),
                (min, None) => format!("{min} or more"),
                (min, Some(max)) if min == max => min.to_string(),
                (min, Some(max)) => format!("{min} to {max}"),
            };
            match repetition.sub.kind() {
                HirKind::Class(class) => format!("{count} {}", describe_class(class, "s")),
                _ => format!("{count} times {}", describe_part(&repetition.sub)),
            }
        }
    }
}

/// Describes a character class. `plural` is the ending of the noun: "s" or nothing.
fn describe_class(class: &Class, plural: &str) -> String {
    let Class::Unicode(class) = class else {
        return format!("character{plural}");
    };

    // The parser has expanded `[^a]` into ranges, of which the last ends at `char::MAX`.
    let is_negated = class
        .ranges()
        .last()
        .is_some_and(|range| range.end() == char::MAX);
    let mut class = class.clone();
    if is_negated {
        class.negate();
    }

    let ranges: Vec<_> = class
        .iter()
        .map(|range| (range.start(), range.end()))
        .collect();
    let range = |&(first, last): &(char, char)| match last as u32 - first as u32 {
        0 => format!("{first:?}"),
        1 => format!("{first:?} {last:?}"),
        _ => format!("{}-{}", first.escape_debug(), last.escape_debug()),
    };
    let is_space = ranges.len() > 1
        && ranges
            .iter()
            .all(|(first, last)| first.is_whitespace() && last.is_whitespace());
    let members = if is_space {
        "white space".to_owned()
    } else {
        ranges.iter().map(range).collect::<Vec<_>>().join(" ")
    };

    match (is_negated, &ranges[..]) {
        (true, [] | [('\n', '\n')]) => format!("character{plural}"),
        (true, _) => format!("character{plural} other than {members}"),
        (false, [('0', '9')]) => format!("digit{plural}"),
        (false, [('A', 'Z')]) => format!("capital letter{plural}"),
        (false, [('a', 'z')]) => format!("small letter{plural}"),
        (false, _) => format!("character{plural} out of {members}"),
    }
}
