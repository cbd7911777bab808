//! How each country writes numbers and dates, from the GNU C Library's tables.

use std::collections::HashMap;
use std::sync::LazyLock;

use pure_rust_locales::{Locale as Table, locale_match};

use super::fold::{Broken, fold};

/// The languages whose month names are always known. No name is two months in them.
const LANGUAGES: &str = "en_US de_DE de_AT fr_FR es_ES pt_BR it_IT nl_NL sv_SE da_DK nb_NO fi_FI pl_PL cs_CZ hu_HU \
    ro_RO el_GR tr_TR ru_RU uk_UA id_ID ms_MY hi_IN bn_BD he_IL ar_EG ar_SY";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Dmy,
    Mdy,
    Ymd,
}

/// What decides between two readings of a number or a date.
#[derive(Clone, Copy)]
pub struct Locale(Table);

/// Month names in lower case, each with its number.
pub(super) type Months = HashMap<String, u32>;

impl Locale {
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

    pub(super) fn decimal_mark(self) -> u8 {
        if locale_match!(self.0 => LC_NUMERIC::DECIMAL_POINT) == "," {
            b','
        } else {
            b'.'
        }
    }

    pub(super) fn groups_with_spaces(self) -> bool {
        locale_match!(self.0 => LC_NUMERIC::THOUSANDS_SEP).starts_with(char::is_whitespace)
    }

    pub(super) fn order(self) -> Order {
        let mut fields = locale_match!(self.0 => LC_TIME::D_FMT).chars();
        let order = fields.find_map(|field| match field {
            'd' | 'e' => Some(Order::Dmy),
            'm' | 'b' | 'B' => Some(Order::Mdy),
            'y' | 'Y' => Some(Order::Ymd),
            _ => None,
        });
        order.unwrap_or(Order::Dmy)
    }

    pub(super) fn months(self) -> Months {
        let lists = [
            locale_match!(self.0 => LC_TIME::MON),
            locale_match!(self.0 => LC_TIME::ABMON),
            locale_match!(self.0 => LC_TIME::ALT_MON).unwrap_or_default(),
        ];
        let name = |name: &str| fold(name.trim_end_matches('.'), &Broken::new()).to_lowercase();
        lists
            .iter()
            .flat_map(|list| list.iter().map(|month| name(month)).zip(1..))
            .collect()
    }
}

pub(super) static MONTHS: LazyLock<Months> = LazyLock::new(|| {
    let locales = LANGUAGES
        .split(' ')
        .rev()
        .filter_map(|name| Locale::new(name).ok());
    locales
        .flat_map(Locale::months)
        .chain([("sept".to_owned(), 9), ("mrz".to_owned(), 3)])
        .collect()
});
