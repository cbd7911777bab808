//! Parses HTML within limits. The parser takes quadratic time in the depth of elements and in the
//! attributes of a tag, and it copies unclosed formatting elements into each later paragraph.

use std::cell::Cell;

use encoding_rs::Encoding;
use html5ever::TokenizerResult;
use html5ever::tokenizer::{
    BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts, TreeSink};
use scraper::{Html, HtmlTreeSink, Node};

use crate::error::{DocumentError, Result};
use crate::limits::{Budget, MAX_ELEMENT_DEPTH, abort};

const MAX_ATTRIBUTES: usize = 4096;
/// The most memory that a page's tree may take.
const MAX_TREE_BYTES: usize = 256 << 20;
/// How many times larger than the page its tree may be, beyond `SMALL_TREE_BYTES`.
const MAX_TREE_GROWTH: usize = 256;
const SMALL_TREE_BYTES: usize = 8 << 20;
/// About how much memory a node or an attribute takes, apart from its text.
const NODE_BYTES: usize = 128;
const ATTRIBUTE_BYTES: usize = 40;
/// How many characters are parsed between two checks of the time.
const PIECE_CHARS: usize = 4096;

type Handle = <HtmlTreeSink as TreeSink>::Handle;

pub(super) struct Page {
    pub(super) html: Html,
    /// The first encoding that a `<meta>` element names.
    pub(super) encoding: Option<&'static Encoding>,
}

pub(super) fn parse(text: &str, budget: &Budget) -> Result<Page> {
    check_attributes(text)?;

    let options = TokenizerOpts {
        discard_bom: false,
        ..TokenizerOpts::default()
    };
    let tokenizer = Tokenizer::new(LimitedBuilder::new(text.len()), options);
    let input = BufferQueue::default();
    let mut encoding = None;

    let mut ends = (1..=PIECE_CHARS).cycle();
    for piece in text.split_inclusive(|_| ends.next() == Some(PIECE_CHARS)) {
        budget.check_time()?;
        input.push_back(piece.into());
        loop {
            match tokenizer.feed(&input) {
                TokenizerResult::Done => break,
                TokenizerResult::Script(_) => {}
                TokenizerResult::EncodingIndicator(label) => {
                    encoding = encoding.or(Encoding::for_label(label.as_bytes()));
                }
            }
        }
    }
    tokenizer.end();

    let html = tokenizer.sink.builder.sink.finish();
    Ok(Page { html, encoding })
}

pub(super) fn too_deep() -> DocumentError {
    DocumentError::too_large(format!("{MAX_ELEMENT_DEPTH} nested elements"))
}

/// Refuses a tag with too many attributes. The tokenizer shows a tag only after the slow work on
/// it, so this counts the words outside quoted values beforehand.
fn check_attributes(text: &str) -> Result<()> {
    let is_separator = |byte: u8| byte.is_ascii_whitespace() || byte == b'/';
    let mut bytes = text.bytes();
    let mut attributes = None;
    let mut previous = b' ';
    let mut expects_value = false;

    while let Some(mut byte) = bytes.next() {
        match &mut attributes {
            None if previous == b'<' && byte.is_ascii_alphabetic() => attributes = Some(0),
            None => {}
            Some(_) if byte == b'>' => attributes = None,
            Some(_) if expects_value && matches!(byte, b'"' | b'\'') => {
                bytes.find(|&end| end == byte);
                byte = b' ';
                expects_value = false;
            }
            Some(count) => *count += usize::from(is_separator(previous) && !is_separator(byte)),
        }
        if attributes > Some(MAX_ATTRIBUTES) {
            let limit = format!("{MAX_ATTRIBUTES} attributes in a tag");
            return Err(DocumentError::too_large(limit));
        }

        expects_value = byte == b'=' || (expects_value && byte.is_ascii_whitespace());
        previous = byte;
    }
    Ok(())
}

/// A tree builder that checks the limits after each token.
struct LimitedBuilder {
    builder: TreeBuilder<Handle, HtmlTreeSink>,
    counted_nodes: Cell<usize>,
    bytes_left: Cell<usize>,
}

impl LimitedBuilder {
    fn new(page_bytes: usize) -> Self {
        // No script is run, so what `<noscript>` holds is shown.
        let options = TreeBuilderOpts {
            scripting_enabled: false,
            ..TreeBuilderOpts::default()
        };
        let growth = page_bytes.saturating_mul(MAX_TREE_GROWTH);
        Self {
            builder: TreeBuilder::new(HtmlTreeSink::new(Html::new_document()), options),
            counted_nodes: Cell::new(0),
            bytes_left: Cell::new(growth.saturating_add(SMALL_TREE_BYTES).min(MAX_TREE_BYTES)),
        }
    }

    /// Bounds the parser's stacks. They hold an open formatting element twice, so the exact depth
    /// is checked when the tree is walked.
    fn check_depth(&self) -> Result<()> {
        let counter = HandleCounter::default();
        self.builder.trace_handles(&counter);
        if counter.0.get() > 2 * MAX_ELEMENT_DEPTH {
            return Err(too_deep());
        }
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let html = self.builder.sink.0.borrow();
        let nodes = html.tree.values();
        let added = nodes.len() - self.counted_nodes.replace(nodes.len());
        let bytes = nodes.rev().take(added).map(node_bytes).sum();

        let left = self.bytes_left.get().checked_sub(bytes);
        let left = left.ok_or_else(|| DocumentError::too_large("memory for a page's elements"))?;
        self.bytes_left.set(left);
        Ok(())
    }
}

fn node_bytes(node: &Node) -> usize {
    let attributes = node.as_element().into_iter().flat_map(|own| own.attrs());
    let bytes = attributes.map(|(_, value)| ATTRIBUTE_BYTES + value.len());
    NODE_BYTES + bytes.sum::<usize>()
}

impl TokenSink for LimitedBuilder {
    type Handle = Handle;

    fn process_token(&self, mut token: Token, line: u64) -> TokenSinkResult<Handle> {
        // The builder merges the attributes of all tags with these names, in quadratic time.
        if let Token::TagToken(tag) = &mut token
            && matches!(&*tag.name, "html" | "body")
        {
            tag.attrs
                .retain(|own| matches!(&*own.name.local, "id" | "class" | "style"));
        }

        let result = self.builder.process_token(token, line);
        if let Err(error) = self.check_depth().and_then(|()| self.check_size()) {
            abort(error);
        }
        result
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder
            .adjusted_current_node_present_but_not_in_html_namespace()
    }
}

#[derive(Default)]
struct HandleCounter(Cell<usize>);

impl Tracer for HandleCounter {
    type Handle = Handle;

    fn trace_handle(&self, _: &Handle) {
        self.0.set(self.0.get() + 1);
    }
}
