//! One JSON text for equal values, by which a repeat is told from a conflict.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Value;

use super::OutboxError;

const MAX_JSON_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Canonical {
    pub(super) json: String,
    /// What version 1 stored for the same value, where that differs. It wrote an `f32` with the digits of an `f64`.
    first_version: Option<String>,
}

impl Canonical {
    pub(super) fn of(what: &str, value: impl Serialize) -> Result<Self, OutboxError> {
        let invalid = |error| OutboxError::Invalid(format!("{what} cannot be written as JSON: {error}"));
        let json = sorted(Exact(&value)).map_err(invalid)?.to_string();
        if json.len() > MAX_JSON_BYTES {
            let size = json.len();
            return Err(OutboxError::Invalid(format!(
                "{what} must be at most {MAX_JSON_BYTES} bytes of JSON, not {size}"
            )));
        }
        let first_version = Some(sorted(value).map_err(invalid)?.to_string()).filter(|first| *first != json);
        Ok(Self { json, first_version })
    }

    pub(super) fn repeats(&self, stored: &str) -> bool {
        self.json == stored || self.first_version.as_deref() == Some(stored)
    }
}

fn sorted(value: impl Serialize) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(value)?;
    // Another crate in the build may have turned on serde_json's `preserve_order`.
    value.sort_all_objects();
    Ok(value)
}

/// Wraps a value, or the serializer that it is written to. All passes through but floats and hash sets.
struct Exact<T>(T);

impl<T: Serialize + ?Sized> Serialize for Exact<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Exact(serializer))
    }
}

macro_rules! pass_scalars {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        }
    )*};
}

macro_rules! pass_wrappers {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($name: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($name,)* &Exact(value))
        }
    )*};
}

macro_rules! pass_containers {
    ($($method:ident($($name:ident: $type:ty),*) -> $container:ident)*) => {$(
        type $container = Exact<S::$container>;

        fn $method(self, $($name: $type),*) -> Result<Self::$container, S::Error> {
            self.0.$method($($name),*).map(Exact)
        }
    )*};
}

type Name = &'static str;

impl<S: Serializer> Serializer for Exact<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    /// serde_json would write NaN and the infinities as null.
    fn serialize_f64(self, number: f64) -> Result<S::Ok, S::Error> {
        if !number.is_finite() {
            return Err(S::Error::custom(format!("{number} is not a finite number")));
        }
        self.0.serialize_f64(if number == 0.0 { 0.0 } else { number })
    }

    fn serialize_f32(self, number: f32) -> Result<S::Ok, S::Error> {
        self.serialize_f64(number.to_string().parse().map_err(S::Error::custom)?)
    }

    /// serde's model has no sets. Only the type's name tells that the order of these items is chance.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<S::Ok, S::Error> {
        let is_set =
            std::any::type_name::<I>().split('<').next().is_some_and(|name| name.ends_with("HashSet"));
        let items: Vec<_> = items.into_iter().collect();
        if !is_set {
            return self.0.collect_seq(items.iter().map(Exact));
        }
        let values: Result<Vec<_>, _> = items.iter().map(|item| sorted(Exact(item))).collect();
        let mut values = values.map_err(S::Error::custom)?;
        values.sort_by_cached_key(Value::to_string);
        self.0.collect_seq(values)
    }

    pass_scalars! {
        serialize_bool(flag: bool) serialize_char(letter: char) serialize_str(text: &str) serialize_bytes(bytes: &[u8])
        serialize_i8(int: i8) serialize_i16(int: i16) serialize_i32(int: i32) serialize_i64(int: i64)
        serialize_u8(int: u8) serialize_u16(int: u16) serialize_u32(int: u32) serialize_u64(int: u64)
        serialize_i128(int: i128) serialize_u128(int: u128)
        serialize_none() serialize_unit() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    pass_wrappers! {
        serialize_some()
        serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    pass_containers! {
        serialize_seq(length: Option<usize>) -> SerializeSeq
        serialize_tuple(length: usize) -> SerializeTuple
        serialize_tuple_struct(name: Name, length: usize) -> SerializeTupleStruct
        serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeTupleVariant
        serialize_map(length: Option<usize>) -> SerializeMap
        serialize_struct(name: Name, length: usize) -> SerializeStruct
        serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize) -> SerializeStructVariant
    }
}

macro_rules! pass_parts {
    ($($container:ident: $($method:ident($($key:ident)?)),+;)*) => {$(
        impl<S: ser::$container> ser::$container for Exact<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? part: &T) -> Result<(), S::Error> {
                self.0.$method($($key,)? &Exact(part))
            })+

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

pass_parts! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key(), serialize_value();
    SerializeStruct: serialize_field(key);
    SerializeStructVariant: serialize_field(key);
}
