//! What counts as the same value.

use icu_normalizer::ComposingNormalizerBorrowed;
use serde_json::{Number, Value};
use structout_core::contract::plain::Key;

/// How a field's value is matched with its label. The settings combine, and reach into lists and objects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Comparer {
    pub(super) normalised: bool,
    pub(super) tolerance: f64,
    pub(super) unordered: bool,
}

impl Comparer {
    /// Equal values only. It is the default.
    pub fn exact() -> Self {
        Self::default()
    }

    /// Ignores letter case, Unicode's compatibility forms, runs of white space, and quotes and sentence
    /// punctuation around a text.
    pub fn normalised(mut self) -> Self {
        self.normalised = true;
        self
    }

    /// Lets numbers differ by up to `tolerance`. That includes decimals, which are written as strings.
    pub fn within(mut self, tolerance: f64) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Ignores the order of lists. Repeats still count.
    pub fn unordered(mut self) -> Self {
        self.unordered = true;
        self
    }

    /// Whether `actual` counts as `expected`. A key that is left out counts as null.
    pub fn matches(&self, expected: &Value, actual: &Value) -> bool {
        Comparers {
            own: *self,
            inner: Vec::new(),
        }
        .matches(expected, actual)
    }

    fn numbers_match(&self, a: &Number, b: &Number) -> bool {
        // Integers first, because an `f64` drops the last digits of a large one.
        if let (Some(a), Some(b)) = (a.as_i128(), b.as_i128()) {
            a == b || a.abs_diff(b) as f64 <= self.tolerance
        } else if let (Some(a), Some(b)) = (a.as_f64(), b.as_f64()) {
            self.is_near(a, b)
        } else {
            a == b
        }
    }

    /// The slack is rounding: in binary, 1.01 is a little more than 0.01 from 1.
    fn is_near(&self, a: f64, b: f64) -> bool {
        let gap = (a - b).abs();
        gap.is_finite() && gap <= self.tolerance + 2.0 * f64::EPSILON * a.abs().max(b.abs())
    }

    fn texts_match(&self, a: &str, b: &str) -> bool {
        // As JSON numbers, so that codes such as "007" and "+47" stay text, and long integers keep every digit.
        let numbers = || a.parse::<Number>().ok().zip(b.parse::<Number>().ok());
        a == b
            || (self.normalised && normalise(a) == normalise(b))
            || (self.tolerance > 0.0 && numbers().is_some_and(|(a, b)| self.numbers_match(&a, &b)))
    }

    /// A scalar, spelled the same for all that match it. A number that a tolerance applies to has no such spelling.
    pub(super) fn spelling(&self, scalar: &Value) -> Result<String, f64> {
        let text = scalar.as_str().map(|text| {
            if self.normalised {
                normalise(text)
            } else {
                text.to_owned()
            }
        });
        let as_number = || text.as_ref()?.parse::<Number>().ok()?.as_f64();
        if self.tolerance > 0.0
            && let Some(number) = scalar.as_f64().or_else(as_number)
        {
            return Err(number);
        }
        match scalar.as_f64() {
            // Fewer digits than a float has, for the slack in `is_near`. The sum makes -0 a 0.
            Some(number) => Ok(format!("{:.12e}", number + 0.0)),
            None => Ok(text.unwrap_or_else(|| scalar.to_string())),
        }
    }

    /// The settings in words. Saved runs hold this text, and comparing two runs needs it to be the same.
    pub(super) fn describe(&self) -> String {
        let mut parts = Vec::new();
        if self.normalised {
            parts.push("normalised".to_owned());
        }
        if self.tolerance != 0.0 {
            parts.push(format!("within {}", self.tolerance));
        }
        if self.unordered {
            parts.push("unordered".to_owned());
        }
        if parts.is_empty() {
            "exact".to_owned()
        } else {
            parts.join(", ")
        }
    }

    pub(super) fn is_usable(&self) -> bool {
        self.tolerance.is_finite() && self.tolerance >= 0.0
    }
}

/// The comparer of one value, and those that are set for parts of it.
pub(super) struct Comparers<'a> {
    pub(super) own: Comparer,
    inner: Vec<(&'a [Key<'a>], Comparer)>,
}

impl<'a> Comparers<'a> {
    pub(super) fn new(all: &'a [(Vec<Key<'a>>, Comparer)]) -> Self {
        Self::within(
            Comparer::default(),
            all.iter()
                .map(|(path, comparer)| (&path[..], *comparer))
                .collect(),
        )
    }

    fn within(outer: Comparer, inner: Vec<(&'a [Key<'a>], Comparer)>) -> Self {
        let own = inner.iter().find(|(path, _)| path.is_empty());
        Self {
            own: own.map_or(outer, |(_, comparer)| *comparer),
            inner,
        }
    }

    /// An index in a comparer's path stands for every item or entry.
    pub(super) fn enter(&self, key: Key<'_>) -> Self {
        let inner = self.inner.iter().filter_map(|(path, comparer)| match path {
            [Key::Item(_) | Key::Entry, rest @ ..] => Some((rest, *comparer)),
            [first, rest @ ..] if *first == key => Some((rest, *comparer)),
            _ => None,
        });
        Self::within(self.own, inner.collect())
    }

    pub(super) fn matches(&self, expected: &Value, actual: &Value) -> bool {
        match (expected, actual) {
            (Value::Number(a), Value::Number(b)) => self.own.numbers_match(a, b),
            (Value::String(a), Value::String(b)) => self.own.texts_match(a, b),
            (Value::Array(a), Value::Array(b)) if a.len() != b.len() => false,
            (Value::Array(a), Value::Array(b)) => {
                a.iter()
                    .zip(b)
                    .enumerate()
                    .all(|(at, (a, b))| self.enter(Key::Member(at)).matches(a, b))
                    || (self.own.unordered
                        && self.enter(Key::Item(0)).match_items(a, b).pair_count() == a.len())
            }
            (Value::Object(a), Value::Object(b)) => {
                a.iter().all(|(key, value)| {
                    self.enter(Key::Name(key))
                        .matches(value, b.get(key).unwrap_or(&Value::Null))
                }) && b
                    .iter()
                    .all(|(key, value)| value.is_null() || a.contains_key(key))
            }
            _ => expected == actual,
        }
    }
}

fn normalise(text: &str) -> String {
    const QUOTES: &str = " \"'“”‘’«»";
    let folded = ComposingNormalizerBorrowed::new_nfkc()
        .normalize(text)
        .to_lowercase();
    let spaced = folded.split_whitespace().collect::<Vec<_>>().join(" ");
    // A point at the start stays, as in ".5".
    let bare = spaced.trim_start_matches(|c: char| QUOTES.contains(c));
    bare.trim_end_matches(|c: char| QUOTES.contains(c) || ".,;:!?。".contains(c))
        .to_owned()
}
