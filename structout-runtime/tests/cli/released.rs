use std::process::Command;

#[test]
fn every_command_keeps_the_flags_and_variables_of_the_first_release() {
    let pinned =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored/commands-1.txt"));
    for line in pinned.unwrap().lines() {
        let (command, words) = line.split_once(": ").unwrap();
        let mut structout = Command::new(env!("CARGO_BIN_EXE_structout"));
        let output = structout.args(command.split(' ').skip(1)).arg("--help").output().unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        let shown: Vec<_> = help.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_').collect();
        for word in words.split(' ') {
            assert!(shown.contains(&word), "`{command}` has lost {word}");
        }
    }
}
