//! A grant stays the folder that was granted, whatever a guest does to its path.

use crate::fixture::*;
use std::fs;
use tempfile::TempDir;
use wexec::LoadError;

/// Makes `data/in` and `outside`, each with a `marker.txt`.
fn tree() -> TempDir {
    let folder = folder();
    for (path, marker) in [("data/in", "granted"), ("outside", "secret")] {
        fs::create_dir_all(folder.path().join(path)).unwrap();
        write(&folder, &format!("{path}/marker.txt"), marker);
    }
    folder
}

fn steps(plugin: &Plugin, steps: &str) -> String {
    let outcome = plugin.command().args(steps.split(' ')).run();
    assert_eq!(outcome.status(), Status::Ok, "{:?}", outcome.result());
    String::from_utf8(outcome.stdout().to_vec()).unwrap()
}

#[test]
fn a_later_worker_gets_the_granted_folder_and_not_the_symlink_in_its_place() {
    let (tree, pool) = (tree(), builder(1).max_jobs_per_worker(1).build().unwrap());
    let tool = pool.plugin(guest("tool")).dir_rw(within(&tree, "data"), "/data");
    let tool = tool.dir_rw(within(&tree, "data/in"), "/in").load().unwrap();
    assert_eq!(steps(&tool, "rename /data/in /data/old link ../outside /data/in"), "done\ndone\n");
    assert_eq!(steps(&tool, "read /in/marker.txt write /in/planted.txt x"), "granted\ndone\n");
    assert!(tree.path().join("data/old/planted.txt").exists());
    assert!(!tree.path().join("outside/planted.txt").exists());
}

#[test]
fn a_later_run_refuses_a_grant_that_leads_out_of_a_writable_one() {
    let tree = tree();
    let run = |function: &str, descriptor: &str, inner: &str| {
        let flags = ["--dir-rw", "data::/data", "--dir", inner];
        wexec(&["run", &wat("swap-grant"), "-f", function, "-i", descriptor]).args(flags).current_dir(&tree).finish()
    };
    assert_mentions(run("read", "3", "data/in::/in").exits(0).stderr, &["granted"]);
    assert_eq!(run("swap", "4", "data/in::/in").exits(0).line(), json!([0, 0]));
    for inner in ["data/in::/in", "data/old/../in/.::/in", "data/in/../outside::/in"] {
        let refused = run("read", "3", inner).exits(2);
        assert_mentions(&refused.stderr, &["leads out of the writable grant", "data/in"]);
        assert!(!refused.stderr.contains("secret"));
    }
}

#[test]
fn a_symlink_that_one_plugin_left_does_not_redirect_the_grant_of_another() {
    let (tree, pool) = (tree(), pool(1));
    let writer = pool.plugin(guest("tool")).dir_rw(within(&tree, "data"), "/data").load().unwrap();
    let earlier = pool.plugin(guest("tool")).tenant("other").dir(within(&tree, "data/in"), "/in");
    let loaded = earlier.clone().load().unwrap();
    steps(&writer, "rename /data/in /data/old link ../outside /data/in");
    drop(writer);
    assert_eq!(steps(&loaded, "read /in/marker.txt"), "granted\n");
    assert!(matches!(earlier.load(), Err(LoadError::Grant { .. })));
}

#[test]
fn nested_grants_and_the_users_own_symlinks_work() {
    let (tree, pool) = (tree(), pool(1));
    symlink("data", tree.path().join("alias"));
    symlink("in", tree.path().join("data/latest"));
    let tool = pool.plugin(guest("tool")).dir_rw(within(&tree, "alias"), "/data");
    let tool = tool.dir(within(&tree, "alias/latest"), "/in").load().unwrap();
    assert_eq!(steps(&tool, "write /data/in/new fresh read /in/new"), "done\nfresh\n");
    assert_mentions(steps(&tool, "write /in/other x"), &["error"]);
}

#[test]
fn a_folder_that_is_made_anew_is_granted_anew() {
    let (tree, pool) = (tree(), pool(1));
    let load = || pool.plugin(guest("tool")).dir(within(&tree, "data/in"), "/in").load().unwrap();
    let old = load();
    fs::rename(tree.path().join("data/in"), tree.path().join("data/old")).unwrap();
    fs::rename(tree.path().join("outside"), tree.path().join("data/in")).unwrap();
    assert_eq!([&old, &load()].map(|tool| steps(tool, "read /in/marker.txt")), ["granted\n", "secret\n"]);
}
