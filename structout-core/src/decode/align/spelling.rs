//! Decides when a key or an enum value is a known name in another letter case, or with other
//! separators.

use crate::contract::Choice;

const SEPARATORS: [char; 3] = ['_', '-', ' '];

/// Returns `name` without its separators. A separator at an end or between digits carries meaning,
/// as in `A-` and `1-2`, and stays.
fn without_separators(name: &str) -> String {
    let mut joined = String::with_capacity(name.len());
    let mut previous = None::<char>;
    let mut separators = String::new();
    for c in name.trim().chars() {
        if SEPARATORS.contains(&c) {
            separators.push(c);
            continue;
        }

        let is_between_words = previous.is_some_and(|before| {
            before.is_alphanumeric()
                && c.is_alphanumeric()
                && !(before.is_numeric() && c.is_numeric())
        });
        if !is_between_words {
            joined.push_str(&separators);
        }
        separators.clear();
        joined.push(c);
        previous = Some(c);
    }
    joined + &separators
}

/// Returns true if two names differ at most in letter case and separators.
pub(super) fn is_same_name(a: &str, b: &str) -> bool {
    // Options tend to differ at their ends, so comparing backwards rules out most of them at once,
    // and allocates nothing.
    fn backwards(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .rev()
    }
    backwards(a).eq(backwards(b))
        && without_separators(a).to_lowercase() == without_separators(b).to_lowercase()
}

/// A convention for the letter case of names.
#[derive(Clone, Copy, PartialEq)]
enum CaseStyle {
    /// All letters are capitals, as in `IN_PROGRESS`.
    Uppercase,
    /// The first letter is a capital, as in `InProgress` and `In progress`.
    Capitalised,
    /// The first letter is no capital, as in `in_progress` and `inProgress`.
    Lowercase,
}

impl CaseStyle {
    const ALL: [Self; 3] = [Self::Uppercase, Self::Capitalised, Self::Lowercase];

    /// Returns true if `name` follows this convention.
    fn covers(self, name: &str) -> bool {
        let first = name.chars().find(|c| c.is_uppercase() || c.is_lowercase());
        match self {
            Self::Uppercase => !name.contains(char::is_lowercase),
            Self::Capitalised => {
                !first.is_some_and(char::is_lowercase) && capitals_start_words(name)
            }
            Self::Lowercase => !first.is_some_and(char::is_uppercase) && capitals_start_words(name),
        }
    }
}

/// Returns true if each capital in `name` starts a word, unlike those in a symbol such as `kWh` or
/// `MW`.
fn capitals_start_words(name: &str) -> bool {
    for letters in name.split(|c: char| !c.is_alphabetic()) {
        let mut word_start = 0;
        for (index, c) in letters.chars().enumerate().skip(1) {
            if c.is_uppercase() {
                if index - word_start == 1 {
                    return false;
                }
                word_start = index;
            }
        }
    }
    true
}

/// Returns true if letter case carries no meaning here, as it does in units such as `mW` and `MW`.
/// That needs `written` to follow some `CaseStyle`, and all the `names` to share one.
fn can_ignore_case<'n>(written: &str, names: impl Iterator<Item = &'n str> + Clone) -> bool {
    let shared = |style: CaseStyle| names.clone().all(|name| style.covers(name));

    // Two letters in mixed case may be a symbol whose case matters: `Mb` and `MB` are two units,
    // and so are `Mg` and `mg`. Among longer lowercase names such as `yes`, though, `No` is only a
    // capitalised word.
    let is_mixed_pair = |name: &str| {
        name.chars().count() == 2
            && name.contains(char::is_uppercase)
            && name.contains(char::is_lowercase)
    };
    let are_short = names.clone().all(|name| name.chars().count() <= 2);
    let is_symbol = (is_mixed_pair(written) && (are_short || shared(CaseStyle::Uppercase)))
        || (are_short && names.clone().any(is_mixed_pair));

    !is_symbol
        && CaseStyle::ALL
            .into_iter()
            .any(|style| style.covers(written))
        && CaseStyle::ALL.into_iter().any(shared)
}

/// Returns the index of the one name that `written` is an alias or another spelling of. Each item
/// of `names` is a name and its aliases.
pub(super) fn find_other_spelling<'n>(
    written: &str,
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
) -> Option<usize> {
    if let Some(alias) = names
        .clone()
        .position(|(_, aliases)| aliases.contains(&written))
    {
        return Some(alias);
    }

    let names = names.map(|(name, _)| name);
    let mut found = names
        .clone()
        .enumerate()
        .filter(|(_, name)| is_same_name(name, written));
    let (position, name) = found.next()?;
    if found.next().is_some() {
        return None;
    }

    let has_same_case = without_separators(name) == without_separators(written);
    (has_same_case || can_ignore_case(written.trim(), names)).then_some(position)
}

/// Returns the name of the enum variant that `written` stands for.
pub(super) fn find_choice<'c>(choices: &'c [Choice], written: &str) -> Option<&'c str> {
    let exact = choices.iter().position(|choice| choice.name == written);
    let position = exact.or_else(|| {
        find_other_spelling(
            written,
            choices.iter().map(|choice| (&*choice.name, choice.aliases)),
        )
    })?;
    Some(&choices[position].name)
}

/// Returns true if `written` is likely a typo of `name`. A typo is pointed out in a violation, and
/// never read as that name.
pub(super) fn is_likely_typo(name: &str, written: &str) -> bool {
    // A name may have one edit from four bytes on, and two from eight.
    let max_edits = name.len().min(8) / 4;
    name.len().abs_diff(written.len()) <= max_edits
        && strsim::osa_distance(name, written) <= max_edits
}
