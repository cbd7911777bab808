//! Evaluates a parsed rule. The cel crate's own interpreter computes with floats, and has no limit on
//! the memory that a rule takes.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators as op};
use serde_json::Value as Json;

use super::value::{Cause, Value, decimal, mismatch};
use super::{SELF, functions};

/// The most work for one rule on one value. A step is an operation, or the copy of a number.
const MAX_STEPS: usize = 1_000_000;

/// Returns the result of a `rule` on a value.
pub(super) fn holds(rule: &IdedExpr, subject: &Json) -> Result<bool, Cause> {
    let mut evaluation = Evaluation {
        subject,
        variables: Vec::new(),
        steps_left: MAX_STEPS,
    };
    evaluation.value(rule)?.as_bool()
}

struct Evaluation<'a> {
    subject: &'a Json,
    /// The variables of the macros that are being evaluated, such as `all` and `map`, outermost first.
    variables: Vec<(&'a str, Value<'a>)>,
    steps_left: usize,
}

impl<'a> Evaluation<'a> {
    fn spend(&mut self, steps: usize) -> Result<(), Cause> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.steps_left == 0 {
            return Err("it takes more than a million steps");
        }
        Ok(())
    }

    /// Pays for a value that has been made or copied. Operations then only move it.
    fn paid(&mut self, value: Value<'a>) -> Result<Value<'a>, Cause> {
        self.spend(value.size()).map(|()| value)
    }

    fn value(&mut self, expression: &'a IdedExpr) -> Result<Value<'a>, Cause> {
        self.spend(1)?;
        match &expression.expr {
            Expr::Literal(written) => self.paid(literal(written)?),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => match self.value(&select.operand)? {
                Value::Object(members) if select.test => Ok(Value::Bool(
                    members
                        .get(&select.field)
                        .is_some_and(|value| !value.is_null()),
                )),
                Value::Object(members) => self.paid(Value::of(members.get(&select.field))?),
                other => Err(mismatch([&other])),
            },
            Expr::List(list) => {
                let items = list.elements.iter().map(|item| self.value(item));
                items.collect::<Result<_, _>>().map(Value::List)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => Err(mismatch([])),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Value<'a>, Cause> {
        let value = match self.variables.iter_mut().rfind(|(own, _)| *own == name) {
            // A macro reads the list that it builds once in each step, so that need not be copied.
            Some((_, Value::List(items))) if name.starts_with('@') => {
                return Ok(Value::List(std::mem::take(items)));
            }
            Some((_, value)) => value.clone(),
            None if name == SELF => Value::of(Some(self.subject))?,
            None => Value::of(self.subject.get(name))?,
        };
        self.paid(value)
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Value<'a>, Cause> {
        match (&*call.func_name, &call.args[..]) {
            (op::CONDITIONAL, [condition, then, otherwise]) => {
                let is_true = self.value(condition)?.as_bool()?;
                self.value(if is_true { then } else { otherwise })
            }
            (name @ (op::LOGICAL_AND | op::LOGICAL_OR), sides) => {
                // As in CEL, a side that decides the result does so even if the other one fails.
                let deciding = name == op::LOGICAL_OR;
                let mut result = Ok(!deciding);
                for side in sides {
                    match self.value(side).and_then(|side| side.as_bool()) {
                        Ok(flag) if flag == deciding => return Ok(Value::Bool(deciding)),
                        Ok(_) => {}
                        Err(cause) => result = Err(cause),
                    }
                }
                result.map(Value::Bool)
            }
            (name, arguments) => {
                let arguments = call.target.as_deref().into_iter().chain(arguments);
                let values = arguments.map(|argument| self.value(argument));
                let result = functions::call(name, values.collect::<Result<_, _>>()?)?;
                if name == op::INDEX {
                    self.paid(result)
                } else {
                    Ok(result)
                }
            }
        }
    }

    /// Runs the loop that a macro stands for, over a list's items or an object's keys.
    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> Result<Value<'a>, Cause> {
        let items = match self.value(&each.iter_range)? {
            Value::List(items) => items,
            Value::Object(members) => {
                self.spend(members.len())?;
                members.keys().map(|key| Value::Text(key.into())).collect()
            }
            other => return Err(mismatch([&other])),
        };

        let start = self.value(&each.accu_init)?;
        let outer = self.variables.len();
        self.variables
            .extend([(&*each.accu_var, start), (&*each.iter_var, Value::Null)]);
        let run = || {
            for item in items {
                self.variables[outer + 1].1 = item;
                if !self.value(&each.loop_cond)?.as_bool()? {
                    break;
                }
                self.variables[outer].1 = self.value(&each.loop_step)?;
            }
            self.value(&each.result)
        };
        let result = run();
        self.variables.truncate(outer);
        result
    }
}

fn literal(written: &LiteralValue) -> Result<Value<'_>, Cause> {
    Ok(match written {
        LiteralValue::Boolean(flag) => Value::Bool(*flag.inner()),
        LiteralValue::Int(number) => Value::Number((*number.inner()).into()),
        LiteralValue::UInt(number) => Value::Number((*number.inner()).into()),
        LiteralValue::Double(number) => Value::Number(decimal(&number.inner().to_string())?),
        LiteralValue::String(text) => Value::Text(text.inner().into()),
        LiteralValue::Null | LiteralValue::Bytes(_) => Value::Null,
    })
}
