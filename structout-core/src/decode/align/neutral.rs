//! Decides when a wrapper object may be removed, or a list's brackets added, without changing what
//! a value means.
//!
//! `written` is a value as the model wrote it, and a node is the contract's description of the
//! value that belongs there.

use super::Aligner;
use super::spelling::is_same_name;
use crate::contract::{Form, Node};
use crate::tree::{Tree, Value};

/// Keys that say nothing about the value that they hold.
const NEUTRAL_KEYS: &str = "answer arguments data fields item items json list object output \
    parameters properties response result results value values";

/// Words by which a model says that a list is empty, and which must not become its one item. Any of
/// them may lead a compound, as in `not_stated`.
const NONE_WORDS: &str = "none null nil nothing no not na nan empty unknown unspecified \
    unavailable undefined absent missing false zero neither negative unclear undetermined tbd nd \
    nulla žádný žádná kein keine keiner keines nichts nein unbekannt aucun aucune rien néant non \
    inconnu ninguno ninguna ningún nada desconocido nenhum nenhuma não nessuno nessuna niente \
    geen niets ingen inga brak žádné yok hiçbiri нет ничего отсутствует немає tidak không \
    لا אין कोई नहीं";

/// Words that join two items in a compound.
const JOINING_WORDS: &str = "and or und oder et ou";

/// The words that join two items, or deny that there are any, in scripts without spaces.
const UNSPACED_MARKS: &str =
    "和 与 與 及 或 跟 等 と や 와 과 และ หรือ 无 無 没 沒 未 不 空 なし ナシ ない 없 ไม่";

/// Splits a compound such as `not_stated` or `NoneListed` into lowercase words.
fn split_words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for c in text.chars() {
        if after_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        after_lowercase = c.is_lowercase();
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Returns true if `text` reads as exactly one item: it has no separator, no word such as "and",
/// and does not start with a word such as "none".
fn is_one_item(text: &str) -> bool {
    let is_url = text.contains("://");
    // A colon between words may separate items, as in `nuts:milk`, so only a URL or a text with a
    // digit may have one.
    let allowed_marks = if is_url {
        "-_.@:/?=&#%~"
    } else if text.contains(char::is_numeric) {
        "-_.@:"
    } else {
        "-_.@"
    };
    if !text
        .chars()
        .all(|c| c.is_alphanumeric() || allowed_marks.contains(c))
    {
        return false;
    }

    let words = split_words(text);
    let Some(first) = words.first() else {
        return false;
    };
    let is_among = |all: &str, word: &str| all.split_whitespace().any(|known| known == word);
    // The joined words catch spellings such as `N-A` and `n.d.`.
    let means_none = is_among(NONE_WORDS, first) || ["0", "na", "nd"].contains(&&*words.concat());
    let joins_items = !is_url && words.iter().any(|word| is_among(JOINING_WORDS, word));
    !means_none && !joins_items && !UNSPACED_MARKS.split(' ').any(|mark| text.contains(mark))
}

impl Aligner<'_> {
    /// Returns true if a wrapper's `key` only names the value that `node` stands for. Any other
    /// key, such as `error` or `free_from`, may change the value's meaning.
    pub(super) fn is_wrapper_key(&self, key: &str, node: &Node) -> bool {
        let contract = self.decoder.contract;
        let type_name = |node: &Node| {
            let def = contract
                .defs
                .iter()
                .find(|def| std::ptr::eq(contract.resolve(&def.node), node));
            def.map(|def| def.name.clone())
        };

        // The value may go by its field's name, its type's name or the plural of its items' type.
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
            .any(|name| is_same_name(name, key))
    }

    /// Returns true if a value that stands in place of a list can only be that list's one item.
    pub(super) fn is_lone_item(&self, item: &Node, written: &Tree) -> bool {
        match &written.value {
            // Null and `false`, like an empty object, may mean that the list is empty.
            Value::Null | Value::Bool(false) => false,
            Value::Text(_) if self.decoder.contract.resolve(item).options().is_some() => true,
            Value::Text(text) | Value::Digits(text) => is_one_item(text.trim()),
            Value::Object(members) => !members.is_empty(),
            _ => true,
        }
    }
}
