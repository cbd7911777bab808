//! Constraints in words that a model can act on.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use crate::shape::{Constraint, Pattern};

/// The longest list of options, or description of a pattern, that one violation holds.
const MAX_BYTES: usize = 400;
const NEAREST: usize = 5;

/// The demand to be one of `options`. Of a long list it names those nearest to what was `written`, if that is given.
pub(crate) fn one_of(options: &[&str], written: Option<&str>) -> String {
    if options.iter().map(|option| option.len() + 4).sum::<usize>() <= MAX_BYTES {
        return Constraint::one_of(options);
    }
    let demand = format!("be one of the {} allowed values", options.len());
    let Some(written) = written else {
        return demand;
    };
    let start = |text: &str| {
        text.chars()
            .take(64)
            .flat_map(char::to_lowercase)
            .collect::<String>()
    };
    let written = start(written);
    let mut scored: Vec<_> = options
        .iter()
        .map(|option| (strsim::jaro_winkler(&written, &start(option)), *option))
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<_> = scored
        .iter()
        .take(NEAREST)
        .map(|(_, option)| format!("{option:?}"))
        .collect();
    format!("{demand} (the nearest are {})", nearest.join(", "))
}

pub(super) fn matching(pattern: &Pattern) -> String {
    let described = regex_syntax::parse(pattern.source()).ok().map(|hir| {
        let ends = hir.properties();
        let verb = match (
            ends.look_set_prefix().contains(Look::Start),
            ends.look_set_suffix().contains(Look::End),
        ) {
            (true, true) => "be",
            (true, false) => "start with",
            (false, true) => "end with",
            (false, false) => "contain",
        };
        format!("{verb} {}", sequence(&hir))
    });
    let fits = |words: &String| words.len() <= MAX_BYTES;
    described
        .filter(fits)
        .unwrap_or_else(|| "match the pattern that the schema gives for it".to_owned())
}

fn sequence(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Capture(capture) => sequence(&capture.sub),
        HirKind::Concat(parts) => {
            let parts = parts
                .iter()
                .filter(|part| !matches!(part.kind(), HirKind::Look(_)));
            parts.map(part).collect::<Vec<_>>().join(", then ")
        }
        HirKind::Alternation(parts) => parts.iter().map(part).collect::<Vec<_>>().join(" or "),
        _ => part(hir),
    }
}

fn part(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => "nothing".into(),
        HirKind::Literal(literal) => format!("{:?}", String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => format!("1 {}", characters(class, "")),
        HirKind::Capture(capture) => part(&capture.sub),
        HirKind::Concat(_) | HirKind::Alternation(_) => format!("({})", sequence(hir)),
        HirKind::Repetition(repetition) => {
            let count = match (repetition.min, repetition.max) {
                (0, Some(1)) => return format!("optionally {}", part(&repetition.sub)),
                (min, None) => format!("{min} or more"),
                (min, Some(max)) if min == max => min.to_string(),
                (min, Some(max)) => format!("{min} to {max}"),
            };
            match repetition.sub.kind() {
                HirKind::Class(class) => format!("{count} {}", characters(class, "s")),
                _ => format!("{count} times {}", part(&repetition.sub)),
            }
        }
    }
}

fn characters(class: &Class, plural: &str) -> String {
    let Class::Unicode(class) = class else {
        return format!("character{plural}");
    };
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
