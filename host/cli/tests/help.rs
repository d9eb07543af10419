//! The command line describes itself. The end-to-end tests are in the workspace's `tests` crate.

use std::process::Command;

fn wexec(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_wexec")).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn every_subcommand_has_examples_and_completions() {
    let (help, script) = (wexec(&["--help"]), wexec(&["completions", "bash"]));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> =
        listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.contains(&"run"), "{help}");
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(wexec(&[name, "--help"]).contains("Examples:\n  "), "{name}");
        assert!(script.contains(&format!("wexec,{name})")), "{name}");
    }
}
