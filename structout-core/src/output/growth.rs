//! How a type's partial form takes in a growing reply. It changes in place, so a stream's time stays linear.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::LlmOutput;
use crate::tree::{Tree, Value};

/// What a stream shows of a `T` that is not yet whole.
///
/// | `T` | Its partial form |
/// | --- | --- |
/// | A struct with `#[llm_output(partial)]` | The generated `Partial..` struct |
/// | `String` | The text so far, if it is free text |
/// | `Vec`, `Option`, `Box` | The same, of the partial form |
/// | Any other | `T`, which appears when it is whole |
pub type PartialOf<T> = <<T as LlmOutput>::__Growth as Growth>::Partial;

#[derive(Clone)]
pub enum Step {
    Field(crate::contract::Name),
    /// By its position among the items that are shown.
    Item(usize),
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// A free text, a list or an object has begun.
    Begin,
    Text(&'a str),
    /// It has passed its own checks.
    Whole(&'a Tree),
}

/// A change somewhere in a value.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub path: &'a [Step],
    pub change: Change<'a>,
}

pub trait Growth {
    type Whole: DeserializeOwned;
    type Partial;

    fn from_whole(whole: Self::Whole) -> Self::Partial;

    /// The form of a value that has just begun, if it is shown before it is whole.
    fn empty() -> Option<Self::Partial> {
        None
    }

    /// Takes a change within a value that has begun, and says whether anything new is shown.
    fn grow(_: &mut Self::Partial, _: Update<'_>) -> bool {
        false
    }
}

impl Update<'_> {
    /// Says whether anything new is shown.
    pub fn apply<G: Growth + ?Sized>(self, slot: &mut Option<G::Partial>) -> bool {
        match (self.path, self.change) {
            ([], Change::Begin) => *slot = G::empty(),
            ([], Change::Whole(tree)) => {
                *slot = serde::Deserialize::deserialize(tree)
                    .ok()
                    .map(G::from_whole)
            }
            _ => return slot.as_mut().is_some_and(|partial| G::grow(partial, self)),
        }
        slot.is_some()
    }

    /// The update from within the field, if it is about that one. Null shows as a field that has not come.
    fn within(self, name: &str) -> Option<Self> {
        match (self.path, self.change) {
            (
                [_],
                Change::Whole(Tree {
                    value: Value::Null, ..
                }),
            ) => None,
            ([Step::Field(field), path @ ..], _) if field == name => Some(Self { path, ..self }),
            _ => None,
        }
    }

    pub fn field<G: Growth>(self, name: &str, slot: &mut Option<G::Partial>) -> bool {
        self.within(name)
            .is_some_and(|update| update.apply::<G>(slot))
    }

    /// For a field that is not on the wire as it is.
    pub fn converted<T>(
        self,
        name: &str,
        slot: &mut Option<T>,
        convert: fn(&Tree) -> Option<T>,
    ) -> bool {
        let Some(Update {
            path: [],
            change: Change::Whole(tree),
        }) = self.within(name)
        else {
            return false;
        };
        *slot = convert(tree);
        slot.is_some()
    }

    /// For a field whose own fields stand among its owner's.
    pub fn flattened<G: Growth>(self, slot: &mut Option<G::Partial>) -> bool {
        let had_begun = slot.is_some();
        let Some(mut partial) = slot.take().or_else(G::empty) else {
            return false;
        };
        let has_grown = G::grow(&mut partial, self);
        *slot = (had_begun || has_grown).then_some(partial);
        has_grown
    }
}

pub struct AtOnce<T>(PhantomData<T>);

impl<T: DeserializeOwned> Growth for AtOnce<T> {
    type Whole = T;
    type Partial = T;

    fn from_whole(whole: T) -> T {
        whole
    }
}

pub struct Text;

impl Growth for Text {
    type Whole = String;
    type Partial = String;

    fn from_whole(whole: String) -> String {
        whole
    }

    fn empty() -> Option<String> {
        Some(String::new())
    }

    fn grow(text: &mut String, update: Update<'_>) -> bool {
        let Change::Text(more) = update.change else {
            return false;
        };
        text.push_str(more);
        true
    }
}

impl<G: Growth> Growth for Vec<G> {
    type Whole = Vec<G::Whole>;
    type Partial = Vec<G::Partial>;

    fn from_whole(whole: Self::Whole) -> Self::Partial {
        whole.into_iter().map(G::from_whole).collect()
    }

    fn empty() -> Option<Self::Partial> {
        Some(Vec::new())
    }

    fn grow(items: &mut Self::Partial, update: Update<'_>) -> bool {
        let [Step::Item(position), path @ ..] = update.path else {
            return false;
        };
        let mut item = if *position < items.len() {
            items.pop()
        } else {
            None
        };
        let has_grown = Update { path, ..update }.apply::<G>(&mut item);
        items.extend(item);
        has_grown
    }
}

impl<G: Growth> Growth for Option<G> {
    type Whole = Option<G::Whole>;
    type Partial = Option<G::Partial>;

    fn from_whole(whole: Self::Whole) -> Self::Partial {
        whole.map(G::from_whole)
    }

    fn empty() -> Option<Self::Partial> {
        G::empty().map(Some)
    }

    fn grow(partial: &mut Self::Partial, update: Update<'_>) -> bool {
        update.apply::<G>(partial)
    }
}

impl<G: Growth> Growth for Box<G> {
    type Whole = Box<G::Whole>;
    type Partial = Box<G::Partial>;

    fn from_whole(whole: Self::Whole) -> Self::Partial {
        Box::new(G::from_whole(*whole))
    }

    fn empty() -> Option<Self::Partial> {
        G::empty().map(Box::new)
    }

    fn grow(partial: &mut Self::Partial, update: Update<'_>) -> bool {
        G::grow(partial, update)
    }
}
