//! Reads one page of a PDF: its own text where that is seen, and OCR's where it has none to use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, TransformExt,
    interpret_page,
};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::Rect;
use image::GrayImage;

use super::drawing::{Drawing, Ink};
use super::visibility::{Areas, Visibility, count_edges, has_letters};
use super::{check_boxes, form, render, strikes, words};
use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::layout::Word;
use crate::picture::in_grey;
use crate::reader::Reading;
use crate::scan::{is_logo, ocr};

/// To see whether words stand out, a page is rendered with this many pixels to the em of the smallest,
/// and at most this many to a point.
const CHECK_PIXELS_PER_EM: f64 = 10.0;
const MAX_CHECK_SCALE: f64 = 1.5;
/// The pixels to a point for OCR, which is 300 to the inch.
const OCR_SCALE: f64 = 300.0 / 72.0;
/// A scan with fewer words of its own than this has only a stamp or a fax's header.
const MAX_STAMP_WORDS: usize = 40;
/// On a page with so few words, images that have this share of it may be a receipt, and no logo.
const MIN_PICTURE_SHARE: f64 = 0.15;
/// An OCR layer with fewer words than this is a remark, and not the text of its scan.
const MIN_LAYER_WORDS: usize = 5;
/// A page with this many curves for each word may have its text as outlines.
const MIN_CURVES_PER_WORD: usize = 10;
/// A picture in which no row of pixels has this many edges has no text.
const MIN_TEXT_EDGES: usize = 12;
/// A page's text is not usable if more than one character in this many is unknown.
const MAX_UNKNOWN_SHARE: usize = 10;

/// What has been read of a page.
pub(super) struct PageText {
    pub(super) words: Vec<Word>,
    pub(super) rules: Vec<Rect>,
    /// True if words come from OCR, now or in an OCR layer, so that they may differ from the picture.
    pub(super) is_recognised: bool,
    /// Why the page's pictures have not been read, if they have not.
    pub(super) unread: Option<DocumentError>,
}

pub(super) fn read<'a>(
    page: &'a Page<'a>,
    cache: &InterpreterCache<'a>,
    reading: &Reading,
) -> Result<PageText> {
    let (width, height) = page.render_dimensions();
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    let mut drawing = Drawing::new(bounds, &reading.budget);
    let has_lost_text = draw(page, cache, bounds, &mut drawing);

    words::undo_stretch(&mut drawing.glyphs);
    let areas = Areas::new(&drawing.areas, bounds);
    let lines = drawing.rules.iter().chain(&drawing.slopes);
    strikes::mark(page, lines, &areas, &mut drawing.glyphs);
    let found = words::words(&drawing.glyphs, &areas);
    let (mut words, layer_words) = seen_words(page, found);

    let needs_ocr = has_lost_text
        || is_garbled(&words)
        || (layer_words < MIN_LAYER_WORDS && is_picture(&words, &drawing, bounds));
    if needs_ocr {
        words.retain(|word| !word.text.contains(char::REPLACEMENT_CHARACTER));
        let (image, transform) = render(page, bounds, OCR_SCALE);
        let mut recognised = ocr::recognise(in_grey(&image), transform.inverse(), reading)?;
        recognised.retain(|word| !is_at_any(word, &words));
        words.extend(recognised);
    }

    let (mut in_pictures, mut unread) = (Vec::new(), None);
    if !needs_ocr && layer_words < MIN_LAYER_WORDS {
        match picture_words(page, &drawing, &words, reading) {
            Ok(found) => in_pictures = found,
            Err(error) if error.kind() == DocumentErrorKind::Ocr => unread = Some(error),
            Err(error) => return Err(error),
        }
        check_boxes::add(page, &drawing, &mut words);
    }
    let is_recognised = needs_ocr || layer_words > 0 || !in_pictures.is_empty();
    words.extend(in_pictures);

    form::add_fields(page, &mut words);
    Ok(PageText {
        words,
        rules: drawing.rules.iter().map(|rule| rule.bounds).collect(),
        is_recognised,
        unread,
    })
}

/// Returns what OCR reads in the pictures of a page that has `words` of its own, such as a pasted
/// table or a scanned form that has been filled in.
fn picture_words<'a>(
    page: &'a Page<'a>,
    drawing: &Drawing<'_>,
    words: &[Word],
    reading: &Reading,
) -> Result<Vec<Word>> {
    // A scan may be stored in strips, so pictures that touch count as one.
    let mut pictures = drawing.pictures.clone();
    pictures.dedup_by(|next, last| {
        let touches = last.inflate(1.0, 1.0).overlaps(*next);
        if touches {
            *last = last.union(*next);
        }
        touches
    });
    let (width, height) = page.render_dimensions();
    let is_in_head = |picture: &Rect| {
        picture.y1 < f64::from(height) / 3.0 && picture.width() < f64::from(width) / 2.0
    };
    pictures.retain(|picture| !is_logo(picture.size()) && !is_in_head(picture));
    let Some(region) = pictures.into_iter().reduce(|a, b| a.union(b)) else {
        return Ok(Vec::new());
    };

    let (image, transform) = render(page, region, OCR_SCALE);
    let mut image = in_grey(&image);
    for word in words {
        erase(
            &mut image,
            transform.transform_rect_bbox(word.bounds.inflate(1.0, 1.0)),
        );
    }
    let has_detail = |row: &[u8]| count_edges(row.iter().copied()) >= MIN_TEXT_EDGES;
    if !image.chunks(image.width() as usize).any(has_detail) {
        return Ok(Vec::new());
    }
    ocr::recognise_picture(image, transform.inverse(), reading)
}

/// Paints over an `area` of the image, in each row with the shade at the area's left.
fn erase(image: &mut GrayImage, area: Rect) {
    let columns = area.x0 as u32..(area.x1 as u32).min(image.width());
    for y in area.y0 as u32..(area.y1 as u32).min(image.height()) {
        for x in columns.clone() {
            image[(x, y)] = image[(columns.start, y)];
        }
    }
}

/// Has the page draw itself. Returns true if it has a font that could not be loaded.
fn draw<'a>(
    page: &Page<'a>,
    cache: &InterpreterCache<'a>,
    bounds: Rect,
    drawing: &mut Drawing<'_>,
) -> bool {
    let lacks_font = Arc::new(AtomicBool::new(false));
    let flag = lacks_font.clone();
    let settings = InterpreterSettings {
        warning_sink: Arc::new(move |warning| {
            flag.fetch_or(
                matches!(warning, InterpreterWarning::UnsupportedFont),
                Ordering::Relaxed,
            );
        }),
        ..InterpreterSettings::default()
    };

    let transform = page.initial_transform(true).to_kurbo();
    interpret_page(
        page,
        &mut Context::new(transform, bounds, cache, page.xref(), settings),
        drawing,
    );
    lacks_font.load(Ordering::Relaxed)
}

/// Returns the words that are surely seen, and those others at whose place the page shows letters that
/// are no sure word's. The number is of those in an OCR layer.
fn seen_words<'a>(page: &'a Page<'a>, found: Vec<(Word, Visibility)>) -> (Vec<Word>, usize) {
    let (mut seen, mut unsure, mut layer) = (Vec::new(), Vec::new(), Vec::new());
    for (word, visibility) in found {
        match visibility {
            Visibility::Seen => seen.push(word),
            Visibility::Layer => layer.push(word),
            Visibility::Unsure => unsure.push(word),
            Visibility::Clipped | Visibility::Hidden => {}
        }
    }
    let boxes = unsure.iter().chain(&layer).map(|word| word.bounds);
    let Some(region) = boxes.reduce(|all, bounds| all.union(bounds)) else {
        return (seen, 0);
    };

    let sizes = unsure.iter().chain(&layer).map(|word| word.size);
    let scale = MAX_CHECK_SCALE.min(CHECK_PIXELS_PER_EM / sizes.fold(f64::MAX, f64::min));
    let (image, transform) = render(page, region.inflate(1.0, 1.0), scale);
    let image = in_grey(&image);
    for words in [&mut unsure, &mut layer] {
        words.retain(|word| !is_at_any(word, &seen) && has_letters(&image, transform, word));
        seen.extend_from_slice(words);
    }
    (seen, layer.len())
}

/// Returns true if one of the `others` in the same direction takes up much of the word's box.
fn is_at_any(word: &Word, others: &[Word]) -> bool {
    let shared = others.iter().filter(|other| other.angle == word.angle);
    let shared = shared.map(|other| other.bounds.intersect(word.bounds).area());
    shared.sum::<f64>() > word.bounds.area() / 2.0
}

/// Returns true if the page's fonts do not say what many of their glyphs stand for.
fn is_garbled(words: &[Word]) -> bool {
    let characters = || words.iter().flat_map(|word| word.text.chars());
    let unknown = characters().filter(|c| *c == char::REPLACEMENT_CHARACTER);
    unknown.count() * MAX_UNKNOWN_SHARE > characters().count()
}

/// Returns true if the page has few words, and images or outlines that may be its real text.
fn is_picture(words: &[Word], drawing: &Drawing<'_>, page: Rect) -> bool {
    let images = drawing
        .areas
        .iter()
        .filter(|area| matches!(area.ink, Ink::Image | Ink::MaskedImage));
    let image_area: f64 = images.map(|image| image.bounds.area()).sum();
    match words.len() {
        0 => image_area > 0.0 || drawing.curves > 0,
        count @ ..MAX_STAMP_WORDS => {
            image_area >= MIN_PICTURE_SHARE * page.area()
                || drawing.curves >= MIN_CURVES_PER_WORD * count
        }
        _ => false,
    }
}
