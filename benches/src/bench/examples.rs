//! Measures picking the nearest of 10,000 labelled cases.

use structout_runtime::Examples;

use crate::Fallible;
use crate::measure::{medians, repeat, row};

const CASES: usize = 10_000;
const INPUTS: u32 = 100;
/// The number of nearest cases that are found for each input: the 24 examples that a call usually
/// shows at most, and the 64 extra candidates that picking may look at.
const PICKED: usize = 88;
const ROUNDS: usize = 11;

/// Returns `count` texts from a vocabulary of 20,000 made-up words, a few of which are common and
/// most rare, as in a language.
fn texts(count: usize, words: usize, is_chinese: bool, seed: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut word = || {
        let rank = 20_000_f64.powf(random.f64()) as u64;
        let mut letters = fastrand::Rng::with_seed(rank);
        let length = 2 + rank.ilog2() / 2;
        if is_chinese {
            (0..length / 2)
                .map(|_| letters.char('\u{4e00}'..'\u{5600}'))
                .collect()
        } else {
            (0..length)
                .filter_map(|_| letters.choice(*b"eeettaaoinshrdlucmfw"))
                .map(char::from)
                .collect::<String>()
                + " "
        }
    };
    (0..count)
        .map(|_| (0..words).map(|_| word()).collect())
        .collect()
}

pub fn run() -> Fallible {
    for (name, words, is_chinese) in [
        ("15 words", 15, false),
        ("15 Chinese words", 15, true),
        ("250 words", 250, false),
    ] {
        let pool = Examples::new(
            texts(CASES, words, is_chinese, 1)
                .into_iter()
                .map(|text| ("", text, 0)),
        );
        let inputs = texts(INPUTS as usize, words, is_chinese, 2);
        let mut inputs = inputs.iter().cycle();
        let mut pick = || Ok(pool.nearest(inputs.next().ok_or("no input")?, PICKED));

        let [first] = medians(1, [&mut || repeat(1, &mut pick)])?;
        let [later] = medians(ROUNDS, [&mut || repeat(INPUTS, &mut pick)])?;
        row(
            name,
            &[
                format!("{:.2} ms", later * 1e3 / f64::from(INPUTS)),
                format!("{:.0} ms", first * 1e3),
            ],
        );
    }
    Ok(())
}
