use super::{Tree, Value};
use crate::path::{Step, after_name, tuple_key};

impl Tree {
    /// The part that a path leads to.
    pub(crate) fn find(&self, path: &[Step<'_>]) -> Option<&Self> {
        match (&self.value, path) {
            (_, []) => Some(self),
            (Value::List(items), [Step::Item(index), rest @ ..]) => items.get(*index)?.find(rest),
            (Value::Tuple(members), [Step::Name(name), rest @ ..]) => {
                members.iter().enumerate().find(|(at, _)| tuple_key(*at) == *name)?.1.find(rest)
            }
            (Value::Object(members), _) => {
                members.iter().find_map(|(key, value)| value.find(after_name(path, key)?))
            }
            (_, [Step::Item(index), Step::Name("key"), rest @ ..]) => {
                self.entries().get(*index)?[0].find(rest)
            }
            (_, [Step::Item(index), Step::Name("value"), rest @ ..]) => {
                self.entries().get(*index)?[1].find(rest)
            }
            _ => None,
        }
    }
}
