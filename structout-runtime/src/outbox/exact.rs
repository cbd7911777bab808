//! `Exact`, a serializer adapter that writes equal values as equal JSON. It sorts hash sets, marks
//! decimals, and refuses the floats that JSON cannot hold.
//!
//! serde writes a `HashSet` as it writes a `Vec`, and a `Decimal` as it writes a `String`. With
//! only a `Serialize` bound, the type's name is all that tells them apart. A name that is not
//! recognised makes a retry a conflict, and never a second side effect.

use std::any::type_name;

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Value;

/// The only key of the object that a decimal is wrapped in, until it has been compared.
pub(super) const DECIMAL_MARK: &str = "\0structout::decimal";

/// Serializes a value with the members of each object sorted.
pub(super) fn to_sorted_value(value: impl Serialize) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(value)?;
    // Another crate in the build may have turned on serde_json's `preserve_order`.
    value.sort_all_objects();
    Ok(value)
}

/// Returns true if `T`, or the type that it refers to, has this name, without path and parameters.
fn is_named<T: ?Sized>(name: &str) -> bool {
    let path = type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next() == Some(name)
}

/// A value that is written through an [`ExactSerializer`].
pub(super) struct Exact<'a, T: ?Sized>(pub(super) &'a T);

/// Wraps a serializer, and forwards everything to it except floats and hash sets. It wraps each
/// nested value in [`Exact`].
struct ExactSerializer<S>(S);

impl<T: Serialize + ?Sized> Serialize for Exact<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_named::<T>("Decimal") {
            return serializer.collect_map([(DECIMAL_MARK, self.0)]);
        }
        self.0.serialize(ExactSerializer(serializer))
    }
}

/// Forwards the methods that write no nested value.
macro_rules! forward_scalars {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        }
    )*};
}

/// Forwards the methods that write one nested value, and wraps that value.
macro_rules! forward_wrappers {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(
            self,
            $($name: $type,)*
            value: &T,
        ) -> Result<S::Ok, S::Error> {
            self.0.$method($($name,)* &Exact(value))
        }
    )*};
}

/// Forwards the methods that begin a container, and wraps the container's serializer.
macro_rules! forward_containers {
    ($($method:ident($($name:ident: $type:ty),*) -> $container:ident)*) => {$(
        type $container = ExactSerializer<S::$container>;

        fn $method(self, $($name: $type),*) -> Result<Self::$container, S::Error> {
            self.0.$method($($name),*).map(ExactSerializer)
        }
    )*};
}

/// The name of a type, a variant or a field, as serde passes it.
type Name = &'static str;

impl<S: Serializer> Serializer for ExactSerializer<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    /// Refuses NaN and the infinities, which serde_json would write as null. Negative zero is
    /// written as zero.
    fn serialize_f64(self, number: f64) -> Result<S::Ok, S::Error> {
        if !number.is_finite() {
            return Err(S::Error::custom(format!("{number} is not a finite number")));
        }
        self.0
            .serialize_f64(if number == 0.0 { 0.0 } else { number })
    }

    /// Writes the number's shortest digits, so that `0.1_f32` is `0.1` and not `0.10000000149..`.
    fn serialize_f32(self, number: f32) -> Result<S::Ok, S::Error> {
        self.serialize_f64(number.to_string().parse().map_err(S::Error::custom)?)
    }

    /// Sorts the items of a hash set, whose order is random.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<S::Ok, S::Error> {
        let items: Vec<_> = items.into_iter().collect();
        if !is_named::<I>("HashSet") {
            return self.0.collect_seq(items.iter().map(Exact));
        }
        let values: Result<Vec<_>, _> = items
            .iter()
            .map(|item| to_sorted_value(Exact(item)))
            .collect();
        let mut values = values.map_err(S::Error::custom)?;
        values.sort_by_cached_key(Value::to_string);
        self.0.collect_seq(values)
    }

    forward_scalars! {
        serialize_bool(flag: bool) serialize_char(letter: char)
        serialize_str(text: &str) serialize_bytes(bytes: &[u8])
        serialize_i8(int: i8) serialize_i16(int: i16) serialize_i32(int: i32)
        serialize_i64(int: i64) serialize_i128(int: i128)
        serialize_u8(int: u8) serialize_u16(int: u16) serialize_u32(int: u32)
        serialize_u64(int: u64) serialize_u128(int: u128)
        serialize_none() serialize_unit() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    forward_wrappers! {
        serialize_some()
        serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    forward_containers! {
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize)
            -> SerializeTupleVariant
        serialize_map(length: Option<usize>) -> SerializeMap
        serialize_struct(name: Name, length: usize) -> SerializeStruct
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize)
            -> SerializeStructVariant
    }
}

/// Implements a container's serializer, which wraps each of the container's values.
macro_rules! forward_parts {
    ($($container:ident: $method:ident($($key:ident)?);)*) => {$(
        impl<S: ser::$container> ser::$container for ExactSerializer<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: Name,)?
                part: &T,
            ) -> Result<(), S::Error> {
                self.0.$method($($key,)? &Exact(part))
            }

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

forward_parts! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeStruct: serialize_field(key);
    SerializeStructVariant: serialize_field(key);
}

impl<S: ser::SerializeMap> ser::SerializeMap for ExactSerializer<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    /// Forwards a key unwrapped, since it has to stay a string.
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), S::Error> {
        self.0.serialize_key(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), S::Error> {
        self.0.serialize_value(&Exact(value))
    }

    fn end(self) -> Result<S::Ok, S::Error> {
        self.0.end()
    }
}
