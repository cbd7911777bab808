//! Maps the characters of symbol fonts to Unicode. The Symbol font shows `m` as `μ`.

/// Word stores a symbol either as its code in the font, or that far into the private use area.
const PRIVATE_USE_OFFSET: u32 = 0xF000;

/// The Symbol font from code 0x20.
const SYMBOL_LOW: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
/// The Symbol font from code 0xA0.
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑";

#[derive(Clone, Copy)]
pub(in crate::office) enum SymbolFont {
    Symbol,
    Wingdings,
    Wingdings2,
}

impl SymbolFont {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "Symbol" => Some(Self::Symbol),
            "Wingdings" => Some(Self::Wingdings),
            "Wingdings 2" => Some(Self::Wingdings2),
            _ => None,
        }
    }

    /// Returns what the font shows for a character. Of the pictures, only boxes, ticks, bullets and
    /// arrows are known, and the others become the replacement character.
    pub(super) fn to_unicode(self, character: char) -> char {
        let code = u32::from(character);
        let Ok(code) = u8::try_from(code.checked_sub(PRIVATE_USE_OFFSET).unwrap_or(code)) else {
            return character;
        };

        let shown = match (self, code) {
            (_, b' ') => Some(' '),
            (Self::Symbol, 0x20..0xA0) => SYMBOL_LOW.chars().nth(usize::from(code - 0x20)),
            (Self::Symbol, 0xA0..) => SYMBOL_HIGH.chars().nth(usize::from(code - 0xA0)),
            (Self::Wingdings, 0x6F..=0x72 | 0xA8) | (Self::Wingdings2, 0x2A | 0xA3) => Some('☐'),
            (Self::Wingdings, 0xFE) | (Self::Wingdings2, 0x52) => Some('☑'),
            (Self::Wingdings, 0x78 | 0xFD) | (Self::Wingdings2, 0x51 | 0x53 | 0x54) => Some('☒'),
            (Self::Wingdings, 0xFC) | (Self::Wingdings2, 0x50) => Some('✓'),
            (Self::Wingdings, 0xFB) | (Self::Wingdings2, 0x4F) => Some('✗'),
            (Self::Wingdings, 0x6C | 0x6E | 0x9F | 0xA7) => Some('•'),
            (Self::Wingdings, 0xDF | 0xE7) => Some('←'),
            (Self::Wingdings, 0xE0 | 0xE8) => Some('→'),
            _ => None,
        };
        shown.unwrap_or(char::REPLACEMENT_CHARACTER)
    }
}
