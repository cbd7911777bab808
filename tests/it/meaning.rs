//! Seeded properties that ask what a reply meant, and not only what form it has.

mod damage;
mod secrecy;
mod work;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;
use structout_runtime::stream::Event;
use structout_runtime::testing::{Scripted, samples, wire_json};
use structout_runtime::{Parsed, RepairKind};

use crate::agreement::{assert_nothing_lost, mutants, mutate};
use crate::kinds::{Kind, assert_holds, every_kind};

const SEED: u64 = 11;
const SAMPLES: usize = 8;

/// Each valid value, with a reply for it in the wire form and in serde's own, and with the next such reply as a rival.
fn replies<T: Kind>() -> Vec<(T, String, String)> {
    let wire: Vec<_> = samples::<T>(SEED).take(SAMPLES).collect();
    let plain = wire
        .iter()
        .map(|sample| serde_json::to_string(&sample.value).unwrap())
        .collect();
    let forms: [Vec<_>; 2] = [wire.into_iter().map(|sample| sample.json).collect(), plain];
    let pairs = forms
        .iter()
        .flat_map(|form| form.iter().zip(form.iter().cycle().skip(1)));
    pairs
        .filter_map(|(reply, rival)| Some((T::parse(reply).ok()?, reply.clone(), rival.clone())))
        .collect()
}

fn has_only<T>(parsed: &Parsed<T>, kinds: &[RepairKind]) -> bool {
    parsed
        .repairs
        .iter()
        .all(|repair| kinds.contains(&repair.kind))
}

fn without_surplus(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(without_surplus),
        Value::Object(members) => {
            members.remove("surplus");
            members.values_mut().for_each(without_surplus);
        }
        _ => {}
    }
}

#[test]
fn what_is_accepted_passes_its_checks_and_holds_all_that_the_reply_said() {
    fn property<T: Kind>() {
        let intact = replies::<T>().into_iter().map(|(_, reply, _)| reply);
        let mut accepted = 0;
        for reply in intact.chain(mutants::<T>(&[mutate::token, mutate::structure])) {
            let (Ok(value), Ok(mut said)) = (T::parse(&reply), serde_json::from_str(&reply)) else {
                continue;
            };
            accepted += 1;
            assert_eq!(value.check(), Ok(()), "{reply}");
            without_surplus(&mut said);
            assert_nothing_lost(&said.to_string(), &wire_json(&value).unwrap());
        }
        assert!(accepted >= SAMPLES);
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn a_damaged_reply_gives_its_own_value_or_a_violation() {
    fn property<T: Kind>() {
        let mut rng = Rng::with_seed(SEED);
        for (value, reply, rival) in replies::<T>() {
            for damaged in damage::all(&reply, &rival, 40, &mut rng) {
                let Ok(parsed) = T::parser().parse(&damaged) else {
                    continue;
                };
                // Damage can leave another reply that is whole, as when a number is cut.
                let is_whole = has_only(&parsed, &[RepairKind::PlainForm]);
                assert!(
                    is_whole || parsed.value == value,
                    "{damaged} gave {:?}",
                    parsed.value
                );
            }
        }
    }
    assert_holds(&every_kind!(property));
}

#[test]
fn a_key_that_says_something_is_never_dropped() {
    fn property<T: Kind>() {
        let mut rng = Rng::with_seed(SEED);
        for (_, reply, _) in replies::<T>() {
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
    assert_holds(&every_kind!(property));
}

#[test]
fn the_events_since_the_last_restart_are_the_value() {
    async fn replay<T: Kind>(reply: &str) {
        let mut stream = Scripted::texts([reply])
            .client()
            .extract::<T>("x")
            .reasks(0)
            .stream();
        let mut screen = BTreeMap::<_, String>::new();
        let value = loop {
            match stream.next().await.unwrap() {
                Ok(Event::Text { path, text }) => *screen.entry(path).or_default() += &text,
                Ok(Event::Restart) => screen.clear(),
                Ok(Event::Done(outcome)) => break outcome.value,
                Ok(_) => {}
                Err(_) => return,
            }
        };
        let shown = stream
            .partial()
            .unwrap_or_else(|| panic!("nothing of {reply} was streamed"));
        for (path, text) in &screen {
            assert_eq!(
                shown.get(path).and_then(|part| part.as_str()),
                Some(&**text),
                "{path} of {reply}"
            );
        }
        let parsed = T::parser()
            .parse(&shown.to_string())
            .unwrap_or_else(|_| panic!("{reply} showed {shown}"));
        let is_as_shown = has_only(&parsed, &[RepairKind::MissingField]) && parsed.value == value;
        assert!(is_as_shown, "{reply} showed {shown}");
    }
    fn property<T: Kind>() {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        let mut rng = Rng::with_seed(SEED);
        for (_, reply, rival) in replies::<T>() {
            let draft = mutate::token(&rival, &mut rng);
            let corrected = format!("{draft} Sorry: {reply}");
            for text in damage::all(&reply, &rival, 2, &mut rng)
                .into_iter()
                .chain([corrected, draft, reply])
            {
                runtime.block_on(replay::<T>(&text));
            }
        }
    }
    assert_holds(&every_kind!(property));
}
