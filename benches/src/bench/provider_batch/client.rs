//! The client process that gets killed. It prints a line for each result, and one for every
//! thousandth call that it makes.

use std::io::{Write, stdout};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use structout_runtime::{Client, Price, Prices, ProviderBatch, llm_output};

use super::PRICES;
use crate::Fallible;
use crate::measure::{peak_mib, runtime};

#[llm_output]
struct Triage {
    #[llm(quoted)]
    order_id: String,
    #[llm(one_of("billing", "delivery", "other"))]
    topic: String,
}

/// Runs the batch. `settings` is a JSON list of the model, its address, the number of inputs and
/// the folder.
pub fn run(settings: &str) -> Fallible {
    let (model, url, inputs, folder): (String, String, usize, String) =
        serde_json::from_str(settings)?;
    let prices = Prices::new().price(&model, Price::per_million(PRICES[0], PRICES[1]));
    let client = Client::builder(model)
        .base_url(url)
        .api_key("none")
        .build()?
        .prices(prices);

    let call = |number: usize| {
        if number.is_multiple_of(1000) {
            println!("call {number}");
        }
        let message = format!(
            "Order A-{number} still shows as unpaid after I renewed, and I need it by Friday."
        );
        (
            number,
            client
                .extract::<Triage>(message)
                .instructions("Route the customer's message."),
        )
    };

    runtime()?.block_on(async {
        let batch = ProviderBatch::open(&client, folder).await?;
        let batch = batch
            .poll_interval(Duration::from_millis(100))
            .grace(Duration::from_secs(1));
        let mut results = batch.run(|| stream::iter(0..inputs).map(call));
        while let Some((number, result)) = results.try_next().await? {
            match result {
                Ok(outcome) => writeln!(stdout(), "end {number} {}", outcome.value.order_id)?,
                Err(error) => writeln!(stdout(), "end {number} {:?}", error.kind())?,
            }
        }

        println!(
            "done {} {}",
            peak_mib()?,
            batch.status().await?.cost.unwrap_or(f64::NAN)
        );
        Ok(())
    })
}
