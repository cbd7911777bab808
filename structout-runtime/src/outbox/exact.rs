//! Writes a value as JSON with nothing left to chance or lost.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::Value;

/// The one key of the object that marks a decimal.
pub(super) const DECIMAL: &str = "\0structout::decimal";

pub(super) fn sorted(value: impl Serialize) -> serde_json::Result<Value> {
    let mut value = serde_json::to_value(value)?;
    // Another crate in the build may have turned on serde_json's `preserve_order`.
    value.sort_all_objects();
    Ok(value)
}

/// Wraps a value, or the serializer that it is written to. All passes through but floats, decimals
/// and hash sets.
pub(super) struct Exact<T>(pub(super) T);

impl<T: Serialize + ?Sized> Serialize for Exact<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A decimal writes itself as a string, so only its type's name tells it from one.
        if std::any::type_name::<T>().ends_with("::decimal::Decimal") {
            return serializer.collect_map([(DECIMAL, self.0)]);
        }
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
        self.0
            .serialize_f64(if number == 0.0 { 0.0 } else { number })
    }

    fn serialize_f32(self, number: f32) -> Result<S::Ok, S::Error> {
        self.serialize_f64(number.to_string().parse().map_err(S::Error::custom)?)
    }

    /// serde's model has no sets. Only the type's name tells that the order of these items is
    /// chance.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<S::Ok, S::Error> {
        let is_set = std::any::type_name::<I>()
            .split('<')
            .next()
            .is_some_and(|name| name.ends_with("HashSet"));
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
    ($($container:ident: $method:ident($($key:ident)?);)*) => {$(
        impl<S: ser::$container> ser::$container for Exact<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? part: &T) -> Result<(), S::Error> {
                self.0.$method($($key,)? &Exact(part))
            }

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
    SerializeStruct: serialize_field(key);
    SerializeStructVariant: serialize_field(key);
}

impl<S: ser::SerializeMap> ser::SerializeMap for Exact<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    /// A key has to stay a string.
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
