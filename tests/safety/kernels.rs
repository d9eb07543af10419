//! Linux's wall. Older kernels and stricter containers are imitated by changing what their system calls answer.

use crate::fixture::*;
use nix::libc::{self, c_long};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Has `call` fail with `errno` in the process and its children.
fn refusing(mut command: Command, call: c_long, errno: i32) -> Command {
    let (rules, arch) = ([(call, vec![])].into(), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(errno as u32), arch).unwrap();
    let program = BpfProgram::try_from(filter).unwrap();
    // SAFETY: applying a filter makes two system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&program).map_err(|_| std::io::Error::last_os_error()))
    };
    command
}

#[test]
fn files_work_without_each_system_call_that_has_a_fallback() {
    let steps = "write /a 1 append /a 2 read /a size /a mkdir /d rename /a /d/b count /d read /../etc/passwd";
    for (call, errno) in [
        (libc::SYS_pwritev2, libc::ENOSYS),
        (libc::SYS_pwritev2, libc::EOPNOTSUPP),
        (libc::SYS_openat2, libc::ENOSYS),
        (libc::SYS_statx, libc::ENOSYS),
        (libc::SYS_close_range, libc::ENOSYS),
        (libc::SYS_clone3, libc::ENOSYS),
        // `PAGEMAP_SCAN`.
        (libc::SYS_ioctl, libc::ENOTTY),
    ] {
        let mut run = refusing(wexec(&["run", &guest("tool"), "--scratch", "/", "--"]), call, errno);
        let printed = run.args(steps.split(' ')).finish().exits(0).stdout;
        assert!(printed.starts_with("done\ndone\n12\n2\ndone\ndone\n1\nerror"), "system call {call}: {printed}");
    }
}

#[test]
fn a_missing_pidfd_open_is_named() {
    for errno in [libc::ENOSYS, libc::EPERM] {
        let finished = refusing(wexec(&["run", &wat("spin")]), libc::SYS_pidfd_open, errno).finish().exits(125);
        assert_mentions(&finished.stderr, &["`pidfd_open`", "Linux 5.4"]);
        assert!(!finished.stderr.contains("/proc/self/exe"));
    }
}

#[test]
#[cfg_attr(no_strace, ignore = "needs strace")]
fn doctor_says_what_fails_on_the_first_version_of_landlock() {
    // A child's first call asks for the version.
    let strace =
        "strace -f -o /dev/null -e trace=landlock_create_ruleset -e inject=landlock_create_ruleset:retval=1:when=1";
    let old = |command: &str| shell(&format!("{strace} wexec {command}"), &[&guest("tool")]).finish().exits(0).stdout;
    assert_mentions(old("doctor"), &["(ABI 1)", "across folders", "`EIO`"]);
    let renamed = old("run $1 --scratch / -- write /a 1 rename /a /b mkdir /d rename /b /d/b");
    assert!(renamed.starts_with("done\ndone\ndone\nerror"), "{renamed}");
    assert!(!wexec(&["doctor"]).finish().stdout.contains("EIO"));
}

#[test]
fn the_compiler_has_as_many_threads_as_the_host_counted_cores() {
    // A confined process cannot read its cgroup's quota, so it must not count for itself. Here it would find more
    // cores than its host, whose own affinity is narrowed as a quota would narrow it.
    let folder = folder();
    // The first child only names its build.
    let program =
        worker_script(&folder, "mkdir first && real \"$@\"\necho $$ > pid\ntaskset -p ffffffff $$\nreal \"$@\"");
    let functions = "(func (drop (i32.add (i32.const 1) (i32.const 2))))".repeat(100_000);
    std::thread::spawn(move || {
        let mut one_core = nix::sched::CpuSet::new();
        one_core.set(nix::sched::sched_getcpu().unwrap()).unwrap();
        nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &one_core).unwrap();
        let pool = builder(1).cache(None).worker_program(program).build().unwrap();
        let mut load = Box::pin(pool.plugin_bytes(format!("(module {functions})")).load_async());
        assert!(load.as_mut().poll(&mut std::task::Context::from_waker(std::task::Waker::noop())).is_pending());
        let mut threads = None;
        eventually("the compiler to be confined", || {
            let pid = std::fs::read_to_string(within(&folder, "pid")).ok().and_then(|it| it.trim().parse().ok());
            let confined = pid.filter(|&pid| is_confined(pid));
            threads = confined.and_then(|pid| status_field(pid, "Threads"));
            threads.is_some()
        });
        // The main thread, the one that watches the host, and one that compiles. Another may wait for the host's end.
        assert_eq!(threads.unwrap(), if IS_POSIX { "4" } else { "3" });
    })
    .join()
    .unwrap();
}

#[test]
fn a_worker_is_confined_before_it_gets_a_module() {
    let pool = builder(1).require_confinement(true).build().unwrap();
    // A worker only gets a module with its first job, and this one never gets a job.
    let _plugin = pool.plugin(guest("probe")).prestart(true).load().unwrap();
    eventually("a worker to start", || !pool.stats().workers.is_empty());
    let worker = only_worker(&pool);
    eventually("it to be confined", || is_confined(worker));
    for task in std::fs::read_dir(format!("/proc/{worker}/task")).unwrap().flatten() {
        let task = task.file_name().to_str().unwrap().parse().unwrap();
        assert_eq!(["Seccomp", "NoNewPrivs"].map(|field| status_field(task, field).unwrap()), ["2", "1"]);
    }
    assert_mentions(wexec(&["doctor"]).finish().exits(0).stdout, &["ok  Landlock", "ok  seccomp", "pagemap_scan"]);
}

#[test]
fn a_kernel_without_a_layer_gets_one_warning_or_a_refusal() {
    in_own_process(|| {
        // Children inherit this filter, and so find no Landlock.
        let rules = [(libc::SYS_landlock_create_ruleset, vec![])].into();
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32), arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();

        let map = ["map", &guest("probe"), "-f", "count", "-j", "2"];
        assert_eq!(wexec(&map).feed("1\n2\n3\n").exits(0).stderr.matches("lacks Landlock").count(), 1);
        assert_mentions(wexec(&map).arg("--require-confinement").finish().exits(125).stderr, &["required", "Landlock"]);
        assert_mentions(wexec(&["doctor"]).finish().exits(1).stdout, &["no  Landlock"]);
    });
}
