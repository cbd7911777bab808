//! Finds the words in an image, whichever way up it is.

use hayro::kurbo::{Affine, Point};
use image::GrayImage;
use image::imageops::{self, FilterType};

use super::clean;
use super::tesseract::{self, Recognised};
use crate::error::Result;
use crate::layout::{Word, is_unspaced, upright};
use crate::reader::Reading;

/// An image whose longer side has fewer pixels is enlarged, since tesseract misreads small letters.
const MIN_SIDE: u32 = 1_800;
/// One with more is reduced, which loses no letter of a page and saves time and memory.
const MAX_SIDE: u32 = 5_000;
/// A reading with a lower mean confidence may be of a page that is turned.
const MIN_CONFIDENCE: f64 = 65.0;
/// What is read with a lower mean confidence in a picture is the grain of a photo, and no text.
const MIN_PICTURE_CONFIDENCE: f64 = 45.0;
/// A font's size as a multiple of the height of most of its words.
const SIZE_PER_HEIGHT: f64 = 1.3;

/// Returns the words of an image, with their boxes transformed `to_page`.
pub(crate) fn recognise(image: GrayImage, to_page: Affine, reading: &Reading) -> Result<Vec<Word>> {
    Ok(best_reading(image, to_page, reading)?.0)
}

/// Returns the words of a picture within a document, and none if it seems to be a photo or a drawing.
pub(crate) fn recognise_picture(
    image: GrayImage,
    to_page: Affine,
    reading: &Reading,
) -> Result<Vec<Word>> {
    let (words, confidence) = best_reading(image, to_page, reading)?;
    Ok(if confidence < MIN_PICTURE_CONFIDENCE {
        Vec::new()
    } else {
        words
    })
}

/// Returns the words of an image as it reads best, and tesseract's mean confidence in them.
fn best_reading(
    mut image: GrayImage,
    mut to_page: Affine,
    reading: &Reading,
) -> Result<(Vec<Word>, f64)> {
    let side = image.width().max(image.height());
    let factor = match side {
        ..MIN_SIDE => 2.0,
        MIN_SIDE..=MAX_SIDE => 1.0,
        _ => f64::from(MAX_SIDE) / f64::from(side),
    };
    if factor != 1.0 {
        let [width, height] =
            [image.width(), image.height()].map(|side| ((f64::from(side) * factor) as u32).max(1));
        image = imageops::resize(&image, width, height, FilterType::CatmullRom);
        to_page = to_page.pre_scale(1.0 / factor);
    }
    clean::even_out_light(&mut image);
    clean::remove_rules(&mut image);

    let language = reading.settings.language.as_deref().unwrap_or("eng");
    let [width, height] = [image.width(), image.height()].map(f64::from);

    // Each is the direction of the text, and where the image's corner goes when that is made upright.
    let turns = [
        (0, (0.0, 0.0)),
        (90, (0.0, width)),
        (-90, (height, 0.0)),
        (180, (width, height)),
    ];
    let mut best_score = 0.0;
    let mut best = (Vec::new(), 0.0);
    for (angle, corner) in turns {
        let turned = match angle {
            0 => &image,
            90 => &imageops::rotate270(&image),
            -90 => &imageops::rotate90(&image),
            _ => &imageops::rotate180(&image),
        };
        let found = reading
            .budget
            .apart(tesseract::MAX_TIME, || tesseract::run(turned, language))?;

        let letters =
            |word: &Recognised| word.text.chars().filter(|c| c.is_alphanumeric()).count() as f64;
        let total: f64 = found.iter().map(letters).sum();
        let confidence = found
            .iter()
            .map(|word| letters(word) * word.confidence)
            .sum::<f64>()
            / total;
        // A few sure letters must not beat a page of fairly sure ones.
        let score = confidence.powi(4) * total;
        if score > best_score {
            let to_image = upright(angle).then_translate(corner.into()).inverse();
            best_score = score;
            best = (words(&found, angle, to_page * to_image), confidence);
            if confidence >= MIN_CONFIDENCE {
                break;
            }
        }
    }
    Ok(best)
}

/// Gives the words of each line one baseline and size, since their boxes fit only their own letters.
fn words(found: &[Recognised], angle: i16, to_page: Affine) -> Vec<Word> {
    let scale = to_page.determinant().abs().sqrt();
    let mut words = Vec::new();
    for line in found.chunk_by(|a, b| a.line == b.line) {
        let middle = |of: fn(&Recognised) -> f64| {
            let mut values: Vec<_> = line.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        let size = middle(|word| word.bounds.height()).max(1.0) * SIZE_PER_HEIGHT * scale;
        // A crooked line has no one height, so its first word's puts it in order.
        let start =
            upright(angle) * (to_page * Point::new(line[0].bounds.x0, line[0].bounds.center().y));

        for word in line {
            let bounds = to_page.transform_rect_bbox(word.bounds);
            let turned = upright(angle).transform_rect_bbox(bounds);
            words.push(Word {
                text: word.text.clone(),
                bounds,
                angle,
                left: turned.x0,
                right: turned.x1,
                baseline: start.y + size / 3.0,
                size,
                run_left: start.x,
                ends_in_space: !word.text.ends_with(is_unspaced),
                is_cut: false,
                clipped_end: String::new(),
            });
        }
    }
    words
}
