//! JSON as a model wrote it: numbers keep their digits, and objects their order and repeated keys.

use serde_json::Value as Json;

pub(crate) type Id = usize;

/// Values refer to each other by index, so that a reader can grow any of them while a caller looks on.
#[derive(Default)]
pub(crate) struct Document {
    pub(crate) values: Vec<Raw>,
}

pub(crate) enum Raw {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Id>),
    Object(Vec<(String, Id)>),
}

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) document: &'a Document,
    pub(crate) id: Id,
}

impl Document {
    pub(crate) fn place(&self, id: Id) -> Place<'_> {
        Place { document: self, id }
    }
}

impl<'a> Place<'a> {
    pub(crate) fn raw(self) -> &'a Raw {
        self.document.values.get(self.id).unwrap_or(&Raw::Null)
    }

    pub(crate) fn to(self, id: Id) -> Self {
        Self { id, ..self }
    }

    pub(crate) fn members(self) -> &'a [(String, Id)] {
        if let Raw::Object(members) = self.raw() { members } else { &[] }
    }

    pub(crate) fn get(self, key: &str) -> Option<Self> {
        self.members().iter().find(|(name, _)| name == key).map(|(_, id)| self.to(*id))
    }

    pub(crate) fn text(self) -> Option<&'a str> {
        if let Raw::Text(text) = self.raw() { Some(text) } else { None }
    }

    /// `lossy` is set if a key is repeated or a number is too large.
    pub(crate) fn to_json(self, lossy: &mut bool) -> Json {
        match self.raw() {
            Raw::Null => Json::Null,
            Raw::Bool(flag) => Json::Bool(*flag),
            Raw::Number(digits) => {
                let exact =
                    digits.parse::<u64>().map(Json::from).or_else(|_| digits.parse::<i64>().map(Json::from));
                let number =
                    exact.unwrap_or_else(|_| digits.parse::<f64>().map(Json::from).unwrap_or_default());
                *lossy |= number.is_null();
                number
            }
            Raw::Text(text) => Json::String(text.clone()),
            Raw::List(items) => items.iter().map(|item| self.to(*item).to_json(lossy)).collect(),
            Raw::Object(members) => {
                let object: serde_json::Map<_, _> =
                    members.iter().map(|(key, id)| (key.clone(), self.to(*id).to_json(lossy))).collect();
                *lossy |= object.len() < members.len();
                Json::Object(object)
            }
        }
    }
}
