//! Seeded property tests that decoding preserves what a reply says: no value is lost, changed or
//! invented, even when the reply is damaged.

mod damage;
mod linear_work;
mod redaction;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;
use structout_runtime::stream::Event;
use structout_runtime::testing::{Scripted, samples, wire_json};
use structout_runtime::{Parsed, RepairKind};

use crate::decode::schema_agreement::{assert_nothing_lost, mutants, mutate};
use crate::output::kinds::{Kind, assert_holds_for_every_kind, every_kind};

const SEED: u64 = 11;
/// How many values of each kind are tried.
const SAMPLES: usize = 8;

/// A reply that decodes to a known value.
struct ValidReply<T> {
    value: T,
    reply: String,
    /// The reply for another sample, in the same form.
    alternative: String,
}

/// Returns replies for sample values of `T`, first in the wire form and then in the plain form.
fn valid_replies<T: Kind>() -> Vec<ValidReply<T>> {
    let (wire, plain): (Vec<_>, Vec<_>) = samples::<T>(SEED)
        .take(SAMPLES)
        .map(|sample| (sample.json, serde_json::to_string(&sample.value).unwrap()))
        .unzip();

    [wire, plain]
        .iter()
        .flat_map(|replies| replies.iter().zip(replies.iter().cycle().skip(1)))
        .filter_map(|(reply, next)| {
            Some(ValidReply {
                value: T::parse(reply).ok()?,
                reply: reply.clone(),
                alternative: next.clone(),
            })
        })
        .collect()
}

/// Returns a runtime for a property's async calls, since a property is a plain function.
fn new_runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
}

/// Returns true if every repair that was made is of one of these kinds.
fn has_only_repairs<T>(parsed: &Parsed<T>, kinds: &[RepairKind]) -> bool {
    parsed
        .repairs
        .iter()
        .all(|repair| kinds.contains(&repair.kind))
}

/// Removes the unknown key that `mutate::structure` adds, which the decoder may drop.
fn remove_surplus_keys(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_surplus_keys),
        Value::Object(members) => {
            members.remove("surplus");
            members.values_mut().for_each(remove_surplus_keys);
        }
        _ => {}
    }
}

#[test]
fn an_accepted_reply_passes_its_checks_and_loses_no_value() {
    fn property<T: Kind>() {
        let intact = valid_replies::<T>().into_iter().map(|valid| valid.reply);
        let mut accepted = 0;
        for reply in intact.chain(mutants::<T>(&[mutate::token, mutate::structure])) {
            let (Ok(value), Ok(mut written)) = (T::parse(&reply), serde_json::from_str(&reply))
            else {
                continue;
            };
            accepted += 1;

            assert_eq!(value.check(), Ok(()), "{reply}");

            remove_surplus_keys(&mut written);
            assert_nothing_lost(&written.to_string(), &wire_json(&value).unwrap());
        }

        assert!(accepted >= SAMPLES);
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn a_damaged_reply_gives_its_own_value_or_a_violation() {
    fn property<T: Kind>() {
        let mut rng = Rng::with_seed(SEED);
        for ValidReply {
            value,
            reply,
            alternative,
        } in valid_replies::<T>()
        {
            for damaged in damage::all(&reply, &alternative, 40, &mut rng) {
                let Ok(parsed) = T::parser().parse(&damaged) else {
                    continue;
                };

                // Damage can leave another well-formed reply, as when a number is cut short.
                let is_valid_as_written = has_only_repairs(&parsed, &[RepairKind::PlainForm]);
                assert!(
                    is_valid_as_written || parsed.value == value,
                    "{damaged} gave {:?}",
                    parsed.value
                );
            }
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn a_meaningful_key_is_never_dropped_as_a_wrapper() {
    fn property<T: Kind>() {
        let mut rng = Rng::with_seed(SEED);
        for ValidReply { reply, .. } in valid_replies::<T>() {
            // Each key changes the meaning of what it wraps, and is tried at four random places.
            for key in ["free_from", "error", "except"].repeat(4) {
                let damaged = damage::wrapped(&reply, key, &mut rng);
                let Ok(value) = T::parse(&damaged) else {
                    continue;
                };

                assert!(
                    wire_json(&value).unwrap().contains(key),
                    "{damaged} gave {value:?}"
                );
            }
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn the_stream_events_since_the_last_restart_add_up_to_the_value() {
    /// Streams the reply. If it is accepted, the text events, the partial value and the final value
    /// must agree.
    async fn assert_events_match_value<T: Kind>(reply: &str) {
        let mut stream = Scripted::texts([reply])
            .client()
            .extract::<T>("x")
            .reasks(0)
            .stream();

        let mut texts_by_path = BTreeMap::<_, String>::new();
        let value = loop {
            match stream.next().await.unwrap() {
                Ok(Event::Text { path, text }) => *texts_by_path.entry(path).or_default() += &text,
                Ok(Event::Restart) => texts_by_path.clear(),
                Ok(Event::Done(outcome)) => break outcome.value,
                Ok(_) => {}
                Err(_) => return,
            }
        };

        let partial = stream
            .partial()
            .unwrap_or_else(|| panic!("nothing of {reply} was streamed"));

        for (path, text) in &texts_by_path {
            assert_eq!(
                partial.get(path).and_then(|part| part.as_str()),
                Some(&**text),
                "{path} of {reply}"
            );
        }

        let parsed = T::parser()
            .parse(&partial.to_string())
            .unwrap_or_else(|_| panic!("{reply} was streamed as {partial}"));
        let partial_matches_value =
            has_only_repairs(&parsed, &[RepairKind::MissingField]) && parsed.value == value;

        assert!(partial_matches_value, "{reply} was streamed as {partial}");
    }

    fn property<T: Kind>() {
        let runtime = new_runtime();
        let mut rng = Rng::with_seed(SEED);

        for ValidReply {
            reply, alternative, ..
        } in valid_replies::<T>()
        {
            let draft = mutate::token(&alternative, &mut rng);
            let corrected = format!("{draft} Sorry: {reply}");
            for text in damage::all(&reply, &alternative, 2, &mut rng)
                .into_iter()
                .chain([corrected, draft, reply])
            {
                runtime.block_on(assert_events_match_value::<T>(&text));
            }
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}
