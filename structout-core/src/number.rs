//! The number type of parsed replies, JSON values and constraints' bounds.

use std::fmt;

use serde::{Serialize, Serializer};

/// A number that keeps every digit of a 64-bit integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Num {
    /// An integer of any type.
    Int(i128),
    /// An `f64` value, or a bound that is no integer.
    Float(f64),
    /// An `f32` value, which is compared with its bounds in its own precision.
    Single(f32),
}

impl Num {
    /// Builds a number from a constant of any numeric type, given as both of its casts. The macro
    /// cannot see the constant's type, so the number is an integer if the casts agree.
    pub const fn from_casts(int: i128, float: f64) -> Self {
        if int as f64 == float {
            Self::Int(int)
        } else {
            Self::Float(float)
        }
    }

    /// Converts the number to the nearest `f64`.
    #[inline]
    pub const fn as_f64(self) -> f64 {
        /// Converts an integer beyond 64 bits. The cast is a library call, which the optimiser
        /// would make for every kind of number if it were inlined.
        #[cold]
        #[inline(never)]
        const fn wide_to_f64(int: i128) -> f64 {
            int as f64
        }

        match self {
            Self::Int(int) if int as i64 as i128 == int => int as i64 as f64,
            Self::Int(int) => wide_to_f64(int),
            Self::Float(float) => float,
            Self::Single(single) => single as f64,
        }
    }
}

impl fmt::Display for Num {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => write!(f, "{int}"),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Single(single) => write!(f, "{single:?}"),
        }
    }
}

impl Serialize for Num {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Int(int) => match (u64::try_from(int), i64::try_from(int)) {
                (Ok(unsigned), _) => serializer.serialize_u64(unsigned),
                (_, Ok(signed)) => serializer.serialize_i64(signed),
                _ => serializer.serialize_f64(int as f64),
            },
            Self::Float(float) => serializer.serialize_f64(float),
            Self::Single(single) => serializer.serialize_f32(single),
        }
    }
}

/// Returns the digits of a number's mantissa, without leading and trailing zeros.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa
        .replace(['-', '.'], "")
        .trim_matches('0')
        .to_owned()
}

/// Returns true if an `f64` keeps every digit of a JSON number.
pub(crate) fn fits_f64(number: &str) -> bool {
    /// The number of significant digits that tell any two `f64` values apart.
    const MAX_DIGITS: usize = 17;

    let Some(float) = number.parse::<f64>().ok().filter(|float| float.is_finite()) else {
        return false;
    };
    // A normal `f64` keeps any 15 digits, so a short number needs no comparison.
    if float.is_normal() && number.len() <= f64::DIGITS as usize {
        return true;
    }

    // A float may be written with its fewest digits, as 0.1, or with all, as 0.10000000000000001.
    let written = significant_digits(number);
    let with_all = format!("{float:.*e}", MAX_DIGITS - 1);
    written == significant_digits(&format!("{float:e}")) || written == significant_digits(&with_all)
}
