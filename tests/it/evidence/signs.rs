//! A quoted number keeps its sign, whether that is a minus, brackets or a ledger's mark.
//!
//! A table's columns are the source, the value and the matched text. The matched text ends in `?`
//! if the match is ambiguous, and is empty if the value must be rejected.

use rust_decimal::Decimal;

use super::assert_matches_table;

#[test]
fn an_amount_keeps_its_sign() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("-34.50", "34.50", ""),
            ("34.50", "-34.50", ""),
            ("Net –34.50", "-34.5", "–34.50"),
            ("Net -$34.50", "-34.5", "-$34.50"),
            ("Net $-34.50", "-34.5", "-34.50"),
            ("温度-5度", "-5", "-5"),
            ("10-20 days", "20", "20"),
            ("10-20 days", "-20", ""),
            ("10 - 20.50", "-20.50", ""),
            ("Loss (1,200.00)", "-1200", "(1,200.00)"),
            ("Loss (1,200.00)", "1200", "1,200.00?"),
            ("see (3)", "-3", ""),
            ("Rabatt 34,50- EUR", "-34.5", "34,50-"),
            ("Discount - 34.50", "-34.5", "- 34.50"),
        ],
    );
}

#[test]
fn a_minus_counts_however_the_currency_is_written() {
    let currencies = [
        "kr ", "kr. ", "Kr", "R$ ", "US$", "USD $", "RM", "Rs. ", "zł ", "R ", "S/ ", "EUR ", "€ ",
    ];
    for currency in currencies {
        let signed = format!("-{currency}72,50");
        let source = format!("Rabat {signed}");
        assert_matches_table::<Decimal>(
            None,
            &[(&source, "-72.5", &signed), (&source, "72.5", "")],
        );
    }
}

#[test]
fn an_accountants_mark_allows_the_negative() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Balance 72.50 CR", "-72.5", "72.50 CR"),
            ("Balance 72.50 CR", "72.5", "72.50"),
            ("Balance $72.50DR", "-72.5", "72.50DR"),
            ("Balance DR 72.50", "-72.5", "DR 72.50"),
            ("利益 △1,200円", "-1200", "△1,200"),
            ("利益 ▲ 500", "-500", "▲ 500"),
            ("Rabat (kr 72,50)", "-72.5", "(kr 72,50)"),
            ("Rabat (72,50 kr)", "-72.5", "(72,50 kr)"),
            ("Rabat kr-72,50", "72.5", ""),
            ("Rabat -AU $72.50", "72.5", ""),
            ("Rabat -Nu. 72.50", "72.5", "72.50?"),
            ("Rabat -Nu. 72.50", "-72.5", "-Nu. 72.50?"),
            ("72.50 CREAM", "-72.5", ""),
            ("-TAX 72.50", "72.5", "72.50"),
            ("$5.00-$7.00", "-5", ""),
            ("the fee ($25.00) is due", "25", "25.00"),
            ("the fee ($25.00) is due", "-25", "($25.00)?"),
        ],
    );
}

#[test]
fn a_dash_is_a_sign_after_a_deduction_and_none_in_a_range() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Discount - $5.00", "-5", "- $5.00"),
            ("Discount - $5.00", "5", "5.00"),
            ("Discount-$5.00", "-5", "-$5.00"),
            ("Discount-$5.00", "5", "5.00?"),
            ("Discount(10%)-5.00", "-5", "-5.00"),
            ("Coupon 1.00-F", "-1", "1.00-"),
            ("Coupon 1.00-F", "1", "1.00?"),
            ("Balance: - $5.00", "-5", "- $5.00"),
            ("Coffee - $3.50", "3.5", "3.50"),
            ("Coffee - $3.50", "-3.5", "- $3.50?"),
            ("Total after discount - $3.50", "-3.5", "- $3.50?"),
            ("Items:\n- $3.50 tea", "3.5", "3.50"),
            ("a 0.75-L bottle", "0.75", "0.75"),
            ("Discount 1.5%-2.5%", "-2.5", ""),
            ("10€-20€", "20", "20"),
            ("10€-20€", "-20", ""),
            ("10,00 €-20,00 €", "20", "20,00"),
            ("10,00 €-20,00 €", "-20", ""),
            ("Qty 2 $-5.00", "-5", "-5.00"),
        ],
    );
}

#[test]
fn brackets_in_a_sentence_hold_an_aside() {
    for end in [
        "?",
        "!",
        ": due",
        " - broken",
        " I want a refund",
        "\nThanks",
        "",
    ] {
        let source = format!("Can you refund the kettle ($45.00){end}");
        assert_matches_table::<Decimal>(
            None,
            &[(&source, "45", "45.00"), (&source, "-45", "($45.00)?")],
        );
    }
}

#[test]
fn an_accountants_brackets_are_a_minus() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("It was $(1,234.50), up", "-1234.5", "(1,234.50)"),
            ("$(0.12) per share", "-0.12", "(0.12)"),
            ("$(0.12) per share", "0.12", "0.12?"),
            ("EPS of ($0.12) per share", "-0.12", "($0.12)"),
            ("Net loss   (123)   (456)", "-123", "(123)"),
            ("Net loss   (123)   (456)", "-456", "(456)"),
            ("Net loss   (123)   (456)", "123", "123?"),
            ("Kettle\t($45.00)", "-45", "($45.00)"),
            ("Loss ($1.2 million)", "-1200000", "($1.2 million)"),
            ("Loss $(1.2) million", "-1200000", "(1.2) million"),
            ("Margin   (5.2%)", "-5.2", "(5.2%)"),
            ("Margin (5.2)%", "-0.052", "(5.2)%"),
            ("Margin (5.2%)", "-5.2", "(5.2%)?"),
            ("Margin (5.2%)", "5.2", "5.2?"),
            ("Loss of (123)", "-123", "(123)?"),
            ("Population (1,250,000)", "-1250000", "(1,250,000)?"),
            ("Coffee (3.50)", "-3.5", "(3.50)?"),
            ("Total (3.50)", "-3.5", "(3.50)"),
            ("Amount (3.50)", "-3.5", "(3.50)"),
            ("Total €45.00 ($50.00)", "50", "50.00"),
            ("Net loss  $ (1,234.50 )", "-1234.5", "(1,234.50 )"),
            ("Net loss ( 45.10 )", "45.1", "45.10?"),
            ("| Net loss | $ | (45.10 | ) |", "-45.1", "(45.10 | )"),
            ("Round Off (-) 0.40", "0.4", ""),
            ("Round Off (-)0.40", "-0.4", "(-)0.40"),
            ("Fee -\\$5.00", "5", ""),
            ("Refund: -**$45.00**", "45", ""),
            ("Saldo: € - 45,00", "-45", "- 45,00"),
            ("Saldo: € - 45,00", "45", "45,00?"),
            ("Tesco   - £25.00", "25", "25.00?"),
            ("Tesco   - £25.00", "-25", "- £25.00"),
            ("REWE   25,00 -", "25", "25,00?"),
            ("REWE   25,00 -", "-25", "25,00 -"),
            ("Tea   25.00   -", "25", "25.00"),
            ("VAT (19%) 3.80", "19", "19"),
            ("Phone   (555) 123", "555", "555"),
            ("within thirty (30) days", "-30", ""),
        ],
    );
}

#[test]
fn angle_brackets_make_an_amount_negative() {
    assert_matches_table::<Decimal>(
        None,
        &[
            ("Refund <45.00>", "-45", "<45.00>"),
            ("Refund <45.00>", "45", "45.00?"),
            ("Lead <0.05 mg", "0.05", "0.05"),
        ],
    );
}
