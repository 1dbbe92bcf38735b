//! The grammar, from the loosest operator to the tightest. An operand that can never have the type
//! that its operator needs is refused here.

use crate::expression::Expression;
use crate::lexer::{self, Token};
use crate::like::Like;
use crate::value::{Operator, Value};
use crate::{DEPTH_MAX, LENGTH_MAX_BYTES, ParseError, Problem};

type Parsed<T = Expression> = Result<T, ParseError>;
type Rule<'a> = fn(&mut Parser<'a>) -> Parsed;

/// The condition that `text` spells from byte `start` on.
pub(crate) fn parse(text: &str, start: usize) -> Parsed {
    if text.len() > LENGTH_MAX_BYTES {
        return Err(ParseError::new(text, LENGTH_MAX_BYTES, Problem::TooLong));
    }
    let mut parser = Parser { text, tokens: lexer::tokens(text, start)?, next: 0, depth: 0 };
    if parser.peek() == Token::End {
        return Ok(Expression::Constant(Value::Boolean(true)));
    }
    let condition = parser.or()?;
    if parser.peek() != Token::End {
        return parser.fail(parser.next, Problem::Expected("an operator, or the end"));
    }
    parser.require(Type::Condition, 0, &condition)?;
    Ok(condition)
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Condition,
    Number,
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(usize, Token<'a>)>,
    /// The index of the next token. It never passes the final one.
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn or(&mut self) -> Parsed {
        self.junction(Token::Or, Self::and, Expression::Or)
    }

    fn and(&mut self) -> Parsed {
        self.junction(Token::And, Self::not, Expression::And)
    }

    fn junction(
        &mut self,
        keyword: Token<'_>,
        operand: Rule<'a>,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let start = self.next;
        let first = operand(self)?;
        if self.peek() != keyword {
            return Ok(first);
        }
        self.require(Type::Condition, start, &first)?;
        let mut operands = vec![first];
        while self.eat(keyword) {
            operands.push(self.typed(Type::Condition, operand)?);
        }
        Ok(join(operands))
    }

    fn not(&mut self) -> Parsed {
        if !self.eat(Token::Not) {
            return self.predicate();
        }
        let operand = self.nested(|parser| parser.typed(Type::Condition, Self::not))?;
        Ok(Expression::Not(operand.into()))
    }

    fn predicate(&mut self) -> Parsed {
        let start = self.next;
        let left = self.sum()?;
        let mut negated = self.eat(Token::Not);
        let keyword = self.peek();
        match keyword {
            Token::Comparison(comparison) if !negated => {
                self.next += 1;
                let right = if comparison.is_ordering() {
                    self.require(Type::Number, start, &left)?;
                    self.typed(Type::Number, Self::sum)?
                } else {
                    self.sum()?
                };
                return Ok(Expression::Compare(comparison, [left, right].into()));
            }
            Token::Between => {
                self.next += 1;
                self.require(Type::Number, start, &left)?;
                let low = self.typed(Type::Number, Self::sum)?;
                self.expect(Token::And, "AND")?;
                let high = self.typed(Type::Number, Self::sum)?;
                return Ok(Expression::Between { negated, operands: [left, low, high].into() });
            }
            Token::In | Token::Like => self.next += 1,
            _ if negated => return self.fail(self.next, Problem::Expected("BETWEEN, IN or LIKE")),
            Token::Is => {
                self.next += 1;
                negated = self.eat(Token::Not);
            }
            _ => return Ok(left),
        }
        let Expression::Identifier(name) = left else {
            return self.fail(start, Problem::Expected("an identifier before IN, LIKE or IS"));
        };
        let test = match keyword {
            Token::In => Expression::In(name, self.strings()?),
            Token::Like => Expression::Like(name, self.pattern()?.into()),
            _ => self.expect(Token::Null, "NULL").map(|()| Expression::IsNull(name))?,
        };
        Ok(if negated { Expression::Not(test.into()) } else { test })
    }

    fn strings(&mut self) -> Parsed<Vec<Box<str>>> {
        self.expect(Token::Open, "`(`")?;
        let mut strings = vec![self.string()?];
        while self.eat(Token::Comma) {
            strings.push(self.string()?);
        }
        self.expect(Token::Close, "`,` or `)`")?;
        strings.sort_unstable();
        Ok(strings)
    }

    fn pattern(&mut self) -> Parsed<Like> {
        let start = self.next;
        let pattern = self.string()?;
        let escape = if self.eat(Token::Escape) {
            let Ok(escape) = self.string()?.parse() else {
                return self.fail(self.next - 1, Problem::Expected("a string of one character"));
            };
            Some(escape)
        } else {
            None
        };
        Like::new(&pattern, escape).map_or_else(|| self.fail(start, Problem::PatternTooLong), Ok)
    }

    fn string(&mut self) -> Parsed<Box<str>> {
        let Token::Text(quoted) = self.peek() else {
            return self.fail(self.next, Problem::Expected("a string in single quotes"));
        };
        self.next += 1;
        Ok(quoted.replace("''", "'").into())
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic(&[Operator::Add, Operator::Subtract], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.arithmetic(&[Operator::Multiply, Operator::Divide, Operator::Remainder], Self::signed)
    }

    fn arithmetic(&mut self, operators: &[Operator], operand: Rule<'a>) -> Parsed {
        let start = self.next;
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Token::Operator(operator) = self.peek()
            && operators.contains(&operator)
        {
            self.require(Type::Number, start, &first)?;
            self.next += 1;
            rest.push((operator, self.typed(Type::Number, operand)?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Arithmetic(first.into(), rest) })
    }

    fn signed(&mut self) -> Parsed {
        let negative = self.eat(Token::Operator(Operator::Subtract));
        if !negative && !self.eat(Token::Operator(Operator::Add)) {
            return self.primary();
        }
        if negative && self.eat(Token::Integer(i64::MIN.unsigned_abs())) {
            return Ok(Expression::Constant(Value::Long(i64::MIN)));
        }
        let operand = self.nested(|parser| parser.typed(Type::Number, Self::signed))?;
        Ok(if negative { Expression::Negate(operand.into()) } else { operand })
    }

    fn primary(&mut self) -> Parsed {
        let expression = match self.peek() {
            Token::Text(_) => return self.string().map(Expression::Text),
            Token::Open => {
                self.next += 1;
                let inner = self.nested(Self::or)?;
                return self.expect(Token::Close, "an operator, or `)`").map(|()| inner);
            }
            Token::Constant(value) => Expression::Constant(value),
            Token::Integer(magnitude) => Expression::Constant(match i64::try_from(magnitude) {
                Ok(long) => i32::try_from(long).map_or(Value::Long(long), Value::Int),
                Err(_) => return self.fail(self.next, Problem::Number),
            }),
            Token::Identifier(name) if is_extension(name, self.tokens[self.next + 1].1) => {
                return self.fail(self.next, Problem::Extension);
            }
            Token::Identifier(name) => Expression::Identifier(name.into()),
            Token::Null => {
                return self.fail(self.next, Problem::Spelling("IS NULL or IS NOT NULL"));
            }
            _ => return self.fail(self.next, Problem::Expected("an identifier, a literal or `(`")),
        };
        self.next += 1;
        Ok(expression)
    }

    /// Parses what the token just taken has opened.
    fn nested(&mut self, rule: Rule<'a>) -> Parsed {
        if self.depth == DEPTH_MAX {
            return self.fail(self.next - 1, Problem::TooDeep);
        }
        self.depth += 1;
        let inner = rule(self);
        self.depth -= 1;
        inner
    }

    fn typed(&mut self, wanted: Type, rule: Rule<'a>) -> Parsed {
        let start = self.next;
        let expression = rule(self)?;
        self.require(wanted, start, &expression).map(|()| expression)
    }

    fn require(&self, wanted: Type, start: usize, expression: &Expression) -> Parsed<()> {
        let fits = match expression {
            Expression::Identifier(_) => true,
            Expression::Text(_) => false,
            Expression::Constant(Value::Boolean(_)) => wanted == Type::Condition,
            Expression::Constant(_) | Expression::Negate(_) | Expression::Arithmetic(..) => {
                wanted == Type::Number
            }
            _ => wanted == Type::Condition,
        };
        match wanted {
            _ if fits => Ok(()),
            Type::Condition => self.fail(start, Problem::Expected("a condition")),
            Type::Number => self.fail(start, Problem::Expected("a number")),
        }
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].1
    }

    fn eat(&mut self, token: Token<'_>) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, token: Token<'_>, name: &'static str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.fail(self.next, Problem::Expected(name)) }
    }

    fn fail<T>(&self, token: usize, problem: Problem) -> Parsed<T> {
        Err(ParseError::new(self.text, self.tokens[token].0, problem))
    }
}

/// Whether `name` and the token after it start one of ActiveMQ's own forms.
fn is_extension(name: &str, next: Token<'_>) -> bool {
    let one_of = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    match next {
        Token::Text(_) => one_of(&["XPATH", "XQUERY"]),
        Token::Open => one_of(&["REGEX", "INLIST", "MAKELIST", "REPLACE", "SPLIT"]),
        _ => false,
    }
}
