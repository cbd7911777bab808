//! Reads the bounds of `range(..)` and `length(..)`, and checks those that are literals.

use proc_macro2::Literal;
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Error, Expr, Lit, Result, UnOp};

use super::{Item, Kind};

/// Which end of a `range` a bound is. Each has the name of its variant of the runtime's
/// `Constraint` and `Side`, which generated code takes from `Debug`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Min,
    Max,
    /// `exclusive_min`.
    Above,
    /// `exclusive_max`.
    Below,
}

/// The bounds of a `length`. `equal` sets both.
pub struct Length {
    pub min: Option<Bound>,
    pub max: Option<Bound>,
}

/// One end of a `range` or a `length`, which is a literal or a constant.
#[derive(Clone)]
pub struct Bound {
    pub expr: Expr,
    /// The value, if the bound is an integer literal.
    pub int: Option<i128>,
    /// The value, if the bound is any numeric literal.
    pub float: Option<f64>,
    /// True if the bound is a string, such as a date.
    pub is_text: bool,
}

/// Evaluates arithmetic on integer literals. If rustc did that, the result would be an `i32`, which
/// an expression such as `1 << 40` overflows.
fn evaluate(expr: &Expr) -> Option<i128> {
    match expr {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Int(int), ..
        }) => int.base10_parse().ok(),
        Expr::Paren(inner) => evaluate(&inner.expr),
        Expr::Group(inner) => evaluate(&inner.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            evaluate(&unary.expr)?.checked_neg()
        }
        Expr::Binary(binary) => {
            let (left, right) = (evaluate(&binary.left)?, evaluate(&binary.right)?);
            match binary.op {
                BinOp::Add(_) => left.checked_add(right),
                BinOp::Sub(_) => left.checked_sub(right),
                BinOp::Mul(_) => left.checked_mul(right),
                BinOp::Shl(_) => left.checked_mul(2_i128.checked_pow(right.try_into().ok()?)?),
                BinOp::Shr(_) => left.checked_shr(right.try_into().ok()?),
                BinOp::Div(_) => left.checked_div(right),
                BinOp::Rem(_) => left.checked_rem(right),
                BinOp::BitOr(_) => Some(left | right),
                BinOp::BitAnd(_) => Some(left & right),
                BinOp::BitXor(_) => Some(left ^ right),
                _ => None,
            }
        }
        _ => None,
    }
}

impl Bound {
    /// Reads a bound, with its value if that is known from the syntax.
    pub(super) fn new(expr: Expr) -> Result<Self> {
        let (sign, inner) = match &expr {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => (-1, &*unary.expr),
            Expr::Group(group) => return Self::new((*group.expr).clone()),
            other => (1, other),
        };
        let Expr::Lit(literal) = inner else {
            return Self::computed(expr);
        };
        let (int, float) = match &literal.lit {
            Lit::Int(int) => (
                Some(int.base10_parse::<i128>()? * i128::from(sign)),
                int.base10_parse::<f64>()?,
            ),
            Lit::Float(float) => (None, float.base10_parse()?),
            Lit::Str(_) if sign == 1 => {
                return Ok(Self {
                    is_text: true,
                    ..Self::constant(expr)
                });
            }
            _ => {
                let message = "a bound is a number, a constant, or a date in quotes";
                return Err(Error::new_spanned(expr, message));
            }
        };

        if float.is_infinite() {
            let message = "this bound is outside every number type; lower it";
            return Err(Error::new_spanned(expr, message));
        }
        Ok(Self::number(expr, int, float * f64::from(sign)))
    }

    /// Reads a bound that is not a literal. Arithmetic on literals is replaced with its result.
    fn computed(expr: Expr) -> Result<Self> {
        let Some(int) = evaluate(&expr) else {
            return Ok(Self::constant(expr));
        };
        let literal = Literal::i128_suffixed(int);
        let expr = syn::parse2(quote_spanned!(expr.span()=> (#literal)))?;
        Ok(Self::number(expr, Some(int), int as f64))
    }

    /// Returns a bound whose value the macro knows.
    fn number(expr: Expr, int: Option<i128>, float: f64) -> Self {
        Self {
            int,
            float: Some(float),
            ..Self::constant(expr)
        }
    }

    /// Returns a bound whose value only the compiler knows.
    fn constant(expr: Expr) -> Self {
        Self {
            expr,
            int: None,
            float: None,
            is_text: false,
        }
    }

    /// Returns true if the bound is not a literal, so that only a const assertion can check it.
    pub fn is_constant(&self) -> bool {
        self.float.is_none() && !self.is_text
    }
}

/// Reads items such as `min = 1`, and returns their bounds in the order of `names`.
fn read_bounds<const N: usize>(items: &[Item], names: [&str; N]) -> Result<[Option<Bound>; N]> {
    let mut bounds = [const { None }; N];
    for item in items {
        let position = names
            .iter()
            .position(|name| item.name == name)
            .ok_or_else(|| item.unknown(&names))?;
        if bounds[position]
            .replace(Bound::new(item.value("1")?)?)
            .is_some()
        {
            return Err(Error::new(
                item.name.span(),
                format!("`{}` is given twice; keep one", item.name),
            ));
        }
    }
    Ok(bounds)
}

/// Checks that some value lies between two bounds, if both are literals.
fn check_order(low: Option<&Bound>, high: Option<&Bound>, exclusive: bool) -> Result<()> {
    let (Some(low), Some(high)) = (low, high) else {
        return Ok(());
    };
    let order = if let (Some(low), Some(high)) = (low.int, high.int) {
        low.cmp(&high)
    } else if let (Some(low), Some(high)) = (low.float, high.float) {
        low.total_cmp(&high)
    } else {
        return Ok(());
    };

    if order.is_gt() || (exclusive && order.is_eq()) {
        let message = format!(
            "no value is between this lower bound and the upper bound {}; swap or change them",
            high.expr.to_token_stream()
        );
        return Err(Error::new_spanned(&low.expr, message));
    }
    Ok(())
}

/// Reads the bounds in `range(..)`, which must leave some value between them.
pub(super) fn read_range(items: &[Item]) -> Result<Kind> {
    let bounds = read_bounds(items, ["min", "max", "exclusive_min", "exclusive_max"])?;
    let [min, max, above, below] = bounds.each_ref().map(Option::as_ref);
    check_order(min, max, false)?;
    check_order(min, below, true)?;
    check_order(above, max, true)?;
    check_order(above, below, true)?;
    Ok(Kind::Range(
        [Side::Min, Side::Max, Side::Above, Side::Below]
            .into_iter()
            .zip(bounds)
            .filter_map(|(side, bound)| Some((side, bound?)))
            .collect(),
    ))
}

/// Reads the bounds in `length(..)`, which must be whole numbers from zero.
pub(super) fn read_length(items: &[Item]) -> Result<Kind> {
    let bounds = read_bounds(items, ["min", "max", "equal"])?;
    let is_count = |bound: &&Bound| {
        bound.is_constant() || bound.int.is_some_and(|int| u64::try_from(int).is_ok())
    };
    if let Some(bound) = bounds.iter().flatten().find(|bound| !is_count(bound)) {
        return Err(Error::new_spanned(
            &bound.expr,
            "a length is a whole number from 0",
        ));
    }

    match bounds {
        [None, None, equal @ Some(_)] => Ok(Kind::Length(Length {
            min: equal.clone(),
            max: equal,
        })),
        [_, _, Some(equal)] => Err(Error::new_spanned(
            equal.expr,
            "`equal` leaves no room for `min` or `max`; keep one or the other",
        )),
        [min, max, None] => check_order(min.as_ref(), max.as_ref(), false)
            .map(|()| Kind::Length(Length { min, max })),
    }
}
