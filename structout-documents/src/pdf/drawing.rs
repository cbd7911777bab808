//! Records what a page draws, in order: its glyphs, the areas that may hide them, and its rules.

use std::collections::HashSet;

use hayro::hayro_interpret::font::{
    Glyph as PdfGlyph, GlyphId, GlyphRun, OutlineGlyph, PositionedGlyph,
};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, CacheKey, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint,
    SoftMask,
};
use hayro::hayro_syntax::object::{Dict, String as PdfString};
use hayro::kurbo::{Affine, BezPath, PathEl, PathSeg, Point, Rect, Shape, Vec2};

use super::check_boxes::is_square;
use super::form::decode;
use super::streams::check_image;
use crate::error::DocumentError;
use crate::limits::{Budget, abort, check_pixels};

/// The most glyphs, paths, images and forms on one page. Forms that draw each other multiply them.
const MAX_OPERATIONS: usize = 1_000_000;
/// The most rules that a page keeps. More are a drawing, and no table.
const MAX_RULES: usize = 2_000;
/// A filled box that is thinner than this many points is a rule, and hides no text.
const MAX_RULE_WIDTH: f64 = 2.5;
/// A glyph's own coordinates have this many units to the em.
const UNITS_PER_EM: f64 = 1000.0;
/// The most characters or glyphs in a cluster, which is drawn as one.
const MAX_CLUSTER: usize = 8;
/// An image with fewer pixels on a side is a background or a rule that has been stretched.
const MIN_PICTURE_PIXELS: u32 = 16;
/// At most this share of a glyph's width is blank at each side.
const MAX_BEARING: f64 = 0.15;
/// Paint with less opacity than this cannot be seen.
const MIN_OPACITY: f32 = 0.03;

pub(super) struct Glyph {
    /// The text that it stands for, which is empty if its font does not say.
    pub(super) text: String,
    /// True if it has no text and no outline, as a space whose font does not name it.
    pub(super) is_blank: bool,
    pub(super) origin: Point,
    /// The vector of one em along its line.
    pub(super) along: Vec2,
    pub(super) width: f64,
    /// The key of the glyph's font, if that font has outlines.
    pub(super) font: Option<u128>,
    pub(super) size: f64,
    pub(super) ink: Ink,
    /// True if it is outside of the page or of its clipping path.
    pub(super) is_clipped: bool,
    /// True if its clipping path cuts off a side of it. Programs leave out the glyphs that follow.
    pub(super) is_cut: bool,
    /// How many areas were drawn before it.
    pub(super) areas_below: usize,
}

/// What something is painted with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ink {
    Solid([u8; 3]),
    /// An image that covers what is below it.
    Image,
    /// An image with a mask, through which what is below it may show.
    MaskedImage,
    /// A pattern, or a colour that is blended with what is below it.
    Mixed,
    None,
}

/// A filled shape or an image.
pub(super) struct Area {
    pub(super) bounds: Rect,
    /// The area's outline, unless the area fills its bounds.
    pub(super) outline: Option<BezPath>,
    pub(super) ink: Ink,
}

/// A thin line.
pub(super) struct Rule {
    pub(super) bounds: Rect,
    pub(super) ink: Ink,
    /// How many areas were drawn before it.
    pub(super) areas_below: usize,
}

pub(super) struct Drawing<'a> {
    pub(super) glyphs: Vec<Glyph>,
    pub(super) areas: Vec<Area>,
    pub(super) rules: Vec<Rule>,
    /// The thin lines that are neither level nor upright.
    pub(super) slopes: Vec<Rule>,
    /// The bounds of the squares and circles that have a check box's size.
    pub(super) squares: Vec<Rect>,
    /// The bounds of the images that have enough pixels to show text.
    pub(super) pictures: Vec<Rect>,
    /// How many paths have curves, as text does that has been turned into outlines.
    pub(super) curves: usize,
    /// The bounds of the page and of each clipping path in effect, and whether they are all of it.
    clips: Vec<(Rect, bool)>,
    /// The opacity within each transparency group in effect, which is `None` if it is not uniform.
    opacities: Vec<Option<f32>>,
    /// For each marked sequence in effect, its first glyph's index and the text that it stands for.
    sequences: Vec<(usize, Option<String>)>,
    /// The keys of the soft masks whose text has been recorded.
    masks: HashSet<u128>,
    operations: usize,
    budget: &'a Budget,
}

impl Glyph {
    pub(super) fn centre(&self) -> Point {
        let along = self.along.normalize();
        self.origin + along * self.width / 2.0 - along.turn_90() * self.size / 3.0
    }
}

impl<'a> Drawing<'a> {
    pub(super) fn new(page: Rect, budget: &'a Budget) -> Self {
        Self {
            glyphs: Vec::new(),
            areas: Vec::new(),
            rules: Vec::new(),
            slopes: Vec::new(),
            squares: Vec::new(),
            pictures: Vec::new(),
            curves: 0,
            masks: HashSet::new(),
            clips: vec![(page, true)],
            opacities: vec![Some(1.0)],
            sequences: Vec::new(),
            operations: 0,
            budget,
        }
    }

    fn count(&mut self, operations: usize) {
        self.operations += operations;
        if self.operations > MAX_OPERATIONS {
            abort(DocumentError::too_large(format!(
                "{MAX_OPERATIONS} things drawn on a page"
            )));
        }
        self.budget
            .check_time()
            .unwrap_or_else(|error| abort(error));
    }

    fn clip(&self) -> (Rect, bool) {
        self.clips.last().copied().unwrap_or_default()
    }

    /// Returns the opacity of what is drawn now, or `None` if it is masked or blended.
    fn opacity(&self, mask: &Option<SoftMask<'_>>, blend: BlendMode) -> Option<f32> {
        let is_plain = mask.is_none() && blend == BlendMode::Normal;
        self.opacities.last().copied()?.filter(|_| is_plain)
    }

    fn ink(&self, props: &DrawProps<'_>) -> Ink {
        let (Paint::Color(color), Some(opacity)) = (
            &props.paint,
            self.opacity(&props.soft_mask, props.blend_mode),
        ) else {
            return Ink::Mixed;
        };
        let [red, green, blue, alpha] = color.to_rgba().to_rgba8();
        match opacity * f32::from(alpha) / 255.0 {
            ..MIN_OPACITY => Ink::None,
            1.0.. => Ink::Solid([red, green, blue]),
            _ => Ink::Mixed,
        }
    }

    /// Records the text of a soft mask, through which a gradient may be painted.
    fn add_mask(&mut self, mask: &Option<SoftMask<'_>>) {
        let Some(mask) = mask
            .as_ref()
            .filter(|mask| self.masks.insert(mask.cache_key()))
        else {
            return;
        };
        let mut inner = Drawing::new(self.clip().0, self.budget);
        inner.operations = self.operations;
        mask.interpret(&mut inner);

        self.operations = inner.operations;
        let areas_below = self.areas.len();
        self.glyphs
            .extend(inner.glyphs.into_iter().map(|glyph| Glyph {
                ink: Ink::Mixed,
                areas_below,
                ..glyph
            }));
    }

    fn add_area(&mut self, bounds: Rect, outline: Option<BezPath>, ink: Ink) {
        let (clip, is_exact) = self.clip();
        let bounds = bounds.intersect(clip);
        let ink = match ink {
            Ink::Solid(_) if !is_exact => Ink::Mixed,
            Ink::Image if !is_exact => Ink::MaskedImage,
            ink => ink,
        };
        if bounds.width().min(bounds.height()) > MAX_RULE_WIDTH {
            self.areas.push(Area {
                bounds,
                outline,
                ink,
            });
        } else if bounds.area() > 0.0 {
            self.add_rule(bounds, ink);
        }
    }

    fn rule(&self, bounds: Rect, ink: Ink) -> Rule {
        // A clipping path with a hole may hide a part of the line, as it does behind a frame's title.
        let (clip, is_exact) = self.clip();
        let is_whole = is_exact && clip.inflate(1.0, 1.0).contains_rect(bounds);
        Rule {
            bounds,
            ink: if is_whole { ink } else { Ink::Mixed },
            areas_below: self.areas.len(),
        }
    }

    fn add_rule(&mut self, bounds: Rect, ink: Ink) {
        let is_thin = |side: f64| side <= MAX_RULE_WIDTH;
        if is_thin(bounds.width()) != is_thin(bounds.height()) && self.rules.len() < MAX_RULES {
            self.rules.push(self.rule(bounds, ink));
        }
    }

    fn add_slope(&mut self, bounds: Rect, ink: Ink) {
        if bounds.size().min_side() > MAX_RULE_WIDTH && self.slopes.len() < MAX_RULES {
            self.slopes.push(self.rule(bounds, ink));
        }
    }

    fn glyph(
        &self,
        glyph: &PositionedGlyph<'_>,
        transform: Affine,
        is_vertical: bool,
        ink: Ink,
    ) -> Glyph {
        let transform = transform * glyph.transform();
        let [ax, ay, bx, by, x, y] = transform.as_coeffs();
        let along = Vec2::new(ax, ay) * UNITS_PER_EM;
        let up = Vec2::new(bx, by) * UNITS_PER_EM;
        let (advance, font) = match &**glyph {
            PdfGlyph::Outline(glyph) => {
                (glyph.advance_width(), Some(glyph.identifier().font_key()))
            }
            PdfGlyph::Type3(glyph) => (glyph.advance_width(), None),
        };
        let text = match glyph.as_unicode() {
            Some(BfString::Char(c)) => c.into(),
            Some(BfString::String(text)) => text,
            None => String::new(),
        };
        // A font that the file lacks has no outlines either, and its glyphs are no spaces.
        let is_space =
            |own: &OutlineGlyph| own.glyph_id() != GlyphId::NOTDEF && own.outline().is_empty();
        let mut drawn = Glyph {
            is_blank: text.is_empty()
                && matches!(&**glyph, PdfGlyph::Outline(own) if is_space(own)),
            text,
            font,
            origin: Point::new(x, y),
            along,
            width: advance.map_or(0.5, |units| f64::from(units) / UNITS_PER_EM) * along.length(),
            size: along.normalize().cross(up).abs(),
            ink,
            is_clipped: false,
            is_cut: false,
            areas_below: self.areas.len(),
        };

        if is_vertical {
            // The line runs downward from the top left of the glyph's square.
            drawn.origin += up * 0.88 + along * 0.2;
            (drawn.along, drawn.width) = (-up, up.length());
        } else if font.is_none() && drawn.width > 2.0 * drawn.size {
            // Such a font has its own scale, so its size says nothing.
            drawn.size = 2.0 * drawn.width;
        }
        drawn
    }
}

/// Returns a path's subpaths.
pub(super) fn shapes(path: &BezPath) -> impl Iterator<Item = &[PathEl]> {
    (path.elements()).chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_)))
}

/// Returns true if a path fills nearly all of its bounds.
fn is_box(path: &BezPath, bounds: Rect) -> bool {
    path.area().abs() >= 0.99 * bounds.area()
}

impl<'p> Device<'p> for Drawing<'_> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'p>, mode: &DrawMode) {
        self.count(1);
        self.add_mask(&props.soft_mask);
        let mut path = props.transform * path;
        let ink = self.ink(&props);
        if ink == Ink::None {
            return;
        }
        self.curves += usize::from(
            path.segments()
                .any(|segment| !matches!(segment, PathSeg::Line(_))),
        );

        if is_square(&path) && self.squares.len() < MAX_RULES {
            self.squares.push(path.bounding_box());
        }

        if matches!(mode, DrawMode::Stroke(_) | DrawMode::FillAndStroke(..)) {
            for segment in path.segments() {
                self.add_rule(segment.bounding_box(), ink);
            }
            if path.segments().count() == 1 {
                self.add_slope(path.bounding_box(), ink);
            }
        }
        if matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..)) {
            // A fill closes its path, and the area of an open one is not right.
            if !matches!(path.elements().last(), None | Some(PathEl::ClosePath)) {
                path.close_path();
            }
            let bounds = path.bounding_box();
            // One path may be a table's rules, or a frame, so only a single shape surely covers text.
            let ink = if shapes(&path).count() > 1 {
                shapes(&path).for_each(|shape| self.add_rule(shape.bounding_box(), ink));
                Ink::Mixed
            } else if bounds.size().min_side() > MAX_RULE_WIDTH
                && path.area().abs() < MAX_RULE_WIDTH / 2.0 * bounds.size().max_side()
            {
                return self.add_slope(bounds, ink);
            } else {
                ink
            };
            self.add_area(bounds, (!is_box(&path, bounds)).then_some(path), ink);
        }
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'p>, props: DrawProps<'p>, mode: &DrawMode) {
        self.count(run.glyphs().len());
        let ink = if matches!(mode, DrawMode::Invisible) {
            Ink::None
        } else {
            self.ink(&props)
        };
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        for glyph in run.glyphs() {
            let mut glyph = self.glyph(glyph, props.transform, is_vertical, ink);
            let (clip, centre) = (self.clip().0, glyph.centre());
            let to_side = glyph.along.normalize() * glyph.width * (0.5 - MAX_BEARING);
            glyph.is_clipped = !clip.contains(centre);
            glyph.is_cut = !clip.contains(centre - to_side) || !clip.contains(centre + to_side);
            self.glyphs.push(glyph);
        }
    }

    fn draw_image(&mut self, image: Image<'p, '_>, props: ImageDrawProps<'p>) {
        self.count(1);
        check_pixels(image.width(), image.height()).unwrap_or_else(|error| abort(error));

        self.add_mask(&props.soft_mask);

        let (stream, is_stencil) = match &image {
            Image::Stencil(stencil) => (stencil.stream(), true),
            Image::Raster(raster) => (raster.stream(), false),
        };
        // An image within a page's content is none of the file's objects, which have been checked.
        if !stream.dict().contains_key("Subtype") {
            check_image(stream).unwrap_or_else(|error| abort(error));
        }
        let has_mask = is_stencil
            || ["SMask", "Mask"]
                .iter()
                .any(|key| stream.dict().contains_key(key));
        let is_opaque = !has_mask && self.opacity(&props.soft_mask, props.blend_mode) == Some(1.0);
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let ink = if is_opaque {
            Ink::Image
        } else {
            Ink::MaskedImage
        };
        let bounds = props.transform.transform_rect_bbox(pixels);
        if image.width().min(image.height()) >= MIN_PICTURE_PIXELS {
            self.pictures.push(bounds.intersect(self.clip().0));
        }
        self.add_area(bounds, None, ink);
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.count(1);
        let (outer, is_exact) = self.clip();
        let bounds = clip.path.bounding_box();
        self.clips.push((
            outer.intersect(bounds),
            is_exact && is_box(&clip.path, bounds) && shapes(&clip.path).count() == 1,
        ));
    }

    fn pop_clip(&mut self) {
        self.clips.truncate((self.clips.len() - 1).max(1));
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'p>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        self.add_mask(&mask);
        let outer = self.opacity(&mask, blend);
        self.opacities.push(outer.map(|outer| outer * opacity));
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.count(1);
        let actual =
            properties.and_then(|properties| properties.get::<PdfString<'_>>("ActualText"));
        self.sequences.push((
            self.glyphs.len(),
            actual.map(|text| decode(text.as_bytes())),
        ));
    }

    /// Gives a cluster of glyphs the text that its file states, as Chinese and Indic fonts need. That text
    /// is not seen, so it may not have digits or replace Latin letters.
    fn end_marked_content(&mut self) {
        let Some((start, Some(text))) = self.sequences.pop() else {
            return;
        };
        let is_plain =
            |text: &str| text.contains(|c: char| c.is_ascii_alphanumeric() || c.is_numeric());
        let Some((first, rest)) = self
            .glyphs
            .get_mut(start..)
            .and_then(<[_]>::split_first_mut)
        else {
            return;
        };
        let is_cluster =
            (1..=MAX_CLUSTER).contains(&text.chars().count()) && rest.len() < MAX_CLUSTER;
        if is_cluster
            && !is_plain(&text)
            && !is_plain(&first.text)
            && !rest.iter().any(|glyph| is_plain(&glyph.text))
        {
            first.text = text;
            first.width += rest.iter().map(|glyph| glyph.width).sum::<f64>();
            self.glyphs.truncate(start + 1);
        }
    }

    fn pop_transparency_group(&mut self) {
        self.opacities.truncate((self.opacities.len() - 1).max(1));
    }
}
