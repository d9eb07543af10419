//! The command line's own streams, when whoever is at the other end is slow, absent or non-blocking.

use crate::fixture::*;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::process::Stdio;

fn unread(pipe: impl AsFd) -> usize {
    let mut count: nix::libc::c_int = 0;
    // SAFETY: `FIONREAD` writes one `int`.
    unsafe { nix::libc::ioctl(pipe.as_fd().as_raw_fd(), nix::libc::FIONREAD, &mut count) };
    count as usize
}

/// Waits for a writer to have filled the pipe, and then gives it time to find that out.
fn await_full(pipe: impl AsFd, then: Duration) {
    eventually("the pipe to fill", || unread(&pipe) > 48 << 10);
    std::thread::sleep(then);
}

fn copiers() -> [std::process::Command; 2] {
    [wexec(&["run", &wat("copy-stdin")]), wexec(&["map", "--values", &wat("copy-stdin")])]
}

#[test]
fn a_non_blocking_stdin_is_read_to_its_real_end() {
    for mut copier in copiers() {
        let (reader, mut writer) = std::io::pipe().unwrap();
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let mut child = copier.stdin(reader).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut running = Running { stdout: child.stdout.take().map(std::io::BufReader::new), child };
        for line in ["early\n", "late\n", "later\n"] {
            writer.write_all(line.as_bytes()).unwrap();
            assert_eq!(running.read_line(), line);
            std::thread::sleep(ms(50));
        }
        drop(writer);
        assert_eq!(running.finish().exits(0).stdout, "");
    }
}

#[test]
fn a_non_blocking_stdout_gets_every_byte() {
    let (folder, text) = (folder(), ("x".repeat(999) + "\n").repeat(300));
    let input = write(&folder, "input", &text);
    for mut copier in copiers() {
        let (mut reader, writer) = std::io::pipe().unwrap();
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        copier.stdin(std::fs::File::open(&input).unwrap()).stdout(writer).stderr(Stdio::piped());
        let running = Running { stdout: None, child: copier.spawn().unwrap() };
        drop(copier);
        await_full(&reader, ms(100));
        let mut copy = String::new();
        reader.read_to_string(&mut copy).unwrap();
        running.finish().exits(0);
        assert!(copy == text, "{} bytes", copy.len());
    }
}

#[test]
fn a_job_that_has_finished_waits_for_a_slow_reader() {
    let running = wexec(&["run", &wat("print-and-finish"), "--timeout", "2s"]).start();
    await_full(running.stdout.as_ref().unwrap().get_ref(), ms(2500));
    assert_eq!(running.finish().exits(0).stdout.len(), 256 << 10);
}

#[test]
fn a_signal_ends_the_wait_for_a_reader() {
    let mut running = wexec(&["run", &wat("print-and-finish")]).start();
    await_full(running.stdout.as_ref().unwrap().get_ref(), ms(100));
    signal(running.pid(), Signal::SIGTERM);
    running.await_exit();
    running.finish().exits(143);
}

#[test]
fn a_stderr_that_nobody_reads_keeps_off_neither_the_timeout_nor_a_signal() {
    let flood = |command: &str, timeout: &str| {
        let mut running = wexec(&[command, &wat("log-flood"), "-f", "flood", "-vv", "--timeout", timeout]).start();
        running.send(1);
        drop(running.child.stdin.take());
        running
    };
    for (command, code) in [("run", 124), ("map", 1)] {
        let mut timed = flood(command, "500ms");
        timed.await_exit();
        timed.finish().exits(code);

        let mut endless = flood(command, "none");
        await_full(endless.child.stderr.as_ref().unwrap(), ms(100));
        signal(endless.pid(), Signal::SIGTERM);
        endless.await_exit();
        endless.finish().exits(143);
    }
}

#[test]
fn a_reader_of_the_embedders_that_fails_is_not_the_end_of_the_input() {
    struct Flaky(Vec<std::io::Result<u8>>);
    impl Read for Flaky {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.pop().map_or(Ok(0), |next| (&[next?][..]).read(buffer))
        }
    }
    let copier = pool(1).load(wat("copy-stdin")).unwrap();
    let copy = |error: std::io::ErrorKind| {
        let outcome = copier.command().stream_stdin(Flaky(vec![Ok(b'b'), Err(error.into()), Ok(b'a')])).run();
        (outcome.status(), outcome.stdout().to_vec())
    };
    assert_eq!(copy(std::io::ErrorKind::WouldBlock), (Status::Ok, b"ab".to_vec()));
    assert_eq!(copy(std::io::ErrorKind::ConnectionReset), (Status::InternalError, b"a".to_vec()));
}
