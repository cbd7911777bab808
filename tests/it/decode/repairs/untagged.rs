//! For an untagged enum, the variant that was validated is the one returned, and finding it takes
//! time linear in the reply.

use std::collections::BTreeMap;

use serde_json::Value;
use structout_runtime::schema::Dialect;
use structout_runtime::{LlmOutput, ViolationKind, llm_output};

use super::assert_rejects;

#[test]
fn a_value_that_serde_would_read_as_an_earlier_variant_is_a_violation() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    enum Kind {
        Card,
    }

    #[llm_output]
    #[derive(Debug, PartialEq)]
    enum OpenKind {
        Card,
        #[serde(other)]
        Other,
    }

    #[llm_output]
    #[derive(Debug, PartialEq)]
    #[serde(untagged)]
    enum Money<K> {
        Pay {
            #[llm(range(max = 100))]
            amount: u32,
            kind: K,
        },
        Quote {
            amount: u32,
            kind: String,
            note: String,
        },
    }

    // serde tries `Pay` first, and takes it whenever `kind` parses, whatever the range says.
    let quote = |amount, kind| format!(r#"{{"amount":{amount},"kind":"{kind}","note":"n"}}"#);
    for amount in [5, 99_999] {
        assert_rejects::<Money<Kind>>(&quote(amount, "Card"), "would be taken for");
        assert_rejects::<Money<OpenKind>>(&quote(amount, "barter"), "would be taken for");
        assert!(matches!(
            Money::<Kind>::parse(&quote(amount, "barter")),
            Ok(Money::Quote { .. })
        ));
    }
}

#[test]
fn an_empty_list_that_fits_an_earlier_variant_is_a_violation() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    #[serde(untagged)]
    enum Search {
        Found { ids: Vec<u32> },
        Failed { ids: Vec<String>, error: String },
    }

    #[llm_output]
    #[derive(Debug)]
    struct Flat {
        #[serde(flatten)]
        search: Search,
    }

    assert_rejects::<Search>(r#"{"ids":[],"error":"x"}"#, "would be taken for");
    assert_rejects::<Flat>(r#"{"ids":[],"error":"x"}"#, "would be taken for");
    assert!(matches!(
        Search::parse(r#"{"ids":["a"],"error":"x"}"#),
        Ok(Search::Failed { .. })
    ));
}

/// Returns `innermost` inside `levels` pairs of `before` and `after`.
fn nest(levels: usize, before: &str, innermost: &str, after: &str) -> String {
    format!(
        "{}{innermost}{}",
        before.repeat(levels),
        after.repeat(levels)
    )
}

#[test]
fn variants_that_differ_in_a_late_field_are_read_at_any_depth() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Part {
        Section { children: Vec<Part>, title: String },
        Item { children: Vec<Part>, number: u8 },
    }

    let reply = nest(60, r#"{"children":["#, "", r#"],"number":1}"#);
    assert_eq!(
        serde_json::to_string(&Part::parse(&reply).unwrap()).unwrap(),
        reply
    );
}

#[test]
fn variants_that_differ_in_a_value_are_read_at_any_depth() {
    #[llm_output]
    #[derive(Debug)]
    enum And {
        And,
    }

    #[llm_output]
    #[derive(Debug)]
    enum Or {
        Or,
    }

    #[llm_output]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Term {
        And {
            left: Box<Term>,
            right: Box<Term>,
            op: And,
        },
        Or {
            left: Box<Term>,
            right: Box<Term>,
            op: Or,
        },
        Leaf {
            name: String,
        },
    }

    let terms = |leaf| {
        nest(
            60,
            r#"{"left":"#,
            leaf,
            r#","right":{"name":"b"},"op":"Or"}"#,
        )
    };
    let reply = terms(r#"{"name":"a"}"#);

    assert_eq!(
        serde_json::to_string(&Term::parse(&reply).unwrap()).unwrap(),
        reply
    );
    assert_rejects::<Term>(&terms(r#"{"name":[]}"#), "left.name: must be a string");
}

#[test]
fn variants_that_serde_can_only_tell_apart_in_exponential_time_are_rejected() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(untagged, deny_unknown_fields)]
    enum Fork {
        Flags {
            next: Option<Box<Fork>>,
            marks: Vec<bool>,
        },
        Counts {
            next: Option<Box<Fork>>,
            marks: Vec<u8>,
        },
    }

    let forks = |levels| Fork::parse(&nest(levels, r#"{"next":"#, "null", r#","marks":[1]}"#));
    assert!(matches!(forks(8), Ok(Fork::Counts { .. })));
    assert_eq!(forks(60).unwrap_err()[0].kind(), ViolationKind::Limit);
}

#[test]
fn an_invalid_field_does_not_switch_to_a_variant_without_it() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Payment {
        Card { amount: u32, last4: u16 },
        Cash { amount: u32 },
    }

    assert_rejects::<Payment>(
        r#"{"value":{"amount":5,"last4":"abcd","note":"x"}}"#,
        "last4",
    );
}

#[test]
fn a_variant_that_serde_reads_as_an_earlier_one_is_a_schema_problem() {
    #[llm_output]
    struct Note {
        body: String,
        due: Option<String>,
    }

    // serde can read a struct from a list of its fields, so it could take `Many` for `One`.
    #[llm_output]
    #[serde(untagged)]
    enum FromList {
        One(Note),
        Many(Vec<String>),
    }

    #[llm_output]
    #[serde(untagged)]
    enum FromMap {
        Known { name: String },
        Other(BTreeMap<String, String>),
    }

    #[llm_output]
    #[serde(untagged)]
    enum FromText {
        Text(String),
        Other(Value),
    }

    for schema in [
        FromList::schema_for(Dialect::OpenAi),
        FromMap::schema(),
        FromText::schema(),
    ] {
        assert!(
            schema
                .problem()
                .is_some_and(|problem| problem.contains("as the earlier")),
            "{schema}"
        );
    }
}
