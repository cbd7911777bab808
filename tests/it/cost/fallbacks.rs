//! Tests that a fallback client's own budgets and hooks are not silently dropped.

use std::sync::mpsc::channel;

use structout_runtime::model::{Failure, Profile};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, Defaults, ErrorKind, Price};

use super::{paid_reply, prices};
use crate::support::script::script;
use crate::support::tickets::{VALID_REPLY, ask};

/// Returns the model `other:large`, which always gives a valid answer.
fn fallback_model() -> Scripted {
    Scripted::from_fn(|_| Ok(paid_reply(VALID_REPLY))).with_profile(Profile::new("other", "large"))
}

/// Returns a client whose every request fails, with no retries.
fn unavailable_client() -> Client {
    let client = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down"))).client();
    client.defaults(Defaults::new().retries(0))
}

#[tokio::test]
async fn a_fallbacks_own_budget_is_refused_unless_the_first_client_has_it_too() {
    let prices = prices().price("other:large", Price::per_million(1.0, 1.0));
    let budgets = [
        (Defaults::new().max_cost(0.5), "max_cost"),
        (Defaults::new().max_total_tokens(100), "max_total_tokens"),
        (Defaults::new().max_requests(5), "max_requests"),
    ];

    for (budget, name) in budgets {
        let model = fallback_model();
        let capped = model
            .client()
            .prices(prices.clone())
            .defaults(budget.clone());

        for client in [
            unavailable_client().fallback(capped.clone()),
            unavailable_client().fallback(unavailable_client().fallback(capped.clone())),
        ] {
            let error = ask(&client).await.unwrap_err();
            assert!(
                error.kind() == ErrorKind::Config && error.to_string().contains(name),
                "{error}"
            );
        }

        assert_eq!(model.requests().len(), 0);

        let both_capped = unavailable_client()
            .fallback(capped)
            .prices(prices.clone())
            .defaults(budget.retries(0));
        ask(&both_capped).await.unwrap();
    }
}

#[tokio::test]
async fn a_fallbacks_own_hooks_are_called_only_for_its_model() {
    let (attempt_sender, attempts) = channel();
    let (record_sender, records) = channel();
    let with_hooks = fallback_model()
        .client()
        .on_attempt(move |attempt| attempt_sender.send(attempt.model.clone()).unwrap());
    let with_hooks =
        with_hooks.on_audit(move |record| record_sender.send(record.model.clone()).unwrap());

    ask(&script([paid_reply(VALID_REPLY)])
        .client()
        .fallback(with_hooks.clone()))
    .await
    .unwrap();
    ask(&unavailable_client().fallback(with_hooks.clone()))
        .await
        .unwrap();
    // A hook that both clients have is called once.
    ask(&with_hooks.clone().fallback(with_hooks)).await.unwrap();

    assert_eq!(attempts.try_iter().collect::<Vec<_>>(), ["other:large"; 2]);
    assert_eq!(records.try_iter().collect::<Vec<_>>(), ["other:large"; 2]);
}

#[tokio::test]
async fn a_fallbacks_audit_hook_is_called_for_a_run_that_went_on_to_another_model() {
    let (sender, records) = channel();
    let second = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
    let second = second
        .with_profile(Profile::new("second", "model"))
        .client();
    let with_hooks = second.on_audit(move |record| sender.send(record.model.clone()).unwrap());

    let client = unavailable_client()
        .fallback(with_hooks)
        .fallback(fallback_model().client());

    ask(&client).await.unwrap();

    assert_eq!(records.try_iter().collect::<Vec<_>>(), ["other:large"]);
}
