//! Mistakes that stop the build. After changing a message, run with `TRYBUILD=overwrite` and read the diff.

use std::fs;
use std::path::Path;

#[test]
fn each_mistake_gives_one_pinned_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");

    // Overwriting the pinned output cannot hide a lost error or a cascade: the sources mark each mistake.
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
