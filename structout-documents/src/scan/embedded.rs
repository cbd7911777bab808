//! Reads the pictures within a document, such as a pasted table or a photo of a receipt.

use std::io::Cursor;
use std::sync::Arc;

use hayro::kurbo::{Affine, Insets, Point, Rect, Size};
use image::{DynamicImage, ImageReader};

use super::{decode, ocr};
use crate::error::{DocumentErrorKind, Result};
use crate::limits::check_pages;
use crate::picture::{Page, PageFile, on_paper};
use crate::reader::Reading;

/// A logo, a signature or a QR code is narrower than 9 cm, and takes less than 30 cm². Both are in points.
const MAX_LOGO_WIDTH: f64 = 255.0;
const MAX_LOGO_AREA: f64 = 24_000.0;
/// No line of text fits into a lower picture.
const MIN_HEIGHT: f64 = 8.0;
const POINTS_PER_PIXEL: f64 = 0.75;

/// Returns true if a picture that is shown at this size in points is taken for decoration.
pub(crate) fn is_logo(size: Size) -> bool {
    size.height < MIN_HEIGHT || (size.width < MAX_LOGO_WIDTH && size.area() < MAX_LOGO_AREA)
}

/// Returns true if an image file has a logo's size on a web page.
pub(crate) fn is_small_image(bytes: &[u8]) -> bool {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format();
    let pixels = reader.ok().and_then(|reader| reader.into_dimensions().ok());
    pixels.is_some_and(|(width, height)| {
        is_logo(Size::new(width.into(), height.into()) * POINTS_PER_PIXEL)
    })
}

/// Writes the text of a picture within a document as a page, or records why it cannot be read. `crop` is
/// the share of each side that is not shown.
pub(crate) fn read_picture(
    reading: &mut Reading,
    name: &str,
    bytes: Vec<u8>,
    crop: Insets,
) -> Result<()> {
    if is_small_image(&bytes) {
        return Ok(());
    }
    check_pages(reading.output.pages.len() + 1)?;

    let recognised = decode(&bytes, 0).and_then(|image| {
        let size = [image.width() as f32, image.height() as f32];
        let mut image = DynamicImage::from(on_paper(image)).into_luma8();
        let shown = Rect::new(0.0, 0.0, 1.0, 1.0) - crop;
        let [width, height] = size.map(f64::from);
        for (x, y, pixel) in image.enumerate_pixels_mut() {
            if !shown.contains(Point::new(f64::from(x) / width, f64::from(y) / height)) {
                pixel[0] = u8::MAX;
            }
        }
        Ok((
            size,
            ocr::recognise_picture(image, Affine::IDENTITY, reading)?,
        ))
    });
    match recognised {
        Ok((size, words)) if !words.is_empty() => {
            let file = Arc::new(PageFile::Image(Arc::new(bytes)));
            let page = Page {
                file,
                index: 0,
                size,
                is_recognised: true,
            };
            reading.output.end_block()?;
            reading.output.push_page(page, words, &[])?;
            reading.output.end_block()?;
        }
        Ok(_) => {}
        Err(error) if error.kind() == DocumentErrorKind::TooLarge => return Err(error),
        Err(error) => reading.output.unread.push(error.within(name).to_string()),
    }
    Ok(())
}
