//! The rules by which an answer's value counts as equal to its label.

use icu_normalizer::ComposingNormalizerBorrowed;
use serde_json::{Map, Number, Value};
use structout_core::contract::plain::Key;

/// How a field's value is matched with its label. The settings combine, and reach into lists and
/// objects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Comparer {
    pub(super) normalised: bool,
    pub(super) tolerance: f64,
    pub(super) unordered: bool,
}

impl Comparer {
    /// Returns the default comparer, which accepts only equal values.
    pub fn exact() -> Self {
        Self::default()
    }

    /// Ignores letter case, Unicode's compatibility forms, runs of white space, and quotes and
    /// sentence punctuation around a text.
    #[doc(alias("normalized", "case-insensitive"))]
    pub fn normalised(mut self) -> Self {
        self.normalised = true;
        self
    }

    /// Lets numbers differ by up to `tolerance`. That includes decimals, which are written as
    /// strings.
    #[doc(alias = "tolerance")]
    pub fn within(mut self, tolerance: f64) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Ignores the order of lists. Repeats still count.
    pub fn unordered(mut self) -> Self {
        self.unordered = true;
        self
    }

    /// Returns true if `actual` counts as `expected`. A key that is left out counts as null.
    pub fn matches(&self, expected: &Value, actual: &Value) -> bool {
        Comparers {
            current: *self,
            inner: Vec::new(),
        }
        .matches(expected, actual)
    }

    fn numbers_match(&self, a: &Number, b: &Number) -> bool {
        // Integers are compared as integers, because an `f64` drops the last digits of a large one.
        if let (Some(a), Some(b)) = (a.as_i128(), b.as_i128()) {
            a == b || a.abs_diff(b) as f64 <= self.tolerance
        } else if let (Some(a), Some(b)) = (a.as_f64(), b.as_f64()) {
            self.is_near(a, b)
        } else {
            a == b
        }
    }

    /// Returns true if two floats are within the tolerance. It allows some slack for rounding: in
    /// binary, 1.01 is a little more than 0.01 from 1.
    fn is_near(&self, a: f64, b: f64) -> bool {
        let gap = (a - b).abs();
        gap.is_finite() && gap <= self.tolerance + 2.0 * f64::EPSILON * a.abs().max(b.abs())
    }

    fn texts_match(&self, a: &str, b: &str) -> bool {
        if a == b || (self.normalised && normalise(a) == normalise(b)) {
            return true;
        }

        // The texts are parsed as JSON numbers, so that codes such as "007" and "+47" stay text,
        // and long integers keep every digit.
        if self.tolerance > 0.0
            && let Ok(a) = a.parse::<Number>()
            && let Ok(b) = b.parse::<Number>()
        {
            return self.numbers_match(&a, &b);
        }
        false
    }

    /// Returns the form that a scalar has in common with all the scalars that match it. List
    /// matching groups items by it.
    pub(super) fn canonical(&self, scalar: &Value) -> CanonicalScalar {
        if let Some(number) = scalar.as_f64() {
            if self.tolerance > 0.0 {
                return CanonicalScalar::Approximate(number);
            }
            // The text has fewer digits than a float, so that numbers within the rounding slack of
            // `is_near` share it. Adding 0.0 turns -0 into 0.
            return CanonicalScalar::Text(format!("{:.12e}", number + 0.0));
        }

        let text = match scalar.as_str() {
            Some(text) if self.normalised => normalise(text),
            Some(text) => text.to_owned(),
            None => return CanonicalScalar::Text(scalar.to_string()),
        };
        if self.tolerance > 0.0
            && let Some(number) = text.parse::<Number>().ok().and_then(|n| n.as_f64())
        {
            return CanonicalScalar::Approximate(number);
        }
        CanonicalScalar::Text(text)
    }

    /// Returns the settings in words. Saved runs hold this text, and two runs can be compared only
    /// if it is the same.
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

    pub(super) fn has_valid_tolerance(&self) -> bool {
        self.tolerance.is_finite() && self.tolerance >= 0.0
    }
}

/// The canonical form of a scalar under a [`Comparer`].
pub(super) enum CanonicalScalar {
    /// This text is the same for all the scalars that match.
    Text(String),
    /// A tolerance applies to this number, so no one text stands for all that match it.
    Approximate(f64),
}

/// The comparer of one value, and the comparers that are set for values within it.
#[derive(Default)]
pub(super) struct Comparers<'a> {
    /// The comparer of the value itself.
    pub(super) current: Comparer,
    /// Each comparer that is set at or within the value, with its path relative to the value.
    inner: Vec<(&'a [Key<'a>], Comparer)>,
}

impl<'a> Comparers<'a> {
    /// Returns the comparers of a whole answer, from each comparer and its path.
    pub(super) fn new(by_path: &'a [(Vec<Key<'a>>, Comparer)]) -> Self {
        let inner = by_path
            .iter()
            .map(|(path, comparer)| (&path[..], *comparer));
        Self::inheriting(Comparer::default(), inner.collect())
    }

    /// Returns the comparers of a value that takes its parent's comparer, unless `inner` has one
    /// for it.
    fn inheriting(parent: Comparer, inner: Vec<(&'a [Key<'a>], Comparer)>) -> Self {
        let own = inner.iter().find(|(path, _)| path.is_empty());
        Self {
            current: own.map_or(parent, |(_, comparer)| *comparer),
            inner,
        }
    }

    /// Returns the comparers of the field or item at `key`. An index in a comparer's path stands
    /// for every item or entry.
    pub(super) fn enter(&self, key: Key<'_>) -> Self {
        let inner = self.inner.iter().filter_map(|(path, comparer)| match path {
            [Key::Item(_) | Key::Entry, rest @ ..] => Some((rest, *comparer)),
            [first, rest @ ..] if *first == key => Some((rest, *comparer)),
            _ => None,
        });
        Self::inheriting(self.current, inner.collect())
    }

    /// Returns true if `actual` counts as `expected`.
    pub(super) fn matches(&self, expected: &Value, actual: &Value) -> bool {
        match (expected, actual) {
            (Value::Number(a), Value::Number(b)) => self.current.numbers_match(a, b),
            (Value::String(a), Value::String(b)) => self.current.texts_match(a, b),
            (Value::Array(a), Value::Array(b)) => self.lists_match(a, b),
            (Value::Object(a), Value::Object(b)) => self.objects_match(a, b),
            _ => expected == actual,
        }
    }

    fn lists_match(&self, expected: &[Value], actual: &[Value]) -> bool {
        if expected.len() != actual.len() {
            return false;
        }

        let mut in_order = expected.iter().zip(actual).enumerate();
        if in_order.all(|(index, (a, b))| self.enter(Key::Member(index)).matches(a, b)) {
            return true;
        }
        if !self.current.unordered {
            return false;
        }

        let matching = self.enter(Key::Item(0)).match_items(expected, actual);
        matching.pair_count() == expected.len()
    }

    /// Compares objects key by key. A key that is left out counts as null.
    fn objects_match(&self, expected: &Map<String, Value>, actual: &Map<String, Value>) -> bool {
        let is_matched = |(key, label): (&String, &Value)| {
            let value = actual.get(key).unwrap_or(&Value::Null);
            self.enter(Key::Name(key)).matches(label, value)
        };
        let is_extra =
            |(key, value): (&String, &Value)| !value.is_null() && !expected.contains_key(key);
        expected.iter().all(is_matched) && !actual.iter().any(is_extra)
    }
}

/// Returns a text in NFKC and lower case, with single spaces, and without surrounding quotes or
/// final punctuation.
fn normalise(text: &str) -> String {
    const QUOTES: &str = " \"'“”‘’«»";

    let nfkc = ComposingNormalizerBorrowed::new_nfkc();
    let folded = nfkc.normalize(text).to_lowercase();
    let spaced = folded.split_whitespace().collect::<Vec<_>>().join(" ");

    // Punctuation is trimmed only at the end, so that ".5" keeps its decimal point.
    spaced
        .trim_start_matches(|c: char| QUOTES.contains(c))
        .trim_end_matches(|c: char| QUOTES.contains(c) || ".,;:!?。".contains(c))
        .to_owned()
}
