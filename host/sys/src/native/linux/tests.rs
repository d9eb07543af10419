//! The second wall stands by itself: native code behind it tries what an escaped guest would.

use super::wall::{filter_system_calls, hide_files};
use super::*;
use crate::Access;
use nix::sys::signal::Signal;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

const ROOT: &str = "WEXEC_TEST_CONFINED_ROOT";

/// Confinement cannot be undone, so `attempts` runs in a copy of this test binary that runs only `test`.
fn in_a_child(test: &str, attempts: fn(&Path)) {
    if let Some(root) = std::env::var_os(ROOT) {
        attempts(root.as_ref());
        println!("all attempts made");
        return;
    }
    let root = tempfile::tempdir().unwrap();
    for folder in ["read", "write", "outside"] {
        fs::create_dir(root.path().join(folder)).unwrap();
        fs::write(root.path().join(folder).join("file"), folder).unwrap();
    }
    let name = format!("native::linux::tests::{test}");
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &name, "--nocapture"]).env(ROOT, root.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("all attempts made"), "{output:?}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: io::Result<T>, errno: i32) {
    assert_eq!(result.unwrap_err().raw_os_error(), Some(errno));
}

#[test]
fn confined_code_reaches_only_its_grants() {
    in_a_child("confined_code_reaches_only_its_grants", |root| {
        let (read, write) = (root.join("read"), root.join("write"));
        let parent = nix::unistd::getppid();
        let folders = [&read, &write].map(|path| File::open(path).unwrap());
        let landlock = hide_files(&[(&folders[0], Access::Read), (&folders[1], Access::ReadWrite)]).unwrap();
        assert!(landlock.is_some(), "this test needs a kernel with Landlock");
        assert!(filter_system_calls(Some(Access::ReadWrite)).unwrap());

        assert_eq!(fs::read_to_string(read.join("file")).unwrap(), "read");
        fs::write(write.join("new"), "new").unwrap();
        std::thread::spawn(|| ()).join().unwrap();

        assert_refused(fs::read(root.join("outside/file")), libc::EACCES);
        assert_refused(fs::read_dir(root), libc::EACCES);
        assert_refused(fs::write(read.join("file"), ""), libc::EACCES);
        let unlink =
            nix::unistd::unlinkat(nix::fcntl::AT_FDCWD, &read.join("file"), nix::unistd::UnlinkatFlags::NoRemoveDir);
        assert_eq!(unlink, Err(nix::Error::EACCES));
        assert_refused(fs::hard_link(root.join("outside/file"), write.join("link")), libc::EXDEV);

        assert_refused(UnixDatagram::unbound(), libc::ENOSYS);
        assert_refused(UnixStream::pair(), libc::ENOSYS);
        assert_refused(Err::<(), _>(Command::new("/bin/false").exec()), libc::ENOSYS);
        // SAFETY: a child, if there were one, would only fail the assertion.
        assert_eq!(unsafe { nix::unistd::fork() }.err(), Some(nix::Error::ENOSYS));
        assert_eq!(nix::sys::signal::kill(parent, Signal::SIGURG), Err(nix::Error::ENOSYS));
        let parent = i64::from(parent.as_raw());
        for (call, arguments) in [
            (libc::SYS_tgkill, [parent, parent, libc::SIGURG.into()]),
            (libc::SYS_pidfd_open, [parent, 0, 0]),
            (libc::SYS_ptrace, [libc::PTRACE_SEIZE.into(), parent, 0]),
            (libc::SYS_fcntl, [1, libc::F_SETOWN.into(), parent]),
            (libc::SYS_fcntl, [1, libc::F_SETFL.into(), libc::O_ASYNC.into()]),
            (libc::SYS_prctl, [libc::PR_SET_PDEATHSIG.into(), 0, 0]),
        ] {
            // SAFETY: none of these calls takes a pointer with these arguments.
            let result = unsafe { libc::syscall(call, arguments[0], arguments[1], arguments[2], 0) };
            assert_eq!(nix::Error::result(result), Err(nix::Error::ENOSYS), "system call {call}");
        }
    });
}

#[test]
fn without_grants_seccomp_alone_hides_every_file() {
    in_a_child("without_grants_seccomp_alone_hides_every_file", |root| {
        let open = File::open(root.join("outside/file")).unwrap();
        assert!(filter_system_calls(None).unwrap());
        assert_refused(fs::read(root.join("outside/file")), libc::ENOSYS);
        assert_refused(fs::metadata(root.join("outside/file")), libc::ENOSYS);
        assert_refused(fs::remove_file(root.join("outside/file")), libc::ENOSYS);

        // The flag that means "this descriptor" is ignored if there is a path.
        let path = std::ffi::CString::new(root.join("outside/file").as_os_str().as_bytes()).unwrap();
        let (here, flag, mut answer) = (libc::AT_FDCWD, libc::AT_EMPTY_PATH, [0_u64; 64]);
        // SAFETY: the path is a C string, and the answer has room for a `statx`.
        let result = unsafe { libc::syscall(libc::SYS_statx, here, path.as_ptr(), flag, 0, answer.as_mut_ptr()) };
        assert_eq!(nix::Error::result(result), Err(nix::Error::ENOSYS));
        // SAFETY: as above, for a `stat`.
        let result = unsafe { libc::syscall(libc::SYS_newfstatat, here, path.as_ptr(), answer.as_mut_ptr(), flag) };
        assert_eq!(nix::Error::result(result), Err(nix::Error::ENOSYS));
        assert_eq!(open.metadata().unwrap().len(), "outside".len() as u64);

        let path = path_of(&open);
        assert_eq!(fs::read_to_string(&path).unwrap(), "outside");
        assert_refused(File::open(format!("{path}/../../root")), libc::ENOSYS);
    });
}
