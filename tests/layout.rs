//! Imports run one way, and a checkout works on any system.

use crate::fixture::*;
use std::process::Command;

#[test]
fn no_part_of_a_crate_imports_one_above_it() {
    ["host/core/src", "host/front/src", "host/cluster/src"].into_iter().for_each(assert_imports_run_down);
}

fn assert_imports_run_down(source: &str) {
    let source = root().join(source);
    let lib = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let parts: Vec<_> = lib.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')).collect();
    assert!(parts.len() > 5, "{parts:?}");
    // Comments link to items by the names that users see.
    let found = succeed(Command::new("grep").args(["-rP", r"^\s*+(?!//).*\bcrate::"]).current_dir(&source));
    for (path, line) in found.lines().filter_map(|line| line.split_once(':')) {
        let own = path.split(['/', '.']).next().unwrap();
        let rank = parts.iter().position(|part| *part == own).unwrap();
        for import in line.split("crate::").skip(1).filter(|import| !import.starts_with("seeded")) {
            let is_below = parts[rank..].iter().any(|part| import.starts_with(&format!("{part}::")));
            assert!(is_below, "{path}: {line}");
        }
    }
}

#[test]
fn the_core_the_front_and_the_cluster_build_without_wasmtime() {
    let tree = |package| {
        let mut cargo = Command::new(env!("CARGO"));
        succeed(cargo.args(["tree", "--locked", "--edges=no-dev", "--package", package]).current_dir(root()))
    };
    assert!(tree("wexec").contains("wasmtime"));
    assert!(!tree("wexec-core").contains("wasm") && !tree("wexec-cluster").contains("wasm"));
    assert!(!tree("wexec-front").contains("wasm"));
}

#[test]
fn the_repository_has_no_symlink() {
    // This does not ask git, so that it also works in an unpacked sdist.
    let mut find = Command::new("find");
    find.args(". ( -name target -o -name .git -o -name .venv ) -prune -o -type l -print".split(' '));
    assert_eq!(succeed(find.current_dir(root())), "");
}
