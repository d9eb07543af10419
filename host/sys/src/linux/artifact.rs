//! Files for compiled code, which nobody can change.

use super::child::Child;
use super::ends::Handle;
use super::pages::is_sealed;
use super::shared::{FIXED_SIZE, memory_file};
use crate::native::path_of;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::libc::{self, c_int};
use nix::sys::statvfs::{FsFlags, fstatvfs};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// Makes a file in memory that holds what `fill` writes, and that nobody can change afterwards.
pub fn seal(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Handle> {
    let mut file = memory_file("wexec-artifact")?;
    fill(&mut file)?;
    fcntl(&file, FcntlArg::F_ADD_SEALS(FIXED_SIZE | SealFlag::F_SEAL_WRITE))?;
    Ok(Handle(file))
}

/// A file on a disk that no child ever sees changed, so that children can map it in place of a sealed copy.
///
/// It has a lease. Whoever opens it for writing, or truncates it, has to wait, and the kernel first kills each child that it
/// has been lent to.
pub struct HeldFile(File);

impl HeldFile {
    /// Fails if `file` is open for writing anywhere, or if its file system has no leases or runs no code.
    pub fn hold(file: &File) -> io::Result<Self> {
        if fstatvfs(file)?.flags().contains(FsFlags::ST_NOEXEC) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        // A process ignores this signal by default.
        lease(file, std::process::id(), libc::SIGURG).map(Self)
    }

    /// Fails if anyone has asked to write to the file since it was first held.
    pub fn lend(&self, child: &Child) -> io::Result<Handle> {
        let lent = lease(&self.0, child.pid(), libc::SIGKILL).ok();
        let is_unchanged = control(&self.0, libc::F_GETLEASE, 0)? == libc::F_RDLCK;
        let changed = || io::Error::other("another program is changing its file in the cache");
        lent.filter(|_| is_unchanged).map(Handle).ok_or_else(changed)
    }
}

/// Opens `file` anew, so that the process `pid` gets `signal` before anyone can change it.
fn lease(file: &File, pid: u32, signal: c_int) -> io::Result<File> {
    /// `libc` has this only for musl.
    const F_SETSIG: c_int = 10;
    let leased = File::open(path_of(file))?;
    control(&leased, libc::F_SETOWN, pid.cast_signed())?;
    control(&leased, F_SETSIG, signal)?;
    control(&leased, libc::F_SETLEASE, libc::F_RDLCK).map(|_| leased)
}

fn control(file: &File, command: c_int, argument: c_int) -> io::Result<c_int> {
    // SAFETY: the commands of this file take an integer, and touch no memory.
    Ok(nix::Error::result(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) })?)
}

/// Where `/proc` is not mounted there may be none. A held file has none, since opening it anew would leave its lease behind.
pub(crate) fn path(file: &File) -> Option<PathBuf> {
    Some(PathBuf::from(path_of(file))).filter(|path| is_sealed(file) && File::open(path).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sealed_file_has_a_path() {
        assert!(path(&seal(|file| file.write_all(b"code")).unwrap().0).is_some());
        assert!(path(&File::open(std::env::current_exe().unwrap()).unwrap()).is_none());
    }
}
