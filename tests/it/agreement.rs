//! Seeded properties over every kind of type, with the `jsonschema` crate as an independent judge.

pub mod mutate;

use fastrand::Rng;
use jsonschema::Validator;
use serde_json::Value;
use structout_runtime::schema::{Dialect, Schema};
use structout_runtime::testing::{samples, wire_json};
use structout_runtime::{RepairKind, Violation, ViolationKind};

use crate::kinds::{Kind, assert_holds, every_kind};
use crate::support::subset;

const SEED: u64 = 7;
const SAMPLES: usize = 20;
const MUTANTS_PER_SAMPLE: usize = 10;
const HOSTED: [Dialect; 5] = [
    Dialect::OpenAi,
    Dialect::OpenAiFineTuned,
    Dialect::Anthropic,
    Dialect::Gemini,
    Dialect::LlamaCpp,
];

fn judge(schema: &Schema) -> Validator {
    let schema = serde_json::to_value(schema).unwrap();
    jsonschema::options()
        .should_validate_formats(true)
        .build(&schema)
        .unwrap()
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Valid replies, each changed in one place.
pub fn mutants<T: Kind>(mutations: &[fn(&str, &mut Rng) -> String]) -> Vec<String> {
    let (mut rng, mut mutants) = (Rng::with_seed(SEED), Vec::new());
    for sample in samples::<T>(SEED).take(SAMPLES) {
        for mutation in mutations.iter().cycle().take(MUTANTS_PER_SAMPLE) {
            mutants.push(mutation(&sample.json, &mut rng));
        }
    }
    mutants
}

/// The strings, numbers and booleans in a value, and in any JSON that its strings hold.
fn leaves(value: &Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(members) => members.values().flat_map(leaves).collect(),
        Value::String(text) => serde_json::from_str::<Value>(text)
            .map_or_else(|_| vec![value.clone()], |inner| leaves(&inner)),
        _ => vec![value.clone()],
    }
}

/// Defaults may add to a reply, and sets and maps may reorder it, but all that it said must still be there.
pub fn assert_nothing_lost(reply: &str, written_back: &str) {
    let mut kept = leaves(&json(written_back));
    for leaf in leaves(&json(reply)) {
        let same_float = |other: &Value| {
            let close = |(a, b): (f64, f64)| (a - b).abs() <= a.abs() * f64::from(f32::EPSILON);
            other.is_f64() && leaf.as_f64().zip(other.as_f64()).is_some_and(close)
        };
        let found = kept
            .iter()
            .position(|other| *other == leaf)
            .or_else(|| kept.iter().position(same_float));
        kept.swap_remove(
            found.unwrap_or_else(|| panic!("{leaf} of {reply} is not in {written_back}")),
        );
    }
}

/// A rule, a failed conversion, a repeat, a variant that serde cannot tell from another, a 64-bit bound, or a constraint that the schema had to give in words.
fn is_beyond(schema: &Schema, violation: &Violation) -> bool {
    let message = violation.message();
    let reasons = [
        "is not valid: ",
        "repeats ",
        "would be taken for ",
        "must hold valid JSON",
        "must be within the range of its floating",
    ];
    let demand = message
        .split(", but ")
        .next()
        .and_then(|demand| demand.strip_prefix("must "));
    let wide_bounds = [i128::from(u64::MAX), i64::MAX.into(), i64::MIN.into()];
    violation.kind() == ViolationKind::Rule
        || wide_bounds
            .iter()
            .any(|bound| demand.is_some_and(|demand| demand.ends_with(&format!(" {bound}"))))
        || reasons.iter().any(|reason| message.starts_with(reason))
        || demand.is_some_and(|demand| {
            let note = demand.strip_prefix("be a").map(|form| format!("A{form}."));
            note.into_iter()
                .chain([format!("Must {demand}.")])
                .any(|said| schema.as_json().contains(&said))
        })
}

#[test]
fn every_checked_value_has_a_wire_form_that_each_schema_allows() {
    fn property<T: Kind>() {
        let judges = HOSTED.map(|dialect| (dialect, judge(T::schema_for(dialect))));
        let standard = judge(T::schema_for(Dialect::Standard));
        for sample in samples::<T>(SEED).take(SAMPLES) {
            assert_eq!(sample.value.check(), Ok(()), "{}", sample.json);
            let wire = wire_json(&sample.value).unwrap();
            for (dialect, judge) in &judges {
                assert!(
                    judge.is_valid(&json(&sample.json)),
                    "{dialect:?} refuses {}",
                    sample.json
                );
                assert!(judge.is_valid(&json(&wire)), "{dialect:?} refuses {wire}");
            }
            assert_nothing_lost(&sample.json, &wire);
            assert_eq!(
                T::parser().exact(true).parse(&wire).unwrap().value,
                sample.value
            );

            let plain = serde_json::to_value(&sample.value).unwrap();
            assert!(
                standard.is_valid(&plain),
                "the standard schema refuses {plain}"
            );
        }
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn a_reply_decodes_without_loss_if_and_only_if_the_schema_allows_it() {
    fn property<T: Kind>() {
        let judge = judge(T::schema());
        let (mut allowed, mut refused) = (0, 0);
        for reply in mutants::<T>(&[mutate::token, mutate::structure]) {
            let Ok(instance) = serde_json::from_str::<Value>(&reply) else {
                continue;
            };
            if !judge.is_valid(&instance) {
                refused += 1;
                assert!(
                    T::parser().exact(true).parse(&reply).is_err(),
                    "only the schema refuses {reply}"
                );
                continue;
            }
            allowed += 1;
            match T::parser().parse(&reply) {
                Ok(parsed) => {
                    // The schema cannot say that a string must hold JSON, and plain text stands for itself.
                    assert!(
                        parsed
                            .repairs
                            .iter()
                            .all(|repair| repair.kind == RepairKind::PlainForm),
                        "{reply}"
                    );
                    assert_eq!(parsed.value.check(), Ok(()), "{reply}");
                    assert_nothing_lost(&reply, &wire_json(&parsed.value).unwrap());
                }
                Err(violations) => {
                    let excused = |violation: &Violation| {
                        !violation.path().is_empty() && is_beyond(T::schema(), violation)
                    };
                    assert!(
                        violations.iter().all(excused),
                        "the schema allows {reply}, but {violations}"
                    );
                }
            }
        }
        assert!(
            allowed > 0 && refused > 0,
            "the mutants were one-sided: {allowed} allowed, {refused} refused"
        );
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn the_fast_and_tolerant_paths_agree() {
    fn property<T: Kind>() {
        let intact = samples::<T>(SEED).take(SAMPLES).map(|sample| sample.json);
        for reply in intact.chain(mutants::<T>(&[
            mutate::token,
            mutate::structure,
            mutate::character,
        ])) {
            // A byte order mark changes nothing, except that only the tolerant path reads it.
            let tolerant = T::parser()
                .parse(&format!("\u{feff}{reply}"))
                .map(|mut parsed| {
                    assert_eq!(parsed.repairs.remove(0).kind, RepairKind::ByteOrderMark);
                    parsed
                });
            assert_eq!(T::parser().parse(&reply), tolerant, "{reply}");
        }
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn no_proper_prefix_of_a_reply_is_accepted() {
    fn property<T: Kind>() {
        for sample in samples::<T>(SEED)
            .filter(|sample| sample.json.len() < 800)
            .take(3)
        {
            for (end, _) in sample.json.char_indices() {
                for lead in ["", "```json\n"] {
                    let prefix = format!("{lead}{}", &sample.json[..end]);
                    assert!(T::parse(&prefix).is_err(), "{prefix}");
                }
            }
        }
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn every_schema_is_within_its_dialects_subset() {
    fn property<T: Kind>() {
        for dialect in HOSTED {
            let schema = T::schema_for(dialect);
            assert_eq!(subset::name(schema.name()), Ok(()));
            assert_eq!(
                subset::schema(&json(schema.as_json()), dialect),
                Ok(()),
                "{dialect:?}"
            );
        }
        for dialect in [
            Dialect::OpenAi,
            Dialect::OpenAiFineTuned,
            Dialect::LlamaCpp,
            Dialect::Local,
        ] {
            assert_eq!(T::schema_for(dialect).problem(), None);
        }
        for dialect in HOSTED
            .into_iter()
            .chain([Dialect::Local, Dialect::Standard])
        {
            assert!(
                jsonschema::meta::is_valid(&json(T::schema_for(dialect).as_json())),
                "{dialect:?}"
            );
        }
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn samples_follow_their_seed() {
    fn property<T: Kind>() {
        let series = |seed| {
            samples::<T>(seed)
                .take(SAMPLES)
                .map(|sample| sample.json)
                .collect::<Vec<_>>()
        };
        assert_eq!(series(SEED), series(SEED));
        assert_ne!(series(SEED), series(SEED + 1));
    }
    assert_holds(&every_kind!(property));
}
