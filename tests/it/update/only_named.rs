//! A property test: an update changes what its reply names, and nothing else. The expected record is
//! made by plain Rust code on the typed value.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use structout_runtime::llm_output;
use structout_runtime::testing::samples;

use super::update;

const RECORDS: u64 = 300;

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Trip {
    #[llm(skip)]
    id: u64,
    #[llm(trim)]
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget_euros: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    days: Vec<Day>,
    prices: BTreeMap<u8, f32>,
    starts: chrono::NaiveDate,
    extra: Value,
}

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
struct Day {
    #[llm(skip)]
    id: u64,
    hotel: Option<String>,
    stops: Vec<String>,
}

/// Changes some items of a list, and removes and adds some. `edit` gets an item and its old index.
fn edit_list<T>(
    items: &mut Vec<T>,
    random: &mut Rng,
    mut edit: impl FnMut(&mut T, usize, bool, &mut Rng),
) {
    let mut index = 0;
    items.retain_mut(|item| {
        let is_removed = random.u8(..4) == 0;
        edit(item, index, is_removed, random);
        index += 1;
        !is_removed
    });
}

fn edit_day(day: &mut Day, i: usize, random: &mut Rng, changes: &mut Vec<Value>) {
    if random.bool() {
        day.hotel = random.bool().then(|| "Adler".into());
        changes.push(match &day.hotel {
            Some(hotel) => json!({"change": "set days[i].hotel", "i": i, "value": hotel}),
            None => json!({"change": "clear days[i].hotel", "i": i}),
        });
    }

    edit_list(&mut day.stops, random, |stop, j, is_removed, random| {
        if is_removed {
            changes.push(json!({"change": "remove days[i].stops[j]", "i": i, "j": j}));
        } else if random.bool() {
            *stop = format!("Stop {j}");
            changes.push(json!({"change": "set days[i].stops[j]", "i": i, "j": j, "value": stop}));
        }
    });
    if random.bool() {
        day.stops.push("Last".into());
        changes.push(json!({"change": "add to days[i].stops", "i": i, "value": "Last"}));
    }
}

/// Edits the trip at random, and returns the changes that say so, in any order.
fn edit(trip: &mut Trip, random: &mut Rng) -> Vec<Value> {
    let mut changes = Vec::new();
    if random.u8(..3) == 0 {
        trip.title = "Alps".into();
        changes.push(json!({"change": "set title", "value": "Alps"}));
    }
    if random.u8(..3) == 0 {
        trip.budget_euros = random.bool().then_some(0.3);
        changes.push(match trip.budget_euros {
            Some(euros) => json!({"change": "set budgetEuros", "value": euros}),
            None => json!({"change": "clear budgetEuros"}),
        });
    }

    edit_list(&mut trip.days, random, |day, i, is_removed, random| {
        if is_removed {
            changes.push(json!({"change": "remove days[i]", "i": i}));
        } else {
            edit_day(day, i, random, &mut changes);
        }
    });
    if random.bool() {
        let day = json!({"hotel": null, "stops": []});
        trip.days.push(Day {
            id: 0,
            hotel: None,
            stops: Vec::new(),
        });
        changes.push(json!({"change": "add to days", "value": day}));
    }

    let key = random
        .choice(trip.prices.keys().copied().chain([7]).collect::<Vec<_>>())
        .unwrap();
    if random.bool() {
        trip.prices.insert(key, 0.1);
        changes.push(json!({"change": "set prices[key]", "key": key, "value": 0.1}));
    } else if trip.prices.remove(&key).is_some() {
        changes.push(json!({"change": "remove prices[key]", "key": key}));
    }

    random.shuffle(&mut changes);
    changes
}

#[tokio::test]
async fn an_update_changes_only_what_its_reply_names() {
    for (seed, sample) in (0..RECORDS).zip(samples::<Trip>(1)) {
        let mut random = Rng::with_seed(seed);
        let mut current = sample.value;
        // A stored value may have what no reply could give.
        current.title.push(' ');
        current.budget_euros = current.budget_euros.map(|_| random.f64());
        current.id = random.u64(..);
        current
            .days
            .iter_mut()
            .for_each(|day| day.id = random.u64(..));

        let mut expected = current.clone();
        let changes = edit(&mut expected, &mut random);
        let updated = update(&current, json!(changes)).await;

        let updated = updated.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(updated.value, expected, "seed {seed}");
        assert!(updated.changes.len() <= changes.len(), "seed {seed}");
        assert!(
            !updated.changes.is_empty() || expected == current,
            "seed {seed}"
        );
    }
}
