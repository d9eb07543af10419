//! The calls on paths, and the files under `/dev` that need no grant.

use super::descriptors::{self, STDERR, STDIN, STDOUT};
use super::{Answer, answer, numbers_of, timestamps};
use crate::grants;
use crate::text::Text;
use rquickjs::convert::List;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use std::os::fd::IntoRawFd;
use std::{env, fs, io};
use wexec_engine_abi::{Device, guest};

/// Scripts see Linux's numbers in `fs.constants`.
const FLAGS: [(i32, OFlags); 6] = [
    (0o100, OFlags::CREATE),
    (0o200, OFlags::EXCL),
    (0o1000, OFlags::TRUNC),
    (0o2000, OFlags::APPEND),
    (0o200_000, OFlags::DIRECTORY),
    (0o400_000, OFlags::NOFOLLOW),
];

/// Returns the path to give to libc, which takes an empty one for `.`.
fn find(path: &str) -> io::Result<String> {
    if path.is_empty() { Err(Errno::NOENT.into()) } else { Ok(grants::locate(path)) }
}

fn open_special(path: &str) -> Option<io::Result<i32>> {
    let device = |device| guest::open_device(device).map_err(io::Error::from_raw_os_error);
    Some(match path {
        "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0" => Ok(STDIN),
        "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1" => Ok(STDOUT),
        "/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2" => Ok(STDERR),
        "/dev/null" => device(Device::Null),
        "/dev/zero" => device(Device::Zero),
        "/dev/random" | "/dev/urandom" => device(Device::Random),
        _ => return None,
    })
}

pub(super) fn open(Text(path): Text, flags: i32) -> Answer<i32> {
    Answer(open_special(&path).unwrap_or_else(|| {
        let access = [OFlags::RDONLY, OFlags::WRONLY, OFlags::RDWR, OFlags::RDWR][(flags & 3) as usize];
        let wanted = FLAGS.iter().filter(|(bit, _)| flags & bit != 0).fold(access, |all, (_, flag)| all | *flag);
        Ok(rustix::fs::open(find(&path)?, wanted, Mode::empty())?.into_raw_fd())
    }))
}

pub(super) fn stat(Text(path): Text, follows_links: bool) -> Answer<Vec<f64>> {
    answer(|| {
        if let Some(fd) = open_special(&path).transpose()? {
            let numbers = descriptors::stat(fd).0;
            return descriptors::close(fd).0.and(numbers);
        }
        let path = find(&path)?;
        Ok(numbers_of(if follows_links { rustix::fs::stat(&*path) } else { rustix::fs::lstat(&*path) }?))
    })
}

/// Each entry's name, and its type as in a mode. That is 0 unless it is a file, a folder or a link.
pub(super) fn list(Text(path): Text) -> Answer<Vec<List<(String, u32)>>> {
    answer(|| {
        let mut entries = Vec::new();
        for entry in fs::read_dir(find(&path)?)? {
            let entry = entry?;
            let mode = match entry.file_type()? {
                kind if kind.is_file() => FileType::RegularFile.as_raw_mode(),
                kind if kind.is_dir() => FileType::Directory.as_raw_mode(),
                kind if kind.is_symlink() => FileType::Symlink.as_raw_mode(),
                _ => 0,
            };
            entries.try_reserve(1)?;
            entries.push(List((entry.file_name().to_string_lossy().into_owned(), mode)));
        }
        Ok(entries)
    })
}

pub(super) fn mkdir(Text(path): Text) -> Answer<()> {
    answer(|| fs::create_dir(find(&path)?))
}

pub(super) fn rmdir(Text(path): Text) -> Answer<()> {
    answer(|| fs::remove_dir(find(&path)?))
}

pub(super) fn unlink(Text(path): Text) -> Answer<()> {
    answer(|| fs::remove_file(find(&path)?))
}

pub(super) fn rename(Text(from): Text, Text(to): Text) -> Answer<()> {
    answer(|| fs::rename(find(&from)?, find(&to)?))
}

pub(super) fn link(Text(from): Text, Text(to): Text) -> Answer<()> {
    answer(|| fs::hard_link(find(&from)?, find(&to)?))
}

pub(super) fn symlink(Text(target): Text, Text(path): Text) -> Answer<()> {
    answer(|| Ok(rustix::fs::symlink(&*target, find(&path)?)?))
}

pub(super) fn readlink(Text(path): Text) -> Answer<String> {
    answer(|| Ok(fs::read_link(find(&path)?)?.to_string_lossy().into_owned()))
}

pub(super) fn set_times(Text(path): Text, accessed: f64, modified: f64, follows_links: bool) -> Answer<()> {
    let flags = if follows_links { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
    answer(|| Ok(rustix::fs::utimensat(CWD, find(&path)?, &timestamps(accessed, modified), flags)?))
}

pub(super) fn cwd() -> Answer<String> {
    answer(|| Ok(grants::absolute(".").to_string_lossy().into_owned()))
}

pub(super) fn chdir(Text(path): Text) -> Answer<()> {
    answer(|| {
        let found = find(&path)?;
        if grants::absolute(&path).parent().is_some() {
            return env::set_current_dir(found);
        }
        return_to_root();
        Ok(())
    })
}

/// A script starts in `/` and may go back there, but libc's `chdir` refuses a folder that is not granted.
fn return_to_root() {
    unsafe extern "C" {
        static mut __wasilibc_cwd: *mut u8;
    }
    // SAFETY: there is one thread. The string starts with a slash, and is on the heap if anything follows that.
    unsafe {
        if *__wasilibc_cwd.add(1) != 0 {
            *__wasilibc_cwd.add(1) = 0;
        }
    }
}

pub(super) fn is_granted(Text(path): Text) -> bool {
    grants::is_granted(&path)
}
