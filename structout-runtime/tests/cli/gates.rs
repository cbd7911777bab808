//! Tests the commands by which an environment requires a passed gate: `require-gate` and
//! `record-gate`.

use crate::command::{FAILURE, SUCCESS};
use crate::project::Project;

#[tokio::test]
async fn promotion_is_refused_until_the_required_gate_is_passed() {
    let project = Project::with_two_versions();
    let bundle = project.save_half_correct_run().await;
    project.run("require-gate prod", SUCCESS);

    project.write("gate.txt", "correct >= 0.9");
    assert_eq!(
        project.json("record-gate run.json gate.txt", FAILURE)["passed"],
        false
    );
    project.assert_prints(
        "promote prod/triage triage@2",
        FAILURE,
        "requires a passed gate",
    );

    project.write("gate.txt", "correct >= 0.5");
    project.run("record-gate run.json gate.txt", SUCCESS);
    assert_eq!(
        project.json("promote prod/triage triage@2", SUCCESS)["stable"]["hash"],
        bundle.hash()
    );
}

#[tokio::test]
async fn an_environment_can_refuse_canaries_whose_gate_had_weaker_thresholds() {
    let project = Project::with_two_versions();
    project.save_half_correct_run().await;
    project.write("strict.txt", "correct >= 0.9");
    project.write("fair.txt", "correct >= 0.5");
    project.write("lax.txt", "correct >= 0");
    let canary = "canary prod/triage triage@2 --percent 100";

    project.run("require-gate prod", SUCCESS);
    project.run("record-gate run.json strict.txt", FAILURE);
    project.assert_prints(canary, SUCCESS, "warning: prod requires a passed gate");

    project.run(
        "require-gate prod --canaries --thresholds fair.txt",
        SUCCESS,
    );
    project.run("record-gate run.json lax.txt", SUCCESS);
    project.assert_prints(canary, FAILURE, "without `correct >= 0.5`");
    project.run("canary prod/triage triage@2 --shadow 100", SUCCESS);

    project.run("record-gate run.json fair.txt", SUCCESS);
    assert!(!project.text(canary, SUCCESS).contains("warning"));
}

#[test]
fn a_misspelt_environment_gets_a_warning_that_names_the_similar_one() {
    let project = Project::with_two_versions();
    project.run("promote production/triage triage@1", SUCCESS);
    project.run("require-gate production", SUCCESS);

    project.assert_prints("require-gate prodution", SUCCESS, "did you mean production");
    project.assert_prints(
        "promote Production/triage triage@2",
        SUCCESS,
        "did you mean production",
    );
    assert!(
        !project
            .text("promote staging/triage triage@2", SUCCESS)
            .contains("warning")
    );
}
