//! Draws a document's pages. Each is rendered from its file when it is asked for, and none is kept.

use std::sync::Arc;

use hayro::kurbo::Rect;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GrayImage, Rgb, RgbImage, RgbaImage};

use crate::error::{DocumentError, Result};
use crate::limits::within_limits;
use crate::{pdf, scan};

/// The pixels on a picture's longer side, which is enough to read small print, and what models take.
const SIDE: u32 = 1_568;
const JPEG_QUALITY: u8 = 85;
/// How many pixels a blacked-out box reaches past its word.
const SECRET_MARGIN: f32 = 3.0;

/// A file that has pages.
pub(crate) enum PageFile {
    Pdf {
        bytes: Arc<Vec<u8>>,
        password: String,
    },
    Image(Arc<Vec<u8>>),
}

#[derive(Clone)]
pub(crate) struct Page {
    pub(crate) file: Arc<PageFile>,
    /// The page's index in its file.
    pub(crate) index: usize,
    /// The page's width and height, in the unit of its words' boxes.
    pub(crate) size: [f32; 2],
    /// True if its words come from OCR, so that they may differ from the picture.
    pub(crate) is_recognised: bool,
}

impl Page {
    /// Returns the page as a JPEG file, with the `secret` boxes blacked out.
    pub(crate) fn to_jpeg(&self, secret: Vec<[f32; 4]>) -> Result<Vec<u8>> {
        let page = self.clone();
        within_limits(move |_| {
            let mut image = on_paper(page.draw()?);
            let scale = image.width() as f32 / page.size[0];
            for [left, top, right, bottom] in secret
                .into_iter()
                .map(|sides| sides.map(|side| side * scale))
            {
                let pixels = |from: f32, to: f32, end: u32| {
                    (from - SECRET_MARGIN) as u32..((to + SECRET_MARGIN) as u32).min(end)
                };
                for y in pixels(top, bottom, image.height()) {
                    pixels(left, right, image.width())
                        .for_each(|x| image.put_pixel(x, y, Rgb([0; 3])));
                }
            }

            let mut jpeg = Vec::new();
            let encoded =
                JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&image);
            encoded.map(|()| jpeg).map_err(DocumentError::damaged)
        })
    }

    fn draw(&self) -> Result<DynamicImage> {
        let longer = self.size[0].max(self.size[1]);
        match &*self.file {
            PageFile::Pdf { bytes, password } => {
                let pdf = pdf::open(bytes, password)?;
                let whole = Rect::new(0.0, 0.0, self.size[0].into(), self.size[1].into());
                let scale = f64::from(SIDE) / f64::from(longer);
                Ok(pdf::render(&pdf.pages()[self.index], whole, scale).0.into())
            }
            PageFile::Image(bytes) if longer > SIDE as f32 => {
                Ok(scan::decode(bytes, self.index)?.thumbnail(SIDE, SIDE))
            }
            PageFile::Image(bytes) => scan::decode(bytes, self.index),
        }
    }
}

/// Returns the image on white where it is transparent.
pub(crate) fn on_paper(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(u32::from);
        Rgb([red, green, blue].map(|shade| (255 - (255 - shade) * alpha / 255) as u8))
    })
}

/// Returns an opaque image in grey. The image crate's own conversion takes longer than rendering a page.
pub(crate) fn in_grey(image: &RgbaImage) -> GrayImage {
    let shade = |[red, green, blue, _]: &[u8; 4]| {
        ((2 * u16::from(*red) + 5 * u16::from(*green) + u16::from(*blue)) / 8) as u8
    };
    let shades = image.as_chunks().0.iter().map(shade).collect();
    GrayImage::from_raw(image.width(), image.height(), shades).unwrap_or_default()
}
