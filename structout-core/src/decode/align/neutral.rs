//! What may be taken off or put round a value because it says nothing: a wrapper's key, and a list's brackets.

use super::Aligner;
use super::spelling::alike;
use crate::contract::{Form, Node};
use crate::tree::{Tree, Value};

const NEUTRAL_KEYS: &str = "answer arguments data fields item items json list object output parameters properties \
    response result results value values";

/// The words for an empty list in the main languages. Any of them may lead a compound, as in `not_stated`.
const NONE_WORDS: &str = "none null nil nothing no not na nan empty unknown unspecified unavailable undefined absent \
    missing false zero neither negative unclear undetermined tbd nd nulla žádný žádná kein keine keiner keines nichts nein unbekannt aucun aucune rien néant non inconnu ninguno ninguna \
    ningún nada desconocido nenhum nenhuma não nessuno nessuna niente geen niets ingen inga brak žádné yok hiçbiri \
    нет ничего отсутствует немає tidak không لا אין कोई नहीं";

/// Words that join two items in a compound.
const JOINING_WORDS: &str = "and or und oder et ou";

/// In scripts without spaces, what joins two items or denies that there are any.
const UNSPACED_MARKS: &str =
    "和 与 與 及 或 跟 等 と や 와 과 และ หรือ 无 無 没 沒 未 不 空 なし ナシ ない 없 ไม่";

/// The words of a compound such as `not_stated` or `NoneListed`, in small letters.
fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut was_small) = (String::new(), false);
    for c in text.chars() {
        spaced.extend((was_small && c.is_uppercase()).then_some(' '));
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        was_small = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether nothing in a text could separate items or mean that there are none.
fn is_one_item(text: &str) -> bool {
    let is_address = text.contains("://");
    let marks = match is_address {
        true => "-_.@:/?=&#%~",
        false if text.contains(char::is_numeric) => "-_.@:",
        false => "-_.@",
    };
    let words = words(text);
    let is_among = |all: &str, word: &str| all.split_whitespace().any(|known| known == word);
    words
        .first()
        .is_some_and(|first| !is_among(NONE_WORDS, first))
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || marks.contains(c))
        && !["0", "na", "nd"].contains(&&*words.concat())
        && (is_address || !words.iter().any(|word| is_among(JOINING_WORDS, word)))
        && !UNSPACED_MARKS.split(' ').any(|mark| text.contains(mark))
}

impl Aligner<'_> {
    /// Whether a key only names the value that `node` stands for. Any other, such as `error` or `free_from`, may
    /// change its meaning.
    pub(super) fn is_neutral(&self, key: &str, node: &Node) -> bool {
        let contract = self.reading.contract;
        let type_name = |node: &Node| {
            let def = contract
                .defs
                .iter()
                .find(|def| std::ptr::eq(contract.resolve(&def.node), node));
            def.map(|def| def.name.clone())
        };
        let is_root = self.path.is_empty() || contract.wrapper == Some(&self.path);
        let field = self.path.rsplit('.').next().unwrap_or_default();
        let mut names = vec![if is_root {
            contract.name.clone()
        } else {
            field.to_owned()
        }];
        names.extend(type_name(node));
        if let Form::List { item, .. } = &node.form
            && let Some(item) = type_name(contract.resolve(item))
        {
            names.extend(["", "s", "es", "_list"].map(|ending| format!("{item}{ending}")));
            names.extend(item.strip_suffix('y').map(|stem| format!("{stem}ies")));
        }
        NEUTRAL_KEYS
            .split_whitespace()
            .chain(names.iter().map(String::as_str))
            .any(|name| alike(name, key))
    }

    /// Whether a value in place of a list can only be its one item.
    pub(super) fn is_lone_item(&self, item: &Node, written: &Tree) -> bool {
        match &written.value {
            Value::Null | Value::Bool(false) => false,
            Value::Text(_) if self.reading.contract.resolve(item).options().is_some() => true,
            Value::Text(text) | Value::Digits(text) => is_one_item(text.trim()),
            Value::Object(members) => !members.is_empty(),
            _ => true,
        }
    }
}
