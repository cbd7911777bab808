//! Works out how one source writes its numbers and dates, from those that can be read in only one
//! way. Where they contradict each other, nothing is settled.

use super::locale::DateOrder;

/// What the values of a source show about one of its conventions.
#[derive(Clone, Copy, Default)]
pub(super) enum Convention<T> {
    #[default]
    Unknown,
    Settled(T),
    Contradictory,
}

impl<T: Copy + PartialEq> Convention<T> {
    /// Records that one of the source's values is written in the given `way`.
    pub(super) fn observe(&mut self, way: T) {
        *self = match *self {
            Self::Unknown => Self::Settled(way),
            Self::Settled(known) if known == way => return,
            _ => Self::Contradictory,
        };
    }

    pub(super) fn settled(self) -> Option<T> {
        match self {
            Self::Settled(way) => Some(way),
            _ => None,
        }
    }
}

/// The separators of a date in figures.
const SEPARATORS: [&str; 3] = ["/", "-", "."];

/// How a date in figures is written, apart from its order.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    pub(super) separator: &'static str,
    pub(super) has_century: bool,
}

/// The orders of day, month and year that a source's dates rule out.
#[derive(Default)]
pub(super) struct DateOrders {
    /// True if the source is in a language that puts the year first, or has such a date.
    pub(super) may_start_with_year: bool,
    /// For each order, whether a date rules it out for the whole source.
    ruled_out: [bool; 3],
    /// For each separator and order, whether a date with that separator rules the order out. A text
    /// such as `12-25-45` may be no date at all, so it says nothing of the dates with other
    /// separators.
    ruled_out_by_separator: [[bool; 3]; 3],
    /// True if the source has a date such as `05.03.2018`.
    has_dotted_date: bool,
}

impl Notation {
    fn separator_index(self) -> usize {
        let index = SEPARATORS.iter().position(|known| *known == self.separator);
        index.unwrap_or_default()
    }
}

impl DateOrders {
    /// Returns the `valid` orders of a date, without year-first where that is unlikely.
    fn plausible(&self, notation: Notation, valid: &[DateOrder]) -> Vec<DateOrder> {
        let mut orders = valid.to_vec();
        if orders.len() > 1 && notation.separator != "-" && !self.may_start_with_year {
            orders.retain(|order| *order != DateOrder::Ymd);
        }
        orders
    }

    /// Records a date that is `valid` in these orders, and does not start with a four-digit year.
    pub(super) fn observe(&mut self, notation: Notation, valid: &[DateOrder]) {
        let plausible = self.plausible(notation, valid);
        let is_surely_date = notation.has_century || notation.separator == "/";

        for order in DateOrder::ALL {
            if !plausible.contains(&order) {
                self.ruled_out_by_separator[notation.separator_index()][order as usize] = true;
                self.ruled_out[order as usize] |= is_surely_date;
            }
        }
        self.has_dotted_date |= notation.has_century && notation.separator == ".";
    }

    /// Returns those of a date's `valid` orders that the source leaves open, which is at least one.
    pub(super) fn open(&self, notation: Notation, valid: &[DateOrder]) -> Vec<DateOrder> {
        let plausible = self.plausible(notation, valid);
        let by_separator = self.ruled_out_by_separator[notation.separator_index()];
        let mut open = plausible.clone();
        open.retain(|order| !self.ruled_out[*order as usize] && !by_separator[*order as usize]);

        // Dots put the day before the month, unless another date with dots shows otherwise.
        let is_dotted = notation.separator == ".";
        if (is_dotted || self.has_dotted_date) && open.contains(&DateOrder::Dmy) {
            open.retain(|order| *order != DateOrder::Mdy);
        }
        // If only dates without dots put the month first, a date with dots keeps both readings, as
        // in `03/25/2018, 05.03.2018`.
        let contradicts_dots =
            is_dotted && open == [DateOrder::Mdy] && !by_separator[DateOrder::Dmy as usize];

        if open.is_empty() || contradicts_dots {
            plausible
        } else {
            open
        }
    }
}
