//! Prepares an image for OCR. Tesseract loses the text in a shadow, and many rows of a ruled table.

use image::imageops::{self, FilterType};
use image::{GrayImage, Luma};

/// The paper's shade is estimated in squares, of which an image's longer side has this many.
const SQUARES: u32 = 48;
/// Anything darker than this is no paper, however it is lit.
const DARKEST_PAPER: u8 = 48;
/// Once the paper is white, a darker pixel than this is ink.
const LIGHTEST_INK: u8 = 200;
/// A rule is at least this share of an image's longer side long, and at most this share thick. The
/// stroke of a letter that is so long is thicker.
const MIN_RULE_LENGTH: f64 = 1.0 / 40.0;
const MAX_RULE_THICKNESS: f64 = 1.0 / 400.0;
/// An image with a shorter side is taken for a part of a page, whose letters are no rules.
const PAGE_SIDE: usize = 3_000;

/// Divides each pixel by the paper's shade near it.
pub(super) fn even_out_light(image: &mut GrayImage) {
    let (width, height) = image.dimensions();
    let side = width.max(height).div_ceil(SQUARES);
    let mut paper = GrayImage::from_pixel(
        width.div_ceil(side),
        height.div_ceil(side),
        Luma([DARKEST_PAPER]),
    );
    for (x, y, Luma([shade])) in image.enumerate_pixels() {
        let Luma([lightest]) = paper.get_pixel_mut(x / side, y / side);
        *lightest = (*lightest).max(*shade);
    }
    if paper.iter().all(|shade| *shade == u8::MAX) {
        return;
    }

    let paper = imageops::resize(&paper, width, height, FilterType::Triangle);
    for (shade, paper) in image.iter_mut().zip(paper.iter()) {
        *shade = (u32::from(*shade) * 255 / u32::from(*paper).max(1)).min(255) as u8;
    }
}

/// Paints long, thin lines white, but for where a letter crosses them.
pub(super) fn remove_rules(image: &mut GrayImage) {
    let [width, height] = [image.width(), image.height()].map(|side| side as usize);
    let across = run_lengths(image, (0..height).map(|y| y * width), 1, width);
    let down = run_lengths(image, 0..width, width, height);

    let side = width.max(height).max(PAGE_SIDE) as f64;
    let long = (side * MIN_RULE_LENGTH) as u16;
    let thin = (side * MAX_RULE_THICKNESS) as u16;
    let is_rule = |index: usize| {
        let (across, down) = (across[index], down[index]);
        across.max(down) >= long && across.min(down) <= thin
    };
    // Where two rules meet, both runs are long. They are in a dark band too, but that has no rule beside it.
    let is_junction = |index: usize| {
        let reach = usize::from(thin);
        let mut beside = index.saturating_sub(reach)..across.len().min(index + reach + 1);
        across[index].min(down[index]) >= long && beside.any(is_rule)
    };
    for (index, shade) in image.iter_mut().enumerate() {
        if is_rule(index) || is_junction(index) {
            *shade = u8::MAX;
        }
    }
}

/// Returns for each pixel the length of the run of ink that it is in. The runs are along lines of
/// `length` pixels, which begin at the `starts` and go on by `step`.
fn run_lengths(
    pixels: &[u8],
    starts: impl Iterator<Item = usize>,
    step: usize,
    length: usize,
) -> Vec<u16> {
    let mut lengths = vec![0; pixels.len()];
    for start in starts {
        let mut run = 0;
        for index in 0..=length {
            if index < length && pixels[start + index * step] < LIGHTEST_INK {
                run += 1;
                continue;
            }
            for earlier in index - run..index {
                lengths[start + earlier * step] = run as u16;
            }
            run = 0;
        }
    }
    lengths
}
