//! A client that is built from the caller's own HTTP settings.

use structout_runtime::provider::reqwest;

use super::{builder_for, wires_streamed_and_not};
use crate::support::formats::{Turn, WIRES};
use crate::support::server::{Response, Server};
use crate::support::tickets::{VALID_REPLY, ask, finish};

#[tokio::test]
async fn requests_go_through_the_callers_own_proxy() {
    for (wire, streamed) in wires_streamed_and_not() {
        let direct = Server::start([]).await;
        let (proxy, _) = wire.serve_turns([Turn::text(VALID_REPLY)]).await;
        let settings = reqwest::Client::builder().proxy(reqwest::Proxy::all(proxy.url()).unwrap());
        let client = builder_for(&format!("{}:m", wire.provider()), &direct)
            .http(settings)
            .build()
            .unwrap();

        finish(ask(&client), streamed).await.unwrap();

        assert!(
            direct.count() == 0
                && proxy
                    .requests()
                    .iter()
                    .all(|request| request.path.starts_with(&direct.url()))
        );
        assert_eq!(
            proxy.requests()[0]
                .headers
                .iter()
                .filter(|(name, _)| name == "content-type")
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_with_the_callers_http_settings() {
    for wire in WIRES {
        let elsewhere = Server::always(wire.reply(&Turn::text(VALID_REPLY))).await;
        let server = Server::always(
            Response::new(307, "text/plain", "").header("location", &elsewhere.url()),
        )
        .await;
        let builder = builder_for(&format!("{}:m", wire.provider()), &server);
        let client = builder
            .http(reqwest::Client::builder().no_proxy())
            .build()
            .unwrap();

        assert_eq!(
            (ask(&client).await.unwrap_err().status(), elsewhere.count()),
            (Some(307), 0)
        );
    }
}
