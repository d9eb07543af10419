//! The sources keep their shape: imports run one way, files and folders stay small, and one crate names the system.

use crate::fixture::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The source files under `folder`, by their paths from the root, each with its text.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let mut find = Command::new("find");
    find.arg(folder).args("( -name target -o -name .venv ) -prune -o -type f -print".split(' '));
    let is_source = |path: &&str| [".rs", ".py", ".pyi", ".js", ".wat"].iter().any(|end| path.ends_with(end));
    let read = |path: &str| (path.into(), std::fs::read_to_string(root().join(path)).unwrap());
    let found: Vec<_> = succeed(find.current_dir(root())).lines().filter(is_source).map(read).collect();
    assert!(!found.is_empty(), "{folder}");
    found
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

#[test]
fn no_source_file_has_more_than_600_lines() {
    for (path, text) in ["bench", "guest-sdk", "host", "plugins", "tests", "xtask"].into_iter().flat_map(sources) {
        assert!(text.lines().count() <= 600, "{}", path.display());
    }
}

#[test]
fn no_folder_of_the_host_has_more_than_15_source_files() {
    let sources = sources("host");
    for folder in sources.iter().map(|(path, _)| path.parent().unwrap()) {
        assert!(sources.iter().filter(|(path, _)| path.parent() == Some(folder)).count() <= 15, "{}", folder.display());
    }
}

#[test]
fn only_one_crate_names_the_operating_system() {
    let is_checked = |path: &Path| path.extension().unwrap() == "rs" && !path.starts_with("host/sys");
    for (path, text) in sources("host").into_iter().filter(|(path, _)| is_checked(path)) {
        for name in
            ["nix::", "libc::", "rustix::", "signal_hook", "os::unix", "os::fd", "/proc", "os::windows", "windows_sys"]
        {
            assert!(!text.contains(name), "{} names {name}", path.display());
        }
    }
}

#[test]
fn what_macos_is_built_from_names_nothing_that_only_linux_has() {
    for (path, text) in ["host/sys/src/posix", "host/sys/src/unix"].into_iter().flat_map(sources) {
        for name in ["memfd", "futex", "epoll", "prctl", "/proc/", "pidfd", "timerfd", "eventfd", "SYS_"] {
            assert!(!text.contains(name), "{} names {name}", path.display());
        }
    }
}

#[test]
fn each_test_that_is_left_out_somewhere_exists() {
    let list = std::fs::read_to_string(root().join("tests/left_out.txt")).unwrap();
    let names: Vec<_> = list.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    assert!(!names.is_empty());
    for name in names {
        let (module, test) = name.rsplit_once("::").unwrap();
        let text = std::fs::read_to_string(root().join("tests").join(module.replace("::", "/")).with_extension("rs"));
        assert!(text.is_ok_and(|text| test.is_empty() || text.contains(&format!("fn {test}("))), "{name}");
    }
}

/// A module and the modules inside it may use each other. Two that lie side by side may not, if either is a folder.
#[test]
fn no_imports_form_a_circle_between_folders() {
    let mut uses = BTreeMap::<PathBuf, BTreeSet<PathBuf>>::new();
    for (path, text) in sources("host").iter().filter(|(path, _)| path.extension().unwrap() == "rs") {
        let Some(top) = path.ancestors().find(|folder| folder.ends_with("src")) else { continue };
        let own = if path.ends_with("mod.rs") { path.parent().unwrap().to_owned() } else { path.with_extension("") };
        let code: String = code_lines(text.split("#[cfg(test)]").next().unwrap()).collect();
        for used in
            [("crate::", top), ("super::", own.parent().unwrap())].map(|(word, base)| paths(&code, word, base)).concat()
        {
            let shared = own.iter().zip(&used).take_while(|(own, used)| own == used).count();
            if shared < own.iter().count().min(used.iter().count()) {
                let [from, to] = [&own, &used].map(|path| path.iter().take(shared + 1).collect::<PathBuf>());
                uses.entry(from).or_default().insert(to);
            }
        }
    }
    assert!(uses[Path::new("host/worker/src/run")].contains(Path::new("host/worker/src/kinds")));
    for folder in uses.keys().filter(|module| root().join(module).is_dir()) {
        let (mut reached, mut next) = (BTreeSet::new(), vec![folder]);
        while let Some(module) = next.pop() {
            for used in uses.get(module).into_iter().flatten() {
                assert_ne!(used, folder, "it is used by {}, which it uses", module.display());
                next.extend(reached.insert(used).then_some(used));
            }
        }
    }
}

/// The paths that follow `word` in `code`, from `base` on. Each name in braces gives one.
fn paths(code: &str, word: &str, base: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for rest in code.split(word).skip(1) {
        let (path, rest) = rest.split_at(rest.find(|it: char| !it.is_alphanumeric() && !"_:".contains(it)).unwrap());
        let names = rest.strip_prefix('{').map_or("", |rest| rest.split('}').next().unwrap());
        found.extend(names.split(',').map(|name| base.join(format!("{path}{}", name.trim()).replace("::", "/"))));
    }
    found
}

#[test]
fn no_part_of_a_crate_imports_one_above_it() {
    ["host/core/src", "host/front/src", "host/http/src", "host/cluster/src", "host/server/src"]
        .into_iter()
        .for_each(assert_imports_run_down);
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
fn the_core_the_front_the_cluster_and_the_server_build_without_wasmtime() {
    let tree = |package| {
        let mut cargo = Command::new(env!("CARGO"));
        succeed(cargo.args(["tree", "--locked", "--edges=no-dev", "--package", package]).current_dir(root()))
    };
    assert!(tree("wexec").contains("wasmtime"));
    assert!(!tree("wexec-core").contains("wasm") && !tree("wexec-cluster").contains("wasm"));
    assert!(!tree("wexec-front").contains("wasm") && !tree("wexec-server").contains("wasm"));
}

#[test]
fn the_repository_has_no_symlink() {
    // This does not ask git, so that it also works in an unpacked sdist.
    let mut find = Command::new("find");
    find.args(". ( -name target -o -name .git -o -name .venv ) -prune -o -type l -print".split(' '));
    assert_eq!(succeed(find.current_dir(root())), "");
}
