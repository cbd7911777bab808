//! Partial values: how the partial form of a type takes in a streamed reply. It is updated in
//! place, so a stream's time stays linear.
//!
//! A part is any value within the streamed one, such as a field or a list's item.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::LlmOutput;
use crate::tree::{Tree, Value};

/// What a stream shows of a `T` that is not yet complete.
///
/// | `T` | Its partial form |
/// | --- | --- |
/// | A struct or an enum with `#[llm_output(partial)]` | The generated `Partial..` type |
/// | `String`, `Prose` | The text so far, if it is free text |
/// | `Vec`, `Option`, `Box` | That container, holding the partial form |
/// | Any other | `T`, which appears when it is complete |
#[doc(alias = "Partial")]
pub type PartialOf<T> = <<T as LlmOutput>::__Growth as Growth>::Partial;

/// One step of the path from a partial value to the part of it that changes.
#[derive(Clone)]
pub enum Step {
    /// Enters the field with this name in JSON.
    Field(crate::contract::Name),
    /// Enters a list's item, by its index in the partial list, which leaves out invalid items.
    Item(usize),
}

/// What has happened to one part of a streamed value.
#[derive(Clone, Copy)]
pub enum PatchOperation<'a> {
    /// A free text, a list or an object has begun.
    Begin,
    /// An enum's variant with this name has begun.
    Variant(&'a str),
    /// A free text has grown by these characters.
    Text(&'a str),
    /// The part is complete, and has passed its own checks.
    Whole(&'a Tree),
}

/// A change somewhere in a value.
#[derive(Clone, Copy)]
pub struct Patch<'a> {
    /// The path to the part that changes. It is empty for the value itself.
    pub path: &'a [Step],
    /// What has happened to that part.
    pub operation: PatchOperation<'a>,
}

/// How one type is shown while it is streamed. Each `LlmOutput` names its impl in `__Growth`.
pub trait Growth {
    /// The complete type.
    type Whole: DeserializeOwned;
    /// The type that a stream shows in its place.
    type Partial;

    /// Converts a complete value to its partial form.
    fn from_whole(whole: Self::Whole) -> Self::Partial;

    /// Returns the partial form of a value that has just begun, or `None` if the type is not shown
    /// until it is complete.
    fn empty() -> Option<Self::Partial> {
        None
    }

    /// Returns the partial form of an enum whose variant has this name in JSON, and has just begun.
    fn variant(_name: &str) -> Option<Self::Partial> {
        None
    }

    /// Applies a patch to a value that has begun. Returns true if anything new is shown.
    fn grow(_: &mut Self::Partial, _: Patch<'_>) -> bool {
        false
    }
}

impl Patch<'_> {
    /// Applies this patch to `slot`, which is `None` until its value is shown. Returns true if
    /// anything new is shown.
    pub fn apply<G: Growth + ?Sized>(self, slot: &mut Option<G::Partial>) -> bool {
        match (self.path, self.operation) {
            ([], PatchOperation::Begin) => *slot = G::empty(),
            ([], PatchOperation::Variant(name)) => *slot = G::variant(name),
            ([], PatchOperation::Whole(tree)) => {
                *slot = serde::Deserialize::deserialize(tree)
                    .ok()
                    .map(G::from_whole)
            }
            _ => return slot.as_mut().is_some_and(|partial| G::grow(partial, self)),
        }
        slot.is_some()
    }

    /// Returns this patch as seen from inside the field `name`, or `None` if it is about another
    /// part. A null is dropped, so that it shows as a field that has not come.
    fn within(self, name: &str) -> Option<Self> {
        match (self.path, self.operation) {
            (
                [_],
                PatchOperation::Whole(Tree {
                    value: Value::Null, ..
                }),
            ) => None,
            ([Step::Field(field), path @ ..], _) if field == name => Some(Self { path, ..self }),
            _ => None,
        }
    }

    /// Applies this patch to `slot` if it is about the field `name`. Returns true if anything new
    /// is shown.
    pub fn field<G: Growth>(self, name: &str, slot: &mut Option<G::Partial>) -> bool {
        self.within(name)
            .is_some_and(|patch| patch.apply::<G>(slot))
    }

    /// Has `grow` apply this patch if it is about the object with a variant's fields, which is under
    /// `key`. That object is shown as soon as its variant is.
    pub fn content(self, key: &str, grow: impl FnOnce(Self) -> bool) -> bool {
        self.within(key)
            .is_some_and(|patch| match (patch.path, patch.operation) {
                ([], PatchOperation::Begin) => true,
                _ => grow(patch),
            })
    }

    /// Like [`Self::field`], for a field that is written in JSON as another type. It is shown only
    /// once it is complete, as `convert` reads it.
    pub fn converted<T>(
        self,
        name: &str,
        slot: &mut Option<T>,
        convert: fn(&Tree) -> Option<T>,
    ) -> bool {
        let Some(Patch {
            path: [],
            operation: PatchOperation::Whole(tree),
        }) = self.within(name)
        else {
            return false;
        };
        *slot = convert(tree);
        slot.is_some()
    }

    /// Like [`Self::field`], for a `#[serde(flatten)]` field. It is shown once one of its own
    /// fields is.
    pub fn flattened<G: Growth>(self, slot: &mut Option<G::Partial>) -> bool {
        let had_begun = slot.is_some();
        let Some(mut partial) = slot.take().or_else(G::empty) else {
            return false;
        };
        let has_changed = G::grow(&mut partial, self);
        *slot = (had_begun || has_changed).then_some(partial);
        has_changed
    }
}

/// The [`Growth`] of a type that is shown only when it is complete.
pub struct AtOnce<T>(PhantomData<T>);

impl<T: DeserializeOwned> Growth for AtOnce<T> {
    type Whole = T;
    type Partial = T;

    fn from_whole(whole: T) -> T {
        whole
    }
}

/// The [`Growth`] of a `String`, which is shown as its characters arrive.
pub struct StreamedText;

impl Growth for StreamedText {
    type Whole = String;
    type Partial = String;

    fn from_whole(whole: String) -> String {
        whole
    }

    fn empty() -> Option<String> {
        Some(String::new())
    }

    fn grow(text: &mut String, patch: Patch<'_>) -> bool {
        let PatchOperation::Text(more) = patch.operation else {
            return false;
        };
        text.push_str(more);
        true
    }
}

/// As a marker, `Vec<G>` stands for a list whose items each grow as `G` does.
impl<G: Growth> Growth for Vec<G> {
    type Whole = Vec<G::Whole>;
    type Partial = Vec<G::Partial>;

    fn from_whole(whole: Self::Whole) -> Self::Partial {
        whole.into_iter().map(G::from_whole).collect()
    }

    fn empty() -> Option<Self::Partial> {
        Some(Vec::new())
    }

    fn grow(items: &mut Self::Partial, patch: Patch<'_>) -> bool {
        let [Step::Item(position), path @ ..] = patch.path else {
            return false;
        };
        // Only the last item can still change, and any later position starts a new one.
        let mut item = if *position < items.len() {
            items.pop()
        } else {
            None
        };
        let has_changed = Patch { path, ..patch }.apply::<G>(&mut item);
        items.extend(item);
        has_changed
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

    fn variant(name: &str) -> Option<Self::Partial> {
        G::variant(name).map(Some)
    }

    fn grow(partial: &mut Self::Partial, patch: Patch<'_>) -> bool {
        patch.apply::<G>(partial)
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

    fn variant(name: &str) -> Option<Self::Partial> {
        G::variant(name).map(Box::new)
    }

    fn grow(partial: &mut Self::Partial, patch: Patch<'_>) -> bool {
        G::grow(partial, patch)
    }
}
