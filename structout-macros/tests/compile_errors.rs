//! Each misuse of the macros gives one compile error, whose text is pinned in `tests/ui`.
//! After changing a message, run with `TRYBUILD=overwrite` and read the diff.

use std::fs;
use std::path::Path;

#[test]
fn each_mistake_gives_one_pinned_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");

    // The sources mark each mistake with a comment. Counting the marks means that overwriting the
    // pinned output cannot hide a missing error or an extra one.
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ui")).unwrap() {
        let source = entry.unwrap().path();
        if source
            .extension()
            .is_some_and(|extension| extension == "rs")
        {
            let mistakes = fs::read_to_string(&source)
                .unwrap()
                .matches("// mistake")
                .count();
            let output = fs::read_to_string(source.with_extension("stderr")).unwrap();
            let errors = output
                .lines()
                .filter(|line| line.starts_with("error"))
                .count();

            assert_eq!(errors, mistakes, "{}", source.display());
        }
    }
}
