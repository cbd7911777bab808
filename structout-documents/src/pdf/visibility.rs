//! Tells the text that a reader sees from hidden text, and from an OCR layer, which lies unseen on its
//! scan. What the order of drawing does not settle, the rendered page does.

use std::collections::HashMap;

use hayro::kurbo::{Affine, Point, Rect, Shape};
use image::GrayImage;

use super::drawing::{Area, Glyph, Ink};
use crate::layout::Word;

/// Smaller text than this many points cannot be read.
const MIN_SIZE: f64 = 1.5;
/// Colours whose channels all differ by less than this, of 255, look alike.
pub(super) const MIN_CONTRAST: u8 = 24;
/// The height in points of the bands by which areas are looked up.
const BAND_HEIGHT: f64 = 32.0;
/// An image that has this share of its page or more may be a scan.
const MIN_SCAN_SHARE: f64 = 0.5;
const PAPER: [u8; 3] = [255; 3];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Visibility {
    Seen,
    /// Only the rendered page can show whether the glyph stands out.
    Unsure,
    /// The glyph is unseen on an image, or below one that may be a scan.
    Layer,
    Clipped,
    Hidden,
}

/// A page's areas, with the indexes of those in each horizontal band.
pub(super) struct Areas<'a> {
    all: &'a [Area],
    bands: HashMap<i32, Vec<usize>>,
    pub(super) page: Rect,
}

fn band(y: f64) -> i32 {
    (y / BAND_HEIGHT) as i32
}

impl<'a> Areas<'a> {
    pub(super) fn new(all: &'a [Area], page: Rect) -> Self {
        let mut bands = HashMap::<_, Vec<_>>::new();
        for (index, Area { bounds, .. }) in all.iter().enumerate() {
            for band in band(bounds.y0)..=band(bounds.y1) {
                bands.entry(band).or_default().push(index);
            }
        }
        Self { all, bands, page }
    }

    pub(super) fn visibility(&self, glyph: &Glyph) -> Visibility {
        if glyph.is_clipped {
            Visibility::Clipped
        } else if glyph.size < MIN_SIZE {
            Visibility::Hidden
        } else {
            self.visibility_at(glyph.centre(), glyph.ink, glyph.areas_below)
        }
    }

    /// Returns how a mark with this `ink` is seen, which was drawn after `areas_below` areas.
    pub(super) fn visibility_at(&self, centre: Point, ink: Ink, areas_below: usize) -> Visibility {
        let indexes = self
            .bands
            .get(&band(centre.y))
            .map_or(&[][..], Vec::as_slice);
        let (below, above) =
            indexes.split_at(indexes.partition_point(|index| *index < areas_below));
        let at_centre = |index: &usize| {
            let area = &self.all[*index];
            let is_in_outline = || {
                area.outline
                    .as_ref()
                    .is_none_or(|outline| outline.contains(centre))
            };
            (area.bounds.contains(centre) && is_in_outline()).then_some(area)
        };
        let background = below
            .iter()
            .rev()
            .find_map(at_centre)
            .map_or(Ink::Solid(PAPER), |area| area.ink);
        let mut covers = above.iter().filter_map(at_centre);
        let is_scan = |area: &Area| area.bounds.area() >= MIN_SCAN_SHARE * self.page.area();
        let is_opaque = |area: &Area| {
            matches!(area.ink, Ink::Solid(_)) || (area.ink == Ink::Image && !is_scan(area))
        };

        if covers.clone().any(is_opaque) {
            return Visibility::Hidden;
        }
        let is_image = |ink: Ink| matches!(ink, Ink::Image | Ink::MaskedImage);
        let is_covered = covers.clone().next().is_some();
        match (ink, background) {
            _ if covers.clone().any(|area| area.ink == Ink::Image) => Visibility::Layer,
            (Ink::None, _) if is_image(background) || covers.any(|area| is_image(area.ink)) => {
                Visibility::Layer
            }
            // Text may be the clipping path of a gradient, which is then painted over it.
            (Ink::None, _) if !is_covered => Visibility::Hidden,
            _ if is_covered => Visibility::Unsure,
            (Ink::Solid(own), Ink::Solid(other)) if !look_alike(own, other) => Visibility::Seen,
            _ => Visibility::Unsure,
        }
    }
}

fn look_alike(a: [u8; 3], b: [u8; 3]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.abs_diff(b) < MIN_CONTRAST)
}

/// Returns true if the page, rendered with this `transform`, has marks like letters in the word's box: along
/// some line through it, the shade changes about once for each letter. A rule changes it less often.
pub(super) fn has_letters(page: &GrayImage, transform: Affine, word: &Word) -> bool {
    let Rect { x0, y0, x1, y1 } = transform.transform_rect_bbox(word.bounds.inflate(1.0, 1.0));
    let columns = x0 as u32..(x1.ceil() as u32).min(page.width());
    let rows = y0 as u32..(y1.ceil() as u32).min(page.height());
    let needed = word.text.chars().count().div_ceil(2);

    let is_sideways = (45..135).contains(&word.angle.abs());
    let (mut across, along) = if is_sideways {
        (columns, rows)
    } else {
        (rows, columns)
    };
    across.any(|line| {
        let shade = |step| {
            if is_sideways {
                page[(line, step)][0]
            } else {
                page[(step, line)][0]
            }
        };
        count_edges(along.clone().map(shade)) >= needed
    })
}

/// Counts how often a line of pixels turns from growing lighter to growing darker, or back.
pub(super) fn count_edges(mut shades: impl Iterator<Item = u8>) -> usize {
    let mut extreme = shades.next().unwrap_or_default();
    let mut is_rising = None;
    let mut edges = 0;
    for shade in shades {
        if is_rising == Some(shade > extreme) {
            extreme = shade;
        } else if shade.abs_diff(extreme) >= MIN_CONTRAST {
            is_rising = Some(shade > extreme);
            extreme = shade;
            edges += 1;
        }
    }
    edges
}
