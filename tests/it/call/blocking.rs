//! `blocking` returns a call's output without async code.

use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, llm_output};

use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::connect;

#[llm_output]
#[derive(Debug)]
struct Routing {
    team: String,
}

const ANSWER: &str = r#"{"team": "billing"}"#;

#[test]
fn blocking_calls_share_a_connection_and_work_from_many_threads() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = runtime.block_on(Server::always(Wire::Chat.reply(&Turn::text(ANSWER))));
    let client = connect("vllm", &server);
    let ask = || {
        assert_eq!(
            client
                .extract::<Routing>("My bill")
                .blocking()
                .unwrap()
                .team,
            "billing"
        )
    };

    ask();
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(ask);
        }
    });
    ask();

    // Fewer connections than requests means that at least one connection was reused.
    assert_eq!(server.count(), 10);
    assert!(server.connections() < 10);
}

#[tokio::test]
async fn a_blocking_call_inside_a_runtime_is_an_error_that_says_to_await_it() {
    let model = Scripted::texts([ANSWER]);

    let error = model
        .client()
        .extract::<Routing>("My bill")
        .blocking()
        .unwrap_err();

    assert!(error.kind() == ErrorKind::Config && error.to_string().contains("await it"));
    assert!(model.requests().is_empty());
}
