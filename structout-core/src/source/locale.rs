//! How each country writes numbers and dates, from the GNU C Library's tables.

use std::collections::HashMap;
use std::sync::LazyLock;

use pure_rust_locales::{Locale as Table, locale_match};

use super::fold::{HyphenatedWords, fold};

/// The locales whose month names are always known. No name stands for two months among them.
const MONTH_NAME_LOCALES: &str = "en_US de_DE de_AT fr_FR es_ES pt_BR it_IT nl_NL sv_SE da_DK \
    nb_NO fi_FI pl_PL cs_CZ hu_HU ro_RO el_GR tr_TR ru_RU uk_UA id_ID ms_MY hi_IN bn_BD he_IL \
    ar_EG ar_SY";

/// The order of day, month and year in a numeric date.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

impl DateOrder {
    pub(super) const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

/// A country's conventions, which decide what an ambiguous number or date means.
#[derive(Clone, Copy)]
pub struct Locale(Table);

/// Month names in lower case, each with its number.
pub(super) type Months = HashMap<String, u32>;

impl Locale {
    /// Looks up a name such as `de-DE`. The error is a message for the user.
    pub fn new(name: &str) -> Result<Self, String> {
        let (language, country) = name.split_once(['-', '_']).unwrap_or((name, ""));
        let table = format!(
            "{}_{}",
            language.to_ascii_lowercase(),
            country.to_ascii_uppercase()
        )
        .parse();
        let advice = |_| {
            format!(
                "the locale {name:?} is not known; give a language and a country, such as \"de-DE\""
            )
        };
        table.map(Self).map_err(advice)
    }

    /// Returns this locale's decimal mark, which is a comma or a point.
    pub(super) fn decimal_mark(self) -> u8 {
        if locale_match!(self.0 => LC_NUMERIC::DECIMAL_POINT) == "," {
            b','
        } else {
            b'.'
        }
    }

    /// Returns true if this locale separates thousands with a space.
    pub(super) fn groups_with_spaces(self) -> bool {
        locale_match!(self.0 => LC_NUMERIC::THOUSANDS_SEP).starts_with(char::is_whitespace)
    }

    /// Returns the order of a numeric date, from the first field of the locale's date format.
    pub(super) fn order(self) -> DateOrder {
        let mut fields = locale_match!(self.0 => LC_TIME::D_FMT).chars();
        let order = fields.find_map(|field| match field {
            'd' | 'e' => Some(DateOrder::Dmy),
            'm' | 'b' | 'B' => Some(DateOrder::Mdy),
            'y' | 'Y' => Some(DateOrder::Ymd),
            _ => None,
        });
        order.unwrap_or(DateOrder::Dmy)
    }

    /// Returns this locale's full and abbreviated month names, in lower case and normalised as the
    /// sources are.
    pub(super) fn months(self) -> Months {
        let lists = [
            locale_match!(self.0 => LC_TIME::MON),
            locale_match!(self.0 => LC_TIME::ABMON),
            locale_match!(self.0 => LC_TIME::ALT_MON).unwrap_or_default(),
        ];
        let name =
            |name: &str| fold(name.trim_end_matches('.'), &HyphenatedWords::new()).to_lowercase();
        lists
            .iter()
            .flat_map(|list| list.iter().map(|month| name(month)).zip(1..))
            .collect()
    }
}

/// The month names that are recognised whatever the call's locale, and without one.
pub(super) static MONTHS: LazyLock<Months> = LazyLock::new(|| {
    let locales = MONTH_NAME_LOCALES
        .split(' ')
        .rev()
        .filter_map(|name| Locale::new(name).ok());
    locales
        .flat_map(Locale::months)
        .chain([("sept".to_owned(), 9), ("mrz".to_owned(), 3)])
        .collect()
});
