//! Builds the description of a type, a variant or a field.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, Lit, Meta};

/// A description. Its parts are string literals, or expressions that only rustc can evaluate, such
/// as a constant or `include_str!(..)`.
#[derive(Clone, Default)]
pub struct Docs {
    /// The doc comment's lines, whose code blocks are for Rust readers and are left out.
    comment: Vec<Expr>,
    /// The texts that follow the comment, each on a line of its own.
    texts: Vec<Expr>,
}

/// Returns the value of a string literal.
pub fn literal_string(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Lit(syn::ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text.value()),
        Expr::Group(group) => literal_string(&group.expr),
        _ => None,
    }
}

impl Docs {
    /// Reads the doc comment among `attrs`.
    pub fn of_comment(attrs: &[Attribute]) -> Self {
        let lines = attrs.iter().filter_map(|attr| match &attr.meta {
            Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(doc.value.clone()),
            _ => None,
        });
        Self {
            comment: lines.collect(),
            texts: Vec::new(),
        }
    }

    pub fn of_text(text: Expr) -> Self {
        Self {
            comment: Vec::new(),
            texts: vec![text],
        }
    }

    pub fn push(&mut self, text: Expr) {
        self.texts.push(text);
    }

    pub fn push_str(&mut self, text: &str) {
        self.push(syn::parse_quote!(#text));
    }

    /// Returns the description, if all its parts are literals.
    pub fn literal(&self) -> Option<String> {
        let comment: Option<Vec<_>> = self.comment.iter().map(literal_string).collect();
        let mut lines = vec![without_code_blocks(&comment?.join("\n"))];
        for text in &self.texts {
            lines.push(literal_string(text)?);
        }

        lines.retain(|line| !line.is_empty());
        Some(lines.join("\n"))
    }
}

fn without_code_blocks(comment: &str) -> String {
    let mut is_fenced = false;
    let mut prose = Vec::new();
    for line in comment.lines().map(str::trim) {
        if line.starts_with("```") {
            is_fenced = !is_fenced;
        } else if !is_fenced {
            prose.push(line);
        }
    }
    prose.join("\n").trim().to_owned()
}

/// Writes a constant expression of type `&str`.
impl ToTokens for Docs {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        if let Some(text) = self.literal() {
            return text.to_tokens(tokens);
        }

        let Self { comment, texts } = self;
        tokens.extend(quote!({
            const __COMMENT: &str = ::core::concat!(#(#comment, "\n"),*);
            const __TEXTS: &[&str] = &[#(#texts),*];
            const __DOCS: &__so::Docs<{ __so::docs_capacity(__COMMENT, __TEXTS) }> =
                &__so::Docs::join(__COMMENT, __TEXTS);
            __DOCS.as_str()
        }));
    }
}
