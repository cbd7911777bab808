//! A value as a checker edits it, and the checks that make a value of it again.
//!
//! In a draft every number and every part of the kind `Json` is a string. JavaScript would round a long
//! number, and a person may type one as the document writes it.

use std::error::Error;
use std::ops::Range;

use serde::Serialize;
use serde_json::{Number, Value};
use structout_core::decode::Decoder;
use structout_core::path::{push_index, push_name};
use structout_core::source::{Locale, Sources};
use structout_core::tree::Quoting;
use structout_runtime::{Output, ViolationKind};

use super::Form;
use super::fields::{Field, Kind, Shape, plain_path};
use super::line::Reason;

/// The marks beside a number that may make it negative, or only a bound.
const SIGNS: &str = "-\u{2010}\u{2011}\u{2012}\u{2013}\u{2014}\u{2212}()<>≤≥";

/// A job's schema, ready to check drafts.
pub struct Checker {
    pub output: Output,
    pub root: Field,
    locale: Option<Locale>,
}

/// What the checks make of a draft.
#[derive(Default, Serialize)]
pub struct Checked {
    /// The value, if it is valid but for any broken rules.
    #[serde(skip)]
    pub value: Option<Value>,
    pub errors: Vec<Reason>,
    pub broken_rules: Vec<Reason>,
    #[serde(skip)]
    pub unquoted: Vec<Reason>,
    /// How each number and date was read that is not typed in its standard form.
    pub readings: Vec<Reason>,
}

impl Checker {
    pub fn new(form: &Form) -> Result<Self, Box<dyn Error>> {
        let output = form.output()?;
        Ok(Self {
            root: Field::of(&output),
            output,
            locale: form.locale.as_deref().map(Locale::new).transpose()?,
        })
    }

    pub fn draft_of(&self, mut value: Value) -> Value {
        visit(&self.root, &mut value, "", &mut |kind, _, part| {
            if !part.is_null() && (kind == Kind::Json || part.is_number()) {
                *part = self.unmistakable(kind, part.to_string()).into();
            }
        });
        value
    }

    pub fn check_draft(&self, mut draft: Value) -> Checked {
        let mut checked = Checked::default();
        visit(&self.root, &mut draft, "", &mut |kind, path, part| {
            let Value::String(typed) = part else {
                return;
            };
            let reason = |message: String| Reason {
                path: path.to_owned(),
                message,
            };
            match self.read_typed(kind, typed) {
                Ok(Value::String(read))
                    if read != typed.trim() && matches!(kind, Kind::Number | Kind::Date) =>
                {
                    checked.readings.push(reason(read.clone()));
                    *part = read.into();
                }
                Ok(read) => *part = read,
                Err(message) => checked.errors.push(reason(message)),
            }
        });

        if checked.errors.is_empty() {
            // A person's value need not be in the text, which OCR may have misread.
            self.check_value(&draft, None, &mut checked);
        }
        checked
    }

    fn sources(&self, text: &str) -> Sources {
        Sources::of_input(text, self.locale)
    }

    /// Checks a value against the schema and its rules, and its quotes against any `text`.
    pub fn check_value(&self, value: &Value, text: Option<&str>, checked: &mut Checked) {
        let sources = text.map(|text| self.sources(text));
        let decoder = Decoder {
            plain: true,
            sources: sources.as_ref(),
            ..Decoder::new(&self.output.contract)
        };
        let decoded = decoder.decode::<Value>(&value.to_string(), |_, _| {});
        for violation in &decoded.violations {
            let list = match violation.kind() {
                ViolationKind::Rule => &mut checked.broken_rules,
                ViolationKind::Quote => &mut checked.unquoted,
                _ => &mut checked.errors,
            };
            list.push(Reason {
                path: plain_path(&self.output, violation),
                message: violation.message().to_owned(),
            });
        }
        checked.value = decoded.value.filter(|_| checked.errors.is_empty());
    }

    /// Returns true if the job's locale reads the point of a number as a thousands separator.
    fn has_thousands_point(&self, number: &str) -> bool {
        let is_grouped = || {
            self.read_mention(Kind::Number, number, 0..number.len())
                .is_ok_and(|(read, _)| read == number.replace('.', ""))
        };
        self.locale.is_some()
            && number
                .split_once('.')
                .is_some_and(|(_, rest)| rest.len() == 3)
            && is_grouped()
    }

    /// Adds a zero to a number whose decimal point would be read back as a thousands separator.
    fn unmistakable(&self, kind: Kind, value: String) -> String {
        if kind == Kind::Number && self.has_thousands_point(&value) {
            value + "0"
        } else {
            value
        }
    }

    /// Reads what a person has typed. A number stays a string, whose digits the decoder then checks.
    fn read_typed(&self, kind: Kind, typed: &str) -> Result<Value, String> {
        let text = typed.trim();
        match kind {
            Kind::Json => {
                serde_json::from_str(text).map_err(|error| format!("is not JSON: {error}"))
            }
            Kind::Number if text.parse::<Number>().is_ok() && !self.has_thousands_point(text) => {
                Ok(text.into())
            }
            Kind::Number | Kind::Date => {
                let (value, spelling) = self.read_mention(kind, text, 0..text.len())?;
                let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
                if letters(&spelling) < letters(text) {
                    return Err(format!("has more in it than {value}"));
                }
                Ok(value.into())
            }
            Kind::Text | Kind::Boolean | Kind::DateTime => Ok(typed.into()),
        }
    }

    /// Returns the draft's text for the `ranges` of a document that a person has selected.
    pub fn read_selection(
        &self,
        kind: Kind,
        text: &str,
        ranges: &[Range<usize>],
    ) -> Result<String, String> {
        match (kind, ranges) {
            (Kind::Number | Kind::Date, [first, ..]) => {
                let end = ranges.last().unwrap_or(first).end;
                let (value, _) = self.read_mention(kind, text, first.start..end)?;
                Ok(self.unmistakable(kind, value))
            }
            _ => {
                let parts = ranges.iter().filter_map(|range| text.get(range.clone()));
                Ok(parts
                    .flat_map(str::split_whitespace)
                    .collect::<Vec<_>>()
                    .join(" "))
            }
        }
    }

    /// Returns the one number or date in a `range` of a text, in its standard form and as it is written.
    /// The rest of the text shows how it writes them.
    fn read_mention(
        &self,
        kind: Kind,
        text: &str,
        range: Range<usize>,
    ) -> Result<(String, String), String> {
        let (quoting, noun) = match kind {
            Kind::Date => (Quoting::Date, "date"),
            _ => (Quoting::Exact, "number"),
        };
        let part = text.get(range.clone()).unwrap_or_default();
        let has_sign = kind == Kind::Number && part.contains(|c| SIGNS.contains(c));
        let sources = self.sources(text).with_window(vec![range]);
        let with_spelling = |value: String| {
            let spelling = sources.spellings(quoting, &value, 1).first()?.to_string();
            Some((value, spelling))
        };

        let mut found: Vec<_> = sources
            .values(quoting)
            .into_iter()
            .filter_map(with_spelling)
            .collect();
        match found.len() {
            0 => Err(format!("is no {noun}")),
            1 if has_sign && !found[0].0.starts_with('-') => Err(format!(
                "has a sign beside {}; type the number that is meant",
                found[0].0
            )),
            1 => Ok(found.remove(0)),
            _ => {
                let values: Vec<_> = found.iter().take(4).map(|(value, _)| &**value).collect();
                Err(format!(
                    "can be {}; type the {noun} that is meant",
                    values.join(" or ")
                ))
            }
        }
    }
}

/// Calls `change` with the kind and the path of each scalar in a value.
fn visit(
    field: &Field,
    value: &mut Value,
    path: &str,
    change: &mut dyn FnMut(Kind, &str, &mut Value),
) {
    match (&field.shape, value) {
        (Shape::Scalar { kind, .. }, value) => change(*kind, path, value),
        (Shape::Record { fields, .. }, Value::Object(members)) => {
            for field in fields {
                let mut path = path.to_owned();
                push_name(&mut path, &field.name);
                if let Some(member) = members.get_mut(&field.name) {
                    visit(field, member, &path, change);
                }
            }
        }
        (Shape::List { item }, Value::Array(items)) => {
            for (index, value) in items.iter_mut().enumerate() {
                let mut path = path.to_owned();
                push_index(&mut path, index);
                visit(item, value, &path, change);
            }
        }
        _ => {}
    }
}
