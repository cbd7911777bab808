//! Reads a PDF with hayro, which gives each glyph's text and place, and renders pages.
//!
//! `drawing` records a page, `words` and `visibility` make the words that a reader sees of it, and
//! `page` adds those of OCR, of its `form` and of its `check_boxes`, and marks its `strikes`.

mod check_boxes;
mod drawing;
mod form;
mod page;
mod streams;
mod strikes;
mod visibility;
mod words;

use std::sync::Arc;

use hayro::RenderCache;
use hayro::hayro_interpret::{InterpreterCache, TransformExt};
use hayro::hayro_syntax::object::Dict;
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use hayro::kurbo::{Affine, Rect};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::vello_cpu::peniko::ImageAlphaType;
use hayro::vello_cpu::{Pixmap, RasterizerSettings, RenderContext, TargetInit};
use image::RgbaImage;
use memchr::memmem;

use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::limits::check_pages;
use crate::picture::{self, PageFile};
use crate::reader::Reading;

/// The most pixels on a side of a rendered page. A larger page is rendered at a lower resolution.
const MAX_RENDERED_SIDE: f64 = 5_000.0;
/// The most points on a side of a page that the format allows.
const MAX_PAGE_SIDE: f32 = 14_400.0;

pub(crate) fn read(reading: &mut Reading, bytes: Arc<Vec<u8>>) -> Result<()> {
    // The parser would make do with what there is, and so leave out pages or later changes.
    let end = memmem::rfind(&bytes, b"%%EOF");
    if end.is_none_or(|end| memmem::find(&bytes[end..], b" obj").is_some()) {
        return Err(DocumentError::damaged("its end is missing"));
    }
    streams::check_before_opening(&bytes, &mut reading.budget)?;

    let pdf = open(&bytes, &reading.settings.password)?;
    check_pages(reading.output.pages.len() + pdf.pages().len())?;
    check_is_complete(&pdf)?;
    streams::check_all(&pdf, &mut reading.budget)?;

    let password = reading.settings.password.clone();
    let file = Arc::new(PageFile::Pdf { bytes, password });
    let cache = InterpreterCache::new();
    for (index, page) in pdf.pages().iter().enumerate() {
        let text = check_size(page)
            .and_then(|()| streams::check_content(page, &mut reading.budget))
            .and_then(|()| page::read(page, &cache, reading))
            .map_err(|error| error.within(format!("page {}", index + 1)))?;
        let unread = text
            .unread
            .map(|error| error.within(format!("page {}", index + 1)));
        reading
            .output
            .unread
            .extend(unread.map(|error| error.to_string()));
        let page = picture::Page {
            file: file.clone(),
            index,
            size: page.render_dimensions().into(),
            is_recognised: text.is_recognised,
        };
        reading.output.push_page(page, text.words, &text.rules)?;
    }
    Ok(())
}

/// Opens a PDF. Many are encrypted with an empty password, which is tried whatever the given one.
pub(crate) fn open(bytes: &Arc<Vec<u8>>, password: &str) -> Result<Pdf> {
    let pdf = Pdf::new(bytes.clone()).or_else(|_| Pdf::new_with_password(bytes.clone(), password));
    pdf.map_err(|error| {
        let message = match error {
            LoadPdfError::Invalid => return DocumentError::damaged("it is no valid PDF"),
            LoadPdfError::Decryption(DecryptionError::PasswordProtected) if password.is_empty() => {
                "the file is encrypted; give its password"
            }
            LoadPdfError::Decryption(DecryptionError::PasswordProtected) => {
                "the file is encrypted, and the password is wrong"
            }
            LoadPdfError::Decryption(_) => {
                "the file is encrypted in a way that is not read; save it without encryption"
            }
        };
        DocumentError::new(DocumentErrorKind::Encrypted, message)
    })
}

/// Fails if the file counts more pages than were found, or has its content in a form that is not read.
fn check_is_complete(pdf: &Pdf) -> Result<()> {
    let catalog = pdf
        .xref()
        .get::<Dict<'_>>(pdf.xref().root_id())
        .unwrap_or_default();
    // The pages of these only ask for another viewer.
    if catalog.get::<bool>("NeedsRendering") == Some(true) {
        return Err(DocumentError::unsupported("a PDF with an XFA form"));
    } else if catalog.contains_key("Collection") {
        return Err(DocumentError::unsupported("a PDF portfolio"));
    }

    let found = pdf.pages().len();
    match catalog
        .get::<Dict<'_>>("Pages")
        .and_then(|pages| pages.get::<usize>("Count"))
    {
        Some(count) if count > found => Err(DocumentError::damaged(format!(
            "only {found} of its {count} pages were found"
        ))),
        _ => Ok(()),
    }
}

fn check_size(page: &Page<'_>) -> Result<()> {
    let (width, height) = page.render_dimensions();
    if width.max(height) <= MAX_PAGE_SIDE {
        Ok(())
    } else {
        Err(DocumentError::too_large(format!(
            "{MAX_PAGE_SIDE} points on a page's side"
        )))
    }
}

/// Renders a `region` of a page on white, with at most `scale` pixels to a point. Returns the image, and
/// the transform from the page to it.
pub(crate) fn render<'a>(page: &'a Page<'a>, region: Rect, scale: f64) -> (RgbaImage, Affine) {
    let scale = scale.min(MAX_RENDERED_SIDE / region.width().max(region.height()));
    let transform = Affine::translate(-region.origin().to_vec2()).then_scale(scale);
    let [width, height] =
        [region.width(), region.height()].map(|side| ((side * scale) as u16).max(1));

    let mut context = RenderContext::new(width, height);
    let from_pdf = transform * page.initial_transform(true).to_kurbo();
    hayro::render_into(
        page,
        &RenderCache::new(),
        &Default::default(),
        &Default::default(),
        &mut context,
        from_pdf,
    );
    context.flush();

    let mut pixels = Pixmap::new(width, height);
    let settings = RasterizerSettings {
        target_init: TargetInit::Clear(WHITE),
        ..Default::default()
    };
    context.render_with(&mut pixels, &mut Default::default(), settings);
    let image = RgbaImage::from_raw(
        width.into(),
        height.into(),
        pixels.take_rgba8(ImageAlphaType::AlphaPremultiplied),
    );
    (image.unwrap_or_default(), transform)
}
