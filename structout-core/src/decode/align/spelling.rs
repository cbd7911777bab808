//! When one name is another spelling of a second.

use crate::contract::Choice;

const SEPARATORS: [char; 3] = ['_', '-', ' '];

/// A name without its separators. One at an end or between digits carries meaning, as in `A-` and `1-2`, and stays.
fn joined(name: &str) -> String {
    let mut joined = String::with_capacity(name.len());
    let (mut previous, mut gap) = (None::<char>, String::new());
    for c in name.trim().chars() {
        if SEPARATORS.contains(&c) {
            gap.push(c);
            continue;
        }
        if !previous.is_some_and(|before| {
            before.is_alphanumeric()
                && c.is_alphanumeric()
                && !(before.is_numeric() && c.is_numeric())
        }) {
            joined.push_str(&gap);
        }
        gap.clear();
        joined.push(c);
        previous = Some(c);
    }
    joined + &gap
}

/// Whether two names differ at most in letter case and separators.
pub(super) fn alike(a: &str, b: &str) -> bool {
    // Options tend to differ at their ends, so this rules out most of them at once, and allocates nothing.
    fn backwards(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|c| c.is_alphanumeric())
            .flat_map(char::to_lowercase)
            .rev()
    }
    backwards(a).eq(backwards(b)) && joined(a).to_lowercase() == joined(b).to_lowercase()
}

#[derive(Clone, Copy, PartialEq)]
enum Convention {
    /// `IN_PROGRESS`
    Capitals,
    /// `InProgress`, `In progress`
    Capitalised,
    /// `in_progress`, `inProgress`
    Small,
}

impl Convention {
    const ALL: [Self; 3] = [Self::Capitals, Self::Capitalised, Self::Small];

    fn covers(self, name: &str) -> bool {
        let first = name.chars().find(|c| c.is_uppercase() || c.is_lowercase());
        match self {
            Self::Capitals => !name.contains(char::is_lowercase),
            Self::Capitalised => !first.is_some_and(char::is_lowercase) && is_words(name),
            Self::Small => !first.is_some_and(char::is_uppercase) && is_words(name),
        }
    }
}

/// Whether each capital starts a word, unlike those in a symbol such as `kWh` or `MW`.
fn is_words(name: &str) -> bool {
    name.split(|c: char| !c.is_alphabetic()).all(|run| {
        let humps = run
            .chars()
            .enumerate()
            .filter(|(_, c)| c.is_uppercase())
            .map(|(at, _)| at);
        let mut word_start = 0;
        humps
            .into_iter()
            .all(|at| at == 0 || at - std::mem::replace(&mut word_start, at) > 1)
    })
}

/// Letter case says nothing only where it is a convention, both among the names and in what was written.
fn case_is_style<'n>(written: &str, names: impl Iterator<Item = &'n str> + Clone) -> bool {
    let shared = |convention: Convention| names.clone().all(|name| convention.covers(name));
    // `Mb` and `MB` are two units, and so are `Mg` and `mg`. `No` beside `yes` is a word.
    let is_mixed_pair = |name: &str| {
        name.chars().count() == 2
            && name.contains(char::is_uppercase)
            && name.contains(char::is_lowercase)
    };
    let are_short = names.clone().all(|name| name.chars().count() <= 2);
    let is_symbol = (is_mixed_pair(written) && (are_short || shared(Convention::Capitals)))
        || (are_short && names.clone().any(is_mixed_pair));
    !is_symbol
        && Convention::ALL
            .into_iter()
            .any(|convention| convention.covers(written))
        && Convention::ALL.into_iter().any(shared)
}

/// The position of the one name that `written` is another spelling of.
pub(super) fn respell<'n>(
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
        .filter(|(_, name)| alike(name, written));
    let (position, name) = found.next().filter(|_| found.next().is_none())?;
    (joined(name) == joined(written) || case_is_style(written.trim(), names)).then_some(position)
}

pub(super) fn choice<'c>(choices: &'c [Choice], written: &str) -> Option<&'c str> {
    let exact = choices.iter().position(|choice| choice.name == written);
    let position = exact.or_else(|| {
        respell(
            written,
            choices.iter().map(|choice| (&*choice.name, choice.aliases)),
        )
    })?;
    Some(&choices[position].name)
}

/// Whether `written` is likely a typing slip for `name`. It is never read as that name.
pub(super) fn is_near(name: &str, written: &str) -> bool {
    let slips = name.len().min(8) / 4;
    name.len().abs_diff(written.len()) <= slips && strsim::osa_distance(name, written) <= slips
}
