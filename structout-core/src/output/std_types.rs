//! [`LlmOutput`] for the standard library's types and `serde_json::Value`.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::num::{NonZero, Wrapping};
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;

use super::{LlmOutput, convert};
use crate::check::{At, CanonicalPart};
use crate::shape::{Constraint, Kind, Num, Shape, TextForm};
use crate::tree::DecodeError;

/// Expands to the given `Growth` type, or to `AtOnce` if none is given.
macro_rules! growth {
    () => { $crate::output::partial::AtOnce<Self> };
    ($growth:ty) => { $growth };
}
pub(super) use growth;

/// Implements `LlmOutput` and `Described`. The arguments are `[generics] Type = shape`, then an
/// optional `item` shape for a collection, an optional `grows as` type for streams, and the body of
/// `__walk` as a closure.
macro_rules! output {
    (
        [$($generics:tt)*] $type:ty $(where [$($bounds:tt)*])? = $shape:expr,
        $(item $item:expr,)?
        $(grows as $growth:ty,)?
        |$value:ident, $at:ident| $walk:expr
    ) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::LlmOutput for $type where $($($bounds)*)? {
            type __Growth = $crate::output::std_types::growth!($($growth)?);

            const SHAPE: &'static $crate::Shape = $shape;
            $(const __ITEM: Option<&'static $crate::Shape> = $item;)?

            #[inline]
            fn __walk(&self, $at: &$crate::check::At<'_>) {
                let $value = self;
                $walk
            }
        }

        const _: () = {
            // The generics say `T: LlmOutput`. This alias makes that mean `T: Described` here,
            // since a collection is `Described` only if its items are.
            use $crate::output::Described as LlmOutput;

            #[diagnostic::do_not_recommend]
            impl<$($generics)*> LlmOutput for $type
            where
                for<'any> Self: $crate::LlmOutput + serde::Serialize,
            {}
        };
    };
}

/// Implements the trait for sets whose item type is `T`.
macro_rules! sets {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        output!(
            [$($generics)*] $type = &Shape(Kind::Set {
                item: T::__shape,
                rules: T::__rules,
                count: |value| {
                    <Self as serde::Deserialize>::deserialize(value).ok().map(|set| set.len())
                },
            }),
            item Some(T::SHAPE),
            |set, at| at.unordered(set.iter(), |item, index, at| item.__walk(&at.item(index)))
        );
    )*};
}

/// Implements the trait for maps from `K` to `V`.
macro_rules! maps {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        output!(
            [$($generics)*] $type = &Shape(Kind::Map {
                key: K::__shape,
                value: V::__shape,
                key_rules: K::__rules,
                value_rules: V::__rules,
                count: |value| {
                    <Self as serde::Deserialize>::deserialize(value).ok().map(|map| map.len())
                },
            }),
            item Some(V::SHAPE),
            |map, at| at.unordered(map.iter(), |(key, value), index, at| {
                let [key_at, value_at] = at.entry(index);
                key.__walk(&key_at);
                value.__walk(&value_at);
            })
        );
    )*};
}

/// Implements the trait for a type that is a string with a syntax of its own, from fields of
/// `TextForm`, of which a later one overrides an earlier. `show` writes a value whose `Display` is not its text in JSON. `canonical` maps all
/// equal values to one, as it maps an instant in any time zone to that instant in UTC.
macro_rules! text_form {
    (
        $type:ty, $($field:ident: $value:expr),*
        $(; show $show:expr)? $(; canonical $canonical:expr)?
    ) => {
        const _: () = {
            fn canonical(value: $type) -> $type {
                $(let value = ($canonical as fn($type) -> $type)(value);)?
                value
            }
            const FORM: &TextForm = &{
                let mut form = TextForm {
                    convert: Some(convert::<$type>),
                    canonicalize: Some(|text| {
                        serde_json::to_value(canonical(super::std_types::parse(text)?)).ok()
                    }),
                    ..TextForm::PLAIN
                };
                $(form.$field = $value;)*
                form
            };
            output!([] $type = &Shape(Kind::Text(FORM)), |value, at| if at.inspects() {
                let value = value.to_owned();
                let value = if at.is_canonicalizing() { canonical(value) } else { value };
                $(let value = ($show as fn($type) -> String)(value);)?
                super::std_types::walk_text(FORM, &value.to_string(), at);
            });
        };
    };
}

/// Deserializes `T` from the content of a JSON string.
pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    T::deserialize(StrDeserializer::<DecodeError>::new(text)).ok()
}

/// Visits a string of this `form`. A date that starts with a sign is rejected, because its year is
/// negative or has five digits.
pub(super) fn walk_text(form: &'static TextForm, text: &str, at: &At<'_>) {
    at.text_in_form(text, form);
    if matches!(form.format, Some("date" | "date-time"))
        && !text.starts_with(|first: char| first.is_ascii_digit())
    {
        at.refuse("must have a year from 0 to 9999");
    }
}

/// Implements the trait for each integer type and its `NonZero`, with these bounds.
macro_rules! integers {
    ($($type:ty: $min:expr, $max:expr;)*) => {$(
        output!(
            [] $type = &Shape(Kind::Int { min: $min as i128, max: $max as i128, nonzero: false }),
            |value, at| match i128::try_from(*value) {
                Ok(int) if ($min as i128..=$max as i128).contains(&int) => at.number(Num::Int(int)),
                _ => at.refuse("must fit in 64 bits"),
            }
        );
        output!(
            [] NonZero<$type> = &Shape(Kind::Int {
                min: if $min == 0 { 1 } else { $min as i128 },
                max: $max as i128,
                nonzero: true,
            }),
            |value, at| value.get().__walk(at)
        );
    )*};
}

// No provider carries more than 64 bits. Pointer-sized integers count as 64 bits, so that a
// fingerprint is the same on every machine.
integers! {
    u8: 0, u8::MAX; u16: 0, u16::MAX; u32: 0, u32::MAX;
    u64: 0, u64::MAX; u128: 0, u64::MAX; usize: 0, u64::MAX;
    i8: i8::MIN, i8::MAX; i16: i16::MIN, i16::MAX; i32: i32::MIN, i32::MAX;
    i64: i64::MIN, i64::MAX; i128: i64::MIN, i64::MAX; isize: i64::MIN, i64::MAX;
}

output!([]() = &Shape(Kind::Unit), |_unit, _at| ());
output!([T: ?Sized + 'static] std::marker::PhantomData<T> = <()>::SHAPE, |_unit, _at| ());
output!([] bool = &Shape(Kind::Bool),
    |value, at| at.write_canonical(CanonicalPart::Flag(*value)));
output!([] f32 = &Shape(Kind::Float { single: true }),
    |value, at| at.number(Num::Single(*value)));
output!([] f64 = &Shape(Kind::Float { single: false }),
    |value, at| at.number(Num::Float(*value)));
output!([] String = &Shape(Kind::Text(&TextForm::PLAIN)), grows as super::partial::StreamedText,
    |value, at| at.text(value));
output!([] Cow<'static, str> = String::SHAPE, |value, at| at.text(value));
output!([] std::path::PathBuf = String::SHAPE, |value, at| {
    // The paths `a//b/` and `a/b` are equal, so they need one canonical form.
    let path = if at.is_canonicalizing() {
        Cow::Owned(value.components().collect())
    } else {
        Cow::Borrowed(value.as_path())
    };
    path.to_str().map_or_else(|| at.refuse("must be UTF-8"), |text| at.text(text));
});
output!([] serde_json::Value = &Shape(Kind::Json), |value, at| if at.inspects() {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    at.write_canonical(CanonicalPart::Text(&sorted.to_string()));
});

text_form!(char, name: "Char", constraints: &[Constraint::MinLength(1), Constraint::MaxLength(1)]);
text_form!(std::net::Ipv4Addr, name: "Ipv4", format: Some("ipv4"), note: "An IPv4 address.",
    samples: &["192.0.2.1", "198.51.100.27"]);
text_form!(std::net::Ipv6Addr, name: "Ipv6", format: Some("ipv6"), note: "An IPv6 address.",
    samples: &["2001:db8::1", "2001:db8:1::7"]);
text_form!(std::net::IpAddr, name: "Ip", note: "An IPv4 or IPv6 address.",
    samples: &["192.0.2.1", "2001:db8::1"]);
text_form!(std::net::SocketAddr, name: "SocketAddr", note: "An IP address and a port, as address:port.",
    samples: &["192.0.2.1:80", "[2001:db8::1]:443"]);

output!(
    [T: LlmOutput] Option<T> = &Shape(Kind::Option(T::SHAPE)),
    item T::__ITEM,
    grows as Option<T::__Growth>,
    |value, at| {
        at.write_canonical(CanonicalPart::Flag(value.is_some()));
        value.iter().for_each(|value| value.__walk(at));
    }
);

/// Implements the trait for each smart pointer to a `T`, a `str` and a slice.
macro_rules! pointers {
    ($($pointer:ident $(grows as $growth:ty)?),*) => {$(
        output!([T: LlmOutput] $pointer<T> = T::SHAPE, item T::__ITEM, $(grows as $growth,)?
            |value, at| T::__walk(value, at));
        output!([] $pointer<str> = String::SHAPE, |value, at| at.text(value));
        lists!([T: LlmOutput] $pointer<[T]>);
    )*};
}

/// Implements the trait for lists whose item type is `T`. `=> Type` gives a list's `Growth`.
macro_rules! lists {
    ($([$($generics:tt)*] $type:ty $(=> $growth:ty)?),*) => {$(
        output!(
            [$($generics)*] $type =
                &Shape(Kind::List { item: T::__shape, rules: T::__rules, length: &[] }),
            item Some(T::SHAPE),
            $(grows as $growth,)?
            |items, at| at.list(items.iter(), T::__walk)
        );
    )*};
}

/// Implements the trait for types that serde reads as their `T`. Each closure borrows that value.
macro_rules! wrappers {
    ($($type:ty $(where T: $bound:path)?, |$value:ident| $inner:expr;)*) => {$(
        output!([T: LlmOutput $(+ $bound)?] $type = T::SHAPE, item T::__ITEM,
            |$value, at| T::__walk($inner, at));
    )*};
}

wrappers! {
    Wrapping<T>, |value| &value.0;
    Reverse<T>, |value| &value.0;
    Cell<T> where T: Copy, |value| &value.get();
    RefCell<T>, |value| &*value.borrow();
    Mutex<T>, |value| &*value.lock().unwrap_or_else(PoisonError::into_inner);
    RwLock<T>, |value| &*value.read().unwrap_or_else(PoisonError::into_inner);
}
pointers!(Box grows as Box<T::__Growth>, Arc, Rc);
lists!([T: LlmOutput] Vec<T> => Vec<T::__Growth>);
lists!([T: LlmOutput] VecDeque<T>, [T: LlmOutput] LinkedList<T>);
lists!([T: LlmOutput + Clone] Cow<'static, [T]>, [T: LlmOutput + Ord] BinaryHeap<T>);
output!([T: LlmOutput + Clone] Cow<'static, T> = T::SHAPE, item T::__ITEM,
    |value, at| T::__walk(value, at));
output!(
    [T: LlmOutput, const N: usize] [T; N] where [Self: DeserializeOwned] = &Shape(Kind::List {
        item: T::__shape,
        rules: T::__rules,
        length: &[Constraint::MinLength(N as u64), Constraint::MaxLength(N as u64)],
    }),
    item Some(T::SHAPE),
    |items, at| at.list(items.iter(), T::__walk)
);

sets!([T: LlmOutput + Ord] BTreeSet<T>);
sets!([T: LlmOutput + Eq + Hash, S: BuildHasher + Default + 'static] HashSet<T, S>);
maps!(
    [K: LlmOutput + Ord, V: LlmOutput] BTreeMap<K, V>,
    [K: LlmOutput + Eq + Hash, V: LlmOutput, S: BuildHasher + Default + 'static] HashMap<K, V, S>
);

const _: () = {
    type K = String;
    type V = serde_json::Value;
    maps!([] serde_json::Map<K, V>);
};

/// Implements the trait for tuples, each given as its type parameters with their indexes.
macro_rules! tuples {
    ($(($($member:ident $index:tt)+))*) => {$(
        output!(
            [$($member: LlmOutput),+] ($($member,)+) =
                &Shape(Kind::Tuple(&[$($member::__shape),+])),
            |tuple, at| { $(tuple.$index.__walk(&at.member($index));)+ }
        );
    )*};
}

tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

#[cfg(feature = "indexmap")]
const _: () = {
    sets!([T: LlmOutput + Eq + Hash, S: BuildHasher + Default + 'static] indexmap::IndexSet<T, S>);
    maps!(
        [K: LlmOutput + Eq + Hash, V: LlmOutput, S: BuildHasher + Default + 'static]
        indexmap::IndexMap<K, V, S>
    );
};

pub(super) use output;
pub(super) use text_form;
