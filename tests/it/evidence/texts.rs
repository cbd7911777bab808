//! A quoted string must match whole words and numbers, whatever their typography.
//!
//! A table's columns are the source, the value and the matched text. The matched text ends in `?`
//! if the match is ambiguous, and is empty if the value must be rejected.

use serde_json::json;
use structout_runtime::LlmOutput;

use super::{Quoted, assert_matches_table, matched_text};

#[test]
fn a_quote_cannot_start_or_end_inside_a_number() {
    assert_matches_table::<String>(
        None,
        &[
            ("Take 2.5 mg", "5 mg", ""),
            ("Take 2.5 mg", "Take 2", ""),
            ("Take 2.5 mg.", "2.5 mg", "2.5 mg"),
            ("Take .5 mg", "5 mg", ""),
            ("-34.50", "34.50", ""),
            ("Net −34.50", "-34.50", "−34.50"),
            ("Net -$34.50", "$34.50", ""),
            ("Total 1,234.50", "234.50", ""),
            ("Total 1\u{a0}234,50", "234,50", ""),
            ("Total 1 234,50", "234,50", "234,50?"),
            ("Row 1\n234,50", "234,50", "234,50"),
            ("Version 1.2.3", "1.2", ""),
            ("Pages 10-20", "20", "20"),
            ("It is 5. Then 6", "It is 5", "It is 5"),
            ("bolt,12,300", "12", "12"),
        ],
    );
}

#[test]
fn a_quote_cannot_be_a_part_of_an_identifier_or_a_date() {
    assert_matches_table::<String>(
        None,
        &[
            ("INV/2023/03/0008", "INV/2023", ""),
            ("INV/2023/03/0008", "0008", ""),
            (
                "No. INV/2023/03/0008.",
                "INV/2023/03/0008",
                "INV/2023/03/0008",
            ),
            ("Order A-102", "102", ""),
            ("Order A-102-B", "A-102", ""),
            ("Order 950658-1", "950658", ""),
            ("25/12/2018", "12/2018", ""),
            ("FR20 1242 1242", "FR20 1242", ""),
            ("A-102/A-103", "A-103", "A-103"),
            ("3/1/26-3/15/26", "3/15/26", "3/15/26"),
            ("/orders/A-102/items", "A-102", "A-102"),
            ("BRCA1-associated cancer", "BRCA1", "BRCA1"),
            ("9am-5pm", "5pm", "5pm"),
            (
                "BE68 5390 0754 7034 BANK",
                "BE68 5390 0754 7034",
                "BE68 5390 0754 7034",
            ),
        ],
    );
}

#[test]
fn the_spaces_that_group_an_identifier_are_typesetting() {
    assert_matches_table::<String>(
        None,
        &[
            ("IBAN FR20 1242 1242 BIC", "FR2012421242", "FR20 1242 1242"),
            ("IBAN: FR2012421242.", "FR20 1242 1242", "FR2012421242"),
            (
                "NL50 INGB 0683 2513 09",
                "NL50INGB0683251309",
                "NL50 INGB 0683 2513 09",
            ),
            ("NL50 INGB 0683 2513 09", "NL50INGB06832513", ""),
            (
                "Call +33 6 12 34 56 78.",
                "+33612345678",
                "+33 6 12 34 56 78",
            ),
            ("FR20 1242 1242", "FR201242", ""),
            ("FR20 1242 1242", "12421242", ""),
            ("1234   5678", "12345678", ""),
            ("10 20", "1020", ""),
            ("the rapist", "therapist", ""),
        ],
    );
}

#[test]
fn each_cell_of_a_csv_row_can_be_quoted() {
    assert_matches_table::<String>(
        None,
        &[
            ("P100,300,500", "P100", "P100"),
            ("P100,300,500", "300", "300"),
            ("P100,300,500", "500", "500"),
            ("SKU-100,300,500", "SKU-100", "SKU-100"),
            ("id,qty,price\n100,300,500", "100", "100"),
            ("100,300,500", "300", ""),
        ],
    );
}

#[test]
fn a_quote_cannot_split_a_word_in_a_script_that_has_spaces() {
    assert_matches_table::<String>(
        None,
        &[
            ("Müller", "ller", ""),
            ("Mu\u{308}ller", "Mu", ""),
            ("Москва", "сква", ""),
            ("Αθήνα", "Αθή", ""),
            ("القاهرة", "هرة", ""),
            ("ירושלים", "שלים", ""),
            ("किताब", "कि", ""),
            ("대한민국", "민국", ""),
            ("서울에서 왔다", "서울", "서울"),
            ("订单未付款", "未付", "未付"),
            ("東京タワーです", "タワー", "タワー"),
            ("กรุงเทพมหานคร", "กรุงเทพ", "กรุงเทพ"),
            ("Acme¹ sells it", "Acme", "Acme"),
            ("l'hôtel", "hôtel", "hôtel"),
        ],
    );
}

#[test]
fn typographic_differences_do_not_prevent_a_match() {
    assert_matches_table::<String>(
        None,
        &[
            ("may termi-\nnate it", "terminate", "termi-\nnate"),
            (
                "may termi-\r\n  nate it",
                "may termi- nate",
                "may termi-\r\n  nate",
            ),
            ("termi\u{ad}\nnate", "terminate", "termi\u{ad}\nnate"),
            ("termi\u{ad}nate", "terminate", "termi\u{ad}nate"),
            ("a well-\nknown fact", "well-known", "well-\nknown"),
            ("a well-\nknown fact", "known fact", "known fact?"),
            ("they re-sign", "resign", ""),
            ("the oﬃce", "office", "oﬃce"),
            ("the office", "oﬃce", "office"),
            (
                "the buyer’s “goods”",
                "buyer's \"goods\"",
                "buyer’s “goods”",
            ),
            ("the buyer's", "buyer’s", "buyer's"),
            ("Mu\u{308}ller & Co", "Müller", "Mu\u{308}ller"),
            ("\u{feff}ＡＢ－１２ x", "AB-12", "ＡＢ－１２"),
            ("a\u{200b}b \u{200f}c", "ab c", "a\u{200b}b \u{200f}c"),
            (
                "合同由双方\n签订，生效",
                "双方签订,生效",
                "双方\n签订，生效",
            ),
            ("10² m", "102 m", ""),
            ("Straße", "Strasse", ""),
            ("a b", "\u{200b}", ""),
        ],
    );
}

#[test]
fn a_wrong_quote_comes_with_the_nearest_passage() {
    let clause =
        "The supplier shall deliver the goods within thirty days of the buyer’s written order";
    let source = format!("1. Terms. {clause}. 2. Order A-102 is void.");

    let nearest = |quote: &str| {
        let reply = json!({ "x": quote }).to_string();
        let violations = Quoted::<String>::parser()
            .source(&source)
            .parse(&reply)
            .err()
            .unwrap();
        // The passage is the user's text, so a serialized violation leaves it out.
        assert!(
            !serde_json::to_string(&violations[0])
                .unwrap()
                .contains("written")
        );
        violations[0].nearest().map(str::to_owned)
    };

    assert_eq!(
        nearest(&clause.replace("thirty", "thirsy")).unwrap(),
        clause
    );
    assert_eq!(nearest(&clause.to_uppercase()).unwrap(), clause);
    assert_eq!(nearest("A-103").unwrap(), "A-102");
    assert_eq!(nearest("a zebra crossing"), None);
}

#[test]
fn any_run_of_whole_words_matches_itself_and_no_text_causes_a_panic() {
    // Most of these words change under Unicode normalization, or are not in the Latin script.
    let words = [
        "ﬁn",
        "Mu\u{308}ller",
        "7",
        "x-y",
        "“a”",
        "١٢",
        "订单",
        "ß",
        "é",
        "３",
        "שלום",
        "e\u{301}\u{301}",
    ];
    // These characters join or split words, numbers and dates.
    let noise = [
        "-", "\n", "\u{ad}", "\u{200b}", ",", ".", "1", "000", " ", "\u{301}", "(", ")", "€", "e",
        ":", "年", "…", "\\",
    ];
    let mut rng = fastrand::Rng::with_seed(16);

    for _ in 0..400 {
        let picked: Vec<_> = (0..8).map(|_| *rng.choice(&words).unwrap()).collect();
        let start = rng.usize(..7);
        let separator = *rng.choice(&[" ; ", "\t;\r\n"]).unwrap();
        let quote = &picked[start..rng.usize(start + 1..=8)];
        let found =
            matched_text::<String>(None, &picked.join(separator), &json!(quote.join(" ; ")));

        assert_eq!(found.unwrap(), quote.join(separator));

        // Random text need not match. The search only has to survive it.
        let mut random_text = |count| -> String {
            (0..count)
                .map(|_| rng.choice([&words[..], &noise].concat()).unwrap())
                .collect()
        };
        let source = random_text(30);
        let quote = random_text(2).replace('\n', " ");
        matched_text::<String>(None, &source, &json!(quote));
        matched_text::<f64>(None, &source, &json!(1));
        matched_text::<jiff::Timestamp>(None, &source, &json!("2026-03-03T10:00:00Z"));
    }
}

#[test]
fn a_quote_cannot_cut_an_address() {
    assert_matches_table::<String>(
        None,
        &[
            ("john.smith@x.com", "smith@x.com", ""),
            ("mary-ann@x.com", "ann@x.com", ""),
            ("j_doe+tag@x.com", "tag@x.com", ""),
            ("john@x.co.uk", "john@x.co", ""),
            ("https://x.co.uk/a", "https://x.co", ""),
            (
                "Mail john.smith@x.co.uk.",
                "john.smith@x.co.uk",
                "john.smith@x.co.uk",
            ),
            ("to '<jo@x.com>'", "jo@x.com", "jo@x.com"),
            ("john@x.co.uk", "x.co.uk", "x.co.uk"),
            ("https://www.x.com/a", "x.com", "x.com"),
            ("https://x.com/a/b", "https://x.com/a", ""),
            ("https://x.com/a/b", "https://x.com/a/", ""),
            ("https://x.com/a?id=7", "https://x.com/a", ""),
            ("https://x.com/a/b", "https://x.com", "https://x.com"),
            (
                "See https://x.com/a/. Then",
                "https://x.com/a",
                "https://x.com/a",
            ),
            ("Tea@3.50", "Tea", "Tea"),
        ],
    );
}

#[test]
fn a_quote_takes_a_joined_currency_but_no_part_of_a_fraction_or_a_negation() {
    assert_matches_table::<String>(
        None,
        &[
            ("45.00EUR", "EUR", "EUR"),
            ("RM12.50", "RM", "RM"),
            ("RM102", "RM", ""),
            ("Take 1/2 tablet", "2 tablet", ""),
            ("Aspirin (1/2 tablet)", "2 tablet", ""),
            ("Dose:\n1/2 tablet", "2 tablet", ""),
            ("An 11/16 inch bolt", "16 inch", ""),
            ("From 2023/4 onwards", "4 onwards", "4 onwards"),
            ("It is non-refundable", "refundable", ""),
            ("A lemon-flavoured tea", "flavoured", "flavoured"),
        ],
    );
}

#[test]
fn a_quote_cannot_take_a_part_of_a_surname_or_of_a_contraction() {
    assert_matches_table::<String>(
        None,
        &[
            ("Ms O’Brien", "Brien", ""),
            ("Ms O’Brien", "O'Brien", "O’Brien"),
            ("We can't pay", "We can", ""),
            ("Acme's goods", "Acme", "Acme"),
            ("L'Allemagne", "Allemagne", "Allemagne"),
        ],
    );
}

#[test]
fn a_part_of_a_phone_or_a_card_number_needs_review() {
    assert_matches_table::<String>(
        None,
        &[
            ("Card 4111 1111 1111 1234", "4111 1111", "4111 1111?"),
            ("Card **** **** **** 1234", "1234", "1234"),
            ("VISA XXXXXXXXXXXX4242", "4242", "4242"),
            ("XXXX-XXXX-XXXX-4242", "4242", "4242"),
            ("****-****-****-4242", "4242", "4242"),
            ("Checking x4242", "4242", "4242"),
            (
                "4111 1111 1111\n1234 was",
                "4111 1111 1111",
                "4111 1111 1111?",
            ),
            ("+44 20 7946\n0958 if", "+44 20 7946", "+44 20 7946?"),
            ("VAT GB 123 4567 89", "GB 123 4567", "GB 123 4567?"),
            ("1Z 999 AA1 01 2345 6784", "1Z 999 AA1", "1Z 999 AA1?"),
            ("Tel. +49 30 123456", "+49 30", "+49 30?"),
            ("Tel. 415 555 0132", "555 0132", "555 0132?"),
            ("030 / 123 456 78", "123 456 78", "123 456 78?"),
            ("0345 300 0000 24 hours", "0345 300 0000", "0345 300 0000"),
            ("020 7946 0958 9am-5pm", "020 7946 0958", "020 7946 0958"),
            ("020 7946 0958\n8001 Zug", "020 7946 0958", "020 7946 0958"),
            ("Call 07700 900123 today", "900123", "900123?"),
            ("Call 07700 900123 today", "07700", "07700?"),
            ("Call 415 555 1234", "555", "555?"),
            ("Card 4111 1111 1111 1234", "1234", "1234?"),
            ("Hauptstr. 123 10115 Berlin", "10115", "10115"),
            ("Order 123456  789012", "789012", "789012"),
            ("Order 123456 1250.00", "123456", "123456"),
            ("9555123400012 1234", "1234", "1234"),
            ("NI QQ 12 34 56 C.", "QQ 12 34 56", "QQ 12 34 56?"),
            ("NI QQ 12 34 56 C.", "QQ123456", "QQ 12 34 56?"),
            ("NI QQ 12 34 56 C.", "QQ123456C", "QQ 12 34 56 C"),
            ("Year 2023 2024 2025 2026", "2024", "2024"),
            ("Call +44 20 7946 0958.", "+44 20 7946", "+44 20 7946?"),
            (
                "Call +44 20 7946 0958.",
                "+44 20 7946 0958",
                "+44 20 7946 0958",
            ),
            ("Call (555) 123-4567", "123-4567", "123-4567?"),
            ("Call (555) 123-4567", "(555) 123-4567", "(555) 123-4567"),
            ("Tel 020 7946 0958\n12 High St", "020 7946", "020 7946?"),
            ("Tel 020 7946 0958\n12 High St", "12 High St", "12 High St"),
            ("020 7946 0958 14:30", "020 7946 0958", "020 7946 0958"),
            ("05-03-2018 1042", "05-03-2018", "05-03-2018"),
        ],
    );
}

#[test]
fn an_identifier_is_whole_across_the_end_of_a_line() {
    assert_matches_table::<String>(
        None,
        &[
            ("INV-2026-\n0042", "INV-2026-0042", "INV-2026-\n0042"),
            ("INV-2026-\n0042", "INV-2026", ""),
            ("INV-\r\n0042", "0042", ""),
            ("Call 415-555-\n0132", "415-555-0132", "415-555-\n0132"),
            ("Call 415-555-\n0132", "415-555", ""),
            (
                "INV/2026/\n00417, due",
                "INV/2026/00417",
                "INV/2026/\n00417",
            ),
            ("Rs 500/-\n2 Tea", "2 Tea", "2 Tea"),
            ("Group AB-\n12/03/2020", "12/03/2020", "12/03/2020"),
            ("RM1.50-\n2 Tea", "2 Tea", "2 Tea"),
        ],
    );
}

#[test]
fn a_part_of_a_wrapped_identifier_or_address_needs_review() {
    let table = "No.        Total\nINV-2026-  12.00\n0042\n";
    let piped = "| Tea | INV-2026- | 12.00 |\n| | 0042 | |\n";

    assert_matches_table::<String>(
        None,
        &[
            ("INV-2026\n-0042", "INV-2026", "INV-2026?"),
            ("INV-2026\n-0042", "-0042", "-0042?"),
            ("> INV-2026-\n> 0042 is due", "INV-2026", ""),
            ("> INV-2026-\n> 0042 is due", "0042", ""),
            ("> INV-2026-\n> 0042", "INV-2026-0042", "INV-2026-\n> 0042"),
            ("> call +44 20 7946\n> 0958", "+44 20 7946", "+44 20 7946?"),
            ("Dose\n> 5 mg", "> 5 mg", "5 mg"),
            ("Dose 5 mg", "> 5 mg", ""),
            ("Tea   INV-2026-\nbox   00417", "00417", "00417?"),
            ("550e8400-e29b-\na716", "550e8400-e29b", "550e8400-e29b?"),
            ("mary-\njane@x.com", "maryjane@x.com", "mary-\njane@x.com?"),
            ("SKUs:\n-A102\n-B205", "A102", "A102"),
            ("Add 1 1/2 cups", "1/2 cups", "1/2 cups?"),
            (table, "INV-2026", "INV-2026?"),
            (table, "0042", "0042?"),
            (table, "12.00", "12.00"),
            (piped, "INV-2026", "INV-2026?"),
            (piped, "0042", "0042?"),
            ("AB-CD-\nEF12", "AB-CDEF12", "AB-CD-\nEF12?"),
            ("AB-CD-\nEF12", "AB-CD-EF12", "AB-CD-\nEF12"),
            ("Mail to john.\nsmith@x.com", "smith@x.com", "smith@x.com?"),
            ("john\n.smith@x.com", "smith@x.com", "smith@x.com?"),
            ("john@x.co.\nuk", "john@x.co", "john@x.co?"),
            ("john@x.co\n.uk", "john@x.co", "john@x.co?"),
            ("Call us today.\nsmith@x.com", "smith@x.com", "smith@x.com"),
            ("john@x.com.\nWe reply", "john@x.com", "john@x.com"),
            ("Order A-102\n-15.00", "A-102", "A-102"),
            ("Order A-102\n- Tea", "A-102", "A-102"),
            ("Order A-102\nB-103", "B-103", "B-103"),
            ("A-102- paid\n2026", "A-102", "A-102"),
        ],
    );
}

#[test]
fn a_half_of_a_hyphenated_name_needs_review() {
    assert_matches_table::<String>(
        None,
        &[
            ("Ms Mary Smith-Jones", "Mary Smith", "Mary Smith?"),
            ("Anne-Marie Dupont", "Marie Dupont", "Marie Dupont?"),
            ("Anne-Marie Dupont", "Anne-Marie", "Anne-Marie"),
            ("MARY SMITH-JONES", "JONES", "JONES?"),
            ("Paris-London, from Paris", "Paris", "Paris"),
            ("Paris–London", "Paris", "Paris"),
            ("LHR-JFK", "JFK", "JFK"),
            ("Ms Smith‑Jones", "Smith", "Smith?"),
            ("Open Monday-Friday", "Monday", "Monday"),
            ("a Berlin-based firm", "Berlin", "Berlin"),
        ],
    );
}

#[test]
fn the_text_of_an_amount_needs_review_where_its_number_does() {
    assert_matches_table::<String>(
        None,
        &[
            ("Coupon 1.50-", "1.50", "1.50?"),
            ("Coupon 1.50-", "1.50-", "1.50-"),
            ("Balance: ($45.00)", "$45.00", "$45.00?"),
            ("Balance: ($45.00)", "($45.00)", "($45.00)"),
            ("the kettle ($45.00) broke", "$45.00", "$45.00"),
            ("Total $1, 234.50", "234.50", "234.50?"),
            ("Total $1,234. 50", "$1,234", "$1,234?"),
            ("Revenue of $1.2 million", "$1.2", "$1.2?"),
            ("Price $10.00-$15.00", "-$15.00", "-$15.00?"),
            ("Net -$15.00", "-$15.00", "-$15.00"),
            ("Weight 1,234", "1,234", "1,234"),
        ],
    );
}

#[test]
fn a_text_that_may_be_a_part_of_a_word_is_held() {
    let parser = Quoted::<String>::parser().source("Pay the in-\nvoice");

    let violations = parser.parse(r#"{"x": "voice"}"#).err().unwrap();

    assert!(violations[0].is_for_review());
    assert!(violations[0].message().contains("only a part of a word"));
}

#[test]
fn the_check_digits_of_an_iban_show_where_it_ends() {
    let whole = "DE89 3704 0044 0532\n0130 00";
    let source = format!("Pay to {whole} 14 days later");

    assert_matches_table::<String>(
        None,
        &[
            (&source, "DE89370400440532013000", whole),
            (&source, "DE89 3704 0044 0532 0130 00", whole),
            (&source, "DE89 3704 0044 0532 0130", ""),
            (&source, "DE89370400440532", ""),
            (&source, "14 days", "14 days"),
            (
                "FR14 2004 1010 0505 0001 3M02 606",
                "FR14 2004 1010 0505 0001 3M02",
                "",
            ),
        ],
    );
}
