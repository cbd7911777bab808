//! Collects what a source shows about its order of day, month and year.

use super::FoldedSource;
use super::conventions::{DateOrders, Notation};
use super::date::{numeric, starts};
use super::date_range::valid_orders;
use super::locale::DateOrder;
use super::unicode::{is_hangul, is_letter, is_unspaced};

/// The ways in which a form names the order of its dates.
const FORMATS: [(&str, DateOrder); 2] = [
    ("DD/MM/YY dd/mm/yy JJ/MM/AA jj/mm/aa", DateOrder::Dmy),
    ("MM/DD/YY mm/dd/yy", DateOrder::Mdy),
];

/// Returns the orders that a text names, as a form's `DD/MM/YYYY` does.
fn stated_orders(text: &str) -> Vec<(Notation, Vec<DateOrder>)> {
    let notation = Notation {
        separator: "/",
        has_century: true,
    };
    let stated = FORMATS
        .iter()
        .filter(|(formats, _)| formats.split(' ').any(|format| text.contains(format)));
    stated.map(|(_, order)| (notation, vec![*order])).collect()
}

/// Works out the order of day, month and year from the dates in figures that `source` has.
pub(super) fn date_orders(source: &FoldedSource<'_>) -> DateOrders {
    let mut orders = DateOrders::default();
    let text = &source.folded.text[source.range.clone()];
    orders.may_start_with_year = text.chars().any(|c| is_unspaced(c) || is_hangul(c));

    let mut observed = stated_orders(text);
    for start in starts(source) {
        observed.extend(valid_orders(start));

        let mut end = start;
        let readings = numeric(&mut end);
        let Some(&(order, notation, [year, ..])) = readings.first() else {
            continue;
        };

        // A part of an identifier, a version such as `1.13.10` or a list does not show the order.
        let written = &end.before()[start.offset..];
        let head = start.before().trim_end_matches(['-', '/']);
        let is_evidence = !head.ends_with(is_letter)
            && (1900..2100).contains(&year)
            && (notation.has_century || !written.contains(' '))
            && (notation.has_century || notation.separator == "/" || written.len() == 8);

        if order == DateOrder::Ymd && notation.has_century {
            orders.may_start_with_year |= is_evidence && notation.separator != "-";
        } else if is_evidence {
            observed.push((
                notation,
                Vec::from_iter(readings.iter().map(|reading| reading.0)),
            ));
        }
    }

    for (notation, valid) in observed {
        orders.observe(notation, &valid);
    }
    orders
}
