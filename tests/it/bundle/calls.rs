//! Tests what a bundle gives to a call, and which calls it fits. No registry takes part.

use structout_runtime::model::Reply;
use structout_runtime::{Decision, ErrorKind, Tool, ToolError, llm_output};

use super::ticket_files;
use crate::support::bundles::{ANSWER, BundleFiles, Refund, Ticket, WiderTicket, fixed_model};
use crate::support::formats::{Turn, Wire};
use crate::support::script::{script, tool_calls};
use crate::support::tickets::customer;

#[test]
fn a_variable_is_data_and_never_template_source() {
    let files = ticket_files()
        .with_manifest_line(r#"includes = ["shop.html"]"#)
        .with("instructions.jinja", "For {% include 'shop.html' %}.")
        .with("shop.html", "{{ shop }}");

    assert_eq!(files.bundle().check(), []);

    let bundle = files.bundle().variable("shop", "<B&Q> {{ 7 * 7 }}");

    assert_eq!(bundle.instructions().unwrap(), "For <B&Q> {{ 7 * 7 }}.");
    assert_eq!(bundle.hash(), files.bundle().hash());
}

#[tokio::test]
async fn a_bundle_that_does_not_fit_fails_before_any_request() {
    #[llm_output(name = "refund")]
    struct PartialRefund {
        order: String,
        cents: u32,
    }

    let model = fixed_model();
    let ticket = || model.client().extract::<Ticket>("Help.");
    let refund =
        || Tool::read_only(|refund: Refund, _| async move { Ok::<_, ToolError>(refund.order) });
    let partial = Tool::read_only(|refund: PartialRefund, _| async move {
        Ok::<_, ToolError>((refund.order, refund.cents))
    });
    let with_tool = ticket_files().with_refund_tool().bundle();
    let cases = [
        (
            ticket().bundle(&BundleFiles::of::<WiderTicket>("1").bundle()),
            "export the type again",
        ),
        (ticket().bundle(&with_tool), "which the run does not have"),
        (
            ticket().bundle(&with_tool).tool(partial),
            "the structure of the tool `refund` differs",
        ),
        (
            ticket().bundle(&ticket_files().bundle()).tool(refund()),
            "not under `tools`",
        ),
        (
            ticket().bundle(&ticket_files().bundle().variable("shoop", "Acme")),
            "`shoop`",
        ),
        (
            ticket()
                .bundle(&ticket_files().bundle())
                .bundle(&BundleFiles::of::<Ticket>("2").bundle()),
            "already has a bundle",
        ),
    ];

    for (extract, cause) in cases {
        let error = extract.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains(cause), "{error}");
    }

    assert!(model.requests().is_empty());
    assert_eq!(
        ticket()
            .bundle(&with_tool)
            .tool(refund())
            .await
            .unwrap()
            .urgency,
        2
    );
}

#[tokio::test]
async fn descriptions_are_not_part_of_the_structure() {
    /// A ticket, explained.
    #[llm_output]
    struct Described {
        /// 3 is the most urgent.
        #[llm(range(min = 1, max = 3))]
        urgency: u8,
    }

    let ticket = fixed_model()
        .client()
        .extract::<Described>("Help.")
        .bundle(&ticket_files().bundle())
        .await
        .unwrap();

    assert_eq!(ticket.urgency, 2);
}

#[tokio::test]
async fn a_bundle_can_pin_descriptions() {
    #[llm_output]
    struct Exported {
        /// How soon it has to be done.
        urgency: u8,
    }
    #[llm_output]
    struct Current {
        /// Always 3.
        urgency: u8,
    }

    for is_pinned in [false, true] {
        let files = BundleFiles::of::<Exported>("1")
            .with_refund_tool()
            .with_manifest_line(&format!("pin_descriptions = {is_pinned}"));
        let tool = || Tool::write(async |_: Refund, _| Ok(())).needs_approval(|_| true);
        let model = script([
            tool_calls(&[("1", "refund", r#"{"order": "A-1"}"#)]),
            Reply::text(ANSWER),
        ]);

        let paused = model
            .client()
            .extract::<Current>("Help.")
            .bundle(&files.bundle())
            .caller(customer())
            .tool(tool())
            .run()
            .await;
        let mut checkpoint = paused.err().unwrap().checkpoint().unwrap().clone();
        checkpoint.decide("1", Decision::approve("lead")).unwrap();
        model
            .client()
            .resume::<Current>(checkpoint)
            .tool(tool())
            .await
            .unwrap();

        for request in model.requests() {
            let sent = format!("{:?} {:?}", request.format, request.tools);
            assert_eq!(
                (sent.contains("How soon"), sent.contains("Always 3")),
                (is_pinned, !is_pinned),
                "{sent}"
            );
        }
    }
}

#[tokio::test]
async fn a_bundle_names_its_owner_and_fallback_models() {
    let bundle = BundleFiles::of::<Ticket>("1")
        .with_manifest_line(r#"owner = "Support""#)
        .with_manifest_line(r#"model = { fallbacks = ["openai-chat:spare"] }"#)
        .bundle();

    assert_eq!(bundle.owner(), Some("Support"));

    let (server, client) = Wire::Chat
        .serve_responses([Wire::Chat.error(503), Wire::Chat.reply(&Turn::text(ANSWER))])
        .await;

    client
        .extract::<Ticket>("Help.")
        .retries(0)
        .bundle(&bundle)
        .await
        .unwrap();

    let models: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json()["model"].clone())
        .collect();

    assert_eq!(models, ["m", "spare"]);
}
