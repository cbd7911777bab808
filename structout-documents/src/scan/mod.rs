//! Reads an image file, each of whose pages goes to OCR.

mod clean;
mod embedded;
pub(crate) mod ocr;
mod tesseract;

use std::io::Cursor;
use std::sync::Arc;

use hayro::kurbo::Affine;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

pub(crate) use self::embedded::{is_logo, is_small_image, read_picture};
use crate::error::{DocumentError, Result};
use crate::limits::{MAX_PAGES, check_pages, check_pixels};
use crate::picture::{Page, PageFile, on_paper};
use crate::reader::Reading;

pub(crate) fn read(reading: &mut Reading, bytes: Arc<Vec<u8>>) -> Result<()> {
    let count = directories(&bytes).len().max(1);
    check_pages(reading.output.pages.len() + count)?;

    let file = Arc::new(PageFile::Image(bytes.clone()));
    for index in 0..count {
        let on_page = |error: DocumentError| error.within(format!("page {}", index + 1));
        let image = decode(&bytes, index).map_err(on_page)?;
        let page = Page {
            file: file.clone(),
            index,
            size: [image.width() as f32, image.height() as f32],
            is_recognised: true,
        };
        let words = ocr::recognise(
            DynamicImage::from(on_paper(image)).into_luma8(),
            Affine::IDENTITY,
            reading,
        )
        .map_err(on_page)?;
        reading.output.push_page(page, words, &[])?;
    }
    Ok(())
}

/// Decodes the page at an index, and turns it as its camera says that it is to be shown.
pub(crate) fn decode(bytes: &[u8], index: usize) -> Result<DynamicImage> {
    // The decoder reads only the page that a TIFF's header points to.
    let mut bytes = bytes.to_vec();
    if let Some(pointer) = directories(&bytes).get(index) {
        bytes[FIRST_POINTER..FIRST_POINTER + 4].copy_from_slice(pointer);
    }

    let error = |error: ImageError| match error {
        ImageError::Unsupported(cause) => {
            DocumentError::unsupported(format!("an image of a rare kind ({cause})"))
        }
        ImageError::Limits(_) => DocumentError::too_large("512 MiB for an image"),
        cause => DocumentError::damaged(cause),
    };
    let format = image::guess_format(&bytes).map_err(error)?;
    if format == ImageFormat::Jpeg && is_cut_off_jpeg(&bytes) {
        return Err(DocumentError::damaged("its end is missing"));
    }
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format)
        .into_decoder()
        .map_err(error)?;
    let (width, height) = decoder.dimensions();
    check_pixels(width, height)?;

    let orientation = decoder.orientation().map_err(error)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(error)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// Returns true if no marker ends a JPEG's image, whose missing rows the decoder would fill with grey.
fn is_cut_off_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END_OF_IMAGE: &[u8] = b"\xff\xd9";

    // The segments before the image are passed over, since one may hold a whole thumbnail.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker, high, low, ..] = *rest
        && marker != START_OF_SCAN
        && marker != 0xff
    {
        rest = rest
            .get(2 + usize::from(u16::from_be_bytes([high, low]))..)
            .unwrap_or_default();
    }
    memchr::memmem::find(rest, END_OF_IMAGE).is_none()
}

/// The offset in a TIFF's header of the pointer to its first page.
const FIRST_POINTER: usize = 4;

/// Returns the pointers to a TIFF's pages, which are a linked list. A list that loops is cut off past
/// the limit of pages. Other formats have none.
fn directories(bytes: &[u8]) -> Vec<[u8; 4]> {
    const ENTRY_BYTES: usize = 12;

    let is_classic = bytes.starts_with(b"II*\0") || bytes.starts_with(b"MM\0*");
    let number = |digits: &[u8]| {
        let append = |number: usize, digit: &u8| number << 8 | usize::from(*digit);
        if bytes[0] == b'M' {
            digits.iter().fold(0, append)
        } else {
            digits.iter().rev().fold(0, append)
        }
    };
    let pointer_at = |offset: usize| {
        bytes
            .get(offset..)?
            .first_chunk()
            .copied()
            .filter(|pointer| *pointer != [0; 4])
    };
    let next = |pointer: &[u8; 4]| {
        let start = number(pointer);
        let entries = number(bytes.get(start..)?.get(..2)?);
        pointer_at(start + 2 + entries * ENTRY_BYTES)
    };
    let first = pointer_at(FIRST_POINTER).filter(|_| is_classic);
    std::iter::successors(first, next)
        .take(MAX_PAGES + 1)
        .collect()
}

/// Returns true if the file is an image that can be decoded.
pub(crate) fn is_image(bytes: &[u8]) -> bool {
    let is_big_tiff = bytes.starts_with(b"II+\0") || bytes.starts_with(b"MM\0+");
    image::guess_format(bytes).is_ok_and(|format: ImageFormat| format.reading_enabled())
        && !is_big_tiff
}
