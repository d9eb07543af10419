//! The system calls that a child may make.
//!
//! Any other fails with `ENOSYS`. That is as safe as killing the child, and unlike a kill it is survived by the
//! embedder's allocator, whose calls cannot be known here, and by glibc, which tries `clone3` before `clone`.

use super::PATH_PREFIX;
use crate::Access;
use nix::errno::Errno;
use nix::libc::{self, c_int, c_long, c_void};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};
use std::collections::BTreeMap;
use std::ffi::CStr;

/// `_IOWR('f', 16, struct pm_scan_arg)`, from Linux 6.7.
pub(crate) const PAGEMAP_SCAN: u64 = 0xc060_6610;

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
    // The memory images of a component that could not be mapped, and the pages that a rollback keeps.
    libc::SYS_memfd_create,
    // Waiting, and telling the time.
    libc::SYS_futex,
    libc::SYS_ppoll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    libc::SYS_sched_yield,
    libc::SYS_clock_gettime,
    libc::SYS_clock_getres,
    libc::SYS_clock_nanosleep,
    libc::SYS_timerfd_settime,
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
    libc::SYS_fchdir,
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
    let commands =
        [libc::F_GETFD, libc::F_SETFD, libc::F_GETFL, libc::F_DUPFD_CLOEXEC, libc::F_ADD_SEALS, libc::F_GET_SEALS];
    let mut fcntl = commands.iter().map(|&command| equal(1, command as u64)).collect::<Result<Vec<_>, _>>()?;
    if cfg!(back_end = "posix") {
        // Waiting for the end of the host.
        fcntl.push(equal(1, libc::F_SETLKW as u64)?);
    }
    if files == Some(Access::ReadWrite) {
        // Appending, where the kernel refuses `RWF_APPEND`. Not `O_ASYNC`, which has a terminal send signals.
        let condition = |argument, test, value| SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value);
        fcntl.push(SeccompRule::new(vec![
            condition(1, SeccompCmpOp::Eq, libc::F_SETFL as u64)?,
            condition(2, SeccompCmpOp::MaskedEq(libc::O_ASYNC as u64), 0)?,
        ])?);
    }
    rules.insert(libc::SYS_fcntl, fcntl);

    let refuse = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, refuse, SeccompAction::Allow, std::env::consts::ARCH.try_into()?)?;
    let mut program: BpfProgram = filter.try_into()?;
    if files.is_none() {
        program.splice(..0, [libc::SYS_newfstatat, libc::SYS_openat].into_iter().flat_map(trap));
    }
    Ok(program)
}

/// Raises `SIGSYS` for `call`, with its number as `si_errno`, and goes on for any other. seccompiler has one action for all
/// of its rules.
fn trap(call: c_long) -> [sock_filter; 3] {
    [
        sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: 0 },
        sock_filter { code: (libc::BPF_JMP | libc::BPF_JEQ) as u16, jt: 0, jf: 1, k: call as u32 },
        sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_TRAP | call as u32 },
    ]
}

/// Keeps two things working in a child that has no grant, which wasmtime needs to map an artifact: `fstat`, which some
/// versions of glibc make a `newfstatat` with an empty path, and opening a descriptor by its path in `/proc`.
///
/// A filter cannot tell those paths from any other, so the calls never reach the kernel. In their place this handler makes
/// `fstat`, or copies the descriptor, both of which the child may do anyway.
pub(super) fn emulate_calls_on_descriptors() -> nix::Result<()> {
    extern "C" fn handle(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: the kernel gives a handler the interrupted context, which nothing else uses until it returns.
        let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
        #[cfg(target_arch = "x86_64")]
        let (registers, arguments, result) = (
            &mut registers.gregs,
            [libc::REG_RDI, libc::REG_RSI, libc::REG_RDX].map(|register| register as usize),
            libc::REG_RAX as usize,
        );
        #[cfg(target_arch = "aarch64")]
        let (registers, arguments, result) = (&mut registers.regs, [0, 1, 2], 0);
        #[cfg(target_arch = "riscv64")]
        let (registers, arguments, result) = (&mut registers.__gregs, [10, 11, 12], 10);

        let [fd, path, stat] = arguments.map(|register| registers[register]);
        let errno = Errno::last_raw();
        // SAFETY: the interrupted code passed the path as a C string or as null, and the kernel gives a handler its `info`.
        let (path, call) =
            unsafe { (if path == 0 { c"" } else { CStr::from_ptr(path as *const _) }, (*info).si_errno) };
        let answer = if c_long::from(call) == libc::SYS_openat {
            let number = path.to_str().ok().and_then(|path| path.strip_prefix(PATH_PREFIX)?.parse::<c_int>().ok());
            // SAFETY: duplicating touches no memory.
            number.map(|number| unsafe { libc::syscall(libc::SYS_fcntl, number, libc::F_DUPFD_CLOEXEC, 0) })
        } else {
            // SAFETY: the interrupted code passed room for a `stat`.
            path.is_empty().then(|| unsafe { libc::syscall(libc::SYS_fstat, fd, stat) })
        };
        let answer = match answer {
            Some(-1) => -Errno::last_raw(),
            Some(answer) => answer as c_int,
            None => -libc::ENOSYS,
        };
        registers[result] = i64::from(answer) as _;
        Errno::set_raw(errno);
    }

    let action = SigAction::new(SigHandler::SigAction(handle), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler only makes a system call, and leaves `errno` as it was.
    unsafe { sigaction(Signal::SIGSYS, &action) }.map(drop)
}
