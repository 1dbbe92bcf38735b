//! Values, and Java's rules for computing with them.

use std::{cmp::Ordering, str::FromStr};

/// The value of a header or property. Java promotes `byte` and `short` to [`Value::Int`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// `String`.
    Text(&'a str),
    /// `boolean`.
    Boolean(bool),
    /// `byte`, `short` or `int`.
    Int(i32),
    /// `long`.
    Long(i64),
    /// `float`.
    Float(f32),
    /// `double`.
    Double(f64),
}

/// How text compares with a number or a boolean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// As JMS says: such a comparison is false.
    #[default]
    Typed,
    /// As ActiveMQ does for STOMP, whose headers are all text: the text is read as the type of the
    /// other side. So `n > 9` selects `10`, and it takes `n > 9.0` to select `9.5`.
    ConvertText,
}

impl Mode {
    /// What ActiveMQ puts before a selector to ask for [`Mode::ConvertText`].
    pub const CONVERT_TEXT_PREFIX: &str = "convert_string_expressions:";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Two numbers after Java's binary numeric promotion.
enum Promoted {
    Int(i32, i32),
    Long(i64, i64),
    Float(f32, f32),
    Double(f64, f64),
}

impl Value<'_> {
    fn long(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            _ => None,
        }
    }

    fn float(self) -> Option<f32> {
        match self {
            Self::Float(value) => Some(value),
            _ => self.long().map(|value| value as f32),
        }
    }

    fn double(self) -> Option<f64> {
        match self {
            Self::Double(value) => Some(value),
            Self::Float(value) => Some(value.into()),
            _ => self.long().map(|value| value as f64),
        }
    }

    fn promote(self, other: Self) -> Option<Promoted> {
        use Value::{Double, Float, Int};
        Some(match (self, other) {
            (Int(a), Int(b)) => Promoted::Int(a, b),
            (Double(_), _) | (_, Double(_)) => Promoted::Double(self.double()?, other.double()?),
            (Float(_), _) | (_, Float(_)) => Promoted::Float(self.float()?, other.float()?),
            _ => Promoted::Long(self.long()?, other.long()?),
        })
    }

    /// Text as the type of `other`, if it reads as one. Any other value is unchanged.
    fn converted_for(self, other: Self) -> Self {
        let Self::Text(text) = self else { return self };
        let converted = match other {
            Self::Text(_) => None,
            Self::Boolean(_) => Some(Self::Boolean(text.eq_ignore_ascii_case("true"))),
            Self::Int(_) => text.parse().ok().map(Self::Int),
            Self::Long(_) => text.parse().ok().map(Self::Long),
            Self::Float(_) => java_float(text).map(Self::Float),
            Self::Double(_) => java_float(text).map(Self::Double),
        };
        converted.unwrap_or(self)
    }

    pub(crate) fn negated(self) -> Option<Self> {
        match self {
            Self::Int(value) => Some(Self::Int(value.wrapping_neg())),
            Self::Long(value) => Some(Self::Long(value.wrapping_neg())),
            Self::Float(value) => Some(Self::Float(-value)),
            Self::Double(value) => Some(Self::Double(-value)),
            Self::Text(_) | Self::Boolean(_) => None,
        }
    }
}

/// A decimal number as Java reads one: with white space around it, a type suffix, and no `inf`.
pub(crate) fn java_float<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim_matches(|c| c <= ' ');
    if matches!(text.trim_start_matches(['+', '-']), "Infinity" | "NaN") {
        return text.parse().ok();
    }
    let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text);
    number.parse().ok().filter(|_| number.contains(|c: char| c.is_ascii_digit()))
}

impl Comparison {
    pub(crate) fn is_ordering(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }

    /// False for unlike types, and unknown for an ordering of two strings or two booleans.
    pub(crate) fn apply<'a>(self, mode: Mode, left: Value<'a>, right: Value<'a>) -> Option<bool> {
        let (left, right) = match mode {
            Mode::Typed => (left, right),
            Mode::ConvertText => (left.converted_for(right), right.converted_for(left)),
        };
        let order = match (left.promote(right), left, right) {
            (Some(Promoted::Int(a, b)), ..) => a.partial_cmp(&b),
            (Some(Promoted::Long(a, b)), ..) => a.partial_cmp(&b),
            (Some(Promoted::Float(a, b)), ..) => a.partial_cmp(&b),
            (Some(Promoted::Double(a, b)), ..) => a.partial_cmp(&b),
            (_, Value::Text(_), Value::Text(_)) | (_, Value::Boolean(_), Value::Boolean(_)) => {
                return (!self.is_ordering()).then(|| (left == right) == (self == Self::Equal));
            }
            _ => return Some(false),
        };
        Some(match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        })
    }
}

impl Operator {
    /// Unknown where Java would not compile or would throw. Integers wrap, as in Java.
    pub(crate) fn apply<'a>(self, left: Value<'a>, right: Value<'a>) -> Option<Value<'a>> {
        Some(match left.promote(right)? {
            Promoted::Int(a, b) => Value::Int(self.exact(a.into(), b.into())? as i32),
            Promoted::Long(a, b) => Value::Long(self.exact(a, b)?),
            // A double is wide enough that rounding twice gives the result of float arithmetic.
            Promoted::Float(a, b) => Value::Float(self.approximate(a.into(), b.into()) as f32),
            Promoted::Double(a, b) => Value::Double(self.approximate(a, b)),
        })
    }

    fn exact(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => Some(a.wrapping_add(b)),
            Self::Subtract => Some(a.wrapping_sub(b)),
            Self::Multiply => Some(a.wrapping_mul(b)),
            Self::Divide => (b != 0).then(|| a.wrapping_div(b)),
            Self::Remainder => (b != 0).then(|| a.wrapping_rem(b)),
        }
    }

    fn approximate(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
        }
    }
}
