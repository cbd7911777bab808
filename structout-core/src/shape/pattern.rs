//! Compiles a `pattern` to mean what it means in a JSON Schema, and finds the syntax in it that
//! some providers lack.

use std::ops::{Deref, Range};
use std::sync::Arc;

use regex::Regex;
use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassPerl, ClassPerlKind, ClassSetItem, GroupKind, LiteralKind,
};

/// A compiled `pattern`, with the facts that decide which providers accept it.
#[derive(Debug)]
pub struct Pattern {
    /// The pattern's text, with `\d` and `\w` rewritten as ASCII classes.
    source: String,
    /// The compiled `source`, or `None` if it is invalid or too large to compile.
    regex: Option<Regex>,
    pub(crate) features: Features,
}

/// A reference to the pattern of a constraint.
#[derive(Clone, Debug)]
pub enum PatternRef {
    /// A pattern from an attribute. It is compiled on first use, since `const` data cannot compile
    /// one.
    Lazy(fn() -> &'static Pattern),
    /// A pattern from an imported JSON Schema.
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

/// The features of a pattern that some providers do not support.
#[derive(Debug, Default)]
pub(crate) struct Features {
    /// True if the pattern uses syntax that JSON Schema's regex dialect lacks or reads differently.
    pub(crate) rust_only: bool,
    /// True if the pattern uses `\b` or `\B`.
    pub(crate) word_boundary: bool,
    /// True if the pattern uses `\s` or `\S`.
    pub(crate) whitespace_class: bool,
    /// True if the pattern is one sequence from `^` to `$`.
    pub(crate) anchored: bool,
    /// The largest product of the counts of nested repetitions, such as 6 for `(a{2}){3}`.
    pub(crate) repeats: u32,
}

impl Pattern {
    /// Compiles `source`, reading `\d` and `\w` as ASCII, as JSON Schema does. They keep their
    /// Unicode meaning in a nested class or a set operation, which only Rust has.
    pub fn new(source: &str) -> Self {
        let mut analyzer = Analyzer::default();
        match ast::parse::Parser::new().parse(source) {
            Ok(ast) => {
                analyzer.features.repeats = analyzer.visit(&ast);
                analyzer.features.anchored = matches!(ast, Ast::Concat(_))
                    && source.starts_with('^')
                    && source.ends_with('$');
            }
            Err(_) => analyzer.features.rust_only = true,
        }

        let mut source = source.to_owned();
        for (range, ascii) in analyzer.edits.into_iter().rev() {
            source.replace_range(range, &ascii);
        }
        Self {
            regex: Regex::new(&source).ok(),
            source,
            features: analyzer.features,
        }
    }

    /// Returns the pattern's text, as schemas give it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Returns the compiled regex, or `None` if the pattern is invalid or too large to compile.
    pub(crate) fn regex(&self) -> Option<&Regex> {
        self.regex.as_ref()
    }
}

/// Walks a pattern's syntax tree to collect its [`Features`].
#[derive(Default)]
struct Analyzer {
    features: Features,
    /// The range of each `\d` or `\w` shorthand and its ASCII replacement, in order.
    edits: Vec<(Range<usize>, String)>,
}

impl Analyzer {
    /// Visits an expression, and returns its largest product of nested repetition counts.
    fn visit(&mut self, ast: &Ast) -> u32 {
        match ast {
            Ast::Empty(_) | Ast::Dot(_) => {}
            Ast::Flags(_) | Ast::ClassUnicode(_) => self.features.rust_only = true,
            Ast::Literal(literal) => self.visit_literal(literal),
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::StartLine | AssertionKind::EndLine => {}
                AssertionKind::WordBoundary | AssertionKind::NotWordBoundary => {
                    self.features.word_boundary = true
                }
                _ => self.features.rust_only = true,
            },
            Ast::ClassPerl(class) => self.visit_shorthand(class, false),
            Ast::ClassBracketed(class) => match &class.kind {
                ast::ClassSet::Item(item) => self.visit_class_item(item),
                ast::ClassSet::BinaryOp(_) => self.features.rust_only = true,
            },
            Ast::Repetition(repetition) => {
                use ast::RepetitionRange::{AtLeast, Bounded, Exactly};
                let times = match repetition.op.kind {
                    ast::RepetitionKind::Range(
                        Exactly(times) | AtLeast(times) | Bounded(_, times),
                    ) => times.max(1),
                    _ => 1,
                };
                return self.visit(&repetition.ast).saturating_mul(times);
            }
            Ast::Group(group) => {
                self.features.rust_only |= match &group.kind {
                    GroupKind::CaptureIndex(_) => false,
                    GroupKind::CaptureName { .. } => true,
                    GroupKind::NonCapturing(flags) => !flags.items.is_empty(),
                };
                return self.visit(&group.ast);
            }
            Ast::Alternation(parts) => return self.visit_all(&parts.asts),
            Ast::Concat(parts) => return self.visit_all(&parts.asts),
        }
        1
    }

    /// Visits sibling expressions, and returns the largest of their repetition products.
    fn visit_all(&mut self, asts: &[Ast]) -> u32 {
        asts.iter().map(|ast| self.visit(ast)).max().unwrap_or(1)
    }

    /// Visits one item of a bracketed class.
    fn visit_class_item(&mut self, item: &ClassSetItem) {
        match item {
            ClassSetItem::Empty(_) => {}
            ClassSetItem::Literal(literal) => self.visit_literal(literal),
            ClassSetItem::Range(range) => [&range.start, &range.end]
                .into_iter()
                .for_each(|end| self.visit_literal(end)),
            ClassSetItem::Perl(class) => self.visit_shorthand(class, true),
            ClassSetItem::Union(union) => union
                .items
                .iter()
                .for_each(|item| self.visit_class_item(item)),
            ClassSetItem::Ascii(_) | ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => {
                self.features.rust_only = true
            }
        }
    }

    /// Notes an escape that only Rust reads.
    fn visit_literal(&mut self, literal: &ast::Literal) {
        self.features.rust_only |= matches!(
            literal.kind,
            LiteralKind::HexBrace(_)
                | LiteralKind::HexFixed(ast::HexLiteralKind::UnicodeLong)
                | LiteralKind::Octal
        );
    }

    /// Records the ASCII replacement of a class such as `\d`. `bracketed` is true inside `[..]`.
    fn visit_shorthand(&mut self, class: &ClassPerl, bracketed: bool) {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Word => "_0-9A-Za-z",
            ClassPerlKind::Space => {
                self.features.whitespace_class = true;
                return;
            }
        };

        // A negated class inside brackets becomes a nested one, which only Rust reads.
        self.features.rust_only |= bracketed && class.negated;
        let ascii = match (class.negated, bracketed) {
            (true, _) => format!("[^{members}]"),
            (false, false) => format!("[{members}]"),
            (false, true) => members.to_owned(),
        };
        self.edits
            .push((class.span.start.offset..class.span.end.offset, ascii));
    }
}
