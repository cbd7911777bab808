//! Which occurrence a value's evidence points to, when the source has the value more than once.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::{Cited, LlmOutput, llm_output};

#[llm_output]
struct Line {
    #[llm(quoted)]
    name: String,
    #[llm(quoted)]
    count: u32,
    #[llm(quoted)]
    currency: Option<String>,
}

#[llm_output]
struct Receipt {
    lines: Vec<Line>,
    #[llm(quoted)]
    total: Option<u32>,
}

/// Asserts where the answer's values are found. `marked` is the source, with square brackets around
/// the expected places.
#[track_caller]
fn assert_places<T: LlmOutput>(marked: &str, answer: Value) {
    let mut source = marked.replace(['[', ']'], "");
    let parsed = T::parser()
        .source(source.clone())
        .parse(&answer.to_string())
        .unwrap();

    // The brackets are inserted from the end, so that the earlier offsets stay valid.
    let mut marks: Vec<_> = parsed
        .quotes
        .iter()
        .flat_map(|quote| [(quote.bytes.start, '['), (quote.bytes.end, ']')])
        .collect();
    marks.sort_unstable();
    marks.dedup();

    for (offset, mark) in marks.into_iter().rev() {
        source.insert(offset, mark);
    }

    assert_eq!(source, marked);
}

/// Returns a `Receipt` as JSON, from each line's name and count.
fn receipt(lines: &[(&str, u32)], total: Option<u32>) -> Value {
    let lines = lines
        .iter()
        .map(|(name, count)| json!({"name": name, "count": count, "currency": null}));
    json!({"lines": lines.collect::<Vec<_>>(), "total": total})
}

#[test]
fn repeated_values_follow_the_order_of_the_answer() {
    let answer = receipt(&[("Tea", 2), ("Tea", 2), ("Jam", 2)], Some(2));
    assert_places::<Receipt>(
        "Till 2\n[Tea] [2]\n[Tea] [2]\n[Jam] [2]\nBags [2]",
        answer.clone(),
    );
    assert_places::<Receipt>("[2] [Tea]\n[2] [Tea]\n[2] [Jam]\nBags [2]", answer.clone());
    assert_places::<Receipt>("[2] [Tea], [2] [Tea], [2] [Jam], in all [2]", answer);
}

#[test]
fn evidence_counts_the_other_occurrences_of_its_value() {
    let parsed = Receipt::parser()
        .source("Tea 2\nTea 3")
        .parse(&receipt(&[("Tea", 3)], None).to_string())
        .unwrap();
    let others = |path| parsed.evidence(path).map(|evidence| evidence.others);

    assert_eq!(
        [
            others("lines[0].name"),
            others("lines[0].count"),
            others("total")
        ],
        [Some(1), Some(0), None]
    );
}

#[test]
fn a_records_fields_stay_together_when_items_are_skipped_or_out_of_order() {
    assert_places::<Receipt>(
        "Tea 1\nJam 2\n[Tea] [2]\nJam 1",
        receipt(&[("Tea", 2)], None),
    );
    assert_places::<Receipt>(
        "[Tea] [2]\nEgg 2\n[Jam] [2]",
        receipt(&[("Jam", 2), ("Tea", 2)], None),
    );
    assert_places::<Receipt>(
        "Name: Egg\nCount: 2\nName: [Tea]\nNote: hot\nCount: [2]",
        receipt(&[("Tea", 2)], None),
    );
    assert_places::<Receipt>("[Tea 2 pack] [2]", receipt(&[("Tea 2 pack", 2)], None));
}

#[test]
fn a_value_stated_once_for_all_items_does_not_move_their_other_places() {
    let line = json!({"name": "Tea", "count": 2, "currency": "EUR"});
    let answer = json!({"lines": [line, line, line], "total": null});

    assert_places::<Receipt>(
        "[Tea] [2]\n[Tea] [2]\n[Tea] [2]\nAll in [EUR]",
        answer.clone(),
    );
    assert_places::<Receipt>("In [EUR]\n[Tea] [2]\n[Tea] [2]\n[Tea] [2]", answer);
}

#[test]
fn evidence_in_lists_maps_and_tuples_has_the_same_paths_as_violations() {
    #[llm_output]
    struct Name(#[llm(quoted)] String);

    assert_places::<Vec<Name>>(
        "[breast cancer] is a [cancer]",
        json!({"items": ["breast cancer", "cancer"]}),
    );

    let reply =
        json!({"items": [{"key": "a", "value": {"item1": "Ada", "item2": "Bo"}}]}).to_string();
    let parsed = BTreeMap::<String, (Name, Name)>::parser()
        .context("cast", "Bo met Ada")
        .parse(&reply)
        .unwrap();
    let paths: Vec<_> = parsed
        .quotes
        .iter()
        .map(|quote| (&*quote.path, &*quote.source, quote.text()))
        .collect();

    assert_eq!(
        paths,
        [
            ("items[0].value.item1", "cast", "Ada"),
            ("items[0].value.item2", "cast", "Bo")
        ]
    );
    assert_eq!(parsed.evidence("[0].value.item2").unwrap().bytes, 0..2);
}

#[test]
fn a_cited_value_is_found_inside_its_passage() {
    #[llm_output]
    struct Days(#[llm(quoted)] u32);

    #[llm_output]
    struct Terms {
        notice: Cited<Days>,
    }

    let answer = json!({
        "notice": {"passage": "Notice takes 30 days from the day that it is received", "value": 30},
    });

    assert_places::<Terms>(
        "Pay in 30. [Notice takes [30] days from the day that it is received], 30 more",
        answer.clone(),
    );

    // A source that has the value but not the passage is rejected.
    let violations = Terms::parser()
        .source("Pay in 30.")
        .parse(&answer.to_string())
        .err()
        .unwrap();

    assert_eq!(violations[0].path(), "notice.passage");

    // The model is asked for the passage first, and is not shown the code in `Cited`'s docs.
    let schema = Terms::schema().as_json();
    let offset = |key| schema.find(key).unwrap();
    assert!(offset("\"passage\"") < offset("\"value\""), "{schema}");
    assert!(!schema.contains("structout"), "{schema}");
}

#[test]
fn every_row_of_a_long_table_gets_its_own_place() {
    let mut rng = fastrand::Rng::with_seed(7);
    let rows: Vec<_> = (0..2000)
        .map(|_| (*rng.choice(&["Tea", "Jam", "茶"]).unwrap(), rng.u32(1..4)))
        .collect();
    let marked: Vec<_> = rows
        .iter()
        .map(|(name, count)| format!("[{name}]; [{count}]"))
        .collect();

    assert_places::<Receipt>(&marked.join("\n"), receipt(&rows, None));
}

#[test]
fn many_quotes_of_a_text_that_repeats_itself_are_all_found() {
    #[llm_output]
    struct Phrase(#[llm(quoted)] String);

    let quotes: Vec<_> = (1..400).map(|length| "啊".repeat(length)).collect();

    let parsed = Vec::<Phrase>::parser()
        .source("啊".repeat(20_000))
        .parse(&json!({"items": quotes}).to_string())
        .unwrap();

    assert!(parsed.quotes.iter().map(|quote| quote.text()).eq(&quotes));
}

#[test]
fn a_value_is_placed_beside_the_words_of_its_fields_name() {
    #[llm_output]
    #[serde(rename_all = "camelCase")]
    struct Slip {
        #[llm(quoted)]
        total: f64,
        #[llm(quoted)]
        change_due: Option<f64>,
    }

    let answer = json!({"total": 20.0, "changeDue": 0.0});
    for marked in [
        "TOTAL [20.00]\nCASH 20.00\nCHANGE [0.00]",
        "SUB TOTAL 20.00\nRounding 0.00\nTotal: RM [20.00]\nCash: RM 20.00\nChange: [0.00]",
        "TOTAL\n[20.00]\nCASH\n20.00\nCHANGE\n[0.00]",
        "CASH 20.00 TOTAL [20.00] CARD 20.00 CHANGE [0.00]",
    ] {
        assert_places::<Slip>(marked, answer.clone());
    }
}
