//! Choices that are known only at run time.

use super::Extract;
use crate::LlmOutput;

/// A string or an integer that [`Extract::choices`] takes. `Kind` only keeps the two impls apart.
pub trait IntoChoice<Kind> {
    /// Returns the string, or the integer's digits.
    fn into_choice(self) -> String;
}

impl<T: Into<String>> IntoChoice<String> for T {
    fn into_choice(self) -> String {
        self.into()
    }
}

macro_rules! integer_choices {
    ($($type:ty)*) => {$(
        impl IntoChoice<i64> for $type {
            fn into_choice(self) -> String {
                self.to_string()
            }
        }

        impl IntoChoice<i64> for &$type {
            fn into_choice(self) -> String {
                self.to_string()
            }
        }
    )*};
}
integer_choices!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// # Choices
impl<T: LlmOutput + Send> Extract<T> {
    /// Allows only these values in a string, enum or integer field, in the schema and in the checks.
    /// `path` is the fields' names in the JSON, joined by dots. A violation's path works too, and its
    /// indexes stand for every item.
    #[doc(alias("classification", "labels", "dynamic_enum"))]
    pub fn choices<Kind>(
        mut self,
        path: impl Into<String>,
        choices: impl IntoIterator<Item = impl IntoChoice<Kind>>,
    ) -> Self {
        let choices = choices.into_iter().map(IntoChoice::into_choice).collect();
        self.job.task.settings.choices.push((path.into(), choices));
        self
    }

    /// Like [`Extract::choices`], with a description of each choice for the model. Descriptions are
    /// part of the prompt, so never take them from users' text.
    pub fn described_choices<Kind>(
        mut self,
        path: impl Into<String>,
        choices: impl IntoIterator<Item = (impl IntoChoice<Kind>, impl Into<String>)>,
    ) -> Self {
        let path = path.into();
        let choices: Vec<_> = choices
            .into_iter()
            .map(|(name, docs)| (name.into_choice(), docs.into()))
            .collect();

        let descriptions = self.job.task.settings.descriptions.entry(path.clone());
        descriptions.or_default().extend(choices.clone());
        self.choices(path, choices.into_iter().map(|(name, _)| name))
    }
}
