//! The system calls that a child may make.
//!
//! Any other fails with `ENOSYS`. That is as safe as killing the child, and unlike a kill it is survived by the
//! embedder's allocator, whose calls cannot be known here, and by glibc, which tries `clone3` before `clone`.

use super::confine::Access;
use nix::libc::{self, c_long};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use std::collections::BTreeMap;

const ALWAYS: &[c_long] = &[
    // Frames and artifacts, on descriptors that the host gave.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_recvmsg,
    libc::SYS_pread64,
    libc::SYS_lseek,
    libc::SYS_fstat,
    libc::SYS_close,
    // The allocator, linear memories and compiled code.
    libc::SYS_brk,
    libc::SYS_mmap,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_mprotect,
    libc::SYS_madvise,
    libc::SYS_membarrier,
    // The memory images of components.
    libc::SYS_memfd_create,
    // Waiting, and telling the time.
    libc::SYS_futex,
    libc::SYS_ppoll,
    libc::SYS_sched_yield,
    libc::SYS_clock_gettime,
    libc::SYS_clock_getres,
    libc::SYS_clock_nanosleep,
    libc::SYS_restart_syscall,
    // Traps arrive as signals.
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sigaltstack,
    // What a thread does when it starts, and how it or the process ends.
    libc::SYS_rseq,
    libc::SYS_set_robust_list,
    libc::SYS_sched_getaffinity,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_exit,
    libc::SYS_exit_group,
    // WASI's randomness.
    libc::SYS_getrandom,
];

/// Only with a granted directory. Landlock decides which paths these reach.
const READING: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_openat2,
    libc::SYS_newfstatat,
    libc::SYS_statx,
    libc::SYS_getdents64,
    libc::SYS_readlinkat,
    libc::SYS_fadvise64,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
];

/// Only with a writable grant or a scratch folder.
const WRITING: &[c_long] = &[
    libc::SYS_pwrite64,
    libc::SYS_pwritev2,
    libc::SYS_ftruncate,
    libc::SYS_mkdirat,
    libc::SYS_unlinkat,
    libc::SYS_renameat,
    libc::SYS_renameat2,
    libc::SYS_linkat,
    libc::SYS_symlinkat,
    libc::SYS_utimensat,
    // Noticing early that the scratch folder is growing.
    libc::SYS_fstatfs,
];

/// `_IOWR('f', 16, struct pm_scan_arg)`, with which wasmtime finds the pages that a guest wrote.
const PAGEMAP_SCAN: u64 = 0xc060_6610;

pub(super) fn program(files: Option<Access>) -> Result<BpfProgram, BackendError> {
    let reading = if files.is_some() { READING } else { &[] };
    let writing = if files == Some(Access::ReadWrite) { WRITING } else { &[] };
    let mut rules: BTreeMap<_, _> =
        [ALWAYS, reading, writing].concat().into_iter().map(|call| (call, vec![])).collect();

    let when = |argument, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)?])
    };
    let equal = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    // Threads but not processes: WASI 0.2 does file I/O on them.
    let thread = libc::CLONE_THREAD as u64;
    rules.insert(libc::SYS_clone, vec![when(0, SeccompCmpOp::MaskedEq(thread), thread)?]);
    // `abort`, which signals only this process.
    rules.insert(libc::SYS_tgkill, vec![equal(0, std::process::id().into())?]);
    rules.insert(libc::SYS_ioctl, vec![equal(1, PAGEMAP_SCAN)?]);
    // Not `F_SETOWN`, which has the kernel signal another process.
    let commands = [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL, libc::F_DUPFD_CLOEXEC, libc::F_ADD_SEALS];
    rules.insert(libc::SYS_fcntl, commands.iter().map(|&command| equal(1, command as u64)).collect::<Result<_, _>>()?);
    // The size of an artifact. The call can take a path too, so it is tied to the flag that Rust's `fstat` passes.
    let on_descriptor = libc::AT_EMPTY_PATH as u64;
    for (call, flags) in [(libc::SYS_statx, 2), (libc::SYS_newfstatat, 3)] {
        let rule = when(flags, SeccompCmpOp::MaskedEq(on_descriptor), on_descriptor)?;
        rules.entry(call).or_insert(vec![rule]);
    }

    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?.try_into()
}
