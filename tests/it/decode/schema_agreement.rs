//! Seeded property tests that the schema, the decoder and serde agree on every kind of type. The
//! `jsonschema` crate is the independent validator.

pub mod mutate;

use fastrand::Rng;
use jsonschema::Validator;
use serde_json::Value;
use structout_runtime::schema::{Dialect, Schema};
use structout_runtime::testing::{samples, wire_json};
use structout_runtime::{RepairKind, Violation, ViolationKind};

use crate::output::kinds::{Kind, assert_holds_for_every_kind, every_kind};
use crate::support::schema_subset;

const SEED: u64 = 7;
/// How many values of each kind are tried.
const SAMPLES: usize = 20;
const MUTANTS_PER_SAMPLE: usize = 10;

/// The dialects in which a schema is sent to a provider's server.
const HOSTED_DIALECTS: [Dialect; 5] = [
    Dialect::OpenAi,
    Dialect::OpenAiFineTuned,
    Dialect::Anthropic,
    Dialect::Gemini,
    Dialect::LlamaCpp,
];

/// Compiles the schema with the `jsonschema` crate, with `format` keywords enforced.
fn validator_for(schema: &Schema) -> Validator {
    let schema = serde_json::to_value(schema).unwrap();
    jsonschema::options()
        .should_validate_formats(true)
        .build(&schema)
        .unwrap()
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Returns valid replies that were each changed in one place, by the mutations in turn.
pub fn mutants<T: Kind>(mutations: &[fn(&str, &mut Rng) -> String]) -> Vec<String> {
    let mut rng = Rng::with_seed(SEED);
    let mut mutants = Vec::new();
    for sample in samples::<T>(SEED).take(SAMPLES) {
        for mutation in mutations.iter().cycle().take(MUTANTS_PER_SAMPLE) {
            mutants.push(mutation(&sample.json, &mut rng));
        }
    }

    mutants
}

/// Returns the strings, numbers and booleans in a value, and in any JSON that its strings hold.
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

/// Asserts that every scalar of the reply is in the value that was decoded and written back.
/// Defaults may add to a reply, and sets and maps may reorder it.
pub fn assert_nothing_lost(reply: &str, written_back: &str) {
    let mut remaining = leaves(&parse_json(written_back));
    for leaf in leaves(&parse_json(reply)) {
        // A number that went through an `f32` comes back rounded.
        let same_float = |other: &Value| match (leaf.as_f64(), other.as_f64()) {
            (Some(a), Some(b)) if other.is_f64() => {
                (a - b).abs() <= a.abs() * f64::from(f32::EPSILON)
            }
            _ => false,
        };

        let found = remaining
            .iter()
            .position(|other| *other == leaf)
            .or_else(|| remaining.iter().position(same_float));
        let index = found.unwrap_or_else(|| panic!("{leaf} of {reply} is not in {written_back}"));
        remaining.swap_remove(index);
    }
}

/// Returns true if no schema keyword could have prevented the violation. That is so for a rule, a
/// failed conversion, a duplicate, a variant that serde cannot tell from another, a 64-bit bound,
/// and a constraint that the schema only describes in words.
fn is_beyond_schema(schema: &Schema, violation: &Violation) -> bool {
    let message = violation.message();
    let reasons = [
        "is not valid: ",
        "repeats ",
        "would be taken for ",
        "must hold valid JSON",
        "must be within the range of its floating",
    ];
    if violation.kind() == ViolationKind::Rule
        || reasons.iter().any(|reason| message.starts_with(reason))
    {
        return true;
    }

    // A constraint's message reads "must <requirement>, but ...".
    let first_clause = message.split(", but ").next().unwrap();
    let Some(requirement) = first_clause.strip_prefix("must ") else {
        return false;
    };

    let is_64_bit_bound = [i128::from(u64::MAX), i64::MAX.into(), i64::MIN.into()]
        .iter()
        .any(|bound| requirement.ends_with(&format!(" {bound}")));
    let is_described = |sentence: String| schema.as_json().contains(&sentence);
    is_64_bit_bound
        || is_described(format!("Must {requirement}."))
        || requirement
            .strip_prefix("be a")
            .is_some_and(|form| is_described(format!("A{form}.")))
}

#[test]
fn every_valid_value_has_a_wire_form_that_each_dialects_schema_allows() {
    fn property<T: Kind>() {
        let validators =
            HOSTED_DIALECTS.map(|dialect| (dialect, validator_for(T::schema_for(dialect))));
        let standard = validator_for(T::schema_for(Dialect::Standard));

        for sample in samples::<T>(SEED).take(SAMPLES) {
            assert_eq!(sample.value.check(), Ok(()), "{}", sample.json);

            let wire = wire_json(&sample.value).unwrap();
            for (dialect, validator) in &validators {
                assert!(
                    validator.is_valid(&parse_json(&sample.json)),
                    "{dialect:?} refuses {}",
                    sample.json
                );
                assert!(
                    validator.is_valid(&parse_json(&wire)),
                    "{dialect:?} refuses {wire}"
                );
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

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn a_reply_decodes_without_loss_if_and_only_if_the_schema_allows_it() {
    fn property<T: Kind>() {
        let validator = validator_for(T::schema());
        let mut allowed = 0;
        let mut rejected = 0;

        for reply in mutants::<T>(&[mutate::token, mutate::structure]) {
            let Ok(instance) = serde_json::from_str::<Value>(&reply) else {
                continue;
            };
            if !validator.is_valid(&instance) {
                rejected += 1;
                assert!(
                    T::parser().exact(true).parse(&reply).is_err(),
                    "only the schema refuses {reply}"
                );
                continue;
            }

            allowed += 1;
            match T::parser().parse(&reply) {
                Ok(parsed) => {
                    // A schema cannot say that a string must hold JSON, so plain text in such a
                    // string is accepted with this one repair.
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
                    let is_expected = |violation: &Violation| {
                        !violation.path().is_empty() && is_beyond_schema(T::schema(), violation)
                    };
                    assert!(
                        violations.iter().all(is_expected),
                        "the schema allows {reply}, but {violations}"
                    );
                }
            }
        }

        assert!(
            allowed > 0 && rejected > 0,
            "both outcomes must occur: {allowed} allowed, {rejected} refused"
        );
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn the_fast_and_tolerant_decoders_agree() {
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

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn no_proper_prefix_of_a_reply_is_accepted() {
    fn property<T: Kind>() {
        // Every prefix is parsed, so only a few short samples are used.
        for sample in samples::<T>(SEED)
            .filter(|sample| sample.json.len() < 800)
            .take(3)
        {
            for (end, _) in sample.json.char_indices() {
                for fence in ["", "```json\n"] {
                    let prefix = format!("{fence}{}", &sample.json[..end]);
                    assert!(T::parse(&prefix).is_err(), "{prefix}");
                }
            }
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn every_schema_uses_only_the_keywords_that_its_dialect_supports() {
    fn property<T: Kind>() {
        for dialect in HOSTED_DIALECTS {
            let schema = T::schema_for(dialect);
            assert_eq!(schema_subset::check_name(schema.name()), Ok(()));
            assert_eq!(
                schema_subset::check_schema(&parse_json(schema.as_json()), dialect),
                Ok(()),
                "{dialect:?}"
            );
        }

        // These dialects have no limit that any of the kinds exceeds.
        for dialect in [
            Dialect::OpenAi,
            Dialect::OpenAiFineTuned,
            Dialect::LlamaCpp,
            Dialect::Local,
        ] {
            assert_eq!(T::schema_for(dialect).problem(), None);
        }

        for dialect in HOSTED_DIALECTS
            .into_iter()
            .chain([Dialect::Local, Dialect::Standard])
        {
            assert!(
                jsonschema::meta::is_valid(&parse_json(T::schema_for(dialect).as_json())),
                "{dialect:?}"
            );
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn samples_are_determined_by_their_seed() {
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

    assert_holds_for_every_kind(&every_kind!(property));
}
