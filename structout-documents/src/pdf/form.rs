//! Reads the form fields whose values a page does not draw as text: check boxes, fields that leave
//! their look to the viewer, and fields that are too small for their values.

use hayro::hayro_interpret::{RectExt, TransformExt};
use hayro::hayro_syntax::object::{Array, Dict, Name, Rect as PdfRect, String as PdfString};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::Rect;

use super::words::CUT_NUMBER;
use crate::layout::Word;
use crate::output::{CHECKED, UNCHECKED};

/// The flags of an annotation that is hidden, or not shown on a screen.
const UNSEEN: u32 = 1 << 1 | 1 << 5;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
/// How many ancestors a field may inherit from.
const MAX_ANCESTORS: usize = 16;
/// The size in points that a field's text is taken to have at most.
const MAX_SIZE: f64 = 10.0;

/// Puts a word for each such field, whose box is the field's, in place of the `words` in that box.
pub(super) fn add_fields(page: &Page<'_>, words: &mut Vec<Word>) {
    let catalog = page.xref().get::<Dict<'_>>(page.xref().root_id());
    let form = catalog.and_then(|catalog| catalog.get::<Dict<'_>>("AcroForm"));
    let is_stale = form.and_then(|form| form.get::<bool>("NeedAppearances")) == Some(true);

    let annotations = page.raw().get::<Array<'_>>("Annots");
    let widgets = annotations.iter().flat_map(Array::filter_iter::<Dict<'_>>);
    let word = |widget: Dict<'_>| {
        let transform = page.initial_transform(true).to_kurbo();
        let bounds = transform.transform_rect_bbox(widget.get::<PdfRect>("Rect")?.to_kurbo());
        let inside = words
            .iter()
            .filter(|word| bounds.contains(word.bounds.center()));
        let drawn: String = inside.map(|word| &*word.text).collect();
        let text = value(&widget, is_stale, &drawn)?;
        let (width, height) = page.render_dimensions();
        let is_on_page = Rect::new(0.0, 0.0, width.into(), height.into()).contains(bounds.center());

        let size = bounds.height().min(MAX_SIZE);
        let first_line = bounds.center().y.min(bounds.y0 + 1.5 * size);
        (is_on_page && size > 1.0 && bounds.width() > 1.0)
            .then(|| Word::in_box(text, bounds, first_line + size / 3.0, size))
    };
    let fields: Vec<_> = widgets.filter_map(word).collect();
    words.retain(|word| {
        !fields
            .iter()
            .any(|field| field.bounds.contains(word.bounds.center()))
    });
    words.extend(fields);
}

/// Returns a field's value, unless the text that is `drawn` in its box shows it.
fn value(widget: &Dict<'_>, is_stale: bool, drawn: &str) -> Option<String> {
    let flags = holder(widget, "Ff").get::<u32>("Ff").unwrap_or(0);
    if widget.get::<u32>("F").unwrap_or(0) & UNSEEN != 0 || flags & (PASSWORD | PUSH_BUTTON) != 0 {
        return None;
    }

    match &*holder(widget, "FT").get::<Name<'_>>("FT")? {
        b"Btn" => {
            let state = widget
                .get::<Name<'_>>("AS")
                .or_else(|| holder(widget, "V").get("V"));
            let is_checked = state.is_some_and(|state| &*state != b"Off");
            Some(if is_checked { CHECKED } else { UNCHECKED }.to_owned())
        }
        b"Tx" | b"Ch" => {
            let value = holder(widget, "V").get::<PdfString<'_>>("V")?;
            let text = decode(label_of(widget, &value).unwrap_or(value).as_bytes());
            let words = text.split(|c: char| c.is_whitespace() || c.is_control());
            let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();

            let whole = words.concat();
            let is_cut = drawn.contains(CUT_NUMBER)
                || (!drawn.is_empty() && whole != drawn && whole.contains(drawn));
            let is_needed = is_cut || is_stale || !widget.contains_key("AP");
            (is_needed && !words.is_empty()).then(|| words.join(" "))
        }
        _ => None,
    }
}

/// Returns what a list of options shows for this `value`, if that is another text.
fn label_of<'a>(widget: &Dict<'a>, value: &PdfString<'a>) -> Option<PdfString<'a>> {
    let options = holder(widget, "Opt").get::<Array<'a>>("Opt")?;
    options.filter_iter::<Array<'a>>().find_map(|option| {
        let mut texts = option.filter_iter::<PdfString<'a>>();
        texts
            .next()
            .filter(|own| own.as_bytes() == value.as_bytes())?;
        texts.next()
    })
}

/// Returns the widget, or else the nearest of its ancestors, that has this key.
fn holder<'a>(widget: &Dict<'a>, key: &str) -> Dict<'a> {
    let fields = std::iter::successors(Some(widget.clone()), |field| field.get("Parent"));
    let found = fields
        .take(MAX_ANCESTORS)
        .find(|field| field.contains_key(key));
    found.unwrap_or_default()
}

/// Decodes a PDF's text string, which has a byte order mark or is in PDFDocEncoding.
pub(super) fn decode(bytes: &[u8]) -> String {
    /// The characters from 0x80 to 0xA0, where that encoding is not Latin-1.
    const OWN: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

    if encoding_rs::Encoding::for_bom(bytes).is_some() {
        return encoding_rs::UTF_8.decode(bytes).0.into_owned();
    }
    let own = |byte: u8| OWN.chars().nth(byte.checked_sub(0x80)?.into());
    bytes
        .iter()
        .map(|byte| own(*byte).unwrap_or(char::from(*byte)))
        .collect()
}
