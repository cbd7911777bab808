//! `structout review`: serves the page on which a person checks a job's records.

mod api;
mod guard;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use serde_json::json;
use structout_core::digest::hex;
use structout_runtime::Document;
use tokio::net::TcpListener;

use crate::job::Job;
use crate::output::{Exit, show};

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// The page's files, each with its path and its media type.
const FILES: [(&str, &str, &str); 8] = [
    (
        "",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    ("style.css", "text/css", include_str!("page/style.css")),
    ("api.js", SCRIPT, include_str!("page/api.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("form.js", SCRIPT, include_str!("page/form.js")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("queue.js", SCRIPT, include_str!("page/queue.js")),
    ("viewer.js", SCRIPT, include_str!("page/viewer.js")),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that `extract --job` has made
    job: PathBuf,
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The name that is saved with each decision [default: your user name]
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// The password of PDF files, to show their pages
    #[arg(long, env = "STRUCTOUT_PASSWORD", hide_env_values = true)]
    password: Option<String>,
}

/// Prints the page's address, and serves it until the process is ended.
pub async fn run(arguments: Arguments, json: bool) -> Exit {
    let job = Job::open(&arguments.job)?;
    job.form()?;
    let state = api::Review {
        job,
        reviewer: match arguments.reviewer {
            Some(name) => name,
            None => {
                whoami::username().map_err(|_| "your user name is not known; give --reviewer")?
            }
        },
        reader: Document::reader().password(arguments.password.unwrap_or_default()),
    };

    let mut secret = [0; 24];
    getrandom::fill(&mut secret).map_err(|error| error.to_string())?;
    let token = hex(&secret);

    // The token is the first part of every path, so the page's relative addresses all have it. A cookie
    // would also go to every other port of this computer.
    let mut router = Router::new().nest(&format!("/{token}/api"), api::routes(Arc::new(state)));
    for (path, media_type, content) in FILES {
        router = router.route(
            &format!("/{token}/{path}"),
            get(([(CONTENT_TYPE, media_type)], content)),
        );
    }
    let router = router.layer(from_fn_with_state(Arc::from(&*token), guard::guard));

    let port = arguments.port.unwrap_or(0);
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await)
        .map_err(|error| format!("port {port}: {error}"))?;
    let address = format!("http://{}/{token}/", listener.local_addr()?);
    let exit = show(json, &json!({ "address": address }), [address.clone()]);
    eprintln!(
        "Open this address in a browser. Each decision is saved at once, and Ctrl-C ends the server."
    );
    axum::serve(listener, router).await?;
    exit
}
