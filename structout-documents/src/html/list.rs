//! The markers of a list's items.

use scraper::ElementRef;

use super::integer;
use super::style::Style;

#[rustfmt::skip]
const ROMAN: [(i64, &str); 13] = [
    (1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"),
    (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i"),
];

/// How items are marked. The flag is true for capital letters.
#[derive(Clone, Copy, Default)]
enum Numbering {
    None,
    #[default]
    Bullet,
    Decimal,
    Letters(bool),
    Roman(bool),
}

#[derive(Default)]
pub(super) struct List {
    numbering: Numbering,
    next: i64,
    step: i64,
}

impl List {
    pub(super) fn new(list: ElementRef, style: &Style) -> Self {
        let default = match list.value().name() {
            "ol" => Numbering::Decimal,
            _ => Numbering::Bullet,
        };
        let is_reversed = list.attr("reversed").is_some();
        let items = list
            .child_elements()
            .filter(|own| own.value().name() == "li");
        let first = if is_reversed { items.count() as i64 } else { 1 };

        Self {
            numbering: numbering(list, style).unwrap_or(default),
            next: list.attr("start").and_then(integer).unwrap_or(first),
            step: if is_reversed { -1 } else { 1 },
        }
    }

    /// Counts an item, and returns its marker with a space after it.
    pub(super) fn marker(&mut self, item: ElementRef, style: &Style) -> String {
        let number = item.attr("value").and_then(integer).unwrap_or(self.next);
        self.next = number.saturating_add(self.step);

        let (label, is_capital) = match numbering(item, style).unwrap_or(self.numbering) {
            Numbering::None => return String::new(),
            Numbering::Bullet => return "- ".to_owned(),
            Numbering::Letters(is_capital) if number > 0 => (letters(number), is_capital),
            Numbering::Roman(is_capital) if (1..4000).contains(&number) => {
                (roman(number), is_capital)
            }
            _ => (number.to_string(), false),
        };
        (if is_capital {
            label.to_uppercase()
        } else {
            label
        }) + ". "
    }
}

fn numbering(element: ElementRef, style: &Style) -> Option<Numbering> {
    let words = style.get("list-style-type").split_whitespace();
    words
        .chain(element.attr("type"))
        .find_map(|word| match word {
            "none" => Some(Numbering::None),
            "disc" | "circle" | "square" => Some(Numbering::Bullet),
            "1" | "decimal" => Some(Numbering::Decimal),
            "a" | "lower-alpha" | "lower-latin" => Some(Numbering::Letters(false)),
            "A" | "upper-alpha" | "upper-latin" => Some(Numbering::Letters(true)),
            "i" | "lower-roman" => Some(Numbering::Roman(false)),
            "I" | "upper-roman" => Some(Numbering::Roman(true)),
            _ => None,
        })
}

fn letters(mut number: i64) -> String {
    let mut label = String::new();
    while number > 0 {
        label.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    label
}

fn roman(mut number: i64) -> String {
    let mut label = String::new();
    for (value, digits) in ROMAN {
        label += &digits.repeat((number / value) as usize);
        number %= value;
    }
    label
}
