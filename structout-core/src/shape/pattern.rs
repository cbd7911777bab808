//! Regular expressions that mean the same here and in a JSON Schema.

use std::ops::{Deref, Range};
use std::sync::Arc;

use regex::Regex;
use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem, GroupKind, LiteralKind,
};

/// A compiled `pattern`, with what providers need to know about it.
#[derive(Debug)]
pub struct Pattern {
    source: String,
    regex: Option<Regex>,
    pub(crate) traits: Traits,
}

/// A pattern that a constraint holds.
#[derive(Clone, Debug)]
pub enum PatternRef {
    /// A type's own, which `const` data can name but not compile.
    Lazy(fn() -> &'static Pattern),
    Owned(Arc<Pattern>),
}

impl Deref for PatternRef {
    type Target = Pattern;

    #[inline]
    fn deref(&self) -> &Pattern {
        match self {
            Self::Lazy(pattern) => pattern(),
            Self::Owned(pattern) => pattern,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Traits {
    /// Uses syntax that JSON Schema's regex dialect lacks or reads differently.
    pub(crate) rust_only: bool,
    pub(crate) word_boundary: bool,
    /// Uses `\s` or a negated shorthand.
    pub(crate) shorthand: bool,
    pub anchored: bool,
    /// The product of the counted repetitions along the deepest nesting.
    pub repeats: u32,
}

impl Pattern {
    /// Compiles `source`, reading `\d` and `\w` as ASCII, as JSON Schema does.
    pub fn new(source: &str) -> Self {
        let mut survey = Survey::default();
        match ast::parse::Parser::new().parse(source) {
            Ok(ast) => {
                survey.traits.repeats = survey.ast(&ast);
                survey.traits.anchored = matches!(ast, Ast::Concat(_))
                    && source.starts_with('^')
                    && source.ends_with('$');
            }
            Err(_) => survey.traits.rust_only = true,
        }
        let mut source = source.to_owned();
        for (range, ascii) in survey.edits.into_iter().rev() {
            source.replace_range(range, &ascii);
        }
        Self {
            regex: Regex::new(&source).ok(),
            source,
            traits: survey.traits,
        }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// `None` if the pattern is too large to compile.
    pub fn regex(&self) -> Option<&Regex> {
        self.regex.as_ref()
    }
}

#[derive(Default)]
struct Survey {
    traits: Traits,
    edits: Vec<(Range<usize>, String)>,
}

impl Survey {
    fn ast(&mut self, ast: &Ast) -> u32 {
        match ast {
            Ast::Empty(_) | Ast::Dot(_) => {}
            Ast::Flags(_) | Ast::ClassUnicode(_) => self.traits.rust_only = true,
            Ast::Literal(literal) => self.literal(literal),
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::StartLine | AssertionKind::EndLine => {}
                AssertionKind::WordBoundary | AssertionKind::NotWordBoundary => {
                    self.traits.word_boundary = true
                }
                _ => self.traits.rust_only = true,
            },
            Ast::ClassPerl(class) => self.shorthand(class, false),
            Ast::ClassBracketed(class) => match &class.kind {
                ast::ClassSet::Item(item) => self.item(item),
                ast::ClassSet::BinaryOp(_) => self.traits.rust_only = true,
            },
            Ast::Repetition(repetition) => {
                use ast::RepetitionRange::{AtLeast, Bounded, Exactly};
                let times = match repetition.op.kind {
                    ast::RepetitionKind::Range(
                        Exactly(times) | AtLeast(times) | Bounded(_, times),
                    ) => times.max(1),
                    _ => 1,
                };
                return self.ast(&repetition.ast).saturating_mul(times);
            }
            Ast::Group(group) => {
                self.traits.rust_only |= match &group.kind {
                    GroupKind::CaptureIndex(_) => false,
                    GroupKind::CaptureName { .. } => true,
                    GroupKind::NonCapturing(flags) => !flags.items.is_empty(),
                };
                return self.ast(&group.ast);
            }
            Ast::Alternation(parts) => return self.all(&parts.asts),
            Ast::Concat(parts) => return self.all(&parts.asts),
        }
        1
    }

    fn all(&mut self, asts: &[Ast]) -> u32 {
        asts.iter().map(|ast| self.ast(ast)).max().unwrap_or(1)
    }

    fn item(&mut self, item: &ClassSetItem) {
        match item {
            ClassSetItem::Empty(_) => {}
            ClassSetItem::Literal(literal) => self.literal(literal),
            ClassSetItem::Range(range) => [&range.start, &range.end]
                .into_iter()
                .for_each(|end| self.literal(end)),
            ClassSetItem::Perl(class) => self.shorthand(class, true),
            ClassSetItem::Union(union) => union.items.iter().for_each(|item| self.item(item)),
            ClassSetItem::Ascii(_) | ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => {
                self.traits.rust_only = true
            }
        }
    }

    fn literal(&mut self, literal: &ast::Literal) {
        self.traits.rust_only |= matches!(
            literal.kind,
            LiteralKind::HexBrace(_)
                | LiteralKind::HexFixed(ast::HexLiteralKind::UnicodeLong)
                | LiteralKind::Octal
        );
    }

    fn shorthand(&mut self, class: &ClassPerl, bracketed: bool) {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Word => "_0-9A-Za-z",
            ClassPerlKind::Space => return self.traits.shorthand = true,
        };
        // A negated class inside brackets becomes a nested one, which only Rust reads.
        self.traits.rust_only |= bracketed && class.negated;
        let ascii = match (class.negated, bracketed) {
            (true, _) => format!("[^{members}]"),
            (false, false) => format!("[{members}]"),
            (false, true) => members.to_owned(),
        };
        self.edits
            .push((class.span.start.offset..class.span.end.offset, ascii));
    }
}
