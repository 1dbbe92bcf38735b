//! The tree of a selector, and its evaluation. Chains are flat, so only nesting recurses.

use crate::like::Like;
use crate::value::{Comparison, Mode, Operator, Value};

#[derive(Debug)]
pub(crate) enum Expression {
    /// A number or a boolean.
    Constant(Value<'static>),
    Text(Box<str>),
    Identifier(Box<str>),
    Negate(Box<Self>),
    /// A first operand, and what is applied to it from left to right.
    Arithmetic(Box<Self>, Vec<(Operator, Self)>),
    Compare(Comparison, Box<[Self; 2]>),
    /// A value and its two bounds. With unlike types, `NOT BETWEEN` is not the negation.
    Between {
        negated: bool,
        operands: Box<[Self; 3]>,
    },
    /// An identifier, and the strings in sorted order.
    In(Box<str>, Vec<Box<str>>),
    Like(Box<str>, Box<Like>),
    IsNull(Box<str>),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
}

impl Expression {
    /// The value, or `None` for null.
    fn value<'a>(
        &'a self,
        mode: Mode,
        lookup: &impl Fn(&str) -> Option<Value<'a>>,
    ) -> Option<Value<'a>> {
        match self {
            Self::Constant(value) => Some(*value),
            Self::Text(text) => Some(Value::Text(text)),
            Self::Identifier(name) => lookup(name),
            Self::Negate(operand) => operand.value(mode, lookup)?.negated(),
            Self::Arithmetic(first, rest) => {
                rest.iter().try_fold(first.value(mode, lookup)?, |left, (operator, right)| {
                    operator.apply(left, right.value(mode, lookup)?)
                })
            }
            _ => self.truth(mode, lookup).map(Value::Boolean),
        }
    }

    /// The value as a condition, or `None` for unknown.
    pub(crate) fn truth<'a>(
        &'a self,
        mode: Mode,
        lookup: &impl Fn(&str) -> Option<Value<'a>>,
    ) -> Option<bool> {
        let value = |operand: &'a Self| operand.value(mode, lookup);
        let truth = |operand: &'a Self| operand.truth(mode, lookup);
        match self {
            Self::Compare(comparison, operands) => {
                comparison.apply(mode, value(&operands[0])?, value(&operands[1])?)
            }
            Self::Between { negated, operands } => {
                let [subject, low, high] = operands.each_ref().map(value);
                let tests = if *negated {
                    [(Comparison::Less, low), (Comparison::Greater, high)]
                } else {
                    [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)]
                };
                decide(*negated, tests.map(|(test, bound)| test.apply(mode, subject?, bound?)))
            }
            Self::In(name, sorted) => match lookup(name)? {
                Value::Text(text) => Some(sorted.binary_search_by(|one| (**one).cmp(text)).is_ok()),
                _ => None,
            },
            Self::Like(name, pattern) => {
                Some(matches!(lookup(name)?, Value::Text(text) if pattern.matches(text)))
            }
            Self::IsNull(name) => Some(lookup(name).is_none()),
            Self::Not(operand) => truth(operand).map(|truth| !truth),
            Self::And(operands) => decide(false, operands.iter().map(truth)),
            Self::Or(operands) => decide(true, operands.iter().map(truth)),
            Self::Constant(_)
            | Self::Text(_)
            | Self::Identifier(_)
            | Self::Negate(_)
            | Self::Arithmetic(..) => Some(value(self)? == Value::Boolean(true)),
        }
    }
}

/// Three-valued `OR`, where true is decisive, or `AND`, where false is.
fn decide(decisive: bool, operands: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for operand in operands {
        match operand {
            Some(truth) if truth == decisive => return operand,
            Some(_) => {}
            None => result = None,
        }
    }
    result
}
