//! Scripts stand in for the worker program, and do what no real worker would.

use crate::fixture::*;

use tempfile::TempDir;
use wexec_wire::message::Hello;

/// Loads a plugin in a pool whose worker program is `script`. That finds the real program in `real`.
fn scripted(folder: &TempDir, script: &str) -> (Pool, Plugin) {
    // Only a worker has descriptor 5. Any other child is real.
    let program = worker_script(folder, &format!("[ -e /dev/fd/5 ] || real \"$@\"\n{script}"));
    let pool = builder(1).max_processes(1).worker_program(program).build().unwrap();
    let plugin = probe(&pool);
    (pool, plugin)
}

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_le_bytes(), body].concat()
}

fn handshake(hello: &str) -> Vec<u8> {
    let hello = postcard::to_stdvec(hello).unwrap();
    // `Ok`, with Landlock 6, seccomp, `pagemap_scan` and every layer.
    [frame(&hello), frame(&[0, 1, 6, 1, 1, 0xff])].concat()
}

#[test]
fn frames_that_are_out_of_place_end_only_their_worker() {
    let report = |seq| frame(&[2, seq, 0, 1, 0, 0, 0, 0, 0, 0, 0]);
    for (name, frames, harm) in [
        ("malformed", frame(&[0xff; 9]), 0),
        ("oversized", u32::MAX.to_le_bytes().to_vec(), 0),
        ("for another job", report(7), 0),
        ("calls without end", frame(&[1, 0, 2]).repeat(20_000), 0),
        // It may say what it likes of its own job, which here is an empty result.
        ("unsolicited", [report(0), report(1)].concat(), 1),
    ] {
        let folder = folder();
        write(&folder, "handshake", handshake(&Hello::ours().0));
        write(&folder, "frames", frames);
        let script = "mkdir once || real \"$@\"\ncat handshake >&4\nhead -c 100 <&3\ncat frames >&4\nexec sleep 600";
        let (pool, plugin) = scripted(&folder, script);
        let first = plugin.call::<_, u64>("count", &());
        assert_eq!(u8::from(first.is_err()), harm, "{name}: {first:?}");
        eventually(name, || pool.stats().restarts == 1);
        assert_eq!(plugin.call::<_, u64>("count", &()).unwrap(), 1, "{name}");
    }
}

#[test]
fn a_worker_that_cannot_start_gives_one_clear_error_after_a_few_tries() {
    for (script, cause) in
        [("exit 7", "exited with 7"), ("cat old >&4; sleep 600", "`wexec 0.0.0`"), ("yes >&4", "not a wexec worker")]
    {
        let folder = folder();
        write(&folder, "old", handshake("wexec 0.0.0"));
        let (_, plugin) = scripted(&folder, &format!("echo >> tries\n{script}"));
        let error = plugin.call::<_, u64>("count", &()).unwrap_err();
        assert_eq!(error.status(), Status::InternalError);
        assert_mentions(error, &["cannot start a worker", cause]);
        assert_eq!(folder.path().join("tries").metadata().unwrap().len(), 3);
    }
    let missing =
        builder(1).cache(None).worker_program("/nowhere/wexec").build().unwrap().plugin_bytes(command("")).load();
    assert_mentions(missing.unwrap_err(), &["/nowhere/wexec"]);
}

#[test]
fn descendants_die_with_their_worker_however_that_ends() {
    let folder = folder();
    // One descendant stays, and others are coming and going at the moment of the kill.
    let (pool, plugin) = scripted(
        &folder,
        "sleep 600 3<&- 4>&- &\necho $! > stays\n(while :; do sleep 0; done) 3<&- 4>&- &\necho $! > churns\nreal \"$@\"",
    );
    let family = || {
        plugin.call::<_, u64>("count", &()).unwrap();
        let pid = |name| std::fs::read_to_string(folder.path().join(name)).unwrap().trim().parse().unwrap();
        [only_worker(&pool), pid("stays"), pid("churns")]
    };
    for _ in 0..10 {
        let family = family();
        signal(family[0], Signal::SIGKILL);
        await_death(&family);
    }
    let last = family();
    pool.shutdown().unwrap();
    await_death(&last);
}

/// A pool whose first worker is `data/fake_worker.py`, and whose later ones are real.
fn faked(folder: &TempDir, behaviour: &str) -> (Pool, Plugin) {
    let fake = root().join("tests/data/fake_worker.py");
    scripted(folder, &format!("mkdir once || real \"$@\"\nexec {:?} {fake:?} {behaviour}", python()))
}

/// A worker has no `PATH` to find it on.
fn python() -> String {
    succeed(std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"]))
}

#[test]
fn a_worker_that_abuses_the_control_page_loses_only_its_own_job() {
    for (behaviour, statuses) in [
        ("done_without_claim", &[Status::Crashed][..]),
        ("partial_done", &[Status::Timeout]),
        ("late_start", &[Status::Timeout]),
        ("noise", &[Status::Timeout, Status::Crashed]),
        ("never_claim", &[Status::Ok]),
    ] {
        let folder = folder();
        let (pool, plugin) = faked(&folder, behaviour);
        let count = plugin.function::<(), u64>("count").unwrap();
        let outcome = count.job(&()).limits(timeout(500)).run();
        assert!(statuses.contains(&outcome.status()), "{behaviour}: {outcome:?}");
        assert_eq!((count.call(&()).unwrap(), pool.stats().restarts), (1, 1), "{behaviour}");
    }
}

#[test]
fn records_in_the_ring_cannot_make_the_host_allocate_without_bound() {
    struct Stuck;
    impl std::io::Write for Stuck {
        fn write(&mut self, _: &[u8]) -> std::io::Result<usize> {
            Err(std::io::ErrorKind::WouldBlock.into())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    in_own_process(|| {
        for behaviour in ["empty_records", "tiny_records"] {
            let folder = folder();
            let (_pool, plugin) = faked(&folder, behaviour);
            let before = kibibytes(std::process::id(), "VmHWM");
            let job = plugin.function::<(), u64>("count").unwrap().job(&()).limits(timeout(2000));
            assert_eq!(job.stream_stdout(Stuck).stream_stderr(Stuck).run().status(), Status::Timeout);
            let growth = kibibytes(std::process::id(), "VmHWM") - before;
            assert!(growth < 16 << 10, "{behaviour}: {growth} KiB");
        }
    });
}

#[test]
fn a_worker_that_never_sees_its_pipe_close_still_dies_with_its_host() {
    // No spare: one that is only starting has not asked to die with its host yet, and relies on its pipe.
    let mut host = wexec(&["batch", "--max-processes", "1"]).start();
    assert_eq!(host.ask(json!({"module": guest("probe"), "function": "count"}))["status"], "ok");
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", host.pid())).unwrap().flatten().map(|it| it.path());
    let pipes = descriptors.filter(|path| path.read_link().is_ok_and(|it| it.to_string_lossy().starts_with("pipe:")));
    let _held: Vec<_> = pipes.flat_map(|path| std::fs::File::options().read(true).write(true).open(path)).collect();
    let workers = children(host.pid());
    signal(host.pid(), Signal::SIGKILL);
    await_death(&workers);
}
