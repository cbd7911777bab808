//! The outermost value of a reply: whether it is meant as an answer, and what it is wrapped in.

use super::spelling::{is_likely_typo, is_same_name};
use super::{Aligned, Aligner};
use crate::contract::Form;
use crate::reader::RepairKind;
use crate::tree::{Tree, Value};
use crate::violation::{Violation, ViolationKind};

/// How many nodes of the contract are searched for the keys that an answer starts with.
const MAX_OUTERMOST_NODES: usize = 256;

impl<'a> Aligner<'a> {
    /// Aligns the outermost value of a reply.
    pub(in crate::decode) fn align_root(&mut self, written: &Tree) -> Aligned {
        if let Some(arguments) = self.tool_call_arguments(written) {
            let mut aligned = self.align_root(arguments);
            aligned.prepend_reply_repair(RepairKind::Wrapper);
            return aligned;
        }

        let contract = self.decoder.contract;
        match contract.wrapper {
            Some(wrapper) => self.align_wrapped_or_bare(written, wrapper),
            None => self.align_part(&contract.root, written, ""),
        }
    }

    /// Returns the arguments if the reply is a tool call written out as text, as a small model may
    /// give it.
    fn tool_call_arguments<'t>(&self, written: &'t Tree) -> Option<&'t Tree> {
        let is_call = written.members().len() == 2
            && written.get("name").and_then(Tree::text) == Some(&self.decoder.contract.name);
        let arguments = written.get("arguments").or(written.get("parameters"))?;
        (is_call && !self.looks_like_answer(written)).then_some(arguments)
    }

    /// Aligns a root that is no object. The schema puts such a root in the field `wrapper`, but a
    /// model may also give it bare.
    fn align_wrapped_or_bare(&mut self, written: &Tree, wrapper: &str) -> Aligned {
        let contract = self.decoder.contract;

        // `{}` stands for a unit struct, as in the call of a tool that takes no arguments.
        let is_unit = matches!(contract.resolve(&contract.root).form, Form::Null);
        if is_unit && matches!(&written.value, Value::Object(members) if members.is_empty()) {
            let null = Tree::default().with_span(&written.span);
            return self.align_part(&contract.root, &null, wrapper);
        }

        let mut keys = written.members().iter().map(|(key, _)| key);
        // serde's plain form has no wrapper, so there a key of that name is the value's own.
        if self.decoder.plain || !keys.any(|key| is_same_name(key, wrapper)) {
            return self.align_bare(written, wrapper);
        }

        let wrapped = self.align_wrapped(written);
        // An object whose only key is the wrapper's is taken for the wrapper.
        if written.members().len() == 1 {
            return wrapped;
        }

        let bare = self.align_bare(written, wrapper);
        if !bare.fits() {
            return wrapped;
        }
        if !wrapped.fits() {
            return bare;
        }
        let message = format!(
            "the reply can be read in two ways; give an object whose only field is `{wrapper}`"
        );
        Aligned::failed(Violation::of(ViolationKind::Schema, "", message))
    }

    /// Aligns `written` as the wrapper object, and returns the value inside it.
    fn align_wrapped(&mut self, written: &Tree) -> Aligned {
        let mut aligned = self.align_part(&self.decoder.contract.wrapped_root(), written, "");
        if let Value::Object(members) = &mut aligned.tree.value {
            aligned.tree = Tree {
                faulty: aligned.tree.faulty,
                ..members.swap_remove(0).1
            };
        }
        aligned
    }

    /// Aligns `written` as the root value without its wrapper object.
    fn align_bare(&mut self, written: &Tree, wrapper: &str) -> Aligned {
        let mut aligned = self.align_part(&self.decoder.contract.root, written, wrapper);
        aligned.prepend_reply_repair(RepairKind::PlainForm);
        aligned
    }

    /// Returns true if the outermost keys of `written` show that it is meant as an answer.
    pub(in crate::decode) fn looks_like_answer(&self, written: &Tree) -> bool {
        let names = self.outermost_names();
        let has_known_key = |written: &Tree| {
            let mut keys = written.members().iter().map(|(key, _)| key);
            keys.any(|key| names.iter().any(|name| is_same_name(name, key)))
        };
        if let Value::List(items) = &written.value {
            return items.iter().any(has_known_key);
        }

        // A tool call written as text is no answer, though its `name` key may match a field. If the
        // type has an `arguments` field of its own, the value is not taken for a call.
        let is_tool_call = written.get("name").is_some()
            && written.get("arguments").is_some()
            && !names.contains(&"arguments");
        has_known_key(written) && !is_tool_call
    }

    /// Returns the wrapper's key and the field names of the contract's outermost objects.
    fn outermost_names(&self) -> Vec<&'a str> {
        let contract = self.decoder.contract;
        let mut names = Vec::from_iter(contract.wrapper);
        let mut pending = vec![&contract.root];
        for _ in 0..MAX_OUTERMOST_NODES {
            let Some(node) = pending.pop().map(|node| contract.resolve(node)) else {
                break;
            };
            match &node.form {
                Form::Object(object) => names.extend(object.props.iter().map(|prop| &*prop.name)),
                _ => pending.extend(node.children()),
            }
        }
        names
    }

    /// Returns true if a key of `written` is one of `names` or a typo of one. The value is then
    /// meant as a part of an answer or as a correction.
    pub(in crate::decode) fn mentions_field(written: &Tree, names: &[&str]) -> bool {
        written.members().iter().any(|(key, _)| {
            names
                .iter()
                .any(|name| is_same_name(name, key) || is_likely_typo(name, key))
        })
    }
}
