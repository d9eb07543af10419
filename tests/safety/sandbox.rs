//! A guest gets what it is granted and nothing else, and leaves nothing for the next.

use crate::fixture::*;
use std::fs;

fn lines(plugin: &Plugin, steps: &str) -> Vec<String> {
    let outcome = plugin.command().args(steps.split(' ')).run();
    assert_eq!(outcome.status(), Status::Ok, "{outcome:?}");
    String::from_utf8_lossy(outcome.stdout()).lines().map(str::to_owned).collect()
}

#[test]
fn without_a_grant_a_guest_sees_no_file_variable_or_socket() {
    let folder = folder();
    let seen = lines(
        &pool(1).load(guest("tool")).unwrap(),
        &format!("env list / list . read {} connect 127.0.0.1:1", write(&folder, "a", "a")),
    );
    assert_eq!(seen[0], "[]");
    assert!(seen.len() == 5 && seen[1..].iter().all(|line| line.starts_with("error")), "{seen:?}");
    let granted = pool(1).plugin(guest("tool")).env("A", "1").env("B", "1").load().unwrap();
    assert_eq!(granted.command().args(["env"]).env("B", "2").run().stdout(), b"[(\"A\", \"1\"), (\"B\", \"2\")]\n");
}

#[test]
fn grants_cannot_be_left_and_a_read_only_one_cannot_be_changed() {
    let folder = folder();
    ["in", "out"].iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
    let secret = write(&folder, "secret", "secret");
    write(&folder, "in/file", "contents");
    symlink(&secret, folder.path().join("in/absolute"));
    symlink("../secret", folder.path().join("in/relative"));
    let tool = pool(1)
        .plugin(guest("tool"))
        .dir(within(&folder, "in"), "/in")
        .dir_rw(within(&folder, "out"), "/out")
        .load()
        .unwrap();

    assert_eq!(lines(&tool, "read /in/file write /out/new made read /out/new"), ["contents", "done", "made"]);
    let refused =
        "read /in/../secret write /out/../secret x write /in/file x write /in/new x remove /in/file mkdir /in/d";
    assert_eq!(lines(&tool, refused), ["error: PermissionDenied"; 6]);
    // Wine makes no symlinks.
    if folder.path().join("in/absolute").is_symlink() {
        assert_eq!(lines(&tool, "read /in/absolute read /in/relative"), ["error: PermissionDenied"; 2]);
        assert_eq!(
            lines(&tool, "link ../secret /out/way read /out/way")[1],
            if cfg!(windows) { "error: NotFound" } else { "error: PermissionDenied" }
        );
    }
    assert_eq!(
        [secret, within(&folder, "in/file")].map(|path| fs::read_to_string(path).unwrap()),
        ["secret", "contents"]
    );
}

#[test]
fn nothing_of_one_job_is_visible_to_the_next() {
    let pool = pool(1);
    let probe = pool.plugin(guest("probe")).scratch("/").load().unwrap();
    assert!((1..20).all(|byte| !probe.call::<u8, bool>("stain", &byte).unwrap()));
    let (worker, tool) = (only_worker(&pool), pool.plugin(guest("tool")).scratch("/").load().unwrap());
    for _ in 0..3 {
        assert_eq!(
            lines(&tool, "list / mkdir /d write /d/f x link d /l list /d"),
            ["[]", "done", "done", "done", "[\"f\"]"]
        );
    }
    assert_eq!(only_worker(&pool), worker);

    let reused = act(&pool.plugin(guest("probe")).scratch("/").reuse_instances(true).load().unwrap());
    for _ in 0..2 {
        assert_eq!(
            reused.job(&json!([{"mark": "/m"}])).collect("m").run().files().collect::<Vec<_>>(),
            [("m", &b"."[..])]
        );
    }
}

#[test]
fn files_go_in_and_only_regular_ones_come_out() {
    let tool = pool(1).plugin(guest("tool")).scratch("/work").load().unwrap();
    let steps = "read /work/src/a write /work/b made link b /work/link link src /work/way exit 1".split(' ');
    let command = tool.command().args(steps).file("src/a", "given");
    let outcome =
        ["b", "link", "way/a", "src", "missing", "src/a"].into_iter().fold(command, |it, path| it.collect(path)).run();
    assert_eq!(outcome.stdout(), b"given\ndone\ndone\ndone\n");
    assert_eq!(outcome.files().collect::<Vec<_>>(), [("b", &b"made"[..]), ("src/a", b"given")]);
    for path in ["../a", "/etc/passwd", "a/../../b", ""] {
        assert_eq!(
            [tool.command().collect(path), tool.command().file(path, "")].map(|it| it.run().status()),
            [Status::InvalidInput; 2]
        );
    }
}

#[test]
fn a_job_with_files_gets_a_scratch_folder_by_itself() {
    let tool = pool(1).load(guest("tool")).unwrap();
    assert_eq!(tool.command().args(["read", "a"]).file("a", "given").run().stdout(), b"given\n");
    assert!(lines(&tool, "list /")[0].starts_with("error"));
}

#[test]
fn the_scratch_folder_is_bounded() {
    let tool = pool(1).plugin(guest("tool")).scratch("/").limits(Limits::default().max_disk(2 << 20)).load().unwrap();
    for steps in
        ["fill /a", "fill-unlinked /a", "litter", "sparse /a 9000000000", "sparse /a 9000000000 sleep 3600000 sleep 1"]
    {
        if cfg!(windows) && is_emulated() && steps.contains("unlinked") {
            assert_eq!(lines(&tool, steps), ["error: PermissionDenied"]);
            continue;
        }
        let limits = if steps.contains("sleep") { timeout(200) } else { Limits::default() };
        assert_eq!(tool.command().args(steps.split(' ')).limits(limits).run().status(), Status::DiskLimit, "{steps}");
    }
    assert_eq!(tool.command().file("a", vec![0; 3 << 20]).run().status(), Status::DiskLimit);
    assert_eq!(lines(&tool, "list / sparse /a 1000000"), ["[]", "done"]);
}

#[test]
fn scratch_folders_do_not_pile_up_after_kills() {
    let folder = folder();
    let start = || {
        let mut running = wexec(&["run", &guest("tool"), "--scratch", "/", "--", "write", "/a", "b", "line"])
            .envs(["TMPDIR", "TMP"].map(|name| (name, folder.path())))
            .start();
        assert_eq!(running.read_line(), "done\n");
        running
    };
    let left = || fs::read_dir(folder.path()).unwrap().count();
    drop(start());
    assert_eq!(left(), 1);
    let running = start();
    children(running.pid()).into_iter().for_each(|worker| signal(worker, Signal::SIGKILL));
    running.finish().exits(137);
    assert_eq!(left(), 0);
}

#[test]
fn what_compilers_emit_today_is_accepted() {
    let pool = pool(1);
    let answer = |parts: &str, body: &str| {
        let module = format!(r#"(module {parts} (func (export "answer") (result i32) {body}))"#);
        pool.plugin_bytes(module).load().map(|plugin| plugin.call::<_, i32>("answer", &()).unwrap())
    };
    for (parts, body) in [
        ("", "(i32x4.extract_lane 1 (i32x4.add (v128.const i32x4 0 40 0 0) (v128.const i32x4 0 2 0 0)))"),
        (
            "(tag $e (param i32))",
            "(block $caught (result i32) (try_table (catch $e $caught) (throw $e (i32.const 42))) unreachable)",
        ),
        ("(func $f (result i32) (i32.const 42))", "(return_call $f)"),
        ("(type $box (struct (field i32)))", "(struct.get $box 0 (struct.new $box (i32.const 42)))"),
        (r#"(memory 1) (memory $b 1) (data (memory $b) (i32.const 0) "\2a")"#, "(i32.load $b (i32.const 0))"),
        ("(memory i64 42)", "(i32.wrap_i64 (memory.size))"),
        ("(table 3000000 funcref)", "(i32.sub (table.size) (i32.const 2999958))"),
    ] {
        assert_eq!(answer(parts, body).unwrap(), 42, "{body}");
    }
    assert_mentions(
        answer("", "try (result i32) i32.const 1 catch_all i32.const 2 end").unwrap_err(),
        &["legacy exceptions", "try_table"],
    );
}

#[test]
fn a_module_of_a_hundred_megabytes_runs() {
    let leb = |n: usize| [0, 7, 14, 21].map(|shift| (n >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 });
    let len = 100 << 20;
    // A memory of 1600 pages, and `last`, which reads the byte at the address that it is given.
    let head = b"\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x02\x01\0\x05\x04\x01\0\xc0\x0c\x07\x08\x01\x04last\0\0\x0a\x09\x01\x07\0\x20\0\x2d\0\0\x0b\x0b";
    let module = [&head[..], &leb(len + 9), b"\x01\0\x41\0\x0b", &leb(len), &vec![42; len]].concat();
    let plugin = builder(1).cache(None).build().unwrap().plugin_bytes(module).load().unwrap();
    assert_eq!(plugin.call::<_, u8>("last", &(len - 1)).unwrap(), 42);
}

#[test]
fn it_all_works_for_a_user_other_than_root() {
    let folder = folder();
    succeed(std::process::Command::new("cp").arg(binary()).arg(guest("tool")).arg(folder.path()));
    let_everyone_write(folder.path());
    fs::create_dir(folder.path().join("data")).unwrap();
    write(&folder, "data/a", "granted");
    let mut command = std::process::Command::new(folder.path().join("wexec"));
    leave_root(&mut command, 65534);
    command.args(
        "run tool.wasm --require-confinement --dir data::/in --scratch /tmp -- read /in/a write /tmp/b c".split(' '),
    );
    assert_eq!(
        command.current_dir(&folder).env_clear().env("HOME", folder.path()).finish().exits(0).stdout,
        "granted\ndone\n"
    );
    assert_eq!(fs::read_dir(folder.path().join(".cache/wexec/artifacts")).unwrap().count(), 1);
}
